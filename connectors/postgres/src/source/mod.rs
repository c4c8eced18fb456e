//! Reading Postgres: its snapshots, and the SQL that is its own.

mod catalog;
mod copy;
mod log;
mod stamp;
mod values;

use std::collections::HashMap;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::stream::BoxStream;
use itertools::Itertools;
use tablecast_core::{Column, ColumnType, ErrorKind, ReadRequest, Result, Schema, State};
use tablecast_sql::{
    Catalog, Credentials, Cursors, DatabaseLog, DeclaredConstraints, LogSetup, Logs, Quoting,
    ReadConnection, SourceCatalog, SqlLog, SqlSource, Stamps, TableName, assumed_transactions,
};

use self::{catalog::Storage, stamp::Stamp};
use crate::{
    connection::{self, Access, QUOTING, Session},
    constraints, types,
};

/// Reads tables and queries from one snapshot of a Postgres database.
///
/// ```
/// use tablecast_core::Secret;
/// use tablecast_postgres::{PostgresSource, ReadOptions};
///
/// let shop = PostgresSource::new(Secret::env("SHOP_URL"))
///     .select(["public.*"])
///     .exclude(["audit_*"])
///     .table("orders", ReadOptions::default().cursor("updated_at"));
/// ```
pub type PostgresSource = SqlSource<PostgresReader>;

/// With the usual pages this is 8 MiB. Less is read sooner than another connection is opened.
const LEAST_SLICE_PAGES: i64 = 1024;

/// Earlier servers would scan the whole table for each slice.
const SCANS_PAGE_RANGES: u32 = 140_000;

/// Less than the second after which the server looks for a deadlock.
const LOCK_WAIT: &str = "200ms";

/// One connection of a [`PostgresSource`].
pub struct PostgresReader {
    session: Session,
    /// For each table of the read, those of its heirs that are read by themselves.
    heirs_apart: HashMap<TableName, Vec<i64>>,
    storage: HashMap<TableName, Storage>,
    /// From just before the snapshot.
    stamp: Option<Stamp>,
}

impl PostgresReader {
    /// Begins a transaction that has locked every stored table. To wait for one while holding
    /// another could deadlock a migration, which the server would then cancel.
    async fn lock(&mut self) -> Result<()> {
        let stored = self.storage.keys().sorted().map(|table| table.quoted(QUOTING)).collect_vec();
        let lock = |tables: &str| format!("lock {tables} in access share mode");
        loop {
            self.session.restart(Access::Snapshot).await?;
            if stored.is_empty() {
                return Ok(());
            }
            let all = lock(&stored.join(", "));
            let all = format!(
                "set local lock_timeout = '{LOCK_WAIT}'; {all}; set local lock_timeout to default"
            );
            if self.session.execute_if_free(all).await? {
                return Ok(());
            }
            for table in &stored {
                self.session.restart(Access::Looking).await?;
                self.session.execute(lock(table)).await?;
            }
        }
    }

    fn stamp_for(&self, table: &TableName) -> Option<&Stamp> {
        self.stamp.as_ref().filter(|_| self.storage.contains_key(table))
    }
}

#[async_trait]
impl ReadConnection for PostgresReader {
    const SCHEMES: &'static [&'static str] = connection::SCHEMES;

    const QUOTING: Quoting = QUOTING;

    fn selected(expression: &str, column: &Column) -> String {
        match column.ty() {
            ColumnType::Opaque => Self::as_text(expression),
            ColumnType::WideDecimal(_) | ColumnType::Json => format!("{expression}::text"),
            _ => expression.to_owned(),
        }
    }

    async fn connect(credentials: &Credentials) -> Result<Self> {
        let session = Session::open(&credentials.login().await?, Access::Looking).await?;
        Ok(Self { session, heirs_apart: HashMap::new(), storage: HashMap::new(), stamp: None })
    }

    async fn accept_hidden_rows(&mut self) -> Result<()> {
        self.session.accept_hidden_rows();
        self.session.restart(Access::Looking).await
    }

    async fn begin(&mut self, tables: &[TableName]) -> Result<Option<String>> {
        self.storage = catalog::storage(&mut self.session, tables).await?;
        // A table that is truncated or rewritten looks empty to an earlier snapshot. So the locks
        // come first, and taking them doesn't start the snapshot.
        self.lock().await?;
        let (token,) = self.session.row(sqlx::query_as("select pg_export_snapshot()")).await?;
        Ok(token)
    }

    async fn join(&mut self, token: &str) -> Result<()> {
        // DDL that waits for the snapshot's locks makes this connection wait behind it, and the
        // server can't see that deadlock.
        let token = Self::literal(token);
        let sql = format!("set transaction snapshot {token}; set local lock_timeout = '30s'");
        self.session.restart(Access::Snapshot).await?;
        let joined = self.session.execute(sql).await.map_err(|error| {
            let hint = "if the URL leads to several servers, set `connections = 1`";
            error.context("can't join the snapshot").with_kind(ErrorKind::Transient).hint(hint)
        });
        joined.map(drop)
    }

    fn rows<'a>(
        &'a mut self,
        sql: &'a str,
        schema: &'a Schema,
    ) -> BoxStream<'a, Result<RecordBatch>> {
        let Session { connection, watchdog, .. } = &mut self.session;
        watchdog.guard_each(copy::rows(connection, sql, schema, watchdog))
    }

    fn slices(&self, table: &TableName, most: usize) -> Vec<String> {
        let pages = self.storage.get(table).map_or(0, |storage| storage.pages);
        let count = (pages / LEAST_SLICE_PAGES).min(most.try_into().unwrap_or(i64::MAX));
        if count < 2 || self.session.connection.server_version_num() < Some(SCANS_PAGE_RANGES) {
            return Vec::new();
        }
        let start = |slice: i64| format!("'({},0)'::tid", pages * slice / count);
        let condition = |slice: i64| match slice + 1 {
            // The table may have grown since it was measured.
            next if next == count => format!("ctid >= {}", start(slice)),
            next => format!("ctid >= {} and ctid < {}", start(slice), start(next)),
        };
        (0..count).map(condition).collect()
    }
}

#[async_trait]
impl SourceCatalog for PostgresReader {
    async fn catalog(&mut self) -> Result<Catalog> {
        catalog::list(&mut self.session).await
    }

    async fn choose(&mut self, tables: &[TableName]) -> Result<()> {
        self.heirs_apart = catalog::heirs_among(&mut self.session, tables).await?;
        Ok(())
    }

    fn own_rows(&self, table: &TableName) -> Option<String> {
        let heirs = self.heirs_apart.get(table)?;
        Some(format!("tableoid::int8 not in ({})", heirs.iter().format(", ")))
    }

    async fn constraints(&mut self, table: &TableName) -> Result<Option<DeclaredConstraints>> {
        constraints::read(&mut self.session, table).await.map(Some)
    }

    async fn describe(&mut self, table: &TableName) -> Result<Option<Schema>> {
        Ok(self.describe_all(std::slice::from_ref(table)).await?.pop().flatten())
    }

    async fn describe_all(&mut self, tables: &[TableName]) -> Result<Vec<Option<Schema>>> {
        let schemas = types::describe_all(&mut self.session, tables).await?;
        let storage = catalog::storage(&mut self.session, tables).await?;
        let described = tables.iter().zip(schemas).map(|(table, schema)| match schema {
            Some(schema) if storage.get(table).is_some_and(|storage| storage.has_heirs) => {
                Schema::new(schema.columns().to_vec()).map(Some)
            }
            schema => Ok(schema),
        });
        described.collect()
    }

    async fn describe_query(&mut self, sql: &str) -> Result<Schema> {
        catalog::describe_query(&mut self.session, sql).await
    }

    async fn column_numbers(&mut self, table: &TableName) -> Result<Vec<(String, i32)>> {
        const NUMBERS: &str = "
            select attname::text, attnum::int from pg_catalog.pg_attribute
            join pg_catalog.pg_class c on c.oid = attrelid
            where attrelid = pg_catalog.to_regclass($1) and attnum > 0 and relkind in ('r', 'p')";
        self.session.rows(sqlx::query_as(NUMBERS).bind(table.quoted(QUOTING))).await
    }
}

#[async_trait]
impl Cursors for PostgresReader {
    fn literal(text: &str) -> String {
        connection::literal(text)
    }

    /// A cast to `text` changes some values, and `is null` holds for a composite of NULLs.
    fn as_text(expression: &str) -> String {
        format!("case when num_nulls({expression}) = 0 then format('%s', {expression}) end")
    }

    fn present(ty: &ColumnType) -> Option<&'static str> {
        match ty {
            ColumnType::Instant(_) => Some("now()"),
            // No wall clock is further ahead of UTC.
            ColumnType::Timestamp(_) | ColumnType::Date => {
                Some("localtimestamp + interval '14 hours'")
            }
            _ => None,
        }
    }

    async fn open_transactions(&mut self) -> Result<Vec<String>> {
        // A transaction keeps its first view of the other sessions.
        self.session.restart(Access::Looking).await?;
        let query = sqlx::query_as(include_str!("open_transactions.sql"));
        let (mut open, is_replica): (Vec<String>, bool) = self.session.row(query).await?;
        if is_replica {
            open.extend(assumed_transactions());
        }
        Ok(open)
    }
}

#[async_trait]
impl Stamps for PostgresReader {
    async fn prepare_stamps(&mut self) -> Result<()> {
        self.stamp = Some(Stamp::now(&mut self.session).await?);
        Ok(())
    }

    async fn stamp(&mut self, table: &TableName, condition: &str) -> Result<Option<State>> {
        let Some(stamp) = self.stamp_for(table).cloned() else { return Ok(None) };
        State::new(&stamp.settle(&mut self.session, table, condition).await?).map(Some)
    }

    fn written_since(&self, table: &TableName, stamp: &State) -> Result<Option<String>> {
        let stamp: Stamp = stamp.get()?;
        let is_good = self.stamp_for(table).is_some_and(|now| stamp.shortly_precedes(now));
        Ok(is_good.then(|| stamp.written_since()))
    }
}

#[async_trait]
impl Logs for PostgresReader {
    fn log(source: SqlSource<Self>) -> Option<Box<dyn DatabaseLog>> {
        Some(Box::new(SqlLog::<log::PostgresLog>::new(source)))
    }

    async fn release(setup: &LogSetup, request: &ReadRequest) -> Result<()> {
        log::release(setup, request.position()?).await
    }
}

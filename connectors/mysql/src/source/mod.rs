//! Reading MySQL and MariaDB: their snapshots, and the SQL that is their own.

mod charsets;
mod log;
mod query;
mod transactions;
mod values;

use std::marker::PhantomData;

use arrow::array::RecordBatch;
use async_stream::try_stream;
use async_trait::async_trait;
use futures::stream::BoxStream;
use mysql_async::prelude::Queryable;
use tablecast_core::{Column, ColumnType, Result, Schema};
use tablecast_sql::{
    Catalog, Credentials, Cursors, DatabaseLog, DeclaredConstraints, Decoder, Listing, Logs,
    Quoting, ReadConnection, SourceCatalog, SqlLog, SqlSource, Stamps, TableName,
};

use self::values::MySqlValues;
use crate::{
    catalog,
    connection::{self, Brand, MySql, QUOTING, Session},
    constraints,
    error::Explain,
    types::Native,
};

/// Reads tables and queries from one snapshot of a MySQL server.
///
/// ```
/// use tablecast_core::Secret;
/// use tablecast_mysql::{MySqlSource, ReadOptions};
///
/// let shop = MySqlSource::new(Secret::env("SHOP_URL"))
///     .table("orders", ReadOptions::default().cursor("updated_at"))
///     .null_zero_dates(true);
/// ```
pub type MySqlSource = SqlSource<MySqlReader>;

const TABLES: &str = "
    select table_schema, table_name, table_type in ('BASE TABLE', 'SYSTEM VERSIONED')
        and table_schema not in ('mysql', 'sys', 'information_schema', 'performance_schema')
    from information_schema.tables";

const BEGIN: &str = "start transaction with consistent snapshot";

/// The connection of a [`MySqlSource`].
pub struct MySqlReader<B = MySql> {
    session: Session,
    brand: PhantomData<B>,
}

impl<B> MySqlReader<B> {
    /// DDL waits for a transaction that has touched its table.
    async fn touch(&mut self, tables: &[TableName]) -> Result<()> {
        for table in tables {
            let touch = format!("select 1 from {} limit 0", table.quoted(QUOTING));
            self.session.execute(&touch).await.map_err(|it| it.table(table.name.unquoted()))?;
        }
        Ok(())
    }
}

#[async_trait]
impl<B: Brand> ReadConnection for MySqlReader<B> {
    const SCHEMES: &'static [&'static str] = B::SCHEMES;

    const QUOTING: Quoting = QUOTING;

    fn selected(expression: &str, column: &Column) -> String {
        match (Native::of(column), column.ty()) {
            (Some(native), _) if native.word == "bit" => format!("cast({expression} as unsigned)"),
            // A cast would turn bytes that aren't text into NULL.
            (Some(native), _) if native.ty() == ColumnType::Bytes => expression.to_owned(),
            (_, ColumnType::Opaque) => Self::as_text(expression),
            _ => expression.to_owned(),
        }
    }

    async fn connect(credentials: &Credentials) -> Result<Self> {
        let mut session = Session::open(credentials).await?;
        session
            .execute("set session transaction isolation level repeatable read, read only")
            .await?;
        Ok(Self { session, brand: PhantomData })
    }

    async fn begin(&mut self, tables: &[TableName]) -> Result<Option<String>> {
        self.session.execute(BEGIN).await?;
        self.touch(tables).await.map(|()| None)
    }

    /// A prepared statement gives numbers and times in binary, which is exact and needs no parsing.
    fn rows<'a>(
        &'a mut self,
        sql: &'a str,
        schema: &'a Schema,
    ) -> BoxStream<'a, Result<RecordBatch>> {
        let Session { conn, watchdog, .. } = &mut self.session;
        let watchdog = &*watchdog;
        let batches = try_stream! {
            let mut decoder = Decoder::<MySqlValues>::new(schema);
            let mut rows = conn.exec_iter(sql, ()).await.explain()?;
            while let Some(row) = rows.next().await.explain()? {
                watchdog.feed();
                let full = decoder.push((0..row.len()).flat_map(|at| row.as_ref(at)))?;
                if let Some(batch) = full {
                    yield batch;
                }
            }
            if let Some(batch) = decoder.finish()? {
                yield batch;
            }
        };
        watchdog.guard_each(batches)
    }
}

#[async_trait]
impl<B: Brand> SourceCatalog for MySqlReader<B> {
    async fn catalog(&mut self) -> Result<Catalog> {
        let rows: Vec<(String, String, bool)> = self.session.query(TABLES, &[]).await?;
        let tables = rows.into_iter().map(|(schema, name, listed)| {
            (TableName::new(Some(&schema), &name), Listing::of(listed))
        });
        Ok(Catalog { current_schema: self.session.database.clone(), tables: tables.collect() })
    }

    async fn constraints(&mut self, table: &TableName) -> Result<Option<DeclaredConstraints>> {
        constraints::read(&mut self.session, table).await.map(Some)
    }

    async fn describe(&mut self, table: &TableName) -> Result<Option<Schema>> {
        catalog::describe(&mut self.session, table).await?.map(|it| it.into_schema()).transpose()
    }

    async fn describe_query(&mut self, sql: &str) -> Result<Schema> {
        query::describe(&mut self.session, sql).await
    }

    /// The catalog lists only the granted columns, but `*` needs them all.
    async fn hides_columns(&mut self, table: &TableName) -> Result<bool> {
        let sql = format!("select * from {} limit 0", table.quoted(Self::QUOTING));
        Ok(self.session.query_if_allowed::<mysql_async::Row>(&sql).await?.is_none())
    }

    async fn convertible_texts(&mut self, from: &str, schema: &Schema) -> Result<Vec<String>> {
        charsets::with_gaps(&mut self.session, from, schema).await
    }

    fn exactly_converted(expression: &str) -> String {
        charsets::exactly(expression)
    }
}

#[async_trait]
impl<B: Brand> Cursors for MySqlReader<B> {
    /// The session is in UTC, and MariaDB takes no offset.
    const UTC: &'static str = "";

    fn literal(text: &str) -> String {
        connection::literal(text)
    }

    fn as_text(expression: &str) -> String {
        format!("cast({expression} as char)")
    }

    fn present(ty: &ColumnType) -> Option<&'static str> {
        match ty {
            ColumnType::Instant(_) => Some("now(6)"),
            // No wall clock is further ahead of UTC.
            ColumnType::Timestamp(_) | ColumnType::Date => Some("now(6) + interval 14 hour"),
            _ => None,
        }
    }

    fn sorts(column: &Column) -> bool {
        Native::of(column).is_none_or(|native| match &*native.word {
            "bit" | "set" => false,
            _ => !native.is_text() || *column.ty() == ColumnType::Text,
        })
    }

    fn is_zero_date(value: &str) -> Option<String> {
        let exists = format!("dayofmonth({value}) between 1 and dayofmonth(last_day({value}))");
        Some(format!("{value} is not null and not coalesce(month({value}) > 0 and {exists}, 0)"))
    }

    async fn open_transactions(&mut self) -> Result<Vec<String>> {
        transactions::open(&mut self.session).await
    }
}

impl<B: Brand> Stamps for MySqlReader<B> {}

impl<B: Brand> Logs for MySqlReader<B> {
    fn log(source: SqlSource<Self>) -> Option<Box<dyn DatabaseLog>> {
        Some(Box::new(SqlLog::<log::MySqlLog<B>>::new(source)))
    }
}

//! Postgres as a destination: its catalog, its dialect and `COPY`. The rest is [`SqlDestination`].

mod binary;
mod catalog;
mod copy;
mod declare;
mod dialect;
mod editor;
mod numeric;
mod text;

use async_trait::async_trait;
use sqlx::{AssertSqlSafe, Executor, Row, postgres::PgRow};
use tablecast_core::{Column, Error, Result};
use tablecast_sql::{
    Credentials, Identifier, TableName,
    destination::{
        Declarations, Dialect, Load, Locking, Locks, SchemaEditor, SqlDestination, Step,
        TargetCatalog, TargetTable, TextRow, WriteConnection,
    },
};

use crate::{
    connection::{Access, QUOTING, Session},
    error::Explain,
    source::PostgresReader,
};

/// Keeps Postgres tables in step, in any [`Mode`](tablecast_core::Mode) and exactly once.
///
/// ```
/// use tablecast_core::Secret;
/// use tablecast_postgres::PostgresDestination;
///
/// let warehouse = PostgresDestination::new(Secret::env("WAREHOUSE_URL"))
///     .schema("crm")
///     .rename("active_users", "ACTIVE_USER");
/// ```
pub type PostgresDestination = SqlDestination<PostgresWriter>;

/// The connection that a [`PostgresDestination`] writes through.
pub struct PostgresWriter {
    session: Session,
    types: declare::Types,
}

#[async_trait]
impl WriteConnection for PostgresWriter {
    type Reader = PostgresReader;

    const HAS_EDITOR: bool = true;

    async fn connect(credentials: &Credentials) -> Result<Self> {
        let session = Session::open(&credentials.login().await?, Access::Writing).await?;
        Ok(Self { session, types: declare::Types::default() })
    }

    async fn accept_hidden_rows(&mut self) -> Result<()> {
        self.session.accept_hidden_rows();
        self.session.restart(Access::Writing).await
    }

    async fn end_reading(&mut self) -> Result<()> {
        self.session.rest().await
    }

    async fn end_delivery(&mut self) -> Result<bool> {
        self.session.note_commit();
        Ok(true)
    }

    async fn resume(&mut self) -> Result<()> {
        self.types = declare::Types::default();
        self.session.restart(Access::Writing).await
    }

    fn dialect(&self) -> &'static dyn Dialect {
        &dialect::PostgresDialect
    }

    fn editor(&mut self) -> Option<&mut dyn SchemaEditor> {
        Some(self)
    }

    async fn execute(&mut self, sql: &str, parameters: &[&str]) -> Result<u64> {
        if parameters.is_empty() {
            return self.session.execute(sql).await;
        }
        let Session { connection, watchdog, .. } = &mut self.session;
        let query =
            parameters.iter().fold(sqlx::query(AssertSqlSafe(sql)), |it, text| it.bind(*text));
        let done = watchdog.guard(async { query.execute(connection).await.explain() }).await?;
        Ok(done.rows_affected())
    }

    async fn query(&mut self, sql: &str) -> Result<Vec<TextRow>> {
        let Session { connection, watchdog, .. } = &mut self.session;
        let query = sqlx::raw_sql(AssertSqlSafe(sql));
        let rows = watchdog.guard(async { connection.fetch_all(query).await.explain() }).await?;
        let texts =
            |row: &PgRow| (0..row.len()).map(|index| row.try_get(index).explain()).collect();
        rows.iter().map(texts).collect()
    }

    async fn load(&mut self, load: Load) -> Result<u64> {
        copy::load(&mut self.session, load).await
    }

    async fn close(self) {
        self.session.close().await;
    }
}

#[async_trait]
impl TargetCatalog for PostgresWriter {
    async fn current_schema(&mut self) -> Result<Option<Identifier>> {
        let rows = self.query("select pg_catalog.current_schema()::text").await?;
        let schema = rows.into_iter().flatten().flatten().next().ok_or_else(|| {
            Error::config("no schema in the connection's `search_path` exists and may be used")
                .hint("set the destination's `schema`")
        })?;
        Ok(Some(Identifier::new(schema)))
    }

    async fn has_schema(&mut self, schema: &Identifier) -> Result<bool> {
        let sql = "select where pg_catalog.to_regnamespace($1) is not null";
        Ok(self.execute(sql, &[&schema.quoted(QUOTING)]).await? > 0)
    }

    async fn describe(&mut self, tables: &[TableName]) -> Result<Vec<Option<TargetTable>>> {
        catalog::describe(&mut self.session, tables).await
    }

    async fn declare(
        &mut self,
        table: &TableName,
        columns: &[(&Column, Option<&Column>)],
    ) -> Result<Declarations> {
        let Session { connection, watchdog, .. } = &mut self.session;
        watchdog.guard(self.types.declare(connection, table, columns)).await
    }
}

#[async_trait]
impl Locking for PostgresWriter {
    async fn lock(&mut self, name: &TableName) -> Result<()> {
        let sql = "select pg_advisory_xact_lock(hashtextextended('tablecast ' || $1, 0))";
        self.execute(sql, &[&name.quoted(QUOTING)]).await.map(drop)
    }

    async fn set_up(&mut self, steps: &[Step]) -> Result<Locks> {
        self.session.restart(Access::Writing).await?;
        // `if not exists` doesn't see what another transaction is still creating.
        self.execute("select pg_advisory_xact_lock(hashtextextended('tablecast', 0))", &[]).await?;
        for Step { sentence, sql } in steps {
            let done = self.execute(sql, &[]).await;
            done.map_err(|error| error.context(format_args!("can't {sentence}")))?;
        }
        self.session.restart(Access::Writing).await?;
        self.types = declare::Types::default();
        Ok(Locks::Released)
    }
}

//! Oracle as a destination. The rest is [`SqlDestination`].

pub(crate) mod bind;
pub(crate) mod declare;
pub(crate) mod dialect;
pub(crate) mod insert;

use async_trait::async_trait;
use futures::TryStreamExt;
use tablecast_core::{Column, Error, Result};
use tablecast_sql::{
    Credentials, Identifier, ReadConnection, TableName,
    destination::{
        Declarations, Dialect, Load, Locking, SqlDestination, StagingTables, TargetCatalog,
        TargetTable, TextRow, WriteConnection,
    },
};

use self::{
    bind::Repertoire,
    dialect::{BEGIN, OracleDialect},
    insert::Insert,
};
use crate::{catalog, session::Session, source::OracleReader};

/// Keeps Oracle tables in step, in any [`Mode`](tablecast_core::Mode) and exactly once.
///
/// ```
/// use tablecast_core::Secret;
/// use tablecast_oracle::OracleDestination;
///
/// let warehouse = OracleDestination::new(Secret::env("WAREHOUSE_URL"))
///     .rename("active_users", "ACTIVE_USER")
///     .empty_as_null(true);
/// ```
pub type OracleDestination = SqlDestination<OracleWriter>;

const CHARACTER_SET: &str =
    "select value from nls_database_parameters where parameter = 'NLS_CHARACTERSET'";

const COMMIT: &str = "commit";

/// The connection that an [`OracleDestination`] writes through.
pub struct OracleWriter {
    session: Session,
    repertoire: Repertoire,
    in_transaction: bool,
    /// The staging tables, whose definitions would outlive the session.
    staging: Vec<String>,
}

impl OracleWriter {
    /// Oracle commits nothing by itself but DDL.
    async fn commit_unless_in_transaction(&mut self) -> Result<()> {
        if !self.in_transaction {
            self.session.execute(COMMIT, &[]).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl WriteConnection for OracleWriter {
    type Reader = OracleReader;

    async fn location(credentials: &Credentials) -> Result<String> {
        OracleReader::description(credentials).await
    }

    async fn connect(credentials: &Credentials) -> Result<Self> {
        let mut session = Session::open(credentials).await?;
        let [name] = session.query::<1>(CHARACTER_SET, &[]).await?.pop().unwrap_or_default();
        Ok(Self {
            session,
            repertoire: Repertoire::of(&name),
            in_transaction: false,
            staging: Vec::new(),
        })
    }

    fn dialect(&self) -> &'static dyn Dialect {
        &OracleDialect
    }

    async fn execute(&mut self, sql: &str, parameters: &[&str]) -> Result<u64> {
        let matched = self.session.execute(sql, parameters).await?;
        match sql {
            BEGIN => self.in_transaction = true,
            COMMIT => self.in_transaction = false,
            _ => self.commit_unless_in_transaction().await?,
        }
        Ok(matched)
    }

    async fn query(&mut self, sql: &str) -> Result<Vec<TextRow>> {
        self.session.texts(sql, &[]).await
    }

    async fn load(&mut self, load: Load) -> Result<u64> {
        // A trigger can refuse a row, but not pass over it.
        let rows = load.count();
        let mut inserts = Insert::all(load, self.repertoire);
        while let Some(insert) = inserts.try_next().await? {
            self.session.run(move |connection| insert.execute(connection)).await?;
        }
        self.commit_unless_in_transaction().await.map(|()| rows)
    }

    async fn create_staging(&mut self, staging: &str, target: &str, columns: &str) -> Result<()> {
        self.staging.push(staging.to_owned());
        self.execute(&OracleDialect.create_staging(staging, target, columns), &[]).await.map(drop)
    }

    async fn close(mut self) {
        // DDL would commit whatever a failed delivery has written.
        if !self.staging.is_empty() && self.session.execute("rollback", &[]).await.is_ok() {
            for staging in &self.staging {
                let _ = self.session.execute(&dialect::drop_staging(staging), &[]).await;
            }
        }
        self.session.close().await;
    }
}

#[async_trait]
impl TargetCatalog for OracleWriter {
    async fn current_schema(&mut self) -> Result<Option<Identifier>> {
        self.session.current_schema().await
    }

    /// A schema is a user, which is not for a delivery to create. So a missing one is an error.
    async fn has_schema(&mut self, schema: &Identifier) -> Result<bool> {
        let (sql, name) = ("select 1 from all_users where username = :1", schema.unquoted());
        if self.session.texts(sql, &[name]).await?.is_empty() {
            return Err(Error::config(format!("the database has no schema `{name}`"))
                .hint("create that user, or spell it as Oracle does, most often in capitals"));
        }
        Ok(true)
    }

    async fn describe(&mut self, tables: &[TableName]) -> Result<Vec<Option<TargetTable>>> {
        let mut found = Vec::new();
        for table in tables {
            found.push(catalog::describe_target(&mut self.session, table).await?);
        }
        Ok(found)
    }

    async fn declare(
        &mut self,
        table: &TableName,
        columns: &[(&Column, Option<&Column>)],
    ) -> Result<Declarations> {
        declare::declare(table, columns)
    }
}

#[async_trait]
impl Locking for OracleWriter {
    async fn lock(&mut self, name: &TableName) -> Result<()> {
        self.session.execute(&dialect::lock(name), &[]).await.map(drop)
    }
}

//! The SQL catalog, in SQLite or Postgres: opening it, and its connections and transactions.

mod deleted_rows;
mod dump;
mod format;
mod inlined;
mod lake;
mod lake_files;
mod listing;
mod postgres;
mod recent;
mod sqlite;
mod state;
mod statement;
mod statistics;
pub(super) mod trash;
mod value;
mod version;

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use chrono::Utc;

pub(super) use deleted_rows::{delete_history, forget_deletes};
pub(super) use dump::Dump;
pub(super) use inlined::InlinedDeletes;
pub(super) use lake::{Snapshot, latest_snapshot};
pub(super) use lake_files::{DeleteFiles, LakeFiles, MergedDeletes};
pub(super) use listing::{Listing, Pick, Updates};
pub(super) use postgres::Line;
pub(super) use state::patch_state;
pub(super) use statement::{Connection, Statement, sql};
pub use version::{Counts, Position, Slots, Version};

use super::table::Layout;
use crate::{Address, Result};

/// How long to wait for another process's transaction, or for a server that is restarting.
const PATIENCE: Duration = Duration::from_secs(120);

/// Layouts by their table and id. One never changes once it is written.
type Layouts = HashMap<(i64, i64), Arc<Layout>>;

#[derive(Clone)]
pub(super) struct Catalog {
    backend: Arc<Backend>,
    layouts: Arc<Mutex<Layouts>>,
    recent: Arc<recent::RecentFiles>,
}

enum Backend {
    Sqlite(Arc<sqlite::Database>),
    Postgres(postgres::Pools),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Statements,
    Reading,
    Writing,
}

impl Catalog {
    pub fn sqlite(path: &Path) -> Self {
        Self::new(Backend::Sqlite(sqlite::Database::new(Some(path))))
    }

    pub fn in_memory() -> Self {
        Self::new(Backend::Sqlite(sqlite::Database::new(None)))
    }

    /// A writer that is silent for `silence` loses its transaction, so that others can go on.
    pub async fn postgres(url: &Address, silence: Duration) -> Result<(Self, Line)> {
        let server = postgres::reach(url).await?;
        let catalog = Self::new(Backend::Postgres(postgres::Pools::new(&server, silence)));
        Ok((catalog, Line::new(&server)))
    }

    fn new(backend: Backend) -> Self {
        Self { backend: Arc::new(backend), layouts: Arc::default(), recent: Arc::default() }
    }

    /// Whether the database has no tables at all.
    pub async fn is_blank(&self) -> Result<bool> {
        Ok(self.read().await?.tables().await?.is_empty())
    }

    /// A connection on which each statement sees all that has committed.
    pub async fn read(&self) -> Result<Connection> {
        self.connect(Access::Statements).await
    }

    /// A transaction whose statements all see one moment.
    pub async fn read_at_once(&self) -> Result<Connection> {
        self.connect(Access::Reading).await
    }

    /// The only writing transaction, among all processes.
    pub async fn write(&self) -> Result<Connection> {
        self.connect(Access::Writing).await
    }

    async fn connect(&self, access: Access) -> Result<Connection> {
        match &*self.backend {
            Backend::Sqlite(database) => database.link(access).await.map(Connection::Sqlite),
            Backend::Postgres(pools) => {
                Ok(Connection::Postgres(Box::pin(pools.link(access)).await?.into()))
            }
        }
    }

    /// Has SQLite write its file anew, so that no free page and no log keeps what was deleted.
    /// Postgres does so in its own time.
    pub async fn scrub(&self) -> Result<()> {
        match self.read().await? {
            mut sqlite @ Connection::Sqlite(_) => {
                sqlite.script("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)".to_owned()).await
            }
            Connection::Postgres(_) => Ok(()),
        }
    }

    pub async fn close(&self) {
        match &*self.backend {
            Backend::Sqlite(database) => database.close().await,
            Backend::Postgres(pools) => pools.close().await,
        }
    }
}

impl Connection {
    /// The time on the catalog's machine, in microseconds since 1970.
    pub async fn now(&mut self) -> Result<i64> {
        if let Self::Sqlite(_) = self {
            return Ok(Utc::now().timestamp_micros());
        }
        let query = sql!("SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint");
        query.one(self).await.map(|(now,)| now)
    }

    /// Runs DDL that is written with the types of Postgres.
    async fn define(&mut self, ddl: &str) -> Result<()> {
        let ddl = if let Self::Sqlite(_) = self { sqlite::retype(ddl) } else { ddl.to_owned() };
        self.script(ddl).await
    }

    async fn tables(&mut self) -> Result<Vec<String>> {
        let query = match self {
            Self::Sqlite(_) => sql!(sqlite::TABLES),
            Self::Postgres(_) => sql!(postgres::TABLES),
        };
        Ok(query.all(self).await?.into_iter().map(|(name,)| name).collect())
    }
}

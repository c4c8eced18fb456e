//! The SQL catalog, in SQLite or Postgres: opening it, and its connections and transactions.

mod dump;
mod lake;
mod listing;
mod postgres;
mod sqlite;
mod statement;
mod value;
mod version;

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use chrono::Utc;

pub(super) use dump::Dump;
pub(super) use lake::{Snapshot, latest_snapshot};
pub(super) use listing::{Listing, Pick};
pub(super) use postgres::Line;
pub(super) use statement::{Connection, Statement, sql};
pub use version::{Counts, Position, Slots, Version};

use super::{files::Files, table::Layout};
use crate::{Address, Error, Result};

/// The newest store format that this code reads, and the one that it writes.
const FORMAT: i64 = 1;

const SCHEMA: &str = concat!(include_str!("ducklake.sql"), include_str!("tablecast.sql"));

/// How long to wait for another process's transaction, or for a server that is restarting.
const PATIENCE: Duration = Duration::from_secs(120);

/// Layouts by their table and id. One never changes once it is written.
type Layouts = HashMap<(i64, i64), Arc<Layout>>;

#[derive(Clone)]
pub(super) struct Catalog {
    backend: Arc<Backend>,
    layouts: Arc<Mutex<Layouts>>,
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
        Self { backend: Arc::new(backend), layouts: Arc::default() }
    }

    /// Whether the database has no tables at all.
    pub async fn is_blank(&self) -> Result<bool> {
        Ok(self.read().await?.tables().await?.is_empty())
    }

    /// Creates the catalog if the database is blank, and checks that it is one for these files.
    pub async fn prepare(&self, files: &Files) -> Result<()> {
        let is_shared = matches!(*self.backend, Backend::Postgres(_));
        let data_path = files.address();
        // This comes first: files that were there while the database was blank are another store's.
        let is_taken =
            (is_shared || files.is_remote()) && self.is_blank().await? && files.has_any().await?;
        let mut catalog = self.write().await?;
        let tables = catalog.tables().await?;
        if tables.is_empty() && is_taken {
            return Err(Error::config(format!("`{data_path}` holds another catalog's files"))
                .hint("name that catalog, or give a new store a place of its own"));
        } else if tables.is_empty() {
            let schema = match is_shared {
                true => [SCHEMA, include_str!("leases.sql")].concat(),
                false => sqlite::retype(SCHEMA),
            };
            catalog.script(schema).await?;
            sql!("INSERT INTO tablecast_format VALUES ($1)", FORMAT).run(&mut catalog).await?;
            lake::create(&mut catalog, data_path).await?;
        } else if !tables.iter().any(|name| name == "tablecast_format") {
            return Err(Error::config("this database is not a Tablecast catalog")
                .hint("give the catalog a new file, or an empty database or schema"));
        }
        let (format,): (i64,) =
            sql!("SELECT version FROM tablecast_format").one(&mut catalog).await?;
        if format > FORMAT {
            return Err(Error::config(format!(
                "the store has format {format}, and this Tablecast knows formats up to {FORMAT}"
            ))
            .hint("upgrade Tablecast"));
        }
        let known = lake::data_path(&mut catalog).await?;
        if known != data_path && is_shared {
            return Err(Error::config(format!(
                "its data is at `{known}`, and not at `{data_path}`"
            ))
            .hint("give every worker the same `data`; `store copy` moves a store"));
        } else if known != data_path {
            lake::follow_move(&mut catalog, data_path).await?;
        }
        catalog.commit().await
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

    async fn tables(&mut self) -> Result<Vec<String>> {
        let query = match self {
            Self::Sqlite(_) => sql!(sqlite::TABLES),
            Self::Postgres(_) => sql!(postgres::TABLES),
        };
        Ok(query.all(self).await?.into_iter().map(|(name,)| name).collect())
    }
}

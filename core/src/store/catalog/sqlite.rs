//! What is particular to a catalog in SQLite.
//!
//! A statement takes microseconds, which is less than handing it to another thread, so it runs on
//! its caller's. Only what waits doesn't: for another process's transaction, and for the disk.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use rusqlite::{
    CachedStatement, Connection, ErrorCode, ToSql,
    config::DbConfig,
    types::{FromSql, FromSqlError, FromSqlResult, ToSqlOutput, ValueRef},
};
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::Instant,
};

use super::{Access, PATIENCE, statement::IN_THE_CATALOG, value::Value};
use crate::{Error, Result, error::DISK_FULL_HINT, store::task};

pub(super) const TABLES: &str = "SELECT name FROM sqlite_master WHERE type = 'table'";

/// More than the store has kinds of statement.
const STATEMENTS_KEPT: usize = 256;

/// The pause between tries for another process's write lock doubles up to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(16);

/// Boxed, so that a link is small to move.
type Idle = Vec<Box<Connection>>;

/// A database and its connections.
pub(super) struct Database {
    /// `None` if it is in memory, where it has one connection and lasts as long as that.
    path: Option<PathBuf>,
    idle: Mutex<Idle>,
    /// This process's writers queue for it in order. In memory, so do its readers.
    turn: Arc<Semaphore>,
}

impl Database {
    pub fn new(path: Option<&Path>) -> Arc<Self> {
        let (path, turn) = (path.map(Into::into), Arc::new(Semaphore::new(1)));
        Arc::new(Self { path, idle: Mutex::default(), turn })
    }

    pub async fn link(self: &Arc<Self>, access: Access) -> Result<Link> {
        // Nothing else on a reader's way ever gives its thread to other tasks.
        tokio::task::coop::consume_budget().await;
        let turn = match access == Access::Writing || self.path.is_none() {
            true => Some(self.turn.clone().acquire_owned().await?),
            false => None,
        };
        let idle = self.idle().pop();
        let connection = idle.map_or_else(|| self.open().map(Box::new), Ok).map_err(failure)?;
        let mut link = Link { connection: Some(connection), database: self.clone(), turn };
        match access {
            Access::Statements => {}
            Access::Reading => drop(link.run("BEGIN", &[])?),
            Access::Writing => link.begin_writing().await.map_err(failure)?,
        }
        Ok(link)
    }

    /// The last connection to close folds the log into the file.
    pub async fn close(self: &Arc<Self>) {
        if self.path.is_some() {
            let (_turn, idle) = (self.turn.acquire().await, std::mem::take(&mut *self.idle()));
            let _ = tokio::task::spawn_blocking(move || drop(idle)).await;
        }
    }

    fn open(&self) -> rusqlite::Result<Connection> {
        let connection =
            self.path.as_ref().map_or_else(Connection::open_in_memory, Connection::open)?;
        connection.set_prepared_statement_cache_capacity(STATEMENTS_KEPT);
        // Otherwise SQLite plans a statement again whenever its values differ.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.busy_timeout(PATIENCE)?;
        connection.pragma_update(None, "journal_mode", "WAL")?;
        connection.pragma_update(None, "synchronous", "FULL")?;
        Ok(connection)
    }

    fn idle(&self) -> MutexGuard<'_, Idle> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A connection in use. Dropping it rolls back its transaction, and hands it on.
pub(in crate::store) struct Link {
    /// `None` only while it is being dropped.
    connection: Option<Box<Connection>>,
    database: Arc<Database>,
    turn: Option<OwnedSemaphorePermit>,
}

impl Link {
    pub(super) fn run(&mut self, text: &str, values: &[Value]) -> Result<u64> {
        let changed = self.bind(text, values).and_then(|mut statement| statement.raw_execute());
        let name_file = |error| {
            self.database.path.iter().fold(failure(error), |it, path| it.file(path.display()))
        };
        Ok(changed.map_err(name_file)? as u64)
    }

    pub(super) fn fetch(&mut self, text: &str, values: &[Value]) -> Result<Vec<Vec<Value>>> {
        let mut statement = self.bind(text, values).map_err(failure)?;
        let columns = statement.column_count();
        let rows = statement.raw_query().mapped(|row| (0..columns).map(|at| row.get(at)).collect());
        rows.collect::<Result<_, _>>().map_err(failure)
    }

    pub(super) fn script(&mut self, text: &str) -> Result<()> {
        self.connection().execute_batch(text).map_err(failure)
    }

    pub(super) async fn commit(mut self) -> Result<()> {
        let syncs = self.turn.is_some() && self.database.path.is_some();
        let mut commit = move || match self.connection().is_autocommit() {
            true => Ok(()),
            false => self.run("COMMIT", &[]).map(drop),
        };
        if syncs { task::blocking(commit).await } else { commit() }
    }

    async fn begin_writing(&mut self) -> rusqlite::Result<()> {
        let (deadline, mut pause) = (Instant::now() + PATIENCE, Duration::from_millis(1));
        loop {
            match self.try_begin_writing() {
                Err(error) if is_busy(&error) && Instant::now() < deadline => {}
                outcome => return outcome,
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    fn try_begin_writing(&self) -> rusqlite::Result<()> {
        self.connection().busy_timeout(Duration::ZERO)?;
        let begun = self.bind("BEGIN IMMEDIATE", &[]).and_then(|mut it| it.raw_execute());
        self.connection().busy_timeout(PATIENCE)?;
        begun.map(drop)
    }

    /// To SQLite `$2` is a name, and names are numbered in the order that they first appear.
    fn bind(&self, text: &str, values: &[Value]) -> rusqlite::Result<CachedStatement<'_>> {
        let mut statement = self.connection().prepare_cached(text)?;
        for place in 1..=statement.parameter_count() {
            let name = statement.parameter_name(place).unwrap_or_default();
            let number = name.trim_start_matches('$').parse::<usize>().ok();
            let value = number.and_then(|number| values.get(number.checked_sub(1)?));
            let value = value.ok_or_else(|| rusqlite::Error::InvalidParameterName(name.into()))?;
            statement.raw_bind_parameter(place, value)?;
        }
        Ok(statement)
    }

    fn connection(&self) -> &Connection {
        self.connection.as_ref().expect("a link has its connection until it is dropped")
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let is_clean = |it: &Connection| it.is_autocommit() || it.execute_batch("ROLLBACK").is_ok();
        let connection = self.connection.take().filter(|it| is_clean(it));
        self.database.idle().extend(connection);
    }
}

/// A schema with the types that DuckLake gives its columns in SQLite.
pub(super) fn retype(schema: &str) -> String {
    [("BOOLEAN", "BIGINT"), ("UUID", "VARCHAR"), ("TIMESTAMPTZ", "VARCHAR"), ("BYTEA", "BLOB")]
        .iter()
        .fold(schema.to_owned(), |schema, (theirs, ours)| schema.replace(theirs, ours))
}

fn is_busy(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

fn failure(error: rusqlite::Error) -> Error {
    let error = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => Error::transient(error),
        Some(ErrorCode::DiskFull) => Error::config(error).hint(DISK_FULL_HINT),
        _ => Error::config(error),
    };
    error.context(IN_THE_CATALOG)
}

impl ToSql for Value {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::Borrowed(match self {
            Self::Null => ValueRef::Null,
            Self::Integer(integer) => ValueRef::Integer(*integer),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Bytes(bytes) => ValueRef::Blob(bytes),
        }))
    }
}

impl FromSql for Value {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        match value {
            ValueRef::Null => Ok(Self::Null),
            ValueRef::Integer(integer) => Ok(integer.into()),
            ValueRef::Text(_) => Ok(value.as_str()?.into()),
            ValueRef::Blob(bytes) => Ok(bytes.to_vec().into()),
            ValueRef::Real(_) => Err(FromSqlError::InvalidType),
        }
    }
}

//! Finding and opening the database's file, and the driver's errors with a kind and a hint.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use sqlx::{
    AssertSqlSafe, ConnectOptions, Executor, SqliteConnection,
    sqlite::{SqliteConnectOptions, SqliteSynchronous},
};
use tablecast_core::{Address, Error, ErrorKind, Result};
pub(crate) use tablecast_sql::standard_literal as literal;
use tablecast_sql::{Credentials, Quoting};

pub(crate) const SCHEMES: &[&str] = &["sqlite", "sqlite3"];

pub(crate) const QUOTING: Quoting = Quoting::DoubleQuotes;

/// The one schema of a file.
pub(crate) const MAIN: &str = "main";

/// How long to wait for another writer.
const PATIENCE: Duration = Duration::from_secs(600);

/// The file as the user wrote it, so that moving a project doesn't repoint its sources.
pub(crate) async fn description(credentials: &Credentials) -> Result<String> {
    path(credentials).await?;
    Ok(Address::new(credentials.url.reveal().await?).path().display().to_string())
}

/// The absolute path of the file, which is all that follows `sqlite://`.
pub(crate) async fn path(credentials: &Credentials) -> Result<PathBuf> {
    const USAGE: &str =
        "write `sqlite://shop.db`, or `sqlite:///data/shop.db` for an absolute path";
    let address = Address::new(credentials.url.reveal().await?).relative_to(&credentials.base);
    let (scheme, path) = (address.scheme(), address.path());
    if scheme != "file" && !SCHEMES.contains(&scheme.as_str()) {
        return Err(Error::config(format!("`{scheme}://` is not a SQLite URL")).hint(USAGE));
    }
    if path.file_name().is_none_or(|name| name == ":memory:") || path.is_dir() {
        return Err(Error::config("the SQLite URL names no file").hint(USAGE));
    }
    Ok(std::path::absolute(path)?)
}

/// Opens the file, with whatever `options` allow.
pub(crate) async fn open(path: &Path, options: SqliteConnectOptions) -> Result<SqliteConnection> {
    let options = options
        .filename(path)
        .busy_timeout(PATIENCE)
        .synchronous(SqliteSynchronous::Full)
        .row_buffer_size(32)
        .disable_statement_logging();
    options.connect().await.explain().map_err(|error| error.file(path.display()))
}

/// Runs statements in which every name and value is quoted, and counts the rows that they touch.
pub(crate) async fn execute(connection: &mut SqliteConnection, sql: &str) -> Result<u64> {
    Ok(connection.execute(sqlx::raw_sql(AssertSqlSafe(sql))).await.explain()?.rows_affected())
}

/// Converts the driver's results. A bare `?` would compile too, and lose the kind.
pub(crate) trait Explain<T> {
    /// Gives the error a kind by its result code, and a hint.
    fn explain(self) -> Result<T>;
}

impl<T> Explain<T> for sqlx::Result<T> {
    fn explain(self) -> Result<T> {
        self.map_err(|error| {
            let Some(refusal) = error.as_database_error() else { return Error::bug(error) };
            let code = refusal.code().and_then(|code| code.parse::<u32>().ok()).unwrap_or(1);
            // An extended code has the primary one in its low byte.
            let (kind, hint) = match code & 0xFF {
                5 | 6 => (ErrorKind::Transient, "let the other writer finish, and run again"),
                3 | 8 | 14 => (ErrorKind::Config, "check who may write the file and its folder"),
                10 | 13 => (ErrorKind::Config, "check the disk, and its free space"),
                11 => (ErrorKind::Data, "the file is damaged: restore it from a backup"),
                26 => (ErrorKind::Config, "check that the path is a SQLite database's"),
                18..=20 => return Error::data(refusal.message()),
                _ => return Error::config(refusal.message()),
            };
            Error::new(kind, refusal.message()).hint(hint)
        })
    }
}

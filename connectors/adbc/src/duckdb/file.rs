//! Opening a database's file.
//!
//! DuckDB locks a file against other processes: one may write it, or several may read it. That lock
//! doesn't keep two engines in one process apart, so all our connections to a file share one engine,
//! which closes with the last of them. A reader joins any that is open, and else opens the file
//! read-only. A writer waits for a read-only engine to close, and for the writer before it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{self, Arc, PoisonError, Weak},
    time::Duration,
};

use adbc_core::Driver;
use adbc_driver_manager::ManagedDatabase;
use tablecast_core::{Address, Error, Result};
use tablecast_sql::Credentials;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::errors::explain;
use crate::{
    driver::{DUCKDB, Library, Options},
    session::{Connection, Session, blocking},
};

/// How long to wait for this process's other users of a file.
const PATIENCE: Duration = Duration::from_secs(600);

/// The oldest version that is tested. Its driver and its types still change with each.
const OLDEST: [u32; 2] = [1, 5];

/// By each file's canonical path.
static SHARED: sync::Mutex<BTreeMap<PathBuf, Arc<Sharing>>> = sync::Mutex::new(BTreeMap::new());

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    #[default]
    Read,
    Write,
}

/// How this process shares one file.
#[derive(Default)]
struct Sharing {
    /// The last engine to be opened. Whoever opens the next one holds this meanwhile.
    engine: Mutex<(Access, Weak<Engine>)>,
    open: Arc<Mutex<()>>,
    writing: Arc<Mutex<()>>,
}

struct Engine {
    database: ManagedDatabase,
    /// It stands last, to be released once the file is closed.
    _open: OwnedMutexGuard<()>,
}

/// A database's file, which need not exist, and what opens it.
#[derive(Clone)]
pub(super) struct File {
    pub path: PathBuf,
    library: Library,
    options: Options,
}

impl File {
    pub async fn new(credentials: &Credentials) -> Result<Self> {
        if credentials.user.is_some() || credentials.password.is_some() {
            return Err(Error::config("DuckDB has no `user` or `password`").hint("remove them"));
        }
        Ok(Self {
            path: std::path::absolute(credentials.base.join(written_path(credentials).await?))?,
            library: Library::new(DUCKDB, credentials),
            options: Options::reveal(credentials).await?,
        })
    }

    /// Connects. To write, it creates a file that is missing.
    pub async fn connect(&self, access: Access) -> Result<Session> {
        let busy = |_| Error::transient("another function of this process is still using it");
        let connected = tokio::time::timeout(PATIENCE, self.wait_and_connect(access)).await;
        connected.map_err(busy).flatten().map_err(|error| error.file(self.path.display()))
    }

    /// Connects to an empty database in memory.
    pub async fn stand_in(&self) -> Result<Session> {
        let file = self.clone();
        blocking(move || connect(&file.open(":memory:".as_ref(), Access::Write)?).map(Session::new))
            .await
    }

    async fn wait_and_connect(&self, access: Access) -> Result<Session> {
        let file = self.clone();
        let path = blocking(move || {
            if access == Access::Write {
                file.create_if_missing()?;
            }
            Ok(fs_err::canonicalize(file.path)?)
        })
        .await?;
        let sharing = (SHARED.lock().unwrap_or_else(PoisonError::into_inner))
            .entry(path.clone())
            .or_default()
            .clone();
        let turn = match access {
            Access::Write => Some(sharing.writing.clone().lock_owned().await),
            Access::Read => None,
        };
        let engine = self.engine(&sharing, path, access).await?;
        blocking(move || {
            let mut connection = connect(&engine.database)?;
            connection.hold((engine, turn));
            Ok(Session::new(connection))
        })
        .await
    }

    async fn engine(
        &self,
        sharing: &Sharing,
        path: PathBuf,
        access: Access,
    ) -> Result<Arc<Engine>> {
        let mut last = sharing.engine.lock().await;
        if last.0 >= access
            && let Some(engine) = last.1.upgrade()
        {
            return Ok(engine);
        }
        let (file, open) = (self.clone(), sharing.open.clone().lock_owned().await);
        let engine = blocking(move || {
            let engine = Engine { database: file.open(&path, access)?, _open: open };
            refuse_other_formats(&engine.database)?;
            Ok(Arc::new(engine))
        })
        .await?;
        *last = (access, Arc::downgrade(&engine));
        Ok(engine)
    }

    fn open(&self, path: &Path, access: Access) -> Result<ManagedDatabase> {
        let ours = [
            ("path", path.to_str().ok_or_else(|| Error::config("the path is not Unicode"))?),
            ("access_mode", if access == Access::Write { "read_write" } else { "read_only" }),
            ("autoinstall_known_extensions", "false"),
            // One file's name serves every load.
            ("enable_external_file_cache", "false"),
        ];
        let is_ours = |key: &str| key == "uri" || ours.iter().any(|it| it.0 == key);
        if let Some((key, _)) = self.options.0.iter().find(|it| is_ours(&it.0.to_lowercase())) {
            return Err(Error::config(format!("Tablecast sets DuckDB's `{key}` itself"))
                .hint("remove it from `driver_options`"));
        }
        let ours = ours.map(|(key, value)| (key.into(), value.into()));
        let options = self.options.for_driver().chain(ours);
        let database = self.library.load()?.new_database_with_opts(options).map_err(explain)?;
        self.refuse_old_version(&database).map(|()| database)
    }

    fn refuse_old_version(&self, database: &ManagedDatabase) -> Result<()> {
        let version = value(database, "select version()")?.unwrap_or_default();
        let numbers = version.trim_start_matches('v').split('.').map(|it| it.parse().unwrap_or(0));
        if numbers.lt(OLDEST) {
            let [major, minor] = OLDEST;
            let message = format!("the driver is DuckDB {version}, and {major}.{minor} is needed");
            return Err(Error::config(message).hint(self.library.advice()));
        }
        Ok(())
    }

    /// Creates it under another name, since DuckDB can't open a file that it was killed creating.
    fn create_if_missing(&self) -> Result<()> {
        let log = self.path.with_added_extension("wal");
        let had_log = log.exists();
        let Some(folder) = self.path.parent().filter(|_| !self.path.exists()) else {
            return Ok(());
        };
        fs_err::create_dir_all(folder)?;
        let scratch = tempfile::Builder::new().prefix(".tablecast-").tempdir_in(folder)?;
        let draft = scratch.path().join("new.duckdb");
        drop(self.open(&draft, Access::Write)?);
        // A deleted database's log would be replayed in this one.
        if had_log {
            fs_err::remove_file(log)?;
        }
        match tempfile::TempPath::try_from_path(draft)?.persist_noclobber(&self.path) {
            Err(_) if self.path.exists() => Ok(()),
            created => Ok(created?),
        }
    }
}

/// The path as the user wrote it, which is all that follows `duckdb://`.
pub(super) async fn written_path(credentials: &Credentials) -> Result<PathBuf> {
    const USAGE: &str =
        "write `duckdb://shop.duckdb`, or `duckdb:///data/shop.duckdb` for an absolute path";
    let address = Address::new(credentials.url.reveal().await?);
    let (scheme, path) = (address.scheme(), address.path());
    if !["file", DUCKDB].contains(&scheme.as_str()) {
        return Err(Error::config(format!("`{scheme}://` is not a DuckDB URL")).hint(USAGE));
    }
    if path.file_name().is_none_or(|it| it == ":memory:") || credentials.base.join(&path).is_dir() {
        return Err(Error::config("the DuckDB URL names no file").hint(USAGE));
    }
    Ok(path)
}

fn connect(database: &ManagedDatabase) -> Result<Connection> {
    let mut connection = Connection::new(database, Arc::new(explain))?;
    // It fails in a build without ICU, which knows no other zone or calendar.
    _ = connection.execute("set timezone = 'UTC'; set calendar = 'gregorian'", &[]);
    Ok(connection)
}

/// Given a CSV or Parquet file, DuckDB opens a database in memory, where a delivery would be lost.
fn refuse_other_formats(database: &ManagedDatabase) -> Result<()> {
    let sql = "select path from duckdb_databases()
               where database_name = current_database() and type = 'duckdb'";
    value(database, sql)?.map(drop).ok_or_else(|| {
        Error::config("it is not a DuckDB database").hint("check the path that follows `duckdb://`")
    })
}

fn value(database: &ManagedDatabase, sql: &str) -> Result<Option<String>> {
    Connection::new(database, Arc::new(explain))?.text(sql)
}

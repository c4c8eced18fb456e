//! Where a store's catalog and its files are kept, and opening it there.

use std::{
    ops::RangeInclusive,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use tempfile::TempDir;

use super::{
    Store,
    catalog::Catalog,
    files::{DataAt, Files},
    locks::{FileLocks, Leases, Locks, MemoryLocks},
};
use crate::{Address, Error, Result};

/// How long a process may be silent before others take over its work, unless told otherwise.
pub const DEFAULT_LEASE: Duration = Duration::from_secs(15);

const LEASES: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_hours(1);

/// Where a store's catalog is.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum CatalogAt {
    /// A SQLite file, which the processes of one machine can share.
    Sqlite(PathBuf),
    /// The current schema of a Postgres database, which several machines can share.
    Postgres {
        /// Its URL.
        url: Address,
        /// How long this process may be silent before others take over its work.
        lease: Duration,
        /// A folder on this machine for temporary files.
        scratch: PathBuf,
    },
}

impl CatalogAt {
    /// Whether there is anything there. It creates nothing.
    pub async fn exists(&self) -> Result<bool> {
        match self {
            Self::Sqlite(path) => Ok(fs_err::exists(path)?),
            Self::Postgres { .. } => Ok(!self.look(Catalog::is_blank).await?),
        }
    }

    /// Whether opening the store that is there would bring it to a newer format.
    #[doc(hidden)]
    pub async fn is_outdated(&self) -> Result<bool> {
        Ok(self.exists().await? && self.look(Catalog::is_outdated).await?)
    }

    async fn look(&self, question: impl AsyncFnOnce(&Catalog) -> Result<bool>) -> Result<bool> {
        let ask = async |catalog: Catalog| {
            let answer = question(&catalog).await;
            catalog.close().await;
            answer
        };
        match self {
            Self::Sqlite(path) => ask(Catalog::sqlite(path)).await,
            Self::Postgres { url, lease, .. } => {
                let look = async { ask(Catalog::postgres(url, *lease).await?.0).await };
                look.await.map_err(|error| opening(error, url))
            }
        }
    }
}

fn opening(error: Error, url: &Address) -> Error {
    error.context(format_args!("can't open the store at `{url}`"))
}

impl Store {
    /// Opens the store in a folder, as `catalog.db` and `data/`, or creates it.
    pub async fn open(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        let catalog = CatalogAt::Sqlite(folder.join("catalog.db"));
        Self::open_at(catalog, DataAt::Folder(folder.join("data"))).await
    }

    /// Opens the store with this catalog and these files, or creates it. Any number of processes
    /// may do so at once.
    pub async fn open_at(catalog: CatalogAt, data: DataAt) -> Result<Self> {
        match catalog {
            CatalogAt::Sqlite(path) => {
                let work = path.with_extension("work");
                let locks = Locks::Files(FileLocks::new(&work)?);
                let (catalog, files) = (Catalog::sqlite(&path), Files::at(data, &work)?);
                // Two processes can't both switch a new SQLite file to WAL.
                let _opening = locks.hold("catalog", || ()).await?;
                let prepared = match catalog.prepare(&files).await {
                    Err(_) if files.release_reserve() => catalog.prepare(&files).await,
                    prepared => prepared,
                };
                prepared.map_err(|error| error.file(path.display()))?;
                Ok(Self::new(catalog, files, locks))
            }
            CatalogAt::Postgres { lease, .. } if !LEASES.contains(&lease) => {
                Err(Error::config(format!("a lease can't be {lease:?}"))
                    .hint("give from one second to one hour"))
            }
            CatalogAt::Postgres { url, lease, scratch } => {
                let open = async {
                    // A paused writer stops all the others, so it gets less time than a lease.
                    let (catalog, line) = Catalog::postgres(&url, lease / 3).await?;
                    fs_err::create_dir_all(&scratch)?;
                    let files = Files::at(data, &scratch)?;
                    catalog.prepare(&files).await?;
                    Ok(Self::new(catalog, files, Locks::Leases(Leases::take(line, lease).await?)))
                };
                open.await.map_err(|error| opening(error, &url))
            }
        }
    }

    /// A store that lasts as long as this value and its clones.
    pub async fn in_memory() -> Result<Self> {
        let work = TempDir::new()?;
        let (catalog, files) = (Catalog::in_memory(), Files::in_memory(work.path()));
        catalog.prepare(&files).await?;
        let locks = Locks::Memory(MemoryLocks::default());
        Ok(Self { _temporary: Some(Arc::new(work)), ..Self::new(catalog, files, locks) })
    }
}

//! The store's Parquet files: where they lie, and making them durable.

mod bounds;
mod checksums;
mod data_file;
mod encode;
mod ids;
mod in_memory;
mod overlay;
mod reader;
mod remote;
mod reserve;
mod row_group;
mod row_set;
mod scan;

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use futures::{TryStreamExt, future::ready};
use object_store::{
    ObjectMeta, ObjectStore, ObjectStoreExt, local::LocalFileSystem, memory, path::Path as Key,
};
use uuid::{Timestamp, Uuid};

pub(super) use bounds::ColumnBounds;
pub use bounds::as_integers;
pub(super) use data_file::{DataFile, Object};
pub use encode::WrittenFile;
pub(super) use ids::{decode_ids, encode_ids};
pub(super) use in_memory::InMemory;
pub(super) use reader::FileReader;
pub use remote::{RemoteFiles, ScanSpec, WriteSpec};
pub(super) use row_group::PAGE_ROWS;
pub use row_set::RowSet;
pub(super) use row_set::Slice;

use super::task;
use crate::{Error, Name, Result};

/// Where a store's Parquet files are. No other store may have its files there.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum DataAt {
    /// A folder.
    Folder(PathBuf),
    /// The whole of an object store, whose errors hold no secret.
    Objects {
        /// The URL by which other readers find it, such as `s3://bucket/lake`, with no secret.
        url: String,
        /// The store.
        objects: Arc<dyn ObjectStore>,
    },
}

impl DataAt {
    /// Whether any store has a file there. It creates nothing.
    #[doc(hidden)]
    pub async fn has_files(&self) -> Result<bool> {
        match self {
            Self::Folder(folder) if !fs_err::exists(folder)? => Ok(false),
            _ => Files::at(self.clone(), Path::new(""))?.has_any().await,
        }
    }
}

/// Where the data lies.
#[derive(Clone)]
pub(super) struct Files {
    pub objects: Arc<dyn ObjectStore>,
    /// The same place as a folder, if it is on this machine.
    local: Option<Arc<Path>>,
    /// The lake's `data_path`.
    address: Arc<str>,
    scratch: Arc<Path>,
}

/// The address of files that no other program can reach.
const MEMORY: &str = "memory://";

/// Fetching a gap this small costs less than one more request.
const GAP_BYTES: u64 = 16 << 10;

impl Files {
    pub fn at(data: DataAt, scratch: &Path) -> Result<Self> {
        let (objects, local, address): (Arc<dyn ObjectStore>, _, _) = match data {
            DataAt::Folder(folder) => {
                fs_err::create_dir_all(&folder)?;
                let folder = fs_err::canonicalize(folder)?;
                let address = folder.display().to_string();
                (Arc::new(LocalFileSystem::new_with_prefix(&folder)?), Some(folder.into()), address)
            }
            DataAt::Objects { url, objects } => (objects, None, url),
        };
        let address = format!("{}/", address.trim_end_matches('/')).into();
        Ok(Self { objects, local, address, scratch: scratch.into() })
    }

    /// Those in a folder, and any that it lacks from `below`. They aren't made durable.
    pub fn over(below: &Self, folder: &Path, scratch: &Path) -> Result<Self> {
        let own = Self::at(DataAt::Folder(folder.into()), scratch)?;
        let objects = overlay::Overlay { own: own.objects, below: below.objects.clone() };
        Ok(Self { objects: Arc::new(objects), local: None, ..own })
    }

    pub fn in_memory(scratch: &Path) -> Self {
        let objects = Arc::new(memory::InMemory::new());
        Self { objects, local: None, address: MEMORY.into(), scratch: scratch.into() }
    }

    /// The lake's `data_path`.
    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn is_memory(&self) -> bool {
        self.address() == MEMORY
    }

    pub fn is_remote(&self) -> bool {
        self.local.is_none() && !self.is_memory()
    }

    /// Whether any store has a file there.
    pub async fn has_any(&self) -> Result<bool> {
        let is_ours = |it: ObjectMeta| ready(it.location.filename().and_then(begun).is_some());
        Ok(self.objects.list(None).try_any(is_ours).await?)
    }

    /// These very ranges of a file. One that is too short for them is an error.
    pub async fn fetch(&self, key: &Key, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let fetched = match self.is_remote() {
            true => {
                let fetch = |range| self.objects.get_range(key, range);
                object_store::coalesce_ranges(ranges, fetch, GAP_BYTES).await?
            }
            false => self.objects.get_ranges(key, ranges).await?,
        };
        let sizes = ranges.iter().map(|range| range.end - range.start);
        match sizes.eq(fetched.iter().map(|bytes| bytes.len() as u64)) {
            true => Ok(fetched),
            false => Err(Error::data("it is cut short")),
        }
    }

    pub async fn fetch_one(&self, key: &Key, range: Range<u64>) -> Result<Bytes> {
        Ok(self.fetch(key, &[range]).await?.pop().unwrap_or_default())
    }

    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    pub fn local_folder(&self) -> Option<&Path> {
        self.local.as_deref()
    }

    pub fn of(&self, table: &Name) -> Folder {
        let key = Key::from_iter([folder_name(table.collection()), folder_name(table.bare())]);
        Folder { files: self.clone(), key, begun: None }
    }
}

/// What an error of writing a temporary file in a folder becomes.
pub(super) fn unwritable(folder: &Path, cause: impl Into<Error>) -> Error {
    cause.into().context(format_args!("can't write in `{}`", folder.display()))
}

/// A folder name that every file system takes. Two tables may share one, as file names are unique.
pub(super) fn folder_name(name: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' };
    name.chars().take(64).map(plain).collect()
}

/// When a file of ours was begun, in microseconds, which its name tells. `None` for any other file.
pub(super) fn begun(file_name: &str) -> Option<i64> {
    let id = Uuid::try_parse(file_name.strip_prefix("tablecast-")?.get(..36)?).ok()?;
    let (seconds, nanos) = id.get_timestamp()?.to_unix();
    // The name has whole milliseconds, and rounding up errs towards keeping the file.
    Some(seconds.cast_signed() * 1_000_000 + i64::from(nanos / 1000) + 1000)
}

/// The folder of one table.
#[derive(Clone)]
pub(super) struct Folder {
    pub files: Files,
    key: Key,
    /// The time in the names of new files, if it isn't this machine's.
    begun: Option<Timestamp>,
}

impl Folder {
    pub fn key(&self, name: &str) -> Key {
        self.key.clone().join(name)
    }

    /// What an error of writing a file here becomes.
    pub fn unwritable(&self, cause: impl Into<Error>) -> Error {
        cause.into().context(format_args!("can't write in `{}{}`", self.files.address(), self.key))
    }

    fn new_name(&self, suffix: &str) -> String {
        format!("tablecast-{}{suffix}.parquet", self.begun.map_or_else(Uuid::now_v7, Uuid::new_v7))
    }

    /// Deletes files that nothing lists. `gc` takes any that this can't.
    pub async fn discard(&self, names: impl IntoIterator<Item = String>) {
        for name in names {
            let _ = self.files.objects.delete(&self.key(&name)).await;
        }
    }

    /// Makes files, and their names, survive a power cut. `LocalFileSystem` never syncs.
    pub async fn sync(&self, names: Vec<String>, depth: SyncDepth) -> Result<()> {
        let Some(root) = self.files.local.as_ref().filter(|_| !names.is_empty()) else {
            return Ok(());
        };
        let folder = root.join(self.key.as_ref());
        // The table's folder, the collection's, the data folder and the one that holds it.
        let folders = if depth == SyncDepth::NewFolders { 4 } else { 1 };
        let paths: Vec<PathBuf> = (names.iter().map(|name| folder.join(name)))
            .chain(folder.ancestors().take(if cfg!(unix) { folders } else { 0 }).map(Into::into))
            .collect();
        let sync = |path| Ok(fs_err::File::open(path)?.sync_all()?);
        task::blocking(move || paths.into_iter().try_for_each(sync))
            .await
            .map_err(|it| self.unwritable(it))
    }
}

/// Whether a table's folders are known to be durable already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SyncDepth {
    Files,
    NewFolders,
}

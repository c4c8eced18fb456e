//! One file as it was when it was listed. Reading it fails if it has changed since.

use std::{
    fmt,
    io::{self, Read},
    ops::Range,
    sync::Arc,
};

use bytes::Bytes;
use futures::TryStreamExt;
use itertools::Itertools;
use object_store::{GetOptions, GetResult, GetResultPayload, ObjectMeta, ObjectStore, path::Path};
use tablecast_core::{Error, Result};
use tokio_util::io::{StreamReader, SyncIoBridge};

use crate::{Storage, blocking};

#[derive(Clone)]
pub(crate) struct File {
    storage: Arc<dyn Storage>,
    store: Arc<dyn ObjectStore>,
    meta: ObjectMeta,
}

impl File {
    pub(crate) fn new(
        storage: &Arc<dyn Storage>,
        store: &Arc<dyn ObjectStore>,
        meta: ObjectMeta,
    ) -> Self {
        Self { storage: Arc::clone(storage), store: Arc::clone(store), meta }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.meta.location
    }

    pub(crate) fn name(&self) -> &str {
        self.path().filename().unwrap_or_default()
    }

    pub(crate) fn size(&self) -> u64 {
        self.meta.size
    }

    /// What changes when the contents do.
    pub(crate) fn tag(&self) -> String {
        self.meta.e_tag.clone().unwrap_or_else(|| self.meta.last_modified.to_rfc3339())
    }

    pub(crate) async fn range(&self, range: Range<u64>) -> Result<Bytes> {
        self.get(Some(range)).await?.bytes().await.map_err(|error| self.storage.explain(error))
    }

    /// The contents from start to end, to be read on a blocking thread.
    pub(crate) async fn reader(&self) -> Result<Box<dyn Read + Send>> {
        Ok(self.reader_of(self.get(None).await?.payload))
    }

    /// The contents on disk, for a format that seeks. A remote file is copied to a temporary one,
    /// which takes one request and no memory.
    pub(crate) async fn on_disk(&self) -> Result<std::fs::File> {
        let mut remote = match self.get(None).await?.payload {
            GetResultPayload::File(file, _) => return Ok(file),
            stream @ GetResultPayload::Stream(_) => self.reader_of(stream),
        };
        blocking::run(move || {
            let mut copy = tempfile::tempfile()?;
            io::copy(&mut remote, &mut copy)?;
            Ok(copy)
        })
        .await
    }

    async fn get(&self, range: Option<Range<u64>>) -> Result<GetResult> {
        let options = GetOptions {
            if_match: self.meta.e_tag.clone(),
            range: range.map(Into::into),
            ..GetOptions::default()
        };
        self.store.get_opts(self.path(), options).await.map_err(|error| self.storage.explain(error))
    }

    fn reader_of(&self, payload: GetResultPayload) -> Box<dyn Read + Send> {
        match payload {
            GetResultPayload::File(file, _) => Box::new(Exactly(file.take(self.size()))),
            GetResultPayload::Stream(stream) => {
                let storage = Arc::clone(&self.storage);
                let explain = move |error| io::Error::other(storage.explain(error).into_std());
                Box::new(SyncIoBridge::new(StreamReader::new(stream.map_err(explain))))
            }
        }
    }
}

impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.storage.prefix(), self.path())
    }
}

/// Names the first few files, and counts the rest.
pub(crate) fn some_of(files: &[impl fmt::Display]) -> String {
    let (named, rest) = files.split_at(files.len().min(3));
    let named = named.iter().map(|file| format!("`{file}`")).join(", ");
    if rest.is_empty() { named } else { format!("{named} and {} more", rest.len()) }
}

/// Keeps a file that is cut short while it is open from passing for a whole one.
struct Exactly(io::Take<std::fs::File>);

impl Read for Exactly {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if self.0.limit() > 0 && !buffer.is_empty() => Err(io::Error::other(
                Error::transient("the file shrank while it was being read").into_std(),
            )),
            count => Ok(count),
        }
    }
}

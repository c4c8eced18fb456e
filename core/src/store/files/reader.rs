//! Opens one Parquet file of the store, and fetches checked bytes of it.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use futures::{
    FutureExt, StreamExt, TryFutureExt, TryStreamExt,
    future::{self, BoxFuture},
    stream::{self, BoxStream},
};
use object_store::path::Path as Key;
use parquet::{
    arrow::{arrow_reader::ArrowReaderOptions, async_reader::AsyncFileReader},
    errors::ParquetError,
    file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader},
};

use super::{
    Files, Folder, Object,
    checksums::{self, Checksums},
};
use crate::{Error, ErrorKind, Result};

/// What ends a file, after its metadata: the length of that, and the magic number.
pub(super) const TRAILER_BYTES: usize = 8;

/// A file up to this size is fetched whole, in one request.
const SMALL_FILE_BYTES: u64 = 32 << 10;

const BYTES_AT_ONCE: u64 = 8 << 20;

/// Which of a row group's two page indexes is meant. They lie far apart in the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PageIndex {
    Bounds,
    Offsets,
}

#[derive(Clone)]
pub(in crate::store) struct FileReader {
    files: Files,
    key: Key,
    /// `None` for a file of format 1.
    checksums: Option<Checksums>,
    /// All its bytes, if it is small.
    whole: Option<Bytes>,
    pub(super) metadata: Arc<ParquetMetaData>,
}

impl FileReader {
    /// Reads the footer of a file that should have this many rows.
    pub async fn open(folder: &Folder, object: &Object, rows: u64) -> Result<Self> {
        let key = folder.key(&object.name);
        let open = async {
            let footer_start = object.bytes.saturating_sub(object.footer + TRAILER_BYTES as u64);
            let body_bytes = match object.checksum {
                Some(_) => Checksums::body_before(footer_start),
                None => footer_start,
            };
            let start = if object.bytes <= SMALL_FILE_BYTES { 0 } else { body_bytes };
            let fetched = folder.files.fetch_one(&key, start..object.bytes).await?;
            let tail = fetched.slice((body_bytes - start) as usize..);
            if object.checksum.is_some_and(|sum| sum != checksums::of_tail(&tail)) {
                return Err(Error::data("its footer doesn't match its checksum"));
            }
            let sums = tail.slice(..(footer_start - body_bytes) as usize);
            let footer = &tail[sums.len()..tail.len().saturating_sub(TRAILER_BYTES)];
            let metadata = ParquetMetaDataReader::decode_metadata(footer)?;
            if metadata.file_metadata().num_rows() != rows.cast_signed() {
                return Err(Error::data(format!("it should have {rows} rows")));
            }
            Ok(Self {
                files: folder.files.clone(),
                key: key.clone(),
                checksums: object.checksum.map(|_| Checksums { body_bytes, sums }),
                whole: (start == 0).then_some(fetched),
                metadata: metadata.into(),
            })
        };
        open.await.map_err(|error| unreadable(&key, error))
    }

    /// The size of what its blocks' checksums cover.
    pub fn checked_bytes(&self) -> u64 {
        self.checksums.as_ref().map_or(0, |it| it.body_bytes)
    }

    /// All those bytes, piece by piece.
    pub fn checked_body(&self) -> BoxStream<'_, Result<Bytes>> {
        let end = self.checked_bytes();
        let read = move |start| async move {
            let range = start..end.min(start + BYTES_AT_ONCE);
            let mut read = self.read(&[range]).await.map_err(|error| self.unreadable(error))?;
            Ok(read.pop().unwrap_or_default())
        };
        stream::iter((0..end).step_by(BYTES_AT_ONCE as usize)).then(read).boxed()
    }

    /// Fails unless all of a file matches such checksums as it has.
    pub async fn check(folder: &Folder, object: &Object, rows: u64) -> Result<()> {
        let reader = Self::open(folder, object, rows).await?;
        reader.checked_body().try_for_each(|_| future::ok(())).await
    }

    /// These bytes of its body, as they were written.
    pub async fn read(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let widen =
            |range| self.checksums.as_ref().map_or(Range::clone(range), |it| it.widen(range));
        let wide: Vec<_> = ranges.iter().map(widen).collect();
        let fetched = match &self.whole {
            Some(whole) if wide.iter().all(|it| it.end <= whole.len() as u64) => {
                wide.iter().map(|it| whole.slice(it.start as usize..it.end as usize)).collect()
            }
            _ => self.files.fetch(&self.key, &wide).await?,
        };
        let check = |(range, wide, bytes): (&Range<u64>, Range<u64>, Bytes)| {
            let checksums = self.checksums.as_ref();
            if let Some(at) = checksums.and_then(|it| it.first_damaged(wide.start, &bytes)) {
                let why = format!("the block at byte {at} doesn't match its checksum");
                return Err(Error::data(why));
            }
            Ok(bytes.slice((range.start - wide.start) as usize..(range.end - wide.start) as usize))
        };
        itertools::izip!(ranges, wide, fetched).map(check).collect()
    }

    /// The positions of each row group's rows.
    pub(super) fn row_groups(&self) -> Vec<Range<u64>> {
        let mut end = 0;
        let sizes = self.metadata.row_groups().iter().map(|it| it.num_rows().cast_unsigned());
        sizes
            .map(|rows| {
                end += rows;
                end - rows..end
            })
            .collect()
    }

    /// The metadata of a file of just this row group, with one of its page indexes if it has that.
    pub(super) async fn with_pages(
        &self,
        group: usize,
        index: PageIndex,
    ) -> Result<ParquetMetaData> {
        let policy =
            |of| if of == index { PageIndexPolicy::Optional } else { PageIndexPolicy::Skip };
        let group = vec![self.metadata.row_group(group).clone()];
        let alone = ParquetMetaData::new(self.metadata.file_metadata().clone(), group);
        let mut loader = ParquetMetaDataReader::new_with_metadata(alone)
            .with_column_index_policy(policy(PageIndex::Bounds))
            .with_offset_index_policy(policy(PageIndex::Offsets));
        let loaded = loader.load_page_index(&mut self.clone()).await;
        loaded.and_then(|()| loader.finish()).map_err(|error| self.unreadable(error))
    }

    pub fn unreadable(&self, cause: impl Into<Error>) -> Error {
        unreadable(&self.key, cause.into())
    }
}

/// An object store that is out of reach says nothing about its files.
fn unreadable(key: &Key, cause: Error) -> Error {
    if cause.kind() == ErrorKind::Transient {
        return cause.file(key);
    }
    let remedy = "restore it from a backup, or `drop` its table and run again; \
                  a `snapshot` with no key only needs a `run` of its function";
    Error::data(format!("a file of the store can't be read: {}", cause.message()))
        .file(key)
        .hint(cause.advice().unwrap_or(remedy))
}

impl AsyncFileReader for FileReader {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, Result<Bytes, ParquetError>> {
        self.get_byte_ranges(vec![range]).map_ok(|mut one| one.pop().unwrap_or_default()).boxed()
    }

    fn get_byte_ranges(
        &mut self,
        ranges: Vec<Range<u64>>,
    ) -> BoxFuture<'_, Result<Vec<Bytes>, ParquetError>> {
        async move { self.read(&ranges).await.map_err(|it| ParquetError::External(it.into())) }
            .boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, Result<Arc<ParquetMetaData>, ParquetError>> {
        async { Ok(self.metadata.clone()) }.boxed()
    }
}

//! Keeps aside the rows that may have to be written, in memory while they are few and on disk
//! after that.

use std::{
    io::{BufReader, BufWriter, Seek},
    path::{Path, PathBuf},
};

use arrow::{
    array::{BooleanArray, RecordBatch},
    compute::filter_record_batch,
    datatypes::Schema,
    ipc::{reader::StreamReader, writer::StreamWriter},
};
use futures::{StreamExt, stream};
use nohash_hasher::IntMap;
use roaring::RoaringTreemap;
use tempfile::SpooledTempFile;

use crate::{
    Batches, Result,
    store::{files::unwritable, matching::Digest},
};

const IN_MEMORY_BYTES: usize = 4 << 20;

/// How many stored rows a spool can be told of. Their hashes then take 34 MiB.
pub(super) const MOST_STORED: u64 = 1_800_000;

pub(super) struct Spool {
    file: StreamWriter<BufWriter<SpooledTempFile>>,
    /// The places of the rows in the file, among all that were pushed.
    places: RoaringTreemap,
    pushed: u64,
    scratch: PathBuf,
    /// The two halves of the hash of each row that needn't be kept.
    stored: IntMap<u64, u64>,
}

impl Spool {
    /// A spool that will be told of this many stored rows.
    pub fn new(schema: &Schema, scratch: &Path, stored: u64) -> Result<Self> {
        let file = tempfile::spooled_tempfile_in(IN_MEMORY_BYTES, scratch);
        Ok(Self {
            file: StreamWriter::try_new_buffered(file, schema)?,
            places: RoaringTreemap::new(),
            pushed: 0,
            scratch: scratch.into(),
            stored: IntMap::with_capacity_and_hasher(stored as usize, Default::default()),
        })
    }

    /// Tells it of rows that the table has. One that comes again is never written, so isn't kept.
    pub fn know(&mut self, stored: &[Digest]) {
        self.stored.extend(stored.iter().map(halves));
    }

    pub fn push(&mut self, batch: &RecordBatch, digests: &[Digest]) -> Result<()> {
        let is_new = |(low, high)| Some(self.stored.get(&low) != Some(&high));
        let new: BooleanArray = digests.iter().map(halves).map(is_new).collect();
        self.places.extend(new.values().set_indices().map(|row| self.pushed + row as u64));
        self.pushed += batch.num_rows() as u64;
        self.file
            .write(&filter_record_batch(batch, &new)?)
            .map_err(|it| unwritable(&self.scratch, it))
    }

    /// The rows at these places, in order.
    pub fn take(self, wanted: RoaringTreemap) -> Result<Batches> {
        if wanted.is_empty() {
            return Ok(stream::empty().boxed());
        }
        let mut file = self.file.into_inner()?.into_inner().map_err(|error| error.into_error())?;
        file.rewind()?;
        let (mut places, mut wanted) = (self.places.into_iter(), wanted.into_iter().peekable());
        let batches = StreamReader::try_new(BufReader::new(file), None)?.map(move |batch| {
            let batch = batch?;
            let places = places.by_ref().take(batch.num_rows());
            let taken: Vec<_> = places.map(|place| wanted.next_if_eq(&place).is_some()).collect();
            Ok(filter_record_batch(&batch, &BooleanArray::from(taken))?)
        });
        Ok(stream::iter(batches).boxed())
    }
}

fn halves(digest: &Digest) -> (u64, u64) {
    (digest.values as u64, (digest.values >> 64) as u64)
}

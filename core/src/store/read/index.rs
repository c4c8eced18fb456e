//! The index of one data file by some columns: a hash of each row's values, with its position.
//!
//! A data file never changes, so neither does its index, and no commit knows of it. It lies beside
//! its file, is built when a lookup first needs it, and is built again if it is missing or damaged.
//!
//! ```text
//! entries: hash and position, sorted by hash | directory: where each bucket ends, and its checksum
//! ```
//!
//! The hashes are dealt evenly over the buckets. So a lookup reads two neighbours in the directory
//! and then one bucket, of about 4 KiB, whatever the size of the file.

use std::{
    io::{BufWriter, Seek, Write},
    ops::Range,
    path::Path,
    sync::{Arc, LazyLock},
};

use futures::TryStreamExt;
use itertools::Itertools;
use object_store::{buffered, path::Path as Key};
use roaring::RoaringTreemap;
use tokio::io::AsyncWriteExt;
use tracing::{Instrument, debug_span};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::{
    Error, ErrorKind, Result,
    store::{
        files::{DataFile, RowSet, Slice},
        matching::{Buckets, Hasher},
        task,
    },
};

/// Another release may hash otherwise, so it builds indexes of its own, and `gc` removes these.
static SUFFIX: LazyLock<String> = LazyLock::new(|| {
    let release = [env!("CARGO_PKG_VERSION"), arrow::ARROW_VERSION].join(" ");
    format!(".{:08x}.index", short(xxh3_64(release.as_bytes())))
});

/// The size of an entry, and of a bucket's line in the directory. Each is two big-endian `u32`s.
const PAIR_BYTES: u64 = 8;

const BUCKET_ENTRIES: u64 = 512;

/// The name of the data file that a file is an index of, if it is one that this release uses.
pub(in crate::store) fn indexed_file(name: &str) -> Option<&str> {
    name.strip_suffix(&*SUFFIX)?.rsplit_once('-').map(|(file, _)| file)
}

pub(super) struct Index {
    /// All the file's rows, deleted or not.
    rows: RowSet,
    file: Arc<DataFile>,
    hasher: Hasher,
    key: Key,
    shape: Shape,
}

#[derive(Clone, Copy)]
struct Shape {
    entries: u64,
    /// It is in every checksum, so that no other index can pass for this one.
    seed: u64,
}

impl Index {
    /// The index of one of the files of `rows`, unless that has too many rows for one.
    pub fn of(rows: &RowSet, file: &Arc<DataFile>, columns: &[usize]) -> Result<Option<Self>> {
        let entries = file.row_ids.len();
        // Whatever decides a hash is in the name.
        let own = columns.iter().map(|&at| (rows.layout.ids[at], &rows.schema().columns()[at]));
        let own = own.map(|(id, column)| (id, column.ty(), column.has_many_spellings()));
        let hashing = xxh3_64(&serde_json::to_vec(&own.collect_vec())?);
        let name = format!("{}-{hashing:016x}{}", file.object.name, *SUFFIX);
        Ok(u32::try_from(entries).is_ok().then(|| Self {
            rows: rows.with_slices([Slice { file: file.clone(), ids: file.row_ids.clone() }]),
            file: file.clone(),
            hasher: Hasher::of_columns(rows.schema(), columns),
            key: rows.folder.key(&name),
            shape: Shape { entries, seed: xxh3_64(name.as_bytes()) },
        }))
    }

    /// The ids of the rows that have any of these hashes, and of a very few others.
    pub async fn find(&self, hashes: &[u64]) -> Result<RoaringTreemap> {
        let hashes = hashes.iter().map(|&hash| short(hash)).sorted_unstable().dedup().collect_vec();
        let positions = match self.probe(&hashes).await {
            Err(error) if error.kind() != ErrorKind::Transient => {
                self.build()
                    .instrument(debug_span!("build_index", rows = self.shape.entries))
                    .await?;
                self.probe(&hashes).await?
            }
            probed => probed?,
        };
        Ok(self.file.ids_at(positions.into_iter().map(u64::from).sorted_unstable()))
    }

    async fn probe(&self, hashes: &[u32]) -> Result<Vec<u32>> {
        let (files, shape) = (&self.rows.folder.files, self.shape);
        let damaged = || Error::data("an index is damaged").file(&self.key);
        let buckets = hashes.iter().map(|&hash| shape.bucket_of(hash)).dedup().collect_vec();
        let lines = buckets
            .iter()
            .map(|bucket| bytes_of(shape.entries + bucket..shape.entries + bucket + 2));
        let (mut ranges, mut checksums) = (Vec::new(), Vec::new());
        for lines in files.fetch(&self.key, &lines.collect_vec()).await? {
            let ((start, _), (end, checksum)) =
                pairs(&lines).collect_tuple().ok_or_else(damaged)?;
            if start > end || u64::from(end) > shape.entries {
                return Err(damaged());
            }
            // A range must not be empty, and the directory always follows.
            ranges.push(bytes_of(start.into()..u64::from(end) + 1));
            checksums.push(checksum);
        }
        let mut positions = Vec::new();
        for (bucket, checksum, bytes) in
            itertools::izip!(buckets, checksums, files.fetch(&self.key, &ranges).await?)
        {
            let entries = &bytes[..bytes.len() - PAIR_BYTES as usize];
            if shape.checksum(bucket, entries) != checksum {
                return Err(damaged());
            }
            let found = pairs(entries).filter(|(hash, _)| hashes.binary_search(hash).is_ok());
            positions.extend(found.map(|(_, position)| position));
        }
        Ok(positions)
    }

    /// It isn't synced, since one that a power cut damages is built again.
    async fn build(&self) -> Result<()> {
        let (folder, shape) = (&self.rows.folder, self.shape);
        let (mut entries, mut positions) = (Buckets::new(folder.files.scratch()), 0..);
        let mut digests = self.hasher.of_stored_keys(&self.rows);
        while let Some(digests) = digests.try_next().await? {
            for (digest, position) in digests.iter().zip(&mut positions) {
                entries.add(pair(short(digest.key as u64), position))?;
            }
        }
        let scratch = folder.files.scratch().to_owned();
        let file = task::blocking(move || shape.write(entries, &scratch)).await?;
        let mut upload = buffered::BufWriter::new(folder.files.objects.clone(), self.key.clone())
            .with_max_concurrency(2);
        let mut file =
            tokio::io::BufReader::with_capacity(1 << 20, tokio::fs::File::from_std(file));
        tokio::io::copy_buf(&mut file, &mut upload).await?;
        Ok(upload.shutdown().await?)
    }
}

impl Shape {
    fn buckets(self) -> u64 {
        self.entries.div_ceil(BUCKET_ENTRIES)
    }

    fn bucket_of(self, hash: u32) -> u64 {
        (u64::from(hash) * self.buckets()) >> u32::BITS
    }

    fn checksum(self, bucket: u64, entries: &[u8]) -> u32 {
        xxh3_64_with_seed(entries, self.seed ^ bucket) as u32
    }

    /// Sorts the entries into a temporary file. It blocks.
    fn write(self, entries: Buckets<8>, scratch: &Path) -> Result<std::fs::File> {
        let mut file = BufWriter::new(tempfile::tempfile_in(scratch)?);
        // The first line is only where the first bucket starts.
        let (mut directory, mut open, mut written) = (vec![pair(0, 0)], Vec::new(), 0);
        let mut close_before = |bucket: u64, open: &mut Vec<u8>| {
            while let closing = directory.len() as u64 - 1
                && closing < bucket
            {
                written += (open.len() as u64 / PAIR_BYTES) as u32;
                directory.push(pair(written, self.checksum(closing, open)));
                file.write_all(open)?;
                open.clear();
            }
            Ok::<_, Error>(())
        };
        entries.drain(|entries| {
            for entry in entries.iter().copied().map(u64::from_be_bytes).sorted_unstable() {
                close_before(self.bucket_of((entry >> u32::BITS) as u32), &mut open)?;
                open.extend(entry.to_be_bytes());
            }
            Ok(())
        })?;
        close_before(self.buckets(), &mut open)?;
        file.write_all(directory.as_flattened())?;
        let mut file = file.into_inner()?;
        file.rewind()?;
        Ok(file)
    }
}

fn short(hash: u64) -> u32 {
    hash as u32
}

fn pair(first: u32, second: u32) -> [u8; PAIR_BYTES as usize] {
    (u64::from(first) << u32::BITS | u64::from(second)).to_be_bytes()
}

fn pairs(bytes: &[u8]) -> impl Iterator<Item = (u32, u32)> {
    let whole = bytes.as_chunks().0.iter().copied().map(u64::from_be_bytes);
    whole.map(|pair| ((pair >> u32::BITS) as u32, pair as u32))
}

fn bytes_of(pairs: Range<u64>) -> Range<u64> {
    pairs.start * PAIR_BYTES..pairs.end * PAIR_BYTES
}

//! More records than fit in memory, dealt into buckets of which each does.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use crate::{Result, store::files::unwritable};

const BUCKETS: usize = 256;

/// A bucket goes to disk this much at a time. It is a multiple of every size of record.
const BLOCK_BYTES: usize = 48 << 10;

/// Records of `SIZE` bytes that begin with a hash, whose first byte picks their bucket.
pub(in crate::store) struct Buckets<const SIZE: usize> {
    buckets: Vec<Bucket>,
    scratch: PathBuf,
    spill: Option<File>,
    spilled: u64,
}

#[derive(Default, Clone)]
struct Bucket {
    /// Where its full blocks start in the spill file.
    blocks: Vec<u64>,
    open: Vec<u8>,
}

impl<const SIZE: usize> Buckets<SIZE> {
    pub fn new(scratch: &Path) -> Self {
        const { assert!(BLOCK_BYTES.is_multiple_of(SIZE)) };
        let buckets = vec![Bucket::default(); BUCKETS];
        Self { buckets, scratch: scratch.to_owned(), spill: None, spilled: 0 }
    }

    #[inline]
    pub fn add(&mut self, record: [u8; SIZE]) -> Result<()> {
        let bucket = &mut self.buckets[usize::from(record[0])];
        bucket.open.extend_from_slice(&record);
        if bucket.open.len() == BLOCK_BYTES {
            let spill = match &mut self.spill {
                Some(file) => file,
                none => none.insert(tempfile::tempfile_in(&self.scratch)?),
            };
            spill.write_all(&bucket.open).map_err(|it| unwritable(&self.scratch, it))?;
            bucket.blocks.push(self.spilled);
            bucket.open.clear();
            self.spilled += BLOCK_BYTES as u64;
        }
        Ok(())
    }

    /// Visits each bucket's records, in the order that they were added. It blocks.
    pub fn drain(mut self, mut visit: impl FnMut(&[[u8; SIZE]]) -> Result<()>) -> Result<()> {
        let mut bytes = Vec::new();
        for bucket in self.buckets {
            bytes.resize(bucket.blocks.len() * BLOCK_BYTES, 0);
            if let Some(spill) = &mut self.spill {
                for (start, block) in bucket.blocks.into_iter().zip(bytes.chunks_mut(BLOCK_BYTES)) {
                    spill.seek(SeekFrom::Start(start))?;
                    spill.read_exact(block)?;
                }
            }
            bytes.extend(bucket.open);
            visit(bytes.as_chunks().0)?;
        }
        Ok(())
    }
}

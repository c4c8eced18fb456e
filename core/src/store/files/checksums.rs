//! Checksums over every byte of a Parquet file, which other readers of it never notice.
//!
//! ```text
//! body (row groups, page indexes) | a checksum for each block of the body | footer
//! ```
//!
//! Parquet finds everything by offset, so the gap before its footer is free to use. The catalog has
//! one more checksum, of all that follows the body. A reader checks that first, and then the blocks
//! that each of its reads touches.

use std::ops::Range;

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

/// A read is widened to whole blocks, and the checksums of all are read once: 0.05% of the file.
const BLOCK_BYTES: u64 = 8 << 10;

const SUM_BYTES: u64 = size_of::<u32>() as u64;

/// The checksum that the catalog keeps.
pub(super) fn of_tail(tail: &[u8]) -> i64 {
    xxh3_64(tail).cast_signed()
}

fn of_block(block: &[u8]) -> [u8; SUM_BYTES as usize] {
    (xxh3_64(block) as u32).to_le_bytes()
}

/// Takes the checksums of a body as it is written.
#[derive(Default)]
pub(super) struct ChecksumWriter {
    sums: Vec<u8>,
    open_block: Vec<u8>,
}

impl ChecksumWriter {
    pub fn add(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let room = BLOCK_BYTES as usize - self.open_block.len();
            let (fitting, rest) = bytes.split_at(room.min(bytes.len()));
            self.open_block.extend(fitting);
            if fitting.len() == room {
                self.sums.extend(of_block(&self.open_block));
                self.open_block.clear();
            }
            bytes = rest;
        }
    }

    /// All that follows the body.
    pub fn into_tail(mut self, footer: &[u8]) -> Vec<u8> {
        if !self.open_block.is_empty() {
            self.sums.extend(of_block(&self.open_block));
        }
        self.sums.extend(footer);
        self.sums
    }
}

/// The checksums of a stored body.
#[derive(Clone)]
pub(super) struct Checksums {
    pub body_bytes: u64,
    pub sums: Bytes,
}

impl Checksums {
    /// The size of the body of a file whose footer starts here.
    pub fn body_before(footer_start: u64) -> u64 {
        let blocks = footer_start.div_ceil(BLOCK_BYTES + SUM_BYTES);
        footer_start.saturating_sub(blocks * SUM_BYTES)
    }

    /// The whole blocks that hold these bytes.
    pub fn widen(&self, range: &Range<u64>) -> Range<u64> {
        let end = range.end.next_multiple_of(BLOCK_BYTES).min(self.body_bytes);
        range.start - range.start % BLOCK_BYTES..end.max(range.end)
    }

    /// Where the first of these blocks starts that isn't as it was written.
    pub fn first_damaged(&self, start: u64, blocks: &[u8]) -> Option<u64> {
        let mut sums = self.sums.chunks(SUM_BYTES as usize).skip((start / BLOCK_BYTES) as usize);
        let mut blocks = blocks.chunks(BLOCK_BYTES as usize);
        let damaged = blocks.position(|block| sums.next() != Some(&of_block(block)))?;
        Some(start + damaged as u64 * BLOCK_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_of_any_size_is_found_again_and_covered_to_its_last_byte() {
        for size in [1, BLOCK_BYTES - 1, BLOCK_BYTES, BLOCK_BYTES + 1, 3 * BLOCK_BYTES] {
            let mut body: Vec<_> = (0..size).map(|at| (at % 251) as u8).collect();
            let mut writer = ChecksumWriter::default();
            body.chunks(5000).for_each(|piece| writer.add(piece));
            let sums = Bytes::from(writer.into_tail(&[]));
            assert_eq!(Checksums::body_before(size + sums.len() as u64), size);

            let checksums = Checksums { body_bytes: size, sums };
            assert_eq!(checksums.first_damaged(0, &body), None);
            body[size as usize - 1] ^= 1;
            let last = checksums.widen(&(size - 1..size));
            assert_eq!(checksums.first_damaged(0, &body), Some(last.start));
        }
    }
}

//! Matches rows by key in bounded memory, through their [digests](Digest), which spill to disk.

use std::path::Path;

use futures::TryStreamExt;

use super::{
    buckets::Buckets,
    digest::{Digest, Hasher},
};
use crate::{
    Batches, Result,
    store::{files::RowSet, task},
};

const ENTRY_BYTES: usize = 48;

/// Where an entry came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::store) enum Side {
    /// A row that is stored.
    Old,
    /// A row that has arrived.
    New,
    /// A key that is to be deleted.
    Delete,
    /// A key that the source still has.
    Present,
}

#[derive(Debug, Clone, Copy)]
pub(in crate::store) struct Entry {
    pub digest: Digest,
    pub side: Side,
    /// The row's id, or its place among the rows that arrived.
    pub at: u64,
}

impl Entry {
    fn encode(self) -> [u8; ENTRY_BYTES] {
        let Self { digest: Digest { key, values, rank }, side, at } = self;
        let rest = u128::from(at << 2 | side as u64) << 64 | u128::from(rank.cast_unsigned());
        let mut record = [0; ENTRY_BYTES];
        record.copy_from_slice([key, values, rest].map(u128::to_le_bytes).as_flattened());
        record
    }

    fn decode(record: &[u8; ENTRY_BYTES]) -> Self {
        let [key, values, rest] = [0, 1, 2].map(|at| u128::from_le_bytes(record.as_chunks().0[at]));
        let place = (rest >> 64) as u64;
        Self {
            digest: Digest { key, values, rank: rest as i64 },
            side: [Side::Old, Side::New, Side::Delete, Side::Present][place as usize & 3],
            at: place >> 2,
        }
    }
}

/// Entries, kept in buckets by key so that each bucket can be sorted by itself.
pub(in crate::store) struct Matcher(Buckets<ENTRY_BYTES>);

impl Matcher {
    pub fn new(scratch: &Path) -> Self {
        Self(Buckets::new(scratch))
    }

    pub fn add(
        &mut self,
        side: Side,
        digests: &[Digest],
        places: impl Iterator<Item = u64>,
    ) -> Result<()> {
        let mut entries =
            digests.iter().zip(places).map(|(&digest, at)| Entry { digest, side, at });
        entries.try_for_each(|entry| self.0.add(entry.encode()))
    }

    /// Adds rows that come in the order of `places`.
    pub async fn add_stream(
        &mut self,
        side: Side,
        hasher: &Hasher,
        batches: Batches,
        mut places: impl Iterator<Item = u64>,
    ) -> Result<()> {
        let mut hashed = hasher.of_stream(batches);
        while let Some(digests) = hashed.try_next().await? {
            self.add(side, &digests, &mut places)?;
        }
        Ok(())
    }

    /// Adds stored rows, each at its id.
    pub async fn add_stored(&mut self, side: Side, hasher: &Hasher, rows: &RowSet) -> Result<()> {
        self.add_stream(side, hasher, rows.stream(), rows.ids().into_iter()).await
    }

    /// Adds stored rows by their keys alone, as rows that differ from all those of another side.
    pub async fn add_stored_keys(
        &mut self,
        side: Side,
        hasher: &Hasher,
        rows: &RowSet,
    ) -> Result<()> {
        let (mut hashed, mut ids) = (hasher.of_stored_keys(rows), rows.ids().into_iter());
        while let Some(mut digests) = hashed.try_next().await? {
            digests.iter_mut().for_each(|digest| digest.values = side as u128);
            self.add(side, &digests, &mut ids)?;
        }
        Ok(())
    }

    /// Folds each key's entries, which come in the order of their places.
    pub async fn fold<T: Send + 'static>(
        self,
        mut total: T,
        step: impl Fn(&mut T, &[Entry]) + Send + 'static,
    ) -> Result<T> {
        task::blocking(move || {
            let mut group = Vec::new();
            self.0.drain(|records| {
                // Sorting whole entries costs several times more than sorting a part of each key.
                let part = |record| (Entry::decode(record).digest.key >> 64) as u64;
                let mut order: Vec<_> = records.iter().map(|it| (part(it), it)).collect();
                order.sort_unstable_by_key(|(part, _)| *part);
                for alike in order.chunk_by(|a, b| a.0 == b.0) {
                    group.clear();
                    group.extend(alike.iter().map(|(_, record)| Entry::decode(record)));
                    group.sort_unstable_by_key(|entry| (entry.digest.key, entry.at));
                    for entries in group.chunk_by(|a, b| a.digest.key == b.digest.key) {
                        step(&mut total, entries);
                    }
                }
                Ok(())
            })?;
            Ok(total)
        })
        .await
    }
}

/// Keys, kept just well enough to prove that none came twice, in a sixth of a matcher's room.
pub(in crate::store) struct UniquenessCheck(Buckets<8>);

impl UniquenessCheck {
    pub fn new(scratch: &Path) -> Self {
        Self(Buckets::new(scratch))
    }

    pub fn add(&mut self, digests: &[Digest]) -> Result<()> {
        digests.iter().try_for_each(|digest| self.0.add((digest.key as u64).to_le_bytes()))
    }

    /// If not, a key came twice or two keys are alike, and only a [`Matcher`] can tell which.
    pub async fn proves_unique(self) -> Result<bool> {
        task::blocking(move || {
            let (mut is_unique, mut keys) = (true, Vec::new());
            self.0.drain(|records| {
                keys.clear();
                keys.extend(records.iter().copied().map(u64::from_le_bytes));
                keys.sort_unstable();
                is_unique &= keys.is_sorted_by(|a, b| a < b);
                Ok(())
            })?;
            Ok(is_unique)
        })
        .await
    }
}

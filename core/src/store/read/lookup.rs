//! Finds stored rows by their values, at a cost that follows the answer.
//!
//! Each file is narrowed by the cheapest means that leaves few rows: its bounds, which suit values
//! that arrived in order, or else its [index](super::index). What is left is read and hashed.

use std::ops::RangeInclusive;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use nohash_hasher::IntSet;
use roaring::RoaringTreemap;
use tracing::{Instrument, debug_span};

use super::index::Index;
use crate::{
    Result, Schema,
    store::{
        files::{FileReader, PAGE_ROWS, RowSet, Slice, as_integers},
        matching::{Digest, Hasher},
        task,
    },
};

/// Reading this many rows of a file takes about as long as a look in its index.
const FEW_ROWS: u64 = 8 * PAGE_ROWS as u64;

/// A smaller file has no index, so none is looked for when it is deleted.
pub(in crate::store) const INDEXED_FILE_BYTES: u64 = 32 << 10;

/// With fewer rows than this for each value, reading them all costs less than finding each.
pub const ROWS_PER_LOOKUP: u64 = 256;

/// Values of some columns, to be found as their types compare them.
pub struct Lookup {
    columns: Vec<usize>,
    hasher: Hasher,
    hashes: IntSet<u64>,
    /// The values of the first column, if it has bounds and none of them is NULL.
    leading: Option<Vec<i64>>,
}

impl Lookup {
    /// No values yet, of the columns at these positions.
    pub fn new(schema: &Schema, columns: &[usize]) -> Self {
        let hasher = Hasher::of_columns(schema, columns);
        Self {
            columns: columns.to_vec(),
            hasher,
            hashes: IntSet::default(),
            leading: Some(Vec::new()),
        }
    }

    /// Adds each row of a batch that has just its columns, with their types.
    pub fn add(&mut self, values: &RecordBatch) -> Result<()> {
        self.add_hashed(values, &self.hasher.keys(values)?);
        Ok(())
    }

    pub(in crate::store) fn add_hashed(&mut self, values: &RecordBatch, digests: &[Digest]) {
        let is_new = digests.iter().map(|digest| self.hashes.insert(digest.key as u64));
        let new = is_new.positions(|it| it).collect_vec();
        self.leading = self.leading.take().and_then(|mut leading| {
            let all = as_integers(values.column(0))?;
            leading.extend(new.into_iter().map(|row| all[row]).collect::<Option<Vec<_>>>()?);
            Some(leading)
        });
    }

    /// How many distinct values it has.
    pub fn count(&self) -> u64 {
        self.hashes.len() as u64
    }

    /// Those of `rows` that have any of its values. It goes by 64 bits of a hash, so a caller that
    /// mustn't take one too many compares them again.
    pub async fn find(&self, rows: &RowSet) -> Result<RowSet> {
        if self.hashes.is_empty() {
            return Ok(rows.with_slices([]));
        }
        let find = async {
            let leading =
                self.leading.as_ref().map(|it| it.iter().copied().sorted_unstable().dedup());
            let leading = leading.map(|values| values.map(|it| it..=it).collect_vec());
            let narrowings = rows
                .slices
                .iter()
                .map(|it| self.narrow(rows, it, leading.as_deref()))
                .collect_vec();
            let slices: Vec<_> =
                stream::iter(narrowings).buffered(*task::WIDTH).try_collect().await?;
            let candidates = rows.with_slices(slices);
            let ids = candidates.slices.iter().map(|slice| slice.ids.iter()).collect_vec();
            let (mut ids, mut found) = (ids.into_iter().flatten(), RoaringTreemap::new());
            let mut digests = self.hasher.of_stored_keys(&candidates);
            while let Some(digests) = digests.try_next().await? {
                let rows = digests.into_iter().zip(&mut ids);
                found.extend(
                    rows.filter(|(it, _)| self.hashes.contains(&(it.key as u64))).map(|(_, id)| id),
                );
            }
            Ok(candidates.only(&found))
        };
        find.instrument(debug_span!("lookup", values = self.count())).await
    }

    /// Those of one file's rows that may have any of its values.
    async fn narrow(
        &self,
        rows: &RowSet,
        slice: &Slice,
        leading: Option<&[RangeInclusive<i64>]>,
    ) -> Result<Slice> {
        let (mut slice, all) = (slice.clone(), slice.ids.len());
        if let Some(leading) = leading {
            slice = within(rows, slice, self.columns[0], leading).await?;
        }
        // Bounds that leave a page for each value have done all that an index could.
        let rows_per_value = if slice.ids.len() < all { PAGE_ROWS as u64 } else { ROWS_PER_LOOKUP };
        if slice.ids.len() <= FEW_ROWS.max(self.count() * rows_per_value)
            || slice.file.object.bytes < INDEXED_FILE_BYTES
        {
            return Ok(slice);
        }
        if let Some(index) = Index::of(rows, &slice.file, &self.columns)? {
            match index.find(&self.hashes.iter().copied().collect_vec()).await {
                Ok(found) => slice.ids = found & &slice.ids,
                // A reader may have no room or no right to write one, and then reads the rows.
                Err(error) => tracing::warn!("an index can't be built: {error}"),
            }
        }
        Ok(slice)
    }
}

/// Leaves out those of `rows` that the bounds of their pages show to have no value of this column
/// within `ranges`, which ascend and don't overlap. Values are as [`as_integers`] gives them.
pub async fn prune(rows: &RowSet, column: usize, ranges: &[RangeInclusive<i64>]) -> Result<RowSet> {
    let prunings =
        rows.slices.iter().map(|slice| within(rows, slice.clone(), column, ranges)).collect_vec();
    let slices: Vec<_> = stream::iter(prunings).buffered(*task::WIDTH).try_collect().await?;
    Ok(rows.with_slices(slices))
}

async fn within(
    rows: &RowSet,
    slice: Slice,
    column: usize,
    ranges: &[RangeInclusive<i64>],
) -> Result<Slice> {
    let Slice { file, ids } = &slice;
    if ids.len() <= PAGE_ROWS as u64 || file.in_memory.is_some() {
        return Ok(slice);
    }
    let reader = FileReader::open(&rows.folder, &file.object, file.row_ids.len()).await?;
    let column = (rows.layout.ids[column], rows.schema().columns()[column].ty());
    let Some(positions) = reader.positions_within(column, ranges).await? else { return Ok(slice) };
    let mut kept = RoaringTreemap::new();
    for run in positions
        .into_iter()
        .coalesce(|a, b| if a.end == b.start { Ok(a.start..b.end) } else { Err((a, b)) })
    {
        kept.insert_range(file.id_at(run.start)..=file.id_at(run.end - 1));
    }
    Ok(Slice { ids: kept & ids, file: slice.file })
}

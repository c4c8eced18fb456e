//! What stands for a row when rows are matched: a 128-bit hash of its key, and one of its values.
//!
//! Both are taken over a byte form in which two values are equal only if they are identical.
//!
//! A write first gives each key one spelling, so the key `1.10` replaces the key `1.1`. A comparison
//! of versions doesn't: to it that row went and another came. A target that holds such keys as text
//! would never find the old row by the new spelling.

use arrow::{
    array::{ArrayRef, AsArray, RecordBatch},
    compute,
    datatypes::{DataType, Decimal128Type, Int64Type},
    row::{RowConverter, SortField},
};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_128;

use crate::{
    Batches, Column, Error, Result, Schema,
    store::{files::RowSet, task},
};

/// The byte form is written a column at a time, so only as many rows as stay in the fastest cache.
const ROWS_AT_ONCE: usize = 256;

/// The hashes of one row.
#[derive(Debug, Clone, Copy)]
pub(in crate::store) struct Digest {
    pub key: u128,
    pub values: u128,
    /// Its value of the column that decides between rows of one key.
    pub rank: i64,
}

/// Hashes the rows of one schema. With no key, all the values are the key.
#[derive(Clone)]
pub(in crate::store) struct Hasher {
    key: Vec<usize>,
    /// The key's columns, if keys are matched as their types compare.
    typed_key: Option<Vec<Column>>,
    rank: Option<usize>,
}

impl Hasher {
    /// Matches keys as they are spelled.
    pub fn new(schema: &Schema) -> Self {
        Self { key: schema.key_indices(), typed_key: None, rank: None }
    }

    /// Matches keys as their types compare, and ranks rows by a column.
    pub fn for_writing(schema: &Schema, rank: Option<usize>) -> Self {
        Self { rank, ..Self::of_columns(schema, &schema.key_indices()) }
    }

    /// Takes these columns for the key, and matches them as their types compare.
    pub fn of_columns(schema: &Schema, columns: &[usize]) -> Self {
        let typed_key = Some(columns.iter().map(|&at| schema.columns()[at].clone()).collect());
        Self { key: columns.to_vec(), typed_key, rank: None }
    }

    pub fn rows(&self, batch: &RecordBatch) -> Result<Vec<Digest>> {
        let values = hash(batch.columns())?;
        let keys = match self.key.as_slice() {
            [] => values.clone(),
            key => self.hash_keys(&batch.project(key)?)?,
        };
        let ranks = self.rank.map(|column| ranks(batch, column)).transpose()?.unwrap_or_default();
        let ranks = ranks.into_iter().chain(std::iter::repeat(0));
        Ok(itertools::izip!(keys, values, ranks)
            .map(|(key, values, rank)| Digest { key, values, rank })
            .collect())
    }

    /// [`Hasher::rows`] for each batch in turn.
    pub fn of_stream(&self, batches: Batches) -> BoxStream<'static, Result<Vec<Digest>>> {
        let hasher = self.clone();
        of_each(batches, move |batch| hasher.rows(batch))
    }

    /// Hashes only the keys of whole rows, but refuses the rows that [`Hasher::rows`] would.
    pub fn keys_of(&self, batch: &RecordBatch) -> Result<Vec<Digest>> {
        self.rank.map(|column| ranks(batch, column)).transpose()?;
        self.keys(&batch.project(&self.key)?)
    }

    /// Hashes a batch that has only the key's columns.
    pub fn keys(&self, batch: &RecordBatch) -> Result<Vec<Digest>> {
        Ok(self
            .hash_keys(batch)?
            .into_iter()
            .map(|key| Digest { key, values: 0, rank: 0 })
            .collect())
    }

    /// Hashes the keys of stored rows, and reads no other column.
    pub fn of_stored_keys(&self, rows: &RowSet) -> BoxStream<'static, Result<Vec<Digest>>> {
        let hasher = self.clone();
        of_each(rows.scan(self.key.clone()), move |batch| hasher.keys(batch))
    }

    fn hash_keys(&self, keys: &RecordBatch) -> Result<Vec<u128>> {
        let Some(columns) = &self.typed_key else { return hash(keys.columns()) };
        let comparable = columns.iter().zip(keys.columns()).map(|(it, keys)| it.comparable(keys));
        hash(&comparable.collect::<Result<Vec<_>>>()?)
    }
}

/// Hashes several batches at once, and keeps their order.
fn of_each(
    batches: Batches,
    hash: impl Fn(&RecordBatch) -> Result<Vec<Digest>> + Clone + Send + 'static,
) -> BoxStream<'static, Result<Vec<Digest>>> {
    let start = move |batch| {
        let hash = hash.clone();
        task::spawn(async move { hash(&batch) })
    };
    batches.map_ok(start).try_buffered(*task::WIDTH).boxed()
}

fn hash(columns: &[ArrayRef]) -> Result<Vec<u128>> {
    let fields = columns.iter().map(|array| SortField::new(array.data_type().clone()));
    let (converter, count) =
        (RowConverter::new(fields.collect())?, columns.first().map_or(0, |it| it.len()));
    let (mut rows, mut hashes) = (converter.empty_rows(0, 0), Vec::with_capacity(count));
    for start in (0..count).step_by(ROWS_AT_ONCE) {
        let slice = |array: &ArrayRef| array.slice(start, ROWS_AT_ONCE.min(count - start));
        rows.clear();
        converter.append(&mut rows, &columns.iter().map(slice).collect_vec())?;
        hashes.extend(rows.iter().map(|row| xxh3_128(row.data())));
    }
    Ok(hashes)
}

/// A column as integers in the same order. NULL is the lowest.
fn ranks(batch: &RecordBatch, column: usize) -> Result<Vec<i64>> {
    let array = batch.column(column);
    let unfit = || {
        Error::config("`latest_by` needs a date, a time or an exact number of up to 18 digits")
            .column(batch.schema_ref().field(column).name())
    };
    if let Some(decimals) = array.as_primitive_opt::<Decimal128Type>() {
        let rank =
            |value: Option<i128>| value.map_or(Ok(i64::MIN), i64::try_from).map_err(|_| unfit());
        return decimals.iter().map(rank).collect();
    }
    if !array.data_type().is_integer() && !array.data_type().is_temporal() {
        return Err(unfit());
    }
    let strict = compute::CastOptions { safe: false, ..Default::default() };
    let counts =
        compute::cast_with_options(array, &DataType::Int64, &strict).map_err(|_| unfit())?;
    Ok(counts.as_primitive::<Int64Type>().iter().map(|count| count.unwrap_or(i64::MIN)).collect())
}

//! Recognising rows that were read before, by a hash of their values.

use std::collections::HashMap;

use arrow::{
    array::{BooleanArray, RecordBatch},
    compute::filter_record_batch,
};
use serde::{Deserialize, Serialize};
use tablecast_core::{Cells, ColumnType, Result, Schema};
use xxhash_rust::xxh3::xxh3_64;

/// Some rows of a table. Identical rows are counted, so a table needs no key.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct RowHashes {
    /// Each column that was hashed, with its [`form`]. One that is added later changes no hash.
    columns: Vec<(String, String)>,
    hashes: Vec<u64>,
}

impl RowHashes {
    pub(super) fn new(schema: &Schema) -> Self {
        let columns = schema.columns().iter().map(|it| (it.name().to_owned(), form(it.ty())));
        Self { columns: columns.collect(), hashes: Vec::new() }
    }

    /// Adds a batch of the schema that this was made for.
    pub(super) fn add(&mut self, batch: &RecordBatch, schema: &Schema) -> Result<()> {
        self.hashes.extend(hash(&Cells::of(batch, schema)?, batch.num_rows()));
        Ok(())
    }

    /// A filter for batches of `schema`, or `None` if a column has gone or changed its form.
    pub(super) fn into_filter(self, schema: &Schema) -> Option<SeenRowFilter> {
        let index = |(name, earlier): &(String, String)| {
            schema.index_of(name).filter(|&index| form(schema.columns()[index].ty()) == *earlier)
        };
        let indices: Vec<_> = self.columns.iter().map(index).collect::<Option<_>>()?;
        let counts = itertools::Itertools::counts(self.hashes.into_iter());
        Some(SeenRowFilter { schema: schema.select(&indices), indices, counts })
    }
}

/// Holds back each known row once.
pub(super) struct SeenRowFilter {
    schema: Schema,
    indices: Vec<usize>,
    counts: HashMap<u64, usize>,
}

impl SeenRowFilter {
    /// The rows of `batch` that are new.
    pub(super) fn sift(&mut self, batch: RecordBatch) -> Result<RecordBatch> {
        if self.counts.is_empty() {
            return Ok(batch);
        }
        let hashed = batch.project(&self.indices)?;
        let cells = Cells::of(&hashed, &self.schema)?;
        let is_new = |hash| match self.counts.remove(&hash) {
            None => true,
            Some(count) => {
                self.counts.extend((count > 1).then_some((hash, count - 1)));
                false
            }
        };
        let new: Vec<_> = hash(&cells, batch.num_rows()).map(is_new).collect();
        Ok(filter_record_batch(&batch, &BooleanArray::from(new))?)
    }
}

/// Types of one form write a value alike, so widening a column within its form changes no hash.
fn form(ty: &ColumnType) -> String {
    match ty {
        ColumnType::Decimal { scale, .. } => format!("scale {scale}"),
        ColumnType::Text | ColumnType::Enum(_) => "text".to_owned(),
        _ if ty.integer_range().is_some() => "scale 0".to_owned(),
        _ => ty.to_string(),
    }
}

fn hash(columns: &[Cells<'_>], rows: usize) -> impl Iterator<Item = u64> {
    let (mut text, mut bytes) = (String::new(), Vec::new());
    (0..rows).map(move |row| {
        bytes.clear();
        for cells in columns {
            text.clear();
            cells.write(row, &mut text);
            bytes.extend_from_slice(text.as_bytes());
            // No UTF-8 holds these bytes, so they keep values apart, and NULL from ''.
            bytes.push(if cells.is_null(row) { 0xFE } else { 0xFF });
        }
        xxh3_64(&bytes)
    })
}

//! Counts the rows that fail one check, and remembers the first of them.

use datafusion::arrow::{
    array::{RecordBatch, UInt64Array},
    compute::{SortColumn, concat_batches, lexsort_to_indices, take_record_batch},
};
use itertools::Itertools;
use tablecast_core::{Cells, Error, Result, Schema};

/// How many rows a failure names.
pub(super) const SHOWN: usize = 5;

pub(super) struct Failures {
    pub count: u64,
    /// That of the first to be read.
    pub first: Error,
    /// The lowest of their keys, if they have any.
    keys: Option<RecordBatch>,
}

impl Failures {
    pub fn new(first: Error) -> Self {
        Self { count: 0, first, keys: None }
    }

    /// Counts some rows of a batch, whose key is in these columns.
    pub fn add(&mut self, batch: &RecordBatch, rows: &[usize], key: &[usize]) -> Result<()> {
        self.count += rows.len() as u64;
        if key.is_empty() {
            return Ok(());
        }
        let rows = UInt64Array::from_iter_values(rows.iter().map(|&row| row as u64));
        let new = take_record_batch(&batch.project(key)?, &rows)?;
        let all = concat_batches(&new.schema(), self.keys.iter().chain([&new]))?;
        let order = all.columns().iter().map(|it| SortColumn { values: it.clone(), options: None });
        let lowest = lexsort_to_indices(&order.collect_vec(), Some(SHOWN))?;
        self.keys = Some(take_record_batch(&all, &lowest)?);
        Ok(())
    }

    /// Their keys, to follow their count, as in " (`id` 2, 5, …)". `key` has just the key's columns.
    pub fn by_key(&self, key: &Schema) -> Result<String> {
        let Some(keys) = &self.keys else { return Ok(String::new()) };
        let cells = Cells::of(keys, key)?;
        let shown = |row| {
            let values = cells.iter().map(|it| it.get(row).unwrap_or("NULL".into())).join(", ");
            if cells.len() == 1 { values } else { format!("({values})") }
        };
        let names = key.columns().iter().map(|column| column.name()).join(", ");
        let more = if self.count > keys.num_rows() as u64 { ", …" } else { "" };
        Ok(format!(" (`{names}` {}{more})", (0..keys.num_rows()).map(shown).join(", ")))
    }
}

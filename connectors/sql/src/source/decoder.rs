//! Gathers the rows that a driver gives one at a time into batches of bounded size.

use arrow::{
    array::{ArrayRef, RecordBatch},
    datatypes::SchemaRef,
};
use tablecast_core::{BATCH_BYTES, BATCH_ROWS, Column, Result, Schema};

/// One column's values since the last batch.
pub trait Values {
    /// A value as the driver gives it.
    type Value<'a>;

    /// No values yet.
    fn new(column: &Column) -> Self;

    /// Adds a value, and says about how many bytes it takes.
    fn push(&mut self, value: Self::Value<'_>) -> Result<usize>;

    /// Hands the values over, and starts again. An error's row is within them.
    fn finish(&mut self) -> Result<ArrayRef>;
}

/// Builds the batches of [`ReadConnection::rows`](super::ReadConnection::rows), and places each
/// error at its cell.
pub struct Decoder<V> {
    schema: SchemaRef,
    columns: Vec<V>,
    earlier_rows: u64,
    rows: usize,
    bytes: usize,
}

impl<V: Values> Decoder<V> {
    /// A decoder of rows with these columns.
    pub fn new(schema: &Schema) -> Self {
        let columns = schema.columns().iter().map(V::new).collect();
        Self { schema: schema.arrow(), columns, earlier_rows: 0, rows: 0, bytes: 0 }
    }

    /// Adds a row, and gives the batch if that filled it.
    pub fn push<'a>(
        &mut self,
        row: impl IntoIterator<Item = V::Value<'a>>,
    ) -> Result<Option<RecordBatch>> {
        self.rows += 1;
        for (at, (values, value)) in self.columns.iter_mut().zip(row).enumerate() {
            self.bytes += values.push(value).map_err(|error| {
                error.column(self.schema.field(at).name()).row(self.earlier_rows + self.rows as u64)
            })?;
        }
        if self.rows < BATCH_ROWS && self.bytes < BATCH_BYTES { Ok(None) } else { self.finish() }
    }

    /// How many rows it has had since the last batch.
    pub(super) fn count(&self) -> usize {
        self.rows
    }

    /// About how many bytes those take.
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// The rows since the last batch, if there are any.
    pub fn finish(&mut self) -> Result<Option<RecordBatch>> {
        if self.rows == 0 {
            return Ok(None);
        }
        let arrays = self.columns.iter_mut().zip(self.schema.fields()).map(|(values, field)| {
            values.finish().map_err(|it| it.column(field.name()).after_rows(self.earlier_rows))
        });
        let batch = RecordBatch::try_new(self.schema.clone(), arrays.collect::<Result<_>>()?)?;
        self.earlier_rows += self.rows as u64;
        (self.rows, self.bytes) = (0, 0);
        Ok(Some(batch))
    }
}

//! What the formats that state their own types share: batches that become the table's.

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow::{
    array::{ArrayRef, BooleanArray, RecordBatch},
    compute::filter_record_batch,
    datatypes,
};
use futures::{StreamExt, TryStreamExt, stream};
use tablecast_core::{
    BATCH_BYTES, BATCH_ROWS, Column, ColumnType, Error, JsonRows, Piece, Provenance, Rejected,
    Result, Schema, batch_bytes, cast,
};

use super::{Finding, Pieces};
use crate::{blocking, reading::TypedFile};

/// Calls one of Arrow's readers, which panic at some damaged files.
pub(super) fn guard<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(damaged()))
}

pub(super) fn damaged() -> Error {
    Error::data("the file is damaged").hint("check that it was copied whole, or write it again")
}

pub(super) fn findings(
    schema: &datatypes::Schema,
    types: Vec<ColumnType>,
    has_rows: bool,
) -> Vec<(String, Finding)> {
    let columns = schema.fields().iter().zip(types).map(|(field, ty)| {
        let is_used = has_rows && !field.data_type().is_null();
        (field.name().clone(), if is_used { Finding::Stated(ty) } else { Finding::Unused(ty) })
    });
    columns.collect()
}

/// The rows of the batches that `next` gives, whose columns have these types. It may block.
pub(super) fn decode(
    types: Vec<ColumnType>,
    target: TypedFile,
    mut next: impl FnMut() -> Result<Option<RecordBatch>> + Send + 'static,
) -> Pieces {
    let mut converter = Converter { types, target, rows: 0 };
    let pieces = blocking::repeat(move || {
        let (Some(batch), mut pieces) = (guard(&mut next)?, Vec::new()) else { return Ok(None) };
        let rows = batch.num_rows();
        let size = (rows / batch_bytes(&batch).div_ceil(BATCH_BYTES).max(1)).clamp(1, BATCH_ROWS);
        for start in (0..rows).step_by(size) {
            converter.add(&batch.slice(start, size.min(rows - start)), &mut pieces)?;
        }
        Ok(Some(stream::iter(pieces).map(Ok)))
    });
    pieces.try_flatten().boxed()
}

struct Converter {
    types: Vec<ColumnType>,
    target: TypedFile,
    rows: u64,
}

impl Converter {
    fn add(&mut self, batch: &RecordBatch, pieces: &mut Vec<Piece>) -> Result<()> {
        let (schema, before) = (&self.target.schema, self.rows);
        self.rows += batch.num_rows() as u64;
        let mut converted = self.convert(batch, schema).map_err(|error| error.after_rows(before));
        if self.target.reading.quarantines {
            let mut numbers: Vec<_> = (before + 1..=self.rows).collect();
            if converted.is_err() {
                let kept = self.reject_misfits(batch, before, pieces)?;
                numbers.retain(|number| kept.value((number - before - 1) as usize));
                converted = self.convert(&filter_record_batch(batch, &kept)?, schema);
            }
            pieces.push(Piece::Provenance(Provenance::new(self.target.file.to_string(), numbers)));
        }
        pieces.push(Piece::Rows(converted?));
        Ok(())
    }

    /// Sets aside the rows that don't convert, and says which do.
    fn reject_misfits(
        &self,
        batch: &RecordBatch,
        before: u64,
        pieces: &mut Vec<Piece>,
    ) -> Result<BooleanArray> {
        let columns = self.target.schema.columns().iter().zip(&self.types);
        let own = Schema::new(columns.map(|(it, ty)| Column::new(it.name(), ty.clone())))?;
        let batch = self.convert(batch, &own)?;
        let texts = JsonRows::new(&batch, &own)?;
        let fits = |row| {
            let Err(error) = self.convert(&batch.slice(row, 1), &self.target.schema) else {
                return Some(true);
            };
            let (mut raw, column) =
                (String::new(), error.place().column.clone().unwrap_or_default());
            texts.write(row, &mut raw);
            let error = Error::data(error.message()).column(column).file(&self.target.file);
            pieces.push(Piece::Rejected(Rejected::new(error.line(before + row as u64 + 1), raw)));
            Some(false)
        };
        Ok((0..batch.num_rows()).map(fits).collect())
    }

    fn convert(&self, batch: &RecordBatch, schema: &Schema) -> Result<RecordBatch> {
        let arrays = batch.columns().iter().zip(&self.types).zip(schema.columns());
        let arrays = arrays.map(|((array, from), column)| -> Result<ArrayRef> {
            cast(array, from, column.ty()).map_err(|error| error.column(column.name()))
        });
        Ok(RecordBatch::try_new(schema.arrow(), arrays.collect::<Result<_>>()?)?)
    }
}

//! JSON and nested values as strings, for a client whose parser would change them.

use std::sync::Arc;

use tablecast_core::{
    Cells, Column, ColumnType, Result, Schema,
    arrow::array::{ArrayRef, RecordBatch, StringArray},
};

fn is_json(column: &Column) -> bool {
    column.ty().is_nested() || *column.ty() == ColumnType::Json
}

/// These columns, with text in place of each that would be written as JSON of its own.
pub(super) fn columns(schema: &Schema) -> Result<Schema> {
    Schema::new(schema.columns().iter().map(|column| match is_json(column) {
        true => Column::new(column.name(), ColumnType::Text),
        false => column.clone(),
    }))
}

/// A batch as those columns.
pub(super) fn rows(batch: &RecordBatch, schema: &Schema) -> Result<RecordBatch> {
    let cells = Cells::of(batch, schema)?;
    let arrays = batch.columns().iter().enumerate().map(|(at, array)| -> ArrayRef {
        match is_json(&schema.columns()[at]) {
            true => {
                Arc::new((0..array.len()).map(|row| cells[at].get(row)).collect::<StringArray>())
            }
            false => array.clone(),
        }
    });
    Ok(RecordBatch::try_new(columns(schema)?.arrow(), arrays.collect())?)
}

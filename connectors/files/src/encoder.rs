//! Turns a table's rows into the bytes of a file, as a destination's path and options say.

use arrow::array::{AsArray, RecordBatch};
use futures::StreamExt;
use tablecast_core::{
    Batches, ColumnType, Error, Loss, Notices, Result, Rows, Schema, TableDelivery,
};

use crate::{ByteStream, DestinationOptions, Format, compression::Compression, target::Template};

pub(crate) struct Encoder<'a> {
    format: Format,
    compression: Compression,
    options: &'a DestinationOptions,
}

impl<'a> Encoder<'a> {
    pub(crate) fn new(template: &Template, options: &'a DestinationOptions) -> Self {
        Self { format: template.format, compression: template.compression, options }
    }

    /// Streams rows, and fails at a value that the format can't hold.
    pub(crate) fn checked(&self, table: &TableDelivery, rows: &Rows, notices: &Notices) -> Batches {
        let (name, schema, notices) =
            (table.name().to_owned(), table.schema().clone(), notices.clone());
        let (is_json, allows_nulls) = (self.format.is_json(), self.options.json_null_as_null);
        let check = move |batch: &RecordBatch| {
            if is_json {
                for (column, rows) in json_nulls(batch, &schema) {
                    if let (Some(row), false) = (rows.first(), allows_nulls) {
                        return Err(Error::data("in JSON, a `null` value can't be told from NULL")
                            .column(column)
                            .row(*row)
                            .hint(
                                "set the destination's `json_null_as_null` to write both alike",
                            ));
                    }
                    let loss = Loss::new(&name, column, "were JSON's `null` and became NULL");
                    notices.count(loss, rows.len() as u64);
                }
            }
            schema.refuse_infinity(batch)
        };
        let mut before = 0;
        let checked = rows.stream().map(move |batch: Result<RecordBatch>| {
            let batch = batch?;
            check(&batch).map_err(|error| error.after_rows(before))?;
            before += batch.num_rows() as u64;
            Ok(batch)
        });
        checked.boxed()
    }

    /// The bytes of one file, from rows that were [checked](Self::checked).
    pub(crate) fn encode(&self, schema: &Schema, batches: Batches) -> Result<ByteStream> {
        self.compression.compress(self.format.encode(schema, batches, self.options)?)
    }
}

/// Each `json` column, with the rows at which it has JSON's own `null`.
fn json_nulls<'a>(
    batch: &'a RecordBatch,
    schema: &'a Schema,
) -> impl Iterator<Item = (&'a str, Vec<u64>)> {
    let columns = schema.columns().iter().zip(batch.columns());
    columns.filter(|(column, _)| *column.ty() == ColumnType::Json).map(|(column, array)| {
        let values = array.as_string_opt::<i32>().into_iter().flatten().zip(1..);
        let nulls = values.filter(|(value, _)| value.is_some_and(|it| it.trim_ascii() == "null"));
        (column.name(), nulls.map(|(_, row)| row).collect())
    })
}

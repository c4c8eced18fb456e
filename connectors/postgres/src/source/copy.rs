//! A query's rows as batches, through `COPY` in its binary format.

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use async_stream::try_stream;
use futures::{Stream, TryStreamExt};
use sqlx::PgConnection;
use tablecast_core::{BATCH_BYTES, BATCH_ROWS, Error, Result, Schema};
use tablecast_sql::Watchdog;

use super::values::Values;
use crate::{
    connection::{COPY_HEADER, COPY_TRAILER},
    error::Explain,
};

/// Runs `sql`, whose columns are `schema`'s.
pub(super) fn rows<'a>(
    connection: &'a mut PgConnection,
    sql: &'a str,
    schema: &'a Schema,
    watchdog: &'a Watchdog,
) -> impl Stream<Item = Result<RecordBatch>> + Send + 'a {
    try_stream! {
        let statement = format!("copy ({sql}) to stdout (format binary)");
        let mut messages = connection.copy_out_raw(&statement).await.explain()?;
        let mut decoder = Decoder::new(schema);
        while let Some(message) = messages.try_next().await.explain()? {
            watchdog.feed();
            decoder.push(&message)?;
            if decoder.is_full() {
                yield decoder.finish()?;
            }
        }
        if decoder.rows > 0 {
            yield decoder.finish()?;
        }
    }
}

struct Decoder {
    schema: SchemaRef,
    columns: Vec<Values>,
    started: bool,
    earlier_rows: u64,
    rows: usize,
    bytes: usize,
}

impl Decoder {
    fn new(schema: &Schema) -> Self {
        let columns = schema.columns().iter().map(|column| Values::new(column.ty())).collect();
        Self { schema: schema.arrow(), columns, started: false, earlier_rows: 0, rows: 0, bytes: 0 }
    }

    /// Takes one message. The protocol sends one for each row, and the header leads the first.
    fn push(&mut self, mut message: &[u8]) -> Result<()> {
        if !std::mem::replace(&mut self.started, true) {
            message = message.strip_prefix(COPY_HEADER).ok_or_else(malformed)?;
        }
        if message.is_empty() || message == COPY_TRAILER {
            return Ok(());
        }
        self.rows += 1;
        self.bytes += message.len();
        let (_count, mut rest) = message.split_first_chunk::<2>().ok_or_else(malformed)?;
        for (values, field) in self.columns.iter_mut().zip(self.schema.fields()) {
            let (length, value);
            (length, rest) = rest.split_first_chunk().ok_or_else(malformed)?;
            let Ok(length) = usize::try_from(i32::from_be_bytes(*length)) else {
                values.push_null();
                continue;
            };
            (value, rest) = rest.split_at_checked(length).ok_or_else(malformed)?;
            let row = self.earlier_rows + self.rows as u64;
            values.push(value).map_err(|error| error.column(field.name()).row(row))?;
        }
        if rest.is_empty() { Ok(()) } else { Err(malformed()) }
    }

    fn is_full(&self) -> bool {
        self.rows >= BATCH_ROWS || self.bytes >= BATCH_BYTES
    }

    fn finish(&mut self) -> Result<RecordBatch> {
        self.earlier_rows += self.rows as u64;
        (self.rows, self.bytes) = (0, 0);
        let arrays = self.columns.iter_mut().zip(self.schema.fields()).map(|(values, field)| {
            values.finish(field.data_type()).map_err(|error| error.column(field.name()))
        });
        Ok(RecordBatch::try_new(self.schema.clone(), arrays.collect::<Result<_>>()?)?)
    }
}

#[cold]
fn malformed() -> Error {
    Error::bug("the server's `COPY` data is not one whole row to a message")
}

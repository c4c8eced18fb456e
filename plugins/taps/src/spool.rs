//! Keeps a stream's records on disk, since streams interleave and a schema may change until the end.

use std::{
    fs::File,
    io::{BufRead, BufReader, BufWriter, Seek, Write},
    mem,
    path::PathBuf,
    sync::Arc,
};

use async_stream::try_stream;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tablecast_core::{BATCH_BYTES, BATCH_ROWS, Piece, Result, Schema, futures::Stream, json_batch};

use crate::columns::PIN_HINT;

/// What is known of a record besides its fields.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Tag {
    #[serde(rename = "d")]
    pub is_deleted: bool,
    #[serde(rename = "v")]
    pub version: Option<i64>,
}

/// A record on each line, in a file that has no name.
pub(crate) struct Spool {
    scratch: PathBuf,
    file: Option<BufWriter<File>>,
}

impl Spool {
    pub fn new(scratch: PathBuf) -> Self {
        Self { scratch, file: None }
    }

    pub fn push(&mut self, tag: Tag, record: &RawValue) -> Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(BufWriter::new(tempfile::tempfile_in(&self.scratch)?)),
        };
        serde_json::to_writer(&mut *file, &(tag, record))?;
        Ok(file.write_all(b"\n")?)
    }

    pub fn finish(self) -> Result<Records> {
        let file = self.file.map(BufWriter::into_inner).transpose();
        Ok(Records(file.map_err(|error| error.into_error())?.map(Arc::new)))
    }
}

/// A stream's records. They can be read several times, but not twice at once.
#[derive(Clone)]
pub(crate) struct Records(Option<Arc<File>>);

impl Records {
    /// Those that are `wanted` by their number and tag, in order: a row as these columns, and a
    /// delete as their key.
    pub fn pieces(
        self,
        schema: Schema,
        wanted: impl Fn(u64, Tag) -> bool,
    ) -> impl Stream<Item = Result<Piece>> {
        try_stream! {
            let Some(mut file) = self.0 else { return };
            file.rewind()?;
            let key = schema.select(&schema.key_indices());
            let mut run = Run::default();
            for (number, line) in (0..).zip(BufReader::new(file).lines()) {
                let line = line?;
                let (tag, record): (Tag, Box<RawValue>) = serde_json::from_str(&line)?;
                if !wanted(number, tag) {
                    continue;
                }
                if !run.takes(number, tag) {
                    let next = Run { first: number, is_deleted: tag.is_deleted, ..Run::default() };
                    if let Some(piece) = mem::replace(&mut run, next).into_piece(&schema, &key)? {
                        yield piece;
                    }
                }
                // A field that a record lacks takes room too.
                run.bytes += line.len() + schema.columns().len() * size_of::<u64>();
                run.records.push(record);
            }
            if let Some(piece) = run.into_piece(&schema, &key)? {
                yield piece;
            }
        }
    }
}

/// Records that follow each other, and are all rows or all deletes.
#[derive(Default)]
struct Run {
    first: u64,
    is_deleted: bool,
    records: Vec<Box<RawValue>>,
    bytes: usize,
}

impl Run {
    fn takes(&self, number: u64, tag: Tag) -> bool {
        number == self.first + self.records.len() as u64
            && tag.is_deleted == self.is_deleted
            && self.records.len() < BATCH_ROWS
            && self.bytes < BATCH_BYTES
    }

    fn into_piece(self, schema: &Schema, key: &Schema) -> Result<Option<Piece>> {
        let records = self.records.iter().map(|record| record.get());
        let piece = match self.is_deleted {
            _ if self.records.is_empty() => return Ok(None),
            true => json_batch(records, key, None).map(Piece::Deletes),
            false => json_batch(records, schema, None).map(Piece::Rows),
        };
        piece.map(Some).map_err(|error| error.after_rows(self.first).hint(PIN_HINT))
    }
}

//! Keeps a run's rows on disk, since their columns are only known after the last page.

use std::{io::Cursor, path::PathBuf};

use async_stream::try_stream;
use tablecast_core::{
    BATCH_BYTES, BATCH_ROWS, Flattener, Result, Schema, arrow::array::RecordBatch, futures::Stream,
    json_batch,
};
use tokio::{
    fs::File,
    io::{AsyncBufRead, AsyncBufReadExt, AsyncSeekExt, AsyncWriteExt, BufReader, Lines},
};

/// How much is held in memory before it is written.
const BUFFER_BYTES: usize = 256 << 10;

/// A row on each line, in a temporary file unless they are few.
pub(crate) struct Spool {
    scratch: PathBuf,
    file: Option<File>,
    buffer: String,
}

impl Spool {
    pub fn new(scratch: PathBuf) -> Self {
        Self { scratch, file: None, buffer: String::new() }
    }

    pub async fn add(&mut self, row: &str) -> Result<()> {
        // In valid JSON a line end can only be white space between tokens.
        self.buffer.extend(row.split(['\r', '\n']).chain(["\n"]));
        if self.buffer.len() >= BUFFER_BYTES {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile_in(&self.scratch)?.into()),
            };
            file.write_all(self.buffer.as_bytes()).await?;
            self.buffer.clear();
        }
        Ok(())
    }

    pub async fn into_lines(self) -> Result<Lines<Box<dyn AsyncBufRead + Send + Unpin>>> {
        let reader: Box<dyn AsyncBufRead + Send + Unpin> = match self.file {
            None => Box::new(Cursor::new(self.buffer)),
            Some(mut file) => {
                file.write_all(self.buffer.as_bytes()).await?;
                file.flush().await?;
                file.rewind().await?;
                Box::new(BufReader::with_capacity(BUFFER_BYTES, file))
            }
        };
        Ok(reader.lines())
    }

    pub fn into_batches(
        self,
        schema: Schema,
        flattener: Option<Flattener>,
    ) -> impl Stream<Item = Result<RecordBatch>> {
        try_stream! {
            let mut lines = self.into_lines().await?;
            let mut earlier = 0;
            loop {
                let (mut rows, mut bytes) = (Vec::new(), 0);
                while rows.len() < BATCH_ROWS && bytes < BATCH_BYTES {
                    let Some(line) = lines.next_line().await? else { break };
                    // A key that a row lacks takes room too.
                    bytes += line.len() + schema.columns().len() * size_of::<u64>();
                    rows.push(line);
                }
                if rows.is_empty() {
                    break;
                }
                let batch = json_batch(rows.iter().map(String::as_str), &schema, flattener.as_ref());
                yield batch.map_err(|error| error.after_rows(earlier))?;
                earlier += rows.len() as u64;
            }
        }
    }
}

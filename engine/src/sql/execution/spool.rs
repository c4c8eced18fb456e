//! Batches put aside in one temporary file, to be read back in any order, any number of times.

use std::{
    fs::File,
    io::{BufReader, Seek, SeekFrom, Write},
    sync::Arc,
};

use datafusion::{
    arrow::{
        array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions},
        datatypes::{DataType, SchemaRef},
        ipc::{reader::StreamReader, writer::StreamWriter},
    },
    common::internal_datafusion_err,
    error::Result,
    execution::{SendableRecordBatchStream, SpillFile, SpillWriter, TaskContext},
    physical_plan::stream::RecordBatchStreamAdapter,
};
use futures::{StreamExt, stream};

use super::{memory, yielding::yielding};

pub(super) struct Spool {
    file: Arc<dyn SpillFile>,
    writer: Box<dyn SpillWriter>,
    length: u64,
}

/// A batch in a spool. The file lasts as long as any of its blocks.
#[derive(Clone)]
pub(super) struct Block {
    file: Arc<dyn SpillFile>,
    start: u64,
    pub rows: usize,
    /// Its size in memory.
    pub bytes: usize,
}

impl Spool {
    pub fn new(context: &TaskContext) -> Result<Self> {
        let file = context.runtime_env().disk_manager.create_tmp_file("spilling rows")?;
        Ok(Self { writer: file.open_writer()?, file, length: 0 })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<Block> {
        let columns = batch.columns().iter().map(compact).collect();
        let batch = batch_of(batch.schema(), columns, batch.num_rows())?;
        let mut encoder = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        encoder.write(&batch)?;
        let encoded = encoder.into_inner()?;
        self.writer.write_all(&encoded)?;
        self.writer.flush()?;
        let start = self.length;
        self.length += encoded.len() as u64;
        let (rows, bytes) = (batch.num_rows(), memory::size(&batch));
        Ok(Block { file: self.file.clone(), start, rows, bytes })
    }
}

impl Block {
    pub fn read(&self) -> Result<RecordBatch> {
        let missing = || internal_datafusion_err!("spilled rows are missing");
        let mut file = File::open(self.file.path().ok_or_else(missing)?)?;
        file.seek(SeekFrom::Start(self.start))?;
        Ok(StreamReader::try_new(BufReader::new(file), None)?.next().ok_or_else(missing)??)
    }
}

pub(super) fn read(schema: SchemaRef, blocks: Vec<Block>) -> SendableRecordBatchStream {
    let batches = stream::iter(blocks).map(|block| block.read());
    yielding(Box::pin(RecordBatchStreamAdapter::new(schema, batches)))
}

/// A batch that has its rows even if it has no columns.
pub(super) fn batch_of(
    schema: SchemaRef,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
}

/// A few views would otherwise be written with all the text that they were picked from.
fn compact(column: &ArrayRef) -> ArrayRef {
    match column.data_type() {
        DataType::Utf8View => Arc::new(column.as_string_view().gc()),
        DataType::BinaryView => Arc::new(column.as_binary_view().gc()),
        _ => column.clone(),
    }
}

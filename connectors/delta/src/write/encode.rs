//! Encodes rows as Parquet files of moderate size, several row groups at a time.
//!
//! Each file has a run of the rows in their order, so the ranges of an ordered key don't overlap.

use std::{io, mem, num::NonZero, sync::Arc, thread};

use arrow::{array::RecordBatch, datatypes::SchemaRef};
use async_stream::try_stream;
use bytes::Bytes;
use futures::{TryStreamExt, stream::BoxStream};
use parquet::{
    arrow::{
        ArrowSchemaConverter,
        arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves},
    },
    basic::Compression,
    file::{
        properties::{EnabledStatistics, WriterProperties},
        writer::SerializedFileWriter,
    },
};
use tablecast_core::{Batches, Result, Schema, batch_bytes};

use super::stats;
use crate::blocking;

/// A change to one row rewrites its file, which ends at about this size or this many rows.
const FILE_BYTES: usize = 32 << 20;
const FILE_ROWS: i64 = 1 << 20;

/// What a row group takes in memory before it is encoded.
const GROUP_BYTES: usize = 8 << 20;
const MAX_GROUPS_IN_FLIGHT: usize = 5;

/// A column whose values seldom repeat stops paying for a dictionary early.
const DICTIONARY_BYTES: usize = 128 << 10;

type FileWriter = SerializedFileWriter<Vec<u8>>;

pub(super) struct Encoded {
    pub(super) bytes: Bytes,
    pub(super) stats: String,
}

pub(super) fn files(schema: Schema, rows: Batches) -> BoxStream<'static, Result<Encoded>> {
    Box::pin(try_stream! {
        let arrow = schema.arrow();
        let factory = ArrowRowGroupWriterFactory::new(&writer(io::sink(), &arrow)?, schema.arrow());
        let factory = Arc::new(factory);
        let start = move |group| {
            let factory = Arc::clone(&factory);
            blocking::run(move || encode(&factory, group))
        };
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let in_flight = MAX_GROUPS_IN_FLIGHT.min(cores + 1);
        let mut encoded = groups(rows).map_ok(start).try_buffered(in_flight);
        // A buffer that grew by doubling would leave as much again with the allocator.
        let new_file = || writer(Vec::with_capacity(FILE_BYTES + GROUP_BYTES), &arrow);
        let mut file = new_file()?;
        while let Some(columns) = encoded.try_next().await? {
            append(&mut file, columns)?;
            let rows: i64 = file.flushed_row_groups().iter().map(|it| it.num_rows()).sum();
            if file.bytes_written() >= FILE_BYTES || rows >= FILE_ROWS {
                yield finish(mem::replace(&mut file, new_file()?), &schema)?;
            }
        }
        if !file.flushed_row_groups().is_empty() {
            yield finish(file, &schema)?;
        }
    })
}

fn writer<W: io::Write + Send>(sink: W, arrow: &SchemaRef) -> Result<SerializedFileWriter<W>> {
    // This gives the parts of lists and maps the names that Parquet prescribes.
    let schema = ArrowSchemaConverter::new().with_coerce_types(true).convert(arrow)?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
        .build();
    Ok(SerializedFileWriter::new(sink, schema.root_schema_ptr(), Arc::new(properties))?)
}

fn groups(mut rows: Batches) -> BoxStream<'static, Result<Vec<RecordBatch>>> {
    Box::pin(try_stream! {
        let (mut group, mut bytes) = (Vec::new(), 0);
        while let Some(batch) = rows.try_next().await? {
            bytes += batch_bytes(&batch);
            group.extend((batch.num_rows() > 0).then_some(batch));
            if bytes >= GROUP_BYTES && !group.is_empty() {
                bytes = 0;
                yield mem::take(&mut group);
            }
        }
        if !group.is_empty() {
            yield group;
        }
    })
}

fn encode(
    factory: &ArrowRowGroupWriterFactory,
    group: Vec<RecordBatch>,
) -> Result<Vec<ArrowColumnChunk>> {
    // A group's number matters only to encryption.
    let mut writers = factory.create_column_writers(0)?;
    for batch in group {
        let mut writers = writers.iter_mut();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            for (leaf, writer) in compute_leaves(field, array)?.iter().zip(&mut writers) {
                writer.write(leaf)?;
            }
        }
    }
    writers.into_iter().map(|writer| Ok(writer.close()?)).collect()
}

fn append(file: &mut FileWriter, columns: Vec<ArrowColumnChunk>) -> Result<()> {
    let mut group = file.next_row_group()?;
    for column in columns {
        column.append_to_row_group(&mut group)?;
    }
    group.close()?;
    Ok(())
}

fn finish(file: FileWriter, schema: &Schema) -> Result<Encoded> {
    let stats = stats::of(schema, file.schema_descr(), file.flushed_row_groups())?;
    Ok(Encoded { bytes: file.into_inner()?.into(), stats })
}

//! Encodes the columns of one row group, side by side, while their rows are still in the cache.

use arrow::{
    array::{ArrayRef, AsArray, RecordBatch},
    compute,
    datatypes::{DataType, Decimal128Type, FieldRef, Int64Type, SchemaRef},
};
use futures::future::try_join_all;
use itertools::{Itertools, MinMaxResult};
use parquet::{
    arrow::{
        ArrowSchemaConverter, ArrowWriter,
        arrow_writer::{
            ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, ArrowWriterOptions,
            compute_leaves,
        },
    },
    basic::{Compression, Encoding, Type as Physical},
    file::{
        properties::{EnabledStatistics, WriterProperties},
        writer::SerializedFileWriter,
    },
    schema::types::SchemaDescriptor,
};

use crate::{Result, store::task};

/// A lookup decodes one page of each column for each row that it finds.
pub(in crate::store) const PAGE_ROWS: usize = 2048;

/// Only so many columns are written as differences, since each such writer reserves 1 MiB.
const MOST_DELTA_COLUMNS: usize = 64;

/// A file with more columns has no dictionaries, whose writers reserve 72 KiB each.
const MOST_DICTIONARY_COLUMNS: usize = 512;

/// A file with more columns has no memory to spare. It has no differences, and is compressed by LZ4,
/// since Snappy keeps a table for each column.
const VERY_MANY_COLUMNS: usize = 4096;

/// A column of many distinct values gives up on its dictionary at this size.
const DICTIONARY_BYTES: usize = 16 << 10;

/// Integers that lie this close together take few bits as differences, and no time for a dictionary.
const NARROW_SPAN: u64 = 1 << 16;

/// Less than this is encoded sooner than another thread wakes.
const SMALL_BYTES: usize = 64 << 10;

/// Some rows, which are encoded in one step.
#[derive(Default, Clone)]
pub(super) struct EncodeChunk {
    pub batches: Vec<RecordBatch>,
    pub rows: usize,
    pub bytes: usize,
}

/// Starts a file, with the encodings that suit its first rows.
pub(super) fn parquet_writer(
    stored: &SchemaRef,
    first: &EncodeChunk,
) -> Result<(SerializedFileWriter<Vec<u8>>, ArrowRowGroupWriterFactory)> {
    let parquet = ArrowSchemaConverter::new().convert(stored)?;
    let is_wide = parquet.num_columns() > MOST_DICTIONARY_COLUMNS;
    let (compression, delta_columns) = match parquet.num_columns() {
        ..=VERY_MANY_COLUMNS => (Compression::SNAPPY, MOST_DELTA_COLUMNS),
        _ => (Compression::LZ4_RAW, 0),
    };
    let mut properties = WriterProperties::builder()
        .set_compression(compression)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_data_page_row_count_limit(PAGE_ROWS)
        .set_dictionary_enabled(!is_wide)
        .set_dictionary_page_size_limit(DICTIONARY_BYTES);
    let integers = (parquet.columns().iter().enumerate())
        .filter(|(_, column)| matches!(column.physical_type(), Physical::INT32 | Physical::INT64));
    for (count, (leaf, column)) in integers.take(MOST_DICTIONARY_COLUMNS).enumerate() {
        let (path, root) = (|| column.path().clone(), parquet.get_column_root_idx(leaf));
        // Rows are skipped by the bounds of keys and times, and seldom by others.
        properties = properties.set_column_statistics_enabled(path(), EnabledStatistics::Page);
        if count < delta_columns {
            let is_narrow = first.batches.first().is_some_and(|it| is_narrow(it.column(root)));
            properties = properties
                .set_column_encoding(path(), Encoding::DELTA_BINARY_PACKED)
                .set_column_dictionary_enabled(path(), !is_narrow && !is_wide);
        }
    }
    let options = ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_parquet_schema(parquet)
        .with_skip_arrow_metadata(true);
    Ok(ArrowWriter::try_new_with_options(Vec::new(), stored.clone(), options)?
        .into_serialized_writer()?)
}

fn is_narrow(array: &ArrayRef) -> bool {
    let bounds = match array.as_primitive_opt::<Decimal128Type>() {
        Some(decimals) => decimals.iter().flatten().minmax(),
        None => match compute::cast(array, &DataType::Int64) {
            Ok(all) => all.as_primitive::<Int64Type>().iter().flatten().map(i128::from).minmax(),
            Err(_) => MinMaxResult::NoElements,
        },
    };
    bounds.into_option().is_some_and(|(low, high)| high.abs_diff(low) < NARROW_SPAN.into())
}

/// A row group that is being encoded.
pub(super) struct RowGroup {
    sets: Vec<ColumnSet>,
    pub rows: usize,
    pub bytes: usize,
}

/// The columns that one task encodes.
struct ColumnSet(Vec<Column>);

struct Column {
    place: usize,
    field: FieldRef,
    leaves: Vec<ArrowColumnWriter>,
}

impl RowGroup {
    pub fn new(
        stored: &SchemaRef,
        parquet: &SchemaDescriptor,
        factory: &ArrowRowGroupWriterFactory,
    ) -> Result<Self> {
        // The index only matters to encryption.
        let leaves = factory.create_column_writers(0)?.into_iter().enumerate();
        let by_column = leaves.chunk_by(|(leaf, _)| parquet.get_column_root_idx(*leaf));
        let columns = by_column.into_iter().map(|(place, leaves)| Column {
            place,
            field: stored.fields()[place].clone(),
            leaves: leaves.map(|(_, writer)| writer).collect(),
        });
        // More sets than threads, as some columns cost far more than others.
        let sets = columns.chunks(stored.fields().len().div_ceil(*task::WIDTH * 2).max(1));
        let sets = sets.into_iter().map(|columns| ColumnSet(columns.collect())).collect();
        Ok(Self { sets, rows: 0, bytes: 0 })
    }

    pub async fn add(&mut self, chunk: EncodeChunk) -> Result<()> {
        self.rows += chunk.rows;
        self.bytes += chunk.bytes;
        let sets = std::mem::take(&mut self.sets);
        let write = |set: ColumnSet| {
            let batches = chunk.batches.clone();
            move || set.write(&batches)
        };
        self.sets = side_by_side(chunk.bytes, sets.into_iter().map(write)).await?;
        Ok(())
    }

    pub async fn finish(self) -> Result<Vec<ArrowColumnChunk>> {
        let closings = self.sets.into_iter().map(|set| || set.close());
        Ok(side_by_side(self.bytes, closings).await?.into_iter().flatten().collect())
    }
}

async fn side_by_side<T: Send + 'static>(
    bytes: usize,
    jobs: impl Iterator<Item = impl FnOnce() -> Result<T> + Send + 'static>,
) -> Result<Vec<T>> {
    if bytes < SMALL_BYTES {
        return jobs.map(|job| job()).collect();
    }
    try_join_all(jobs.map(|job| task::spawn(async { job() }))).await
}

impl ColumnSet {
    fn write(mut self, batches: &[RecordBatch]) -> Result<Self> {
        for Column { place, field, leaves } in &mut self.0 {
            for batch in batches {
                let array = compute::cast(batch.column(*place), field.data_type())?;
                for (values, writer) in compute_leaves(field, &array)?.iter().zip(&mut *leaves) {
                    writer.write(values)?;
                }
            }
        }
        Ok(self)
    }

    fn close(self) -> Result<Vec<ArrowColumnChunk>> {
        self.0.into_iter().flat_map(|column| column.leaves).map(|leaf| Ok(leaf.close()?)).collect()
    }
}

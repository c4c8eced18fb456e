//! Reads Parquet a page at a time, in batches sized by each row group's own figures.

use std::{sync::Arc, thread};

use arrow::datatypes::Field;
use parquet::{
    arrow::arrow_reader::{
        ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
        ParquetRecordBatchReaderBuilder,
    },
    basic::{ConvertedType, LogicalType},
    file::metadata::{ParquetMetaDataReader, RowGroupMetaData},
    schema::types::Type,
};
use tablecast_core::{BATCH_BYTES, BATCH_ROWS, ColumnType, Error, Result, async_trait};

use super::int96;
use crate::{
    blocking,
    file::File,
    format::{Decoder, Pieces, Survey, fields, stated, too_deep},
    reading::TypedFile,
};

/// A file ends with its footer's length and the magic bytes.
const TAIL_BYTES: u64 = 8;

/// The library recurses through a schema before its depth can be checked. Only what is touched of
/// this takes memory.
const FOOTER_STACK_BYTES: usize = 256 << 20;

pub(crate) async fn survey(file: &File) -> Result<Survey> {
    let metadata = footer(file).await?;
    let has_rows = metadata.metadata().file_metadata().num_rows() > 0;
    Ok(Survey::new(
        stated::findings(metadata.schema(), types(&metadata)?, has_rows),
        ParquetDecoder,
    ))
}

async fn footer(file: &File) -> Result<ArrowReaderMetadata> {
    let not_parquet = || {
        Error::data("the file doesn't end as Parquet does")
            .hint("check that it was copied whole, and that it isn't encrypted")
    };
    let end = file.size().checked_sub(TAIL_BYTES).ok_or_else(not_parquet)?;
    let [a, b, c, d, b'P', b'A', b'R', b'1'] = *file.range(end..file.size()).await? else {
        return Err(not_parquet());
    };
    let start = end.checked_sub(u32::from_le_bytes([a, b, c, d]).into());
    let bytes = file.range(start.filter(|it| *it < end).ok_or_else(not_parquet)?..end).await?;
    let metadata = blocking::run(move || {
        let decoding =
            thread::Builder::new().stack_size(FOOTER_STACK_BYTES).spawn(move || decode(&bytes));
        decoding?.join().unwrap_or_else(|_| Err(stated::damaged()))
    });
    int96::choose_units(file, metadata.await?).await
}

fn decode(footer: &[u8]) -> Result<ArrowReaderMetadata> {
    let metadata = ParquetMetaDataReader::decode_metadata(footer)?;
    let mut paths =
        metadata.file_metadata().schema_descr().columns().iter().map(|it| it.path().parts());
    // A list or a map is two steps of a path.
    if let Some(path) = paths.find(|path| path.len() > 2 * fields::MAX_DEPTH + 1) {
        return Err(too_deep(fields::MAX_DEPTH).column(&path[0]));
    }
    Ok(ArrowReaderMetadata::try_new(Arc::new(metadata), ArrowReaderOptions::new())?)
}

fn types(metadata: &ArrowReaderMetadata) -> Result<Vec<ColumnType>> {
    let stored = metadata.parquet_schema().root_schema().get_fields();
    metadata
        .schema()
        .fields()
        .iter()
        .zip(stored)
        .map(|(it, stored)| column_type(it, stored))
        .collect()
}

fn column_type(field: &Field, stored: &Type) -> Result<ColumnType> {
    let info = stored.get_basic_info();
    match fields::column_type(field)? {
        nested if nested.is_nested() => Ok(nested),
        _ if info.logical_type_ref() == Some(&LogicalType::Uuid) => Ok(ColumnType::Uuid),
        _ if info.converted_type() == ConvertedType::JSON => Ok(ColumnType::Json),
        ty => Ok(ty),
    }
}

/// The footer is read again, since keeping those of many files would take much memory.
struct ParquetDecoder;

#[async_trait]
impl Decoder for ParquetDecoder {
    async fn decode(&self, target: TypedFile) -> Result<Pieces> {
        let (metadata, file) = (footer(&target.file).await?, target.file.on_disk().await?);
        let mut groups = 0..metadata.metadata().num_row_groups();
        let mut reader = None::<ParquetRecordBatchReader>;
        Ok(stated::decode(types(&metadata)?, target, move || {
            loop {
                if let Some(batch) = reader.as_mut().and_then(Iterator::next) {
                    return Ok(Some(batch?));
                }
                let Some(group) = groups.next() else { return Ok(None) };
                let (file, size) =
                    (file.try_clone()?, batch_rows(metadata.metadata().row_group(group)));
                let builder =
                    ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.clone());
                reader = Some(builder.with_row_groups(vec![group]).with_batch_size(size).build()?);
            }
        }))
    }
}

/// How many of a group's rows make about [`BATCH_BYTES`].
fn batch_rows(group: &RowGroupMetaData) -> usize {
    let bytes = group.columns().iter().map(|column| {
        // A dictionary hides the values' size, so the writer's own count is better if it left one.
        let stored = column.unencoded_byte_array_data_bytes().unwrap_or(column.uncompressed_size());
        stored.max(column.num_values().saturating_mul(8))
    });
    let per_row = bytes.fold(0, i64::saturating_add) / group.num_rows().max(1);
    (BATCH_BYTES / usize::try_from(per_row).unwrap_or(0).max(1)).clamp(1, BATCH_ROWS)
}

//! Avro's object container files.

use std::io::{BufReader, Read};

use arrow::datatypes::{DataType, Field};
use arrow_avro::reader::{Reader, ReaderBuilder};
use tablecast_core::{ColumnType, Error, Result, async_trait};

use super::{Decoder, Pieces, Survey, fields, stated};
use crate::{blocking, file::File, reading::TypedFile};

/// Avro doesn't say how large its rows are, so batches are kept short in case they are wide.
const ROWS_AT_ONCE: usize = 1024;

type Avro = Reader<BufReader<Box<dyn Read + Send>>>;

pub(super) async fn survey(file: &File) -> Result<Survey> {
    let (mut reader, types) = open(file).await?;
    // The reader takes a file that ends within a block for one that ends before it.
    let marker = reader.avro_header().sync();
    if *file.range(file.size().saturating_sub(marker.len() as u64)..file.size()).await? != marker {
        return Err(
            Error::data("the file doesn't end as Avro does").hint("check that it was copied whole")
        );
    }
    blocking::run(move || {
        let has_rows = stated::guard(|| Ok(reader.next().is_some()))?;
        Ok(Survey::new(stated::findings(&reader.schema(), types, has_rows), AvroDecoder))
    })
    .await
}

async fn open(file: &File) -> Result<(Avro, Vec<ColumnType>)> {
    let bytes = BufReader::new(file.reader().await?);
    blocking::run(move || {
        let reader = stated::guard(|| {
            ReaderBuilder::new().with_batch_size(ROWS_AT_ONCE).build(bytes).map_err(|error| {
                Error::data(error)
                    .context("reading Avro's header")
                    .hint("check the file's format, and that it was copied whole")
            })
        })?;
        let types =
            reader.schema().fields().iter().map(|it| column_type(it)).collect::<Result<_>>()?;
        Ok((reader, types))
    })
    .await
}

fn column_type(field: &Field) -> Result<ColumnType> {
    match (field.data_type(), field.metadata().get("logicalType").map(String::as_str)) {
        (DataType::FixedSizeBinary(fields::UUID_BYTES), Some("uuid")) => Ok(ColumnType::Uuid),
        _ => fields::column_type(field),
    }
}

struct AvroDecoder;

#[async_trait]
impl Decoder for AvroDecoder {
    async fn decode(&self, target: TypedFile) -> Result<Pieces> {
        let (mut reader, types) = open(&target.file).await?;
        Ok(stated::decode(types, target, move || Ok(reader.next().transpose()?)))
    }
}

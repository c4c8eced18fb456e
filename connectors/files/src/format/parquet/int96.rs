//! The old timestamps of Spark, Hive and Impala, which count nanoseconds over any span of years.
//! Arrow reads them as 64 bits of nanoseconds, in which `9999-12-31` wraps around unnoticed.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use parquet::{
    arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions},
    basic::Type,
    column::reader::ColumnReader,
    file::reader::{FileReader, SerializedFileReader},
};
use tablecast_core::{BATCH_ROWS, Error, Result};

use crate::{blocking, file::File, format::stated};

const JULIAN_DAY_OF_1970: i128 = 2_440_588;
const NANOS_IN_A_DAY: i128 = 86_400_000_000_000;

/// Has each such column read in microseconds if nanoseconds can't hold it.
pub(super) async fn choose_units(
    file: &File,
    metadata: ArrowReaderMetadata,
) -> Result<ArrowReaderMetadata> {
    let leaves = metadata.parquet_schema().columns().iter().enumerate();
    let leaves = leaves.filter(|(_, leaf)| leaf.physical_type() == Type::INT96);
    let leaves: Vec<_> = leaves.map(|(index, _)| index).collect();
    if leaves.is_empty() {
        return Ok(metadata);
    }
    let file = file.on_disk().await?;
    blocking::run(move || {
        let reader = SerializedFileReader::new(file)?;
        let mut fields = metadata.schema().fields().to_vec();
        for leaf in leaves {
            let field = &mut fields[metadata.parquet_schema().get_column_root_idx(leaf)];
            let ty = match (field.data_type(), stated::guard(|| units(&reader, leaf))?) {
                (_, Units { nanos: true, .. }) => continue,
                (DataType::Timestamp(_, zone), Units { micros: true, .. }) => {
                    DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
                }
                _ => {
                    return Err(Error::data("INT96 timestamps outside 1678 to 2261 can't be kept")
                        .column(field.name())
                        .hint("write the file with timestamps in microseconds"));
                }
            };
            *field = Arc::new(Field::clone(field).with_data_type(ty));
        }
        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
        Ok(ArrowReaderMetadata::try_new(Arc::clone(metadata.metadata()), options)?)
    })
    .await
}

/// Which units hold every value of a column in 64 bits.
struct Units {
    nanos: bool,
    micros: bool,
}

fn units(reader: &impl FileReader, leaf: usize) -> Result<Units> {
    let mut units = Units { nanos: true, micros: true };
    for group in 0..reader.num_row_groups() {
        let column = reader.get_row_group(group)?.get_column_reader(leaf)?;
        let ColumnReader::Int96ColumnReader(mut column) = column else { continue };
        loop {
            let (mut defined, mut repeated, mut values) = (Vec::new(), Vec::new(), Vec::new());
            let levels = (Some(&mut defined), Some(&mut repeated));
            if column.read_records(BATCH_ROWS, levels.0, levels.1, &mut values)?.0 == 0 {
                break;
            }
            for value in &values {
                let &[low, high, day] = value.data() else { continue };
                let days = i128::from(day.cast_signed()) - JULIAN_DAY_OF_1970;
                let time = i128::from(high.cast_signed()) << 32 | i128::from(low);
                let nanos = days * NANOS_IN_A_DAY + time;
                units.nanos &= i64::try_from(nanos).is_ok();
                units.micros &= nanos % 1000 == 0 && i64::try_from(nanos / 1000).is_ok();
            }
        }
    }
    Ok(units)
}

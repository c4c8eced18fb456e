//! Arrow arrays as rows of binary `COPY`, with no allocation for a value.

use arrow::{
    array::{Array, ArrayRef, AsArray, BinaryArray, BooleanArray, StringArray},
    datatypes::{
        Date32Type, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type,
        Time64MicrosecondType, TimestampMicrosecondType,
    },
};
use itertools::Itertools;
use tablecast_core::{ColumnType, Error, INFINITE_DATE, INFINITE_TIMESTAMP, Interval, Result};
use uuid::Uuid;

use super::{copy::Field, numeric};
use crate::types::{self, EPOCH_DAYS, EPOCH_MICROS};

const NULL: [u8; 4] = [0xff; 4];
const JSONB_VERSION: u8 = 1;

/// Whether values of a target's type can be sent in binary.
pub(super) fn encodes(ty: &ColumnType) -> bool {
    !matches!(ty, ColumnType::Opaque | ColumnType::TimeWithZone | ColumnType::List(_))
}

/// The rows of one batch.
pub(super) fn encode(fields: &[Field], arrays: &[ArrayRef]) -> Result<Vec<u8>> {
    let columns: Vec<_> = (fields.iter().zip(arrays))
        .map(|(field, array)| Ok::<_, Error>((field, array.nulls(), Values::new(field, array)?)))
        .try_collect()?;
    let rows = arrays.first().map_or(0, Array::len);
    let bytes = arrays.iter().map(|it| it.to_data().get_slice_memory_size().unwrap_or_default());
    let mut out = Vec::with_capacity(bytes.sum::<usize>() + rows * (2 + 4 * columns.len()));
    let width = i16::try_from(columns.len())?.to_be_bytes();
    for row in 0..rows {
        out.extend_from_slice(&width);
        for (field, nulls, values) in &columns {
            if nulls.is_some_and(|nulls| nulls.is_null(row)) {
                out.extend_from_slice(&NULL);
            } else if values.write(row, &mut out).is_none() {
                let message = format!("the value is no {} that Postgres can hold", field.ty);
                return Err(field.blame(Error::data(message), row));
            }
        }
    }
    Ok(out)
}

enum Values<'a> {
    Boolean(&'a BooleanArray),
    Int16(&'a [i16]),
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    Float32(&'a [f32]),
    Float64(&'a [f64]),
    Decimal(&'a [i128], u8),
    WideDecimal(&'a StringArray),
    Text(&'a StringArray),
    Jsonb(&'a StringArray),
    Bytes(&'a BinaryArray),
    Uuid(&'a StringArray),
    Date(&'a [i32]),
    Timestamp(&'a [i64]),
    Interval(&'a StringArray),
}

impl<'a> Values<'a> {
    fn new(field: &Field, array: &'a ArrayRef) -> Result<Self> {
        Ok(match field.ty {
            ColumnType::Boolean => Self::Boolean(array.as_boolean()),
            ColumnType::Int16 => Self::Int16(array.as_primitive::<Int16Type>().values()),
            ColumnType::Int32 => Self::Int32(array.as_primitive::<Int32Type>().values()),
            ColumnType::Int64 => Self::Int64(array.as_primitive::<Int64Type>().values()),
            ColumnType::Float32 => Self::Float32(array.as_primitive::<Float32Type>().values()),
            ColumnType::Float64 => Self::Float64(array.as_primitive::<Float64Type>().values()),
            ColumnType::Decimal { scale, .. } => {
                Self::Decimal(array.as_primitive::<Decimal128Type>().values(), scale)
            }
            ColumnType::WideDecimal(_) => Self::WideDecimal(array.as_string()),
            ColumnType::Json if types::native(&field.column) == Some("jsonb") => {
                Self::Jsonb(array.as_string())
            }
            ColumnType::Text | ColumnType::Json | ColumnType::Enum(_) => {
                Self::Text(array.as_string())
            }
            ColumnType::Bytes => Self::Bytes(array.as_binary()),
            ColumnType::Uuid => Self::Uuid(array.as_string()),
            ColumnType::Date => Self::Date(array.as_primitive::<Date32Type>().values()),
            ColumnType::Time(_) => {
                Self::Int64(array.as_primitive::<Time64MicrosecondType>().values())
            }
            ColumnType::Timestamp(_) | ColumnType::Instant(_) => {
                Self::Timestamp(array.as_primitive::<TimestampMicrosecondType>().values())
            }
            ColumnType::Interval => Self::Interval(array.as_string()),
            ref other => return Err(Error::bug(format!("Postgres has no binary form of {other}"))),
        })
    }

    /// Appends a value and its length, or gives `None` if Postgres has no such value.
    #[inline]
    fn write(&self, row: usize, out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Boolean(values) => put(out, &[values.value(row).into()]),
            Self::Int16(values) => put(out, &values[row].to_be_bytes()),
            Self::Int32(values) => put(out, &values[row].to_be_bytes()),
            Self::Int64(values) => put(out, &values[row].to_be_bytes()),
            Self::Float32(values) => put(out, &values[row].to_be_bytes()),
            Self::Float64(values) => put(out, &values[row].to_be_bytes()),
            Self::Decimal(values, scale) => numeric::write_scaled(values[row], *scale, out),
            Self::WideDecimal(values) => numeric::write_text(values.value(row), out),
            Self::Text(values) => put(out, values.value(row).as_bytes()),
            Self::Jsonb(values) => {
                let text = values.value(row).as_bytes();
                out.extend_from_slice(&i32::try_from(text.len() + 1).ok()?.to_be_bytes());
                out.push(JSONB_VERSION);
                out.extend_from_slice(text);
                Some(())
            }
            Self::Bytes(values) => put(out, values.value(row)),
            Self::Uuid(values) => put(out, Uuid::try_parse(values.value(row)).ok()?.as_bytes()),
            Self::Date(values) => {
                let days = match values[row] {
                    INFINITE_DATE => i32::MAX,
                    days if days == -INFINITE_DATE => i32::MIN,
                    days => days.checked_sub(EPOCH_DAYS).filter(|days| *days != i32::MIN)?,
                };
                put(out, &days.to_be_bytes())
            }
            Self::Timestamp(values) => {
                let micros = match values[row] {
                    INFINITE_TIMESTAMP => i64::MAX,
                    micros if micros == -INFINITE_TIMESTAMP => i64::MIN,
                    micros => micros.checked_sub(EPOCH_MICROS).filter(|it| *it != i64::MIN)?,
                };
                put(out, &micros.to_be_bytes())
            }
            Self::Interval(values) => {
                let Interval { months, days, nanos } = values.value(row).parse().ok()?;
                let micros = i64::try_from(nanos / 1000).ok().filter(|_| nanos % 1000 == 0)?;
                let mut bytes = [0; 16];
                bytes[..8].copy_from_slice(&micros.to_be_bytes());
                bytes[8..12].copy_from_slice(&days.to_be_bytes());
                bytes[12..].copy_from_slice(&months.to_be_bytes());
                put(out, &bytes)
            }
        }
    }
}

#[inline]
fn put(out: &mut Vec<u8>, value: &[u8]) -> Option<()> {
    out.extend_from_slice(&i32::try_from(value.len()).ok()?.to_be_bytes());
    out.extend_from_slice(value);
    Some(())
}

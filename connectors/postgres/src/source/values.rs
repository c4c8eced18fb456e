//! One column's values, from their binary form in Postgres into an Arrow array.

use std::{io::Write, mem, sync::Arc};

use arrow::{
    array::{
        ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, NullBufferBuilder, PrimitiveArray,
        StringArray,
    },
    buffer::{NullBuffer, OffsetBuffer},
    datatypes::{
        DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int16Type, Int32Type,
        Int64Type, Time64MicrosecondType, TimestampMicrosecondType,
    },
};
use tablecast_core::{ColumnType, Error, INFINITE_DATE, INFINITE_TIMESTAMP, Interval, Result};
use uuid::Uuid;

use crate::types::{EPOCH_DAYS, EPOCH_MICROS};

const POWERS_OF_TEN: [i128; 39] = {
    let (mut powers, mut index) = ([1; 39], 1);
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};

/// Gathers the values of a column. Its buffers keep their size from one batch to the next.
pub(super) struct Values {
    buffer: Buffer,
    nulls: NullBufferBuilder,
}

enum Buffer {
    Boolean(Vec<bool>),
    Int16(Vec<i16>),
    Int32(Vec<i32>),
    Int64(Vec<i64>),
    Float32(Vec<f32>),
    Float64(Vec<f64>),
    Decimal(Vec<i128>, u8),
    Date(Vec<i32>),
    Time(Vec<i64>),
    Timestamp(Vec<i64>),
    Varying { form: Form, offsets: Vec<i32>, bytes: Vec<u8> },
}

/// How a value becomes the bytes of a text or binary column.
#[derive(Clone, Copy)]
enum Form {
    Verbatim,
    Uuid,
    TimeWithZone,
    Interval,
}

impl Values {
    pub(super) fn new(ty: &ColumnType) -> Self {
        let varying = |form| Buffer::Varying { form, offsets: vec![0], bytes: Vec::new() };
        let buffer = match *ty {
            ColumnType::Boolean => Buffer::Boolean(Vec::new()),
            ColumnType::Int16 => Buffer::Int16(Vec::new()),
            ColumnType::Int32 => Buffer::Int32(Vec::new()),
            ColumnType::Int64 => Buffer::Int64(Vec::new()),
            ColumnType::Float32 => Buffer::Float32(Vec::new()),
            ColumnType::Float64 => Buffer::Float64(Vec::new()),
            ColumnType::Decimal { scale, .. } => Buffer::Decimal(Vec::new(), scale),
            ColumnType::Date => Buffer::Date(Vec::new()),
            ColumnType::Time(_) => Buffer::Time(Vec::new()),
            ColumnType::Timestamp(_) | ColumnType::Instant(_) => Buffer::Timestamp(Vec::new()),
            ColumnType::Uuid => varying(Form::Uuid),
            ColumnType::TimeWithZone => varying(Form::TimeWithZone),
            ColumnType::Interval => varying(Form::Interval),
            _ => varying(Form::Verbatim),
        };
        Self { buffer, nulls: NullBufferBuilder::new(0) }
    }

    #[inline]
    pub(super) fn push(&mut self, value: &[u8]) -> Result<()> {
        self.nulls.append_non_null();
        match &mut self.buffer {
            Buffer::Boolean(all) => all.push(fixed(value)? != [0]),
            Buffer::Int16(all) => all.push(i16::from_be_bytes(fixed(value)?)),
            Buffer::Int32(all) => all.push(i32::from_be_bytes(fixed(value)?)),
            Buffer::Int64(all) | Buffer::Time(all) => all.push(i64::from_be_bytes(fixed(value)?)),
            // The server has many NaNs, which its text and so its log don't tell apart.
            Buffer::Float32(all) => {
                let number = f32::from_be_bytes(fixed(value)?);
                all.push(if number.is_nan() { f32::NAN } else { number });
            }
            Buffer::Float64(all) => {
                let number = f64::from_be_bytes(fixed(value)?);
                all.push(if number.is_nan() { f64::NAN } else { number });
            }
            Buffer::Decimal(all, scale) => all.push(decimal(value, *scale)?),
            Buffer::Date(all) => all.push(date(i32::from_be_bytes(fixed(value)?))),
            Buffer::Timestamp(all) => all.push(timestamp(i64::from_be_bytes(fixed(value)?))?),
            Buffer::Varying { form, offsets, bytes } => {
                match form {
                    Form::Verbatim => bytes.extend_from_slice(value),
                    Form::Uuid => {
                        let uuid = Uuid::from_bytes(fixed(value)?).hyphenated();
                        bytes.extend_from_slice(uuid.encode_lower(&mut [0; 36]).as_bytes());
                    }
                    Form::TimeWithZone => write_time_with_zone(fixed(value)?, bytes)?,
                    Form::Interval => write!(bytes, "{}", interval(fixed(value)?)?)?,
                }
                offsets.push(bytes.len().try_into()?);
            }
        }
        Ok(())
    }

    /// Adds a decimal by its digits, as a whole number.
    pub(super) fn push_scaled(&mut self, digits: i128) -> Result<()> {
        let Buffer::Decimal(all, _) = &mut self.buffer else { return Err(changed()) };
        self.nulls.append_non_null();
        all.push(digits);
        Ok(())
    }

    pub(super) fn push_null(&mut self) {
        self.nulls.append_null();
        match &mut self.buffer {
            Buffer::Boolean(all) => all.push(false),
            Buffer::Int16(all) => all.push(0),
            Buffer::Int32(all) | Buffer::Date(all) => all.push(0),
            Buffer::Int64(all) | Buffer::Time(all) | Buffer::Timestamp(all) => all.push(0),
            Buffer::Float32(all) => all.push(0.0),
            Buffer::Float64(all) => all.push(0.0),
            Buffer::Decimal(all, _) => all.push(0),
            Buffer::Varying { offsets, .. } => offsets.push(offsets[offsets.len() - 1]),
        }
    }

    /// Takes the values so far, as the Arrow type of the column that this was made for.
    pub(super) fn finish(&mut self, ty: &DataType) -> Result<ArrayRef> {
        let nulls = self.nulls.finish();
        Ok(match &mut self.buffer {
            Buffer::Boolean(all) => Arc::new(BooleanArray::new(take(all).into(), nulls)),
            Buffer::Int16(all) => primitive::<Int16Type>(all, nulls, ty),
            Buffer::Int32(all) => primitive::<Int32Type>(all, nulls, ty),
            Buffer::Int64(all) => primitive::<Int64Type>(all, nulls, ty),
            Buffer::Float32(all) => primitive::<Float32Type>(all, nulls, ty),
            Buffer::Float64(all) => primitive::<Float64Type>(all, nulls, ty),
            Buffer::Decimal(all, _) => primitive::<Decimal128Type>(all, nulls, ty),
            Buffer::Date(all) => primitive::<Date32Type>(all, nulls, ty),
            Buffer::Time(all) => primitive::<Time64MicrosecondType>(all, nulls, ty),
            Buffer::Timestamp(all) => primitive::<TimestampMicrosecondType>(all, nulls, ty),
            Buffer::Varying { offsets, bytes, .. } => {
                let ends = OffsetBuffer::new(take(offsets).into());
                offsets.push(0);
                match ty {
                    DataType::Binary => {
                        Arc::new(BinaryArray::try_new(ends, take(bytes).into(), nulls)?)
                    }
                    _ => Arc::new(StringArray::try_new(ends, take(bytes).into(), nulls)?),
                }
            }
        })
    }
}

/// Leaves room for a little more than it takes, so that the next batch seldom has to grow.
fn take<T>(values: &mut Vec<T>) -> Vec<T> {
    mem::replace(values, Vec::with_capacity(values.len() + values.len() / 16))
}

fn primitive<T: ArrowPrimitiveType>(
    values: &mut Vec<T::Native>,
    nulls: Option<NullBuffer>,
    ty: &DataType,
) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(take(values).into(), nulls).with_data_type(ty.clone()))
}

#[inline]
fn fixed<const N: usize>(value: &[u8]) -> Result<[u8; N]> {
    value.try_into().map_err(|_| changed())
}

#[cold]
fn changed() -> Error {
    Error::transient("a value is not of the column's type, which may have just changed")
}

#[cold]
fn unfit(what: &str) -> Error {
    Error::data(what).hint("name the column in the table's `as_text` option, to keep it as it is")
}

/// A `numeric` is a count, a weight, a sign and a scale, and then digits in base 10,000.
#[inline]
fn decimal(value: &[u8], scale: u8) -> Result<i128> {
    let ([_, weight, sign, _, digits @ ..], []) = value.as_chunks::<2>() else {
        return Err(changed());
    };
    let negative = match u16::from_be_bytes(*sign) {
        0x0000 => false,
        0x4000 => true,
        _ => return Err(unfit("a decimal with a precision has no NaN")),
    };
    // The power of ten that each digit is worth, once the point has moved `scale` to the right.
    let mut power = 4 * i32::from(i16::from_be_bytes(*weight)) + i32::from(scale);
    let mut sum = 0_i128;
    for digit in digits.iter().map(|digit| u16::from_be_bytes(*digit)) {
        let term = match power {
            // Up to here no digit overflows, and a check would cost more than the product.
            0..=33 => Some(i128::from(digit) * POWERS_OF_TEN[power as usize]),
            34..=38 => POWERS_OF_TEN[power as usize].checked_mul(digit.into()),
            -3..0 => {
                let unit = POWERS_OF_TEN[-power as usize] as u16;
                (digit % unit == 0).then_some((digit / unit).into())
            }
            _ => None,
        };
        sum = term.and_then(|term| sum.checked_add(term)).ok_or_else(changed)?;
        power -= 4;
    }
    Ok(if negative { -sum } else { sum })
}

fn date(days: i32) -> i32 {
    match days {
        i32::MAX => INFINITE_DATE,
        i32::MIN => -INFINITE_DATE,
        // The last date that Postgres has is over a million days short of overflowing.
        _ => days.saturating_add(EPOCH_DAYS),
    }
}

fn timestamp(micros: i64) -> Result<i64> {
    match micros {
        i64::MAX => Ok(INFINITE_TIMESTAMP),
        i64::MIN => Ok(-INFINITE_TIMESTAMP),
        _ => (micros.checked_add(EPOCH_MICROS).filter(|&micros| micros != INFINITE_TIMESTAMP))
            .ok_or_else(|| unfit("a timestamp can't be later than 294247-01-10")),
    }
}

fn interval(value: [u8; 16]) -> Result<Interval> {
    let bits = i128::from_be_bytes(value);
    match ((bits >> 64) as i64, (bits >> 32) as i32, bits as i32) {
        (i64::MAX, i32::MAX, i32::MAX) | (i64::MIN, i32::MIN, i32::MIN) => {
            Err(unfit("an interval can't be infinite"))
        }
        (micros, days, months) => Ok(Interval { months, days, nanos: i128::from(micros) * 1000 }),
    }
}

/// A `timetz` is the microseconds since midnight, and the seconds that its zone is west of UTC.
fn write_time_with_zone(value: [u8; 12], out: &mut Vec<u8>) -> Result<()> {
    let (micros, west) = value.split_at(8);
    let (micros, west) = (u64::from_be_bytes(fixed(micros)?), i32::from_be_bytes(fixed(west)?));
    let (time, zone) = (micros / 1_000_000, west.unsigned_abs());
    write!(out, "{:02}:{:02}:{:02}", time / 3600, time / 60 % 60, time % 60)?;
    if micros % 1_000_000 != 0 {
        write!(out, ".{:06}", micros % 1_000_000)?;
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
    write!(out, "{}{:02}:{:02}", if west > 0 { '-' } else { '+' }, zone / 3600, zone / 60 % 60)?;
    if zone % 60 != 0 {
        write!(out, ":{:02}", zone % 60)?;
    }
    Ok(())
}

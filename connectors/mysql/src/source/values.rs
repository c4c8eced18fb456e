//! Values of the binary protocol into the array of their column's type.

use std::sync::Arc;

use arrow::{
    array::{
        ArrayRef, BinaryArray, BinaryBuilder, Decimal128Builder, Float64Builder, Int64Builder,
        StringArray, UInt64Builder,
    },
    compute,
};
use chrono::NaiveDate;
use mysql_async::Value;
use tablecast_core::{Column, ColumnType, Error, Result, cast};
use tablecast_sql::{LogValues, Values};

use crate::{connection::literal, types::Native};

const MICROS_IN_A_DAY: i64 = 86_400_000_000;

/// The values of one column, in the widest array of their kind.
pub(crate) struct MySqlValues {
    ty: ColumnType,
    /// The type whose values the server vouches for. It differs where only a comment says more.
    checked: ColumnType,
    builder: Builder,
}

enum Builder {
    Integers(Int64Builder),
    Unsigned(UInt64Builder),
    Floats(Float64Builder),
    Decimals(Decimal128Builder, u8),
    /// Days or microseconds.
    Counts(Int64Builder),
    /// Checked to be UTF-8 a batch at a time.
    Texts(BinaryBuilder),
    Bytes(BinaryBuilder),
}

impl Values for MySqlValues {
    type Value<'a> = &'a Value;

    fn new(column: &Column) -> Self {
        use ColumnType::*;
        let ty = column.ty().clone();
        let (builder, checked) = match ty {
            UInt64 => (Builder::Unsigned(UInt64Builder::new()), UInt64),
            _ if ty == Boolean || ty.integer_range().is_some() => {
                (Builder::Integers(Int64Builder::new()), Int64)
            }
            Float32 | Float64 => (Builder::Floats(Float64Builder::new()), Float64),
            Decimal { scale, .. } => {
                let decimals = Decimal128Builder::new().with_data_type(ty.arrow());
                (Builder::Decimals(decimals, scale), ty.clone())
            }
            Date | Time(_) | Timestamp(_) | Instant(_) | Duration(_) => {
                (Builder::Counts(Int64Builder::new()), ty.clone())
            }
            Bytes => (Builder::Bytes(BinaryBuilder::new()), Bytes),
            // `zerofill` pads a decimal.
            WideDecimal(_) => (Builder::Texts(BinaryBuilder::new()), Text),
            _ => {
                let is_text = Native::of(column).is_some_and(|native| native.ty() == Text);
                (Builder::Texts(BinaryBuilder::new()), if is_text { Text } else { ty.clone() })
            }
        };
        Self { ty, checked, builder }
    }

    fn push(&mut self, value: &Value) -> Result<usize> {
        match (&mut self.builder, value) {
            (Builder::Integers(all), &Value::Int(number)) => all.append_value(number),
            (Builder::Unsigned(all), &Value::Int(number)) => all.append_value(number.try_into()?),
            (Builder::Unsigned(all), &Value::UInt(number)) => all.append_value(number),
            (Builder::Integers(all), &Value::UInt(number)) => all.append_value(number.try_into()?),
            (Builder::Floats(all), &Value::Float(number)) => all.append_value(number.into()),
            (Builder::Floats(all), &Value::Double(number)) => all.append_value(number),
            (Builder::Decimals(all, scale), Value::Bytes(digits)) => {
                all.append_value(scaled(digits, *scale).ok_or_else(|| unexpected(&self.ty))?);
            }
            (Builder::Counts(all), Value::Date(..) | Value::Time(..)) => {
                all.append_value(count(value, &self.ty)?);
            }
            (Builder::Texts(all) | Builder::Bytes(all), Value::Bytes(bytes)) => {
                all.append_value(bytes);
                return Ok(bytes.len() + size_of::<i32>());
            }
            (Builder::Integers(all) | Builder::Counts(all), Value::NULL) => all.append_null(),
            (Builder::Unsigned(all), Value::NULL) => all.append_null(),
            (Builder::Floats(all), Value::NULL) => all.append_null(),
            (Builder::Decimals(all, _), Value::NULL) => all.append_null(),
            (Builder::Texts(all) | Builder::Bytes(all), Value::NULL) => all.append_null(),
            _ => return Err(unexpected(&self.ty)),
        }
        Ok(size_of::<i64>())
    }

    fn finish(&mut self) -> Result<ArrayRef> {
        let array: ArrayRef = match &mut self.builder {
            Builder::Integers(all) => Arc::new(all.finish()),
            Builder::Unsigned(all) => Arc::new(all.finish()),
            Builder::Floats(all) => Arc::new(all.finish()),
            Builder::Decimals(all, _) => Arc::new(all.finish()),
            Builder::Counts(all) => compute::cast(&all.finish(), &self.ty.arrow())?,
            Builder::Texts(all) => Arc::new(texts(all.finish())?),
            Builder::Bytes(all) => Arc::new(all.finish()),
        };
        cast(&array, &self.checked, &self.ty)
            .map_err(|error| error.hint("mend the value, or list the column in `as_text`"))
    }
}

impl LogValues for MySqlValues {
    type Cell<'a> = Value;

    fn value<'a>(cell: &'a Self::Cell<'_>) -> &'a Value {
        cell
    }

    /// Text would be compared with a number as a float, and a float may not equal its own digits.
    fn constant(cell: &Self::Cell<'_>, column: &Column) -> Option<String> {
        match cell {
            Value::Int(_) | Value::UInt(_) | Value::Date(..) => Some(cell.as_sql(false)),
            Value::Bytes(bytes) if *column.ty() == ColumnType::Bytes => {
                Some(format!("x'{}'", hex::encode(bytes)))
            }
            Value::Bytes(bytes) => {
                let text = str::from_utf8(bytes).ok()?;
                Some(if Native::of(column)?.word == "decimal" {
                    text.into()
                } else {
                    literal(text)
                })
            }
            Value::NULL | Value::Float(_) | Value::Double(_) | Value::Time(..) => None,
        }
    }
}

fn texts(bytes: BinaryArray) -> Result<StringArray> {
    StringArray::try_from_binary(bytes.clone()).map_err(|_| {
        let row = bytes.iter().take_while(|it| it.is_none_or(|it| str::from_utf8(it).is_ok()));
        Error::data("the text has a byte that is no character in its column's character set")
            .row(row.count() as u64 + 1)
            .hint("mend the value or the character set, or read `cast(… as binary)` in a query")
    })
}

/// A decimal's digits as a whole number. The server pads its fraction to the column's scale.
fn scaled(text: &[u8], scale: u8) -> Option<i128> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let (mut number, mut fraction) = (0_i128, 0);
    for (at, &digit) in digits.iter().enumerate() {
        match digit {
            b'.' => fraction = digits.len() - at - 1,
            // Up to here the next digit can't overflow, which is cheaper to ask than to try.
            b'0'..=b'9' if number < i128::MAX / 10 => {
                number = number * 10 + i128::from(digit - b'0')
            }
            _ => return None,
        }
    }
    let padding = usize::from(scale).checked_sub(fraction)?;
    let number = (0..padding).try_fold(number, |number, _| number.checked_mul(10))?;
    Some(if digits.len() < text.len() { -number } else { number })
}

/// A date's days, or a time's microseconds.
fn count(value: &Value, ty: &ColumnType) -> Result<i64> {
    let clock = |hours: u8, minutes: u8, seconds: u8, micros: u32| {
        let seconds = (i64::from(hours) * 60 + i64::from(minutes)) * 60 + i64::from(seconds);
        seconds * 1_000_000 + i64::from(micros)
    };
    match *value {
        Value::Date(year, month, day, hours, minutes, seconds, micros) => {
            let date = NaiveDate::from_ymd_opt(year.into(), month.into(), day.into());
            let days = i64::from(date.ok_or_else(|| zero_date(year, month, day))?.to_epoch_days());
            Ok(match ty {
                ColumnType::Date => days,
                _ => days * MICROS_IN_A_DAY + clock(hours, minutes, seconds, micros),
            })
        }
        Value::Time(negative, days, hours, minutes, seconds, micros) => {
            let size = i64::from(days) * MICROS_IN_A_DAY + clock(hours, minutes, seconds, micros);
            if matches!(ty, ColumnType::Time(_)) && (negative || size > MICROS_IN_A_DAY) {
                return Err(Error::data(format!("{} is no time of day", value.as_sql(true))));
            }
            Ok(if negative { -size } else { size })
        }
        _ => Err(unexpected(ty)),
    }
}

#[cold]
fn zero_date(year: u16, month: u8, day: u8) -> Error {
    Error::data(format!("`{year:04}-{month:02}-{day:02}` is on no calendar")).hint(
        "set the source's `null_zero_dates = true` to read such dates as NULL, \
         or list the column in the table's `as_text`",
    )
}

#[cold]
fn unexpected(ty: &ColumnType) -> Error {
    Error::data(format!("the server sent a value that is no {ty}, though it declared one"))
        .hint("`cast` the column in a query, or list it in the table's `as_text`")
}

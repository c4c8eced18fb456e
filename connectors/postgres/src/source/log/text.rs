//! One column's values, from the text that the log has for them.
//!
//! Each is turned into the binary form that `COPY` gives, so that the same code makes the same
//! value of both. The log is read as text because a type that we don't know is stored as its text.

use std::str::FromStr;

use arrow::array::ArrayRef;
use tablecast_core::{Column, ColumnType, Error, Interval, Result, chrono::NaiveDate};
use tablecast_sql::LogValues;
use uuid::Uuid;

use crate::{connection::literal, source::values::Values, types::EPOCH_DAYS};

const MICROS_IN_A_DAY: i64 = 86_400_000_000;

pub(crate) struct TextValues {
    ty: ColumnType,
    values: Values,
}

impl tablecast_sql::Values for TextValues {
    type Value<'a> = Option<&'a str>;

    fn new(column: &Column) -> Self {
        Self { ty: column.ty().clone(), values: Values::new(column.ty()) }
    }

    fn push(&mut self, value: Option<&str>) -> Result<usize> {
        let Some(text) = value else {
            self.values.push_null();
            return Ok(size_of::<i64>());
        };
        self.parse(text)
            .ok_or_else(|| Error::data(format!("the log's text is no {}", self.ty)))??;
        Ok(text.len().max(size_of::<i64>()))
    }

    fn finish(&mut self) -> Result<ArrayRef> {
        self.values.finish(&self.ty.arrow())
    }
}

impl LogValues for TextValues {
    type Cell<'a> = Option<&'a str>;

    fn value<'a>(cell: &'a Option<&str>) -> Option<&'a str> {
        *cell
    }

    fn constant(cell: &Option<&str>, _: &Column) -> Option<String> {
        cell.map(literal)
    }
}

impl TextValues {
    fn parse(&mut self, text: &str) -> Option<Result<()>> {
        let values = &mut self.values;
        Some(match self.ty {
            ColumnType::Boolean => values.push(&[u8::from(text == "t")]),
            ColumnType::Int16 => values.push(&number::<i16>(text)?.to_be_bytes()),
            ColumnType::Int32 => values.push(&number::<i32>(text)?.to_be_bytes()),
            ColumnType::Int64 => values.push(&number::<i64>(text)?.to_be_bytes()),
            ColumnType::Float32 => values.push(&number::<f32>(text)?.to_be_bytes()),
            ColumnType::Float64 => values.push(&number::<f64>(text)?.to_be_bytes()),
            ColumnType::Decimal { scale, .. } => values.push_scaled(scaled(text, scale.into())?),
            ColumnType::Bytes => values.push(&hex::decode(text.strip_prefix(r"\x")?).ok()?),
            ColumnType::Uuid => values.push(Uuid::try_parse(text).ok()?.as_bytes()),
            ColumnType::Date => values.push(&date(text)?.to_be_bytes()),
            ColumnType::Time(_) => values.push(&time(text)?.to_be_bytes()),
            ColumnType::Timestamp(_) | ColumnType::Instant(_) => {
                values.push(&timestamp(text)?.to_be_bytes())
            }
            ColumnType::TimeWithZone => {
                let (micros, west) = time_with_zone(text)?;
                values.push(&[&micros.to_be_bytes()[..], &west.to_be_bytes()].concat())
            }
            ColumnType::Interval => {
                let Interval { months, days, nanos } = text.parse().ok()?;
                let micros = i64::try_from(nanos / 1000).ok()?.to_be_bytes();
                values.push(&[&micros[..], &days.to_be_bytes(), &months.to_be_bytes()].concat())
            }
            _ => values.push(text.as_bytes()),
        })
    }
}

fn number<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}

/// A number's digits, with the point moved `scale` to the right.
fn scaled(text: &str, scale: u32) -> Option<i128> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let padding = 10_i128.checked_pow(scale.checked_sub(fraction.len() as u32)?)?;
    let fraction = if fraction.is_empty() { 0 } else { number::<i128>(fraction)? * padding };
    let whole = number::<i128>(whole)?.checked_mul(10_i128.checked_pow(scale)?)?;
    whole.checked_add(if text.starts_with('-') { -fraction } else { fraction })
}

/// The days since 2000 of `2024-02-29`, in the era that the text ends with.
fn days(day: &str, text: &str) -> Option<i32> {
    let (year, rest) = day.split_once('-')?;
    let ((month, day), year) = (rest.split_once('-')?, number::<i32>(year)?);
    let year = if text.ends_with(" BC") { 1 - year } else { year };
    Some(NaiveDate::from_ymd_opt(year, number(month)?, number(day)?)?.to_epoch_days() - EPOCH_DAYS)
}

fn date(text: &str) -> Option<i32> {
    match text {
        "infinity" => Some(i32::MAX),
        "-infinity" => Some(i32::MIN),
        _ => days(text.split(' ').next()?, text),
    }
}

/// The microseconds of `23:59:59.25`.
fn time(text: &str) -> Option<i64> {
    let (hours, minutes) = (number::<i64>(text.get(..2)?)?, number::<i64>(text.get(3..5)?)?);
    Some((hours * 60 + minutes) * 60_000_000 + i64::try_from(scaled(text.get(6..)?, 6)?).ok()?)
}

/// The connection's zone is UTC, so an instant ends in `+00`.
fn timestamp(text: &str) -> Option<i64> {
    match text {
        "infinity" => Some(i64::MAX),
        "-infinity" => Some(i64::MIN),
        _ => {
            let mut words = text.split(' ');
            let (day, clock) = (words.next()?, words.next()?);
            let micros = time(clock.strip_suffix("+00").unwrap_or(clock))?;
            i64::from(days(day, text)?).checked_mul(MICROS_IN_A_DAY)?.checked_add(micros)
        }
    }
}

/// The microseconds of `12:00:00+05:30`, and the seconds that its zone is west of UTC.
fn time_with_zone(text: &str) -> Option<(i64, i32)> {
    let (clock, zone) = text.split_at(text.find(['+', '-'])?);
    let parts = zone[1..].split(':').zip([3600, 60, 1]);
    let east =
        parts.map(|(count, unit)| Some(number::<i32>(count)? * unit)).sum::<Option<i32>>()?;
    Some((time(clock)?, if zone.starts_with('-') { east } else { -east }))
}

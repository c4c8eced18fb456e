//! How dates, times, timestamps and intervals are read from Arrow arrays and written to them.

use std::sync::Arc;

use tablecast_core::{
    Error, INFINITE_TIMESTAMP, Result,
    arrow::{
        array::{
            Array, ArrayRef, ArrowPrimitiveType, AsArray, Date32Array, FixedSizeBinaryArray,
            Int64Array, PrimitiveArray, PrimitiveBuilder, make_array,
        },
        compute,
        datatypes::{
            DataType, Date32Type, Decimal128Type, Int64Type, IntervalMonthDayNano,
            IntervalMonthDayNanoType, IntervalUnit, TimeUnit,
        },
    },
};

use super::{
    calendar::{DAY, MICROSECOND, MILLISECOND, SECOND},
    field::Field,
    pattern::Pattern,
    text::PaddedOffset,
    values::{Date, Interval, Moment, Time, TimeWithZone, nanos, out_of_range, rounded},
    zone::Zone,
};
use crate::sql::postgres::{
    functions::{Input, Output, Reader, miscarried},
    types::{Kind, WIDE_INTERVAL, WIDE_TIMESTAMP},
};

fn length(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => SECOND,
        TimeUnit::Millisecond => MILLISECOND,
        TimeUnit::Microsecond => MICROSECOND,
        TimeUnit::Nanosecond => 1,
    }
}

fn counts(array: &ArrayRef) -> Result<Int64Array> {
    Ok(compute::cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
}

fn primitives<T, P: ArrowPrimitiveType>(
    values: Vec<Option<T>>,
    native: impl Fn(T) -> Result<P::Native>,
) -> Result<PrimitiveArray<P>> {
    let mut natives = PrimitiveBuilder::with_capacity(values.len());
    for value in values {
        natives.append_option(value.map(&native).transpose()?);
    }
    Ok(natives.finish())
}

/// Writes to a carrier that is a count in 64 bits.
fn counted<T>(
    values: Vec<Option<T>>,
    carrier: &DataType,
    count: impl Fn(T) -> Result<i64>,
) -> Result<ArrayRef> {
    let counts = primitives::<T, Int64Type>(values, count)?.into_data();
    Ok(make_array(counts.into_builder().data_type(carrier.clone()).build()?))
}

fn texts<T>(values: Vec<Option<T>>, text: impl Fn(T) -> String) -> Result<ArrayRef> {
    String::array(values.into_iter().map(|value| value.map(&text)).collect(), &DataType::Utf8)
}

impl<'a> Input<'a> for Date {
    fn kind() -> Kind {
        Kind::Date
    }

    fn reader(array: &'a ArrayRef) -> Result<Reader<'a, Self>> {
        let days = array.as_primitive_opt::<Date32Type>();
        let days = days.ok_or_else(|| miscarried(array.data_type(), Kind::Date))?;
        Ok(Box::new(|row| Ok(Self(days.value(row)))))
    }
}

impl Output for Date {
    fn kind() -> Kind {
        Kind::Date
    }

    fn array(values: Vec<Option<Self>>, _: &DataType) -> Result<ArrayRef> {
        Ok(Arc::new(Date32Array::from_iter(values.into_iter().map(|date| Some(date?.0)))))
    }
}

impl<'a> Input<'a> for Time {
    fn kind() -> Kind {
        Kind::Time
    }

    fn reader(array: &'a ArrayRef) -> Result<Reader<'a, Self>> {
        let (DataType::Time32(unit) | DataType::Time64(unit)) = array.data_type() else {
            return Err(miscarried(array.data_type(), Kind::Time));
        };
        let (counts, unit) = (counts(array)?, length(*unit));
        Ok(Box::new(move |row| match counts.value(row).saturating_mul(unit) {
            time @ 0..=DAY => Ok(Self(time)),
            time => Err(out_of_range(format_args!("the time {}", Interval::from(Self(time))))),
        }))
    }
}

impl Output for Time {
    fn kind() -> Kind {
        Kind::Time
    }

    fn array(values: Vec<Option<Self>>, carrier: &DataType) -> Result<ArrayRef> {
        let DataType::Time64(unit) = *carrier else { return Err(miscarried(carrier, Kind::Time)) };
        counted(values, carrier, |time| Ok(rounded(time.0.into(), length(unit), 0) as i64))
    }
}

/// Implements `Input` for a value that is parsed from text, which for a constant happens once.
macro_rules! parsed {
    ($($value:ty: $kind:ident),+) => {$(
        impl<'a> Input<'a> for $value {
            fn kind() -> Kind {
                Kind::$kind
            }

            fn reader(array: &'a ArrayRef) -> Result<Reader<'a, Self>> {
                let text = <&str>::reader(array)?;
                Ok(Box::new(move |row| text(row)?.parse()))
            }
        }
    )+};
}

parsed!(TimeWithZone: TimeWithZone, Field: Text, Pattern: Text, Zone: Text);

impl Output for TimeWithZone {
    fn kind() -> Kind {
        Kind::TimeWithZone
    }

    fn array(values: Vec<Option<Self>>, _: &DataType) -> Result<ArrayRef> {
        texts(values, |it| format!("{}{}", it.time, PaddedOffset(it.offset)))
    }
}

impl<'a, const ZONED: bool> Input<'a> for Moment<ZONED> {
    fn kind() -> Kind {
        if ZONED { Kind::Instant } else { Kind::Timestamp }
    }

    fn reader(array: &'a ArrayRef) -> Result<Reader<'a, Self>> {
        match array.data_type() {
            DataType::Timestamp(unit, _) => {
                let (counts, unit) = (counts(array)?, length(*unit));
                Ok(Box::new(move |row| match counts.value(row) {
                    it if it.saturating_abs() == INFINITE_TIMESTAMP => Ok(Self::infinity(it > 0)),
                    count => Ok(Self(nanos(count, unit))),
                }))
            }
            wide if *wide == WIDE_TIMESTAMP => {
                let nanos = array.as_primitive::<Decimal128Type>();
                Ok(Box::new(|row| Ok(Self(nanos.value(row)))))
            }
            other => Err(miscarried(other, <Self as Input>::kind())),
        }
    }
}

impl<const ZONED: bool> Output for Moment<ZONED> {
    fn kind() -> Kind {
        <Self as Input>::kind()
    }

    fn array(values: Vec<Option<Self>>, carrier: &DataType) -> Result<ArrayRef> {
        match *carrier {
            DataType::Timestamp(unit, _) => counted(values, carrier, |moment| moment.count(unit)),
            _ if *carrier == WIDE_TIMESTAMP => {
                let nanos = primitives::<_, Decimal128Type>(values, |moment| Ok(moment.0))?;
                Ok(Arc::new(nanos.with_data_type(WIDE_TIMESTAMP)))
            }
            _ => Err(miscarried(carrier, <Self as Output>::kind())),
        }
    }
}

impl<const ZONED: bool> Moment<ZONED> {
    fn count(self, unit: TimeUnit) -> Result<i64> {
        if !self.is_finite() && unit != TimeUnit::Nanosecond {
            return Ok(if self.0 > 0 { INFINITE_TIMESTAMP } else { -INFINITE_TIMESTAMP });
        }
        let count = i64::try_from(rounded(self.0, length(unit), Self::ORIGIN)).ok();
        count.filter(|count| count.saturating_abs() != INFINITE_TIMESTAMP).ok_or_else(|| match unit
        {
            TimeUnit::Nanosecond => {
                Error::data(format!("{self} doesn't fit a timestamp in nanoseconds"))
                    .hint(format!("cast it to `{}(6)`", <Self as Output>::kind()))
            }
            _ => out_of_range(self),
        })
    }
}

impl<'a> Input<'a> for Interval {
    fn kind() -> Kind {
        Kind::Interval
    }

    fn reader(array: &'a ArrayRef) -> Result<Reader<'a, Self>> {
        Ok(match array.data_type() {
            DataType::Utf8 => Box::new(|row| {
                let text = array.as_string::<i32>().value(row);
                let tablecast_core::Interval { months, days, nanos } = text.parse()?;
                Ok(Self { months, days, nanos })
            }),
            DataType::Duration(unit) => {
                let (counts, unit) = (counts(array)?, length(*unit));
                Box::new(move |row| {
                    let nanos = nanos(counts.value(row), unit);
                    Self::elapsed(nanos)
                        .ok_or_else(|| out_of_range(Self { nanos, ..Self::default() }))
                })
            }
            DataType::Interval(_) => {
                let parts = compute::cast(array, &DataType::Interval(IntervalUnit::MonthDayNano))?;
                let parts = parts.as_primitive::<IntervalMonthDayNanoType>().clone();
                Box::new(move |row| {
                    let IntervalMonthDayNano { months, days, nanoseconds } = parts.value(row);
                    Ok(Self { months, days, nanos: nanoseconds.into() })
                })
            }
            wide if *wide == WIDE_INTERVAL => {
                let packed = array.as_fixed_size_binary();
                Box::new(|row| {
                    Self::unpack(packed.value(row))
                        .ok_or_else(|| miscarried(packed.data_type(), Kind::Interval))
                })
            }
            other => return Err(miscarried(other, Kind::Interval)),
        })
    }
}

impl Output for Interval {
    fn kind() -> Kind {
        Kind::Interval
    }

    fn array(values: Vec<Option<Self>>, carrier: &DataType) -> Result<ArrayRef> {
        let misfit = |interval: Self, carrier: &str| {
            Error::data(format!("the interval {interval} doesn't fit {carrier}"))
                .hint("cast it to `text`, or take `extract(epoch from …)`")
        };
        match *carrier {
            DataType::Utf8 => texts(values, |Self { months, days, nanos }| {
                tablecast_core::Interval { months, days, nanos }.to_string()
            }),
            DataType::Duration(unit) => counted(values, carrier, |it| {
                let count = i64::try_from(rounded(it.span(), length(unit), 0)).ok();
                count.filter(|_| it.months == 0).ok_or_else(|| misfit(it, "a duration"))
            }),
            DataType::Interval(IntervalUnit::MonthDayNano) => {
                Ok(Arc::new(primitives::<_, IntervalMonthDayNanoType>(values, |it| {
                    let nanos = it.nanos.try_into().map_err(|_| misfit(it, "Arrow's interval"))?;
                    Ok(IntervalMonthDayNano::new(it.months, it.days, nanos))
                })?))
            }
            DataType::FixedSizeBinary(size) if *carrier == WIDE_INTERVAL => {
                let packed = values.into_iter().map(|value| value.map(Self::pack));
                Ok(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(packed, size)?))
            }
            _ => Err(miscarried(carrier, Kind::Interval)),
        }
    }
}

impl Interval {
    fn pack(self) -> [u8; 24] {
        let mut bytes = [0; 24];
        bytes[..4].copy_from_slice(&self.months.to_le_bytes());
        bytes[4..8].copy_from_slice(&self.days.to_le_bytes());
        bytes[8..].copy_from_slice(&self.nanos.to_le_bytes());
        bytes
    }

    fn unpack(bytes: &[u8]) -> Option<Self> {
        let (months, rest) = bytes.split_first_chunk()?;
        let (days, nanos) = rest.split_first_chunk()?;
        Some(Self {
            months: i32::from_le_bytes(*months),
            days: i32::from_le_bytes(*days),
            nanos: i128::from_le_bytes(nanos.try_into().ok()?),
        })
    }
}

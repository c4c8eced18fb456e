//! The fields of a value, as `extract` gives them.

use std::fmt::Display;

use tablecast_core::{Error, Result};

use super::{
    calendar::{
        Civil, DAY, HOUR, JULIAN_EPOCH, MICROSECOND, MINUTE, SECOND, iso_week, period, signed_year,
        weekday,
    },
    field::Field,
    values::{Date, Instant, Interval, Moment, Time, TimeWithZone, Timestamp, div_rem, nanos},
};
use crate::sql::postgres::functions::{Overload, function, math::Numeric};

pub(super) fn overloads() -> Vec<Overload> {
    vec![
        function!("extract", |field: Field, it: Instant| -> Option<Numeric> {
            of_moment(field, it)?
        }),
        function!("extract", |field: Field, it: Timestamp| -> Option<Numeric> {
            of_moment(field, it)?
        }),
        function!("extract", |field: Field, it: Date| -> Option<Numeric> { of_date(field, it)? }),
        function!("extract", |field: Field, it: Interval| -> Numeric { of_interval(field, it)? }),
        function!("extract", |field: Field, it: Time| -> Numeric {
            of_clock(field, it.0.into()).ok_or_else(|| missing(field, it))?
        }),
        function!("extract", |field: Field, it: TimeWithZone| -> Numeric {
            let found = match field {
                Field::Epoch => of_clock(field, it.in_utc().into()),
                _ => of_clock(field, it.time.0.into()).or_else(|| of_zone(field, it.offset)),
            };
            found.ok_or_else(|| missing(field, it))?
        }),
        function!("isfinite", |it: Instant| -> bool { it.is_finite() }),
        function!("isfinite", |it: Timestamp| -> bool { it.is_finite() }),
        function!("isfinite", |it: Date| -> bool { it.days().is_some() }),
        function!("isfinite", |_it: Interval| -> bool { true }),
        function!("interval months", |it: Interval| -> Numeric {
            Numeric::new(it.months.into(), 0)
        }),
        function!("interval days", |it: Interval| -> Numeric { Numeric::new(it.days.into(), 0) }),
        function!("interval nanoseconds", |it: Interval| -> Numeric { Numeric::new(it.nanos, 0) }),
    ]
}

/// The most decimals that this field has in a value of whole microseconds, if that is bounded.
pub(crate) fn extracted_scale(field: &str) -> Option<u8> {
    match field.parse().ok()? {
        Field::Julian => None,
        Field::Second | Field::Epoch => Some(6),
        Field::Millisecond => Some(3),
        _ => Some(0),
    }
}

fn missing(field: Field, value: impl Display) -> Error {
    Error::data(format!("`{value}` has no field `{field}`"))
}

/// A date also has the fields of its midnight, as it does for `date_part`.
fn of_date(field: Field, date: Date) -> Result<Option<Numeric>> {
    let of_day = |days| match field {
        Field::Epoch => Some(days * (DAY / SECOND)),
        Field::Julian => Some(days + JULIAN_EPOCH),
        _ => of_day(field, days),
    };
    match date.days().and_then(of_day) {
        Some(found) => Ok(Some(found.into())),
        None => of_moment(field, date.start::<false>()),
    }
}

fn of_moment<const ZONED: bool>(field: Field, moment: Moment<ZONED>) -> Result<Option<Numeric>> {
    use Field::{Century, Decade, Epoch, IsoYear, Julian, Millennium, Year};

    // Of an infinite moment, a field that only ever grows is infinite, and any other is unknown.
    let Some((days, time)) = moment.split() else {
        let grows =
            matches!(field, Year | IsoYear | Decade | Century | Millennium | Julian | Epoch);
        return Ok(grows.then_some(if moment.0 > 0 {
            Numeric::INFINITY
        } else {
            Numeric::NEG_INFINITY
        }));
    };
    let found = match field {
        Epoch => of_clock(field, moment.0),
        Julian => julian(days, time),
        _ => (of_day(field, days).map(Numeric::from))
            .or_else(|| of_clock(field, time.0.into()))
            .or_else(|| of_zone(field, 0).filter(|_| ZONED)),
    };
    found.map(Some).ok_or_else(|| missing(field, moment))
}

fn of_day(field: Field, days: i64) -> Option<i64> {
    let civil = || Civil::from_days(days);
    Some(match field {
        Field::Day => civil().day,
        Field::Month => civil().month,
        Field::Quarter => (civil().month + 2) / 3,
        Field::Year => signed_year(civil().year),
        Field::Decade => civil().year.div_euclid(10),
        Field::Century => period(civil().year, 100),
        Field::Millennium => period(civil().year, 1000),
        Field::DayOfYear => civil().day_of_year(),
        Field::DayOfWeek => weekday(days) % 7,
        Field::IsoDayOfWeek => weekday(days),
        Field::Week => iso_week(days).1,
        Field::IsoYear => signed_year(iso_week(days).0),
        _ => return None,
    })
}

/// A field of a length of time, with its sign. The seconds are part of every smaller unit.
fn of_clock(field: Field, length: i128) -> Option<Numeric> {
    let sign = length.signum();
    let (hours, rest) = div_rem(length.abs(), HOUR);
    let seconds = sign * i128::from(rest % MINUTE);
    let decimal = |nanos, scale: u32| match div_rem(nanos, MICROSECOND) {
        (micros, 0) => Numeric::new(micros, scale - 3),
        _ => Numeric::new(nanos, scale),
    };
    Some(match field {
        Field::Epoch => decimal(length, 9),
        Field::Hour => Numeric::new(sign * hours, 0),
        Field::Minute => Numeric::new(sign * i128::from(rest / MINUTE), 0),
        Field::Second => decimal(seconds, 9),
        Field::Millisecond => decimal(seconds, 6),
        Field::Microsecond => decimal(seconds, 3),
        Field::Nanosecond => Numeric::new(seconds, 0),
        _ => return None,
    })
}

fn of_zone(field: Field, offset: i32) -> Option<Numeric> {
    let found = match field {
        Field::Zone => offset,
        Field::ZoneHour => offset / 3600,
        Field::ZoneMinute => offset / 60 % 60,
        _ => return None,
    };
    Some(i64::from(found).into())
}

fn of_interval(field: Field, interval: Interval) -> Result<Numeric> {
    let months = i64::from(interval.months);
    let found = match field {
        Field::Day => Some(i64::from(interval.days).into()),
        Field::Month => Some((months % 12).into()),
        Field::Quarter => Some((months % 12 / 3 + 1).into()),
        // A whole year has 365¼ days, not twelve months of 30.
        Field::Epoch => of_clock(field, interval.span() + nanos(months / 12, 5 * DAY + 6 * HOUR)),
        _ if let Some(length) = field.months() => Some((months / length).into()),
        _ => of_clock(field, interval.nanos),
    };
    found.ok_or_else(|| missing(field, interval))
}

/// The day with its fraction, which has the decimals of a `numeric` quotient of microseconds.
fn julian(days: i64, time: Time) -> Option<Numeric> {
    let scale = match time.0 / MICROSECOND {
        ..865 => 28,
        865..8_650_000 => 24,
        _ => 20,
    };
    // A day is 864 × 10¹¹ nanoseconds.
    let fraction = (i128::from(time.0) * 10_i128.pow(scale - 11) + 432) / 864;
    let whole = i128::from(days + JULIAN_EPOCH).checked_mul(10_i128.pow(scale))?;
    Some(Numeric::new(whole.checked_add(fraction)?, scale))
}

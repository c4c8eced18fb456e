//! Rounds values down to a unit or a bin, and tidies intervals.

use std::fmt::Display;

use tablecast_core::{Error, Result};

use super::{
    calendar::{Civil, DAY, SECOND, weekday},
    field::Field,
    values::{Instant, Interval, Moment, Time, Timestamp, div_rem, nanos, out_of_range},
    zone::Zone,
};
use crate::sql::postgres::functions::{Overload, function};

pub(super) fn overloads() -> Vec<Overload> {
    let mut all: Vec<_> =
        [of_moment::<true>(), of_moment::<false>()].into_iter().flatten().collect();
    all.extend([
        function!("date_trunc", |unit: Field, it: Instant, zone: Zone| -> Instant {
            truncated_in(zone, unit, it)?
        }),
        function!("date_trunc", |unit: Field, it: Interval| -> Interval { it.truncated(unit)? }),
        function!("date_trunc", |unit: Field, it: Time| -> Time {
            Time(it.0 - it.0 % unit.length().ok_or_else(|| no_unit(unit, it))?)
        }),
        function!("justify_hours", |it: Interval| -> Interval {
            let length = nanos(it.days.into(), DAY) + it.nanos;
            Interval {
                months: it.months,
                ..Interval::elapsed(length).ok_or_else(|| out_of_range(it))?
            }
        }),
        function!("justify_days", |it: Interval| -> Interval {
            let days = i128::from(it.months) * 30 + i128::from(it.days);
            Interval::new(days / 30, days % 30, it.nanos).ok_or_else(|| out_of_range(it))?
        }),
        function!("justify_interval", |it: Interval| -> Interval {
            let (days, time) = (it.span() / i128::from(DAY), it.span() % i128::from(DAY));
            Interval::new(days / 30, days % 30, time).ok_or_else(|| out_of_range(it))?
        }),
    ]);
    all
}

fn of_moment<const ZONED: bool>() -> [Overload; 3] {
    [
        function!("date_trunc", |unit: Field, it: Moment<ZONED>| -> Moment<ZONED> {
            it.truncated(unit)?
        }),
        function!("date_bin", |stride: Interval,
                               it: Moment<ZONED>,
                               origin: Moment<ZONED>|
         -> Moment<ZONED> { it.binned(stride, origin)? }),
        function!("date_bin", |stride: Interval, it: Moment<ZONED>| -> Moment<ZONED> {
            it.binned(stride, Moment(0))?
        }),
    ]
}

fn no_unit(unit: Field, value: impl Display) -> Error {
    Error::data(format!("`{value}` can't be truncated to `{unit}`"))
}

/// A day starts at its own midnight, but an hour keeps its offset, so one that repeats stays apart.
fn truncated_in(zone: Zone, unit: Field, instant: Instant) -> Result<Instant> {
    if !instant.is_finite() {
        return Ok(instant);
    }
    let offset = nanos(zone.offset_at(instant.0).into(), SECOND);
    let local: Timestamp = Moment(instant.0 + offset).truncated(unit)?;
    if unit.length().is_some() { Ok(Moment(local.0 - offset)) } else { zone.instant(local) }
}

impl<const ZONED: bool> Moment<ZONED> {
    fn truncated(self, unit: Field) -> Result<Self> {
        let Some((days, time)) = self.split() else { return Ok(self) };
        let days = match unit {
            _ if let Some(length) = unit.length() => {
                return Ok(Self(self.0 - i128::from(time.0 % length)));
            }
            _ if let Some(length) = unit.months() => {
                // Centuries count from the year 1, and decades from the year 0.
                let first = if matches!(unit, Field::Century | Field::Millennium) { 12 } else { 0 };
                let civil = Civil { day: 1, ..Civil::from_days(days) };
                civil.plus_months(-(civil.months() - first).rem_euclid(length)).days()
            }
            Field::Day => days,
            Field::Week => days + 1 - weekday(days),
            _ => return Err(no_unit(unit, self)),
        };
        Self::new(nanos(days, DAY))
            .ok_or_else(|| out_of_range(format_args!("the {unit} of {self}")))
    }

    /// The start of its bin. Postgres has no bins of months, but DataFusion does.
    fn binned(self, stride: Interval, origin: Self) -> Result<Self> {
        let Some((days, _)) = self.split() else { return Ok(self) };
        let (first, _) =
            origin.split().ok_or_else(|| out_of_range(format_args!("the origin {origin}")))?;
        let start = match stride {
            Interval { months: 0, .. } if stride.span() > 0 => {
                let past = match i64::try_from(stride.span()) {
                    Ok(length) => div_rem(self.0 - origin.0, length).1.into(),
                    Err(_) => (self.0 - origin.0).rem_euclid(stride.span()),
                };
                Self(self.0 - past)
            }
            Interval { months: length @ 1.., days: 0, nanos: 0 } => {
                let months = Civil::from_days(days).months() - Civil::from_days(first).months();
                let months = months - months.rem_euclid(length.into());
                let start = origin.plus_months(months);
                if start <= self { start } else { origin.plus_months(months - i64::from(length)) }
            }
            _ => {
                return Err(Error::data(format!("a bin can't be {stride} long"))
                    .hint("give a length above zero, either in months or without any"));
            }
        };
        Self::new(start.0).ok_or_else(|| out_of_range(format_args!("the bin of {self}")))
    }
}

impl Interval {
    fn truncated(self, unit: Field) -> Result<Self> {
        Ok(match unit {
            _ if let Some(length) = unit.length() => {
                Self { nanos: self.nanos - self.nanos % i128::from(length), ..self }
            }
            _ if let Some(length) = unit.months() => {
                Self { months: self.months - self.months % length as i32, ..Self::default() }
            }
            Field::Day => Self { nanos: 0, ..self },
            _ => return Err(no_unit(unit, self)),
        })
    }
}

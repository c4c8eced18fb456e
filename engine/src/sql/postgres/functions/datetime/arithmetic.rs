//! Sums and differences of dates, times, timestamps and intervals, and multiples of intervals.

use tablecast_core::{Error, Result};

use super::{
    calendar::{Civil, DAY, MICROSECOND, days_in_month},
    values::{
        Date, Instant, Interval, Moment, Time, TimeWithZone, Timestamp, div_rem, nanos,
        out_of_range, whole_micros,
    },
};
use crate::sql::postgres::functions::{Input, Output, Overload, function};

/// Differences come first, as a quoted literal is taken for the other operand's type.
pub(super) fn overloads() -> Vec<Overload> {
    let mut all = vec![
        function!("-", |end: Instant, start: Instant| -> Interval { end.since(start)? }),
        function!("-", |end: Timestamp, start: Timestamp| -> Interval { end.since(start)? }),
        function!("-", |end: Date, start: Date| -> i32 { end.since(start)? }),
        function!("-", |end: Time, start: Time| -> Interval { Time(end.0 - start.0).into() }),
        function!("-", |it: Interval| -> Interval { it.negated()? }),
        function!("+", |it: Interval, more: Interval| -> Interval { it.add(more, 1)? }),
        function!("-", |it: Interval, less: Interval| -> Interval { it.add(less, -1)? }),
        function!("*", |it: Interval, factor: f64| -> Interval { it.times(factor)? }),
        function!("*", |factor: f64, it: Interval| -> Interval { it.times(factor)? }),
        function!("/", |it: Interval, divisor: f64| -> Interval { it.divided(divisor)? }),
        function!("+", |date: Date, by: Interval| -> Timestamp { date.at(0)?.plus(by)? }),
        function!("+", |by: Interval, date: Date| -> Timestamp { date.at(0)?.plus(by)? }),
        function!("-", |date: Date, by: Interval| -> Timestamp {
            date.at(0)?.plus(by.negated()?)?
        }),
        function!("+", |date: Date, days: i64| -> Date { date.plus_days(days)? }),
        function!("+", |days: i64, date: Date| -> Date { date.plus_days(days)? }),
        function!("-", |date: Date, days: i64| -> Date { date.plus_days(days.saturating_neg())? }),
        function!("+", |date: Date, time: Time| -> Timestamp { date.at(time.0)? }),
        function!("+", |time: Time, date: Date| -> Timestamp { date.at(time.0)? }),
        function!("+", |date: Date, time: TimeWithZone| -> Instant { date.at(time.in_utc())? }),
        function!("+", |time: TimeWithZone, date: Date| -> Instant { date.at(time.in_utc())? }),
        function!("age", |end: Instant, start: Instant| -> Interval { end.age(start)? }),
        function!("age", |end: Timestamp, start: Timestamp| -> Interval { end.age(start)? }),
    ];
    let shifts =
        [shifts::<Instant>(), shifts::<Timestamp>(), shifts::<Time>(), shifts::<TimeWithZone>()];
    all.extend(shifts.into_iter().flatten());
    all
}

fn shifts<T: Point>() -> [Overload; 3] {
    [
        function!("+", |point: T, by: Interval| -> T { point.plus(by)? }),
        function!("+", |by: Interval, point: T| -> T { point.plus(by)? }),
        function!("-", |point: T, by: Interval| -> T { point.plus(by.negated()?)? }),
    ]
}

/// What an interval can move.
pub(super) trait Point: for<'a> Input<'a> + Output + Copy + Ord {
    fn plus(self, interval: Interval) -> Result<Self>;
}

impl Point for Time {
    fn plus(self, interval: Interval) -> Result<Self> {
        Ok(Self::wrapping(i128::from(self.0) + interval.nanos))
    }
}

impl Point for TimeWithZone {
    fn plus(self, interval: Interval) -> Result<Self> {
        Ok(Self { time: self.time.plus(interval)?, ..self })
    }
}

impl<const ZONED: bool> Point for Moment<ZONED> {
    fn plus(self, interval: Interval) -> Result<Self> {
        if !self.is_finite() {
            return Ok(self);
        }
        let moved = self.plus_months(interval.months.into());
        Self::new(moved.0 + nanos(interval.days.into(), DAY) + interval.nanos)
            .ok_or_else(|| out_of_range(format_args!("{self} + {interval}")))
    }
}

impl<const ZONED: bool> Moment<ZONED> {
    pub fn plus_months(self, months: i64) -> Self {
        if months != 0
            && let Some((days, time)) = self.split()
        {
            let days = Civil::from_days(days).plus_months(months).days();
            return Self(nanos(days, DAY) + i128::from(time.0));
        }
        self
    }

    fn since(self, start: Self) -> Result<Interval> {
        let length = (self.is_finite() && start.is_finite()).then(|| self.0 - start.0);
        length
            .and_then(Interval::elapsed)
            .ok_or_else(|| out_of_range(format_args!("{self} - {start}")))
    }

    /// Subtracts field by field. Days are borrowed from the month of the earlier moment, so from
    /// 31 January to 1 March is a month and a day.
    fn age(self, start: Self) -> Result<Interval> {
        let age = || {
            let (early, early_time) = self.min(start).split()?;
            let (late, late_time) = self.max(start).split()?;
            let (early, late) = (Civil::from_days(early), Civil::from_days(late));
            let time = late_time.0 - early_time.0;
            let mut days = late.day - early.day - i64::from(time < 0);
            let mut months = late.months() - early.months();
            if days < 0 {
                days += days_in_month(early.year, early.month);
                months -= 1;
            }
            let signed = |count: i64| i128::from(if self < start { -count } else { count });
            Interval::new(signed(months), signed(days), signed(time.rem_euclid(DAY)))
        };
        age().ok_or_else(|| out_of_range(format_args!("the age from {start} to {self}")))
    }
}

impl Date {
    fn plus_days(self, count: i64) -> Result<Self> {
        let Some(days) = self.days() else { return Ok(self) };
        Self::new(days.saturating_add(count))
            .ok_or_else(|| out_of_range(format_args!("{self} + {count} days")))
    }

    fn since(self, start: Self) -> Result<i32> {
        let days =
            self.days().zip(start.days()).and_then(|(end, start)| (end - start).try_into().ok());
        days.ok_or_else(|| out_of_range(format_args!("{self} - {start}")))
    }
}

impl Interval {
    /// Adds another, or subtracts it if `sign` is -1.
    fn add(self, other: Self, sign: i128) -> Result<Self> {
        let (ours, theirs) = (self.parts(), other.parts());
        Self::new(ours.0 + sign * theirs.0, ours.1 + sign * theirs.1, ours.2 + sign * theirs.2)
            .ok_or_else(|| {
                out_of_range(format_args!("{self} {} {other}", if sign < 0 { '-' } else { '+' }))
            })
    }

    pub fn negated(self) -> Result<Self> {
        Self::default().add(self, -1)
    }

    fn times(self, factor: f64) -> Result<Self> {
        (self.scaled(|part| part * factor))
            .ok_or_else(|| out_of_range(format_args!("{self} * {factor:e}")))
    }

    fn divided(self, divisor: f64) -> Result<Self> {
        if divisor == 0.0 {
            return Err(Error::data("division by zero"));
        }
        (self.scaled(|part| part / divisor))
            .ok_or_else(|| out_of_range(format_args!("{self} / {divisor:e}")))
    }

    /// Scales each part alone. A fraction of a month spills into days, 30 to the month, and a
    /// fraction of a day into the time, but nothing carries upward: half of `1 mon 1 day` is
    /// `15 days 12:00:00`. What spills is rounded to a millionth, as Postgres has it.
    fn scaled(self, scale: impl Fn(f64) -> f64) -> Option<Self> {
        const SECONDS_IN_A_DAY: f64 = 86_400.0;
        let tidy = |spill: f64| (spill * 1e6).round_ties_even() / 1e6;
        let (months, days) = (scale(self.months.into()), scale(self.days.into()));
        if !months.is_finite() || !days.is_finite() {
            return None;
        }
        let spilled_days = tidy(months.fract() * 30.0);
        let seconds = tidy((days.fract() + spilled_days - spilled_days.trunc()) * SECONDS_IN_A_DAY);
        let carried = (seconds / SECONDS_IN_A_DAY).trunc();
        let seconds = seconds - carried * SECONDS_IN_A_DAY;
        let time = match div_rem(self.nanos, MICROSECOND) {
            (micros, 0) => whole_micros(scale(micros as f64) + seconds * 1e6)?,
            // Postgres has no such interval, so there is no call to drop its nanoseconds.
            _ => (scale(self.nanos as f64) + seconds * 1e9).round_ties_even() as i128,
        };
        Self::new(months as i128, (days.trunc() + spilled_days.trunc() + carried) as i128, time)
    }
}

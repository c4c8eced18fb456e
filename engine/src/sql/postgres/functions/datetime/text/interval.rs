//! Reads intervals: `1 year 2.5 days ago`, SQL's `1-2 3 04:05:06`, and ISO 8601's `P1Y2DT3H`.

use std::str::FromStr;

use tablecast_core::{Error, Result};

use super::scanner::{Scanner, nanos_in, unreadable};
use crate::sql::postgres::functions::datetime::{
    calendar::{DAY, MICROSECOND},
    field::Field::{self, Day, Hour, Microsecond, Millisecond, Minute, Month, Second, Week, Year},
    values::{Interval, nanos},
};

impl FromStr for Interval {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let sum = match text.strip_prefix('P') {
            Some(rest) => designated(&mut Scanner(rest)).or_else(|| positional(&mut Scanner(rest))),
            None => verbose(&mut Scanner(text)),
        };
        sum.and_then(|sum| Self::new(sum.months, sum.days, sum.nanos))
            .ok_or_else(|| unreadable(text, "an interval", "1 year 2 months 3 days 04:05:06"))
    }
}

/// A number of some unit.
#[derive(Clone, Copy)]
struct Amount<'a> {
    sign: i64,
    whole: i64,
    /// From its point on.
    fraction: Option<&'a str>,
    /// Whether it is read as one float, as in ISO 8601, where `17.9` has a fraction just below 0.9.
    as_float: bool,
}

impl<'a> Amount<'a> {
    fn read(text: &mut Scanner<'a>) -> Option<Self> {
        let sign = if text.one_of("+-") == Some('-') { -1 } else { 1 };
        text.run(|it| it == ' ');
        let (whole, fraction) = (text.digits(), text.fraction().filter(|it| it.len() > 1));
        whole.or(fraction)?;
        let whole = whole.map_or(Some(0), |it| it.parse().ok())?;
        Some(Self { sign, whole, fraction, as_float: false })
    }

    fn read_iso(text: &mut Scanner<'a>) -> Option<Self> {
        let plain = !text.0.starts_with('+');
        Some(Self { as_float: true, ..Self::read(text).filter(|_| plain)? })
    }

    fn signed_fraction(self) -> f64 {
        let fraction = self.fraction.and_then(|it| it.parse().ok()).unwrap_or(0.0);
        let whole = if self.as_float { self.whole as f64 } else { 0.0 };
        (whole + fraction - whole) * self.sign as f64
    }

    /// The next field of the same number, as the minutes in `-1:30` are.
    fn next(self, text: &mut Scanner<'a>, limit: i64) -> Option<Self> {
        let whole = text.number().filter(|it| *it < limit && self.fraction.is_none())?;
        Some(Self { whole, fraction: text.fraction(), ..self })
    }
}

#[derive(Default)]
struct Sum {
    months: i128,
    days: i128,
    nanos: i128,
    /// A bit for each unit that has been given.
    seen: u32,
}

impl Sum {
    /// Fails if one of these units was given before.
    fn claim(&mut self, units: &[Field]) -> Option<()> {
        let bits = units.iter().fold(0, |bits, unit| bits | 1 << *unit as u32);
        (self.seen & bits == 0).then(|| self.seen |= bits)
    }

    /// A fraction of a year is rounded to months. Any other spills into days and microseconds.
    fn add(&mut self, amount: Amount<'_>, unit: Field) -> Option<()> {
        let whole = i128::from(amount.sign * amount.whole);
        let fraction = amount.signed_fraction();
        match unit {
            Field::Quarter => return None,
            Month => {
                self.months += whole;
                self.spill_days(fraction * 30.0);
            }
            Week | Day => {
                let days = if unit == Week { 7 } else { 1 };
                self.days += whole * i128::from(days);
                self.spill_days(fraction * f64::from(days));
            }
            Second => {
                self.nanos += whole * i128::from(unit.length()?);
                self.nanos += nanos(amount.sign, amount.fraction.map_or(0, nanos_in));
            }
            _ if let Some(months) = unit.months() => {
                let spill = (fraction * (months / 12) as f64 * 12.0).round_ties_even();
                self.months += whole * i128::from(months) + spill as i128;
            }
            _ => {
                self.nanos += whole * i128::from(unit.length()?);
                self.spill_time(fraction, unit.length()?);
            }
        }
        Some(())
    }

    fn spill_days(&mut self, days: f64) {
        self.days += days as i128;
        self.spill_time(days.fract(), DAY);
    }

    /// Half a microsecond is dropped.
    fn spill_time(&mut self, fraction: f64, unit: i64) {
        let micros = fraction * (unit / MICROSECOND) as f64;
        let micros = if micros.fract().abs() > 0.5 { micros.round() } else { micros };
        self.nanos += nanos(micros as i64, MICROSECOND);
    }

    /// The rest of `H:M`, `H:M:S` or `M:S.F`, after the first colon.
    fn add_clock<'a>(&mut self, first: Amount<'a>, text: &mut Scanner<'a>) -> Option<()> {
        let second = first.next(text, 60)?;
        if second.fraction.is_some() {
            self.add(Some(first).filter(|it| it.whole < 60)?, Minute)?;
            return self.add(second, Second);
        }
        if text.one_of(":").is_some() {
            self.add(second.next(text, 61)?, Second)?;
        }
        self.add(first, Hour)?;
        self.add(second, Minute)
    }
}

fn verbose(text: &mut Scanner<'_>) -> Option<Sum> {
    let (mut sum, mut after_clock) = (Sum::default(), false);
    text.gap();
    text.one_of("@");
    text.gap();
    while !text.is_done() {
        if text.keyword(&["ago"]).is_some() {
            text.gap();
            sum = Sum { months: -sum.months, days: -sum.days, nanos: -sum.nanos, ..sum };
            break;
        }
        // Postgres loses the time that such a fraction stands for.
        let amount = Amount::read(text).filter(|it| !after_clock || it.fraction.is_none())?;
        if text.one_of(":").is_some() {
            after_clock = true;
            sum.claim(&[Hour, Minute, Second, Millisecond, Microsecond])?;
            sum.add_clock(amount, text)?;
        } else if text.one_of("-").is_some() {
            sum.claim(&[Month])?;
            sum.add(amount.next(text, 12).filter(|it| it.fraction.is_none())?, Month)?;
            sum.add(amount, Year)?;
        } else {
            let word = text.attempt(|text| {
                text.gap();
                text.word()
            });
            let unit = word.map_or_else(|| implied_unit(*text), Field::find)?;
            sum.claim(&[unit])?;
            if unit == Second && amount.fraction.is_some() {
                sum.claim(&[Millisecond, Microsecond])?;
            }
            sum.add(amount, unit)?;
        }
        if !text.gap() && text.0.starts_with(['+', '-', '.']) {
            return None;
        }
    }
    (text.is_done() && sum.seen != 0).then_some(sum)
}

/// A bare number is seconds if it comes last, and days if hours follow.
fn implied_unit(mut rest: Scanner<'_>) -> Option<Field> {
    rest.gap();
    if rest.is_done() {
        return Some(Second);
    }
    Amount::read(&mut rest)?;
    rest.gap();
    (rest.0.starts_with(':') || Field::find(rest.word()?) == Some(Hour)).then_some(Day)
}

/// `1Y2M3W4DT5H6M7S`
fn designated(text: &mut Scanner<'_>) -> Option<Sum> {
    let (mut sum, mut in_time) = (Sum::default(), false);
    loop {
        in_time |= text.one_of("T").is_some();
        if text.is_done() && in_time {
            return Some(sum);
        }
        let amount = Amount::read_iso(text)?;
        let unit = match (text.one_of("YMWDHS")?, in_time) {
            ('Y', false) => Year,
            ('M', false) => Month,
            ('W', false) => Week,
            ('D', false) => Day,
            ('H', true) => Hour,
            ('M', true) => Minute,
            ('S', true) => Second,
            _ => return None,
        };
        sum.add(amount, unit)?;
        if text.is_done() {
            return Some(sum);
        }
    }
}

/// `0001-02-03T04:05:06`
fn positional(text: &mut Scanner<'_>) -> Option<Sum> {
    let mut sum = Sum::default();
    for (unit, end) in
        [(Year, "-"), (Month, "-"), (Day, "T"), (Hour, ":"), (Minute, ":"), (Second, "")]
    {
        sum.add(Amount::read_iso(text)?, unit)?;
        if text.is_done() && matches!(unit, Day | Second) {
            return Some(sum);
        }
        text.one_of(end)?;
    }
    None
}

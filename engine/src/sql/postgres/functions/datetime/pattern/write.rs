//! Writes a timestamp or an interval by a pattern.

use std::iter::repeat_n;

use tablecast_core::{Error, Result};

use super::{Case, Code, Piece, ROMAN, Spec};
use crate::sql::postgres::functions::datetime::{
    calendar::{
        Civil, HOUR, JULIAN_EPOCH, MINUTE, MONTHS, SECOND, WEEKDAYS, iso_week, iso_year_start,
        period, signed_year, weekday,
    },
    values::{Interval, Moment},
};

/// An infinite moment has no text.
pub(super) fn moment<const ZONED: bool>(
    pieces: &[Piece],
    it: Moment<ZONED>,
) -> Result<Option<String>> {
    let Some((days, time)) = it.split() else { return Ok(None) };
    let civil = Civil::from_days(days);
    write(pieces, |spec| {
        of_clock(spec, time.0.into())
            .or_else(|| of_day(spec, days, civil))
            .or_else(|| of_zone(spec, ZONED))
    })
}

pub(super) fn interval(pieces: &[Piece], it: Interval) -> Result<Option<String>> {
    let (months, days) = (i64::from(it.months), i64::from(it.days));
    write(pieces, |spec| match spec.code {
        Code::Year(digits) => Some(year(months / 12, digits)),
        Code::Month => Some(Shown::Number(months % 12, 2)),
        // Postgres counts the minus of these two as a digit.
        Code::Day => Some(Shown::Number(days, 2 - usize::from(days < 0))),
        Code::DayOfYear => {
            let days = months * 30 + days;
            Some(Shown::Number(days, 3 - usize::from(days < 0)))
        }
        _ => of_clock(spec, it.nanos),
    })
}

enum Shown {
    /// With the digits that it is padded to.
    Number(i64, usize),
    /// With the digits that it has even under `FM`.
    Digits(i64, usize),
    /// A number with a comma before its last three digits.
    Thousands(i64),
    /// In the case of its code, with the width that it is padded to.
    Name(&'static str, usize),
}

/// An empty pattern gives NULL.
fn write(pieces: &[Piece], show: impl Fn(Spec) -> Option<Shown>) -> Result<Option<String>> {
    let mut out = String::with_capacity(pieces.len() * 3);
    for piece in pieces {
        match *piece {
            Piece::Separator(character) | Piece::Literal(character) => out.push(character),
            Piece::Field(spec) => {
                let shown = show(spec).ok_or_else(|| {
                    Error::data(format!("`{}` can't be in the pattern for an interval", spec.name))
                })?;
                push(&mut out, spec, shown);
            }
            Piece::Fixed => {}
        }
    }
    Ok((!pieces.is_empty()).then_some(out))
}

fn push(out: &mut String, spec: Spec, shown: Shown) {
    let number = match shown {
        Shown::Number(number, _) if spec.unpadded => push_number(out, number, 0),
        Shown::Number(number, width) | Shown::Digits(number, width) => {
            push_number(out, number, width)
        }
        Shown::Thousands(number) => {
            push_number(out, number / 1000, 0);
            out.push(',');
            push_number(out, number % 1000, 3)
        }
        Shown::Name(name, width) => {
            push_name(out, name, spec.case);
            let padded = !(spec.unpadded || spec.translated && spec.code != Code::RomanMonth);
            return out
                .extend(repeat_n(' ', if padded { width.saturating_sub(name.len()) } else { 0 }));
        }
    };
    if let Some(case) = spec.ordinal {
        let suffix = match (number / 10 % 10, number % 10) {
            (1, _) | (_, 0 | 4..) => "th",
            (_, 1) => "st",
            (_, 2) => "nd",
            (_, 3) => "rd",
        };
        push_name(out, suffix, case);
    }
}

/// Gives the number back without its sign.
fn push_number(out: &mut String, number: i64, width: usize) -> u64 {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number.unsigned_abs());
    out.extend((number < 0).then_some('-'));
    out.extend(repeat_n('0', width.saturating_sub(digits.len())));
    out.push_str(digits);
    number.unsigned_abs()
}

fn push_name(out: &mut String, name: &str, case: Case) {
    out.extend(name.chars().map(|letter| match case {
        Case::Upper => letter.to_ascii_uppercase(),
        Case::Lower => letter.to_ascii_lowercase(),
        Case::Title => letter,
    }));
}

fn year(year: i64, digits: u32) -> Shown {
    Shown::Number(if digits < 4 { year % 10_i64.pow(digits) } else { year }, digits as usize)
}

/// One of two marks, such as `AM` and `PM`, with points if its code has them.
fn mark(spec: Spec, second: bool, plain: [&'static str; 2], pointed: [&'static str; 2]) -> Shown {
    Shown::Name((if spec.name.contains('.') { pointed } else { plain })[usize::from(second)], 0)
}

fn of_clock(spec: Spec, nanos: i128) -> Option<Shown> {
    let hours = || (nanos / i128::from(HOUR)) as i64;
    let within = |unit: i64| (nanos % i128::from(unit)) as i64;
    Some(match spec.code {
        Code::Half => mark(spec, hours() % 24 >= 12, ["AM", "PM"], ["A.M.", "P.M."]),
        Code::Hour12 => match hours() % 12 {
            0 => Shown::Number(12, 2 + usize::from(hours() < 0)),
            hour => Shown::Number(hour, 2),
        },
        Code::Hour => Shown::Number(hours(), 2),
        Code::Minute => Shown::Number(within(HOUR) / MINUTE, 2),
        Code::Second => Shown::Number(within(MINUTE) / SECOND, 2),
        Code::SecondOfDay => Shown::Number((nanos / i128::from(SECOND)) as i64, 0),
        Code::Fraction(digits) => {
            let fraction = within(SECOND) / 10_i64.pow(9 - digits);
            Shown::Digits(fraction, digits as usize - usize::from(fraction < 0))
        }
        _ => return None,
    })
}

fn of_day(spec: Spec, days: i64, civil: Civil) -> Option<Shown> {
    let month = civil.month as usize - 1;
    let name = |name: &'static str| match spec.name {
        "MON" | "DY" => Shown::Name(&name[..3], 0),
        _ => Shown::Name(name, 9),
    };
    Some(match spec.code {
        Code::Era => mark(spec, civil.is_bc(), ["AD", "BC"], ["A.D.", "B.C."]),
        Code::Century => Shown::Number(period(civil.year, 100), 2),
        Code::Year(digits) => year(signed_year(civil.year).abs(), digits),
        Code::IsoYear(digits) => year(signed_year(iso_week(days).0).abs(), digits),
        Code::YearWithComma => Shown::Thousands(signed_year(civil.year).abs()),
        Code::Quarter => Shown::Number((civil.month + 2) / 3, 1),
        Code::Month => Shown::Number(civil.month, 2),
        Code::MonthName => name(MONTHS[month]),
        Code::RomanMonth => Shown::Name(ROMAN[month], 4),
        Code::Week => Shown::Number((civil.day_of_year() + 6) / 7, 2),
        Code::IsoWeek => Shown::Number(iso_week(days).1, 2),
        Code::WeekOfMonth => Shown::Number((civil.day + 6) / 7, 1),
        Code::Day => Shown::Number(civil.day, 2),
        Code::DayOfYear => Shown::Number(civil.day_of_year(), 3),
        Code::IsoDayOfYear => Shown::Number(days + 1 - iso_year_start(iso_week(days).0), 3),
        Code::DayOfWeek => Shown::Number(weekday(days) % 7 + 1, 1),
        Code::IsoDayOfWeek => Shown::Number(weekday(days), 1),
        Code::DayName => name(WEEKDAYS[weekday(days) as usize - 1]),
        Code::Julian => Shown::Number(days + JULIAN_EPOCH, 1),
        _ => return None,
    })
}

fn of_zone(spec: Spec, zoned: bool) -> Option<Shown> {
    let text = match spec.code {
        Code::Zone if zoned => "UTC",
        Code::Zone => "",
        Code::Offset if spec.unpadded => "+0",
        Code::Offset | Code::ZoneHour => "+00",
        Code::ZoneMinute => "00",
        _ => return None,
    };
    Some(Shown::Name(text, 0))
}

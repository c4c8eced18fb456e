//! Reads a date and a time by a pattern, as leniently as Postgres.
//!
//! Spaces around a field are skipped, a separator in the pattern matches any one or none, and a
//! literal skips any character. The spaces that were skipped count toward the separators and
//! literals that follow, so `YYYY  MM` reads `2026 01`, and `YYYY"y "MM` reads `2026y 01`. Reading
//! stops at the end of either the text or the pattern.

use tablecast_core::{Error, Result};

use super::{Code, Piece, ROMAN, Spec, is_separator};
use crate::sql::postgres::functions::datetime::{
    calendar::{Civil, HOUR, JULIAN_EPOCH, MINUTE, MONTHS, SECOND, WEEKDAYS, iso_year_start},
    text::Scanner,
    values::{Date, Instant, Moment, rounded},
};

pub(super) struct Reading {
    pub date: Date,
    /// The time in UTC from the date's start.
    time: i64,
    /// The decimals that the seconds are rounded to.
    precision: u32,
}

impl Reading {
    pub fn instant(self) -> Result<Instant> {
        let (exact, unit) = (self.date.at::<true>(self.time)?, 10_i64.pow(9 - self.precision));
        Ok(Moment(rounded(exact.0, unit, Instant::ORIGIN) * i128::from(unit)))
    }
}

pub(super) fn read(pieces: &[Piece], whole: &str) -> Result<Reading> {
    let unreadable = |why: &str| Error::data(format!("`{whole}` doesn't fit its pattern: {why}"));
    let (text, mut fields) = (&mut Scanner(whole), Fields::default());
    let (mut fixed, mut skipped) = (false, 0);
    for (place, piece) in pieces.iter().enumerate() {
        if text.is_done() {
            break;
        }
        if !fixed && *piece != Piece::Fixed && (place == 0 || matches!(piece, Piece::Field(_))) {
            skipped += spaces(text);
        }
        match *piece {
            Piece::Fixed => fixed = true,
            Piece::Separator(_) if !fixed => {
                skipped -= isize::from(text.one_if(is_separator).is_none())
            }
            Piece::Literal(_) if !fixed && skipped > 0 => skipped -= 1,
            Piece::Separator(_) | Piece::Literal(_) => _ = text.one_if(|_| true),
            Piece::Field(Spec {
                code: Code::Century | Code::Zone | Code::Offset, name, ..
            }) => {
                return Err(Error::data(format!("`{name}` can't be in a pattern that is read"))
                    .hint("read a year with `YYYY`, and an offset with `TZH:TZM`"));
            }
            Piece::Field(spec) => {
                let after_minus = skipped > 0 && whole[..whole.len() - text.0.len()].ends_with('-');
                let bounded =
                    !spec.unpadded && spec.ordinal.is_none() && is_digit(pieces.get(place + 1));
                (fields.read(text, spec, bounded, after_minus))
                    .ok_or_else(|| unreadable(&format!("`{}` has no value, or two", spec.name)))?;
                if !fixed {
                    skipped = spaces(text);
                }
            }
        }
    }
    if fields.iso && fields.gregorian {
        return Err(unreadable("ISO weeks can't be mixed with months or years of the calendar"));
    }
    let date =
        fields.days().and_then(Date::new).ok_or_else(|| unreadable("there is no such date"))?;
    let time = fields.time().ok_or_else(|| unreadable("there is no such time"))?;
    Ok(Reading { date, time, precision: fields.precision.unwrap_or(6) })
}

fn spaces(text: &mut Scanner<'_>) -> isize {
    text.run(|it| it.is_ascii_whitespace()).map_or(0, |spaces| spaces.len() as isize)
}

/// Whether a piece starts with a digit, so that a number before it must have its exact width.
fn is_digit(piece: Option<&Piece>) -> bool {
    use Code::{DayName, Era, Half, MonthName, Offset, RomanMonth, Zone, ZoneHour};
    match piece {
        Some(Piece::Field(spec)) => !matches!(
            spec.code,
            DayName | Era | Half | MonthName | Offset | RomanMonth | Zone | ZoneHour
        ),
        Some(Piece::Literal(character)) => character.is_ascii_digit(),
        _ => false,
    }
}

/// A number, and the characters that it took.
fn number(text: &mut Scanner<'_>, width: Option<usize>) -> Option<(i64, usize)> {
    let before = text.0.len();
    spaces(text);
    let length = width.unwrap_or_else(|| {
        let mut ahead = *text;
        usize::from(ahead.one_of("+-").is_some()) + ahead.digits().map_or(0, str::len)
    });
    let (digits, rest) = text.0.split_at_checked(length)?;
    text.0 = rest;
    Some((digits.parse::<i32>().ok()?.into(), before - rest.len()))
}

/// The place, from 1, of the longest of these names that the text starts with.
fn name<'a>(text: &mut Scanner<'_>, names: impl IntoIterator<Item = &'a str>) -> Option<i64> {
    let starts =
        |name: &str| text.0.get(..name.len()).is_some_and(|it| it.eq_ignore_ascii_case(name));
    let (place, name) = (1..).zip(names).filter(|it| starts(it.1)).max_by_key(|it| it.1.len())?;
    text.0 = &text.0[name.len()..];
    Some(place)
}

/// What has been read. As in Postgres, a zero is the same as nothing.
#[derive(Default)]
struct Fields {
    bc: i64,
    year: i64,
    month: i64,
    week: i64,
    week_of_month: i64,
    day: i64,
    day_of_year: i64,
    /// From 1 for Monday.
    weekday: i64,
    julian: i64,
    afternoon: i64,
    hour: i64,
    minute: i64,
    second: i64,
    second_of_day: i64,
    millis: i64,
    micros: i64,
    zone_hour: i64,
    zone_minute: i64,
    west: bool,
    twelve_hours: bool,
    precision: Option<u32>,
    iso: bool,
    gregorian: bool,
}

impl Fields {
    fn read(
        &mut self,
        text: &mut Scanner<'_>,
        spec: Spec,
        bounded: bool,
        after_minus: bool,
    ) -> Option<()> {
        use Code::*;

        self.iso |= matches!(spec.code, IsoYear(_) | IsoWeek | IsoDayOfYear | IsoDayOfWeek);
        self.gregorian |= matches!(
            spec.code,
            Year(_)
                | YearWithComma
                | Month
                | MonthName
                | RomanMonth
                | Week
                | WeekOfMonth
                | Day
                | DayOfYear
                | DayOfWeek
        );
        self.twelve_hours |= matches!(spec.code, Half | Hour12);
        let measured =
            |text: &mut Scanner<'_>, width: usize| number(text, bounded.then_some(width));
        let plain = |text: &mut Scanner<'_>, width| Some(measured(text, width)?.0);
        let cut =
            |name: &'static str| if matches!(spec.name, "MON" | "DY") { &name[..3] } else { name };
        let pointed = spec.name.contains('.');
        let (field, value) = match spec.code {
            Era => (
                &mut self.bc,
                name(text, if pointed { ["A.D.", "B.C."] } else { ["AD", "BC"] })? - 1,
            ),
            Half => (
                &mut self.afternoon,
                name(text, if pointed { ["A.M.", "P.M."] } else { ["AM", "PM"] })? - 1,
            ),
            MonthName => (&mut self.month, name(text, MONTHS.map(cut))?),
            RomanMonth => (&mut self.month, name(text, ROMAN)?),
            DayName => (&mut self.weekday, name(text, WEEKDAYS.map(cut))?),
            Year(digits) | IsoYear(digits) => {
                let (year, length) = measured(text, digits as usize)?;
                (&mut self.year, if digits < 4 && length < 4 { near_2020(year) } else { year })
            }
            YearWithComma => {
                let thousands = number(text, None)?.0;
                text.one_of(",")?;
                (&mut self.year, thousands * 1000 + number(text, Some(3))?.0)
            }
            Quarter => (&mut 0, plain(text, 1)?),
            Month => (&mut self.month, plain(text, 2)?),
            Week | IsoWeek => (&mut self.week, plain(text, 2)?),
            WeekOfMonth => (&mut self.week_of_month, plain(text, 1)?),
            Day => (&mut self.day, plain(text, 2)?),
            DayOfYear | IsoDayOfYear => (&mut self.day_of_year, plain(text, 3)?),
            DayOfWeek => (&mut self.weekday, (plain(text, 1)? + 5).rem_euclid(7) + 1),
            IsoDayOfWeek => (&mut self.weekday, plain(text, 1).filter(|it| (1..=7).contains(it))?),
            Julian => (&mut self.julian, plain(text, 1)?),
            Hour | Hour12 => (&mut self.hour, plain(text, 2)?),
            Minute => (&mut self.minute, plain(text, 2)?),
            Second => (&mut self.second, plain(text, 2)?),
            SecondOfDay => (&mut self.second_of_day, plain(text, spec.name.len())?),
            Fraction(digits) => {
                let (fraction, length) = measured(text, digits as usize)?;
                let scaled = |to: usize| fraction * 10_i64.pow(to.saturating_sub(length) as u32);
                if spec.name == "MS" {
                    (&mut self.millis, scaled(3))
                } else {
                    self.precision = Some(digits);
                    (&mut self.micros, scaled(6))
                }
            }
            // A separator in the pattern may have taken the sign.
            ZoneHour => {
                self.west = text.one_of("+- ").map_or(after_minus, |sign| sign == '-');
                (&mut self.zone_hour, plain(text, 2)?)
            }
            ZoneMinute => (&mut self.zone_minute, plain(text, 2)?),
            Century | Zone | Offset => return None,
        };
        let named = matches!(
            spec.code,
            Era | Half | MonthName | RomanMonth | DayName | ZoneHour | ZoneMinute
        );
        if spec.ordinal.is_some() && !named {
            text.one_if(|_| true);
            text.one_if(|_| true);
        }
        (*field == 0 || *field == value).then(|| *field = value)
    }

    fn days(&self) -> Option<i64> {
        let year = if self.bc == 1 { -self.year } else { self.year };
        let year = year + i64::from(year < 0);
        let first = Civil::new(year, 1, 1)?;
        let day = if self.week_of_month == 0 { self.day } else { self.week_of_month * 7 - 6 };
        let day_of_year =
            if self.week == 0 || self.iso { self.day_of_year } else { self.week * 7 - 6 };
        let counted = if self.julian != 0 {
            (day_of_year == 0 && self.week == 0).then_some(self.julian - JULIAN_EPOCH)?
        } else if self.iso && self.week != 0 {
            (day_of_year == 0)
                .then_some(iso_year_start(year) + self.week * 7 - 8 + self.weekday.max(1))?
        } else if day_of_year == 0 || self.month > 1 && day > 1 {
            first.days()
        } else if self.year == 0 {
            return None;
        } else if self.iso {
            iso_year_start(year) + day_of_year - 1
        } else {
            let days = first.days() + day_of_year - 1;
            (Civil::from_days(days).year == year && self.month != 1 && day != 1).then_some(days)?
        };
        let counted = Civil::from_days(counted);
        Some(Civil::new(counted.year, or(self.month, counted.month), or(day, counted.day))?.days())
    }

    fn time(&self) -> Option<i64> {
        let within = |value: i64, limit: i64| (0..limit).contains(&value).then_some(value);
        let mut hour = or(self.hour, self.second_of_day / 3600);
        if self.twelve_hours {
            hour = (within(hour - 1, 12)? + 1) % 12 + 12 * self.afternoon;
        }
        let minute = within(or(self.minute, self.second_of_day / 60 % 60), 60)?;
        let second = within(or(self.second, self.second_of_day % 60), 60)?;
        let micros = within(self.millis * 1000 + self.micros, 1_000_000)?;
        let offset = within(self.zone_hour, 16)? * HOUR + within(self.zone_minute, 60)? * MINUTE;
        let time = within(hour, 24)? * HOUR + minute * MINUTE + second * SECOND + micros * 1000;
        Some(if self.west { time + offset } else { time - offset })
    }
}

fn or(given: i64, otherwise: i64) -> i64 {
    if given == 0 { otherwise } else { given }
}

/// The year with these last digits that Postgres takes them for.
fn near_2020(year: i64) -> i64 {
    match year {
        ..70 | 100..520 => year + 2000,
        70..100 => year + 1900,
        _ => year + 1000,
    }
}

//! Reads dates, times and timestamps, in those of Postgres's forms that leave no doubt.
//!
//! A text is a weekday, a date, a time, and then `pm`, a zone and `BC` in any order. Each part may
//! be missing. A date of three numbers starts with its month, unless the first has over two digits.

use std::str::FromStr;

use tablecast_core::{Error, Result};

use super::scanner::{Scanner, unreadable};
use crate::sql::postgres::functions::datetime::{
    calendar::{Civil, DAY, MONTHS, SECOND, WEEKDAYS},
    values::{Date, Moment, Time, TimeWithZone, nanos},
    zone::Zone,
};

impl FromStr for Date {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let date = match special(text) {
            Some(date) => Some(date),
            None => Reading::of(text, true).and_then(|it| Self::new(it.days?)),
        };
        date.ok_or_else(|| unreadable(text, "a date", "2026-01-31"))
    }
}

impl<const ZONED: bool> FromStr for Moment<ZONED> {
    type Err = Error;

    /// A timestamp without a zone ignores one in its text.
    fn from_str(text: &str) -> Result<Self> {
        let moment = special(text).map(Date::start).or_else(|| {
            let reading = Reading::of(text, true)?;
            let local = reading.local()?;
            let offset = reading.zone.filter(|_| ZONED).map_or(0, |it| it.offset_of_local(local));
            Self::new(local - nanos(offset.into(), SECOND))
        });
        moment.ok_or_else(|| unreadable(text, "a timestamp", "2026-01-31 13:45:00"))
    }
}

impl FromStr for Time {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        time_with_zone(text).map(|it| it.time).ok_or_else(|| unreadable(text, "a time", "13:45:00"))
    }
}

impl FromStr for TimeWithZone {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        time_with_zone(text).ok_or_else(|| unreadable(text, "a time", "13:45:00+02"))
    }
}

fn special(text: &str) -> Option<Date> {
    let all = [("infinity", Date::INFINITY), ("-infinity", Date::NEG_INFINITY), ("epoch", Date(0))];
    all.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim_ascii())).map(|it| it.1)
}

fn time_with_zone(text: &str) -> Option<TimeWithZone> {
    if text.trim_ascii().eq_ignore_ascii_case("allballs") {
        return Some(TimeWithZone { time: Time(0), offset: 0 });
    }
    let reading = Reading::of(text, false)
        .or_else(|| Reading::of(text, true).filter(|_| text.contains(':')))?;
    let offset = match reading.zone.unwrap_or(Zone::UTC) {
        Zone::Fixed(offset) => offset,
        named => named.offset_of_local(reading.local()?),
    };
    Some(TimeWithZone { time: reading.time?, offset })
}

struct Reading {
    days: Option<i64>,
    time: Option<Time>,
    zone: Option<Zone>,
}

impl Reading {
    fn of(text: &str, dated: bool) -> Option<Self> {
        let text = &mut Scanner(text);
        let (mut date, mut clock) = (None, None);
        text.gap();
        if dated {
            if name(text, &WEEKDAYS).is_some() {
                text.gap();
            }
            date = Some(text.attempt(joined_date).or_else(|| spaced_date(text, &mut clock))?);
        }
        if clock.is_none() {
            clock = text.attempt(|text| {
                let apart = text.gap() | text.one_of("Tt").is_some();
                Clock::read(text).filter(|_| apart || !dated)
            });
        }
        let (mut half, mut era, mut zone) = (None, None, None);
        loop {
            let apart = text.gap();
            let repeated = if text.is_done() {
                break;
            } else if let Some(found) = mark(text, ["am", "pm"]) {
                half.replace(found).is_some() || clock.is_none()
            } else if let Some(found) = mark(text, ["ad", "bc"]) {
                era.replace(found).is_some()
            } else if !apart && clock.is_none() && text.0.starts_with('-') {
                return None;
            } else {
                zone.replace(read_zone(text)?).is_some()
            };
            if repeated {
                return None;
            }
        }
        let days = if let Some(date) = date { Some(date.days(era == Some(true))?) } else { None };
        let time = if let Some(clock) = clock { Some(clock.time(half)?) } else { None };
        Some(Self { days, time, zone })
    }

    fn local(&self) -> Option<i128> {
        Some(nanos(self.days?, DAY) + i128::from(self.time.map_or(0, |time| time.0)))
    }
}

/// A date as it was written. What its year means depends on its digits and on the era.
struct Written<'a> {
    year: &'a str,
    month: i64,
    day: i64,
}

impl<'a> Written<'a> {
    /// From the two numbers that go with a month, of which the day is first unless it is too long.
    fn new(month: i64, first: &'a str, second: &'a str) -> Option<Self> {
        let (year, day) = if first.len() > 2 { (first, second) } else { (second, first) };
        Some(Self { year, month, day: short(day)? })
    }

    fn days(self, bc: bool) -> Option<i64> {
        let year = match (self.year.parse::<i64>().ok()?, self.year.len()) {
            (year @ 1.., _) if bc => 1 - year,
            _ if bc => return None,
            (year @ ..70, ..=2) => year + 2000,
            (year, ..=2) => year + 1900,
            (year, _) => year,
        };
        Some(Civil::new(year, self.month, self.day)?.days())
    }
}

fn short(digits: &str) -> Option<i64> {
    digits.parse().ok().filter(|_| digits.len() <= 2)
}

/// The place of the next word among these names, from 1. Three letters of a name are enough.
fn name(text: &mut Scanner<'_>, names: &[&str]) -> Option<i64> {
    text.attempt(|text| {
        let word = text.word()?;
        let word = if word.eq_ignore_ascii_case("sept") { "sep" } else { word };
        let is = |name: &str| name.eq_ignore_ascii_case(word);
        (1..).zip(names).find(|(_, name)| is(name) || is(&name[..3])).map(|(place, _)| place)
    })
}

/// `2026-01-31`, `1/31/26`, `31-Jan-2026` or `20260131`, or ISO's `+12026-01-31`.
fn joined_date<'a>(text: &mut Scanner<'a>) -> Option<Written<'a>> {
    let start = text.0;
    let signed = text.one_of("+-").is_some();
    let named = name(text, &MONTHS);
    let first = if named.is_some() { "" } else { text.digits()? };
    let Some(joint) = text.one_of("-/.") else {
        let (year, rest) = first.split_at_checked(first.len().checked_sub(4)?)?;
        let (month, day) = (short(&rest[..2])?, short(&rest[2..])?);
        return (!signed && matches!(year.len(), 2 | 4)).then_some(Written { year, month, day });
    };
    if signed && (first.len() < 4 || joint != '-') {
        return None;
    }
    let first = &start[..first.len() + usize::from(signed)];
    let (month, other) = match named {
        Some(month) => (month, text.digits()?),
        None if let Some(month) = name(text, &MONTHS) => (month, first),
        None if first.len() > 2 => (short(text.digits()?)?, first),
        None => (short(first)?, text.digits().filter(|day| day.len() <= 2)?),
    };
    text.one_if(|next| next == joint)?;
    Written::new(month, other, text.digits()?)
}

/// `Jan 31, 2026` or `31 January 2026`. A time may come before the year, as C's `ctime` has it.
fn spaced_date<'a>(text: &mut Scanner<'a>, clock: &mut Option<Clock>) -> Option<Written<'a>> {
    let leading = name(text, &MONTHS);
    if leading.is_some() && !text.gap() {
        return None;
    }
    let first = text.digits().filter(|digits| digits.len() <= 5)?;
    text.gap();
    let month = leading.or_else(|| name(text, &MONTHS).filter(|_| text.gap()))?;
    *clock = text.attempt(|text| Clock::with_colons(text).filter(|_| text.gap()));
    let second = text.digits().filter(|digits| digits.len() <= 5)?;
    Written::new(month, first, second)
}

#[derive(Clone, Copy)]
struct Clock {
    hour: i64,
    minute: i64,
    nanos: i64,
}

impl Clock {
    /// `13:45`, `13:45:10.5`, `1345` or `134510.5`.
    fn read(text: &mut Scanner<'_>) -> Option<Self> {
        text.attempt(Self::with_colons).or_else(|| {
            let digits = text.digits().filter(|digits| matches!(digits.len(), 4 | 6))?;
            let pair = |at: usize| digits.get(at..at + 2).and_then(short);
            let nanos = pair(4).map_or(0, |second| second * SECOND + text.nanos());
            Some(Self { hour: pair(0)?, minute: pair(2)?, nanos })
        })
    }

    fn with_colons(text: &mut Scanner<'_>) -> Option<Self> {
        let hour = text.number()?;
        text.one_of(":")?;
        let minute = text.number()?;
        let nanos = match text.one_of(":") {
            Some(_) => short(text.digits()?)? * SECOND + text.nanos(),
            None => 0,
        };
        Some(Self { hour, minute, nanos })
    }

    fn time(self, afternoon: Option<bool>) -> Option<Time> {
        let hour = match afternoon {
            None => self.hour,
            Some(_) if self.hour > 12 => return None,
            Some(afternoon) => self.hour % 12 + 12 * i64::from(afternoon),
        };
        Time::new(hour, self.minute, self.nanos)
    }
}

/// Whether the next word is the second of two. To Postgres, `pm-3` is the name of a zone.
fn mark(text: &mut Scanner<'_>, marks: [&str; 2]) -> Option<bool> {
    text.attempt(|text| Some(text.keyword(&marks)? == 1).filter(|_| !text.0.starts_with('-')))
}

fn read_zone(text: &mut Scanner<'_>) -> Option<Zone> {
    let zone = text.run(|it| it.is_ascii_alphanumeric() || "+-/_:".contains(it))?;
    if zone.starts_with(|it: char| it.is_ascii_alphabetic()) {
        Zone::find(zone)
    } else {
        Zone::iso(zone)
    }
}

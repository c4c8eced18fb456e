//! The patterns of `to_char`, `to_date` and `to_timestamp`, such as `FMDay, DD Mon YYYY`.

mod percent;
mod read;
mod write;

use std::{rc::Rc, str::FromStr};

use tablecast_core::{Error, Result};

pub(crate) use percent::has_percent_fields;

use super::{
    text::Scanner,
    values::{Date, Instant, Interval, Moment, Timestamp},
};
use crate::sql::postgres::functions::{Overload, function};

pub(super) fn overloads() -> Vec<Overload> {
    vec![
        function!("to_char", |it: Instant, pattern: Pattern| -> Option<String> {
            pattern.write(it)?
        }),
        function!("to_char", |it: Timestamp, pattern: Pattern| -> Option<String> {
            pattern.write(it)?
        }),
        function!("to_char", |it: Date, pattern: Pattern| -> Option<String> {
            pattern.write::<true>(it.at(0)?)?
        }),
        function!("to_char", |it: Interval, pattern: Pattern| -> Option<String> {
            write::interval(&pattern.pieces, it)?
        }),
        function!("to_date", |text: &str, pattern: Pattern| -> Date {
            match &pattern.percent {
                Some(percent) => percent.read(text)?.date()?,
                None => read::read(&pattern.pieces, text)?.date,
            }
        }),
        function!("to_timestamp", |text: &str, pattern: Pattern| -> Instant {
            match &pattern.percent {
                Some(percent) => percent.read(text)?,
                None => read::read(&pattern.pieces, text)?.instant()?,
            }
        }),
    ]
}

#[derive(Clone)]
pub(super) struct Pattern {
    pieces: Rc<[Piece]>,
    /// What it means to `strftime`, which counts if it has a `%` field.
    percent: Option<Rc<percent::Percent>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Piece {
    Field(Spec),
    /// A space or a punctuation mark outside quotes.
    Separator(char),
    Literal(char),
    /// `FX`, after which spaces in the input count.
    Fixed,
}

/// A code with its modifiers.
#[derive(Clone, Copy, PartialEq)]
struct Spec {
    code: Code,
    name: &'static str,
    case: Case,
    /// `FM`
    unpadded: bool,
    /// `TM`, which in the C locale only stops names from being padded.
    translated: bool,
    /// `TH` or `th`
    ordinal: Option<Case>,
}

#[derive(Clone, Copy, PartialEq)]
enum Case {
    Upper,
    Lower,
    Title,
}

#[derive(Clone, Copy, PartialEq)]
enum Code {
    Era,
    Century,
    /// This many of the year's last digits, or all from 4.
    Year(u32),
    IsoYear(u32),
    YearWithComma,
    Quarter,
    Month,
    MonthName,
    RomanMonth,
    Week,
    IsoWeek,
    WeekOfMonth,
    Day,
    DayOfYear,
    IsoDayOfYear,
    DayOfWeek,
    IsoDayOfWeek,
    DayName,
    Julian,
    Half,
    Hour12,
    Hour,
    Minute,
    Second,
    SecondOfDay,
    /// This many decimals of the second.
    Fraction(u32),
    Zone,
    ZoneHour,
    ZoneMinute,
    Offset,
}

/// Of two that start alike, the longer is first.
const CODES: [(Code, &[&str]); 41] = [
    (Code::Era, &["A.D.", "AD", "B.C.", "BC"]),
    (Code::Half, &["A.M.", "AM", "P.M.", "PM"]),
    (Code::Century, &["CC"]),
    (Code::DayName, &["DAY", "DY"]),
    (Code::DayOfYear, &["DDD"]),
    (Code::Day, &["DD"]),
    (Code::DayOfWeek, &["D"]),
    (Code::Fraction(1), &["FF1"]),
    (Code::Fraction(2), &["FF2"]),
    (Code::Fraction(3), &["FF3", "MS"]),
    (Code::Fraction(4), &["FF4"]),
    (Code::Fraction(5), &["FF5"]),
    (Code::Fraction(6), &["FF6", "US"]),
    (Code::Hour, &["HH24"]),
    (Code::Hour12, &["HH12", "HH"]),
    (Code::IsoDayOfYear, &["IDDD"]),
    (Code::IsoDayOfWeek, &["ID"]),
    (Code::IsoWeek, &["IW"]),
    (Code::IsoYear(4), &["IYYY"]),
    (Code::IsoYear(3), &["IYY"]),
    (Code::IsoYear(2), &["IY"]),
    (Code::IsoYear(1), &["I"]),
    (Code::Julian, &["J"]),
    (Code::Minute, &["MI"]),
    (Code::Month, &["MM"]),
    (Code::MonthName, &["MONTH", "MON"]),
    (Code::Offset, &["OF"]),
    (Code::Quarter, &["Q"]),
    (Code::RomanMonth, &["RM"]),
    (Code::SecondOfDay, &["SSSSS", "SSSS"]),
    (Code::Second, &["SS"]),
    (Code::ZoneHour, &["TZH"]),
    (Code::ZoneMinute, &["TZM"]),
    (Code::Zone, &["TZ"]),
    (Code::Week, &["WW"]),
    (Code::WeekOfMonth, &["W"]),
    (Code::YearWithComma, &["Y,YYY"]),
    (Code::Year(4), &["YYYY"]),
    (Code::Year(3), &["YYY"]),
    (Code::Year(2), &["YY"]),
    (Code::Year(1), &["Y"]),
];

const ROMAN: [&str; 12] =
    ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"];

impl Pattern {
    fn write<const ZONED: bool>(&self, moment: Moment<ZONED>) -> Result<Option<String>> {
        match &self.percent {
            Some(percent) if moment.is_finite() => percent.write(Moment(moment.0)).map(Some),
            _ => write::moment(&self.pieces, moment),
        }
    }
}

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(pattern: &str) -> Result<Self> {
        let (text, mut pieces) = (&mut Scanner(pattern), Vec::new());
        while !text.is_done() {
            let unpadded = take(text, "FM", false).is_some();
            let translated = !unpadded && take(text, "TM", false).is_some();
            if take(text, "FX", false).is_some() {
                take(text, "TH", false);
                pieces.push(Piece::Fixed);
            } else if let Some((code, name, case)) = code(text) {
                let ordinal = take(text, "TH", false);
                // Postgres takes `SP`, for a number in words, and ignores it.
                text.0 = text.0.strip_prefix("SP").filter(|_| ordinal.is_none()).unwrap_or(text.0);
                pieces.push(Piece::Field(Spec { code, name, case, unpadded, translated, ordinal }));
            } else if text.one_of("\"").is_some() {
                while let Some(next) = text.one_if(|_| true).filter(|next| *next != '"') {
                    let escaped = text.one_if(|_| next == '\\');
                    pieces.push(Piece::Literal(escaped.unwrap_or(next)));
                }
            } else if let Some(next) = text.one_if(|_| true) {
                let next = text.one_if(|it| next == '\\' && it == '"').unwrap_or(next);
                pieces.push(if is_separator(next) {
                    Piece::Separator(next)
                } else {
                    Piece::Literal(next)
                });
            }
        }
        Ok(Self { pieces: pieces.into(), percent: percent::Percent::new(pattern).map(Rc::new) })
    }
}

fn is_separator(character: char) -> bool {
    character.is_ascii_punctuation() || character.is_ascii_whitespace()
}

fn code(text: &mut Scanner<'_>) -> Option<(Code, &'static str, Case)> {
    CODES.iter().find_map(|&(code, names)| {
        let titled = matches!(code, Code::DayName | Code::MonthName);
        names.iter().find_map(|name| Some((code, *name, take(text, name, titled)?)))
    })
}

/// Takes a name that is in upper or lower case, or in title case if it may be.
fn take(text: &mut Scanner<'_>, name: &str, titled: bool) -> Option<Case> {
    let (found, rest) =
        text.0.split_at_checked(name.len()).filter(|it| it.0.eq_ignore_ascii_case(name))?;
    let case = match found.rfind(|it: char| it.is_ascii_uppercase()) {
        _ if found == name => Case::Upper,
        None => Case::Lower,
        Some(0) if titled => Case::Title,
        Some(_) => return None,
    };
    text.0 = rest;
    Some(case)
}

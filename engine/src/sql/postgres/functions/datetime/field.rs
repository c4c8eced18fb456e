//! The names of the fields and units of time.

use std::{fmt, str::FromStr};

use tablecast_core::{Error, Result};

use super::calendar::{HOUR, MICROSECOND, MILLISECOND, MINUTE, SECOND};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Field {
    Nanosecond,
    Microsecond,
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
    Decade,
    Century,
    Millennium,
    DayOfWeek,
    IsoDayOfWeek,
    DayOfYear,
    IsoYear,
    Julian,
    Epoch,
    Zone,
    ZoneHour,
    ZoneMinute,
}

const NAMES: [(Field, &[&str]); 23] = [
    (Field::Year, &["year", "years", "y", "yr", "yrs"]),
    (Field::Month, &["month", "months", "mon", "mons"]),
    (Field::Day, &["day", "days", "d"]),
    (Field::Hour, &["hour", "hours", "h", "hr", "hrs"]),
    (Field::Minute, &["minute", "minutes", "m", "min", "mins"]),
    (Field::Second, &["second", "seconds", "s", "sec", "secs"]),
    (
        Field::Millisecond,
        &["millisecond", "milliseconds", "ms", "msec", "msecs", "msecond", "mseconds"],
    ),
    (
        Field::Microsecond,
        &["microsecond", "microseconds", "us", "usec", "usecs", "usecond", "useconds"],
    ),
    (Field::Nanosecond, &["nanosecond", "nanoseconds"]),
    (Field::Week, &["week", "weeks", "w"]),
    (Field::Quarter, &["quarter", "quarters", "qtr"]),
    (Field::Decade, &["decade", "decades", "dec", "decs"]),
    (Field::Century, &["century", "centuries", "c", "cent", "cents"]),
    (Field::Millennium, &["millennium", "millenniums", "millennia", "mil", "mils"]),
    (Field::DayOfWeek, &["dow"]),
    (Field::IsoDayOfWeek, &["isodow"]),
    (Field::DayOfYear, &["doy"]),
    (Field::IsoYear, &["isoyear"]),
    (Field::Julian, &["julian", "j", "jd"]),
    (Field::Epoch, &["epoch"]),
    (Field::Zone, &["timezone"]),
    (Field::ZoneHour, &["timezone_hour", "timezone_h"]),
    (Field::ZoneMinute, &["timezone_minute", "timezone_m"]),
];

impl Field {
    pub fn find(name: &str) -> Option<Self> {
        let mut all = NAMES.iter();
        Some(all.find(|(_, names)| names.iter().any(|it| it.eq_ignore_ascii_case(name)))?.0)
    }

    /// Its nanoseconds, if it is a unit of the clock.
    pub fn length(self) -> Option<i64> {
        match self {
            Self::Nanosecond => Some(1),
            Self::Microsecond => Some(MICROSECOND),
            Self::Millisecond => Some(MILLISECOND),
            Self::Second => Some(SECOND),
            Self::Minute => Some(MINUTE),
            Self::Hour => Some(HOUR),
            _ => None,
        }
    }

    /// Its months, if it is made of them.
    pub fn months(self) -> Option<i64> {
        match self {
            Self::Month => Some(1),
            Self::Quarter => Some(3),
            Self::Year => Some(12),
            Self::Decade => Some(120),
            Self::Century => Some(1200),
            Self::Millennium => Some(12_000),
            _ => None,
        }
    }
}

impl FromStr for Field {
    type Err = Error;

    /// DataFusion leaves the quotes on the field of `extract('year' from …)`.
    fn from_str(name: &str) -> Result<Self> {
        Self::find(name.trim_matches(['\'', '"'])).ok_or_else(|| {
            Error::data(format!("`{name}` is not a field of a date or a time"))
                .hint("use one such as `year`, `month`, `day` or `hour`")
        })
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        NAMES.iter().filter(|it| it.0 == *self).try_for_each(|(_, names)| f.write_str(names[0]))
    }
}

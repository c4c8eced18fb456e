//! Writes values as Postgres does with its default styles, and as it does in JSON.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;
use tablecast_core::{
    Result,
    arrow::{array::ArrayRef, datatypes::DataType},
};

use crate::sql::postgres::{
    functions::{
        Input, Output, cast,
        datetime::{
            calendar::{Civil, HOUR, MINUTE, SECOND, signed_year},
            values::{Date, Instant, Interval, Moment, Time, TimeWithZone, div_rem},
        },
    },
    types::{Kind, Type},
};

/// The text that `to_json` gives these values, without its quotes.
pub(crate) fn json_text(array: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    let zone = match ty.kind {
        Kind::Timestamp => "",
        Kind::Instant => "+00:00",
        _ => return cast(array, ty, &Kind::Text.into()),
    };
    let read = Instant::nullable_reader(array)?;
    let text = |it: Instant| fmt::from_fn(|f| write_moment(f, it, 'T', zone)).to_string();
    let texts = (0..array.len()).map(|row| read(row).map(|it| it.map(text)));
    String::array(texts.try_collect()?, &DataType::Utf8)
}

/// Seconds east of UTC as a column holds them, with the minutes even if there are none.
pub(in super::super) struct PaddedOffset(pub i32);

impl Display for PaddedOffset {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (sign, seconds) = (if self.0 < 0 { '-' } else { '+' }, self.0.abs());
        write!(f, "{sign}{:02}:{:02}", seconds / 3600, seconds / 60 % 60)?;
        if seconds % 60 != 0 {
            write!(f, ":{:02}", seconds % 60)?;
        }
        Ok(())
    }
}

impl Display for Date {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.days() {
            Some(days) => write_day(f, days, format_args!("")),
            None => write_infinity(f, self.0 > 0),
        }
    }
}

impl Display for Time {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_clock(f, self.0.into())
    }
}

impl Display for TimeWithZone {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.offset % 3600 {
            0 => write!(f, "{}{:+03}", self.time, self.offset / 3600),
            _ => write!(f, "{}{}", self.time, PaddedOffset(self.offset)),
        }
    }
}

impl<const ZONED: bool> Display for Moment<ZONED> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_moment(f, Moment(self.0), ' ', if ZONED { "+00" } else { "" })
    }
}

/// A part that follows a negative one shows its sign: `-1 days +02:00:00`.
impl Display for Interval {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let parts = [(self.months / 12, "year"), (self.months % 12, "mon"), (self.days, "day")];
        let (mut space, mut plus) = ("", "");
        for (count, unit) in parts.into_iter().filter(|(count, _)| *count != 0) {
            let sign = if count < 0 { "" } else { plus };
            write!(f, "{space}{sign}{count} {unit}{}", if count == 1 { "" } else { "s" })?;
            (space, plus) = (" ", if count < 0 { "+" } else { "" });
        }
        if self.nanos != 0 || space.is_empty() {
            write!(f, "{space}{}", if self.nanos < 0 { "-" } else { plus })?;
            write_clock(f, self.nanos.abs())?;
        }
        Ok(())
    }
}

fn write_infinity(f: &mut Formatter<'_>, positive: bool) -> fmt::Result {
    f.write_str(if positive { "infinity" } else { "-infinity" })
}

fn write_moment(f: &mut Formatter<'_>, it: Instant, separator: char, zone: &str) -> fmt::Result {
    match it.split() {
        Some((days, time)) => write_day(f, days, format_args!("{separator}{time}{zone}")),
        None => write_infinity(f, it.0 > 0),
    }
}

/// The time of day goes between the date and its era.
fn write_day(f: &mut Formatter<'_>, days: i64, time: fmt::Arguments<'_>) -> fmt::Result {
    let civil @ Civil { year, month, day } = Civil::from_days(days);
    let (year, era) = (signed_year(year).abs(), if civil.is_bc() { " BC" } else { "" });
    write!(f, "{year:04}-{month:02}-{day:02}{time}{era}")
}

fn write_clock(f: &mut Formatter<'_>, nanos: i128) -> fmt::Result {
    let (hours, rest) = div_rem(nanos, HOUR);
    write!(f, "{hours:02}:{:02}:{:02}", rest / MINUTE, rest % MINUTE / SECOND)?;
    let (mut fraction, mut width) = (rest % SECOND, 9);
    if fraction == 0 {
        return Ok(());
    }
    while fraction % 10 == 0 {
        (fraction, width) = (fraction / 10, width - 1);
    }
    write!(f, ".{fraction:0width$}")
}

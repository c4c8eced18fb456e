//! Time zones: their names, and their offsets at any moment.

use std::str::FromStr;

use chrono::{DateTime, Offset, TimeZone};
use chrono_tz::{TZ_VARIANTS, Tz};
use tablecast_core::{Error, Result};

use super::{
    calendar::{Civil, DAY, SECOND, weekday},
    values::{
        Instant, Interval, Moment, Time, TimeWithZone, Timestamp, div_rem, nanos, out_of_range,
    },
};
use crate::sql::postgres::functions::{Overload, function};

/// The common abbreviations, by their minutes east of UTC. Postgres looks at these before it looks
/// at names, so its `CET` has no summer time.
const ABBREVIATIONS: [(i32, &[&str]); 24] = [
    (0, &["UTC", "Z", "GMT", "UCT", "UT", "WET", "ZULU"]),
    (60, &["BST", "CET", "MET", "MEZ", "WAT"]),
    (120, &["CEST", "EET", "IST", "MEST", "MESZ", "SAST"]),
    (180, &["EAT", "EEST", "IDT"]),
    (300, &["PKT"]),
    (420, &["ICT"]),
    (480, &["AWST", "HKT", "MYT", "PHT"]),
    (540, &["JST", "KST"]),
    (570, &["ACST"]),
    (600, &["AEST"]),
    (630, &["ACDT"]),
    (660, &["AEDT"]),
    (720, &["NZST"]),
    (780, &["NZDT"]),
    (-150, &["NDT"]),
    (-180, &["ADT", "BRT"]),
    (-210, &["NST"]),
    (-240, &["AST", "EDT"]),
    (-300, &["CDT", "EST"]),
    (-360, &["CST", "MDT"]),
    (-420, &["MST", "PDT"]),
    (-480, &["AKDT", "PST"]),
    (-540, &["AKST"]),
    (-600, &["HST"]),
];

pub(super) fn overloads() -> Vec<Overload> {
    vec![
        function!("timezone", |zone: Zone, it: Instant| -> Timestamp { zone.local(it)? }),
        function!("timezone", |zone: Zone, it: Timestamp| -> Instant { zone.instant(it)? }),
        function!("timezone", |zone: Zone, it: TimeWithZone| -> TimeWithZone { zone.time(it)? }),
        function!("timezone", |east: Interval, it: Instant| -> Timestamp {
            Zone::east(east)?.local(it)?
        }),
        function!("timezone", |east: Interval, it: Timestamp| -> Instant {
            Zone::east(east)?.instant(it)?
        }),
        function!("timezone", |east: Interval, it: TimeWithZone| -> TimeWithZone {
            Zone::east(east)?.time(it)?
        }),
    ]
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Zone {
    /// In seconds east of UTC.
    Fixed(i32),
    Named(Tz),
}

impl Zone {
    pub const UTC: Self = Self::Fixed(0);

    /// The zone with this abbreviation or name, in any case.
    pub fn find(name: &str) -> Option<Self> {
        let is = |known: &str| known.eq_ignore_ascii_case(name);
        let abbreviated = ABBREVIATIONS.iter().find(|(_, names)| names.iter().copied().any(is));
        if let Some((minutes, _)) = abbreviated {
            return Some(Self::Fixed(minutes * 60));
        }
        let named =
            name.parse().ok().or_else(|| TZ_VARIANTS.iter().copied().find(|it| is(it.name())));
        named.map(Self::Named).or_else(|| Self::posix(name))
    }

    /// An offset such as `UTC+2` or `+02:00`, which as the name of a zone counts westward.
    fn posix(name: &str) -> Option<Self> {
        let offset = match name.split_at_checked(3) {
            Some((base, rest)) if ["UTC", "GMT"].iter().any(|it| it.eq_ignore_ascii_case(base)) => {
                rest
            }
            _ => name,
        };
        let seconds = clock_seconds(offset.strip_prefix(['+', '-']).unwrap_or(offset))?;
        Some(Self::Fixed(if offset.starts_with('-') { seconds } else { -seconds }))
    }

    /// An offset such as `+2`, `+0230` or `-02:30:15`, which counts eastward.
    pub fn iso(offset: &str) -> Option<Self> {
        let digits = offset.strip_prefix(['+', '-'])?;
        let seconds = if matches!(digits.len(), 3 | 4) && !digits.contains(':') {
            let (hours, minutes) = digits.split_at_checked(digits.len() - 2)?;
            below(hours, 16)? * 3600 + below(minutes, 60)? * 60
        } else {
            clock_seconds(digits)?
        };
        Some(Self::Fixed(if offset.starts_with('-') { -seconds } else { seconds }))
    }

    fn east(offset: Interval) -> Result<Self> {
        let fits = offset.months == 0 && offset.days == 0 && offset.nanos.abs() <= DAY.into();
        fits.then(|| Self::Fixed((offset.nanos / i128::from(SECOND)) as i32))
            .ok_or_else(|| Error::data(format!("{offset} is not the offset of a time zone")))
    }

    /// Its seconds east of UTC at a finite instant.
    pub fn offset_at(self, instant: i128) -> i32 {
        match self {
            Self::Fixed(offset) => offset,
            Self::Named(zone) => {
                let (days, time) = div_rem(instant, DAY);
                let seconds = tabulated(days as i64) * (DAY / SECOND) + time / SECOND;
                let utc = DateTime::from_timestamp(seconds, 0).unwrap_or_default().naive_utc();
                zone.offset_from_utc_datetime(&utc).fix().local_minus_utc()
            }
        }
    }

    /// Its offset when its clocks show this. A time that they skip has the offset from before the
    /// change, and one that they show twice has the offset from after it.
    pub fn offset_of_local(self, local: i128) -> i32 {
        let after = self.offset_at(local + i128::from(DAY));
        if self.offset_at(local - nanos(after.into(), SECOND)) == after {
            return after;
        }
        self.offset_at(local - i128::from(DAY))
    }

    /// What its clocks show at an instant.
    pub fn local(self, instant: Instant) -> Result<Timestamp> {
        shifted(instant, || self.offset_at(instant.0))
    }

    /// The instant at which its clocks show this.
    pub fn instant(self, local: Timestamp) -> Result<Instant> {
        shifted(local, || -self.offset_of_local(local.0))
    }

    fn time(self, time: TimeWithZone) -> Result<TimeWithZone> {
        let Self::Fixed(offset) = self else {
            return Err(Error::data(format!("{time} has no date, so a zone's offset isn't known"))
                .hint("add a date to it, or give the zone as an interval"));
        };
        let local = i128::from(time.in_utc()) + nanos(offset.into(), SECOND);
        Ok(TimeWithZone { time: Time::wrapping(local), offset })
    }
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::find(name).ok_or_else(|| {
            Error::data(format!("`{name}` is not a known time zone"))
                .hint("use a name such as `Europe/Berlin`")
        })
    }
}

fn shifted<const FROM: bool, const TO: bool>(
    moment: Moment<FROM>,
    seconds: impl Fn() -> i32,
) -> Result<Moment<TO>> {
    if !moment.is_finite() {
        return Ok(Moment(moment.0));
    }
    Moment::new(moment.0 + nanos(seconds().into(), SECOND))
        .ok_or_else(|| out_of_range(format_args!("{moment} in another zone")))
}

/// A day that chrono-tz's tables cover, on which every zone has the same offsets as on this one.
///
/// The tables end with 2099, and from 2088 they have only rules that go on for ever, such as "the
/// last Sunday in March". None of those falls before March, so a later year changes its clocks just
/// as one of these does whose 1 March is on the same weekday.
fn tabulated(days: i64) -> i64 {
    const FIRST: i64 = Civil::first_of(1000, 1).days();
    const END: i64 = Civil::first_of(2100, 1).days();
    if days < END {
        return days.max(FIRST);
    }
    let march = |year| Civil::first_of(year, 3).days();
    let ours = march(Civil::from_days(days).year);
    let like = (2088..2100).map(march).find(|it| weekday(*it) == weekday(ours));
    like.map_or(days, |like| like + days - ours)
}

/// The seconds in `H`, `H:M` or `H:M:S`.
fn clock_seconds(text: &str) -> Option<i32> {
    let mut fields = text.splitn(3, ':');
    let mut next = |limit| fields.next().map_or(Some(0), |digits| below(digits, limit));
    Some(next(16)? * 3600 + next(60)? * 60 + next(60)?)
}

fn below(digits: &str, limit: i32) -> Option<i32> {
    let plain = digits.len() <= 2 && digits.bytes().all(|it| it.is_ascii_digit());
    digits.parse().ok().filter(|number| plain && *number < limit)
}

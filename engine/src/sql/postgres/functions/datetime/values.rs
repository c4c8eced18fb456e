//! Dates, times, timestamps and intervals, and the ranges that Postgres gives them.

use std::{cmp::Ordering, fmt};

use tablecast_core::{Error, INFINITE_DATE, Result};

use super::calendar::{Civil, DAY, JULIAN_EPOCH, MICROSECOND, SECOND};

/// Days since 1970.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Date(pub i32);

/// Nanoseconds since midnight, up to a whole day.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Time(pub i64);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct TimeWithZone {
    pub time: Time,
    /// In seconds east of UTC.
    pub offset: i32,
}

/// Nanoseconds since 1970. The session's zone is UTC, so the two kinds differ in little but name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment<const ZONED: bool>(pub i128);

pub(super) type Timestamp = Moment<false>;
pub(super) type Instant = Moment<true>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Interval {
    pub months: i32,
    pub days: i32,
    pub nanos: i128,
}

pub(super) fn out_of_range(value: impl fmt::Display) -> Error {
    Error::data(format!("{value} is out of range"))
}

/// The nanoseconds in this many of a unit.
pub(super) const fn nanos(count: i64, unit: i64) -> i128 {
    count as i128 * unit as i128
}

/// Divides, rounding down. Most counts fit in 64 bits, where that is several times quicker.
#[inline]
pub(super) fn div_rem(nanos: i128, unit: i64) -> (i128, i64) {
    match i64::try_from(nanos) {
        Ok(short) => (short.div_euclid(unit).into(), short.rem_euclid(unit)),
        Err(_) => (nanos.div_euclid(unit.into()), nanos.rem_euclid(unit.into()) as i64),
    }
}

/// The nearest count of a unit. A half goes up if the value is past `origin`, and down if not.
#[inline]
pub(super) fn rounded(nanos: i128, unit: i64, origin: i128) -> i128 {
    let (count, rest) = div_rem(nanos, unit);
    count + i128::from(2 * rest + i64::from(nanos >= origin) > unit)
}

/// The nanoseconds in a count of microseconds, once that is rounded.
pub(super) fn whole_micros(micros: f64) -> Option<i128> {
    (micros.abs() < i64::MAX as f64).then(|| nanos(micros.round_ties_even() as i64, MICROSECOND))
}

impl Date {
    pub const INFINITY: Self = Self(INFINITE_DATE);
    pub const NEG_INFINITY: Self = Self(-INFINITE_DATE);

    pub fn new(days: i64) -> Option<Self> {
        const END: i64 = Civil::first_of(5_874_898, 1).days();
        (-JULIAN_EPOCH..END).contains(&days).then_some(Self(days as i32))
    }

    /// Its days, if it is finite.
    pub fn days(self) -> Option<i64> {
        (self.0.saturating_abs() != INFINITE_DATE).then_some(self.0.into())
    }

    /// Its first moment, even if that is past the last timestamp.
    pub fn start<const ZONED: bool>(self) -> Moment<ZONED> {
        self.days().map_or(Moment::infinity(self.0 > 0), |days| Moment(nanos(days, DAY)))
    }

    /// The moment that is this long after its start.
    pub fn at<const ZONED: bool>(self, time: i64) -> Result<Moment<ZONED>> {
        let Some(days) = self.days() else { return Ok(self.start()) };
        Moment::new(nanos(days, DAY) + i128::from(time))
            .ok_or_else(|| out_of_range(format_args!("a timestamp on {self}")))
    }
}

impl Time {
    /// The time that a clock shows this long after some midnight.
    pub fn wrapping(nanos: i128) -> Self {
        Self(div_rem(nanos, DAY).1)
    }

    /// The time with these fields. Postgres allows `24:00`, and a leap second.
    pub fn new(hour: i64, minute: i64, nanos: i64) -> Option<Self> {
        let fit = (0..=24).contains(&hour)
            && (0..60).contains(&minute)
            && (0..61 * SECOND).contains(&nanos);
        fit.then(|| Self((hour * 60 + minute) * 60 * SECOND + nanos)).filter(|it| it.0 <= DAY)
    }
}

impl TimeWithZone {
    /// The time in UTC, which may be before midnight or after the next.
    pub fn in_utc(self) -> i64 {
        self.time.0 - i64::from(self.offset) * SECOND
    }
}

/// The same moment in two zones is two values, of which the eastern is the lesser.
impl Ord for TimeWithZone {
    fn cmp(&self, other: &Self) -> Ordering {
        self.in_utc().cmp(&other.in_utc()).then(other.offset.cmp(&self.offset))
    }
}

impl PartialOrd for TimeWithZone {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<const ZONED: bool> Moment<ZONED> {
    /// The greatest number that the wide carrier holds.
    const INFINITE: i128 = 10_i128.pow(38) - 1;

    /// The start of 2000. Postgres counts from there, which shows in how it rounds.
    pub const ORIGIN: i128 = nanos(Civil::first_of(2000, 1).days(), DAY);

    pub fn new(since_1970: i128) -> Option<Self> {
        const START: i128 = nanos(-JULIAN_EPOCH, DAY);
        const END: i128 = nanos(Civil::first_of(294_277, 1).days(), DAY);
        (START..END).contains(&since_1970).then_some(Self(since_1970))
    }

    pub fn infinity(positive: bool) -> Self {
        Self(if positive { Self::INFINITE } else { -Self::INFINITE })
    }

    pub fn is_finite(self) -> bool {
        self.0.unsigned_abs() < Self::INFINITE.unsigned_abs()
    }

    /// Its days since 1970 and its time of day, if it is finite.
    pub fn split(self) -> Option<(i64, Time)> {
        self.is_finite().then(|| {
            let (days, time) = div_rem(self.0, DAY);
            (days as i64, Time(time))
        })
    }

    pub fn date(self) -> Result<Date> {
        match self.split() {
            Some((days, _)) => Date::new(days).ok_or_else(|| out_of_range(self)),
            None => Ok(if self.0 > 0 { Date::INFINITY } else { Date::NEG_INFINITY }),
        }
    }
}

impl Interval {
    pub fn new(months: i128, days: i128, nanos: i128) -> Option<Self> {
        const LIMIT: i128 = (MICROSECOND as i128) << 63;
        let (months, days) = (months.try_into().ok()?, days.try_into().ok()?);
        (-LIMIT..LIMIT).contains(&nanos).then_some(Self { months, days, nanos })
    }

    /// A length of time as whole days and the rest.
    pub fn elapsed(length: i128) -> Option<Self> {
        let (days, rest) = div_rem(length.abs(), DAY);
        Self::new(0, days * length.signum(), i128::from(rest) * length.signum())
    }

    /// Its months, days and nanoseconds, with room to compute.
    pub fn parts(self) -> (i128, i128, i128) {
        (self.months.into(), self.days.into(), self.nanos)
    }

    /// Its length if a month has 30 days, by which intervals are compared.
    pub fn span(self) -> i128 {
        nanos(i64::from(self.months) * 30 + i64::from(self.days), DAY) + self.nanos
    }
}

impl From<Time> for Interval {
    fn from(time: Time) -> Self {
        Self { nanos: time.0.into(), ..Self::default() }
    }
}

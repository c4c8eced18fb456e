//! The Gregorian calendar, for any year, and the lengths of its units in nanoseconds.

pub(super) const MICROSECOND: i64 = 1_000;
pub(super) const MILLISECOND: i64 = 1_000_000;
pub(super) const SECOND: i64 = 1_000_000_000;
pub(super) const MINUTE: i64 = 60 * SECOND;
pub(super) const HOUR: i64 = 60 * MINUTE;
pub(super) const DAY: i64 = 24 * HOUR;

/// The Julian day of 1 January 1970, from which days are counted here.
pub(super) const JULIAN_EPOCH: i64 = 2_440_588;

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

pub(super) const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

const DAYS_IN_400_YEARS: i64 = 146_097;

/// The days from 1 March of the year 0 to 1970.
const DAYS_TO_EPOCH: i64 = 719_468;

/// A day as a calendar names it. The year 0 is 1 BC.
///
/// To count days, a year is taken to start in March, so that a leap day comes last. Its months then
/// have 31, 30, 31, 30 and 31 days over and over, which is 153 in every five: August, five months
/// in, starts on day 153.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Civil {
    pub year: i64,
    pub month: i64,
    pub day: i64,
}

impl Civil {
    /// This day, if the calendar has it.
    pub fn new(year: i64, month: i64, day: i64) -> Option<Self> {
        let real = i32::try_from(year).is_ok()
            && (1..=12).contains(&month)
            && (1..=days_in_month(year, month)).contains(&day);
        real.then_some(Self { year, month, day })
    }

    pub const fn first_of(year: i64, month: i64) -> Self {
        Self { year, month, day: 1 }
    }

    pub fn from_days(days: i64) -> Self {
        let days = days + DAYS_TO_EPOCH;
        let (cycles, days) =
            (days.div_euclid(DAYS_IN_400_YEARS), days.rem_euclid(DAYS_IN_400_YEARS));
        let years = (days - days / 1460 + days / 36_524 - days / 146_096) / 365;
        let days = days - (365 * years + years / 4 - years / 100);
        let months = (5 * days + 2) / 153;
        Self {
            year: cycles * 400 + years + i64::from(months >= 10),
            month: (months + 2) % 12 + 1,
            day: days - (153 * months + 2) / 5 + 1,
        }
    }

    pub const fn days(self) -> i64 {
        let years = if self.month <= 2 { self.year - 1 } else { self.year };
        let leap_days = years.div_euclid(4) - years.div_euclid(100) + years.div_euclid(400);
        let in_year = (153 * ((self.month + 9) % 12) + 2) / 5 + self.day - 1;
        365 * years + leap_days + in_year - DAYS_TO_EPOCH
    }

    /// The same day of another month, or that month's last.
    pub fn plus_months(self, months: i64) -> Self {
        let months = self.months() + months;
        let (year, month) = (months.div_euclid(12), months.rem_euclid(12) + 1);
        Self { year, month, day: self.day.min(days_in_month(year, month)) }
    }

    /// The whole months since the year 0 began.
    pub fn months(self) -> i64 {
        self.year * 12 + self.month - 1
    }

    pub fn day_of_year(self) -> i64 {
        self.days() - Self::first_of(self.year, 1).days() + 1
    }

    pub fn is_bc(self) -> bool {
        self.year <= 0
    }
}

pub(super) fn days_in_month(year: i64, month: i64) -> i64 {
    match month {
        2 => 28 + i64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// A year as people count it, with no year 0: 1 BC is -1.
pub(super) fn signed_year(year: i64) -> i64 {
    if year > 0 { year } else { year - 1 }
}

/// Which century or millennium a year is in, by the years that one has.
pub(super) fn period(year: i64, length: i64) -> i64 {
    signed_year((year - 1).div_euclid(length) + 1)
}

/// From 1 for Monday to 7 for Sunday.
pub(super) fn weekday(days: i64) -> i64 {
    (days + 3).rem_euclid(7) + 1
}

/// The ISO year and week of a day, which are those of its week's Thursday.
pub(super) fn iso_week(days: i64) -> (i64, i64) {
    let thursday = Civil::from_days(days + 4 - weekday(days));
    (thursday.year, (thursday.day_of_year() - 1) / 7 + 1)
}

/// The Monday on which an ISO year starts.
pub(super) fn iso_year_start(year: i64) -> i64 {
    let fourth = Civil { year, month: 1, day: 4 }.days();
    fourth + 1 - weekday(fourth)
}

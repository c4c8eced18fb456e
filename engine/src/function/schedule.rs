//! What starts a function from outside, and when it next does.

use std::{fmt, ops::Range, time::Duration};

use chrono::{DateTime, SubsecRound, Utc};
use chrono_tz::Tz;
use croner::Cron;
use tablecast_core::{Error, Result, internal::nearest};

const PERIODS: Range<Duration> = Duration::from_millis(1)..Duration::from_hours(24 * 366 * 100);

/// A schedule, as it was declared.
#[derive(Debug, Clone, Default)]
pub(crate) struct Schedule {
    pub every: Option<Duration>,
    pub start: Option<DateTime<Utc>>,
    pub cron: Option<String>,
    pub time_zone: Option<String>,
    pub watch: Option<Duration>,
}

impl Schedule {
    /// Its ticks, if it has any.
    pub fn timer(&self) -> Result<Option<Timer>> {
        self.watch.map(period).transpose()?;
        let refuse =
            |message: &str| Err(Error::config(message).hint("remove one, or add the other"));
        match (self.every, &self.cron) {
            (Some(_), Some(_)) => {
                Err(Error::config("it has both `every` and `cron`").hint("remove one"))
            }
            (_, None) if self.time_zone.is_some() => refuse("it has a `time_zone` and no `cron`"),
            (None, _) if self.start.is_some() => refuse("it has a `start` and no period"),
            (Some(every), None) => {
                let start = self.start.map(|start| start.trunc_subsecs(6));
                Ok(Some(Timer::Every(Grid { period: period(every)?, start })))
            }
            (None, Some(cron)) => {
                let zone = self.time_zone.as_deref().map_or(Ok(Tz::UTC), zone)?;
                Ok(Some(Timer::Cron(Box::new(pattern(cron)?), zone)))
            }
            (None, None) => Ok(None),
        }
    }
}

/// A period in microseconds.
fn period(period: Duration) -> Result<i64> {
    if !PERIODS.contains(&period) || !period.subsec_nanos().is_multiple_of(1000) {
        return Err(Error::config(format!("a period can't be {period:?}"))
            .hint("give whole microseconds, from 1 ms up to 100 years"));
    }
    Ok(period.as_micros().try_into()?)
}

fn pattern(text: &str) -> Result<Cron> {
    let parsed = text
        .parse::<Cron>()
        .and_then(|cron| cron.find_next_occurrence(&DateTime::UNIX_EPOCH, true).map(|_| cron));
    parsed.map_err(|error| {
        Error::config(format!("`{text}` is not a cron pattern that ever fires: {error}"))
            .hint("give the minute, hour, day, month and weekday, as in `30 6 * * MON-FRI`")
    })
}

fn zone(name: &str) -> Result<Tz> {
    name.parse().map_err(|_| {
        let near = nearest(name, chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name()));
        Error::config(format!("there is no time zone `{name}`")).hint(match near {
            Some(near) => format!("did you mean `{near}`?"),
            None => "give its IANA name, such as `Europe/Madrid`".into(),
        })
    })
}

/// The ticks of a schedule.
#[derive(Debug, Clone)]
pub(crate) enum Timer {
    Every(Grid),
    Cron(Box<Cron>, Tz),
}

impl Timer {
    /// The first tick after `time`.
    pub fn after(&self, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        match self {
            Self::Every(grid) => grid.time(grid.latest(time) + 1),
            Self::Cron(cron, zone) => {
                let local = time.trunc_subsecs(0).with_timezone(zone);
                cron.find_next_occurrence(&local, false).ok().map(|tick| tick.to_utc())
            }
        }
    }

    /// The first tick of a function that has never run, for a server that starts at `time`.
    pub fn first(&self, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        match self {
            Self::Every(grid) => grid.start.or(Some(time)),
            Self::Cron(..) => self.after(time),
        }
    }
}

impl fmt::Display for Timer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Every(grid) => {
                let period = Duration::from_micros(grid.period.cast_unsigned());
                write!(f, "every {}", humantime::format_duration(period))
            }
            Self::Cron(cron, zone) => write!(f, "cron {cron} ({zone})"),
        }
    }
}

/// Times that are exactly a period apart, numbered from 0 at the start, or else at 1970.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Grid {
    period: i64,
    pub start: Option<DateTime<Utc>>,
}

impl Grid {
    /// The number of the last tick at or before `time`, which is -1 before the first.
    pub fn latest(self, time: DateTime<Utc>) -> i64 {
        (time.timestamp_micros() - self.micros(0)).div_euclid(self.period).max(-1)
    }

    /// A tick's time, in microseconds since 1970.
    pub fn micros(self, tick: i64) -> i64 {
        self.start.map_or(0, |start| start.timestamp_micros()) + tick * self.period
    }

    fn time(self, tick: i64) -> Option<DateTime<Utc>> {
        DateTime::from_timestamp_micros(self.micros(tick))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cron_fires_once_a_day_across_both_changes_of_the_clocks() {
        let schedule = Schedule {
            cron: Some("30 2 * * *".into()),
            time_zone: Some("Europe/Madrid".into()),
            ..Schedule::default()
        };
        let timer = schedule.timer().unwrap().unwrap();
        let ticks = |from: &str| {
            let first = timer.after(from.parse().unwrap());
            let all = std::iter::successors(first, |tick| timer.after(*tick));
            all.take(3).map(|tick| tick.format("%d %H:%M").to_string()).collect::<Vec<_>>()
        };
        // 02:30 is skipped on 29 March, and comes twice on 25 October.
        assert_eq!(ticks("2026-03-28T00:00:00Z"), ["28 01:30", "29 01:00", "30 00:30"]);
        assert_eq!(ticks("2026-10-24T00:00:00Z"), ["24 00:30", "25 00:30", "26 01:30"]);
    }
}

//! Builds dates, times, timestamps and intervals from numbers.

use tablecast_core::{Error, Result};

use super::{
    calendar::{Civil, HOUR, MINUTE, SECOND},
    values::{Date, Instant, Interval, Moment, Time, Timestamp, nanos, out_of_range, whole_micros},
    zone::Zone,
};
use crate::sql::postgres::functions::{Overload, function, math::Numeric};

pub(super) fn overloads() -> Vec<Overload> {
    vec![
        function!("make_date", |year: i64, month: i64, day: i64| -> Date {
            date(year, month, day)?
        }),
        function!("make_time", |hour: i64, min: i64, sec: f64| -> Time { time(hour, min, sec)? }),
        function!("make_timestamp", |y: i64,
                                     m: i64,
                                     d: i64,
                                     hour: i64,
                                     min: i64,
                                     sec: f64|
         -> Timestamp {
            date(y, m, d)?.at(time(hour, min, sec)?.0)?
        }),
        function!("make_timestamptz", |y: i64,
                                       m: i64,
                                       d: i64,
                                       hour: i64,
                                       min: i64,
                                       sec: f64|
         -> Instant {
            date(y, m, d)?.at(time(hour, min, sec)?.0)?
        }),
        function!("make_timestamptz", |y: i64,
                                       m: i64,
                                       d: i64,
                                       hour: i64,
                                       min: i64,
                                       sec: f64,
                                       zone: &str|
         -> Instant {
            offset_or_zone(zone)?.instant(date(y, m, d)?.at(time(hour, min, sec)?.0)?)?
        }),
        function!("make_interval", |y: i64,
                                    m: i64,
                                    w: i64,
                                    d: i64,
                                    hours: i64,
                                    mins: i64,
                                    secs: f64|
         -> Interval {
            let (months, days) = (nanos(y, 12) + i128::from(m), nanos(w, 7) + i128::from(d));
            let time =
                whole_micros(secs * 1e6).map(|it| it + nanos(hours, HOUR) + nanos(mins, MINUTE));
            time.and_then(|time| Interval::new(months, days, time))
                .ok_or_else(|| out_of_range("the result of `make_interval`"))?
        }),
        function!("interval of", |months: Numeric, days: Numeric, nanos: Numeric| -> Interval {
            let whole = |sum: Numeric| sum.to_string().parse().ok();
            let parts = whole(months).zip(whole(days)).zip(whole(nanos));
            parts
                .and_then(|((months, days), nanos)| Interval::new(months, days, nanos))
                .ok_or_else(|| out_of_range("a sum of intervals"))?
        }),
        // Postgres takes only a number, and DataFusion also the text of a timestamp.
        function!("to_timestamp", |text: &str| -> Instant {
            text.trim_ascii().parse().map_or_else(|_| text.parse(), from_epoch)?
        }),
        function!("to_timestamp", |seconds: f64| -> Instant { from_epoch(seconds)? }),
    ]
}

/// A negative year is BC.
fn date(year: i64, month: i64, day: i64) -> Result<Date> {
    let civil = Civil::new(year + i64::from(year < 0), month, day).filter(|_| year != 0);
    civil
        .and_then(|civil| Date::new(civil.days()))
        .ok_or_else(|| Error::data(format!("there is no date {year}-{month:02}-{day:02}")))
}

fn time(hour: i64, minute: i64, second: f64) -> Result<Time> {
    let nanos = whole_micros(second * 1e6).filter(|it| (0..=MINUTE.into()).contains(it));
    nanos
        .and_then(|nanos| Time::new(hour, minute, nanos as i64))
        .ok_or_else(|| Error::data(format!("there is no time {hour:02}:{minute:02}:{second:02}")))
}

/// Here alone, an offset that is given as a zone counts eastward.
fn offset_or_zone(zone: &str) -> Result<Zone> {
    if zone.starts_with(|it: char| it.is_ascii_alphabetic()) {
        return zone.parse();
    }
    Zone::iso(zone).ok_or_else(|| {
        Error::data(format!("`{zone}` is not the offset of a time zone"))
            .hint("write it like `+02:00`")
    })
}

fn from_epoch(seconds: f64) -> Result<Instant> {
    if seconds.is_infinite() {
        return Ok(Moment::infinity(seconds > 0.0));
    }
    let origin = (Instant::ORIGIN / i128::from(SECOND)) as f64;
    whole_micros((seconds - origin) * 1e6)
        .and_then(|nanos| Moment::new(Instant::ORIGIN + nanos))
        .ok_or_else(|| out_of_range(format_args!("a timestamp {seconds:e} seconds from 1970")))
}

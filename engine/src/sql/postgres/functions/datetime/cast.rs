//! Casts among dates, times, timestamps, intervals and text, and their keys.

use std::{fmt::Display, str::FromStr};

use tablecast_core::Error;

use super::values::{Date, Instant, Interval, Moment, Time, TimeWithZone, Timestamp};
use crate::sql::postgres::functions::{Input, Output, Overload, function};

pub(super) fn overloads() -> Vec<Overload> {
    let mut all = vec![
        function!("cast", |it: Timestamp| -> Instant { Moment(it.0) }),
        function!("cast", |it: Instant| -> Timestamp { Moment(it.0) }),
        function!("cast", |it: Instant| -> Option<TimeWithZone> {
            it.split().map(|(_, time)| TimeWithZone { time, offset: 0 })
        }),
        function!("cast", |time: Time| -> TimeWithZone { TimeWithZone { time, offset: 0 } }),
        function!("cast", |it: TimeWithZone| -> Time { it.time }),
        function!("cast", |time: Time| -> Interval { time.into() }),
        function!("cast", |it: Interval| -> Time { Time::wrapping(it.nanos) }),
        function!("rounded time", |it: Time, decimals: i64| -> Time {
            let step = 10_i64.pow(9 - decimals.clamp(0, 9) as u32);
            Time((it.0 + step / 2) / step * step)
        }),
        function!("key", |it: Interval| -> Vec<u8> { ordered(it.span()) }),
        function!("key", |it: TimeWithZone| -> Vec<u8> {
            ordered((i128::from(it.in_utc()) << 32) - i128::from(it.offset))
        }),
    ];
    all.extend([of_moment::<false>(), of_moment::<true>()].into_iter().flatten());
    let common = [
        of_any::<Date>(),
        of_any::<Time>(),
        of_any::<TimeWithZone>(),
        of_any::<Timestamp>(),
        of_any::<Instant>(),
        of_any::<Interval>(),
    ];
    all.extend(common.into_iter().flatten());
    all
}

fn of_any<T: for<'a> Input<'a> + Output + Display + FromStr<Err = Error>>() -> [Overload; 3] {
    [
        function!("cast", |value: T| -> T { value }),
        function!("cast", |value: T| -> String { value.to_string() }),
        function!("cast", |text: &str| -> T { text.parse()? }),
    ]
}

fn of_moment<const ZONED: bool>() -> [Overload; 3] {
    [
        function!("cast", |date: Date| -> Moment<ZONED> { date.at(0)? }),
        function!("cast", |it: Moment<ZONED>| -> Date { it.date()? }),
        function!("cast", |it: Moment<ZONED>| -> Option<Time> { it.split().map(|it| it.1) }),
    ]
}

/// Bytes that sort as the number does.
fn ordered(number: i128) -> Vec<u8> {
    (number ^ i128::MIN).to_be_bytes().to_vec()
}

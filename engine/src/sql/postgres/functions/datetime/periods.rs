//! Periods from a start to an end: whether two overlap, and the steps through one.

use std::cmp::Ordering;

use tablecast_core::{Error, Result};

use super::{
    arithmetic::Point,
    values::{Instant, Interval, Moment, Time, TimeWithZone, Timestamp},
};
use crate::sql::postgres::{
    functions::{Output, Overload, Slot, function},
    types::Kind,
};

const LONGEST_SERIES: usize = 10_000_000;
const MOST_IN_A_BATCH: usize = 5 * LONGEST_SERIES;

pub(super) fn overloads() -> Vec<Overload> {
    let overlaps = [
        overlaps::<Instant>(),
        overlaps::<Timestamp>(),
        overlaps::<Time>(),
        overlaps::<TimeWithZone>(),
    ];
    overlaps.into_iter().flatten().chain([series::<true>(), series::<false>()]).collect()
}

fn overlaps<T: Point>() -> [Overload; 4] {
    [
        function!("overlaps", |a: Option<T>,
                               b: Option<T>,
                               c: Option<T>,
                               d: Option<T>|
         -> Option<bool> { overlap((a, b), (c, d)) }),
        function!("overlaps", |a: Option<T>,
                               b: Option<Interval>,
                               c: Option<T>,
                               d: Option<Interval>|
         -> Option<bool> { overlap(lasting(a, b)?, lasting(c, d)?) }),
        function!("overlaps", |a: Option<T>,
                               b: Option<T>,
                               c: Option<T>,
                               d: Option<Interval>|
         -> Option<bool> { overlap((a, b), lasting(c, d)?) }),
        function!("overlaps", |a: Option<T>,
                               b: Option<Interval>,
                               c: Option<T>,
                               d: Option<T>|
         -> Option<bool> { overlap(lasting(a, b)?, (c, d)) }),
    ]
}

/// Two ends in either order, which may be unknown.
type Period<T> = (Option<T>, Option<T>);

fn lasting<T: Point>(start: Option<T>, length: Option<Interval>) -> Result<Period<T>> {
    Ok((start, start.zip(length).map(|(start, length)| start.plus(length)).transpose()?))
}

/// A period holds its start but not its end. Where an end is unknown, only an overlap can be sure.
fn overlap<T: Point>(first: Period<T>, second: Period<T>) -> Option<bool> {
    let in_order = |period: Period<T>| match period {
        (Some(a), Some(b)) => Some((a.min(b), Some(a.max(b)))),
        (a, b) => Some((a.or(b)?, None)),
    };
    let (first, second) = (in_order(first)?, in_order(second)?);
    let (early, late) = match first.0.cmp(&second.0) {
        Ordering::Equal => return first.1.and(second.1).map(|_| true),
        Ordering::Less => (first, second),
        Ordering::Greater => (second, first),
    };
    if late.0 < early.1? { Some(true) } else { late.1.map(|_| false) }
}

fn series<const ZONED: bool>() -> Overload {
    let kind = <Moment<ZONED> as Output>::kind();
    let parameters = [kind.clone(), kind.clone(), Kind::Interval].map(Slot::Of);
    Overload::new("generate_series", parameters, Slot::Of(Kind::array_of(kind)), |call| {
        let (start, end, step) = (call.reader(0)?, call.reader(1)?, call.reader(2)?);
        let mut total = 0;
        call.by_row(|row| {
            let Some(((start, end), step)) = start(row)?.zip(end(row)?).zip(step(row)?) else {
                return Ok(None);
            };
            let series = steps::<ZONED>(start, end, step)?;
            total += series.len();
            if total > MOST_IN_A_BATCH {
                return Err(too_long(
                    "the series for one batch of rows have over 50 million elements",
                ));
            }
            Ok(Some(series))
        })
    })
}

fn too_long(message: &str) -> Error {
    Error::data(message).hint("take a longer step")
}

/// Each step is from the last, so months from 31 January stay on the 28th after February.
fn steps<const ZONED: bool>(
    start: Moment<ZONED>,
    end: Moment<ZONED>,
    step: Interval,
) -> Result<Vec<Option<Moment<ZONED>>>> {
    let past = step.span().cmp(&0);
    if past.is_eq() {
        return Err(Error::data("the step of a series can't be zero"));
    }
    // A series that is far too long is refused before any of it is built.
    let expected = end.0.saturating_sub(start.0).saturating_div(step.span());
    let (mut all, mut next) = (Vec::new(), start);
    while next.cmp(&end) != past {
        if all.len() == LONGEST_SERIES || !next.is_finite() || expected > 2 * LONGEST_SERIES as i128
        {
            return Err(too_long(&format!(
                "a series from {start} to {end} by {step} has over 10 million elements"
            )));
        }
        all.push(Some(next));
        next = next.plus(step)?;
    }
    Ok(all)
}

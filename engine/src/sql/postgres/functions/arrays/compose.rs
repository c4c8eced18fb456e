//! Makes arrays, joins them, and takes elements from them by position.

use itertools::Itertools;
use tablecast_core::{Error, Result, arrow::array::ArrayRef};

use super::{
    BIGINT,
    lists::{Lists, gathered, picked, selected},
};
use crate::sql::postgres::{
    functions::{
        Call, Overload,
        Slot::{self, Array, Element},
    },
    types::Kind,
};

pub(super) fn overloads() -> Vec<Overload> {
    vec![
        Overload::new("array", [Element], Array, construct).variadic(),
        Overload::new("||", [Array, Array], Array, concatenate),
        Overload::new("||", [Array, Element], Array, append),
        Overload::new("||", [Element, Array], Array, prepend),
        Overload::new("array_cat", [Array, Array], Array, concatenate),
        Overload::new("array_concat", [Array, Array], Array, concatenate).variadic(),
        Overload::new("array_append", [Array, Element], Array, append),
        Overload::new("array_prepend", [Element, Array], Array, prepend),
        Overload::new("subscript", [Array, BIGINT], Element, subscript),
        Overload::new("slice", [Array, BIGINT, BIGINT], Array, slice),
        Overload::new("trim_array", [Array, BIGINT], Array, trim),
        Overload::new("percentile_disc", [Array, Slot::Of(Kind::Double)], Element, percentile),
        Overload::new("ordinality", [Array], Slot::Of(Kind::array_of(Kind::BigInt)), ordinality),
    ]
}

/// The parts' elements in turn. A NULL array adds none, and only NULL arrays give NULL.
fn joined(call: &Call, parts: &[Lists]) -> Result<ArrayRef> {
    gathered(call, &parts.iter().collect_vec(), |row| {
        let spans = parts.iter().map(move |part| part.span(row));
        let is_null = !parts.is_empty() && spans.clone().all(|span| span.is_none());
        let of_part = |(part, span): (_, Option<_>)| {
            span.into_iter().flatten().map(move |at: usize| (part, at))
        };
        Ok((!is_null).then(|| spans.enumerate().flat_map(of_part)))
    })
}

fn construct(call: &Call) -> Result<ArrayRef> {
    let places = 0..call.arguments.len();
    if call.types.first().is_some_and(|it| it.element().is_some()) {
        let inner: Vec<_> = places.clone().map(|at| Lists::of_arrays(call, at)).try_collect()?;
        // Postgres would make one empty array of them.
        let is_hollow = |row| inner.iter().all(|it| it.span(row).is_none_or(|it| it.is_empty()));
        if (0..call.rows).any(is_hollow) {
            return Err(Error::data("an array can't be made only of empty or NULL arrays")
                .hint("`json_build_array` holds any values"));
        }
    }
    joined(call, &places.map(|at| Lists::of_elements(call, at)).collect_vec())
}

fn concatenate(call: &Call) -> Result<ArrayRef> {
    let parts = (0..call.arguments.len()).map(|at| Lists::of_arrays(call, at));
    joined(call, &parts.collect::<Result<Vec<_>>>()?)
}

fn append(call: &Call) -> Result<ArrayRef> {
    joined(call, &[Lists::of_arrays(call, 0)?, Lists::of_elements(call, 1)])
}

fn prepend(call: &Call) -> Result<ArrayRef> {
    joined(call, &[Lists::of_elements(call, 0), Lists::of_arrays(call, 1)?])
}

fn subscript(call: &Call) -> Result<ArrayRef> {
    let index = call.reader::<i64>(1)?;
    picked(call, &Lists::of_arrays(call, 0)?, |row, mut span| {
        Ok(index(row)?.and_then(|index| span.nth(usize::try_from(index).ok()?.checked_sub(1)?)))
    })
}

fn slice(call: &Call) -> Result<ArrayRef> {
    let (first, last) = (call.reader::<i64>(1)?, call.reader::<i64>(2)?);
    let count = |index: i64| usize::try_from(index).unwrap_or(0);
    selected(call, &Lists::of_arrays(call, 0)?, |row, span| {
        let bounds = first(row)?.zip(last(row)?);
        Ok(bounds.map(|(first, last)| span.take(count(last)).skip(count(first).saturating_sub(1))))
    })
}

fn trim(call: &Call) -> Result<ArrayRef> {
    let count = call.reader::<i64>(1)?;
    selected(call, &Lists::of_arrays(call, 0)?, |row, span| {
        let (Some(count), length) = (count(row)?, span.len()) else { return Ok(None) };
        let kept = usize::try_from(count).ok().and_then(|count| length.checked_sub(count));
        let unfit = || Error::data(format!("an array of {length} can't lose {count} elements"));
        Ok(Some(span.take(kept.ok_or_else(unfit)?)))
    })
}

/// The array is in order, and has no NULL.
fn percentile(call: &Call) -> Result<ArrayRef> {
    let fraction = call.reader::<f64>(1)?;
    picked(call, &Lists::of_arrays(call, 0)?, |row, mut span| {
        let Some(fraction) = fraction(row)? else { return Ok(None) };
        if !(0.0..=1.0).contains(&fraction) {
            return Err(Error::data(format!("the percentile {fraction} is not from 0 to 1")));
        }
        let reached = (fraction * span.len() as f64).ceil() as usize;
        Ok(span.nth(reached.saturating_sub(1)))
    })
}

fn ordinality(call: &Call) -> Result<ArrayRef> {
    let lists = Lists::of_arrays(call, 0)?;
    call.by_row(|row| Ok(lists.span(row).map(|it| (1..=it.len() as i64).map(Some).collect_vec())))
}

//! An array's dimensions and size.

use std::ops::Range;

use itertools::Itertools;
use tablecast_core::{
    Error, Result,
    arrow::array::{ArrayRef, AsArray},
};

use super::{
    BIGINT, INT,
    lists::{Lists, span},
};
use crate::sql::postgres::{
    functions::{
        Call, Output, Overload,
        Slot::{self, Array},
    },
    types::Kind,
};

pub(super) fn overloads() -> Vec<Overload> {
    vec![
        Overload::new("array_length", [Array, BIGINT], INT, |call| {
            of_dimension(call, |length| length)
        }),
        Overload::new("array_upper", [Array, BIGINT], INT, |call| {
            of_dimension(call, |length| length)
        }),
        Overload::new("array_lower", [Array, BIGINT], INT, |call| of_dimension(call, |_| 1)),
        // Postgres has no such form. An empty array gives 0.
        Overload::new("array_length", [Array], INT, |call| {
            each(call, |_, span| Ok(Some(span.len() as i64)))
        }),
        Overload::new("cardinality", [Array], INT, |call| {
            each(call, |elements, span| Ok(Some(leaves(elements, span).len() as i64)))
        }),
        Overload::new("array_ndims", [Array], INT, |call| {
            each(call, |elements, span| Ok(lengths(elements, span)?.map(|it| it.len() as i64)))
        }),
        Overload::new("array_dims", [Array], Slot::Of(Kind::Text), |call| {
            let bounds = |all: Vec<_>| all.iter().map(|length| format!("[1:{length}]")).join("");
            each(call, |elements, span| Ok(lengths(elements, span)?.map(bounds)))
        }),
    ]
}

fn each<T: Output>(
    call: &Call,
    measure: impl Fn(&ArrayRef, Range<usize>) -> Result<Option<T>>,
) -> Result<ArrayRef> {
    let lists = Lists::of_arrays(call, 0)?;
    call.by_row(|row| lists.span(row).map_or(Ok(None), |span| measure(&lists.elements, span)))
}

fn of_dimension(call: &Call, answer: fn(i64) -> i64) -> Result<ArrayRef> {
    let (lists, dimension) = (Lists::of_arrays(call, 0)?, call.reader::<i64>(1)?);
    call.by_row(|row| {
        let length = match lists.span(row).zip(dimension(row)?) {
            Some((span, 1)) => Some(span.len()).filter(|length| *length > 0),
            Some((span, dimension @ 2..)) => lengths(&lists.elements, span)?
                .and_then(|all| all.get(usize::try_from(dimension - 1).ok()?).copied()),
            _ => None,
        };
        Ok(length.map(|length| answer(length as i64)))
    })
}

/// The length of each dimension of the array of these elements. An empty array has no dimensions.
pub(super) fn lengths(elements: &ArrayRef, mut within: Range<usize>) -> Result<Option<Vec<usize>>> {
    if within.is_empty() {
        return Ok(None);
    }
    let (mut lengths, mut elements) = (vec![within.len()], elements);
    while let Some(inner) = elements.as_list_opt::<i32>() {
        let length = within.clone().map(|at| span(inner, at).map(|it| it.len())).all_equal_value();
        let Ok(Some(length @ 1..)) = length else {
            return Err(Error::data("the arrays within an array are empty or differ in length")
                .hint("`to_json` takes any list of lists"));
        };
        lengths.push(length);
        within = inner.offsets()[within.start] as usize..inner.offsets()[within.end] as usize;
        elements = inner.values();
    }
    Ok(Some(lengths))
}

/// Where the innermost elements are.
pub(super) fn leaves(mut elements: &ArrayRef, within: Range<usize>) -> Vec<usize> {
    let mut places = within.collect_vec();
    while let Some(inner) = elements.as_list_opt::<i32>() {
        places = places.into_iter().filter_map(|at| span(inner, at)).flatten().collect();
        elements = inner.values();
    }
    places
}

//! What compares elements: containment, positions, `any`, and repeats.

use std::{cmp::Ordering, collections::HashSet};

use itertools::Itertools;
use tablecast_core::{Error, Result, arrow::array::ArrayRef};

use super::{
    BIGINT, INT,
    lists::{Keys, Lists, gathered, picked, selected},
};
use crate::sql::postgres::{
    functions::{
        Call, Overload,
        Slot::{self, Array, Element},
    },
    types::Kind,
};

const BOOLEAN: Slot = Slot::Of(Kind::Boolean);

pub(super) fn overloads() -> Vec<Overload> {
    let quantified = |name, run| Overload::new(name, [Element, Array], BOOLEAN, run);
    let integers = Slot::Of(Kind::array_of(Kind::Int));
    vec![
        Overload::new("@>", [Array, Array], BOOLEAN, |call| found(call, 1, 0, Need::All)),
        Overload::new("<@", [Array, Array], BOOLEAN, |call| found(call, 0, 1, Need::All)),
        Overload::new("&&", [Array, Array], BOOLEAN, |call| found(call, 0, 1, Need::Any)),
        quantified("= any", equals_any),
        quantified("<> any", |call| any(call, Ordering::is_ne)),
        quantified("< any", |call| any(call, Ordering::is_lt)),
        quantified("<= any", |call| any(call, Ordering::is_le)),
        quantified("> any", |call| any(call, Ordering::is_gt)),
        quantified(">= any", |call| any(call, Ordering::is_ge)),
        Overload::new("array_position", [Array, Element], INT, position),
        Overload::new("array_position", [Array, Element, BIGINT], INT, position),
        Overload::new("array_positions", [Array, Element], integers, positions),
        Overload::new("array_remove", [Array, Element], Array, remove),
        Overload::new("array_replace", [Array, Element, Element], Array, replace),
        Overload::new("distinct elements", [Array], Array, distinct),
        Overload::new("sorted distinct elements", [Array], Array, sorted_distinct),
        Overload::new("mode", [Array], Element, mode),
    ]
}

#[derive(Clone, Copy)]
enum Need {
    All,
    Any,
}

/// Whether the elements of one argument are in another. NULL is in none.
fn found(call: &Call, sought: usize, among: usize, need: Need) -> Result<ArrayRef> {
    let (sought, among) = (Lists::of_arrays(call, sought)?, Lists::of_arrays(call, among)?);
    if sought.element_type.element().is_some() {
        return Err(Error::config("`@>`, `<@` and `&&` take arrays of one dimension")
            .hint("`flatten` removes a dimension"));
    }
    let (ours, theirs, mut present) = (sought.keys()?, among.keys()?, HashSet::new());
    call.by_row(|row| {
        if row == 0 || !among.is_constant {
            present = among.span(row).into_iter().flatten().map(|at| theirs.get(at)).collect();
        }
        let is_present = |at| ours.unless_null(at).is_some_and(|key| present.contains(key));
        Ok(among.span(row).and(sought.span(row)).map(|mut span| match need {
            Need::All => span.all(is_present),
            Need::Any => span.any(is_present),
        }))
    })
}

/// An array and an element to compare with its own.
struct Search<'a> {
    lists: Lists<'a>,
    keys: Keys,
    sought: Lists<'a>,
    sought_keys: Keys,
}

impl<'a> Search<'a> {
    fn new(call: &Call<'a>, array: usize, element: usize) -> Result<Self> {
        let (lists, sought) = (Lists::of_arrays(call, array)?, Lists::of_elements(call, element));
        Ok(Self { keys: lists.keys()?, sought_keys: sought.keys()?, lists, sought })
    }

    fn sought(&self, row: usize) -> Option<&[u8]> {
        self.sought_keys.unless_null(self.sought.place(row))
    }

    /// NULL matches NULL.
    fn matches(&self, row: usize, at: usize) -> bool {
        self.keys.unless_null(at) == self.sought(row)
    }

    fn positions(&self, row: usize) -> Option<impl Iterator<Item = i64>> {
        let matches = self.lists.span(row)?.positions(move |at| self.matches(row, at));
        Some(matches.map(|at| at as i64 + 1))
    }
}

/// True if any comparison is, or else NULL if any is.
fn any(call: &Call, holds: fn(Ordering) -> bool) -> Result<ArrayRef> {
    let search = Search::new(call, 1, 0)?;
    let answer = |row| {
        let mut answer = Some(false);
        for at in search.lists.span(row)? {
            match search.sought(row).zip(search.keys.unless_null(at)) {
                Some((ours, theirs)) if holds(ours.cmp(theirs)) => return Some(true),
                Some(_) => {}
                None => answer = None,
            }
        }
        answer
    };
    call.by_row(|row| Ok(answer(row)))
}

/// A constant array may be long, so it is looked in by hash.
fn equals_any(call: &Call) -> Result<ArrayRef> {
    let lists = Lists::of_arrays(call, 1)?;
    if !lists.is_constant || lists.elements.is_empty() {
        return any(call, Ordering::is_eq);
    }
    let search = Search::new(call, 1, 0)?;
    let all: HashSet<_> = (0..lists.elements.len()).map(|at| search.keys.unless_null(at)).collect();
    let otherwise = (!all.contains(&None)).then_some(false);
    let answer = |key| if all.contains(&Some(key)) { Some(true) } else { otherwise };
    call.by_row(|row| Ok(search.sought(row).and_then(answer)))
}

fn position(call: &Call) -> Result<ArrayRef> {
    let search = Search::new(call, 0, 1)?;
    let start = (call.arguments.len() > 2).then(|| call.reader::<i64>(2)).transpose()?;
    call.by_row(|row| {
        if search.lists.span(row).is_none_or(|span| span.is_empty()) {
            return Ok(None);
        }
        let start = start.as_ref().map_or(Ok(Some(1)), |start| start(row))?;
        let start = start.ok_or_else(|| Error::data("`array_position` can't start at NULL"))?;
        Ok(search.positions(row).and_then(|mut all| all.find(|at| *at >= start)))
    })
}

fn positions(call: &Call) -> Result<ArrayRef> {
    let search = Search::new(call, 0, 1)?;
    call.by_row(|row| Ok(search.positions(row).map(|all| all.map(Some).collect_vec())))
}

fn remove(call: &Call) -> Result<ArrayRef> {
    let search = &Search::new(call, 0, 1)?;
    selected(call, &search.lists, |row, span| {
        Ok(Some(span.filter(move |at| !search.matches(row, *at))))
    })
}

fn replace(call: &Call) -> Result<ArrayRef> {
    let (search, new) = (&Search::new(call, 0, 1)?, &Lists::of_elements(call, 2));
    gathered(call, &[&search.lists, new], |row| {
        let source = move |at| if search.matches(row, at) { (1, new.place(row)) } else { (0, at) };
        Ok(search.lists.span(row).map(|span| span.map(source)))
    })
}

fn distinct(call: &Call) -> Result<ArrayRef> {
    let lists = Lists::of_arrays(call, 0)?;
    let keys = lists.keys()?;
    selected(call, &lists, |_, span| Ok(Some(span.unique_by(|at| keys.get(*at)))))
}

fn sorted_distinct(call: &Call) -> Result<ArrayRef> {
    let lists = Lists::of_arrays(call, 0)?;
    let keys = lists.keys()?;
    selected(call, &lists, |_, span| {
        let sorted = span.sorted_by_key(|at| keys.get(*at));
        Ok(Some(sorted.dedup_by(|a, b| keys.get(*a) == keys.get(*b))))
    })
}

/// The array is in order, and has no NULL. Of equally common values, the first is taken.
fn mode(call: &Call) -> Result<ArrayRef> {
    let lists = Lists::of_arrays(call, 0)?;
    let keys = lists.keys()?;
    picked(call, &lists, |_, span| {
        let runs = span.dedup_by_with_count(|a, b| keys.get(*a) == keys.get(*b));
        Ok(runs.min_by_key(|(count, _)| std::cmp::Reverse(*count)).map(|(_, at)| at))
    })
}

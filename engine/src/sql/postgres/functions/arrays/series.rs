//! `generate_series` of numbers, as an array.

use std::cmp::Ordering;

use tablecast_core::{Error, Result, arrow::array::ArrayRef};

use crate::sql::postgres::{
    functions::{Call, Input, Output, Overload, Slot, math::Numeric},
    types::Kind,
};

/// The most values in all the series of one batch.
const MOST_VALUES: usize = 10_000_000;

pub(super) fn overloads() -> Vec<Overload> {
    both_forms::<i64>().into_iter().chain(both_forms::<Numeric>()).collect()
}

fn both_forms<T: Term>() -> [Overload; 2] {
    let number = || Slot::Of(<T as Output>::kind());
    let result = || Slot::Of(Kind::array_of(<T as Output>::kind()));
    [
        Overload::new("generate_series", [number(), number()], result(), generate::<T>),
        Overload::new("generate_series", [number(), number(), number()], result(), generate::<T>),
    ]
}

trait Term: for<'a> Input<'a> + Output + Ord + From<i64> {
    /// `None` if the sum is out of range, and so beyond the series' end.
    fn plus(&self, step: &Self) -> Option<Self>;

    /// About how many small values take the same room, or `None` for NaN and the infinities.
    fn weight(&self) -> Option<usize>;
}

impl Term for i64 {
    fn plus(&self, step: &Self) -> Option<Self> {
        self.checked_add(*step)
    }

    fn weight(&self) -> Option<usize> {
        Some(1)
    }
}

impl Term for Numeric {
    fn plus(&self, step: &Self) -> Option<Self> {
        self.checked_add(step).ok()
    }

    fn weight(&self) -> Option<usize> {
        self.is_finite().then(|| 1 + self.to_string().len() / 40)
    }
}

fn generate<T: Term>(call: &Call) -> Result<ArrayRef> {
    let (first, last) = (call.reader::<T>(0)?, call.reader::<T>(1)?);
    let step = (call.arguments.len() > 2).then(|| call.reader::<T>(2)).transpose()?;
    let mut room = MOST_VALUES;
    call.by_row(|row| {
        let step = step.as_ref().map_or(Ok(Some(T::from(1))), |step| step(row))?;
        let (Some(first), Some(last), Some(step)) = (first(row)?, last(row)?, step) else {
            return Ok(None);
        };
        let weights = [&first, &last, &step].map(T::weight).into_iter();
        let Some(weight) = weights.sum::<Option<usize>>().map(|sum| sum.div_ceil(3)) else {
            return Err(Error::data("`generate_series` can't take NaN or an infinity"));
        };
        let beyond = step.cmp(&T::from(0));
        if beyond == Ordering::Equal {
            return Err(Error::data("the step of `generate_series` is zero"));
        }
        let terms = std::iter::successors(Some(first), |term| term.plus(&step));
        let terms = terms.take_while(|term| term.cmp(&last) != beyond);
        let terms: Vec<_> = terms.take(room / weight + 1).map(Some).collect();
        room = room.checked_sub(terms.len() * weight).ok_or_else(|| {
            Error::data("`generate_series` gives over 10 million values for one batch of rows")
                .hint("join two shorter series")
        })?;
        Ok(Some(terms))
    })
}

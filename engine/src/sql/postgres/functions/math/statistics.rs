//! What finishes an aggregate from the array of its values.

use tablecast_core::{Error, Result};

use super::Numeric;
use crate::sql::postgres::functions::{Overload, function};

pub(super) fn overloads() -> Vec<Overload> {
    vec![
        function!("sum of", |terms: Vec<Option<Numeric>>| -> Option<Numeric> {
            let mut terms = terms.into_iter().flatten();
            let sum = terms.next().map(|first| terms.try_fold(first, |a, b| a.checked_add(&b)));
            sum.transpose()?
        }),
        // DataFusion's correlation would be NULL, where Postgres's is mostly NaN.
        function!("finite", |term: f64| -> f64 {
            if !term.is_finite() {
                return Err(Error::data(format!("`corr` can't take {term}"))
                    .hint("leave such rows out with `filter (where …)`"));
            }
            term
        }),
        // DataFusion's statistics would overflow, and give NaN.
        function!("to be squared", |term: f64| -> f64 {
            if term.is_finite() && term.abs() > 1e150 {
                return Err(Error::data(format!(
                    "{term:e} is too large for a statistic of floats"
                )));
            }
            term
        }),
        function!("percentile_cont", |in_order: Vec<Option<f64>>, share: f64| -> Option<f64> {
            interpolate(&in_order, share)?
        }),
    ]
}

fn interpolate(in_order: &[Option<f64>], share: f64) -> Result<Option<f64>> {
    if !(0.0..=1.0).contains(&share) {
        return Err(Error::data(format!("the percentile {share} is not between 0 and 1")));
    }
    let place = share * in_order.len().saturating_sub(1) as f64;
    let at = |place: f64| in_order.get(place as usize).copied().flatten();
    Ok(at(place.floor()).zip(at(place.ceil())).map(|(low, high)| match place.fract() {
        0.0 => low,
        part => low + part * (high - low),
    }))
}

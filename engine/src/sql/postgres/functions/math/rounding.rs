//! Functions that round a number, or tell its sign, its scale or its bucket.

use tablecast_core::{Error, Result};

use super::{
    Numeric,
    numeric::{Decimal, MAX_SCALE, MAX_WHOLE_DIGITS, Rounding},
};
use crate::sql::postgres::functions::{Overload, function};

pub(super) fn overloads() -> Vec<Overload> {
    vec![
        function!("ceil", |x: f64| -> f64 { x.ceil() }),
        function!("ceil", |x: Numeric| -> Numeric { rounded(&x, 0, Rounding::Up)? }),
        function!("ceiling", |x: f64| -> f64 { x.ceil() }),
        function!("ceiling", |x: Numeric| -> Numeric { rounded(&x, 0, Rounding::Up)? }),
        function!("floor", |x: f64| -> f64 { x.floor() }),
        function!("floor", |x: Numeric| -> Numeric { rounded(&x, 0, Rounding::Down)? }),
        function!("round", |x: f64| -> f64 { x.round_ties_even() }),
        function!("round", |x: Numeric| -> Numeric { rounded(&x, 0, Rounding::Nearest)? }),
        function!("round", |x: Numeric, decimals: i64| -> Numeric {
            rounded(&x, decimals, Rounding::Nearest)?
        }),
        function!("trunc", |x: f64| -> f64 { x.trunc() }),
        function!("trunc", |x: Numeric| -> Numeric { rounded(&x, 0, Rounding::TowardZero)? }),
        function!("trunc", |x: Numeric, decimals: i64| -> Numeric {
            rounded(&x, decimals, Rounding::TowardZero)?
        }),
        // DataFusion's name for `sign` is `signum`.
        function!("sign", |x: f64| -> f64 { float_sign(x) }),
        function!("sign", |x: Numeric| -> Numeric { numeric_sign(x) }),
        function!("signum", |x: f64| -> f64 { float_sign(x) }),
        function!("signum", |x: Numeric| -> Numeric { numeric_sign(x) }),
        function!("scale", |x: Numeric| -> Option<i32> { x.finite().map(|it| it.scale as i32) }),
        function!("min_scale", |x: Numeric| -> Option<i32> { x.finite().map(min_scale) }),
        function!("trim_scale", |x: Numeric| -> Numeric {
            rounded(&x, x.finite().map_or(0, min_scale).into(), Rounding::TowardZero)?
        }),
        function!("width_bucket", |x: f64, from: f64, to: f64, count: i64| -> i32 {
            let is_valid = !x.is_nan() && from.is_finite() && to.is_finite();
            bucket([&x, &from, &to], count, is_valid, || {
                let passed = count as f64 * (x - from) / (to - from);
                Ok(Some((passed + 1.0) as i32).filter(|_| passed.is_finite()))
            })?
        }),
        function!("width_bucket", |x: Numeric, from: Numeric, to: Numeric, count: i64| -> i32 {
            let is_valid = !x.is_nan() && from.is_finite() && to.is_finite();
            bucket([&x, &from, &to], count, is_valid, || {
                let stretched = x.checked_sub(&from)?.checked_mul(&count.into())?;
                let passed = stretched.checked_div(&to.checked_sub(&from)?)?;
                let passed =
                    passed.finite().and_then(|it| it.mantissa_at(0, Rounding::Down).small());
                Ok(passed.and_then(|it| (it + 1).try_into().ok()))
            })?
        }),
    ]
}

/// Rounded to so many decimals, or to tens, hundreds and so on if that is negative.
fn rounded(number: &Numeric, decimals: i64, how: Rounding) -> Result<Numeric> {
    let decimals = decimals.clamp(-i64::from(MAX_WHOLE_DIGITS + 1), MAX_SCALE.into()) as i32;
    number.finite().map_or_else(|| Ok(number.clone()), |it| it.rounded(decimals, how).checked())
}

fn float_sign(x: f64) -> f64 {
    if x == 0.0 || x.is_nan() { 0.0 } else { x.signum() }
}

fn numeric_sign(x: Numeric) -> Numeric {
    if x.is_nan() { x } else { i64::from(x.signum()).into() }
}

fn min_scale(decimal: &Decimal) -> i32 {
    let zeros = decimal.mantissa.to_string().bytes().rev().take_while(|it| *it == b'0').count();
    if decimal.is_zero() { 0 } else { decimal.scale.saturating_sub(zeros as u32) as i32 }
}

/// Which of `count` equal buckets holds `x`. `inside` answers for one that is between the bounds.
fn bucket<T: PartialOrd>(
    [x, from, to]: [&T; 3],
    count: i64,
    is_valid: bool,
    inside: impl FnOnce() -> Result<Option<i32>>,
) -> Result<i32> {
    if !is_valid || from == to || count <= 0 {
        return Err(Error::data(
            "`width_bucket` takes a number, two different finite bounds and a count above zero",
        ));
    }
    let (before, after) = if from < to { (x < from, x >= to) } else { (x > from, x <= to) };
    let bucket = match (before, after) {
        (true, _) => Some(0),
        (_, true) => count.saturating_add(1).try_into().ok(),
        _ => inside()?,
    };
    bucket.ok_or_else(|| Error::data("the result of `width_bucket` doesn't fit integer"))
}

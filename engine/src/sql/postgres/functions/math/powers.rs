//! Roots, logarithms and powers: where each is defined, and the scale of a numeric result.
//!
//! Postgres estimates the size of a result before it computes it, and gives it enough decimals for
//! 16 significant digits. So `sqrt(2.0)` has 15 decimals, and `exp(-10.0)` has 20.

use std::{
    f64::consts::{LN_10, LOG10_E},
    fmt::Display,
};

use num_bigint::BigInt;
use tablecast_core::{Error, Result};

use super::{
    Numeric,
    arithmetic::{MAX_INEXACT_SCALE, MIN_DIGITS, division_by_zero, inexact_scale},
    float::in_range,
    numeric::{Decimal, MAX_WHOLE_DIGITS, Rounding, out_of_range},
    series,
    whole::Whole,
};
use crate::sql::postgres::functions::{Overload, function};

/// `e` to this power is too large, and to its negative is zero.
const MAX_EXPONENT: f64 = 6000.0;

/// The last number whose factorial a numeric holds.
const MAX_FACTORIAL: i64 = 32_177;

/// How many more digits than a result has are kept of the steps toward it.
const GUARD_DIGITS: i32 = 8;

pub(super) fn overloads() -> Vec<Overload> {
    let mut all = vec![
        function!("sqrt", |x: f64| -> f64 { if x < 0.0 { Err(no_root(x))? } else { x.sqrt() } }),
        function!("sqrt", |x: Numeric| -> Numeric { sqrt(x)? }),
        function!("cbrt", |x: f64| -> f64 { x.cbrt() }),
        function!("exp", |x: f64| -> f64 { in_range(x.exp(), &[x])? }),
        function!("exp", |x: Numeric| -> Numeric { exp(x)? }),
        function!("ln", |x: f64| -> f64 { positive(x)?.ln() }),
        function!("ln", |x: Numeric| -> Numeric { ln(x)? }),
        function!("log", |base: Numeric, x: Numeric| -> Numeric { log(&base, &x)? }),
        function!("factorial", |n: i64| -> Numeric { factorial(n)? }),
        function!("variance", |count: Numeric,
                               sum: Numeric,
                               squares: Numeric,
                               sample: bool,
                               root: bool|
         -> Option<Numeric> {
            let freedom = count.checked_sub(&i64::from(sample).into())?;
            (freedom.signum() > 0)
                .then(|| variance([count, freedom, sum, squares], root))
                .transpose()?
        }),
    ];
    for name in ["log", "log10"] {
        all.push(function!(name, |x: f64| -> f64 { positive(x)?.log10() }));
        all.push(function!(name, |x: Numeric| -> Numeric { log(&10.into(), &x)? }));
    }
    for name in ["power", "pow", "^"] {
        all.push(function!(name, |base: f64, x: f64| -> f64 { float_power(base, x)? }));
        all.push(function!(name, |base: Numeric, x: Numeric| -> Numeric { power(&base, &x)? }));
    }
    all
}

fn no_root(x: impl Display) -> Error {
    Error::data(format!("{x} has no square root"))
}

fn no_logarithm(x: impl Display) -> Error {
    Error::data(format!("{x} has no logarithm"))
}

fn no_power(base: impl Display, exponent: impl Display) -> Error {
    Error::data(format!("{base} can't be raised to the power {exponent}"))
}

fn positive(x: f64) -> Result<f64> {
    if x <= 0.0 { Err(no_logarithm(x)) } else { Ok(x) }
}

fn float_power(base: f64, exponent: f64) -> Result<f64> {
    let is_fraction = !exponent.is_nan() && exponent.floor() != exponent;
    if (base == 0.0 && exponent < 0.0) || (base < 0.0 && is_fraction) {
        return Err(no_power(base, exponent));
    }
    in_range(base.powf(exponent), &[base, exponent])
}

fn sqrt(x: Numeric) -> Result<Numeric> {
    if x.signum() < 0 {
        return Err(no_root(x));
    }
    let Some(x) = x.finite() else { return Ok(x) };
    let magnitude = 2 * x.first_group().0 + 1;
    series::sqrt(x, inexact_scale(MIN_DIGITS - magnitude, x.scale)).checked()
}

fn exp(x: Numeric) -> Result<Numeric> {
    let Some(x) = x.finite() else { return Ok(x.max(0.into())) };
    let magnitude = (x.to_f64() * LOG10_E).clamp(-MAX_EXPONENT, MAX_EXPONENT) as i32;
    exp_at(x, inexact_scale(MIN_DIGITS - magnitude, x.scale))?.checked()
}

fn exp_at(x: &Decimal, scale: u32) -> Result<Decimal> {
    match x.to_f64() {
        MAX_EXPONENT.. => Err(too_large()),
        near if near <= -MAX_EXPONENT => Ok(Decimal { mantissa: Whole::ZERO, scale }),
        _ => series::exp(x, scale),
    }
}

fn too_large() -> Error {
    Error::data("a power is too large to compute")
}

fn ln(x: Numeric) -> Result<Numeric> {
    if x.signum() <= 0 {
        return Err(no_logarithm(x));
    }
    let Some(x) = x.finite() else { return Ok(x) };
    series::ln(x, inexact_scale(MIN_DIGITS - magnitude_of_ln(x), x.scale))?.checked()
}

/// About which power of ten the logarithm of a positive number is.
fn magnitude_of_ln(x: &Decimal) -> i32 {
    let from_one = x - &Decimal::ONE;
    if from_one.is_zero() {
        0
    } else if from_one.abs() <= Decimal::new(Whole::ONE, 1) {
        from_one.magnitude()
    } else {
        rough_ln(x).abs().log10() as i32
    }
}

/// The logarithm of a number's first two groups of four digits, whatever its sign.
fn rough_ln(x: &Decimal) -> f64 {
    let tens = 4 * (x.first_group().0 - 1);
    let leading = x.mantissa_at(-tens, Rounding::TowardZero).abs().small().unwrap_or(1);
    (leading as f64).ln() + f64::from(tens) * LN_10
}

fn log(base: &Numeric, x: &Numeric) -> Result<Numeric> {
    if base.is_nan() || x.is_nan() {
        return Ok(Numeric::NAN);
    }
    if base.min(x).signum() <= 0 {
        return Err(no_logarithm(base.min(x)));
    }
    let (base, x) = match (base.finite(), x.finite()) {
        (Some(base), Some(x)) => (base, x),
        (Some(_), None) => return Ok(Numeric::INFINITY),
        (None, Some(_)) => return Ok(0.into()),
        (None, None) => return Ok(Numeric::NAN),
    };
    let magnitude = magnitude_of_ln(x) - magnitude_of_ln(base);
    let scale = inexact_scale(MIN_DIGITS - magnitude, base.scale.max(x.scale));
    let ln = |of: &Decimal| ln_to_digits(of, scale as i32 + magnitude);
    match ln(base)? {
        divisor if divisor.is_zero() => Err(division_by_zero()),
        divisor => ln(x)?.over(&divisor, scale).checked(),
    }
}

/// A logarithm that is a step toward a result with so many significant digits.
fn ln_to_digits(x: &Decimal, digits: i32) -> Result<Decimal> {
    series::ln(x, (digits - magnitude_of_ln(x) + GUARD_DIGITS).max(0) as u32)
}

fn power(base: &Numeric, exponent: &Numeric) -> Result<Numeric> {
    let one = Numeric::from(1);
    let is_fraction = exponent.finite().is_some_and(|it| it.rounded(0, Rounding::Down) != *it);
    if (base.signum() == 0 && exponent.signum() < 0) || (base.signum() < 0 && is_fraction) {
        return Err(no_power(base, exponent));
    }
    let size = match (base.finite(), exponent.finite()) {
        (Some(base), Some(exponent)) => {
            let whole = exponent.mantissa_at(0, Rounding::Down).small().filter(|_| !is_fraction);
            match whole.and_then(|it| it.try_into().ok()) {
                Some(exponent) => whole_power(&base.abs(), exponent)?.checked()?,
                None => any_power(&base.abs(), exponent)?.checked()?,
            }
        }
        _ if *base == one || exponent.signum() == 0 => one,
        _ if base.is_nan() || exponent.is_nan() => Numeric::NAN,
        _ if base.abs() == one => one,
        _ if (base.abs() > one) == (exponent.signum() > 0) => Numeric::INFINITY,
        _ => 0.into(),
    };
    let is_odd = || exponent.checked_rem(&2.into()).is_ok_and(|it| it.abs() == 1.into());
    Ok(if base.signum() < 0 && is_odd() { -&size } else { size })
}

/// A whole power of a number that isn't negative.
fn whole_power(base: &Decimal, exponent: i32) -> Result<Decimal> {
    let scale = inexact_scale(MIN_DIGITS, base.scale);
    let zero = Decimal { mantissa: Whole::ZERO, scale };
    if base.is_zero() && exponent != 0 {
        return Ok(zero);
    }
    let log10 = match base.to_f64() {
        near if near.is_normal() => near.log10(),
        _ => base.magnitude().into(),
    };
    let magnitude = f64::from(exponent) * log10;
    if magnitude > f64::from(MAX_WHOLE_DIGITS + 1) {
        return Err(out_of_range());
    }
    if magnitude + 2.0 < -f64::from(scale) {
        return Ok(zero);
    }
    let digits = scale as i32 + magnitude as i32 + 4 * GUARD_DIGITS;
    let power = series::whole_power(base, exponent.unsigned_abs(), digits as u32);
    Ok(match exponent {
        0.. => power.rounded(scale as i32, Rounding::Nearest),
        _ => Decimal::ONE.over(&power, scale),
    })
}

/// `e^(exponent * ln base)`, for a base that isn't negative.
fn any_power(base: &Decimal, exponent: &Decimal) -> Result<Decimal> {
    if base.is_zero() {
        return Ok(Decimal::new(Whole::ZERO, MIN_DIGITS));
    }
    let ln_of_power = |digits| -> Result<Decimal> {
        let ln = ln_to_digits(base, digits)?;
        Ok((&ln * exponent).rounded(ln.scale as i32, Rounding::Nearest))
    };
    let estimate = ln_of_power(0)?.to_f64();
    if estimate > 2.0 * MAX_EXPONENT {
        return Err(too_large());
    }
    if estimate < -2.0 * MAX_EXPONENT {
        return Ok(Decimal::new(Whole::ZERO, MAX_INEXACT_SCALE));
    }
    let magnitude = (estimate * LOG10_E) as i32;
    let scale = inexact_scale(MIN_DIGITS - magnitude, base.scale.max(exponent.scale));
    exp_at(&ln_of_power((scale as i32 + magnitude).max(0))?, scale)
}

fn factorial(n: i64) -> Result<Numeric> {
    match n {
        ..0 => Err(Error::data(format!("{n} has no factorial"))),
        0..=MAX_FACTORIAL => Decimal::new((1..=n).product::<BigInt>().into(), 0).checked(),
        _ => Err(out_of_range()),
    }
}

/// The variance, or its root, from a count, the degrees of freedom, a sum and a sum of squares.
fn variance(totals: [Numeric; 4], root: bool) -> Result<Numeric> {
    let [Some(count), Some(freedom), Some(sum), Some(squares)] =
        totals.each_ref().map(Numeric::finite)
    else {
        return Ok(Numeric::NAN);
    };
    let (spread, divisor) = (&(count * squares) - &(sum * sum), count * freedom);
    if spread.mantissa.signum() <= 0 {
        return Ok(0.into());
    }
    let variance = spread.over(&divisor, spread.quotient_scale(&divisor));
    if root { series::sqrt(&variance, variance.scale) } else { variance }.checked()
}

//! `real` and `double precision`: their text, and arithmetic that stays in their range.

use std::{
    fmt::{Display, LowerExp},
    str::FromStr,
};

use num_traits::Float;
use tablecast_core::{Error, Result};

use super::{Numeric, arithmetic::division_by_zero, notation::trimmed};

pub(super) trait Floating: Float + FromStr + Display + LowerExp {
    const NAME: &str;
    /// How many significant digits it always holds.
    const DIGITS: usize;
}

impl Floating for f32 {
    const NAME: &str = "real";
    const DIGITS: usize = 6;
}

impl Floating for f64 {
    const NAME: &str = "double precision";
    const DIGITS: usize = 15;
}

pub(super) fn parse<F: Floating>(text: &str) -> Result<F> {
    let written = trimmed(text);
    let float: F = written.parse().map_err(|_| Error::data(format!("`{text}` is not a number")))?;
    let mut digits = written.bytes().take_while(|it| !it.is_ascii_alphabetic());
    if (float.is_infinite() || float.is_zero()) && digits.any(|it| matches!(it, b'1'..=b'9')) {
        return Err(Error::data(format!("{written} is out of the range of {}", F::NAME)));
    }
    Ok(float)
}

pub(super) fn print<F: Floating>(float: F) -> String {
    let sign = if float.is_sign_negative() { "-" } else { "" };
    if !float.is_finite() {
        return if float.is_nan() { "NaN".into() } else { format!("{sign}Infinity") };
    }
    let shortest = shortest(float.abs());
    let (mantissa, exponent) = shortest.split_once('e').unwrap_or((&shortest, "0"));
    let (digits, exponent) = (mantissa.replace('.', ""), exponent.parse().unwrap_or(0_i32));
    let places = exponent.unsigned_abs() as usize;
    match exponent {
        -4..0 => format!("{sign}0.{}{digits}", &"000"[..places - 1]),
        0.. if places < F::DIGITS => match digits.split_at_checked(places + 1) {
            Some((whole, fraction)) if !fraction.is_empty() => format!("{sign}{whole}.{fraction}"),
            _ => format!("{sign}{digits:0<width$}", width = places + 1),
        },
        _ => format!("{sign}{mantissa}e{exponent:+03}"),
    }
}

/// The fewest digits that stand for a float that isn't negative, as in `1.5e3`.
///
/// Postgres differs from Rust in two ways. Of two candidates that are equally near, it takes the
/// even one. And it never takes one that is just halfway to the next float, such as `1e23`.
fn shortest<F: Floating>(float: F) -> String {
    let rusts = format!("{float:e}");
    let length = rusts.bytes().take_while(|it| *it != b'e').filter(u8::is_ascii_digit).count();
    let (_, binary_exponent, _) = float.integer_decode();
    if length <= F::DIGITS && binary_exponent <= 0 {
        return rusts;
    }
    let stands_for_it = |digits: &String| {
        digits.parse().is_ok_and(|it: F| it == float)
            && (binary_exponent <= 0 || !is_halfway::<F>(digits))
    };
    let nearest = |length: usize| format!("{float:.*e}", length - 1);
    let longer = (length + 1..=F::DIGITS + 3).map(nearest);
    [nearest(length), rusts.clone()].into_iter().chain(longer).find(stands_for_it).unwrap_or(rusts)
}

/// Whether the numbers just below and just above a whole number are read as different floats.
fn is_halfway<F: Floating>(digits: &str) -> bool {
    let nudged = |tenths| -> Option<F> {
        let number = digits.parse::<Numeric>().ok()?.checked_add(&Numeric::new(tenths, 1)).ok()?;
        number.to_string().parse().ok()
    };
    nudged(-1) != nudged(1)
}

/// A float, to as many significant digits as its type is sure to hold.
pub(super) fn to_numeric<F: Floating>(float: F) -> Result<Numeric> {
    let printed = format!("{float:.*e}", F::DIGITS - 1);
    match printed.split_once('e') {
        Some((digits, exponent)) => format!("{}e{exponent}", digits.trim_end_matches('0')).parse(),
        None => printed.parse(),
    }
}

pub(super) fn to_integer<F: Floating>(float: F) -> Result<i64> {
    float.to_i64().ok_or_else(|| Error::data(format!("{} doesn't fit bigint", print(float))))
}

/// Refuses a result that is infinite only because it is too large.
pub(super) fn bounded<F: Floating>(result: F, operands: &[F]) -> Result<F> {
    if result.is_infinite() && operands.iter().all(|it| it.is_finite()) {
        return Err(Error::data(format!("a result is too large for {}", F::NAME)));
    }
    Ok(result)
}

/// Refuses that too, and a result that is zero only because it is too small.
pub(super) fn in_range<F: Floating>(result: F, operands: &[F]) -> Result<F> {
    if result.is_zero() && operands.iter().all(|it| it.is_finite() && !it.is_zero()) {
        return Err(Error::data(format!("a result is too near zero for {}", F::NAME)));
    }
    bounded(result, operands)
}

pub(super) fn divide<F: Floating>(dividend: F, divisor: F) -> Result<F> {
    if divisor.is_zero() && !dividend.is_nan() {
        return Err(division_by_zero());
    }
    in_range(dividend / divisor, &[dividend, divisor])
}

pub(super) fn remainder<F: Floating>(dividend: F, divisor: F) -> Result<F> {
    if divisor.is_zero() && !dividend.is_nan() {
        return Err(division_by_zero());
    }
    Ok(dividend % divisor)
}

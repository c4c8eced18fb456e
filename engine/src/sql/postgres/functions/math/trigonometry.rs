//! Trigonometric and hyperbolic functions.

use std::f64::consts::{LN_2, PI};

use tablecast_core::{Error, Result};

use super::float::{self, in_range};
use crate::sql::postgres::functions::{Overload, function};

const DEGREE: f64 = PI / 180.0;

/// Past this, adding one to a number's square changes nothing.
const HUGE: f64 = (1 << 28) as f64;

pub(super) fn overloads() -> Vec<Overload> {
    vec![
        function!("degrees", |x: f64| -> f64 { in_range(x / DEGREE, &[x])? }),
        function!("radians", |x: f64| -> f64 { in_range(x * DEGREE, &[x])? }),
        function!("sin", |x: f64| -> f64 { defined(x, f64::sin)? }),
        function!("cos", |x: f64| -> f64 { defined(x, f64::cos)? }),
        function!("tan", |x: f64| -> f64 { defined(x, f64::tan)? }),
        function!("cot", |x: f64| -> f64 { defined(x, f64::tan)?.recip() }),
        function!("asin", |x: f64| -> f64 { defined(x, f64::asin)? }),
        function!("acos", |x: f64| -> f64 { defined(x, f64::acos)? }),
        function!("atan", |x: f64| -> f64 { x.atan() }),
        function!("atan2", |y: f64, x: f64| -> f64 { y.atan2(x) }),
        function!("sind", |x: f64| -> f64 { defined(x, sind)? }),
        function!("cosd", |x: f64| -> f64 { defined(x, cosd)? }),
        function!("tand", |x: f64| -> f64 { defined(x, |x| tangent(x, |sin, cos| sin / cos))? }),
        function!("cotd", |x: f64| -> f64 { defined(x, |x| tangent(x, |sin, cos| cos / sin))? }),
        function!("asind", |x: f64| -> f64 { defined(x, asind)? }),
        function!("acosd", |x: f64| -> f64 { defined(x, acosd)? }),
        function!("atand", |x: f64| -> f64 { x.atan() / 1_f64.atan() * 45.0 }),
        function!("atan2d", |y: f64, x: f64| -> f64 { y.atan2(x) / 1_f64.atan() * 45.0 }),
        function!("sinh", |x: f64| -> f64 { x.sinh() }),
        function!("cosh", |x: f64| -> f64 { x.cosh() }),
        function!("tanh", |x: f64| -> f64 { x.tanh() }),
        function!("asinh", |x: f64| -> f64 { asinh(x.abs()).copysign(x) }),
        function!("acosh", |x: f64| -> f64 { defined(x, acosh)? }),
        function!("atanh", |x: f64| -> f64 { defined(x, |x| atanh(x.abs()).copysign(x))? }),
    ]
}

/// A function's value, which may be NaN only if its argument is.
fn defined(x: f64, function: fn(f64) -> f64) -> Result<f64> {
    match function(x) {
        result if result.is_nan() && !x.is_nan() => {
            Err(Error::data(format!("{} is outside the function's domain", float::print(x))))
        }
        result => Ok(result),
    }
}

/// An angle in degrees as the one from 0 to 90 that mirrors it, and the signs of its sine and
/// cosine.
fn mirrored(angle: f64) -> (f64, f64, f64) {
    let angle = angle % 360.0;
    let (angle, sine) = if angle < 0.0 { (-angle, -1.0) } else { (angle, 1.0) };
    let (angle, sine) = if angle > 180.0 { (360.0 - angle, -sine) } else { (angle, sine) };
    if angle > 90.0 { (180.0 - angle, sine, -1.0) } else { (angle, sine, 1.0) }
}

// The functions of degrees are scaled by their own values at 30, 45 or 60, so as to be exact there.

fn acute_sine(angle: f64) -> f64 {
    if angle > 30.0 {
        return acute_cosine(90.0 - angle);
    }
    (angle * DEGREE).sin() / (30.0 * DEGREE).sin() / 2.0
}

fn acute_cosine(angle: f64) -> f64 {
    if angle > 60.0 {
        return acute_sine(90.0 - angle);
    }
    1.0 - (1.0 - (angle * DEGREE).cos()) / (1.0 - (60.0 * DEGREE).cos()) / 2.0
}

fn sind(angle: f64) -> f64 {
    let (angle, sign, _) = mirrored(angle);
    sign * acute_sine(angle)
}

fn cosd(angle: f64) -> f64 {
    let (angle, _, sign) = mirrored(angle);
    sign * acute_cosine(angle)
}

fn tangent(angle: f64, ratio: fn(f64, f64) -> f64) -> f64 {
    let (angle, sine, cosine) = mirrored(angle);
    let at = |angle| ratio(acute_sine(angle), acute_cosine(angle));
    // Adding zero turns -0 into 0.
    sine * cosine * at(angle) / at(45.0) + 0.0
}

fn asind(x: f64) -> f64 {
    match x {
        ..0.0 => -asind(-x),
        0.0..=0.5 => x.asin() / 0.5_f64.asin() * 30.0,
        _ => 90.0 - x.acos() / 0.5_f64.acos() * 60.0,
    }
}

fn acosd(x: f64) -> f64 {
    if x <= 0.5 { 90.0 - asind(x) } else { x.acos() / 0.5_f64.acos() * 60.0 }
}

// Rust's inverse hyperbolic functions differ from the C library's in their last digits.

fn asinh(x: f64) -> f64 {
    match x {
        HUGE.. => x.ln() + LN_2,
        ..=2.0 => (x + x * x / (1.0 + (1.0 + x * x).sqrt())).ln_1p(),
        _ => (2.0 * x + 1.0 / ((x * x + 1.0).sqrt() + x)).ln(),
    }
}

fn acosh(x: f64) -> f64 {
    let excess = x - 1.0;
    match x {
        ..1.0 => f64::NAN,
        HUGE.. => x.ln() + LN_2,
        1.0..=2.0 => (excess + (2.0 * excess + excess * excess).sqrt()).ln_1p(),
        _ => (2.0 * x - 1.0 / (x + (x * x - 1.0).sqrt())).ln(),
    }
}

fn atanh(x: f64) -> f64 {
    match x {
        _ if x < HUGE.recip() => x,
        ..0.5 => 0.5 * (2.0 * x + 2.0 * x * x / (1.0 - x)).ln_1p(),
        ..=1.0 => 0.5 * (2.0 * x / (1.0 - x)).ln_1p(),
        _ => f64::NAN,
    }
}

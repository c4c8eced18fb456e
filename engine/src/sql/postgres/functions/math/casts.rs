//! Casts among numbers and booleans, and between those and text.

use std::num::IntErrorKind;

use tablecast_core::{Error, Result};

use super::{
    Numeric, float,
    notation::trimmed,
    numeric::{Decimal, Rounding},
};
use crate::sql::postgres::functions::{Overload, function};

pub(super) fn overloads() -> Vec<Overload> {
    vec![
        function!("key", |number: Numeric| -> Vec<u8> { number.key() }),
        function!("cast", |text: &str| -> bool { parse_boolean(text)? }),
        function!("cast", |text: &str| -> i64 { parse_integer(text)? }),
        function!("cast", |text: &str| -> Numeric { text.parse()? }),
        function!("cast", |text: &str| -> f32 { float::parse(text)? }),
        function!("cast", |text: &str| -> f64 { float::parse(text)? }),
        function!("cast", |truth: bool| -> &str { if truth { "true" } else { "false" } }),
        function!("cast", |truth: bool| -> i64 { truth.into() }),
        function!("cast", |integer: i64| -> String { itoa::Buffer::new().format(integer).into() }),
        function!("cast", |integer: i64| -> bool { integer != 0 }),
        function!("cast", |integer: i64| -> Numeric { integer.into() }),
        function!("cast", |integer: i64| -> f32 { integer as f32 }),
        function!("cast", |integer: i64| -> f64 { integer as f64 }),
        function!("cast", |number: Numeric| -> String { number.to_string() }),
        function!("cast", |number: Numeric| -> i64 { to_integer(&number)? }),
        function!("cast", |number: Numeric| -> Numeric { number }),
        function!("cast", |number: Numeric| -> f32 { float::parse(&number.to_string())? }),
        function!("cast", |number: Numeric| -> f64 { to_double(&number)? }),
        function!("cast", |real: f32| -> String { float::print(real) }),
        function!("cast", |real: f32| -> i64 { float::to_integer(real)? }),
        function!("cast", |real: f32| -> Numeric { float::to_numeric(real)? }),
        function!("cast", |real: f32| -> f64 { real.into() }),
        function!("cast", |double: f64| -> String { float::print(double) }),
        function!("cast", |double: f64| -> i64 { float::to_integer(double)? }),
        function!("cast", |double: f64| -> Numeric { float::to_numeric(double)? }),
        function!("cast", |double: f64| -> f32 { to_real(double)? }),
        function!("the very float", |number: Numeric| -> f64 {
            let double = to_double(&number)?;
            if double.is_finite() && double.to_string().parse::<Numeric>()? != number {
                let error = Error::data(format!("{number} doesn't fit a float"));
                return Err(error.hint("cast the result with `::numeric(38, 0)`"));
            }
            double
        }),
        function!("numeric typmod", |number: Numeric, precision: i64, scale: i64| -> Numeric {
            constrained(number, precision, scale)?
        }),
    ]
}

/// Any start of a word will do, if no other word starts that way.
fn parse_boolean(text: &str) -> Result<bool> {
    let word = trimmed(text).to_ascii_lowercase();
    let starts = |words: [&str; 4]| words.iter().any(|it| it.starts_with(&word));
    match (starts(["true", "yes", "on", "1"]), starts(["false", "no", "off", "0"])) {
        (yes, no) if yes != no => Ok(yes),
        _ => Err(Error::data(format!("`{text}` is not a boolean"))),
    }
}

fn parse_integer(text: &str) -> Result<i64> {
    trimmed(text).parse::<i64>().map_err(|error| match error.kind() {
        IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => {
            Error::data(format!("{} doesn't fit bigint", trimmed(text)))
        }
        _ => Error::data(format!("`{text}` is not an integer")),
    })
}

fn to_integer(number: &Numeric) -> Result<i64> {
    let whole = number.finite().and_then(|it| it.mantissa_at(0, Rounding::TowardZero).small());
    let integer = whole.and_then(|it| it.try_into().ok());
    integer.ok_or_else(|| Error::data(format!("{number} doesn't fit bigint")))
}

fn to_double(number: &Numeric) -> Result<f64> {
    match number.to_f64() {
        double if double.is_normal() || number.signum() == 0 => Ok(double),
        _ => float::parse(&number.to_string()),
    }
}

fn to_real(double: f64) -> Result<f32> {
    let real = double as f32;
    if real.is_infinite() != double.is_infinite() || (real == 0.0) != (double == 0.0) {
        return Err(Error::data(format!("{} is out of the range of real", float::print(double))));
    }
    Ok(real)
}

/// The cast to `numeric(precision, scale)`.
fn constrained(number: Numeric, precision: i64, scale: i64) -> Result<Numeric> {
    if !matches!((precision, scale), (1..=1000, -1000..=1000)) {
        return Err(Error::config(format!("numeric({precision},{scale}) is not a type"))
            .hint("a precision is from 1 to 1000, and a scale from -1000 to 1000"));
    }
    match number.finite().map(|it| it.mantissa_at(scale as i32, Rounding::Nearest)) {
        Some(mantissa) if !mantissa.is_longer_than(precision as u32) => {
            Decimal::new(mantissa, scale as i32).checked()
        }
        None if number.is_nan() => Ok(number),
        _ => Err(Error::data(format!("{number} doesn't fit numeric({precision},{scale})"))),
    }
}

//! The operators on numbers, and the functions that divide.

use tablecast_core::{Error, Result};

use super::{
    Numeric,
    arithmetic::{MIN_DIGITS, division_by_zero},
    float::{self, bounded, in_range},
    numeric::Decimal,
    whole::Whole,
};
use crate::sql::postgres::functions::{Overload, function};

macro_rules! on_floats {
    ($float:ty) => {
        vec![
            function!("+", |a: $float, b: $float| -> $float { bounded(a + b, &[a, b])? }),
            function!("-", |a: $float, b: $float| -> $float { bounded(a - b, &[a, b])? }),
            function!("*", |a: $float, b: $float| -> $float { in_range(a * b, &[a, b])? }),
            function!("/", |a: $float, b: $float| -> $float { float::divide(a, b)? }),
            function!("%", |a: $float, b: $float| -> $float { float::remainder(a, b)? }),
            function!("-", |a: $float| -> $float { -a }),
            function!("abs", |a: $float| -> $float { a.abs() }),
        ]
    };
}

pub(super) fn overloads() -> Vec<Overload> {
    [on_floats!(f64), on_floats!(f32), on_integers(), on_numerics()].into_iter().flatten().collect()
}

fn on_integers() -> Vec<Overload> {
    vec![
        function!("/", |a: i64, b: i64| -> i64 { fitted(a.checked_div(divisor(b)?))? }),
        function!("%", |a: i64, b: i64| -> i64 { a.wrapping_rem(divisor(b)?) }),
        function!("mod", |a: i64, b: i64| -> i64 { a.wrapping_rem(divisor(b)?) }),
        function!("-", |a: i64| -> i64 { fitted(a.checked_neg())? }),
        function!("abs", |a: i64| -> i64 { fitted(a.checked_abs())? }),
        function!("gcd", |a: i64, b: i64| -> i64 { of_integers(gcd, a, b)? }),
        function!("lcm", |a: i64, b: i64| -> i64 { of_integers(lcm, a, b)? }),
        function!("~", |a: i64| -> i64 { !a }),
        function!("#", |a: i64, b: i64| -> i64 { a ^ b }),
        // A count wraps at the width that the shift is made in, which is 32 for a `smallint` too.
        function!("<<", |a: i64, by: i64| -> i64 { a.wrapping_shl(by as u32) }),
        function!(">>", |a: i64, by: i64| -> i64 { a.wrapping_shr(by as u32) }),
        function!("<< integer", |a: i64, by: i64| -> i32 { (a as i32).wrapping_shl(by as u32) }),
        function!(">> integer", |a: i64, by: i64| -> i32 { (a as i32).wrapping_shr(by as u32) }),
        function!("<< smallint", |a: i64, by: i64| -> i32 {
            ((a as i32).wrapping_shl(by as u32) as i16).into()
        }),
        function!(">> smallint", |a: i64, by: i64| -> i32 { (a as i32).wrapping_shr(by as u32) }),
    ]
}

fn on_numerics() -> Vec<Overload> {
    vec![
        function!("+", |a: Numeric, b: Numeric| -> Numeric { a.checked_add(&b)? }),
        function!("-", |a: Numeric, b: Numeric| -> Numeric { a.checked_sub(&b)? }),
        function!("*", |a: Numeric, b: Numeric| -> Numeric { a.checked_mul(&b)? }),
        function!("/", |a: Numeric, b: Numeric| -> Numeric { a.checked_div(&b)? }),
        function!("%", |a: Numeric, b: Numeric| -> Numeric { a.checked_rem(&b)? }),
        function!("mod", |a: Numeric, b: Numeric| -> Numeric { a.checked_rem(&b)? }),
        function!("-", |a: Numeric| -> Numeric { -&a }),
        function!("abs", |a: Numeric| -> Numeric { a.abs() }),
        function!("gcd", |a: Numeric, b: Numeric| -> Numeric { of_numerics(gcd, &a, &b)? }),
        function!("lcm", |a: Numeric, b: Numeric| -> Numeric { of_numerics(lcm, &a, &b)? }),
        function!("quotient", |a: Numeric, b: Numeric| -> Numeric {
            a.divide(&b, |a, b| a.over(b, a.quotient_scale(b).max(MIN_DIGITS as u32)))?
        }),
        function!("div", |a: Numeric, b: Numeric| -> Numeric {
            a.divide(&b, |a, b| {
                let (a, b, _) = a.aligned(b);
                Decimal::new(a.div_rem(&b).0, 0)
            })?
        }),
    ]
}

fn divisor(integer: i64) -> Result<i64> {
    if integer == 0 { Err(division_by_zero()) } else { Ok(integer) }
}

fn fitted(result: Option<i64>) -> Result<i64> {
    result.ok_or_else(|| {
        Error::data("a result doesn't fit bigint").hint("cast an operand to `numeric`")
    })
}

fn gcd(a: &Whole, b: &Whole) -> Whole {
    let (mut a, mut b) = (a.abs(), b.abs());
    while b != Whole::ZERO {
        let (_, rest) = a.div_rem(&b);
        (a, b) = (b, rest);
    }
    a
}

fn lcm(a: &Whole, b: &Whole) -> Whole {
    if *a == Whole::ZERO { Whole::ZERO } else { (&a.div_rem(&gcd(a, b)).0 * b).abs() }
}

fn of_integers(common: fn(&Whole, &Whole) -> Whole, a: i64, b: i64) -> Result<i64> {
    let result = common(&Whole::Small(a.into()), &Whole::Small(b.into()));
    fitted(result.small().and_then(|it| it.try_into().ok()))
}

fn of_numerics(common: fn(&Whole, &Whole) -> Whole, a: &Numeric, b: &Numeric) -> Result<Numeric> {
    let (Some(a), Some(b)) = (a.finite(), b.finite()) else { return Ok(Numeric::NAN) };
    let (a, b, scale) = a.aligned(b);
    Decimal { mantissa: common(&a, &b), scale }.checked()
}

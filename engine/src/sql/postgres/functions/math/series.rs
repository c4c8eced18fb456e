//! Roots, logarithms and powers of decimals, to any number of decimals.
//!
//! The series work on integers that count units of `2^-bits`, with bits to spare for the error that
//! gathers. Each first brings its argument near the point where it converges quickly. A logarithm
//! takes square roots, as `ln 10 = 64 ln 10^(1/64)`, and an exponential halves, as
//! `e^10 = (e^(10/4096))^4096`.

use std::f64::consts::LOG10_E;

use num_bigint::BigInt;
use num_traits::{One, Signed, Zero};
use tablecast_core::{Error, Result};

use super::{
    numeric::{Decimal, Rounding},
    whole::Whole,
};

/// The most digits that a series is summed to, which bounds the time that one value takes.
const MAX_DIGITS: u32 = 5000;

const SPARE_BITS: u32 = 128;

/// The nearest root with this scale, of a number that isn't negative.
pub(super) fn sqrt(x: &Decimal, scale: u32) -> Decimal {
    let square = x.mantissa_at(2 * (scale as i32 + 1), Rounding::TowardZero);
    let root = Decimal { mantissa: square.big().sqrt().into(), scale: scale + 1 };
    root.rounded(scale as i32, Rounding::Nearest)
}

/// The natural logarithm of a positive number.
pub(super) fn ln(x: &Decimal, scale: u32) -> Result<Decimal> {
    let fixed = Fixed::with_digits(scale)?;
    let tens = Some(x.magnitude()).filter(|it| it.abs() > 8).unwrap_or(0);
    let rest = Decimal::new(x.mantissa.clone(), x.scale as i32 + tens);
    let mut log = fixed.ln(fixed.read(&rest));
    if tens != 0 {
        log += fixed.ln(fixed.one() * 10) * tens;
    }
    Ok(fixed.write(log, scale))
}

/// `e^x`, for an `x` within a few thousand of zero.
pub(super) fn exp(x: &Decimal, scale: u32) -> Result<Decimal> {
    let fixed = Fixed::with_digits(scale + (x.to_f64() * LOG10_E).max(0.0) as u32)?;
    let x = fixed.read(x);
    let halvings = (x.bits() + 8).saturating_sub(fixed.bits.into());
    let x = x >> halvings;
    let (mut sum, mut term, mut place) = (BigInt::zero(), fixed.one(), 0_u32);
    while !term.is_zero() {
        sum += &term;
        place += 1;
        term = fixed.times(&term, &x) / place;
    }
    Ok(fixed.write((0..halvings).fold(sum, |power, _| fixed.times(&power, &power)), scale))
}

/// A whole power, by squaring, with each step rounded to so many significant digits.
pub(super) fn whole_power(base: &Decimal, exponent: u32, digits: u32) -> Decimal {
    let times = |a: &Decimal, b: &Decimal| {
        let product = a * b;
        let excess = product.mantissa.length().saturating_sub(digits).min(product.scale);
        product.rounded((product.scale - excess) as i32, Rounding::Nearest)
    };
    (0..u32::BITS - exponent.leading_zeros()).rev().fold(Decimal::ONE, |power, bit| {
        let square = times(&power, &power);
        if (exponent >> bit) & 1 == 1 { times(&square, base) } else { square }
    })
}

/// Arithmetic on integers that count units of `2^-bits`.
struct Fixed {
    bits: u32,
}

impl Fixed {
    fn with_digits(digits: u32) -> Result<Self> {
        if digits > MAX_DIGITS {
            return Err(Error::data(format!(
                "a power or a logarithm needs over {MAX_DIGITS} digits"
            ))
            .hint("round its arguments, or cast them to `double precision`"));
        }
        Ok(Self { bits: digits * 10 / 3 + SPARE_BITS })
    }

    fn one(&self) -> BigInt {
        BigInt::one() << self.bits
    }

    fn read(&self, x: &Decimal) -> BigInt {
        (&*x.mantissa.big() << self.bits) / &*Whole::ten_to(x.scale).big()
    }

    fn write(&self, x: BigInt, scale: u32) -> Decimal {
        Decimal {
            mantissa: Whole::from(x).with_zeros(scale).div_rounded(&self.one().into()),
            scale,
        }
    }

    fn times(&self, a: &BigInt, b: &BigInt) -> BigInt {
        (a * b) >> self.bits
    }

    /// Sums `ln x = 2 (z + z^3/3 + z^5/5 + …)`, where `z = (x - 1) / (x + 1)`.
    fn ln(&self, mut x: BigInt) -> BigInt {
        let (one, mut roots) = (self.one(), 0_u32);
        while (&x - &one).bits() + 4 > self.bits.into() {
            x = (x << self.bits).sqrt();
            roots += 1;
        }
        let z = ((&x - &one) << self.bits) / (x + one);
        let (square, mut power) = (self.times(&z, &z), z.abs());
        let (mut sum, mut place) = (BigInt::zero(), 1_u32);
        while !power.is_zero() {
            sum += &power / place;
            power = self.times(&power, &square);
            place += 2;
        }
        (sum * z.signum()) << (roots + 1)
    }
}

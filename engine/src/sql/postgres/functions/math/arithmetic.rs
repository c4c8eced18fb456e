//! The arithmetic of numerics, with the scale that Postgres gives each result.

use std::ops::{Add, Mul, Neg, Sub};

use tablecast_core::{Error, Result};

use super::{
    numeric::{Decimal, MAX_SCALE, Numeric, Rounding, Value},
    whole::Whole,
};

/// A result that can't be exact has at least this many significant digits.
pub(super) const MIN_DIGITS: i32 = 16;

/// A result that can't be exact has at most this many decimals.
pub(super) const MAX_INEXACT_SCALE: i32 = 1000;

pub(super) fn division_by_zero() -> Error {
    Error::data("division by zero").hint("`nullif(divisor, 0)` makes the result NULL instead")
}

impl Numeric {
    pub fn checked_add(&self, other: &Self) -> Result<Self> {
        match (&self.0, &other.0) {
            (Value::Finite(ours), Value::Finite(theirs)) => (ours + theirs).checked(),
            (Value::Finite(_), _) => Ok(other.clone()),
            _ if other.is_finite() || self == other => Ok(self.clone()),
            _ => Ok(Self::NAN),
        }
    }

    pub fn checked_sub(&self, other: &Self) -> Result<Self> {
        self.checked_add(&-other)
    }

    pub fn checked_mul(&self, other: &Self) -> Result<Self> {
        match (&self.0, &other.0) {
            (Value::Finite(ours), Value::Finite(theirs)) => match ours * theirs {
                exact if exact.scale <= MAX_SCALE => exact.checked(),
                exact => exact.rounded(MAX_SCALE as i32, Rounding::Nearest).checked(),
            },
            (Value::NaN, _) | (_, Value::NaN) => Ok(Self::NAN),
            _ => Ok(Self::infinity_with_sign(self.signum() * other.signum())),
        }
    }

    pub fn checked_div(&self, other: &Self) -> Result<Self> {
        self.divide(other, |ours, theirs| ours.over(theirs, ours.quotient_scale(theirs)))
    }

    pub fn checked_rem(&self, other: &Self) -> Result<Self> {
        match (&self.0, &other.0) {
            (Value::NaN, _) | (_, Value::NaN) => Ok(Self::NAN),
            _ if other.signum() == 0 => Err(division_by_zero()),
            (Value::Finite(ours), Value::Finite(theirs)) => {
                let (ours, theirs, scale) = ours.aligned(theirs);
                Decimal { mantissa: ours.div_rem(&theirs).1, scale }.checked()
            }
            (Value::Finite(_), _) => Ok(self.clone()),
            _ => Ok(Self::NAN),
        }
    }

    /// Settles what every division has in common, and leaves `finite` the rest.
    pub(super) fn divide(
        &self,
        other: &Self,
        finite: impl FnOnce(&Decimal, &Decimal) -> Decimal,
    ) -> Result<Self> {
        match (&self.0, &other.0) {
            (Value::NaN, _) | (_, Value::NaN) => Ok(Self::NAN),
            _ if other.signum() == 0 => Err(division_by_zero()),
            (Value::Finite(ours), Value::Finite(theirs)) => finite(ours, theirs).checked(),
            (Value::Finite(_), _) => Ok(0.into()),
            (_, Value::Finite(_)) => Ok(Self::infinity_with_sign(self.signum() * other.signum())),
            _ => Ok(Self::NAN),
        }
    }

    pub(super) fn abs(&self) -> Self {
        if self.signum() < 0 { -self } else { self.clone() }
    }

    fn infinity_with_sign(signum: i8) -> Self {
        match signum {
            ..0 => Self::NEG_INFINITY,
            0 => Self::NAN,
            1.. => Self::INFINITY,
        }
    }
}

impl Neg for &Numeric {
    type Output = Numeric;

    fn neg(self) -> Numeric {
        Numeric(match &self.0 {
            Value::NegInfinity => Value::Infinity,
            Value::Finite(it) => {
                Value::Finite(Decimal { mantissa: -&it.mantissa, scale: it.scale })
            }
            Value::Infinity => Value::NegInfinity,
            Value::NaN => Value::NaN,
        })
    }
}

impl Decimal {
    /// The nearest quotient with this scale. The divisor must not be zero.
    pub fn over(&self, divisor: &Self, scale: u32) -> Self {
        let (ours, theirs) = (divisor.scale + scale, self.scale);
        let dividend = self.mantissa.with_zeros(ours.saturating_sub(theirs));
        let divisor = divisor.mantissa.with_zeros(theirs.saturating_sub(ours));
        Self { mantissa: dividend.div_rounded(&divisor), scale }
    }

    /// The scale of a quotient, which has enough digits and no fewer decimals than either operand.
    ///
    /// Postgres judges its size by the operands' first groups of four digits, so the scale moves in
    /// steps of four: `1 / 3` has 20 decimals, `10 / 3` has 16, and `100000 / 3` has 12.
    pub fn quotient_scale(&self, divisor: &Self) -> u32 {
        let ((our_place, ours), (their_place, theirs)) =
            (self.first_group(), divisor.first_group());
        let place = our_place - their_place - i32::from(ours <= theirs);
        inexact_scale(MIN_DIGITS - 4 * place, self.scale.max(divisor.scale))
    }

    /// Where its first digit is in base 10,000, and that digit.
    pub fn first_group(&self) -> (i32, Whole) {
        let place = if self.is_zero() { 0 } else { self.magnitude().div_euclid(4) };
        (place, self.mantissa_at(-4 * place, Rounding::TowardZero).abs())
    }
}

/// The scale of a result that can't be exact, from what its size calls for and its operands' scale.
pub(super) fn inexact_scale(wanted: i32, of_operands: u32) -> u32 {
    wanted.max(of_operands as i32).min(MAX_INEXACT_SCALE) as u32
}

impl Add for &Decimal {
    type Output = Decimal;

    fn add(self, other: Self) -> Decimal {
        let (ours, theirs, scale) = self.aligned(other);
        Decimal { mantissa: &ours + &theirs, scale }
    }
}

impl Sub for &Decimal {
    type Output = Decimal;

    fn sub(self, other: Self) -> Decimal {
        let (ours, theirs, scale) = self.aligned(other);
        Decimal { mantissa: &ours - &theirs, scale }
    }
}

impl Mul for &Decimal {
    type Output = Decimal;

    fn mul(self, other: Self) -> Decimal {
        Decimal { mantissa: &self.mantissa * &other.mantissa, scale: self.scale + other.scale }
    }
}

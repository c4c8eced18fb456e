//! Postgres's `numeric`: its range, its order and how it is rounded.

use std::cmp::Ordering;

use tablecast_core::{Error, Result};

use super::whole::Whole;

/// The most digits that a numeric has before its point.
pub(super) const MAX_WHOLE_DIGITS: u32 = 131_072;

/// The most digits that a numeric has after its point.
pub(super) const MAX_SCALE: u32 = 16_383;

/// An exact number that remembers how many decimals to show, or an infinity, or NaN.
///
/// Numerics compare by value, so `1.1` equals `1.10`. NaN equals itself, and is above all others.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Numeric(pub(super) Value);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Value {
    NegInfinity,
    Finite(Decimal),
    Infinity,
    NaN,
}

/// The number `mantissa / 10^scale`.
#[derive(Debug, Clone)]
pub(super) struct Decimal {
    pub mantissa: Whole,
    pub scale: u32,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Rounding {
    /// With a half going away from zero.
    Nearest,
    TowardZero,
    Down,
    Up,
}

impl Numeric {
    pub const INFINITY: Self = Self(Value::Infinity);
    pub const NEG_INFINITY: Self = Self(Value::NegInfinity);
    pub const NAN: Self = Self(Value::NaN);

    /// The number `mantissa / 10^scale`.
    pub const fn new(mantissa: i128, scale: u32) -> Self {
        Self(Value::Finite(Decimal { mantissa: Whole::Small(mantissa), scale }))
    }

    pub fn is_finite(&self) -> bool {
        self.finite().is_some()
    }

    pub fn is_nan(&self) -> bool {
        matches!(self.0, Value::NaN)
    }

    pub(super) fn finite(&self) -> Option<&Decimal> {
        match &self.0 {
            Value::Finite(decimal) => Some(decimal),
            _ => None,
        }
    }

    /// -1, 0 or 1. NaN counts as positive.
    pub(super) fn signum(&self) -> i8 {
        match &self.0 {
            Value::NegInfinity => -1,
            Value::Finite(decimal) => decimal.mantissa.signum(),
            Value::Infinity | Value::NaN => 1,
        }
    }

    /// Bytes in the order of the values, of which none begins with another.
    ///
    /// After a byte for the class come the magnitude, the digits without trailing zeros, and a
    /// zero. For a negative number these are inverted.
    pub fn key(&self) -> Vec<u8> {
        let decimal = match &self.0 {
            Value::NegInfinity => return vec![0],
            Value::Finite(decimal) if decimal.is_zero() => return vec![2],
            Value::Finite(decimal) => decimal,
            Value::Infinity => return vec![4],
            Value::NaN => return vec![5],
        };
        let printed = decimal.mantissa.to_string();
        let digits = printed.trim_start_matches('-');
        let magnitude = (digits.len() as u32).wrapping_sub(decimal.scale) ^ (1 << 31);
        let digits = digits.trim_end_matches('0').as_bytes();
        let mut key = [&[3], &magnitude.to_be_bytes()[..], digits, &[0]].concat();
        if self.signum() < 0 {
            key.iter_mut().for_each(|byte| *byte = !*byte);
            key[0] = 1;
        }
        key
    }
}

impl From<i64> for Numeric {
    fn from(integer: i64) -> Self {
        Self::new(integer.into(), 0)
    }
}

pub(super) fn out_of_range() -> Error {
    Error::data(format!(
        "a numeric has at most {MAX_WHOLE_DIGITS} digits before the point and {MAX_SCALE} after it"
    ))
}

impl Decimal {
    pub const ONE: Self = Self { mantissa: Whole::ONE, scale: 0 };

    /// The number `mantissa / 10^scale`, where the scale may be negative.
    pub fn new(mantissa: Whole, scale: i32) -> Self {
        match u32::try_from(scale) {
            Ok(scale) => Self { mantissa, scale },
            Err(_) => Self { mantissa: mantissa.with_zeros(scale.unsigned_abs()), scale: 0 },
        }
    }

    /// As a numeric, if it is in range.
    pub fn checked(self) -> Result<Numeric> {
        if self.scale > MAX_SCALE || self.mantissa.is_longer_than(MAX_WHOLE_DIGITS + self.scale) {
            return Err(out_of_range());
        }
        Ok(Numeric(Value::Finite(self)))
    }

    pub fn is_zero(&self) -> bool {
        self.mantissa == Whole::ZERO
    }

    pub fn abs(&self) -> Self {
        Self { mantissa: self.mantissa.abs(), scale: self.scale }
    }

    /// The power of ten that its first digit stands for: 2 for 123.4, and -2 for 0.05.
    pub fn magnitude(&self) -> i32 {
        self.mantissa.length() as i32 - self.scale as i32 - 1
    }

    /// The mantissa that it would have with another scale.
    pub fn mantissa_at(&self, scale: i32, how: Rounding) -> Whole {
        let count = scale.abs_diff(self.scale as i32);
        if scale >= self.scale as i32 {
            return self.mantissa.with_zeros(count);
        }
        let unit = Whole::ten_to(count);
        let direction = match how {
            Rounding::Nearest => return self.mantissa.div_rounded(&unit),
            Rounding::TowardZero => 0,
            Rounding::Down => -1,
            Rounding::Up => 1,
        };
        match self.mantissa.div_rem(&unit) {
            (cut, rest) if rest.signum() == direction => &cut + &Whole::Small(direction.into()),
            (cut, _) => cut,
        }
    }

    pub fn rounded(&self, decimals: i32, how: Rounding) -> Self {
        Self::new(self.mantissa_at(decimals, how), decimals)
    }

    /// The mantissas of both at the larger of their scales, and that scale.
    pub fn aligned(&self, other: &Self) -> (Whole, Whole, u32) {
        let scale = self.scale.max(other.scale);
        let widened = |it: &Self| it.mantissa.with_zeros(scale - it.scale);
        (widened(self), widened(other), scale)
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let (ours, theirs, _) = self.aligned(other);
        ours.cmp(&theirs)
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}

//! An integer of any size, which allocates only when it is past 128 bits.

use std::{
    borrow::Cow,
    cmp::Ordering,
    f64::consts::LOG10_2,
    fmt,
    ops::{Add, Mul, Neg, Sub},
};

use num_bigint::{BigInt, Sign};
use num_integer::Integer;
use num_traits::ToPrimitive;

const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut at = 1;
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Whole {
    Small(i128),
    /// Never a value that `Small` can hold.
    Big(BigInt),
}

impl Whole {
    pub const ZERO: Self = Self::Small(0);
    pub const ONE: Self = Self::Small(1);

    pub fn ten_to(power: u32) -> Self {
        match POWERS_OF_TEN.get(power as usize) {
            Some(small) => Self::Small(*small),
            None => Self::Big(BigInt::from(10).pow(power)),
        }
    }

    /// From the values of its decimal digits, the highest first.
    pub fn from_digits(digits: impl Iterator<Item = u8> + Clone) -> Self {
        let append = |sum: i128, digit: u8| sum.checked_mul(10)?.checked_add(digit.into());
        digits.clone().try_fold(0, append).map(Self::Small).unwrap_or_else(|| {
            let digits: Vec<_> = digits.collect();
            BigInt::from_radix_be(Sign::Plus, &digits, 10).unwrap_or_default().into()
        })
    }

    pub fn small(&self) -> Option<i128> {
        match self {
            Self::Small(small) => Some(*small),
            Self::Big(_) => None,
        }
    }

    pub fn big(&self) -> Cow<'_, BigInt> {
        match self {
            Self::Small(small) => Cow::Owned((*small).into()),
            Self::Big(big) => Cow::Borrowed(big),
        }
    }

    pub fn signum(&self) -> i8 {
        match self {
            Self::Small(small) => small.signum() as i8,
            Self::Big(big) if big.sign() == Sign::Minus => -1,
            Self::Big(_) => 1,
        }
    }

    pub fn abs(&self) -> Self {
        if self.signum() < 0 { -self } else { self.clone() }
    }

    /// How many decimal digits it has. Zero has none.
    pub fn length(&self) -> u32 {
        match self {
            Self::Small(small) => small.unsigned_abs().checked_ilog10().map_or(0, |log| log + 1),
            Self::Big(big) => {
                let at_least = ((big.bits() - 1) as f64 * LOG10_2) as u32 + 1;
                at_least + u32::from(big.magnitude() >= Self::ten_to(at_least).big().magnitude())
            }
        }
    }

    /// Whether it has more digits than this. It is quicker than counting them.
    pub fn is_longer_than(&self, digits: u32) -> bool {
        match self {
            Self::Small(small) => (POWERS_OF_TEN.get(digits as usize))
                .is_some_and(|limit| small.unsigned_abs() >= limit.unsigned_abs()),
            Self::Big(big) => big.bits() > 3 * u64::from(digits) && self.length() > digits,
        }
    }

    pub fn with_zeros(&self, count: u32) -> Self {
        if count == 0 || *self == Self::ZERO { self.clone() } else { self * &Self::ten_to(count) }
    }

    /// The quotient, cut toward zero, and what remains. The divisor must not be zero.
    pub fn div_rem(&self, divisor: &Self) -> (Self, Self) {
        if let (Self::Small(ours), Self::Small(theirs)) = (self, divisor)
            && let Some(quotient) = ours.checked_div(*theirs)
        {
            return (Self::Small(quotient), Self::Small(ours - quotient * theirs));
        }
        let (quotient, rest) = self.big().div_rem(&divisor.big());
        (quotient.into(), rest.into())
    }

    /// The nearest quotient, with a half going away from zero. The divisor must not be zero.
    pub fn div_rounded(&self, divisor: &Self) -> Self {
        let (quotient, rest) = self.div_rem(divisor);
        if (&rest + &rest).abs() < divisor.abs() {
            return quotient;
        }
        &quotient + &Self::Small((self.signum() * divisor.signum()).into())
    }
}

impl From<BigInt> for Whole {
    fn from(big: BigInt) -> Self {
        big.to_i128().map_or(Self::Big(big), Self::Small)
    }
}

macro_rules! operators {
    ($($operator:ident::$method:ident = $checked:ident;)+) => {$(
        impl $operator for &Whole {
            type Output = Whole;

            fn $method(self, other: Self) -> Whole {
                if let (Whole::Small(ours), Whole::Small(theirs)) = (self, other)
                    && let Some(small) = ours.$checked(*theirs)
                {
                    return Whole::Small(small);
                }
                $operator::$method(&*self.big(), &*other.big()).into()
            }
        }
    )+};
}

operators! {
    Add::add = checked_add;
    Sub::sub = checked_sub;
    Mul::mul = checked_mul;
}

impl Neg for &Whole {
    type Output = Whole;

    fn neg(self) -> Whole {
        &Whole::ZERO - self
    }
}

impl Ord for Whole {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Small(ours), Self::Small(theirs)) => ours.cmp(theirs),
            _ => self.big().cmp(&other.big()),
        }
    }
}

impl PartialOrd for Whole {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Whole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Small(small) => f.write_str(itoa::Buffer::new().format(*small)),
            Self::Big(big) => write!(f, "{big}"),
        }
    }
}

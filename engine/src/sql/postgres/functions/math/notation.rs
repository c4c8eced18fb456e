//! Numerics read from text, and printed.

use std::{fmt, num::IntErrorKind, str::FromStr};

use tablecast_core::{Error, Result};

use super::{
    numeric::{Decimal, MAX_SCALE, MAX_WHOLE_DIGITS, Numeric, Value, out_of_range},
    whole::Whole,
};

/// Text without the white space that Postgres allows around a value.
pub(super) fn trimmed(text: &str) -> &str {
    text.trim_matches([' ', '\t', '\n', '\x0b', '\x0c', '\r'])
}

/// Whether there is a minus, and what follows any sign.
pub(super) fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

impl FromStr for Numeric {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = || Error::data(format!("`{text}` is not a number"));
        let (negative, unsigned) = split_sign(trimmed(text));
        let (number, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits = whole.bytes().chain(fraction.bytes());
        if whole.len() + fraction.len() == 0 || !digits.clone().all(|it| it.is_ascii_digit()) {
            return match unsigned.to_ascii_lowercase().as_str() {
                "inf" | "infinity" if negative => Ok(Self::NEG_INFINITY),
                "inf" | "infinity" => Ok(Self::INFINITY),
                "nan" if unsigned == trimmed(text) => Ok(Self::NAN),
                _ => Err(invalid()),
            };
        }
        let exponent = trimmed(exponent).parse::<i32>().map_err(|error| match error.kind() {
            IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => out_of_range(),
            _ => invalid(),
        })?;
        let digits = digits.map(|it| it - b'0').skip_while(|it| *it == 0);
        let (length, scale) =
            (digits.clone().count() as i64, fraction.len() as i64 - exponent as i64);
        if scale > MAX_SCALE.into() || (length > 0 && length - scale > MAX_WHOLE_DIGITS.into()) {
            return Err(out_of_range());
        }
        let mantissa = Whole::from_digits(digits);
        let mantissa = if negative { -&mantissa } else { mantissa };
        Ok(Self(Value::Finite(Decimal::new(mantissa, scale as i32))))
    }
}

impl fmt::Display for Numeric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Value::NegInfinity => f.write_str("-Infinity"),
            Value::Finite(decimal) => decimal.fmt(f),
            Value::Infinity => f.write_str("Infinity"),
            Value::NaN => f.write_str("NaN"),
        }
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut buffer, long) = (itoa::Buffer::new(), &mut String::new());
        let (negative, digits) = split_sign(match &self.mantissa {
            Whole::Small(small) => buffer.format(*small),
            Whole::Big(big) => {
                *long = big.to_string();
                long
            }
        });
        let (sign, scale) = (if negative { "-" } else { "" }, self.scale as usize);
        match digits.split_at(digits.len().saturating_sub(scale)) {
            (whole, "") => write!(f, "{sign}{whole}"),
            ("", fraction) => write!(f, "{sign}0.{fraction:0>scale$}"),
            (whole, fraction) => write!(f, "{sign}{whole}.{fraction}"),
        }
    }
}

impl Numeric {
    /// The nearest double, which is an infinity or zero for a number past their range.
    pub fn to_f64(&self) -> f64 {
        match &self.0 {
            Value::NegInfinity => f64::NEG_INFINITY,
            Value::Finite(decimal) => decimal.to_f64(),
            Value::Infinity => f64::INFINITY,
            Value::NaN => f64::NAN,
        }
    }
}

impl Decimal {
    pub fn to_f64(&self) -> f64 {
        match (self.mantissa.small(), self.scale) {
            // Where doubles hold both exactly, their quotient is rightly rounded.
            (Some(mantissa), ..=18) if mantissa.unsigned_abs() < 1 << f64::MANTISSA_DIGITS => {
                mantissa as i64 as f64 / 10_i64.pow(self.scale) as f64
            }
            _ => self.to_string().parse().unwrap_or(f64::NAN),
        }
    }
}

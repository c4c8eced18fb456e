//! A value that SQL takes as a parameter.

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use tablecast_core::{Error, Result};

/// The value of a `$name` in SQL. See [`Settings::var`](crate::Settings::var).
///
/// Text takes its type from where it stands, as a string parameter does in Postgres.
#[derive(Clone)]
pub struct Var {
    pub(crate) value: Value,
    pub(crate) is_secret: bool,
}

#[derive(Clone)]
pub(crate) enum Value {
    Text(String),
    Integer(i64),
    Decimal(String),
    Boolean(bool),
    Date(NaiveDate),
    Timestamp(NaiveDateTime),
    Instant(DateTime<Utc>),
    /// A secret that isn't to be had, for this reason.
    Missing(Error),
}

impl Var {
    /// An exact number, such as `0.075`.
    pub fn decimal(text: &str) -> Result<Self> {
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
        let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_digit());
        match is_digits(whole) && is_digits(fraction) {
            true => Ok(Self::plain(Value::Decimal(text.to_owned()))),
            false => Err(Error::config("it must be a plain number, such as 0.075")),
        }
    }

    /// Text that is never stored or shown, such as a salt. A function's SQL may only hash or
    /// compare it, and no other query can use it.
    pub fn secret(text: impl Into<String>) -> Self {
        Self { value: Value::Text(text.into()), is_secret: true }
    }

    /// A secret that isn't set. The functions that use it fail with this error when they run.
    #[doc(hidden)]
    pub fn missing(why: Error) -> Self {
        Self { value: Value::Missing(why), is_secret: true }
    }

    /// Another value of the same type, read from text.
    pub(crate) fn like(&self, text: &str) -> Result<Self> {
        let (value, wanted) = match self.value {
            Value::Text(_) | Value::Missing(_) => (Some(Value::Text(text.to_owned())), ""),
            Value::Decimal(_) => return Self::decimal(text),
            Value::Integer(_) => (text.parse().ok().map(Value::Integer), "a whole number"),
            Value::Boolean(_) => (text.parse().ok().map(Value::Boolean), "`true` or `false`"),
            Value::Date(_) => (iso(text).map(Value::Date), "a date, such as 2026-01-31"),
            Value::Timestamp(_) => {
                (iso(text).map(Value::Timestamp), "a time, such as 2026-01-31T09:00:00")
            }
            Value::Instant(_) => {
                (iso(text).map(Value::Instant), "a time, such as 2026-01-31T09:00:00Z")
            }
        };
        let value = value.ok_or_else(|| Error::config(format!("it must be {wanted}")))?;
        Ok(Self { value, is_secret: self.is_secret })
    }

    fn plain(value: Value) -> Self {
        Self { value, is_secret: false }
    }
}

/// chrono would take `01-02-26` for a day in the year 1.
fn iso<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.replacen(' ', "T", 1).parse().ok().filter(|_| text.find('-') == Some(4))
}

macro_rules! plain_from {
    ($($ty:ty => $variant:ident),*) => {$(
        impl From<$ty> for Var {
            fn from(value: $ty) -> Self {
                Self::plain(Value::$variant(value.into()))
            }
        }
    )*};
}

plain_from! {
    &str => Text, String => Text, i32 => Integer, i64 => Integer, bool => Boolean,
    NaiveDate => Date, NaiveDateTime => Timestamp, DateTime<Utc> => Instant
}

//! What a value is to Postgres, and how Arrow carries it.

use std::{fmt, sync::Arc};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tablecast_core::arrow::datatypes::{DataType, Field, TimeUnit};

/// A computed timestamp is a count of nanoseconds in 128 bits, so that it needs no choice between
/// the range of microseconds and the precision of nanoseconds.
pub(crate) const WIDE_TIMESTAMP: DataType = DataType::Decimal128(38, 9);

/// A computed interval is its months, days and nanoseconds, in 4, 4 and 16 bytes.
pub(crate) const WIDE_INTERVAL: DataType = DataType::FixedSizeBinary(24);

/// A Postgres type, without its modifiers.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Kind {
    /// A quoted literal or NULL, which takes the type that its place asks for.
    Unknown,
    Boolean,
    SmallInt,
    Int,
    BigInt,
    Numeric,
    Real,
    Double,
    Text,
    /// `char(n)`, whose trailing spaces mean nothing.
    Char,
    Bytes,
    Uuid,
    /// A document as it was written.
    Json,
    /// A document as Postgres prints a `jsonb`.
    Jsonb,
    /// One of these labels, which are in order.
    Enum(Vec<String>),
    Date,
    Time,
    TimeWithZone,
    Timestamp,
    /// `timestamptz`. The session's zone is UTC.
    Instant,
    Interval,
    Array(Box<Type>),
    Struct(Vec<(String, Type)>),
    /// A type that only its source knows, by its name there.
    Opaque(Option<String>),
    /// An Arrow type that Postgres has no match for, such as a map.
    Foreign,
}

/// A kind, with the Arrow type that holds its values at some place in a plan.
///
/// | kind | carriers, with the widest first |
/// |---|---|
/// | the integers | any integer |
/// | `Numeric` | text, `Decimal128` |
/// | `Time` | `Time64` |
/// | `Timestamp`, `Instant` | [`WIDE_TIMESTAMP`], `Timestamp` of any unit |
/// | `Interval` | [`WIDE_INTERVAL`], ISO 8601 text, `Duration`, `Interval(MonthDayNano)` |
/// | `Array` | `List`, or Postgres's text for an array, which functions never see |
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Type {
    pub kind: Kind,
    #[serde(with = "spelled")]
    pub carrier: DataType,
}

impl Kind {
    pub fn is_integer(&self) -> bool {
        matches!(self, Self::SmallInt | Self::Int | Self::BigInt)
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Real | Self::Double)
    }

    pub fn is_exact(&self) -> bool {
        self.is_integer() || *self == Self::Numeric
    }

    pub fn is_number(&self) -> bool {
        self.is_exact() || self.is_float()
    }

    pub fn array_of(element: impl Into<Type>) -> Self {
        Self::Array(Box::new(element.into()))
    }

    pub fn carried_by(self, carrier: DataType) -> Type {
        Type { kind: self, carrier }
    }
}

impl Type {
    /// The type of an array's elements.
    pub fn element(&self) -> Option<&Self> {
        match &self.kind {
            Kind::Array(element) => Some(element),
            _ => None,
        }
    }
}

/// A kind in the carrier that holds all its values.
impl From<Kind> for Type {
    fn from(kind: Kind) -> Self {
        let carrier = match &kind {
            Kind::Boolean => DataType::Boolean,
            Kind::SmallInt => DataType::Int16,
            Kind::Int => DataType::Int32,
            Kind::BigInt => DataType::Int64,
            Kind::Real => DataType::Float32,
            Kind::Double => DataType::Float64,
            Kind::Bytes => DataType::Binary,
            Kind::Date => DataType::Date32,
            Kind::Time => DataType::Time64(TimeUnit::Nanosecond),
            Kind::Timestamp | Kind::Instant => WIDE_TIMESTAMP,
            Kind::Interval => WIDE_INTERVAL,
            Kind::Array(element) => DataType::new_list(element.carrier.clone(), true),
            Kind::Struct(fields) => DataType::Struct(
                (fields.iter())
                    .map(|(name, ty)| Arc::new(Field::new(name, ty.carrier.clone(), true)))
                    .collect(),
            ),
            Kind::Foreign => DataType::Null,
            _ => DataType::Utf8,
        };
        Self { kind, carrier }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unknown => "unknown",
            Self::Boolean => "boolean",
            Self::SmallInt => "smallint",
            Self::Int => "integer",
            Self::BigInt => "bigint",
            Self::Numeric => "numeric",
            Self::Real => "real",
            Self::Double => "double precision",
            Self::Text => "text",
            Self::Char => "char",
            Self::Bytes => "bytea",
            Self::Uuid => "uuid",
            Self::Json => "json",
            Self::Jsonb => "jsonb",
            Self::Enum(_) => "enum",
            Self::Date => "date",
            Self::Time => "time",
            Self::TimeWithZone => "timetz",
            Self::Timestamp => "timestamp",
            Self::Instant => "timestamptz",
            Self::Interval => "interval",
            Self::Array(element) => return write!(f, "{}[]", element.kind),
            Self::Struct(fields) => {
                let fields = fields.iter().map(|(name, ty)| format!("{name} {}", ty.kind));
                return write!(f, "struct<{}>", fields.format(", "));
            }
            Self::Opaque(name) => name.as_deref().unwrap_or("opaque"),
            Self::Foreign => "map",
        })
    }
}

/// An Arrow type as its text, which is how it travels to a cluster.
mod spelled {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};
    use tablecast_core::arrow::datatypes::DataType;

    pub fn serialize<S: Serializer>(carrier: &DataType, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(carrier)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<DataType, D::Error> {
        String::deserialize(from)?.parse().map_err(D::Error::custom)
    }
}

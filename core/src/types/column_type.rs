//! The logical types, and the one Arrow type that carries each.

use std::sync::Arc;

use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, Field, Fields, TimeUnit};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The [`ColumnType::Date`] that means `infinity`. Its negation is `-infinity`, as in DuckDB.
pub const INFINITE_DATE: i32 = i32::MAX;

/// The timestamp or instant that means `infinity`. Its negation is `-infinity`, as in DuckDB.
pub const INFINITE_TIMESTAMP: i64 = i64::MAX;

/// How finely a time is counted.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// Microseconds, which is what most databases keep.
    Micro,
    /// Nanoseconds. A timestamp then spans only the years 1678 to 2261.
    Nano,
}

impl Unit {
    /// How many make a second.
    pub const fn per_second(self) -> i64 {
        match self {
            Self::Micro => 1_000_000,
            Self::Nano => 1_000_000_000,
        }
    }

    fn arrow(self) -> TimeUnit {
        match self {
            Self::Micro => TimeUnit::Microsecond,
            Self::Nano => TimeUnit::Nanosecond,
        }
    }

    fn holding(unit: TimeUnit) -> Self {
        if unit == TimeUnit::Nanosecond { Self::Nano } else { Self::Micro }
    }
}

/// What a column's values mean. [`ColumnType::arrow`] says how they travel.
///
/// `Display` and `FromStr` use the spelling of a project file, such as `decimal(10,2)`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the plain numbers need no words")]
pub enum ColumnType {
    Boolean,
    Int8,
    Int16,
    Int32,
    Int64,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float32,
    Float64,
    /// An exact number of up to 38 digits, `scale` of them after the point.
    Decimal {
        precision: u8,
        scale: u8,
    },
    /// An exact number that `Decimal` can't hold, with its precision and scale if it has any. It
    /// travels as its digits in text, or as `NaN`, `Infinity` or `-Infinity`.
    WideDecimal(Option<(u16, i16)>),
    Text,
    Bytes,
    /// Travels as text: lower case, with hyphens.
    Uuid,
    /// Travels as the document's own text, so no number passes through a float.
    Json,
    /// One of these labels, as text.
    Enum(Vec<String>),
    /// Days since 1970, or ±[`INFINITE_DATE`].
    Date,
    /// A time of day, from 00:00:00 up to and including 24:00:00.
    Time(Unit),
    /// A time of day with an offset, as text such as `10:00:00+02:00`.
    TimeWithZone,
    /// A wall-clock time in no zone, or ±[`INFINITE_TIMESTAMP`].
    Timestamp(Unit),
    /// A moment, counted in UTC, or ±[`INFINITE_TIMESTAMP`].
    Instant(Unit),
    /// A signed length of time.
    Duration(Unit),
    /// Months, days and time, as the text of an [`Interval`](crate::Interval).
    Interval,
    List(Box<ColumnType>),
    /// Named fields, at least one.
    Struct(Vec<(String, ColumnType)>),
    /// Keys and values.
    Map(Box<ColumnType>, Box<ColumnType>),
    /// A type that only its source knows, as its exact text. See [`Column::native`](crate::Column).
    Opaque,
}

impl ColumnType {
    /// The type for exact numbers of this precision and scale: `Decimal` if it holds them.
    pub fn decimal(precision: u16, scale: i16) -> Self {
        match (u8::try_from(precision), u8::try_from(scale)) {
            (Ok(precision @ 1..=DECIMAL128_MAX_PRECISION), Ok(scale)) if scale <= precision => {
                Self::Decimal { precision, scale }
            }
            _ => Self::WideDecimal(Some((precision, scale))),
        }
    }

    /// The Arrow type of this column in every batch that Tablecast hands out.
    pub fn arrow(&self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Int8 => DataType::Int8,
            Self::Int16 => DataType::Int16,
            Self::Int32 => DataType::Int32,
            Self::Int64 => DataType::Int64,
            Self::UInt8 => DataType::UInt8,
            Self::UInt16 => DataType::UInt16,
            Self::UInt32 => DataType::UInt32,
            Self::UInt64 => DataType::UInt64,
            Self::Float32 => DataType::Float32,
            Self::Float64 => DataType::Float64,
            Self::Decimal { precision, scale } => {
                DataType::Decimal128(*precision, scale.cast_signed())
            }
            Self::WideDecimal(_)
            | Self::Text
            | Self::Uuid
            | Self::Json
            | Self::Enum(_)
            | Self::TimeWithZone
            | Self::Interval
            | Self::Opaque => DataType::Utf8,
            Self::Bytes => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Time(unit) => DataType::Time64(unit.arrow()),
            Self::Timestamp(unit) => DataType::Timestamp(unit.arrow(), None),
            Self::Instant(unit) => DataType::Timestamp(unit.arrow(), Some("UTC".into())),
            Self::Duration(unit) => DataType::Duration(unit.arrow()),
            Self::List(item) => DataType::new_list(item.arrow(), true),
            Self::Struct(fields) => DataType::Struct(
                fields.iter().map(|(name, field)| Field::new(name, field.arrow(), true)).collect(),
            ),
            Self::Map(key, value) => {
                let pair = Fields::from(vec![
                    Field::new("key", key.arrow(), false),
                    Field::new("value", value.arrow(), true),
                ]);
                DataType::Map(Arc::new(Field::new_struct("key_value", pair, false)), false)
            }
        }
    }

    /// The type that holds every value of an Arrow field. [`cast`](crate::cast) converts to it.
    pub fn of(field: &Field) -> Result<Self> {
        match field.extension_type_name() {
            Some("arrow.json") => Ok(Self::Json),
            Some("arrow.uuid") => Ok(Self::Uuid),
            _ => Self::holding(field.data_type()),
        }
    }

    fn holding(data_type: &DataType) -> Result<Self> {
        use DataType as Arrow;
        Ok(match data_type {
            Arrow::Boolean => Self::Boolean,
            Arrow::Int8 => Self::Int8,
            Arrow::Int16 => Self::Int16,
            Arrow::Int32 => Self::Int32,
            Arrow::Int64 => Self::Int64,
            Arrow::UInt8 => Self::UInt8,
            Arrow::UInt16 => Self::UInt16,
            Arrow::UInt32 => Self::UInt32,
            Arrow::UInt64 => Self::UInt64,
            Arrow::Float16 | Arrow::Float32 => Self::Float32,
            Arrow::Float64 => Self::Float64,
            Arrow::Decimal32(precision, scale)
            | Arrow::Decimal64(precision, scale)
            | Arrow::Decimal128(precision, scale)
            | Arrow::Decimal256(precision, scale) => {
                Self::decimal((*precision).into(), (*scale).into())
            }
            Arrow::Null | Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => Self::Text,
            Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView | Arrow::FixedSizeBinary(_) => {
                Self::Bytes
            }
            Arrow::Date32 | Arrow::Date64 => Self::Date,
            Arrow::Time32(unit) | Arrow::Time64(unit) => Self::Time(Unit::holding(*unit)),
            Arrow::Timestamp(unit, None) => Self::Timestamp(Unit::holding(*unit)),
            Arrow::Timestamp(unit, Some(_)) => Self::Instant(Unit::holding(*unit)),
            Arrow::Duration(unit) => Self::Duration(Unit::holding(*unit)),
            Arrow::Interval(_) => Self::Interval,
            Arrow::Dictionary(_, values) => Self::holding(values)?,
            Arrow::RunEndEncoded(_, values) => Self::of(values)?,
            Arrow::List(item)
            | Arrow::LargeList(item)
            | Arrow::ListView(item)
            | Arrow::LargeListView(item)
            | Arrow::FixedSizeList(item, _) => Self::List(Box::new(Self::of(item)?)),
            Arrow::Struct(fields) if !fields.is_empty() => Self::Struct(
                fields
                    .iter()
                    .map(|field| Ok((field.name().clone(), Self::of(field)?)))
                    .collect::<Result<_>>()?,
            ),
            Arrow::Map(entries, _) => match entries.data_type() {
                Arrow::Struct(pair) if pair.len() == 2 => {
                    Self::Map(Box::new(Self::of(&pair[0])?), Box::new(Self::of(&pair[1])?))
                }
                _ => return Err(Error::data("a map's entries must be a key and a value")),
            },
            Arrow::Struct(_) | Arrow::Union(..) => {
                return Err(Error::data(format!("no column type holds Arrow's {data_type}"))
                    .hint("convert the column to text, or leave it out"));
            }
        })
    }

    /// Whether the values travel as Arrow strings.
    pub fn is_textual(&self) -> bool {
        self.arrow() == DataType::Utf8
    }

    /// Whether this is a list, a struct or a map.
    pub fn is_nested(&self) -> bool {
        matches!(self, Self::List(_) | Self::Struct(_) | Self::Map(..))
    }

    /// Whether `wider` holds every value of this type, with its meaning. A type widens to itself.
    pub fn widens_to(&self, wider: &Self) -> bool {
        if let (Some(ours), Some(theirs)) = (self.integer_range(), wider.integer_range()) {
            return theirs.0 <= ours.0 && ours.1 <= theirs.1;
        }
        match (self, wider) {
            _ if self == wider => true,
            (Self::Float32, Self::Float64) | (Self::Enum(_), Self::Text) => true,
            (Self::Enum(ours), Self::Enum(theirs)) => ours.iter().all(|it| theirs.contains(it)),
            (_, Self::WideDecimal(None)) => self.digits().is_some(),
            (_, Self::Decimal { .. } | Self::WideDecimal(_)) => self
                .digits()
                .zip(wider.digits())
                .is_some_and(|(ours, theirs)| ours.0 <= theirs.0 && ours.1 <= theirs.1),
            _ => false,
        }
    }

    /// Whether `finer` tells more values apart than this type, but holds only those of its values
    /// that aren't very large.
    #[doc(hidden)]
    pub fn may_convert_to(&self, finer: &Self) -> bool {
        match (self, finer) {
            (Self::Date, Self::Timestamp(_)) => true,
            (
                Self::Decimal { scale, .. },
                Self::Decimal { precision: DECIMAL128_MAX_PRECISION, scale: finer },
            ) => scale < finer,
            _ => false,
        }
    }

    /// As [`widest`](Self::widest), for a column of this type whose values come to be of the type
    /// `later`. It may also take those as their exact text or digits.
    #[doc(hidden)]
    pub fn taking(&self, later: &Self) -> Option<Self> {
        self.widest(later).or(match (self, later) {
            (Self::Text, Self::WideDecimal(_) | Self::Interval) => Some(Self::Text),
            (Self::Decimal { .. } | Self::WideDecimal(_), Self::Float32 | Self::Float64) => {
                Some(Self::WideDecimal(None))
            }
            _ => None,
        })
    }

    /// The narrowest type that both widen to, if there is one.
    pub fn widest(&self, other: &Self) -> Option<Self> {
        if other.widens_to(self) {
            return Some(self.clone());
        }
        if self.widens_to(other) {
            return Some(other.clone());
        }
        let (ours, theirs) = (self.digits()?, other.digits()?);
        let (whole, scale) = (ours.0.max(theirs.0), ours.1.max(theirs.1));
        let decimal = Self::decimal((whole + scale).try_into().ok()?, scale.try_into().ok()?);
        [Self::Int16, Self::Int32, Self::Int64, decimal]
            .into_iter()
            .find(|wider| self.widens_to(wider) && other.widens_to(wider))
    }

    /// The least and greatest value of an integer type.
    pub fn integer_range(&self) -> Option<(i128, i128)> {
        let signed = |bits: u32| (-(1 << (bits - 1)), (1 << (bits - 1)) - 1);
        let unsigned = |bits: u32| (0, (1 << bits) - 1);
        Some(match self {
            Self::Int8 => signed(8),
            Self::Int16 => signed(16),
            Self::Int32 => signed(32),
            Self::Int64 => signed(64),
            Self::UInt8 => unsigned(8),
            Self::UInt16 => unsigned(16),
            Self::UInt32 => unsigned(32),
            Self::UInt64 => unsigned(64),
            _ => return None,
        })
    }

    /// How many digits a bounded exact number has before and after the point.
    fn digits(&self) -> Option<(i32, i32)> {
        let split = |precision: i32, scale: i32| Some((precision - scale, scale));
        match *self {
            Self::Decimal { precision, scale } => split(precision.into(), scale.into()),
            Self::WideDecimal(Some((precision, scale))) => split(precision.into(), scale.into()),
            _ => self.integer_range().map(|(_, max)| (max.ilog10().cast_signed() + 1, 0)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ColumnType::{self, *};

    #[test]
    fn widening_loses_nothing() {
        assert!(Int32.widens_to(&Int64));
        assert!(UInt64.widens_to(&ColumnType::decimal(20, 0)));
        assert!(!UInt64.widens_to(&Int64));
        assert!(!Int8.widens_to(&UInt64));
        assert!(!Int64.widens_to(&Float64));
        assert!(!Int64.widens_to(&Text));
        assert!(!ColumnType::decimal(5, 0).widens_to(&ColumnType::decimal(6, 2)));
    }

    #[test]
    fn the_widest_of_two_holds_both() {
        assert_eq!(UInt8.widest(&Int8), Some(Int16));
        assert_eq!(Int64.widest(&ColumnType::decimal(4, 2)), Some(ColumnType::decimal(21, 2)));
        assert_eq!(Int64.widest(&Date), None);
    }
}

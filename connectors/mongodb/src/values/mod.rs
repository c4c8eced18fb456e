//! How each column type is held in BSON, and the conversions both ways.

mod decimal;
mod decode;
mod encode;
mod json;

use tablecast_core::{Column, ColumnType, NativeType};

pub(crate) use self::{decimal::Decimal, decode::Decoder, encode::encode};

pub(crate) const ID: &str = "_id";

pub(crate) const SYSTEM: &str = "mongodb";

/// The native type of text that is an ObjectId's digits.
const OBJECT_ID: &str = "objectId";

/// The native type of text that is Extended JSON.
const ANY: &str = "any";

/// The milliseconds from 1970 that a timestamp is sure to hold: some 250,000 years either way.
pub(crate) const DATE_RANGE: std::ops::RangeInclusive<i64> =
    -8_000_000_000_000_000..=8_000_000_000_000_000;

/// The BSON that a column's values are written as.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Boolean,
    Int32,
    Int64,
    Double,
    Decimal,
    /// The value's canonical text.
    String,
    ObjectId,
    Date,
    Binary,
    Uuid,
    /// Any value.
    Json(Dialect),
}

/// How JSON stands for BSON.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    /// It came from BSON, and tells all its types apart.
    Extended,
    /// It came from elsewhere, so a number is just a number and `$` means nothing.
    Plain,
}

impl Form {
    pub fn of(column: &Column) -> Self {
        use ColumnType as Type;
        match (column.ty(), column.native_in(SYSTEM)) {
            (Type::Text, Some(OBJECT_ID)) => Self::ObjectId,
            (Type::Json | Type::Opaque, Some(ANY)) => Self::Json(Dialect::Extended),
            (Type::Json | Type::List(_) | Type::Struct(_) | Type::Map(..), _) => {
                Self::Json(Dialect::Plain)
            }
            (Type::Boolean, _) => Self::Boolean,
            (Type::Int8 | Type::Int16 | Type::Int32 | Type::UInt8 | Type::UInt16, _) => Self::Int32,
            (Type::Int64 | Type::UInt32, _) => Self::Int64,
            (Type::Float32 | Type::Float64, _) => Self::Double,
            (Type::UInt64 | Type::Decimal { .. } | Type::WideDecimal(_), _) => Self::Decimal,
            (Type::Date | Type::Timestamp(_) | Type::Instant(_), _) => Self::Date,
            (Type::Bytes, _) => Self::Binary,
            (Type::Uuid, _) => Self::Uuid,
            _ => Self::String,
        }
    }

    /// Whether MongoDB finds a value of this form equal to the same value in the other.
    pub fn compares_with(self, other: Self) -> bool {
        self == other || self.is_number() && other.is_number()
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Int32 | Self::Int64 | Self::Double | Self::Decimal)
    }
}

/// A column of ObjectIds, as their digits.
pub(crate) fn object_id_column(name: &str) -> Column {
    Column::new(name, ColumnType::Text).with_native(NativeType::new(SYSTEM, OBJECT_ID))
}

/// A column of any values, as Extended JSON.
pub(crate) fn any_column(name: &str, ty: ColumnType) -> Column {
    Column::new(name, ty).with_native(NativeType::new(SYSTEM, ANY))
}

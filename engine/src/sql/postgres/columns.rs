//! The types of stored columns and of Arrow's, as Postgres's, and back.

use datafusion::arrow::datatypes::{DataType, Field, IntervalUnit};
use tablecast_core::{Column, ColumnType, NativeType, Result, Unit};

use super::types::{Kind, Type};

/// The native type of a `timestamp` column that has a query's instants, as their time in UTC.
const INSTANT: (&str, &str) = ("sql", "timestamptz");

impl Type {
    pub fn of_column(column: &Column) -> Self {
        if let ColumnType::Timestamp(_) = column.ty()
            && column.native_in(INSTANT.0) == Some(INSTANT.1)
        {
            return Kind::Instant.carried_by(column.ty().arrow());
        }
        let kind = match (column.ty(), column.native_in("postgres")) {
            (ColumnType::Json, Some("jsonb")) => Kind::Jsonb,
            (ColumnType::Text, Some(name)) if is_padded(name) => Kind::Char,
            (ColumnType::Opaque, Some(name)) => match name.strip_suffix("[]") {
                Some(element) => Kind::array_of(element_named(element)),
                None => Kind::Opaque(Some(name.to_owned())),
            },
            (ty, _) => return Self::stored(ty),
        };
        kind.carried_by(DataType::Utf8)
    }

    fn stored(ty: &ColumnType) -> Self {
        let kind = match ty {
            ColumnType::Boolean => Kind::Boolean,
            ColumnType::Int8 | ColumnType::UInt8 | ColumnType::Int16 => Kind::SmallInt,
            ColumnType::UInt16 | ColumnType::Int32 => Kind::Int,
            ColumnType::UInt32 | ColumnType::Int64 | ColumnType::UInt64 => Kind::BigInt,
            ColumnType::Float32 => Kind::Real,
            ColumnType::Float64 => Kind::Double,
            ColumnType::Decimal { .. } | ColumnType::WideDecimal(_) => Kind::Numeric,
            ColumnType::Text => Kind::Text,
            ColumnType::Bytes => Kind::Bytes,
            ColumnType::Uuid => Kind::Uuid,
            ColumnType::Json => Kind::Json,
            ColumnType::Enum(labels) => Kind::Enum(labels.clone()),
            ColumnType::Date => Kind::Date,
            ColumnType::Time(_) => Kind::Time,
            ColumnType::TimeWithZone => Kind::TimeWithZone,
            ColumnType::Timestamp(_) => Kind::Timestamp,
            ColumnType::Instant(_) => Kind::Instant,
            ColumnType::Duration(_) | ColumnType::Interval => Kind::Interval,
            ColumnType::List(item) => Kind::array_of(Self::stored(item)),
            ColumnType::Struct(fields) => Kind::Struct(
                fields.iter().map(|(name, field)| (name.clone(), Self::stored(field))).collect(),
            ),
            ColumnType::Opaque => Kind::Opaque(None),
            _ => Kind::Foreign,
        };
        kind.carried_by(ty.arrow())
    }

    /// The type that holds the values of an Arrow type. Of Arrow's many layouts, it has the usual one.
    pub fn of_arrow(arrow: &DataType) -> Self {
        match (arrow, plain(arrow)) {
            (DataType::Null, _) => Kind::Unknown.carried_by(DataType::Null),
            (DataType::Interval(_), _) => {
                Kind::Interval.carried_by(DataType::Interval(IntervalUnit::MonthDayNano))
            }
            (DataType::Decimal128(precision, scale @ ..0), _)
                if let digits @ ..=38 = precision.saturating_add(scale.unsigned_abs()) =>
            {
                Kind::Numeric.carried_by(DataType::Decimal128(digits, 0))
            }
            (DataType::Timestamp(..) | DataType::Duration(_), Ok(ty)) => {
                Self::stored(&ty).kind.carried_by(arrow.clone())
            }
            (
                DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _),
                _,
            ) if !item.data_type().is_null() => {
                Kind::array_of(Self::of_arrow(item.data_type())).into()
            }
            (DataType::Struct(fields), Ok(_)) => {
                let fields =
                    fields.iter().map(|it| (it.name().clone(), Self::of_arrow(it.data_type())));
                Kind::Struct(fields.collect()).into()
            }
            (DataType::Map(..), _) | (_, Err(_)) => Kind::Foreign.carried_by(arrow.clone()),
            (_, Ok(ty)) => Self::stored(&ty),
        }
    }

    /// A column that holds such values, and is of this type again to the next query.
    pub fn column(&self, name: &str) -> Result<Column> {
        let column = Column::new(name, self.column_type().map_err(|it| it.column(name))?);
        Ok(match self.kind {
            Kind::Char => column.with_native(NativeType::new("postgres", "bpchar")),
            Kind::Instant if matches!(column.ty(), ColumnType::Timestamp(_)) => {
                column.with_native(NativeType::new(INSTANT.0, INSTANT.1))
            }
            _ => column,
        })
    }

    /// The type of a column that holds such values.
    pub fn column_type(&self) -> Result<ColumnType> {
        Ok(match (&self.kind, &self.carrier) {
            (Kind::Numeric, DataType::Utf8) => ColumnType::WideDecimal(None),
            (Kind::Interval, DataType::Utf8) => ColumnType::Interval,
            (Kind::Uuid, _) => ColumnType::Uuid,
            (Kind::Json | Kind::Jsonb, _) => ColumnType::Json,
            (Kind::Enum(labels), _) => ColumnType::Enum(labels.clone()),
            (Kind::TimeWithZone, _) => ColumnType::TimeWithZone,
            (Kind::Array(element), DataType::List(_)) => {
                ColumnType::List(element.column_type()?.into())
            }
            (Kind::Struct(fields), _) => {
                let field = |(name, ty): &(String, Self)| Ok((name.clone(), ty.column_type()?));
                ColumnType::Struct(fields.iter().map(field).collect::<Result<_>>()?)
            }
            (_, carrier) => plain(carrier)?,
        })
    }
}

fn plain(arrow: &DataType) -> Result<ColumnType> {
    ColumnType::of(&Field::new("", arrow.clone(), true))
}

fn is_padded(native: &str) -> bool {
    native == "bpchar" || native.starts_with("character(")
}

/// The elements of a Postgres array, whose type the catalog spells so.
fn element_named(native: &str) -> Type {
    let zoned = native.ends_with(" with time zone");
    let kind = match native.split(['(', ' ']).next().unwrap_or_default() {
        _ if is_padded(native) => Kind::Char,
        "text" | "character" | "name" => Kind::Text,
        "double" => Kind::Double,
        "jsonb" => Kind::Jsonb,
        "bytea" => Kind::Bytes,
        "time" if zoned => Kind::TimeWithZone,
        "timestamp" if zoned => return Type::stored(&ColumnType::Instant(Unit::Micro)),
        word @ ("boolean" | "smallint" | "integer" | "bigint" | "real" | "numeric" | "uuid"
        | "json" | "date" | "time" | "timestamp" | "interval")
            if let Ok(ty) = word.parse() =>
        {
            return Type::stored(&ty);
        }
        _ => Kind::Opaque(Some(native.to_owned())),
    };
    kind.into()
}

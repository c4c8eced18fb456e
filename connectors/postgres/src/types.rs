//! Postgres types as column types and back, and a table's columns from the catalog.

use itertools::Itertools;
use tablecast_core::{Column, ColumnType, NativeType, Result, Schema, Unit};
use tablecast_sql::TableName;

use crate::connection::{Session, quoted_names};

/// The [`NativeType::system`] of Postgres. The name is what `format_type` gives.
pub(crate) const SYSTEM: &str = "postgres";

/// Days from 1970 to 2000, where Postgres counts from.
pub(crate) const EPOCH_DAYS: i32 = 10_957;

/// Microseconds from 1970 to 2000.
pub(crate) const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;

/// A type's modifier counts the four bytes of a value's header.
const HEADER: i32 = 4;
const MAX_VARCHAR: u32 = 10_485_760;

/// The ids of the built-in types, which never change.
mod oid {
    pub const BOOL: i64 = 16;
    pub const BYTEA: i64 = 17;
    pub const NAME: i64 = 19;
    pub const INT8: i64 = 20;
    pub const INT2: i64 = 21;
    pub const INT4: i64 = 23;
    pub const TEXT: i64 = 25;
    pub const JSON: i64 = 114;
    pub const FLOAT4: i64 = 700;
    pub const FLOAT8: i64 = 701;
    pub const BPCHAR: i64 = 1042;
    pub const VARCHAR: i64 = 1043;
    pub const DATE: i64 = 1082;
    pub const TIME: i64 = 1083;
    pub const TIMESTAMP: i64 = 1114;
    pub const TIMESTAMPTZ: i64 = 1184;
    pub const INTERVAL: i64 = 1186;
    pub const TIMETZ: i64 = 1266;
    pub const NUMERIC: i64 = 1700;
    pub const UUID: i64 = 2950;
    pub const JSONB: i64 = 3802;
}

/// One row of `describe.sql`.
type Attribute = (i64, String, bool, i64, i32, String, Option<Vec<String>>, Option<i32>);

/// Each table's columns and primary key, or `None` where there is no such table.
pub(crate) async fn describe_all(
    session: &mut Session,
    tables: &[TableName],
) -> Result<Vec<Option<Schema>>> {
    let query = sqlx::query_as(include_str!("describe.sql")).bind(quoted_names(tables));
    let attributes: Vec<Attribute> = session.rows(query).await?;
    let mut by_table = attributes.into_iter().into_group_map_by(|attribute| attribute.0);
    (1..).take(tables.len()).map(|place| by_table.remove(&place).map(schema).transpose()).collect()
}

fn schema(attributes: Vec<Attribute>) -> Result<Schema> {
    let (mut columns, mut key) = (Vec::new(), Vec::new());
    for (_, name, required, oid, modifier, native, labels, key_place) in attributes {
        key.extend(key_place.map(|place| (place, name.clone())));
        columns.push(column(name, oid, modifier, native, labels).with_nullable(!required));
    }
    Schema::new(columns)?.with_key(key.into_iter().sorted().map(|(_, name)| name))
}

/// The column for a type that is no domain. `labels` are an enum's.
pub(crate) fn column(
    name: String,
    oid: i64,
    modifier: i32,
    native: String,
    labels: Option<Vec<String>>,
) -> Column {
    let modifier = (modifier >= HEADER).then(|| (modifier - HEADER).cast_unsigned());
    let ty = match oid {
        oid::BOOL => ColumnType::Boolean,
        oid::INT2 => ColumnType::Int16,
        oid::INT4 => ColumnType::Int32,
        oid::INT8 => ColumnType::Int64,
        oid::FLOAT4 => ColumnType::Float32,
        oid::FLOAT8 => ColumnType::Float64,
        // The precision is the upper half, and the scale the lowest 11 bits, with a sign.
        oid::NUMERIC => modifier.map_or(ColumnType::WideDecimal(None), |bits| {
            ColumnType::decimal((bits >> 16) as u16, (bits as i16) << 5 >> 5)
        }),
        oid::TEXT | oid::VARCHAR | oid::BPCHAR | oid::NAME => ColumnType::Text,
        oid::BYTEA => ColumnType::Bytes,
        oid::UUID => ColumnType::Uuid,
        oid::JSON | oid::JSONB => ColumnType::Json,
        oid::DATE => ColumnType::Date,
        oid::TIME => ColumnType::Time(Unit::Micro),
        oid::TIMETZ => ColumnType::TimeWithZone,
        oid::TIMESTAMP => ColumnType::Timestamp(Unit::Micro),
        oid::TIMESTAMPTZ => ColumnType::Instant(Unit::Micro),
        oid::INTERVAL => ColumnType::Interval,
        _ => labels.map_or(ColumnType::Opaque, ColumnType::Enum),
    };
    let length = modifier.filter(|_| ty == ColumnType::Text);
    Column::new(name, ty).with_length(length).with_native(NativeType::new(SYSTEM, native))
}

/// A column's type in the Postgres that it came from. Another database may lack that type.
pub(crate) fn native(column: &Column) -> Option<&str> {
    column.native_in(SYSTEM)
}

/// The built-in type that holds a column's values, whatever its native type is.
///
/// Postgres keeps microseconds, so whoever writes a finer time must check that it fits.
pub(crate) fn ddl_type(column: &Column) -> String {
    let name = match column.ty() {
        ColumnType::Boolean => "boolean",
        ColumnType::Int8 | ColumnType::UInt8 | ColumnType::Int16 => "smallint",
        ColumnType::UInt16 | ColumnType::Int32 => "integer",
        ColumnType::UInt32 | ColumnType::Int64 => "bigint",
        ColumnType::UInt64 => "numeric(20,0)",
        ColumnType::Float32 => "real",
        ColumnType::Float64 => "double precision",
        ColumnType::Decimal { precision, scale } => return format!("numeric({precision},{scale})"),
        // Before version 15, a scale must lie between zero and the precision.
        ColumnType::WideDecimal(Some((precision @ 1..=1000, scale)))
            if (0..=precision.cast_signed()).contains(scale) =>
        {
            return format!("numeric({precision},{scale})");
        }
        ColumnType::WideDecimal(_) => "numeric",
        ColumnType::Text => match column.length() {
            Some(length @ 1..=MAX_VARCHAR) => return format!("character varying({length})"),
            _ => "text",
        },
        ColumnType::Bytes => "bytea",
        ColumnType::Uuid => "uuid",
        // `jsonb` would reorder keys and drop repeated ones.
        ColumnType::Json | ColumnType::List(_) | ColumnType::Struct(_) | ColumnType::Map(..) => {
            "json"
        }
        ColumnType::Date => "date",
        ColumnType::Time(_) => "time without time zone",
        ColumnType::TimeWithZone => "time with time zone",
        ColumnType::Timestamp(_) => "timestamp without time zone",
        ColumnType::Instant(_) => "timestamp with time zone",
        ColumnType::Duration(_) | ColumnType::Interval => "interval",
        _ => "text",
    };
    name.to_owned()
}

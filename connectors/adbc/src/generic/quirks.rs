//! What is known of single drivers: how they take a snapshot, and which values they would change.

use arrow::{
    array::{ArrayRef, AsArray},
    compute,
    datatypes::{DataType, Field, Int64Type},
};
use itertools::Itertools;
use tablecast_core::{Column, ColumnType, Error, Result, Schema};
use tablecast_sql::Quoting;

use crate::session::Connection;

/// Postgres's first day, counted from 1970.
const FIRST_POSTGRES_DAY: i64 = -2_440_588;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Quirks {
    Postgres,
    Sqlite,
    Unknown,
}

impl Quirks {
    pub fn of(driver: &str) -> Self {
        match driver {
            "postgresql" => Self::Postgres,
            "sqlite" => Self::Sqlite,
            _ => Self::Unknown,
        }
    }

    /// The statement that begins a snapshot.
    pub fn begin(self) -> Option<&'static str> {
        match self {
            Self::Postgres => Some("begin isolation level repeatable read read only"),
            Self::Sqlite => Some("begin"),
            Self::Unknown => None,
        }
    }

    /// A field's type. It is opaque, and so read as text, where the driver has no exact form for it.
    pub fn column_type(self, field: &Field) -> Result<ColumnType> {
        // The driver gives cents for money, lets an oid overflow, and flattens an array of arrays.
        // It gives a function's number for its name, and any byte of a `"char"` as text.
        let in_postgres = field.metadata().get("POSTGRESQL:type").map(String::as_str);
        match in_postgres {
            Some("numeric") => Ok(ColumnType::WideDecimal(None)),
            Some("char" | "money" | "oid" | "regproc") => Ok(ColumnType::Opaque),
            _ if self == Self::Postgres && field.data_type().is_nested() => Ok(ColumnType::Opaque),
            _ if field.extension_type_name() == Some("arrow.opaque") => Ok(ColumnType::Opaque),
            _ => ColumnType::of(field),
        }
    }

    /// Postgres's driver lets an infinite time overflow, into one before any that Postgres has.
    pub fn check_values(self, array: &ArrayRef, ty: &ColumnType) -> Result<()> {
        let day = match (self, ty) {
            (Self::Postgres, ColumnType::Date) => 1,
            (Self::Postgres, ColumnType::Timestamp(unit) | ColumnType::Instant(unit)) => {
                86_400 * unit.per_second()
            }
            _ => return Ok(()),
        };
        let (first, counts) =
            (FIRST_POSTGRES_DAY.saturating_mul(day), compute::cast(array, &DataType::Int64)?);
        let has_overflowed = |count: Option<i64>| count.is_some_and(|it| it < first);
        match counts.as_primitive::<Int64Type>().iter().position(has_overflowed) {
            None => Ok(()),
            Some(at) => Err(Error::data("the driver can't give an infinite or so distant a time")
                .row(at as u64 + 1)
                .hint("read it with `postgres://`, or list the column in the table's `as_text`")),
        }
    }

    /// SQLite's driver brings the values of a column to one class, even where that changes them.
    pub fn check_query(
        self,
        connection: &mut Connection,
        sql: &str,
        schema: &Schema,
    ) -> Result<()> {
        let case = |(at, column): (usize, &Column)| {
            let value = Quoting::DoubleQuotes.quote(column.name());
            let changes = match column.ty() {
                ColumnType::Float64 => format!("{value} <> cast({value} as real)"),
                ColumnType::Text => format!("typeof({value}) in ('real', 'blob')"),
                ColumnType::Bytes => format!("typeof({value}) not in ('blob', 'null')"),
                _ => return None,
            };
            Some(format!("when {changes} then {at}"))
        };
        let cases = schema.columns().iter().enumerate().filter_map(case).join(" ");
        if self != Self::Sqlite || cases.is_empty() {
            return Ok(());
        }
        let first = format!("select coalesce(min(case {cases} end), '') || '' from ({sql})");
        let at = connection.text(&first)?;
        match at.and_then(|at| schema.columns().get(at.parse::<usize>().ok()?)) {
            None => Ok(()),
            Some(column) => {
                Err(Error::data("its values are of several types, which the driver would merge")
                    .column(column.name())
                    .hint("read it with `sqlite://`, or cast the column in a query"))
            }
        }
    }
}

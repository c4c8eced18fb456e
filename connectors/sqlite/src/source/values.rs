//! Values of any storage class into the array of their column's type, exactly or not at all.

use std::{fmt::Write, sync::Arc};

use arrow::array::{ArrayRef, AsArray, BinaryBuilder, Float64Builder, Int64Builder, StringBuilder};
use sqlx::sqlite::SqliteValueRef;
use tablecast_core::{Column, ColumnType, Error, Result, cast};
use tablecast_sql::Values;

use super::offsets::has_offset;
use crate::{types::Affinity, value::Value};

const HINT: &str = "SQLite lets a column hold any value: mend this one, \
                    or list the column in the table's `as_text`";

const OFFSETS_HINT: &str = "times with an offset are read only if all of the column's have one: \
                            mend the others, or list the column in the table's `as_text`";

/// The values of one column, in the plainest type that they can be cast from.
pub(super) struct SqliteValues {
    ty: ColumnType,
    affinity: Affinity,
    builder: Builder,
}

enum Builder {
    Integers(Int64Builder),
    Reals(Float64Builder),
    Blobs(BinaryBuilder),
    Texts(StringBuilder),
}

impl Values for SqliteValues {
    type Value<'a> = SqliteValueRef<'a>;

    fn new(column: &Column) -> Self {
        let builder = match column.ty() {
            ColumnType::Int64 => Builder::Integers(Int64Builder::new()),
            ColumnType::Float32 | ColumnType::Float64 => Builder::Reals(Float64Builder::new()),
            ColumnType::Bytes => Builder::Blobs(BinaryBuilder::new()),
            _ => Builder::Texts(StringBuilder::new()),
        };
        Self { ty: column.ty().clone(), affinity: Affinity::of(column), builder }
    }

    fn push(&mut self, raw: SqliteValueRef<'_>) -> Result<usize> {
        use ColumnType::{Decimal, Opaque, WideDecimal};
        let value = Value::read(raw)?;
        let bytes = match &value {
            Some(Value::Text(text)) => text.len(),
            Some(Value::Blob(bytes)) => bytes.len(),
            _ => 0,
        };
        match (&mut self.builder, value) {
            (Builder::Integers(all), None) => all.append_null(),
            (Builder::Reals(all), None) => all.append_null(),
            (Builder::Blobs(all), None) => all.append_null(),
            (Builder::Texts(all), None) => all.append_null(),
            (Builder::Integers(all), Some(Value::Integer(number))) => all.append_value(number),
            (Builder::Reals(all), Some(Value::Real(number))) => all.append_value(number),
            (Builder::Reals(all), Some(Value::Integer(number)))
                if number as f64 as i128 == i128::from(number) =>
            {
                all.append_value(number as f64);
            }
            (Builder::Blobs(all), Some(Value::Blob(bytes))) => all.append_value(bytes),
            (Builder::Texts(all), Some(value)) if self.ty == Opaque => {
                all.append_value(value.mixed_text(self.affinity));
            }
            // This never has an exponent.
            (Builder::Texts(all), Some(Value::Real(number)))
                if matches!(self.ty, Decimal { .. } | WideDecimal(_)) =>
            {
                write!(all, "{number}")?;
                all.append_value("");
            }
            (Builder::Texts(all), Some(Value::Integer(number))) => {
                write!(all, "{number}")?;
                all.append_value("");
            }
            (Builder::Texts(all), Some(value)) if !matches!(value, Value::Blob(_)) => {
                all.append_value(value.text());
            }
            (_, Some(value)) => return Err(misfit(&value, &self.ty)),
        }
        Ok(bytes + size_of::<i64>())
    }

    fn finish(&mut self) -> Result<ArrayRef> {
        let (array, from): (ArrayRef, _) = match &mut self.builder {
            Builder::Integers(all) => (Arc::new(all.finish()), ColumnType::Int64),
            Builder::Reals(all) => (Arc::new(all.finish()), ColumnType::Float64),
            Builder::Blobs(all) => (Arc::new(all.finish()), ColumnType::Bytes),
            Builder::Texts(all) => (Arc::new(all.finish()), ColumnType::Text),
        };
        cast(&array, &from, &self.ty).map_err(|error| {
            let has_instants = matches!(self.ty, ColumnType::Timestamp(_))
                && array.as_string::<i32>().iter().flatten().any(has_offset);
            error.hint(if has_instants { OFFSETS_HINT } else { HINT })
        })
    }
}

#[cold]
fn misfit(value: &Value<'_>, ty: &ColumnType) -> Error {
    let class = match value {
        Value::Integer(_) => "integer",
        Value::Real(_) => "float",
        Value::Text(_) => "text",
        Value::Blob(_) => "blob",
    };
    Error::data(format!("the {class} `{:.80}` doesn't fit {ty}", value.text())).hint(HINT)
}

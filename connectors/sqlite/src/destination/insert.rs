//! Loads rows by multi-row `INSERT`, each value in the storage class that keeps it exactly.

use std::ops::Range;

use arrow::{
    array::{ArrayRef, AsArray},
    datatypes::{Float32Type, Float64Type, Int64Type},
};
use futures::TryStreamExt;
use itertools::Itertools;
use sqlx::{Arguments, AssertSqlSafe, Executor, SqliteConnection, sqlite::SqliteArguments};
use tablecast_core::{Cells, Column, ColumnType, Error, Result};
use tablecast_sql::destination::{Load, RowChanges};

use super::dialect::{SqliteDialect, UTC};
use crate::{
    connection::{Explain, QUOTING, literal},
    types::{self, Affinity, FLOAT_DIGITS},
    value::Value,
};

/// Enough that the trip to the driver's thread costs little, and few enough to parse quickly.
const VALUES_IN_A_STATEMENT: usize = 2048;

pub(super) async fn load(connection: &mut SqliteConnection, load: Load) -> Result<u64> {
    let columns = load.columns().map(|(column, _)| column.clone()).collect_vec();
    let (table, names) =
        (load.table().quoted(QUOTING), QUOTING.list(columns.iter().map(Column::name)));
    let places = format!("({})", vec!["?"; columns.len()].join(","));
    let statement = |rows: usize| {
        let values = format!("values {}", vec![places.as_str(); rows].join(","));
        AssertSqlSafe(SqliteDialect.insert(&table, &names, &values))
    };
    let most = (VALUES_IN_A_STATEMENT / columns.len().max(1)).max(1);
    let mut batches = load.encode(move |arrays| encode(&columns, arrays, most));
    let mut taken = 0;
    while let Some(chunks) = batches.try_next().await? {
        for (rows, arguments) in chunks {
            let query = sqlx::query_with(statement(rows), arguments).persistent(rows == most);
            taken += connection.execute(query).await.explain()?.rows_affected();
        }
    }
    Ok(taken)
}

/// The arguments of each statement, with its count of rows.
fn encode(
    columns: &[Column],
    arrays: &[ArrayRef],
    most: usize,
) -> Result<Vec<(usize, SqliteArguments)>> {
    let fields: Vec<_> = columns.iter().zip(arrays).map(Field::new).try_collect()?;
    let (count, mut text) = (arrays.first().map_or(0, |array| array.len()), String::new());
    let mut chunk = |rows: Range<usize>| {
        let mut arguments = SqliteArguments::default();
        for (row, field) in rows.clone().cartesian_product(&fields) {
            let blame = |error: Error| error.column(field.column.name()).row(row as u64 + 1);
            let added = match field.value(row, &mut text).map_err(blame)? {
                None => arguments.add(None::<i64>),
                Some(Value::Integer(number)) => arguments.add(number),
                Some(Value::Real(number)) => arguments.add(number),
                Some(Value::Text(text)) => arguments.add(text),
                Some(Value::Blob(bytes)) => arguments.add(bytes.into_owned()),
            };
            added.map_err(Error::bug)?;
        }
        Ok((rows.len(), arguments))
    };
    (0..count).step_by(most).map(|start| chunk(start..count.min(start + most))).collect()
}

/// The only value of an array as a constant for `column`.
pub(super) fn constant(column: &Column, value: &ArrayRef) -> Result<String> {
    let (field, mut text) = (Field::new((column, value))?, String::new());
    Ok(match field.value(0, &mut text)? {
        None => "null".to_owned(),
        Some(Value::Text(text)) if text.contains('\0') => {
            return Err(Error::data("it has a NUL character"));
        }
        Some(Value::Text(text)) => literal(text),
        Some(Value::Blob(bytes)) => format!("x'{}'", hex::encode(bytes)),
        Some(number) => number.text().into_owned(),
    })
}

/// One column of a batch.
struct Field<'a> {
    column: &'a Column,
    affinity: Affinity,
    array: &'a ArrayRef,
    cells: Cells<'a>,
}

impl<'a> Field<'a> {
    fn new((column, array): (&'a Column, &'a ArrayRef)) -> Result<Self> {
        let cells = Cells::new(array, column.ty())?;
        Ok(Self { column, affinity: Affinity::of(column), array, cells })
    }

    fn value<'b>(&'b self, row: usize, text: &'b mut String) -> Result<Option<Value<'b>>> {
        use ColumnType::*;
        if self.cells.is_null(row) {
            // SQLite would give an `integer` key the next number instead.
            return match self.column.nullable() {
                true => Ok(None),
                false => Err(Error::data("the target's column doesn't allow NULL")),
            };
        }
        let (array, ty) = (self.array, self.column.ty());
        let value = match ty {
            Boolean => Value::Integer(array.as_boolean().value(row).into()),
            Int64 => Value::Integer(array.as_primitive::<Int64Type>().value(row)),
            Float32 => self.real(array.as_primitive::<Float32Type>().value(row).into())?,
            Float64 => self.real(array.as_primitive::<Float64Type>().value(row))?,
            Bytes => Value::Blob(array.as_binary::<i32>().value(row).into()),
            Opaque => Value::from_mixed_text(array.as_string::<i32>().value(row), self.affinity),
            _ => {
                text.clear();
                self.cells.write(row, text);
                if matches!(ty, Timestamp(_) | Instant(_)) {
                    respell_time(text);
                }
                self.keeping(text)?
            }
        };
        Ok(Some(value))
    }

    fn real(&self, number: f64) -> Result<Value<'static>> {
        let becomes = match number {
            _ if number.is_nan() => "NULL",
            0.0 if number.is_sign_negative() && self.affinity == Affinity::Number => "0.0",
            _ => return Ok(Value::Real(number)),
        };
        Err(Error::data(format!("SQLite would store `{number:?}` as {becomes}"))
            .hint("replace the value in SQL, or cast the column to text"))
    }

    /// The value that keeps a canonical text in this column.
    fn keeping<'b>(&self, text: &'b str) -> Result<Value<'b>> {
        let ty = self.column.ty();
        let is_exact_number = ty.integer_range().is_some()
            || matches!(ty, ColumnType::Decimal { .. } | ColumnType::WideDecimal(_));
        let reads_as_number = || {
            text.ends_with(|c: char| c.is_ascii_digit() || c == '.' || c.is_ascii_whitespace())
                && text.trim_ascii().parse::<f64>().is_ok()
        };
        let number = match self.affinity {
            Affinity::Text => None,
            _ if is_exact_number => decimal(text, self.affinity),
            Affinity::None => None,
            Affinity::Number => Value::number(text).filter(|_| !text.ends_with(".0")),
        };
        match number {
            Some(number) => Ok(number),
            None if self.affinity == Affinity::Number && reads_as_number() => {
                let declared = types::native(self.column).unwrap_or_default();
                let message = format!("the target's {declared} would change `{text:.80}`");
                Err(Error::data(message).hint("declare the target's column as `text`"))
            }
            None => Ok(Value::Text(text)),
        }
    }
}

/// Turns RFC 3339 into the form that SQLite's own functions write.
fn respell_time(text: &mut String) {
    if let Some(at) = text.find('T') {
        text.replace_range(at..=at, " ");
    }
    if text.ends_with('Z') {
        text.replace_range(text.len() - 1.., UTC);
    }
}

/// The integer or the float whose digits are those of a decimal number, if there is one.
fn decimal(text: &str, affinity: Affinity) -> Option<Value<'static>> {
    let digits = match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.'),
        false => text,
    };
    // SQL would show a longer float rounded, so it is used only where text can't stay text.
    let survives = |float: &f64| {
        digits.len() <= FLOAT_DIGITS.into()
            || affinity == Affinity::Number && float.to_string() == digits
    };
    let float = || digits.parse().ok().filter(|it: &f64| it.is_finite() && survives(it));
    digits.parse().ok().map(Value::Integer).or_else(|| float().map(Value::Real))
}

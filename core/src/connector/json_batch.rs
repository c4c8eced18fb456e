//! Reads JSON objects as the rows of a batch.

use std::{borrow::Cow, sync::Arc};

use arrow::array::{ArrayRef, RecordBatch, StringBuilder};

use super::Flattener;
use crate::{
    ColumnType, Error, Result, Schema, cast,
    types::{json::Node, parse::shortest},
};

/// Makes a batch with a row for each JSON object, which `flattener` flattens if there is one.
///
/// A key that is missing or `null` is NULL, and one that has no column is passed over. A number
/// keeps every digit, and a string is read as its column's type. A value that would change is an
/// error, which names its column and its row among these.
pub fn json_batch<'a>(
    objects: impl IntoIterator<Item = &'a str>,
    schema: &Schema,
    flattener: Option<&Flattener>,
) -> Result<RecordBatch> {
    let (objects, columns) = (objects.into_iter(), schema.columns());
    let empty = |_| StringBuilder::with_capacity(objects.size_hint().0, 0);
    let mut texts = Vec::from_iter(columns.iter().map(empty));
    for (row, object) in (1..).zip(objects) {
        let values = values(object, schema, flattener).map_err(|error| error.row(row))?;
        for (column, texts, value) in itertools::izip!(columns, &mut texts, values) {
            let text = value.filter(|it| *it != "null").map(|it| spelling(it, column.ty()));
            texts.append_option(text.transpose().map_err(|it| it.column(column.name()).row(row))?);
        }
    }
    let arrays = columns.iter().zip(texts).map(|(column, mut texts)| {
        let texts: ArrayRef = Arc::new(texts.finish());
        cast(&texts, &ColumnType::Text, column.ty()).map_err(|it| it.column(column.name()))
    });
    Ok(RecordBatch::try_new(schema.arrow(), arrays.collect::<Result<_>>()?)?)
}

/// The JSON that an object has for each column.
fn values<'a>(
    object: &'a str,
    schema: &Schema,
    flattener: Option<&Flattener>,
) -> Result<Vec<Option<&'a str>>> {
    let Node::Object(mut members) = Node::open(object)? else {
        return Err(Error::data("the row is not a JSON object"));
    };
    if let Some(flattener) = flattener {
        members = flattener.flatten(members)?;
    }
    let mut values = vec![None; schema.columns().len()];
    for (key, value) in members {
        if schema.index_of(&key).is_some_and(|at| values[at].replace(value).is_some()) {
            return Err(Error::data("the row has this key twice").column(key));
        }
    }
    Ok(values)
}

/// The text from which [`cast`] reads a JSON value as a `ty`.
fn spelling<'a>(value: &'a str, ty: &ColumnType) -> Result<Cow<'a, str>> {
    let is_string = value.starts_with('"') && *ty != ColumnType::Json;
    let text = match is_string.then(|| Node::open(value)).transpose()? {
        Some(Node::Text(text)) => text,
        _ => value.into(),
    };
    // A decimal may keep the zeros that end its fraction.
    let is_respelled = match ty {
        ColumnType::Decimal { .. } | ColumnType::WideDecimal(_) => text.contains(['e', 'E']),
        _ => ty.integer_range().is_some() && text.contains(['.', 'e', 'E']),
    };
    Ok(if is_respelled { shortest(&text).into_owned().into() } else { text })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cells, Column};

    /// The object comes second, after one with no values.
    fn read(object: &str, ty: &str) -> Result<Option<String>> {
        let schema = Schema::new([Column::new("v", ty.parse()?)])?;
        let batch = json_batch(["{}", object], &schema, None)?;
        let cells = Cells::of(&batch, &schema)?;
        assert!(cells[0].is_null(0));
        Ok(cells[0].get(1))
    }

    #[test]
    fn a_value_is_read_as_its_column() {
        for (object, ty, expected) in [
            (r#"{"w":1,"v":9007199254740993}"#, "int64", Some("9007199254740993")),
            (r#"{"v":1.0e2}"#, "int64", Some("100")),
            (r#"{"v":0.10}"#, "decimal", Some("0.10")),
            (r#"{"v":"1E-3"}"#, "decimal", Some("0.001")),
            (r#"{"v":"\u00e9"}"#, "text", Some("é")),
            (r#"{"v":"null"}"#, "text", Some("null")),
            (r#"{"v":"1"}"#, "json", Some(r#""1""#)),
            (r#"{"v":null}"#, "json", None),
        ] {
            assert_eq!(read(object, ty).unwrap().as_deref(), expected, "{object}");
        }
    }

    #[test]
    fn what_would_be_lost_is_refused_with_its_place() {
        for (object, expected) in [
            (r#"{"v":1.5}"#, "column `v`, row 2: `1.5` doesn't fit int64 exactly"),
            (r#"{"v":1,"v":null}"#, "column `v`, row 2: the row has this key twice"),
            ("[1]", "row 2: the row is not a JSON object"),
        ] {
            assert_eq!(read(object, "int64").unwrap_err().to_string(), expected);
        }
    }
}

//! Small tables as text, which is how the kit writes and compares rows.

use std::{ops::RangeInclusive, sync::Arc};

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use itertools::Itertools;

use super::report::{Verdict, require};
use crate::{Cells, Column, ColumnType, Error, Result, Rows, Schema, TableDelivery, cast};

/// The canonical text of each cell, or `None` for NULL.
pub(super) type Row = Vec<Option<String>>;

const ROWS_IN_A_BATCH: usize = 1000;

/// A table whose first column is `id`.
#[derive(Clone)]
pub(super) struct Sample {
    pub name: String,
    pub schema: Schema,
    pub rows: Vec<Row>,
}

impl Sample {
    /// A table of the key `id`, which counts from 1, and one more column.
    pub fn new<'a>(
        name: &str,
        column: Column,
        values: impl IntoIterator<Item = Option<&'a str>>,
    ) -> Result<Self> {
        let schema = Schema::new([Column::new("id", ColumnType::Int64), column])?;
        let row =
            |(id, value): (u64, Option<&str>)| vec![Some(id.to_string()), value.map(Into::into)];
        let rows = (1..).zip(values).map(row).collect();
        Ok(Self { name: name.to_owned(), schema: schema.with_key(["id"])?, rows })
    }

    /// A table of `id` and the text `label`.
    pub fn plain(name: &str, rows: Vec<Row>) -> Result<Self> {
        Ok(Self { rows, ..Self::new(name, Column::new("label", ColumnType::Text), [])? })
    }

    /// The whole table, as a first version.
    pub fn delivery(&self) -> Result<TableDelivery> {
        let rows = to_rows(&self.schema, &self.rows)?;
        Ok(TableDelivery::new(self.name.parse()?, self.schema.clone(), rows))
    }
}

/// Rows for [`Sample::plain`].
pub(super) fn labelled(ids: RangeInclusive<u64>, label: &str) -> Vec<Row> {
    ids.map(|id| vec![Some(id.to_string()), Some(format!("{label} {id}"))]).collect()
}

pub(super) fn to_rows(schema: &Schema, rows: &[Row]) -> Result<Rows> {
    let batch = |rows: &[Row]| {
        let column = |(at, column): (usize, &Column)| {
            let texts: StringArray = rows.iter().map(|row| row[at].as_deref()).collect();
            cast(&(Arc::new(texts) as ArrayRef), &ColumnType::Text, column.ty())
        };
        let arrays = schema.columns().iter().enumerate().map(column).try_collect()?;
        Ok::<_, Error>(RecordBatch::try_new(schema.arrow(), arrays)?)
    };
    Ok(Rows::from_batches(rows.chunks(ROWS_IN_A_BATCH).map(batch).collect::<Result<Vec<_>>>()?))
}

/// The rows of a batch, in a form that two spellings of one value share.
pub(super) fn from_batch(batch: &RecordBatch, schema: &Schema) -> Result<Vec<Row>> {
    let batch = schema.conform(batch)?;
    let cells = Cells::of(&batch, schema)?;
    let row = |row| cells.iter().map(|cells| cells.get(row)).collect();
    Ok((0..batch.num_rows()).map(row).map(|row| normal(row, schema)).collect())
}

/// Drops what carries no meaning: spaces between JSON's tokens, and zeros that end a fraction.
pub(super) fn normal(row: Row, schema: &Schema) -> Row {
    let cell = |(text, column): (Option<String>, &Column)| {
        text.map(|text| match column.ty() {
            ty if *ty == ColumnType::Json || ty.is_nested() => compact(&text),
            ColumnType::WideDecimal(_) if text.contains('.') => {
                text.trim_end_matches('0').trim_end_matches('.').to_owned()
            }
            _ => text,
        })
    };
    row.into_iter().zip(schema.columns()).map(cell).collect()
}

fn compact(json: &str) -> String {
    let (mut quoted, mut escaped) = (false, false);
    let keep = |&c: &char| {
        quoted ^= c == '"' && !escaped;
        escaped = c == '\\' && !escaped;
        quoted || !c.is_ascii_whitespace()
    };
    json.chars().filter(keep).collect()
}

/// How two sets of rows differ, in any order, if they do.
pub(super) fn difference(expected: &[Row], found: &[Row]) -> Option<String> {
    let pairs = expected.iter().sorted().merge_join_by(found.iter().sorted(), Ord::cmp);
    let (mut missing, mut extra) = (Vec::new(), Vec::new());
    for pair in pairs.filter(|pair| !pair.is_both()) {
        let (ours, theirs) = pair.left_and_right();
        missing.extend(ours);
        extra.extend(theirs);
    }
    let side = |(verb, rows): (&str, Vec<&Row>)| {
        let more = if rows.len() > 3 { format!(" and {} more", rows.len() - 3) } else { "".into() };
        let shown = rows.iter().take(3).map(|row| show_row(row)).join(", ");
        (!rows.is_empty()).then(|| format!("{verb} {shown}{more}"))
    };
    let sides = [("lacks", missing), ("wrongly has", extra)].into_iter().filter_map(side);
    Some(sides.format(", and ").to_string()).filter(|text| !text.is_empty())
}

/// Breaks the check with `subject` and the difference, if there is one.
pub(super) fn require_same(subject: &str, expected: &[Row], found: &[Row]) -> Verdict<()> {
    let difference = difference(expected, found);
    require(difference.is_none(), format!("{subject} {}", difference.unwrap_or_default()))
}

fn show_row(row: &Row) -> String {
    format!("({})", row.iter().map(|cell| show(cell.as_deref())).join(", "))
}

pub(super) fn show(cell: Option<&str>) -> String {
    let Some(text) = cell else { return "NULL".to_owned() };
    let shown = &text[..text.floor_char_boundary(48)];
    format!("{shown:?}{}", if shown.len() < text.len() { "…" } else { "" })
}

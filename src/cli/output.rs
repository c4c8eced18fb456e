//! Prints rows on stdout as they come.
//!
//! CSV is put together here, since `csv::Writer` quotes every field by one rule and so can't write
//! empty text as `""` beside NULL as nothing.

use std::{
    io::{self, IsTerminal, Write},
    mem,
};

use clap::ValueEnum;
use comfy_table::{CellAlignment, ColumnConstraint, Table, TableComponent, Width, presets};
use futures::TryStreamExt;
use itertools::Itertools;
use tablecast_core::{
    Batches, Cells, ColumnType, Error, JsonRows, Result, Schema, arrow::array::RecordBatch,
};

use super::report::printable;

/// A table's columns are lined up this many rows at a time, so that memory stays bounded.
const PAGE_ROWS: usize = 1000;

/// A table cuts longer values, since every row of the page is padded to the longest.
const CELL_CHARS: usize = 1000;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub(super) enum Format {
    /// Aligned columns, for people
    #[default]
    Table,
    /// CSV with a header, in which NULL is an empty field and empty text is ""
    Csv,
    /// One JSON object for each row
    Jsonl,
}

/// What a table shows for a missing value.
#[derive(Clone, Copy)]
pub(super) enum Nulls {
    /// `NULL`. Text that could be taken for it, or for nothing, is then quoted.
    Spelled,
    Blank,
}

/// Prints every batch, or stops quietly when the reader of a pipe has had enough.
pub(super) async fn print(
    format: Format,
    nulls: Nulls,
    schema: &Schema,
    mut batches: Batches,
) -> Result<()> {
    let mut printer = Printer::new(format, nulls, schema.clone());
    while let Some(batch) = batches.try_next().await? {
        if printer.add(&batch)? == Reader::Gone {
            return Ok(());
        }
    }
    printer.flush().map(drop)
}

/// Prints batches of one schema under one header.
pub(super) struct Printer {
    format: Format,
    nulls: Nulls,
    page: Page,
    /// The header waits here for the first batch, so that a query which fails at once prints nothing.
    text: String,
}

impl Printer {
    pub(super) fn new(format: Format, nulls: Nulls, schema: Schema) -> Self {
        let text = if format == Format::Csv { csv_header(&schema) } else { String::new() };
        Self { format, nulls, page: Page::first(schema), text }
    }

    pub(super) fn schema(&self) -> &Schema {
        &self.page.schema
    }

    /// Prints a batch, but for the rows of a page that isn't full yet.
    pub(super) fn add(&mut self, batch: &RecordBatch) -> Result<Reader> {
        match self.format {
            Format::Table => self.page.add(batch, self.nulls, &mut self.text)?,
            Format::Csv => csv_rows(batch, &self.page.schema, &mut self.text)?,
            Format::Jsonl => json_rows(batch, &self.page.schema, &mut self.text)?,
        }
        write(&mem::take(&mut self.text))
    }

    /// Prints all that is held back.
    pub(super) fn flush(&mut self) -> Result<Reader> {
        if self.format == Format::Table {
            self.page.turn(&mut self.text);
        }
        write(&mem::take(&mut self.text))
    }
}

/// Whether anyone still reads stdout.
#[derive(PartialEq)]
pub(super) enum Reader {
    Listening,
    Gone,
}

pub(super) fn write(text: &str) -> Result<Reader> {
    let mut stdout = io::stdout().lock();
    let escaped = stdout.is_terminal().then(|| printable(text, &['\n']));
    let text = escaped.as_deref().unwrap_or(text);
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(Reader::Listening),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(Reader::Gone),
        Err(error) => Err(Error::data(format!("can't write the results: {error}"))),
    }
}

fn json_rows(batch: &RecordBatch, schema: &Schema, out: &mut String) -> Result<()> {
    let rows = JsonRows::new(batch, schema)?;
    for row in 0..batch.num_rows() {
        rows.write(row, out);
        out.push('\n');
    }
    Ok(())
}

fn csv_header(schema: &Schema) -> String {
    let mut out = String::new();
    for column in schema.columns() {
        csv_field(column.name(), &mut out);
        out.push(',');
    }
    out.pop();
    out + "\n"
}

fn csv_rows(batch: &RecordBatch, schema: &Schema, out: &mut String) -> Result<()> {
    let (columns, mut field) = (Cells::of(batch, schema)?, String::new());
    for row in 0..batch.num_rows() {
        for cells in &columns {
            if !cells.is_null(row) {
                field.clear();
                cells.write(row, &mut field);
                csv_field(&field, out);
            }
            out.push(',');
        }
        out.pop();
        out.push('\n');
    }
    Ok(())
}

fn csv_field(text: &str, out: &mut String) {
    if text.is_empty() || text.contains([',', '"', '\r', '\n']) {
        out.extend(["\"", &text.replace('"', "\"\""), "\""]);
    } else {
        out.push_str(text);
    }
}

/// Rows that are lined up together. A later page has no header, and no narrower column.
struct Page {
    schema: Schema,
    table: Table,
    widths: Vec<u16>,
}

impl Page {
    fn first(schema: Schema) -> Self {
        let mut table = Table::new();
        table.set_header(schema.columns().iter().map(|column| printable(column.name(), &[])));
        Self { widths: vec![0; schema.columns().len()], schema, table }
    }

    fn add(&mut self, batch: &RecordBatch, nulls: Nulls, out: &mut String) -> Result<()> {
        let schema = self.schema.clone();
        let columns = Cells::of(batch, &schema)?;
        for row in 0..batch.num_rows() {
            self.table.add_row(columns.iter().map(|cells| cell(cells.get(row), nulls)));
            if self.table.row_count() == PAGE_ROWS {
                self.turn(out);
            }
        }
        Ok(())
    }

    fn turn(&mut self, out: &mut String) {
        let mut table = mem::take(&mut self.table);
        table.load_preset(presets::NOTHING).set_style(TableComponent::HeaderLines, '-');
        table.remove_style(TableComponent::LeftBorder);
        table.set_style(TableComponent::VerticalLines, ' ');
        table.set_style(TableComponent::MiddleHeaderIntersections, ' ');
        let needed = table.column_max_content_widths();
        let columns = table.column_iter_mut().zip(self.schema.columns());
        for ((shown, column), (width, needed)) in columns.zip(self.widths.iter_mut().zip(needed)) {
            *width = needed.max(*width);
            shown.set_padding((0, 1));
            shown.set_constraint(ColumnConstraint::LowerBoundary(Width::Fixed(*width + 1)));
            if is_number(column.ty()) {
                shown.set_cell_alignment(CellAlignment::Right);
            }
        }
        out.push_str(&table.lines().map(|line| format!("{}\n", line.trim_end())).join(""));
    }
}

fn cell(value: Option<String>, nulls: Nulls) -> String {
    let text = match (value, nulls) {
        (None, Nulls::Spelled) => return "NULL".to_owned(),
        (Some(text), Nulls::Spelled)
            if ["", "''", "NULL"].contains(&text.as_str()) || text.trim() != text =>
        {
            format!("'{text}'")
        }
        (value, _) => value.unwrap_or_default(),
    };
    match text.char_indices().nth(CELL_CHARS) {
        Some((end, _)) => printable(&text[..end], &[]) + "…",
        None => printable(&text, &[]),
    }
}

fn is_number(ty: &ColumnType) -> bool {
    ty.arrow().is_numeric() || matches!(ty, ColumnType::WideDecimal(_))
}

//! Writes CSV in which NULL is an empty field and empty text is `""`.
//!
//! `csv::Writer` can't do that. It quotes every field by one rule, so it writes the two alike, and
//! it writes a row of one NULL as `""`. So rows are put together here, and `csv_core` says which
//! characters need quotes and does the escaping.

use arrow::array::RecordBatch;
use bytes::Bytes;
use futures::{StreamExt, stream};
use tablecast_core::{Batches, Cells, ColumnType, Result, Schema};

use super::DELIMITERS;
use crate::{
    ByteStream, blocking,
    typing::{Class, Evidence, is_month},
};

pub(crate) fn encode(
    schema: Schema,
    batches: Batches,
    delimiter: u8,
    for_spreadsheets: bool,
) -> ByteStream {
    let dialect = csv_core::WriterBuilder::new().delimiter(delimiter).build();
    let writer = Writer { schema, dialect, for_spreadsheets };
    let header = writer.header();
    let rows = blocking::map(batches, move |batch| writer.rows(&batch));
    stream::iter([Ok(header)]).chain(rows).boxed()
}

struct Writer {
    schema: Schema,
    dialect: csv_core::Writer,
    /// Whether a spreadsheet that opens the file is to keep its text as text.
    for_spreadsheets: bool,
}

impl Writer {
    fn header(&self) -> Bytes {
        // Without the mark, Excel reads the file in the system's own encoding.
        let mut out = Vec::from(if self.for_spreadsheets { "\u{FEFF}" } else { "" });
        for (index, column) in self.schema.columns().iter().enumerate() {
            if index > 0 {
                out.push(self.dialect.get_delimiter());
            }
            let mut name = column.name().to_owned();
            if self.for_spreadsheets {
                guard(&mut name);
            }
            // A reader trims bare names, drops a byte order mark, looks here for the delimiter, and
            // takes numbers for data.
            let is_fragile = name.trim() != name
                || name.contains('\u{FEFF}')
                || name.starts_with("sep=")
                || looks_typed(&name)
                || has_usual_delimiter(&name);
            if is_fragile { push_quoted(&name, &mut out) } else { self.push(&name, &mut out) }
        }
        out.push(b'\n');
        out.into()
    }

    fn rows(&self, batch: &RecordBatch) -> Result<Bytes> {
        use ColumnType::{Enum, Json, Opaque, Text, Uuid};

        let is_text = |ty: &ColumnType| matches!(ty, Text | Opaque | Json | Enum(_) | Uuid);
        let types = self.schema.columns().iter().map(|it| it.ty());
        let guarded: Vec<_> = types.map(|ty| self.for_spreadsheets && is_text(ty)).collect();
        let columns = Cells::of(batch, &self.schema)?;
        let (mut out, mut field) = (Vec::new(), String::new());
        for row in 0..batch.num_rows() {
            for (index, cells) in columns.iter().enumerate() {
                if index > 0 {
                    out.push(self.dialect.get_delimiter());
                }
                if cells.is_null(row) {
                    continue;
                }
                field.clear();
                cells.write(row, &mut field);
                if guarded[index] {
                    guard(&mut field);
                }
                // With one column, no header shows which character is the delimiter.
                let misleads = columns.len() == 1 && has_usual_delimiter(&field);
                if misleads { push_quoted(&field, &mut out) } else { self.push(&field, &mut out) }
            }
            out.push(b'\n');
        }
        Ok(out.into())
    }

    /// Appends a field, in quotes only if it needs them.
    fn push(&self, text: &str, out: &mut Vec<u8>) {
        if text.is_empty() || self.dialect.should_quote(text.as_bytes()) {
            push_quoted(text, out);
        } else {
            out.extend_from_slice(text.as_bytes());
        }
    }
}

pub(crate) fn push_quoted(text: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    let start = out.len();
    // This is room for a text of nothing but quotes, each of which is doubled.
    out.resize(start + 2 * text.len(), 0);
    let (_, _, written) = csv_core::quote(text.as_bytes(), &mut out[start..], b'"', b'"', true);
    out.truncate(start + written);
    out.push(b'"');
}

/// Puts `'` before text that a spreadsheet would run as a formula, or turn into a number or a date.
fn guard(text: &mut String) {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    let is_part = |word: &str| {
        is_month(word) || ["", "e", "am", "pm"].iter().any(|it| it.eq_ignore_ascii_case(word))
    };
    let is_figures = text.contains(|it: char| it.is_ascii_digit())
        && text.split(|it: char| !it.is_alphabetic()).all(is_part);
    if is_formula || is_figures || looks_typed(text) {
        text.insert(0, '\'');
    }
}

fn looks_typed(text: &str) -> bool {
    !matches!(Evidence::class_of(text.as_bytes()), Class::Text | Class::Nothing)
}

fn has_usual_delimiter(text: &str) -> bool {
    text.bytes().any(|byte| DELIMITERS.contains(&byte))
}

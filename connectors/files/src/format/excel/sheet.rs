//! Writes a sheet's cells out as CSV in a temporary file: a line for each row, with strings quoted
//! and all else in its plain spelling.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, BufReader, Seek, Write},
    ops::Range,
};

use calamine::{DataRef, ExcelDateTime, Xlsx};
use chrono::NaiveTime;
use tablecast_core::{Error, Result};

use super::{DIGITS, overflow, significant_digits};
use crate::{
    format::csv::push_quoted,
    text::{CHUNK_BYTES, Text, TextKind},
};

pub(super) const MAX_ROWS: u32 = 1 << 20;
pub(super) const MAX_COLUMNS: u32 = 1 << 14;

pub(super) type Workbook = Xlsx<BufReader<File>>;

pub(super) struct Sheet {
    csv: File,
    /// The columns that have values.
    used: Option<Range<u32>>,
}

impl Sheet {
    pub(super) fn is_empty(workbook: &mut Workbook, name: &str) -> Result<bool> {
        let mut cells = workbook.worksheet_cells_reader(name)?;
        while let Some(cell) = cells.next_cell()? {
            if *cell.get_value() != DataRef::Empty {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(super) fn read(workbook: &mut Workbook, name: &str) -> Result<Self> {
        // Few sheets have such cells, so they are looked for only once one may have been met.
        let mut overflows = None;
        loop {
            match Self::try_read(workbook, name, overflows.as_ref())? {
                Some(sheet) => return Ok(sheet),
                None => overflows = Some(overflow::find(workbook, name)?),
            }
        }
    }

    /// `None` if it needs to know the [overflows](overflow), and doesn't.
    fn try_read(
        workbook: &mut Workbook,
        name: &str,
        overflows: Option<&HashSet<(u32, u32)>>,
    ) -> Result<Option<Self>> {
        let mut cells = workbook.worksheet_cells_reader(name)?;
        let mut sheet = Self { csv: tempfile::tempfile()?, used: None };
        let (mut out, mut last, mut at) = (Vec::new(), None, (0, 0));
        while let Some(cell) = cells.next_cell_with_formula()? {
            let (row, column) = cell.pos;
            if row >= MAX_ROWS || column >= MAX_COLUMNS || last.replace(cell.pos) >= Some(cell.pos)
            {
                return Err(Error::data("the sheet's cells are out of order")
                    .line(u64::from(row) + 1)
                    .hint(RESAVE));
            }
            if row > at.0 {
                out.extend((at.0..row).map(|_| b'\n'));
                at = (row, 0);
            }
            match (&cell.value, cell.formula) {
                (DataRef::Empty, None) => continue,
                (DataRef::Empty, Some(_)) => {
                    return Err(Error::data("a formula was saved without its result")
                        .line(u64::from(row) + 1)
                        .hint(RESAVE));
                }
                _ => out.extend((at.1..column).map(|_| b',')),
            }
            at.1 = column;
            match (&cell.value, overflows) {
                (value, None) if overflow::is_possible(value) => return Ok(None),
                (DataRef::DateTime(value), Some(all)) if all.contains(&cell.pos) => {
                    write_duration(value.as_f64(), &mut out)?;
                }
                (value, _) => write_value(value, &mut out)?,
            }
            let used = sheet.used.get_or_insert(column..column);
            *used = used.start.min(column)..used.end.max(column + 1);
            if out.len() > CHUNK_BYTES {
                sheet.csv.write_all(&out)?;
                out.clear();
            }
        }
        out.push(b'\n');
        sheet.csv.write_all(&out)?;
        sheet.csv.rewind()?;
        Ok(Some(sheet))
    }

    /// How many fields its longest row has.
    pub(super) fn width(&self) -> usize {
        self.used.as_ref().map_or(1, |it| it.end as usize)
    }

    /// The same without the empty columns at its left.
    pub(super) fn columns(&self) -> usize {
        self.used.as_ref().map_or(0, ExactSizeIterator::len)
    }

    pub(super) fn into_text(self) -> Text {
        Text::new(Box::new(self.csv), TextKind::Sheet)
    }
}

const RESAVE: &str = "open the workbook in a spreadsheet, and save it again";

fn write_value(value: &DataRef<'_>, out: &mut Vec<u8>) -> io::Result<()> {
    match value {
        DataRef::Empty => {}
        DataRef::SharedString(text) => push_quoted(text, out),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            push_quoted(text, out)
        }
        DataRef::Error(error) => push_quoted(&error.to_string(), out),
        DataRef::Bool(value) => write!(out, "{value}")?,
        DataRef::Int(value) => write!(out, "{value}")?,
        DataRef::Float(value) => write_number(*value, out)?,
        DataRef::DateTime(value) => write_time(value, out)?,
    }
    Ok(())
}

/// A number that nobody could have typed came from arithmetic, and its exponent makes it a float.
fn write_number(value: f64, out: &mut Vec<u8>) -> io::Result<()> {
    let plain = value.to_string();
    let was_typed = significant_digits(&plain) <= DIGITS && plain.len() <= 38;
    let is_whole = value.fract() == 0.0 && plain.len() <= 18;
    if was_typed || is_whole { out.write_all(plain.as_bytes()) } else { write!(out, "{value:e}") }
}

fn write_duration(days: f64, out: &mut Vec<u8>) -> io::Result<()> {
    write!(out, "PT{:.3}S", days * 86_400.0)
}

fn write_time(value: &ExcelDateTime, out: &mut Vec<u8>) -> io::Result<()> {
    /// The day after 9999-12-31, where Excel's calendar ends.
    const END: f64 = 2_958_466.0;
    let days = value.as_f64();
    let moment = (0.0..END).contains(&days).then(|| value.as_datetime()).flatten();
    match moment {
        _ if value.is_duration() && days.abs() < END => write_duration(days, out),
        None => write_number(days, out),
        Some(moment) if days < 1.0 => write!(out, "{}", moment.time()),
        Some(moment) if moment.time() == NaiveTime::MIN => write!(out, "{}", moment.date()),
        Some(moment) => write!(out, "{moment}"),
    }
}

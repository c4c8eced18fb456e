//! One batch's worth of cells, as positions in a chunk, and the rows that couldn't be read.

use std::{collections::BTreeMap, ops::Range};

use arrow::array::{RecordBatch, StringArray};
use tablecast_core::{BATCH_BYTES, BATCH_ROWS, Error, Piece, Provenance, Rejected, Result};

use super::{Chunk, TextKind, arrays};
use crate::{
    reading::TypedFile,
    typing::{missing_word, with_comma},
};

/// Cells are written by row and read by column, so a grid holds few enough to stay in the cache
/// with their text, unless that would make batches too short or too large.
const CACHED_CELLS: usize = 32 << 10;
const LEAST_ROWS: usize = 512;
const MAX_CELLS: usize = BATCH_BYTES / size_of::<i64>();

/// Where a field's text is. A chunk is far smaller than 4 GiB.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Cell {
    Null,
    /// In the chunk, with no quotes around it.
    Bare(u32, u32),
    /// In the chunk, between quotes.
    Quoted(u32, u32),
    /// In [`Grid::unescaped`].
    Unescaped(u32, u32),
}

impl Cell {
    /// A field with no quotes, which is NULL if it is empty.
    #[inline]
    pub(crate) fn bare(span: Range<usize>) -> Self {
        if span.is_empty() { Self::Null } else { Self::Bare(span.start as u32, span.end as u32) }
    }
}

/// A row that couldn't be read.
pub(crate) struct Fault {
    pub(crate) span: Range<usize>,
    pub(crate) error: Error,
}

/// Which words stand for NULL.
#[derive(Clone, Copy)]
pub(crate) enum Nulls<'a> {
    /// The usual ones, in a column whose type has no such value.
    Usual,
    /// These, in any column, unless they are quoted.
    Given(&'a [String]),
}

impl Nulls<'_> {
    /// Whether a text that its column's type can't read is NULL, and not a fault.
    #[cold]
    pub(crate) fn excuses(self, text: &[u8]) -> bool {
        match self {
            Self::Usual => missing_word(text).is_some(),
            Self::Given(words) => words.iter().any(|word| word.as_bytes() == text),
        }
    }
}

pub(crate) struct Grid<'a> {
    pub(crate) chunk: &'a Chunk,
    pub(crate) width: usize,
    /// How many rows fill it.
    pub(super) capacity: usize,
    /// Row after row, `width` cells to each.
    pub(crate) cells: Vec<Cell>,
    /// Where each row is in the chunk, without its line end.
    pub(crate) rows: Vec<Range<usize>>,
    pub(crate) unescaped: Vec<u8>,
    pub(crate) faults: Vec<Fault>,
    /// What the run should say about these rows.
    pub(crate) notice: Option<&'static str>,
    /// A position in the chunk before every row, and its line, so that few lines are counted twice.
    counted: (usize, u64),
}

impl<'a> Grid<'a> {
    pub(crate) fn new(chunk: &'a Chunk, width: usize) -> Self {
        let (cells, rows, unescaped, faults, notice) = Default::default();
        let rows_of = |cells: usize| cells / width.max(1);
        Self {
            chunk,
            width,
            capacity: rows_of(CACHED_CELLS).clamp(LEAST_ROWS, BATCH_ROWS).min(rows_of(MAX_CELLS)),
            cells,
            rows,
            unescaped,
            faults,
            notice,
            counted: (0, chunk.first_line),
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.rows.len() + self.faults.len() >= self.capacity
    }

    pub(crate) fn clear(&mut self) {
        self.cells.clear();
        self.rows.clear();
        self.unescaped.clear();
        self.faults.clear();
    }

    /// Drops the cells of the row that is being added, and records why.
    pub(crate) fn reject(&mut self, span: Range<usize>, error: Error) {
        self.drop_row();
        self.faults.push(Fault { span, error });
    }

    /// Drops the cells of the row that is being added.
    pub(crate) fn drop_row(&mut self) {
        self.cells.truncate(self.rows.len() * self.width);
    }

    #[inline]
    pub(crate) fn text(&self, cell: Cell) -> Option<&[u8]> {
        match cell {
            Cell::Null => None,
            Cell::Bare(start, end) | Cell::Quoted(start, end) => {
                Some(&self.chunk.bytes[start as usize..end as usize])
            }
            Cell::Unescaped(start, end) => Some(&self.unescaped[start as usize..end as usize]),
        }
    }

    /// The texts of one column.
    #[inline]
    pub(crate) fn column(
        &self,
        index: usize,
    ) -> impl ExactSizeIterator<Item = Option<&[u8]>> + Clone {
        (0..self.rows.len()).map(move |row| self.text(self.cells[row * self.width + index]))
    }

    /// Makes NULL of the words that were given for it.
    pub(crate) fn apply(&mut self, nulls: Nulls<'_>) {
        let Nulls::Given([_, ..]) = nulls else { return };
        // A sheet's quotes are ours, and not a way to say that a word is meant.
        let is_sheet = self.chunk.kind == TextKind::Sheet;
        for at in 0..self.cells.len() {
            let cell = self.cells[at];
            let may_be_null = is_sheet || matches!(cell, Cell::Bare(..));
            if may_be_null && self.text(cell).is_some_and(|it| nulls.excuses(it)) {
                self.cells[at] = Cell::Null;
            }
        }
    }

    /// Gives a sheet's stored numbers a decimal comma, in each column whose text has one.
    fn respell_stored_numbers(&mut self, target: &TypedFile, places: &[usize]) {
        for ((column, spelling), place) in target.columns().zip(places) {
            let has_commas = spelling.has_commas(column.ty());
            for cell in self.cells.iter_mut().skip(*place).step_by(self.width) {
                if let (true, Cell::Bare(start, end)) = (has_commas, *cell) {
                    let first = self.unescaped.len() as u32;
                    self.unescaped
                        .extend(with_comma(&self.chunk.bytes[start as usize..end as usize]));
                    *cell = Cell::Unescaped(first, self.unescaped.len() as u32);
                }
            }
        }
    }

    /// Fails with the first fault, if there is one.
    pub(crate) fn refuse_faults(&self) -> Result<()> {
        match self.faults.iter().min_by_key(|fault| fault.span.start) {
            Some(fault) => Err(fault.error.clone().line(self.chunk.line_at(fault.span.start))),
            None => Ok(()),
        }
    }

    /// Moves the rows to `pieces` as a batch, whose columns are the cells at `places`. Faults go
    /// there too if the run quarantines, and otherwise the first is the error.
    pub(crate) fn drain_into(
        &mut self,
        pieces: &mut Vec<Piece>,
        target: &TypedFile,
        places: &[usize],
        nulls: Nulls<'_>,
    ) -> Result<()> {
        self.apply(nulls);
        if self.chunk.kind == TextKind::Sheet {
            self.respell_stored_numbers(target, places);
        }
        let batch = self.batch(target, places, nulls).or_else(|_| {
            self.reject_misfits(target, places, nulls);
            self.batch(target, places, nulls)
        });
        if target.reading.quarantines {
            self.trace(pieces, target);
        } else {
            self.refuse_faults()?;
        }
        if !self.rows.is_empty() {
            pieces.push(Piece::Rows(batch?));
        }
        self.clear();
        Ok(())
    }

    /// Adds the faults, and then where the other rows were written.
    fn trace(&mut self, pieces: &mut Vec<Piece>, target: &TypedFile) {
        let chunk = self.chunk;
        let advance = |(position, line): &mut (usize, u64), span: &Range<usize>| {
            *line += chunk.kind.count_lines(&chunk.bytes[*position..span.start]);
            *position = span.start;
            *line
        };
        let raw = |span: &Range<usize>| String::from_utf8_lossy(&chunk.bytes[span.clone()]);
        self.faults.sort_by_key(|fault| fault.span.start);
        let mut counted = self.counted;
        for Fault { span, error } in self.faults.drain(..) {
            let error = error.file(&target.file).line(advance(&mut counted, &span));
            pieces.push(Piece::Rejected(Rejected::new(error, raw(&span))));
        }
        if !self.rows.is_empty() {
            let lines = self.rows.iter().map(|span| advance(&mut self.counted, span)).collect();
            let raw = StringArray::from_iter_values(self.rows.iter().map(raw));
            pieces.push(Piece::Provenance(
                Provenance::new(target.file.to_string(), lines).with_raw(raw),
            ));
        }
        self.counted = self.counted.max(counted);
    }

    fn batch(&self, target: &TypedFile, places: &[usize], nulls: Nulls<'_>) -> Result<RecordBatch> {
        let arrays = target.columns().zip(places).map(|((column, spelling), place)| {
            let array = arrays::build(self.column(*place), column.ty(), nulls, spelling);
            array.map_err(|error| error.column(column.name()))
        });
        Ok(RecordBatch::try_new(target.schema.arrow(), arrays.collect::<Result<_>>()?)?)
    }

    /// Turns each row with a value that its column can't hold into a fault.
    fn reject_misfits(&mut self, target: &TypedFile, places: &[usize], nulls: Nulls<'_>) {
        let mut misfits = BTreeMap::new();
        for ((column, spelling), &index) in target.columns().zip(places) {
            if arrays::build(self.column(index), column.ty(), nulls, spelling).is_ok() {
                continue;
            }
            for (row, text) in self.column(index).enumerate() {
                if let Err(error) = arrays::build([text].into_iter(), column.ty(), nulls, spelling)
                {
                    // Its place is a line of the file, not a row of that array of one.
                    let error = Error::data(error.message()).column(column.name()).hint(
                        "correct the value, declare another type, or set `decimal` or `date_order`",
                    );
                    misfits.entry(row).or_insert(error);
                }
            }
        }
        let (cells, rows) = (std::mem::take(&mut self.cells), std::mem::take(&mut self.rows));
        for (row, (cells, span)) in cells.chunks_exact(self.width).zip(rows).enumerate() {
            match misfits.remove(&row) {
                Some(error) => self.faults.push(Fault { span, error }),
                None => {
                    self.cells.extend_from_slice(cells);
                    self.rows.push(span);
                }
            }
        }
    }
}

//! Splits CSV into rows and fields, as RFC 4180 does but with any line end. A quote is special
//! only at the start of a field, so `5" disk` is plain text.
//!
//! The `csv` crate can't serve here, and the tests hold this module to it wherever the two should
//! agree. Its reader:
//!
//! - gives `""` and an empty field alike, where one is empty text and the other NULL;
//! - never fails, so it reads `"a"b` as `ab` and a quote that is never closed as a field that holds
//!   the rest of the file, both of which must be refused;
//! - drops empty lines, which are the NULLs of a file of one column;
//! - takes no quote after a space for one, as in `1, "a, b"`.
//!
//! It also copies each field, where this only notes its place. On one core, rows like TPC-H's
//! `lineitem` were split at 1.5 GB/s here, or 0.9 with every field in quotes. `csv` and `csv_core`
//! split both at 0.6 to 0.7.

use std::{mem, ops::Range};

use memchr::{memchr, memchr3};
use tablecast_core::Error;

use crate::text::{Cell, Chunk, Grid, line_end};

const QUOTE: u8 = b'"';

/// Fields are too short for `memchr` to repay its call, so their ends are found a block at a time.
const BLOCK: usize = u64::BITS as usize;

#[derive(Debug, Clone, Copy)]
pub(super) struct Dialect {
    pub(super) delimiter: u8,
    pub(super) quoting: bool,
    /// Whether the spaces around a field are no part of it.
    pub(super) trim: bool,
}

/// What is wrong with a row's quotes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Flaw {
    Unclosed,
    TextAfterQuote,
}

impl Flaw {
    pub(super) fn error(self) -> Error {
        Error::data(match self {
            Self::Unclosed => "a quote is never closed",
            Self::TextAfterQuote => "text follows a field's closing quote",
        })
        .hint("write a quote within quotes as two, or set `quoting = false` if none is special")
    }
}

impl Dialect {
    /// The position after the first row that ends at or past `from`, unless more text could change
    /// it. It visits only the quotes, so cutting chunks costs far less than parsing them.
    pub(super) fn row_end(self, text: &[u8], from: usize) -> Option<usize> {
        let (mut at, mut end) = (0, line_end(text, from)?);
        while let Some(offset) = memchr(QUOTE, &text[at..end]).filter(|_| self.quoting) {
            let quote = at + offset;
            at = quote + 1;
            let before = text[..quote].iter().rfind(|it| !(self.trim && **it == b' '));
            if before.is_none_or(|it| self.ends_field(*it)) {
                at = closing_quote(text, at)?.0 + 1;
                if at >= end {
                    end = line_end(text, at)?;
                }
            }
        }
        Some(end)
    }

    #[inline]
    fn ends_field(self, byte: u8) -> bool {
        byte == self.delimiter || byte == b'\n' || byte == b'\r'
    }

    /// Where the unquoted field at `at` ends.
    #[inline]
    fn field_end(self, text: &[u8], at: usize) -> usize {
        memchr3(self.delimiter, b'\n', b'\r', &text[at..]).map_or(text.len(), |it| at + it)
    }

    /// Adds many fields at once: those from `at` that end before any quote or line end does. It
    /// leaves no more than `most` cells, and gives the start of the next field.
    #[inline]
    fn plain_fields(self, text: &[u8], mut at: usize, cells: &mut Vec<Cell>, most: usize) -> usize {
        let end = memchr3(QUOTE, b'\n', b'\r', &text[at..]).map_or(text.len(), |it| at + it);
        for start in (at..end).step_by(BLOCK) {
            let Some(block) = text[start..].first_chunk() else { break };
            let mut ends =
                positions(self.delimiter, block) & u64::MAX >> (start + BLOCK).saturating_sub(end);
            let count = ends.count_ones() as usize;
            if cells.len() + count > most {
                break;
            }
            cells.extend((0..count).map(|_| {
                let end = start + ends.trailing_zeros() as usize;
                ends &= ends - 1;
                Cell::bare(mem::replace(&mut at, end + 1)..end)
            }));
        }
        at
    }
}

/// A bit for each place of a byte. With no branch, this compiles to vector instructions.
#[inline]
fn positions(byte: u8, block: &[u8; BLOCK]) -> u64 {
    /// Multiplying by this gathers each byte's lowest bit in the top byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let flags = block.map(|it| u8::from(it == byte));
    let eights = flags.as_chunks().0.iter().rev().map(|it| u64::from_le_bytes(*it));
    eights.fold(0, |bits, eight| bits << 8 | eight.wrapping_mul(GATHER) >> 56)
}

/// The quote that closes a field whose text starts at `at`, and whether any is doubled before it.
#[inline]
fn closing_quote(text: &[u8], mut at: usize) -> Option<(usize, bool)> {
    let mut doubled = false;
    loop {
        at += memchr(QUOTE, &text[at..])?;
        if text.get(at + 1) != Some(&QUOTE) {
            return Some((at, doubled));
        }
        (at, doubled) = (at + 2, true);
    }
}

/// One row, whose cells were added to a grid.
pub(super) struct Row {
    pub(super) span: Range<usize>,
    pub(super) fields: usize,
    pub(super) flaw: Option<Flaw>,
}

pub(super) struct Tokenizer<'a> {
    chunk: &'a Chunk,
    dialect: Dialect,
    at: usize,
}

impl<'a> Tokenizer<'a> {
    pub(super) fn new(chunk: &'a Chunk, dialect: Dialect) -> Self {
        Self { chunk, dialect, at: 0 }
    }

    /// Where the next row starts.
    pub(super) fn position(&self) -> usize {
        self.at.min(self.chunk.bytes.len())
    }

    /// Adds the next row's cells to a grid, up to the grid's width.
    #[inline]
    pub(super) fn row(&mut self, grid: &mut Grid<'_>) -> Option<Row> {
        let (text, dialect, start) = (self.chunk.bytes.as_slice(), self.dialect, self.at);
        if start >= text.len() {
            return None;
        }
        let (mut at, mut fields, mut flaw) = (start, 0, None);
        let most = grid.cells.len().saturating_add(grid.width);
        loop {
            if !dialect.trim && fields < grid.width && text.get(at) != Some(&QUOTE) {
                let before = grid.cells.len();
                at = dialect.plain_fields(text, at, &mut grid.cells, most);
                fields += grid.cells.len() - before;
            }
            at = self.after_spaces(at);
            let (cell, end) = if dialect.quoting && text.get(at) == Some(&QUOTE) {
                self.quoted(at + 1, &mut grid.unescaped, &mut flaw)
            } else {
                let end = dialect.field_end(text, at);
                let padding = if dialect.trim { spaces(text[at..end].iter().rev()) } else { 0 };
                (Cell::bare(at..end - padding), end)
            };
            if fields < grid.width {
                grid.cells.push(cell);
            }
            fields += 1;
            at = end + 1;
            if text.get(end) != Some(&dialect.delimiter) {
                self.at = at + usize::from(text[end..].starts_with(b"\r\n"));
                return Some(Row { span: start..end, fields, flaw });
            }
        }
    }

    #[inline]
    fn after_spaces(&self, at: usize) -> usize {
        if self.dialect.trim { at + spaces(self.chunk.bytes[at..].iter()) } else { at }
    }

    #[inline]
    fn quoted(&self, start: usize, side: &mut Vec<u8>, flaw: &mut Option<Flaw>) -> (Cell, usize) {
        let text = self.chunk.bytes.as_slice();
        let Some((close, doubled)) = closing_quote(text, start) else {
            *flaw = Some(Flaw::Unclosed);
            return (Cell::Null, text.len());
        };
        let end = self.after_spaces(close + 1);
        if text.get(end).is_some_and(|next| !self.dialect.ends_field(*next)) {
            *flaw = Some(Flaw::TextAfterQuote);
            return (Cell::Null, self.dialect.field_end(text, end));
        }
        if !doubled {
            return (Cell::Quoted(start as u32, close as u32), end);
        }
        let (first, mut rest) = (side.len(), &text[start..close]);
        while let Some(quote) = memchr(QUOTE, rest) {
            side.extend_from_slice(&rest[..=quote]);
            rest = &rest[quote + 2..];
        }
        side.extend_from_slice(rest);
        (Cell::Unescaped(first as u32, side.len() as u32), end)
    }
}

fn spaces<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    bytes.take_while(|it| **it == b' ').count()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::text::TextKind;

    type Parsed = (Vec<Option<Vec<u8>>>, Option<Flaw>);

    fn rows(text: &[u8], dialect: Dialect) -> Vec<Parsed> {
        let chunk = Chunk::new(text.to_vec(), 1, TextKind::Utf8);
        let (mut tokenizer, mut rows) = (Tokenizer::new(&chunk, dialect), Vec::new());
        let mut grid = Grid::new(&chunk, usize::MAX);
        while let Some(row) = tokenizer.row(&mut grid) {
            let cells = grid.cells.iter().map(|cell| grid.text(*cell).map(<[u8]>::to_vec));
            rows.push((cells.collect(), row.flaw));
            grid.clear();
        }
        rows
    }

    const PLAIN: Dialect = Dialect { delimiter: b',', quoting: true, trim: false };

    fn rows_of_csv_crate(text: &str) -> Vec<Vec<Vec<u8>>> {
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        reader.byte_records().map(|row| row.unwrap().iter().map(<[u8]>::to_vec).collect()).collect()
    }

    #[test]
    fn tells_apart_what_the_csv_crate_reads_alike() {
        for (one, other) in [("a,\"\"", "a,"), ("\"a\"b", "ab"), ("\"a", "a"), ("a\n\nb", "a\nb")] {
            assert_eq!(rows_of_csv_crate(one), rows_of_csv_crate(other));
            assert_ne!(rows(one.as_bytes(), PLAIN), rows(other.as_bytes(), PLAIN));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 1000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn unquoted_text_splits_as_the_standard_library_splits_it(text in "(,|\n|é|a{1,70}){0,30}") {
            let field = |it: &str| (!it.is_empty()).then(|| it.as_bytes().to_vec());
            let expected = text.lines().map(|line| (line.split(',').map(field).collect(), None));
            prop_assert_eq!(rows(text.as_bytes(), PLAIN), expected.collect::<Vec<_>>());
        }

        #[test]
        fn well_formed_text_splits_as_the_csv_crate_splits_it(
            text in r#"((|a[é" a]{0,70}|"([a,\r\n]|""){0,9}")(,|,|\n|\r|\r\n)){0,30}a?"#,
        ) {
            let mut ours = Vec::new();
            for (fields, flaw) in rows(text.as_bytes(), PLAIN) {
                prop_assert_eq!(flaw, None);
                if fields != [None] {
                    ours.push(Vec::from_iter(fields.into_iter().map(Option::unwrap_or_default)));
                }
            }
            prop_assert_eq!(ours, rows_of_csv_crate(&text));
        }

        /// Trimming takes the fields one by one, and with no spaces it changes nothing.
        #[test]
        fn fields_taken_at_once_are_those_taken_one_by_one(text in "([\",,,\r\n]|a{1,30}){0,60}", quoting: bool) {
            let rows = |trim| rows(text.as_bytes(), Dialect { delimiter: b',', quoting, trim });
            prop_assert_eq!(rows(false), rows(true));
        }

        #[test]
        fn rows_are_the_same_wherever_a_chunk_is_cut(
            text in "([\", \r\n]|é|a{1,9}){0,30}",
            from in 0..40_usize,
            loaded in 0..90_usize,
            trim: bool,
        ) {
            let (text, dialect) = (text.as_bytes(), Dialect { delimiter: b',', quoting: true, trim });
            let rows = |text| rows(text, dialect);
            if let Some(cut) = dialect.row_end(&text[..loaded.min(text.len())], from) {
                prop_assert_eq!([rows(&text[..cut]), rows(&text[cut..])].concat(), rows(text));
            }
        }
    }
}

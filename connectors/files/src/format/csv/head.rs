//! The top of a table in text: its dialect, the names of its columns, and where its rows begin.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use memchr::memrchr2;
use tablecast_core::{Error, Result};

use super::{
    dialect,
    layout::Layout,
    sample::{self, SAMPLE_BYTES, Sampled},
    titles,
    tokenizer::Dialect,
};
use crate::{
    format::{MAX_COLUMNS, too_many_columns},
    reading::Reading,
    text::{Text, is_filler, line_end},
};

/// What the text is.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    /// A file, whose name suggests this delimiter.
    File { usual: u8 },
    /// A sheet of this many columns.
    Sheet { width: usize },
}

pub(super) struct Head {
    pub(super) layout: Layout,
    pub(super) names: Vec<FieldName>,
}

pub(super) struct FieldName {
    pub(super) name: String,
    /// Whether the field is a column even if it has no value, as one that the header names is.
    pub(super) is_given: bool,
}

impl Head {
    /// Reads up to the first row of data. An empty file has no head.
    pub(super) fn read(text: &mut Text, origin: Origin, reading: &Reading) -> Result<Option<Self>> {
        let options = &reading.options;
        let Some(dialect) = find_dialect(text, origin, reading)? else { return Ok(None) };
        let chunk = text.peek(SAMPLE_BYTES, |text: &[u8], from| dialect.row_end(text, from))?;
        let mut rows = sample::rows(&chunk, dialect, reading);
        if let Origin::Sheet { width } = origin {
            rows.iter_mut().for_each(|row| row.widen(width));
        }
        let first = match (options.skip_lines, options.header) {
            (None, None | Some(true)) => {
                titles::count(&rows).map_err(|it| it.line(chunk.first_line))?
            }
            _ => 0,
        };
        let [top, below @ ..] = &rows[first..] else { return Ok(None) };
        let line = chunk.line_at(top.span.start);
        if first > 0 {
            reading.guess(
                "skip_lines",
                line - 1,
                format!("took the lines above line {line} for titles"),
            );
        } else {
            reading.find("skip_lines", 0);
        }
        chunk.text(top.span.clone()).and_then(|it| check(top, it)).map_err(|it| it.line(line))?;
        let has_header = match options.header {
            Some(given) => given,
            None => {
                first > 0 || titles::is_header(top, below, reading).map_err(|it| it.line(line))?
            }
        };
        reading.find("header", has_header);
        let mut layout = Layout::new(dialect, top.width, origin, options);
        let mut given: Vec<_> = match has_header {
            true => top.fields.iter().map(|it| it.text.clone()).collect(),
            false => reading.declared_names().cloned().collect(),
        };
        if has_header {
            text.skip(top.next)?;
            layout.allow_for_trailing_delimiters(top, below);
        }
        given.resize(layout.width, String::new());
        // With no header, only the last fields can be the mere result of trailing delimiters.
        let used = if has_header { 0 } else { top.used().max(1) };
        let first_used = match origin {
            Origin::Sheet { .. } => top.fields.iter().take_while(|it| it.is_blank()).count(),
            Origin::File { .. } => 0,
        };
        Ok(Some(Self { layout, names: field_names(&given, first_used..used, reading) }))
    }
}

/// `given` is empty for a field with no name. Those that are `used` count as given all the same.
fn field_names(given: &[String], used: Range<usize>, reading: &Reading) -> Vec<FieldName> {
    let name = |(at, (field, name)): (usize, (&String, String))| {
        if !field.is_empty() && *field != name {
            reading.notices.say(format!("a further column `{field}` is named `{name}`"));
        }
        FieldName { name, is_given: !field.is_empty() || used.contains(&at) }
    };
    given.iter().zip(distinct(given)).enumerate().map(name).collect()
}

/// Passes over the lines that hold no part of the table, and finds how the rest is written.
fn find_dialect(text: &mut Text, origin: Origin, reading: &Reading) -> Result<Option<Dialect>> {
    let options = &reading.options;
    let sheet = Dialect { delimiter: b',', quoting: true, trim: false };
    let row_end = |text: &[u8], from| match origin {
        Origin::File { .. } => line_end(text, from),
        Origin::Sheet { .. } => sheet.row_end(text, from),
    };
    for _ in 0..options.skip_lines.unwrap_or(0) {
        if !text.skip_row(row_end)? {
            break;
        }
    }
    // With no header, an empty first row may be a row of NULLs.
    let skips_empty = options.header != Some(false)
        || matches!(origin, Origin::Sheet { .. }) && options.keep_empty_rows != Some(true);
    let mut stated = None;
    loop {
        if skips_empty {
            skip_empty_lines(text)?;
        }
        let line = text.peek(0, row_end)?.bytes;
        match *line.strip_prefix(b"\"sep=").or(line.strip_prefix(b"sep=")).unwrap_or_default() {
            _ if line.is_empty() => return Ok(None),
            [delimiter @ (b'\t' | b' '..=b'!' | b'#'..=b'~'), ref end @ ..]
                if matches!((origin, end.trim_ascii_end()), (Origin::File { .. }, b"" | b"\"")) =>
            {
                stated = Some(delimiter);
            }
            _ if skips_empty && line.iter().all(|it| is_filler(*it)) => {}
            _ => break,
        }
        text.skip(line.len())?;
    }
    match origin {
        Origin::File { usual } => {
            dialect::find(&text.peek(SAMPLE_BYTES, line_end)?, stated, usual, reading).map(Some)
        }
        Origin::Sheet { .. } => Ok(Some(sheet)),
    }
}

/// Passes over many at once, since a decompression bomb may be nothing else.
fn skip_empty_lines(text: &mut Text) -> Result<()> {
    let ahead = text.ahead(SAMPLE_BYTES)?;
    let empty = &ahead[..ahead.iter().take_while(|it| is_filler(**it)).count()];
    // A last CR could be half of a line end.
    let end =
        memrchr2(b'\n', b'\r', empty.strip_suffix(b"\r").unwrap_or(empty)).map_or(0, |it| it + 1);
    text.skip(end)
}

fn check(top: &Sampled, text: &str) -> Result<()> {
    if text.contains('\0') {
        return Err(Error::data("the first row has NUL bytes, so this is not UTF-8 text")
            .hint("if the file is UTF-16, set `encoding = \"utf-16le\"`"));
    }
    top.flaw.map_or(Ok(()), |flaw| Err(flaw.error()))?;
    if top.width > MAX_COLUMNS { Err(too_many_columns()) } else { Ok(()) }
}

/// Names a blank field for its position, and numbers the repeats of a name.
fn distinct(fields: &[String]) -> Vec<String> {
    let mut taken: HashSet<_> = fields.iter().cloned().collect();
    let mut counts = HashMap::new();
    let name = |(index, field): (usize, &String)| {
        let base = if field.is_empty() { format!("column_{}", index + 1) } else { field.clone() };
        let count = counts.entry((field.is_empty(), base.clone())).or_insert(0);
        loop {
            *count += 1;
            let name = if *count == 1 { base.clone() } else { format!("{base}_{count}") };
            if name == *field || taken.insert(name.clone()) {
                return name;
            }
        }
    };
    fields.iter().enumerate().map(name).collect()
}

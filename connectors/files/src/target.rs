//! The path that each table of a delivery is written to.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tablecast_core::{Content, Error, Result, Rows, TableDelivery};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    Format,
    compression::Compression,
    file::File,
    format::{FileName, not_written},
};

/// What could lead a table's name out of its folder, or isn't allowed in some system's file names.
const UNSAFE: &AsciiSet =
    &CONTROLS.add(b'/').add(b'\\').add(b':').add(b'%').add(b'*').add(b'?').add(b'#');

#[derive(Clone)]
enum Segment {
    Literal(String),
    Table,
    Version,
    Time,
}

/// A destination's path, with its placeholders found.
#[derive(Clone)]
pub(crate) struct Template {
    stem: Vec<Segment>,
    /// With its dot, and any compression's.
    pub(crate) extension: String,
    pub(crate) format: Format,
    pub(crate) compression: Compression,
}

impl Template {
    pub(crate) fn parse(path: &str, format: Option<Format>) -> Result<Self> {
        let name = FileName::of(path);
        let Some(named) = name.format else {
            return Self::of_folder(path, format);
        };
        if format.is_some_and(|format| format != named) {
            return Err(Error::config("the path's extension and the `format` option disagree")
                .hint("drop the option, or give a folder"));
        }
        if !named.is_written() {
            return Err(not_written(named.extension()));
        }
        named.allow(name.compression)?;
        Ok(Self {
            stem: segments(name.stem)?,
            extension: path[name.stem.len()..].to_owned(),
            format: named,
            compression: name.compression,
        })
    }

    fn of_folder(path: &str, format: Option<Format>) -> Result<Self> {
        let last = path.rsplit('/').next().unwrap_or_default();
        let (stem, extension) = last.rsplit_once('.').unwrap_or_default();
        if !stem.is_empty() && extension.starts_with(|it: char| it.is_ascii_alphabetic()) {
            return Err(not_written(extension));
        }
        let slash = if last.is_empty() { "" } else { "/" };
        let format = format.unwrap_or(Format::Csv);
        Self::parse(&format!("{path}{slash}{{table}}.{}", format.extension()), None)
    }

    /// Whether it names one file, whatever is delivered.
    pub(crate) fn is_one_file(&self) -> bool {
        self.stem.iter().all(|segment| matches!(segment, Segment::Literal(_)))
    }

    /// Whether each version has a path of its own.
    pub(crate) fn varies_by_version(&self) -> bool {
        self.stem.iter().any(|segment| matches!(segment, Segment::Version | Segment::Time))
    }

    /// Where the whole table goes.
    pub(crate) fn whole(&self, table: &TableDelivery) -> String {
        self.stem(table) + &self.extension
    }

    /// Where a table of many files goes: the same path, with a `/` for its extension.
    pub(crate) fn folder(&self, table: &TableDelivery) -> String {
        self.stem(table) + "/"
    }

    /// Whether anything comes between the last `/` and the extension.
    pub(crate) fn has_name(&self) -> bool {
        match &self.stem[..] {
            [Segment::Literal(all)] => !all.is_empty() && !all.ends_with('/'),
            [.., Segment::Literal(last)] => !last.ends_with('/'),
            _ => true,
        }
    }

    fn stem(&self, table: &TableDelivery) -> String {
        self.stem.iter().map(|segment| segment.fill(table)).collect()
    }

    /// Where a delivery's added rows go.
    pub(crate) fn added(&self, table: &TableDelivery) -> String {
        self.stem(table) + &self.added_suffix(table)
    }

    /// The end of that path. It names the version that the rows follow, which a delivery that is
    /// repeated after a crash shares with its first attempt even if it reaches a later version.
    pub(crate) fn added_suffix(&self, table: &TableDelivery) -> String {
        format!("-{}{}", append_id(table), self.extension)
    }

    /// A glob for every file that this table has appended.
    pub(crate) fn all_added(&self, table: &TableDelivery) -> String {
        format!("{}-{}-*{}", self.any_stem(table), writer(table), self.extension)
    }

    /// The same for the files that it has appended in a folder of its own.
    pub(crate) fn all_added_parts(&self, table: &TableDelivery) -> String {
        format!("{}/**/{}*", self.any_stem(table), added_part_start(table))
    }

    /// A glob for the path of any version, less its extension.
    fn any_stem(&self, table: &TableDelivery) -> String {
        let stem = self.stem.iter().map(|segment| match segment {
            Segment::Version | Segment::Time => "?*".to_owned(),
            _ => globset::escape(&segment.fill(table)),
        });
        stem.collect()
    }
}

/// The rows that an `append` adds.
pub(crate) fn added_rows(table: &TableDelivery) -> &Rows {
    if let Content::Added(rows) = table.content() { rows } else { table.rows() }
}

/// What the name of each file starts with that a table appends in a folder of its own.
pub(crate) fn added_part_start(table: &TableDelivery) -> String {
    format!("part-{}-", writer(table))
}

/// Names an `append` by its table, and by the version that its rows follow.
pub(crate) fn append_id(table: &TableDelivery) -> String {
    let after = table.held().map_or_else(|| "0".to_owned(), |held| held.to_string());
    format!("{}-{after}", writer(table))
}

/// The refusal of a first `append` beside a file of an earlier one.
pub(crate) fn would_double(table: &TableDelivery, earlier: &File) -> Error {
    Error::config("starting again would double rows appended before")
        .table(table.table())
        .file(earlier)
        .hint("move this table's earlier files away, or write to another folder")
}

/// Tells apart the tables of different collections that append to one folder.
fn writer(table: &TableDelivery) -> String {
    format!("{:08x}", xxh3_64(table.table().to_string().as_bytes()) >> 32)
}

impl Segment {
    fn fill(&self, table: &TableDelivery) -> String {
        match self {
            Self::Literal(text) => text.clone(),
            Self::Table => file_name(table.name()),
            Self::Version => table.number().to_string(),
            Self::Time => table.time().format("%Y%m%dT%H%M%S%.6fZ").to_string(),
        }
    }
}

pub(crate) fn file_name(table: &str) -> String {
    let mut name = String::new();
    for (index, letter) in table.char_indices() {
        match letter {
            '.' if index == 0 => name.push_str("%2E"),
            _ if letter.is_ascii() => {
                name.extend(utf8_percent_encode(&table[index..=index], UNSAFE))
            }
            _ => name.push(letter),
        }
    }
    name
}

fn segments(mut text: &str) -> Result<Vec<Segment>> {
    let mut segments = Vec::new();
    while let Some((before, after)) = text.split_once('{') {
        let (word, rest) = after.split_once('}').unwrap_or((after, ""));
        let placeholder = match word {
            "table" => Segment::Table,
            "version" => Segment::Version,
            "time" => Segment::Time,
            _ => {
                return Err(Error::config(format!("`{{{word}}}` is not a placeholder"))
                    .hint("the placeholders are {table}, {version} and {time}"));
            }
        };
        segments.extend([Segment::Literal(before.to_owned()), placeholder]);
        text = rest;
    }
    segments.push(Segment::Literal(text.to_owned()));
    Ok(segments)
}

//! The text of a project file, which errors quote with every value that may be a secret left out.

use std::{ops::Range, path::PathBuf};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::de::DeserializeOwned;
use tablecast_core::{Error, ErrorKind, Result};
use toml::de::{DeTable, DeValue};

use super::OptionError;

type Span = Range<usize>;

pub(super) struct Document {
    pub(super) path: PathBuf,
    text: String,
}

impl Document {
    pub(super) fn read(path: PathBuf) -> Result<Self> {
        let text = fs_err::read_to_string(&path).map_err(|error| {
            let hint = "a project file is TOML in UTF-8; `tablecast init` writes one";
            Error::from(error).with_kind(ErrorKind::Config).hint(hint)
        })?;
        Ok(Self { path, text: text.trim_start_matches('\u{FEFF}').to_owned() })
    }

    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let table: toml::Table = self.text.parse().map_err(|error| self.syntax_error(&error))?;
        OptionError::deserialize(table).map_err(|error| self.locate(error))
    }

    /// The value at a path, as it is written.
    pub(super) fn written(&self, path: &[&str]) -> &str {
        let span = DeTable::parse(&self.text).ok().and_then(|root| {
            let (first, rest) = path.split_first()?;
            let outermost = root.get_ref().get(*first)?;
            Some(rest.iter().try_fold(outermost, |parent, key| parent.get_ref().get(*key))?.span())
        });
        &self.text[span.unwrap_or_default()]
    }

    /// Adds the line of its key to an error.
    pub(super) fn locate(&self, OptionError { path, error }: OptionError) -> Error {
        let Ok(root) = DeTable::parse(&self.text) else { return error };
        let root = DeValue::Table(root.into_inner());
        let Some(key) = find(&root, &path) else { return error.file(self.path.display()) };
        let mut hidden = Vec::new();
        secrets(&root, &mut hidden);
        hidden.retain(|span| !is_harmless(&self.text[span.clone()], &error));
        self.quote(&error, key, &hidden)
    }

    /// Where the syntax is broken nothing tells a value from a key, so only a line's start shows.
    fn syntax_error(&self, error: &toml::de::Error) -> Error {
        let at = error.span().unwrap_or_default();
        let line = self.line_around(at.start);
        let is_plain = |c: char| c.is_alphanumeric() || " \t_-.[]".contains(c);
        let text = &self.text[line.clone()];
        let shown = match text.split_once('=') {
            Some((key, _)) if key.chars().all(is_plain) => key.len() + 1,
            None if text.starts_with('[') && text.chars().all(is_plain) => text.len(),
            _ => 0,
        };
        let hidden = line.end - text[shown..].trim_start().len()..line.end;
        let column = text.char_indices().take_while(|it| line.start + it.0 < at.start).count() + 1;
        let error = Error::config(format!("{} at column {column}", error.message().trim_end()))
            .hint("the file must be TOML, in which text is quoted and a key is set once");
        self.quote(&error, at, &[hidden])
    }

    fn quote(&self, error: &Error, marked: Span, hidden: &[Span]) -> Error {
        let line = self.line_around(marked.start);
        let (mut shown, mut mark) = (String::new(), 0..0);
        for (offset, c) in self.text[line.clone()].char_indices() {
            let (at, before) = (line.start + offset, shown.len());
            match hidden.iter().any(|span| span.contains(&at)) {
                true if shown.ends_with('…') => continue,
                true => shown.push('…'),
                false if c == '#' => break,
                false => shown.push(c),
            }
            if at <= marked.start {
                mark = before..shown.len();
            } else if at < marked.end {
                mark.end = shown.len();
            }
        }
        let number = self.text[..line.start].matches('\n').count() + 1;
        let snippet = Snippet::source(shown).line_start(number);
        let snippet = snippet.annotation(AnnotationKind::Primary.span(mark));
        let picture = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        let quoted = Error::config(format!("{}\n{picture}", error.message()));
        let quoted = quoted.file(self.path.display()).line(number as u64);
        error.advice().into_iter().fold(quoted, Error::hint)
    }

    fn line_around(&self, at: usize) -> Span {
        let at = self.text.floor_char_boundary(at);
        let start = self.text[..at].rfind('\n').map_or(0, |end| end + 1);
        start..start + self.text[start..].lines().next().map_or(0, str::len)
    }
}

/// The innermost key or list item of `path` that the file has.
fn find(parent: &DeValue, path: &[String]) -> Option<Span> {
    let (first, rest) = path.split_first()?;
    let (span, child) = match parent {
        DeValue::Table(table) => table
            .iter()
            .find(|it| it.0.get_ref() == first)
            .map(|(key, child)| (key.span(), child))?,
        DeValue::Array(items) => {
            items.get(first.parse::<usize>().ok()?).map(|it| (it.span(), it))?
        }
        _ => return None,
    };
    find(child.get_ref(), rest).or(Some(span))
}

/// Collects the values that may be secrets. Under a misspelt key any may be, but for plain names
/// in a list.
fn secrets(parent: &DeValue, found: &mut Vec<Span>) {
    let members = parent.as_table().into_iter().flat_map(|table| table.values());
    let items = parent.as_array().into_iter().flat_map(|array| array.iter());
    for child in members.chain(items) {
        match child.get_ref() {
            inner @ (DeValue::Table(_) | DeValue::Array(_)) => secrets(inner, found),
            DeValue::Boolean(_) => {}
            DeValue::String(text) if parent.is_array() && !text.contains([':', '=']) => {}
            DeValue::String(_) => found.push(child.span().start + 1..child.span().end - 1),
            _ => found.push(child.span()),
        }
    }
}

/// Whether a value only names a variable, or is one that the message quotes anyway.
fn is_harmless(value: &str, error: &Error) -> bool {
    let variable = value.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    variable.is_some_and(super::variables::is_name)
        || error.message().contains(&format!("`{value}`"))
}

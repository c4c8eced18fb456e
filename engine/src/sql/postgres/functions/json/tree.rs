//! A whole `jsonb` in memory, and its text as Postgres prints it.

use std::{borrow::Cow, collections::BTreeMap};

use tablecast_core::{Error, Result};

use super::{Document, Jsonb, Node, quoted};
use crate::sql::postgres::functions::math::Numeric;

/// Postgres's own limit. A short document can reach it, as `1e99999` is printed in full.
const MOST_BYTES: usize = 256 << 20;

#[derive(Clone)]
pub(super) enum Tree<'a> {
    Null,
    Boolean(bool),
    /// As it was written.
    Number(&'a str),
    Text(Cow<'a, str>),
    Array(Vec<Self>),
    Object(BTreeMap<Key<'a>, Self>),
}

/// A member's name. Shorter ones come first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key<'a> {
    length: usize,
    pub name: Cow<'a, str>,
}

impl<'a> Key<'a> {
    pub fn new(name: impl Into<Cow<'a, str>>) -> Self {
        let name = name.into();
        Self { length: name.len(), name }
    }
}

#[derive(Clone, Copy)]
enum Layout {
    Line,
    Indented(usize),
}

impl<'a> Tree<'a> {
    pub fn parse(document: &'a str) -> Result<Self> {
        Self::parse_at(document, 0)
    }

    fn parse_at(value: &'a str, depth: usize) -> Result<Self> {
        Ok(match Node::open_at(value, depth)? {
            Node::Null => Self::Null,
            Node::Boolean(value) => Self::Boolean(value),
            Node::Number(number) => Self::Number(number),
            Node::Text(text) => Self::Text(without_nul(text)?),
            Node::Array(elements) => {
                let mut trees = Vec::with_capacity(elements.len());
                for element in elements {
                    trees.push(Self::parse_at(element, depth + 1)?);
                }
                Self::Array(trees)
            }
            Node::Object(members) => {
                let mut trees = BTreeMap::new();
                for (name, value) in members {
                    trees.insert(Key::new(without_nul(name)?), Self::parse_at(value, depth + 1)?);
                }
                Self::Object(trees)
            }
        })
    }

    pub fn is_scalar(&self) -> bool {
        !matches!(self, Self::Array(_) | Self::Object(_))
    }

    pub fn print(&self) -> Result<Jsonb<String>> {
        let mut text = String::new();
        self.write(Layout::Line, &mut text).map(|()| Document(text))
    }

    pub fn pretty(&self) -> Result<String> {
        let mut text = String::new();
        self.write(Layout::Indented(0), &mut text).map(|()| text)
    }

    fn write(&self, layout: Layout, out: &mut String) -> Result<()> {
        match self {
            Self::Null => out.push_str("null"),
            Self::Boolean(value) => out.push_str(if *value { "true" } else { "false" }),
            Self::Number(number) => out.push_str(&plain(number)?),
            Self::Text(text) => out.push_str(&quoted(text)),
            Self::Array(elements) => {
                out.push('[');
                for (place, element) in elements.iter().enumerate() {
                    element.write(layout.begin_item(place, out), out)?;
                }
                layout.break_line(out);
                out.push(']');
            }
            Self::Object(members) => {
                out.push('{');
                for (place, (key, value)) in members.iter().enumerate() {
                    let inner = layout.begin_item(place, out);
                    out.extend([&quoted(&key.name), ": "]);
                    value.write(inner, out)?;
                }
                layout.break_line(out);
                out.push('}');
            }
        }
        if out.len() > MOST_BYTES {
            return Err(Error::data("a jsonb value is over 256 MiB"));
        }
        Ok(())
    }
}

impl Layout {
    /// Writes what comes before a container's item, and gives the item's own layout.
    fn begin_item(self, place: usize, out: &mut String) -> Self {
        let (comma, inner) = match self {
            Self::Line => (", ", self),
            Self::Indented(depth) => (",", Self::Indented(depth + 1)),
        };
        out.push_str(if place == 0 { "" } else { comma });
        inner.break_line(out);
        inner
    }

    fn break_line(self, out: &mut String) {
        if let Self::Indented(depth) = self {
            out.push('\n');
            out.extend(std::iter::repeat_n("    ", depth));
        }
    }
}

/// A JSON number as a `numeric` is printed: with no exponent, and no negative zero.
pub(super) fn plain(number: &str) -> Result<Cow<'_, str>> {
    if number.len() < 1000 && !number.contains(['e', 'E']) && !number.starts_with("-0") {
        return Ok(number.into());
    }
    Ok(number.parse::<Numeric>()?.to_string().into())
}

fn without_nul(text: Cow<'_, str>) -> Result<Cow<'_, str>> {
    if text.contains('\0') {
        return Err(Error::data("jsonb can't hold the character `\\u0000`")
            .hint("remove it from the document's text with `replace`"));
    }
    Ok(text)
}

//! Reads JSON one level at a time. What lies deeper stays text, and so do numbers.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::{Error, Result};

/// Code that follows a document down recurses, and this many levels fit a thread's stack.
const DEEPEST: usize = 200;

/// The top of a document.
pub enum Node<'a> {
    Null,
    Boolean(bool),
    Number(&'a str),
    Text(Cow<'a, str>),
    Array(Vec<&'a str>),
    /// In their written order, with any key that is repeated.
    Object(Vec<(Cow<'a, str>, &'a str)>),
}

impl<'a> Node<'a> {
    /// Checks the whole document, and opens its top.
    pub fn open(document: &'a str) -> Result<Self> {
        Ok(match document.trim_ascii_start().bytes().next() {
            Some(b'{') => Self::Object(read::<Members>(document)?.0),
            Some(b'[') => {
                Self::Array(read::<Vec<_>>(document)?.into_iter().map(RawValue::get).collect())
            }
            Some(b'"') => Self::Text(read::<Unescaped>(document)?.0),
            _ => match checked(document)? {
                "null" => Self::Null,
                "true" => Self::Boolean(true),
                "false" => Self::Boolean(false),
                number => Self::Number(number),
            },
        })
    }

    /// Opens a value that lies within `depth` others.
    pub fn open_at(value: &'a str, depth: usize) -> Result<Self> {
        if depth > DEEPEST {
            return Err(Error::data(format!("a JSON value is nested over {DEEPEST} levels deep")));
        }
        Self::open(value)
    }
}

/// The document without the spaces around it, if it is JSON.
pub fn checked(document: &str) -> Result<&str> {
    read(document).map(RawValue::get)
}

/// As much of a value as a message should show.
pub fn excerpt(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(80)];
    format!("{shown}{}", if shown.len() < text.len() { "…" } else { "" })
}

fn read<'a, T: Deserialize<'a>>(document: &'a str) -> Result<T> {
    serde_json::from_str(document)
        .map_err(|why| Error::data(format!("`{}` is not valid JSON: {why}", excerpt(document))))
}

/// A string, which is copied only if it has escapes.
#[derive(Deserialize)]
struct Unescaped<'a>(#[serde(borrow)] Cow<'a, str>);

struct Members<'a>(Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some((Unescaped(key), value)) = map.next_entry::<_, &RawValue>()? {
            self.0.push((key, value.get()));
        }
        Ok(self)
    }
}

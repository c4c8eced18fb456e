//! `json` and `jsonb`. Both travel as text, and no number passes through a float.

mod build;
mod casts;
mod compare;
mod edit;
mod extract;
mod pack;
#[cfg(test)]
mod tests;
mod tree;
mod unpack;

use tablecast_core::{
    Error, Result,
    arrow::{array::ArrayRef, datatypes::DataType},
    internal::json::{Node, excerpt},
};

use super::{Input, Output, Overload, Reader};
use crate::sql::postgres::types::Kind;
pub(super) use pack::pack;
use tree::Tree;
pub(super) use unpack::unpack;

pub(super) fn overloads() -> Vec<Overload> {
    let all = [of_each::<false>(), of_each::<true>(), compare::overloads(), edit::overloads()];
    all.into_iter().flatten().collect()
}

/// What `json` and `jsonb` both have.
fn of_each<const BINARY: bool>() -> Vec<Overload> {
    let all = [
        extract::overloads::<BINARY>(),
        build::overloads::<BINARY>(),
        casts::overloads::<BINARY>(),
    ];
    all.into_iter().flatten().collect()
}

/// The name of a function's `json` or `jsonb` form.
macro_rules! named {
    ($binary:expr, $rest:literal) => {
        if $binary { concat!("jsonb_", $rest) } else { concat!("json_", $rest) }
    };
}
use named;

/// The text of a `json`, or of a `jsonb` if `BINARY`. A part of a `jsonb`'s text is one too.
#[derive(Clone, Copy)]
struct Document<T, const BINARY: bool>(T);

type Jsonb<T> = Document<T, true>;

impl<const BINARY: bool> Document<String, BINARY> {
    /// From valid JSON of any layout.
    fn new(text: String) -> Result<Self> {
        Ok(Self(if BINARY { Tree::parse(&text)?.print()?.0 } else { text }))
    }
}

const fn kind(binary: bool) -> Kind {
    if binary { Kind::Jsonb } else { Kind::Json }
}

impl<'a, const BINARY: bool> Input<'a> for Document<&'a str, BINARY> {
    fn kind() -> Kind {
        kind(BINARY)
    }

    fn reader(array: &'a ArrayRef) -> Result<Reader<'a, Self>> {
        let read = <&str>::reader(array)?;
        Ok(Box::new(move |row| Ok(Self(read(row)?.trim_ascii()))))
    }
}

impl<T: Output, const BINARY: bool> Output for Document<T, BINARY> {
    fn kind() -> Kind {
        kind(BINARY)
    }

    fn array(values: Vec<Option<Self>>, carrier: &DataType) -> Result<ArrayRef> {
        T::array(values.into_iter().map(|it| Some(it?.0)).collect(), carrier)
    }
}

/// A `text[]` of keys and indexes.
type Path<'a> = Vec<Option<&'a str>>;

/// A step of a path as an index, which may have spaces before it.
fn index(step: &str) -> Option<i64> {
    step.trim_ascii_start().parse::<i32>().ok().map(i64::from)
}

/// Where an index falls among `length` elements. A negative one counts from the end.
fn position(index: i64, length: usize) -> Option<usize> {
    let size = usize::try_from(index.unsigned_abs()).ok()?;
    if index < 0 { length.checked_sub(size) } else { (size < length).then_some(size) }
}

fn unexpected(document: &str, wanted: &str) -> Error {
    Error::data(format!("the JSON `{}` is not {wanted}", excerpt(document)))
        .hint("`json_typeof` tells what a value is")
}

/// Text as a JSON string.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

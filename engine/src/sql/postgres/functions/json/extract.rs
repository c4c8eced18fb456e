//! Takes parts out of a document: by key, index or path, or all those of one level.

use std::borrow::Cow;

use itertools::Itertools;
use tablecast_core::{Result, arrow::array::ArrayRef};

use super::{Document, Node, Path, index, kind, named, position, unexpected};
use crate::sql::postgres::{
    functions::{Call, Output, Overload, Slot, function},
    types::Kind,
};

pub(super) fn overloads<const B: bool>() -> Vec<Overload> {
    let by_steps = |name, result, run| {
        Overload::new(name, [kind(B), Kind::Text].map(Slot::Of), Slot::Of(result), run).variadic()
    };
    vec![
        function!("->", |it: Document<&str, B>, key: &str| -> Option<Document<&str, B>> {
            member(it.0, key)?.map(Document)
        }),
        function!("->", |it: Document<&str, B>, index: i64| -> Option<Document<&str, B>> {
            element(it, index)?.map(Document)
        }),
        function!("->>", |it: Document<&str, B>, key: &str| -> Option<Cow<str>> {
            text(member(it.0, key)?)?
        }),
        function!("->>", |it: Document<&str, B>, index: i64| -> Option<Cow<str>> {
            text(element(it, index)?)?
        }),
        function!("#>", |it: Document<&str, B>, path: Path| -> Option<Document<&str, B>> {
            follow(it.0, &path)?.map(Document)
        }),
        function!("#>>", |it: Document<&str, B>, path: Path| -> Option<Cow<str>> {
            text(follow(it.0, &path)?)?
        }),
        by_steps(named!(B, "extract_path"), kind(B), |call| extract_path(call, Ok)),
        by_steps(named!(B, "extract_path_text"), Kind::Text, |call| extract_path(call, text)),
        function!(named!(B, "typeof"), |it: Document<&str, B>| -> &str { type_of(it.0) }),
        function!(named!(B, "array_length"), |it: Document<&str, B>| -> i32 {
            elements(it.0)?.len() as i32
        }),
        function!(named!(B, "array_elements"), |it: Document<&str, B>| -> Parts<B> {
            parts(elements(it.0)?)
        }),
        function!(named!(B, "array_elements_text"), |it: Document<&str, B>| -> Texts {
            texts(elements(it.0)?)?
        }),
        function!(named!(B, "each value"), |it: Document<&str, B>| -> Parts<B> {
            parts(members(it.0)?.1)
        }),
        function!(named!(B, "each_text value"), |it: Document<&str, B>| -> Texts {
            texts(members(it.0)?.1)?
        }),
        keys::<B>(named!(B, "object_keys")),
        keys::<B>(named!(B, "each key")),
        keys::<B>(named!(B, "each_text key")),
    ]
}

type Parts<'a, const B: bool> = Vec<Option<Document<&'a str, B>>>;
type Texts<'a> = Vec<Option<Cow<'a, str>>>;

fn keys<const B: bool>(name: &'static str) -> Overload {
    function!(name, |it: Document<&str, B>| -> Texts { members(it.0)?.0 })
}

fn parts<const B: bool>(values: Vec<&str>) -> Parts<'_, B> {
    values.into_iter().map(|value| Some(Document(value))).collect()
}

fn texts(values: Vec<&str>) -> Result<Texts<'_>> {
    values.into_iter().map(|value| text(Some(value))).try_collect()
}

/// A string without its quotes, NULL for `null`, and anything else as it stands.
pub(super) fn text(value: Option<&str>) -> Result<Option<Cow<'_, str>>> {
    Ok(match value {
        None | Some("null") => None,
        Some(value)
            if value.starts_with('"')
                && let Node::Text(text) = Node::open(value)? =>
        {
            Some(text)
        }
        Some(value) => Some(value.into()),
    })
}

fn type_of(document: &str) -> &'static str {
    match document.bytes().next() {
        Some(b'{') => "object",
        Some(b'[') => "array",
        Some(b'"') => "string",
        Some(b't' | b'f') => "boolean",
        Some(b'n') => "null",
        _ => "number",
    }
}

pub(super) fn elements(document: &str) -> Result<Vec<&str>> {
    match Node::open(document)? {
        Node::Array(elements) => Ok(elements),
        _ => Err(unexpected(document, "an array")),
    }
}

/// An object's keys, and its values.
pub(super) fn members(document: &str) -> Result<(Texts<'_>, Vec<&str>)> {
    match Node::open(document)? {
        Node::Object(members) => Ok(members.into_iter().map(|(key, it)| (Some(key), it)).unzip()),
        _ => Err(unexpected(document, "an object")),
    }
}

fn member<'a>(document: &'a str, key: &str) -> Result<Option<&'a str>> {
    let Node::Object(members) = Node::open(document)? else { return Ok(None) };
    Ok(members.iter().rfind(|(name, _)| name == key).map(|(_, value)| *value))
}

fn element<const B: bool>(document: Document<&str, B>, index: i64) -> Result<Option<&str>> {
    Ok(match Node::open(document.0)? {
        Node::Array(elements) => position(index, elements.len()).map(|at| elements[at]),
        Node::Object(_) => None,
        // To Postgres, a `jsonb` scalar is an array of one.
        _ => position(index, 1).filter(|_| B).map(|_| document.0),
    })
}

/// Where a key is repeated, the last member in which the rest of the path is found gives the value.
fn follow<'a>(document: &'a str, path: &[Option<&str>]) -> Result<Option<&'a str>> {
    let mut pending = vec![(document, 0)];
    while let Some((value, depth)) = pending.pop() {
        let step = match path.get(depth) {
            None => return Ok(Some(value)),
            Some(None) => return Ok(None),
            Some(Some(step)) => step,
        };
        match Node::open_at(value, depth)? {
            Node::Object(members) => {
                let named = members.iter().filter(|(name, _)| name == step);
                pending.extend(named.map(|(_, value)| (*value, depth + 1)));
            }
            Node::Array(elements) => {
                let found = index(step).and_then(|index| position(index, elements.len()));
                pending.extend(found.map(|at| (elements[at], depth + 1)));
            }
            _ => {}
        }
    }
    Ok(None)
}

fn extract_path<'a, T: Output>(
    call: &Call<'a>,
    finish: fn(Option<&'a str>) -> Result<Option<T>>,
) -> Result<ArrayRef> {
    let document = call.reader::<&str>(0)?;
    let steps: Vec<_> =
        (1..call.arguments.len()).map(|at| call.reader::<&str>(at)).try_collect()?;
    call.by_row(|row| {
        let Some(document) = document(row)? else { return Ok(None) };
        let path: Path = steps.iter().map(|step| step(row)).try_collect()?;
        finish(follow(document.trim_ascii(), &path)?)
    })
}

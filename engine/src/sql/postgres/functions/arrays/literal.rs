//! Arrays as text: Postgres's own, such as `{1,"a b",NULL}`, and elements joined by a delimiter.

use std::{borrow::Cow, sync::Arc};

use itertools::Itertools;
use tablecast_core::{
    Error, Result,
    arrow::{
        array::{Array, ArrayRef, AsArray, ListArray},
        buffer::OffsetBuffer,
        datatypes::DataType,
    },
    internal::json::excerpt,
};

use super::{
    compact,
    dimensions::{leaves, lengths},
    element_type,
    lists::{Lists, span},
};
use crate::sql::postgres::{
    functions::{Call, Input, Output, Overload, Slot, cast, miscarried, printed},
    types::{Kind, Type},
};

const SPACES: [char; 6] = [' ', '\t', '\n', '\r', '\x0b', '\x0c'];

pub(super) fn overloads() -> Vec<Overload> {
    const TEXT: Slot = Slot::Of(Kind::Text);
    vec![
        Overload::new("array_to_string", [Slot::Array, TEXT], TEXT, delimited),
        Overload::new("array_to_string", [Slot::Array, TEXT, TEXT], TEXT, delimited),
    ]
}

/// Reads Postgres's text for an array, such as `{1,NULL}`.
pub(in super::super) fn parse(texts: &ArrayRef, to: &Type) -> Result<ArrayRef> {
    let (Some(element), DataType::List(item)) = (to.element(), &to.carrier) else {
        return Err(miscarried(&to.carrier, to.kind.clone()));
    };
    let (text, nested) = (<&str>::nullable_reader(texts)?, element.element().is_some());
    let split = |row| text(row)?.map_or(Ok(Vec::new()), |text| split(text, nested));
    let lists: Vec<_> = (0..texts.len()).map(split).try_collect()?;
    let offsets = OffsetBuffer::from_lengths(lists.iter().map(Vec::len));
    let elements = Output::array(lists.into_iter().flatten().collect(), &DataType::Utf8)?;
    let elements = cast(&elements, &Kind::Text.into(), element)?;
    let lists = ListArray::try_new(item.clone(), offsets, elements, texts.nulls().cloned())?;
    check_rectangular(&lists)?;
    Ok(Arc::new(lists))
}

/// Writes arrays as Postgres's text.
pub(in super::super) fn print(arrays: &ArrayRef, from: &Type) -> Result<ArrayRef> {
    let (lists, element) = (compact(arrays)?, element_type(from)?);
    check_rectangular(&lists)?;
    let texts = printed(lists.values(), element)?;
    let texts = texts.as_string::<i32>();
    let item = |at| match texts.is_valid(at).then(|| texts.value(at)) {
        None => "NULL".into(),
        Some(text) if element.element().is_some() => text.into(),
        Some(text) => quoted(text),
    };
    let literal = |row| Some(format!("{{{}}}", span(&lists, row)?.map(item).format(",")));
    Output::array((0..lists.len()).map(literal).collect(), &DataType::Utf8)
}

fn check_rectangular(lists: &ListArray) -> Result<()> {
    let mut spans = (0..lists.len()).filter_map(|row| span(lists, row));
    spans.try_for_each(|span| lengths(lists.values(), span).map(drop))
}

fn quoted(text: &str) -> Cow<'_, str> {
    let is_special = |it| SPACES.contains(&it) || "\"\\{},".contains(it);
    if !text.is_empty() && !text.eq_ignore_ascii_case("null") && !text.contains(is_special) {
        return text.into();
    }
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")).into()
}

fn delimited(call: &Call) -> Result<ArrayRef> {
    let (lists, delimiter) = (Lists::of_arrays(call, 0)?, call.reader::<&str>(1)?);
    let for_null = (call.arguments.len() > 2).then(|| call.reader::<&str>(2)).transpose()?;
    let (mut innermost, mut ty) = (&lists.elements, lists.element_type);
    while let Some((inner, element)) = innermost.as_list_opt::<i32>().zip(ty.element()) {
        (innermost, ty) = (inner.values(), element);
    }
    let texts = printed(innermost, ty)?;
    let (texts, mut bytes) = (texts.as_string::<i32>(), 0);
    call.by_row(|row| {
        let Some((span, delimiter)) = lists.span(row).zip(delimiter(row)?) else { return Ok(None) };
        let for_null = for_null.as_ref().map_or(Ok(None), |read| read(row))?;
        let text = |at| texts.is_valid(at).then(|| texts.value(at)).or(for_null);
        let items = leaves(&lists.elements, span).into_iter().filter_map(text).collect_vec();
        bytes += items.iter().map(|item| item.len() + delimiter.len()).sum::<usize>();
        if bytes > 1 << 30 {
            return Err(Error::data(
                "the results of `array_to_string` for one batch are over 1 GiB",
            ));
        }
        Ok(Some(items.join(delimiter)))
    })
}

type Items<'a> = Vec<Option<Cow<'a, str>>>;

/// The outermost items of an array's text. If it is `nested`, each is an array's text in turn.
fn split(text: &str, nested: bool) -> Result<Items<'_>> {
    let refused = |why: &str| Error::data(format!("`{}` {why}", excerpt(text)));
    let malformed = || refused("is not an array").hint("write one as `{1,2}` or `{\"a b\",NULL}`");
    let mut body = text.trim_matches(SPACES);
    let mut bounds = None;
    if body.starts_with('[') {
        let (before, after) = body.split_once('=').ok_or_else(malformed)?;
        (bounds, body) = (Some(before.trim_matches(SPACES)), after.trim_matches(SPACES));
    }
    let inside = body.strip_prefix('{').and_then(|it| it.strip_suffix('}'));
    let inside = inside.ok_or_else(malformed)?.trim_start_matches(SPACES);
    if inside.starts_with('{') && !nested {
        return Err(refused("has several dimensions, where an array of one is needed")
            .hint("cast its text to a type with as many, such as `integer[][]`"));
    }
    let items = items(inside, nested).ok_or_else(malformed)?;
    let count = items.len();
    if bounds.is_some_and(|it| it != format!("[1:{count}]") && it != format!("[{count}]")) {
        return Err(refused("has bounds of its own, and an array here counts from 1"));
    }
    Ok(items)
}

fn items(mut rest: &str, nested: bool) -> Option<Items<'_>> {
    let mut items = Vec::new();
    while !rest.is_empty() {
        if !items.is_empty() {
            rest = rest.strip_prefix(',')?.trim_start_matches(SPACES);
        }
        let (item, after) = rest.split_at(item_length(rest)?);
        items.push(if nested { Some(item.into()) } else { unquoted(item)? });
        rest = after;
    }
    Some(items)
}

/// The bytes before the first comma that is outside quotes and braces, and not escaped.
fn item_length(text: &str) -> Option<usize> {
    let (mut bytes, mut in_quotes, mut depth) = (text.bytes().enumerate(), false, 0_usize);
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()?),
            b'"' => in_quotes = !in_quotes,
            _ if in_quotes => {}
            b'{' => depth += 1,
            b'}' => depth = depth.checked_sub(1)?,
            b',' if depth == 0 => return Some(at),
            _ => {}
        }
    }
    (!in_quotes && depth == 0).then_some(text.len())
}

/// An element's text or NULL, unless the item is malformed.
fn unquoted(item: &str) -> Option<Option<Cow<'_, str>>> {
    let bare = item.trim_end_matches(SPACES);
    if !bare.contains(['"', '\\', '{', '}']) {
        let is_null = bare.eq_ignore_ascii_case("null");
        return (!bare.is_empty()).then(|| (!is_null).then(|| bare.into()));
    }
    let in_quotes = item.starts_with('"');
    let (mut text, mut kept) = (String::new(), 0);
    let mut characters = item[usize::from(in_quotes)..].chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => text.push(characters.next()?),
            '"' if in_quotes => {
                return characters.all(|it| SPACES.contains(&it)).then(|| Some(text.into()));
            }
            '"' | '{' | '}' if !in_quotes => return None,
            _ => text.push(character),
        }
        // Spaces at the end count only if they are escaped.
        if !SPACES.contains(&character) {
            kept = text.len();
        }
    }
    text.truncate(kept);
    Some(Some(text.into()))
}

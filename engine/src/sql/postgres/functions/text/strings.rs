//! Functions that measure, cut, pad and search text, by its characters.

use std::ops::Range;

use tablecast_core::{Error, Result};

use super::size::{joined, value_size};
use crate::sql::postgres::{
    functions::{Overload, Slot, function},
    types::Kind,
};

pub(super) fn overloads() -> Vec<Overload> {
    let octet_length = || function!("octet_length", |text: &str| -> i32 { text.len() as i32 });
    let mut all = vec![
        function!("||", |a: &str, b: &str| -> String { joined(&[a, b], "")? }),
        octet_length(),
        // It alone counts the padding of a `char(n)`.
        Overload { parameters: vec![Slot::Of(Kind::Char)], ..octet_length() },
        function!("bit_length", |text: &str| -> i32 { bit_length(text.as_bytes())? }),
        function!("left", |text: &str, count: i64| -> &str { &text[..boundary(text, count)] }),
        function!("right", |text: &str, count: i64| -> &str {
            if count == 0 { "" } else { &text[boundary(text, count.saturating_neg())..] }
        }),
        function!("lpad", |text: &str, width: i64| -> String { lpad(text, width, " ")? }),
        function!("lpad", |text: &str, width: i64, fill: &str| -> String {
            lpad(text, width, fill)?
        }),
        function!("rpad", |text: &str, width: i64| -> String { rpad(text, width, " ")? }),
        function!("rpad", |text: &str, width: i64, fill: &str| -> String {
            rpad(text, width, fill)?
        }),
        function!("ltrim", |text: &str| -> &str { text.trim_start_matches(' ') }),
        function!("ltrim", |text: &str, these: &str| -> &str {
            text.trim_start_matches(|it| these.contains(it))
        }),
        function!("rtrim", |text: &str| -> &str { text.trim_end_matches(' ') }),
        function!("rtrim", |text: &str, these: &str| -> &str {
            text.trim_end_matches(|it| these.contains(it))
        }),
        function!("repeat", |text: &str, times: i64| -> String {
            repeat(text, times.max(0) as usize)?
        }),
        function!("reverse", |text: &str| -> String { text.chars().rev().collect() }),
        function!("replace", |text: &str, old: &str, new: &str| -> String {
            replace(text, old, new)?
        }),
        function!("translate", |text: &str, old: &str, new: &str| -> String {
            let place = |character| old.chars().position(|it| it == character);
            text.chars()
                .filter_map(|it| place(it).map_or(Some(it), |at| new.chars().nth(at)))
                .collect()
        }),
        function!("overlay", |text: &str, new: &str, start: i64| -> String {
            overlay(text, new, start, new.chars().count() as i64)?
        }),
        function!("overlay", |text: &str, new: &str, start: i64, count: i64| -> String {
            overlay(text, new, start, count)?
        }),
        function!("starts_with", |text: &str, start: &str| -> bool { text.starts_with(start) }),
        function!("split_part", |text: &str, separator: &str, place: i64| -> &str {
            split_part(text, separator, place)?
        }),
        function!("string_to_array", |text: &str, separator: Option<&str>| -> Vec<Option<&str>> {
            string_to_array(text, separator, None)
        }),
        function!("string_to_array", |text: &str,
                                      separator: Option<&str>,
                                      null: Option<&str>|
         -> Vec<Option<&str>> {
            string_to_array(text, separator, null)
        }),
        function!("ascii", |text: &str| -> i32 { text.chars().next().map_or(0, |it| it as i32) }),
        function!("chr", |code: i64| -> String {
            let character = code.try_into().ok().and_then(char::from_u32).filter(|_| code != 0);
            character
                .ok_or_else(|| Error::data(format!("no character has the code {code}")))?
                .into()
        }),
    ];
    for name in ["length", "char_length", "character_length"] {
        all.push(function!(name, |text: &str| -> i32 { text.chars().count() as i32 }));
    }
    for name in ["btrim", "trim"] {
        all.push(function!(name, |text: &str| -> &str { text.trim_matches(' ') }));
        all.push(function!(name, |text: &str, these: &str| -> &str {
            text.trim_matches(|it| these.contains(it))
        }));
    }
    for name in ["substr", "substring"] {
        all.push(function!(name, |text: &str, start: i64| -> &str {
            slice(text, span(start, None)?)
        }));
        all.push(function!(name, |text: &str, start: i64, count: i64| -> &str {
            slice(text, span(start, Some(count))?)
        }));
    }
    all.push(function!("strpos", |text: &str, part: &str| -> i32 {
        text.find(part).map_or(0, |at| position(text, at))
    }));
    all
}

pub(super) fn bit_length(bytes: &[u8]) -> Result<i32> {
    (bytes.len() * 8).try_into().map_err(|_| Error::data("a length in bits doesn't fit integer"))
}

/// Which character starts at a byte, counting from 1.
pub(super) fn position(text: &str, byte: usize) -> i32 {
    text[..byte].chars().count() as i32 + 1
}

/// The byte after so many characters, or the end.
fn offset(text: &str, characters: usize) -> usize {
    match text.as_bytes().get(..characters) {
        None => text.len(),
        Some(start) if start.is_ascii() => characters,
        Some(_) => text.char_indices().nth(characters).map_or(text.len(), |(at, _)| at),
    }
}

/// The byte after so many characters, or before so many from the end if the count is negative.
fn boundary(text: &str, count: i64) -> usize {
    match count.unsigned_abs() as usize {
        characters if count >= 0 => offset(text, characters),
        characters => text.char_indices().nth_back(characters - 1).map_or(0, |(at, _)| at),
    }
}

/// The places that `substr` takes, counted from 0. Those before the first use up the count too.
pub(super) fn span(start: i64, count: Option<i64>) -> Result<Range<usize>> {
    let place = |position: i64| (position.max(1) - 1) as usize;
    match count {
        Some(count @ ..0) => Err(Error::data(format!("a substring can't have the length {count}"))),
        _ => Ok(place(start)..count.map_or(usize::MAX, |count| place(start.saturating_add(count)))),
    }
}

/// The places that `overlay` keeps before and after what it puts in.
pub(super) fn kept_spans(start: i64, count: i64) -> Result<[Range<usize>; 2]> {
    if start < 1 {
        return Err(Error::data(format!(
            "`overlay` can't start at {start}, as places count from 1"
        )));
    }
    Ok([span(1, Some(start - 1))?, span(start.saturating_add(count), None)?])
}

fn slice(text: &str, characters: Range<usize>) -> &str {
    let rest = &text[offset(text, characters.start)..];
    &rest[..offset(rest, characters.len())]
}

fn overlay(text: &str, new: &str, start: i64, count: i64) -> Result<String> {
    joined(&kept_spans(start, count)?.map(|kept| slice(text, kept)), new)
}

fn repeat(text: &str, times: usize) -> Result<String> {
    value_size(text.len().saturating_mul(times))?;
    Ok(text.repeat(times))
}

/// As much of a text as fits a width, and what fills the rest.
fn padding<'a>(text: &'a str, width: i64, fill: &str) -> Result<(&'a str, String)> {
    let width = width.max(0) as usize;
    let text = slice(text, 0..width);
    let (missing, each) = (width - text.chars().count(), fill.chars().count().max(1));
    Ok((text, repeat(fill, missing / each)? + slice(fill, 0..missing % each)))
}

fn lpad(text: &str, width: i64, fill: &str) -> Result<String> {
    padding(text, width, fill).map(|(text, padding)| padding + text)
}

fn rpad(text: &str, width: i64, fill: &str) -> Result<String> {
    padding(text, width, fill).map(|(text, padding)| [text, &padding].concat())
}

fn replace(text: &str, old: &str, new: &str) -> Result<String> {
    if old.is_empty() {
        return Ok(text.into());
    }
    if new.len() > old.len() {
        value_size(text.len() + text.matches(old).count() * (new.len() - old.len()))?;
    }
    Ok(text.replace(old, new))
}

fn split_part<'a>(text: &'a str, separator: &str, place: i64) -> Result<&'a str> {
    let part = match place {
        0 => {
            return Err(Error::data(
                "`split_part` counts from 1, or back from -1, so 0 is no part",
            ));
        }
        _ if separator.is_empty() => matches!(place, 1 | -1).then_some(text),
        1.. => text.split(separator).nth(place as usize - 1),
        // Separators are found from the start even so, which matters where they overlap.
        ..0 => (text.split(separator).count().checked_sub(place.unsigned_abs() as usize))
            .and_then(|at| text.split(separator).nth(at)),
    };
    Ok(part.unwrap_or_default())
}

fn string_to_array<'a>(
    text: &'a str,
    separator: Option<&str>,
    null: Option<&str>,
) -> Vec<Option<&'a str>> {
    let element = |part| Some(part).filter(|it| Some(*it) != null);
    match separator {
        _ if text.is_empty() => Vec::new(),
        None => text.split_inclusive(|_| true).map(element).collect(),
        Some("") => vec![element(text)],
        Some(separator) => text.split(separator).map(element).collect(),
    }
}

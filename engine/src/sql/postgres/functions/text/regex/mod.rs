//! The operators and functions that take one of Postgres's regular expressions.

mod characters;
mod parse;
mod pattern;
mod similar;
mod tree;
mod walk;

use std::{ops::Range, rc::Rc};

use itertools::Itertools;
use tablecast_core::{Error, Result};

use self::{
    parse::Flags,
    pattern::{Pattern, Search},
};
use super::{like::escape_character, size::append, strings::position};
use crate::sql::postgres::functions::{Overload, function};

type Texts<'a> = Vec<Option<&'a str>>;

/// An overload for each number of the optional parameters, which take their defaults where left
/// out.
macro_rules! with_defaults {
    ($name:literal, |$($given:ident: $ty:ty),+| [] -> $output:ty $body:block) => {
        vec![function!($name, |$($given: $ty),+| -> $output $body)]
    };
    (
        $name:literal,
        |$($given:ident: $ty:ty),+|
        [$next:ident: $next_ty:ty = $default:expr $(, $later:ident: $later_ty:ty = $others:expr)*]
        -> $output:ty $body:block
    ) => {{
        let mut all = with_defaults!(
            $name,
            |$($given: $ty,)+ $next: $next_ty| [$($later: $later_ty = $others),*] -> $output $body
        );
        all.push(function!($name, |$($given: $ty),+| -> $output {
            let $next: $next_ty = $default;
            $(let $later: $later_ty = $others;)*
            $body
        }));
        all
    }};
}

pub(super) fn overloads() -> Vec<Overload> {
    let fixed = vec![
        function!("~", |text: &str, pattern: &str| -> bool {
            compiled(pattern, "")?.is_match(text)?
        }),
        function!("~*", |text: &str, pattern: &str| -> bool {
            compiled(pattern, "i")?.is_match(text)?
        }),
        function!("similar to", |text: &str, pattern: &str, escape: &str| -> bool {
            similar(pattern, escape)?.is_match(text)?
        }),
        function!("substring", |text: &str, pattern: &str| -> Option<&str> {
            substring(text, &*compiled(pattern, "")?)?
        }),
        function!("substring", |text: &str, pattern: &str, escape: &str| -> Option<&str> {
            substring(text, &*similar(pattern, escape)?)?
        }),
        function!("regexp_replace", |text: &str,
                                     pattern: &str,
                                     new: &str,
                                     flags: &str|
         -> String {
            replace(text, &*repeatable(pattern, flags)?, new, 1, (!flags.contains('g')).into())?
        }),
    ];
    let all = [
        fixed,
        with_defaults!("regexp_replace",
            |text: &str, pattern: &str, new: &str| [start: i64 = 1, nth: i64 = 1, flags: &str = ""]
            -> String { replace(text, &*repeatable(pattern, flags)?, new, start, nth)? }
        ),
        with_defaults!("regexp_like",
            |text: &str, pattern: &str| [flags: &str = ""]
            -> bool { compiled(pattern, flags)?.is_match(text)? }
        ),
        with_defaults!("regexp_match",
            |text: &str, pattern: &str| [flags: &str = ""]
            -> Option<Texts> { captured(text, &*compiled(pattern, flags)?, 1)?.pop().flatten() }
        ),
        with_defaults!("regexp_matches",
            |text: &str, pattern: &str| [flags: &str = ""]
            -> Vec<Option<Texts>> {
                let limit = if flags.contains('g') { usize::MAX } else { 1 };
                captured(text, &*repeatable(pattern, flags)?, limit)?
            }
        ),
        with_defaults!("regexp_split_to_array",
            |text: &str, pattern: &str| [flags: &str = ""]
            -> Texts { split(text, &*compiled(pattern, flags)?)? }
        ),
        with_defaults!("regexp_count",
            |text: &str, pattern: &str| [start: i64 = 1, flags: &str = ""]
            -> i32 {
                let pattern = compiled(pattern, flags)?;
                pattern.search(text).matches(offset(text, start)?).fold_ok(0, |count, _| count + 1)?
            }
        ),
        with_defaults!("regexp_substr",
            |text: &str, pattern: &str|
            [start: i64 = 1, nth: i64 = 1, flags: &str = "", group: i64 = 0]
            -> Option<&str> {
                locate(text, &*compiled(pattern, flags)?, start, nth, group)?.map(|it| &text[it])
            }
        ),
        with_defaults!("regexp_instr",
            |text: &str, pattern: &str|
            [start: i64 = 1, nth: i64 = 1, end: i64 = 0, flags: &str = "", group: i64 = 0]
            -> i32 {
                match (locate(text, &*compiled(pattern, flags)?, start, nth, group)?, end) {
                    (None, 0 | 1) => 0,
                    (Some(span), 0) => position(text, span.start),
                    (Some(span), 1) => position(text, span.end),
                    _ => return Err(Error::data(format!("the end option is 0 or 1, not {end}"))),
                }
            }
        ),
    ];
    all.into_iter().flatten().collect()
}

fn compiled(pattern: &str, flags: &str) -> Result<Rc<Pattern>> {
    Pattern::cached(pattern, Flags::default().with(flags.chars())?)
}

/// For a function that takes the flag `g`.
fn repeatable(pattern: &str, flags: &str) -> Result<Rc<Pattern>> {
    Pattern::cached(pattern, Flags::default().with(flags.chars().filter(|it| *it != 'g'))?)
}

fn similar(pattern: &str, escape: &str) -> Result<Rc<Pattern>> {
    compiled(&similar::translated(pattern, escape_character(escape)?)?, "")
}

/// How many come before the one with this number.
fn index(number: i64, first: i64, of: &str) -> Result<usize> {
    if number < first {
        return Err(Error::data(format!("{of} must be at least {first}, not {number}")));
    }
    Ok((number - first) as usize)
}

/// The byte at which a search starts, which may be past the end.
fn offset(text: &str, start: i64) -> Result<usize> {
    let mut offsets = text.char_indices().map(|(at, _)| at).chain([text.len()]);
    Ok(offsets.nth(index(start, 1, "the start of a search")?).unwrap_or(usize::MAX))
}

/// The span of a group in one of the matches. With no groups, the first is the whole match.
fn locate(
    text: &str,
    pattern: &Pattern,
    start: i64,
    nth: i64,
    group: i64,
) -> Result<Option<Range<usize>>> {
    let (nth, group) =
        (index(nth, 1, "the number of a match")?, index(group, 0, "the number of a group")?);
    let search = pattern.search(text);
    match search.matches(offset(text, start)?).process_results(|mut all| all.nth(nth))? {
        Some(found) if group > usize::from(pattern.groups == 0) => {
            Ok(search.spans(found)?.into_iter().nth(group).flatten())
        }
        found => Ok(found),
    }
}

fn substring<'a>(text: &'a str, pattern: &Pattern) -> Result<Option<&'a str>> {
    Ok(locate(text, pattern, 1, 1, 1)?.map(|it| &text[it]))
}

/// For each of the first matches, the text of its groups, or its own if there are none.
fn captured<'a>(text: &'a str, pattern: &Pattern, limit: usize) -> Result<Vec<Option<Texts<'a>>>> {
    let search = pattern.search(text);
    let texts = |found: Result<_>| {
        let spans = search.spans(found?)?.into_iter().skip((pattern.groups > 0).into());
        Ok(Some(spans.map(|span| Some(&text[span?])).collect()))
    };
    search.matches(0).take(limit).map(texts).collect()
}

/// An empty match separates nothing at either end, or right after another match.
fn split<'a>(text: &'a str, pattern: &Pattern) -> Result<Texts<'a>> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for found in pattern.search(text).matches(0) {
        let found = found?;
        if found.start < text.len() && found.end > start {
            parts.push(Some(&text[start..found.start]));
            start = found.end;
        }
    }
    parts.push(Some(&text[start..]));
    Ok(parts)
}

/// Replaces the `nth` match, or all of them if that is 0.
fn replace(text: &str, pattern: &Pattern, new: &str, start: i64, nth: i64) -> Result<String> {
    let nth = index(nth, 0, "the number of a match")?;
    let (search, mut replaced, mut copied) = (pattern.search(text), String::new(), 0);
    let matches =
        search.matches(offset(text, start)?).take(if nth == 0 { usize::MAX } else { nth });
    for (before, found) in matches.enumerate() {
        let found = found?;
        if before + 1 >= nth {
            append(&mut replaced, &text[copied..found.start])?;
            copied = found.end;
            expand(&mut replaced, new, text, &search, found)?;
        }
    }
    append(&mut replaced, &text[copied..])?;
    Ok(replaced)
}

/// Writes a replacement, in which `\1` is a group, `\&` the whole match and `\\` a backslash.
fn expand(
    into: &mut String,
    mut new: &str,
    text: &str,
    search: &Search,
    found: Range<usize>,
) -> Result<()> {
    let spans = if new.contains('\\') { search.spans(found)? } else { Vec::new() };
    let group =
        |number: u8| spans.get(usize::from(number)).cloned().flatten().map_or("", |it| &text[it]);
    while let Some((before, after)) = new.split_once('\\') {
        let (meaning, length) = match after.bytes().next() {
            Some(digit @ b'1'..=b'9') => (group(digit - b'0'), 1),
            Some(b'&') => (group(0), 1),
            Some(b'\\') => ("\\", 1),
            _ => ("\\", 0),
        };
        append(into, before)?;
        append(into, meaning)?;
        new = &after[length..];
    }
    append(into, new)
}

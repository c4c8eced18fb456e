//! `LIKE` and `ILIKE`.

use std::str::Chars;

use itertools::Itertools;
use tablecast_core::{Error, Result};

use super::case::lower;
use crate::sql::postgres::functions::{Overload, function};

pub(super) fn overloads() -> Vec<Overload> {
    vec![
        function!("like", |text: &str, pattern: &str, escape: &str| -> bool {
            like(text, pattern, escape_character(escape)?, |a, b| a == b)?
        }),
        function!("ilike", |text: &str, pattern: &str, escape: &str| -> bool {
            like(text, pattern, escape_character(escape)?, |a, b| lower(a) == lower(b))?
        }),
    ]
}

pub(super) fn escape_character(escape: &str) -> Result<Option<char>> {
    let too_long = |_| Error::data(format!("the escape `{escape}` is more than one character"));
    escape.chars().at_most_one().map_err(too_long)
}

/// After a mismatch it is enough to give the latest `%` one more character, and go on from there.
fn like(
    text: &str,
    pattern: &str,
    escape: Option<char>,
    same: impl Fn(char, char) -> bool,
) -> Result<bool> {
    let (mut text, mut rest) = (text.chars(), pattern.chars());
    let mut after_percent: Option<(Chars, Chars)> = None;
    loop {
        let wanted = rest.next();
        if wanted == Some('%') && escape != wanted {
            after_percent = Some((text.clone(), rest.clone()));
            continue;
        }
        let Some(found) = text.next() else { return Ok(wanted.is_none()) };
        let agrees = match wanted {
            None => false,
            _ if wanted == escape => {
                let unfinished =
                    || Error::data(format!("the pattern `{pattern}` ends with its escape"));
                same(rest.next().ok_or_else(unfinished)?, found)
            }
            Some(wanted) => wanted == '_' || same(wanted, found),
        };
        if !agrees {
            let Some(resumed) = &mut after_percent else { return Ok(false) };
            resumed.0.next();
            (text, rest) = resumed.clone();
        }
    }
}

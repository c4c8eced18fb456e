//! Upper and lower case, which Postgres changes one character for one: `ß` stays as it is.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::sql::postgres::functions::{Overload, function};

pub(super) fn overloads() -> Vec<Overload> {
    vec![
        function!("upper", |text: &str| -> String {
            if text.is_ascii() {
                text.to_ascii_uppercase()
            } else {
                text.chars().map(upper).collect()
            }
        }),
        function!("lower", |text: &str| -> String {
            if text.is_ascii() {
                text.to_ascii_lowercase()
            } else {
                text.chars().map(lower).collect()
            }
        }),
        function!("initcap", |text: &str| -> String {
            let in_word = [false].into_iter().chain(text.chars().map(is_alphanumeric));
            let cased = |(it, in_word)| if in_word { lower(it) } else { upper(it) };
            text.chars().zip(in_word).map(cased).collect()
        }),
    ]
}

pub(super) fn upper(character: char) -> char {
    // Greek letters with an iota below have a capital of one character, as well as Rust's of two.
    let ahead = |by| char::from_u32(u32::from(character) + by).unwrap_or(character);
    match character {
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => ahead(8),
        'ᾳ' | 'ῃ' | 'ῳ' => ahead(9),
        _ => character.to_uppercase().exactly_one().unwrap_or(character),
    }
}

pub(super) fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

/// Whether it is a letter or a decimal digit. Rust's own test also takes `²` and `½`.
pub(super) fn is_alphanumeric(character: char) -> bool {
    static DIGIT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\d").expect("it is valid"));
    if character.is_ascii() {
        return character.is_ascii_alphanumeric();
    }
    character.is_alphabetic() || DIGIT.is_match(character.encode_utf8(&mut [0; 4]))
}

//! Reads the parts of a regular expression that stand for one character: escapes and brackets.

use std::ops::RangeInclusive;

use itertools::Itertools;
use tablecast_core::{Error, Result};

use super::{
    parse::Parser,
    tree::{Anchor, Node, Set, escaped},
};
use crate::sql::postgres::functions::text::case::{lower, upper};

const ALPHANUMERIC: &str = r"\p{Alphabetic}\p{Nd}";
const SPACE: &str = r"[\s--\x{85}\x{a0}\x{2007}\x{202f}]";
const UNPRINTABLE: &str = r"\p{Cc}\p{Cn}\p{Zl}\p{Zp}";

/// No character past this has a case.
const LAST_CASED: char = '\u{1ffff}';

pub(super) enum Escape {
    Character(char),
    /// In the `regex` crate's syntax.
    Class(String),
    Anchor(Anchor),
}

impl Parser<'_> {
    pub fn literal(&self, character: char) -> Node {
        let cases = [lower(character), upper(character)];
        Node::Character(if self.flags.ignores_case && cases != [character; 2] {
            Set::class(format!("[{}]", cases.map(escaped).concat()))
        } else {
            Set::One(character)
        })
    }

    /// Reads what follows a backslash.
    pub fn escape(&mut self) -> Result<Escape> {
        let letter = self.character().ok_or_else(|| Error::data("it ends with a backslash"))?;
        let character = match letter {
            'd' => return self.class("digit").map(Escape::Class),
            's' => return self.class("space").map(Escape::Class),
            'w' => return self.class("word").map(Escape::Class),
            'D' => return Ok(Escape::Class(format!("[^{}]", self.class("digit")?))),
            'S' => return Ok(Escape::Class(format!("[^{}]", self.class("space")?))),
            'W' => return Ok(Escape::Class(format!("[^{}]", self.class("word")?))),
            'A' => return Ok(Escape::Anchor(Anchor::Start)),
            'Z' => return Ok(Escape::Anchor(Anchor::End)),
            'm' => return Ok(Escape::Anchor(Anchor::WordStart)),
            'M' => return Ok(Escape::Anchor(Anchor::WordEnd)),
            'y' => return Ok(Escape::Anchor(Anchor::WordEdge)),
            'Y' => return Ok(Escape::Anchor(Anchor::NoWordEdge)),
            '1'..='9' => {
                return Err(Error::data("back-references such as `\\1` are not supported"));
            }
            'a' => Some('\x07'),
            'b' => Some('\x08'),
            'B' => Some('\\'),
            'c' => self.character().map(|it| char::from(it as u8 & 0x1f)),
            'e' => Some('\x1b'),
            'f' => Some('\x0c'),
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            'v' => Some('\x0b'),
            'u' => self.code(16, 4..=4),
            'U' => self.code(16, 8..=8),
            'x' => self.code(16, 1..=255),
            '0' => self.code(8, 0..=2),
            _ => Some(letter).filter(|it| !it.is_ascii_alphanumeric()),
        };
        let invalid = || Error::data(format!("the escape `\\{letter}` is not valid"));
        character.map(Escape::Character).ok_or_else(invalid)
    }

    fn code(&mut self, radix: u32, length: RangeInclusive<usize>) -> Option<char> {
        let digits =
            Some(self.digits(radix, *length.end())).filter(|it| length.contains(&it.len()))?;
        char::from_u32(u32::from_str_radix(&format!("0{digits}"), radix).ok()?)
    }

    /// Reads what follows a `[`.
    pub fn bracketed(&mut self) -> Result<Set> {
        let mut class = String::from(match self.take("^") {
            true if self.flags.stops_at_newline => "[^\\n",
            true => "[^",
            false => "[",
        });
        loop {
            let first = self.member()?;
            match (first, self.takes_dash().then(|| self.member()).transpose()?) {
                (Escape::Class(members), None) => class += &members,
                (Escape::Character(only), None) => class += &self.range(only, only),
                (Escape::Character(first), Some(Escape::Character(last)))
                    if first <= last && !self.takes_dash() =>
                {
                    class += &self.range(first, last);
                }
                _ => return Err(Error::data("a range or an escape in `[…]` is not valid")),
            }
            if self.take("]") {
                return Ok(Set::class(class + "]"));
            }
        }
    }

    /// A `-` makes a range, unless it is last.
    fn takes_dash(&mut self) -> bool {
        !self.rest.starts_with("-]") && self.take("-")
    }

    fn member(&mut self) -> Result<Escape> {
        let unclosed = || Error::data("a `[` has no `]`");
        match self.character().ok_or_else(unclosed)? {
            '\\' => self.escape(),
            '[' if self.take(":") => {
                let name;
                (name, self.rest) = self.rest.split_once(":]").ok_or_else(unclosed)?;
                self.class(name).map(Escape::Class)
            }
            '[' if self.rest.starts_with(['.', '=']) => {
                Err(Error::data("`[.` and `[=` are not supported in `[…]`"))
            }
            character => Ok(Escape::Character(character)),
        }
    }

    fn range(&self, first: char, last: char) -> String {
        let mut members = format!("{}-{}", escaped(first), escaped(last));
        if self.flags.ignores_case {
            let cases = (first..=last.min(LAST_CASED)).flat_map(|it| [lower(it), upper(it)]);
            members += &cases.filter(|it| !(first..=last).contains(it)).map(escaped).join("");
        }
        members
    }

    /// A named class as a `C.UTF-8` database has it, where the digits of other scripts are letters.
    fn class(&self, name: &str) -> Result<String> {
        Ok(match name {
            "upper" | "lower" if self.flags.ignores_case => return self.class("alpha"),
            "upper" => r"[\p{Uppercase}\p{Lt}]".into(),
            "lower" => r"[\p{Lowercase}ǅǈǋǲ]".into(),
            "alpha" => format!("[{ALPHANUMERIC}--0-9]"),
            "alnum" => format!("[{ALPHANUMERIC}]"),
            "word" => format!("[{ALPHANUMERIC}_]"),
            "space" => SPACE.into(),
            "cntrl" => r"\p{Cc}".into(),
            "print" => format!("[^{UNPRINTABLE}]"),
            "graph" => format!("[^{UNPRINTABLE}{SPACE}]"),
            "punct" => format!("[^{UNPRINTABLE}{SPACE}{ALPHANUMERIC}]"),
            "ascii" | "blank" | "digit" | "xdigit" => format!("[[:{name}:]]"),
            _ => return Err(Error::data(format!("`[:{name}:]` is not a class"))),
        })
    }
}

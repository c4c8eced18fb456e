//! Reads the structure of one of Postgres's regular expressions.

use tablecast_core::{Error, Result};

use super::{
    characters::Escape,
    tree::{Anchor, Direction, Node, Preference, Set, Times},
};

const MAX_DEPTH: usize = 50;
const MAX_TIMES: u32 = 255;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Flags {
    pub ignores_case: bool,
    /// `.` and `[^…]` don't match a newline.
    pub stops_at_newline: bool,
    /// `^` and `$` match at each line.
    pub anchors_lines: bool,
    /// White space and `#` comments mean nothing.
    pub expanded: bool,
    /// The pattern is plain text.
    pub quoted: bool,
}

impl Flags {
    pub fn with(mut self, letters: impl IntoIterator<Item = char>) -> Result<Self> {
        for letter in letters {
            match letter {
                'i' | 'c' => self.ignores_case = letter == 'i',
                'x' | 't' => self.expanded = letter == 'x',
                'q' => self.quoted = true,
                'm' | 'n' | 'p' | 'w' | 's' => {
                    self.stops_at_newline = matches!(letter, 'm' | 'n' | 'p');
                    self.anchors_lines = matches!(letter, 'm' | 'n' | 'w');
                }
                _ => return Err(Error::data(format!("the flag `{letter}` is not supported here"))),
            }
        }
        Ok(self)
    }
}

/// The tree of a pattern, and how many groups it has.
pub(super) fn parse(pattern: &str, flags: Flags) -> Result<(Node, usize)> {
    let mut parser = Parser { rest: pattern, flags, groups: 0, depth: 0, is_looking: false };
    parser.prefixes()?;
    if parser.flags.quoted {
        return Ok((Node::Sequence(parser.rest.chars().map(|it| parser.literal(it)).collect()), 0));
    }
    let tree = parser.choice()?;
    if !parser.rest.is_empty() {
        return Err(Error::data("a `)` has no `(`"));
    }
    Ok((tree, parser.groups))
}

pub(super) struct Parser<'a> {
    pub rest: &'a str,
    pub flags: Flags,
    groups: usize,
    depth: usize,
    /// Within a lookahead or a lookbehind, where parentheses don't capture.
    is_looking: bool,
}

impl<'a> Parser<'a> {
    pub fn take(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).map(|rest| self.rest = rest).is_some()
    }

    pub fn character(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    /// Takes as many digits as there are, up to a limit.
    pub fn digits(&mut self, radix: u32, limit: usize) -> &'a str {
        let count = self.rest.chars().take(limit).take_while(|it| it.is_digit(radix)).count();
        let digits;
        (digits, self.rest) = self.rest.split_at(count);
        digits
    }

    fn prefixes(&mut self) -> Result<()> {
        if self.flags.quoted || self.take("***=") {
            self.flags.quoted = true;
            return Ok(());
        }
        self.take("***:");
        if let Some((letters, rest)) =
            self.rest.strip_prefix("(?").and_then(|it| it.split_once(')'))
            && letters.starts_with(char::is_alphabetic)
        {
            (self.flags, self.rest) = (self.flags.with(letters.chars())?, rest);
        }
        Ok(())
    }

    fn skip_comments(&mut self) {
        loop {
            if self.flags.expanded {
                self.rest = self.rest.trim_start();
            }
            let end = match self.rest.as_bytes() {
                [b'#', ..] if self.flags.expanded => '\n',
                [b'(', b'?', b'#', ..] => ')',
                _ => return,
            };
            self.rest = self.rest.split_once(end).unwrap_or_default().1;
        }
    }

    fn choice(&mut self) -> Result<Node> {
        let mut branches = vec![self.sequence()?];
        while self.take("|") {
            branches.push(self.sequence()?);
        }
        Ok(if branches.len() == 1 { branches.swap_remove(0) } else { Node::Choice(branches) })
    }

    fn sequence(&mut self) -> Result<Node> {
        let mut nodes = Vec::new();
        loop {
            if self.times()?.is_some() {
                return Err(Error::data("a quantifier follows nothing that can repeat"));
            }
            let Some(first) = self.rest.chars().next().filter(|it| !matches!(it, '|' | ')')) else {
                return Ok(Node::Sequence(nodes));
            };
            self.character();
            match self.atom(first)? {
                condition @ (Node::Anchor(_) | Node::Look { .. }) => nodes.push(condition),
                atom => match self.times()? {
                    None => nodes.push(atom),
                    Some(Times { max: Some(0), .. }) => {}
                    Some(times) => nodes.push(Node::Repeat(atom.into(), times)),
                },
            }
        }
    }

    fn atom(&mut self, first: char) -> Result<Node> {
        let lines = self.flags.anchors_lines;
        Ok(match first {
            '(' => self.parenthesized()?,
            '^' => Node::Anchor(if lines { Anchor::LineStart } else { Anchor::Start }),
            '$' => Node::Anchor(if lines { Anchor::LineEnd } else { Anchor::End }),
            '[' if self.take("[:<:]]") => Node::Anchor(Anchor::WordStart),
            '[' if self.take("[:>:]]") => Node::Anchor(Anchor::WordEnd),
            '[' => Node::Character(self.bracketed()?),
            '.' if self.flags.stops_at_newline => Node::Character(Set::class(".".into())),
            '.' => Node::Character(Set::class("(?s:.)".into())),
            '\\' => match self.escape()? {
                Escape::Character(character) => self.literal(character),
                Escape::Class(class) => Node::Character(Set::class(class)),
                Escape::Anchor(anchor) => Node::Anchor(anchor),
            },
            _ => self.literal(first),
        })
    }

    fn parenthesized(&mut self) -> Result<Node> {
        use Direction::{Backward, Forward};

        let looks = [("?=", Forward), ("?!", Forward), ("?<=", Backward), ("?<!", Backward)];
        let look = looks.into_iter().find(|(start, _)| self.take(start));
        let captures = look.is_none() && !self.take("?:") && !self.is_looking;
        self.groups += usize::from(captures);
        let (number, was_looking) = (self.groups, self.is_looking);
        if self.depth == MAX_DEPTH {
            return Err(Error::data(format!("parentheses are nested over {MAX_DEPTH} deep")));
        }
        (self.depth, self.is_looking) = (self.depth + 1, was_looking || look.is_some());
        let node = self.choice()?;
        (self.depth, self.is_looking) = (self.depth - 1, was_looking);
        if !self.take(")") {
            return Err(Error::data("a `(` has no `)`"));
        }
        Ok(match look {
            Some((start, toward)) => {
                Node::Look { toward, wanted: start.ends_with('='), node: node.into() }
            }
            None if captures => Node::Group(number, node.into()),
            None => node,
        })
    }

    fn times(&mut self) -> Result<Option<Times>> {
        self.skip_comments();
        let (min, max, is_range) = if self.take("*") {
            (0, None, true)
        } else if self.take("+") {
            (1, None, true)
        } else if self.take("?") {
            (0, Some(1), true)
        } else if let Some(bounds) = self.bounds()? {
            bounds
        } else {
            return Ok(None);
        };
        let preference = if self.take("?") { Preference::Shortest } else { Preference::Longest };
        Ok(Some(Times { min, max, preference: is_range.then_some(preference) }))
    }

    /// Reads `{n}`, `{min,}` or `{min,max}`, and tells if it had a comma. Any other `{` is itself.
    fn bounds(&mut self) -> Result<Option<(u32, Option<u32>, bool)>> {
        let start = self.rest;
        let Some(min) = self.take("{").then(|| self.count()).flatten() else {
            self.rest = start;
            return Ok(None);
        };
        let is_range = self.take(",");
        let max = if is_range { self.count() } else { Some(min) };
        if !self.take("}") || !(min..=MAX_TIMES).contains(&max.unwrap_or(min)) {
            return Err(Error::data(format!("`{{…}}` takes counts in order, up to {MAX_TIMES}")));
        }
        Ok(Some((min, max, is_range)))
    }

    fn count(&mut self) -> Option<u32> {
        self.skip_comments();
        let digits = self.digits(10, usize::MAX);
        self.skip_comments();
        (!digits.is_empty()).then(|| digits.parse().unwrap_or(u32::MAX))
    }
}

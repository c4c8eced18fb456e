//! A regular expression as a tree, and what its parts prefer to match.

use std::cell::OnceCell;

use itertools::Itertools;
use regex::Regex;

use crate::sql::postgres::functions::text::case::is_alphanumeric;

pub(super) enum Node {
    Character(Set),
    Anchor(Anchor),
    /// Holds where the node does or doesn't match next to this place.
    Look {
        toward: Direction,
        wanted: bool,
        node: Box<Node>,
    },
    /// Parentheses that capture, with their number.
    Group(usize, Box<Node>),
    Sequence(Vec<Node>),
    Choice(Vec<Node>),
    Repeat(Box<Node>, Times),
}

#[derive(Clone, Copy)]
pub(super) struct Times {
    pub min: u32,
    pub max: Option<u32>,
    /// `{n}` has none of its own.
    pub preference: Option<Preference>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Preference {
    Longest,
    Shortest,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Forward,
    Backward,
}

#[derive(Clone, Copy)]
pub(super) enum Anchor {
    Start,
    End,
    LineStart,
    LineEnd,
    WordStart,
    WordEnd,
    WordEdge,
    NoWordEdge,
}

pub(super) enum Set {
    One(char),
    /// A class in the `regex` crate's syntax, which is compiled when it is first needed.
    Class(String, OnceCell<Option<Regex>>),
}

impl Set {
    pub fn class(syntax: String) -> Self {
        Self::Class(syntax, OnceCell::new())
    }

    pub fn contains(&self, character: char) -> bool {
        match self {
            Self::One(only) => *only == character,
            Self::Class(syntax, compiled) => {
                (compiled.get_or_init(|| Regex::new(syntax).ok()).as_ref())
                    .is_some_and(|class| class.is_match(character.encode_utf8(&mut [0; 4])))
            }
        }
    }
}

/// A character in the `regex` crate's syntax, within a class or outside one.
pub(super) fn escaped(character: char) -> String {
    format!("\\x{{{:x}}}", u32::from(character))
}

impl Anchor {
    pub fn holds(self, text: &str, at: usize) -> bool {
        let (before, after) = (text[..at].chars().next_back(), text[at..].chars().next());
        let in_word = |it: Option<char>| it.is_some_and(|it| it == '_' || is_alphanumeric(it));
        match self {
            Self::Start => before.is_none(),
            Self::End => after.is_none(),
            Self::LineStart => matches!(before, None | Some('\n')),
            Self::LineEnd => matches!(after, None | Some('\n')),
            Self::WordStart => !in_word(before) && in_word(after),
            Self::WordEnd => in_word(before) && !in_word(after),
            Self::WordEdge => in_word(before) != in_word(after),
            Self::NoWordEdge => in_word(before) == in_word(after),
        }
    }

    /// The `regex` crate has word boundaries too, but other characters make its words.
    fn translated(self) -> Option<&'static str> {
        match self {
            Self::Start => Some("^"),
            Self::End => Some("$"),
            Self::LineStart => Some("(?m:^)"),
            Self::LineEnd => Some("(?m:$)"),
            _ => None,
        }
    }
}

impl Node {
    /// In the `regex` crate's syntax, without the conditions that it can't check.
    pub fn translated(&self) -> String {
        match self {
            Self::Character(Set::One(only)) => escaped(*only),
            Self::Character(Set::Class(syntax, _)) => syntax.clone(),
            Self::Anchor(anchor) => anchor.translated().unwrap_or_default().into(),
            Self::Look { .. } => String::new(),
            Self::Group(_, node) => format!("({})", node.translated()),
            Self::Sequence(nodes) => nodes.iter().map(Self::translated).collect(),
            Self::Choice(nodes) => format!("(?:{})", nodes.iter().map(Self::translated).join("|")),
            Self::Repeat(node, Times { min, max, preference }) => {
                let max = max.map(|it| it.to_string()).unwrap_or_default();
                let lazy = if *preference == Some(Preference::Shortest) { "?" } else { "" };
                format!("(?:{}){{{min},{max}}}{lazy}", node.translated())
            }
        }
    }

    pub fn loses_conditions(&self) -> bool {
        self.any(&|node| match node {
            Self::Anchor(anchor) => anchor.translated().is_none(),
            _ => matches!(node, Self::Look { .. }),
        })
    }

    /// Whether only single characters repeat, all with one preference. Then one match has every
    /// part ending where it would most like to, and any engine finds that one.
    pub fn is_plain(&self) -> bool {
        let branches = |node: &Self| match node {
            Self::Repeat(node, _) => !matches!(**node, Self::Character(_)),
            _ => matches!(node, Self::Choice(_)),
        };
        let is_mixed = || self.has(Preference::Longest) && self.has(Preference::Shortest);
        !self.any(&branches) && !is_mixed()
    }

    pub fn captures(&self) -> bool {
        self.any(&|node| matches!(node, Self::Group(..)))
    }

    pub fn has(&self, preference: Preference) -> bool {
        self.any(&|node| node.own_preference() == Some(preference))
    }

    /// That of its first part that has one.
    pub fn preference(&self) -> Option<Preference> {
        self.own_preference().or_else(|| self.parts().iter().find_map(Self::preference))
    }

    fn own_preference(&self) -> Option<Preference> {
        match self {
            Self::Choice(_) => Some(Preference::Longest),
            Self::Repeat(_, times) => times.preference,
            _ => None,
        }
    }

    fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.parts().iter().any(|it| it.any(test))
    }

    fn parts(&self) -> &[Self] {
        match self {
            Self::Character(_) | Self::Anchor(_) | Self::Look { .. } => &[],
            Self::Group(_, node) | Self::Repeat(node, _) => std::slice::from_ref(node),
            Self::Sequence(nodes) | Self::Choice(nodes) => nodes,
        }
    }
}

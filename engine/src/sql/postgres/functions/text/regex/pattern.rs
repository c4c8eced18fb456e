//! A compiled regular expression, and its matches in a text.

use std::{cell::RefCell, iter, ops::Range, rc::Rc};

use regex::Regex;
use tablecast_core::{Error, Result};

use super::{
    parse::{Flags, parse},
    tree::{Node, Preference},
    walk::{Spans, Walk},
};

/// How many patterns each thread keeps compiled.
const CACHED: usize = 64;

/// The longest pattern, in bytes.
const MAX_LENGTH: usize = 100_000;

pub(super) struct Pattern {
    source: String,
    flags: Flags,
    tree: Node,
    pub groups: usize,
    /// The `regex` crate's version, which is much quicker than a [`Walk`].
    quick: Regex,
    trust: Trust,
}

/// How far the `regex` crate's answer is Postgres's.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Trust {
    /// No match starts before its own.
    Candidate,
    /// A match starts where its own does.
    Start,
    Whole,
}

impl Pattern {
    pub fn cached(source: &str, flags: Flags) -> Result<Rc<Self>> {
        thread_local! {
            /// The one that was used last is first.
            static CACHE: RefCell<Vec<Rc<Pattern>>> = RefCell::default();
        }
        CACHE.with_borrow_mut(|cache| {
            match cache.iter().position(|it| it.source == source && it.flags == flags) {
                Some(place) => cache[..=place].rotate_right(1),
                None => {
                    cache.insert(0, Rc::new(Self::compile(source, flags)?));
                    cache.truncate(CACHED);
                }
            }
            Ok(cache[0].clone())
        })
    }

    fn compile(source: &str, flags: Flags) -> Result<Self> {
        if source.len() > MAX_LENGTH {
            return Err(Error::data(format!(
                "a regular expression is over {MAX_LENGTH} bytes long"
            )));
        }
        let (tree, groups) = parse(source, flags)
            .map_err(|error| error.context(format!("reading the regular expression `{source}`")))?;
        let (quick, trust) = match Regex::new(&tree.translated()) {
            Ok(quick) if tree.loses_conditions() => (quick, Trust::Candidate),
            Ok(quick) if tree.is_plain() && quick.captures_len() == groups + 1 => {
                (quick, Trust::Whole)
            }
            Ok(quick) => (quick, Trust::Start),
            // It is too large for the crate, so every place is a candidate.
            Err(_) => (Regex::new("").map_err(Error::bug)?, Trust::Candidate),
        };
        Ok(Self { source: source.into(), flags, tree, groups, quick, trust })
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        match self.trust {
            Trust::Candidate => Ok(self.search(text).find(0)?.is_some()),
            Trust::Start | Trust::Whole => Ok(self.quick.is_match(text)),
        }
    }

    pub fn search<'a>(&'a self, text: &'a str) -> Search<'a> {
        Search { pattern: self, text, walk: Walk::new(text) }
    }
}

pub(super) struct Search<'a> {
    pattern: &'a Pattern,
    text: &'a str,
    walk: Walk<'a>,
}

impl Search<'_> {
    /// The matches from a byte on. An empty one may come right after one that isn't.
    pub fn matches(&self, from: usize) -> impl Iterator<Item = Result<Range<usize>>> {
        let mut from = Some(from);
        iter::from_fn(move || {
            let found = self.find(from.take()?).transpose()?;
            from = found
                .as_ref()
                .ok()
                .map(|it| if it.is_empty() { self.after(it.end) } else { it.end });
            Some(found)
        })
    }

    /// The span of a match that was found, and those of its groups.
    pub fn spans(&self, found: Range<usize>) -> Result<Spans> {
        let Pattern { tree, groups, quick, trust, .. } = self.pattern;
        if *trust == Trust::Whole
            && *groups > 0
            && let Some(captures) = quick.captures_at(self.text, found.start)
        {
            return Ok(captures.iter().map(|it| Some(it?.range())).collect());
        }
        let mut spans = vec![None; groups + 1];
        spans[0] = Some(found.clone());
        self.walk.share(tree, found, &mut spans)?;
        Ok(spans)
    }

    fn find(&self, mut from: usize) -> Result<Option<Range<usize>>> {
        let Pattern { tree, quick, trust, .. } = self.pattern;
        while from <= self.text.len()
            && let Some(found) = quick.find_at(self.text, from)
        {
            let limit = match trust {
                Trust::Whole => return Ok(Some(found.range())),
                Trust::Start if tree.preference() == Some(Preference::Shortest) => found.end(),
                Trust::Start | Trust::Candidate => self.text.len(),
            };
            if let Some(end) = self.walk.end(tree, &(found.start()..limit))? {
                return Ok(Some(found.start()..end));
            }
            self.walk.spend(found.len())?;
            from = self.after(found.start());
        }
        Ok(None)
    }

    /// The place that is one character on, which from the end is past it.
    fn after(&self, at: usize) -> usize {
        at + self.text[at..].chars().next().map_or(1, char::len_utf8)
    }
}

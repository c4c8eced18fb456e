//! The names of tables and functions.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The collection of a name that gives none.
pub const DEFAULT_COLLECTION: &str = "main";

/// The collection of the tables in which Tablecast keeps the groups of queries.
pub const GROUPS_COLLECTION: &str = "_tablecast_groups";

const MAX_BYTES: usize = 255;

/// The full name of a table or a function: `collection/name`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Name {
    collection: String,
    bare: String,
}

impl Name {
    /// Checks both parts. Each is 1 to 255 bytes, with no `/`, `@`, `*` or control character.
    pub fn new(collection: &str, bare: &str) -> Result<Self> {
        for part in [collection, bare] {
            let reserved = |c: char| matches!(c, '/' | '@' | '*') || c.is_control();
            if part.is_empty() || part.len() > MAX_BYTES || part.contains(reserved) {
                return Err(Error::config(format!("`{}` can't be a name", part.escape_debug()))
                    .hint(format!("a name has 1 to {MAX_BYTES} bytes, and no `/`, `@` or `*`")));
            }
        }
        Ok(Self { collection: collection.to_owned(), bare: bare.to_owned() })
    }

    /// Reads `collection/name`, or a bare name that stands in the collection `within`.
    pub fn parse(text: &str, within: &str) -> Result<Self> {
        let (collection, bare) = text.split_once('/').unwrap_or((within, text));
        Self::new(collection, bare)
    }

    /// The collection.
    pub fn collection(&self) -> &str {
        &self.collection
    }

    /// The name within its collection.
    pub fn bare(&self) -> &str {
        &self.bare
    }

    /// Whether only its own collection may read it.
    pub fn is_private(&self) -> bool {
        self.bare.starts_with('_')
    }

    /// Whether it is one of Tablecast's own tables, which nothing lists.
    #[doc(hidden)]
    pub fn is_internal(&self) -> bool {
        self.collection == GROUPS_COLLECTION
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.collection, self.bare)
    }
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, DEFAULT_COLLECTION)
    }
}

impl TryFrom<String> for Name {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.to_string()
    }
}

/// The candidate that `typed` is most likely a misspelling of, for a "did you mean" hint.
pub fn nearest<S: AsRef<str>>(typed: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let typed = typed.to_lowercase();
    let likeness =
        |other: &S| strsim::normalized_damerau_levenshtein(&typed, &other.as_ref().to_lowercase());
    candidates
        .into_iter()
        .map(|candidate| (likeness(&candidate), candidate))
        .filter(|(likeness, _)| *likeness >= 0.5)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// The hint for a column that is none of these.
pub(crate) fn column_hint<'a>(typed: &str, columns: impl IntoIterator<Item = &'a str>) -> String {
    let columns: Vec<_> = columns.into_iter().collect();
    match nearest(typed, &columns) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("the columns are {}", columns.join(", ")),
    }
}

/// Whether a name matches a pattern. Only `*` is special, since a name may hold any of a glob's
/// other characters.
pub fn fits(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let (Some(first), Some(last)) = (pieces.next(), pieces.next_back()) else {
        return pattern == name;
    };
    let middle = name.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle
        .and_then(|it| pieces.try_fold(it, |rest, piece| Some(rest.split_once(piece)?.1)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::fits;

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, name) in [("*", "a"), ("a*", "a"), ("a*c*e", "abcde"), ("[a]?", "[a]?")] {
            assert!(fits(pattern, name), "{pattern}");
        }
        for (pattern, name) in [("a", "ab"), ("a*a", "a"), ("*b*b*", "abc"), ("a?", "ab")] {
            assert!(!fits(pattern, name), "{pattern}");
        }
    }
}

//! An error in nested options, with the keys that lead to it.

use serde::{Deserializer, de::DeserializeOwned};
use serde_path_to_error::Segment;
use tablecast_core::{Error, Result, internal::nearest};

/// A key or a value that doesn't fit.
#[derive(Debug)]
pub(crate) struct OptionError {
    /// The keys, and the positions in lists, from the outermost table inwards.
    pub(crate) path: Vec<String>,
    pub(crate) error: Error,
}

impl OptionError {
    /// Reads typed options.
    pub(crate) fn deserialize<'de, T: DeserializeOwned>(
        options: impl Deserializer<'de>,
    ) -> Result<T, Self> {
        serde_path_to_error::deserialize(options).map_err(|failure| {
            let keys = failure.path().iter().map_while(|segment| match segment {
                Segment::Map { key } => Some(key.clone()),
                Segment::Seq { index } => Some(index.to_string()),
                _ => None,
            });
            let said = failure.inner().to_string();
            Self::reword(keys.collect(), said.lines().next().unwrap_or_default())
        })
    }

    /// Puts the keys of the tables around it in front of its path.
    pub(crate) fn within(mut self, outer: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.path.splice(..0, outer.into_iter().map(Into::into));
        self
    }

    /// Serde gives only a sentence, in which a value of the wrong type may be a password.
    fn reword(mut path: Vec<String>, said: &str) -> Self {
        let quoted: Vec<&str> = said.split('`').skip(1).step_by(2).collect();
        let key =
            path.iter().rfind(|step| step.parse::<usize>().is_err()).cloned().unwrap_or_default();
        let error = match quoted.as_slice() {
            [typed, known @ ..] if said.starts_with("unknown field") => {
                if path.last().is_none_or(|last| last != typed) {
                    path.push((*typed).to_owned());
                }
                Error::config(format!("unknown key `{typed}`")).hint(suggest(typed, known, "keys"))
            }
            [typed, known @ ..] if said.starts_with("unknown variant") => {
                Error::config(format!("`{key}` can't be `{typed}`"))
                    .hint(suggest(typed, known, "values"))
            }
            [missing] if said.starts_with("missing field") => {
                Error::config(format!("the key `{missing}` is missing")).hint("add it")
            }
            _ if said.starts_with("invalid ") => {
                let wanted = said.rsplit_once(", expected ").map_or("another value", |it| it.1);
                let wanted = match wanted {
                    "a sequence" => "a list, such as [\"a\", \"b\"]",
                    "a map" => "a table of names and values",
                    "u32" | "u64" | "usize" => "a whole number",
                    "a nonzero usize" | "a nonzero u64" => "a whole number above 0",
                    other => other,
                };
                Error::config(format!("`{key}` has the wrong sort of value"))
                    .hint(format!("expected {wanted}"))
            }
            _ => Error::config(format!("`{key}` has the wrong sort of value")).hint(said),
        };
        Self { path, error }
    }
}

fn suggest(typed: &str, known: &[&str], what: &str) -> String {
    match nearest(typed, known) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "remove it".to_owned(),
        None => format!("the {what} here are {}", known.join(", ")),
    }
}

impl From<Error> for OptionError {
    fn from(error: Error) -> Self {
        Self { path: Vec::new(), error }
    }
}

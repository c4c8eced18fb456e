//! `${NAME}`: values from the environment, or from a `.env` file.

use std::{
    env, io,
    path::{Path, PathBuf},
};

use serde_json::Value;
use tablecast_core::{Error, Result};

use crate::connectors::{OptionType, Options, OptionsSchema, names_secret};

/// The variables of one folder. The environment wins over the folder's `.env`.
pub(crate) struct Variables {
    folder: PathBuf,
}

impl Variables {
    pub(crate) fn beside(folder: &Path) -> Self {
        Self { folder: folder.to_owned() }
    }

    pub(crate) fn file(&self) -> PathBuf {
        self.folder.join(".env")
    }

    /// Replaces each `${NAME}` by its value, and each `$${` by `${`.
    pub(crate) fn expand(&self, mut text: &str) -> Result<String> {
        let mut expanded = String::new();
        while let Some((before, rest)) = text.split_once("${") {
            expanded.push_str(before);
            if before.ends_with('$') {
                expanded.push('{');
                text = rest;
                continue;
            }
            let (name, after) =
                rest.split_once('}').filter(|it| is_name(it.0)).ok_or_else(|| {
                    Error::config("a `${` is not followed by a variable's name and `}`")
                        .hint("write `$${` for the characters themselves")
                })?;
            expanded.push_str(&self.get(name)?);
            text = after;
        }
        Ok(expanded + text)
    }

    /// Expands every string in a connector's options. A secret's `{ env = … }` may then come from
    /// `.env` too, and its `{ file = … }` starts at the folder.
    pub(crate) fn expand_options(
        &self,
        options: &mut Options,
        schema: &OptionsSchema,
    ) -> Result<()> {
        for (key, value) in options {
            self.expand_value(value)?;
            self.locate_secrets(value, &[key.as_str()], schema)?;
        }
        Ok(())
    }

    fn locate_secrets(
        &self,
        value: &mut Value,
        path: &[&str],
        schema: &OptionsSchema,
    ) -> Result<()> {
        if schema.type_of(path) != Some(OptionType::Secret) {
            for (key, inner) in value.as_object_mut().into_iter().flatten() {
                self.locate_secrets(inner, &[path, &[key.as_str()]].concat(), schema)?;
            }
        } else if !names_secret(value) && schema.type_of(&[path, &["*"]].concat()).is_some() {
            self.locate_secrets_within(value)?;
        } else if let Some(name) = value["env"].as_str() {
            *value = self.get(name)?.into();
        } else if let Some(Value::String(file)) = value.get_mut("file") {
            // That of a nested option may also start at the working folder.
            let beside = self.folder.join(&file);
            if path.len() == 1 || beside.exists() {
                *file = beside.display().to_string();
            }
        }
        Ok(())
    }

    /// The same within a table of settings, any of which may be a secret, and must stay one.
    fn locate_secrets_within(&self, value: &mut Value) -> Result<()> {
        let is_secret = names_secret(value);
        if let Some(name) = value["env"].as_str().filter(|_| is_secret) {
            *value = serde_json::json!({ "$secret": self.get(name)? });
        } else if let Some(Value::String(file)) = value.get_mut("file").filter(|_| is_secret) {
            *file = self.folder.join(&file).display().to_string();
        } else if let Value::Array(items) = value {
            items.iter_mut().try_for_each(|it| self.locate_secrets_within(it))?;
        } else if let Value::Object(table) = value {
            table.values_mut().try_for_each(|it| self.locate_secrets_within(it))?;
        }
        Ok(())
    }

    fn expand_value(&self, value: &mut Value) -> Result<()> {
        match value {
            Value::String(text) => self.expand(text).map(|expanded| *text = expanded),
            Value::Array(items) => items.iter_mut().try_for_each(|it| self.expand_value(it)),
            Value::Object(table) => table.values_mut().try_for_each(|it| self.expand_value(it)),
            _ => Ok(()),
        }
    }

    pub(super) fn get(&self, name: &str) -> Result<String> {
        self.find(name)?.ok_or_else(|| {
            Error::config(format!("the variable `{name}` is not set"))
                .hint(format!("set it with `export {name}=…`, or in `{}`", self.file().display()))
        })
    }

    /// A variable that need not be set.
    pub(crate) fn find(&self, name: &str) -> Result<Option<String>> {
        if let Some(value) = env::var_os(name) {
            let not_text = |_| Error::config(format!("the variable `{name}` is not UTF-8"));
            return value.into_string().map(Some).map_err(not_text);
        }
        let path = self.file();
        let text = match fs_err::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            other => other?,
        };
        let text = super::as_typed(&text);
        let mut found = None;
        for entry in dotenvy::from_read_iter(text.as_bytes()) {
            let (key, value) =
                entry.map_err(|error| malformed(&error, &text).file(path.display()))?;
            found = (key == name).then_some(value).or(found);
        }
        Ok(found)
    }
}

/// dotenvy's own error repeats the text that it stopped at, and so the secret.
fn malformed(error: &dotenvy::Error, text: &str) -> Error {
    let at = match error {
        dotenvy::Error::LineParse(culprit, _) => text.find(culprit.trim()),
        _ => None,
    };
    let line = at.map(|at| text[..at].matches('\n').count() as u64 + 1);
    let error = Error::config("expected NAME=value")
        .hint("put a value with spaces or punctuation in single quotes");
    line.into_iter().fold(error, Error::line)
}

pub(super) fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expands_once_and_leaves_other_dollars() {
        let folder = tempfile::tempdir().unwrap();
        let text = "\u{FEFF}TC_A=one\rTC_B='${TC_A}'\r\n";
        fs_err::write(folder.path().join(".env"), text).unwrap();
        let variables = Variables::beside(folder.path());
        let expanded = variables.expand("$1 ${TC_A}${TC_B} $${TC_A}").unwrap();
        assert_eq!(expanded, "$1 one${TC_A} ${TC_A}");
        assert!(!variables.expand("pass${word").unwrap_err().to_string().contains("word"));
    }
}

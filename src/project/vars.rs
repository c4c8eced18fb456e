//! The `[vars]` section of a project file.

use std::path::PathBuf;

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use schemars::JsonSchema;
use serde::Deserialize;
use tablecast_core::{Error, Result};
use tablecast_engine::{Settings, Var};

use super::{Project, Variables, variables::is_name};

/// A value for SQL. One that comes from the environment or a file is a secret.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
#[serde(expecting = "expected text, a number, a boolean, a date, a time, or { env = \"NAME\" }")]
pub(super) enum VarSection {
    /// Text, or with no quotes a date or a time.
    Text(String),
    Integer(i64),
    Fraction(#[expect(dead_code, reason = "its digits are taken as they are written")] f64),
    Boolean(bool),
    Env {
        env: String,
    },
    File {
        file: PathBuf,
    },
}

impl Project {
    /// Gives SQL its parameters.
    pub(super) fn with_vars(&self, mut settings: Settings) -> Result<Settings> {
        for (name, section) in &self.file.vars {
            let var = self.var(name, section).map_err(|it| self.fault(it, &["vars", name]))?;
            settings = settings.var(name, var);
        }
        Ok(settings)
    }

    /// The files that secrets are read from.
    pub(super) fn secret_files(&self) -> impl Iterator<Item = PathBuf> {
        self.file.vars.values().filter_map(|section| match section {
            VarSection::File { file } => Some(self.folder().join(file)),
            _ => None,
        })
    }

    fn var(&self, name: &str, section: &VarSection) -> Result<Var> {
        if !is_name(name) {
            return Err(Error::config(format!("SQL can't write `${name}`"))
                .hint("a parameter's name has only letters, digits and `_`"));
        }
        let (variables, written) =
            (Variables::beside(self.folder()), self.document.written(&["vars", name]));
        // A secret is needed only by the functions that use it.
        let secret = |found: Result<String>| match found {
            Ok(text) if text.is_empty() => {
                Var::missing(self.fault(Error::config("this secret is empty"), &["vars", name]))
            }
            Ok(text) => Var::secret(text),
            Err(error) => Var::missing(self.fault(error, &["vars", name])),
        };
        Ok(match section {
            VarSection::Text(text) if !written.starts_with(['"', '\'']) => moment(text)?,
            VarSection::Text(text) if text.replace("$${", "").contains("${") => {
                secret(variables.expand(text))
            }
            VarSection::Text(text) => variables.expand(text)?.into(),
            VarSection::Integer(number) => (*number).into(),
            VarSection::Fraction(_) => Var::decimal(&written.replace(['_', '+'], ""))?,
            VarSection::Boolean(flag) => (*flag).into(),
            VarSection::Env { env } => secret(variables.get(env)),
            VarSection::File { file } => {
                let text = fs_err::read_to_string(self.folder().join(file));
                secret(text.map(|it| it.trim_end_matches(['\r', '\n']).into()).map_err(Error::from))
            }
        })
    }
}

fn moment(text: &str) -> Result<Var> {
    (text.parse::<DateTime<Utc>>().map(Var::from))
        .or_else(|_| text.parse::<NaiveDateTime>().map(Var::from))
        .or_else(|_| text.parse::<NaiveDate>().map(Var::from))
        .map_err(|_| {
            Error::config("this is no date, and no time with its date and seconds").hint("quote it")
        })
}

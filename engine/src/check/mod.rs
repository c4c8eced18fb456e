//! Checks on a table's rows, and what becomes of the rows that fail them.

mod checker;
mod failures;
mod probe;
mod quarantine;
mod query;

use std::fmt;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tablecast_core::{Error, Name, Result};

pub(crate) use checker::Checker;
pub(crate) use probe::{Keys, Probe};
pub(crate) use quarantine::Quarantine;
pub(crate) use query::QueryCheck;

/// Something that must hold of a table. By default a run that breaks it fails, and makes no version.
///
/// NULL passes every check but [`Check::not_null`], as in SQL.
#[derive(Debug, Clone, Serialize)]
pub struct Check {
    pub(crate) rule: Rule,
    pub(crate) on_failure: OnFailure,
    /// The file that its query was read from.
    #[serde(skip)]
    file: Option<String>,
}

/// What a failed check does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnFailure {
    /// The rows stay, and the run says how many failed.
    Warn,
    /// The run fails before the version exists.
    #[default]
    Fail,
    /// The rows go to the table `NAME_quarantine`, and so do those that can't be read at all.
    Quarantine,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) enum Rule {
    NotNull(Vec<String>),
    Unique(Vec<String>),
    Accepted { column: String, values: Vec<String> },
    Condition(String),
    References { columns: Vec<String>, table: String, to: Vec<String> },
    MaxShrink(f64),
    Readable,
    Query(String),
}

impl Check {
    fn of(rule: Rule) -> Self {
        Self { rule, on_failure: OnFailure::default(), file: None }
    }

    /// None of these columns is NULL.
    pub fn not_null(columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::of(Rule::NotNull(columns.into_iter().map_into().collect()))
    }

    /// No two of the table's rows have the same values in these columns. The first passes.
    pub fn unique(columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::of(Rule::Unique(columns.into_iter().map_into().collect()))
    }

    /// The column has one of these values.
    pub fn accepted(
        column: impl Into<String>,
        values: impl IntoIterator<Item = impl ToString>,
    ) -> Self {
        let values = values.into_iter().map(|value| value.to_string()).collect();
        Self::of(Rule::Accepted { column: column.into(), values })
    }

    /// A SQL condition on the row's columns isn't false.
    pub fn condition(sql: impl Into<String>) -> Self {
        Self::of(Rule::Condition(sql.into()))
    }

    /// These columns have the values that the columns `to` have in some row of `table`.
    pub fn references(
        columns: impl IntoIterator<Item = impl Into<String>>,
        table: impl Into<String>,
        to: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let (columns, to) =
            (columns.into_iter().map_into().collect(), to.into_iter().map_into().collect());
        Self::of(Rule::References { columns, table: table.into(), to })
    }

    /// No run lowers the table's row count by more than this share of it, from 0 to 1. To
    /// quarantine is to set aside all the run's rows, and keep the table as it was.
    pub fn max_shrink(share: f64) -> Self {
        Self::of(Rule::MaxShrink(share))
    }

    /// Quarantines the rows that the source can't read, and checks nothing else.
    pub fn readable() -> Self {
        Self::of(Rule::Readable).on_failure(OnFailure::Quarantine)
    }

    /// A query returns no rows. It sees its own table as the run would leave it, and may read any
    /// other that isn't downstream of that.
    pub fn query(sql: impl Into<String>) -> Self {
        Self::of(Rule::Query(sql.into()))
    }

    /// Names the file that its query was read from, which is then what errors call it.
    #[must_use]
    #[doc(hidden)]
    pub fn sql_file(self, path: impl AsRef<std::path::Path>) -> Self {
        Self { file: Some(path.as_ref().display().to_string()), ..self }
    }

    /// Says what a failure does.
    #[must_use]
    pub fn on_failure(self, on_failure: OnFailure) -> Self {
        Self { on_failure, ..self }
    }

    /// Fails if it makes no sense, whatever the rows are.
    pub(crate) fn validate(&self) -> Result<()> {
        let fault = match &self.rule {
            Rule::NotNull(columns) | Rule::Unique(columns) | Rule::References { columns, .. }
                if columns.is_empty() =>
            {
                "names no column"
            }
            Rule::References { columns, to, .. } if columns.len() != to.len() => {
                "needs as many columns on each side"
            }
            Rule::MaxShrink(share) if !(0.0..=1.0).contains(share) => "needs a share from 0 to 1",
            Rule::Readable if self.on_failure == OnFailure::Warn => {
                "can't only warn, as the rows would be lost"
            }
            Rule::Query(_) if self.quarantines() => "is of whole tables, so it can't quarantine",
            _ => return Ok(()),
        };
        Err(Error::config(format!("the check {self} {fault}")))
    }

    /// The table that it looks at besides `own`.
    pub(crate) fn parent(&self, own: &Name) -> Option<Result<Name>> {
        match &self.rule {
            Rule::References { table, .. } => Some(Name::parse(table, own.collection())),
            _ => None,
        }
    }

    pub(crate) fn quarantines(&self) -> bool {
        self.on_failure == OnFailure::Quarantine
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.rule {
            Rule::NotNull(columns) => write!(f, "`not_null({})`", columns.join(", ")),
            Rule::Unique(columns) => write!(f, "`unique({})`", columns.join(", ")),
            Rule::Accepted { column, .. } => write!(f, "`accepted({column})`"),
            Rule::Condition(sql) => write!(f, "`{sql}`"),
            Rule::References { columns, table, to } => {
                write!(f, "`({}) references {table}({})`", columns.join(", "), to.join(", "))
            }
            Rule::MaxShrink(share) => write!(f, "`max_shrink({share})`"),
            Rule::Readable => f.write_str("`readable`"),
            Rule::Query(_) if let Some(file) = &self.file => write!(f, "`{file}`"),
            Rule::Query(sql) => write!(f, "`{}`", sql.split_whitespace().format(" ")),
        }
    }
}

/// The table that takes the rows which `table` turns away.
pub(crate) fn quarantine_of(table: &Name) -> Result<Name> {
    Name::new(table.collection(), &format!("{}_quarantine", table.bare()))
}

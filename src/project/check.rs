//! The `[[table.NAME.check]]` sections of a project file.

use std::path::Path;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use tablecast_core::{Error, Result};
use tablecast_engine::{Check, OnFailure};

use super::{file::Scalar, sql::Sql};

/// One or more rules, and what a failure of any of them does.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a check, as in `[[table.NAME.check]]`")]
pub(super) struct CheckSection {
    /// None of these columns is NULL.
    not_null: Option<Vec<String>>,
    /// No two rows have the same values in these columns, taken together.
    unique: Option<Vec<String>>,
    /// The values that each of these columns may have, such as `{ status = ["new", "paid"] }`.
    accepted: IndexMap<String, Vec<Scalar>>,
    /// A SQL condition on the row's columns, which mustn't be false.
    condition: Option<String>,
    /// Columns whose values must be in another table.
    references: Option<References>,
    /// A query that must return no rows. It may read other tables too.
    pub(super) query: Option<Sql>,
    /// The largest share of its rows that the table may lose in one run, from 0 to 1.
    max_shrink: Option<f64>,
    /// Quarantines the rows that the source can't read.
    readable: bool,
    /// What a failure does. The default is `fail`.
    on_failure: Option<OnFailure>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `columns`, `table` and `to`")]
struct References {
    /// The columns of this table.
    columns: Vec<String>,
    /// The other table.
    table: String,
    /// Its columns. The default is the same names.
    to: Option<Vec<String>>,
}

impl CheckSection {
    pub(super) fn checks(&self, folder: &Path) -> Result<Vec<Check>> {
        let mut checks = Vec::new();
        checks.extend(self.not_null.as_ref().map(Check::not_null));
        checks.extend(self.unique.as_ref().map(Check::unique));
        for (column, values) in &self.accepted {
            checks.push(Check::accepted(column, values.iter().map(Scalar::text)));
        }
        checks.extend(self.condition.as_ref().map(Check::condition));
        if let Some(References { columns, table, to }) = &self.references {
            checks.push(Check::references(columns, table, to.as_ref().unwrap_or(columns)));
        }
        if let Some(query) = self.query.as_ref().map(|it| it.read(folder)).transpose()? {
            checks.push(query.file.iter().fold(Check::query(query.text), Check::sql_file));
        }
        checks.extend(self.max_shrink.map(Check::max_shrink));
        checks.extend(self.readable.then(Check::readable));
        if checks.is_empty() {
            return Err(Error::config("this check has no rule").hint(
                "give `not_null`, `unique`, `accepted`, `condition`, `references`, `query`, \
                 `max_shrink` or `readable`",
            ));
        }
        let decide = |check| self.on_failure.into_iter().fold(check, Check::on_failure);
        Ok(checks.into_iter().map(decide).collect())
    }
}

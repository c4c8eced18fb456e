//! The options of every database source.

use std::num::NonZeroUsize;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use tablecast_core::{Error, Result, Secret};

/// The name of the table that the `query` option gives.
const QUERY: &str = "query";

/// What to read from a database.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SourceOptions {
    /// Who signs in, instead of the URL's user.
    pub user: Option<Secret>,
    /// The password, instead of the URL's.
    pub password: Option<Secret>,
    /// The tables to read, such as `orders`, `public.orders` or `public.*`. With no `select` and
    /// no query, every table of the current schema is read.
    pub select: Vec<String>,
    /// Tables that a wildcard leaves out, such as `audit_*`.
    pub exclude: Vec<String>,
    /// A query to read, as the table `query`. It may hold parameters, such as `:since`.
    pub query: Option<String>,
    /// Queries to read, by the names of their tables.
    pub queries: IndexMap<String, String>,
    /// A column that grows as rows are written. Each run then reads only the new rows.
    pub cursor: Option<String>,
    /// Follows the log of Postgres, MySQL or MariaDB. After the first, each run then reads only
    /// what has changed, deletes included.
    pub cdc: bool,
    /// With `cdc` on Postgres, a replication slot to use. The default is one of its own.
    pub slot: Option<String>,
    /// With `cdc` on Postgres, a publication to use. The default is one of its own.
    pub publication: Option<String>,
    /// What becomes of a row whose cursor is NULL.
    pub null_cursor: NullCursor,
    /// Also reads every key of a table that has a cursor, to find the rows that were deleted.
    pub sweep: bool,
    /// Reads MySQL's zero dates, such as `0000-00-00` and `2020-00-15`, as NULL, and counts them.
    /// Without it, such a value is an error.
    pub null_zero_dates: bool,
    /// Reads the rows that Postgres's row-level security lets this user see. Without it, a table
    /// that has such a policy is an error.
    pub visible_rows: bool,
    /// How many connections read rows at once. The default is one for each core, from 2 to 4.
    pub connections: Option<NonZeroUsize>,
    /// Options for single tables and queries, by their names with no schema.
    pub table: IndexMap<String, ReadOptions>,
}

/// How to read one table or query.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The columns to read, in order. The default is all of them.
    pub columns: Option<Vec<String>>,
    /// Columns to read as the database's own text, for values that their column type can't hold.
    pub as_text: Vec<String>,
    /// A condition in the database's SQL that rows must meet. It may hold parameters.
    pub filter: Option<String>,
    /// The key, instead of the primary key. An empty list means none.
    pub key: Option<Vec<String>>,
    /// The cursor, instead of the source's.
    pub cursor: Option<String>,
    /// Overrides the source's `null_cursor`.
    pub null_cursor: Option<NullCursor>,
    /// Overrides the source's `sweep`.
    pub sweep: Option<bool>,
    /// Exempts the table from the source's `cursor`, so that each read is the whole table.
    pub whole: bool,
}

/// What becomes of a row whose cursor is NULL.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NullCursor {
    /// It is read once, like any other row.
    #[default]
    Read,
    /// It is left out, and counted in the run's notices.
    Skip,
    /// It stops the run.
    Fail,
}

impl SourceOptions {
    /// Refuses options that contradict each other.
    pub(super) fn check(&self) -> Result<()> {
        if self.query.is_some() && self.queries.contains_key(QUERY) {
            return Err(Error::config("`query` and `queries.query` name the same table")
                .hint("give the one in `queries` another name"));
        }
        for (name, table) in &self.table {
            if table.whole && table.cursor.is_some() {
                let error = Error::config("a table that is read `whole` can't have a `cursor`");
                return Err(error.table(name).hint("remove one of the two"));
            }
        }
        self.check_log()
    }

    fn check_log(&self) -> Result<()> {
        let has_cursor = self.cursor.is_some() || self.table.values().any(|it| it.cursor.is_some());
        let (fault, hint) = match self.cdc {
            false if self.slot.is_some() || self.publication.is_some() => {
                ("`slot` and `publication` are for `cdc`", "set `cdc = true`, or remove them")
            }
            true if self.slot.is_some() && self.publication.is_none() => (
                "a `slot` needs a `publication` that was made before it",
                "name both, or leave `slot` out",
            ),
            true if has_cursor => ("`cdc` takes the place of a `cursor`", "remove one of the two"),
            true if self.all_queries().next().is_some() => (
                "a query has no log for `cdc` to follow",
                "`select` its tables and make it a transformer, or give it a publisher of its own",
            ),
            true if self.visible_rows => (
                "a log has the rows that `visible_rows` would hide",
                "sign in as a role with `bypassrls`, and choose rows with a `filter`",
            ),
            _ => return Ok(()),
        };
        Err(Error::config(fault).hint(hint))
    }

    /// Every query, with the name of its table.
    pub(super) fn all_queries(&self) -> impl Iterator<Item = (&str, &str)> {
        let named = self.queries.iter().map(|(name, sql)| (name.as_str(), sql.as_str()));
        self.query.iter().map(|sql| (QUERY, sql.as_str())).chain(named)
    }

    /// A table's options, with the source's own filled in.
    pub(super) fn of_table(&self, name: &str) -> ReadOptions {
        let mut table = self.table.get(name).cloned().unwrap_or_default();
        table.cursor = table.cursor.or_else(|| self.cursor.clone()).filter(|_| !table.whole);
        table.null_cursor.get_or_insert(self.null_cursor);
        table.sweep.get_or_insert(self.sweep);
        table
    }
}

impl ReadOptions {
    /// Sets [`ReadOptions::columns`](#structfield.columns).
    #[must_use]
    pub fn columns(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { columns: Some(strings(columns)), ..self }
    }

    /// Sets [`ReadOptions::as_text`](#structfield.as_text).
    #[must_use]
    pub fn as_text(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { as_text: strings(columns), ..self }
    }

    /// Sets [`ReadOptions::filter`](#structfield.filter).
    #[must_use]
    pub fn filter(self, condition: impl Into<String>) -> Self {
        Self { filter: Some(condition.into()), ..self }
    }

    /// Sets [`ReadOptions::key`](#structfield.key).
    #[must_use]
    pub fn key(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { key: Some(strings(columns)), ..self }
    }

    /// Sets [`ReadOptions::cursor`](#structfield.cursor).
    #[must_use]
    pub fn cursor(self, column: impl Into<String>) -> Self {
        Self { cursor: Some(column.into()), ..self }
    }

    /// Sets [`ReadOptions::null_cursor`](#structfield.null_cursor).
    #[must_use]
    pub fn null_cursor(self, policy: NullCursor) -> Self {
        Self { null_cursor: Some(policy), ..self }
    }

    /// Sets [`ReadOptions::sweep`](#structfield.sweep).
    #[must_use]
    pub fn sweep(self, sweep: bool) -> Self {
        Self { sweep: Some(sweep), ..self }
    }

    /// Sets [`ReadOptions::whole`](#structfield.whole).
    #[must_use]
    pub fn whole(self, whole: bool) -> Self {
        Self { whole, ..self }
    }
}

pub(super) fn strings(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}

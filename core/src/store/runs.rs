//! The records of functions' runs.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{
    Store,
    catalog::{Connection, sql},
};
use crate::{Error, Name, Result};

/// How many records of its runs a function keeps.
const RUNS_KEPT: i64 = 1000;

/// The record of one run of a function.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// The function.
    pub function: Name,
    /// When it began.
    pub started: DateTime<Utc>,
    /// When it ended.
    pub finished: DateTime<Utc>,
    /// The rows that it took from its source or its inputs.
    pub rows_read: u64,
    /// The rows that it inserted, updated or deleted, in the store or in its destination.
    pub rows_written: u64,
    /// The tables that it made a version of, or delivered.
    pub tables: Vec<Name>,
    /// What it had to say.
    pub notices: Vec<String>,
    /// Why it failed, if it did.
    pub error: Option<Error>,
    /// If it kept going, the tables that failed and so stayed as they were. Its `error` sums them up.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub failed_tables: BTreeMap<Name, Error>,
    /// For a transformer, how each of its tables was computed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub computed: Vec<Computed>,
    /// What ended it early, if that is why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cutoff: Option<Cutoff>,
    /// The checks that warned or quarantined. Its notices say more.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub warnings: BTreeSet<String>,
    /// If it failed, how its function was declared then.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edition: Option<String>,
    /// If it failed, its function's definition then, which covers the secrets too.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<String>,
}

/// What ended a run before it was done.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cutoff {
    /// Someone cancelled it.
    Cancelled,
    /// Its cycle ran out of time.
    TimedOut,
    /// Its process ended.
    Interrupted,
}

/// How a transformer computed one table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Computed {
    /// The table.
    pub table: Name,
    /// Why it was computed in full, and what would change that. `None` if it was incremental.
    #[serde(rename = "in_full")]
    pub why_full: Option<String>,
}

impl Computed {
    #[doc(hidden)]
    pub fn new(table: Name, why_full: Option<String>) -> Self {
        Self { table, why_full }
    }
}

impl fmt::Display for Computed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.why_full {
            None => write!(f, "`{}` incrementally", self.table),
            Some(why) => write!(f, "`{}` in full, since {why}", self.table),
        }
    }
}

impl Run {
    /// A run that did nothing, and didn't fail.
    #[doc(hidden)]
    pub fn new(function: Name, started: DateTime<Utc>, finished: DateTime<Utc>) -> Self {
        let (rows_read, rows_written, tables, notices, error, computed) = Default::default();
        Self {
            function,
            started,
            finished,
            rows_read,
            rows_written,
            tables,
            notices,
            error,
            computed,
            failed_tables: BTreeMap::new(),
            cutoff: None,
            warnings: BTreeSet::new(),
            edition: None,
            definition: None,
        }
    }

    /// How it ended: `ok`, `failed`, `cancelled`, `timed_out` or `interrupted`.
    pub fn status(&self) -> &'static str {
        match self.cutoff {
            Some(Cutoff::Cancelled) => "cancelled",
            Some(Cutoff::TimedOut) => "timed_out",
            Some(Cutoff::Interrupted) => "interrupted",
            None if self.error.is_some() => "failed",
            None => "ok",
        }
    }

    pub(super) async fn save(&self, catalog: &mut Connection) -> Result<()> {
        let saved = sql!(
            "INSERT INTO tablecast_run (run_id, function, run)
             SELECT coalesce(max(run_id), 0) + 1, $1, $2 FROM tablecast_run",
            self.function.to_string(),
            serde_json::to_string(self)?,
        );
        saved.run(catalog).await.map(drop)
    }
}

/// Deletes all but the latest runs of each function.
pub(super) async fn forget_old_runs(catalog: &mut Connection) -> Result<()> {
    let crowded = sql!(
        "SELECT function FROM tablecast_run GROUP BY function HAVING count(*) > $1",
        RUNS_KEPT
    );
    for (function,) in crowded.all::<(String,)>(catalog).await? {
        let old_runs = sql!(
            "DELETE FROM tablecast_run WHERE function = $1 AND run_id <= (
                 SELECT run_id FROM tablecast_run WHERE function = $1
                 ORDER BY run_id DESC LIMIT 1 OFFSET $2)",
            function,
            RUNS_KEPT,
        );
        old_runs.run(catalog).await?;
    }
    Ok(())
}

impl Store {
    /// Records a run that committed nothing else.
    #[doc(hidden)]
    pub async fn record(&self, run: &Run) -> Result<()> {
        let mut transaction = self.catalog.write().await?;
        run.save(&mut transaction).await?;
        transaction.commit().await
    }

    /// Records a function's latest run again, with what has been added to it since its commit.
    #[doc(hidden)]
    pub async fn amend(&self, run: &Run) -> Result<()> {
        let amended = sql!(
            "UPDATE tablecast_run SET run = $2
             WHERE run_id = (SELECT max(run_id) FROM tablecast_run WHERE function = $1)",
            run.function.to_string(),
            serde_json::to_string(run)?,
        );
        let mut transaction = self.catalog.write().await?;
        amended.run(&mut transaction).await?;
        transaction.commit().await
    }

    /// Takes the words out of the errors and notices of a function's runs, since they may quote values.
    #[doc(hidden)]
    pub async fn blank_runs(&self, function: &Name) -> Result<()> {
        const BLANKED: &str = "`purge` has removed what it said";
        let mut catalog = self.catalog.write().await?;
        let query =
            sql!("SELECT run_id, run FROM tablecast_run WHERE function = $1", function.to_string());
        for (id, json) in query.all::<(i64, String)>(&mut catalog).await? {
            let mut run: Run = serde_json::from_str(&json)?;
            for error in run.error.iter_mut().chain(run.failed_tables.values_mut()) {
                *error = Error::new(error.kind(), BLANKED);
            }
            run.notices.truncate(1);
            let reasons = run.computed.iter_mut().filter_map(|it| it.why_full.as_mut());
            run.notices.iter_mut().chain(reasons).for_each(|text| BLANKED.clone_into(text));
            sql!(
                "UPDATE tablecast_run SET run = $2 WHERE run_id = $1",
                id,
                serde_json::to_string(&run)?
            )
            .run(&mut catalog)
            .await?;
        }
        catalog.commit().await
    }

    /// The latest runs, of one function or of all, newest first and each with its number.
    pub async fn runs(&self, function: Option<&Name>, limit: u32) -> Result<Vec<(u64, Run)>> {
        let query = match function {
            None => {
                sql!(
                    "SELECT run_id, function, run FROM tablecast_run ORDER BY run_id DESC LIMIT $1",
                    limit
                )
            }
            Some(function) => sql!(
                "SELECT run_id, function, run FROM tablecast_run WHERE function = $2
                 ORDER BY run_id DESC LIMIT $1",
                limit,
                function.to_string(),
            ),
        };
        let rows: Vec<(u64, String, String)> = query.all(&mut self.catalog.read().await?).await?;
        // A record has the name that its function had then.
        let read = |(number, function, json): &(u64, String, String)| {
            Ok((*number, Run { function: function.parse()?, ..serde_json::from_str(json)? }))
        };
        rows.iter().map(read).collect()
    }

    /// A function's latest run.
    #[doc(hidden)]
    pub async fn last_run(&self, function: &Name) -> Result<Option<Run>> {
        Ok(self.runs(Some(function), 1).await?.pop().map(|(_, run)| run))
    }
}

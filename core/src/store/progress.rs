//! What the store remembers of a function: how far it has come, and its runs.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{
    Store,
    catalog::{Connection, Position, Slots, sql},
};
use crate::{Error, Name, Result};

/// The versions that a subscriber has handed to its destination.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deliveries {
    /// Those that it is known to hold.
    pub held: BTreeMap<Name, Position>,
    /// Those that it may hold instead, since no answer to their delivery was recorded.
    pub attempted: BTreeMap<Name, Position>,
}

/// How far a function has come. The default is that of one that has never run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    #[serde(skip)]
    stamp: i64,
    /// The hash of its definition when it last ran.
    pub definition: Option<String>,
    /// When that definition was last loaded, by a process that went on to run it.
    pub defined_at: Option<DateTime<Utc>>,
    /// Whether it has been reset since, so that its next run starts over.
    pub reset: bool,
    /// The newest version, when it last ran, of each table that it reads or is triggered by.
    pub positions: BTreeMap<Name, Position>,
    /// Those of `positions` that are only of a trigger, and so say nothing of what it has read.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unread: BTreeSet<Name>,
    /// What a destination with no record of its own has been given. The first release kept none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deliveries: Option<Deliveries>,
    /// The time of the latest cycle that it ran in. No process runs it for a tick before that.
    pub ran_at: Option<DateTime<Utc>>,
    /// What its watched source looked like when `watch` last ran it.
    pub signature: Option<String>,
    /// Its saved state.
    pub slots: Slots,
}

impl Progress {
    /// Forgets everything, and marks the function to start over.
    #[must_use]
    pub fn forgotten(&self) -> Self {
        Self { stamp: self.stamp, reset: true, ..Self::default() }
    }

    /// The last version of a table that it has read.
    pub fn cursor(&self, table: &Name) -> Option<&Position> {
        self.positions.get(table).filter(|_| !self.unread.contains(table))
    }

    /// The versions of a table that its next run may start from.
    pub(super) fn starts<'a>(&'a self, table: &'a Name) -> impl Iterator<Item = &'a Position> {
        let delivered = self.deliveries.iter().flat_map(|it| [&it.held, &it.attempted]);
        delivered.chain([&self.positions]).filter_map(|positions| positions.get(table))
    }

    /// Fails unless the stored progress is still the one that this was read from.
    pub(super) async fn save(&self, catalog: &mut Connection, function: &Name) -> Result<()> {
        let saved = sql!(
            "INSERT INTO tablecast_function (name, stamp, progress) VALUES ($1, $4, $3)
             ON CONFLICT (name) DO UPDATE SET stamp = $4, progress = $3
             WHERE tablecast_function.stamp = $2",
            function.to_string(),
            self.stamp,
            serde_json::to_string(self)?,
            self.stamp + 1,
        );
        match saved.run(catalog).await? {
            0 => Err(Error::transient("another process changed this function's state meanwhile")),
            _ => Ok(()),
        }
    }
}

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
    /// For a transformer, how each of its tables was computed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub computed: Vec<Computed>,
}

/// How a transformer computed one table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Computed {
    /// The table.
    pub table: Name,
    /// Why it was computed in full, and what would change that. `None` if it was incremental.
    pub in_full: Option<String>,
}

impl Computed {
    #[doc(hidden)]
    pub fn new(table: Name, in_full: Option<String>) -> Self {
        Self { table, in_full }
    }
}

impl fmt::Display for Computed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.in_full {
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

impl Store {
    /// How far a function has come.
    #[doc(hidden)]
    pub async fn progress(&self, function: &Name) -> Result<Progress> {
        let query = sql!(
            "SELECT stamp, progress FROM tablecast_function WHERE name = $1",
            function.to_string()
        );
        let found: Option<(i64, String)> = query.first(&mut self.catalog.read().await?).await?;
        found.map_or(Ok(Progress::default()), |(stamp, json)| parse(stamp, &json))
    }

    /// How far every function that has ever run has come.
    #[doc(hidden)]
    pub async fn all_progress(&self) -> Result<BTreeMap<Name, Progress>> {
        let query = sql!("SELECT name, stamp, progress FROM tablecast_function");
        let rows: Vec<(String, i64, String)> = query.all(&mut self.catalog.read().await?).await?;
        rows.iter().map(|(name, stamp, json)| Ok((name.parse()?, parse(*stamp, json)?))).collect()
    }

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

    /// The latest runs, of one function or of all, newest first and each with its number.
    pub async fn runs(&self, function: Option<&Name>, limit: u32) -> Result<Vec<(u64, Run)>> {
        let query = match function {
            None => {
                sql!("SELECT run_id, run FROM tablecast_run ORDER BY run_id DESC LIMIT $1", limit)
            }
            Some(function) => sql!(
                "SELECT run_id, run FROM tablecast_run WHERE function = $2
                 ORDER BY run_id DESC LIMIT $1",
                limit,
                function.to_string(),
            ),
        };
        let rows: Vec<(u64, String)> = query.all(&mut self.catalog.read().await?).await?;
        rows.iter().map(|(number, json)| Ok((*number, serde_json::from_str(json)?))).collect()
    }
}

fn parse(stamp: i64, json: &str) -> Result<Progress> {
    Ok(Progress { stamp, ..serde_json::from_str(json)? })
}

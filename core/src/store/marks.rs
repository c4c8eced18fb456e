//! What is noted of a function apart from its commits. Unlike its progress, any process may change
//! these while another runs it.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::{
    Cutoff, Run, Store,
    catalog::{Connection, sql},
};
use crate::{Error, Name, Result, VersionId};

/// The marks on one function. Most have none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Marks {
    /// Whether nothing may start it.
    pub is_paused: bool,
    /// What things were like when its last run was cancelled.
    pub cancelled: Option<Cancellation>,
    /// When a run began that has no record yet. A short run is never marked.
    pub begun: Option<DateTime<Utc>>,
    /// When the run ended that an alert has called failed, until one says that it has recovered.
    pub failing_since: Option<DateTime<Utc>>,
    /// Those of its tables that an alert has called too old.
    pub overdue: BTreeSet<Name>,
    /// The `sync` commands that share it, by a hash of their destination's user and options.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub syncs: BTreeMap<String, SyncMark>,
}

/// How a `sync` command last ran.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SyncMark {
    /// A hash of its source's user and options.
    pub source: String,
    /// Equal for two syncs if a read by one leaves no table or row of the other's in the newest versions.
    #[serde(default)]
    pub scope: String,
    /// Whether its target gets the rows of every version, and not just of the newest.
    pub replays: bool,
}

/// The triggers that a cancelled function has had already, and that don't start it again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cancellation {
    /// When it was cancelled.
    pub time: DateTime<Utc>,
    /// How it was declared.
    pub edition: String,
    /// The newest versions of the tables that trigger it.
    pub triggers: Vec<VersionId>,
    /// That of its watched source.
    pub signature: Option<String>,
}

impl Marks {
    async fn read(catalog: &mut Connection, function: &Name) -> Result<Self> {
        let query =
            sql!("SELECT marks FROM tablecast_marks WHERE function = $1", function.to_string());
        let found: Option<(String,)> = query.first(catalog).await?;
        Ok(found.map(|(json,)| serde_json::from_str(&json)).transpose()?.unwrap_or_default())
    }

    async fn save(&self, catalog: &mut Connection, function: &Name) -> Result<()> {
        let saved = match *self == Self::default() {
            true => sql!("DELETE FROM tablecast_marks WHERE function = $1", function.to_string()),
            false => sql!(
                "INSERT INTO tablecast_marks VALUES ($1, $2)
                 ON CONFLICT (function) DO UPDATE SET marks = $2",
                function.to_string(),
                serde_json::to_string(self)?,
            ),
        };
        saved.run(catalog).await.map(drop)
    }
}

impl Store {
    /// The marks on a function.
    #[doc(hidden)]
    pub async fn marks(&self, function: &Name) -> Result<Marks> {
        Marks::read(&mut self.catalog.read().await?, function).await
    }

    /// Those of every function that has any.
    #[doc(hidden)]
    pub async fn all_marks(&self) -> Result<BTreeMap<Name, Marks>> {
        let query = sql!("SELECT function, marks FROM tablecast_marks");
        let rows: Vec<(String, String)> = query.all(&mut self.catalog.read().await?).await?;
        rows.iter().map(|(name, json)| Ok((name.parse()?, serde_json::from_str(json)?))).collect()
    }

    /// Changes a function's marks, with no other process's change in between.
    #[doc(hidden)]
    pub async fn mark<T>(
        &self,
        function: &Name,
        change: impl FnOnce(&mut Marks) -> T,
    ) -> Result<T> {
        let mut catalog = self.catalog.write().await?;
        let mut marks = Marks::read(&mut catalog, function).await?;
        let answer = change(&mut marks);
        marks.save(&mut catalog, function).await?;
        catalog.commit().await.map(|()| answer)
    }

    /// Records the run that a function was marked as having begun, unless that ended after all. The
    /// caller holds the function.
    #[doc(hidden)]
    pub async fn record_interruption(&self, function: &Name) -> Result<Option<Run>> {
        let last = self.last_run(function).await?;
        let mut catalog = self.catalog.write().await?;
        let mut marks = Marks::read(&mut catalog, function).await?;
        let begun = marks.begun.take();
        marks.save(&mut catalog, function).await?;
        let run = begun.filter(|&it| last.is_none_or(|last| last.started != it)).map(|started| {
            let error = Error::transient("the run was interrupted, as its process ended");
            let mut run = Run::new(function.clone(), started, started);
            (run.error, run.cutoff) = (Some(error.function(function)), Some(Cutoff::Interrupted));
            run
        });
        if let Some(run) = &run {
            run.save(&mut catalog).await?;
        }
        catalog.commit().await.map(|()| run)
    }

    /// Records the runs of all processes that have ended in the middle of one.
    #[doc(hidden)]
    pub async fn record_interruptions(&self) -> Result<Vec<Run>> {
        let mut runs = Vec::new();
        for (function, marks) in self.all_marks().await? {
            if marks.begun.is_some()
                && let Some(_hold) = self.try_hold(&function).await?
            {
                runs.extend(self.record_interruption(&function).await?);
            }
        }
        Ok(runs)
    }
}

//! The versioned store: a DuckLake 1.0 lake, with Tablecast's own facts beside it in the catalog.
//!
//! A version is an ordered list of immutable Parquet files, each with the rows deleted from it.
//! Every row has an id that is given in arrival order and survives compaction and rollback, so
//! what changed between two versions is the difference of two sets of ids.
//!
//! To read, take a `View`. To write, give each table's rows to a `TableWriter`, and commit their
//! drafts together.

// Each of these uses only those above it, and `Store` as the handle on files, catalog and locks.
mod task;

mod table;

mod files;

mod catalog;

mod locks;

mod matching;

mod open;
mod progress;
mod runs;

mod marks;

mod read;

mod write;

mod upkeep;

mod fork;

use std::{path::Path, sync::Arc};

use tempfile::TempDir;

pub use self::{
    catalog::{Counts, Version},
    files::{DataAt, RowSet},
    open::CatalogAt,
    runs::{Computed, Cutoff, Run},
    table::{Keep, Kind, OnSchemaChange, TableOptions},
};

/// The engine's own way into the store.
pub(crate) mod internal {
    pub use super::{
        catalog::{Position, Slots},
        files::{RemoteFiles, ScanSpec, WriteSpec, WrittenFile, as_integers},
        locks::Hold,
        marks::{Cancellation, Marks, SyncMark},
        open::DEFAULT_LEASE,
        progress::{Deliveries, Progress, Start},
        read::{Changes, Lookup, Mismatch, ROWS_PER_LOOKUP, Turnover, View, prune},
        table::{Point, Reference},
        upkeep::{Damage, Effort, Flaw, Tally, compact, oldest_needed, purge},
        write::{Commit, Draft, Staged, Step, TableWriter, rollback},
    };
}

use self::{
    catalog::{Catalog, sql},
    files::Files,
    locks::{Hold, Locks},
    write::Step,
};
use crate::{
    Name, Result,
    clock::{Clock, SystemClock},
};

type Fault = dyn Fn(Step) -> Result<()> + Send + Sync;

/// A store of versioned tables. Clones share it.
#[derive(Clone)]
pub struct Store {
    catalog: Catalog,
    files: Files,
    locks: Locks,
    clock: Arc<dyn Clock>,
    fault: Option<Arc<Fault>>,
    /// What it was forked from, if it is a fork.
    base: Option<Arc<fork::Base>>,
    _temporary: Option<Arc<TempDir>>,
}

impl Store {
    fn new(catalog: Catalog, files: Files, locks: Locks) -> Self {
        let clock = Arc::new(SystemClock);
        Self { catalog, files, locks, clock, fault: None, base: None, _temporary: None }
    }

    /// Takes the times of versions from `clock`.
    #[doc(hidden)]
    #[must_use]
    pub fn with_clock(self, clock: impl Clock) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Calls `fault` at each step of a commit, so that a test can fail or die there.
    #[doc(hidden)]
    #[must_use]
    pub fn with_fault(self, fault: impl Fn(Step) -> Result<()> + Send + Sync + 'static) -> Self {
        Self { fault: Some(Arc::new(fault)), ..self }
    }

    /// The store's clock.
    #[doc(hidden)]
    pub fn clock(&self) -> &Arc<dyn Clock> {
        &self.clock
    }

    /// A folder for large temporary files, which is on the store's disk and not in memory.
    #[doc(hidden)]
    pub fn scratch(&self) -> &Path {
        self.files.scratch()
    }

    /// Gives up the room that is kept for cleaning a full disk. The next write takes it again.
    #[doc(hidden)]
    pub fn release_reserve(&self) {
        self.files.release_reserve();
    }

    /// Takes the sole right to run a function, among all processes, until the result is dropped.
    /// If another has it, calls `waiting` once and waits.
    #[doc(hidden)]
    pub async fn hold(&self, function: &Name, waiting: impl FnOnce()) -> Result<Hold> {
        self.locks.hold(&function.to_string(), waiting).await
    }

    /// Takes the hold on a function only if it is free.
    #[doc(hidden)]
    pub async fn try_hold(&self, function: &Name) -> Result<Option<Hold>> {
        self.locks.try_hold(&function.to_string()).await
    }

    /// Fails if this process's hold on a function has ended with its lease. Call it between reading
    /// what an outside system holds and changing that by compare-and-set.
    #[doc(hidden)]
    pub async fn confirm_hold(&self, function: &Name) -> Result<()> {
        self.locks.fence(&mut self.catalog.read().await?, &function.to_string(), &[]).await
    }

    /// Takes the sole right to follow a function's log, among all processes, once it is free.
    #[doc(hidden)]
    pub async fn hold_log(&self, function: &Name) -> Result<Hold> {
        self.locks.hold(&log_hold(function), || ()).await
    }

    /// Takes that right only if it is free.
    #[doc(hidden)]
    pub async fn try_hold_log(&self, function: &Name) -> Result<Option<Hold>> {
        self.locks.try_hold(&log_hold(function)).await
    }

    /// As [`Store::confirm_hold`], for [`Store::hold_log`].
    #[doc(hidden)]
    pub async fn confirm_log(&self, function: &Name) -> Result<()> {
        self.locks.fence(&mut self.catalog.read().await?, &log_hold(function), &[]).await
    }

    /// What tells it from any other store, and from a copy of itself in another place.
    #[doc(hidden)]
    pub async fn identity(&self) -> Result<String> {
        let query = sql!(
            "SELECT CAST(schema_uuid AS VARCHAR) FROM ducklake_schema ORDER BY schema_id LIMIT 1"
        );
        let (first,): (String,) = query.one(&mut self.catalog.read().await?).await?;
        Ok(format!("{first} at {}", self.files.address()))
    }

    /// Closes the catalog, which folds SQLite's log into its file, or gives up the lease at once.
    pub async fn close(&self) {
        for store in [self].into_iter().chain(self.base.as_ref().map(|it| it.view.store())) {
            store.locks.close().await;
            store.catalog.close().await;
        }
    }

    fn reach(&self, step: Step) -> Result<()> {
        self.fault.as_ref().map_or(Ok(()), |fault| fault(step))
    }
}

fn log_hold(function: &Name) -> String {
    format!("log of {function}")
}

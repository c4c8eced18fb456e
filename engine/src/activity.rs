//! What only this process knows: the runs in progress, and the tables that aren't in the store.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use chrono::{DateTime, Utc};
use futures::{StreamExt, stream::BoxStream};
use tablecast_core::{Destination, Name, Result, store::Version};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{Engine, Event, Outcome, Status, graph::NodeId, serve::Lags};

/// How often to look for another process's versions.
const POLL: Duration = Duration::from_millis(100);

/// After this many quiet polls, something that makes no version may have happened, such as a reset.
const QUIET_POLLS: u32 = 10;

/// How far a run has come.
#[derive(Debug, Clone, Copy)]
pub struct Underway {
    /// When it began.
    pub started: DateTime<Utc>,
    /// The rows that it has moved.
    pub rows: u64,
}

struct Entry {
    underway: Underway,
    cancel: CancellationToken,
    /// Whether it is too late to cancel it.
    is_committing: bool,
}

#[derive(Default)]
pub(crate) struct Activity {
    /// The functions that are running, in this engine or in one that it has replaced.
    running: Arc<Mutex<BTreeMap<Name, Entry>>>,
    /// The newest version of each table whose data isn't copied. Every commit notifies it.
    uncopied: watch::Sender<BTreeMap<Name, Version>>,
    /// While `serve` follows a log: the destinations below it, each with the connection that it keeps.
    lasting: Mutex<BTreeMap<NodeId, Arc<dyn Destination>>>,
    pub lags: Lags,
}

impl Activity {
    /// Counts a function as running until the result is dropped.
    pub fn begin<'a>(&'a self, function: &'a Name, started: DateTime<Utc>) -> Running<'a> {
        let cancel = CancellationToken::new();
        let underway = Underway { started, rows: 0 };
        let entry = Entry { underway, cancel: cancel.clone(), is_committing: false };
        self.running().insert(function.clone(), entry);
        Running { activity: self, function, cancel }
    }

    pub fn underway(&self, function: &Name) -> Option<Underway> {
        self.running().get(function).map(|run| run.underway)
    }

    /// Says how many rows a function's run has moved so far.
    pub fn count(&self, function: &Name, rows: u64) {
        if let Some(run) = self.running().get_mut(function) {
            run.underway.rows = rows;
        }
    }

    /// Says whether a run is in its commit, where nothing can cancel it.
    pub fn set_committing(&self, function: &Name, is_committing: bool) {
        if let Some(run) = self.running().get_mut(function) {
            run.is_committing = is_committing;
        }
    }

    /// Says that a run has committed, with these versions in memory.
    pub fn publish(&self, uncopied: &[Version]) {
        let named = uncopied.iter().map(|version| (version.table().clone(), version.clone()));
        self.uncopied.send_modify(|heads| heads.extend(named));
    }

    pub fn uncopied(&self) -> Vec<Version> {
        self.uncopied.borrow().values().cloned().collect()
    }

    pub fn lasting_destination(&self, id: NodeId) -> Option<Arc<dyn Destination>> {
        self.lasting().get(&id).cloned()
    }

    pub fn lasting(&self) -> MutexGuard<'_, BTreeMap<NodeId, Arc<dyn Destination>>> {
        self.lasting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn running(&self) -> MutexGuard<'_, BTreeMap<Name, Entry>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Running<'a> {
    activity: &'a Activity,
    function: &'a Name,
    pub cancel: CancellationToken,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.activity.running().remove(self.function);
    }
}

impl Engine {
    /// Stops a function's run in this process, which then fails and commits nothing. No process
    /// starts it again until it is asked to, or has a new trigger. Returns whether it was running, and had yet to commit.
    pub fn cancel(&self, function: &str) -> Result<bool> {
        let (ids, running) = (self.graph.find(function)?, self.activity.running());
        let runs = ids.iter().filter_map(|&id| running.get(&self.graph.nodes[id].name));
        Ok(runs.filter(|run| !run.is_committing).inspect(|run| run.cancel.cancel()).count() > 0)
    }

    /// Records the runs that have lost their process, and tells of each.
    pub(crate) async fn record_interruptions(&self) -> Result<()> {
        for run in self.store.record_interruptions().await? {
            let outcome = Outcome { function: run.function.clone(), status: Status::Failed(run) };
            self.emit(&Event::Finished(outcome));
        }
        Ok(())
    }

    /// Takes over from an engine that is ending its runs, which this one then shows and can cancel.
    /// Those of functions that it lacks are cancelled now.
    #[doc(hidden)]
    #[must_use]
    pub fn replacing(self, earlier: &Self) -> Self {
        let activity =
            Activity { running: earlier.activity.running.clone(), ..Activity::default() };
        for (function, run) in activity.running().iter() {
            if self.graph.named(function).is_none() {
                run.cancel.cancel();
            }
        }
        Self { activity: Arc::new(activity), ..self }
    }

    /// Yields at once, and then whenever something may have changed: promptly for what this engine
    /// does, within 0.1 s for another process's versions, and at least once a second. Changes that
    /// pile up become one item.
    #[doc(hidden)]
    pub fn changes(&self) -> BoxStream<'static, ()> {
        let (engine, mut stirred) = (self.clone(), self.activity.uncopied.subscribe());
        let changes = async_stream::stream! {
            let mut seen = None;
            loop {
                yield;
                for _ in 0..QUIET_POLLS {
                    if tokio::time::timeout(POLL, stirred.changed()).await.is_ok() {
                        break;
                    }
                    // On a task of its own, or a stream that is left unpolled would keep a connection.
                    let store = engine.store.clone();
                    let look = tokio::spawn(async move { store.latest_snapshot().await.ok() });
                    // Whoever is woken meets the store's error, if it has one.
                    let latest = look.await.ok().flatten();
                    if std::mem::replace(&mut seen, latest) != latest {
                        break;
                    }
                }
            }
        };
        changes.boxed()
    }
}

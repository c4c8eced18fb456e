//! The work of one function in one cycle.
//!
//! A [`Job`] is what every kind of work starts from. [`PublishJob`], `TransformJob` and
//! [`DeliverJob`] each do one kind on it, and [`run`] commits what they make.

mod body;
mod deliver;
mod failures;
pub(crate) mod incremental;
mod inferred;
mod inputs;
mod meter;
mod outputs;
mod publish;
mod reason;
mod reread;
mod revision;
mod run;
mod slot;
mod ticking;
mod transform;

use chrono::{DateTime, Utc};
use datafusion::prelude::DataFrame;
use tablecast_core::{
    Error, Extent, Name, Notices, Result, Schema,
    internal::{Commit, Draft, Progress, Slots, Start, View},
    store::{Computed, Kind, TableOptions, Version},
};

pub(crate) use self::{
    deliver::{DeliverJob, PendingTable, last_destination, needs_key, target},
    publish::{PublishJob, consumer, log_request, vanished},
    reason::RunReason,
    reread::Reread,
    revision::recomputes,
    run::run,
    ticking::clear,
    transform::TransformJob,
};

use self::{
    failures::FailedTables,
    inferred::Inferred,
    inputs::Inputs,
    meter::Meter,
    outputs::{Outputs, Written},
};
use crate::{
    Engine, Event, Status,
    graph::{Node, NodeId},
    sql,
};

/// One attempt at a function's work.
pub(crate) struct Job {
    pub engine: Engine,
    pub id: NodeId,
    reason: RunReason,
    pub view: View,
    time: DateTime<Utc>,
    /// As it was found, and then as it is to be committed.
    progress: Progress,
    /// For a model, what its query proves, once that is planned.
    inferred: Inferred,
    pub notices: Notices,
    meter: Meter,
}

/// What an attempt has ready to commit.
#[derive(Default)]
struct RunOutput {
    drafts: Vec<Draft>,
    uncopied: Vec<Version>,
    /// The tables whose drafts have passed checks of the table as a whole.
    checked_whole: Vec<Name>,
    computed: Vec<Computed>,
    delivered: Vec<Name>,
    /// The tables that a source no longer has.
    vanished: Vec<Name>,
    failed: FailedTables,
    rows_read: u64,
    rows_delivered: u64,
}

impl RunOutput {
    /// Takes a table's next version, which carries the state that a rollback to it restores.
    fn take(&mut self, written: Written, slots: &Slots) {
        let checked = written.draft.as_ref().filter(|_| written.is_checked_whole);
        self.checked_whole.extend(checked.map(|draft| draft.table().clone()));
        self.drafts.extend(written.draft.map(|draft| draft.with_slots(slots.clone())));
        self.drafts.extend(written.quarantine);
        self.uncopied.extend(written.uncopied);
    }

    /// Each table that gets a version, with how many of its rows change.
    fn changed(&self) -> impl Iterator<Item = (&Name, u64)> {
        let stored = self.drafts.iter().filter(|draft| !draft.table().is_internal());
        let stored = stored.map(|draft| (draft.table(), draft.counts().total()));
        stored.chain(self.uncopied.iter().map(|it| (it.table(), it.counts().total())))
    }
}

/// How an attempt ended, short of an error.
enum WorkResult {
    Done(RunOutput),
    /// It had no work, and has only said what SQL's earlier rules left in its tables.
    Reported,
    Skipped(Status),
}

impl Job {
    pub fn new(
        engine: &Engine,
        id: NodeId,
        reason: RunReason,
        view: View,
        time: DateTime<Utc>,
        progress: Progress,
    ) -> Self {
        let meter = Meter::new(engine, &engine.graph.nodes[id].name);
        Self {
            engine: engine.clone(),
            id,
            reason,
            view,
            time,
            progress,
            inferred: Inferred::default(),
            notices: Notices::default(),
            meter,
        }
    }

    pub fn node(&self) -> &Node {
        &self.engine.graph.nodes[self.id]
    }

    /// What is declared about a table, with any key that its query has given it.
    pub fn options(&self, table: &Name) -> TableOptions {
        let mut options = self.engine.graph.options(table);
        options.key = options.key.or_else(|| self.inferred.key(table).map(<[_]>::to_vec));
        options
    }

    /// Whether a table's query gives it another key than it has.
    fn is_rekeyed(&self, table: &Name) -> bool {
        let both = self.inferred.key(table).zip(self.view.head(table));
        both.is_some_and(|(key, head)| head.kind() == Kind::Snapshot && head.schema().key() != key)
    }

    /// The columns of one of its queries, once that is planned.
    pub fn columns(&self, frame: &DataFrame) -> Result<Schema> {
        self.inferred.apply_to(sql::columns(frame, &self.notices)?)
    }

    /// The columns and key that a table would have after a read of these.
    pub fn columns_after(&self, table: &Name, read: &Schema, extent: Extent) -> Result<Schema> {
        self.outputs(self.start()).writer(table, Some(read)).columns(read, extent)
    }

    /// Whether it has a reason to run, short of looking at a destination.
    pub fn is_due(&self) -> bool {
        self.reason.is_due(self.node(), &self.view, &self.progress, self.time)
    }

    /// Whether anything about it has been edited since it last ran.
    pub fn is_edited(&self) -> bool {
        self.node().is_edited(&self.progress)
    }

    /// Whether it last ran by the definition that it has now.
    fn is_unedited(&self) -> bool {
        self.progress.definition.as_ref() == Some(&self.node().definition)
    }

    /// Commits its progress so far, ahead of the run's own commit.
    async fn save_progress(&mut self) -> Result<()> {
        let (store, function) = (&self.engine.store, &self.engine.graph.nodes[self.id].name);
        let (progress, drafts) = (self.progress.clone(), Vec::new());
        store.commit(Commit { function: function.clone(), progress, drafts, run: None }).await?;
        self.progress = store.progress(function).await?;
        Ok(())
    }

    fn inputs(&self) -> Inputs<'_> {
        Inputs { job: self }
    }

    /// Its tables, for rows that begin at `start`.
    fn outputs(&self, start: Start) -> Outputs<'_> {
        Outputs { job: self, start }
    }

    fn announce(&self) {
        self.engine.emit(&Event::Started { function: self.node().name.clone() });
    }

    /// Where its rows begin.
    fn start(&self) -> Start {
        match self.reason {
            _ if self.progress.reset => Start::Reset,
            RunReason::Full => Start::Over,
            _ => Start::Resume,
        }
    }

    /// Where the rows of one of its tables begin.
    fn start_of(&self, table: &Name) -> Start {
        let owed = self.progress.restarts.get(table).filter(|_| self.node().program.is_none());
        let asked = self.reason.restarts(table).then_some(Start::Over);
        owed.copied().into_iter().chain(asked).fold(self.start(), Start::max)
    }

    fn start_again(&self, why: &str) -> Error {
        let reset = format!("`reset {}`", self.node().declared_as);
        Error::data(why).hint(match self.node().outputs.is_empty() {
            true => format!("empty the target or point at a new one, and start again with {reset}"),
            false => format!("start again with {reset}"),
        })
    }
}

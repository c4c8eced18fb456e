//! One function's turn in a cycle: whether it runs, its retries, and its one commit.

mod attempts;
mod body;
mod checks;
mod deliver;
mod kept_key;
mod meter;
mod publish;
mod remote;
mod revision;
mod sending;
mod stage;
mod ticking;
mod transform;
mod urge;

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use chrono::{DateTime, Utc};
use futures::future::BoxFuture;
use tablecast_core::{
    Error, ErrorKind, Name, Notices, Result,
    store::{Commit, Draft, Effort, Progress, Run, Slots, Start, Version, View},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

pub(crate) use deliver::target;
pub(crate) use sending::{Sending, needs_key};
pub(crate) use urge::Urge;

use self::{meter::Meter, stage::Written};
use crate::{
    Engine, Event, Status,
    function::{Publishing, Work},
    graph::{Node, NodeId},
};

const FIRST_RETRY: Duration = Duration::from_millis(200);

/// One attempt at a function's work.
pub(crate) struct Job {
    pub engine: Engine,
    id: NodeId,
    urge: Urge,
    pub view: View,
    time: DateTime<Utc>,
    /// As it was found, and then as it is to be committed.
    progress: Progress,
    notices: Notices,
    meter: Meter,
}

/// What an attempt has ready to commit.
#[derive(Default)]
struct Done {
    drafts: Vec<Draft>,
    uncopied: Vec<Version>,
    delivered: Vec<Name>,
    /// The tables that a source no longer has.
    vanished: Vec<Name>,
    rows_read: u64,
    rows_delivered: u64,
}

impl Done {
    /// Takes a table's next version, which carries the state that a rollback to it restores.
    fn take(&mut self, written: Written, slots: &Slots) {
        self.drafts.extend(written.draft.map(|draft| draft.with_slots(slots.clone())));
        self.drafts.extend(written.quarantine);
        self.uncopied.extend(written.uncopied);
    }

    /// Each table that gets a version, with how many of its rows change.
    fn changed(&self) -> impl Iterator<Item = (&Name, u64)> {
        let stored = self.drafts.iter().map(|draft| (draft.table(), draft.counts().total()));
        stored.chain(self.uncopied.iter().map(|it| (it.table(), it.counts().total())))
    }
}

/// How an attempt ended, short of an error.
enum Turn {
    Done(Done),
    /// It had no work, and has only said what SQL's earlier rules left in its tables.
    Reported,
    Skipped(Status),
}

/// Gives a function its turn, and returns the versions that it committed. It is boxed, or each
/// crate that runs a cycle would compile every kind of job again.
pub(crate) fn run<'a>(
    engine: &'a Engine,
    id: NodeId,
    urge: Urge,
    view: View,
    time: DateTime<Utc>,
) -> BoxFuture<'a, (Status, Vec<Version>)> {
    Box::pin(async move {
        let (node, clock) = (&engine.graph.nodes[id], engine.store.clock());
        let function = &node.name;
        let (started, running) = (clock.now(), engine.activity.begin(function));
        let notices = Notices::default();
        let attempts = async {
            let mut progress = engine.store.progress(function).await?;
            engine.refuse_outdated(node, &progress)?;
            let backoff = ExponentialBuilder::new()
                .with_min_delay(FIRST_RETRY)
                .with_max_times(engine.settings.retries);
            let mut delays = backoff.build();
            loop {
                let job = Job::new(engine, id, urge.clone(), view.clone(), time, progress.clone());
                let (said, meter) = (job.notices.clone(), job.meter.clone());
                // On a task of its own, so that a panic in a body or a connector is only an error.
                let attempt = job.attempt(started, running.cancel.clone());
                let attempt = tokio::select! {
                 ended = AbortOnDropHandle::new(tokio::spawn(attempt)) => ended,
                 never = meter.mind() => match never {},
                };
                let error = match attempt.unwrap_or_else(|panic| Err(panicked(panic))) {
                    Ok(finished) => return Ok(finished),
                    Err(error) => error.function(function),
                };
                // We hold the function, so if its progress moved, our commit landed after all. Only
                // a subscriber saves some as it goes, and what it has delivered is never sent again.
                let retry = error.kind() == ErrorKind::Transient && {
                    let before =
                        std::mem::replace(&mut progress, engine.store.progress(function).await?);
                    (before == progress || matches!(node.work, Work::Deliver(_)))
                        && engine.store.confirm_hold(function).await.is_ok()
                };
                let Some(delay) = delays.next().filter(|_| retry) else {
                    said.all().into_iter().for_each(|notice| notices.say(notice));
                    return Err::<_, Error>(error);
                };
                engine.emit(&Event::Retrying { function: function.clone(), error, delay });
                running.cancel.run_until_cancelled(clock.sleep_until(clock.now() + delay)).await;
            }
        };
        let error = match attempts.await {
            Ok(finished) => return finished,
            Err(error) => error.function(function),
        };
        let mut run = Run::new(function.clone(), started, clock.now());
        (run.notices, run.error) = (notices.all(), Some(error));
        if let Err(error) = engine.store.record(&run).await {
            run.notices.push(format!("this run could not be recorded: {error}"));
        }
        (Status::Failed(run), Vec::new())
    })
}

fn panicked(error: tokio::task::JoinError) -> Error {
    let payload = error.try_into_panic().unwrap_or_else(|error| Box::new(error.to_string()));
    let text =
        payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
    Error::bug(format!("it panicked: {}", text.unwrap_or("with no message")))
}

impl Job {
    pub fn new(
        engine: &Engine,
        id: NodeId,
        urge: Urge,
        view: View,
        time: DateTime<Utc>,
        progress: Progress,
    ) -> Self {
        let meter = Meter::new(engine, &engine.graph.nodes[id].name);
        Self {
            engine: engine.clone(),
            id,
            urge,
            view,
            time,
            progress,
            notices: Notices::default(),
            meter,
        }
    }

    pub fn node(&self) -> &Node {
        &self.engine.graph.nodes[self.id]
    }

    /// Whether it has a reason to run, short of looking at a destination.
    pub fn is_due(&self) -> bool {
        self.urge.is_due(self.node(), &self.view, &self.progress, self.time)
    }

    async fn work(&mut self, node: &Node) -> Result<Turn> {
        let is_due = self.is_due();
        let has_reported = self.report_earlier_rows(is_due);
        match &node.work {
            Work::Deliver(delivering) => Box::pin(self.deliver(delivering)).await,
            _ if !is_due => {
                for table in node.inputs.iter().filter_map(|input| input.tables.one()) {
                    self.refuse_unknown(table).await?;
                }
                Ok(if has_reported { Turn::Reported } else { Turn::Skipped(Status::UpToDate) })
            }
            Work::Publish(publishing) => Box::pin(self.publish(publishing)).await,
            Work::Transform => self.transform().await,
            Work::Tick => self.tick().await,
            Work::Ring { initialize } => self.turn_ring(*initialize).await,
        }
    }

    async fn attempt(
        mut self,
        started: DateTime<Utc>,
        cancel: CancellationToken,
    ) -> Result<(Status, Vec<Version>)> {
        let engine = self.engine.clone();
        let node = &engine.graph.nodes[self.id];
        let turn = cancel.run_until_cancelled(Box::pin(self.work(node))).await;
        let done = match turn.ok_or_else(|| Error::config("the run was cancelled"))?? {
            Turn::Done(done) => done,
            Turn::Reported => return self.commit_report(started).await,
            Turn::Skipped(status) => return Ok((status, Vec::new())),
        };

        let mut progress = self.progress.clone();
        progress.definition = Some(node.definition.clone());
        let was_defined =
            progress.defined_at.filter(|_| self.progress.definition == progress.definition);
        progress.defined_at = was_defined.max(Some(engine.opened));
        progress.reset = false;
        progress.ran_at = progress.ran_at.max(Some(self.time));
        let seen = node.inputs.iter().map(|input| &input.tables).chain(node.triggers());
        let heads = seen.flat_map(|tables| tables.heads(&self.view));
        progress.positions = heads.map(|head| (head.table().clone(), head.position())).collect();
        let is_read = |table: &&Name| node.inputs.iter().any(|it| it.tables.contains(table));
        progress.unread = progress.positions.keys().filter(|it| !is_read(it)).cloned().collect();
        let mut run = Run::new(node.name.clone(), started, engine.store.clock().now());
        run.rows_read = done.rows_read;
        run.rows_written = done.rows_delivered + done.changed().map(|(_, rows)| rows).sum::<u64>();
        run.tables =
            done.changed().map(|(table, _)| table).chain(&done.delivered).cloned().collect();
        run.notices = self.notices.all();
        let (function, drafts) = (node.name.clone(), done.drafts);
        let commit = Commit { function, progress, drafts, run: Some(run.clone()) };
        let versions = engine.commit(commit, done.uncopied).await?;

        // The run stands whatever happens from here on.
        let recorded = run.notices.len();
        if let Work::Publish(publishing) = &node.work {
            run.notices.extend(self.acknowledge(publishing).await);
        }
        let keeps_files = |it: &&Version| it.is_stored() && it.rows() > it.counts().inserted;
        for version in versions.iter().filter(keeps_files) {
            if let Err(error) = Box::pin(self.view.compact(version, Effort::Routine)).await {
                run.notices.push(format!("compaction is left for later: {error}"));
            }
        }
        if run.notices.len() > recorded
            && let Err(error) = engine.store.amend(&run).await
        {
            run.notices.push(format!("the last of these notes could not be recorded: {error}"));
        }
        Ok((Status::Ran(run), versions))
    }

    /// The versions that a publisher would make from the very start. Nothing is committed.
    pub async fn read_whole(&mut self, publishing: &Publishing) -> Result<(Vec<Draft>, Vec<Name>)> {
        self.progress.slots.clear();
        let done = Box::pin(self.read(publishing)).await?;
        Ok((done.drafts, done.vanished))
    }

    fn announce(&self) {
        self.engine.emit(&Event::Started { function: self.node().name.clone() });
    }

    /// Where its rows begin.
    fn start(&self) -> Start {
        match self.urge {
            _ if self.progress.reset => Start::Reset,
            Urge::Full => Start::Over,
            _ => Start::Resume,
        }
    }
}

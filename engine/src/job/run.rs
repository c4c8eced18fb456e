//! One function's turn in a cycle: whether it runs, its retries, and its one commit.

use std::{pin::pin, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use chrono::{DateTime, Utc};
use futures::future::BoxFuture;
use tablecast_core::{
    Error, ErrorKind, Notices, Result,
    internal::{Commit, Progress, View},
    store::{Cutoff, Run, Version},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::{Instrument, info_span};

use super::{
    DeliverJob, Job, PublishJob, RunOutput, RunReason, TransformJob, WorkResult, consumer,
    failures, outputs::passed, revision, ticking,
};
use crate::{
    Engine, Event, Role, Status,
    activity::Running,
    cycle::Pace,
    function::Work,
    graph::{Node, NodeId},
    halt::Halt,
};

const FIRST_RETRY: Duration = Duration::from_millis(200);

/// A run that lasts this long is marked in the store, so that other processes can tell that it is
/// running, or was interrupted. For shorter ones that write would double the cost of a commit.
const MARKED_AFTER: Duration = Duration::from_millis(250);

/// Gives a function its turn, and returns the versions that it committed. It is boxed, or each
/// crate that runs a cycle would compile every kind of job again.
pub(crate) fn run<'a>(
    engine: &'a Engine,
    id: NodeId,
    reason: RunReason,
    view: View,
    time: DateTime<Utc>,
    pace: Pace,
) -> BoxFuture<'a, (Status, Vec<Version>)> {
    Box::pin(async move {
        if engine.is_out_of_time() {
            return (Status::OutOfTime, Vec::new());
        }
        let (node, started) = (&engine.graph.nodes[id], engine.store.clock().now());
        let running = engine.activity.begin(&node.name, started);
        let notices = Notices::default();
        let turn = Turn { engine, id, reason, view, time, pace, started, running, notices };
        let mut taken = pin!(turn.take());
        if let Ok(ended) = tokio::time::timeout(MARKED_AFTER, &mut taken).await {
            return ended;
        }
        // Neither write is worth a run, and a mark that stays is cleared when it is next seen.
        let mark = |begun| engine.store.mark(&node.name, move |marks| marks.begun = begun);
        let (ended, _) = tokio::join!(taken, mark(Some(started)));
        _ = mark(None).await;
        ended
    })
}

struct Turn<'a> {
    engine: &'a Engine,
    id: NodeId,
    reason: RunReason,
    view: View,
    time: DateTime<Utc>,
    pace: Pace,
    started: DateTime<Utc>,
    running: Running<'a>,
    /// What the attempt that failed had to say.
    notices: Notices,
}

impl Turn<'_> {
    fn node(&self) -> &Node {
        &self.engine.graph.nodes[self.id]
    }

    async fn take(&self) -> (Status, Vec<Version>) {
        match self.attempts().await {
            Ok(ended) => ended,
            Err(error) => (Status::Failed(self.record_failure(error).await), Vec::new()),
        }
    }

    /// What keeps it from a run that it would make. It also clears the marks of earlier runs.
    async fn halt(&self, progress: &Progress) -> Result<Option<Halt>> {
        let (engine, node) = (self.engine, self.node());
        let marks = engine.store.marks(&node.name).await?;
        if marks.begun.is_some_and(|begun| begun != self.started) {
            engine.store.record_interruption(&node.name).await?;
        }
        let is_due = self.reason.is_due(node, &self.view, progress, self.time);
        let halt = engine.halt(node, &marks, &self.view, &self.reason, self.pace);
        if halt.is_none() && marks.cancelled.is_some() {
            engine.store.mark(&node.name, |marks| marks.cancelled = None).await?;
        }
        Ok(halt.filter(|_| is_due || node.role == Role::Subscriber))
    }

    async fn attempts(&self) -> Result<(Status, Vec<Version>)> {
        let Self { engine, id, time, started, .. } = *self;
        let (node, clock, cancel) = (self.node(), engine.store.clock(), &self.running.cancel);
        let function = &node.name;
        let mut progress = engine.store.progress(function).await?;
        engine.refuse_outdated(node, &progress)?;
        if let Some(halt) = self.halt(&progress).await? {
            return Ok((halt.status(), Vec::new()));
        }
        let backoff = ExponentialBuilder::new()
            .with_min_delay(FIRST_RETRY)
            .with_max_times(engine.settings.retries);
        let mut delays = backoff.build();
        loop {
            let (reason, view) = (self.reason.clone(), self.view.clone());
            let job = Job::new(engine, id, reason, view, time, progress.clone());
            let (said, meter) = (job.notices.clone(), job.meter.clone());
            // On a task of its own, so that a panic in a body or a connector is only an error.
            let attempt =
                attempt(job, started, cancel.clone()).instrument(info_span!("run", %function));
            let attempt = tokio::select! {
                ended = AbortOnDropHandle::new(tokio::spawn(attempt)) => ended,
                never = meter.mind() => match never {},
            };
            let error = match attempt.unwrap_or_else(|panic| Err(panicked(panic))) {
                Ok(finished) => return Ok(finished),
                Err(error) => engine.explain(node, error),
            };
            // We hold the function, so if its progress moved, our commit landed after all. Only
            // a subscriber saves some as it goes, and what it has delivered is never sent again.
            // The reader of a log saves its name before its first read.
            let retry = error.kind() == ErrorKind::Transient && {
                let before =
                    std::mem::replace(&mut progress, engine.store.progress(function).await?);
                let has_enlisted =
                    consumer(&before)? != consumer(&progress)? && before.ran_at == progress.ran_at;
                (before == progress || has_enlisted || matches!(node.work, Work::Deliver(_)))
                    && engine.store.confirm_hold(function).await.is_ok()
            };
            let Some(delay) = delays.next().filter(|_| retry && !engine.is_out_of_time()) else {
                said.all().into_iter().for_each(|notice| self.notices.say(notice));
                return Err(error);
            };
            engine.activity.set_committing(function, false);
            engine.emit(&Event::Retrying { function: function.clone(), error, delay });
            cancel.run_until_cancelled(clock.sleep_until(clock.now() + delay)).await;
        }
    }

    async fn record_failure(&self, error: Error) -> Run {
        let (engine, node) = (self.engine, self.node());
        let mut run = Run::new(node.name.clone(), self.started, engine.store.clock().now());
        (run.notices, run.error) = (engine.told(&self.notices), Some(error.function(&node.name)));
        (run.edition, run.definition) = (Some(node.edition.clone()), Some(node.definition.clone()));
        let mut recorded = Ok(());
        if self.running.cancel.is_cancelled() {
            run.cutoff = Some(Cutoff::Cancelled);
            recorded = engine.keep_stopped(node, &self.reason).await;
        } else if engine.is_out_of_time() {
            run.cutoff = Some(Cutoff::TimedOut);
        }
        if let Err(error) = recorded.and(engine.store.record(&run).await) {
            run.notices.push(format!("this run could not be recorded: {error}"));
        }
        run
    }
}

fn panicked(error: tokio::task::JoinError) -> Error {
    let payload = error.try_into_panic().unwrap_or_else(|error| Box::new(error.to_string()));
    let text =
        payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
    Error::bug(format!("it panicked: {}", text.unwrap_or("with no message")))
}

async fn work(job: &mut Job, node: &Node) -> Result<WorkResult> {
    let is_due = job.is_due();
    if let Some(error) = node.secrets.missing.as_ref().filter(|_| is_due) {
        return Err(error.clone());
    }
    let has_reported = revision::report_earlier_rows(job, is_due);
    match &node.work {
        Work::Deliver(delivering) => Box::pin(DeliverJob::run(job, delivering)).await,
        _ if !is_due => {
            for table in node.inputs.iter().filter_map(|input| input.tables.one()) {
                job.inputs().refuse_unknown(table).await?;
            }
            Ok(if has_reported {
                WorkResult::Reported
            } else {
                WorkResult::Skipped(Status::UpToDate)
            })
        }
        Work::Publish(publishing) => Box::pin(PublishJob::new(job, publishing).run()).await,
        Work::Transform => TransformJob::new(job).run().await,
        Work::Tick => ticking::tick(job).await,
        Work::Ring { initialize } => ticking::turn_ring(job, *initialize).await,
    }
}

async fn attempt(
    mut job: Job,
    started: DateTime<Utc>,
    cancel: CancellationToken,
) -> Result<(Status, Vec<Version>)> {
    let engine = job.engine.clone();
    let node = &engine.graph.nodes[job.id];
    let turn = cancel.run_until_cancelled(engine.in_time(Box::pin(work(&mut job, node)))).await;
    engine.activity.set_committing(&node.name, true);
    // What a destination has taken can't be called back.
    let turn = turn.filter(|_| !cancel.is_cancelled() || node.role == Role::Subscriber);
    let done = match turn.ok_or_else(|| Error::config("the run was cancelled"))??? {
        WorkResult::Done(done) => done,
        WorkResult::Reported => return revision::commit_report(job, started).await,
        WorkResult::Skipped(Status::UpToDate) if job.progress.definition.is_none() => {
            return Ok((Status::NeverRun, Vec::new()));
        }
        WorkResult::Skipped(status) => return Ok((status, Vec::new())),
    };

    let (progress, mut run) = (progress_after(&job, &done)?, record_of(&job, &done, started));
    let (function, drafts) = (node.name.clone(), done.drafts);
    let commit = Commit { function, progress, drafts, run: Some(run.clone()) };
    let versions = engine.commit(commit, done.uncopied).instrument(info_span!("commit")).await?;

    // The run stands whatever happens from here on.
    let recorded = run.notices.len();
    if let Work::Publish(publishing) = &node.work {
        run.notices.extend(PublishJob::new(&mut job, publishing).acknowledge().await);
    }
    if run.notices.len() > recorded
        && let Err(error) = engine.store.amend(&run).await
    {
        run.notices.push(format!("the last of these notes could not be recorded: {error}"));
    }
    Ok((Status::Ran(run), versions))
}

/// How far a function has come, once this is committed.
fn progress_after(job: &Job, done: &RunOutput) -> Result<Progress> {
    let (node, mut progress) = (job.node(), job.progress.clone());
    progress.definition = Some(node.definition.clone());
    let was_defined =
        progress.defined_at.filter(|_| job.progress.definition == progress.definition);
    progress.defined_at = was_defined.max(Some(job.engine.opened));
    (progress.edition, progress.reset) = (Some(node.edition.clone()), false);
    progress.is_model = node.is_model;
    passed::note(job, &done.checked_whole, &mut progress)?;
    progress.ran_at = progress.ran_at.max(Some(job.time));
    failures::note(job, &done.failed, &mut progress);
    let seen = node.inputs.iter().map(|input| &input.tables).chain(node.triggers());
    let heads = seen.flat_map(|tables| tables.heads(&job.view));
    progress.positions = heads.map(|head| (head.table().clone(), head.position())).collect();
    progress.unread = progress.positions.keys().filter(|it| !node.reads(it)).cloned().collect();
    Ok(progress)
}

/// The record of a run that is about to commit, with no secret.
fn record_of(job: &Job, done: &RunOutput, started: DateTime<Utc>) -> Run {
    let (engine, node) = (&job.engine, job.node());
    let mut run = Run::new(node.name.clone(), started, engine.store.clock().now());
    run.rows_read = done.rows_read;
    run.rows_written = done.rows_delivered + done.changed().map(|(_, rows)| rows).sum::<u64>();
    run.tables = done.changed().map(|(table, _)| table).chain(&done.delivered).cloned().collect();
    (run.notices, run.warnings) = (engine.told(&job.notices), job.notices.warnings());
    for (table, error) in &done.failed {
        run.failed_tables.insert(table.clone(), engine.settings.vars.redact_error(error.clone()));
    }
    if let Some(error) = failures::summary(&run.failed_tables) {
        run.error = Some(error.function(&node.name));
        (run.edition, run.definition) = (Some(node.edition.clone()), Some(node.definition.clone()));
    }
    run.computed.clone_from(&done.computed);
    for why in run.computed.iter_mut().filter_map(|it| it.why_full.as_mut()) {
        *why = engine.settings.vars.redact(why);
    }
    run
}

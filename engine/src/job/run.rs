//! One function's turn in a cycle: whether it runs, its retries, and its one commit.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use chrono::{DateTime, Utc};
use futures::future::BoxFuture;
use tablecast_core::{
    Error, ErrorKind, Name, Notices, Result,
    internal::{Commit, View},
    store::{Run, Version},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use tracing::{Instrument, info_span};

use super::{
    DeliverJob, Job, PublishJob, RunReason, TransformJob, WorkResult, consumer, outputs::passed,
    revision, ticking,
};
use crate::{
    Engine, Event, Status,
    function::Work,
    graph::{Node, NodeId},
};

const FIRST_RETRY: Duration = Duration::from_millis(200);

/// Gives a function its turn, and returns the versions that it committed. It is boxed, or each
/// crate that runs a cycle would compile every kind of job again.
pub(crate) fn run<'a>(
    engine: &'a Engine,
    id: NodeId,
    reason: RunReason,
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
                let job =
                    Job::new(engine, id, reason.clone(), view.clone(), time, progress.clone());
                let (said, meter) = (job.notices.clone(), job.meter.clone());
                // On a task of its own, so that a panic in a body or a connector is only an error.
                let attempt = attempt(job, started, running.cancel.clone())
                    .instrument(info_span!("run", %function));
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
                // The reader of a log saves its name before its first read.
                let retry = error.kind() == ErrorKind::Transient && {
                    let before =
                        std::mem::replace(&mut progress, engine.store.progress(function).await?);
                    let has_enlisted = consumer(&before)? != consumer(&progress)?
                        && before.ran_at == progress.ran_at;
                    (before == progress || has_enlisted || matches!(node.work, Work::Deliver(_)))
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

async fn work(job: &mut Job, node: &Node) -> Result<WorkResult> {
    let is_due = job.is_due();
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
    let turn = cancel.run_until_cancelled(Box::pin(work(&mut job, node))).await;
    let done = match turn.ok_or_else(|| Error::config("the run was cancelled"))?? {
        WorkResult::Done(done) => done,
        WorkResult::Reported => return revision::commit_report(job, started).await,
        WorkResult::Skipped(status) => return Ok((status, Vec::new())),
    };

    let mut progress = job.progress.clone();
    progress.definition = Some(node.definition.clone());
    let was_defined =
        progress.defined_at.filter(|_| job.progress.definition == progress.definition);
    progress.defined_at = was_defined.max(Some(engine.opened));
    progress.reset = false;
    passed::note(&job, &done.checked_whole, &mut progress)?;
    progress.ran_at = progress.ran_at.max(Some(job.time));
    let seen = node.inputs.iter().map(|input| &input.tables).chain(node.triggers());
    let heads = seen.flat_map(|tables| tables.heads(&job.view));
    progress.positions = heads.map(|head| (head.table().clone(), head.position())).collect();
    let is_read = |table: &&Name| node.inputs.iter().any(|it| it.tables.contains(table));
    progress.unread = progress.positions.keys().filter(|it| !is_read(it)).cloned().collect();
    let mut run = Run::new(node.name.clone(), started, engine.store.clock().now());
    run.rows_read = done.rows_read;
    run.rows_written = done.rows_delivered + done.changed().map(|(_, rows)| rows).sum::<u64>();
    run.tables = done.changed().map(|(table, _)| table).chain(&done.delivered).cloned().collect();
    (run.notices, run.computed) = (job.notices.all(), done.computed);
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

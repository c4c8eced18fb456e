//! A function's first turns after SQL's rules have been revised.

use chrono::{DateTime, Utc};
use itertools::Itertools;
use tablecast_core::{
    Result,
    internal::{Commit, Progress, Start},
    store::{Kind, Run, Version},
};

use super::{Job, body::has_memory};
use crate::{
    Role, Status,
    graph::{Input, Node, Rules},
};

/// Whether a function is to run for no other reason than that the rules have been revised.
pub(crate) fn recomputes(node: &Node, progress: &Progress) -> bool {
    node.ran_by(progress) == Rules::Earlier
        && node.earlier.as_ref().is_some_and(|it| it.is_repeatable)
        && !has_memory(progress)
}

/// Says which tables keep rows that the earlier rules made, unless that has been said, and
/// whether there are any. `runs` is whether the function runs in this turn.
pub(super) fn report_earlier_rows(job: &Job, runs: bool) -> bool {
    let node = job.node();
    if node.ran_by(&job.progress) != Rules::Earlier || job.start() != Start::Resume {
        return false;
    }
    let builds_on_last_run = node.reads_own_output() || has_memory(&job.progress);
    let is_replaced_soon =
        runs || node.role == Role::Publisher || node.inputs.iter().any(Input::is_incremental);
    let stays = |head: &&Version| match head.kind() {
        Kind::Blink => false,
        Kind::Snapshot => builds_on_last_run || !is_replaced_soon,
        _ => true,
    };
    let stale = node.heads(&job.view).filter(|head| head.rows() > 0).filter(stays).collect_vec();
    let proviso = if node.role == Role::Publisher { ", if the source has them all" } else { "" };
    for head in &stale {
        job.notices.say(format!(
            "table `{}` keeps rows from before SQL's answers were corrected; \
             `run --full {}` computes them again{proviso}",
            head.table().bare(),
            node.declared_as.bare(),
        ));
    }
    !stale.is_empty()
}

/// Records that it has been said. The function's place in its inputs and its timer stay.
pub(super) async fn commit_report(
    job: Job,
    started: DateTime<Utc>,
) -> Result<(Status, Vec<Version>)> {
    let (node, mut progress) = (job.node(), job.progress.clone());
    progress.definition = node.earlier.as_ref().map(|it| it.reported());
    progress.defined_at = Some(job.engine.opened);
    let mut run = Run::new(node.name.clone(), started, job.engine.store.clock().now());
    run.notices = job.notices.all();
    let (function, drafts) = (node.name.clone(), Vec::new());
    let commit = Commit { function, progress, drafts, run: Some(run.clone()) };
    Ok((Status::Ran(run), job.engine.commit(commit, Vec::new()).await?))
}

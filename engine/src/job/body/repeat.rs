//! Spares a SQL transformer a run that could only give the rows that its tables have.
//!
//! A table with no key gets a version at every run of its function, and so triggers others, though
//! its rows may be just as they were.

use datafusion::prelude::DataFrame;
use tablecast_core::{
    Name, Result,
    internal::{Reference, Start},
    store::Computed,
};

use crate::{
    check::{Check, OnFailure, Rule},
    job::{Job, RunOutput, RunReason, incremental},
};

/// The versions that a run of these frames would make, if they are known without one.
pub(super) async fn repeat(job: &Job, frames: &[(Name, DataFrame)]) -> Result<Option<RunOutput>> {
    let is_fixed = |(_, frame): &(_, DataFrame)| job.engine.sql.is_deterministic(frame);
    if !is_as_it_last_ran(job) || !has_same_inputs(job).await? || !frames.iter().all(is_fixed) {
        return Ok(None);
    }
    let (mut done, slots) = (RunOutput::default(), incremental::slots_for_versions(&job.progress));
    for (table, _) in frames {
        let Some(repeated) = job.outputs(Start::Resume).repeat(table).await? else {
            return Ok(None);
        };
        done.computed.push(Computed::new(table.clone(), None));
        done.take(repeated, &slots);
    }
    Ok(Some(done))
}

/// Whether it is unedited and unasked, and its tables are what its last run made of them.
fn is_as_it_last_ran(job: &Job) -> bool {
    let node = job.node();
    let is_own = |table: &Name| {
        job.view
            .head(table)
            .is_some_and(|it| *it.producer() == node.name && it.restores().is_none())
    };
    node.incremental != Some(false)
        && matches!(job.reason, RunReason::Behind | RunReason::Look)
        && job.start() == Start::Resume
        && job.is_unedited()
        && node.copy_data
        && node.outputs.iter().all(is_own)
        && node.outputs.iter().flat_map(|it| job.engine.graph.checks(it)).all(passes_again)
}

/// Any other check has something to say or to store at every run, or may turn out otherwise.
fn passes_again(check: &Check) -> bool {
    check.on_failure == OnFailure::Fail
        && matches!(
            check.rule,
            Rule::NotNull(_) | Rule::Unique(_) | Rule::Accepted { .. } | Rule::MaxShrink(_)
        )
}

async fn has_same_inputs(job: &Job) -> Result<bool> {
    for input in &job.node().inputs {
        let Some(table) = input.tables.one().filter(|_| input.reference == Reference::HEAD) else {
            return Ok(false);
        };
        let Some((seen, head)) = job.progress.cursor(table).zip(job.view.head(table)) else {
            return Ok(false);
        };
        if !job.view.find(table, seen.id).await?.is_some_and(|seen| seen.has_rows_of(head)) {
            return Ok(false);
        }
    }
    Ok(true)
}

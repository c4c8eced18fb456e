//! The tables that a run keeps going past.

use std::collections::BTreeMap;

use itertools::Itertools;
use tablecast_core::{
    Error, ErrorKind, Name, Result,
    internal::{Progress, Start},
};

use super::{Job, RunReason};
use crate::{Role, graph::listed};

/// Tables, each with why it failed. Those that went together have the same error.
pub(super) type FailedTables = BTreeMap<Name, Error>;

/// Whether a run goes on past an error of one of its tables. One that may pass is retried instead.
pub(super) fn keeps_going_past(job: &Job, error: &Error) -> bool {
    keeps_going(job) && error.kind() != ErrorKind::Transient
}

fn keeps_going(job: &Job) -> bool {
    (job.engine.keeps_going || job.node().keeps_going) && job.node().program.is_none()
}

/// Those of the last run that this one doesn't try. `serve` tries them at a pace of their own, so
/// that they don't slow down every change to the others.
pub(super) async fn resting(job: &Job) -> Result<FailedTables> {
    let is_routine =
        matches!(job.reason, RunReason::Woken | RunReason::Behind) && !job.progress.reset;
    if !(keeps_going(job) && is_routine && job.node().runs_on_each_change()) {
        return Ok(FailedTables::new());
    }
    let last = job.engine.store.last_run(&job.node().name).await?;
    Ok(last.filter(|run| job.node().is_as_in(run)).map(|run| run.failed_tables).unwrap_or_default())
}

/// Notes what a run leaves undone of them, for the next.
pub(super) fn note(job: &Job, failed: &FailedTables, progress: &mut Progress) {
    let starts = failed.keys().map(|table| (table.clone(), job.start_of(table)));
    progress.restarts = starts.filter(|(_, start)| *start != Start::Resume).collect();
    let last_delivered = |table: &Name| {
        let last = job.progress.positions.get(table).map_or(0, |it| it.number);
        (table.clone(), job.progress.undelivered.get(table).copied().unwrap_or(last))
    };
    let undelivered = failed.keys().filter(|_| job.node().role == Role::Subscriber);
    progress.undelivered = undelivered.map(last_delivered).collect();
}

/// One error that tells of them all.
pub(super) fn summary(failed: &FailedTables) -> Option<Error> {
    let mut causes = Vec::<(&Error, Vec<&Name>)>::new();
    for (table, error) in failed {
        match causes.iter_mut().find(|(cause, _)| *cause == error) {
            Some((_, tables)) => tables.push(table),
            None => causes.push((error, vec![table])),
        }
    }
    let placed = |(error, tables): &(&Error, Vec<&Name>)| match tables.as_slice() {
        [table] => Error::clone(error).table(table),
        tied => {
            let tied = tied.iter().map(|table| table.bare()).format("`, `");
            Error::clone(error).context(format_args!("in one delivery of `{tied}`"))
        }
    };
    let errors = causes.iter().map(placed).collect_vec();
    if errors.len() < 2 {
        return errors.into_iter().next();
    }
    Some(Error::new(
        errors[0].kind(),
        format!("{} tables failed:{}", failed.len(), listed(&errors)),
    ))
}

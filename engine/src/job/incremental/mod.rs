//! Makes a SQL transformer's tables from what changed in its inputs, or else in full.
//!
//! Whatever goes wrong while a change is followed, the table is computed in full instead. So a
//! failure is always that of the whole query, and reads as it would.

mod basis;
mod model;

use datafusion::prelude::DataFrame;
use itertools::Itertools;
use tablecast_core::{
    Error, ErrorKind, Name, Result,
    internal::{Draft, Start},
    store::Computed,
};
use tracing::{Instrument, info_span};

use self::{basis::Basis, model::Model};
pub(crate) use self::{
    basis::{kept_groups, slots_for_versions},
    model::{key_to_edit_by, plain_query},
};
use super::{
    Job, RunOutput,
    outputs::{Produced, Written},
};
use crate::sql::incremental::{Followed, FullRun};

/// One table's rows, ready to be written, and what goes with them.
struct Prepared {
    produced: Produced,
    outcome: Outcome,
}

#[derive(Default)]
struct Outcome {
    why_full: Option<FullRun>,
    /// The next versions of its tables of groups.
    groups: Vec<Draft>,
    /// What the next run can build on.
    basis: Option<Basis>,
    /// If it is edited, how many rows it must then have. Fewer mean that a key came twice.
    expected_rows: Option<u64>,
    rows_read: u64,
}

/// Writes the tables of these queries, whose inputs have `rows_given` in all.
pub(super) async fn run(
    job: &mut Job,
    frames: &[(Name, DataFrame)],
    start: Start,
    rows_given: u64,
) -> Result<RunOutput> {
    let tables = match write(job, frames, start, None).await? {
        Ok(tables) => tables,
        Err(why) => write(job, frames, start, Some(&why)).await?.map_err(Error::bug)?,
    };
    let mut done = RunOutput::default();
    Basis::clear(&mut job.progress);
    let slots = slots_for_versions(&job.progress);
    for ((table, _), (written, outcome)) in frames.iter().zip(tables) {
        let Outcome { why_full, groups, basis, rows_read, .. } = outcome;
        if let Some(basis) = basis {
            basis.with(groups.iter().chain(&written.draft)).save(table, &mut job.progress)?;
        }
        done.rows_read += rows_read;
        done.computed.push(Computed::new(table.clone(), why_full.map(|why| why.to_string())));
        done.drafts.extend(groups);
        done.take(written, &slots);
    }
    if done.computed.iter().any(|it| it.why_full.is_some()) {
        done.rows_read = rows_given;
    }
    Ok(done)
}

/// One attempt at all the tables. With a reason in `forced`, none follows its change.
async fn write(
    job: &Job,
    frames: &[(Name, DataFrame)],
    start: Start,
    forced: Option<&FullRun>,
) -> Result<Followed<Vec<(Written, Outcome)>>> {
    let (mut produced, mut outcomes) = (Vec::new(), Vec::new());
    for (table, frame) in frames {
        let prepared = prepare(job, table, frame, forced).instrument(info_span!("compute", %table));
        let prepared = prepared.await.map_err(|error| error.table(table))?;
        produced.push((table.clone(), prepared.produced));
        outcomes.push(prepared.outcome);
    }
    let has_edits = outcomes.iter().any(|it| it.expected_rows.is_some());
    let (written, why) = match job.outputs(start).write_produced(produced).await {
        Err(error) if has_edits && error.kind() != ErrorKind::Transient => (Vec::new(), error),
        written => {
            let written = written?;
            let is_miscounted =
                |((table, _), written, outcome): (&(Name, _), &Written, &Outcome)| {
                    let rows = written.rows.as_ref().map(|rows| rows.count());
                    let rows = rows.or(job.view.head(table).map(|head| head.rows()));
                    outcome.expected_rows.is_some_and(|expected| Some(expected) != rows)
                };
            if !itertools::izip!(frames, &written, &outcomes).any(is_miscounted) {
                return Ok(Ok(written.into_iter().zip(outcomes).collect()));
            }
            (written, Error::data("a key came twice, or a row to delete was missing"))
        }
    };
    let drafts = written.into_iter().flat_map(|it| it.draft.into_iter().chain(it.quarantine));
    for draft in drafts.chain(outcomes.into_iter().flat_map(|it| it.groups)).collect_vec() {
        draft.discard().await;
    }
    Ok(Err(FullRun::Failed(why)))
}

async fn prepare(
    job: &Job,
    table: &Name,
    frame: &DataFrame,
    forced: Option<&FullRun>,
) -> Result<Prepared> {
    let columns = job.columns(frame)?;
    let why = match Model::of(job, table, frame, &columns) {
        Err(why) if insists(job, &why) => return Err(why.refusal()),
        Err(why) => why,
        Ok(model) => {
            let followed = match forced {
                Some(why) => Err(why.clone()),
                None => model.follow().await,
            };
            match followed {
                Ok(prepared) => return Ok(prepared),
                Err(FullRun::Failed(error)) if error.kind() == ErrorKind::Transient => {
                    return Err(error);
                }
                Err(why) if why.is_cheaper() && model.has_many_groups() => why,
                Err(why) => return model.rebuild(why).await,
            }
        }
    };
    let produced = Produced::whole(job, table, frame.clone(), columns).await?;
    Ok(Prepared { produced, outcome: Outcome { why_full: Some(why), ..Outcome::default() } })
}

/// Whether this obstacle is an error. A query that can't be planned has one of its own.
fn insists(job: &Job, obstacle: &FullRun) -> bool {
    job.node().incremental == Some(true) && !matches!(obstacle, FullRun::Failed(_))
}

/// What keeps a table from ever being incremental.
pub(crate) fn obstacle(job: &Job, table: &Name, frame: &DataFrame) -> Followed<()> {
    Model::of(job, table, frame, &job.columns(frame)?).map(drop)
}

/// Why its next run would be in full, as far as can be told without reading a row.
pub(crate) async fn forecast(job: &Job, table: &Name, frame: &DataFrame) -> Followed<()> {
    let columns = job.columns(frame)?;
    Model::of(job, table, frame, &columns)?.begin().await.map(drop)
}

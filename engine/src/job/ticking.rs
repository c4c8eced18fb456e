//! The work that needs no body: a time table's ticks, a ring's rows, and clearing a blink table.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use datafusion::arrow::array::{RecordBatch, TimestampMicrosecondArray};
use futures::{StreamExt, stream};
use tablecast_core::{
    BATCH_ROWS, Column, ColumnType, Error, Extent, Result, Schema, TableRead, Unit,
    internal::{Commit, Start},
    store::{RowSet, Version},
};

use super::{Job, RunOutput, WorkResult, slot::Slot};
use crate::{Status, function::Timer};

/// The slot of the time of a time table's last row.
const LAST_TICK: Slot<Option<DateTime<Utc>>> = Slot::new("time");

/// Three years of seconds. More than this in one run is a mistaken `start`.
const MAX_TICKS: i64 = 100_000_000;

/// Adds a row for each tick since the last.
pub(super) async fn tick(job: &mut Job) -> Result<WorkResult> {
    let Some(Timer::Every(grid)) = job.node().timer else {
        return Err(Error::bug("a time table has no period"));
    };
    job.announce();
    let (start, now) = (job.start(), grid.latest(job.time));
    let first = match LAST_TICK.get(&job.progress)?.flatten().filter(|_| start == Start::Resume) {
        Some(last) => grid.latest(last) + 1,
        None if grid.start.is_some() => 0,
        None => now,
    };
    if now - first >= MAX_TICKS {
        return Err(Error::config(format!("it would add {} rows at once", now - first + 1))
            .hint("give it a later `start` or a longer period, and `reset` it"));
    }
    let schema = Schema::new([Column::new("timestamp", ColumnType::Instant(Unit::Micro))])?;
    let arrow = schema.arrow();
    let batches = stream::iter(first..=now).chunks(BATCH_ROWS).map(move |ticks| {
        let times = ticks.into_iter().map(|tick| grid.micros(tick));
        let times = TimestampMicrosecondArray::from_iter_values(times)
            .with_data_type(arrow.field(0).data_type().clone());
        Ok(RecordBatch::try_new(arrow.clone(), vec![Arc::new(times)])?)
    });
    if first <= now {
        LAST_TICK.set(&mut job.progress, &DateTime::from_timestamp_micros(grid.micros(now)))?;
    } else if start != Start::Resume {
        LAST_TICK.clear(&mut job.progress);
    } else if job.node().has_outputs(&job.view) {
        return Ok(WorkResult::Done(RunOutput::default()));
    }
    produce(job, TableRead::new("time", schema).with_rows(batches), start).await
}

/// Adds to a ring what its parent has gained.
pub(super) async fn turn_ring(job: &Job, initialize: bool) -> Result<WorkResult> {
    let node = job.node();
    let parent = node.inputs.first().and_then(|input| input.tables.one());
    let parent = parent.ok_or_else(|| Error::bug("a ring has no parent"))?;
    let Some(head) = job.view.head(parent) else {
        return Ok(WorkResult::Skipped(Status::Blocked { by: parent.clone() }));
    };
    job.announce();
    let is_new = !job.progress.positions.contains_key(parent) || !node.has_outputs(&job.view);
    let start = match job.start() {
        Start::Resume if is_new => Start::Over,
        start => start,
    };
    let capacity = job.engine.graph.options(&node.name).capacity.unwrap_or_default();
    let gained = match job.inputs().last_seen(parent, start).await? {
        Some(seen) => latest_added(job, &seen, head, capacity).await?,
        None if initialize || start == Start::Resume => job.inputs().new_rows(None, head).await?,
        None => job.view.rows(head).await?.page(0, 0),
    };
    let latest = gained.page(gained.count().saturating_sub(capacity), capacity);
    let read = TableRead::new("ring", latest.schema().clone()).with_extent(Extent::Additions);
    produce(job, read.with_rows(latest.stream()), start).await
}

/// At least the last `enough` rows that were added after `seen`.
async fn latest_added(job: &Job, seen: &Version, head: &Version, enough: u64) -> Result<RowSet> {
    let versions = job.view.versions(head.table(), seen.number() + 1, head.number()).await?;
    if let Some(version) = versions.iter().find(|version| version.counts().updated > 0) {
        return Err(job.start_again(&format!(
            "version {} of `{}` modified rows, and a ring's parent may only add and remove them",
            version.number(),
            head.table()
        )));
    }
    let mut rows = 0;
    let first_needed = versions.iter().rfind(|version| {
        rows += version.counts().inserted;
        rows >= enough
    });
    job.view.added(first_needed.map_or(seen.number(), |it| it.number() - 1), head).await
}

/// Stages the one table that has the function's name.
async fn produce(job: &Job, read: TableRead, start: Start) -> Result<WorkResult> {
    let mut done = RunOutput::default();
    for written in job.outputs(start).write_all(vec![(job.node().name.clone(), read)]).await? {
        done.rows_read += written.rows_read;
        done.take(written, &job.progress.slots);
    }
    Ok(WorkResult::Done(done))
}

/// Empties blink tables, which is no run of their function.
pub(crate) async fn clear(job: Job, heads: Vec<Version>) -> Result<Vec<Version>> {
    let mut done = RunOutput::default();
    for head in heads {
        let (table, empty) = (head.table(), TableRead::new("blink", head.schema().clone()));
        done.take(job.outputs(Start::Resume).write(table, empty).await?, &job.progress.slots);
    }
    let (function, progress) = (job.node().name.clone(), job.progress);
    let commit = Commit { function, progress, drafts: done.drafts, run: None };
    job.engine.commit(commit, done.uncopied).await
}

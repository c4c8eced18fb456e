//! Compares each transformer's tables with a full run of its queries.

use std::sync::Arc;

use datafusion::{
    arrow::{
        array::{AsArray, RecordBatch},
        datatypes::Float64Type,
    },
    prelude::DataFrame,
};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use tablecast_core::{
    Batches, Error, Mode, Name, Result,
    internal::{Draft, Reference, View},
    store::{Kind, RowSet},
};

use super::{
    Verdict, Verdicts,
    rows::{judge, set_aside},
};
use crate::{
    Cycle, Engine,
    cycle::Scope,
    graph::{Node, NodeId},
    job::{Job, RunReason, TransformJob, incremental::plain_query},
    sql::{self, incremental::FullRun},
};

pub(super) async fn compare(engine: &Engine, id: NodeId) -> Result<Verdicts> {
    let node = &engine.graph.nodes[id];
    let mut job = engine.dry_job(id, RunReason::Look, &engine.view().await?).await?;
    if let Some(why) = rewind(&mut job, node).await? {
        let verdict = Verdict::Unchecked { why: why.to_owned() };
        return Ok(node.outputs.iter().map(|table| (table.clone(), verdict.clone())).collect());
    }
    let frames = TransformJob::new(&mut job).queries().await?.unwrap_or_default();
    let obstacles =
        frames.iter().map(|(table, frame)| obstacle(engine, table, frame)).collect_vec();
    let excuses =
        frames.iter().zip(&obstacles).map(|((table, _), it)| excuse(&job, table, it.as_ref()));
    let excuses = excuses.collect_vec();
    let fixed = frames.iter().zip(&excuses).filter(|(_, excuse)| excuse.is_none());
    let fixed = fixed.map(|(frame, _)| frame.clone()).collect();
    let drafts = TransformJob::new(&mut job).rehearse(fixed).await?;
    let mut found = Vec::new();
    for (((table, frame), obstacle), excuse) in frames.iter().zip(obstacles).zip(excuses) {
        if let Some(why) = excuse {
            found.push((table.clone(), Verdict::Unchecked { why }));
            continue;
        }
        let verdict = match drafts.iter().find(|draft| draft.table() == table) {
            Some(draft) => compare_table(&job.view, draft, frame).await?,
            None => Verdict::Equal,
        };
        let verdict = match (obstacle, verdict) {
            (
                Some(FullRun::Limit | FullRun::Unordered(_) | FullRun::WholeWindow),
                Verdict::Differs { .. },
            ) => Verdict::Unchecked {
                why: "it differs, but is never incremental and may depend on its rows' order"
                    .into(),
            },
            (_, verdict) => verdict,
        };
        found.push((table.clone(), verdict));
    }
    futures::future::join_all(drafts.into_iter().map(Draft::discard)).await;
    Ok(found)
}

/// Runs a transformer in full, unless one more run would give any of its tables more rows.
pub(super) async fn repair(engine: &Engine, id: NodeId) -> Result<Option<Cycle>> {
    let (graph, node) = (&engine.graph, &engine.graph.nodes[id]);
    let adds = |table: &Name| matches!(graph.options(table).kind, Some(Kind::Append | Kind::Ring));
    if node.reads_own_output() || node.outputs.iter().any(adds) {
        return Ok(None);
    }
    let below = graph.downstream([id].into()).into_iter();
    let mut scope: Scope = below.map(|id| (id, RunReason::Behind)).collect();
    scope.insert(id, RunReason::Repair(node.outputs.iter().cloned().collect()));
    engine.cycle(scope).await.map(Some)
}

/// What in a query keeps its table from ever being incremental.
fn obstacle(engine: &Engine, table: &Name, frame: &DataFrame) -> Option<FullRun> {
    match engine.sql.stages(frame, table) {
        Ok(stages) => stages.require_delta(&[]).err().filter(|_| !stages.ends_on_groups()),
        Err(obstacle) => Some(obstacle),
    }
}

/// Takes a job's inputs back to the versions that it last read, or says why no run of it now
/// could be expected to give its tables.
async fn rewind(job: &mut Job, node: &Node) -> Result<Option<&'static str>> {
    let progress = job.engine.store.progress(&node.name).await?;
    let heads = node.heads(&job.view).collect_vec();
    if heads.len() < node.outputs.len() || progress.definition != Some(node.definition.clone()) {
        return Ok(Some("it has yet to run as it is defined now"));
    }
    let newest = node.inputs.iter().filter(|input| input.reference == Reference::HEAD);
    for table in newest.filter_map(|it| it.tables.one()).filter(|it| !node.outputs.contains(it)) {
        let Some(seen) = progress.cursor(table) else { continue };
        let Some(seen) = job.view.find(table, seen.id).await? else {
            return Ok(Some("a version that it read is gone"));
        };
        job.view.advance([seen]);
    }
    Ok(None)
}

/// Why a full run now couldn't be expected to give a table's rows.
fn excuse(job: &Job, table: &Name, obstacle: Option<&FullRun>) -> Option<String> {
    let head = job.view.head(table)?;
    if let Some(FullRun::Varies(function)) = obstacle {
        Some(format!("the value of `{function}()` may differ at each run"))
    } else if head.kind() != Kind::Snapshot || plain_query(job.node(), table).is_err() {
        Some("its rows depend on earlier versions".into())
    } else {
        head.restores().map(|_| "it was rolled back".into())
    }
}

/// Sums of floats are compared to the 24 bits of a `real`, if they differ in the 53 of a `double`.
async fn compare_table(view: &View, draft: &Draft, frame: &DataFrame) -> Result<Verdict> {
    let (computed, stored) = (&draft.rows(), &view.rows(view.require(draft.table())?).await?);
    if computed.schema() != stored.schema() {
        return Ok(Verdict::Unchecked { why: "a run would change its columns".into() });
    }
    let exact = judge(view, computed, stored, Mode::Mirror).await?;
    let columns = frame.schema().fields().iter().zip(sql::rounded_columns(frame)?);
    let rounded = columns.filter(|(_, is_rounded)| *is_rounded);
    let places = rounded.filter_map(|(it, _)| stored.schema().index_of(it.name())).collect_vec();
    if places.is_empty() || matches!(exact, Verdict::Equal) {
        return Ok(exact);
    }
    let coarsely = coarse(computed, places.clone());
    let aside = set_aside(view, draft.table().bare(), computed.schema(), coarsely).await?;
    let mismatch = view.compare(&aside.rows(), coarse(stored, places)).await;
    aside.discard().await;
    let mismatch = mismatch?;
    Ok(if mismatch.missing.count() + mismatch.extra.len() == 0 { Verdict::Equal } else { exact })
}

fn coarse(rows: &RowSet, places: Vec<usize>) -> Batches {
    let round = move |batch: RecordBatch| {
        let (schema, mut columns, _) = batch.into_parts();
        for &at in &places {
            if let Some(floats) = columns[at].as_primitive_opt::<Float64Type>() {
                columns[at] = Arc::new(floats.unary::<_, Float64Type>(|it| f64::from(it as f32)));
            }
        }
        std::future::ready(RecordBatch::try_new(schema, columns).map_err(Error::from))
    };
    rows.stream().and_then(round).boxed()
}

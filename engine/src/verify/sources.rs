//! Compares each published table with what a read of its whole source would make it.

use std::collections::BTreeMap;

use futures::StreamExt;
use itertools::Itertools;
use tablecast_core::{
    Batches, Column, Mode, Name, Result, Schema,
    arrow::array::{RecordBatch, new_null_array},
    cast,
    internal::{Draft, Reference, View},
    store::{Kind, RowSet, Version},
};

use super::{Verdict, Verdicts, rows::judge_stream};
use crate::{
    Cycle, Engine, Selection,
    function::{Publishing, Work},
    graph::{Graph, NodeId},
    job::{PublishJob, RunReason},
};

pub(super) async fn compare(
    engine: &Engine,
    id: NodeId,
    publishing: &Publishing,
) -> Result<Verdicts> {
    let (node, view) = (&engine.graph.nodes[id], engine.view().await?);
    let mut job = engine.dry_job(id, RunReason::Full, &view).await?;
    let (drafts, vanished) = PublishJob::new(&mut job, publishing).read_whole().await?;
    // A table that the read would leave as it is gets no draft.
    let verdict = |head: &Version| match head.kind() {
        kind @ (Kind::Ring | Kind::Blink) => {
            Verdict::Unchecked { why: format!("a `{kind}` table keeps only its latest rows") }
        }
        _ if vanished.contains(head.table()) => {
            Verdict::Unchecked { why: "the source no longer has it".into() }
        }
        _ if !head.is_stored() => Verdict::Unchecked { why: "it isn't stored".into() },
        _ => Verdict::Equal,
    };
    let mut found: BTreeMap<_, _> =
        node.heads(&view).map(|head| (head.table().clone(), verdict(head))).collect();
    for quarantine in node.quarantines.iter().filter(|_| node.log().is_some()) {
        let why = "it has the rows that were turned away since their table was last read whole";
        found.insert(quarantine.clone(), Verdict::Unchecked { why: why.into() });
    }
    let mut outcome = Ok(());
    for draft in drafts {
        let table = draft.table().clone();
        if outcome.is_ok() && !matches!(found.get(&table), Some(Verdict::Unchecked { .. })) {
            let verdict = compare_table(&view, &draft).await.map_err(|it| it.table(&table));
            outcome = verdict.map(|verdict| drop(found.insert(table, verdict)));
        }
        draft.discard().await;
    }
    outcome.map(|()| found.into_iter().collect())
}

/// Runs a publisher from the start, unless an `append` table would lose rows or has passed them on.
pub(super) async fn repair(
    engine: &Engine,
    id: NodeId,
    publishing: &Publishing,
    found: &[(Name, Verdict)],
) -> Result<Option<Cycle>> {
    let (node, view) = (&engine.graph.nodes[id], engine.view().await?);
    let would_harm = |(table, verdict): &(Name, Verdict)| match verdict {
        Verdict::Differs { extra, .. } => {
            view.head(table).is_some_and(|it| it.kind() == Kind::Append)
                && (*extra > 0 || passes_on_additions(&engine.graph, table))
        }
        _ => false,
    };
    if found.iter().any(would_harm) {
        return Ok(None);
    }
    // Starting over would get past what a run refuses, such as a hidden column under a new name.
    let mut job = engine.dry_job(id, RunReason::Asked, &view).await?;
    let offers = PublishJob::new(&mut job, publishing).offers().await;
    offers.map_err(|error| engine.explain(node, error))?;
    drop(job);
    engine.run(Selection::of([node.name.to_string()]).full(true)).await.map(Some)
}

/// Whether a function takes only the rows that a table gains, and so can't follow a rewrite.
fn passes_on_additions(graph: &Graph, table: &Name) -> bool {
    graph.nodes.iter().any(|node| {
        let appends = matches!(&node.work, Work::Deliver(it) if it.mode == Mode::Append);
        let mut inputs = node.inputs.iter().filter(|it| it.tables.contains(table));
        inputs.any(|input| appends || matches!(input.reference, Reference::New))
    })
}

/// The store is the copy here, so a row that only the source has is missing.
async fn compare_table(view: &View, draft: &Draft) -> Result<Verdict> {
    let source = draft.rows();
    let stored = match view.head(draft.table()) {
        Some(head) => with_columns(&view.rows(head).await?, source.schema().clone()),
        None => futures::stream::empty().boxed(),
    };
    judge_stream(view, &source, draft.table().bare(), stored, Mode::Mirror).await
}

/// Stored rows as these columns. One that they lack is NULL.
fn with_columns(rows: &RowSet, columns: Schema) -> Batches {
    let stored = rows.schema().clone();
    let convert = move |batch: Result<RecordBatch>| -> Result<RecordBatch> {
        let batch = batch?;
        let values = |column: &Column| match stored.index_of(column.name()) {
            Some(at) => cast(batch.column(at), stored.columns()[at].ty(), column.ty())
                .map_err(|error| error.column(column.name())),
            None => Ok(new_null_array(&column.ty().arrow(), batch.num_rows())),
        };
        Ok(RecordBatch::try_new(
            columns.arrow(),
            columns.columns().iter().map(values).try_collect()?,
        )?)
    };
    rows.stream().map(convert).boxed()
}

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

use super::{Verdict, Verified, judge_copy};
use crate::{
    Engine, Selection,
    function::{Publishing, Work},
    graph::NodeId,
    job::{PublishJob, RunReason},
};

impl Engine {
    /// Reads the sources of the selected publishers whole, and compares them with their tables.
    /// With `repair`, a publisher that differs runs from the start, with all that is downstream of
    /// it, unless an `append` table would lose rows by that, or has passed them on.
    pub async fn verify_sources(
        &self,
        selection: Selection,
        repair: bool,
    ) -> Result<Vec<Verified>> {
        let mut all = Vec::new();
        for id in self.select(&selection)?.into_keys() {
            let node = &self.graph.nodes[id];
            let Work::Publish(publishing) = &node.work else { continue };
            let check = async || {
                self.compare_source(id, publishing).await.map_err(|it| self.explain(node, it))
            };
            let mut found = check().await?;
            let differs = |verdict: &Verdict| matches!(verdict, Verdict::Differs { .. });
            let view = self.view().await?;
            let would_harm = |(table, verdict): (&Name, &Verdict)| match verdict {
                Verdict::Differs { extra, .. } => {
                    view.head(table).is_some_and(|it| it.kind() == Kind::Append)
                        && (*extra > 0 || self.passes_on_additions(table))
                }
                _ => false,
            };
            if repair && found.values().any(differs) && !found.iter().any(would_harm) {
                let from_the_start = Selection::of([node.name.to_string()]).full(true);
                if let Some(error) = self.run(from_the_start).await?.errors().next() {
                    return Err(error.clone());
                }
                let now = check().await?;
                for (table, verdict) in &mut found {
                    if let Verdict::Differs { repaired, .. } = verdict {
                        *repaired = !now.get(table).is_some_and(differs);
                    }
                }
            }
            let function = &node.name;
            let verified =
                |(table, verdict)| Verified { function: function.clone(), table, verdict };
            all.extend(found.into_iter().map(verified));
        }
        Ok(all)
    }

    /// Whether a function takes only the rows that a table gains, and so can't follow a rewrite.
    fn passes_on_additions(&self, table: &Name) -> bool {
        self.graph.nodes.iter().any(|node| {
            let appends = matches!(&node.work, Work::Deliver(it) if it.mode == Mode::Append);
            let mut inputs = node.inputs.iter().filter(|it| it.tables.contains(table));
            inputs.any(|input| appends || matches!(input.reference, Reference::New))
        })
    }

    async fn compare_source(
        &self,
        id: NodeId,
        publishing: &Publishing,
    ) -> Result<BTreeMap<Name, Verdict>> {
        let node = &self.graph.nodes[id];
        let _hold = self.hold([&node.name].into()).await?;
        let view = self.view().await?;
        let mut job = self.dry_job(id, RunReason::Full, &view).await?;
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
                let verdict = compare(&view, &draft).await.map_err(|it| it.table(&table));
                outcome = verdict.map(|verdict| drop(found.insert(table, verdict)));
            }
            draft.discard().await;
        }
        outcome.map(|()| found)
    }
}

/// The store is the copy here, so a row that only the source has is missing.
async fn compare(view: &View, draft: &Draft) -> Result<Verdict> {
    let source = draft.rows();
    let stored = match view.head(draft.table()) {
        Some(head) => with_columns(&view.rows(head).await?, source.schema())?,
        None => futures::stream::empty().boxed(),
    };
    judge_copy(view, &source, (draft.table().bare().into(), stored), Mode::Mirror).await
}

/// Stored rows as these columns. One that they lack is NULL.
fn with_columns(rows: &RowSet, columns: &Schema) -> Result<Batches> {
    let stored = rows.schema().clone();
    let columns = Schema::new(columns.columns().iter().map(|it| it.clone().with_nullable(true)))?;
    let convert = move |batch: Result<RecordBatch>| {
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
    Ok(rows.stream().map(convert).boxed())
}

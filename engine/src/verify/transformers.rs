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
    Batches, Error, Mode, Name, Result, TableRead,
    internal::{Draft, Reference, TableWriter, View},
    store::{Kind, RowSet},
};

use super::{Verdict, Verified, judge};
use crate::{
    Engine, Role, Selection,
    graph::{Node, NodeId, Program},
    job::{Job, RunReason, TransformJob, incremental::plain_query},
    sql::{self, incremental::FullRun},
};

impl Engine {
    /// Computes the selected SQL transformers in full, on the versions that they last read, and
    /// compares their tables with that. With `repair`, one that differs runs in full, with all
    /// that is downstream of it, unless that would add rows to another of its tables.
    pub async fn verify_transformers(
        &self,
        selection: Selection,
        repair: bool,
    ) -> Result<Vec<Verified>> {
        let differs = |(_, verdict): &(Name, Verdict)| matches!(verdict, Verdict::Differs { .. });
        let mut all = Vec::new();
        for id in self.select(&selection)?.into_keys() {
            let node = &self.graph.nodes[id];
            if node.role != Role::Transformer || !matches!(node.program, Some(Program::Sql(_))) {
                continue;
            }
            let check = async || self.recompute(id).await.map_err(|it| self.explain(node, it));
            let mut found = check().await?;
            if repair && found.iter().any(differs) && !self.piles_up(node) {
                let below = self.graph.downstream([id].into()).into_iter();
                let repair = (id, RunReason::Repair(node.outputs.iter().cloned().collect()));
                let scope = below.map(|id| (id, RunReason::Behind)).chain([repair]).collect();
                if let Some(error) = self.cycle(scope).await?.errors().next() {
                    return Err(error.clone());
                }
                for ((_, verdict), now) in found.iter_mut().zip(check().await?) {
                    if let Verdict::Differs { repaired, .. } = verdict {
                        *repaired = !differs(&now);
                    }
                }
            }
            let verified =
                |(table, verdict)| Verified { function: node.name.clone(), table, verdict };
            all.extend(found.into_iter().map(verified));
        }
        Ok(all)
    }

    async fn recompute(&self, id: NodeId) -> Result<Vec<(Name, Verdict)>> {
        let node = &self.graph.nodes[id];
        let unchecked = |why: &str| {
            let verdict = Verdict::Unchecked { why: why.to_owned() };
            Ok(node.outputs.iter().map(|table| (table.clone(), verdict.clone())).collect())
        };
        let _hold = self.hold([&node.name].into()).await?;
        let mut job = self.dry_job(id, RunReason::Look, &self.view().await?).await?;
        if let Some(why) = self.rewind(&mut job, node).await? {
            return unchecked(why);
        }
        let frames = TransformJob::new(&mut job).queries().await?.unwrap_or_default();
        let obstacles =
            frames.iter().map(|(table, frame)| self.obstacle(table, frame)).collect_vec();
        let excuses =
            frames.iter().zip(&obstacles).map(|((table, _), it)| excuse(&job, table, it.as_ref()));
        let excuses = excuses.collect_vec();
        let fixed = frames.iter().zip(&excuses).filter(|(_, excuse)| excuse.is_none());
        let fixed = fixed.map(|(frame, _)| frame.clone()).collect();
        let drafts = TransformJob::new(&mut job).rehearse(fixed).await?;
        let mut found = Vec::new();
        for ((table, frame), obstacle, excuse) in itertools::izip!(&frames, obstacles, excuses) {
            if let Some(why) = excuse {
                found.push((table.clone(), Verdict::Unchecked { why }));
                continue;
            }
            let verdict = match drafts.iter().find(|draft| draft.table() == table) {
                Some(draft) => compare(&job.view, draft, frame).await?,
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

    /// Whether one more run of a function would give any of its tables more rows.
    fn piles_up(&self, node: &Node) -> bool {
        let adds =
            |table| matches!(self.graph.options(table).kind, Some(Kind::Append | Kind::Ring));
        node.reads_own_output() || node.outputs.iter().any(adds)
    }

    /// What in a query keeps its table from ever being incremental.
    fn obstacle(&self, table: &Name, frame: &DataFrame) -> Option<FullRun> {
        match self.sql.stages(frame, table) {
            Ok(stages) => stages.require_delta(&[]).err().filter(|_| !stages.ends_on_groups()),
            Err(obstacle) => Some(obstacle),
        }
    }

    /// Takes a job's inputs back to the versions that it last read, or says why no run of it now
    /// could be expected to give its tables.
    async fn rewind(&self, job: &mut Job, node: &Node) -> Result<Option<&'static str>> {
        let progress = self.store.progress(&node.name).await?;
        let heads = node.heads(&job.view).collect_vec();
        if heads.len() < node.outputs.len() || progress.definition != Some(node.definition.clone())
        {
            return Ok(Some("it has yet to run as it is defined now"));
        }
        let newest = node.inputs.iter().filter(|input| input.reference == Reference::HEAD);
        for table in newest.filter_map(|it| it.tables.one()).filter(|it| !node.outputs.contains(it))
        {
            let Some(seen) = progress.cursor(table) else { continue };
            let Some(seen) = job.view.find(table, seen.id).await? else {
                return Ok(Some("a version that it read is gone"));
            };
            job.view.advance([seen]);
        }
        Ok(None)
    }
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
async fn compare(view: &View, draft: &Draft, frame: &DataFrame) -> Result<Verdict> {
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
    let read =
        TableRead::new("", computed.schema().clone()).with_rows(coarse(computed, places.clone()));
    let aside = TableWriter::scratch(view).write(read).await?.draft;
    let aside = aside.ok_or_else(|| Error::bug("rows that were set aside are missing"))?;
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

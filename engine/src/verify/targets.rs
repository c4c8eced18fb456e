//! Compares each of a subscriber's targets with its table.

use tablecast_core::{Mode, Name, Result, TableDelivery, internal::View, store::Kind};

use super::{Verdict, Verdicts, rows::judge_stream};
use crate::{
    Cycle, Engine,
    function::Delivering,
    graph::NodeId,
    job::{DeliverJob, PendingTable, RunReason},
};

pub(super) async fn compare(
    engine: &Engine,
    id: NodeId,
    delivering: &Delivering,
) -> Result<Verdicts> {
    let mut job = engine.dry_job(id, RunReason::Look, &engine.view().await?).await?;
    let mut found = Verdicts::new();
    for pending in DeliverJob::new(&mut job, delivering).pending().await? {
        let table = pending.table().clone();
        let verdict = compare_target(&job.view, delivering, pending).await;
        found.push((table.clone(), verdict.map_err(|error| error.table(&table))?));
    }
    Ok(found)
}

/// Sends the tables that differ again, unless that would add their rows a second time.
pub(super) async fn repair(
    engine: &Engine,
    id: NodeId,
    delivering: &Delivering,
    found: &[(Name, Verdict)],
) -> Result<Option<Cycle>> {
    if delivering.mode == Mode::Append {
        return Ok(None);
    }
    let differing = found.iter().filter(|(_, verdict)| verdict.differs());
    let reason = RunReason::Repair(differing.map(|(table, _)| table.clone()).collect());
    engine.cycle([(id, reason)].into()).await.map(Some)
}

async fn compare_target(
    view: &View,
    delivering: &Delivering,
    pending: PendingTable,
) -> Result<Verdict> {
    let PendingTable { version, name, held, .. } = pending;
    if delivering.mode == Mode::Append && version.kind() != Kind::Append {
        let why = format!("it holds the rows of many versions of a `{}` table", version.kind());
        return Ok(Verdict::Unchecked { why });
    }
    let rows = view.rows(&version).await?;
    let table = TableDelivery::new(version.table().clone(), version.schema().clone(), rows.rows())
        .with_name(&name)
        .with_version(version.id(), version.number(), version.time())
        .with_held(held);
    let Some(batches) = delivering.destination.read_back(&table, delivering.mode).await? else {
        return Ok(Verdict::Unchecked { why: "the destination can't read its rows back".into() });
    };
    judge_stream(view, &rows, &name, batches, delivering.mode).await
}

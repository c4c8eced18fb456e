//! Compares each target with the store, value by value, and mends those that differ.

mod sources;
mod transformers;

use std::collections::BTreeSet;

use futures::TryStreamExt;
use itertools::Itertools;
use tablecast_core::{
    Batches, Cells, Mode, Name, Result, Schema, TableDelivery, TableRead,
    internal::{TableWriter, View},
    store::{Kind, RowSet},
};

use crate::{
    Engine, Selection,
    function::{Delivering, Work},
    job::{DeliverJob, PendingTable, RunReason},
};

/// How many keys of each sort of difference are shown.
const SHOWN: u64 = 3;

/// How one target compares with its table, or one table with its source or its query.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Verified {
    /// The subscriber, the publisher or the transformer.
    pub function: Name,
    /// The table.
    pub table: Name,
    /// What was found.
    pub verdict: Verdict,
}

/// What a comparison found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Verdict {
    /// Every value is the same.
    Equal,
    /// Some rows aren't.
    #[non_exhaustive]
    Differs {
        /// Rows that the target lacks.
        missing: u64,
        /// Rows whose key it has, with other values.
        different: u64,
        /// Rows that it has and shouldn't.
        extra: u64,
        /// The first few of each, such as `missing: id = 7`. With no key, the whole row.
        keys: Vec<String>,
        /// Whether the target has been mended, and then found equal.
        repaired: bool,
    },
    /// They can't be compared.
    #[non_exhaustive]
    Unchecked {
        /// The reason.
        why: String,
    },
}

impl Engine {
    /// Compares the targets of the selected subscribers with their tables' newest versions. With
    /// `repair`, those that differ are sent again whole, except in the mode `append`.
    pub async fn verify(&self, selection: Selection, repair: bool) -> Result<Vec<Verified>> {
        let mut all = Vec::new();
        for id in self.select(&selection)?.into_keys() {
            let node = &self.graph.nodes[id];
            let Work::Deliver(delivering) = &node.work else { continue };
            let check = async || {
                // No delivery may land between taking the view and reading the target.
                let _hold = self.hold([&node.name].into()).await?;
                let mut job = self.dry_job(id, RunReason::Look, &self.view().await?).await?;
                let mut found = Vec::new();
                for pending in DeliverJob::new(&mut job, delivering).pending().await? {
                    let table = pending.version.table().clone();
                    let verdict = compare(&job.view, delivering, pending)
                        .await
                        .map_err(|it| it.table(&table))?;
                    found.push(Verified { function: node.name.clone(), table, verdict });
                }
                Ok::<_, tablecast_core::Error>(found)
            };
            let differing = |found: &[Verified]| -> BTreeSet<Name> {
                let differs =
                    found.iter().filter(|it| matches!(it.verdict, Verdict::Differs { .. }));
                differs.map(|it| it.table.clone()).collect()
            };
            let mut found = check().await.map_err(|error| error.function(&node.name))?;
            let broken = differing(&found);
            if repair && !broken.is_empty() && delivering.mode != Mode::Append {
                if let Some(error) =
                    self.cycle([(id, RunReason::Repair(broken))].into()).await?.errors().next()
                {
                    return Err(error.clone());
                }
                let still_broken = differing(&check().await?);
                for Verified { table, verdict, .. } in &mut found {
                    if let Verdict::Differs { repaired, .. } = verdict {
                        *repaired = !still_broken.contains(table);
                    }
                }
            }
            all.extend(found);
        }
        Ok(all)
    }
}

async fn compare(view: &View, delivering: &Delivering, pending: PendingTable) -> Result<Verdict> {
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
    judge_copy(view, &rows, (name, batches), delivering.mode).await
}

/// Compares rows with a named copy of them.
async fn judge_copy(
    view: &View,
    rows: &RowSet,
    (name, batches): (String, Batches),
    mode: Mode,
) -> Result<Verdict> {
    // The copy is kept aside, since the rows to show are only known once all have been seen.
    let nullable =
        Schema::new(rows.schema().columns().iter().map(|it| it.clone().with_nullable(true)))?;
    let aside = TableWriter::scratch(view)
        .write(TableRead::new(name, nullable).with_rows(batches))
        .await?
        .draft;
    let aside =
        aside.ok_or_else(|| tablecast_core::Error::bug("rows that were set aside are missing"))?;
    let verdict = judge(view, rows, &aside.rows(), mode).await;
    aside.discard().await;
    verdict
}

async fn judge(view: &View, rows: &RowSet, copy: &RowSet, mode: Mode) -> Result<Verdict> {
    let mut mismatch = view.compare(rows, copy.stream()).await?;
    if mode == Mode::Upsert {
        mismatch.extra.clear();
    }
    let (missing, different, extra) =
        (mismatch.missing.count(), mismatch.different.count(), mismatch.extra.len());
    if missing + different + extra == 0 {
        return Ok(Verdict::Equal);
    }
    let extras =
        mismatch.extra.iter().take(SHOWN as usize).map(|place| ("extra", copy.page(place, 1)));
    let samples = [
        ("missing", mismatch.missing.page(0, SHOWN)),
        ("different", mismatch.different.page(0, SHOWN)),
    ];
    let schema = rows.schema();
    let shown = if schema.key().is_empty() {
        (0..schema.columns().len()).collect()
    } else {
        schema.key_indices()
    };
    let columns = schema.select(&shown);
    let mut keys = Vec::new();
    for (how, sample) in samples.into_iter().chain(extras).collect_vec() {
        for batch in sample.scan(shown.clone()).try_collect::<Vec<_>>().await? {
            let cells = Cells::of(&batch, &columns)?;
            keys.extend((0..batch.num_rows()).map(|row| {
                let values = columns.columns().iter().zip(&cells).map(|(column, cells)| {
                    format!(
                        "{} = {:.80}",
                        column.name(),
                        cells.get(row).as_deref().unwrap_or("NULL")
                    )
                });
                format!("{how}: {}", values.format(", "))
            }));
        }
    }
    Ok(Verdict::Differs { missing, different, extra, keys, repaired: false })
}

//! Compares some rows with a copy of them, value by value.

use futures::TryStreamExt;
use itertools::Itertools;
use tablecast_core::{
    Batches, Cells, Error, Mode, Result, Schema, TableRead,
    internal::{Draft, TableWriter, View},
    store::RowSet,
};

use super::Verdict;

/// How many keys of each sort of difference are shown.
const SHOWN: u64 = 3;

/// Writes rows to files that no table has. Its errors are said to be of the table `name`.
pub(super) async fn set_aside(
    view: &View,
    name: &str,
    columns: &Schema,
    batches: Batches,
) -> Result<Draft> {
    let nullable = Schema::new(columns.columns().iter().map(|it| it.clone().with_nullable(true)))?;
    let read = TableRead::new(name, nullable).with_rows(batches);
    let staged = TableWriter::scratch(view).write(read).await?;
    staged.draft.ok_or_else(|| Error::bug("rows that were set aside are missing"))
}

/// As [`judge`], of a copy that can only be read once.
pub(super) async fn judge_stream(
    view: &View,
    rows: &RowSet,
    name: &str,
    copy: Batches,
    mode: Mode,
) -> Result<Verdict> {
    // The rows to show are only known once all have been seen.
    let aside = set_aside(view, name, rows.schema(), copy).await?;
    let verdict = judge(view, rows, &aside.rows(), mode).await;
    aside.discard().await;
    verdict
}

/// How a copy that was written in this mode differs from its rows.
pub(super) async fn judge(
    view: &View,
    rows: &RowSet,
    copy: &RowSet,
    mode: Mode,
) -> Result<Verdict> {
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

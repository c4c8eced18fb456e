//! Compares what the server did to a target with what was sent, and says where they differ.

use tablecast_core::{Delivery, Mode, Result};

use super::{
    Database,
    queries::count,
    ready_target::ReadyTarget,
    write::{Gone, Write},
};

/// The server's counts for one target. One that it gives only for several tables together is `None`.
#[derive(Debug, Default)]
pub(super) struct Counts {
    pub inserted: Option<u64>,
    pub updated: Option<u64>,
    pub deleted: Option<u64>,
    /// The rows that a rewrite should have deleted, and didn't.
    pub outlived: u64,
}

/// What is to be said of one target once the delivery has been committed.
#[derive(Debug, Default)]
pub(super) struct Report {
    notices: Vec<String>,
    skipped: u64,
}

impl Report {
    pub fn tell(self, delivery: &Delivery) {
        self.notices.into_iter().for_each(|notice| delivery.notices().say(notice));
        delivery.count_skipped(self.skipped);
    }
}

/// Called when all the target's rows have been written.
pub(super) async fn compare(
    database: &mut impl Database,
    target: &ReadyTarget<'_>,
    counts: &Counts,
    mode: Mode,
) -> Result<Report> {
    let (name, mut report) = (target.plan.target.unquoted(), Report::default());
    let (sent, lacking, outlived) = match &target.plan.write {
        Write::Add(rows) | Write::Rewrite(rows) => {
            let lacking = match target.sql.key.is_empty() {
                true => rows.count().saturating_sub(counts.inserted.unwrap_or(u64::MAX)),
                false => count(database, target.sql.count_lacking(false)).await?,
            };
            (rows.count(), lacking, counts.outlived)
        }
        Write::Merge(keyed) | Write::History(keyed) => {
            let sent = keyed.present.iter().map(|(_, rows)| rows.count()).sum();
            // A count can't tell a row that needed no update from one whose update was dropped.
            let (sql, is_history) = (&target.sql, mode == Mode::History);
            match target.table.has_triggers {
                true => {
                    let lacking = count(database, sql.count_lacking(is_history)).await?;
                    (sent, lacking, count(database, sql.count_doomed(is_history)).await?)
                }
                false => (sent, 0, 0),
            }
        }
    };
    if lacking > 0 {
        report.notices.push(format!(
            "`{name}` has only {} of {sent} row(s) as they were sent: \
             a trigger or a rule dropped or changed the rest",
            sent - lacking
        ));
    }
    if outlived > 0 {
        report
            .notices
            .push(format!("a trigger or a rule of `{name}` kept {outlived} deleted row(s)"));
    }
    let written = counts.inserted.unwrap_or(0) + counts.updated.unwrap_or(0);
    report.skipped = lacking.min(sent.saturating_sub(written));
    if report.notices.is_empty() {
        report.notices.extend(foreign_writes(target, counts, mode));
    } else if !matches!(target.plan.write, Write::Rewrite(_)) {
        report.skipped += outlived;
    }
    Ok(report)
}

/// Says so if a target didn't have the keys that the last delivery left in it.
fn foreign_writes(target: &ReadyTarget, counts: &Counts, mode: Mode) -> Option<String> {
    let Write::Merge(keyed) = &target.plan.write else { return None };
    let (sent, inserted) = (keyed.changes?, counts.inserted.unwrap_or(keyed.changes?.inserted));
    let deleted = match keyed.gone {
        Gone::Listed(_) => counts.deleted.unwrap_or(sent.deleted),
        _ => sent.deleted,
    };
    // An upsert keeps a deleted key, which may come again. So does a row that is still referenced.
    let is_expected = inserted == sent.inserted && deleted == sent.deleted
        || mode == Mode::Upsert && inserted < sent.inserted
        || target.has_respellable_key() && !target.table.referenced_by.is_empty();
    (!is_expected).then(|| {
        format!(
            "the server inserted {inserted} and deleted {deleted} row(s) of `{}`, where {} and {} \
             were sent: something else writes to it, and `verify` shows what differs",
            target.plan.target.unquoted(),
            sent.inserted,
            sent.deleted,
        )
    })
}

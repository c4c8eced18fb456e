//! Keeps a target's sequences ahead of its rows, or says that they aren't.

use futures::TryStreamExt;
use itertools::Itertools;
use tablecast_core::{Cells, ColumnType, Notices, Result};

use super::{
    Database, Filling, Sequence, conversion::Mapping, copying::editor, queries::find,
    ready_target::ReadyTarget, write::Write,
};

/// Called when all the rows have been written. It only looks, unless it `advances`.
pub(super) async fn review(
    database: &mut impl Database,
    targets: &[ReadyTarget<'_>],
    advances: bool,
    notices: &Notices,
) -> Result<()> {
    let may_count = |Mapping { to, .. }: &Mapping| {
        let ty = to.column.ty();
        let is_number = ty.integer_range().is_some() || matches!(ty, ColumnType::Decimal { .. });
        is_number && to.filling != Filling::Null
    };
    // A new target was described before it got its identity.
    let counting = targets.iter().filter(|target| {
        advances && target.plan.found.is_none() || target.conversion.columns.iter().any(may_count)
    });
    let tables = counting.map(|target| target.plan.target.clone()).unique().collect_vec();
    let Some(catalog) = database.editor().filter(|_| !tables.is_empty()) else { return Ok(()) };
    for sequence in catalog.sequences(&tables).await? {
        let (name, column) = (sequence.name.unquoted(), &sequence.column);
        let rows = format!("the rows of `{}`", sequence.table.unquoted());
        let Some(next) = sequence.next else {
            if advances {
                notices.say(format!("this user can't read `{name}`, which may be behind {rows}"));
            }
            continue;
        };
        let mut highest = None;
        for target in targets.iter().filter(|target| target.plan.target == sequence.table) {
            highest = highest.max(highest_value(database, target, &sequence).await?);
        }
        let Some(highest) = highest.filter(|highest| *highest >= next) else { continue };
        let remedy = match sequence.limit {
            _ if !advances => "`copy_schema = true` keeps it ahead, from the next rows on",
            None => "grant this user `update` on it",
            Some(limit) if limit < highest => "raise its `maxvalue`",
            Some(_) => {
                editor(database)?.advance(&sequence, highest).await?;
                continue;
            }
        };
        notices.say(format!(
            "the sequence `{name}` is behind {rows}, so an insert with no `{column}` may repeat a \
             value: {remedy}"
        ));
    }
    Ok(())
}

/// The highest value that a delivery has written to a sequence's column, or else a higher one of
/// the target's. Finding it costs no more than the delivery did.
async fn highest_value(
    database: &mut impl Database,
    target: &ReadyTarget<'_>,
    sequence: &Sequence,
) -> Result<Option<i128>> {
    let mut mappings = target.conversion.columns.iter();
    let Some(mapping) = mappings.find(|it| it.to.column.name() == sequence.column) else {
        return Ok(None);
    };
    let sent = match &target.plan.write {
        _ if sequence.is_indexed || target.plan.found.is_none() => {
            let (sql, dialect) = (&target.sql, target.sql.dialect);
            let max = dialect.text(&format!("max({})", dialect.quoting().quote(&sequence.column)));
            let highest = find(database, Some(format!("select {max} from {}", sql.rows))).await?;
            return Ok(highest.as_deref().and_then(whole_part));
        }
        Write::Add(rows) | Write::Rewrite(rows) => vec![*rows],
        Write::Merge(keyed) | Write::History(keyed) => {
            keyed.present.iter().map(|it| it.1).collect()
        }
    };
    let mut highest = None;
    for rows in sent {
        let mut batches = rows.stream();
        while let Some(batch) = batches.try_next().await? {
            let cells = Cells::new(batch.column(mapping.index), mapping.from.ty())?;
            let values = (0..batch.num_rows()).filter_map(|row| whole_part(&cells.get(row)?));
            highest = highest.max(values.max());
        }
    }
    Ok(highest)
}

fn whole_part(number: &str) -> Option<i128> {
    number.split('.').next()?.parse().ok()
}

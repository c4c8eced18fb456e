//! Refuses keys that the table tells apart and the target doesn't.
//!
//! That happens in two ways. The target may compare loosely, as `citext` does `ab` and `AB`: then a
//! staged key equals a row's key that isn't identical to it. Or two keys may become one value, as
//! `7` and `007` do in an integer: then nothing shows but that a new key meets a row. Someone else may
//! have written that row, so all the table's keys are staged to see whether two are the same.

use std::collections::HashMap;

use futures::TryStreamExt;
use itertools::Itertools;
use tablecast_core::{Cells, ColumnType, Error, Result, Rows};

use super::{
    Database,
    conversion::{Conversion, Mapping},
    queries::{count, find},
    ready_target::ReadyTarget,
    staging::fill,
    statements::{Rivals, Statements},
    write::Write,
};
use crate::TableName;

const HINT: &str =
    "remove one of them, or give the target's key a type or collation that tells them apart";

/// The key's columns that the target may compare more loosely than the table does.
fn loose<'a>(target: &'a ReadyTarget, keys: &'a Conversion) -> impl Iterator<Item = &'a Mapping> {
    keys.columns.iter().filter(|Mapping { from, to, .. }| {
        let is_its_own_type =
            *from.ty() == ColumnType::Opaque && from.native() == to.column.native();
        target.table.loose_columns.iter().any(|it| it == to.column.name())
            && from.ty().is_textual()
            && !from.has_many_spellings()
            && !is_its_own_type
    })
}

/// Whether the target may take two of these keys for one.
pub(super) fn may_fuse(target: &ReadyTarget, keys: &Conversion) -> bool {
    loose(target, keys).next().is_some() || keys.may_merge()
}

/// Checks the keys that `sql` has staged. `spare` names a staging table that may be created.
pub(super) async fn check(
    database: &mut impl Database,
    target: &ReadyTarget<'_>,
    (sql, keys): (&Statements, &Conversion),
    spare: &TableName,
) -> Result<()> {
    let (all, quoting) = (target.plan.table.rows(), sql.dialect.quoting());
    // A version's changes have each key once, and no target takes two whole numbers for one.
    let is_exact =
        |it: &Mapping| it.from.ty() == it.to.column.ty() && it.from.ty().integer_range().is_some();
    if matches!(&target.plan.write, Write::Merge(it) if it.changes.is_some())
        && keys.columns.iter().all(is_exact)
    {
        return Ok(());
    }
    refuse_repeats(database, target, sql.clone(), keys).await?;
    if !may_fuse(target, keys) || matches!(target.plan.write, Write::Rewrite(_)) {
        return Ok(());
    }
    let texts = loose(target, keys).map(|it| quoting.quote(it.to.column.name())).collect_vec();
    let rivals = match target.plan.write {
        Write::History(_) => Rivals::Current,
        _ if target.table.referenced_by.is_empty() => Rivals::Staying,
        _ => Rivals::All,
    };
    if let Some(values) = find(database, sql.find_fused_key(&texts, rivals)).await? {
        return Err(fused(&values));
    }
    let expected = match &target.plan.write {
        Write::Merge(keyed) | Write::History(keyed) => keyed.changes.map(|it| it.updated),
        _ => Some(0),
    };
    let Some(expected) = expected.filter(|_| keys.may_merge()) else { return Ok(()) };
    if count(database, sql.count_met(rivals)).await? <= expected {
        return Ok(());
    }
    let keys = keys.uncounted();
    fill(database, spare, sql, &keys, &[("", all)]).await?;
    let sql = Statements { staging: Some(spare.quoted(quoting)), ..sql.clone() };
    refuse_repeats(database, target, sql, &keys).await
}

fn fused(keys: &str) -> Error {
    Error::data(format!("the target takes two keys for one: {keys}")).hint(HINT)
}

async fn refuse_repeats(
    database: &mut impl Database,
    target: &ReadyTarget<'_>,
    mut sql: Statements,
    keys: &Conversion,
) -> Result<()> {
    if loose(target, keys).next().is_some() {
        let key = sql.key.join(", ");
        sql.staging = sql.staging.map(|it| sql.dialect.collated_as(&it, &sql.target, &key));
    }
    let Some(values) = find(database, sql.find_repeated_key()).await? else { return Ok(()) };
    let both = match converted_alike(&keys.uncounted(), target.plan.table.rows()).await? {
        Some(both) => Some(both),
        None => find(database, sql.find_both_spellings()).await?,
    };
    let key = keys.names().join(", ");
    let mut message =
        format!("two rows have the key ({key}) = ({values}), as the target compares keys");
    message
        .extend(both.filter(|it| *it != format!("{values}, {values}")).map(|it| format!(": {it}")));
    Err(Error::data(message).hint(HINT))
}

/// Two different keys that are converted to the same values.
async fn converted_alike(keys: &Conversion, rows: &Rows) -> Result<Option<String>> {
    if !keys.may_merge() {
        return Ok(None);
    }
    // One of the two must change on the way, and most keys don't. So only those are kept, and a
    // second pass finds an unchanged key that came before its match.
    let mut changed = HashMap::new();
    for _pass in 0..2 {
        let mut batches = rows.stream();
        while let Some(batch) = batches.try_next().await? {
            let converted = keys.apply(&batch)?;
            let ours =
                keys.columns.iter().map(|it| Cells::new(batch.column(it.index), it.from.ty()));
            let theirs =
                keys.columns.iter().zip(&converted).map(|(it, all)| Cells::new(all, it.ty()));
            let sides: [Vec<_>; 2] = [ours.try_collect()?, theirs.try_collect()?];
            for row in 0..batch.num_rows() {
                let text = |side: &Vec<Cells>| side.iter().filter_map(|it| it.get(row)).join(", ");
                let [ours, theirs] = sides.each_ref().map(text);
                match changed.get(&theirs) {
                    Some(other) if *other != ours => return Ok(Some(format!("{ours}, {other}"))),
                    None if ours != theirs => drop(changed.insert(theirs, ours)),
                    _ => {}
                }
            }
        }
    }
    Ok(None)
}

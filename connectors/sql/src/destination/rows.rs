//! Deletes, updates and inserts rows in an order that foreign keys allow.
//!
//! Each function takes one group of targets: a single table, or some that reference each other.
//! Rows that nothing references are deleted first, children before parents. Then rows are put,
//! parents before children. Last go the rows that were still referenced at the start.

use itertools::Itertools;
use tablecast_core::{Error, Result};

use super::{
    Database, Ddl, Load, Reference,
    load::Loading,
    queries::{count, find, run},
    ready_target::ReadyTarget,
    statements::{self, Put},
    write::Write,
};
use crate::TableName;

/// Deletes what can go before anything is put, since a new row may take a unique value from an
/// old one. A row that is still referenced waits until its children have been updated.
pub(super) async fn delete_early(
    database: &mut impl Database,
    group: &[&ReadyTarget<'_>],
) -> Result<()> {
    for target in group {
        let references = &target.table.referenced_by;
        if let Some(child) = target.table.hidden_children.first()
            && !matches!(target.plan.write, Write::History(_))
            && count(database, target.sql.count_doomed(false)).await? > 0
        {
            let message =
                format!("deleting rows could cascade to `{child}`, which this user can't see");
            let error = Error::config(message).hint(format!("grant it `select` on `{child}`"));
            return Err(target.blame()(error));
        }
        if target.sql.doomed.is_some() && references.iter().any(|it| it.cascades) {
            let hold = Vec::from_iter(target.sql.dialect.hold_references(&target.sql.rows));
            run(database, hold).await.map_err(target.blame())?;
        }
        if matches!(target.plan.write, Write::Merge(_)) {
            let delete = Vec::from_iter(target.sql.delete_unreferenced(references));
            let deleted = run(database, delete).await.map_err(target.blame())?;
            target.counts().deleted = Some(deleted);
        }
    }
    let rewritten = group.iter().copied().filter(|it| matches!(it.plan.write, Write::Rewrite(_)));
    let rewritten = rewritten.collect_vec();
    delete(database, &rewritten).await?;
    for target in rewritten.into_iter().filter(|it| it.table.has_triggers) {
        let outlived = count(database, target.sql.count_doomed(false)).await?;
        target.counts().outlived = outlived;
    }
    Ok(())
}

/// Deletes the rows that [`delete_early`] left, now that their children have been written.
pub(super) async fn delete_late(
    database: &mut impl Database,
    group: &[&ReadyTarget<'_>],
) -> Result<()> {
    let merged = group.iter().copied().filter(|it| matches!(it.plan.write, Write::Merge(_)));
    let referenced = merged.filter(|it| !it.table.referenced_by.is_empty()).collect_vec();
    // A key that went as `1.1` and came as `1.10` must not take the new row with it.
    for target in referenced.iter().filter(|it| it.has_respellable_key()) {
        let spare = Vec::from_iter(target.sql.spare_staged());
        run(database, spare).await.map_err(target.blame())?;
    }
    delete(database, &referenced).await
}

/// Deletes the doomed rows of tables in one group, having made sure that no cascade will fire.
async fn delete(database: &mut impl Database, group: &[&ReadyTarget<'_>]) -> Result<()> {
    for target in group {
        for reference in &target.table.referenced_by {
            let child = group.iter().find(|it| it.plan.target == reference.child);
            if child.is_some() && target.sql.dialect.suspends_foreign_keys() {
                continue;
            }
            let query = target.sql.find_referenced(reference, child.map(|child| &child.sql));
            if let Some(values) = find(database, query).await.map_err(target.blame())? {
                return Err(target.blame()(still_referenced(reference, &values, "deleted")));
            }
        }
    }
    let statements = group.iter().filter_map(|it| it.sql.delete_unreferenced(&[])).collect();
    if is_cycle(group) {
        group.iter().for_each(|target| target.counts().deleted = None);
        return together(database, group, statements).await;
    }
    for (target, sql) in group.iter().filter(|it| it.sql.doomed.is_some()).zip(statements) {
        let deleted = database.execute(&sql, &[]).await.map_err(target.blame())?;
        *target.counts().deleted.get_or_insert(0) += deleted;
    }
    Ok(())
}

/// Updates and inserts the rows of one group.
pub(super) async fn put(
    database: &mut impl Database,
    group: &[&ReadyTarget<'_>],
    all: &[ReadyTarget<'_>],
) -> Result<()> {
    let mut statements = Vec::new();
    for target in group {
        let ReadyTarget { plan, sql, conversion, .. } = target;
        let Put { updates, insert } = match plan.write {
            Write::Add(rows) | Write::Rewrite(rows) if sql.staging.is_none() => {
                let is_new = plan.found.is_none() && sql.dialect.ddl() == Ddl::Transactional;
                let loading = if is_new { Loading::NewTarget } else { Loading::Target };
                let load = Load::new(&plan.target, loading, conversion, rows);
                let inserted = database.load(load).await.map_err(target.blame())?;
                target.counts().inserted = Some(inserted);
                continue;
            }
            Write::Add(_) | Write::Rewrite(_) => {
                Put { updates: Vec::new(), insert: sql.insert_all() }
            }
            Write::History(_) => {
                sql.record_history(&statements::version_time(sql.dialect, plan.table))
            }
            Write::Merge(_) => {
                refuse_cascading_updates(database, target, group, all).await?;
                sql.merge()
            }
        };
        if is_cycle(group) && !matches!(plan.write, Write::History(_)) {
            statements.extend(updates.into_iter().chain(insert));
            continue;
        }
        let updated = run(database, updates).await.map_err(target.blame())?;
        target.counts().updated = Some(updated).filter(|_| matches!(plan.write, Write::Merge(_)));
        if let Some(sql) = insert {
            let inserted = database.execute(&sql, &[]).await.map_err(target.blame())?;
            target.counts().inserted = Some(inserted);
        }
    }
    if statements.is_empty() { Ok(()) } else { together(database, group, statements).await }
}

/// Fails if a merge would change a referenced value, and a cascade would then rewrite a child's row.
async fn refuse_cascading_updates(
    database: &mut impl Database,
    target: &ReadyTarget<'_>,
    group: &[&ReadyTarget<'_>],
    all: &[ReadyTarget<'_>],
) -> Result<()> {
    for reference in target.table.referenced_by.iter().filter(|it| it.cascades).collect_vec() {
        let is_child = |it: &ReadyTarget| it.plan.target == reference.child;
        if target.sql.dialect.suspends_foreign_keys() && group.iter().any(|it| is_child(it)) {
            continue;
        }
        let child = all.iter().find(|it| is_child(it)).map(|it| &it.sql);
        let moved = find(database, target.sql.find_moved(reference, child)).await;
        if let Some(values) = moved.map_err(target.blame())? {
            return Err(target.blame()(still_referenced(reference, &values, "changed")));
        }
    }
    Ok(())
}

/// Whether the tables of a group reference themselves or each other.
fn is_cycle(group: &[&ReadyTarget]) -> bool {
    let within = |it: &Reference| group.iter().any(|target| target.plan.target == it.child);
    group.iter().any(|target| target.table.referenced_by.iter().any(within))
}

/// Runs statements on such a group as one.
async fn together(
    database: &mut impl Database,
    group: &[&ReadyTarget<'_>],
    statements: Vec<String>,
) -> Result<()> {
    let tables = group.iter().map(|target| target.plan.target.clone()).collect_vec();
    let done = database.run_together(&tables, statements).await;
    done.map_err(|error| error.table(tables.iter().map(TableName::unquoted).join("` or `")))
}

fn still_referenced(reference: &Reference, values: &str, fate: &str) -> Error {
    let columns = reference.columns.iter().map(|(_, parent)| parent).join(", ");
    let child = reference.child.unquoted();
    Error::data(format!(
        "the row with ({columns}) = ({values}) would be {fate}, but `{child}` still references it"
    ))
    .hint(format!("change those rows of `{child}` first, or deliver it with the same subscriber"))
}

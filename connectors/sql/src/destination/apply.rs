//! Carries out a plan: DDL, staging, and the one transaction of rows and versions.

use itertools::Itertools;
use tablecast_core::{Delivery, Mode, Result};

use super::{
    Database, Ddl, DestinationOptions,
    copying::swaps,
    counts, order,
    plan::{Plan, TablePlan},
    queries::run,
    ready_target::{ReadyTarget, define},
    rows, sequences,
    staging::stage,
    versions::{self, Record},
    write::{Gone, Keyed, Write},
};

pub(super) async fn apply(
    database: &mut impl Database,
    plan: Plan<'_>,
    delivery: &Delivery,
    options: &DestinationOptions,
) -> Result<()> {
    let ddl = database.dialect().ddl();
    plan.versions.delete_stale(database).await?;
    if ddl == Ddl::Transactional {
        begin(database).await?;
    }
    if let Some(copying) = &plan.copying {
        copying.prepare(database).await?;
    }
    let mut targets = define(database, &plan, delivery, options).await?;
    let groups = order::groups(&parents(&targets));
    for group in &groups {
        for &index in group {
            let target = &mut targets[index];
            let staged = stage(database, target, (index, group.len() > 1), delivery.mode()).await;
            staged.map_err(target.blame())?;
        }
    }
    if ddl == Ddl::Commits {
        begin(database).await?;
    }

    let groups = groups.iter().map(|group| group.iter().map(|&it| &targets[it]).collect_vec());
    let groups = groups.collect_vec();
    for group in groups.iter().rev() {
        rows::delete_early(database, group).await?;
    }
    let mut rooms = Vec::new();
    for (number, target) in targets.iter().enumerate().filter(|_| options.copy_schema) {
        let room = swaps::make_room(database, target, number).await.map_err(target.blame())?;
        rooms.extend(room.map(|room| (target, room)));
    }
    for group in &groups {
        rows::put(database, group, &targets).await?;
    }
    for group in groups.iter().rev() {
        rows::delete_late(database, group).await?;
    }
    // No table can be altered while it has checks that wait for the commit.
    let copying = plan.copying.as_ref().filter(|copying| copying.has_work());
    let alters = copying.is_some() || !rooms.is_empty();
    if (alters || targets.iter().any(|target| target.table.has_triggers))
        && let Some(sql) = database.dialect().fire_deferred()
    {
        database.execute(sql, &[]).await?;
    }
    for (target, room) in rooms {
        room.close(database, target).await.map_err(target.blame())?;
    }
    let mut reports = Vec::new();
    for target in &targets {
        let counts = std::mem::take(&mut *target.counts());
        let report = counts::compare(database, target, &counts, delivery.mode()).await;
        reports.push(report.map_err(target.blame())?);
        finish(database, &plan, target, delivery.mode()).await.map_err(target.blame())?;
    }
    if let Some(copying) = copying {
        if ddl == Ddl::Commits {
            database.execute("commit", &[]).await?;
        }
        copying.build(database, &targets, delivery.notices()).await?;
    }
    sequences::review(database, &targets, options.copy_schema, delivery.notices()).await?;
    database.execute("commit", &[]).await?;
    reports.into_iter().for_each(|report| report.tell(delivery));
    // A new table speaks for itself, but a change to an existing one should be heard of.
    let altered = plan.tables.iter().filter(|table| table.found.is_some());
    altered.flat_map(|table| &table.ddl).for_each(|step| {
        delivery.notices().say(format_args!("schema change: {}", step.sentence));
    });
    Ok(())
}

async fn begin(database: &mut impl Database) -> Result<()> {
    let statements = database.dialect().begin().iter().map(|&sql| sql.to_owned());
    run(database, statements.collect()).await.map(drop)
}

/// For each target, the targets that it references.
fn parents(targets: &[ReadyTarget]) -> Vec<Vec<usize>> {
    let places = targets.iter().enumerate().map(|(at, it)| (&it.plan.target, at)).into_group_map();
    let mut parents = vec![Vec::new(); targets.len()];
    for (parent, target) in targets.iter().enumerate() {
        let children = target.table.referenced_by.iter().filter_map(|it| places.get(&it.child));
        children.flatten().for_each(|&child| parents[child].push(parent));
    }
    parents
}

/// Builds a new target's key, and records the version.
async fn finish(
    database: &mut impl Database,
    whole: &Plan<'_>,
    target: &ReadyTarget<'_>,
    mode: Mode,
) -> Result<()> {
    let TablePlan { table, target: name, schema, late_key, write, .. } = target.plan;
    if let Some(sql) = late_key {
        database.execute(sql, &[]).await?;
    }
    if matches!(write, Write::Rewrite(_) | Write::Merge(Keyed { gone: Gone::Unlisted, .. })) {
        whole.versions.delete_others(database, name, table.table()).await?;
    }
    let identity = versions::identity(database, name, &target.table, mode).await?;
    let record = Record { version: table.version(), mode, identity, schema: schema.clone() };
    whole.versions.advance(database, (name, table.table()), table.held(), &record).await
}

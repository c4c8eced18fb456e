//! Carries out a plan: DDL, staging, and the one transaction of rows and versions.

use itertools::Itertools;
use tablecast_core::{Delivery, Error, Mode, Result};

use super::{
    Database, Ddl, DestinationOptions, Load, Reference, TargetTable, TextRow,
    conversion::Conversion,
    load::Loading,
    order,
    plan::{Plan, TablePlan},
    staging::stage,
    statements::{self, Doomed, Statements},
    versions::{self, Record},
    write::{Gone, Keyed, Write},
};
use crate::TableName;

/// A target whose DDL is done.
pub(super) struct Target<'a> {
    pub plan: &'a TablePlan<'a>,
    pub table: TargetTable,
    pub conversion: Conversion,
    pub sql: Statements,
}

impl Target<'_> {
    fn has_respellable_key(&self) -> bool {
        let schema = self.plan.table.schema();
        schema.key_indices().iter().any(|&at| schema.columns()[at].has_many_spellings())
    }

    fn blame(&self) -> impl Fn(Error) -> Error + use<> {
        let name = self.plan.target.unquoted();
        move |error| error.table(&name)
    }
}

pub(super) async fn apply(
    database: &mut impl Database,
    plan: Plan<'_>,
    delivery: &Delivery,
    options: &DestinationOptions,
) -> Result<()> {
    let ddl = database.dialect().ddl();
    if !plan.setup.is_empty() {
        database.set_up(&plan.setup).await?;
    }
    plan.versions.delete_stale(database).await?;
    if ddl == Ddl::Transactional {
        begin(database).await?;
    }
    let mut targets = define(database, &plan, delivery, options).await?;
    let groups = order::groups(&parents(&targets));
    for group in &groups {
        for &index in group {
            let target = &mut targets[index];
            stage(database, target, index, group.len() > 1).await.map_err(target.blame())?;
        }
    }
    if ddl == Ddl::Commits {
        begin(database).await?;
    }

    let groups = groups.iter().map(|group| group.iter().map(|&it| &targets[it]).collect_vec());
    let groups = groups.collect_vec();
    for group in groups.iter().rev() {
        delete_early(database, group).await?;
    }
    for group in &groups {
        put(database, group, &targets).await?;
    }
    for group in groups.iter().rev() {
        let merged = group.iter().copied().filter(|it| matches!(it.plan.write, Write::Merge(_)));
        let referenced = merged.filter(|it| !it.table.referenced_by.is_empty()).collect_vec();
        // A key that went as `1.1` and came as `1.10` must not take the new row with it.
        for target in referenced.iter().filter(|it| it.has_respellable_key()) {
            let spare = Vec::from_iter(target.sql.spare_staged());
            run(database, spare).await.map_err(target.blame())?;
        }
        delete(database, &referenced).await?;
    }
    for target in &targets {
        finish(database, &plan, target, delivery.mode()).await.map_err(target.blame())?;
    }
    database.execute("commit", &[]).await?;
    // A new table speaks for itself, but a change to an existing one should be heard of.
    let altered = plan.tables.iter().filter(|table| table.found.is_some());
    altered.flat_map(|table| &table.ddl).for_each(|step| {
        delivery.notices().say(format_args!("schema change: {}", step.sentence));
    });
    Ok(())
}

async fn begin(database: &mut impl Database) -> Result<()> {
    run(database, database.dialect().begin().iter().map(|&sql| sql.to_owned()).collect()).await
}

async fn run(database: &mut impl Database, statements: Vec<String>) -> Result<()> {
    for sql in statements {
        database.execute(&sql, &[]).await?;
    }
    Ok(())
}

/// Creates and alters the targets, and learns the types that they then have.
async fn define<'a>(
    database: &mut impl Database,
    plan: &'a Plan<'a>,
    delivery: &Delivery,
    options: &DestinationOptions,
) -> Result<Vec<Target<'a>>> {
    let (dialect, quoting) = (database.dialect(), database.dialect().quoting());
    for table in &plan.tables {
        for step in &table.ddl {
            database.execute(&step.sql, &[]).await.map_err(|error| {
                // A new table's sentence lists every column.
                let doing = if table.found.is_some() { &step.sentence } else { "create it" };
                error.context(format_args!("can't {doing}")).table(table.target.unquoted())
            })?;
        }
    }
    let found = if plan.tables.iter().all(|table| table.ddl.is_empty()) {
        plan.tables.iter().map(|table| table.found.clone()).collect()
    } else {
        database.describe(&plan.tables.iter().map(|it| it.target.clone()).collect_vec()).await?
    };
    let target = |(plan, table): (&'a TablePlan, Option<TargetTable>)| {
        let gone = || Error::transient("the target was dropped").table(plan.target.unquoted());
        let table = table.ok_or_else(gone)?;
        let conversion = Conversion::new(dialect, plan, &table, options, delivery.notices())?;
        let sql = Statements {
            dialect,
            target: plan.target.quoted(quoting),
            columns: conversion.names().map(|name| quoting.quote(name)).collect(),
            described: conversion.columns.iter().map(|it| it.to.column.clone()).collect(),
            key: Vec::new(),
            staging: None,
            doomed: matches!(plan.write, Write::Rewrite(_)).then_some(Doomed::All),
        };
        Ok(Target { plan, table, conversion, sql })
    };
    plan.tables.iter().zip(found).map(target).collect()
}

/// For each target, the targets that it references.
fn parents(targets: &[Target]) -> Vec<Vec<usize>> {
    let places = targets.iter().enumerate().map(|(at, it)| (&it.plan.target, at)).into_group_map();
    let mut parents = vec![Vec::new(); targets.len()];
    for (parent, target) in targets.iter().enumerate() {
        let children = target.table.referenced_by.iter().filter_map(|it| places.get(&it.child));
        children.flatten().for_each(|&child| parents[child].push(parent));
    }
    parents
}

/// Deletes what can go before anything is put, since a new row may take a unique value from an
/// old one. A row that is still referenced waits until its children have been updated.
async fn delete_early(database: &mut impl Database, group: &[&Target<'_>]) -> Result<()> {
    for target in group {
        let references = &target.table.referenced_by;
        let mut statements = Vec::new();
        if target.sql.doomed.is_some() && references.iter().any(|it| it.cascades) {
            statements.extend(target.sql.dialect.hold_references(&target.sql.target));
        }
        if matches!(target.plan.write, Write::Merge(_)) {
            statements.extend(target.sql.delete_unreferenced(references));
        }
        run(database, statements).await.map_err(target.blame())?;
    }
    let rewritten = group.iter().copied().filter(|it| matches!(it.plan.write, Write::Rewrite(_)));
    let rewritten = rewritten.collect_vec();
    delete(database, &rewritten).await
}

/// Deletes the doomed rows of tables in one group, having made sure that no cascade will fire.
async fn delete(database: &mut impl Database, group: &[&Target<'_>]) -> Result<()> {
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
    together(database, group, statements).await
}

/// Updates and inserts the rows of one group.
async fn put(
    database: &mut impl Database,
    group: &[&Target<'_>],
    all: &[Target<'_>],
) -> Result<()> {
    let mut statements = Vec::new();
    for target in group {
        let Target { plan, sql, table, conversion } = target;
        match plan.write {
            Write::Add(rows) | Write::Rewrite(rows) if sql.staging.is_none() => {
                let is_new = plan.found.is_none() && sql.dialect.ddl() == Ddl::Transactional;
                let loading = if is_new { Loading::NewTarget } else { Loading::Target };
                let load = Load::new(&plan.target, loading, conversion, rows);
                database.load(load).await.map_err(target.blame())?;
            }
            Write::Add(_) | Write::Rewrite(_) => statements.extend(sql.insert_all()),
            Write::History(_) => {
                let time = statements::version_time(sql.dialect, plan.table);
                run(database, sql.record_history(&time)).await.map_err(target.blame())?;
            }
            Write::Merge(_) => {
                // A child in the delivery gets its own new values, whatever a cascade did to it.
                let outside = |it: &&Reference| all.iter().all(|to| to.plan.target != it.child);
                let cascading = table.referenced_by.iter().filter(|it| it.cascades);
                for reference in cascading.filter(outside).collect_vec() {
                    let moved = find(database, sql.find_moved(reference)).await;
                    if let Some(values) = moved.map_err(target.blame())? {
                        return Err(target.blame()(still_referenced(
                            reference, &values, "changed",
                        )));
                    }
                }
                statements.extend(sql.merge());
            }
        }
    }
    together(database, group, statements).await
}

/// Runs statements on one group: as one, if its tables reference themselves or each other.
async fn together(
    database: &mut impl Database,
    group: &[&Target<'_>],
    statements: Vec<String>,
) -> Result<()> {
    let within = |it: &Reference| group.iter().any(|target| target.plan.target == it.child);
    let tables = group.iter().map(|target| target.plan.target.clone()).collect_vec();
    let done = if group.iter().any(|target| target.table.referenced_by.iter().any(within)) {
        database.run_together(&tables, statements).await
    } else {
        run(database, statements).await
    };
    done.map_err(|error| error.table(tables.iter().map(TableName::unquoted).join("` or `")))
}

/// Builds a new target's key, and records the version.
async fn finish(
    database: &mut impl Database,
    whole: &Plan<'_>,
    target: &Target<'_>,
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

/// The values of a query's first row, for a message.
pub(super) async fn find(
    database: &mut impl Database,
    query: Option<String>,
) -> Result<Option<String>> {
    let Some(query) = query else { return Ok(None) };
    let shown = |row: TextRow| row.iter().map(|it| it.as_deref().unwrap_or("NULL")).join(", ");
    Ok(database.query(&query).await?.pop().map(shown))
}

fn still_referenced(reference: &Reference, values: &str, fate: &str) -> Error {
    let columns = reference.columns.iter().map(|(_, parent)| parent).join(", ");
    let child = reference.child.unquoted();
    Error::data(format!(
        "the row with ({columns}) = ({values}) would be {fate}, but `{child}` still references it"
    ))
    .hint(format!("change those rows of `{child}` first, or deliver it with the same subscriber"))
}

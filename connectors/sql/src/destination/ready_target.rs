//! A target as its DDL has left it, ready for its rows.

use std::sync::{Mutex, MutexGuard, PoisonError};

use itertools::Itertools;
use tablecast_core::{Delivery, Error, Result};

use super::{
    Database, DestinationOptions, Filling, TargetTable,
    conversion::Conversion,
    counts::Counts,
    plan::{Plan, TablePlan},
    statements::{Doomed, Statements},
    write::Write,
};

pub(super) struct ReadyTarget<'a> {
    pub plan: &'a TablePlan<'a>,
    pub table: TargetTable,
    pub conversion: Conversion,
    pub sql: Statements,
    counts: Mutex<Counts>,
}

impl ReadyTarget<'_> {
    pub fn has_respellable_key(&self) -> bool {
        let schema = self.plan.table.schema();
        schema.key_indices().iter().any(|&at| schema.columns()[at].has_many_spellings())
    }

    /// Disregards the server's counts, once rows have been deleted only to be inserted again.
    pub fn forget_counts(&self) {
        let mut counts = self.counts();
        (counts.inserted, counts.deleted) = (None, None);
    }

    pub fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Places an error at this target.
    pub fn blame(&self) -> impl Fn(Error) -> Error + use<> {
        let name = self.plan.target.unquoted();
        move |error| error.table(&name)
    }
}

/// Creates and alters the targets, and learns the types that they then have.
pub(super) async fn define<'a>(
    database: &mut impl Database,
    plan: &'a Plan<'a>,
    delivery: &Delivery,
    options: &DestinationOptions,
) -> Result<Vec<ReadyTarget<'a>>> {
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
        let identities = table.columns.iter().filter(|it| it.filling == Filling::Identity);
        let sql = Statements {
            dialect,
            target: plan.target.quoted(quoting),
            rows: table.own_rows(dialect, &plan.target),
            validity: table.validity(dialect),
            identities: identities.map(|it| quoting.quote(it.column.name())).collect(),
            columns: conversion.names().map(|name| quoting.quote(name)).collect(),
            described: conversion.columns.iter().map(|it| it.to.column.clone()).collect(),
            key: Vec::new(),
            staging: None,
            doomed: matches!(plan.write, Write::Rewrite(_)).then_some(Doomed::All),
        };
        Ok(ReadyTarget { plan, table, conversion, sql, counts: Mutex::default() })
    };
    plan.tables.iter().zip(found).map(target).collect()
}

//! What a subscriber would deliver.

use std::collections::BTreeMap;

use tablecast_core::{Content, Mode, Result, Rows, TableDelivery};

use super::Coming;
use crate::{
    function::Delivering,
    job::{self, DeliverJob, Job},
};

pub(super) async fn steps(
    job: &mut Job,
    delivering: &Delivering,
    coming: &Coming,
) -> Result<Vec<String>> {
    let (mut steps, mut tables, mut held) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
    let mut schemas = BTreeMap::new();
    for mut pending in DeliverJob::new(job, delivering).pending().await? {
        let table = pending.version.table().clone();
        held.insert(table.clone(), pending.held);
        schemas.insert(table.clone(), pending.version.schema().clone());
        if !pending.is_done() {
            let delivery = pending.next_delivery(job, delivering).await?;
            steps.push(describe(&delivery, delivering.mode));
            tables.insert(table, delivery);
        }
    }
    for (table, schema) in coming.iter().filter(|(table, _)| job.node().reads(table)) {
        let name = job::target(delivering, table);
        steps.push(format!(
            "deliver what is then new in `{table}` to `{name}`, by {}",
            delivering.mode
        ));
        if let Some(schema) =
            schema.clone().or_else(|| Some(job.view.head(table)?.schema().clone()))
        {
            if delivering.mode.needs_key() && schema.key().is_empty() {
                return Err(job::needs_key(delivering.mode).table(table));
            }
            let none = Rows::from_batches([]);
            let content = if delivering.mode == Mode::Append {
                Content::Added(none.clone())
            } else {
                Content::Whole
            };
            schemas.insert(table.clone(), schema.clone());
            let delivery = TableDelivery::new(table.clone(), schema, none)
                .with_name(name)
                .with_content(content);
            tables.insert(table.clone(), delivery.with_held(held.get(table).copied().flatten()));
        }
    }
    if !tables.is_empty() {
        let job = DeliverJob::new(job, delivering);
        let mut constraints = match delivering.destination.abilities().copies_schema() {
            true => job.constraints(&schemas).await?,
            false => BTreeMap::new(),
        };
        let tables =
            tables.into_iter().map(|(table, it)| it.with_constraints(constraints.remove(&table)));
        let delivery = job.delivery(tables.collect());
        steps.splice(..0, delivering.destination.plan(delivery).await?);
    }
    Ok(steps)
}

fn describe(table: &TableDelivery, mode: Mode) -> String {
    let name = table.name();
    match (table.content(), mode) {
        (Content::Added(rows), _) => format!("add {} row(s) to `{name}`", rows.count()),
        (Content::Changes { inserted, updated, deleted }, _) => {
            let deleted = if mode == Mode::Upsert { 0 } else { deleted.count() };
            format!(
                "insert {}, update {} and delete {deleted} row(s) in `{name}`",
                inserted.count(),
                updated.count()
            )
        }
        (_, Mode::Upsert | Mode::History) => {
            format!("merge {} row(s) into `{name}`", table.rows().count())
        }
        _ => format!("replace the rows of `{name}` with {}", table.rows().count()),
    }
}

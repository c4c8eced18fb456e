//! Says what a run would do, and refuses one that is bound to fail, without changing anything.

use std::collections::{BTreeMap, BTreeSet};

use tablecast_core::{
    Content, Error, Mode, Name, Offer, Result, Rows, Schema, TableDelivery, internal::View,
    store::Kind,
};

use crate::{
    Engine, Role, Selection,
    cycle::Scope,
    forecast,
    function::{Delivering, Publishing, Work},
    graph::NodeId,
    job::{self, DeliverJob, Job, PublishJob, RunReason},
};

/// What a run would do with one function.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Planned {
    /// The function.
    pub function: Name,
    /// What it would read, create, alter and delete, a sentence for each. None, if it wouldn't run.
    pub steps: Vec<String>,
    /// Why it would fail, where that can be known now.
    pub error: Option<Error>,
}

/// The tables that may get a new version, each with its columns if a source has told them.
type Coming = BTreeMap<Name, Option<Schema>>;

impl Engine {
    /// What [`Engine::run`] would do. It reads no rows from a source, so it knows a delivery's
    /// counts only for versions that are in the store already.
    pub async fn plan(&self, selection: Selection) -> Result<Vec<Planned>> {
        let (view, mut coming, mut planned) = (self.view().await?, Coming::new(), Vec::new());
        for (id, reason) in self.select_cycle(&selection, &view)? {
            let node = &self.graph.nodes[id];
            let mut job = self.dry_job(id, reason, &view).await?;
            let triggered = node
                .triggers()
                .iter()
                .any(|tables| coming.keys().any(|table| tables.contains(table)));
            let steps = match &node.work {
                Work::Deliver(delivering)
                    if triggered || job.is_due() || node.trigger_by.is_none() =>
                {
                    plan_delivery(&mut job, delivering, &coming).await
                }
                _ if !triggered && !job.is_due() => Ok(Vec::new()),
                Work::Publish(publishing) if node.program.is_none() => {
                    plan_read(&mut job, publishing, &mut coming).await
                }
                Work::Publish(publishing)
                    if node.log().is_some()
                        && let Err(error) =
                            PublishJob::new(&mut job, publishing).offers().await =>
                {
                    Err(error)
                }
                _ => {
                    coming.extend(node.outputs.iter().map(|output| (output.clone(), None)));
                    let step = |output| match view.head(output) {
                        Some(_) => format!("compute `{output}`"),
                        None => format!("create `{output}`"),
                    };
                    let forecast = match node.role {
                        Role::Transformer => forecast::steps(&mut job).await,
                        _ => None,
                    };
                    Ok(forecast.unwrap_or_else(|| node.outputs.iter().map(step).collect()))
                }
            };
            let error = steps.as_ref().err().map(|error| error.clone().function(&node.name));
            planned.push(Planned {
                function: node.name.clone(),
                steps: steps.unwrap_or_default(),
                error,
            });
        }
        Ok(planned)
    }

    /// A job outside any run.
    pub(crate) async fn dry_job(&self, id: NodeId, reason: RunReason, view: &View) -> Result<Job> {
        let progress = self.store.progress(&self.graph.nodes[id].name).await?;
        Ok(Job::new(self, id, reason, view.clone(), self.store.clock().now(), progress))
    }

    /// Fails if a subscriber's mode needs a key that one of its tables won't have.
    pub(crate) async fn require_keys(&self, scope: &Scope) -> Result<()> {
        for &subscriber in scope.keys() {
            let node = &self.graph.nodes[subscriber];
            let Work::Deliver(Delivering { mode, .. }) = node.work else { continue };
            if !mode.needs_key() {
                continue;
            }
            let view = self.store.view().await?;
            let is_read =
                |table: &Name| node.inputs.iter().any(|input| input.tables.contains(table));
            for &id in &self.graph.waits_for[subscriber] {
                if let Some(table) =
                    self.keyless_outputs(id, &view).await?.into_iter().find(is_read)
                {
                    return Err(job::needs_key(mode).table(table).function(&node.name));
                }
            }
        }
        Ok(())
    }

    /// The tables of a function that are sure to have no key.
    async fn keyless_outputs(&self, id: NodeId, view: &View) -> Result<BTreeSet<Name>> {
        let node = &self.graph.nodes[id];
        let mut keyless: BTreeSet<_> = node.outputs.iter().cloned().collect();
        let has_run = view.heads().any(|head| *head.producer() == node.name);
        if let Work::Publish(publishing) = &node.work
            && node.program.is_none()
        {
            keyless.clear();
            // Once it has run, the delivery's own check costs no second look at the source. And a
            // source that can't be reached is the run's to report.
            if !has_run
                && let Ok(Some(offers)) = PublishJob::new(
                    &mut self.dry_job(id, RunReason::Asked, view).await?,
                    publishing,
                )
                .offers()
                .await
            {
                let lacking = offers
                    .iter()
                    .filter(|(_, offer)| offer.schema().is_none_or(|it| it.key().is_empty()));
                keyless.extend(
                    lacking.filter_map(|(name, _)| Name::new(node.name.collection(), name).ok()),
                );
            }
        }
        keyless.retain(|table| self.graph.options(table).key.is_none_or(|key| key.is_empty()));
        Ok(keyless)
    }
}

async fn plan_read(
    job: &mut Job,
    publishing: &Publishing,
    coming: &mut Coming,
) -> Result<Vec<String>> {
    let offers = PublishJob::new(job, publishing).offers().await?;
    let unsaid = || {
        job.node()
            .outputs
            .iter()
            .map(|it| (it.bare().to_owned(), Offer::new(it.bare(), "what is new")))
            .collect()
    };
    let mut steps = Vec::new();
    for (name, offer) in offers.unwrap_or_else(unsaid) {
        let table = Name::parse(&name, job.node().name.collection())?;
        let options = job.engine.graph.options(&table);
        let schema = options.columns.or(offer.schema().cloned()).map(|schema| {
            let keyless = matches!(options.kind, Some(Kind::Append | Kind::Ring | Kind::Blink));
            let key =
                options.key.or(offer.schema().map(|it| it.key().to_vec())).filter(|_| !keyless);
            schema.with_key(key.unwrap_or_default()).map_err(|error| error.table(&table))
        });
        let schema = schema.transpose()?;
        steps.push(format!("read {} into `{table}`", offer.reads()));
        match (job.view.head(&table), &schema) {
            (None, _) => steps.push(format!("create `{table}`")),
            (Some(head), Some(new)) => steps.extend(alterations(&table, head.schema(), new)),
            (Some(_), None) => {}
        }
        coming.insert(table, schema);
    }
    if steps.is_empty() {
        steps.push("read what is new in its source".into());
    }
    Ok(steps)
}

fn alterations(table: &Name, old: &Schema, new: &Schema) -> Vec<String> {
    let changed = new.columns().iter().filter_map(|column| match old.column(column.name()) {
        None => Some(format!("add the column `{}` ({}) to `{table}`", column.name(), column.ty())),
        Some(was) => (was.ty() != column.ty()).then(|| {
            format!(
                "change the column `{}` of `{table}` from {} to {}",
                column.name(),
                was.ty(),
                column.ty()
            )
        }),
    });
    let gone = old.columns().iter().filter(|column| new.column(column.name()).is_none());
    changed
        .chain(
            gone.map(|column| format!("stop filling the column `{}` of `{table}`", column.name())),
        )
        .collect()
}

async fn plan_delivery(
    job: &mut Job,
    delivering: &Delivering,
    coming: &Coming,
) -> Result<Vec<String>> {
    let (mut steps, mut tables, mut held) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
    for mut pending in DeliverJob::new(job, delivering).pending().await? {
        let table = pending.version.table().clone();
        held.insert(table.clone(), pending.held);
        if !pending.is_done() {
            let delivery = pending.next_delivery(job, delivering).await?;
            steps.push(describe(&delivery, delivering.mode));
            tables.insert(table, delivery);
        }
    }
    let inputs = &job.node().inputs;
    for (table, schema) in
        coming.iter().filter(|(table, _)| inputs.iter().any(|it| it.tables.contains(table)))
    {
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
            let delivery = TableDelivery::new(table.clone(), schema, none)
                .with_name(name)
                .with_content(content);
            tables.insert(table.clone(), delivery.with_held(held.get(table).copied().flatten()));
        }
    }
    if !tables.is_empty() {
        let delivery = DeliverJob::new(job, delivering).delivery(tables.into_values().collect());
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

//! What a function would make of its tables, and the columns that they would then have.

use tablecast_core::{
    Extent, Name, Result, Schema,
    internal::{ColumnChange, Reference},
};

use super::Coming;
use crate::{
    Role,
    check::Rule,
    forecast,
    function::{Publishing, Work},
    graph::Program,
    job::{Job, PublishJob, TransformJob},
    sql::{self, Relation},
};

#[derive(Default)]
struct Foreseen {
    steps: Vec<String>,
    /// Those of its tables for which they can be told.
    columns: Vec<(Name, Schema)>,
}

pub(super) async fn steps(job: &mut Job, coming: &mut Coming) -> Result<Vec<String>> {
    let engine = job.engine.clone();
    let node = &engine.graph.nodes[job.id];
    let foreseen = match (&node.work, &node.program) {
        (Work::Publish(publishing), None) => read(job, publishing, coming).await,
        (Work::Publish(publishing), Some(program)) => read_through(job, publishing, program).await,
        (_, Some(Program::Sql(_))) => compute(job, coming).await,
        (Work::Ring { .. }, _) => ring(job, coming),
        _ => Ok(Foreseen { steps: made(job), columns: Vec::new() }),
    };
    // What nothing tells of is taken to stay as it is, unless there is reason to doubt that.
    let is_in_doubt = foreseen.is_err() || job.is_edited();
    for table in &node.outputs {
        let stored = job.view.head(table).filter(|_| !is_in_doubt);
        coming.entry(table.clone()).or_insert(stored.map(|head| head.schema().clone()));
    }
    let Foreseen { mut steps, columns } = foreseen?;
    for (table, new) in &columns {
        let old = job.view.head(table).map(|head| head.schema());
        let changes = old.into_iter().flat_map(|old| ColumnChange::between(old, new));
        steps.extend(changes.map(|change| alteration(table, change)));
        coming.insert(table.clone(), Some(new.clone()));
    }
    for (table, new) in &columns {
        plan_checks(job, table, new, coming).await.map_err(|error| error.table(table))?;
    }
    Ok(steps)
}

async fn read(job: &mut Job, publishing: &Publishing, coming: &mut Coming) -> Result<Foreseen> {
    let (view, collection) = (job.view.clone(), job.node().name.collection().to_owned());
    let (mut publisher, mut foreseen) = (PublishJob::new(job, publishing), Foreseen::default());
    for offered in publisher.offered().await? {
        let table = Name::parse(&offered.name, &collection)?;
        let reads = offered.reads.as_deref().unwrap_or("what is new");
        foreseen.steps.push(format!("read {reads} into `{table}`"));
        foreseen.steps.extend(view.head(&table).is_none().then(|| format!("create `{table}`")));
        let columns = publisher.columns_after(&table, &offered).map_err(|it| it.table(&table))?;
        coming.insert(table.clone(), view.head(&table).map(|head| head.schema().clone()));
        foreseen.columns.extend(columns.map(|columns| (table, columns)));
    }
    if foreseen.steps.is_empty() {
        foreseen.steps.push("read what is new in its source".into());
    }
    Ok(foreseen)
}

async fn read_through(job: &mut Job, publishing: &Publishing, body: &Program) -> Result<Foreseen> {
    let steps = made(job);
    let Program::Sql(queries) = body else { return Ok(Foreseen { steps, columns: Vec::new() }) };
    let mut publisher = PublishJob::new(job, publishing);
    let offered = publisher.offered().await?;
    let columns = match offered.is_empty() {
        true => None,
        false => publisher.columns_through(queries, &offered).await?,
    };
    Ok(Foreseen { steps, columns: columns.unwrap_or_default() })
}

async fn compute(job: &mut Job, coming: &Coming) -> Result<Foreseen> {
    let forecast = match job.node().role {
        Role::Transformer => forecast::steps(job).await,
        _ => None,
    };
    // Those were of the inputs as they are now.
    job.notices = Default::default();
    let mut steps = forecast.unwrap_or_else(|| made(job));
    let Some(frames) = TransformJob::new(job).queries_on(coming).await? else {
        steps.push("leave its queries unplanned, until its inputs' columns are known".into());
        return Ok(Foreseen { steps, columns: Vec::new() });
    };
    let columns = |(table, frame)| {
        let columns = job.columns(&frame);
        let columns = columns.and_then(|it| job.columns_after(&table, &it, Extent::Whole));
        Ok((table.clone(), columns.map_err(|error| error.table(&table))?))
    };
    Ok(Foreseen { steps, columns: frames.into_iter().map(columns).collect::<Result<_>>()? })
}

fn ring(job: &Job, coming: &Coming) -> Result<Foreseen> {
    let (table, parent) =
        (&job.node().name, job.node().inputs.iter().find_map(|it| it.tables.one()));
    let columns = parent.and_then(|parent| columns_of(job, parent, coming));
    let columns = columns.map(|it| job.columns_after(table, &it, Extent::Additions)).transpose()?;
    let columns = Vec::from_iter(columns.map(|columns| (table.clone(), columns)));
    Ok(Foreseen { steps: made(job), columns })
}

fn columns_of(job: &Job, table: &Name, coming: &Coming) -> Option<Schema> {
    match coming.get(table) {
        Some(columns) => columns.clone(),
        None => job.view.head(table).map(|head| head.schema().clone()),
    }
}

fn made(job: &Job) -> Vec<String> {
    let step = |output| match job.view.head(output) {
        Some(_) => format!("compute `{output}`"),
        None => format!("create `{output}`"),
    };
    job.node().outputs.iter().map(step).collect()
}

fn alteration(table: &Name, change: ColumnChange) -> String {
    match change {
        ColumnChange::Added(name, ty) => format!("add the column `{name}` ({ty}) to `{table}`"),
        ColumnChange::Dropped(name) => format!("stop filling the column `{name}` of `{table}`"),
        ColumnChange::Retyped(name, old, new) => {
            format!("change the column `{name}` of `{table}` from {old} to {new}")
        }
    }
}

/// Fails if a table's checks name columns that it, or another, is about to lack.
async fn plan_checks(job: &Job, table: &Name, own: &Schema, coming: &Coming) -> Result<()> {
    let session = || job.engine.sql.session(table.collection(), job.engine.opened);
    let columns_of = |table: &Name| columns_of(job, table, coming);
    let require = |schema: &Schema, names: &[String]| {
        names.iter().try_for_each(|it| schema.require(it).map(drop))
    };
    for check in job.engine.graph.checks(table) {
        let planned = match &check.rule {
            Rule::NotNull(columns) | Rule::Unique(columns) => require(own, columns),
            Rule::Accepted { column, .. } => own.require(column).map(drop),
            Rule::Condition(sql) => session().condition(sql, own, &job.notices).map(drop),
            Rule::References { columns, to, .. } => {
                let parent = check.parent(table).transpose()?.and_then(|it| columns_of(&it));
                require(own, columns).and(parent.map_or(Ok(()), |parent| require(&parent, to)))
            }
            Rule::MaxShrink(_) | Rule::Readable | Rule::Query(_) => Ok(()),
        };
        planned.map_err(|error| error.context(format!("the check {check}")))?;
    }
    'checks: for check in job.engine.graph.query_checks(table) {
        let session = session();
        for (written, read) in &check.tables {
            let Some(columns) = columns_of(read) else { continue 'checks };
            session.register(written, Relation::foreseen(read, Reference::HEAD, &columns)?)?;
        }
        let frame = session.query(&check.query).await;
        frame.and_then(|it| sql::columns(&it, &job.notices)).map_err(|it| check.explain(it))?;
    }
    Ok(())
}

//! Runs a function's body, in SQL or Rust, and stages what it returns.

mod kept_key;
mod repeat;

use datafusion::prelude::DataFrame;
use tablecast_core::{
    Error, Extent, Name, Result, TableRead,
    internal::{Progress, Start},
};
use tracing::{Instrument, info_span};

pub(super) use self::kept_key::key_places;
use self::kept_key::{SourceKey, kept_key};
use super::{Job, RunOutput, outputs::remote, slot::Slot};
use crate::{
    Context, Role,
    function::Memory,
    graph::Program,
    sql::{self, Relation},
};

/// The slot of what a body saves through its [`Context`].
const MEMORY: Slot<Memory> = Slot::new("body");

/// Whether a body has saved something for its next run.
pub(super) fn has_memory(progress: &Progress) -> bool {
    !MEMORY.get(progress).is_ok_and(|saved| saved.is_none_or(|it| it == Memory::default()))
}

/// One table that a body reads.
pub(super) struct Given {
    /// What SQL may call it. The first also qualifies its columns in a data frame.
    pub names: Vec<String>,
    /// Its versions, oldest first. None, if it has nothing to give.
    pub versions: Vec<Relation>,
    /// The key by which its rows replace earlier ones, if they are only what is new in a source.
    pub key: Vec<String>,
}

/// What the body saved, unless this run starts over.
pub(super) fn memory(job: &Job, start: Start) -> Result<Memory> {
    Ok(MEMORY.get(&job.progress)?.filter(|_| start == Start::Resume).unwrap_or_default())
}

/// Returns the new versions of the function's outputs, each carrying all its saved state.
pub(super) async fn run(
    job: &mut Job,
    program: &Program,
    given: Vec<Given>,
    memory: Memory,
    (extent, start): (Extent, Start),
) -> Result<RunOutput> {
    let outputs = job.node().outputs.clone();
    let session = job.engine.sql.session(job.node().name.collection(), job.time);
    for Given { names, versions, .. } in &given {
        for (name, newest) in
            names.iter().zip(std::iter::repeat(versions.last()).map_while(|it| it))
        {
            session.register(name, newest.clone())?;
        }
    }
    let rows_given = given.iter().flat_map(|given| &given.versions).map(Relation::count).sum();
    let keyed = given.iter().filter(|it| !it.key.is_empty());
    let source_keys: Vec<_> = keyed.map(|it| (it.names.clone(), it.key.clone())).collect();
    let mut frames = Vec::new();
    let mut context = None;
    match program {
        Program::Sql(queries) => {
            for (query, output) in queries.iter().zip(&outputs) {
                frames.push(Some(
                    session
                        .query(query)
                        .instrument(info_span!("plan", table = %output))
                        .await
                        .map_err(|error| error.table(output))?,
                ));
            }
        }
        Program::Rust(body) => {
            let arguments = given.into_iter().map(|Given { names, versions, .. }| {
                let name =
                    names.first().and_then(|name| name.rsplit('/').next()).unwrap_or_default();
                versions.into_iter().map(|version| session.frame(name, version)).collect()
            });
            let arguments = arguments.collect::<Result<_>>()?;
            let context = context.insert(Context::new(
                job.time,
                session.context(),
                job.notices.clone(),
                memory,
            ));
            frames = (body.call)(arguments, context.clone()).instrument(info_span!("body")).await?;
        }
    }

    let frames: Vec<_> = outputs.into_iter().zip(frames).collect();
    let repeated = match program {
        Program::Sql(_) => repeat::repeat(job, &frames).await?,
        Program::Rust(_) => None,
    };
    let rows_read = if repeated.is_some() { 0 } else { rows_given };
    let staged = match (repeated, &job.node().cluster) {
        (Some(repeated), _) => repeated,
        (None, Some(cluster)) => {
            let frames = frames.into_iter().filter_map(|(output, frame)| Some((output, frame?)));
            Box::pin(remote::write(job.outputs(start), cluster, frames.collect())).await?
        }
        (None, None) => {
            let reads = execute(job, frames, extent, &source_keys).await?;
            job.outputs(start).write_all(reads).await?
        }
    };
    if let Some(context) = context {
        let memory = context.memory().clone();
        MEMORY.set(&mut job.progress, &memory)?;
    }
    let mut done = RunOutput { rows_read, ..RunOutput::default() };
    staged.into_iter().for_each(|written| done.take(written, &job.progress.slots));
    Ok(done)
}

/// Starts the frames in this process.
async fn execute(
    job: &Job,
    frames: Vec<(Name, Option<DataFrame>)>,
    extent: Extent,
    source_keys: &[SourceKey],
) -> Result<Vec<(Name, TableRead)>> {
    let mut reads = Vec::new();
    for (output, frame) in frames {
        if let Some(frame) = frame {
            let key = kept_key(job, &output, frame.logical_plan(), source_keys);
            let (schema, batches) =
                sql::execute(frame, &job.notices).await.map_err(|error| error.table(&output))?;
            let read = TableRead::new(output.bare(), schema.with_key(key)?)
                .with_extent(extent)
                .with_rows(batches);
            reads.push((output, read));
        } else if job.node().role == Role::Generator && !job.node().has_outputs(&job.view) {
            reads.push((output.clone(), no_rows_yet(job, &output)?));
        }
    }
    Ok(reads)
}

/// What the table of a generator starts as, if its first run declines.
fn no_rows_yet(job: &Job, table: &Name) -> Result<TableRead> {
    let columns = job.engine.graph.options(table).columns.ok_or_else(|| {
        Error::config("its first run returned no table, so its columns are unknown")
            .hint("declare its `columns`, and it starts empty")
    })?;
    Ok(TableRead::new(table.bare(), columns))
}

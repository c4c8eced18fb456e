//! Runs a function's body, in SQL or Rust, and stages what it returns.

mod edits;
mod kept_key;
mod repeat;

use datafusion::prelude::DataFrame;
use tablecast_core::{
    Error, Extent, Name, Result, TableRead,
    internal::{Progress, Start},
    store::Computed,
};
use tracing::{Instrument, info_span};

use self::kept_key::kept_key;
pub(super) use self::kept_key::{SourceKey, key_places};
use super::{Job, RunOutput, incremental, inferred::Inferred, outputs::Produced, slot::Slot};
use crate::{
    Context, Role,
    function::{Memory, Returned},
    graph::{Input, Program},
    sql::{self, Query, Relation, Session, incremental::FullRun},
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

impl Given {
    /// One of a source's tables. The only one can also be called `source`.
    pub fn of_source(
        name: String,
        is_only: bool,
        rows: Option<Relation>,
        key: Vec<String>,
    ) -> Self {
        let names = [name].into_iter().chain(is_only.then(|| "source".into())).collect();
        Self { names, versions: Vec::from_iter(rows), key }
    }

    pub fn source_key(&self) -> Option<SourceKey> {
        (!self.key.is_empty())
            .then(|| SourceKey { names: self.names.clone(), key: self.key.clone() })
    }
}

/// What the body saved, unless this run starts over.
pub(super) fn memory(job: &Job, start: Start) -> Result<Memory> {
    Ok(MEMORY.get(&job.progress)?.filter(|_| start == Start::Resume).unwrap_or_default())
}

/// A session in which a body's tables are known.
pub(super) fn session(job: &Job, given: &[Given]) -> Result<Session> {
    let session = job.engine.sql.session(job.node().name.collection(), job.time);
    for Given { names, versions, .. } in given {
        let Some(newest) = versions.last() else { continue };
        for name in names {
            session.register(name, newest.clone())?;
        }
    }
    Ok(session)
}

/// The data frame of each of a function's queries.
pub(super) async fn plan(
    job: &mut Job,
    session: &Session,
    queries: &[Query],
) -> Result<Vec<(Name, DataFrame)>> {
    let mut frames = Vec::new();
    for (query, output) in queries.iter().zip(job.node().outputs.clone()) {
        query.bound.tell(&job.notices);
        let frame = session.query(query).instrument(info_span!("plan", table = %output)).await;
        let frame = frame.map_err(|error| error.table(&output))?;
        if job.node().is_model {
            job.inferred = Inferred::of(job, &output, &frame).map_err(|it| it.table(&output))?;
        }
        frames.push((output, frame));
    }
    Ok(frames)
}

/// Returns the new versions of the function's outputs, each carrying all its saved state.
pub(super) async fn run(
    job: &mut Job,
    program: &Program,
    given: Vec<Given>,
    memory: Memory,
    extent: Extent,
    start: Start,
) -> Result<RunOutput> {
    let session = session(job, &given)?;
    let rows_read = given.iter().flat_map(|given| &given.versions).map(Relation::count).sum();
    let source_keys: Vec<_> = given.iter().filter_map(Given::source_key).collect();
    let (returned, context) = match program {
        Program::Sql(queries) => {
            let frames = plan(job, &session, queries).await?;
            if job.node().role == Role::Transformer {
                return match repeat::repeat(job, &frames).await? {
                    Some(repeated) => Ok(repeated),
                    None => Box::pin(incremental::run(job, &frames, start, rows_read)).await,
                };
            }
            (frames.into_iter().map(|(_, frame)| Some(frame.into())).collect(), None)
        }
        Program::Rust(body) => {
            let arguments = given.into_iter().map(|Given { names, versions, .. }| {
                let name =
                    names.first().and_then(|name| name.rsplit('/').next()).unwrap_or_default();
                versions.into_iter().map(|version| session.frame(name, version)).collect()
            });
            let arguments = arguments.collect::<Result<_>>()?;
            let context = Context::new(job.time, session.context(), job.notices.clone(), memory);
            let called = (body.call)(arguments, context.clone()).instrument(info_span!("body"));
            (called.await?, Some(context))
        }
    };

    let (mut done, mut all) = (RunOutput { rows_read, ..RunOutput::default() }, Vec::new());
    for (output, returned) in job.node().outputs.iter().zip(returned) {
        let produced = match returned {
            Some(returned) => {
                done.computed.extend(how_computed(job, output, &returned, start));
                let produced = produce(job, output, returned, extent, &source_keys).await;
                produced.map_err(|error| error.table(output))?
            }
            None if job.node().role == Role::Generator && !job.node().has_outputs(&job.view) => {
                Produced::Read(no_rows_yet(job, output)?)
            }
            None => continue,
        };
        all.push((output.clone(), produced));
    }
    let staged = job.outputs(start).write_produced(all).await?;
    if let Some(context) = context {
        let memory = context.memory().clone();
        MEMORY.set(&mut job.progress, &memory)?;
    }
    staged.into_iter().for_each(|written| done.take(written, &job.progress.slots));
    Ok(done)
}

/// What the record of a Rust transformer's run says of a table. One that returns whole tables made
/// of only new rows is neither incremental nor in full.
fn how_computed(job: &Job, table: &Name, returned: &Returned, start: Start) -> Option<Computed> {
    let why_full = match (&returned.deletes, start) {
        _ if job.node().role != Role::Transformer => return None,
        (None, _) if job.node().inputs.iter().any(Input::is_incremental) => return None,
        (None, _) => Some(FullRun::RustBody),
        (Some(_), Start::Resume) => None,
        (Some(_), _) => Some(FullRun::StartsOver),
    };
    Some(Computed::new(table.clone(), why_full.map(|why| why.to_string())))
}

/// Starts what a body returned for one table.
async fn produce(
    job: &Job,
    output: &Name,
    Returned { rows, deletes }: Returned,
    extent: Extent,
    source_keys: &[SourceKey],
) -> Result<Produced> {
    let key = kept_key(job, output, rows.logical_plan(), source_keys);
    let columns = sql::columns(&rows, &job.notices)?;
    if job.node().cluster.is_some() && deletes.is_none() {
        return Produced::whole(job, output, rows, columns).await;
    }
    let read = match deletes {
        None => TableRead::new(output.bare(), columns.clone().with_key(key)?).with_extent(extent),
        Some(deletes) => {
            let key = job.engine.graph.options(output).key.unwrap_or(key);
            let extent = if extent == Extent::Additions { Extent::Changes } else { Extent::Edits };
            let schema = columns.clone().with_key(key)?;
            let deletes = edits::deletes(deletes, &columns, schema.key()).await?;
            TableRead::new(output.bare(), schema).with_extent(extent).with_part(deletes)
        }
    };
    Ok(Produced::Read(read.with_rows(sql::start(rows, columns).await?)))
}

/// What the table of a generator starts as, if its first run declines.
fn no_rows_yet(job: &Job, table: &Name) -> Result<TableRead> {
    let columns = job.engine.graph.options(table).columns.ok_or_else(|| {
        Error::config("its first run returned no table, so its columns are unknown")
            .hint("declare its `columns`, and it starts empty")
    })?;
    Ok(TableRead::new(table.bare(), columns))
}

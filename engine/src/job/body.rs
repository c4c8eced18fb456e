//! Runs a function's body, in SQL or Rust, and stages what it returns.

use datafusion::prelude::DataFrame;
use serde::{Serialize, de::DeserializeOwned};
use tablecast_core::{
    Error, Extent, Name, Result, State, TableRead,
    store::{Progress, Start},
};

use super::{Done, Job, kept_key::SourceKey};
use crate::{
    Context, Role,
    function::Memory,
    graph::Program,
    sql::{self, Relation},
};

/// The slot of what a body saves through its [`Context`].
const MEMORY: &str = "body";

/// Whether a body has saved something for its next run.
pub(super) fn has_memory(progress: &Progress) -> bool {
    let saved = progress.slots.get(MEMORY).and_then(Option::as_ref);
    saved.is_some_and(|it| it.get::<Memory>().ok() != Some(Memory::default()))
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

impl Job {
    pub(super) fn load<T: DeserializeOwned>(&self, slot: &str) -> Result<Option<T>> {
        self.progress.slots.get(slot).and_then(Option::as_ref).map(State::get).transpose()
    }

    pub(super) fn save(&mut self, slot: &str, value: &impl Serialize) -> Result<()> {
        self.progress.slots.insert(slot.to_owned(), Some(State::new(value)?));
        Ok(())
    }

    /// What the body saved, unless this run starts over.
    pub(super) fn memory(&self, start: Start) -> Result<Memory> {
        Ok(self.load(MEMORY)?.filter(|_| start == Start::Resume).unwrap_or_default())
    }

    /// Returns the new versions of the function's outputs, each carrying all its saved state.
    pub(super) async fn run_body(
        &mut self,
        program: &Program,
        given: Vec<Given>,
        memory: Memory,
        (extent, start): (Extent, Start),
    ) -> Result<Done> {
        let outputs = self.node().outputs.clone();
        let session = self.engine.sql.session(self.node().name.collection(), self.time);
        for Given { names, versions, .. } in &given {
            for (name, newest) in
                names.iter().zip(std::iter::repeat(versions.last()).map_while(|it| it))
            {
                session.register(name, newest.clone())?;
            }
        }
        let keyed = given.iter().filter(|it| !it.key.is_empty());
        let source_keys: Vec<_> = keyed.map(|it| (it.names.clone(), it.key.clone())).collect();
        let mut frames = Vec::new();
        let mut context = None;
        match program {
            Program::Sql(queries) => {
                for (query, output) in queries.iter().zip(&outputs) {
                    frames.push(Some(
                        session.query(query).await.map_err(|error| error.table(output))?,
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
                    self.time,
                    session.context(),
                    self.notices.clone(),
                    memory,
                ));
                frames = (body.call)(arguments, context.clone()).await?;
            }
        }

        let frames = outputs.into_iter().zip(frames);
        let staged = match &self.node().cluster {
            Some(cluster) => {
                let frames = frames.filter_map(|(output, frame)| Some((output, frame?))).collect();
                Box::pin(self.stage_on(cluster, frames, start)).await?
            }
            None => {
                self.stage(self.execute(frames.collect(), extent, &source_keys).await?, start)
                    .await?
            }
        };
        if let Some(context) = context {
            let memory = context.memory().clone();
            self.save(MEMORY, &memory)?;
        }
        let mut done = Done::default();
        staged.into_iter().for_each(|written| done.take(written, &self.progress.slots));
        Ok(done)
    }

    /// Starts the frames in this process.
    async fn execute(
        &self,
        frames: Vec<(Name, Option<DataFrame>)>,
        extent: Extent,
        source_keys: &[SourceKey],
    ) -> Result<Vec<(Name, TableRead)>> {
        let mut reads = Vec::new();
        for (output, frame) in frames {
            if let Some(frame) = frame {
                let key = self.kept_key(&output, frame.logical_plan(), source_keys);
                let (schema, batches) = sql::execute(frame, &self.notices)
                    .await
                    .map_err(|error| error.table(&output))?;
                let read = TableRead::new(output.bare(), schema.with_key(key)?)
                    .with_extent(extent)
                    .with_rows(batches);
                reads.push((output, read));
            } else if self.node().role == Role::Generator && !self.node().has_outputs(&self.view) {
                reads.push((output.clone(), self.no_rows_yet(&output)?));
            }
        }
        Ok(reads)
    }

    /// What the table of a generator starts as, if its first run declines.
    fn no_rows_yet(&self, table: &Name) -> Result<TableRead> {
        let columns = self.engine.graph.options(table).columns.ok_or_else(|| {
            Error::config("its first run returned no table, so its columns are unknown")
                .hint("declare its `columns`, and it starts empty")
        })?;
        Ok(TableRead::new(table.bare(), columns))
    }
}

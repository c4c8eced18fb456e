//! A transformer's work: resolving its inputs, and running its body on them.

use tablecast_core::{
    Error, Extent, Name, Result,
    internal::{Reference, Start},
    store::{Kind, Version},
};

use super::{
    Job, WorkResult,
    body::{self, Given},
};
use crate::{Status, function::Wants, graph::Input, sql::Relation};

pub(super) struct TransformJob<'a> {
    job: &'a mut Job,
}

impl<'a> TransformJob<'a> {
    pub fn new(job: &'a mut Job) -> Self {
        Self { job }
    }

    pub async fn run(self) -> Result<WorkResult> {
        let engine = self.job.engine.clone();
        let node = &engine.graph.nodes[self.job.id];
        let program =
            node.program.as_ref().ok_or_else(|| Error::bug("a transformer has no body"))?;
        let start = self.start()?;
        let mut given = Vec::new();
        for (place, input) in node.inputs.iter().enumerate() {
            let Some(table) = input.tables.one() else { continue };
            let versions =
                self.relations(table, input, start).await.map_err(|error| error.table(table))?;
            if versions.is_empty() && program.wants(place) == Wants::One {
                self.job.inputs().refuse_to_wait(table).await?;
                return Ok(WorkResult::Skipped(Status::Blocked { by: table.clone() }));
            }
            given.push(Given { names: vec![input.written.clone()], versions, key: Vec::new() });
        }
        self.job.announce();
        let memory = body::memory(self.job, start)?;
        let done = body::run(self.job, program, given, memory, (Extent::Whole, start)).await?;
        Ok(WorkResult::Done(done))
    }

    /// A reader of `@NEW` or `@CHANGES` whose output is missing must start over to fill it, and
    /// one with no position would add its rows a second time.
    fn start(&self) -> Result<Start> {
        let node = self.job.node();
        if self.job.start() != Start::Resume || !node.inputs.iter().any(Input::is_incremental) {
            return Ok(self.job.start());
        }
        let heads = || node.outputs.iter().filter_map(|output| self.job.view.head(output));
        if let Some(head) =
            heads().find(|head| head.kind() == Kind::Append && *head.producer() != node.name)
        {
            return Err(Error::config(format!(
                "`{}` wrote its rows, and they would be added again",
                head.producer()
            ))
            .table(head.table())
            .hint(format!(
                "give the function its old name, or replace them with `run --full {}`",
                node.name
            )));
        }
        Ok(if self.job.progress.definition.is_none() { Start::Over } else { Start::Resume })
    }

    async fn relations(&self, table: &Name, input: &Input, start: Start) -> Result<Vec<Relation>> {
        let versions = match input.reference {
            Reference::At(point) => Vec::from_iter(self.job.view.resolve(table, point).await?),
            Reference::Range(from, to) => self.job.view.range(table, from, to).await?,
            reference => {
                let Some(head) = self.job.view.head(table) else { return Ok(Vec::new()) };
                let seen = self.job.inputs().last_seen(table, start).await?;
                return Ok(vec![match reference {
                    Reference::New => {
                        Relation::of(self.job.inputs().new_rows(seen.as_ref(), head).await?)
                    }
                    _ => self.changes(seen.as_ref(), head).await?,
                }]);
            }
        };
        let mut relations = Vec::new();
        for version in &versions {
            relations.push(Relation::of(self.job.view.rows(version).await?));
        }
        Ok(relations)
    }

    async fn changes(&self, seen: Option<&Version>, head: &Version) -> Result<Relation> {
        let changes = self.job.view.changes(seen, head).await?;
        Relation::of_changes(
            changes
                .ok_or_else(|| self.job.start_again("its key or a column's type has changed"))?,
        )
    }
}

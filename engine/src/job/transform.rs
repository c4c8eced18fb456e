//! A transformer's work: resolving its inputs, and running its body on them.

use datafusion::prelude::DataFrame;
use itertools::Itertools;
use tablecast_core::{
    Error, Extent, Name, Result,
    internal::{Draft, Reference, Start},
    store::{Kind, Version},
};

use super::{
    Job, WorkResult,
    body::{self, Given},
    outputs::Produced,
};
use crate::{
    Status,
    function::Wants,
    graph::{Input, Program},
    plan::Coming,
    sql::Relation,
};

pub(crate) struct TransformJob<'a> {
    job: &'a mut Job,
}

impl<'a> TransformJob<'a> {
    pub fn new(job: &'a mut Job) -> Self {
        Self { job }
    }

    pub(super) async fn run(self) -> Result<WorkResult> {
        let engine = self.job.engine.clone();
        let program = engine.graph.nodes[self.job.id].program.as_ref();
        let program = program.ok_or_else(|| Error::bug("a transformer has no body"))?;
        let start = self.start().await?;
        let given = match self.given(program, start, &Coming::new()).await? {
            Ok(given) => given,
            Err(table) => {
                self.job.inputs().refuse_to_wait(&table).await?;
                return Ok(WorkResult::Skipped(Status::Blocked { by: table }));
            }
        };
        self.job.announce();
        let memory = body::memory(self.job, start)?;
        let done = body::run(self.job, program, given, memory, Extent::Whole, start).await?;
        Ok(WorkResult::Done(done))
    }

    /// The data frame of each of its tables, if it is in SQL and its inputs exist.
    pub async fn queries(&mut self) -> Result<Option<Vec<(Name, DataFrame)>>> {
        self.queries_on(&Coming::new()).await
    }

    /// The same, on the columns that some of its inputs are about to have.
    pub async fn queries_on(&mut self, coming: &Coming) -> Result<Option<Vec<(Name, DataFrame)>>> {
        let engine = self.job.engine.clone();
        let Some(program @ Program::Sql(queries)) = &engine.graph.nodes[self.job.id].program else {
            return Ok(None);
        };
        let Ok(given) = self.given(program, Start::Over, coming).await? else { return Ok(None) };
        let session = body::session(self.job, &given)?;
        body::plan(self.job, &session, queries).await.map(Some)
    }

    /// What a full run of these frames would give its tables, as drafts that nothing commits.
    pub async fn rehearse(&self, frames: Vec<(Name, DataFrame)>) -> Result<Vec<Draft>> {
        let mut all = Vec::new();
        for (table, frame) in frames {
            let columns = self.job.columns(&frame)?;
            all.push((table.clone(), Produced::whole(self.job, &table, frame, columns).await?));
        }
        let written = self.job.outputs(Start::Over).write_produced(all).await?;
        Ok(written.into_iter().flat_map(|it| it.draft.into_iter().chain(it.quarantine)).collect())
    }

    /// Its inputs, or else one that it has to wait for.
    async fn given(
        &self,
        program: &Program,
        start: Start,
        coming: &Coming,
    ) -> Result<Result<Vec<Given>, Name>> {
        let mut given = Vec::new();
        for (place, input) in self.job.node().inputs.iter().enumerate() {
            let Some(table) = input.tables.one() else { continue };
            let wants = program.wants(place);
            let is_newest = input.reference == Reference::HEAD || input.is_incremental();
            let versions = match coming.get(table).filter(|_| is_newest) {
                Some(columns) => columns
                    .iter()
                    .map(|it| Relation::foreseen(table, input.reference, it))
                    .collect(),
                None => self.relations(table, input, wants, start).await,
            };
            let versions = versions.map_err(|error| error.table(table))?;
            if versions.is_empty() && matches!(wants, Wants::One | Wants::Changes) {
                return Ok(Err(table.clone()));
            }
            given.push(Given { names: vec![input.written.clone()], versions, key: Vec::new() });
        }
        Ok(Ok(given))
    }

    /// Whether it edits whole tables by hand, and they can no longer be built on.
    async fn must_start_over(&self) -> Result<bool> {
        let (job, node) = (&*self.job, self.job.node());
        let heads = node.outputs.iter().filter_map(|output| job.view.head(output)).collect_vec();
        let edits = matches!(&node.program, Some(Program::Rust(body)) if body.wants.contains(&Wants::Changes));
        if !edits || heads.iter().any(|head| head.kind() != Kind::Snapshot) {
            return Ok(false);
        }
        for input in node.inputs.iter().filter(|it| it.reference == Reference::Changes) {
            for head in input.tables.heads(&job.view) {
                let seen = job.inputs().last_seen(head.table(), Start::Resume).await?;
                if seen.is_none_or(|seen| seen.schema() != head.schema()) {
                    return Ok(true);
                }
            }
        }
        Ok(!job.is_unedited() || heads.iter().any(|head| head.restores().is_some()))
    }

    /// A reader of `@NEW` or `@CHANGES` whose output is missing must start over to fill it, and
    /// one with no position would add its rows a second time.
    async fn start(&self) -> Result<Start> {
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
                "`rename {} {1}` if it is the same, or replace them with `run --full {1}`",
                head.producer(),
                node.name
            )));
        }
        let is_over = self.job.progress.definition.is_none() || self.must_start_over().await?;
        Ok(if is_over { Start::Over } else { Start::Resume })
    }

    async fn relations(
        &self,
        table: &Name,
        input: &Input,
        wants: Wants,
        start: Start,
    ) -> Result<Vec<Relation>> {
        let versions = match input.reference {
            Reference::At(point) => Vec::from_iter(self.job.view.resolve(table, point).await?),
            Reference::Range(from, to) => self.job.view.range(table, from, to).await?,
            reference => {
                let Some(head) = self.job.view.head(table) else { return Ok(Vec::new()) };
                let seen = self.job.inputs().last_seen(table, start).await?;
                return match reference {
                    Reference::New => {
                        let rows = self.job.inputs().new_rows(seen.as_ref(), head).await?;
                        Ok(vec![Relation::of(rows)])
                    }
                    _ => self.changes(seen.as_ref(), head, wants).await,
                };
            }
        };
        let mut relations = Vec::new();
        for version in &versions {
            let rows = self.job.view.rows(version).await?;
            relations.push(match input.reference {
                Reference::HEAD => Relation::of_newest(table, rows),
                _ => Relation::of(rows),
            });
        }
        Ok(relations)
    }

    /// The old rows and the new ones, for a body that takes them apart, and else all with their `_op`.
    async fn changes(
        &self,
        seen: Option<&Version>,
        head: &Version,
        wants: Wants,
    ) -> Result<Vec<Relation>> {
        let changes = self.job.view.changes(seen, head).await?;
        let changes = changes
            .ok_or_else(|| self.job.start_again("its key or a column's type has changed"))?;
        Ok(match wants {
            Wants::Changes => vec![
                Relation::of_both(changes.outdated, changes.deleted),
                Relation::of_both(changes.inserted, changes.updated),
            ],
            _ => vec![Relation::of_changes(changes)?],
        })
    }
}

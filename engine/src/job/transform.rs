//! A transformer's work: resolving its inputs, and running its body on them.

use tablecast_core::{
    Error, Extent, Name, Result,
    store::{Kind, Point, Reference, RowSet, Start, Version},
};

use super::{Done, Job, Turn, body::Given};
use crate::{Status, function::Wants, graph::Input, sql::Relation};

impl Job {
    pub(super) async fn transform(&mut self) -> Result<Turn> {
        let engine = self.engine.clone();
        let node = &engine.graph.nodes[self.id];
        let program =
            node.program.as_ref().ok_or_else(|| Error::bug("a transformer has no body"))?;
        let start = self.transform_start()?;
        let mut given = Vec::new();
        for (place, input) in node.inputs.iter().enumerate() {
            let Some(table) = input.tables.one() else { continue };
            let versions =
                self.relations(table, input, start).await.map_err(|error| error.table(table))?;
            if versions.is_empty() && program.wants(place) == Wants::One {
                self.refuse_to_wait(table).await?;
                return Ok(Turn::Skipped(Status::Blocked { by: table.clone() }));
            }
            given.push(Given { names: vec![input.written.clone()], versions, key: Vec::new() });
        }
        self.announce();
        let rows_read = given.iter().flat_map(|given| &given.versions).map(Relation::count).sum();
        let done =
            self.run_body(program, given, self.memory(start)?, (Extent::Whole, start)).await?;
        Ok(Turn::Done(Done { rows_read, ..done }))
    }

    /// A reader of `@NEW` or `@CHANGES` whose output is missing must start over to fill it, and
    /// one with no position would add its rows a second time.
    fn transform_start(&self) -> Result<Start> {
        let node = self.node();
        if self.start() != Start::Resume || !node.inputs.iter().any(Input::is_incremental) {
            return Ok(self.start());
        }
        let heads = || node.outputs.iter().filter_map(|output| self.view.head(output));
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
        Ok(if self.progress.definition.is_none() { Start::Over } else { Start::Resume })
    }

    /// Fails if an input that has never been produced never will be.
    pub(super) async fn refuse_to_wait(&self, table: &Name) -> Result<()> {
        if self.node().outputs.contains(table) {
            return Err(Error::config("it reads its own output, which has never been produced")
                .table(table)
                .hint("take it in a Rust body, as an `Option<DataFrame>`"));
        }
        self.refuse_unknown(table).await
    }

    /// Fails if a wildcard's publisher has run, and has not found a table that was left to it.
    pub(super) async fn refuse_unknown(&self, table: &Name) -> Result<()> {
        if self.view.head(table).is_none()
            && let Some(publisher) = self.engine.graph.producer(table).filter(|it| it.is_wildcard())
            && !publisher.quarantines.contains(table)
            && self.engine.store.progress(&publisher.name).await?.definition.is_some()
        {
            self.view.require(table)?;
        }
        Ok(())
    }

    async fn relations(&self, table: &Name, input: &Input, start: Start) -> Result<Vec<Relation>> {
        let versions = match input.reference {
            Reference::At(point) => Vec::from_iter(self.view.resolve(table, point).await?),
            Reference::Range(from, to) => self.view.range(table, from, to).await?,
            reference => {
                let Some(head) = self.view.head(table) else { return Ok(Vec::new()) };
                let seen = self.last_seen(table, start).await?;
                return Ok(vec![match reference {
                    Reference::New => Relation::of(self.new_rows(seen.as_ref(), head).await?),
                    _ => self.changes(seen.as_ref(), head).await?,
                }]);
            }
        };
        let mut relations = Vec::new();
        for version in &versions {
            relations.push(Relation::of(self.view.rows(version).await?));
        }
        Ok(relations)
    }

    /// The version that it last read. A table in memory has only its newest.
    pub(super) async fn last_seen(&self, table: &Name, start: Start) -> Result<Option<Version>> {
        let Some(position) = self.progress.cursor(table).filter(|_| start == Start::Resume) else {
            return Ok(None);
        };
        let seen = self.view.find(table, position.id).await?;
        if seen.is_none() && self.view.head(table).is_some_and(Version::is_stored) {
            return Err(self.start_again("the version that it last read is gone"));
        }
        Ok(seen)
    }

    async fn changes(&self, seen: Option<&Version>, head: &Version) -> Result<Relation> {
        let changes = self.view.changes(seen, head).await?;
        Relation::of_changes(
            changes.ok_or_else(|| self.start_again("its key or a column's type has changed"))?,
        )
    }

    /// The rows that a table has gained since `seen`, each once.
    pub(super) async fn new_rows(&self, seen: Option<&Version>, head: &Version) -> Result<RowSet> {
        match (seen, head.kind()) {
            (None, Kind::Blink) => self.all_kept_rows(head).await,
            (None, _) => self.view.rows(head).await,
            (Some(seen), Kind::Append) => match self.view.changes(Some(seen), head).await? {
                Some(changes) if changes.deleted.count() == 0 || !self.appends() => {
                    Ok(changes.inserted)
                }
                _ => Err(self.start_again(
                    "rows that were already passed on have been replaced or rolled back, \
                     so going on could double them",
                )),
            },
            (Some(seen), Kind::Merge)
                if self.appends() && self.was_rolled_back(seen, head).await? =>
            {
                Err(self.start_again("it was rolled back, so going on could double its rows"))
            }
            (Some(seen), _) => self.view.added(seen.number(), head).await,
        }
    }

    /// After a rollback, the source gives again the rows that were undone.
    async fn was_rolled_back(&self, seen: &Version, head: &Version) -> Result<bool> {
        let since = self.view.versions(head.table(), seen.number() + 1, head.number()).await?;
        Ok(since.iter().any(|version| version.restores().is_some()))
    }

    /// The rows that every kept version added.
    pub(super) async fn all_kept_rows(&self, head: &Version) -> Result<RowSet> {
        let oldest = self.view.resolve(head.table(), Point::Initial(0)).await?;
        let first = oldest.filter(|_| !self.progress.reset).map_or(head.number(), |it| it.number());
        self.view.added(first - 1, head).await
    }

    /// Whether what it has passed on piles up, as in an `append` table or target.
    fn appends(&self) -> bool {
        let outputs = &self.node().outputs;
        outputs.is_empty()
            || outputs
                .iter()
                .filter_map(|it| self.view.head(it))
                .any(|it| it.kind() == Kind::Append)
    }

    pub(super) fn start_again(&self, why: &str) -> Error {
        let reset = format!("`reset {}`", self.node().declared_as);
        Error::data(why).hint(match self.node().outputs.is_empty() {
            true => format!("empty the target or point at a new one, and start again with {reset}"),
            false => format!("start again with {reset}"),
        })
    }
}

//! A publisher's work: asking its source for what is new, and naming and staging the tables.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tablecast_core::{
    Error, Extent, Name, Offer, ReadRequest, Result, State, TableRead, TableRequest,
    internal::{Draft, Start, TableWriter},
    store::{Kind, Version},
};
use tracing::{Instrument, info_span};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Job, RunOutput, RunReason, WorkResult,
    body::{self, Given},
    slot::Slot,
};
use crate::{
    Status,
    function::Publishing,
    graph::Program,
    sql::{Query, Relation},
};

/// Each table has a slot within it.
const SOURCE: Slot<Saved> = Slot::new("source");

/// A hash of the queries that the source's new rows last went through.
const QUERIES: Slot<String> = Slot::new("queries");

/// Where a source left off in one table.
#[derive(Serialize, Deserialize)]
struct Saved {
    /// The source's own name for the table.
    source_name: String,
    fingerprint: String,
    state: State,
    /// With a body, the origins whose rows have passed through it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    origins: BTreeSet<String>,
}

/// What is saved for each table, by the name that the publisher gives it.
type AllSaved = BTreeMap<String, Saved>;

pub(crate) struct PublishJob<'a> {
    job: &'a mut Job,
    publishing: &'a Publishing,
}

impl<'a> PublishJob<'a> {
    pub fn new(job: &'a mut Job, publishing: &'a Publishing) -> Self {
        Self { job, publishing }
    }

    pub(super) async fn run(mut self) -> Result<WorkResult> {
        if let RunReason::Watched(settled) = &self.job.reason {
            // Another file may have begun to arrive while this run waited for its turn.
            if self.publishing.source.signature().await?.as_ref() != Some(settled) {
                return Ok(WorkResult::Skipped(Status::UpToDate));
            }
            self.job.progress.signature = Some(settled.clone());
        }
        self.job.announce();
        self.read().await.map(WorkResult::Done)
    }

    /// The versions that it would make from the very start, and the tables that the source no
    /// longer has. Nothing is committed.
    pub async fn read_whole(mut self) -> Result<(Vec<Draft>, Vec<Name>)> {
        self.job.progress.slots.clear();
        let done = Box::pin(self.read()).await?;
        Ok((done.drafts, done.vanished))
    }

    async fn read(&mut self) -> Result<RunOutput> {
        let discarded = self.discarded();
        let saved = self.resume().await?;
        let reads = self
            .publishing
            .source
            .read(self.request(&saved, &discarded)?)
            .instrument(info_span!("open_source"))
            .await?;
        let names = names(self.publishing, reads.iter().map(TableRead::name).collect())?;
        for (name, read) in names.iter().zip(&reads).filter(|_| names.len() > 1) {
            if let Some(saved) = saved.get(name).filter(|saved| saved.source_name != read.name()) {
                return Err(self.repointed(name, &saved.source_name, read.name()));
            }
        }
        let engine = self.job.engine.clone();
        let tables = names.into_iter().zip(reads).collect();
        Ok(match &engine.graph.nodes[self.job.id].program {
            None => self.publish_plainly(tables, &saved).await?,
            Some(program) => self.publish_through(program, tables, saved).await?,
        })
    }

    /// What the source would give, each under the name that its table would take.
    pub async fn offers(&mut self) -> Result<Option<Vec<(String, Offer)>>> {
        let discarded = self.discarded();
        let saved = self.resume().await?;
        let Some(offers) = self.publishing.source.offers(self.request(&saved, &discarded)?).await?
        else {
            return Ok(None);
        };
        Ok(Some(
            names(self.publishing, offers.iter().map(Offer::name).collect())?
                .into_iter()
                .zip(offers)
                .collect(),
        ))
    }

    /// Tells the source what has been committed, and gives a notice for each table that it wasn't.
    pub(super) async fn acknowledge(&self) -> Vec<String> {
        let mut notices = Vec::new();
        for (name, saved) in self.saved().unwrap_or_default() {
            if let Err(error) =
                self.publishing.source.committed(&saved.source_name, &saved.state).await
            {
                notices.push(format!("the source was not told of the commit of `{name}`: {error}"));
            }
        }
        notices
    }

    /// The state that this run leaves behind, if it starts over.
    fn discarded(&self) -> AllSaved {
        self.saved().ok().filter(|_| self.job.start() != Start::Resume).unwrap_or_default()
    }

    /// Whether a table is, or is declared to be, one that keeps every row that it is given.
    fn piles_up(&self, table: &Name) -> bool {
        let kind = self.job.engine.graph.options(table).kind;
        let kind = kind.or(self.job.view.head(table).map(Version::kind));
        matches!(kind, Some(Kind::Append | Kind::Ring | Kind::Blink))
    }

    fn saved(&self) -> Result<AllSaved> {
        SOURCE.of_each(&self.job.progress)
    }

    /// The state to read from, once it is known to be of this very source.
    async fn resume(&mut self) -> Result<AllSaved> {
        if self.job.start() != Start::Resume {
            self.job.progress.slots.clear();
        }
        let mut all = self.saved()?;
        all.retain(|name, _| {
            self.publishing.names.is_empty() || self.publishing.names.contains(name)
        });
        for (name, saved) in &all {
            let now = self.publishing.source.fingerprint(&saved.source_name).await?;
            if now != saved.fingerprint {
                return Err(self.repointed(name, &saved.fingerprint, &now));
            }
        }
        Ok(all)
    }

    fn repointed(&self, table: &str, was: &str, now: &str) -> Error {
        let function = &self.job.node().name;
        Error::config(format!(
            "the source has changed since its place was saved: it was {was}, and is now {now}"
        ))
        .table(table)
        .hint(format!("point it back, or read from the start with `--full` or `reset {function}`"))
    }

    fn request(&self, saved: &AllSaved, discarded: &AllSaved) -> Result<ReadRequest> {
        let node = self.job.node();
        let known = |name: &str| {
            let state = |all: &AllSaved| all.get(name).map(|it| it.state.clone());
            let request = TableRequest::default()
                .with_state(state(saved))
                .with_discarded_state(state(discarded));
            let Some(table) =
                Name::new(node.name.collection(), name).ok().filter(|_| node.program.is_none())
            else {
                return request.with_appends(node.outputs.iter().any(|it| self.piles_up(it)));
            };
            let options = self.job.engine.graph.options(&table);
            let previous = self.job.view.head(&table).filter(|_| self.job.start() == Start::Resume);
            request
                .with_previous(previous.map(|it| it.schema().clone()))
                .with_appends(self.piles_up(&table))
                .with_declared(options.columns)
                .with_key(options.key)
        };
        let mut values = self.publishing.initial_values.clone();
        values.extend(
            body::memory(self.job, self.job.start())?
                .values
                .into_iter()
                .filter(|_| node.program.is_some()),
        );
        // A table with checks but no quarantine still wants to know each row's line.
        let mut request = ReadRequest::default()
            .with_parameters(values)
            .with_quarantine(node.program.is_none() && self.job.engine.graph.has_checks(node))
            .with_notices(self.job.notices.clone());
        if let [only] = self.publishing.names.as_slice() {
            return Ok(request.with_any_table(known(only)));
        }
        let stored = self
            .job
            .view
            .heads()
            .map(|head| head.table())
            .chain(self.job.engine.graph.declared_tables());
        let stored =
            stored.filter(|table| table.collection() == node.name.collection()).map(Name::bare);
        for name in stored.chain(self.publishing.names.iter().map(String::as_str)) {
            request = request.with_table(name, known(name));
        }
        for (name, saved) in saved.iter().chain(discarded) {
            request = request.with_table(&saved.source_name, known(name));
        }
        let key = self.job.engine.graph.default_options(node.name.collection()).key;
        Ok(request.with_any_table(
            TableRequest::default().with_key(key.filter(|_| node.program.is_none())),
        ))
    }

    async fn publish_plainly(
        &mut self,
        tables: Vec<(String, TableRead)>,
        saved: &AllSaved,
    ) -> Result<RunOutput> {
        let (mut reads, mut names) = (Vec::new(), Vec::new());
        for (name, read) in tables {
            let table = self.claim(&name)?;
            names.push((table.clone(), read.name().to_owned()));
            reads.push((table, read));
        }
        let mut done = RunOutput::default();
        for head in self.job.node().heads(&self.job.view).filter(|_| self.job.node().is_wildcard())
        {
            let table = head.table();
            if !self.job.node().quarantines.contains(table)
                && names.iter().all(|(read, _)| read != table)
            {
                self.job.notices.say(format!(
                    "the source no longer has `{}`, which keeps its last version until `drop {table}`",
                    table.bare()
                ));
                done.vanished.push(table.clone());
            }
        }
        for (written, (table, source_name)) in
            self.job.outputs(self.job.start()).write_all(reads).await?.into_iter().zip(names)
        {
            if written.state.is_some() && !saved.contains_key(table.bare()) {
                self.refuse_doubling(&table)?;
            }
            let state = written.state.clone();
            let slot = self.keep(table.bare(), source_name, state, [].into()).await?;
            done.rows_read += written.rows_read;
            done.take(written, &[slot.entry(&self.job.progress)].into());
        }
        Ok(done)
    }

    async fn publish_through(
        &mut self,
        program: &Program,
        tables: Vec<(String, TableRead)>,
        mut saved: AllSaved,
    ) -> Result<RunOutput> {
        let advances =
            matches!(program, Program::Rust(_)) && !self.publishing.initial_values.is_empty();
        let partial = advances
            || tables
                .iter()
                .any(|(_, read)| read.schema().is_some() && read.extent() != Extent::Whole);
        if partial
            && saved.is_empty()
            && body::memory(self.job, self.job.start())?.values.is_empty()
        {
            self.job.node().outputs.iter().try_for_each(|output| self.refuse_doubling(output))?;
        }
        if let Program::Rust(body) = program
            && body.wants.len() != tables.len()
        {
            let names = tables.iter().map(|(name, _)| name).join(", ");
            return Err(Error::config(format!(
                "its body takes {} table(s), and the source has: {names}",
                body.wants.len()
            )));
        }
        if let (Program::Sql(queries), true) = (program, partial) {
            self.report_edit(queries)?;
        }
        let only_one = tables.len() == 1;
        let (mut rows_read, mut given, mut aside) = (0, Vec::new(), Vec::<Draft>::new());
        for (name, read) in tables {
            let mut origins = saved.remove(&name).map(|saved| saved.origins).unwrap_or_default();
            let source_name = read.name().to_owned();
            let key = read.schema().filter(|_| read.extent() == Extent::Additions);
            let key = key.map(|schema| schema.key().to_vec()).unwrap_or_default();
            let staged = TableWriter::scratch(&self.job.view)
                .write(self.job.meter.watch(rows_alone(read, &mut origins)?))
                .await?;
            self.keep(&name, source_name, staged.state, origins).await?;
            rows_read += staged.rows;
            let versions = staged.draft.iter().map(|draft| Relation::of(draft.rows())).collect();
            given.push(Given {
                names: [name].into_iter().chain(only_one.then(|| "source".into())).collect(),
                versions,
                key,
            });
            aside.extend(staged.draft);
        }
        let has_outputs = self.job.node().has_outputs(&self.job.view);
        let nothing_new = aside.is_empty()
            || partial && rows_read == 0 && has_outputs && self.job.start() == Start::Resume;
        let mut done = Ok(RunOutput::default());
        if !nothing_new {
            let mut memory = body::memory(self.job, self.job.start())?;
            memory.values =
                self.publishing.initial_values.clone().into_iter().chain(memory.values).collect();
            let extent = if partial { Extent::Additions } else { Extent::Whole };
            done = body::run(self.job, program, given, memory, (extent, self.job.start())).await;
        }
        for draft in aside {
            draft.discard().await;
        }
        Ok(RunOutput { rows_read, ..done? })
    }

    /// Says so if queries that only ever see new rows have been edited.
    fn report_edit(&mut self, queries: &[Query]) -> Result<()> {
        let now =
            format!("{:x}", xxh3_64(queries.iter().map(Query::canonical).join(";").as_bytes()));
        if QUERIES.get(&self.job.progress)?.is_some_and(|before| before != now) {
            self.job.notices.say(format!(
                "its `sql` has changed, and the rows that were read keep the old results; \
                 `run --full {}` computes them again, if the source has them all",
                self.job.node().declared_as.bare()
            ));
        }
        QUERIES.set(&mut self.job.progress, &now)
    }

    /// Saves the state that came with a read, and returns its slot.
    async fn keep(
        &mut self,
        name: &str,
        source_name: String,
        state: Option<State>,
        origins: BTreeSet<String>,
    ) -> Result<Slot<Saved>> {
        let slot = SOURCE.of(name);
        if let Some(state) = state {
            let fingerprint = self.publishing.source.fingerprint(&source_name).await?;
            slot.set(&mut self.job.progress, &Saved { source_name, fingerprint, state, origins })?;
        }
        Ok(slot)
    }

    /// The table of this name, which must be this publisher's.
    fn claim(&self, name: &str) -> Result<Name> {
        let table = Name::parse(name, self.job.node().name.collection())?;
        match self.job.engine.graph.producer(&table) {
            Some(producer) if producer.quarantines.contains(&table) => {
                Err(Error::config("the source has this table, and it is the name of a quarantine")
                    .table(table)
                    .hint("`exclude` it from the source, or name it otherwise in `tables`"))
            }
            Some(producer) if producer.name == self.job.node().name => Ok(table),
            Some(producer) => Err(Error::config(format!(
                "the source has this table, and `{}` produces it too",
                producer.name
            ))
            .table(table)
            .hint("`exclude` it from the source, or rename the other")),
            None => Err(Error::config(format!("`{name}` can't be a table's name"))
                .hint("name it in `tables`")),
        }
    }

    /// A source that reads from its start gives the rows that an `append` table may already have.
    fn refuse_doubling(&self, table: &Name) -> Result<()> {
        match self.job.view.head(table) {
            Some(head) if self.job.start() == Start::Resume && head.kind() == Kind::Append && head.rows() > 0 => {
                Err(Error::config(format!(
                    "`{}` gave it rows, and with no saved place this run would add them again",
                    head.producer()
                ))
                .table(table)
                .hint("if the function was renamed, give it its old name; or replace the rows with `--full`"))
            }
            _ => Ok(()),
        }
    }
}

/// The publisher's names for the source's tables: by name where all match, and else in order.
fn names(publishing: &Publishing, found: Vec<&str>) -> Result<Vec<String>> {
    let wanted = &publishing.names;
    if let Some(twice) = found.iter().duplicates().next() {
        return Err(Error::config(format!("the source has two tables named `{twice}`"))
            .hint("select one of them"));
    }
    if !wanted.is_empty() && wanted.len() != found.len() {
        return Err(Error::config(format!(
            "`tables` has {} name(s), and the source has {}: {}",
            wanted.len(),
            found.len(),
            found.join(", ")
        ))
        .hint(
            "name each of them, choose among them with the source's options, or leave `tables` out",
        ));
    }
    let is_wanted = |name: &str| wanted.iter().any(|it| it == name);
    if wanted.is_empty() || found.iter().all(|name| is_wanted(name)) {
        return Ok(found.into_iter().map(Into::into).collect());
    }
    match found.iter().zip(wanted).find(|(found, wanted)| is_wanted(found) && *found != wanted) {
        None => Ok(wanted.clone()),
        Some((found, wanted)) => {
            Err(Error::config(format!("the source's `{found}` would become `{wanted}`"))
                .hint("list `tables` in the source's order"))
        }
    }
}

/// A read for a body, which can pass rows on but can't take any back.
fn rows_alone(read: TableRead, origins: &mut BTreeSet<String>) -> Result<TableRead> {
    let Some(schema) = read.schema().cloned() else { return Ok(read) };
    let (name, extent, state) = (read.name().to_owned(), read.extent(), read.state().cloned());
    let (parts, all_keys) = read.into_parts();
    let refuse = |why: String| {
        Error::config(why)
            .table(&name)
            .hint("publish it as it is and move the body to a transformer, or use `--full`")
    };
    if extent == Extent::Changes || all_keys.is_some() {
        return Err(refuse("the source reports deletes, which can't pass through a body".into()));
    }
    let arriving: BTreeSet<_> =
        parts.iter().filter_map(|part| part.origin().map(String::from)).collect();
    if let Some(again) = origins.intersection(&arriving).next() {
        return Err(refuse(format!(
            "`{again}` has changed, and its earlier rows can't be found behind a body"
        )));
    }
    origins.extend(arriving);
    let read = parts.into_iter().fold(TableRead::new(name, schema), TableRead::with_part);
    Ok(state.into_iter().fold(read, TableRead::with_state))
}

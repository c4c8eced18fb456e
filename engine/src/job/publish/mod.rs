//! A publisher's work: asking its source for what is new, and naming and staging the tables.

mod constraints;
mod foresee;
mod keep_going;
mod log;
mod request;
mod row_by_row;
mod through_body;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tablecast_core::{
    Error, Name, Offer, ReadRequest, Result, State, TableRead,
    internal::{Draft, Progress, Start, nearest},
    store::Kind,
};
use tracing::{Instrument, info_span};

pub(crate) use self::log::{consumer, log_request};
use super::{Job, RunOutput, RunReason, WorkResult, slot::Slot};
use crate::{Status, function::Publishing, graph::Program};

/// Each table has a slot within it.
const SOURCE: Slot<Saved> = Slot::new("source");

const VANISHED: Slot<Vec<Name>> = Slot::new("vanished");

/// The tables that a publisher's source no longer had when it last ran.
pub(crate) fn vanished(progress: &Progress) -> Result<Vec<Name>> {
    Ok(VANISHED.get(progress)?.unwrap_or_default())
}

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
    /// The source's names for the tables that are known so far, by the publisher's.
    source_names: BTreeMap<String, String>,
    /// The tables that have failed, by the source's names.
    failed: BTreeMap<String, Error>,
}

impl<'a> PublishJob<'a> {
    pub fn new(job: &'a mut Job, publishing: &'a Publishing) -> Self {
        Self { job, publishing, source_names: BTreeMap::new(), failed: BTreeMap::new() }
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
        match (self.job.engine.store.is_fork(), self.publishing.source.log()) {
            // A log and its place in it are the real store's alone.
            (true, Some(_)) => self.job.progress.slots.clear(),
            (true, None) => {}
            (false, Some(_)) => self.enlist().await?,
            (false, None) => self.leave_log().await?,
        }
        let before = self.job.progress.clone();
        let done = self.read_past_failures(&before).await?;
        self.keep_constraints(&done, &before).await?;
        Ok(WorkResult::Done(done))
    }

    async fn read_source(&mut self) -> Result<RunOutput> {
        match self.publishing.source.log().filter(|_| !self.job.engine.store.is_fork()) {
            Some(log) => self.read_log(log).await,
            None => self.read().await,
        }
    }

    /// The versions that it would make from the very start, and the tables that the source no
    /// longer has. Nothing is committed.
    pub async fn read_whole(mut self) -> Result<(Vec<Draft>, Vec<Name>)> {
        self.job.progress.slots.clear();
        let done = Box::pin(self.read()).await?;
        Ok((done.drafts, done.vanished))
    }

    async fn read(&mut self) -> Result<RunOutput> {
        let (saved, request) = self.prepare().await?;
        let reads = self.publishing.source.read(request).instrument(info_span!("open_source"));
        let reads = reads.await?;
        self.publish(reads, saved).await
    }

    /// The state to read from, and the request that has it.
    async fn prepare(&mut self) -> Result<(AllSaved, ReadRequest)> {
        let discarded = self.discarded();
        let saved = self.resume().await?;
        let request = self.request(&saved, &discarded).await?;
        Ok((saved, request))
    }

    async fn publish(&mut self, reads: Vec<TableRead>, saved: AllSaved) -> Result<RunOutput> {
        let names = names(self.publishing, reads.iter().map(TableRead::name).collect())?;
        let mut tables = names.into_iter().zip(reads).collect_vec();
        self.leave_out(&mut tables);
        for (name, read) in tables.iter().filter(|_| tables.len() > 1) {
            if let Some(saved) = saved.get(name).filter(|saved| saved.source_name != read.name()) {
                return Err(self.repointed(name, &saved.source_name, read.name()));
            }
        }
        let engine = self.job.engine.clone();
        let node = &engine.graph.nodes[self.job.id];
        match &node.program {
            None => self.publish_plainly(tables, &saved).await,
            Some(Program::Sql(queries)) if node.takes_deletes() => {
                self.publish_row_by_row(queries, tables).await
            }
            Some(program) => self.publish_through(program, tables, saved).await,
        }
    }

    /// What the source would give, each under the name that its table would take. It fails if the
    /// publisher's queries couldn't follow those tables.
    pub async fn offers(&mut self) -> Result<Option<Vec<(String, Offer)>>> {
        let (_, request) = self.prepare().await?;
        let Some(offers) = self.publishing.source.offers(request).await? else { return Ok(None) };
        let names = names(self.publishing, offers.iter().map(Offer::name).collect())?;
        let offers = names.into_iter().zip(offers).collect_vec();
        if let Some(Program::Sql(queries)) = &self.job.node().program
            && self.job.node().takes_deletes()
        {
            self.require_row_by_row(queries, &offers).await?;
        }
        Ok(Some(offers))
    }

    /// Tells the source what has been committed, and gives a notice for each table that it wasn't.
    pub(super) async fn acknowledge(&self) -> Vec<String> {
        let mut notices = Vec::new();
        if self.job.engine.store.is_fork() {
            return notices;
        }
        if let Some(log) = self.publishing.source.log() {
            let told = self.acknowledge_log(log).await;
            return Vec::from_iter(
                told.err().map(|it| format!("the log was not told of the commit: {it}")),
            );
        }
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
        let mut saved = self.saved().unwrap_or_default();
        saved.retain(|name, _| self.starts_over(name));
        saved
    }

    fn starts_over(&self, name: &str) -> bool {
        self.table(name).map_or(self.job.start(), |it| self.job.start_of(&it)) != Start::Resume
    }

    fn saved(&self) -> Result<AllSaved> {
        SOURCE.of_each(&self.job.progress)
    }

    /// The state to read from, once it is known to be of this very source.
    async fn resume(&mut self) -> Result<AllSaved> {
        if self.job.start() != Start::Resume {
            self.job.progress.slots.clear();
        }
        self.forget_outdated_tables()?;
        for name in self.discarded().keys() {
            SOURCE.of(name).clear(&mut self.job.progress);
        }
        let mut all = self.saved()?;
        all.retain(|name, saved| {
            !self.failed.contains_key(&saved.source_name)
                && (self.publishing.names.is_empty() || self.publishing.names.contains(name))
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
        let found = names.iter().map(|(table, _)| table).collect_vec();
        if let Some(reread) = self.job.reason.reread() {
            reread.require_among(found.iter().copied())?;
        }
        let mut done = RunOutput { vanished: self.report_absent(&found), ..RunOutput::default() };
        VANISHED.clear(&mut self.job.progress);
        if !done.vanished.is_empty() {
            VANISHED.set(&mut self.job.progress, &done.vanished)?;
        }
        for (written, (table, source_name)) in
            self.job.outputs(self.job.start()).write_all(reads).await?.into_iter().zip(names)
        {
            let is_first = !saved.contains_key(table.bare()) && self.job.node().log().is_none();
            if written.state.is_some() && is_first {
                self.refuse_doubling(&table)?;
            }
            let state = written.state.clone();
            let slot = self.keep(table.bare(), source_name, state, [].into()).await?;
            done.rows_read += written.rows_read;
            done.take(written, &[slot.entry(&self.job.progress)].into());
        }
        Ok(done)
    }

    /// Tells of the tables that are stored or declared, and that aren't among those `found` in the
    /// source. Returns the stored ones.
    fn report_absent(&self, found: &[&Name]) -> Vec<Name> {
        let (job, node) = (&*self.job, self.job.node());
        let is_absent = |table: &&Name| !found.contains(table) && !node.quarantines.contains(table);
        let stored = node.heads(&job.view).filter(|_| node.is_wildcard()).map(|head| head.table());
        let vanished = stored.filter(is_absent).cloned().collect_vec();
        for table in &vanished {
            job.notices.say(format!(
                "the source no longer has `{}`, which keeps its last version until `drop {table}`",
                table.bare()
            ));
        }
        let declared = job.engine.graph.declared_for(node).filter(is_absent);
        for table in declared.filter(|table| !vanished.contains(table)) {
            let near = nearest(table.bare(), found.iter().map(|it| it.bare()));
            job.notices.say(format!(
                "options or checks are declared for `{}`, which neither the source nor any function has{}",
                table.bare(),
                near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default()
            ));
        }
        vanished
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

    fn source_name(&self, name: &str) -> String {
        self.source_names.get(name).map_or(name, String::as_str).to_owned()
    }

    fn table(&self, name: &str) -> Result<Name> {
        Name::parse(name, self.job.node().name.collection())
    }

    /// The table of this name, which must be this publisher's.
    fn claim(&self, name: &str) -> Result<Name> {
        let table = self.table(name)?;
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
            Some(head)
                if self.job.start_of(table) == Start::Resume
                    && head.kind() == Kind::Append
                    && head.rows() > 0 =>
            {
                Err(Error::config(format!(
                    "`{}` gave it rows, and with no saved place this run would add them again",
                    head.producer()
                ))
                .table(table)
                .hint("if it is the same function, `rename` it; or replace the rows with `--full`"))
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

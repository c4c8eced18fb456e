//! A subscriber's work: finding what its destination lacks, and handing it over.

mod attempts;
mod constraints;
mod keep_going;
mod pending;

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tablecast_core::{
    Content, Delivery, Error, ErrorKind, Holding, Mode, Name, Result, Rows, TableDelivery,
    internal::{Deliveries, Progress, Reference, Start},
    store::Version,
};
use tracing::{Instrument, info_span};

pub(crate) use self::pending::{PendingTable, needs_key};
use super::{Job, RunOutput, RunReason, WorkResult, slot::Slot};
use crate::{Status, function::Delivering};

const ROUTE: Slot<Route> = Slot::new("destination");

/// The last route that answered and its record, while another has only been attempted. That one may
/// be a typing mistake, which is then taken back.
const ANSWERED: Slot<(Route, Deliveries)> = Slot::new("answered");

/// How and where the last delivery went.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Route {
    mode: Mode,
    fingerprint: String,
    renames: Vec<(String, String)>,
}

/// Where a function last delivered, in words, if it is a subscriber.
pub(crate) fn last_destination(progress: &Progress) -> Result<Option<String>> {
    Ok(ROUTE.get(progress)?.map(|route| route.fingerprint))
}

pub(crate) struct DeliverJob<'a> {
    job: &'a mut Job,
    delivering: &'a Delivering,
}

impl<'a> DeliverJob<'a> {
    pub fn new(job: &'a mut Job, delivering: &'a Delivering) -> Self {
        Self { job, delivering }
    }

    pub(super) async fn run(job: &mut Job, delivering: &Delivering) -> Result<WorkResult> {
        if job.engine.store.is_fork() {
            return Err(Error::bug("a fork of a store delivers nothing"));
        }
        let lasting = job.engine.activity.lasting_destination(job.id);
        let is_own = lasting.is_none();
        let Some(destination) = lasting.or_else(|| delivering.destination.keeping_connection())
        else {
            return DeliverJob::new(job, delivering).deliver().await;
        };
        let delivering = Delivering { destination, ..delivering.clone() };
        let result = DeliverJob::new(job, &delivering).deliver().await;
        if is_own {
            delivering.destination.close().await;
        }
        result
    }

    async fn deliver(mut self) -> Result<WorkResult> {
        // A target may have been dropped or repointed, which only a look can tell. But a look must
        // not deliver what a `trigger_by` is holding back.
        let due = self.job.is_due();
        if !due && (self.job.reason != RunReason::Look || self.job.node().trigger_by.is_some()) {
            return Ok(WorkResult::Skipped(Status::UpToDate));
        }
        let mut pending = self.pending().instrument(info_span!("look_at_target")).await?;
        pending.retain(|pending_table| !pending_table.is_done());
        if pending.is_empty() && !due && !self.job.is_edited() && !self.failed_last().await? {
            return Ok(WorkResult::Skipped(Status::UpToDate));
        }
        self.job.announce();
        self.deliver_past_failures(pending).await.map(WorkResult::Done)
    }

    /// A history takes a delivery for each version, and every other mode just one, after any that
    /// was attempted. After an error, `pending` has all that is left to do.
    async fn deliver_together(
        &mut self,
        pending: &mut Vec<PendingTable>,
        done: &mut RunOutput,
    ) -> Result<()> {
        while !pending.is_empty() {
            let (mut after, mut tables) = (pending.clone(), Vec::new());
            for pending_table in &mut after {
                tables.push(
                    self.metered(pending_table.next_delivery(self.job, self.delivering).await?),
                );
            }
            let rows: u64 = tables.iter().map(|table| rows_sent(table, self.delivering.mode)).sum();
            let delivery = self.delivery(tables);
            // A worker that was paused may have found a target ahead of its own view. If it still
            // has the hold, it didn't, and from here on the destination's compare-and-set protects.
            self.job.engine.store.confirm_hold(&self.job.node().name).await?;
            attempts::record(self.job, &delivery).await?;
            match self
                .delivering
                .destination
                .deliver(delivery.clone())
                .instrument(info_span!("deliver", rows))
                .await
            {
                Ok(()) => attempts::note_answer(self.job, &delivery),
                // A version that is refused for good mustn't keep out the one that mends it.
                Err(error)
                    if error.kind() != ErrorKind::Transient
                        && can_pass(pending, self.delivering) =>
                {
                    *pending = pending.drain(..).map(PendingTable::past_its_attempt).collect();
                    continue;
                }
                Err(error) => return Err(error),
            }
            done.rows_read += rows;
            done.rows_delivered += rows.saturating_sub(delivery.skipped());
            *pending = after.into_iter().filter(|it| !it.is_done()).collect();
        }
        Ok(())
    }

    /// A look that finds all well after a failure is recorded, or the failure would stay the news.
    async fn failed_last(&self) -> Result<bool> {
        let last = self.job.engine.store.last_run(&self.job.node().name).await?;
        Ok(last.is_some_and(|run| run.error.is_some()))
    }

    pub fn delivery(&self, tables: Vec<TableDelivery>) -> Delivery {
        let adopt =
            self.delivering.adopt == Some(true) || matches!(self.job.reason, RunReason::Repair(_));
        Delivery::new(self.delivering.mode, tables)
            .with_adopt(adopt)
            .with_notices(self.job.notices.clone())
    }

    /// Each table that has been produced, with how far the destination has come in it.
    pub async fn pending(&mut self) -> Result<Vec<PendingTable>> {
        let versions = self.versions().await?;
        let targets = self.targets(&versions)?;
        if targets.is_empty() {
            return Ok(Vec::new());
        }

        let destination = &self.delivering.destination;
        let route = Route {
            mode: self.delivering.mode,
            fingerprint: destination.fingerprint().await?,
            renames: self.delivering.renames.clone().into_iter().collect(),
        };
        let last = ROUTE
            .get(&self.job.progress)?
            .map(|it| (it.clone(), attempts::so_far(self.job, it.mode)));
        let answered = ANSWERED.get(&self.job.progress)?.or(last.clone());
        let exactly_once = destination.abilities().is_exactly_once();
        let same_place = |(it, _): &&(Route, Deliveries)| {
            it.fingerprint == route.fingerprint && it.renames == route.renames
        };
        let record = match last.iter().chain(&answered).find(same_place) {
            _ if exactly_once => None,
            Some((_, record)) => Some(record.clone()),
            None => self.refuse_rename(&route).await.map(|()| Some(Deliveries::default()))?,
        };
        let holding: Holding = match &record {
            Some(record) => record.held.iter().map(|(table, it)| (table.clone(), it.id)).collect(),
            None => destination.holds(&targets).await?,
        };
        let new_mode = answered.as_ref().is_some_and(|(it, _)| it.mode != route.mode);
        let (mut constraints, mut unfinished) = (BTreeMap::new(), Vec::new());
        if destination.abilities().copies_schema() {
            let schemas =
                versions.iter().map(|it| (it.table().clone(), it.schema().clone())).collect();
            constraints = self.constraints(&schemas).await?;
            unfinished = destination.unfinished(&targets).await?;
        }
        let mut pending = Vec::new();
        for (version, (table, name)) in versions.into_iter().zip(targets) {
            let (held, afresh) = (holding.get(&table).copied(), self.resends(&table, new_mode));
            let mut pending_table = PendingTable {
                is_unfinished: unfinished.contains(&table),
                constraints: constraints.remove(&table),
                version,
                name,
                held,
                afresh,
                attempted: None,
            };
            if let Some(attempt) = record.as_ref().and_then(|it| it.attempted.get(&table)) {
                pending_table
                    .resume(self.job.view.find(&table, attempt.id).await?, self.delivering);
            }
            pending.push(pending_table);
        }
        self.job.progress.deliveries = record;
        ROUTE.set(&mut self.job.progress, &route)?;
        ANSWERED.clear(&mut self.job.progress);
        if let Some(answered) = answered.filter(|(it, _)| *it != route && !exactly_once) {
            ANSWERED.set(&mut self.job.progress, &answered)?;
        }
        Ok(pending)
    }

    /// The version to deliver of each table that has been produced.
    async fn versions(&self) -> Result<Vec<Version>> {
        let mut versions = Vec::new();
        for input in &self.job.node().inputs {
            let heads = input.tables.heads(&self.job.view);
            if let Some(table) = input.tables.one().filter(|_| heads.is_empty()) {
                self.job.inputs().refuse_to_wait(table).await?;
            }
            if let Reference::At(point) = input.reference {
                for head in heads {
                    versions.extend(self.job.view.resolve(head.table(), point).await?);
                }
            }
        }
        let versions =
            versions.into_iter().unique_by(|version| version.table().clone()).collect_vec();
        if let Some(reread) = self.job.reason.reread() {
            reread.require_among(versions.iter().map(Version::table))?;
        }
        Ok(versions)
    }

    /// Each of their tables with its target's name, which no other may have.
    fn targets(&self, versions: &[Version]) -> Result<Vec<(Name, String)>> {
        let targets = versions
            .iter()
            .map(|it| (it.table().clone(), target(self.delivering, it.table())))
            .collect_vec();
        if let Some(name) = targets.iter().map(|(_, name)| name).duplicates().next() {
            let tables = targets
                .iter()
                .filter(|(_, other)| other == name)
                .map(|(table, _)| table)
                .join("` and `");
            return Err(Error::config(format!("`{tables}` would both be delivered as `{name}`"))
                .hint("rename one, or give each a subscriber of its own"));
        }
        Ok(targets)
    }

    /// Whether a table is sent as if its target had nothing.
    fn resends(&self, table: &Name, is_new_mode: bool) -> bool {
        match &self.job.reason {
            _ if self.job.start_of(table) == Start::Reset => true,
            RunReason::Repair(tables) => tables.contains(table),
            _ if self.delivering.piles_up() => false,
            _ if self.job.start_of(table) == Start::Over => true,
            // With no record in the target, a run by hand is the way to write it again.
            RunReason::Asked => {
                is_new_mode || !self.delivering.destination.abilities().is_exactly_once()
            }
            _ => is_new_mode,
        }
    }

    /// A destination with no record of its own is only known by the subscriber's name.
    async fn refuse_rename(&self, route: &Route) -> Result<()> {
        if route.mode != Mode::Append || self.job.start() == Start::Reset {
            return Ok(());
        }
        let reads = |table: &Name| self.job.node().reads(table);
        for (function, progress) in self.job.engine.store.all_progress().await? {
            let theirs = ROUTE.get(&progress).ok().flatten();
            let is_gone = self.job.engine.graph.named(&function).is_none();
            if is_gone && theirs.as_ref() == Some(route) && progress.positions.keys().any(reads) {
                return Err(Error::config(format!(
                    "`{function}` has appended these tables there, so their rows would be doubled"
                ))
                .hint(format!(
                    "`rename {function} {}` if it is the same, or `reset {function}` to send them all again", self.job.node().declared_as
                )));
            }
        }
        Ok(())
    }

    fn metered(&self, table: TableDelivery) -> TableDelivery {
        table.map_rows(|rows| {
            let meter = self.job.meter.clone();
            Rows::new(rows.count(), move || {
                let meter = meter.clone();
                rows.stream().inspect_ok(move |batch| meter.add(batch.num_rows())).boxed()
            })
        })
    }
}

/// Whether some attempts were being made again, and whole tables can take their place.
fn can_pass(tables: &[PendingTable], delivering: &Delivering) -> bool {
    let is_outdated =
        |it: &PendingTable| it.attempted.as_ref().is_some_and(|old| old.id() != it.version.id());
    !delivering.piles_up() && tables.iter().any(is_outdated)
}

/// The name that a table is delivered under.
pub(crate) fn target(delivering: &Delivering, table: &Name) -> String {
    let renamed =
        delivering.renames.get(&table.to_string()).or_else(|| delivering.renames.get(table.bare()));
    renamed.map_or(table.bare(), String::as_str).to_owned()
}

fn rows_sent(table: &TableDelivery, mode: Mode) -> u64 {
    match table.content() {
        Content::Added(rows) => rows.count(),
        Content::Changes { inserted, updated, deleted } => {
            inserted.count()
                + updated.count()
                + if mode == Mode::Upsert { 0 } else { deleted.count() }
        }
        _ => table.rows().count(),
    }
}

//! A subscriber's work: finding what its destination lacks, and handing it over.

use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tablecast_core::{
    Content, Delivery, Error, ErrorKind, Holding, Mode, Name, Result, Rows, TableDelivery,
    store::{Deliveries, Reference, Start},
};

use super::{Done, Job, Sending, Turn, Urge};
use crate::{Status, function::Delivering};

const SLOT: &str = "destination";

/// The last route that answered and its record, while another has only been attempted. That one may
/// be a typing mistake, which is then taken back.
pub(super) const ANSWERED_SLOT: &str = "answered";

/// How and where the last delivery went.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Route {
    mode: Mode,
    fingerprint: String,
    renames: Vec<(String, String)>,
}

impl Job {
    pub(super) async fn deliver(&mut self, delivering: &Delivering) -> Result<Turn> {
        // A target may have been dropped or repointed, which only a look can tell. But a look must
        // not deliver what a `trigger_by` is holding back.
        let due = self.is_due();
        if !due && (self.urge != Urge::Look || self.node().trigger_by.is_some()) {
            return Ok(Turn::Skipped(Status::UpToDate));
        }
        let mut pending = self.pending(delivering).await?;
        pending.retain(|sending| !sending.is_done());
        if pending.is_empty() && !due && !self.failed_last().await? {
            return Ok(Turn::Skipped(Status::UpToDate));
        }
        self.announce();
        let mut done = Done {
            delivered: pending.iter().map(|it| it.version.table().clone()).collect(),
            ..Done::default()
        };
        // A history takes a delivery for each version, and every other mode just one, after any that
        // was attempted.
        while !pending.is_empty() {
            let (before, mut tables) = (pending.clone(), Vec::new());
            for sending in &mut pending {
                tables.push(self.metered(self.next_delivery(sending, delivering).await?));
            }
            let rows: u64 = tables.iter().map(|table| rows_sent(table, delivering.mode)).sum();
            let delivery = self.delivery(delivering, tables);
            // A worker that was paused may have found a target ahead of its own view. If it still
            // has the hold, it didn't, and from here on the destination's compare-and-set protects.
            self.engine.store.confirm_hold(&self.node().name).await?;
            self.record_attempt(&delivery).await?;
            match delivering.destination.deliver(delivery.clone()).await {
                Ok(()) => self.note_answer(&delivery),
                // A version that is refused for good mustn't keep out the one that mends it.
                Err(error)
                    if error.kind() != ErrorKind::Transient && can_pass(&before, delivering) =>
                {
                    pending = before.into_iter().map(Sending::past_its_attempt).collect();
                    continue;
                }
                Err(error) => return Err(error),
            }
            done.rows_read += rows;
            done.rows_delivered += rows.saturating_sub(delivery.skipped());
            pending.retain(|sending| !sending.is_done());
        }
        Ok(Turn::Done(done))
    }

    /// A look that finds all well after a failure is recorded, or the failure would stay the news.
    async fn failed_last(&self) -> Result<bool> {
        let last = self.engine.store.runs(Some(&self.node().name), 1).await?;
        Ok(last.iter().any(|(_, run)| run.error.is_some()))
    }

    pub fn delivery(&self, delivering: &Delivering, tables: Vec<TableDelivery>) -> Delivery {
        let adopt = delivering.adopt == Some(true) || matches!(self.urge, Urge::Repair(_));
        Delivery::new(delivering.mode, tables).with_adopt(adopt).with_notices(self.notices.clone())
    }

    /// Each table that has been produced, with how far the destination has come in it.
    pub async fn pending(&mut self, delivering: &Delivering) -> Result<Vec<Sending>> {
        let mut versions = Vec::new();
        for input in &self.node().inputs {
            let heads = input.tables.heads(&self.view);
            if let Some(table) = input.tables.one().filter(|_| heads.is_empty()) {
                self.refuse_to_wait(table).await?;
            }
            if let Reference::At(point) = input.reference {
                for head in heads {
                    versions.extend(self.view.resolve(head.table(), point).await?);
                }
            }
        }
        let versions =
            versions.into_iter().unique_by(|version| version.table().clone()).collect_vec();
        let targets = versions
            .iter()
            .map(|it| (it.table().clone(), target(delivering, it.table())))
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
        if targets.is_empty() {
            return Ok(Vec::new());
        }

        let destination = &delivering.destination;
        let route = Route {
            mode: delivering.mode,
            fingerprint: destination.fingerprint().await?,
            renames: delivering.renames.clone().into_iter().collect(),
        };
        let last = self.load::<Route>(SLOT)?.map(|it| (it.clone(), self.deliveries(it.mode)));
        let answered = self.load(ANSWERED_SLOT)?.or(last.clone());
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
        let resends = |table: &Name| match (&self.urge, delivering.mode) {
            _ if self.start() == Start::Reset => true,
            (Urge::Repair(tables), _) => tables.contains(table),
            (_, Mode::Append | Mode::History) => false,
            (Urge::Full, _) => true,
            // With no record in the target, a run by hand is the way to write it again.
            (Urge::Asked, _) => new_mode || !exactly_once,
            _ => new_mode,
        };
        let mut pending = Vec::new();
        for (version, (table, name)) in versions.into_iter().zip(targets) {
            let (held, afresh) = (holding.get(&table).copied(), resends(&table));
            let mut sending = Sending { version, name, held, afresh, attempted: None };
            if let Some(attempt) = record.as_ref().and_then(|it| it.attempted.get(&table)) {
                sending.resume(self.view.find(&table, attempt.id).await?, delivering);
            }
            pending.push(sending);
        }
        self.progress.deliveries = record;
        self.save(SLOT, &route)?;
        self.progress.slots.remove(ANSWERED_SLOT);
        if let Some(answered) = answered.filter(|(it, _)| *it != route && !exactly_once) {
            self.save(ANSWERED_SLOT, &answered)?;
        }
        Ok(pending)
    }

    /// A destination with no record of its own is only known by the subscriber's name.
    async fn refuse_rename(&self, route: &Route) -> Result<()> {
        if route.mode != Mode::Append || self.start() == Start::Reset {
            return Ok(());
        }
        let reads =
            |table: &Name| self.node().inputs.iter().any(|input| input.tables.contains(table));
        for (function, progress) in self.engine.store.all_progress().await? {
            let theirs =
                progress.slots.get(SLOT).cloned().flatten().and_then(|it| it.get::<Route>().ok());
            let is_gone = self.engine.graph.nodes.iter().all(|node| node.name != function);
            if is_gone && theirs.as_ref() == Some(route) && progress.positions.keys().any(reads) {
                return Err(Error::config(format!(
                    "`{function}` has appended these tables there, so their rows would be doubled"
                ))
                .hint(format!(
                    "give the subscriber its old name, or `reset {function}` to send them all again"
                )));
            }
        }
        Ok(())
    }

    fn metered(&self, table: TableDelivery) -> TableDelivery {
        let watch = |rows: &Rows| {
            let (rows, meter) = (rows.clone(), self.meter.clone());
            Rows::new(rows.count(), move || {
                let meter = meter.clone();
                rows.stream().inspect_ok(move |batch| meter.add(batch.num_rows())).boxed()
            })
        };
        let content = match table.content() {
            Content::Added(rows) => Content::Added(watch(rows)),
            Content::Changes { inserted, updated, deleted } => Content::Changes {
                inserted: watch(inserted),
                updated: watch(updated),
                deleted: watch(deleted),
            },
            other => other.clone(),
        };
        TableDelivery::new(table.table().clone(), table.schema().clone(), watch(table.rows()))
            .with_name(table.name())
            .with_version(table.version(), table.number(), table.time())
            .with_held(table.held())
            .with_content(content)
    }
}

/// Whether some attempts were being made again, and whole tables can take their place.
fn can_pass(sendings: &[Sending], delivering: &Delivering) -> bool {
    let is_outdated =
        |it: &Sending| it.attempted.as_ref().is_some_and(|old| old.id() != it.version.id());
    !matches!(delivering.mode, Mode::Append | Mode::History) && sendings.iter().any(is_outdated)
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

//! A cycle: some functions and all that is downstream of them, each at most once and in order.
//!
//! Its unit is the group: a function, or all those of a diamond. A group holds its functions only
//! while it runs, and they see the store as it was then, with only each other's commits added. So
//! cycles overlap freely, and the sides of a diamond always match.
//!
//! Say that `totals` and `counts` are both computed from `orders`, and `report` joins the two. Run
//! one at a time, `totals` could read version 7 of `orders`, and `counts` a version 8 that another
//! cycle has committed meanwhile. The report would then mix two moments. As a group, all three are
//! held and share one view, in which `orders` stays at 7. Version 8 leaves them behind, and the next
//! cycle takes it up.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, TimeDelta, Utc};
use futures::{StreamExt, stream::FuturesUnordered};
use itertools::Itertools;
use tablecast_core::{
    Error, Name, Result,
    internal::{Hold, View},
    store::{Kind, Version},
};

use crate::{
    Engine, Event, Outcome, Selection, Status,
    deadline::Deadline,
    graph::NodeId,
    job::{self, RunReason},
};

/// How many groups of one cycle, and functions of one group, run side by side.
const AT_ONCE: usize = 8;

/// What a cycle did.
#[derive(Debug, Clone)]
pub struct Cycle {
    outcomes: Vec<Outcome>,
}

impl Cycle {
    /// What became of each function, in dependency order.
    pub fn outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    /// Whether no function failed, or was left out for want of time.
    pub fn is_ok(&self) -> bool {
        let is_late = |it: &Outcome| matches!(it.status, Status::OutOfTime);
        self.errors().next().is_none() && !self.outcomes.iter().any(is_late)
    }

    /// Why functions failed.
    pub fn errors(&self) -> impl Iterator<Item = &Error> {
        self.outcomes.iter().filter_map(|outcome| match &outcome.status {
            Status::Ran(run) | Status::Failed(run) => run.error.as_ref(),
            _ => None,
        })
    }
}

/// The functions of a cycle, each with why it may run.
pub(crate) type Scope = BTreeMap<NodeId, RunReason>;

/// The functions that didn't run for a failure, each with the function that failed.
pub(crate) type Failures = BTreeMap<NodeId, Name>;

/// What became of the functions of a group.
pub(crate) struct GroupResult {
    pub outcomes: BTreeMap<NodeId, Outcome>,
    pub failures: Failures,
    /// The versions that they committed.
    pub versions: Vec<Version>,
}

/// What kind of cycle a group runs in.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Pace {
    /// One that was asked for at this time.
    Asked(DateTime<Utc>),
    /// One of `serve`'s, in which a blink table's rows last for their period.
    Serving,
}

impl Engine {
    /// Runs one cycle. A function that fails is in the result; an error is the store's own.
    pub async fn run(&self, selection: Selection) -> Result<Cycle> {
        let scope = self.select_cycle(&selection, &self.view().await?)?;
        let deadline = selection.timeout.and_then(Deadline::after);
        let timed = Self { deadline, keeps_going: selection.keeps_going, ..self.clone() };
        self.require_unpaused(&selection).await?;
        self.record_interruptions().await?;
        timed.in_time(self.require_keys(&scope)).await??;
        let cycle = timed.cycle(scope).await?;
        if self.graph.has_short_history() && !self.store.is_fork() {
            self.trim().await?;
        }
        Ok(cycle)
    }

    /// Holds functions, always in one order so that two processes can't wait for each other.
    pub(crate) async fn hold(&self, functions: BTreeSet<&Name>) -> Result<Vec<Hold>> {
        let mut holds = Vec::new();
        for function in functions {
            let waiting = || self.emit(&Event::Waiting { function: function.clone() });
            holds.push(self.store.hold(function, waiting).await?);
        }
        Ok(holds)
    }

    pub(crate) async fn cycle(&self, scope: Scope) -> Result<Cycle> {
        let (graph, pace) = (&self.graph, Pace::Asked(self.store.clock().now()));
        let mut unfinished: BTreeSet<_> = scope.keys().copied().collect();
        let mut waiting = BTreeMap::<_, Scope>::new();
        for (id, reason) in scope {
            waiting.entry(graph.group[id]).or_default().insert(id, reason);
        }
        let (mut failures, mut outcomes, mut versions) =
            (Failures::new(), BTreeMap::new(), Vec::new());
        let mut running = FuturesUnordered::new();
        loop {
            let is_ready = |_: &NodeId, group: &mut Scope| {
                let mut above = group.keys().flat_map(|&id| &graph.waits_for[id]);
                above.all(|id| group.contains_key(id) || !unfinished.contains(id))
            };
            for (_, group) in waiting.extract_if(.., is_ready).take(AT_ONCE - running.len()) {
                running.push(self.run_group(group, failures.clone(), pace));
            }
            let Some(finished) = running.next().await else { break };
            let group = finished?;
            unfinished.retain(|id| !group.outcomes.contains_key(id));
            failures.extend(group.failures);
            outcomes.extend(group.outcomes);
            versions.extend(group.versions);
        }
        // In a fork, that would copy the rows which it only reads.
        if !self.store.is_fork() {
            self.compact_after(&versions).await;
        }
        Ok(Cycle { outcomes: outcomes.into_values().collect() })
    }

    /// Gives each function of a group its turn. Those among `failures` don't run.
    pub(crate) async fn run_group(
        &self,
        mut waiting: Scope,
        mut failures: Failures,
        pace: Pace,
    ) -> Result<GroupResult> {
        let graph = &self.graph;
        let holds = self.hold(waiting.keys().map(|&id| &graph.nodes[id].name).collect());
        // Without them it is out of time, and no function does anything.
        let _holds = self.in_time(holds).await.ok().transpose()?;
        let mut view = self.view().await?;
        let time = match pace {
            Pace::Asked(time) => time,
            Pace::Serving => self.store.clock().now(),
        };
        let mut unfinished: BTreeSet<_> = waiting.keys().copied().collect();
        let (mut outcomes, mut committed, mut halted) = (BTreeMap::new(), Vec::new(), Vec::new());
        let mut running = FuturesUnordered::new();
        loop {
            let is_ready =
                |&id: &NodeId, _: &mut RunReason| graph.waits_for[id].is_disjoint(&unfinished);
            for (id, reason) in waiting.extract_if(.., is_ready).take(AT_ONCE - running.len()) {
                let mut own_and_above = [&id].into_iter().chain(&graph.waits_for[id]);
                let failed = own_and_above.find_map(|id| failures.get(id)).cloned();
                let view = view.clone();
                running.push(async move {
                    let (status, mut versions) = match failed.clone() {
                        Some(by) => (Status::Blocked { by }, Vec::new()),
                        None => job::run(self, id, reason, view.clone(), time, pace).await,
                    };
                    let lasts = matches!(pace, Pace::Serving)
                        && !matches!(status, Status::Ran(_) | Status::Failed(_));
                    let is_over = |head: &&Version| {
                        versions.iter().all(|new| new.table() != head.table())
                            && (!lasts || self.blink_end(head) <= time)
                    };
                    let over = self.blinking(id, &view).filter(is_over).cloned().collect_vec();
                    if !over.is_empty() && !self.is_out_of_time() {
                        let job = self.dry_job(id, RunReason::Behind, &view).await?;
                        versions.extend(Box::pin(job::clear(job, over)).await?);
                    }
                    Ok::<_, Error>((id, failed, status, versions))
                });
            }
            let Some(finished) = running.next().await else { break };
            let (id, failed, status, versions) = finished?;
            let function = graph.nodes[id].name.clone();
            let is_halted = matches!(status, Status::Paused | Status::Cancelled);
            halted.extend(is_halted.then(|| function.clone()));
            let holds_up = is_halted || matches!(status, Status::Failed(_));
            let failed = failed.or(holds_up.then(|| function.clone()));
            failures.extend(failed.map(|by| (id, by)));
            unfinished.remove(&id);
            view.advance(versions.iter().cloned());
            committed.extend(versions);
            let outcome = Outcome { function, status };
            self.emit(&Event::Finished(outcome.clone()));
            outcomes.insert(id, outcome);
        }
        // One that is stopped holds up the join of its diamond, and nothing further.
        failures.retain(|_, by| !halted.contains(by));
        Ok(GroupResult { outcomes, failures, versions: committed })
    }

    /// When `serve` clears a blink table's rows.
    pub(crate) fn blink_end(&self, head: &Version) -> DateTime<Utc> {
        let period = TimeDelta::from_std(self.settings.blink_period).unwrap_or(TimeDelta::MAX);
        head.time().checked_add_signed(period).unwrap_or(DateTime::<Utc>::MAX_UTC)
    }

    /// A function's blink tables that have rows.
    pub(crate) fn blinking<'a>(
        &'a self,
        id: NodeId,
        view: &'a View,
    ) -> impl Iterator<Item = &'a Version> {
        let node = &self.graph.nodes[id];
        node.heads(view).filter(|head| {
            head.kind() == Kind::Blink
                && head.rows() > 0
                && head.is_stored() == node.copy_data
                && self.graph.options(head.table()).kind == Some(Kind::Blink)
        })
    }
}

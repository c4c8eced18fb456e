//! Works out the states, from each function's marks, progress and runs, and those upstream of it.

use std::{collections::BTreeMap, time::Duration};

use chrono::{DateTime, Utc};
use itertools::Itertools;
use tablecast_core::{
    Name, Result,
    internal::{Marks, Progress, View},
    store::{Cutoff, Run, Version},
};

use super::{Freshness, FunctionHealth, Health, Report, TableHealth};
use crate::{
    Engine, Role,
    cycle::Pace,
    frozen::{self, Frozen},
    graph::{Node, NodeId},
    halt::Halt,
    job::{self, RunReason},
};

/// How far back a run that counts is looked for, before all of a function's runs are read.
const FEW_RUNS: u32 = 16;

impl Engine {
    /// How every function and table stands now. It first records any run that has lost its process.
    #[doc(hidden)]
    pub async fn health(&self) -> Result<Report> {
        self.record_interruptions().await?;
        let (view, marks) = (self.view().await?, self.store.all_marks().await?);
        let (progress, frozen) = (self.store.all_progress().await?, self.frozen(&view).await?);
        let mut survey =
            Survey { engine: self, view, marks, progress, frozen, report: Report::default() };
        for id in 0..self.graph.nodes.len() {
            survey.add(id).await?;
        }
        Ok(survey.with_orphans())
    }

    /// The last run of a function as it is declared now, if that failed. Those of an edit that has
    /// been undone, or mended, are passed over, as are those that were cancelled.
    async fn failure(
        &self,
        node: &Node,
        progress: &Progress,
        last: Option<&Run>,
    ) -> Result<Option<Run>> {
        // The first release kept nothing that tells an edit of a source from its undoing.
        let can_tell =
            progress.edition.is_some() || progress.ran_at.is_none() || node.endpoint.is_empty();
        let counts =
            |run: &Run| run.cutoff != Some(Cutoff::Cancelled) && (!can_tell || node.is_as_in(run));
        let mut run = last.filter(|last| counts(last)).cloned();
        for limit in [FEW_RUNS, u32::MAX] {
            if run.is_none() && last.is_some() {
                let latest = self.store.runs(Some(&node.name), limit).await?;
                run = latest.into_iter().map(|(_, run)| run).find(counts);
            }
        }
        Ok(run.filter(|run| run.error.is_some()))
    }
}

/// A report in the making. A function's place in it is its id.
struct Survey<'a> {
    engine: &'a Engine,
    view: View,
    marks: BTreeMap<Name, Marks>,
    progress: BTreeMap<Name, Progress>,
    frozen: Vec<Frozen<'a>>,
    report: Report,
}

impl Survey<'_> {
    async fn add(&mut self, id: NodeId) -> Result<()> {
        let (engine, graph) = (self.engine, &self.engine.graph);
        let node = &graph.nodes[id];
        let progress = self.progress.remove(&node.name).unwrap_or_default();
        let marks = self.marks.remove(&node.name).unwrap_or_default();
        let underway = engine.activity.underway(&node.name);
        let is_running = underway.is_some() || marks.begun.is_some();
        let behind = self.behind(node, &progress);
        let last_run = engine.store.last_run(&node.name).await?;
        // A transformer that was cut off with nothing to catch up on has left nothing undone.
        let matters =
            |run: &Run| run.cutoff.is_none() || behind.is_some() || node.role != Role::Transformer;
        let failure = engine.failure(node, &progress, last_run.as_ref()).await?.filter(matters);
        let above = graph.triggered_by[id].iter().map(|&id| self.report.functions[id].refreshed);
        let confirmed = above.max().flatten().filter(|_| behind.is_none());
        let refreshed = progress.ran_at.map(|own| own.max(confirmed.unwrap_or(own)));
        let mut health = (self.stopped(node, &marks, failure.as_ref()))
            .or(is_running.then(|| Health::plain(Freshness::Running)))
            .or_else(|| self.upstream(id, Freshness::HeldUp))
            .or_else(|| self.frozen(node))
            .or(behind)
            .or_else(|| self.upstream(id, Freshness::Behind))
            .unwrap_or(Health::plain(Freshness::Fresh));
        // What holds it up is as old as it is, however young its other triggers are.
        let holder = self.report.functions.iter().find(|it| health.by.as_ref() == Some(&it.name));
        let held_since =
            holder.filter(|_| health.state == Freshness::HeldUp).and_then(|it| it.refreshed);
        let refreshed = refreshed.map(|own| own.min(held_since.unwrap_or(own)));
        let mut tables = self.tables(node, &health, refreshed, &job::vanished(&progress)?);
        if let Some(run) = failure.as_ref().filter(|run| !run.failed_tables.is_empty()) {
            tables.iter_mut().for_each(|table| self.set_apart(table, run));
        }
        if let Some(late) = tables.iter().find(|it| it.health.state == Freshness::Overdue)
            && health.state == Freshness::Fresh
        {
            health = late.health.clone();
        }
        self.report.tables.extend(tables);
        let (name, is_paused) = (node.name.clone(), marks.is_paused);
        let function =
            FunctionHealth { name, health, is_paused, underway, last_run, failure, refreshed };
        self.report.functions.push(function);
        Ok(())
    }

    /// Gives a table a state of its own, after a run that kept going past some.
    fn set_apart(&self, table: &mut TableHealth, run: &Run) {
        let error = run.failed_tables.get(&table.name);
        if error.is_some() {
            table.refreshed = table.head.as_ref().map(Version::time);
            table.overdue = self.overdue(&table.name, table.refreshed);
        }
        if table.health.state == Freshness::Failed {
            table.health = match (error, &table.overdue) {
                (Some(error), _) => Health::because(Freshness::Failed, error.to_string()),
                (None, Some(why)) => Health::because(Freshness::Overdue, why),
                (None, None) => Health::plain(Freshness::Fresh),
            };
        }
    }

    /// What has stopped a function itself.
    fn stopped(&self, node: &Node, marks: &Marks, failure: Option<&Run>) -> Option<Health> {
        match self.engine.halt(node, marks, &self.view, &RunReason::Behind, Pace::Serving) {
            Some(Halt::Paused) => {
                Some(Health::because(Freshness::Paused, "it waits to be resumed"))
            }
            Some(Halt::Cancelled { .. }) => {
                Some(Health::because(Freshness::Cancelled, "its last run was cancelled"))
            }
            None => Some(Health::because(Freshness::Failed, failure?.error.as_ref()?.to_string())),
        }
    }

    /// A table that it reads, and that will never change again.
    fn frozen(&self, node: &Node) -> Option<Health> {
        let vanished =
            self.report.tables.iter().filter(|it| it.health.state == Freshness::Orphaned);
        let is_read = |table: &&Name| node.inputs.iter().any(|it| it.tables.one() == Some(table));
        let vanished = vanished.map(|it| &it.name).filter(is_read);
        let frozen = self.frozen.iter().filter(|it| it.reader.name == node.name);
        let table = frozen.map(|it| it.table).chain(vanished).next()?;
        Some(Health::because(Freshness::HeldUp, frozen::why(table)))
    }

    /// The work that a function has yet to do.
    fn behind(&self, node: &Node, progress: &Progress) -> Option<Health> {
        let mut triggers = node.trigger_heads(&self.view).into_iter();
        let is_new = |head: &&Version| {
            // Another process may have committed since the view was taken.
            progress.positions.get(head.table()).is_none_or(|seen| {
                head.is_stored() && seen.id != head.id() && seen.number <= head.number()
            })
        };
        let why = if progress.reset {
            "it has been reset".to_owned()
        } else if progress.ran_at.is_none() {
            return Some(Health::because(Freshness::New, "it has never run"));
        } else if progress.definition.is_none() {
            "one of its tables was dropped".to_owned()
        } else if node.is_edited(progress) {
            "it, or a value that it uses, has been edited since it last ran".to_owned()
        } else if job::recomputes(node, progress) {
            "SQL's answers have been corrected since it last ran".to_owned()
        } else {
            format!("`{}` has a newer version", triggers.find(is_new)?.table())
        };
        Some(Health::because(Freshness::Behind, why))
    }

    /// The first function upstream that leaves this one held up, or behind.
    fn upstream(&self, id: NodeId, state: Freshness) -> Option<Health> {
        use Freshness::*;
        let mut above =
            self.engine.graph.waits_for[id].iter().map(|&id| &self.report.functions[id]);
        let node = &self.engine.graph.nodes[id];
        let spares = |run: &Run| {
            !run.failed_tables.is_empty() && !run.failed_tables.keys().any(|it| node.reads(it))
        };
        above.find_map(|FunctionHealth { name, health, failure, .. }| {
            let what = match (state, health.state) {
                _ if health.state == state && health.by.is_some() => return Some(health.clone()),
                (HeldUp, HeldUp) => "is held up",
                (HeldUp, Paused) => "is paused",
                (HeldUp, Cancelled) => "was cancelled",
                (HeldUp, Failed) if failure.as_ref().is_some_and(spares) => return None,
                (HeldUp, Failed) => "has failed",
                (HeldUp, Overdue) => "is overdue",
                (Behind, New) => "has never run",
                (Behind, Behind) => "is behind",
                _ => return None,
            };
            Some(Health { state, by: Some(name.clone()), why: Some(format!("`{name}` {what}")) })
        })
    }

    fn tables(
        &self,
        node: &Node,
        health: &Health,
        refreshed: Option<DateTime<Utc>>,
        vanished: &[Name],
    ) -> Vec<TableHealth> {
        let stored = node.quarantines.iter().filter(|table| self.view.head(table).is_some());
        let found = node.heads(&self.view).map(Version::table);
        let describe = |table: &Name| {
            let head = self.view.head(table).cloned();
            // A table that isn't copied is only in the process that made it.
            let is_made = head.is_some() || !node.copy_data;
            let is_gone = vanished.contains(table);
            let refreshed = if is_gone { head.as_ref().map(Version::time) } else { refreshed };
            let refreshed = refreshed.filter(|_| is_made);
            let overdue = self.overdue(table, refreshed);
            let health = match (health.state, &overdue) {
                (Freshness::Fresh | Freshness::Running, Some(why)) => {
                    Health::because(Freshness::Overdue, why)
                }
                _ if is_gone => Health::because(Freshness::Orphaned, "its source no longer has it"),
                (Freshness::Fresh | Freshness::Behind, _) if !is_made => {
                    Health::because(Freshness::New, "its function hasn't made it")
                }
                _ => health.clone(),
            };
            let (name, function) = (table.clone(), node.name.clone());
            TableHealth { name, function, health, head, refreshed, overdue }
        };
        let declared = self.engine.graph.declared_for(node);
        node.outputs
            .iter()
            .chain(found)
            .chain(declared)
            .chain(stored)
            .unique()
            .map(describe)
            .collect()
    }

    fn overdue(&self, table: &Name, refreshed: Option<DateTime<Utc>>) -> Option<String> {
        let limit = self.engine.graph.options(table).max_age?;
        let age = (self.engine.store.clock().now() - refreshed?).to_std().ok()?;
        let words = |time: Duration| humantime::format_duration(time).to_string();
        let rounded = Duration::from_secs(age.as_secs() + 1);
        (age > limit).then(|| {
            format!("`{table}` is {} old, and its `max_age` is {}", words(rounded), words(limit))
        })
    }

    fn with_orphans(mut self) -> Report {
        for head in self.view.heads() {
            if self.report.tables.iter().all(|it| it.name != *head.table()) {
                self.report.tables.push(TableHealth {
                    name: head.table().clone(),
                    function: head.producer().clone(),
                    health: Health::because(Freshness::Orphaned, "no function here makes it"),
                    head: Some(head.clone()),
                    refreshed: Some(head.time()),
                    overdue: None,
                });
            }
        }
        self.report
    }
}

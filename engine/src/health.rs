//! Says of each function and table whether it is current, and if not, why. The command line, the API
//! and the page all take their states from here.

use std::{collections::BTreeMap, time::Duration};

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::Serialize;
use tablecast_core::{
    Name, Result,
    internal::{Marks, Progress, View},
    store::{Cutoff, Run, Version},
};

use crate::{
    Engine, Event, Outcome, Status,
    activity::Underway,
    cycle::Pace,
    graph::{Node, NodeId},
    halt::Halt,
    job::{self, RunReason},
};

/// How a function or a table stands. It has the first of these that holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Freshness {
    /// A table that no function makes any more.
    Orphaned,
    /// Nothing may start it.
    Paused,
    /// Its last run was cancelled, and nothing has triggered it since.
    Cancelled,
    /// Its last run failed, and it is still declared as it was then.
    Failed,
    /// Some process is running it.
    Running,
    /// A function upstream is paused, cancelled, failed or overdue.
    HeldUp,
    /// It has never run, or never been made.
    New,
    /// It has been edited, or has yet to take a version, or the same holds upstream.
    Behind,
    /// A table hasn't been brought up to date within its `max_age`.
    Overdue,
    /// None of these holds.
    Fresh,
}

impl Freshness {
    /// Whether someone should see to it.
    pub fn is_wrong(self) -> bool {
        !matches!(self, Self::Fresh | Self::Running | Self::Orphaned)
    }
}

/// A state, with its cause.
#[derive(Debug, Clone)]
pub struct Health {
    /// The state.
    pub state: Freshness,
    /// The function upstream that is the cause.
    pub by: Option<Name>,
    /// The cause, as a sentence.
    pub why: Option<String>,
}

/// How one function stands.
pub struct FunctionHealth {
    /// The function.
    pub name: Name,
    /// Its state.
    pub health: Health,
    /// Whether it is paused.
    pub is_paused: bool,
    /// Its run in this process.
    pub underway: Option<Underway>,
    /// Its latest run that has ended.
    pub last_run: Option<Run>,
    /// When it last ran, or found that what triggers it had nothing new.
    pub refreshed: Option<DateTime<Utc>>,
}

/// How one table stands.
pub struct TableHealth {
    /// The table.
    pub name: Name,
    /// The function that makes it, or did.
    pub function: Name,
    /// Its state.
    pub health: Health,
    /// Its newest version.
    pub head: Option<Version>,
    /// When it was last brought up to date.
    pub refreshed: Option<DateTime<Utc>>,
    /// If that is longer ago than its `max_age`, a sentence that says so.
    pub overdue: Option<String>,
}

/// How everything stands, in dependency order.
#[derive(Default)]
pub struct Report {
    /// Every function.
    pub functions: Vec<FunctionHealth>,
    /// Every table that a function is to make, and then the others that are stored.
    pub tables: Vec<TableHealth>,
}

impl Health {
    fn plain(state: Freshness) -> Self {
        Self { state, by: None, why: None }
    }

    fn because(state: Freshness, why: impl Into<String>) -> Self {
        Self { state, by: None, why: Some(why.into()) }
    }
}

impl Engine {
    /// How every function and table stands now.
    #[doc(hidden)]
    pub async fn health(&self) -> Result<Report> {
        self.record_interruptions().await?;
        let (view, marks) = (self.view().await?, self.store.all_marks().await?);
        let progress = self.store.all_progress().await?;
        let mut survey = Survey { engine: self, view, marks, progress, report: Report::default() };
        for (id, node) in self.graph.nodes.iter().enumerate() {
            survey.add(id, self.store.last_run(&node.name).await?)?;
        }
        Ok(survey.with_orphans())
    }

    /// Brings the records of runs up to date with what has happened outside any run.
    pub(crate) async fn settle_records(&self) -> Result<()> {
        self.record_interruptions().await?;
        for node in &self.graph.nodes {
            if self.is_undone(node).await?
                && let Some(_hold) = self.store.try_hold(&node.name).await?
            {
                let now = self.store.clock().now();
                let mut run = Run::new(node.name.clone(), now, now);
                run.notices.push("the edit that made it fail has been undone".into());
                self.store.record(&run).await?;
                let outcome = Outcome { function: node.name.clone(), status: Status::Ran(run) };
                self.emit(&Event::Finished(outcome));
            }
        }
        Ok(())
    }

    async fn record_interruptions(&self) -> Result<()> {
        for run in self.store.record_interruptions().await? {
            let outcome = Outcome { function: run.function.clone(), status: Status::Failed(run) };
            self.emit(&Event::Finished(outcome));
        }
        Ok(())
    }

    /// Whether its last run failed by an edit, and it is now as it was when it last succeeded.
    async fn is_undone(&self, node: &Node) -> Result<bool> {
        let last = self.store.last_run(&node.name).await?;
        if !last.is_some_and(|run| run.error.is_some() && !is_as_it_failed(node, &run)) {
            return Ok(false);
        }
        let progress = self.store.progress(&node.name).await?;
        Ok(progress.definition.is_some() && !node.is_edited(&progress))
    }
}

fn is_as_it_failed(node: &Node, run: &Run) -> bool {
    node.lacks.is_some() || run.edition.as_ref().is_none_or(|it| *it == node.edition)
}

/// A report in the making. A function's place in it is its id.
struct Survey<'a> {
    engine: &'a Engine,
    view: View,
    marks: BTreeMap<Name, Marks>,
    progress: BTreeMap<Name, Progress>,
    report: Report,
}

impl Survey<'_> {
    fn add(&mut self, id: NodeId, last_run: Option<Run>) -> Result<()> {
        let (engine, graph) = (self.engine, &self.engine.graph);
        let node = &graph.nodes[id];
        let progress = self.progress.remove(&node.name).unwrap_or_default();
        let marks = self.marks.remove(&node.name).unwrap_or_default();
        let underway = engine.activity.underway(&node.name);
        let is_running = underway.is_some() || marks.begun.is_some();
        let behind = self.behind(node, &progress);
        let above = graph.triggered_by[id].iter().map(|&id| self.report.functions[id].refreshed);
        let confirmed = above.max().flatten().filter(|_| behind.is_none());
        let refreshed = progress.ran_at.map(|own| own.max(confirmed.unwrap_or(own)));
        let mut health = (self.stopped(node, &marks, last_run.as_ref()))
            .or(is_running.then(|| Health::plain(Freshness::Running)))
            .or_else(|| self.upstream(id, Freshness::HeldUp))
            .or(behind)
            .or_else(|| self.upstream(id, Freshness::Behind))
            .unwrap_or(Health::plain(Freshness::Fresh));
        let tables = self.tables(node, &health, refreshed, &job::vanished(&progress)?);
        if let Some(late) = tables.iter().find(|it| it.health.state == Freshness::Overdue)
            && health.state == Freshness::Fresh
        {
            health = late.health.clone();
        }
        self.report.tables.extend(tables);
        let (name, is_paused) = (node.name.clone(), marks.is_paused);
        let function = FunctionHealth { name, health, is_paused, underway, last_run, refreshed };
        self.report.functions.push(function);
        Ok(())
    }

    /// What has stopped a function itself.
    fn stopped(&self, node: &Node, marks: &Marks, last_run: Option<&Run>) -> Option<Health> {
        match self.engine.halt(node, marks, &self.view, &RunReason::Behind, Pace::Serving) {
            Some(Halt::Paused) => {
                Some(Health::because(Freshness::Paused, "it waits to be resumed"))
            }
            Some(Halt::Cancelled { .. }) => {
                Some(Health::because(Freshness::Cancelled, "its last run was cancelled"))
            }
            None => {
                let run = last_run.filter(|run| run.cutoff != Some(Cutoff::Cancelled))?;
                let error = run.error.as_ref().filter(|_| is_as_it_failed(node, run))?;
                Some(Health::because(Freshness::Failed, error.to_string()))
            }
        }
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
            "it has been edited since it last ran".to_owned()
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
        above.find_map(|FunctionHealth { name, health, .. }| {
            let what = match (state, health.state) {
                _ if health.state == state && health.by.is_some() => return Some(health.clone()),
                (HeldUp, Paused) => "is paused",
                (HeldUp, Cancelled) => "was cancelled",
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
        node.outputs.iter().chain(found).chain(stored).unique().map(describe).collect()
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

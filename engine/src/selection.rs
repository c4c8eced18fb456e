//! Where a cycle starts, and the functions that it then has.

use std::{collections::BTreeSet, time::Duration};

use itertools::Itertools;
use tablecast_core::{Name, Result, internal::View};

use crate::{
    Engine, Role,
    cycle::Scope,
    graph::NodeId,
    job::{Reread, RunReason},
};

/// Where a cycle starts.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    from: Origin,
    full: bool,
    only: bool,
    reread: Reread,
    pub(crate) keeps_going: bool,
    pub(crate) timeout: Option<Duration>,
}

#[derive(Debug, Clone, Default)]
enum Origin {
    #[default]
    All,
    Functions(Vec<String>),
    Table(Name),
}

impl Selection {
    /// Every publisher, every timed generator, and all that is behind.
    pub fn all() -> Self {
        Self::default()
    }

    /// These functions, whether or not they are behind. With none, the same as [`Selection::all`].
    pub fn of(functions: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let functions = functions.into_iter().map(Into::into).collect_vec();
        Self {
            from: if functions.is_empty() { Origin::All } else { Origin::Functions(functions) },
            ..Self::default()
        }
    }

    /// The functions that a table triggers, where they are behind.
    pub fn downstream_of(table: Name) -> Self {
        Self { from: Origin::Table(table), ..Self::default() }
    }

    /// Makes the functions that it starts from ignore their saved state, and start over.
    #[must_use]
    pub fn full(self, full: bool) -> Self {
        Self { full, ..self }
    }

    /// Confines [`full`](Self::full), [`since`](Self::since) and [`until`](Self::until) to these
    /// tables of the function that it starts from.
    #[must_use]
    pub fn tables(mut self, tables: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.reread.tables = tables.into_iter().map(Into::into).collect();
        self
    }

    /// Has the publishers that it starts from read again the rows whose cursor is at least this, in
    /// place of the new ones.
    #[must_use]
    pub fn since(mut self, value: impl Into<String>) -> Self {
        self.reread.since = Some(value.into());
        self
    }

    /// As [`since`](Self::since), for the rows whose cursor is below this.
    #[must_use]
    pub fn until(mut self, value: impl Into<String>) -> Self {
        self.reread.until = Some(value.into());
        self
    }

    /// Has every publisher and subscriber of the cycle [keep going](crate::Publisher::keep_going)
    /// where it can.
    #[must_use]
    pub fn keep_going(self, keep_going: bool) -> Self {
        Self { keeps_going: keep_going, ..self }
    }

    /// Leaves out all that is downstream of the functions that it starts from, which is then behind.
    #[must_use]
    pub fn only(self, only: bool) -> Self {
        Self { only, ..self }
    }

    /// Stops the cycle after this time. The runs in progress then fail, and commit nothing.
    #[must_use]
    pub fn timeout(self, timeout: impl Into<Option<Duration>>) -> Self {
        Self { timeout: timeout.into(), ..self }
    }

    /// The functions that it names.
    pub(crate) fn named(&self) -> &[String] {
        match &self.from {
            Origin::Functions(names) => names,
            _ => &[],
        }
    }
}

impl Engine {
    /// The functions that [`Engine::run`] could run.
    #[doc(hidden)]
    pub async fn scope(&self, selection: &Selection) -> Result<Vec<Name>> {
        let scope = self.select_cycle(selection, &self.view().await?)?;
        Ok(scope.into_keys().map(|id| self.graph.nodes[id].name.clone()).collect())
    }

    /// What [`Engine::select`] gives, and the functions that every cycle has.
    pub(crate) fn select_cycle(&self, selection: &Selection, view: &View) -> Result<Scope> {
        let mut scope = self.select(selection)?;
        // A slip of the pen is no failure of the function.
        for (node, reread) in
            scope.iter().filter_map(|(&id, it)| Some((&self.graph.nodes[id], it.reread()?)))
        {
            if node.heads(view).next().is_some() {
                let tables = node.heads(view).map(|head| head.table());
                reread.require_among(tables).map_err(|error| error.function(&node.name))?;
            }
        }
        let always = self.graph.nodes.iter().enumerate().filter(|&(id, node)| {
            // A cycle ends the rows of the last, and makes the tables that a restart has lost.
            self.blinking(id, view).next().is_some() || !node.copy_data && !node.has_outputs(view)
        });
        let always = always.map(|(id, _)| id).collect();
        for id in if selection.only { always } else { self.graph.downstream(always) } {
            scope.entry(id).or_insert(RunReason::Look);
        }
        if self.store.is_fork() {
            self.try_edits(selection, &mut scope);
        }
        Ok(scope)
    }

    /// In a fork, a cycle runs what has been edited and what is named, and delivers nothing.
    fn try_edits(&self, selection: &Selection, scope: &mut Scope) {
        let nodes = &self.graph.nodes;
        let may_be_edited = match selection.from {
            _ if selection.only => BTreeSet::new(),
            Origin::All => (0..nodes.len()).collect(),
            _ => self.graph.upstream(scope.keys().copied().collect()),
        };
        for id in may_be_edited {
            let reason = scope.entry(id).or_insert(RunReason::Edit);
            let is_named = *reason == RunReason::Asked && !selection.named().is_empty();
            if !is_named && !matches!(reason, RunReason::Full | RunReason::Reread(_)) {
                *reason = RunReason::Edit;
            }
        }
        scope.retain(|&id, _| nodes[id].role != Role::Subscriber);
    }

    /// The selected functions, and all that they trigger.
    pub(crate) fn select(&self, selection: &Selection) -> Result<Scope> {
        let nodes = &self.graph.nodes;
        let (started, others): (Vec<_>, Vec<_>) = match &selection.from {
            Origin::All => {
                let starts = |&id: &NodeId| match nodes[id].role {
                    Role::Generator => nodes[id].timer.is_some(),
                    role => role == Role::Publisher,
                };
                let may_be_behind =
                    |id: NodeId| nodes[id].starts_itself() || !nodes[id].triggers().is_empty();
                (0..nodes.len()).filter(|id| starts(id) || may_be_behind(*id)).partition(starts)
            }
            Origin::Functions(names) => (
                names.iter().map(|name| self.graph.find(name)).flatten_ok().try_collect()?,
                Vec::new(),
            ),
            Origin::Table(table) => {
                let triggered = nodes
                    .iter()
                    .positions(|node| node.triggers().iter().any(|it| it.contains(table)));
                (Vec::new(), triggered.collect())
            }
        };
        let rereads = selection.reread != Reread::default();
        if rereads {
            selection.reread.check(selection.full, started.iter().map(|&id| &nodes[id]))?;
        }
        let reason = |id| match started.contains(&id) {
            true if rereads => RunReason::Reread(selection.reread.clone()),
            true if selection.full => RunReason::Full,
            true => RunReason::Asked,
            false => RunReason::Look,
        };
        let scope = match selection.only {
            true => started.iter().copied().collect(),
            false => self.graph.downstream(started.iter().chain(&others).copied().collect()),
        };
        Ok(scope.into_iter().map(|id| (id, reason(id))).collect())
    }
}

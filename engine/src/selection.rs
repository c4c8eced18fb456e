//! Where a cycle starts, and the functions that it then has.

use itertools::Itertools;
use tablecast_core::{Name, Result, internal::View};

use crate::{Engine, Role, cycle::Scope, graph::NodeId, job::RunReason};

/// Where a cycle starts.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    from: From,
    full: bool,
}

#[derive(Debug, Clone, Default)]
enum From {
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
            from: if functions.is_empty() { From::All } else { From::Functions(functions) },
            full: false,
        }
    }

    /// The functions that a table triggers, where they are behind.
    pub fn downstream_of(table: Name) -> Self {
        Self { from: From::Table(table), full: false }
    }

    /// Makes the functions that it starts from ignore their saved state, and start over.
    #[must_use]
    pub fn full(self, full: bool) -> Self {
        Self { full, ..self }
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
        let always = self.graph.nodes.iter().enumerate().filter(|&(id, node)| {
            // A cycle ends the rows of the last, and makes the tables that a restart has lost.
            self.blinking(id, view).next().is_some() || !node.copy_data && !node.has_outputs(view)
        });
        for id in self.graph.downstream(always.map(|(id, _)| id).collect()) {
            scope.entry(id).or_insert(RunReason::Look);
        }
        Ok(scope)
    }

    /// The selected functions, and all that they trigger.
    pub(crate) fn select(&self, selection: &Selection) -> Result<Scope> {
        let nodes = &self.graph.nodes;
        let (started, others): (Vec<_>, Vec<_>) = match &selection.from {
            From::All => {
                let starts = |&id: &NodeId| match nodes[id].role {
                    Role::Generator => nodes[id].timer.is_some(),
                    role => role == Role::Publisher,
                };
                let may_be_behind = |id: NodeId| {
                    nodes[id].role == Role::Generator || !nodes[id].triggers().is_empty()
                };
                (0..nodes.len()).filter(|id| starts(id) || may_be_behind(*id)).partition(starts)
            }
            From::Functions(names) => (
                names.iter().map(|name| self.graph.find(name)).flatten_ok().try_collect()?,
                Vec::new(),
            ),
            From::Table(table) => {
                let triggered = nodes
                    .iter()
                    .positions(|node| node.triggers().iter().any(|it| it.contains(table)));
                (Vec::new(), triggered.collect())
            }
        };
        let reason = |id| match started.contains(&id) {
            true if selection.full => RunReason::Full,
            true => RunReason::Asked,
            false => RunReason::Look,
        };
        let scope = self.graph.downstream(started.iter().chain(&others).copied().collect());
        Ok(scope.into_iter().map(|id| (id, reason(id))).collect())
    }
}

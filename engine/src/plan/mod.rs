//! Says what a run would do, and refuses one that is bound to fail, without changing anything.
//!
//! It goes through the functions in order, and carries along the columns that each table would then
//! have. So every query is planned on what its inputs are about to be, and not on what they are.

mod delivery;
mod keys;
mod tables;

use std::collections::BTreeMap;

use tablecast_core::{Error, Name, Result, Schema, internal::View};

use crate::{
    Engine, Selection,
    cycle::Pace,
    function::Work,
    graph::NodeId,
    halt::Halt,
    job::{Job, RunReason},
};

/// What a run would do with one function.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Planned {
    /// The function.
    pub function: Name,
    /// What it would read, create, alter and delete, a sentence for each. None, if it wouldn't run.
    pub steps: Vec<String>,
    /// What there is to say of its queries.
    pub notices: Vec<String>,
    /// Why it would fail, where that can be known now.
    pub error: Option<Error>,
}

/// The tables that may get a new version, each with its columns if those can be told.
pub(crate) type Coming = BTreeMap<Name, Option<Schema>>;

impl Engine {
    /// What [`Engine::run`] would do. It stores no rows from a source, so it knows a delivery's
    /// counts only for versions that are in the store already.
    pub async fn plan(&self, selection: Selection) -> Result<Vec<Planned>> {
        let (view, mut coming, mut planned) = (self.view().await?, Coming::new(), Vec::new());
        let (marks, pace) = (self.store.all_marks().await?, Pace::Asked(self.store.clock().now()));
        for (id, reason) in self.select_cycle(&selection, &view)? {
            let node = &self.graph.nodes[id];
            let halt =
                marks.get(&node.name).and_then(|it| self.halt(node, it, &view, &reason, pace));
            let mut job = self.dry_job(id, reason, &view).await?;
            let mut triggers = node.triggers().into_iter();
            let runs =
                job.is_due() || triggers.any(|it| coming.keys().any(|table| it.contains(table)));
            let steps = match &node.work {
                _ if matches!(halt, Some(Halt::Paused)) => {
                    Ok(vec!["nothing, as it is paused".into()])
                }
                Work::Deliver(delivering) if runs || node.trigger_by.is_none() => {
                    delivery::steps(&mut job, delivering, &coming).await
                }
                _ if !runs => Ok(Vec::new()),
                _ => Box::pin(tables::steps(&mut job, &mut coming)).await,
            };
            let (steps, error) = match steps {
                Ok(steps) => (steps, None),
                Err(error) => (Vec::new(), Some(self.explain(node, error))),
            };
            let notices = if node.program.is_some() { self.told(&job.notices) } else { Vec::new() };
            planned.push(Planned { function: node.name.clone(), steps, notices, error });
        }
        Ok(planned)
    }

    /// A job outside any run.
    pub(crate) async fn dry_job(&self, id: NodeId, reason: RunReason, view: &View) -> Result<Job> {
        let progress = self.store.progress(&self.graph.nodes[id].name).await?;
        Ok(Job::new(self, id, reason, view.clone(), self.store.clock().now(), progress))
    }
}

//! Refuses a cycle that is bound to fail at its end, for want of a key.

use tablecast_core::{Name, Result, Schema, internal::View};

use crate::{
    Engine,
    cycle::Scope,
    function::{Delivering, Work},
    graph::{Node, NodeId},
    job::{self, PublishJob, RunReason},
};

impl Engine {
    /// Fails if a subscriber's mode needs a key that one of its tables won't have.
    pub(crate) async fn require_keys(&self, scope: &Scope) -> Result<()> {
        for &subscriber in scope.keys() {
            let node = &self.graph.nodes[subscriber];
            let Work::Deliver(Delivering { mode, .. }) = node.work else { continue };
            if !mode.needs_key() {
                continue;
            }
            let view = self.store.view().await?;
            for &id in &self.graph.waits_for[subscriber] {
                if let Some(table) = Box::pin(self.keyless_output(id, node, &view)).await? {
                    return Err(job::needs_key(mode).table(table).function(&node.name));
                }
            }
        }
        Ok(())
    }

    /// The first of a function's tables that `reader` takes, and that is sure to have no key.
    async fn keyless_output(&self, id: NodeId, reader: &Node, view: &View) -> Result<Option<Name>> {
        let node = &self.graph.nodes[id];
        let is_at_risk = |table: &Name| {
            reader.reads(table) && self.graph.options(table).key.is_none_or(|key| key.is_empty())
        };
        let output = node.outputs.iter().filter(|it| is_at_risk(it)).min().cloned();
        let Work::Publish(publishing) = &node.work else {
            return Ok(output.filter(|_| !node.is_model));
        };
        // Once it has run, the delivery's own check costs no second look at the source.
        if view.heads().any(|head| *head.producer() == node.name) {
            return Ok(None);
        }
        let made_of = |name: &str| match node.program {
            Some(_) => output.clone(),
            None => Name::new(node.name.collection(), name).ok().filter(is_at_risk),
        };
        let is_keyless = |columns: &Schema| columns.key().is_empty();
        let mut job = self.dry_job(id, RunReason::Asked, view).await?;
        let mut publisher = PublishJob::new(&mut job, publishing);
        // A source that can't be reached is the run's to report.
        let Ok(Some(offers)) = publisher.offers().await else { return Ok(None) };
        // Some sources only show their keys in a read, which would cost as much as the run.
        let (keyless, others): (Vec<_>, Vec<_>) =
            offers.iter().partition(|(_, offer)| offer.schema().is_some_and(is_keyless));
        // A body may pass on the key of any of the source's tables.
        if node.program.is_some() && !others.is_empty() {
            return Ok(None);
        }
        Ok(keyless.iter().filter_map(|(name, _)| made_of(name)).min())
    }
}

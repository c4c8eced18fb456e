//! Refuses a cycle that is bound to fail at its end, for want of a key.

use std::collections::BTreeSet;

use tablecast_core::{Name, Result, internal::View};

use crate::{
    Engine,
    cycle::Scope,
    function::{Delivering, Work},
    graph::NodeId,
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
            let is_read =
                |table: &Name| node.inputs.iter().any(|input| input.tables.contains(table));
            for &id in &self.graph.waits_for[subscriber] {
                if let Some(table) =
                    self.keyless_outputs(id, &view).await?.into_iter().find(is_read)
                {
                    return Err(job::needs_key(mode).table(table).function(&node.name));
                }
            }
        }
        Ok(())
    }

    /// The tables of a function that are sure to have no key.
    async fn keyless_outputs(&self, id: NodeId, view: &View) -> Result<BTreeSet<Name>> {
        let node = &self.graph.nodes[id];
        let mut keyless: BTreeSet<_> =
            node.outputs.iter().filter(|_| !node.is_model).cloned().collect();
        let has_run = view.heads().any(|head| *head.producer() == node.name);
        if let Work::Publish(publishing) = &node.work
            && node.program.is_none()
        {
            keyless.clear();
            // Once it has run, the delivery's own check costs no second look at the source. And a
            // source that can't be reached is the run's to report.
            if !has_run
                && let Ok(Some(offers)) = PublishJob::new(
                    &mut self.dry_job(id, RunReason::Asked, view).await?,
                    publishing,
                )
                .offers()
                .await
            {
                let lacking = offers
                    .iter()
                    .filter(|(_, offer)| offer.schema().is_none_or(|it| it.key().is_empty()));
                keyless.extend(
                    lacking.filter_map(|(name, _)| Name::new(node.name.collection(), name).ok()),
                );
            }
        }
        keyless.retain(|table| self.graph.options(table).key.is_none_or(|key| key.is_empty()));
        Ok(keyless)
    }
}

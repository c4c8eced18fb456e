//! Finds the constraints of a subscriber's tables, and the targets that their foreign keys point at.

use std::collections::BTreeMap;

use tablecast_core::{Constraints, Name, ParentTarget, Result, Schema};

use super::{DeliverJob, target};
use crate::{
    Check,
    function::Work,
    job::{PublishJob, RunReason},
};

impl DeliverJob<'_> {
    /// Those of all its tables, which have these columns. Only a table that is published as it is
    /// has any. They are for a destination that copies schemas, and may cost a look at a source.
    pub async fn constraints(
        &self,
        tables: &BTreeMap<Name, Schema>,
    ) -> Result<BTreeMap<Name, Constraints>> {
        let (engine, mut all) = (&self.job.engine, BTreeMap::new());
        for &id in &engine.graph.waits_for[self.job.id] {
            let node = &engine.graph.nodes[id];
            let (Work::Publish(publishing), None) = (&node.work, &node.program) else { continue };
            let mut job = engine.dry_job(id, RunReason::Look, &self.job.view).await?;
            let described = Box::pin(PublishJob::new(&mut job, publishing).described()).await?;
            let mut selected = BTreeMap::new();
            for (name, it) in &described {
                let table = Name::parse(name, node.name.collection())?;
                if self.job.node().reads(&table) {
                    let known = tables.get(&table).zip(it.constraints.as_ref());
                    selected.insert(&*it.source_name, (table, known));
                }
            }
            let parent = |name: &str| {
                let (table, known) = selected.get(name)?;
                Some((ParentTarget::new(table.clone(), target(self.delivering, table)), *known))
            };
            for (table, known) in selected.values() {
                let Some((schema, constraints)) = *known else { continue };
                let mut constraints = constraints.clone().resolve_parents(schema, parent);
                constraints.omit_foreign_keys(|key| {
                    let parent = &key.target.as_ref()?.table;
                    let quarantines = engine.graph.checks(parent).iter().any(Check::quarantines);
                    quarantines.then(|| format!("a check may quarantine rows of `{}`", key.parent))
                });
                all.insert(table.clone(), constraints);
            }
        }
        Ok(all)
    }
}

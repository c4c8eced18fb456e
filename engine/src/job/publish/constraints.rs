//! A source's indexes, foreign keys and defaults, kept for the subscribers that copy them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tablecast_core::{Constraints, Result, internal::Progress};

use super::{AllSaved, PublishJob};
use crate::{
    function::Work,
    graph::Node,
    job::{RunOutput, RunReason, slot::Slot},
};

const CONSTRAINTS: Slot<AllDescribed> = Slot::new("constraints");

/// What a source has said of one table.
#[derive(Serialize, Deserialize)]
pub(in crate::job) struct Described {
    /// The name by which other tables' foreign keys know it.
    pub source_name: String,
    pub constraints: Option<Constraints>,
}

/// By the names that the publisher gives its tables.
pub(in crate::job) type AllDescribed = BTreeMap<String, Described>;

impl PublishJob<'_> {
    /// What its source said at its last run. If nothing had a use for that then, it is asked now.
    pub(in crate::job) async fn described(mut self) -> Result<AllDescribed> {
        if let Some(saved) = CONSTRAINTS.get(&self.job.progress)? {
            return Ok(saved);
        }
        let offers = self.offers().await?.into_iter().flatten();
        self.source_names = offers.map(|(name, offer)| (name, offer.name().to_owned())).collect();
        self.describe().await
    }

    /// Saves them with a run. One that follows a log only asks when a table or its columns are new.
    pub(super) async fn keep_constraints(
        &mut self,
        done: &RunOutput,
        before: &Progress,
    ) -> Result<()> {
        if !self.job.engine.graph.nodes.iter().any(|node| self.is_copied_by(node)) {
            CONSTRAINTS.clear(&mut self.job.progress);
            return Ok(());
        }
        let is_altered = done.drafts.iter().any(|draft| {
            self.job.view.head(draft.table()).is_none_or(|it| it.schema() != draft.rows().schema())
        });
        let saved = CONSTRAINTS.get(before)?;
        if saved.is_some() && self.job.reason == RunReason::Woken && !is_altered {
            return Ok(());
        }
        let mut all = saved.unwrap_or_default();
        for (name, now) in self.describe().await? {
            if !self.failed.contains_key(&now.source_name) || !all.contains_key(&name) {
                all.insert(name, now);
            }
        }
        CONSTRAINTS.set(&mut self.job.progress, &all)
    }

    fn is_copied_by(&self, node: &Node) -> bool {
        let reads = |name: &String| self.table(name).is_ok_and(|it| node.reads(&it));
        matches!(&node.work, Work::Deliver(it) if it.destination.abilities().copies_schema())
            && self.job.node().program.is_none()
            && self.source_names.keys().any(reads)
    }

    async fn describe(&self) -> Result<AllDescribed> {
        let request = self.request(&AllSaved::new(), &AllSaved::new()).await?.with_range(None);
        let mut found = self.publishing.source.constraints(request).await?;
        let described = |(name, source_name): (&String, &String)| {
            let constraints = found.remove(source_name);
            (name.clone(), Described { source_name: source_name.clone(), constraints })
        };
        Ok(self.source_names.iter().map(described).collect())
    }
}

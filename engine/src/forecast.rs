//! Tells before a run whether a transformer's tables will be computed incrementally.

use itertools::Itertools;
use tablecast_core::{Name, Result, internal::View};

use crate::{
    Engine,
    graph::Node,
    job::{Job, RunReason, TransformJob, incremental},
    sql::incremental::{Followed, FullRun, foresee},
};

impl Engine {
    /// Fails if a transformer that insists on being incremental never can be. Until its inputs
    /// exist, only its text can tell.
    pub(crate) async fn require_incremental(&self, view: &View) -> Result<()> {
        let insists = |node: &Node| node.incremental == Some(true);
        for id in self.graph.nodes.iter().positions(insists) {
            let mut job = self.dry_job(id, RunReason::Look, view).await?;
            let node = &self.graph.nodes[id];
            // A query that can't be planned is its run's to report.
            let frames = TransformJob::new(&mut job).queries().await.ok().flatten();
            for (place, table) in node.outputs.iter().enumerate() {
                let obstacle = match &frames {
                    Some(frames) => incremental::obstacle(&job, table, &frames[place].1),
                    None => self.foresee(node, table),
                };
                // Any other is left to its run, or nothing could be run to mend its inputs.
                if let Some(why) = obstacle.err().filter(FullRun::is_inherent) {
                    return Err(why.refusal().table(table).function(&node.name));
                }
            }
        }
        Ok(())
    }

    fn foresee(&self, node: &Node, table: &Name) -> Followed<()> {
        let query = incremental::plain_query(node, table)?;
        let to_edits = incremental::key_to_edit_by(&self.graph, table, self.graph.options(table));
        match to_edits {
            Err(FullRun::NoKey) if node.is_model => foresee(query, Ok(())),
            to_edits => foresee(query, to_edits.map(drop)),
        }
    }
}

/// A plan's step for each of a SQL transformer's tables, if its queries can be planned yet.
pub(crate) async fn steps(job: &mut Job) -> Option<Vec<String>> {
    let frames = TransformJob::new(job).queries().await.ok()??;
    let mut steps = Vec::new();
    for (table, frame) in &frames {
        steps.push(match incremental::forecast(job, table, frame).await {
            Ok(()) => format!("compute `{table}` incrementally, unless much has changed"),
            Err(FullRun::Failed(_)) => return None,
            Err(FullRun::First) if job.view.head(table).is_none() => format!("create `{table}`"),
            Err(why) if job.view.head(table).is_none() => {
                format!("create `{table}`, in full at every run since {why}")
            }
            Err(why) => format!("compute `{table}` in full, since {why}"),
        });
    }
    Some(steps)
}

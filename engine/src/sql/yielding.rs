//! Makes joins give way to other tasks.
//!
//! DataFusion has only its scans do so. A join can make millions of batches from one that it
//! reads, and meanwhile nothing could cancel it, or use its thread.

use std::sync::Arc;

use datafusion::{
    common::tree_node::{Transformed, TransformedResult, TreeNode},
    config::ConfigOptions,
    error::Result,
    physical_optimizer::PhysicalOptimizerRule,
    physical_plan::{ExecutionPlan, coop::CooperativeExec},
};

/// A wrapper takes one of the 128 units of a Tokio task's budget before it polls its join. With that
/// many nested, the task would give way before it reached a scan, and never get further.
const MAX_NESTED: usize = 100;

#[derive(Debug)]
pub(super) struct YieldingJoins;

impl PhysicalOptimizerRule for YieldingJoins {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        wrap_joins(plan, MAX_NESTED).data()
    }

    fn name(&self) -> &str {
        "YieldingJoins"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Wraps the outermost `levels` joins on each path to a scan.
fn wrap_joins(
    plan: Arc<dyn ExecutionPlan>,
    levels: usize,
) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    if levels == 0 {
        return Ok(Transformed::no(plan));
    }
    if plan.children().len() != 2 {
        return plan.map_children(|child| wrap_joins(child, levels));
    }
    let join = plan.map_children(|child| wrap_joins(child, levels - 1)).data()?;
    Ok(Transformed::yes(Arc::new(CooperativeExec::new(join))))
}

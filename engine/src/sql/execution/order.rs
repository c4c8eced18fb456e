//! Sorts again where a step's input is no longer known to be in the order that it needs.
//!
//! A sort leaves out a column that is a constant. When a later rule folds a projection into the join
//! above that sort, the plan forgets that the column was one, and DataFusion's last check refuses it.

use std::sync::Arc;

use datafusion::{
    common::tree_node::{Transformed, TransformedResult, TreeNode},
    config::ConfigOptions,
    error::Result,
    physical_optimizer::PhysicalOptimizerRule,
    physical_plan::{ExecutionPlan, ExecutionPlanProperties, sorts::sort::SortExec},
};

#[derive(Debug)]
pub(crate) struct RestoreOrder;

impl PhysicalOptimizerRule for RestoreOrder {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| {
            let mut needs = node.required_input_ordering().into_iter();
            node.map_children(|input| match needs.next().flatten().map(|it| it.into_single()) {
                Some(order)
                    if !input
                        .equivalence_properties()
                        .ordering_satisfy_requirement(order.clone())? =>
                {
                    let sort = SortExec::new(order.into(), input).with_preserve_partitioning(true);
                    Ok(Transformed::yes(Arc::new(sort) as _))
                }
                _ => Ok(Transformed::no(input)),
            })
        })
        .data()
    }

    fn name(&self) -> &str {
        "RestoreOrder"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

//! Keeps the partitions of a sort with a limit from discarding each other's rows.
//!
//! They share the worst key that is still wanted. But in `select 1, x from a union all select 2, x
//! from b order by 1, 2 limit 5` each sorts by `x` alone, as its first column is a constant, and one
//! partition's `x` says nothing of the other's.

use std::sync::Arc;

use datafusion::{
    common::tree_node::{Transformed, TransformedResult, TreeNode},
    config::ConfigOptions,
    error::Result,
    physical_expr::AcrossPartitions,
    physical_optimizer::PhysicalOptimizerRule,
    physical_plan::{
        ExecutionPlan, ExecutionPlanProperties, limit::LocalLimitExec, sorts::sort::SortExec,
    },
};

#[derive(Debug)]
pub(crate) struct SeparateThresholds;

impl PhysicalOptimizerRule for SeparateThresholds {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let separate = |node: Arc<dyn ExecutionPlan>| match node.downcast_ref::<SortExec>() {
            Some(sort)
                if let Some(rows) = sort.fetch()
                    && differs_by_partition(sort) =>
            {
                let limited = LocalLimitExec::new(Arc::new(sort.with_fetch(None)), rows);
                Ok(Transformed::yes(Arc::new(limited) as _))
            }
            _ => Ok(Transformed::no(node)),
        };
        plan.transform_up(separate).data()
    }

    fn name(&self) -> &str {
        "SeparateThresholds"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn differs_by_partition(sort: &SortExec) -> bool {
    let constants = sort.input().equivalence_properties().constants();
    sort.preserve_partitioning()
        && constants.iter().any(|it| it.across_partitions == AcrossPartitions::Heterogeneous)
}

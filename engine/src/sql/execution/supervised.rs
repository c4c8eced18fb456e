//! Stands in for each node of a plan that could run on unchecked, or outgrow the memory limit.

use std::{fmt, sync::Arc};

use datafusion::{
    common::{
        JoinType, Statistics,
        tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion},
    },
    config::ConfigOptions,
    error::Result,
    execution::{SendableRecordBatchStream, TaskContext, runtime_env::RuntimeEnv},
    physical_expr::PhysicalExpr,
    physical_optimizer::PhysicalOptimizerRule,
    physical_plan::{
        ChildStats, DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties, StatisticsArgs,
        aggregates::AggregateExec,
        joins::{HashJoinExec, NestedLoopJoinExec, NestedLoopJoinExecBuilder},
        metrics::MetricsSet,
        replace_children_if_necessary,
        sorts::sort::SortExec,
        unnest::UnnestExec,
        windows::{BoundedWindowAggExec, WindowAggExec},
    },
};

use super::{
    join::{self, SharedBuild},
    memory::JoinMemory,
    window,
    yielding::{pausing, yielding},
};

/// The rule that puts [`Supervised`] nodes in a plan.
#[derive(Debug)]
pub(crate) struct Supervise(JoinMemory);

impl Supervise {
    pub fn new(runtime: &RuntimeEnv) -> Self {
        Self(JoinMemory::within(&*runtime.memory_pool))
    }
}

impl PhysicalOptimizerRule for Supervise {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        config: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        // A cluster couldn't be sent these nodes.
        if crate::sql::is_for_a_cluster(config) {
            return Ok(plan);
        }
        let supervise = |node: Arc<dyn ExecutionPlan>| {
            if !needs_supervision(&*node) {
                return Ok(Transformed::no(node));
            }
            Ok(Transformed::yes(Supervised::over(with_pauses(node)?, self.0.clone())))
        };
        plan.transform_up(supervise).data()
    }

    fn name(&self) -> &str {
        "Supervise"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// Whether a node can hold many batches, or give many without reading one.
fn needs_supervision(node: &dyn ExecutionPlan) -> bool {
    node.children().len() != 1
        || node.is::<AggregateExec>()
        || node.is::<SortExec>()
        || node.is::<UnnestExec>()
        || node.is::<WindowAggExec>()
        || node.is::<BoundedWindowAggExec>()
}

/// Lets a join pause if it can compare pairs and give no rows for them.
fn with_pauses(node: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
    use JoinType::{Full, Inner, Left, Right};
    if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>() {
        let filter = Some(pausing(join.filter()));
        Ok(Arc::new(NestedLoopJoinExecBuilder::from(join).with_filter(filter).build()?))
    } else if let Some(join) = node.downcast_ref::<HashJoinExec>()
        && (join.filter.is_some() || !matches!(join.join_type, Inner | Left | Right | Full))
    {
        join.builder().with_filter(Some(pausing(join.filter()))).build_exec()
    } else {
        Ok(node)
    }
}

/// A node of DataFusion's, which looks the same from outside but is run by us.
#[derive(Debug)]
struct Supervised {
    node: Arc<dyn ExecutionPlan>,
    memory: JoinMemory,
    build: SharedBuild,
}

impl Supervised {
    fn over(node: Arc<dyn ExecutionPlan>, memory: JoinMemory) -> Arc<dyn ExecutionPlan> {
        Arc::new(Self { node, memory, build: SharedBuild::default() })
    }
}

impl DisplayAs for Supervised {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.node.fmt_as(format, f)
    }
}

impl ExecutionPlan for Supervised {
    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let batches = if let Some(join) = self.node.downcast_ref() {
            join::execute(join, &self.build, &self.memory, partition, context)
        } else if let Some(window) = self.node.downcast_ref() {
            window::whole::execute(window, partition, context)
        } else if let Some(window) = self.node.downcast_ref() {
            window::bounded::execute(window, partition, context)
        } else {
            self.node.execute(partition, context)
        };
        batches.map(yielding)
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let node = replace_children_if_necessary(self.node.clone(), children)?;
        Ok(Self::over(node, self.memory.clone()))
    }

    fn reset_state(self: Arc<Self>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Self::over(self.node.clone().reset_state()?, self.memory.clone()))
    }

    fn with_new_state(
        &self,
        state: Arc<dyn std::any::Any + Send + Sync>,
    ) -> Option<Arc<dyn ExecutionPlan>> {
        Some(Self::over(self.node.with_new_state(state)?, self.memory.clone()))
    }

    fn name(&self) -> &str {
        self.node.name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.node.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        self.node.children()
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        self.node.maintains_input_order()
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        self.node.apply_expressions(visit)
    }

    fn metrics(&self) -> Option<MetricsSet> {
        self.node.metrics()
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        self.node.child_stats_requests(partition)
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        arguments: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        self.node.statistics_from_inputs(inputs, arguments)
    }
}

//! A plan's leaf that hands streams of ours to one of DataFusion's nodes.

use std::{
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

use datafusion::{
    common::{internal_datafusion_err, tree_node::TreeNodeRecursion},
    error::Result,
    execution::{SendableRecordBatchStream, TaskContext},
    physical_expr::PhysicalExpr,
    physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties},
};

use crate::sql::relation::plan_properties;

pub(super) struct Feed {
    properties: Arc<PlanProperties>,
    open: Box<dyn Fn(usize) -> Result<SendableRecordBatchStream> + Send + Sync>,
}

impl Feed {
    /// One stream, in no known order.
    pub fn of(batches: SendableRecordBatchStream) -> Arc<dyn ExecutionPlan> {
        Self::with_properties(plan_properties(batches.schema(), 1), batches)
    }

    /// One stream, in the place of the node that has these properties.
    pub fn with_properties(
        properties: Arc<PlanProperties>,
        batches: SendableRecordBatchStream,
    ) -> Arc<dyn ExecutionPlan> {
        let batches = Mutex::new(Some(batches));
        let open = move |_| {
            let batches = batches.lock().unwrap_or_else(PoisonError::into_inner).take();
            batches.ok_or_else(|| internal_datafusion_err!("a stream was read twice"))
        };
        Arc::new(Self { properties, open: Box::new(open) })
    }

    /// A plan that runs in this context, whichever its reader runs in.
    pub fn in_context(
        plan: Arc<dyn ExecutionPlan>,
        context: Arc<TaskContext>,
    ) -> Arc<dyn ExecutionPlan> {
        let properties = plan.properties().clone();
        let open = move |partition| plan.execute(partition, context.clone());
        Arc::new(Self { properties, open: Box::new(open) })
    }
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DisplayAs for Feed {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for Feed {
    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        (self.open)(partition)
    }

    fn name(&self) -> &str {
        "Feed"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }
}

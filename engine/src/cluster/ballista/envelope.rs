//! Sends each stage's plan whole, inside one node of ours, so that it is we who decode it.
//!
//! Left to Ballista, a plan that an executor can't decode fails its job with no cause. And one whose
//! decoding panics looks like a lost executor, so it is sent again for ever.

use std::{
    collections::HashSet,
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use async_trait::async_trait;
use ballista_core::{
    JobId,
    serde::{protobuf::MultiTaskDefinition, scheduler::ExecutorMetadata},
};
use ballista_scheduler::state::{executor_manager::ExecutorManager, task_manager::TaskLauncher};
use datafusion::{
    arrow::datatypes::{DataType, Field, Schema},
    execution::TaskContext,
    physical_plan::{ExecutionPlan, empty::EmptyExec},
};
use datafusion_proto::{
    physical_plan::{AsExecutionPlan, PhysicalExtensionCodec},
    protobuf::{PhysicalExtensionNode, PhysicalPlanNode, physical_plan_node::PhysicalPlanType},
};
use tablecast_core::Error;

use super::codec::{sealed, unsealed};

/// It leads an envelope. No protobuf message begins with 1.
pub(super) const MARK: u8 = 1;

/// Hands tasks to executors, each plan in an envelope.
pub(super) struct Launcher {
    /// The address that the executors report back to.
    pub scheduler: String,
}

#[async_trait]
impl TaskLauncher for Launcher {
    async fn launch_tasks(
        &self,
        executor: &ExecutorMetadata,
        mut tasks: Vec<MultiTaskDefinition>,
        executors: &ExecutorManager,
    ) -> ballista_core::error::Result<HashSet<JobId>> {
        for task in &mut tasks {
            let node = [vec![MARK], std::mem::take(&mut task.plan)].concat();
            let node =
                PhysicalPlanType::Extension(PhysicalExtensionNode { node, inputs: Vec::new() });
            PhysicalPlanNode { physical_plan_type: Some(node) }.try_encode(&mut task.plan)?;
        }
        executors.launch_multi_task(&executor.id, tasks, self.scheduler.clone()).await
    }
}

/// The plan in an envelope. In place of one that can't be decoded, it gives one that says why.
pub(super) fn open(
    bytes: &[u8],
    context: &TaskContext,
    codec: &dyn PhysicalExtensionCodec,
) -> Arc<dyn ExecutionPlan> {
    let decode = || PhysicalPlanNode::try_decode(bytes)?.try_into_physical_plan(context, codec);
    let plan = catch_unwind(AssertUnwindSafe(decode));
    plan.unwrap_or_else(|_| Err(sealed(undecodable("that panicked")))).unwrap_or_else(|error| {
        let why = Field::new(error.to_string(), DataType::Null, true);
        Arc::new(EmptyExec::new(Schema::new(vec![why]).into()))
    })
}

/// Why a stage couldn't be decoded. The plan of any that could is one that writes.
pub(super) fn failure(plan: &dyn ExecutionPlan) -> Option<Error> {
    let schema = plan.downcast_ref::<EmptyExec>()?.schema();
    let why = schema.fields().first()?.name();
    Some(unsealed(why).unwrap_or_else(|| undecodable(why)))
}

fn undecodable(cause: impl fmt::Display) -> Error {
    Error::config(format!("the cluster can't decode the query's plan: {cause}"))
        .hint("write the query another way, or run it in a transformer with no `engine`")
}

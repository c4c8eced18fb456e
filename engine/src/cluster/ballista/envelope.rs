//! Sends each stage's plan whole, inside one node of ours, so that it is we who decode it.
//!
//! Left to Ballista, a plan that an executor can't decode fails its job with no cause. And one whose
//! decoding panics looks like a lost executor, so it is sent again for ever.

use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use bytes::BufMut;
use datafusion::{
    arrow::datatypes::{DataType, Field, Schema},
    error::Result,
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

/// A plan as the scheduler encodes it.
#[derive(Debug, Clone)]
pub(super) struct Envelope(PhysicalPlanNode);

impl AsExecutionPlan for Envelope {
    fn try_decode(bytes: &[u8]) -> Result<Self> {
        PhysicalPlanNode::try_decode(bytes).map(Self)
    }

    fn try_encode<B: BufMut>(&self, bytes: &mut B) -> Result<()> {
        self.0.try_encode(bytes)
    }

    fn try_into_physical_plan(
        &self,
        context: &TaskContext,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        decode(&self.0, context, codec)
    }

    fn try_from_physical_plan(
        plan: Arc<dyn ExecutionPlan>,
        codec: &dyn PhysicalExtensionCodec,
    ) -> Result<Self> {
        let mut node = vec![MARK];
        PhysicalPlanNode::try_from_physical_plan(plan, codec)?.try_encode(&mut node)?;
        let node = PhysicalPlanType::Extension(PhysicalExtensionNode { node, inputs: Vec::new() });
        Ok(Self(PhysicalPlanNode { physical_plan_type: Some(node) }))
    }
}

/// The plan in an envelope. In place of one that can't be decoded, it gives one that says why.
pub(super) fn open(
    bytes: &[u8],
    context: &TaskContext,
    codec: &dyn PhysicalExtensionCodec,
) -> Arc<dyn ExecutionPlan> {
    let plan = PhysicalPlanNode::try_decode(bytes).and_then(|it| decode(&it, context, codec));
    plan.unwrap_or_else(|error| {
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

fn decode(
    node: &PhysicalPlanNode,
    context: &TaskContext,
    codec: &dyn PhysicalExtensionCodec,
) -> Result<Arc<dyn ExecutionPlan>> {
    catch_unwind(AssertUnwindSafe(|| node.try_into_physical_plan(context, codec)))
        .unwrap_or_else(|_| Err(sealed(undecodable("that panicked"))))
}

fn undecodable(cause: impl fmt::Display) -> Error {
    Error::config(format!("the cluster can't decode the query's plan: {cause}"))
        .hint("write the query another way, or run it in a transformer with no `engine`")
}

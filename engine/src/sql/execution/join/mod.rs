//! A hash join that spills.
//!
//! Nothing tells beforehand how large a join's inputs are. So its left input, the build side, is
//! read into memory for as long as the limit allows. If it ends first, DataFusion joins as it always
//! does. If not, both sides are split into [`parts`] on disk, and joined in [`steps`] that fit.

mod parts;
mod spilled;
mod steps;

use std::sync::{Arc, Mutex, PoisonError};

use datafusion::{
    error::{DataFusionError, Result},
    execution::{SendableRecordBatchStream, TaskContext},
    physical_plan::{
        ExecutionPlan, ExecutionPlanProperties,
        joins::{HashJoinExec, PartitionMode},
        stream::RecordBatchStreamAdapter,
    },
};
use futures::{
    FutureExt, StreamExt, TryFutureExt, TryStreamExt,
    future::{BoxFuture, Shared},
    stream,
};
use tokio::task::coop;

use super::{
    feed::Feed,
    memory::{self, Hold, JoinMemory},
};
use parts::{Parts, Splitter};

/// About what a hash table takes for a row.
const ENTRY_BYTES: usize = 32;

/// The memory that it takes to build on so many rows, of so many bytes in all.
fn build_size(rows: usize, bytes: usize) -> usize {
    bytes + rows * ENTRY_BYTES
}

/// A build side that has been read.
enum Build {
    Held { join: Arc<dyn ExecutionPlan>, _memory: Hold },
    Spilled(Parts),
}

type Building = Shared<BoxFuture<'static, Result<Arc<Build>, Arc<DataFusionError>>>>;

/// A build side that several partitions read: a copy for each one that has yet to start, so that
/// its memory is freed when the last has ended.
#[derive(Debug, Default)]
pub(super) struct SharedBuild(Mutex<Vec<Building>>);

impl SharedBuild {
    fn take(&self, partitions: usize, start: impl FnOnce() -> Building) -> Building {
        let mut copies = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        copies.pop().unwrap_or_else(|| {
            let building = start();
            copies.resize(partitions.saturating_sub(1), building.clone());
            building
        })
    }
}

pub(super) fn execute(
    join: &HashJoinExec,
    shared: &SharedBuild,
    memory: &JoinMemory,
    partition: usize,
    context: Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    let join = Arc::new(join.builder().build()?);
    let start = |partition| {
        let build = build(join.clone(), partition, memory.hold(&context), context.clone());
        build.map_ok(Arc::new).map_err(Arc::new).boxed().shared()
    };
    let building = match join.mode {
        PartitionMode::Partitioned => start(partition),
        _ => shared.take(join.right.output_partitioning().partition_count(), || start(0)),
    };
    let schema = join.schema();
    let probe = async move {
        let build = building.await.map_err(DataFusionError::Shared)?;
        let batches = match &*build {
            Build::Held { join, .. } => join.execute(partition, memory::uncounted(&context))?,
            Build::Spilled(parts) => {
                spilled::probe(join, parts, partition, context).boxed().await?
            }
        };
        Ok::<_, DataFusionError>(batches.inspect(move |_| {
            let _until_the_end = &build;
        }))
    };
    Ok(Box::pin(RecordBatchStreamAdapter::new(schema, probe.try_flatten_stream())))
}

async fn build(
    join: Arc<HashJoinExec>,
    partition: usize,
    hold: Hold,
    context: Arc<TaskContext>,
) -> Result<Build> {
    let mut input = join.left.execute(partition, context.clone())?;
    let (mut held, mut bytes) = (Vec::new(), 0);
    while let Some(batch) = input.try_next().await? {
        bytes += build_size(batch.num_rows(), memory::size(&batch));
        held.push(batch);
        if hold.resize(bytes).is_err() {
            let keys = join.on.iter().map(|(left, _)| left.clone()).collect();
            let mut splitter = Splitter::new(input.schema(), keys, &context)?;
            for batch in held {
                splitter.push(batch)?;
                coop::consume_budget().await;
            }
            drop(hold);
            return splitter.finish(input).await.map(Build::Spilled);
        }
    }
    let held = RecordBatchStreamAdapter::new(input.schema(), stream::iter(held).map(Ok));
    let left = Feed::with_properties(join.left.properties().clone(), Box::pin(held));
    let right = Feed::in_context(join.right.clone(), context);
    let join = join.builder().reset_state().with_new_children(vec![left, right])?.build_exec()?;
    Ok(Build::Held { join, _memory: hold })
}

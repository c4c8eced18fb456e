//! The rest of a join whose build side has spilled.

use std::sync::Arc;

use async_stream::try_stream;
use datafusion::{
    arrow::{
        array::{ArrayRef, RecordBatch, UInt64Array, new_null_array},
        datatypes::{DataType, Field, Schema, SchemaRef},
    },
    common::{JoinSide, JoinType},
    error::Result,
    execution::{SendableRecordBatchStream, TaskContext},
    physical_expr::{LexOrdering, PhysicalSortExpr, expressions::Column},
    physical_plan::{
        EmptyRecordBatchStream, ExecutionPlan, ExecutionPlanProperties,
        coalesce_partitions::CoalescePartitionsExec,
        joins::{HashJoinExec, PartitionMode},
        limit::LocalLimitExec,
        sorts::sort::SortExec,
        stream::RecordBatchStreamAdapter,
    },
};
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;

use super::{
    parts::{Parts, Splitter},
    steps::{self, Step},
};
use crate::sql::execution::{
    feed::Feed,
    memory::{self, Hold},
    spool::{self, Spool, batch_of},
    yielding::yielding,
};

/// The name of a last column that has each probe row's place in its input.
const PLACE: &str = "probe row";

/// Splits the probe side as the build side was, and joins them.
pub(super) async fn probe(
    join: Arc<HashJoinExec>,
    left: &Parts,
    partition: usize,
    context: Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    let follows_probe = join.maintains_input_order()[1];
    let input = if follows_probe || join.mode == PartitionMode::Partitioned {
        join.right.execute(partition, context.clone())?
    } else if partition == 0 {
        // Whether a row of a shared build side has a match depends on every partition.
        CoalescePartitionsExec::new(join.right.clone()).execute(0, context.clone())?
    } else {
        return Ok(Box::pin(EmptyRecordBatchStream::new(join.schema())));
    };
    let keeps_order = follows_probe && is_sorted(&join.right);
    let input = if keeps_order { numbered(input) } else { input };
    let spilled = Spilled { join: join.clone(), right: input.schema(), keeps_order, context };
    let right = spilled.split(input).await?;
    let allowance = memory::allowance(&spilled.context);
    spilled.run(steps::plan(join.join_type, left.clone(), right, allowance))
}

/// Whether the rows are in an order that the plan may rely on, even if its columns are gone.
fn is_sorted(plan: &Arc<dyn ExecutionPlan>) -> bool {
    let mut inputs = plan.children().into_iter().zip(plan.maintains_input_order());
    // `generate_series` has its order among its equivalences alone.
    plan.equivalence_properties().output_ordering().is_some()
        || inputs.any(|(input, kept)| kept && is_sorted(input))
}

fn with_place(schema: &Schema) -> SchemaRef {
    let place = Arc::new(Field::new(PLACE, DataType::UInt64, false));
    Arc::new(Schema::new(schema.fields().iter().cloned().chain([place]).collect_vec()))
}

fn numbered(input: SendableRecordBatchStream) -> SendableRecordBatchStream {
    let (schema, mut next) = (with_place(&input.schema()), 0);
    let wider = schema.clone();
    let number = move |batch: Result<RecordBatch>| {
        let (_, mut columns, rows) = batch?.into_parts();
        columns.push(Arc::new(UInt64Array::from_iter_values(next..next + rows as u64)));
        next += rows as u64;
        batch_of(wider.clone(), columns, rows)
    };
    Box::pin(RecordBatchStreamAdapter::new(schema, input.map(number)))
}

struct Spilled {
    join: Arc<HashJoinExec>,
    /// The probe side's columns, which end with [`PLACE`] if its order is to be kept.
    right: SchemaRef,
    keeps_order: bool,
    context: Arc<TaskContext>,
}

impl Spilled {
    async fn split(&self, mut input: SendableRecordBatchStream) -> Result<Parts> {
        let keys = self.join.on.iter().map(|(_, right)| right.clone()).collect_vec();
        let mut splitter = Splitter::new(self.right.clone(), keys.clone(), &self.context)?;
        if !self.join.null_aware {
            return splitter.finish(input).await;
        }
        // `not in` asks of the whole probe side whether it has any row, and any null. So every part
        // gets a row that shows the answer. An anti join doesn't mind meeting a row twice.
        let mut witness = None;
        while let Some(batch) = input.try_next().await? {
            let nulls = keys[0].evaluate(&batch)?.into_array(batch.num_rows())?.logical_nulls();
            let null = nulls.and_then(|nulls| nulls.iter().position(|is_valid| !is_valid));
            if let Some(row) = null.or((witness.is_none() && batch.num_rows() > 0).then_some(0)) {
                witness = Some(batch.slice(row, 1));
            }
            splitter.push(batch)?;
        }
        let mut parts =
            splitter.finish(Box::pin(EmptyRecordBatchStream::new(input.schema()))).await?;
        if let Some(witness) = witness {
            let block = Spool::new(&self.context)?.write(&witness)?;
            parts.iter_mut().for_each(|part| part.push(block.clone()));
        }
        Ok(parts)
    }

    fn run(self, steps: Vec<Step>) -> Result<SendableRecordBatchStream> {
        let (join, context) = (self.join.clone(), self.context.clone());
        let keeps_order = self.keeps_order;
        let schema = if keeps_order { with_place(&join.schema()) } else { join.schema() };
        let columns = schema.clone();
        let joined = try_stream! {
            let _memory = Hold::of_allowance(&self.context)?;
            for step in steps {
                let join_type = step.join_type;
                let mut batches = self.start(step)?;
                while let Some(batch) = batches.try_next().await? {
                    yield batch_of(columns.clone(), self.output(&batch, join_type), batch.num_rows())?;
                }
            }
        };
        let mut plan = Feed::of(Box::pin(RecordBatchStreamAdapter::new(schema, joined)));
        let width = join.schema().fields().len();
        let place = PhysicalSortExpr::new_default(Arc::new(Column::new(PLACE, width)));
        let promised = join.properties().output_ordering().into_iter().flatten().cloned();
        if keeps_order && let Some(order) = LexOrdering::new([place].into_iter().chain(promised)) {
            plan = Arc::new(SortExec::new(order, plan));
        }
        if let Some(rows) = join.fetch() {
            plan = Arc::new(LocalLimitExec::new(plan, rows));
        }
        let schema = join.schema();
        let without_place = move |batch: Result<RecordBatch>| {
            let batch = batch?;
            batch_of(join.schema(), batch.columns()[..width].to_vec(), batch.num_rows())
        };
        let batches = plan.execute(0, context)?.map(without_place);
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, batches)))
    }

    fn start(&self, step: Step) -> Result<SendableRecordBatchStream> {
        let left = Feed::of(spool::read(self.join.left.schema(), step.left));
        let right = Feed::of(spool::read(self.right.clone(), step.right));
        let join = (self.join.builder().reset_state())
            .with_type(step.join_type)
            .with_partition_mode(PartitionMode::CollectLeft)
            .with_projection(None)
            .with_fetch(None)
            .with_new_children(vec![left, right])?
            .build()?;
        let join = match step.build {
            JoinSide::Right => join.swap_inputs(PartitionMode::CollectLeft)?,
            _ => Arc::new(join),
        };
        join.execute(0, memory::uncounted(&self.context)).map(yielding)
    }

    /// The join's own columns, and then any [`PLACE`], from a batch that a step gave.
    fn output(&self, batch: &RecordBatch, step: JoinType) -> Vec<ArrayRef> {
        let mut columns = Vec::new();
        if (self.join.join_type, step) == (JoinType::Full, JoinType::RightAnti) {
            let left = self.join.left.schema();
            let nulls = |field: &Arc<Field>| new_null_array(field.data_type(), batch.num_rows());
            columns.extend(left.fields().iter().map(nulls));
        }
        columns.extend_from_slice(batch.columns());
        let marks = usize::from(step == JoinType::RightMark);
        let place = self.keeps_order.then(|| columns.remove(columns.len() - 1 - marks));
        if let Some(projection) = &self.join.projection {
            columns = projection.iter().map(|&at| columns[at].clone()).collect();
        }
        columns.extend(place);
        columns
    }
}

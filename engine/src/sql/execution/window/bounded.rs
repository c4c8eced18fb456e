//! Windows that give rows as they go, and hold only those that a frame may still need.
//!
//! That is few, unless a frame is huge or very many rows are peers. Only a window's functions are
//! told how many it holds. So it gets one more, a [`Gauge`], whose column is then dropped.

use std::{
    any::Any,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use datafusion::{
    arrow::{
        array::{ArrayRef, RecordBatch},
        datatypes::{DataType, Field, FieldRef},
    },
    common::ScalarValue,
    error::Result,
    execution::{SendableRecordBatchStream, TaskContext},
    logical_expr::{LimitEffect, PartitionEvaluator, WindowFrame},
    physical_expr::{
        PhysicalExpr,
        window::{StandardWindowExpr, StandardWindowFunctionExpr},
    },
    physical_plan::{
        ExecutionPlan, stream::RecordBatchStreamAdapter, windows::BoundedWindowAggExec,
    },
};
use futures::StreamExt;

use crate::sql::execution::{
    feed::Feed,
    memory::{self, Hold},
    spool::batch_of,
};

pub(crate) fn execute(
    node: &BoundedWindowAggExec,
    partition: usize,
    context: Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    let mut functions = node.window_expr().to_vec();
    // `row_number` and the ranks look back one row at most.
    if functions.iter().all(|function| function.expressions().is_empty()) {
        return node.execute(partition, context);
    }
    let gauge = Gauge::default();
    functions.push(Arc::new(StandardWindowExpr::new(
        Arc::new(gauge.clone()),
        functions[0].partition_by(),
        functions[0].order_by(),
        Arc::new(WindowFrame::new(Some(true))),
    )));
    let input = gauge.limit(node.input().execute(partition, context.clone())?, &context);
    let input = Feed::with_properties(node.input().properties().clone(), input);
    let gauged =
        BoundedWindowAggExec::try_new(functions, input, node.input_order_mode.clone(), true)?;
    let schema = node.schema();
    let without_gauge = move |batch: Result<RecordBatch>| {
        let (_, mut columns, rows) = batch?.into_parts();
        columns.pop();
        batch_of(schema.clone(), columns, rows)
    };
    let batches = gauged.execute(partition, context)?.map(without_gauge);
    Ok(Box::pin(RecordBatchStreamAdapter::new(node.schema(), batches)))
}

/// The most rows that a partition has held since this was last read.
#[derive(Debug, Clone, Default)]
struct Gauge(Arc<AtomicUsize>);

impl Gauge {
    /// The window's input, which fails once the window holds too much of it.
    fn limit(
        self,
        input: SendableRecordBatchStream,
        context: &TaskContext,
    ) -> SendableRecordBatchStream {
        let (schema, hold) = (input.schema(), Hold::for_window(context));
        let (mut rows, mut bytes) = (0, 0);
        let admit = move |batch: Result<RecordBatch>| {
            let batch = batch?;
            rows += batch.num_rows();
            bytes += memory::size(&batch);
            // The rows are kept twice and copied as they grow, and their results come as scalars.
            let row_bytes = 3 * bytes.div_ceil(rows.max(1)) + size_of::<ScalarValue>();
            hold.resize(self.0.swap(0, Relaxed) * row_bytes).map(|()| batch)
        };
        Box::pin(RecordBatchStreamAdapter::new(schema, input.map(admit)))
    }
}

impl StandardWindowFunctionExpr for Gauge {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn field(&self) -> Result<FieldRef> {
        Ok(Arc::new(Field::new("rows held", DataType::Null, true)))
    }

    fn expressions(&self) -> Vec<Arc<dyn PhysicalExpr>> {
        Vec::new()
    }

    fn create_evaluator(&self) -> Result<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(self.clone()))
    }

    fn limit_effect(&self) -> LimitEffect {
        LimitEffect::None
    }
}

impl PartitionEvaluator for Gauge {
    fn get_range(&self, row: usize, held: usize) -> Result<Range<usize>> {
        if row + 1 == held {
            self.0.fetch_max(held, Relaxed);
        }
        Ok(row..row + 1)
    }

    fn evaluate(&mut self, _: &[ArrayRef], _: &Range<usize>) -> Result<ScalarValue> {
        Ok(ScalarValue::Null)
    }

    fn is_causal(&self) -> bool {
        true
    }

    fn supports_bounded_execution(&self) -> bool {
        true
    }
}

//! Windows that must see the end of a partition before they give any of its rows.
//!
//! The rows come sorted by partition, so only the last one begun is held, where DataFusion would
//! hold them all. If that one outgrows the limit and only its totals are wanted, as by
//! `sum(x) over ()`, its rows wait on disk. Otherwise the query is refused.

use std::{mem, ops::Range, sync::Arc};

use async_stream::try_stream;
use datafusion::{
    arrow::{
        array::{ArrayRef, RecordBatch},
        compute::{self, concat, concat_batches},
        datatypes::SchemaRef,
    },
    common::{ScalarValue, utils::get_row_at_idx},
    error::Result,
    execution::{SendableRecordBatchStream, TaskContext},
    logical_expr::{Accumulator, WindowFrameBound, WindowFrameUnits},
    physical_expr::{
        aggregate::AggregateFunctionExpr,
        window::{PlainAggregateWindowExpr, WindowExpr},
    },
    physical_plan::{ExecutionPlan, stream::RecordBatchStreamAdapter, windows::WindowAggExec},
};
use futures::TryStreamExt;
use itertools::Itertools;

use crate::sql::execution::{
    memory::{self, Hold},
    spool::{Block, Spool, batch_of},
    yielding::aside,
};

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

pub(crate) fn execute(
    node: &WindowAggExec,
    partition: usize,
    context: Arc<TaskContext>,
) -> Result<SendableRecordBatchStream> {
    let mut input = node.input().execute(partition, context.clone())?;
    let mut window = Window::new(node, context);
    let batches = try_stream! {
        let mut open_key = None;
        while let Some(batch) = input.try_next().await? {
            let (keys, partitions) = window.partitions(&batch)?;
            let mut partitions = partitions.as_slice();
            let rows = |range: &Range<usize>| batch.slice(range.start, range.len());
            if let [first, rest @ ..] = partitions && open_key == Some(get_row_at_idx(&keys, 0)?) {
                window.hold(rows(first))?;
                partitions = rest;
            }
            let [complete @ .., last] = partitions else { continue };
            for closed in window.close().await? {
                yield closed?;
            }
            if !complete.is_empty() {
                yield window.evaluate(batch.clone(), complete.to_vec()).await?;
            }
            open_key = Some(get_row_at_idx(&keys, last.start)?);
            window.hold(rows(last))?;
        }
        drop(input);
        for closed in window.close().await? {
            yield closed?;
        }
    };
    Ok(Box::pin(RecordBatchStreamAdapter::new(node.schema(), batches)))
}

struct Window {
    functions: Vec<Arc<dyn WindowExpr>>,
    /// The same functions, if each gives one aggregate of a whole partition.
    totals: Option<Vec<AggregateFunctionExpr>>,
    schema: SchemaRef,
    context: Arc<TaskContext>,
    memory: Hold,
    open: Open,
}

/// The rows so far of the partition that hasn't ended.
enum Open {
    Held { batches: Vec<RecordBatch>, bytes: usize },
    Spilled { spool: Spool, blocks: Vec<Block>, totals: Vec<Box<dyn Accumulator>> },
}

impl Open {
    const EMPTY: Self = Self::Held { batches: Vec::new(), bytes: 0 };
}

impl Window {
    fn new(node: &WindowAggExec, context: Arc<TaskContext>) -> Self {
        let functions = node.window_expr().to_vec();
        let totals = functions.iter().map(|it| total(it.as_ref()).cloned()).collect();
        let memory = Hold::for_window(&context);
        Self { functions, totals, schema: node.schema(), context, memory, open: Open::EMPTY }
    }

    /// A batch's partition keys, and the rows that have each.
    fn partitions(&self, batch: &RecordBatch) -> Result<(Vec<ArrayRef>, Vec<Range<usize>>)> {
        let rows = batch.num_rows();
        let keys = self.functions[0].partition_by().iter();
        let keys: Vec<_> = keys.map(|key| key.evaluate(batch)?.into_array(rows)).try_collect()?;
        let ranges = if keys.is_empty() {
            Vec::from_iter((rows > 0).then_some(0..rows))
        } else {
            compute::partition(&keys)?.ranges()
        };
        Ok((keys, ranges))
    }

    /// Adds rows to the open partition.
    fn hold(&mut self, batch: RecordBatch) -> Result<()> {
        // Each result is copied once, and all but a total is first a scalar in a growing list.
        let scalars = if self.totals.is_some() { 0 } else { 2 * size_of::<ScalarValue>() };
        let row_bytes = 32 * self.functions.len() + scalars;
        match &mut self.open {
            Open::Held { batches, bytes } => {
                *bytes += 2 * memory::size(&batch) + batch.num_rows() * row_bytes;
                batches.push(batch);
                let Err(refusal) = self.memory.resize(*bytes) else { return Ok(()) };
                let totals = self.totals.as_ref().ok_or(refusal)?;
                let totals = totals.iter().map(|it| it.create_accumulator()).try_collect()?;
                let (held, spool) = (mem::take(batches), Spool::new(&self.context)?);
                self.open = Open::Spilled { spool, blocks: Vec::new(), totals };
                held.into_iter().try_for_each(|batch| self.hold(batch))
            }
            Open::Spilled { spool, blocks, totals } => {
                for (function, total) in self.functions.iter().zip(&mut *totals) {
                    total.update_batch(&function.evaluate_args(&batch)?)?;
                }
                blocks.push(spool.write(&batch)?);
                self.memory.resize(totals.iter().map(|it| it.size()).sum())
            }
        }
    }

    /// Ends the open partition, and gives its rows with their results.
    async fn close(&mut self) -> Result<Batches> {
        match mem::replace(&mut self.open, Open::EMPTY) {
            Open::Held { batches, .. } => {
                let Some(first) = batches.first() else { return Ok(Box::new(None.into_iter())) };
                let batch = concat_batches(first.schema_ref(), &batches)?;
                drop(batches);
                let everything = 0..batch.num_rows();
                Ok(Box::new([self.evaluate(batch, Vec::from([everything])).await].into_iter()))
            }
            Open::Spilled { blocks, mut totals, .. } => {
                let totals: Vec<_> = totals.iter_mut().map(|it| it.evaluate()).try_collect()?;
                // A total may be a long text or list, and each row of a batch gets a copy.
                let rows = blocks.iter().map(|block| block.rows).max().unwrap_or_default();
                self.memory.resize(rows * totals.iter().map(ScalarValue::size).sum::<usize>())?;
                let schema = self.schema.clone();
                Ok(Box::new(blocks.into_iter().map(move |block| {
                    let (_, mut columns, rows) = block.read()?.into_parts();
                    for total in &totals {
                        columns.push(total.to_array_of_size(rows)?);
                    }
                    batch_of(schema.clone(), columns, rows)
                })))
            }
        }
    }

    /// The rows of some adjacent, complete partitions, with their results.
    fn evaluate(
        &self,
        batch: RecordBatch,
        partitions: Vec<Range<usize>>,
    ) -> impl Future<Output = Result<RecordBatch>> + use<> {
        let (functions, schema) = (self.functions.clone(), self.schema.clone());
        aside(move || {
            let start = partitions.first().map_or(0, |it| it.start);
            let rows = partitions.iter().map(Range::len).sum();
            let mut columns = batch.slice(start, rows).columns().to_vec();
            for function in functions {
                let results =
                    partitions.iter().map(|it| function.evaluate(&batch.slice(it.start, it.len())));
                let results: Vec<_> = results.try_collect()?;
                columns.push(concat(&results.iter().map(AsRef::as_ref).collect_vec())?);
            }
            batch_of(schema, columns, rows)
        })
    }
}

/// The aggregate, if a function gives every row the aggregate of all its partition's rows.
fn total(function: &dyn WindowExpr) -> Option<&AggregateFunctionExpr> {
    let plain = function.as_any().downcast_ref::<PlainAggregateWindowExpr>()?;
    let frame = function.get_window_frame();
    let all_are_peers = frame.units == WindowFrameUnits::Range && function.order_by().is_empty();
    let is_open = |bound: &WindowFrameBound| {
        bound.is_unbounded() || (all_are_peers && *bound == WindowFrameBound::CurrentRow)
    };
    // DataFusion shows a `filter (where …)` in no other way.
    let has_no_filter = format!("{plain:?}").ends_with("filter: None }");
    (is_open(&frame.start_bound) && is_open(&frame.end_bound) && has_no_filter)
        .then(|| plain.get_aggregate_expr())
}

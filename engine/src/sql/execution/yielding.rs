//! Makes a running plan give way to other tasks, so that it can be stopped.
//!
//! A query is stopped by dropping its stream, which can only happen between polls. Tokio gives
//! each poll a budget, and DataFusion spends it only where it scans. So two more things spend it,
//! by the time that they took:
//!
//! - A node pays after each batch that it gives. Were it to pay before it is polled, a deep plan
//!   would spend everything on the way down to its scans, and never get further.
//! - A join can compare billions of pairs in one poll and keep none. So its filter pays too, and
//!   with nothing left it fails with [`Pause`]. A join moves on only after its filter has answered,
//!   so [`yielding`] swallows that error, gives way, and polls the join again from the same place.

use std::{
    fmt,
    sync::Arc,
    task::{Context, Poll, Waker, ready},
    time::{Duration, Instant},
};

use datafusion::{
    arrow::{
        array::RecordBatch,
        datatypes::{FieldRef, Schema},
    },
    error::{DataFusionError, Result},
    execution::SendableRecordBatchStream,
    logical_expr::ColumnarValue,
    physical_expr::{PhysicalExpr, expressions::lit},
    physical_plan::{joins::utils::JoinFilter, stream::RecordBatchStreamAdapter},
};
use futures::{StreamExt, stream};
use tokio::task::{self, coop};
use tokio_util::sync::CancellationToken;

/// The work that one unit of the budget buys.
const UNIT: Duration = Duration::from_micros(200);

/// The units in a whole budget.
const BUDGET: u128 = 128;

/// The same batches, with breaks for other tasks.
pub(super) fn yielding(mut batches: SendableRecordBatchStream) -> SendableRecordBatchStream {
    let (schema, mut paid_until) = (batches.schema(), Instant::now());
    let poll = move |context: &mut Context<'_>| loop {
        // The unit goes back as it is dropped.
        drop(ready!(coop::poll_proceed(context)));
        match ready!(batches.poll_next_unpin(context)) {
            Some(Err(DataFusionError::External(cause))) if cause.is::<Pause>() => {}
            next => {
                pay(paid_until.elapsed());
                paid_until = Instant::now();
                return Poll::Ready(next);
            }
        }
    };
    Box::pin(RecordBatchStreamAdapter::new(schema, stream::poll_fn(poll)))
}

/// A join's filter, made to pause the join. With none, it is one that keeps every pair.
pub(super) fn pausing(filter: Option<&JoinFilter>) -> JoinFilter {
    let keep_all = JoinFilter::new(lit(true), Vec::new(), Arc::new(Schema::empty()));
    let filter = filter.unwrap_or(&keep_all);
    let condition = Arc::new(Pausing([filter.expression().clone()]));
    JoinFilter::new(condition, filter.column_indices().to_vec(), filter.schema().clone())
}

tokio::task_local! {
    static STOPPED: CancellationToken;
}

/// Runs work that can't give way on a thread of its own. It should call [`require_running`].
pub(super) async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let stopped = CancellationToken::new();
    let _on_drop = stopped.clone().drop_guard();
    let done = task::spawn_blocking(move || STOPPED.sync_scope(stopped, work)).await;
    done.map_err(|cause| DataFusionError::ExecutionJoin(cause.into()))?
}

/// Fails within [`aside`] once nobody waits for the work.
pub(crate) fn require_running() -> Result<()> {
    match STOPPED.try_with(CancellationToken::is_cancelled) {
        Ok(true) => Err(DataFusionError::Execution("the query was stopped".into())),
        _ => Ok(()),
    }
}

fn pay(work: Duration) {
    for _ in 0..=(work.as_micros() / UNIT.as_micros()).min(BUDGET) {
        match coop::poll_proceed(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(unit) => unit.made_progress(),
            Poll::Pending => return,
        }
    }
}

#[derive(Debug)]
struct Pause;

impl fmt::Display for Pause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a join paused, and wasn't resumed")
    }
}

impl std::error::Error for Pause {}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Pausing([Arc<dyn PhysicalExpr>; 1]);

impl fmt::Display for Pausing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0[0].fmt(f)
    }
}

impl PhysicalExpr for Pausing {
    fn evaluate(&self, pairs: &RecordBatch) -> Result<ColumnarValue> {
        if !coop::has_budget_remaining() {
            return Err(DataFusionError::External(Box::new(Pause)));
        }
        let started = Instant::now();
        let kept = self.0[0].evaluate(pairs);
        pay(started.elapsed());
        kept
    }

    fn return_field(&self, schema: &Schema) -> Result<FieldRef> {
        self.0[0].return_field(schema)
    }

    fn children(&self) -> Vec<&Arc<dyn PhysicalExpr>> {
        self.0.iter().collect()
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn PhysicalExpr>>,
    ) -> Result<Arc<dyn PhysicalExpr>> {
        Ok(children.try_into().map_or(self, |condition| Arc::new(Self(condition))))
    }

    fn fmt_sql(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0[0].fmt_sql(f)
    }
}

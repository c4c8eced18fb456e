//! Rows that are computed once, and held for all their scans: on disk, if they are many.

use std::{
    collections::BTreeSet,
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

use async_trait::async_trait;
use datafusion::{
    arrow::{
        array::{RecordBatch, RecordBatchOptions},
        datatypes::SchemaRef,
    },
    catalog::{Session, TableProvider},
    common::{TableReference, internal_datafusion_err},
    datasource::provider_as_source,
    error::{DataFusionError, Result},
    execution::{SendableRecordBatchStream, SessionState, TaskContext},
    logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableType},
    physical_plan::{
        ExecutionPlan, execute_stream,
        stream::RecordBatchStreamAdapter,
        streaming::{PartitionStream, StreamingTableExec},
    },
};
use futures::{TryStreamExt, stream};
use itertools::Itertools;
use tokio::sync::OnceCell;

use super::build;
use crate::sql::execution::Kept;

/// Which columns of held rows are computed.
pub(super) enum Columns {
    /// Those that some scan reads. Every scan must be planned before the first one runs.
    Scanned,
    All,
}

/// A scan of a plan's rows. All its copies read the rows of one run of that plan.
pub(super) fn hold(plan: LogicalPlan, columns: Columns) -> Result<LogicalPlan> {
    let schema = plan.schema().clone();
    let values = build::columns(&schema).into_iter().enumerate();
    let plan = build::project(plan, values.map(|(at, it)| it.alias(at.to_string())).collect())?;
    let wanted = match columns {
        Columns::Scanned => BTreeSet::new(),
        Columns::All => (0..schema.fields().len()).collect(),
    };
    let held = Arc::new(Held { plan, wanted: wanted.into(), rows: OnceCell::new() });
    // DataFusion takes scans of one name for the same.
    let name = TableReference::bare(format!("held rows at {held:p}"));
    let source = provider_as_source(Arc::new(Table(held)));
    let scan = LogicalPlanBuilder::scan(name, source, None)?.build()?;
    let values = build::named_as(build::columns(scan.schema()), &schema);
    build::project(scan, values)
}

#[derive(Debug)]
struct Held {
    /// Its columns are named by their positions.
    plan: LogicalPlan,
    wanted: Mutex<BTreeSet<usize>>,
    rows: OnceCell<Kept>,
}

impl Held {
    async fn compute(&self, state: &SessionState, context: Arc<TaskContext>) -> Result<Kept> {
        let wanted = self.wanted.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let values = wanted.iter().map(|at| self.plan.schema().qualified_field(*at).into());
        // The plan has been through the analyzer.
        let plan = build::project(self.plan.clone(), values.collect())?;
        let plan = state.optimizer().optimize(plan, state, |_, _| ())?;
        let plan = state.query_planner().create_physical_plan(&plan, state).await?;
        Kept::all(execute_stream(plan, context.clone())?, &context).await
    }
}

#[derive(Debug)]
struct Table(Arc<Held>);

#[async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        self.0.plan.schema().inner().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let state = session.as_any().downcast_ref::<SessionState>();
        let state = state.ok_or_else(|| internal_datafusion_err!("a session of another kind"))?;
        let all = self.schema();
        let columns = projection.cloned().unwrap_or_else(|| (0..all.fields().len()).collect());
        let schema = Arc::new(all.project(&columns)?);
        self.0.wanted.lock().unwrap_or_else(PoisonError::into_inner).extend(columns);
        let scan =
            Scan { held: self.0.clone(), state: state.clone().into(), schema: schema.clone() };
        Ok(Arc::new(StreamingTableExec::try_new(
            schema,
            vec![Arc::new(scan)],
            None,
            [],
            false,
            None,
        )?))
    }
}

#[derive(Clone)]
struct Scan {
    held: Arc<Held>,
    state: Arc<SessionState>,
    schema: SchemaRef,
}

impl fmt::Debug for Scan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("held rows")
    }
}

impl PartitionStream for Scan {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let Self { held, state, schema } = self.clone();
        let batches = async move {
            let rows = held.rows.get_or_try_init(|| held.compute(&state, context)).await?;
            let own_columns = move |batch: RecordBatch| {
                let places = schema.fields().iter().map(|it| batch.schema().index_of(it.name()));
                let columns = places.map_ok(|at| batch.column(at).clone()).try_collect()?;
                let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
                Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
            };
            Ok::<_, DataFusionError>(stream::iter(rows.batches().map(move |it| own_columns(it?))))
        };
        let batches = stream::once(batches).try_flatten();
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}

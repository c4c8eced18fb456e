//! The plan node by which each task reads its share of a stored table.

use std::{fmt, sync::Arc};

use ballista_core::config::BallistaConfig;
use datafusion::{
    catalog::Session,
    common::{Statistics, tree_node::TreeNodeRecursion},
    error::Result as FusionResult,
    execution::{SendableRecordBatchStream, TaskContext},
    physical_expr::PhysicalExpr,
    physical_plan::{
        DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties,
        stream::RecordBatchStreamAdapter,
    },
};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use tablecast_core::{Result, Schema, internal::ScanSpec};

use super::{
    codec::{Site, sealed},
    slips,
};
use crate::sql::{Op, Relation, plan_properties, row_count};

/// A task reads at least this many rows, about a row group's, unless the table has fewer.
const LEAST_ROWS: u64 = 100_000;

/// One task's rows.
type Share = (Option<Op>, ScanSpec);

/// Over how many tasks a session spreads a scan, if it plans for a cluster.
pub(crate) fn spread(session: &dyn Session) -> Option<usize> {
    let is_remote = session.config_options().extensions.get::<BallistaConfig>().is_some();
    is_remote.then(|| session.config().target_partitions())
}

/// A scan of these columns. Its partitions, one after another, have the rows in their order.
pub(crate) fn scan(
    relation: &Relation,
    columns: Vec<usize>,
    tasks: usize,
) -> Result<Arc<dyn ExecutionPlan>> {
    let size = relation.count().div_ceil(tasks as u64).max(LEAST_ROWS);
    let mut shares = Vec::<Share>::new();
    for (op, rows) in relation.pieces() {
        for page in 0..rows.count().div_ceil(size).max(1) {
            shares.push((*op, rows.page(page * size, size).scan_spec()?));
        }
    }
    let reading =
        Reading { schema: relation.columns().select(&columns), columns, rows: relation.count() };
    Ok(Arc::new(Scan::new(reading, slips::leaf(shares)?, Site::default())))
}

/// What all the tasks of a scan have in common.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Reading {
    columns: Vec<usize>,
    schema: Schema,
    rows: u64,
}

#[derive(Debug)]
pub(super) struct Scan {
    pub reading: Reading,
    shares: Arc<dyn ExecutionPlan>,
    site: Site,
    properties: Arc<PlanProperties>,
}

impl Scan {
    pub fn new(reading: Reading, shares: Arc<dyn ExecutionPlan>, site: Site) -> Self {
        // Ballista cuts a union's other branches down to no partitions where it can, and a sort of
        // none fails an assertion in DataFusion. A branch that keeps one gets a stage of its own.
        let tasks = shares.properties().partitioning.partition_count().max(1);
        Self { properties: plan_properties(reading.schema.arrow(), tasks), reading, shares, site }
    }
}

impl DisplayAs for Scan {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SharedStoreScan: rows={}, columns={:?}", self.reading.rows, self.reading.columns)
    }
}

impl ExecutionPlan for Scan {
    fn name(&self) -> &str {
        "SharedStoreScan"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.shares]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> FusionResult<TreeNodeRecursion>,
    ) -> FusionResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> FusionResult<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self::new(self.reading.clone(), children[0].clone(), self.site.clone())))
    }

    fn execute(
        &self,
        task: usize,
        context: Arc<TaskContext>,
    ) -> FusionResult<SendableRecordBatchStream> {
        let shares = self.shares.execute(task, context)?;
        let (site, columns) = (self.site.clone(), self.reading.columns.clone());
        let batches = async_stream::try_stream! {
            for (op, spec) in slips::read::<Share>(shares).await? {
                let relation = Relation::of_piece(op, site.remote_files()?.read(spec)?)?;
                for await batch in relation.read(columns.clone()) {
                    yield batch?;
                }
                site.report(format_args!("read {} row(s)", relation.count()));
            }
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.map_err(sealed))))
    }

    fn partition_statistics(&self, _: Option<usize>) -> FusionResult<Arc<Statistics>> {
        Ok(row_count(self, self.reading.rows))
    }
}

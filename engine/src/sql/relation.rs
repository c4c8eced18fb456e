//! Stored rows as a table that DataFusion can scan, any number of times.

use std::{fmt, sync::Arc};

use async_trait::async_trait;
use datafusion::{
    arrow::{
        array::{RecordBatch, RecordBatchOptions, StringArray},
        datatypes::SchemaRef,
    },
    catalog::{Session, TableProvider},
    common::{Statistics, stats::Precision, tree_node::TreeNodeRecursion},
    error::Result as FusionResult,
    execution::{SendableRecordBatchStream, TaskContext},
    logical_expr::{Expr, TableProviderFilterPushDown as Pushdown, TableType},
    physical_expr::{EquivalenceProperties, PhysicalExpr},
    physical_plan::{
        DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
        execution_plan::{Boundedness, EmissionType},
        stream::RecordBatchStreamAdapter,
    },
};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use tablecast_core::{
    Batches, Column, ColumnType, Name, Result, Schema,
    internal::{Changes, Reference},
    store::RowSet,
};

use super::{external, filters};

/// A version's rows, or changes with their `_op` as a first column.
#[derive(Clone)]
pub(crate) struct Relation {
    schema: Schema,
    pieces: Vec<(Option<Op>, RowSet)>,
    /// The table, if these are all the rows of its newest version.
    table: Option<Name>,
}

/// What became of a changed row.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Op {
    Insert,
    Update,
    Delete,
}

impl Op {
    fn word(self) -> &'static str {
        match self {
            Self::Insert => "insert",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }
}

impl Relation {
    pub fn of(rows: RowSet) -> Self {
        Self { schema: rows.schema().clone(), pieces: vec![(None, rows)], table: None }
    }

    pub fn of_newest(table: &Name, rows: RowSet) -> Self {
        Self { table: Some(table.clone()), ..Self::of(rows) }
    }

    /// What an input would be with these columns, to plan on. It has no rows.
    pub fn foreseen(table: &Name, reference: Reference, schema: &Schema) -> Result<Self> {
        let schema = match reference {
            Reference::Changes => with_op(schema)?,
            _ => schema.clone(),
        };
        let table = (reference == Reference::HEAD).then(|| table.clone());
        Ok(Self { schema, pieces: Vec::new(), table })
    }

    /// The rows of two sets that have the same columns.
    pub fn of_both(first: RowSet, second: RowSet) -> Self {
        let mut both = Self::of(first);
        both.pieces.push((None, second));
        both
    }

    pub fn table(&self) -> Option<&Name> {
        self.table.as_ref()
    }

    pub fn of_changes(Changes { inserted, updated, deleted, .. }: Changes) -> Result<Self> {
        let mut changes = Self::of_piece(Some(Op::Insert), inserted)?;
        changes.pieces.extend([(Some(Op::Update), updated), (Some(Op::Delete), deleted)]);
        Ok(changes)
    }

    pub fn of_piece(op: Option<Op>, rows: RowSet) -> Result<Self> {
        let schema = match op {
            Some(_) => with_op(rows.schema())?,
            None => Schema::new(rows.schema().columns().iter().cloned())?,
        };
        Ok(Self { schema, pieces: vec![(op, rows)], table: None })
    }

    pub fn pieces(&self) -> &[(Option<Op>, RowSet)] {
        &self.pieces
    }

    pub fn columns(&self) -> &Schema {
        &self.schema
    }

    pub fn count(&self) -> u64 {
        self.pieces().iter().map(|(_, rows)| rows.count()).sum()
    }

    pub fn stream(&self) -> Batches {
        self.read((0..self.schema.columns().len()).collect())
    }

    pub fn read(&self, columns: Vec<usize>) -> Batches {
        let schema = self.schema.select(&columns).arrow();
        let read = move |(op, rows): (Option<Op>, RowSet)| {
            let Some(op) = op else { return rows.scan(columns.clone()) };
            let (schema, op_at) = (schema.clone(), columns.iter().position(|&column| column == 0));
            let stored =
                rows.scan(columns.iter().filter_map(|column| column.checked_sub(1)).collect());
            let with_op = move |batch: Result<RecordBatch>| {
                let (_, mut arrays, rows) = batch?.into_parts();
                if let Some(at) = op_at {
                    arrays.insert(at, Arc::new(StringArray::new_repeated(op.word(), rows)));
                }
                let options = RecordBatchOptions::new().with_row_count(Some(rows));
                Ok(RecordBatch::try_new_with_options(schema.clone(), arrays, &options)?)
            };
            stored.map(with_op).boxed()
        };
        stream::iter(self.pieces.clone()).flat_map(read).boxed()
    }
}

fn with_op(schema: &Schema) -> Result<Schema> {
    let label = Column::new("_op", ColumnType::Text);
    Schema::new([label].into_iter().chain(schema.columns().iter().cloned()))
}

impl fmt::Debug for Relation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Relation({} rows)", self.count())
    }
}

#[async_trait]
impl TableProvider for Relation {
    fn schema(&self) -> SchemaRef {
        self.schema.arrow()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, conditions: &[&Expr]) -> FusionResult<Vec<Pushdown>> {
        let support =
            |it| if filters::can_narrow(it) { Pushdown::Inexact } else { Pushdown::Unsupported };
        Ok(conditions.iter().copied().map(support).collect())
    }

    async fn scan(
        &self,
        #[cfg_attr(not(feature = "ballista"), expect(unused))] session: &dyn Session,
        projection: Option<&Vec<usize>>,
        conditions: &[Expr],
        limit: Option<usize>,
    ) -> FusionResult<Arc<dyn ExecutionPlan>> {
        let mut relation = self.clone();
        for (_, rows) in &mut relation.pieces {
            *rows = filters::narrow(rows.clone(), conditions).await.map_err(external)?;
        }
        if let Some(limit) = limit.filter(|_| conditions.is_empty()) {
            relation.pieces.iter_mut().for_each(|(_, rows)| *rows = rows.page(0, limit as u64));
        }
        let columns =
            projection.cloned().unwrap_or_else(|| (0..self.schema.columns().len()).collect());
        #[cfg(feature = "ballista")]
        if let Some(tasks) = crate::cluster::ballista::spread(session) {
            return crate::cluster::ballista::scan(&relation, columns, tasks).map_err(external);
        }
        // One partition keeps the rows in order. The store still decodes them on several threads.
        let properties = plan_properties(self.schema.select(&columns).arrow(), 1);
        Ok(Arc::new(Scan { relation, columns, properties }))
    }
}

/// Those of a plan node that streams a finite number of rows.
pub(crate) fn plan_properties(schema: SchemaRef, partitions: usize) -> Arc<PlanProperties> {
    Arc::new(PlanProperties::new(
        EquivalenceProperties::new(schema),
        Partitioning::UnknownPartitioning(partitions),
        EmissionType::Incremental,
        Boundedness::Bounded,
    ))
}

/// The statistics of a plan node that gives about so many rows. They show a join its smaller side.
pub(crate) fn row_count(node: &dyn ExecutionPlan, rows: u64) -> Arc<Statistics> {
    let rows = Precision::Inexact(rows as usize);
    Arc::new(Statistics::new_unknown(&node.schema()).with_num_rows(rows))
}

#[derive(Debug)]
struct Scan {
    relation: Relation,
    columns: Vec<usize>,
    properties: Arc<PlanProperties>,
}

impl DisplayAs for Scan {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "StoreScan: rows={}, columns={:?}", self.relation.count(), self.columns)
    }
}

impl ExecutionPlan for Scan {
    fn name(&self) -> &str {
        "StoreScan"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> FusionResult<TreeNodeRecursion>,
    ) -> FusionResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        _: Vec<Arc<dyn ExecutionPlan>>,
    ) -> FusionResult<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, _: usize, _: Arc<TaskContext>) -> FusionResult<SendableRecordBatchStream> {
        let batches = self.relation.read(self.columns.clone()).map_err(external);
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn partition_statistics(&self, _: Option<usize>) -> FusionResult<Arc<Statistics>> {
        Ok(row_count(self, self.relation.count()))
    }
}

//! Some rows of a plan's node, held in memory, and sets of their values.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use datafusion::{
    arrow::{
        array::{Array, ArrayRef, BooleanArray, RecordBatch},
        compute,
        datatypes::{Field, Schema},
        row::{RowConverter, SortField},
    },
    common::{DFSchemaRef, internal_err},
    datasource::{MemTable, provider_as_source},
    error::Result,
    logical_expr::{
        Expr, LogicalPlan, TableScan, TableScanBuilder, execution_props::ExecutionProps,
    },
    physical_expr::create_physical_expr,
};
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_128;

#[derive(Clone)]
pub(super) struct Rows {
    names: DFSchemaRef,
    pub batch: RecordBatch,
}

impl Rows {
    /// The rows of these batches, as those of a node with these columns.
    pub fn new<'a>(
        names: &DFSchemaRef,
        batches: impl IntoIterator<Item = &'a RecordBatch>,
    ) -> Result<Self> {
        let fields = names.fields().iter().map(|it| Field::clone(it).with_nullable(true));
        let schema = Arc::new(Schema::new(fields.collect_vec()));
        Ok(Self { names: names.clone(), batch: compute::concat_batches(&schema, batches)? })
    }

    pub fn count(&self) -> usize {
        self.batch.num_rows()
    }

    pub fn is_empty(&self) -> bool {
        self.count() == 0
    }

    pub fn plus(&self, more: &Self) -> Result<Self> {
        Self::new(&self.names, [&self.batch, &more.batch])
    }

    /// Takes equal rows out of both sides, one for one.
    pub fn cancel(self, other: Self) -> Result<(Self, Self)> {
        if self.is_empty() || other.is_empty() {
            return Ok((self, other));
        }
        let [ours, theirs] = [&self, &other].map(|it| hashes(it.batch.columns(), it.count()));
        let (ours, theirs) = (ours?, theirs?);
        let unmatched = |own: &[u128], others: &[u128]| {
            let mut left: HashMap<_, _> = others.iter().copied().counts();
            let take = |hash| left.get_mut(hash).filter(|it| **it > 0).map(|it| *it -= 1).is_none();
            own.iter().map(take).collect_vec()
        };
        Ok((self.only(unmatched(&ours, &theirs))?, other.only(unmatched(&theirs, &ours))?))
    }

    pub fn only(&self, is_kept: Vec<bool>) -> Result<Self> {
        let batch = compute::filter_record_batch(&self.batch, &BooleanArray::from(is_kept))?;
        Ok(Self { names: self.names.clone(), batch })
    }

    /// Those whose values of `exprs` are among `keys`.
    pub fn among(&self, exprs: &[Expr], keys: &Keys) -> Result<Self> {
        self.only(keys.contains(&self.evaluate(exprs)?, self.count())?)
    }

    /// The others.
    pub fn not_among(&self, exprs: &[Expr], keys: &Keys) -> Result<Self> {
        let is_among = keys.contains(&self.evaluate(exprs)?, self.count())?;
        self.only(is_among.into_iter().map(|it| !it).collect())
    }

    pub fn evaluate(&self, exprs: &[Expr]) -> Result<Vec<ArrayRef>> {
        let evaluate = |expr| {
            let expr = create_physical_expr(
                expr,
                &self.names,
                &ExecutionProps::new(),
                &Default::default(),
            )?;
            expr.evaluate(&self.batch)?.into_array(self.count())
        };
        exprs.iter().map(evaluate).collect()
    }

    /// A scan of them, which can stand in for their node.
    pub fn plan(&self) -> Result<LogicalPlan> {
        let table = MemTable::try_new(self.batch.schema(), vec![vec![self.batch.clone()]])?;
        let nothing = MemTable::try_new(Schema::empty().into(), vec![Vec::new()])?;
        // Two columns may have one name, so the scan can't be built from the table's own schema.
        let scan = TableScanBuilder::new("rows", provider_as_source(Arc::new(nothing))).build()?;
        let (source, projected_schema) = (provider_as_source(Arc::new(table)), self.names.clone());
        Ok(LogicalPlan::TableScan(TableScan { source, projected_schema, ..scan }))
    }
}

/// Distinct values of some expressions, in which NULL is a value like any other. With no
/// expression, there is one key that every row has.
pub(super) struct Keys {
    pub values: Vec<ArrayRef>,
    hashes: HashSet<u128>,
}

impl Keys {
    pub fn new(values: Vec<ArrayRef>, count: usize) -> Result<Self> {
        let mut distinct = HashSet::new();
        let is_new = hashes(&values, count)?.into_iter().map(|hash| Some(distinct.insert(hash)));
        let is_new = BooleanArray::from_iter(is_new);
        let values = values.iter().map(|it| compute::filter(it, &is_new)).try_collect()?;
        Ok(Self { values, hashes: distinct })
    }

    /// The values that these rows have of their expressions.
    pub fn of(parts: &[(&Rows, &[Expr])]) -> Result<Self> {
        let each: Vec<_> = parts.iter().map(|(rows, exprs)| rows.evaluate(exprs)).try_collect()?;
        let column = |at: usize| compute::concat(&each.iter().map(|it| &*it[at]).collect_vec());
        let values = (0..each.first().map_or(0, Vec::len)).map(column).try_collect()?;
        Self::new(values, parts.iter().map(|(rows, _)| rows.count()).sum())
    }

    pub fn count(&self) -> usize {
        self.hashes.len()
    }

    pub fn without_nulls(self) -> Result<Self> {
        let nulls = self.values.iter().filter_map(|it| it.logical_nulls()).collect_vec();
        let is_whole = (0..self.count()).map(|row| Some(nulls.iter().all(|it| it.is_valid(row))));
        let is_whole = BooleanArray::from_iter(is_whole);
        let values = self.values.iter().map(|it| compute::filter(it, &is_whole)).try_collect()?;
        Self::new(values, is_whole.true_count())
    }

    fn contains(&self, values: &[ArrayRef], count: usize) -> Result<Vec<bool>> {
        if !values.iter().map(|it| it.data_type()).eq(self.values.iter().map(|it| it.data_type())) {
            return internal_err!("keys of different types are compared");
        }
        Ok(hashes(values, count)?.iter().map(|hash| self.hashes.contains(hash)).collect())
    }
}

/// As in the store, 128 bits of a hash stand for a row's values.
pub(super) fn hashes(columns: &[ArrayRef], count: usize) -> Result<Vec<u128>> {
    if columns.is_empty() {
        return Ok(vec![0; count]);
    }
    let fields = columns.iter().map(|it| SortField::new(it.data_type().clone()));
    let rows = RowConverter::new(fields.collect())?.convert_columns(columns)?;
    Ok(rows.iter().map(|row| xxh3_128(row.data())).collect())
}

//! One attempt to follow a change through a query, which gives up once a full run would be cheaper.

use std::collections::BTreeMap;

use datafusion::{
    arrow::array::{Array, RecordBatch},
    common::DFSchemaRef,
    error::Result,
    execution::SessionState,
    logical_expr::{LogicalPlan, TableScan},
    physical_plan::execute_stream,
};
use futures::{Stream, TryStreamExt};
use tablecast_core::{Error, Name, internal::Turnover};

use super::{
    Followed, FullRun, Stages,
    rows::Rows,
    tables::{self, table_of},
};

/// So few rows take less time than a commit does, however small their tables are.
const FEW_ROWS: u64 = 20_000;

/// A full run is cheaper once one in so many of the tables' rows has gone or come.
const CHANGED_SHARE: u64 = 25;

/// And once one in so many has been read, in all.
const READ_SHARE: u64 = 8;

/// Passing over so many rows in a scan costs as much as holding one.
const SCANNED_PER_HELD: u64 = 16;

/// A pass may search so many times, and once more for so many rows of its tables. Windows that are
/// nested and partitioned differently double the searches at each level.
const FEW_SEARCHES: u64 = 150;
const ROWS_PER_SEARCH: u64 = 10_000;

/// The rows of one node may take one part in so many of the memory limit, since several are held.
const MEMORY_SHARE: usize = 8;

/// One batch can't have more text than its offsets count to.
const MOST_BYTES: usize = 1 << 29;

pub(crate) struct Pass {
    tables: BTreeMap<Name, Turnover>,
    state: SessionState,
    rows_left: u64,
    searches_left: u64,
    most_bytes: usize,
    pub rows_read: u64,
}

impl Pass {
    /// A pass over what became of a query's tables.
    pub fn new(
        stages: &Stages,
        tables: BTreeMap<Name, Turnover>,
        memory_limit: usize,
    ) -> Followed<Self> {
        let all = tables.values().map(|it| it.rows.count()).sum::<u64>();
        if tables.values().map(Turnover::count).sum::<u64>() > FEW_ROWS.max(all / CHANGED_SHARE) {
            return Err(FullRun::LargeChange);
        }
        let mut state = stages.state.clone();
        state.config_mut().options_mut().execution.target_partitions = 1;
        Ok(Self {
            tables,
            state,
            rows_left: (4 * FEW_ROWS).max(all / READ_SHARE),
            searches_left: FEW_SEARCHES + all / ROWS_PER_SEARCH,
            most_bytes: MOST_BYTES.min(memory_limit / MEMORY_SHARE),
            rows_read: 0,
        })
    }

    /// Takes in what became of a table of groups, for the stages above it.
    pub fn add(&mut self, table: &Name, turnover: Turnover) {
        self.tables.insert(table.clone(), turnover);
    }

    /// The rows that went from a query's result, and those that came.
    pub async fn result(&mut self, stages: &Stages) -> Followed<(RecordBatch, RecordBatch)> {
        let top = self.with_constants(&stages.top).await?;
        let delta = self.delta(&top).await?;
        Ok((delta.went.batch, delta.came.batch))
    }

    pub(super) fn table(&self, scan: &TableScan) -> Followed<Turnover> {
        let found = table_of(scan).and_then(|table| self.tables.get(&table).cloned());
        found.ok_or_else(|| Error::bug("a scan's table is unknown").into())
    }

    /// How many rows the tables below a node have.
    pub(super) fn size(&self, node: &LogicalPlan) -> Followed<u64> {
        tables::scans(node)?.iter().map(|scan| Ok(self.table(scan)?.rows.count())).sum()
    }

    pub(super) fn can_afford(&self, rows: u64) -> bool {
        rows <= self.rows_left
    }

    /// Pays for rows that are about to be read and held.
    pub(super) fn pay(&mut self, rows: u64) -> Followed<()> {
        self.rows_read += rows;
        self.spend(rows)
    }

    /// Pays for rows that are about to be read, and mostly passed over.
    pub(super) fn pay_for_scan(&mut self, rows: u64) -> Followed<()> {
        self.rows_read += rows;
        self.spend(rows / SCANNED_PER_HELD)
    }

    pub(super) fn pay_for_search(&mut self) -> Followed<()> {
        self.searches_left = self.searches_left.checked_sub(1).ok_or(FullRun::ManySearches)?;
        Ok(())
    }

    fn spend(&mut self, rows: u64) -> Followed<()> {
        self.rows_left = self.rows_left.checked_sub(rows).ok_or(FullRun::LargeChange)?;
        Ok(())
    }

    /// Runs a node on these rows in place of its inputs.
    pub(super) async fn apply(&self, node: &LogicalPlan, inputs: &[&Rows]) -> Followed<Rows> {
        let is_aggregate = matches!(node, LogicalPlan::Aggregate(_));
        if !is_aggregate && inputs.iter().all(|rows| rows.is_empty()) {
            return Ok(Rows::new(node.schema(), [])?);
        }
        let inputs = inputs.iter().map(|rows| rows.plan()).collect::<Result<Vec<_>>>()?;
        self.run(&tables::with_inputs(node, inputs)?, Ok).await
    }

    /// Runs a plan as it stands, and holds what `keep` leaves of each batch.
    pub(super) async fn run(
        &self,
        plan: &LogicalPlan,
        keep: impl Fn(Rows) -> Result<Rows>,
    ) -> Followed<Rows> {
        let physical = self.state.query_planner().create_physical_plan(plan, &self.state).await?;
        self.hold(plan.schema(), execute_stream(physical, self.state.task_ctx())?, keep).await
    }

    pub(super) async fn hold<E: Into<FullRun>>(
        &self,
        names: &DFSchemaRef,
        mut batches: impl Stream<Item = Result<RecordBatch, E>> + Unpin,
        keep: impl Fn(Rows) -> Result<Rows>,
    ) -> Followed<Rows> {
        let (mut held, mut bytes) = (Vec::new(), 0);
        while let Some(batch) = batches.try_next().await.map_err(Into::into)? {
            let batch = keep(Rows::new(names, [&batch])?)?.batch;
            for column in batch.columns() {
                bytes += column.to_data().get_slice_memory_size()?;
            }
            if bytes > self.most_bytes {
                return Err(FullRun::LargeChange);
            }
            held.push(batch);
        }
        Ok(Rows::new(names, &held)?)
    }
}

//! The tables that a plan's scans read, and the same scans on other rows.

use std::{
    any::Any,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use datafusion::{
    arrow::datatypes::SchemaRef,
    common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion},
    datasource::{provider_as_source, source_as_provider},
    error::Result,
    logical_expr::{LogicalPlan, TableScan, TableSource},
};
use tablecast_core::{Name, store::RowSet};

use crate::sql::{Relation, external};

/// Stands for a table of groups, whose rows are only known once the stages below have run.
pub(super) struct Groups {
    pub table: Name,
    pub schema: SchemaRef,
}

impl TableSource for Groups {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

fn groups_of(scan: &TableScan) -> Option<&Name> {
    (&*scan.source as &dyn Any).downcast_ref::<Groups>().map(|groups| &groups.table)
}

/// The stored table whose newest rows a scan reads.
pub(super) fn table_of(scan: &TableScan) -> Option<Name> {
    groups_of(scan).cloned().or_else(|| {
        let provider = source_as_provider(&scan.source).ok()?;
        (&*provider as &dyn Any).downcast_ref::<Relation>()?.table().cloned()
    })
}

pub(super) fn scans(plan: &LogicalPlan) -> Result<Vec<TableScan>> {
    let mut scans = Vec::new();
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node {
            scans.push(scan.clone());
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(scans)
}

pub(super) fn columns_read(plan: &LogicalPlan) -> Result<BTreeMap<Name, BTreeSet<String>>> {
    let mut read = BTreeMap::<_, BTreeSet<_>>::new();
    for scan in scans(plan)? {
        if let Some(table) = table_of(&scan) {
            let columns = scan.projected_schema.fields().iter().map(|it| it.name().clone());
            read.entry(table).or_default().extend(columns);
        }
    }
    Ok(read)
}

pub(super) fn reads_only_groups(plan: &LogicalPlan) -> bool {
    scans(plan).is_ok_and(|scans| scans.iter().all(|scan| groups_of(scan).is_some()))
}

/// The places of a scan's columns among those of some rows of its table, of whatever version.
pub(super) fn places(scan: &TableScan, rows: &RowSet) -> Result<Vec<usize>> {
    let fields = scan.projected_schema.fields().iter();
    fields.map(|field| rows.schema().require(field.name()).map_err(external)).collect()
}

/// The same scan, of these rows.
pub(super) fn scan_of(scan: &TableScan, rows: RowSet) -> Result<LogicalPlan> {
    let projection = Some(places(scan, &rows)?);
    let source = provider_as_source(Arc::new(Relation::of(rows)));
    Ok(LogicalPlan::TableScan(TableScan { source, projection, ..scan.clone() }))
}

/// Gives a plan's scans of groups their rows.
pub(super) fn bind(plan: LogicalPlan, groups: &BTreeMap<Name, RowSet>) -> Result<LogicalPlan> {
    let bind = |node: LogicalPlan| match &node {
        LogicalPlan::TableScan(scan)
            if let Some(rows) = groups_of(scan).and_then(|table| groups.get(table)) =>
        {
            scan_of(scan, rows.clone()).map(Transformed::yes)
        }
        _ => Ok(Transformed::no(node)),
    };
    plan.transform_up_with_subqueries(bind).data()
}

/// The same node, on other inputs with the same columns.
pub(super) fn with_inputs(
    node: &LogicalPlan,
    inputs: impl IntoIterator<Item = LogicalPlan>,
) -> Result<LogicalPlan> {
    let mut inputs = inputs.into_iter();
    node.clone().map_children(|own| Ok(Transformed::yes(inputs.next().unwrap_or(own)))).data()
}

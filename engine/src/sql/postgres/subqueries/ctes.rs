//! A table that `with` names has the same rows wherever a query reads it.
//!
//! DataFusion plans a copy of it for each use. Where two copies could differ, as with `random()` or a
//! `limit`, they become scans of rows that are computed once.

use std::collections::HashMap;

use datafusion::{
    common::tree_node::{Transformed, TransformedResult, TreeNodeRecursion},
    config::ConfigOptions,
    error::Result,
    logical_expr::LogicalPlan,
};
use itertools::Itertools;

use super::{Names, correlation::references, decorrelate, held, shared};
use crate::sql::is_for_a_cluster;

pub(super) fn compute_once(
    plan: LogicalPlan,
    config: &ConfigOptions,
    names: &Names,
) -> Result<LogicalPlan> {
    let mut named = Vec::new();
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::SubqueryAlias(it) = node {
            named.push((it.alias.clone(), node.clone()));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    // A cluster can't be sent held rows, so it is given only those that no copy could match.
    let may_differ = |table: &LogicalPlan| match is_for_a_cluster(config) {
        true => shared::is_volatile(table),
        false => !shared::is_repeatable(table),
    };
    let namesakes = named.into_iter().into_group_map().into_values().filter(|it| it.len() > 1);
    let repeated = namesakes.flat_map(|tables| tables.into_iter().duplicates());
    let can_be_held = |it: &LogicalPlan| references(it).is_empty() && !shared::reads_recursion(it);
    let mut scans: HashMap<_, _> =
        repeated.filter(|it| may_differ(it) && can_be_held(it)).map(|it| (it, None)).collect();
    if scans.is_empty() { Ok(plan) } else { with_scans(plan, &mut scans, names) }
}

/// `scans` has each table that is to be held, with its scan once that is made.
fn with_scans(
    plan: LogicalPlan,
    scans: &mut HashMap<LogicalPlan, Option<LogicalPlan>>,
    names: &Names,
) -> Result<LogicalPlan> {
    let replace = |node: LogicalPlan| {
        let known = matches!(node, LogicalPlan::SubqueryAlias(_)).then(|| scans.remove(&node));
        let scan = match known.flatten() {
            None => return Ok(Transformed::no(node)),
            Some(Some(scan)) => scan,
            Some(None) => {
                let rows = decorrelate(with_scans(node.clone(), scans, names)?, names)?;
                held::hold(rows, held::Columns::All)?
            }
        };
        scans.insert(node, Some(scan.clone()));
        Ok(Transformed::new(scan, true, TreeNodeRecursion::Jump))
    };
    plan.transform_down_with_subqueries(replace).data()
}

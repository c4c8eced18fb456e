//! What keeps a change from being followed through a plan.
//!
//! The rules compute again what a node gave before. So besides having a rule, a node must give the
//! very same rows whenever its inputs have the same rows, in whatever order they come.

use datafusion::{
    arrow::row::{RowConverter, SortField},
    logical_expr::{Aggregate, Expr, Join, LogicalPlan, Sort, Window},
};

use super::{
    Followed, FullRun,
    constants::subqueries,
    tables::{reads_only_groups, table_of},
};
use crate::sql::{rounding, ties};

/// Fails with the lowest obstacle to a node's delta.
#[recursive::recursive]
pub(super) fn to_delta(node: &LogicalPlan) -> Followed<()> {
    node.inputs().into_iter().try_for_each(to_delta)?;
    match node {
        LogicalPlan::Projection(_)
        | LogicalPlan::Filter(_)
        | LogicalPlan::SubqueryAlias(_)
        | LogicalPlan::Unnest(_)
        | LogicalPlan::Union(_)
        | LogicalPlan::Values(_)
        | LogicalPlan::EmptyRelation(_)
        | LogicalPlan::Sort(Sort { fetch: None, .. })
        | LogicalPlan::Join(Join { null_aware: false, .. }) => {}
        LogicalPlan::TableScan(scan) if table_of(scan).is_some() => {}
        LogicalPlan::TableScan(_) | LogicalPlan::RecursiveQuery(_) => {
            return Err(FullRun::Unstored);
        }
        LogicalPlan::Window(window) => to_window(window)?,
        LogicalPlan::Limit(_) | LogicalPlan::Sort(_) => return Err(FullRun::Limit),
        // Any whose groups can be stored has been replaced by a scan of them.
        LogicalPlan::Aggregate(aggregate) => return to_groups(aggregate).and(Err(no_rule(node))),
        _ => return Err(no_rule(node)),
    }
    to_expressions(node)
}

/// Fails with the lowest obstacle to keeping an aggregate's groups current.
pub(super) fn to_groups(aggregate: &Aggregate) -> Followed<()> {
    to_delta(&aggregate.input)?;
    let node = LogicalPlan::Aggregate(aggregate.clone());
    let fields = aggregate.schema.fields().iter().map(|it| SortField::new(it.data_type().clone()));
    if aggregate.group_expr.iter().any(|it| matches!(it, Expr::GroupingSet(_))) {
        return Err(FullRun::GroupingSets);
    } else if !RowConverter::supports_fields(&fields.collect::<Vec<_>>()) {
        return Err(no_rule(&node));
    }
    for expr in &aggregate.aggr_expr {
        let call = ties::aggregate_call(expr).ok_or_else(|| no_rule(&node))?;
        if !ties::is_aggregate_settled(call) {
            return Err(FullRun::Unordered(call.func.name().to_owned()));
        }
    }
    to_expressions(&node)
}

fn to_window(window: &Window) -> Followed<()> {
    if partition(window).is_empty() {
        return Err(FullRun::WholeWindow);
    }
    let mut calls = window.window_expr.iter().filter_map(ties::window_call);
    match calls.find(|call| !ties::is_window_settled(call, &window.input)) {
        Some(call) => Err(FullRun::Unordered(ties::name(call).to_owned())),
        None => Ok(()),
    }
}

/// What all of a window's functions are partitioned by.
pub(super) fn partition(window: &Window) -> Vec<Expr> {
    let each = window.window_expr.iter().map(|expr| {
        ties::window_call(expr).map(|call| call.params.partition_by.clone()).unwrap_or_default()
    });
    let shared = |a: Vec<_>, b: Vec<_>| a.into_iter().filter(|it| b.contains(it)).collect();
    each.reduce(shared).unwrap_or_default()
}

fn to_expressions(node: &LogicalPlan) -> Followed<()> {
    for subquery in subqueries(node)? {
        // Above groups alone, it costs little to compute everything again whenever the value changes.
        if reads_only_groups(node) {
            return Err(FullRun::ScalarSubquery);
        }
        to_delta(&subquery)?;
        if rounding::columns(&subquery).contains(&true) {
            return Err(FullRun::Rounded);
        }
    }
    // A value whose last digits may vary can be passed on, but must decide nothing.
    let decides = !matches!(node, LogicalPlan::Projection(_) | LogicalPlan::Sort(_));
    let goes_by_rounded = |input: &LogicalPlan| {
        let rounded = rounding::columns(input);
        rounded.contains(&true)
            && node.expressions().iter().any(|it| rounding::uses(it, input, &rounded))
    };
    match decides && node.inputs().into_iter().any(goes_by_rounded) {
        true => Err(FullRun::Rounded),
        false => Ok(()),
    }
}

pub(super) fn no_rule(node: &LogicalPlan) -> FullRun {
    FullRun::Step(node.display().to_string().split(':').next().unwrap_or_default().to_owned())
}

//! Whether a query's answer follows from its tables alone.

use datafusion::{
    common::tree_node::{TreeNode, TreeNodeRecursion},
    datasource::source_as_provider,
    error::Result,
    logical_expr::{Expr, LogicalPlan, ScalarUDF, Volatility},
    prelude::DataFrame,
};

use super::Relation;

/// Whether a plan, with its types settled, reads nothing but stored rows and has no varying call.
pub(super) fn is_deterministic(frame: &DataFrame, udfs: &[ScalarUDF]) -> Result<bool> {
    let (state, plan) = frame.clone().into_parts();
    let plan = state.analyzer().execute_and_check(plan, state.config_options(), |_, _| ())?;
    let visit = plan.apply_with_subqueries(|node| {
        Ok(stop_if(match node {
            LogicalPlan::TableScan(scan) => !source_as_provider(&scan.source)?.is::<Relation>(),
            node => matches!(node, LogicalPlan::Extension(_)),
        }))
    })?;
    Ok(visit != TreeNodeRecursion::Stop && varying_call(&plan, udfs)?.is_none())
}

/// The first function that a typed plan calls of the clock, of chance or of the outside world. Or
/// one of `udfs`, whose code may have changed.
pub(super) fn varying_call(plan: &LogicalPlan, udfs: &[ScalarUDF]) -> Result<Option<String>> {
    let mut found = None;
    plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| {
            found = varying_in(expr, udfs)?;
            Ok(stop_if(found.is_some()))
        })
    })?;
    Ok(found)
}

/// The same, in one expression.
pub(super) fn varying_in(expr: &Expr, udfs: &[ScalarUDF]) -> Result<Option<String>> {
    let mut found = None;
    expr.apply(|part| {
        if let Expr::ScalarFunction(call) = part
            && (call.func.signature().volatility != Volatility::Immutable
                || udfs.iter().any(|udf| udf.name() == call.name()))
        {
            found = Some(call.name().to_owned());
        }
        Ok(stop_if(found.is_some()))
    })?;
    Ok(found)
}

fn stop_if(is_found: bool) -> TreeNodeRecursion {
    if is_found { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue }
}

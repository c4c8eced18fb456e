//! Whether a query's answer follows from its tables alone.

use datafusion::{
    common::tree_node::{TreeNode, TreeNodeRecursion},
    datasource::source_as_provider,
    error::Result,
    logical_expr::{Expr, LogicalPlan, ScalarUDF, Volatility},
    prelude::DataFrame,
};

use super::Relation;

/// Whether a plan, with its types settled, reads nothing but stored rows and calls no function of the
/// clock, of chance or of the outside world. Nor any of `udfs`, whose code may have changed.
pub(super) fn is_deterministic(frame: &DataFrame, udfs: &[ScalarUDF]) -> Result<bool> {
    let (state, plan) = frame.clone().into_parts();
    let plan = state.analyzer().execute_and_check(plan, state.config_options(), |_, _| ())?;
    let varies = |expr: &Expr| {
        Ok(match expr {
            Expr::ScalarFunction(call) => {
                call.func.signature().volatility != Volatility::Immutable
                    || udfs.iter().any(|udf| udf.name() == call.name())
            }
            _ => false,
        })
    };
    let visit = plan.apply_with_subqueries(|node| {
        let is_known = match node {
            LogicalPlan::TableScan(scan) => source_as_provider(&scan.source)?.is::<Relation>(),
            LogicalPlan::Extension(_) => false,
            _ => true,
        };
        let is_fixed =
            is_known && node.expressions().iter().all(|it| matches!(it.exists(varies), Ok(false)));
        Ok(if is_fixed { TreeNodeRecursion::Continue } else { TreeNodeRecursion::Stop })
    });
    Ok(matches!(visit, Ok(TreeNodeRecursion::Continue)))
}

//! Which of a plan's columns come from adding floats, and so depend on the order of the terms in
//! their last digits.

use datafusion::logical_expr::{Expr, LogicalPlan};

use super::ties;

/// The aggregates that add their terms up.
pub(super) fn adds(function: &str) -> bool {
    ["sum", "avg", "var", "stddev", "corr", "covar", "regr"]
        .iter()
        .any(|it| function.starts_with(it))
}

/// For each of a node's columns, whether it is such a value or is computed from one.
#[recursive::recursive]
pub(super) fn columns(node: &LogicalPlan) -> Vec<bool> {
    let (fields, inputs) = (node.schema().fields(), node.inputs());
    let below: Vec<_> = inputs.iter().map(|input| columns(input)).collect();
    let is_any_below = below.iter().any(|it| it.contains(&true));
    let computed = |at: usize, expr: &Expr| {
        let aggregate = ties::aggregate_call(expr).map(|call| call.func.name());
        let function = aggregate.or_else(|| ties::window_call(expr).map(ties::name));
        function.is_some_and(adds) && fields[at].data_type().is_floating()
            || is_any_below && uses(expr, inputs[0], &below[0])
    };
    let by_name = |at: usize| {
        let name = node.schema().qualified_field(at).into();
        inputs.iter().zip(&below).any(|(input, rounded)| uses(&name, input, rounded))
    };
    let exprs = node.expressions();
    let is_rounded = |at: usize| match node {
        LogicalPlan::Projection(_) | LogicalPlan::Aggregate(_) if exprs.len() == fields.len() => {
            computed(at, &exprs[at])
        }
        LogicalPlan::Window(_) => match at.checked_sub(below[0].len()) {
            Some(call) => computed(at, &exprs[call]),
            None => below[0][at],
        },
        LogicalPlan::Unnest(unnest) => below[0][unnest.dependency_indices[at]],
        LogicalPlan::SubqueryAlias(_) | LogicalPlan::Union(_) => below.iter().any(|it| it[at]),
        _ => is_any_below && by_name(at),
    };
    (0..fields.len()).map(is_rounded).collect()
}

/// Whether an expression names any of the marked columns of a node.
pub(super) fn uses(expr: &Expr, node: &LogicalPlan, is_marked: &[bool]) -> bool {
    let is_marked =
        |name| node.schema().maybe_index_of_column(name).is_some_and(|at| is_marked[at]);
    expr.column_refs().into_iter().any(is_marked)
}

//! Lets one side of `and` or `or` guard the other, as in `b = 0 or a / b > 1`.
//!
//! DataFusion computes both sides for every row, and only a `case` skips any. The conjuncts of a
//! filter are left as they are, so that they can move down the plan. They are put in order later.

use datafusion::{
    common::{
        ScalarValue,
        tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion},
    },
    error::Result,
    logical_expr::{
        BinaryExpr, Case, Expr, Operator, binary_expr, lit, utils::split_conjunction_owned,
    },
};
use itertools::Itertools;

use crate::sql::postgres::runtime::can_fail;

pub(super) fn guard(expr: Expr) -> Result<Expr> {
    let guard = |expr| match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right })
            if needs_guard(&right)? =>
        {
            let decisive = op == Operator::Or;
            let undecided = binary_expr(lit(ScalarValue::Boolean(None)), op, (*right).clone());
            let branches = [(decisive, lit(decisive).into()), (!decisive, right)];
            let branches = branches.map(|(when, then)| (lit(when).into(), then)).into();
            Ok(Transformed::yes(Expr::Case(Case::new(
                Some(left),
                branches,
                Some(undecided.into()),
            ))))
        }
        other => Ok(Transformed::no(other)),
    };
    expr.transform_up(guard).data()
}

pub(super) fn within_conjuncts(predicate: Expr) -> Result<Expr> {
    let conjuncts: Vec<_> =
        split_conjunction_owned(predicate).into_iter().map(guard).try_collect()?;
    Ok(conjuncts.into_iter().tree_reduce(Expr::and).unwrap_or(lit(true)))
}

/// What is within a `case` has its guard, and copying it at each level would double the plan.
fn needs_guard(expr: &Expr) -> Result<bool> {
    let (mut fails, mut is_small) = (false, true);
    expr.apply(|part| {
        match part {
            Expr::ScalarFunction(call) => fails |= can_fail(&call.func),
            Expr::Case(case) => is_small &= !is_guard(case.else_expr.as_deref()),
            _ => {}
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(fails && is_small)
}

fn is_guard(otherwise: Option<&Expr>) -> bool {
    matches!(otherwise, Some(Expr::BinaryExpr(it)) if *it.left == lit(ScalarValue::Boolean(None)))
}

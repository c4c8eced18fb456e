//! Lets one side of `and` or `or` guard the other, as in `b = 0 or a / b > 1`.
//!
//! DataFusion computes both sides for every row, and only a `case` skips any. The conjuncts of a
//! filter are left as they are, so that they can move down the plan. They are put in order later.

use datafusion::{
    common::{
        ScalarValue,
        tree_node::{TreeNode, TreeNodeRecursion},
    },
    error::Result,
    logical_expr::{
        BinaryExpr, Case, Expr, Operator, binary_expr, lit, utils::split_conjunction_owned,
    },
};
use itertools::Itertools;
use tablecast_core::Error;

use crate::sql::{
    external,
    postgres::{runtime::can_fail, trees::map_parts},
};

pub(super) fn guard(expr: Expr) -> Result<Expr> {
    map_parts(expr, |part| match part {
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right })
            if needs_guard(&right) =>
        {
            let decisive = op == Operator::Or;
            let undecided = binary_expr(lit(ScalarValue::Boolean(None)), op, (*right).clone());
            let branches = [(decisive, lit(decisive).into()), (!decisive, right)];
            let branches = branches.map(|(when, then)| (lit(when).into(), then)).into();
            Ok(Expr::Case(Case::new(Some(left), branches, Some(undecided.into()))))
        }
        other => Ok(other),
    })
}

pub(super) fn within_conjuncts(predicate: Expr) -> Result<Expr> {
    let conjuncts: Vec<_> =
        split_conjunction_owned(predicate).into_iter().map(guard).try_collect()?;
    Ok(conjuncts.into_iter().tree_reduce(Expr::and).unwrap_or(lit(true)))
}

pub(super) fn may_fail(expr: &Expr) -> bool {
    let fails = |part: &Expr| Ok(matches!(part, Expr::ScalarFunction(it) if can_fail(&it.func)));
    expr.exists(fails).unwrap_or(true)
}

/// A guard copies its operand, so guards within guards double the plan. Hence the bound.
fn needs_guard(expr: &Expr) -> bool {
    const MOST_PARTS_COPIED: usize = 1000;
    may_fail(expr) && parts(expr) <= MOST_PARTS_COPIED
}

/// Refuses an expression that has doubled too often, as `nullif` and `coalesce` make it.
pub(super) fn require_small(expr: &Expr) -> Result<()> {
    const MOST_PARTS: usize = 200_000;
    if parts(expr) <= MOST_PARTS {
        return Ok(());
    }
    let error = Error::config("an expression nests `coalesce`, `nullif` or `in` too deeply");
    Err(external(error.hint("compute its inner part in a subquery, and name that column")))
}

/// How many parts an expression has once DataFusion has made each `coalesce` a `case`.
#[recursive::recursive]
fn parts(expr: &Expr) -> usize {
    let mut operands = Vec::new();
    let _ = expr.apply_children(|operand| {
        operands.push(parts(operand));
        Ok(TreeNodeRecursion::Continue)
    });
    if matches!(expr, Expr::ScalarFunction(call) if call.name() == "coalesce") {
        operands.extend_from_within(..operands.len().saturating_sub(1));
    }
    operands.into_iter().fold(1, usize::saturating_add)
}

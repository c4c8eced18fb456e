//! Computes each `random()` once for each row.
//!
//! The rules copy operands, as in `nullif(x, 1)`, and DataFusion moves a condition that names no
//! column to whichever side of a join it likes. So such calls become columns of a node's input.

use datafusion::{
    common::{
        Column,
        tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion},
    },
    error::Result,
    logical_expr::{Expr, LogicalPlan, Projection, Volatility, expr::ScalarFunction},
};

use super::plan::{Rows, Scope};
use crate::sql::postgres::{
    syntax::{self, Pending},
    trees::{map_children, transform_expressions, transform_up},
};

const PREFIX: &str = "__volatile_";

fn is_volatile(expr: &Expr) -> bool {
    let Expr::ScalarFunction(ScalarFunction { func, args }) = expr else { return false };
    let builtin = Pending::of(func).and_then(|_| syntax::builtin(func.name()));
    let function = builtin.as_ref().unwrap_or(func);
    args.is_empty() && function.signature().volatility == Volatility::Volatile
}

/// Whether a node has a volatile call that isn't a column of its own.
pub(super) fn has_calls(node: &LogicalPlan) -> bool {
    let is_column = |expr: &Expr| match (node, expr) {
        (LogicalPlan::Projection(_), Expr::Alias(alias)) => is_volatile(&alias.expr),
        _ => false,
    };
    let mut found = false;
    let _ = node.apply_expressions(|expr| {
        found |= !is_column(expr) && expr.exists(|part| Ok(is_volatile(part)))?;
        Ok(TreeNodeRecursion::Continue)
    });
    found && node.inputs().len() == 1
}

/// The rows of such a node.
pub(super) fn rows(scope: Scope, node: &LogicalPlan) -> Result<Rows> {
    let input = node.inputs()[0];
    let mut columns: Vec<Expr> = input.schema().iter().map(Expr::from).collect();
    let mut as_column = |part: Expr| {
        if !is_volatile(&part) {
            return Ok(Transformed::no(part));
        }
        let name = format!("{PREFIX}{}", columns.len());
        columns.push(part.alias(&name));
        Ok(Transformed::yes(Column::from_name(name).into()))
    };
    let plan = transform_expressions(node.clone(), |it| transform_up(it, &mut as_column)).data()?;
    let input = LogicalPlan::Projection(Projection::try_new(columns, input.clone().into())?);
    let plan = map_children(plan, |_| Ok(input.clone()))?;
    let rows = scope.rows(&match plan {
        LogicalPlan::Window(_) => plan.recompute_schema()?,
        _ => plan,
    })?;
    let is_added = |it: &Column| it.name.starts_with(PREFIX);
    let mut values = rows.values();
    values.retain(|it| !it.expr.try_as_col().is_some_and(is_added));
    Rows::project(rows.plan, values, node.schema())
}

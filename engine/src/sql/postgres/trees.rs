//! Rewrites DataFusion's expressions and plans.
//!
//! Its own methods are compiled again for each closure, at some 50 KB each. Here all closures pass as
//! one type.

use datafusion::{
    common::tree_node::{Transformed, TransformedResult, TreeNode},
    error::Result,
    logical_expr::{Expr, LogicalPlan},
};

type Change<'a, T> = &'a mut dyn FnMut(T) -> Result<Transformed<T>>;

/// Changes each part of an expression, after its operands.
pub(crate) fn transform_up(
    expr: Expr,
    mut change: impl FnMut(Expr) -> Result<Transformed<Expr>>,
) -> Result<Transformed<Expr>> {
    expr.transform_up::<Change<Expr>>(&mut change)
}

/// The same, where it doesn't matter whether anything changed.
pub(crate) fn map_parts(expr: Expr, mut change: impl FnMut(Expr) -> Result<Expr>) -> Result<Expr> {
    transform_up(expr, |part| change(part).map(Transformed::yes)).data()
}

/// Changes the operands of an expression, or the inputs of a plan's node.
pub(crate) fn map_children<T: TreeNode>(
    node: T,
    mut change: impl FnMut(T) -> Result<T>,
) -> Result<T> {
    node.map_children::<Change<T>>(&mut |child| change(child).map(Transformed::yes)).data()
}

/// Changes the expressions of a plan's node.
pub(crate) fn transform_expressions(
    node: LogicalPlan,
    mut change: impl FnMut(Expr) -> Result<Transformed<Expr>>,
) -> Result<Transformed<LogicalPlan>> {
    node.map_expressions::<Change<Expr>>(&mut change)
}

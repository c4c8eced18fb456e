//! `except all` and `intersect all`.
//!
//! DataFusion plans them as an anti or a semi join, which takes no account of how many equal rows
//! each side has. So equal rows are numbered on both sides, and the numbers must match too: of three
//! equal rows on the left and two on the right, the third has no match.

use datafusion::{
    common::NullEquality,
    error::Result,
    logical_expr::{Distinct, Expr, Join, JoinType, LogicalPlan},
};

use super::{Names, build};

/// Whether a join is one of the two. Without `all`, its left side is distinct already.
pub(super) fn counts_duplicates(join: &Join) -> bool {
    let compares_all = |side: &LogicalPlan| side.schema().fields().len() == join.on.len();
    matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti)
        && join.null_equality == NullEquality::NullEqualsNull
        && join.filter.is_none()
        && compares_all(&join.left)
        && compares_all(&join.right)
        && !matches!(*join.left, LogicalPlan::Distinct(Distinct::All(_)))
}

pub(super) fn pair_duplicates(join: Join, names: &Names) -> Result<LogicalPlan> {
    let own_columns = build::columns(&join.schema);
    let (left_keys, right_keys): (Vec<Expr>, Vec<Expr>) = join.on.iter().cloned().unzip();
    // Equal values may be written differently, and the same ones must always be paired.
    let number = |side: &LogicalPlan, keys: Vec<Expr>| {
        let others = build::columns(side.schema()).into_iter().filter(|it| !keys.contains(it));
        let order = others.map(|it| it.sort(true, false)).collect();
        build::number(side.clone(), keys, order, names)
    };
    let (left, in_left) = number(&join.left, left_keys)?;
    let (right, in_right) = number(&join.right, right_keys)?;
    let mut join = Join { left: left.into(), right: right.into(), ..join };
    join.on.push((in_left, in_right));
    build::project(LogicalPlan::Join(join).recompute_schema()?, own_columns)
}

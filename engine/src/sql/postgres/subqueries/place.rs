//! Finds the rows that ask the subqueries of a node, and puts the node on top of their answers.

use std::sync::Arc;

use datafusion::{
    common::{
        Column, DFSchema,
        tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion},
    },
    error::Result,
    logical_expr::{
        Distinct, Expr, Join, JoinType, LogicalPlan, Sort,
        expr::{Exists, InSubquery, SetComparison},
        utils::split_conjunction_owned,
    },
};
use itertools::Itertools;

use super::{
    Names,
    answer::{is_settled, needs_answer},
    build,
    correlation::{position, references},
    lateral,
    outer::Outer,
    refuse,
};

pub(super) fn subqueries(node: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    if let LogicalPlan::Values(values) = &node {
        let step = |node: LogicalPlan| match node {
            LogicalPlan::Projection(_) => subqueries(node, names).map(Transformed::yes),
            _ => build::refresh(node).map(Transformed::yes),
        };
        return build::values_as_union(values)?.transform_up(step).data();
    }
    if matches!(node, LogicalPlan::Limit(_)) {
        return Err(refuse(
            "`limit` and `offset` can't take a subquery",
            "number the rows with `row_number()`, and compare that with the subquery",
        ));
    } else if !node.expressions().iter().any(needs_answer) {
        return Ok(node);
    }
    let own_columns = build::columns(node.schema());
    match node {
        LogicalPlan::Filter(it) => {
            filter(Arc::unwrap_or_clone(it.input), split_conjunction_owned(it.predicate), names)
        }
        LogicalPlan::Join(it) => build::project(join(it, names)?, own_columns),
        LogicalPlan::Sort(it) => {
            build::project(on_answers(with_all_it_uses(it)?, names)?, own_columns)
        }
        LogicalPlan::Window(_) => build::project(on_answers(node, names)?, own_columns),
        LogicalPlan::Projection(_)
        | LogicalPlan::Aggregate(_)
        | LogicalPlan::Distinct(Distinct::On(_)) => on_answers(node, names),
        _ => Err(refuse("a subquery isn't supported in this place", "select it as a column first")),
    }
}

fn on_answers(node: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    let Some(input) = node.inputs().first().map(|it| (*it).clone()) else { return Ok(node) };
    let mut outer = Outer::new(input, names);
    let node = build::map_expressions(node, |expr| outer.answer(expr))?;
    build::with_input(node, outer.finish()?)
}

/// The plain conditions go first, so that a subquery is asked only by the rows that meet them.
pub(super) fn filter(
    input: LogicalPlan,
    conditions: Vec<Expr>,
    names: &Names,
) -> Result<LogicalPlan> {
    let own_columns = build::columns(input.schema());
    let (asking, plain): (Vec<_>, _) = conditions.into_iter().partition(needs_answer);
    let mut outer = Outer::new(build::filter(input, plain)?, names);
    let remaining = asking.into_iter().map(|it| outer.require(it)).flatten_ok().try_collect()?;
    build::project(build::filter(outer.finish()?, remaining)?, own_columns)
}

/// The planner selects what `order by` needs, but misses the columns that its subqueries use.
fn with_all_it_uses(sort: Sort) -> Result<LogicalPlan> {
    let LogicalPlan::Projection(projection) = &*sort.input else {
        return Ok(LogicalPlan::Sort(sort));
    };
    let used = sort.expr.iter().flat_map(|it| subquery_parts(&it.expr)).flat_map(columns_used);
    let missing = used.unique().filter(|column| {
        position(&projection.schema, column).is_none()
            && position(projection.input.schema(), column).is_some()
    });
    let values = projection.expr.iter().cloned().chain(missing.map_into()).collect();
    let input = build::project((*projection.input).clone(), values)?.into();
    Ok(LogicalPlan::Sort(Sort { input, ..sort }))
}

fn join(join: Join, names: &Names) -> Result<LogicalPlan> {
    let (left, right) = ((*join.left).clone(), (*join.right).clone());
    let conditions = build::conditions(&join);
    if join.join_type == JoinType::Inner {
        return filter(build::join(left, JoinType::Inner, right, Vec::new())?, conditions, names);
    }
    let uses = |part: &Expr, side: &LogicalPlan| {
        columns_used(part).iter().any(|column| position(side.schema(), column).is_some())
    };
    let parts = conditions.iter().flat_map(subquery_parts).collect_vec();
    if parts.iter().any(|part| uses(part, &left) && uses(part, &right)) {
        return match join.join_type {
            JoinType::Left => left_join_laterally(left, right, conditions, names),
            JoinType::Right => left_join_laterally(right, left, conditions, names),
            _ => Err(refuse(
                "a subquery in the condition of this join can't use columns of both its sides",
                "write a left join, and add the other rows with `union all`",
            )),
        };
    }
    let (mut of_left, mut of_right) = (Outer::new(left, names), Outer::new(right, names));
    let mut answer = |part: Expr| match is_settled(&part) {
        true => Ok(Transformed::no(part)),
        false => {
            let side = if uses(&part, &join.right) { &mut of_right } else { &mut of_left };
            side.answer(part).map(Transformed::yes)
        }
    };
    let conditions = conditions.into_iter().map(|it| it.transform_down(&mut answer).data());
    let conditions = conditions.try_collect()?;
    build::join(of_left.finish()?, join.join_type, of_right.finish()?, conditions)
}

/// `a left join b on c` is `a left join lateral (select * from b where c) on true`.
pub(super) fn left_join_laterally(
    kept: LogicalPlan,
    other: LogicalPlan,
    conditions: Vec<Expr>,
    names: &Names,
) -> Result<LogicalPlan> {
    let conditions = conditions.into_iter().map(|it| as_outer(it, kept.schema())).try_collect()?;
    let matches = filter(other, conditions, names)?;
    lateral::apply(kept, JoinType::Left, &matches, Vec::new(), names)
}

fn as_outer(expr: Expr, outer: &DFSchema) -> Result<Expr> {
    let columns = outer.iter().map(|it| Expr::OuterReferenceColumn(it.1.clone(), it.into()));
    build::substitute(expr, outer, &columns.collect_vec())
}

fn subquery_parts(expr: &Expr) -> Vec<&Expr> {
    let mut parts = Vec::new();
    let _ = expr.apply(|part| {
        parts.extend(Some(part).filter(|part| !is_settled(part)));
        Ok(TreeNodeRecursion::Continue)
    });
    parts
}

/// The columns around it that a subquery's expression uses, on either side of an `in`.
fn columns_used(part: &Expr) -> Vec<Column> {
    let inside = subquery_parts(part).into_iter().flat_map(|part| match part {
        Expr::ScalarSubquery(subquery)
        | Expr::Exists(Exists { subquery, .. })
        | Expr::InSubquery(InSubquery { subquery, .. })
        | Expr::SetComparison(SetComparison { subquery, .. }) => references(&subquery.subquery),
        _ => Vec::new(),
    });
    inside.chain(part.column_refs().into_iter().cloned()).collect()
}

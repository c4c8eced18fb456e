//! Joins whose right side uses the columns of their left side.

use std::sync::Arc;

use datafusion::{
    common::NullHandling,
    error::Result,
    logical_expr::{EmptyRelation, Expr, Join, JoinType, LogicalPlan, lit, utils::conjunction},
};
use itertools::Itertools;

use super::{
    Names,
    answer::{Row, needs_answer},
    build,
    correlation::Scope,
    flatten::{Flat, Flattener, Method},
    outer::Outer,
    place, refuse,
};

/// Which joins are taken for lateral.
#[derive(Clone, Copy)]
pub(super) enum Lateral {
    /// Those that the planner marked. In another, a name that the left side has is that of a query
    /// further out.
    Marked,
    /// Any whose right side uses its left. The planner's mark is missing if the use is in a subquery
    /// of the right side, or in a table that is joined to it.
    Any,
}

impl Lateral {
    pub fn includes(self, join: &Join) -> bool {
        match (self, &*join.right) {
            (Self::Any, right) => Scope(join.left.schema().clone()).is_under(right),
            (Self::Marked, LogicalPlan::SubqueryAlias(alias)) => {
                matches!(*alias.input, LogicalPlan::Subquery(_))
            }
            (Self::Marked, right) => matches!(right, LogicalPlan::Subquery(_)),
        }
    }
}

pub(super) fn join(join: Join, names: &Names) -> Result<LogicalPlan> {
    let mut conditions = build::conditions(&join);
    conditions.retain(|it| *it != lit(true));
    let right = unmarked(&join.right)?;
    if !Scope(join.left.schema().clone()).is_under(&right) {
        return place::subqueries(LogicalPlan::Join(Join { right: right.into(), ..join }), names);
    }
    let left = Arc::unwrap_or_clone(join.left);
    match join.join_type {
        JoinType::Inner => place::filter(
            apply(left, JoinType::Inner, &right, Vec::new(), names)?,
            conditions,
            names,
        ),
        JoinType::Left if conditions.iter().any(needs_answer) => {
            place::left_join_laterally(left, right, conditions, names)
        }
        JoinType::Left => apply(left, JoinType::Left, &right, conditions, names),
        _ => Err(refuse("only an inner or a left join can be `lateral`", "write `exists`")),
    }
}

fn unmarked(side: &LogicalPlan) -> Result<LogicalPlan> {
    match side {
        LogicalPlan::Subquery(marked) => Ok((*marked.subquery).clone()),
        LogicalPlan::SubqueryAlias(alias) => {
            build::with_input(side.clone(), unmarked(&alias.input)?)
        }
        _ => Ok(side.clone()),
    }
}

/// Joins each row of `left` with the rows that `right` has for it. Only a left join has conditions.
pub(super) fn apply(
    left: LogicalPlan,
    kind: JoinType,
    right: &LogicalPlan,
    conditions: Vec<Expr>,
    names: &Names,
) -> Result<LogicalPlan> {
    let keep_empty = kind == JoinType::Left;
    if conditions.is_empty() && can_inline(right, keep_empty) {
        return inline(left, right, keep_empty, names);
    }
    let left_columns = build::columns(left.schema());
    let on = |values: &[Expr]| -> Result<Vec<_>> {
        conditions.iter().map(|it| build::substitute(it.clone(), right.schema(), values)).collect()
    };
    let mut outer = Outer::new(left, names);
    let (joined, values) = match outer.row(right)? {
        Some(Row { values, conditions }) if keep_empty => {
            let present = conjunction([conditions, on(&values)?].concat());
            let values = values.into_iter().map(|it| build::provided(present.as_ref(), it));
            (outer.finish()?, values.try_collect()?)
        }
        Some(Row { values, conditions }) => (build::filter(outer.finish()?, conditions)?, values),
        None => {
            let mut rows = outer.rows(right)?;
            let values = rows.values.clone();
            rows.conditions.extend(on(&values)?);
            outer.join(kind, rows);
            (outer.finish()?, values)
        }
    };
    build::project(joined, [left_columns, build::named_as(values, right.schema())].concat())
}

/// Whether a subquery reads no table, and only computes, unnests and filters. For a left join, one
/// `unnest` must be all that can leave a row without a match.
fn can_inline(mut subquery: &LogicalPlan, keep_empty: bool) -> bool {
    let mut unnested = false;
    loop {
        subquery = match subquery {
            LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row, schema }) => {
                return *produce_one_row && schema.fields().is_empty();
            }
            LogicalPlan::Projection(projection) => &projection.input,
            LogicalPlan::SubqueryAlias(alias) => &alias.input,
            LogicalPlan::Subquery(marked) => &marked.subquery,
            LogicalPlan::Filter(filter) if !keep_empty => &filter.input,
            LogicalPlan::Unnest(unnest) if !keep_empty || unnest.list_type_columns.is_empty() => {
                &unnest.input
            }
            LogicalPlan::Unnest(unnest)
                if !unnested
                    && unnest.options.null_handling == NullHandling::Drop
                    && unnest.list_type_columns.iter().all(|(_, list)| list.depth == 1) =>
            {
                unnested = true;
                &unnest.input
            }
            _ => return false,
        }
    }
}

/// Runs a subquery on the left rows themselves, which takes no join and keeps their order.
fn inline(
    left: LogicalPlan,
    right: &LogicalPlan,
    keep_empty: bool,
    names: &Names,
) -> Result<LogicalPlan> {
    let schema = left.schema().clone();
    let (renamed, carried): (_, Vec<_>) =
        build::columns(&schema).into_iter().map(|it| names.give(it)).unzip();
    let outer = Box::new(Flat {
        outer: schema.columns().into_iter().zip(carried.clone()).collect(),
        carried: carried.clone(),
        ..Flat::new(build::project(left, renamed)?, Vec::new())
    });
    let method = Method::Inline { outer, keep_empty };
    let Flat { plan, present, .. } =
        Flattener::new(Scope(schema.clone()), method, names).flatten(right)?;
    let values = build::columns(right.schema()).into_iter();
    let values: Vec<_> = values.map(|it| build::provided(present.as_ref(), it)).try_collect()?;
    let both = [build::named_as(carried, &schema), build::named_as(values, right.schema())];
    build::project(plan, both.concat())
}

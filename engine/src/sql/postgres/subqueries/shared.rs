//! Rows that a plan reads in several places, which must be the same rows in each.
//!
//! Mostly they are just computed again. But a `limit` may pick other rows the second time, and a sum
//! of floats may differ in its last digit. Such rows are held.

use std::any::Any;

use datafusion::{
    common::tree_node::{TreeNode, TreeNodeRecursion},
    datasource::{cte_worktable::CteWorkTable, source_as_provider},
    error::Result,
    logical_expr::{Distinct, Expr, ExprSchemable, LogicalPlan},
};

use super::{
    correlation::references,
    held::{Columns, hold},
    refuse,
};

/// A plan with more nodes is held rather than copied, or a chain of subqueries would double it at
/// each link.
const MAX_COPIED: usize = 100;

/// The most nodes of one that can't be held, since it uses outer columns itself.
const MAX_NESTED: usize = 2000;

/// A plan that gives the same rows wherever it is put.
pub(super) fn for_reading_twice(plan: LogicalPlan) -> Result<LogicalPlan> {
    if reads_recursion(&plan) {
        return Err(refuse(
            "this subquery can't use the columns of a recursive query's own rows",
            "compare them only with `=` in its `where`, or write it as a join",
        ));
    }
    if !references(&plan).is_empty() && (!is_repeatable(&plan) || size(&plan) > MAX_NESTED) {
        return Err(refuse(
            "these subqueries depend on each other too deeply",
            "move the inner one to a table that `with` names, and join that",
        ));
    }
    if_it_can_be(plan)
}

/// The same, or the plan as it is if its rows can't be held.
pub(super) fn if_it_can_be(plan: LogicalPlan) -> Result<LogicalPlan> {
    if (is_repeatable(&plan) && size(&plan) <= MAX_COPIED)
        || !references(&plan).is_empty()
        || reads_recursion(&plan)
    {
        return Ok(plan);
    }
    hold(plan, Columns::Scanned)
}

pub(super) fn is_volatile(plan: &LogicalPlan) -> bool {
    plan.exists(|node| Ok(node.expressions().iter().any(Expr::is_volatile))).unwrap_or(true)
}

pub(super) fn is_repeatable(plan: &LogicalPlan) -> bool {
    let is_exact = |call: &Expr, input: &LogicalPlan| match call.clone().unalias_nested().data {
        Expr::AggregateFunction(it) => match it.func.name() {
            "count" | "min" | "max" | "bool_and" | "bool_or" => true,
            "sum" | "avg" => call.get_type(input.schema()).is_ok_and(|ty| !ty.is_floating()),
            _ => false,
        },
        _ => false,
    };
    let visit = plan.apply_with_subqueries(|node| {
        let repeatable = match node {
            LogicalPlan::Limit(_)
            | LogicalPlan::Window(_)
            | LogicalPlan::Distinct(Distinct::On(_))
            | LogicalPlan::Extension(_) => false,
            LogicalPlan::Sort(sort) => sort.fetch.is_none(),
            LogicalPlan::Aggregate(it) => it.aggr_expr.iter().all(|call| is_exact(call, &it.input)),
            _ => true,
        };
        Ok(match repeatable && !node.expressions().iter().any(Expr::is_volatile) {
            true => TreeNodeRecursion::Continue,
            false => TreeNodeRecursion::Stop,
        })
    });
    visit.is_ok_and(|it| it != TreeNodeRecursion::Stop)
}

fn size(plan: &LogicalPlan) -> usize {
    let mut nodes = 0;
    let _ = plan.apply(|_| {
        nodes += 1;
        Ok(TreeNodeRecursion::Continue)
    });
    nodes
}

/// Whether it reads the rows of the last round of a `with recursive`, which can be read only once.
pub(super) fn reads_recursion(plan: &LogicalPlan) -> bool {
    let visit = plan.apply(|node| {
        Ok(match node {
            LogicalPlan::RecursiveQuery(_) => TreeNodeRecursion::Jump,
            LogicalPlan::TableScan(scan)
                if source_as_provider(&scan.source)
                    .is_ok_and(|it| (&*it as &dyn Any).is::<CteWorkTable>()) =>
            {
                TreeNodeRecursion::Stop
            }
            _ => TreeNodeRecursion::Continue,
        })
    });
    visit.is_ok_and(|it| it == TreeNodeRecursion::Stop)
}

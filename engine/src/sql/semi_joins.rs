//! Applies `in (select …)` to the table whose column it tests, before that is joined to others.
//!
//! Left above the joins, it has all their rows made, and often held, only to discard most.

use std::sync::Arc;

use datafusion::{
    common::tree_node::Transformed,
    error::Result,
    logical_expr::{Join, JoinType, LogicalPlan},
    optimizer::{ApplyOrder, Optimizer, OptimizerConfig, OptimizerRule},
};

/// DataFusion's rules, with ours before those that put projections between joins.
pub(super) fn optimizer_rules() -> Vec<Arc<dyn OptimizerRule + Send + Sync>> {
    let mut rules = Optimizer::new().rules;
    let place = rules.iter().position(|rule| rule.name() == "push_down_filter");
    rules.insert(place.map_or(rules.len(), |at| at + 1), Arc::new(PushDownSemiJoin));
    rules
}

#[derive(Debug)]
struct PushDownSemiJoin;

impl OptimizerRule for PushDownSemiJoin {
    fn name(&self) -> &str {
        "push_down_semi_join"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        Ok(match pushed_down(&plan) {
            Some(join) => Transformed::yes(LogicalPlan::Join(join)),
            None => Transformed::no(plan),
        })
    }
}

/// Only plain columns are compared, since an expression may fail on a row that the join drops.
fn pushed_down(plan: &LogicalPlan) -> Option<Join> {
    let LogicalPlan::Join(semi) = plan else { return None };
    let LogicalPlan::Join(inner) = &*semi.left else { return None };
    let keys: Vec<_> = semi.on.iter().map(|(key, _)| key.try_as_col()).collect::<Option<_>>()?;
    if (semi.join_type, inner.join_type) != (JoinType::LeftSemi, JoinType::Inner)
        || semi.filter.is_some()
        || keys.is_empty()
    {
        return None;
    }
    let count = |side: &LogicalPlan| keys.iter().filter(|it| side.schema().has_column(it)).count();
    let mut pushed = inner.clone();
    let side = match (count(&inner.left), count(&inner.right)) {
        (1.., 0) => &mut pushed.left,
        (0, 1..) => &mut pushed.right,
        _ => return None,
    };
    let (left, schema) = (side.clone(), side.schema().clone());
    *side = Arc::new(LogicalPlan::Join(Join { left, schema, ..semi.clone() }));
    Some(pushed)
}

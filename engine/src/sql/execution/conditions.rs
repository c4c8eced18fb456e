//! Lets one condition guard another, as in `where b <> 0 and a / b > 1`.
//!
//! DataFusion evaluates both sides of an `and` or an `or` on every row. Here the terms that can't
//! fail go first, and then each of the others, in its written order, sees only the rows that are
//! still undecided. Null counts as false throughout, as it does in a filter.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::Schema,
    common::tree_node::{Transformed, TransformedResult, TreeNode},
    config::ConfigOptions,
    error::Result,
    logical_expr::Operator,
    physical_expr::{
        PhysicalExpr, ScalarFunctionExpr,
        expressions::{BinaryExpr, CaseExpr, CastExpr, lit},
    },
    physical_optimizer::PhysicalOptimizerRule,
    physical_plan::{
        ExecutionPlan,
        filter::{FilterExec, FilterExecBuilder},
        joins::{
            HashJoinExec, NestedLoopJoinExec, NestedLoopJoinExecBuilder, SortMergeJoinExec,
            utils::JoinFilter,
        },
    },
};

type Condition = Arc<dyn PhysicalExpr>;

/// How deep an `or` in an `and` in an `or` is followed. DataFusion copies a `case` for each one
/// around it, so the work doubles with each level.
const MAX_DEPTH: usize = 6;

#[derive(Debug)]
pub(crate) struct OrderConditions;

impl PhysicalOptimizerRule for OrderConditions {
    fn optimize(
        &self,
        plan: Arc<dyn ExecutionPlan>,
        _: &ConfigOptions,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        plan.transform_up(|node| {
            Ok(reorder(&*node)?.map_or(Transformed::no(node), Transformed::yes))
        })
        .data()
    }

    fn name(&self) -> &str {
        "OrderConditions"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

/// The node with its condition in order, if it has one that can fail.
fn reorder(node: &dyn ExecutionPlan) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    Ok(Some(if let Some(filter) = node.downcast_ref::<FilterExec>() {
        return stack(filter);
    } else if let Some(join) = node.downcast_ref::<HashJoinExec>()
        && let filter @ Some(_) = join_filter(join.filter())?
    {
        join.builder().with_filter(filter).build_exec()?
    } else if let Some(join) = node.downcast_ref::<NestedLoopJoinExec>()
        && let filter @ Some(_) = join_filter(join.filter())?
    {
        Arc::new(NestedLoopJoinExecBuilder::from(join).with_filter(filter).build()?)
    } else if let Some(join) = node.downcast_ref::<SortMergeJoinExec>()
        && let filter @ Some(_) = join_filter(join.filter().as_ref())?
    {
        Arc::new(SortMergeJoinExec::try_new(
            join.left().clone(),
            join.right().clone(),
            join.on().to_vec(),
            filter,
            join.join_type(),
            join.sort_options().to_vec(),
            join.null_equality(),
        )?)
    } else {
        return Ok(None);
    }))
}

/// A filter for each stage. A `case` would hide the equalities that the plan above relies on.
fn stack(filter: &FilterExec) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    let mut plan = filter.input().clone();
    let schema = plan.schema();
    if !can_fail(filter.predicate(), &schema) {
        return Ok(None);
    }
    let mut stages = stages(filter.predicate(), Operator::And, &schema, MAX_DEPTH)?;
    let Some(last) = stages.pop() else { return Ok(None) };
    for stage in stages {
        plan = Arc::new(FilterExec::try_new(stage, plan)?);
    }
    Ok(Some(Arc::new(
        FilterExecBuilder::from(filter).with_input(plan).with_predicate(last).build()?,
    )))
}

fn join_filter(filter: Option<&JoinFilter>) -> Result<Option<JoinFilter>> {
    let Some(filter) = filter.filter(|it| can_fail(it.expression(), it.schema())) else {
        return Ok(None);
    };
    let condition = in_order(filter.expression(), filter.schema(), MAX_DEPTH)?;
    Ok(Some(JoinFilter::new(condition, filter.column_indices().to_vec(), filter.schema().clone())))
}

/// An `and` or an `or` as a `case` that stops at the first stage to decide it.
fn in_order(condition: &Condition, schema: &Schema, depth: usize) -> Result<Condition> {
    let operator = match condition.downcast_ref::<BinaryExpr>().map(BinaryExpr::op) {
        Some(&operator @ (Operator::And | Operator::Or)) if depth > 0 => operator,
        _ => return Ok(condition.clone()),
    };
    let mut stages = stages(condition, operator, schema, depth - 1)?;
    let last = stages.pop();
    if stages.is_empty() {
        return Ok(condition.clone());
    }
    let decide = |stage| match operator {
        Operator::Or => (stage, lit(true)),
        _ => (binary(stage, Operator::IsDistinctFrom, lit(true)), lit(false)),
    };
    Ok(Arc::new(CaseExpr::try_new(None, stages.into_iter().map(decide).collect(), last)?))
}

/// The terms of a chain of one operator: all the safe ones together, and then each of the others.
fn stages(
    chain: &Condition,
    operator: Operator,
    schema: &Schema,
    depth: usize,
) -> Result<Vec<Condition>> {
    let (mut safe, mut others, mut unseen) = (Vec::new(), Vec::new(), vec![chain]);
    while let Some(term) = unseen.pop() {
        match term.downcast_ref::<BinaryExpr>() {
            Some(pair) if *pair.op() == operator => unseen.extend([pair.right(), pair.left()]),
            _ if can_fail(term, schema) => others.push(in_order(term, schema, depth)?),
            _ => safe.push(term.clone()),
        }
    }
    let safe = safe.into_iter().reduce(|left, right| binary(left, operator, right));
    Ok(safe.into_iter().chain(others).collect())
}

fn binary(left: Condition, operator: Operator, right: Condition) -> Condition {
    Arc::new(BinaryExpr::new(left, operator, right))
}

fn can_fail(condition: &Condition, schema: &Schema) -> bool {
    let fails = |part: &Condition| {
        Ok(if let Some(pair) = part.downcast_ref::<BinaryExpr>() {
            matches!(pair.op(), Operator::Divide | Operator::Modulo)
        } else if let Some(cast) = part.downcast_ref::<CastExpr>() {
            cast.expr().data_type(schema)?.is_string()
        } else {
            part.downcast_ref::<ScalarFunctionExpr>()
                .is_some_and(|it| crate::sql::postgres::can_fail(it.fun()))
        })
    };
    condition.exists(fails).unwrap_or(true)
}

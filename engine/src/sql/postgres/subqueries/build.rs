//! Builds the nodes of a plan as they are given, without the builder's guesses about names.

use std::sync::Arc;

use datafusion::{
    arrow::datatypes::DataType,
    common::{
        Column, DFSchema, NullEquality, ScalarValue,
        tree_node::{Transformed, TreeNode},
    },
    error::Result,
    functions_window::expr_fn::row_number,
    logical_expr::{
        Aggregate, BinaryExpr, Expr, ExprFunctionExt, ExprSchemable, Filter, Join, JoinConstraint,
        JoinType, LogicalPlan, LogicalPlanBuilder, Operator, Projection, SortExpr, Union, Unnest,
        Values, Window, cast,
        expr_rewriter::NamePreserver,
        lit,
        utils::{conjunction, split_conjunction_owned},
        when,
    },
};
use itertools::Itertools;

use super::{
    Names,
    functions::{opaque, pack},
};
use crate::sql::postgres::trees::{map_children, map_parts, transform_expressions, transform_up};

pub(super) fn columns(schema: &DFSchema) -> Vec<Expr> {
    schema.iter().map(Expr::from).collect()
}

/// `values`, under the names that the columns of `schema` have.
pub(super) fn named_as(values: impl IntoIterator<Item = Expr>, schema: &DFSchema) -> Vec<Expr> {
    let name = |(value, column): (Expr, Column)| match value.unalias() {
        Expr::Column(same) if same == column => Expr::Column(same),
        value => value.alias_qualified(column.relation, column.name),
    };
    values.into_iter().zip(schema.columns()).map(name).collect()
}

/// Replaces the columns of `schema` with `values`.
pub(super) fn substitute(expr: Expr, schema: &DFSchema, values: &[Expr]) -> Result<Expr> {
    map_parts(expr, |part| {
        let index = part.try_as_col().and_then(|column| schema.maybe_index_of_column(column));
        Ok(index.map_or(part, |index| values[index].clone()))
    })
}

/// Changes the expressions of one node, which keep their names.
pub(super) fn map_expressions(
    node: LogicalPlan,
    mut change: impl FnMut(Expr) -> Result<Expr>,
) -> Result<LogicalPlan> {
    let makes_columns = !matches!(node, LogicalPlan::Sort(_));
    let preserver = NamePreserver::new(&node);
    let mut keeping_name = |expr: Expr| -> Result<Expr> {
        let name = preserver.save(&expr);
        let expr = change(expr)?;
        Ok(if makes_columns { name.restore(expr) } else { expr })
    };
    let changed = transform_expressions(node, |expr| match expr {
        Expr::GroupingSet(_) => map_children(expr, &mut keeping_name).map(Transformed::yes),
        _ => keeping_name(expr).map(Transformed::yes),
    })?;
    Ok(changed.data)
}

/// A node that has one input, on another.
pub(super) fn with_input(node: LogicalPlan, input: LogicalPlan) -> Result<LogicalPlan> {
    map_children(node, |_| Ok(input.clone()))?.recompute_schema()
}

/// Works out again which of a node's columns allow NULL.
pub(super) fn refresh(node: LogicalPlan) -> Result<LogicalPlan> {
    let LogicalPlan::Union(Union { inputs, schema }) = node else { return node.recompute_schema() };
    let fields = schema.iter().enumerate().map(|(index, (table, field))| {
        let nullable = inputs.iter().any(|input| input.schema().field(index).is_nullable());
        (table.cloned(), Arc::new(field.as_ref().clone().with_nullable(nullable)))
    });
    let schema = DFSchema::new_with_metadata(fields.collect(), schema.metadata().clone())?.into();
    Ok(LogicalPlan::Union(Union { inputs, schema }))
}

pub(super) fn project(input: LogicalPlan, values: Vec<Expr>) -> Result<LogicalPlan> {
    Projection::try_new(values, input.into()).map(LogicalPlan::Projection)
}

/// Adds columns to those of `input`, and gives their names.
pub(super) fn extend(
    input: LogicalPlan,
    values: impl IntoIterator<Item = Expr>,
    names: &Names,
) -> Result<(LogicalPlan, Vec<Expr>)> {
    let (values, added): (Vec<_>, _) = values.into_iter().map(|it| names.give(it)).unzip();
    let all = [columns(input.schema()), values].concat();
    Ok((project(input, all)?, added))
}

pub(super) fn filter(input: LogicalPlan, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    match conjunction(conditions) {
        Some(condition) => Filter::try_new(condition, input.into()).map(LogicalPlan::Filter),
        None => Ok(input),
    }
}

pub(super) fn aggregate(
    input: LogicalPlan,
    groups: Vec<Expr>,
    aggregates: Vec<Expr>,
) -> Result<LogicalPlan> {
    Aggregate::try_new(input.into(), groups, aggregates).map(LogicalPlan::Aggregate)
}

pub(super) fn join(
    left: LogicalPlan,
    kind: JoinType,
    right: LogicalPlan,
    conditions: Vec<Expr>,
) -> Result<LogicalPlan> {
    let condition =
        conjunction(conditions).or_else(|| (kind != JoinType::Inner).then(|| lit(true)));
    let (constraint, nulls) = (JoinConstraint::On, NullEquality::NullEqualsNothing);
    Join::try_new(left.into(), right.into(), Vec::new(), condition, kind, constraint, nulls, false)
        .map(LogicalPlan::Join)
}

pub(super) fn union(mut inputs: Vec<Arc<LogicalPlan>>) -> Result<LogicalPlan> {
    match inputs.len() {
        1 => Ok(Arc::unwrap_or_clone(inputs.remove(0))),
        _ => refresh(LogicalPlan::Union(Union::try_new_with_loose_types(inputs)?)),
    }
}

/// `values` as a union of one `select` for each row, which unlike it can be given an input.
pub(super) fn values_as_union(values: &Values) -> Result<LogicalPlan> {
    let row = |row: &Vec<Expr>| {
        let nothing = LogicalPlanBuilder::empty(true).build()?;
        project(nothing, named_as(row.clone(), &values.schema)).map(Arc::new)
    };
    let rows = union(values.values.iter().map(row).try_collect()?)?;
    let named = named_as(columns(rows.schema()), &values.schema);
    project(rows, named)
}

/// All that a pair of rows must meet to be joined.
pub(super) fn conditions(join: &Join) -> Vec<Expr> {
    let keys = join.on.iter().cloned().map(|(left, right)| left.eq(right));
    keys.chain(join.filter.iter().cloned().flat_map(split_conjunction_owned)).collect()
}

/// Numbers the rows of each partition from 1, and gives that number.
pub(super) fn number(
    input: LogicalPlan,
    partition: Vec<Expr>,
    order: Vec<SortExpr>,
    names: &Names,
) -> Result<(LogicalPlan, Expr)> {
    let (call, number) = names.give(row_number().partition_by(partition).order_by(order).build()?);
    let plan = LogicalPlan::Window(Window::try_new(vec![call], input.into())?);
    Ok((plan, cast(number, DataType::Int64)))
}

/// `value` if the condition is true, or else NULL.
pub(super) fn provided(condition: Option<&Expr>, value: Expr) -> Result<Expr> {
    match condition {
        Some(condition) => when(condition.clone(), value).end(),
        None => Ok(value),
    }
}

pub(super) fn unknown() -> Expr {
    lit(ScalarValue::Boolean(None))
}

/// Unnests the same columns of another input.
///
/// The optimizer believes that a group's key is still unique after its lists are unnested, and so
/// drops a `distinct`, or the columns that follow the key in `order by`. So keys are hidden from it.
pub(super) fn unnest(mut input: LogicalPlan, like: &Unnest) -> Result<LogicalPlan> {
    if !input.schema().functional_dependencies().is_empty()
        || input.exists(|node| Ok(matches!(node, LogicalPlan::Distinct(_))))?
    {
        let hidden = named_as(columns(input.schema()).into_iter().map(opaque), input.schema());
        input = project(input, hidden)?;
    }
    Unnest::try_new(input.into(), like.exec_columns.clone(), like.options.clone())
        .map(LogicalPlan::Unnest)
}

/// Writes `a is not distinct from b`, where it may become a join's key, as an equality.
///
/// DataFusion has one setting for whether NULLs match in all the keys of a join, and carries it over
/// to other keys and other joins when it reorders them.
pub(super) fn hash_null_safe_equalities(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let schema = match &node {
        LogicalPlan::Filter(filter) => filter.input.schema().clone(),
        LogicalPlan::Join(join) if join.filter.is_some() => {
            match join.left.schema().join(join.right.schema()) {
                Ok(both) => both.into(),
                Err(_) => return Ok(Transformed::no(node)),
            }
        }
        _ => return Ok(Transformed::no(node)),
    };
    let varies = |side: &Expr| side.any_column_refs() || side.contains_outer();
    let key = |side: &Expr| {
        let ty = side.get_type(&schema)?;
        // Adding zero turns -0 into 0.
        let zero = ty.is_floating().then(|| ScalarValue::new_zero(&ty)).transpose()?;
        pack(vec![zero.into_iter().fold(side.clone(), |side, zero| side + lit(zero))], &schema)
    };
    transform_expressions(node, |condition| {
        transform_up(condition, |expr| match &expr {
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::IsNotDistinctFrom, right })
                if [left, right].into_iter().all(|side| varies(side))
                    && [left, right].iter().map(|it| it.get_type(&schema).ok()).all_equal() =>
            {
                Ok(Transformed::yes(key(left)?.eq(key(right)?)))
            }
            _ => Ok(Transformed::no(expr)),
        })
    })
}

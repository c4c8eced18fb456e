//! Unions, `values` and recursive queries, whose columns must hold the values of several branches.

use std::{any::Any, sync::Arc};

use datafusion::{
    arrow::datatypes::{DataType, Field, Schema},
    catalog::TableProvider,
    common::DFSchema,
    datasource::{cte_worktable::CteWorkTable, provider_as_source},
    error::Result,
    logical_expr::{
        Expr, LogicalPlan, LogicalPlanBuilder, Projection, RecursiveQuery, TableScan, Union,
        Values,
        type_coercion::binary::{type_union_coercion, type_union_resolution},
    },
};
use itertools::{Itertools, izip};
use tablecast_core::Error;

use super::{
    Findings,
    coerce::convert,
    compare::needs_key,
    plan::{Rows, Scope},
    shape::{Grain, Shape, Value},
    unify::{unify, unify_or},
};
use crate::sql::{
    external,
    postgres::{syntax::WrittenType, types::Kind},
};

/// A recursive column settles on a type in so many rounds, or takes the widest of its kind.
const ROUNDS: usize = 3;

/// Gives each column of these rows one shape.
fn unify_columns(
    findings: &Findings,
    rows: Vec<Vec<Value>>,
    customary: impl Fn(&DataType, &DataType) -> Option<DataType>,
) -> Result<Vec<Vec<Value>>> {
    let mut unified = vec![Vec::new(); rows.len()];
    let mut rows = rows.into_iter().map(Vec::into_iter).collect_vec();
    while let Some(column) = rows.iter_mut().map(Iterator::next).collect::<Option<Vec<_>>>() {
        let types = column.iter().map(|it| it.shape.customary.clone());
        let customary = types.reduce(|a, b| customary(&a?, &b?)).flatten();
        let stored = |it: &Value| {
            Some(it.shape.origin.as_deref()?.clone().with_name("").with_nullable(true))
        };
        let origin = column.iter().map(stored).all_equal_value().ok().flatten().map(Arc::new);
        for (row, mut value) in
            unified.iter_mut().zip(unify_or(findings, column, customary.as_ref())?)
        {
            (value.shape.customary, value.shape.origin) = (customary.clone(), origin.clone());
            row.push(value);
        }
    }
    Ok(unified)
}

fn shapes(row: &[Value]) -> Vec<Shape> {
    row.iter().map(|it| it.shape.clone()).collect()
}

/// A branch's columns. One that is a literal is given as such, so that it can adapt to the others.
fn branch(rows: &Rows) -> Vec<Value> {
    let mut values = rows.values();
    if let LogicalPlan::Projection(Projection { expr, .. }) = &rows.plan {
        for (value, expr) in values.iter_mut().zip(expr) {
            if let Expr::Alias(alias) = expr
                && alias.expr.as_literal().is_some()
            {
                value.expr = (*alias.expr).clone();
            }
        }
    }
    values
}

pub(super) fn union(scope: Scope, union: &Union) -> Result<Rows> {
    let inputs: Vec<_> = union.inputs.iter().map(|input| scope.rows(input)).try_collect()?;
    let values =
        unify_columns(scope.findings, inputs.iter().map(branch).collect(), type_union_coercion)?;
    let shapes = shapes(&values[0]);
    let project = |(input, values): (Rows, _)| {
        Ok(Rows::project(input.plan, values, &union.schema)?.plan.into())
    };
    let inputs = inputs.into_iter().zip(values).map(project).collect::<Result<_>>()?;
    Ok(Rows { plan: LogicalPlan::Union(Union::try_new_with_loose_types(inputs)?), shapes })
}

/// The sides of an `intersect` or an `except`. Where a column is rounded or padded on its way to
/// the other's type, it is so before it is compared, and in the result.
pub(super) fn operands(findings: &Findings, left: Rows, right: Rows) -> Result<(Rows, Rows)> {
    let (mut ours, mut theirs) = (left.values(), right.values());
    for (ours, theirs) in ours.iter_mut().zip(&mut theirs) {
        let changes = |it: &Value| it.kind().is_float() || *it.kind() == Kind::Char;
        if ours.kind() != theirs.kind()
            && (changes(ours) || changes(theirs))
            && let Some(both) = unify(findings, vec![ours.clone(), theirs.clone()])?
            && let Some(both) = both.into_iter().collect_tuple()
        {
            (*ours, *theirs) = both;
        }
    }
    Ok((left.with_values(ours)?, right.with_values(theirs)?))
}

/// DataFusion has cast these to a type of its own choosing, which may not hold them.
fn as_written(expr: &Expr) -> Expr {
    match expr {
        Expr::Alias(alias) => as_written(&alias.expr),
        Expr::Cast(cast) if WrittenType::of(&cast.field).is_none() => (*cast.expr).clone(),
        Expr::Literal(value, _) if value.is_null() => Expr::default(),
        _ => expr.clone(),
    }
}

fn schema(names: &DFSchema, shapes: &[Shape]) -> Schema {
    let fields = names.fields().iter().zip(shapes);
    Schema::new(
        fields
            .map(|(it, shape)| Field::new(it.name(), shape.ty.carrier.clone(), true))
            .collect_vec(),
    )
}

pub(super) fn values(scope: Scope, node: &Values) -> Result<Rows> {
    let row =
        |row: &Vec<Expr>| row.iter().map(|it| scope.over(&[]).value(&as_written(it))).collect();
    let rows = node.values.iter().map(row).collect::<Result<_>>()?;
    let customary = |a: &DataType, b: &DataType| type_union_resolution(&[a.clone(), b.clone()]);
    let rows = unify_columns(scope.findings, rows, customary)?;
    let shapes = shapes(&rows[0]);
    let schema = DFSchema::try_from(schema(&node.schema, &shapes))?.into();
    let values = rows.into_iter().map(|row| row.into_iter().map(|it| it.expr).collect()).collect();
    Ok(Rows { plan: LogicalPlan::Values(Values { schema, values }), shapes })
}

pub(super) fn is_work_table(table: &dyn TableProvider, name: &str) -> bool {
    (table as &dyn Any).downcast_ref::<CteWorkTable>().is_some_and(|it| it.name() == name)
}

pub(super) fn work_table(scan: &TableScan, name: &str, shapes: &[Shape]) -> Result<Rows> {
    let table = CteWorkTable::new(name, schema(&scan.projected_schema, shapes).into());
    let plan = LogicalPlanBuilder::scan(
        scan.table_name.clone(),
        provider_as_source(Arc::new(table)),
        None,
    )?;
    Ok(Rows { plan: plan.build()?, shapes: shapes.to_vec() })
}

/// Widens the columns of the first part until they hold what the second part makes of them.
pub(super) fn recursive(scope: Scope, query: &RecursiveQuery) -> Result<Rows> {
    let (findings, names) = (scope.findings, query.static_term.schema());
    let first = scope.rows(&query.static_term)?;
    let step = match &*query.recursive_term {
        LogicalPlan::Projection(Projection { expr, input, schema, .. }) => {
            let named = expr.iter().zip(schema.columns());
            let exprs =
                named.map(|(it, name)| as_written(it).alias_qualified(name.relation, name.name));
            LogicalPlan::Projection(Projection::try_new(exprs.collect(), input.clone())?)
        }
        other => other.clone(),
    };
    let mut start = branch(&first);
    for round in 0..2 * ROUNDS {
        let known = shapes(&start);
        let next = scope.recursing(&query.name, &known).rows(&step)?;
        let mut both =
            unify_columns(findings, vec![start, branch(&next)], |first, _| Some(first.clone()))?;
        let (later, mut widened) = (both.remove(1), both.remove(0));
        if shapes(&widened) == known {
            if query.is_distinct {
                require_plain(&known)?;
            }
            let (first, next) = (
                Rows::project(first.plan, widened, names)?,
                Rows::project(next.plan, later, names)?,
            );
            let (name, distinct) = (query.name.clone(), query.is_distinct);
            let query =
                RecursiveQuery::try_new(name, first.plan.into(), next.plan.into(), distinct)?;
            return Ok(Rows { plan: LogicalPlan::RecursiveQuery(query), shapes: known });
        }
        for (value, before, written) in izip!(&mut widened, &known, branch(&first)) {
            if round + 1 >= ROUNDS && value.shape != *before && *value.kind() == Kind::Numeric {
                let grain =
                    if value.shape.grain == before.grain { before.grain } else { Grain::Unbounded };
                *value = convert(findings, written, &Kind::Numeric.into())?.with_grain(grain);
                value.shape.customary = None;
            }
        }
        start = widened;
    }
    let error =
        Error::config(format!("the columns of `{}` get another type at each step", query.name));
    Err(external(error.hint("cast them, in both parts")))
}

fn require_plain(shapes: &[Shape]) -> Result<()> {
    for Shape { ty, .. } in shapes {
        let has_one_spelling = |kind: &Kind| {
            kind.is_integer()
                || kind.is_float()
                || matches!(kind, Kind::Text | Kind::Uuid | Kind::Enum(_))
        };
        if needs_key(ty)? && !has_one_spelling(&ty.element().unwrap_or(ty).kind) {
            let error = Error::config(format!(
                "a recursive `union` can't tell equal values of {}",
                ty.kind
            ));
            return Err(external(
                error.hint("write `union all`, or cast the column to a type with a fixed scale"),
            ));
        }
    }
    Ok(())
}

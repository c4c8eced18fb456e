//! How a subquery uses the columns of the rows that ask it.

use datafusion::{
    common::{
        Column, DFSchema, DFSchemaRef,
        tree_node::{TreeNode, TreeNodeRecursion},
    },
    error::Result,
    logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator, utils::split_conjunction},
};
use itertools::Itertools;

use crate::sql::postgres::trees::map_parts;

/// The outer columns that a plan uses, whichever query they are of.
pub(super) fn references(plan: &LogicalPlan) -> Vec<Column> {
    let mut found = Vec::new();
    let _ = plan.apply(|node| {
        node.apply_expressions(|expr| {
            found.extend(references_of(expr).into_iter().cloned());
            Ok(TreeNodeRecursion::Continue)
        })
    });
    found.into_iter().unique().collect()
}

fn references_of(expr: &Expr) -> Vec<&Column> {
    let mut found = Vec::new();
    let _ = expr.apply(|part| {
        if let Expr::OuterReferenceColumn(_, column) = part {
            found.push(column);
        }
        Ok(TreeNodeRecursion::Continue)
    });
    found
}

/// Where a column of exactly this table and name is.
pub(super) fn position(schema: &DFSchema, column: &Column) -> Option<usize> {
    (schema.iter()).position(|(table, field)| {
        table == column.relation.as_ref() && *field.name() == column.name
    })
}

/// The columns of the rows that ask. A column of a query further out is a constant here, and is
/// dealt with when that query's turn comes.
#[derive(Clone)]
pub(super) struct Scope(pub DFSchemaRef);

/// What a condition in a subquery's `where` does.
pub(super) enum Condition<'a> {
    /// It uses no outer column.
    Inner,
    /// It uses only outer columns.
    Outer,
    /// It equates a value of the inner row with one of the outer row.
    Key {
        inner: &'a Expr,
        outer: &'a Expr,
    },
    Mixed,
}

/// What a join can do with the conditions that are lifted out of a subquery.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lift {
    /// Only match keys, since the rows are grouped or numbered before they are joined.
    Keys,
    Anything,
}

impl Scope {
    pub fn has(&self, column: &Column) -> bool {
        position(&self.0, column).is_some()
    }

    pub fn used_by(&self, plan: &LogicalPlan) -> Vec<Column> {
        references(plan).into_iter().filter(|column| self.has(column)).collect()
    }

    pub fn is_in(&self, expr: &Expr) -> bool {
        references_of(expr).into_iter().any(|column| self.has(column))
    }

    pub fn is_under(&self, plan: &LogicalPlan) -> bool {
        !self.used_by(plan).is_empty()
    }

    /// Replaces each use of these columns.
    pub fn replace(&self, expr: Expr, value: impl Fn(&Column) -> Result<Expr>) -> Result<Expr> {
        map_parts(expr, |part| match &part {
            Expr::OuterReferenceColumn(_, column) if self.has(column) => value(column),
            _ => Ok(part),
        })
    }

    /// An expression of a subquery, as the outer query would write it.
    pub fn bring_out(&self, expr: Expr) -> Result<Expr> {
        self.replace(expr, |column| Ok(column.clone().into()))
    }

    pub fn classify<'a>(&self, condition: &'a Expr) -> Condition<'a> {
        if !self.is_in(condition) {
            return Condition::Inner;
        } else if !condition.any_column_refs() {
            return Condition::Outer;
        }
        let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = condition else {
            return Condition::Mixed;
        };
        [(left, right), (right, left)]
            .into_iter()
            .find(|(inner, outer)| !self.is_in(inner) && !outer.any_column_refs())
            .map_or(Condition::Mixed, |(inner, outer)| Condition::Key { inner, outer })
    }

    /// Whether a plan uses these columns only in conditions that can be lifted out to a join.
    pub fn can_lift(&self, mut plan: &LogicalPlan, mut lift: Lift) -> bool {
        while self.is_under(plan) {
            let liftable = match plan {
                LogicalPlan::Filter(filter) => {
                    let is_mixed = |it| matches!(self.classify(it), Condition::Mixed);
                    lift == Lift::Anything
                        || !split_conjunction(&filter.predicate).into_iter().any(is_mixed)
                }
                // It has a row even for a key that no inner row has.
                LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.is_empty() => false,
                LogicalPlan::Aggregate(_)
                | LogicalPlan::Window(_)
                | LogicalPlan::Limit(_)
                | LogicalPlan::Distinct(_) => {
                    lift = Lift::Keys;
                    !plan.expressions().iter().any(|it| self.is_in(it))
                }
                _ => !plan.expressions().iter().any(|it| self.is_in(it)),
            };
            match plan.inputs()[..] {
                [input] if liftable => plan = input,
                _ => return false,
            }
        }
        true
    }
}

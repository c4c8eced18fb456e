//! What a subquery's expression becomes: a value, `exists`, `in`, `any` or `all`.

use datafusion::{
    common::{internal_datafusion_err, tree_node::TreeNode},
    error::Result,
    functions_aggregate::expr_fn::{array_agg, bool_or, count, first_value},
    logical_expr::{
        Aggregate, Distinct, EmptyRelation, Expr, FetchType, JoinType, LogicalPlan,
        LogicalPlanBuilder, Operator, binary_expr,
        expr::{Exists, InSubquery, SetComparison, SetQuantifier},
        lit, not,
        utils::conjunction,
        when,
    },
};
use itertools::Itertools;

use super::{build, correlation::references, functions::only, outer::Outer, refuse, shared};
use crate::sql::postgres::trees::map_parts;

/// A subquery's one row, in terms of the outer row and what was joined to it.
pub(super) struct Row {
    pub values: Vec<Expr>,
    /// The row is there only if all of these are true.
    pub conditions: Vec<Expr>,
}

/// Whether a subquery has a row, or has one that compares so with a value.
struct Test<'a> {
    subquery: &'a LogicalPlan,
    comparison: Option<(&'a Expr, Operator)>,
    negated: bool,
}

impl<'a> Test<'a> {
    fn of(expr: &'a Expr) -> Result<Option<Self>> {
        let (subquery, comparison, negated) = match expr {
            Expr::Not(test) => {
                return Ok(Self::of(test)?.map(|it| Self { negated: !it.negated, ..it }));
            }
            Expr::Exists(Exists { subquery, negated }) => (subquery, None, *negated),
            Expr::InSubquery(InSubquery { expr, subquery, negated }) => {
                (subquery, Some((&**expr, Operator::Eq)), *negated)
            }
            Expr::SetComparison(SetComparison { expr, subquery, op, quantifier }) => {
                use Operator::{Eq, Gt, GtEq, Lt, LtEq, NotEq};
                let (Eq | NotEq | Lt | LtEq | Gt | GtEq, Some(opposite)) = (op, op.negate()) else {
                    return Err(refuse(
                        format!("`{op}` isn't supported before `any` or `all` of a subquery"),
                        "write `exists (select … where …)`",
                    ));
                };
                match quantifier {
                    SetQuantifier::Any => (subquery, Some((&**expr, *op)), false),
                    SetQuantifier::All => (subquery, Some((&**expr, opposite)), true),
                }
            }
            _ => return Ok(None),
        };
        Ok(Some(Self { subquery: &subquery.subquery, comparison, negated }))
    }
}

/// Whether DataFusion can be left to compute an expression's own subquery, if it has one.
pub(super) fn is_settled(expr: &Expr) -> bool {
    match expr {
        Expr::Exists(_) | Expr::InSubquery(_) | Expr::SetComparison(_) => false,
        Expr::ScalarSubquery(it) => {
            has_one_row(&it.subquery) && references(&it.subquery).is_empty()
        }
        _ => true,
    }
}

pub(super) fn needs_answer(expr: &Expr) -> bool {
    expr.exists(|part| Ok(!is_settled(part))).unwrap_or(true)
}

impl Outer<'_> {
    /// An expression in which each subquery is replaced with its answer.
    pub fn answer(&mut self, expr: Expr) -> Result<Expr> {
        map_parts(expr, |part| {
            if is_settled(&part) {
                return Ok(part);
            }
            Ok(match (&part, Test::of(&part)?) {
                (Expr::ScalarSubquery(it), _) => self.value(&it.subquery)?,
                (_, Some(test)) => self.truth(&test)?,
                _ => part,
            })
        })
    }

    /// Keeps the rows that meet a condition, by a semi or an anti join if that can be done. Gives
    /// what is still to be checked.
    pub fn require(&mut self, condition: Expr) -> Result<Option<Expr>> {
        let Some(Test { subquery, comparison, negated }) = Test::of(&condition)? else {
            return self.answer(condition).map(Some);
        };
        match comparison {
            None if self.scope.is_under(subquery) => {
                let rows = self.rows(as_far_as_existence(subquery))?;
                self.join(if negated { JoinType::LeftAnti } else { JoinType::LeftSemi }, rows);
                Ok(None)
            }
            Some((value, Operator::Eq)) => {
                let value = self.answer(value.clone())?;
                let subquery = match negated {
                    true => shared::if_it_can_be(subquery.clone())?,
                    false => subquery.clone(),
                };
                let mut rows = self.rows(&subquery)?;
                rows.conditions.push(value.clone().eq(first(&rows.values)?));
                self.join(if negated { JoinType::LeftAnti } else { JoinType::LeftSemi }, rows);
                if !negated {
                    return Ok(None);
                }
                let has_null = self.summarize(&subquery, |it| vec![bool_or(it.is_null())])?;
                Ok(Some(without_a_match(value, first(&has_null)?)?.is_false()))
            }
            _ => self.answer(condition).map(Some),
        }
    }

    /// A subquery that can't have two rows, if it is plain from its shape. What it computes from its
    /// aggregates is computed in the outer row, so it sees a `count` of 0 and fails for no other key.
    pub fn row(&mut self, subquery: &LogicalPlan) -> Result<Option<Row>> {
        let input = match (subquery, &subquery.inputs()[..]) {
            (LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: true, schema }), _)
                if schema.fields().is_empty() =>
            {
                return Ok(Some(Row { values: Vec::new(), conditions: Vec::new() }));
            }
            (LogicalPlan::Aggregate(aggregate), _) if aggregate.group_expr.is_empty() => {
                let values = self.aggregate(aggregate)?;
                return Ok(Some(Row { values, conditions: Vec::new() }));
            }
            (LogicalPlan::SubqueryAlias(_) | LogicalPlan::Subquery(_), [input]) => {
                return self.row(input);
            }
            (LogicalPlan::Projection(_) | LogicalPlan::Filter(_), [input])
                if !subquery.expressions().iter().any(Expr::is_volatile) =>
            {
                *input
            }
            _ => return Ok(None),
        };
        let Some(mut row) = self.row(input)? else { return Ok(None) };
        let in_outer_row = |expr: Expr| {
            let expr = build::substitute(expr.unalias(), input.schema(), &row.values)?;
            self.scope.bring_out(expr)
        };
        let computed = subquery.expressions().into_iter().map(in_outer_row).try_collect()?;
        match subquery {
            LogicalPlan::Filter(_) => row.conditions.extend(computed),
            _ => row.values = computed,
        }
        Ok(Some(row))
    }

    fn value(&mut self, subquery: &LogicalPlan) -> Result<Expr> {
        if !references(subquery).is_empty()
            && let Some(Row { values, conditions }) = self.row(subquery)?
        {
            return build::provided(conjunction(conditions).as_ref(), first(&values)?);
        }
        // The check is made where the value is used, so a `case` that avoids it doesn't fail.
        let rows = self.summarize(&self.at_most(2, subquery)?, |it| vec![array_agg(it)])?;
        Ok(only(first(&rows)?))
    }

    fn truth(&mut self, test: &Test) -> Result<Expr> {
        let truth = match test.comparison {
            None => {
                let rows = self.at_most(1, as_far_as_existence(test.subquery))?;
                first(&self.aggregates(rows, vec![count(lit(1_i64))])?)?.gt(lit(0_i64))
            }
            Some((value, op)) => {
                let subquery = shared::if_it_can_be(test.subquery.clone())?;
                let (found, has_null) = self.search(value.clone(), op, subquery)?;
                when(found, lit(true)).otherwise(without_a_match(value.clone(), has_null)?)?
            }
        };
        Ok(if test.negated { not(truth) } else { truth })
    }

    /// Whether `value op row` is true for some row, and whether some row is NULL.
    fn search(&mut self, value: Expr, op: Operator, rows: LogicalPlan) -> Result<(Expr, Expr)> {
        if op == Operator::Eq {
            let has_null = first(&self.summarize(&rows, |it| vec![bool_or(it.is_null())])?)?;
            let mut distinct = self.rows(&LogicalPlan::Distinct(Distinct::All(rows.into())))?;
            let found = first(&distinct.values)?;
            distinct.conditions.push(value.eq(found.clone()));
            self.join(JoinType::Left, distinct);
            return Ok((found.is_not_null(), has_null));
        }
        // If it holds for any row, it holds for the least or the greatest.
        let summary = self.summarize(&rows, |it| {
            let end = |ascending| first_value(it.clone(), vec![it.clone().sort(ascending, false)]);
            vec![end(true), end(false), bool_or(it.clone().is_null())]
        })?;
        let (least, greatest, has_null) = (summary.into_iter().collect_tuple())
            .ok_or_else(|| internal_datafusion_err!("a summary lost a column"))?;
        let found = match op {
            Operator::Gt | Operator::GtEq => binary_expr(value, op, least),
            Operator::Lt | Operator::LtEq => binary_expr(value, op, greatest),
            _ => value.clone().not_eq(least).or(value.not_eq(greatest)),
        };
        Ok((found, has_null))
    }

    /// Aggregates of a subquery's one column.
    fn summarize(
        &mut self,
        subquery: &LogicalPlan,
        calls: impl FnOnce(Expr) -> Vec<Expr>,
    ) -> Result<Vec<Expr>> {
        self.aggregates(subquery.clone(), calls(first(&build::columns(subquery.schema()))?))
    }

    fn aggregates(&mut self, rows: LogicalPlan, calls: Vec<Expr>) -> Result<Vec<Expr>> {
        let calls = calls.into_iter().map(|call| self.names.give(call).0).collect();
        self.aggregate(&Aggregate::try_new(rows.into(), Vec::new(), calls)?)
    }

    /// Stops a subquery early, where that is cheaper than reading it all.
    fn at_most(&self, rows: usize, subquery: &LogicalPlan) -> Result<LogicalPlan> {
        match references(subquery).is_empty() {
            true => LogicalPlanBuilder::from(subquery.clone()).limit(0, Some(rows))?.build(),
            false => Ok(subquery.clone()),
        }
    }
}

/// `value op any (…)` when it is true for no row. `has_null` is NULL if there are no rows.
fn without_a_match(value: Expr, has_null: Expr) -> Result<Expr> {
    when(has_null.clone().is_null(), lit(false))
        .when(has_null.or(value.is_null()), build::unknown())
        .otherwise(lit(false))
}

fn has_one_row(mut plan: &LogicalPlan) -> bool {
    loop {
        plan = match plan {
            LogicalPlan::Projection(projection) => &projection.input,
            LogicalPlan::SubqueryAlias(alias) => &alias.input,
            LogicalPlan::Aggregate(aggregate) => return aggregate.group_expr.is_empty(),
            LogicalPlan::EmptyRelation(empty) => return empty.produce_one_row,
            _ => return false,
        }
    }
}

/// A subquery without its last steps, where they can't change whether it has a row.
fn as_far_as_existence(mut plan: &LogicalPlan) -> &LogicalPlan {
    loop {
        plan = match plan {
            LogicalPlan::Projection(projection) => &projection.input,
            LogicalPlan::Distinct(Distinct::All(input)) => input,
            LogicalPlan::Sort(sort) if sort.fetch.is_none() => &sort.input,
            LogicalPlan::Limit(limit)
                if limit.skip.is_none()
                    && matches!(limit.get_fetch_type(), Ok(FetchType::Literal(Some(1..)))) =>
            {
                &limit.input
            }
            _ => return plan,
        }
    }
}

fn first(values: &[Expr]) -> Result<Expr> {
    let none = || refuse("a subquery that is used as a value has no column", "select one column");
    values.first().cloned().ok_or_else(none)
}

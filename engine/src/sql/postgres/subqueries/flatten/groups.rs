//! The steps of a subquery that look at several rows, done for each key apart.

use datafusion::{
    arrow::datatypes::FieldRef,
    common::ScalarValue,
    error::Result,
    logical_expr::{
        Aggregate, DistinctOn, Expr, JoinType, Limit, LogicalPlan, Sort, SortExpr, Window, lit,
        when,
    },
};
use itertools::Itertools;

use super::{super::order::aggregating_in, Flat, Flattener, build, refuse};
use crate::sql::postgres::trees::map_parts;

impl Flattener<'_> {
    /// Sorts nothing, but notes the order for a step that depends on it.
    pub(super) fn sort(&mut self, sort: &Sort) -> Result<Flat> {
        let input = self.flatten(&sort.input)?;
        let sorted = self.ordered(input, &sort.expr)?;
        let Some(fetch) = sort.fetch else { return Ok(sorted) };
        self.numbered(sorted, Vec::new(), |number| vec![number.lt_eq(lit(fetch as i64))])
    }

    pub(super) fn limit(&mut self, limit: &Limit) -> Result<Flat> {
        // These refuse a negative number.
        limit.get_skip_type().and(limit.get_fetch_type())?;
        let input = self.flatten(&limit.input)?;
        let bound = |count: &Option<Box<Expr>>, or: i64| match count {
            Some(count) => Ok(or_else(self.bind(count, &input)?, lit(or))?),
            None => Result::<_>::Ok(lit(or)),
        };
        let (skip, fetch) = (bound(&limit.skip, 0)?, bound(&limit.fetch, i64::MAX)?);
        self.numbered(input, Vec::new(), |number| {
            vec![number.clone().gt(skip.clone()), (number - skip).lt_eq(fetch)]
        })
    }

    pub(super) fn distinct(&mut self, input: &LogicalPlan) -> Result<Flat> {
        let Flat { plan, keys, .. } = self.flatten(input)?;
        let all = [build::columns(input.schema()), keys.clone()].concat();
        Ok(Flat::new(build::aggregate(plan, all, Vec::new())?, keys))
    }

    pub(super) fn distinct_on(&mut self, on: &DistinctOn) -> Result<Flat> {
        let input = self.flatten(&on.input)?;
        let sorted = self.ordered(input, on.sort_expr.as_deref().unwrap_or_default())?;
        let groups = self.bind_all(&on.on_expr, &sorted)?;
        let firsts = self.numbered(sorted, groups, |number| vec![number.eq(lit(1_i64))])?;
        let values = self.bind_all(&on.select_expr, &firsts)?;
        firsts.select(values, &on.schema)
    }

    pub(super) fn window(&mut self, window: &Window) -> Result<Flat> {
        let input = self.flatten(&window.input)?;
        let for_each_key = |part| match part {
            Expr::WindowFunction(mut call) => {
                call.params.partition_by.splice(..0, input.keys.clone());
                Ok(Expr::WindowFunction(call))
            }
            _ => Ok(part),
        };
        let node = build::map_expressions(LogicalPlan::Window(window.clone()), |call| {
            map_parts(self.bind(&call, &input)?, for_each_key)
        })?;
        input.then(|plan| build::with_input(node, plan))
    }

    pub(super) fn aggregate(&mut self, aggregate: &Aggregate) -> Result<Flat> {
        let groups = self.group(aggregate)?;
        if !aggregate.group_expr.is_empty() {
            return Ok(groups);
        }
        // Without `group by` there is a row even for a key that has no input.
        let domain = self.domain()?;
        let same = domain.keys.iter().cloned().zip(groups.keys).map(|(a, b)| a.eq(b)).collect();
        let all = domain.then(|plan| build::join(plan, JoinType::Left, groups.plan, same))?;
        all.select(or_when_empty(build::columns(&aggregate.schema), aggregate)?, &aggregate.schema)
    }

    /// An aggregate's rows for the keys that have some input.
    pub fn group(&mut self, aggregate: &Aggregate) -> Result<Flat> {
        if aggregate.group_expr.iter().any(|it| matches!(it, Expr::GroupingSet(_))) {
            return Err(refuse(
                "a subquery that uses an outer column can't have `rollup`, `cube` or grouping sets",
                "write each grouping by itself, with `union all` between them",
            ));
        }
        if aggregate.aggr_expr.iter().any(|it| self.scope.is_in(it) && !it.any_column_refs()) {
            return Err(refuse(
                "an aggregate in a subquery can't be of outer columns alone",
                "compute the aggregate in the outer query",
            ));
        }
        let input = self.flatten(&aggregate.input)?;
        let exprs = aggregate.group_expr.iter().chain(&aggregate.aggr_expr);
        let exprs = exprs.map(|it| aggregating_in(&input.order, self.bind(it, &input)?));
        let mut groups = build::named_as(exprs.collect::<Result<Vec<_>>>()?, &aggregate.schema);
        let aggregates = groups.split_off(aggregate.group_expr.len());
        groups.extend(input.keys.clone());
        Ok(Flat::new(build::aggregate(input.plan, groups, aggregates)?, input.keys))
    }

    fn ordered(&self, mut input: Flat, order: &[SortExpr]) -> Result<Flat> {
        let values = order.iter().map(|it| self.bind(&it.expr, &input)).try_collect()?;
        let values = input.carry(values, self.names)?;
        input.order = order.iter().zip(values).map(|(by, value)| by.with_expr(value)).collect();
        Ok(input)
    }

    /// Numbers the rows of each key and group in their order, and keeps those whose number suits.
    fn numbered(
        &self,
        input: Flat,
        groups: Vec<Expr>,
        suits: impl FnOnce(Expr) -> Vec<Expr>,
    ) -> Result<Flat> {
        let (partition, order) = ([input.keys.clone(), groups].concat(), input.order.clone());
        input.then(|plan| {
            let (plan, number) = build::number(plan, partition, order, self.names)?;
            build::filter(plan, suits(number))
        })
    }
}

/// An aggregate's values after a left join, where `count` must be 0 if no group was found.
pub(in super::super) fn or_when_empty(
    values: Vec<Expr>,
    aggregate: &Aggregate,
) -> Result<Vec<Expr>> {
    let calls = aggregate.aggr_expr.iter().zip(aggregate.schema.fields());
    let fill = |(value, (call, field)): (Expr, (&Expr, &FieldRef))| {
        let of_nothing = match call.clone().unalias_nested().data {
            Expr::AggregateFunction(call) => call.func.default_value(field.data_type())?,
            _ => ScalarValue::Null,
        };
        if of_nothing.is_null() { Ok(value) } else { or_else(value, lit(of_nothing)) }
    };
    values.into_iter().zip(calls).map(fill).collect()
}

fn or_else(value: Expr, otherwise: Expr) -> Result<Expr> {
    when(value.clone().is_not_null(), value).otherwise(otherwise)
}

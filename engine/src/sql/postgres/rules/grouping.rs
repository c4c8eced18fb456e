//! `group by` and `distinct`, which put rows together by their values' keys.

use datafusion::{
    arrow::datatypes::DataType,
    common::Column,
    error::Result,
    functions_aggregate::{first_last::first_value, min_max::min_udaf},
    logical_expr::{
        Aggregate, Distinct, DistinctOn, Expr, GroupingSet, LogicalPlan, LogicalPlanBuilder, Sort,
        SortExpr, expr::AggregateFunction, utils::grouping_set_to_exprlist, when,
    },
};
use itertools::Itertools;
use tablecast_core::Error;

use super::{
    aggregates,
    compare::{Need, key, needs_key},
    plan::{Rows, Scope},
    shape::Value,
};
use crate::sql::external;

/// Expressions that a node computes, each once, under names of its own.
pub(super) struct Computed {
    prefix: String,
    exprs: Vec<Expr>,
}

impl Computed {
    pub fn new(prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), exprs: Vec::new() }
    }

    fn name(&self, place: usize) -> String {
        format!("__{}_{place}", self.prefix)
    }

    /// The column that will hold an expression.
    pub fn column(&mut self, expr: Expr) -> Expr {
        let place = self.exprs.iter().position(|it| *it == expr).unwrap_or_else(|| {
            self.exprs.push(expr);
            self.exprs.len() - 1
        });
        Column::from_name(self.name(place)).into()
    }

    pub fn into_exprs(self) -> Vec<Expr> {
        self.exprs
            .iter()
            .enumerate()
            .map(|(place, it)| it.clone().alias(self.name(place)))
            .collect()
    }
}

/// The keys and the aggregates of one grouping.
struct Groups {
    keys: Vec<Expr>,
    aggregates: Computed,
}

impl Groups {
    fn new() -> Self {
        Self { keys: Vec::new(), aggregates: Computed::new("aggregate") }
    }

    /// Groups by a value, and gives it as it is after the grouping. Of equal values that are written
    /// differently, such as `1.1` and `1.10`, the same one always stands for the group.
    fn by(&mut self, value: Value) -> Result<Value> {
        let key = key(value.clone(), Need::Equality)?;
        let name = format!("__group_{}", self.keys.len());
        let is_plain = key.try_as_col().is_some() && !self.keys.contains(&key);
        let column = if is_plain { key.clone() } else { Column::from_name(&name).into() };
        self.keys.push(if is_plain { key } else { key.alias(name) });
        if value.kind().is_float() || !needs_key(value.ty())? {
            return Ok(Value::shaped(column, value.shape));
        }
        let picked = self.aggregates.column(match value.ty().carrier {
            DataType::Utf8 => min_udaf().call(vec![value.expr]),
            _ => first_value(value.expr.clone(), vec![value.expr.sort(true, false)]),
        });
        // A grouping set leaves the key NULL where it doesn't group by it.
        Ok(Value::shaped(when(column.is_not_null(), picked).end()?, value.shape))
    }

    fn over(self, input: LogicalPlan) -> Result<LogicalPlan> {
        Aggregate::try_new(input.into(), self.keys, self.aggregates.into_exprs())
            .map(LogicalPlan::Aggregate)
    }
}

pub(super) fn aggregate(scope: Scope, node: &Aggregate) -> Result<Rows> {
    let input = scope.rows(&node.input)?;
    let inputs = [&input];
    let (scope, mut groups) = (scope.over(&inputs), Groups::new());
    let written = grouping_set_to_exprlist(&node.group_expr)?;
    let mut values: Vec<_> = written.iter().map(|it| groups.by(scope.value(it)?)).try_collect()?;
    if let [Expr::GroupingSet(GroupingSet::GroupingSets(sets))] = node.group_expr.as_slice() {
        let key = |expr| Some(groups.keys[written.iter().position(|it| *it == expr)?].clone());
        let sets = sets.iter().map(|set| set.iter().filter_map(key).collect()).collect();
        groups.keys = vec![Expr::GroupingSet(GroupingSet::GroupingSets(sets))];
    } else if let [Expr::GroupingSet(set)] = node.group_expr.as_slice() {
        let keys = std::mem::take(&mut groups.keys);
        groups.keys = vec![Expr::GroupingSet(match set {
            GroupingSet::Rollup(_) => GroupingSet::Rollup(keys),
            _ => GroupingSet::Cube(keys),
        })];
    }
    if let [Expr::GroupingSet(_)] = node.group_expr.as_slice() {
        let id = node.schema.field(values.len());
        values.push(Value::adopted(Column::from_name(id.name()).into(), id.data_type()));
    }
    for expr in &node.aggr_expr {
        let Expr::AggregateFunction(call) = expr.clone().unalias_nested().data else {
            return Err(external(Error::config("only a call of an aggregate can be aggregated")));
        };
        let mut emit =
            |call: AggregateFunction| Ok(groups.aggregates.column(Expr::AggregateFunction(call)));
        values.push(aggregates::aggregate(scope, &call, &mut emit)?);
    }
    Rows::project(groups.over(input.plan)?, values, &node.schema)
}

pub(super) fn distinct(input: Rows) -> Result<Rows> {
    let mut groups = Groups::new();
    let values: Vec<_> = input.values().into_iter().map(|it| groups.by(it)).try_collect()?;
    if groups.keys.iter().all(|it| it.try_as_col().is_some()) {
        return Ok(Rows { plan: LogicalPlan::Distinct(Distinct::All(input.plan.into())), ..input });
    }
    let names = input.plan.schema().clone();
    Rows::project(groups.over(input.plan)?, values, &names)
}

/// The first row of each group. DataFusion's own plan for it would call a function by its name.
pub(super) fn distinct_on(scope: Scope, node: &DistinctOn) -> Result<Rows> {
    let input = scope.rows(&node.input)?;
    let inputs = [&input];
    let (scope, mut computed) = (scope.over(&inputs), Computed::new("first"));
    let mut groups = Groups::new();
    for value in scope.values(&node.on_expr)? {
        groups.keys.push(computed.column(key(value, Need::Equality)?));
    }
    groups.keys = groups.keys.into_iter().unique().collect();
    let order = scope.order(node.sort_expr.as_deref().unwrap_or_default())?;
    let order = order.into_iter().map(|sort| SortExpr { expr: computed.column(sort.expr), ..sort });
    let (of_groups, within): (Vec<_>, _) = order.partition(|it| groups.keys.contains(&it.expr));
    let first = |value: Value| {
        let first = first_value(computed.column(value.expr), within.clone());
        Value::shaped(groups.aggregates.column(first), value.shape)
    };
    let values = scope.values(&node.select_expr)?.into_iter().map(first).collect();
    let mut plan = LogicalPlanBuilder::from(input.plan).project(computed.into_exprs())?.build()?;
    plan = groups.over(plan)?;
    if !of_groups.is_empty() {
        plan = LogicalPlan::Sort(Sort { expr: of_groups, input: plan.into(), fetch: None });
    }
    Rows::project(plan, values, &node.schema)
}

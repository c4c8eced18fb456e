//! The order that a subquery's `order by` gives to the step that reads it.
//!
//! In `select array_agg(x) from (select x from t order by y)`, Postgres aggregates in that order.
//! DataFusion drops a sort that nothing asks for. So the sort's keys are passed up as columns, and
//! the step is made to ask: `array_agg(x order by y)`.

use datafusion::{
    common::tree_node::Transformed,
    error::Result,
    logical_expr::{
        Aggregate, Expr, LogicalPlan, Sort, SortExpr, Window, WindowFrameUnits,
        WindowFunctionDefinition, expr::WindowFunction,
    },
};
use itertools::Itertools;

use super::{Names, build};
use crate::sql::postgres::trees::map_parts;

/// The aggregates whose result shows the order in which their rows came.
const ORDERED: [&str; 4] = ["array_agg", "string_agg", "first_value", "last_value"];

/// The window functions to which all rows are peers unless `over` has an order.
const RANKS: [&str; 4] = ["rank", "dense_rank", "percent_rank", "cume_dist"];

/// A plan with more columns, which have the keys that its rows are sorted by.
pub(super) struct Sorted {
    pub plan: LogicalPlan,
    pub order: Vec<SortExpr>,
}

impl Sorted {
    /// `None` if the plan's rows are in no order.
    pub fn of(plan: &LogicalPlan, names: &Names) -> Result<Option<Self>> {
        let input = match plan {
            LogicalPlan::Sort(Sort { expr, input, fetch }) => {
                let keys = expr.iter().map(|it| it.expr.clone()).collect_vec();
                let (input, keys) = build::extend((**input).clone(), keys, names)?;
                let order = expr.iter().zip(keys).map(|(by, key)| by.with_expr(key)).collect_vec();
                let sort = Sort { expr: order.clone(), input: input.into(), fetch: *fetch };
                return Ok(Some(Self { plan: LogicalPlan::Sort(sort), order }));
            }
            LogicalPlan::Projection(_)
            | LogicalPlan::SubqueryAlias(_)
            | LogicalPlan::Filter(_)
            | LogicalPlan::Limit(_) => plan.inputs()[0],
            _ => return Ok(None),
        };
        let Some(sorted) = Self::of(input, names)? else { return Ok(None) };
        let (keys, Self { plan: rows, order }) = (sorted.keys(), sorted);
        let plan = match plan {
            LogicalPlan::Projection(it) => build::project(rows, [it.expr.clone(), keys].concat())?,
            LogicalPlan::SubqueryAlias(it) => {
                let values = build::named_as(build::columns(input.schema()), &it.schema);
                build::project(rows, [values, keys].concat())?
            }
            _ => build::with_input(plan.clone(), rows)?,
        };
        Ok(Some(Self { plan, order }))
    }

    pub fn keys(&self) -> Vec<Expr> {
        self.order.iter().map(|it| it.expr.clone()).collect()
    }
}

fn lacks_order(part: &Expr) -> bool {
    matches!(part, Expr::AggregateFunction(call)
        if ORDERED.contains(&call.func.name())
            && call.params.order_by.is_empty()
            && !call.params.distinct)
}

/// Gives an order to the aggregates in an expression that show one and have none.
pub(super) fn aggregating_in(order: &[SortExpr], expr: Expr) -> Result<Expr> {
    map_parts(expr, |part| match (lacks_order(&part), part) {
        (true, Expr::AggregateFunction(mut call)) => {
            call.params.order_by = order.to_vec();
            Ok(Expr::AggregateFunction(call))
        }
        (_, part) => Ok(part),
    })
}

/// Has an aggregate or a window ask for the order of its input, if its result shows that.
pub(super) fn keep(node: LogicalPlan, names: &Names) -> Result<Transformed<LogicalPlan>> {
    let shows_order = match &node {
        LogicalPlan::Aggregate(Aggregate { aggr_expr, .. }) => {
            aggr_expr.iter().any(|it| lacks_order(&it.clone().unalias()))
        }
        LogicalPlan::Window(window) => goes_by_arrival(window),
        _ => false,
    };
    let sorted = if shows_order { Sorted::of(node.inputs()[0], names)? } else { None };
    let Some(Sorted { plan, order }) = sorted else { return Ok(Transformed::no(node)) };
    let in_order = |part| match part {
        Expr::WindowFunction(mut call) => {
            call.params.order_by.clone_from(&order);
            Ok(Expr::WindowFunction(call))
        }
        _ => Ok(part),
    };
    let columns = build::columns(node.schema());
    let node = build::with_input(node, plan)?;
    let node =
        build::map_expressions(node, |expr| map_parts(aggregating_in(&order, expr)?, in_order))?;
    build::project(node, columns).map(Transformed::yes)
}

/// Whether a window's result shows the order in which its rows came, and nothing else would change
/// if that order were written out.
fn goes_by_arrival(window: &Window) -> bool {
    let calls = window.window_expr.iter().filter_map(|it| match it.clone().unalias() {
        Expr::WindowFunction(call) => Some(*call),
        _ => None,
    });
    let calls = calls.collect_vec();
    let takes_order = |WindowFunction { fun, params }: &WindowFunction| {
        params.order_by.is_empty()
            && params.window_frame.units == WindowFrameUnits::Rows
            && !RANKS.contains(&fun.name())
    };
    let shows_order = |WindowFunction { fun, params }: &WindowFunction| {
        let frame = &params.window_frame;
        matches!(fun, WindowFunctionDefinition::WindowUDF(_))
            || ORDERED.contains(&fun.name())
            || !(frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded())
    };
    calls.iter().all(takes_order) && calls.iter().any(shows_order)
}

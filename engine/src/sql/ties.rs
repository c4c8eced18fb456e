//! Settles the ties that SQL leaves open, so that an answer doesn't depend on the order of its rows.
//!
//! Of two orders that a customer placed on one day, `row_number() over (partition by customer order
//! by day)` may number either first. If one run picked one and the next the other, neither could build
//! on the last. So the rest of the columns are added to the `order by`.

use datafusion::{
    arrow::row::{RowConverter, SortField},
    common::tree_node::{Transformed, TransformedResult, TreeNode},
    error::Result,
    logical_expr::{
        Aggregate, Expr, ExprSchemable, LogicalPlan, Projection, Sort, SortExpr, Window,
        WindowFrameBound, WindowFrameUnits,
        expr::{AggregateFunction, WindowFunction},
    },
    optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule},
};
use itertools::Itertools;

use super::rounding;

/// It comes last, when the columns that nothing reads are gone.
#[derive(Debug)]
pub(super) struct SettleTies;

impl OptimizerRule for SettleTies {
    fn name(&self) -> &str {
        "settle_ties"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let settled = match &plan {
            LogicalPlan::Window(window) => settle_window(window)?,
            LogicalPlan::Aggregate(aggregate) => settle_aggregate(aggregate)?,
            LogicalPlan::Sort(sort) => settle_top(sort),
            _ => None,
        };
        Ok(settled.map_or(Transformed::no(plan), Transformed::yes))
    }
}

/// What a window function makes of rows that tie.
#[derive(PartialEq, Eq)]
enum Ties {
    /// It gives the same whichever comes first.
    Unseen,
    /// Any order of them gives a right answer.
    Breakable,
    /// Its frame takes them together, and it still shows their order.
    Open,
}

fn ties(call: &WindowFunction) -> Ties {
    let frame = &call.params.window_frame;
    let is_whole = frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded();
    let counts_rows = frame.units == WindowFrameUnits::Rows;
    let has_offset = [&frame.start_bound, &frame.end_bound]
        .into_iter()
        .any(|bound| !bound.is_unbounded() && *bound != WindowFrameBound::CurrentRow);
    let takes_first = frame.start_bound.is_unbounded() && call.params.null_treatment.is_none();
    match name(call) {
        "rank" | "dense_rank" | "percent_rank" | "cume_dist" => Ties::Unseen,
        name if ignores_order(name) && (is_whole || !counts_rows) => Ties::Unseen,
        _ if counts_rows || is_whole => Ties::Breakable,
        "row_number" | "ntile" | "lag" | "lead" if !has_offset => Ties::Breakable,
        "first_value" if !has_offset && takes_first => Ties::Breakable,
        _ => Ties::Open,
    }
}

fn ignores_order(aggregate: &str) -> bool {
    rounding::adds(aggregate)
        || ["bool_", "bit_"].iter().any(|it| aggregate.starts_with(it))
        || ["count", "min", "max", "numeric sum", "median", "approx_distinct"].contains(&aggregate)
}

/// Whether a window function's values follow from its input's rows alone.
pub(super) fn is_window_settled(call: &WindowFunction, input: &LogicalPlan) -> bool {
    match ties(call) {
        Ties::Unseen => true,
        Ties::Breakable => tie_breakers(call, input).is_empty(),
        Ties::Open => false,
    }
}

/// Whether an aggregate's value follows from its group's rows alone.
pub(super) fn is_aggregate_settled(call: &AggregateFunction) -> bool {
    let order = &call.params.order_by;
    ignores_order(call.func.name())
        || !order.is_empty() && values(call).all(|value| orders_by(order, value))
}

/// The columns that could tell a function's tied rows apart.
fn tie_breakers(call: &WindowFunction, input: &LogicalPlan) -> Vec<Expr> {
    let is_used = |column: &Expr| {
        call.params.partition_by.iter().any(|it| unaliased(it) == column)
            || orders_by(&call.params.order_by, column)
    };
    columns(input).filter(|it| !is_used(it)).collect()
}

fn columns(plan: &LogicalPlan) -> impl Iterator<Item = Expr> {
    plan.schema().iter().filter(|(_, field)| !field.data_type().is_null()).map(Expr::from)
}

/// Groups come in no order at all, while a table's own rows always come in the same one.
fn is_above_groups(plan: &LogicalPlan) -> bool {
    plan.exists(|node| Ok(matches!(node, LogicalPlan::Aggregate(_)))).unwrap_or(true)
}

/// The sort of a `limit` over groups.
fn settle_top(sort: &Sort) -> Option<LogicalPlan> {
    sort.fetch.filter(|_| is_above_groups(&sort.input))?;
    let others = columns(&sort.input).filter(|it| !orders_by(&sort.expr, it));
    let more = Some(sorts(others.collect(), &sort.input)).filter(|more| !more.is_empty())?;
    Some(LogicalPlan::Sort(Sort { expr: [sort.expr.clone(), more].concat(), ..sort.clone() }))
}

/// A window with no `order by` is left to take its rows as they are stored. One with no partition
/// is only incremental above groups, and is spared the wider sort elsewhere.
fn settle_window(window: &Window) -> Result<Option<LogicalPlan>> {
    let (input, mut settled, mut others) = (&window.input, Vec::new(), Vec::new());
    let names = window.schema.columns().split_off(input.schema().fields().len());
    for (expr, name) in window.window_expr.iter().zip(names) {
        let call = window_call(expr)
            .filter(|it| !it.params.partition_by.is_empty() || is_above_groups(input))
            .filter(|it| !it.params.order_by.is_empty())
            .filter(|it| ties(it) == Ties::Breakable);
        let more = call.map(|call| sorts(tie_breakers(call, input), input)).unwrap_or_default();
        match call {
            Some(call) if !more.is_empty() => {
                let mut call = call.clone();
                call.params.order_by.extend(more);
                settled.push(Expr::from(call).alias(name.name));
            }
            _ => others.push(expr.clone()),
        }
    }
    if settled.is_empty() {
        return Ok(None);
    }
    // The functions of one node share a sort.
    let mut plan = LogicalPlan::Window(Window::try_new(settled, input.clone())?);
    if !others.is_empty() {
        let all = LogicalPlan::Window(Window::try_new(others, plan.into())?);
        let columns = window.schema.iter().map(Expr::from).collect();
        plan = LogicalPlan::Projection(Projection::try_new(columns, all.into())?);
    }
    Ok(Some(plan))
}

/// Aggregates with one order break its ties alike, so that their values come from the same rows.
fn settle_aggregate(aggregate: &Aggregate) -> Result<Option<LogicalPlan>> {
    let is_ordered = |call: &&AggregateFunction| {
        !call.params.order_by.is_empty()
            && !call.params.distinct
            && !ignores_order(call.func.name())
    };
    let ordered = aggregate.aggr_expr.iter().filter_map(aggregate_call).filter(is_ordered);
    let (ordered, mut is_changed) = (ordered.collect_vec(), false);
    let mut settle = |expr: Expr| match expr {
        Expr::AggregateFunction(mut call) if is_ordered(&&call) => {
            let order = &call.params.order_by;
            let alike = ordered.iter().filter(|it| it.params.order_by == *order);
            let unused = alike.flat_map(|it| values(it)).filter(|it| !orders_by(order, it));
            let more = sorts(unused.unique().cloned().collect(), &aggregate.input);
            is_changed |= !more.is_empty();
            call.params.order_by.extend(more);
            Ok(Transformed::yes(Expr::AggregateFunction(call)))
        }
        _ => Ok(Transformed::no(expr)),
    };
    let mut exprs = Vec::new();
    for expr in aggregate.aggr_expr.iter().filter(|_| !ordered.is_empty()) {
        let name = expr.name_for_alias()?;
        exprs.push(expr.clone().transform_up(&mut settle).data()?.alias_if_changed(name)?);
    }
    let Aggregate { input, group_expr, .. } = aggregate;
    let settled = is_changed.then(|| Aggregate::try_new(input.clone(), group_expr.clone(), exprs));
    Ok(settled.transpose()?.map(LogicalPlan::Aggregate))
}

/// Those of these values that can be sorted, as more keys of an order.
fn sorts(values: Vec<Expr>, input: &LogicalPlan) -> Vec<SortExpr> {
    let can_sort = |value: &Expr| {
        let ty = value.get_type(input.schema());
        ty.is_ok_and(|ty| RowConverter::supports_fields(&[SortField::new(ty)]))
    };
    values.into_iter().filter(can_sort).map(|value| value.sort(true, false)).collect()
}

fn values(call: &AggregateFunction) -> impl Iterator<Item = &Expr> {
    call.params.args.iter().map(unaliased).filter(|it| it.any_column_refs())
}

fn orders_by(order: &[SortExpr], value: &Expr) -> bool {
    order.iter().any(|sort| unaliased(&sort.expr) == value)
}

fn unaliased(mut expr: &Expr) -> &Expr {
    while let Expr::Alias(alias) = expr {
        expr = &alias.expr;
    }
    expr
}

pub(super) fn aggregate_call(expr: &Expr) -> Option<&AggregateFunction> {
    match unaliased(expr) {
        Expr::AggregateFunction(call) => Some(call),
        _ => None,
    }
}

pub(super) fn window_call(expr: &Expr) -> Option<&WindowFunction> {
    match unaliased(expr) {
        Expr::WindowFunction(call) => Some(call),
        _ => None,
    }
}

/// A window function's name, whether or not it is computed afresh for each frame.
pub(super) fn name(call: &WindowFunction) -> &str {
    call.fun.name().trim_start_matches("moving ")
}

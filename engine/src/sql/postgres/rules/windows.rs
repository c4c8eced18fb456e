//! Window functions, whose partitions and order go by keys.

use datafusion::{
    arrow::datatypes::{DataType, TimeUnit},
    common::ScalarValue,
    error::Result,
    logical_expr::{
        Expr, LogicalPlan, SortExpr, Window, WindowFrame, WindowFrameBound, WindowFrameUnits,
        WindowFunctionDefinition,
        expr::{AggregateFunction, WindowFunction, WindowFunctionParams},
        lit, when,
    },
};
use itertools::Itertools;
use tablecast_core::Error;

use super::{
    aggregates,
    coerce::{coerce, convert, decimal, deliver, digits, null},
    compare::{Need, key},
    expression::{coerced, foreign, stand_in},
    grouping::Computed,
    overloads::unsuited,
    plan::{Rows, Scope},
    shape::Value,
    unify::unify_or,
};
use crate::sql::{
    external,
    postgres::{
        runtime::Recomputed,
        syntax::{self, PendingWindow},
        types::{Kind, Type},
    },
};

pub(super) fn window(scope: Scope, node: &Window) -> Result<Rows> {
    let input = scope.rows(&node.input)?;
    let inputs = [&input];
    let (scope, mut computed) = (scope.over(&inputs), Computed::new("window"));
    let mut values = input.values();
    for expr in &node.window_expr {
        let Expr::WindowFunction(call) = expr.clone().unalias_nested().data else {
            return Err(external(Error::config("only a call with `over` can be a window")));
        };
        values.push(function(scope, &call, &mut computed)?);
    }
    // The functions of one node share a sort.
    let sort = |expr: &Expr| match expr.clone().unalias() {
        Expr::WindowFunction(call) => Some((call.params.partition_by, call.params.order_by)),
        _ => None,
    };
    let mut plan = input.plan;
    for (_, calls) in &computed.into_exprs().into_iter().chunk_by(sort) {
        plan = LogicalPlan::Window(Window::try_new(calls.collect(), plan.into())?);
    }
    Rows::project(plan, values, &node.schema)
}

fn function(scope: Scope, call: &WindowFunction, computed: &mut Computed) -> Result<Value> {
    let written = &call.params;
    let partition_by =
        scope.values(&written.partition_by)?.into_iter().map(|it| key(it, Need::Equality));
    let (order_by, window_frame) = frame(scope, written)?;
    let over = WindowFunctionParams {
        args: Vec::new(),
        partition_by: partition_by.try_collect()?,
        order_by,
        window_frame,
        filter: None,
        ..written.clone()
    };
    let function = match &call.fun {
        WindowFunctionDefinition::AggregateUDF(function) => {
            let WindowFunctionParams { args, distinct, filter, null_treatment, .. } =
                written.clone();
            let call = AggregateFunction::new_udf(
                function.clone(),
                args,
                distinct,
                filter,
                Vec::new(),
                null_treatment,
            );
            return aggregates::aggregate(scope, &call, &mut |plain| {
                Ok(computed.column(aggregate(plain, &over)))
            });
        }
        WindowFunctionDefinition::WindowUDF(function) => {
            PendingWindow::of(function).map_or(function, |it| &it.builtin).clone()
        }
    };
    let (findings, name, arguments) =
        (scope.findings, function.name(), scope.values(&written.args)?);
    let stand_ins = arguments.iter().map(stand_in).collect::<Option<_>>();
    let customary = stand_ins.and_then(|it| Some(coerced(function.call(it)).ok()?.1));
    let mut emit = |args| {
        let (fun, params) =
            (function.clone().into(), WindowFunctionParams { args, ..over.clone() });
        computed.column(WindowFunction { fun, params }.into())
    };
    let count = |count: &Value| match coerce(findings, count.clone(), &Kind::BigInt)? {
        count if count.is_constant() => Ok(count),
        _ => Err(external(unsuited(name, &arguments).hint("its count must be a constant"))),
    };
    let is_builtin = syntax::is_builtin_window(&function);
    let mut value = match (name, arguments.as_slice()) {
        ("lag" | "lead" | "nth_value", [value, offset, ..])
            if count(offset)?.integer().is_none() =>
        {
            value.with_expr(null(value.ty())?)
        }
        // The default is for a row that isn't there, and not for one that is NULL.
        ("lag" | "lead", [value, offset, default]) if is_builtin => {
            let (offset, both) = (count(offset)?.expr, vec![value.clone(), default.clone()]);
            let both = unify_or(findings, both, customary.as_ref())?;
            let shifted = emit(vec![both[0].expr.clone(), offset.clone()]);
            let is_there = match written.null_treatment {
                Some(_) => shifted.clone().is_not_null(),
                None => emit(vec![lit(true), offset]).is_not_null(),
            };
            both[0].with_expr(when(is_there, shifted).otherwise(both[1].expr.clone())?)
        }
        ("lag" | "lead" | "first_value" | "last_value" | "nth_value", [value, counts @ ..])
            if is_builtin =>
        {
            let value = match value.kind() {
                Kind::Unknown => coerce(findings, value.clone(), &Kind::Text)?,
                _ => value.clone(),
            };
            let counts: Vec<_> =
                counts.iter().map(|it| count(it).map(|it| it.expr)).try_collect()?;
            value.with_expr(emit([vec![value.expr.clone()], counts].concat()))
        }
        _ => {
            let given: Vec<_> =
                arguments.iter().map(|it| deliver(findings, it.clone())).try_collect()?;
            let exprs = given.iter().map(|it| it.expr.clone()).collect();
            let typed = foreign(given, |it| function.call(it))
                .map_err(|_| external(unsuited(name, &arguments)))?;
            let value = Value::adopted(
                emit(exprs),
                &typed.shape.customary.unwrap_or(typed.shape.ty.carrier),
            );
            match name {
                "row_number" | "rank" | "dense_rank" => {
                    convert(findings, value, &Kind::BigInt.into())?
                }
                "ntile" => convert(findings, value, &Kind::Int.into())?,
                _ => value,
            }
        }
    };
    value.shape.customary = customary;
    Ok(value)
}

fn aggregate(plain: AggregateFunction, over: &WindowFunctionParams) -> Expr {
    let is_exact_sum =
        |terms: &[Expr]| matches!(terms, [Expr::Cast(it)] if !it.field.data_type().is_floating());
    let slides_exactly = !plain.params.distinct
        && match plain.func.name() {
            "count" | "min" | "max" => true,
            "sum" => is_exact_sum(&plain.params.args),
            _ => false,
        };
    let function = match over.window_frame.is_ever_expanding() || slides_exactly {
        true => plain.func,
        false => Recomputed::function(plain.func),
    };
    let (args, filter, distinct) = (plain.params.args, plain.params.filter, plain.params.distinct);
    let params = WindowFunctionParams { args, filter, distinct, ..over.clone() };
    WindowFunction { fun: function.into(), params }.into()
}

/// The keys to order by, and the frame in their terms.
fn frame(scope: Scope, written: &WindowFunctionParams) -> Result<(Vec<SortExpr>, WindowFrame)> {
    let mut frame = written.window_frame.clone();
    let offset = |bound: &WindowFrameBound| match bound {
        WindowFrameBound::Preceding(it) | WindowFrameBound::Following(it) if !it.is_null() => {
            Some(it.clone())
        }
        _ => None,
    };
    let offsets =
        [&frame.start_bound, &frame.end_bound].into_iter().filter_map(offset).collect_vec();
    let (WindowFrameUnits::Range, [sort], [_, ..]) =
        (frame.units, &written.order_by[..], &offsets[..])
    else {
        // With no distance to measure, a range is of the rows with equal keys.
        if frame.units == WindowFrameUnits::Range {
            let unbounded = |bound| match bound {
                WindowFrameBound::Preceding(_) => {
                    WindowFrameBound::Preceding(ScalarValue::UInt64(None))
                }
                WindowFrameBound::Following(_) => {
                    WindowFrameBound::Following(ScalarValue::UInt64(None))
                }
                current => current,
            };
            let (start, end) = (unbounded(frame.start_bound), unbounded(frame.end_bound));
            frame = WindowFrame::new_bounds(WindowFrameUnits::Groups, start, end);
        }
        return Ok((scope.order(&written.order_by)?, frame));
    };
    let value = scope.value(&sort.expr)?;
    let decimals =
        |offset: &ScalarValue| offset.to_string().split_once('.').map_or(0, |it| it.1.len());
    let decimals = offsets.iter().map(decimals).max().and_then(|it| u8::try_from(it).ok());
    let measurable: Option<Type> = match value.kind() {
        Kind::Real | Kind::Double => Some(Kind::Double.into()),
        Kind::Date => {
            Some(Kind::Timestamp.carried_by(DataType::Timestamp(TimeUnit::Microsecond, None)))
        }
        Kind::Timestamp | Kind::Instant => Some(value.shape.delivered(true))
            .filter(|it| it.kind != Kind::Date)
            .or(Some(Kind::Timestamp.carried_by(DataType::Timestamp(TimeUnit::Microsecond, None)))),
        _ => (digits(&value).zip(decimals))
            .map(|((_, scale), decimals)| scale.max(decimals))
            .and_then(|scale| decimal((38_u8.checked_sub(scale)?, scale)))
            .map(|carrier| Kind::Numeric.carried_by(carrier)),
    };
    let Some(ty) = measurable else {
        let error =
            Error::config(format!("a `range` can't measure a distance on this {}", value.kind()));
        return Err(external(
            error.hint("order by a date, a timestamp, a float or a `numeric(p, s)`"),
        ));
    };
    let key = key(convert(scope.findings, value, &ty)?, Need::Order)?;
    Ok((vec![sort.with_expr(finite(key, &ty.carrier)?)], frame))
}

/// DataFusion takes a bound that overflows for no bound at all. So an infinite time is brought in
/// to one that is merely far, some 200,000 years from now.
fn finite(key: Expr, carrier: &DataType) -> Result<Expr> {
    const FAR: i64 = 7_000_000_000_000_000_000;
    let DataType::Timestamp(TimeUnit::Microsecond, zone) = carrier else { return Ok(key) };
    let [early, late] =
        [-FAR, FAR].map(|it| lit(ScalarValue::TimestampMicrosecond(Some(it), zone.clone())));
    (when(key.clone().lt(early.clone()), early).when(key.clone().gt(late.clone()), late))
        .otherwise(key)
}

//! Intervals as they are written: literals, and calls of `make_interval`.

use std::{ops::ControlFlow, sync::Arc};

use datafusion::{
    arrow::{
        array::{ArrayRef, StringArray},
        compute::kernels::cast_utils::{
            IntervalParseConfig, IntervalUnit, parse_interval_month_day_nano_config,
        },
        datatypes::{DataType as Arrow, IntervalUnit::MonthDayNano},
    },
    common::ScalarValue,
    sql::sqlparser::ast::{DateTimeField, Expr, FunctionArg, FunctionArgExpr, Interval},
};
use tablecast_core::Error;

use super::{
    amend::refuse,
    build::{number, take},
};
use crate::sql::postgres::{functions, types::Kind};

const INTERVAL_PARTS: [&str; 7] = ["years", "months", "weeks", "days", "hours", "mins", "secs"];

/// The text of an interval that DataFusion wouldn't read as Postgres does.
pub(super) fn misread_text(written: &Interval) -> ControlFlow<Error, Option<String>> {
    use DateTimeField::{Day, Hour, Month, Second, Year};
    let Expr::Value(value) = &*written.value else { return ControlFlow::Continue(None) };
    let value = value.value.clone().into_string().unwrap_or_else(|| value.to_string());
    let is_whole = value.trim().parse::<i64>().is_ok();
    let text = match (&written.leading_field, &written.last_field) {
        _ if written.leading_precision.is_some() => return refuse_qualifier(),
        (Some(Year), Some(Month)) if is_whole => format!("{value} months"),
        (None, _) | (Some(Year), Some(Month)) | (Some(Day | Hour), Some(Second)) => value,
        (Some(unit), None) if is_whole || *unit == Second => format!("{value} {unit}"),
        _ => return refuse_qualifier(),
    };
    let arrow =
        parse_interval_month_day_nano_config(&text, IntervalParseConfig::new(IntervalUnit::Second));
    let texts: ArrayRef = Arc::new(StringArray::from(vec![text.as_str()]));
    let ours = functions::cast(
        &texts,
        &Kind::Text.into(),
        &Kind::Interval.carried_by(Arrow::Interval(MonthDayNano)),
    );
    let ours = ours.ok().and_then(|it| ScalarValue::try_from_array(&it, 0).ok());
    // Postgres would drop what is finer than the last field, and round to a precision.
    if let Some(ScalarValue::IntervalMonthDayNano(Some(it))) = &ours {
        let is_cut = written.last_field == Some(Month) && (it.days, it.nanoseconds) != (0, 0);
        let digits = written.fractional_seconds_precision.map_or(9, |it| it.min(9) as u32);
        if is_cut || it.nanoseconds % 10_i64.pow(9 - digits) != 0 {
            return refuse_qualifier();
        }
    }
    let is_qualified =
        written.last_field.is_some() || written.fractional_seconds_precision.is_some();
    let agree = arrow.is_ok_and(|it| ours == Some(ScalarValue::IntervalMonthDayNano(Some(it))));
    ControlFlow::Continue((!agree || is_qualified).then_some(text))
}

fn refuse_qualifier<T>() -> ControlFlow<Error, T> {
    refuse(
        "this interval's qualifier",
        "write the units within the quotes, as in `interval '1.5 days'`",
    )
}

/// All the arguments of `make_interval`, which may be named or left out.
pub(super) fn all_parts(given: &mut [FunctionArg]) -> ControlFlow<Error, Vec<Expr>> {
    let mut parts = vec![number(0); INTERVAL_PARTS.len()];
    for (place, argument) in given.iter_mut().enumerate() {
        let (place, argument) = match argument {
            FunctionArg::Unnamed(argument) => (Some(place), argument),
            FunctionArg::Named { name, arg, .. } => {
                (INTERVAL_PARTS.iter().position(|it| it.eq_ignore_ascii_case(&name.value)), arg)
            }
            FunctionArg::ExprNamed { arg, .. } => (None, arg),
        };
        match (place.and_then(|place| parts.get_mut(place)), argument) {
            (Some(part), FunctionArgExpr::Expr(expr)) => *part = take(expr),
            _ => {
                return refuse(
                    "this argument of `make_interval`",
                    &format!("it takes {}", INTERVAL_PARTS.join(", ")),
                );
            }
        }
    }
    ControlFlow::Continue(parts)
}

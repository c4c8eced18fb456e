//! Writes the expressions that DataFusion would refuse or misread in a form that it passes on.

use std::{mem, ops::ControlFlow, sync::Arc};

use datafusion::{
    arrow::{
        array::{ArrayRef, StringArray},
        compute::kernels::cast_utils::{
            IntervalParseConfig, IntervalUnit, parse_interval_month_day_nano_config,
        },
        datatypes::{DataType as Arrow, IntervalUnit::MonthDayNano},
    },
    common::ScalarValue,
    sql::sqlparser::ast::{
        AccessExpr, BinaryOperator, CaseWhen, CastKind, DataType, DateTimeField, ExactNumberInfo,
        Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments,
        Ident, Interval, Query, SelectItem, SetExpr, Subscript, TableAliasColumnDef, TableFactor,
        UnaryOperator, Value, ValueWithSpan, WindowSpec, WindowType,
        helpers::attached_token::AttachedToken,
    },
};
use itertools::Itertools;
use tablecast_core::Error;

use super::{
    amend::{plain_arguments, refuse},
    dialect::parse_expression,
    pending::Form,
    tables::rows_of,
};
use crate::sql::postgres::{functions, types::Kind};

/// DataFusion reads a number with fewer digits and a smaller exponent than this.
const LITERAL_DIGITS: usize = 36;

const INTERVAL_PARTS: [&str; 7] = ["years", "months", "weeks", "days", "hours", "mins", "secs"];

fn take(expr: &mut Expr) -> Expr {
    mem::replace(expr, Expr::value(Value::Null))
}

fn text(text: impl ToString) -> Expr {
    Expr::value(Value::SingleQuotedString(text.to_string()))
}

fn number(number: i32) -> Expr {
    Expr::value(Value::Number(number.to_string(), false))
}

/// An offset counts west in Postgres, and east in Arrow. This turns either into the other.
pub(crate) fn mirrored(zone: &str) -> String {
    match zone.split_at_checked(1) {
        Some(("+", offset)) if offset.contains(|it| matches!(it, '1'..='9')) => {
            format!("-{offset}")
        }
        Some(("-", offset)) => format!("+{offset}"),
        _ => zone.to_owned(),
    }
}

fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: left.into(), op, right: right.into() }
}

fn not(expr: Expr) -> Expr {
    Expr::UnaryOp { op: UnaryOperator::Not, expr: expr.into() }
}

fn cast(expr: Expr, data_type: DataType) -> Expr {
    Expr::Cast { kind: CastKind::Cast, expr: expr.into(), data_type, array: false, format: None }
}

pub(super) fn call(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    let args =
        arguments.into_iter().map(|it| FunctionArg::Unnamed(FunctionArgExpr::Expr(it))).collect();
    let list = FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() };
    Expr::Function(Function {
        name: vec![Ident::with_quote('"', name)].into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(list),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

/// A call's name and its arguments.
fn as_call(expr: &mut Expr) -> Option<(String, &mut Vec<FunctionArg>)> {
    let Expr::Function(Function { name, args: FunctionArguments::List(list), .. }) = expr else {
        return None;
    };
    Some((name.0.last()?.as_ident()?.value.to_lowercase(), &mut list.args))
}

/// Rewrites an expression whose operands have been rewritten.
pub(super) fn expression(expr: &mut Expr) -> ControlFlow<Error> {
    *expr = match expr {
        Expr::Value(value)
            if let Value::Number(digits, _) = &value.value
                && is_long(digits) =>
        {
            cast(text(digits), DataType::Numeric(ExactNumberInfo::None))
        }
        Expr::Value(value)
            if let Value::UnicodeStringLiteral(it) | Value::NationalStringLiteral(it) =
                &value.value =>
        {
            text(it)
        }
        Expr::Interval(written) => match interval(written)? {
            Some(it) => cast(text(it), DataType::Interval { fields: None, precision: None }),
            None => return ControlFlow::Continue(()),
        },
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } if !is_number(expr) => {
            call(Form::Negation.name(), [take(expr)])
        }
        Expr::UnaryOp { op: UnaryOperator::Plus, expr } => take(expr),
        Expr::UnaryOp { op: UnaryOperator::BitwiseNot, expr } => {
            call(Form::Complement.name(), [take(expr)])
        }
        Expr::Tuple(parts) if !parts.is_empty() => call("struct", mem::take(parts)),
        Expr::BinaryOp { left, op: BinaryOperator::Overlaps, right } => {
            call("overlaps", parts(left).into_iter().chain(parts(right)).flatten())
        }
        Expr::AnyOp { left, compare_op, right, .. } if !matches!(**right, Expr::Subquery(_)) => {
            any(take(left), compare_op, take(right))?
        }
        Expr::AllOp { left, compare_op, right } if !matches!(**right, Expr::Subquery(_)) => {
            not(any(take(left), &opposite(compare_op), take(right))?)
        }
        Expr::Substring {
            expr,
            substring_from: Some(from),
            substring_for,
            shorthand: true,
            ..
        } => call(
            "substr",
            [take(expr), take(from)].into_iter().chain(substring_for.take().map(|it| *it)),
        ),
        Expr::InSubquery { expr, subquery, negated } => {
            let Some(row) = parts(expr) else { return ControlFlow::Continue(()) };
            let found = row_among(row, subquery)?;
            if *negated { not(found) } else { found }
        }
        Expr::AtTimeZone { timestamp, time_zone } => match &mut **time_zone {
            Expr::Value(ValueWithSpan { value: Value::SingleQuotedString(zone), .. }) => {
                *zone = mirrored(zone);
                call(Form::Zoned.name(), [take(expr)])
            }
            zone => call("timezone", [take(zone), take(timestamp)]),
        },
        Expr::IsDistinctFrom(left, right) => {
            binary(take(left), BinaryOperator::Custom("is distinct from".into()), take(right))
        }
        Expr::IsNotDistinctFrom(left, right) => {
            binary(take(left), BinaryOperator::Spaceship, take(right))
        }
        // DataFusion's own array doesn't see the columns of a query around it.
        Expr::Array(array) => call("make_array", mem::take(&mut array.elem)),
        Expr::Like { any: true, negated, expr, pattern, escape_char: None } => {
            let like = BinaryOperator::PGLikeMatch;
            any(take(expr), &if *negated { opposite(&like) } else { like }, take(pattern))?
        }
        Expr::ILike { any: true, negated, expr, pattern, escape_char: None } => {
            let like = BinaryOperator::PGILikeMatch;
            any(take(expr), &if *negated { opposite(&like) } else { like }, take(pattern))?
        }
        Expr::CompoundFieldAccess { access_chain, .. } => {
            for access in access_chain {
                if let AccessExpr::Subscript(Subscript::Slice {
                    lower_bound, upper_bound, ..
                }) = access
                {
                    lower_bound.get_or_insert(number(1));
                    upper_bound.get_or_insert(number(i32::MAX));
                }
            }
            return ControlFlow::Continue(());
        }
        Expr::Collate { expr, collation } => match collation.to_string().trim_matches('"') {
            "C" | "POSIX" | "ucs_basic" | "default" => take(expr),
            _ => {
                return refuse(
                    "a collation",
                    "text sorts by code point; to ignore case, use `lower(x)`",
                );
            }
        },
        Expr::Function(Function {
            over:
                Some(
                    WindowType::NamedWindow(name)
                    | WindowType::WindowSpec(WindowSpec { window_name: Some(name), .. }),
                ),
            ..
        }) => {
            return refuse(
                &format!("the window `{name}`, as it is used here,"),
                "define it in `window`, or write it out in `over (…)`",
            );
        }
        Expr::Function(Function { args: FunctionArguments::Subquery(_), .. }) => {
            return refuse("`array(select …)`", "write `(select array_agg(x order by …) from …)`");
        }
        _ => return function(expr),
    };
    ControlFlow::Continue(())
}

fn function(expr: &mut Expr) -> ControlFlow<Error> {
    let Some((name, arguments)) = as_call(expr) else { return ControlFlow::Continue(()) };
    if name == "make_interval" {
        *expr = call(&name, interval_parts(arguments)?);
    } else if name == "unnest"
        || name.starts_with("array_") && name != "array_agg"
        || name.starts_with("list_")
    {
        // Within these, `generate_series` has always been a list.
        plain_arguments(arguments).for_each(series_as_list);
        if name == "unnest" {
            plain_arguments(arguments).for_each(as_array);
        }
    } else if let Some([(function, _)]) = rows_of(&name).as_deref() {
        *expr = call("unnest", [call(function, plain_arguments(arguments).map(take))]);
    }
    ControlFlow::Continue(())
}

fn series_as_list(expr: &mut Expr) {
    let unnested = as_call(expr).filter(|(name, _)| name == "unnest");
    let series = unnested.and_then(|(_, arguments)| {
        let inner = plain_arguments(arguments).next()?;
        as_call(inner).is_some_and(|(name, _)| name == "generate_series").then(|| take(inner))
    });
    if let Some(series) = series {
        *expr = series;
    }
}

/// Has the planner take an expression for an array, though it be stored as text.
pub(super) fn as_array(expr: &mut Expr) {
    *expr = call(Form::Elements.name(), [take(expr)]);
}

/// Names a selected function that gives rows, as Postgres does.
pub(super) fn name_rows(item: &mut SelectItem) {
    if let SelectItem::UnnamedExpr(expr) = item
        && let Some((name, _)) = as_call(expr).filter(|(name, _)| rows_of(name).is_some())
    {
        *item = SelectItem::ExprWithAlias { expr: take(expr), alias: Ident::new(name) };
    }
}

fn is_long(digits: &str) -> bool {
    let (mantissa, exponent) = digits.split_once(['e', 'E']).unwrap_or((digits, "0"));
    let exponent = exponent.trim_start_matches(['+', '-']).parse().unwrap_or(usize::MAX);
    mantissa.len().saturating_add(exponent) > LITERAL_DIGITS
}

fn is_number(expr: &Expr) -> bool {
    matches!(expr, Expr::Value(it) if matches!(it.value, Value::Number(..)))
}

/// The text of an interval that DataFusion wouldn't read as Postgres does.
fn interval(written: &Interval) -> ControlFlow<Error, Option<String>> {
    use DateTimeField::{Day, Hour, Month, Second, Year};
    let Expr::Value(value) = &*written.value else { return ControlFlow::Continue(None) };
    let value = value.value.clone().into_string().unwrap_or_else(|| value.to_string());
    let text = match (&written.leading_field, &written.last_field) {
        (None, _) | (Some(Year), Some(Month)) | (Some(Day | Hour), Some(Second)) => value,
        (Some(unit), None) if value.trim().parse::<i64>().is_ok() || *unit == Second => {
            format!("{value} {unit}")
        }
        _ => {
            return refuse(
                "this interval's qualifier",
                "write the units within the quotes, as in `interval '1.5 days'`",
            );
        }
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
    let agree = arrow.is_ok_and(|it| ours == Some(ScalarValue::IntervalMonthDayNano(Some(it))));
    ControlFlow::Continue((!agree || written.last_field.is_some()).then_some(text))
}

/// All the arguments of `make_interval`, which may be named or left out.
fn interval_parts(given: &mut [FunctionArg]) -> ControlFlow<Error, Vec<Expr>> {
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

/// The parts of a row such as `(a, b)`.
fn parts(expr: &mut Expr) -> Option<Vec<Expr>> {
    if let Expr::Tuple(parts) = expr {
        return Some(parts.clone());
    }
    let (_, arguments) = as_call(expr).filter(|(name, _)| name == "struct" || name == "row")?;
    Some(plain_arguments(arguments).map(|it| it.clone()).collect())
}

fn opposite(operator: &BinaryOperator) -> BinaryOperator {
    use BinaryOperator::*;
    let pairs = [
        (Eq, NotEq),
        (Lt, GtEq),
        (Gt, LtEq),
        (PGRegexMatch, PGRegexNotMatch),
        (PGRegexIMatch, PGRegexNotIMatch),
        (PGLikeMatch, PGNotLikeMatch),
        (PGILikeMatch, PGNotILikeMatch),
    ];
    let mut both_ways = pairs.into_iter().flat_map(|(a, b)| [(a.clone(), b.clone()), (b, a)]);
    both_ways.find(|(it, _)| it == operator).map_or(operator.clone(), |(_, opposite)| opposite)
}

fn any(value: Expr, operator: &BinaryOperator, mut array: Expr) -> ControlFlow<Error, Expr> {
    use BinaryOperator::{Eq, Gt, GtEq, Lt, LtEq, NotEq, Or};
    while let Expr::Nested(inner) = array {
        array = *inner;
    }
    ControlFlow::Continue(match (operator, as_call(&mut array)) {
        (Eq | NotEq | Lt | LtEq | Gt | GtEq, _) => {
            call(Form::Any.name(), [text(operator), value, array])
        }
        (_, Some((name, patterns))) if name == "make_array" => plain_arguments(patterns)
            .map(|pattern| binary(value.clone(), operator.clone(), take(pattern)))
            .tree_reduce(|a, b| binary(a, Or, b))
            .unwrap_or(Expr::value(Value::Boolean(false))),
        _ => {
            return refuse(
                "matching the patterns of a computed array",
                "write them as `array['a%', 'b%']`",
            );
        }
    })
}

/// `exists` for the rows of a subquery of which `test` holds, given their comparison with a row.
fn exists(row: Vec<Expr>, subquery: &Query, test: fn(Expr) -> Expr) -> ControlFlow<Error, Expr> {
    let names = (0..row.len()).map(|place| Ident::new(format!("__part_{place}"))).collect_vec();
    let equal = row
        .into_iter()
        .zip(&names)
        .map(|(part, name)| binary(part, BinaryOperator::Eq, Expr::Identifier(name.clone())));
    let equal = equal.reduce(|a, b| binary(a, BinaryOperator::And, b));
    if let Ok(Expr::Exists { subquery: mut query, negated }) =
        parse_expression("exists (select 1 from (select 1) __rows)")
        && let SetExpr::Select(select) = &mut *query.body
        && let [from] = &mut select.from[..]
        && let TableFactor::Derived { subquery: rows, alias: Some(alias), .. } = &mut from.relation
    {
        **rows = subquery.clone();
        alias.columns =
            names.into_iter().map(|name| TableAliasColumnDef { name, data_type: None }).collect();
        select.selection = equal.map(test);
        return ControlFlow::Continue(Expr::Exists { subquery: query, negated });
    }
    ControlFlow::Break(Error::bug("a subquery for a row can't be built"))
}

/// `(a, b) in (select …)`, which is NULL if no row is equal and one may be.
fn row_among(row: Vec<Expr>, subquery: &Query) -> ControlFlow<Error, Expr> {
    let unknown =
        exists(row.clone(), subquery, |equal| Expr::IsNull(Expr::Nested(equal.into()).into()))?;
    let conditions = vec![
        CaseWhen {
            condition: exists(row, subquery, |equal| equal)?,
            result: Expr::value(Value::Boolean(true)),
        },
        CaseWhen { condition: not(unknown), result: Expr::value(Value::Boolean(false)) },
    ];
    let (case_token, end_token) = (AttachedToken::empty(), AttachedToken::empty());
    ControlFlow::Continue(Expr::Case {
        case_token,
        end_token,
        operand: None,
        conditions,
        else_result: None,
    })
}

/// A filter takes NULL for false, so there a row's `in` is a plain `exists`, which is one join.
pub(super) fn filter_by_rows(condition: &mut Expr) {
    let mut conjuncts = vec![condition];
    while let Some(conjunct) = conjuncts.pop() {
        if let Expr::InSubquery { expr, subquery, negated: false } = conjunct
            && let Some(ControlFlow::Continue(found)) =
                parts(expr).map(|row| exists(row, subquery, |equal| equal))
        {
            *conjunct = found;
        } else if let Expr::BinaryOp { left, op: BinaryOperator::And, right } = conjunct {
            conjuncts.extend([&mut **left, &mut **right]);
        }
    }
}

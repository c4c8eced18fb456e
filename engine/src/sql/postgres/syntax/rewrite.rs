//! Writes the expressions that DataFusion would refuse or misread in a form that it passes on.

use std::{mem, ops::ControlFlow};

use datafusion::sql::sqlparser::ast::{
    AccessExpr, BinaryOperator, DataType, ExactNumberInfo, Expr, Function, FunctionArguments,
    Ident, SelectItem, Subscript, UnaryOperator, Value, ValueWithSpan, WindowSpec, WindowType,
};
use itertools::Itertools;
use tablecast_core::Error;

use super::{
    amend::refuse,
    build::{as_call, binary, call, cast, has_named, not, number, plain_arguments, take, text},
    intervals,
    pending::Form,
    rows::{parts, row_among},
    tables::{named_argument, rows_of},
};

/// DataFusion reads a number with fewer digits and a smaller exponent than this.
const LITERAL_DIGITS: usize = 36;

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
        Expr::Interval(written) => match intervals::misread_text(written)? {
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
        Expr::BinaryOp { left, op: BinaryOperator::BitwiseXor, right }
            if is_other_operation(left) || is_other_operation(right) =>
        {
            call(Form::ExclusiveOr.name(), [take(expr)])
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
        *expr = call(&name, intervals::all_parts(arguments)?);
    } else if name == "gen_random_uuid" && arguments.is_empty() {
        *expr = cast(call("uuid", []), DataType::Uuid);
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
        if has_named(arguments) {
            return ControlFlow::Break(named_argument());
        }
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

/// Whether an operand of `^` has another operator, and no parentheses around that.
fn is_other_operation(operand: &Expr) -> bool {
    matches!(operand, Expr::BinaryOp { op, .. } if *op != BinaryOperator::BitwiseXor)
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

//! Arithmetic, and the other operators that aren't comparisons.

use datafusion::{
    arrow::{array::new_empty_array, datatypes::DataType},
    error::Result,
    logical_expr::{Expr, Like, Operator, binary_expr},
};
use itertools::Itertools;
use tablecast_core::Error;

use super::{
    Findings,
    coerce::{coerce, convert, digits, invoke},
    overloads::{call, resolve, unsuited},
    shape::{Grain, Value},
    unify::common,
    zones,
};
use crate::sql::{
    external,
    postgres::{
        runtime::{Arithmetic, Operation},
        types::{Kind, Type},
    },
};

/// `None` if Postgres has no such operator for these types.
pub(super) fn binary(
    findings: &Findings,
    left: Value,
    symbol: &str,
    right: Value,
) -> Result<Option<Value>> {
    let (left, right) = match (left.kind().clone(), right.kind().clone()) {
        (Kind::Unknown, Kind::Unknown) if left.ty().carrier.is_null() && symbol != "||" => {
            (left, right)
        }
        (Kind::Unknown, kind) if takes_two(symbol, &kind) => {
            (coerce(findings, left, &kind)?, right)
        }
        (kind, Kind::Unknown) if takes_two(symbol, &kind) => {
            (left, coerce(findings, right, &kind)?)
        }
        _ => (left, right),
    };
    let are_integers = left.kind().is_integer() && right.kind().is_integer();
    Ok(Some(match (symbol, Arithmetic::of(symbol)) {
        (_, Some(operator)) if left.kind().is_number() && right.kind().is_number() => {
            arithmetic(findings, left, operator, right)?
        }
        ("+" | "-", _) => return shift_time(findings, left, symbol, right),
        ("||", _) => return concatenate(findings, left, right),
        ("&" | "|" | "#" | "^", _) if are_integers => bitwise(findings, left, symbol, right)?,
        ("<<" | ">>", _) if are_integers => {
            let kind = left.kind().clone();
            let name =
                if kind == Kind::BigInt { symbol.into() } else { format!("{symbol} {kind}") };
            call(findings, &name, vec![left, right])?.with_kind(kind)
        }
        ("~" | "~*", _) => call(findings, symbol, vec![padded(left), right])?,
        ("~~" | "~~*", _) => like(findings, left, right, symbol == "~~*", None)?,
        ("!~" | "!~*" | "!~~" | "!~~*", _) => {
            let matches = binary(findings, left, &symbol[1..], right)?;
            return Ok(matches.map(|it| Value::new(!it.expr, Kind::Boolean)));
        }
        ("^@", _) => call(findings, "starts_with", vec![left, right])?,
        _ => return Ok(resolve(findings, symbol, &[left, right])?.map(|it| it.finish())),
    }))
}

/// Whether an operator takes two of this kind, in which case a quoted literal is of it too.
fn takes_two(symbol: &str, kind: &Kind) -> bool {
    use Kind::{Array, Date, Instant, Interval, Jsonb, Time, Timestamp};
    match kind {
        Date | Time | Timestamp | Instant => symbol == "-",
        Interval => matches!(symbol, "+" | "-"),
        Jsonb => symbol == "||",
        Array(_) => false,
        _ => kind.is_number() && symbol != "||",
    }
}

pub(super) fn arithmetic(
    findings: &Findings,
    left: Value,
    operator: Arithmetic,
    right: Value,
) -> Result<Value> {
    let (ours, theirs) = (left.shape.grain, right.shape.grain);
    let grain = match operator {
        Arithmetic::Multiply => ours.times(theirs),
        Arithmetic::Divide => ours.over(theirs),
        _ => ours.finest(theirs),
    };
    let Some(ty) = common(left.ty(), right.ty()) else {
        return Err(external(unsuited(operator.symbol(), &[left, right])));
    };
    if ty.kind.is_integer() {
        let operands =
            [left, right].into_iter().map(|it| convert(findings, it, &ty)).try_collect()?;
        return Ok(invoke(Operation::Exact(operator), operands, ty));
    }
    // Postgres has no remainder of floats, and no operator between a `real` and an exact number.
    let kind = match ty.kind {
        Kind::Real if left.kind() != right.kind() => Kind::Double,
        kind => kind,
    };
    let (left, right) = (coerce(findings, left, &kind)?, coerce(findings, right, &kind)?);
    if kind.is_float() {
        let grain = if grain == Grain::WHOLE { grain } else { Grain::Unbounded };
        return Ok(match operator {
            Arithmetic::Remainder => Value::new(left.expr % right.expr, kind),
            _ => call(findings, operator.symbol(), vec![left, right])?.with_grain(grain),
        });
    }
    let empty = |it: &Value| new_empty_array(&it.ty().carrier);
    let result = match operator {
        Arithmetic::Divide if findings.may_pad() => call(findings, "quotient", vec![left, right])?,
        Arithmetic::Divide => call(findings, "/", vec![left, right])?,
        _ if digits(&left).and(digits(&right)).is_some()
            && let Ok(decimals) = operator.apply(&empty(&left), &empty(&right)) =>
        {
            let ty = Kind::Numeric.carried_by(decimals.data_type().clone());
            invoke(Operation::Exact(operator), vec![left, right], ty)
        }
        _ => call(findings, operator.symbol(), vec![left, right])?,
    };
    Ok(result.with_grain(grain))
}

pub(super) fn negate(findings: &Findings, value: Value) -> Result<Value> {
    let grain = value.shape.grain;
    let negated = match value.ty().clone() {
        Type { kind, carrier } if carrier.is_signed_integer() || digits(&value).is_some() => {
            let kind = if carrier.is_unsigned_integer() { Kind::Numeric } else { kind };
            let value = coerce(findings, value, &kind)?;
            let zero = convert(findings, Value::literal(0_i64), value.ty())?;
            arithmetic(findings, zero, Arithmetic::Subtract, value)?
        }
        _ => call(findings, "-", vec![value])?,
    };
    Ok(negated.with_grain(grain))
}

fn shift_time(
    findings: &Findings,
    left: Value,
    symbol: &str,
    right: Value,
) -> Result<Option<Value>> {
    let is_in_days = |it: &Value| it.shape.grain == Grain::Days && *it.kind() != Kind::Unknown;
    let keeps_days = is_in_days(&left) && is_in_days(&right);
    let operands = vec![left, right];
    let Some(plain) = resolve(findings, symbol, &operands)? else { return Ok(None) };
    let result = match operands.iter().all(|it| *it.kind() == Kind::Instant)
        || operands.iter().all(|it| it.shape.zone.is_none())
    {
        true => plain.finish(),
        false => zones::locally(findings, operands, |local| call(findings, symbol, local))?,
    };
    let keeps_days = keeps_days && !result.kind().is_number();
    Ok(Some(if keeps_days { result.with_grain(Grain::Days) } else { result }))
}

fn concatenate(findings: &Findings, left: Value, right: Value) -> Result<Option<Value>> {
    use Kind::{Array, Bytes, Json, Jsonb, Text, Unknown};
    let operands = match (left.kind(), right.kind()) {
        (Array(_), _)
        | (_, Array(_))
        | (Json | Jsonb, Json | Jsonb)
        | (Bytes, Bytes | Unknown)
        | (Unknown, Bytes) => vec![left, right],
        _ => {
            let text = |it| coerce(findings, zones::local(findings, it)?, &Text);
            vec![text(left)?, text(right)?]
        }
    };
    Ok(resolve(findings, "||", &operands)?.map(|it| it.finish()))
}

fn bitwise(findings: &Findings, left: Value, symbol: &str, right: Value) -> Result<Value> {
    let operator = match symbol {
        "&" => Operator::BitwiseAnd,
        "|" => Operator::BitwiseOr,
        _ => Operator::BitwiseXor,
    };
    if symbol == "^" {
        findings.notices.say("`^` is an exclusive or here; for a power, write `power(a, b)`");
    }
    let ty = common(left.ty(), right.ty()).filter(|it| it.kind.is_integer());
    let ty = ty.unwrap_or(Kind::BigInt.carried_by(DataType::UInt64));
    let (left, right) = (convert(findings, left, &ty)?, convert(findings, right, &ty)?);
    // DataFusion makes `a # a` a zero, even where `a` is NULL.
    if operator == Operator::BitwiseXor && ty.carrier != DataType::UInt64 {
        return convert(findings, call(findings, "#", vec![left, right])?, &ty);
    }
    Ok(Value::new(binary_expr(left.expr, operator, right.expr), ty))
}

/// A `char(n)` as text with its trailing spaces, which is how a pattern sees it.
pub(super) fn padded(value: Value) -> Value {
    if *value.kind() == Kind::Char { value.with_kind(Kind::Text) } else { value }
}

pub(super) fn like(
    findings: &Findings,
    text: Value,
    pattern: Value,
    ignoring_case: bool,
    escape: Option<char>,
) -> Result<Value> {
    let text = padded(text);
    // Arrow's is quicker, and agrees where nothing is escaped.
    if *text.kind() == Kind::Text
        && (ignoring_case, escape) == (false, None)
        && pattern.text().is_some_and(|it| !it.contains('\\') && it.contains(|it| it != '%'))
    {
        let like = Like::new(false, text.expr.into(), pattern.expr.into(), None, false);
        return Ok(Value::new(Expr::Like(like), Kind::Boolean));
    }
    matches(findings, if ignoring_case { "ilike" } else { "like" }, text, pattern, escape)
}

pub(super) fn matches(
    findings: &Findings,
    syntax: &str,
    text: Value,
    pattern: Value,
    escape: Option<char>,
) -> Result<Value> {
    let arguments = [padded(text), pattern, Value::literal(escape.unwrap_or('\\').to_string())];
    let resolved = resolve(findings, syntax, &arguments)?.ok_or_else(|| {
        let error = Error::config(format!("`{syntax}` doesn't take {}", arguments[0].kind()));
        external(error.hint("cast it with `::text`"))
    })?;
    Ok(resolved.finish())
}

//! Comparisons, which go by the values' keys.

use datafusion::{
    arrow::datatypes::DataType,
    error::Result,
    logical_expr::{Expr, Operator, binary_expr},
};
use itertools::Itertools;
use tablecast_core::Error;

use super::{
    Findings,
    coerce::{coerce, convert, invoke},
    shape::Value,
    unify::{as_chars, common_of, mismatch, settle_literals},
    zones,
};
use crate::sql::{
    external,
    postgres::{
        functions::key_type,
        runtime::Operation,
        types::{Kind, Type},
    },
};

/// What is asked of values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    Equality,
    Order,
}

impl Need {
    pub fn of(operator: Operator) -> Self {
        match operator {
            Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq => Self::Order,
            _ => Self::Equality,
        }
    }
}

/// The Postgres types that we keep as text, and that print equal values alike.
const ONE_SPELLING: [&str; 14] = [
    "bit",
    "cidr",
    "daterange",
    "inet",
    "int4range",
    "int8range",
    "ltree",
    "macaddr",
    "macaddr8",
    "money",
    "oid",
    "text",
    "tsrange",
    "tstzrange",
];

fn require_comparable(ty: &Type, need: Need) -> Result<()> {
    match &ty.kind {
        Kind::Array(element) => require_comparable(element, need),
        Kind::Opaque(name) => {
            let word = name.as_deref().and_then(|it| it.split(['(', ' ']).next());
            if need == Need::Equality && word.is_none_or(|it| ONE_SPELLING.contains(&it)) {
                return Ok(());
            }
            let what = if need == Need::Order { "the order of" } else { "equality between" };
            Err(external(
                Error::config(format!("only its source knows {what} values of {}", ty.kind))
                    .hint("to go by their text, cast them with `::text`"),
            ))
        }
        _ => Ok(()),
    }
}

/// Whether Arrow would compare values of this type wrongly.
pub(super) fn needs_key(ty: &Type) -> Result<bool> {
    Ok(key_type(ty).map_err(external)?.is_some())
}

/// What stands for a value in a comparison, a sort, a group or a join.
pub(super) fn key(value: Value, need: Need) -> Result<Expr> {
    require_comparable(value.ty(), need)?;
    Ok(match key_type(value.ty()).map_err(external)? {
        Some(carrier) => invoke(Operation::Key, vec![value], Type::of_arrow(&carrier)).expr,
        None => value.expr,
    })
}

/// Has an aggregate, `min` or `max`, choose among a value's rows.
pub(super) fn extreme(value: Value, choose: impl FnOnce(Expr) -> Result<Expr>) -> Result<Value> {
    require_comparable(value.ty(), Need::Order)?;
    if !needs_key(value.ty())? {
        return Ok(value.with_expr(choose(value.expr.clone())?));
    }
    let tag = if value.kind().is_float() { Kind::BigInt } else { Kind::Bytes };
    let tags = invoke(Operation::Tag, vec![value.clone()], tag.clone()).expr;
    let chosen = Value::new(choose(tags)?, tag);
    Ok(value.with_expr(invoke(Operation::Untag, vec![chosen], value.ty().clone()).expr))
}

/// `least` or `greatest`, of one or more values of one type.
pub(super) fn pick(operation: Operation, values: Vec<Value>) -> Result<Value> {
    let first = values[0].clone();
    require_comparable(first.ty(), Need::Order)?;
    Ok(first.with_expr(invoke(operation, values, first.ty().clone()).expr))
}

/// The keys of values that are to be compared with each other.
pub(super) fn keys(findings: &Findings, values: Vec<Value>, need: Need) -> Result<Vec<Expr>> {
    let are_chars = values.iter().any(|it| *it.kind() == Kind::Char)
        && values.iter().all(|it| *it.kind() != Kind::Text || it.shape.is_varchar);
    let values = if are_chars { as_chars(values) } else { values };
    let mut values = settle_literals(findings, zones::comparable(findings, values)?)?;
    if values.len() == 2 && values.iter().filter(|it| *it.kind() == Kind::Real).count() == 1 {
        // Postgres has no operator between a `real` and an exact number, so both become doubles.
        let widen = |it: Value| {
            if it.kind().is_number() { coerce(findings, it, &Kind::Double) } else { Ok(it) }
        };
        values = values.into_iter().map(widen).try_collect()?;
    }
    let shared = |values: &[Value]| common_of(values.iter().map(|it| it.ty().clone()));
    if shared(&values).is_none() {
        values = beside_text(findings, values, need)?;
    }
    let ty = shared(&values).ok_or_else(|| external(mismatch(&values, "compared")))?;
    let column = values.iter().filter(|it| !it.is_constant()).map(Value::ty).all_equal_value().ok();
    let holds_all = |column: &&Type| values.iter().all(|it| holds(findings, column, it, &ty));
    let ty = column.filter(holds_all).unwrap_or(&ty).clone();
    values.into_iter().map(|it| key(convert(findings, it, &ty)?, need)).try_collect()
}

/// Whether a column's type holds a constant exactly, so that the column needs no cast.
fn holds(findings: &Findings, column: &Type, value: &Value, shared: &Type) -> bool {
    let there_and_back = || -> Result<bool> {
        let back = convert(findings, convert(findings, value.clone(), column)?, shared)?;
        let direct = convert(findings, value.clone(), shared)?;
        Ok(back.is_constant() && key(back, Need::Equality)? == key(direct, Need::Equality)?)
    };
    // A cast to a float or from `char` is not one to one, so it can't be moved to the other side.
    let is_exact = shared.kind.is_exact()
        || matches!(shared.kind, Kind::Time | Kind::Timestamp | Kind::Instant);
    is_exact && (!value.is_constant() || there_and_back().unwrap_or(false))
}

/// Postgres won't compare text with anything else. We read the text as the other's type, unless
/// the other is only text with a rule.
fn beside_text(findings: &Findings, values: Vec<Value>, need: Need) -> Result<Vec<Value>> {
    let is_text = |it: &Value| matches!(it.kind(), Kind::Text | Kind::Char | Kind::Opaque(None));
    let Some(other) = values.iter().find(|it| !is_text(it) && *it.kind() != Kind::Unknown) else {
        require_comparable(&Kind::Opaque(None).into(), need)?;
        return values.into_iter().map(|it| coerce(findings, it, &Kind::Text)).try_collect();
    };
    let kind = match other.kind() {
        Kind::Opaque(_) => {
            let error =
                Error::config(format!("only its source can read a text as {}", other.kind()));
            return Err(external(error.hint("to compare the texts, cast it with `::text`")));
        }
        Kind::Enum(_) if need == Need::Equality => Kind::Text,
        kind if kind.is_integer() => Kind::Numeric,
        kind => kind.clone(),
    };
    let read = |value: Value| match value.kind() {
        // A text that is no uuid equals none, and a uuid sorts as its text.
        Kind::Text if kind == Kind::Uuid => {
            let uuid = invoke(Operation::TryCast, vec![value.clone()], Kind::Uuid).expr;
            let either = datafusion::functions::core::coalesce().call(vec![uuid, value.expr]);
            Ok(Value::new(either, Kind::Uuid))
        }
        Kind::Enum(_) if kind == Kind::Text => coerce(findings, value, &kind),
        _ if is_text(&value) => coerce(findings, value, &kind),
        _ => Ok(value),
    };
    values.into_iter().map(read).try_collect()
}

pub(super) fn pair(
    findings: &Findings,
    left: Value,
    right: Value,
    need: Need,
) -> Result<(Expr, Expr)> {
    let pair = keys(findings, vec![left, right], need)?.into_iter().collect_tuple();
    pair.ok_or_else(|| external(Error::bug("a comparison lost a side")))
}

pub(super) fn compare(
    findings: &Findings,
    left: Value,
    operator: Operator,
    right: Value,
) -> Result<Expr> {
    if left.parts.is_empty() || right.parts.is_empty() {
        if left.ty().carrier == DataType::Null && right.ty().carrier == DataType::Null {
            return compare(findings, coerce(findings, left, &Kind::Text)?, operator, right);
        }
        let (left, right) = pair(findings, left, right, Need::of(operator))?;
        return Ok(binary_expr(left, operator, right));
    }
    if left.parts.len() != right.parts.len() {
        return Err(external(Error::config("rows of different lengths can't be compared")));
    }
    // `(a, b) < (c, d)` is `a < c or a = c and b < d`.
    let mut later: Option<Expr> = None;
    for (ours, theirs) in left.parts.into_iter().zip(right.parts).rev() {
        let here = |operator| compare(findings, ours.clone(), operator, theirs.clone());
        later = Some(match (later, operator) {
            (None, _) => here(operator)?,
            (Some(later), Operator::Eq | Operator::IsNotDistinctFrom) => here(operator)?.and(later),
            (Some(later), Operator::Lt | Operator::LtEq) => {
                here(Operator::Lt)?.or(here(Operator::Eq)?.and(later))
            }
            (Some(later), Operator::Gt | Operator::GtEq) => {
                here(Operator::Gt)?.or(here(Operator::Eq)?.and(later))
            }
            (Some(later), _) => here(operator)?.or(later),
        });
    }
    Ok(later.unwrap_or_default())
}

pub(super) fn in_list(findings: &Findings, value: Value, list: Vec<Value>) -> Result<Expr> {
    let is_plain = |it: &Value| it.expr.as_literal().is_some_and(|it| !it.is_null());
    let is_padded =
        *value.kind() == Kind::Char && list.iter().filter(|it| it.is_constant()).count() > 1;
    // Postgres gives the constants one type, and compares with anything else by itself. DataFusion
    // misreads a list that has a NULL.
    let (constants, others): (Vec<_>, Vec<_>) =
        list.into_iter().partition(|it| is_plain(it) && value.parts.is_empty());
    let mut tests = Vec::new();
    let constants = if is_padded { as_chars(constants) } else { constants };
    let constants = as_doubles_if_real(findings, &value, constants)?;
    if !constants.is_empty() {
        let all = std::iter::once(value.clone()).chain(constants).collect();
        let mut keys = keys(findings, all, Need::Equality)?;
        tests.push(keys.remove(0).in_list(keys, false));
    }
    for other in others {
        tests.push(compare(findings, value.clone(), Operator::Eq, other)?);
    }
    Ok(tests.into_iter().tree_reduce(Expr::or).unwrap_or(Expr::Literal(false.into(), None)))
}

/// Constants that share the type `real` meet an exact number as doubles.
fn as_doubles_if_real(
    findings: &Findings,
    value: &Value,
    constants: Vec<Value>,
) -> Result<Vec<Value>> {
    let has = |kind: Kind| constants.iter().any(|it| *it.kind() == kind);
    if value.kind().is_float() || !has(Kind::Real) || has(Kind::Double) {
        return Ok(constants);
    }
    let double = |it| coerce(findings, coerce(findings, it, &Kind::Real)?, &Kind::Double);
    constants.into_iter().map(double).collect()
}

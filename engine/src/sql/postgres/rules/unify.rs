//! Brings several values to one type that holds them all.

use datafusion::{
    arrow::datatypes::DataType,
    error::Result,
    logical_expr::{self, type_coercion::binary::binary_numeric_coercion},
};
use itertools::Itertools;
use tablecast_core::Error;

use super::{
    Findings,
    coerce::{coerce, convert, decimal, deliver, digits, is_implicit, type_digits},
    shape::{Grain, Value},
};
use crate::sql::{
    external,
    postgres::{
        functions::can_cast,
        types::{Kind, Type},
    },
};

/// The type that holds the values of both, as for the branches of a `case`.
pub(super) fn common(ours: &Type, theirs: &Type) -> Option<Type> {
    let kind = match (&ours.kind, &theirs.kind) {
        _ if ours == theirs => return Some(ours.clone()),
        (Kind::Array(ours), Kind::Array(theirs)) => {
            return Some(Kind::array_of(common(ours, theirs)?).into());
        }
        (Kind::Unknown, Kind::Unknown) => Kind::Text,
        (from, to) | (to, from) if is_implicit(from, to) => to.clone(),
        _ => return None,
    };
    let carrier = match (type_digits(ours), type_digits(theirs)) {
        _ if ours.carrier.is_null() => Some(theirs.carrier.clone()),
        _ if theirs.carrier.is_null() => Some(ours.carrier.clone()),
        (Some(_), Some(_))
            if let Some(wider) = binary_numeric_coercion(&ours.carrier, &theirs.carrier)
                && wider.is_integer() =>
        {
            Some(wider)
        }
        (Some(a), Some(b)) => {
            let carrier = decimal((a.0.max(b.0), a.1.max(b.1))).unwrap_or(DataType::Utf8);
            return Some(Kind::Numeric.carried_by(carrier));
        }
        _ if kind == Kind::Instant && ours.carrier == theirs.carrier => Some(ours.carrier.clone()),
        _ => None,
    };
    Some(match carrier {
        Some(carrier) => kind.carried_by(carrier),
        None => kind.into(),
    })
}

/// The same for any number of types but none.
pub(super) fn common_of(mut types: impl Iterator<Item = Type>) -> Option<Type> {
    let first = types.next()?;
    types.try_fold(first, |a, b| common(&a, &b))
}

/// Reads the quoted literals among some values as the kind that the others have.
pub(super) fn settle_literals(findings: &Findings, values: Vec<Value>) -> Result<Vec<Value>> {
    let known = values.iter().map(Value::ty).filter(|it| it.kind != Kind::Unknown).cloned();
    let Some(shared) = common_of(known) else {
        return Ok(values);
    };
    let settle = |value: Value| match (value.ty(), &shared.kind) {
        (Type { kind: Kind::Unknown, carrier: DataType::Utf8 }, kind) => {
            let kind = match kind {
                Kind::Array(element) => Kind::array_of(element.kind.clone()),
                Kind::Opaque(_) => Kind::Text,
                other => other.clone(),
            };
            // A filler such as 'n/a' has always been allowed beside these, and makes them text.
            let is_text = matches!(kind, Kind::Enum(_) | Kind::Uuid | Kind::Json | Kind::Jsonb);
            coerce(findings, value.clone(), &kind)
                .or_else(|error| if is_text { Ok(value.with_kind(Kind::Text)) } else { Err(error) })
        }
        _ => Ok(value),
    };
    values.into_iter().map(settle).try_collect()
}

pub(super) fn as_chars(values: Vec<Value>) -> Vec<Value> {
    let padded = |it: Value| if *it.kind() == Kind::Text { it.with_kind(Kind::Char) } else { it };
    values.into_iter().map(padded).collect()
}

/// Brings values to the one type and grain that hold them all, if there is one.
pub(super) fn unify(findings: &Findings, values: Vec<Value>) -> Result<Option<Vec<Value>>> {
    // Among `text`, `varchar` and `char(n)`, the first decides.
    let first = values.iter().find(|it| *it.kind() != Kind::Unknown);
    let is_varchar = first.is_some_and(|it| it.shape.is_varchar);
    let is_char = first.is_some_and(|it| *it.kind() == Kind::Char);
    let values = settle_literals(findings, if is_char { as_chars(values) } else { values })?;
    let has_decimals = values.iter().any(|it| *it.kind() == Kind::Numeric);
    let types = values.iter().map(|it| match digits(it).and_then(decimal) {
        Some(carrier) if has_decimals => Kind::Numeric.carried_by(carrier),
        _ => it.ty().clone(),
    });
    let Some(mut ty) = common_of(types) else {
        return Ok(None);
    };
    if ty.kind == Kind::Unknown && ty.carrier == DataType::Utf8 {
        ty.kind = Kind::Text;
    }
    let scale = |ty: &Type| type_digits(ty.element().unwrap_or(ty)).map(|it| it.1);
    if scale(&ty).is_some()
        && !values.iter().filter_map(|it| scale(it.ty())).all_equal()
        && !findings.may_pad()
    {
        ty = ty.element().map_or(Kind::Numeric, |_| Kind::array_of(Kind::Numeric)).into();
    }
    let mut zone = values.iter().filter(|it| !it.is_constant()).map(|it| it.shape.zone.clone());
    let zone = zone.all_equal_value().ok().flatten();
    let mut values: Vec<_> =
        values.into_iter().map(|it| convert(findings, it, &ty)).try_collect()?;
    let grain = values.iter().map(|it| it.shape.grain).reduce(Grain::finest);
    for Value { shape, .. } in &mut values {
        (shape.grain, shape.zone) = (grain.unwrap_or(shape.grain), zone.clone());
        shape.is_varchar = is_varchar;
    }
    Ok(Some(values))
}

/// As [`unify`], and values of kinds that Postgres wouldn't mix take the type that DataFusion gives.
pub(super) fn unify_or(
    findings: &Findings,
    values: Vec<Value>,
    customary: Option<&DataType>,
) -> Result<Vec<Value>> {
    if let Some(unified) = unify(findings, values.clone())? {
        return Ok(unified);
    }
    let Some(customary) = customary else { return Err(external(mismatch(&values, "mixed"))) };
    let to = Type::of_arrow(customary);
    let one = |value: Value| match can_cast(value.ty(), &to) {
        // A decimal would round the text's digits.
        true if to.kind == Kind::Numeric => convert(findings, value, &Kind::Numeric.into()),
        true => convert(findings, value, &to),
        false => {
            let expr = logical_expr::cast(deliver(findings, value)?.expr, customary.clone());
            Ok(Value::adopted(expr, customary))
        }
    };
    let values: Vec<_> = values.into_iter().map(one).try_collect()?;
    let grain = values.iter().map(|it| it.shape.grain).fold(Grain::Days, Grain::finest);
    Ok(values.into_iter().map(|it| it.with_grain(grain)).collect())
}

pub(super) fn mismatch(values: &[Value], how: &str) -> Error {
    let kinds = values.iter().map(Value::kind).filter(|it| **it != Kind::Unknown);
    let kinds = kinds.map(Kind::to_string).unique().join(" and ");
    Error::config(format!("values of {kinds} can't be {how}")).hint("cast them to one type")
}

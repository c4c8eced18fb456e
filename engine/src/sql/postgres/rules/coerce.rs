//! Brings values to another type.

use datafusion::{
    arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, TimeUnit},
    common::ScalarValue,
    error::Result,
    logical_expr::{self, Expr, ScalarUDF},
};
use tablecast_core::Error;

use super::{
    Findings,
    shape::{Grain, Shape, Value},
};
use crate::sql::{
    external,
    postgres::{
        functions::can_cast,
        runtime::{Kernel, Operation},
        types::{Kind, Type},
    },
};

/// A float holds every whole number of so many digits.
const FLOAT_DIGITS: u8 = 15;

/// Calls a kernel. With constant arguments it runs now, unless it fails: it might never be reached.
pub(super) fn invoke(
    operation: Operation,
    arguments: Vec<Value>,
    result: impl Into<Type>,
) -> Value {
    let (exprs, arguments): (Vec<_>, _) =
        arguments.into_iter().map(|it| (it.expr, it.shape.ty)).unzip();
    let kernel = Kernel { operation, arguments, result: result.into() };
    let ty = kernel.result.clone();
    let expr = match kernel.fold(&exprs) {
        Some(Ok(constant)) => Expr::Literal(constant, None),
        _ => ScalarUDF::from(kernel).call(exprs),
    };
    Value::new(expr, ty)
}

pub(super) fn null(ty: &Type) -> Result<Expr> {
    Ok(Expr::Literal(ScalarValue::try_new_null(&ty.carrier)?, None))
}

/// Casts a value, and keeps all else that is known of it.
pub(super) fn convert(findings: &Findings, value: Value, to: &Type) -> Result<Value> {
    let from = value.ty();
    if from == to {
        return Ok(value);
    }
    let grain = value.shape.grain.after_cast(from, to);
    let shape =
        Shape { ty: to.clone(), grain, origin: None, is_varchar: false, ..value.shape.clone() };
    if matches!(to.kind, Kind::Text | Kind::Char | Kind::Json | Kind::Jsonb) {
        findings.prints(from);
    }
    let has_nanoseconds =
        value.text().and_then(|it| it.rsplit_once('.')).is_some_and(|(_, rest)| {
            rest.bytes().take_while(u8::is_ascii_digit).skip(6).any(|digit| digit != b'0')
        });
    let expr = if from.carrier.is_null() {
        null(to)?
    } else if is_relabelling(from, to) {
        value.expr
    } else if is_widening(from, to) && !value.is_constant() {
        logical_expr::cast(value.expr, to.carrier.clone())
    } else if !can_cast(from, to) {
        return Err(external(Error::config(format!("{} can't be cast to {}", from.kind, to.kind))));
    } else if from.kind == Kind::Unknown
        && let kernel = (Kernel {
            operation: Operation::Cast,
            arguments: vec![from.clone()],
            result: to.clone(),
        })
        && let Some(parsed) = kernel.fold(std::slice::from_ref(&value.expr))
    {
        Expr::Literal(parsed?, None)
    } else {
        invoke(Operation::Cast, vec![value], to.clone()).expr
    };
    let converted = Value::shaped(expr, shape);
    if has_nanoseconds
        && matches!(to.kind, Kind::Time | Kind::Timestamp | Kind::Instant | Kind::Interval)
    {
        findings.notices.say("a second keeps 9 decimals here, where Postgres rounds it to 6");
    }
    if matches!(to.kind, Kind::Timestamp | Kind::Instant) && converted.is_constant() {
        let nanoseconds =
            to.kind.clone().carried_by(DataType::Timestamp(TimeUnit::Nanosecond, None));
        if !invoke(Operation::Cast, vec![converted.clone()], nanoseconds).is_constant() {
            findings.far_dates.set(true);
        }
    }
    Ok(converted)
}

/// Casts a value to a kind, in whichever carrier holds it.
pub(super) fn coerce(findings: &Findings, value: Value, kind: &Kind) -> Result<Value> {
    let ty = value.ty();
    let carrier = match (&ty.kind, kind) {
        (Kind::Array(_), Kind::Array(_)) => return convert(findings, value, &kind.clone().into()),
        (ours, theirs) if ours == theirs => return Ok(value),
        (_, Kind::Numeric) if let Some(exact) = digits(&value).and_then(decimal) => exact,
        (Kind::Timestamp, Kind::Instant) | (Kind::Instant, Kind::Timestamp) => ty.carrier.clone(),
        _ => Type::from(kind.clone()).carrier,
    };
    let converted = convert(findings, value, &kind.clone().carried_by(carrier))?;
    // A number that was written out, such as `'1.5'`, is worth a quicker carrier than text.
    if *kind == Kind::Numeric
        && let Some(text) = converted.text().map(|it| it.trim_start_matches('-'))
        && text.starts_with(|it: char| it.is_ascii_digit())
        && let (whole, fraction) = text.split_once('.').unwrap_or((text, ""))
        && let (Ok(whole), Ok(scale)) = (whole.len().try_into(), fraction.len().try_into())
        && let Some(carrier) = decimal((whole, scale))
    {
        let exact = convert(findings, converted, &Kind::Numeric.carried_by(carrier))?;
        return Ok(exact.with_grain(Grain::Decimals(scale)));
    }
    Ok(converted)
}

/// Brings a value to the type in which it leaves the rules.
pub(super) fn deliver(findings: &Findings, value: Value) -> Result<Value> {
    let to = value.shape.delivered(findings.far_dates.get());
    let is_large = |it: &Value| digits(it).is_none_or(|(whole, _)| whole > FLOAT_DIGITS);
    let is_whole = !value.kind().is_float() && value.shape.grain == Grain::WHOLE;
    let mut value = match to.kind {
        Kind::Double if is_whole && is_large(&value) => {
            super::overloads::call(findings, "the very float", vec![value])?
        }
        // A cast would keep only 15 digits.
        Kind::Numeric if value.kind().is_float() && value.shape.grain == Grain::WHOLE => {
            let whole = DataType::Decimal128(38, 0);
            let expr = logical_expr::cast(value.expr, whole.clone());
            let shape = Shape { ty: Kind::Numeric.carried_by(whole), ..value.shape };
            convert(findings, Value::shaped(expr, shape), &to)?
        }
        _ => convert(findings, value, &to)?,
    };
    if let Some(layout) = &value.shape.customary
        && *layout != to.carrier
        && Type::of_arrow(layout).carrier == to.carrier
    {
        value.expr = logical_expr::cast(value.expr, layout.clone());
    }
    Ok(value)
}

fn is_relabelling(from: &Type, to: &Type) -> bool {
    use Kind::{Char, Enum, Instant, Json, Jsonb, Opaque, Text, Timestamp, Unknown, Uuid};
    from.carrier == to.carrier
        && match (&from.kind, &to.kind) {
            (Unknown | Uuid | Json | Jsonb | Enum(_) | Opaque(_), Text)
            | (Unknown | Text, Char)
            | (Jsonb, Json)
            | (Timestamp, Instant)
            | (Instant, Timestamp) => true,
            (ours, theirs) => ours.is_integer() && theirs.is_integer(),
        }
}

/// Whether Arrow's own cast is right for every value. It is quicker, and DataFusion sees through it.
fn is_widening(from: &Type, to: &Type) -> bool {
    let (ours, theirs) = (from.column_type(), to.column_type());
    let are_numbers = from.kind.is_number() && to.kind.is_number() && to.carrier.is_numeric();
    are_numbers
        && (from.carrier.is_integer() && to.kind.is_float()
            || ours.is_ok_and(|ours| theirs.is_ok_and(|theirs| ours.widens_to(&theirs))))
}

/// The digits before and after the point of an integer, or of a number that a decimal carries.
pub(super) fn digits(value: &Value) -> Option<(u8, u8)> {
    if let Some(number) = value.integer() {
        return Some((number.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1, 0));
    }
    type_digits(value.ty())
}

pub(super) fn type_digits(ty: &Type) -> Option<(u8, u8)> {
    match (&ty.kind, &ty.carrier) {
        (Kind::Numeric, DataType::Decimal128(precision, scale)) => {
            Some((precision - scale.unsigned_abs(), scale.unsigned_abs()))
        }
        _ => Some((ty.column_type().ok()?.integer_range()?.1.ilog10() as u8 + 1, 0)),
    }
}

pub(super) fn decimal((whole, scale): (u8, u8)) -> Option<DataType> {
    let precision = whole.checked_add(scale).filter(|it| *it <= DECIMAL128_MAX_PRECISION)?;
    Some(DataType::Decimal128(precision.max(1), scale.cast_signed()))
}

/// Whether Postgres casts one kind to another unasked.
pub(super) fn is_implicit(from: &Kind, to: &Kind) -> bool {
    use Kind::*;
    // A kind is cast to those after it.
    let ladders: [&[Kind]; 6] = [
        &[SmallInt, Int, BigInt, Numeric, Real, Double],
        &[Date, Timestamp, Instant],
        &[Time, TimeWithZone],
        &[Time, Interval],
        &[Char, Text],
        &[Json, Jsonb],
    ];
    let leads_there =
        |ladder: &[Kind]| ladder.iter().skip_while(|it| *it != from).any(|it| it == to);
    match (from, to) {
        (Unknown, _) => true,
        (Array(ours), Array(theirs)) => is_implicit(&ours.kind, &theirs.kind),
        _ => from == to || ladders.into_iter().any(leads_there),
    }
}

//! The casts that a query asks for.

use datafusion::{
    arrow::datatypes::{DataType, Field, IntervalUnit, TimeUnit},
    error::Result,
    logical_expr::{self, Cast, Expr},
};

use super::{
    Findings, calls,
    coerce::{coerce, convert, deliver, invoke},
    overloads::call,
    shape::{Grain, Value},
    zones,
};
use crate::sql::postgres::{
    functions::can_cast,
    runtime::Operation,
    syntax::{Target, WrittenType},
    types::{Kind, Type},
};

/// The type that DataFusion alone would give a cast.
pub(super) fn customary(to: &Field) -> Option<DataType> {
    WrittenType::of(to).is_none_or(|it| it.is_customary).then(|| to.data_type().clone())
}

/// A data frame's cast names an Arrow type, and so does `at time zone`.
fn target(to: &Field) -> Target {
    WrittenType::of(to).map_or_else(|| Target::Type(Type::of_arrow(to.data_type())), |it| it.target)
}

/// The cast to whole seconds that DataFusion has put within one to a timestamp, if it has.
pub(super) fn added_seconds(outer: &Cast) -> Option<&Cast> {
    let Expr::Cast(inner) = &*outer.expr else { return None };
    let is_added = matches!(inner.field.data_type(), DataType::Timestamp(TimeUnit::Second, _))
        && WrittenType::of(&inner.field).is_none()
        && WrittenType::of(&outer.field).is_some();
    is_added.then_some(inner)
}

pub(super) fn cast(findings: &Findings, value: Value, to: &Field) -> Result<Value> {
    if let DataType::Timestamp(TimeUnit::Nanosecond, Some(zone)) = to.data_type()
        && !value.kind().is_number()
    {
        return zones::at_time_zone(findings, value, zone.clone());
    }
    let target = target(to);
    let ty = target.ty();
    let value = if ty.kind == Kind::Instant { value } else { zones::local(findings, value)? };
    if is_foreign(&value, &ty) {
        return as_arrow_does(findings, value, to, logical_expr::cast);
    }
    if ty.kind.is_integer() && value.kind().is_number() && value.shape.grain > Grain::WHOLE {
        findings.notices.say(
            "a cast to an integer cuts the fraction off here, where Postgres rounds; \
             to round, write `round(x)::int`",
        );
    }
    let text = |value| coerce(findings, value, &Kind::Text);
    let count = |count: u64| Value::literal(i64::try_from(count).unwrap_or(i64::MAX));
    let is_varchar = matches!(target, Target::Varchar { .. });
    let mut cast = match target {
        Target::Kind(Kind::Interval) => in_days_if_so(coerce(findings, value, &Kind::Interval)?),
        Target::Kind(kind) => coerce(findings, value, &kind)?,
        // This cast alone always shows an address's mask.
        Target::Type(Type { kind: Kind::Text, .. })
            if *value.kind() == Kind::Opaque(Some("inet".into())) =>
        {
            call(findings, "with a mask", vec![text(value)?])?
        }
        Target::Type(ty) => {
            let grain = value.shape.grain.after_cast(value.ty(), &ty).min(Grain::of(&ty));
            let grain = if ty.element().unwrap_or(&ty).kind == Kind::Numeric {
                Grain::of(&ty)
            } else {
                grain
            };
            convert(findings, value, &ty)?.with_grain(grain)
        }
        Target::Varchar { has_length } => {
            if has_length {
                let notice = "`varchar(n)` ignores its length here; to cut, write `left(x, n)`";
                findings.notices.say(notice);
            }
            text(value)?
        }
        Target::Time(decimals) => {
            let time = coerce(findings, value, &Kind::Time)?;
            call(findings, "rounded time", vec![time, count(decimals)])?
                .with_grain(Grain::MICROSECONDS)
        }
        Target::Char(length) => {
            calls::builtin(findings, "rpad", vec![text(value)?, count(length)])?
                .with_kind(Kind::Char)
        }
        Target::WideNumeric(precision, scale) => {
            let number = coerce(findings, value, &Kind::Numeric)?;
            call(findings, "numeric typmod", vec![number, count(precision), Value::literal(scale)])?
        }
    };
    (cast.shape.zone, cast.shape.is_varchar, cast.parts) = (None, is_varchar, Vec::new());
    Ok(cast)
}

pub(super) fn try_cast(findings: &Findings, value: Value, to: &Field) -> Result<Value> {
    let (value, ty) = (zones::local(findings, value)?, target(to).ty());
    if is_foreign(&value, &ty) {
        return as_arrow_does(findings, value, to, logical_expr::try_cast);
    }
    if !can_cast(value.ty(), &ty) {
        return convert(findings, value, &ty);
    }
    findings.prints(value.ty());
    let grain = value.shape.grain.after_cast(value.ty(), &ty).min(Grain::of(&ty));
    Ok(invoke(Operation::TryCast, vec![value], ty).with_grain(grain))
}

/// Whether only DataFusion has this cast, as it has one from an integer to a timestamp.
fn is_foreign(value: &Value, to: &Type) -> bool {
    let from = value.ty();
    let arrow_may =
        to.carrier != DataType::Utf8 || from.kind == Kind::Foreign || to.kind == Kind::Text;
    from.carrier != DataType::Utf8 && (to.kind == Kind::Foreign || arrow_may && !can_cast(from, to))
}

fn as_arrow_does(
    findings: &Findings,
    value: Value,
    to: &Field,
    cast: fn(Expr, DataType) -> Expr,
) -> Result<Value> {
    let (value, to) = (deliver(findings, value)?, to.data_type());
    if !datafusion::arrow::compute::can_cast_types(&value.ty().carrier, to) {
        return convert(findings, value, &Type::of_arrow(to));
    }
    Ok(Value::adopted(cast(value.expr, to.clone()), to))
}

/// A date stays one after a constant interval of whole days.
fn in_days_if_so(interval: Value) -> Value {
    let plain = Kind::Interval.carried_by(DataType::Interval(IntervalUnit::MonthDayNano));
    match invoke(Operation::Cast, vec![interval.clone()], plain).expr {
        Expr::Literal(constant, _) => {
            interval.with_grain(Value::literal(constant).shape.grain.min(Grain::MICROSECONDS))
        }
        _ => interval,
    }
}

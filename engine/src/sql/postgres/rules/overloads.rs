//! Chooses among a function's overloads, as Postgres does.
//!
//! The overload that needs the fewest casts wins, and then the one whose casts lead to the kind
//! that Postgres prefers among its like. So `round(n)` of an integer is a float's, as both of its
//! overloads need a cast, and `power(1.5, n)` is a numeric's, which needs one cast fewer.

use datafusion::{arrow::datatypes::DataType, error::Result};
use itertools::Itertools;
use tablecast_core::Error;

use super::{
    Findings,
    coerce::{coerce, convert, invoke, is_implicit},
    shape::{Grain, Value},
    unify::unify,
};
use crate::sql::{
    external,
    postgres::{
        functions::{Overload, Slot, overloads},
        runtime::Operation,
        types::{Kind, Type},
    },
};

const CAST: u32 = 100;

/// The cost of a cast that Postgres would ask to see written.
const COURTESY: u32 = 10_000;

fn cost(from: &Kind, slot: &Slot) -> Option<u32> {
    use Kind::*;
    let to = match (slot, from) {
        (Slot::Of(kind), _) => kind,
        (Slot::Array, Array(_)) | (Slot::Any, _) => return Some(0),
        (Slot::Array, Unknown) => return Some(CAST),
        (Slot::Array, _) => return None,
        (Slot::Element, Unknown) => return Some(CAST + 1),
        (Slot::Element, _) => return Some(1),
    };
    Some(match (from, to) {
        _ if from == to || from.is_integer() && *to == BigInt => 0,
        (Array(ours), Array(theirs)) => cost(&ours.kind, &Slot::Of(theirs.kind.clone()))?,
        (Unknown, Text) => CAST,
        (Json, Jsonb) => COURTESY / 2,
        (_, Double | Instant | Interval | Boolean | Text) if is_implicit(from, to) => CAST + 1,
        _ if is_implicit(from, to) => CAST + 2,
        (Enum(_) | Uuid | Json | Jsonb | Opaque(_), Text) | (Text, Json | Jsonb) => COURTESY,
        _ => return None,
    })
}

fn slots(overload: &Overload, count: usize) -> Option<impl Iterator<Item = &Slot>> {
    let declared = overload.parameters.len();
    let fits = count == declared || overload.variadic && count + 1 >= declared;
    let repeated = overload.parameters.last().into_iter().cycle();
    fits.then(|| overload.parameters.iter().chain(repeated).take(count))
}

/// A call that is ready but for its result's carrier.
pub(super) struct Resolved {
    operation: Operation,
    pub arguments: Vec<Value>,
    pub result: Type,
    pub grain: Grain,
}

impl Resolved {
    pub fn finish(self) -> Value {
        invoke(self.operation, self.arguments, self.result).with_grain(self.grain)
    }
}

pub(super) fn resolve(
    findings: &Findings,
    name: &str,
    arguments: &[Value],
) -> Result<Option<Resolved>> {
    let total = |overload| -> Option<u32> {
        let slots = slots(overload, arguments.len())?;
        // A field of a date is a `numeric`, and has always served as a count.
        let as_count = |slot: &Slot, it: &Value| {
            let is_whole = it.kind().is_number() && it.shape.grain == Grain::WHOLE;
            (is_whole && *slot == Slot::Of(Kind::BigInt)).then_some(COURTESY)
        };
        slots.zip(arguments).map(|(slot, it)| cost(it.kind(), slot).or(as_count(slot, it))).sum()
    };
    let candidates = overloads(name).iter().enumerate();
    let suited = candidates.filter_map(|(place, it)| Some((total(it)?, place, it)));
    for (_, place, overload) in suited.sorted_by_key(|(cost, place, _)| (*cost, *place)) {
        let operation = Operation::Function(name.to_owned(), place);
        if let Some(resolved) = bind(findings, operation, overload, arguments)? {
            return Ok(Some(resolved));
        }
    }
    Ok(None)
}

/// Casts the arguments for an overload, unless its elements have no type in common.
fn bind(
    findings: &Findings,
    operation: Operation,
    overload: &Overload,
    arguments: &[Value],
) -> Result<Option<Resolved>> {
    let slots = slots(overload, arguments.len()).into_iter().flatten().collect_vec();
    let elements = slots.iter().zip(arguments).filter_map(|(slot, it)| match slot {
        Slot::Element => Some(it.clone()),
        Slot::Array => {
            let element = Value::new(super::unread(), it.ty().element()?.clone());
            Some(element.with_grain(it.shape.grain))
        }
        _ => None,
    });
    let element = match elements.collect_vec() {
        none if none.is_empty() => Value::new(super::unread(), Kind::Text),
        elements => match unify(findings, elements)?.and_then(|it| it.into_iter().next()) {
            Some(element) if *element.kind() == Kind::Unknown => {
                coerce(findings, element, &Kind::Text)?
            }
            Some(element) => element,
            None => return Ok(None),
        },
    };
    let array = Type::from(Kind::array_of(element.ty().clone()));
    let bound = slots.iter().zip(arguments).map(|(slot, it)| match (slot, it.kind()) {
        (Slot::Of(Kind::BigInt), kind) if kind.is_integer() => Ok(it.clone()),
        (Slot::Of(kind), _) => coerce(findings, it.clone(), kind),
        (Slot::Element, _) => convert(findings, it.clone(), element.ty()),
        (Slot::Array, _) => convert(findings, it.clone(), &array),
        (Slot::Any, Kind::Unknown) => coerce(findings, it.clone(), &Kind::Text),
        (Slot::Any, Kind::Char) => Ok(it.clone().with_kind(Kind::Text)),
        (Slot::Any, kind) => {
            findings.prints(it.ty());
            coerce(findings, it.clone(), kind)
        }
    });
    let arguments: Vec<_> = bound.try_collect()?;
    let (result, grain) = match &overload.result {
        Slot::Of(kind) => (kind.clone().into(), grain(kind, &arguments)),
        Slot::Array => (array, element.shape.grain),
        Slot::Element | Slot::Any => (element.ty().clone(), element.shape.grain),
    };
    Ok(Some(Resolved { operation, arguments, result, grain }))
}

/// A time is as fine as the times that it is made from.
fn grain(result: &Kind, arguments: &[Value]) -> Grain {
    use Kind::{Array, Instant, Interval, Time, Timestamp};
    let is_time = |kind: &Kind| matches!(kind, Time | Timestamp | Instant | Interval);
    match result {
        Array(element) => grain(&element.kind, arguments),
        _ if is_time(result) => {
            let times = arguments.iter().filter(|it| is_time(it.kind()));
            times.map(|it| it.shape.grain).fold(Grain::MICROSECONDS, Grain::finest)
        }
        _ => Grain::of(&result.clone().into()),
    }
}

pub(super) fn call(findings: &Findings, name: &str, arguments: Vec<Value>) -> Result<Value> {
    match resolve(findings, name, &arguments)? {
        Some(resolved) => Ok(resolved.finish()),
        None => Err(external(unsuited(name, &arguments))),
    }
}

/// The error for a call whose arguments suit no overload.
pub(super) fn unsuited(name: &str, arguments: &[Value]) -> Error {
    let kind = |it: &Value| match it.ty() {
        Type { kind: Kind::Unknown, carrier: DataType::Null } => "null".to_owned(),
        Type { kind: Kind::Unknown, .. } => "text".to_owned(),
        ty => ty.kind.to_string(),
    };
    let error =
        Error::config(format!("`{name}` doesn't take ({})", arguments.iter().map(kind).join(", ")));
    let slot = |slot: &Slot| match slot {
        Slot::Of(kind) => kind.to_string(),
        Slot::Array => "an array".to_owned(),
        Slot::Any | Slot::Element => "a value".to_owned(),
    };
    let alike = overloads(name).iter().filter(|it| it.parameters.len() == arguments.len());
    let alike =
        alike.map(|it| format!("({})", it.parameters.iter().map(slot).join(", "))).collect_vec();
    error.hint(match alike.len() {
        1..=4 => format!("cast the arguments to {}, with `::`", alike.join(" or ")),
        _ => "check the arguments, or cast one, as in `x::text` or `x::numeric`".to_owned(),
    })
}

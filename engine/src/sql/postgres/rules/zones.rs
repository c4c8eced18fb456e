//! `at time zone`, which keeps an instant and has its fields read in another zone.

use std::sync::Arc;

use datafusion::error::Result;
use itertools::Itertools;

use super::{Findings, overloads::call, shape::Value};
use crate::sql::postgres::{syntax::mirrored, types::Kind};

pub(super) fn at_time_zone(findings: &Findings, value: Value, zone: Arc<str>) -> Result<Value> {
    findings.notices.say(
        "`at time zone` keeps the instant here, where Postgres gives the local time; \
         for that, write `timezone(zone, …)`",
    );
    if zone.starts_with(['+', '-']) && zone.contains(|digit| matches!(digit, '1'..='9')) {
        findings.notices.say(
            "in SQL the zone `+02` is west of UTC, as in Postgres; name it, as in `Europe/Athens`",
        );
    }
    let mut instant = match value.kind() {
        Kind::Instant => value,
        // As in Postgres, this is an instant like any other.
        Kind::Timestamp => return shift(findings, value, &zone),
        _ => shift(findings, super::coerce::coerce(findings, value, &Kind::Timestamp)?, &zone)?,
    };
    (instant.shape.zone, instant.shape.origin) = (Some(zone), None);
    Ok(instant)
}

/// An instant's local time in a zone, or the instant of a local time.
fn shift(findings: &Findings, value: Value, zone: &str) -> Result<Value> {
    call(findings, "timezone", vec![Value::literal(mirrored(zone)), value])
}

/// The local time of an instant that has a zone. Any other value stays as it is.
pub(super) fn local(findings: &Findings, value: Value) -> Result<Value> {
    match value.shape.zone.clone() {
        Some(zone) => shift(findings, value, &zone),
        None => Ok(value),
    }
}

/// Computes on local times, and makes a resulting time an instant of that zone again.
pub(super) fn locally(
    findings: &Findings,
    arguments: Vec<Value>,
    compute: impl FnOnce(Vec<Value>) -> Result<Value>,
) -> Result<Value> {
    let zone = arguments.iter().find_map(|it| it.shape.zone.clone());
    let result = compute(arguments.into_iter().map(|it| local(findings, it)).try_collect()?)?;
    let Some(zone) = zone.filter(|_| *result.kind() == Kind::Timestamp) else { return Ok(result) };
    let mut instant = shift(findings, result, &zone)?;
    instant.shape.zone = Some(zone);
    Ok(instant)
}

/// Beside a date or a wall-clock time, an instant that has a zone stands for its local time.
pub(super) fn comparable(findings: &Findings, values: Vec<Value>) -> Result<Vec<Value>> {
    if values.iter().all(|it| *it.kind() == Kind::Instant) {
        return Ok(values);
    }
    values.into_iter().map(|it| local(findings, it)).try_collect()
}

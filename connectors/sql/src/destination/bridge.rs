//! Conversions between types that hold the same values, which their column types don't show.

use std::sync::Arc;

use arrow::{
    array::{ArrayRef, AsArray, StringArray},
    compute,
    datatypes::{DataType, Int64Type},
};
use itertools::Itertools;
use serde_json::value::RawValue;
use tablecast_core::{Cells, Column, ColumnType, Error, Result, Unit, cast};

/// The elements that Postgres prints as JSON does.
const NUMBERS: [&str; 6] = ["smallint", "integer", "bigint", "real", "double", "numeric"];

/// Postgres's arrays have at most so many.
const MOST_DIMENSIONS: usize = 6;

/// Converts values, if they are of such a pair of types. An error's row is within them.
pub(super) fn cross(values: &ArrayRef, from: &Column, to: &Column) -> Option<Result<ArrayRef>> {
    use ColumnType::{Decimal, Duration, Json, Opaque, Text, Time, WideDecimal};
    let is_money = |it: &Column| it.native_in("postgres") == Some("money");
    let element = |it: &Column| Some(it.native_in("postgres")?.strip_suffix("[]")?.to_owned());
    Some(match (from.ty(), to.ty()) {
        (&Duration(unit), Time(_)) => recount(values, from.ty(), &Time(unit), unit)
            .and_then(|it| cast(&it, &Time(unit), to.ty())),
        (&Time(unit), Duration(_)) => recount(values, from.ty(), &Duration(unit), unit)
            .and_then(|it| cast(&it, &Duration(unit), to.ty())),
        (Opaque, Decimal { .. } | WideDecimal(_)) if is_money(from) => {
            let digits = each(values, from.ty(), |it| Some(it.replace(['$', ','], "")), "money");
            digits.and_then(|it| cast(&it, &Text, to.ty()))
        }
        (Decimal { .. } | WideDecimal(_), Opaque) if is_money(to) => {
            each(values, from.ty(), |it| Some(money(it).unwrap_or_else(|| it.into())), "money")
        }
        (Json, Opaque) if element(to).is_some() => {
            each(values, &Json, |it| array(serde_json::from_str(it).ok()?, 0), "a Postgres array")
        }
        (Opaque, Json) if let Some(element) = element(from) => {
            let whole = |mut text: &str| json(&mut text, &element, 0).filter(|_| text.is_empty());
            each(values, &Opaque, whole, "a JSON array")
        }
        _ => return None,
    })
}

/// A duration as a time of day or the reverse, in the same unit.
fn recount(values: &ArrayRef, from: &ColumnType, to: &ColumnType, unit: Unit) -> Result<ArrayRef> {
    let counts = compute::cast(values, &DataType::Int64)?;
    let in_a_day = 0..=86_400 * unit.per_second();
    let is_outside = |count: Option<i64>| count.is_some_and(|it| !in_a_day.contains(&it));
    if let Some(row) = counts.as_primitive::<Int64Type>().iter().position(is_outside) {
        let value = Cells::new(values, from)?.get(row).unwrap_or_default();
        return Err(Error::data(format!("`{value}` is no time of day")).row(row as u64 + 1));
    }
    Ok(compute::cast(&counts, &to.arrow())?)
}

fn each(
    values: &ArrayRef,
    ty: &ColumnType,
    convert: impl Fn(&str) -> Option<String>,
    what: &str,
) -> Result<ArrayRef> {
    let cells = Cells::new(values, ty)?;
    let one = |row: usize| {
        let Some(text) = cells.get(row) else { return Ok(None) };
        let misfit =
            || Error::data(format!("`{text:.80}` can't become {what}")).row(row as u64 + 1);
        convert(&text).map(Some).ok_or_else(misfit)
    };
    Ok(Arc::new((0..values.len()).map(one).collect::<Result<StringArray>>()?))
}

/// A number of whole cents as Postgres prints `money` in the locale `C`.
fn money(number: &str) -> Option<String> {
    let (sign, digits) = number.strip_prefix('-').map_or(("", number), |it| ("-", it));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let cents = Some(fraction.trim_end_matches('0')).filter(|it| it.len() <= 2)?;
    let groups = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",");
    Some(format!("{sign}${groups}.{cents:0<2}"))
}

/// A JSON array as Postgres prints an array.
fn array(elements: Vec<&RawValue>, depth: usize) -> Option<String> {
    let element = |element: &RawValue| match element.get() {
        "null" => Some("NULL".to_owned()),
        inner if inner.starts_with('[') && depth + 1 < MOST_DIMENSIONS => {
            array(serde_json::from_str(inner).ok()?, depth + 1)
        }
        other => {
            let text = serde_json::from_str(other).unwrap_or_else(|_| other.to_owned());
            let is_special = |it: char| it.is_ascii_whitespace() || "\x0B{},\"\\".contains(it);
            let is_bare = !(text.is_empty()
                || text.eq_ignore_ascii_case("null")
                || text.contains(is_special));
            let escaped = text.replace('\\', r"\\").replace('"', "\\\"");
            Some(if is_bare { text } else { format!("\"{escaped}\"") })
        }
    };
    let elements: Vec<_> = elements.into_iter().map(element).collect::<Option<_>>()?;
    Some(format!("{{{}}}", elements.join(",")))
}

/// Takes an array or one of its elements from the start of Postgres's text, and gives its JSON.
fn json(rest: &mut &str, element: &str, depth: usize) -> Option<String> {
    if let Some(inside) = rest.strip_prefix('{').filter(|_| depth < MOST_DIMENSIONS) {
        *rest = inside;
        let mut elements = Vec::new();
        while !rest.starts_with('}') {
            elements.push(json(rest, element, depth + 1)?);
            *rest = rest.strip_prefix(',').unwrap_or(rest);
        }
        *rest = &rest[1..];
        return Some(format!("[{}]", elements.join(", ")));
    }
    let text = take_element(rest).filter(|_| depth > 0)?;
    let is_number = || NUMBERS.iter().any(|it| element.starts_with(it));
    Some(match (text, element) {
        (None, _) => "null".to_owned(),
        (Some(text), "boolean") => (text == "t").to_string(),
        (Some(text), "json" | "jsonb") => text,
        (Some(text), _) if is_number() && text.ends_with(|it: char| it.is_ascii_digit()) => text,
        (Some(text), _) => serde_json::to_string(&text).ok()?,
    })
}

/// The inner `None` is NULL.
fn take_element(rest: &mut &str) -> Option<Option<String>> {
    let Some(quoted) = rest.strip_prefix('"') else {
        let bare;
        (bare, *rest) = rest.split_at(rest.find([',', '}'])?);
        return Some((bare != "NULL").then(|| bare.to_owned()));
    };
    let (mut text, mut letters) = (String::new(), quoted.chars());
    loop {
        match letters.next()? {
            '"' => break,
            '\\' => text.push(letters.next()?),
            other => text.push(other),
        }
    }
    *rest = letters.as_str();
    Some(Some(text))
}

//! Refuses the values that the server would change without so much as a warning.

use std::collections::HashSet;

use arrow::{
    array::{Array, ArrayRef, AsArray},
    compute,
    datatypes::{DataType, Float64Type, Int16Type},
};
use tablecast_core::{Cells, Column, Error, Result};

use crate::{connection::Flavor, types::Native};

/// Checks a batch's values for the target's `column`. An error's row is within the batch.
pub(super) fn check(
    column: &Column,
    native: &Native,
    flavor: Flavor,
    array: &ArrayRef,
) -> Result<()> {
    let refuse = |row: usize, error: Error| Err(error.column(column.name()).row(row as u64 + 1));
    // A counter or a clock would fill in for it.
    if !column.nullable()
        && let Some(row) = array.nulls().and_then(|nulls| nulls.iter().position(|valid| !valid))
    {
        return refuse(row, Error::data("the target's column doesn't allow NULL"));
    }
    let Some(row) = first_changed(native, flavor, array)? else { return Ok(()) };
    let value = Cells::new(array, column.ty())?.get(row).unwrap_or_default();
    let error = Error::data(format!("the target's {native} can't hold `{value:.80}` as it is"));
    let hint = match (&*native.word, &*value) {
        ("enum", "") => "a lax server writes this for a wrong label: add '' to the target's labels",
        _ => "alter the target's column, or change the value in SQL",
    };
    refuse(row, error.hint(hint))
}

fn first_changed(native: &Native, flavor: Flavor, array: &ArrayRef) -> Result<Option<usize>> {
    fn first<T>(
        mut all: impl Iterator<Item = Option<T>>,
        keeps: impl Fn(T) -> bool,
    ) -> Option<usize> {
        all.position(|value| value.is_some_and(|value| !keeps(value)))
    }
    let texts = || array.as_string_opt::<i32>().into_iter().flatten();
    Ok(match &*native.word {
        "float" | "double" => {
            let floats = compute::cast(array, &DataType::Float64)?;
            let loses_sign =
                |it: f64| flavor == Flavor::MariaDb && it == 0.0 && it.is_sign_negative();
            first(floats.as_primitive::<Float64Type>().iter(), |it| {
                it.is_finite() && !loses_sign(it)
            })
        }
        "year" if native.ty().arrow() == *array.data_type() => {
            first(array.as_primitive::<Int16Type>().iter(), |year| year == 0 || year >= 100)
        }
        "char" => first(texts(), |text| !text.ends_with(' ')),
        "binary" => {
            let values = array.as_binary_opt::<i32>().into_iter().flatten();
            first(values, |bytes| bytes.len() == native.bound(0) as usize)
        }
        "enum" => {
            let labels: HashSet<_> = native.labels.iter().map(String::as_str).collect();
            first(texts(), |text| labels.contains(text))
        }
        // Its members come back once each, in the order of their declaration.
        "set" => first(texts(), |text| {
            let mut labels = native.labels.iter();
            text.is_empty() || text.split(',').all(|member| labels.any(|it| it == member))
        }),
        "json" if flavor == Flavor::MySql => first(texts(), keeps_numbers),
        _ => None,
    })
}

/// Whether each number in a JSON document survives as a 64-bit integer or float.
fn keeps_numbers(document: &str) -> bool {
    let digits = |number: &str| {
        let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
    };
    let survives = |number: &str| {
        number.parse::<i64>().is_ok()
            || number.parse::<u64>().is_ok()
            || number
                .parse::<f64>()
                .ok()
                .is_none_or(|it| digits(&format!("{it:e}")) == digits(number))
    };
    let unescaped = document.replace(r"\\", "").replace(r#"\""#, "");
    let outside_strings = unescaped.split('"').step_by(2);
    outside_strings
        .flat_map(|it| it.split([',', ':', '[', ']', '{', '}']))
        .map(str::trim)
        .all(survives)
}

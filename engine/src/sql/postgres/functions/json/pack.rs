//! Writes values of any type as JSON.

use itertools::Itertools;
use tablecast_core::{
    ColumnType, Result,
    arrow::{
        array::{Array, ArrayRef, AsArray},
        datatypes::{DataType, Field},
    },
};

use super::{Jsonb, quoted};
use crate::sql::postgres::{
    functions::{Input, Output, arrays, cast, datetime},
    types::{Kind, Type},
};

/// Writes values of any type as `to_json` or `to_jsonb` does.
pub(in super::super) fn pack(values: &ArrayRef, from: &Type, to: &Type) -> Result<ArrayRef> {
    let documents = written(values, from)?;
    if to.kind == Kind::Json {
        return Output::array(documents, &to.carrier);
    }
    let documents = documents.into_iter().map(|it| it.map(Jsonb::new).transpose());
    Output::array(documents.try_collect()?, &to.carrier)
}

/// Each value's JSON, with no space between its parts.
pub(super) fn written(values: &ArrayRef, ty: &Type) -> Result<Vec<Option<String>>> {
    let texts = || cast(values, ty, &Kind::Text.into());
    match &ty.kind {
        _ if ty.carrier == DataType::Null => Ok(vec![None; values.len()]),
        Kind::Array(_) | Kind::Struct(_) => containers(values, ty, ","),
        Kind::Json | Kind::Jsonb => each(values, str::to_owned),
        Kind::Char => each(values, quoted),
        Kind::Boolean => each(&texts()?, str::to_owned),
        Kind::Date | Kind::Timestamp | Kind::Instant => {
            each(&datetime::json_text(values, ty)?, quoted)
        }
        // JSON has no number for NaN or an infinity.
        kind if kind.is_number() => each(&texts()?, |number| {
            let is_finite = number.ends_with(|last: char| last.is_ascii_digit());
            if is_finite { number.to_owned() } else { quoted(number) }
        }),
        Kind::Foreign => {
            let own = ColumnType::of(&Field::new("", ty.carrier.clone(), true))?;
            each(&tablecast_core::cast(values, &own, &ColumnType::Json)?, str::to_owned)
        }
        _ => each(&texts()?, quoted),
    }
}

/// Arrays or structs, with this between their outermost items.
pub(super) fn containers(
    values: &ArrayRef,
    ty: &Type,
    separator: &str,
) -> Result<Vec<Option<String>>> {
    if let Kind::Struct(fields) = &ty.kind {
        let columns = values.as_struct().columns().iter().zip(fields);
        let columns: Vec<_> = columns
            .map(|(column, (name, ty))| written(column, ty).map(|all| (quoted(name), all)))
            .try_collect()?;
        let object = |row: usize| {
            let members = columns.iter().map(|(key, all)| format!("{key}:{}", or_null(&all[row])));
            values.is_valid(row).then(|| format!("{{{}}}", members.format(separator)))
        };
        return Ok((0..values.len()).map(object).collect());
    }
    let array = |elements: Vec<_>| format!("[{}]", elements.iter().map(or_null).join(separator));
    Ok(elements(values, ty)?.into_iter().map(|it| it.map(array)).collect())
}

/// The JSON of each element of an array.
pub(super) type Elements = Vec<Option<String>>;

pub(super) fn elements(values: &ArrayRef, ty: &Type) -> Result<Vec<Option<Elements>>> {
    let element = arrays::element_type(ty)?;
    let lists = arrays::compact(&cast(values, ty, &ty.kind.clone().into())?)?;
    let mut all = written(lists.values(), element)?.into_iter();
    let lengths = lists.offsets().lengths().enumerate();
    Ok(lengths
        .map(|(row, length)| lists.is_valid(row).then(|| all.by_ref().take(length).collect()))
        .collect())
}

pub(super) fn or_null(document: &Option<String>) -> &str {
    document.as_deref().unwrap_or("null")
}

fn each(texts: &ArrayRef, write: fn(&str) -> String) -> Result<Vec<Option<String>>> {
    let read = <&str>::nullable_reader(texts)?;
    (0..texts.len()).map(|row| Ok(read(row)?.map(write))).collect()
}

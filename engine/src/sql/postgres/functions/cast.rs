//! Casts, as Postgres makes them.
//!
//! One between two plain kinds is an overload named `cast`. Each kind that has several carriers also
//! has one to itself, which moves values between them.

use std::sync::Arc;

use itertools::Itertools;
use tablecast_core::{
    Error, Result,
    arrow::{
        array::{Array, ArrayRef, AsArray, ListArray, StructArray, new_null_array},
        compute,
        datatypes::DataType,
    },
};

use super::{Call, Input, Output, Overload, Slot, arrays, json, overloads, scalar::resized};
use crate::sql::postgres::types::{Kind, Type};

/// Whether a cast exists. It may still fail for some values.
pub(crate) fn can_cast(from: &Type, to: &Type) -> bool {
    cast(&new_null_array(&from.carrier, 0), from, to).is_ok()
}

pub(crate) fn cast(array: &ArrayRef, from: &Type, to: &Type) -> Result<ArrayRef> {
    use Kind::{Array, Char, Enum, Json, Jsonb, Opaque, Struct, Text, Unknown};

    let by_way_of = |step: Type| cast(&cast(array, from, &step)?, &step, to);
    let as_text = || cast(array, &Text.into(), to);
    match (&from.kind, &to.kind) {
        _ if from == to => Ok(array.clone()),
        _ if from.carrier == DataType::Null => Ok(new_null_array(&to.carrier, array.len())),
        (Unknown, _) | (Enum(_), Text | Char | Enum(_)) | (Opaque(_), Text | Char) => as_text(),
        (Array(_), Text) if from.carrier == DataType::Utf8 => Ok(array.clone()),
        (Array(_) | Struct(_), Json | Jsonb) => json::pack(array, from, to),
        (Array(_), _) if from.carrier == DataType::Utf8 => as_text(),
        (Text, Char) | (Json | Jsonb | Kind::Uuid, Text) | (Jsonb, Json) => Ok(array.clone()),
        (Char, Text) => each_text(array, |text| Ok(text.trim_end_matches(' '))),
        (Char, _) | (_, Char) => by_way_of(Text.into()),
        (Text, Enum(labels)) => each_text(array, |text| {
            let known = labels.iter().any(|label| label == text).then_some(text);
            known.ok_or_else(|| Error::data(format!("`{text}` is not a label of this enum")))
        }),
        (Text, Array(_)) => arrays::parse(array, to),
        (Array(_), Text) => arrays::print(array, from),
        (Json | Jsonb, Array(_) | Struct(_)) => json::unpack(array, to),
        (Array(ours), Array(theirs)) if let DataType::List(item) = &to.carrier => {
            let (_, offsets, elements, nulls) = arrays::compact(array)?.into_parts();
            let elements = cast(&elements, ours, theirs)?;
            Ok(Arc::new(ListArray::try_new(item.clone(), offsets, elements, nulls)?))
        }
        (Struct(ours), Struct(theirs))
            if let DataType::Struct(fields) = &to.carrier
                && ours.len() == theirs.len() =>
        {
            let by_name = theirs.iter().all(|(name, _)| ours.iter().any(|it| it.0 == *name));
            let field = |(place, (name, ty)): (usize, &(String, Type))| {
                let named = ours.iter().position(|it| by_name && it.0 == *name);
                let place = named.unwrap_or(place);
                cast(array.as_struct().column(place), &ours[place].1, ty)
            };
            let columns = theirs.iter().enumerate().map(field).try_collect()?;
            Ok(Arc::new(StructArray::try_new(fields.clone(), columns, array.nulls().cloned())?))
        }
        (ours, theirs) if ours.is_integer() && theirs.is_integer() => resized(array, &to.carrier),
        // Only a decimal holds every `uint64`.
        _ if from.carrier == DataType::UInt64 => {
            let exact = Kind::Numeric.carried_by(DataType::Decimal128(20, 0));
            cast(&compute::cast(array, &exact.carrier)?, &exact, to)
        }
        (ours, theirs) if let Some(overload) = plain(ours, theirs) => {
            let (arguments, types) = (std::slice::from_ref(array), std::slice::from_ref(from));
            (overload.run)(&Call { arguments, types, result: to, rows: array.len() })
        }
        (ours, theirs) => Err(Error::config(format!("{ours} can't be cast to {theirs}"))),
    }
}

/// Values as Postgres prints them, which for two kinds is not their cast to text.
pub(crate) fn printed(values: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    match values.as_boolean_opt() {
        Some(truths) => {
            let letters = truths.iter().map(|it| Some(if it? { "t" } else { "f" }));
            Output::array(letters.collect(), &DataType::Utf8)
        }
        None if ty.kind == Kind::Char => Ok(values.clone()),
        None => cast(values, ty, &Kind::Text.into()),
    }
}

fn plain(from: &Kind, to: &Kind) -> Option<&'static Overload> {
    let slot = |kind: &Kind| Slot::Of(if kind.is_integer() { Kind::BigInt } else { kind.clone() });
    let (from, to) = ([slot(from)], slot(to));
    overloads("cast").iter().find(|it| it.parameters == from && it.result == to)
}

fn each_text<'a>(
    array: &'a ArrayRef,
    change: impl Fn(&'a str) -> Result<&'a str>,
) -> Result<ArrayRef> {
    let read = <&str>::nullable_reader(array)?;
    let texts = (0..array.len()).map(|row| read(row)?.map(&change).transpose());
    Output::array(texts.try_collect()?, &DataType::Utf8)
}

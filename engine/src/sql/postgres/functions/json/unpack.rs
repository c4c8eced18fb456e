//! Reads documents as arrays and structs.

use std::sync::Arc;

use itertools::Itertools;
use tablecast_core::{
    Result,
    arrow::{
        array::{ArrayRef, ListArray, StructArray},
        buffer::{NullBuffer, OffsetBuffer},
        datatypes::DataType,
    },
};

use super::extract::{elements, members, text};
use crate::sql::postgres::{
    functions::{Input, Output, cast, miscarried},
    types::{Kind, Type},
};

/// Reads documents as arrays or structs. A missing key and `null` give NULL, and a key that the
/// struct lacks is left out, as by Postgres's `json_to_record`.
pub(in super::super) fn unpack(documents: &ArrayRef, to: &Type) -> Result<ArrayRef> {
    let read = <&str>::nullable_reader(documents)?;
    let values = (0..documents.len()).map(|row| read(row).map(|it| it.map(str::trim_ascii)));
    column(values.try_collect()?, to)
}

fn column(mut values: Vec<Option<&str>>, to: &Type) -> Result<ArrayRef> {
    values.iter_mut().for_each(|value| *value = value.filter(|it| *it != "null"));
    let nulls = Some(NullBuffer::from_iter(values.iter().map(Option::is_some)));
    match (&to.kind, &to.carrier) {
        (Kind::Array(element), DataType::List(item)) => {
            let lists = values.iter().map(|value| value.map_or(Ok(Vec::new()), elements));
            let lists: Vec<_> = lists.try_collect()?;
            let offsets = OffsetBuffer::from_lengths(lists.iter().map(Vec::len));
            let elements = column(lists.into_iter().flatten().map(Some).collect(), element)?;
            Ok(Arc::new(ListArray::try_new(item.clone(), offsets, elements, nulls)?))
        }
        (Kind::Struct(fields), DataType::Struct(carriers)) => {
            let objects = values.iter().map(|value| value.map_or(Ok(<_>::default()), members));
            let objects: Vec<_> = objects.try_collect()?;
            let columns = fields.iter().map(|(name, ty)| {
                let values = objects.iter().map(|(keys, values)| {
                    keys.iter().rposition(|key| key.as_deref() == Some(name)).map(|at| values[at])
                });
                column(values.collect(), ty)
            });
            Ok(Arc::new(StructArray::try_new(carriers.clone(), columns.try_collect()?, nulls)?))
        }
        (Kind::Array(_) | Kind::Struct(_), _) => Err(miscarried(&to.carrier, to.kind.clone())),
        (Kind::Json | Kind::Jsonb, _) => {
            cast(&Output::array(values, &DataType::Utf8)?, &Kind::Json.into(), to)
        }
        _ => {
            let texts = values.into_iter().map(text).try_collect()?;
            cast(&Output::array(texts, &DataType::Utf8)?, &Kind::Text.into(), to)
        }
    }
}

//! What stands for a value where values are compared.
//!
//! Arrow compares what it holds, so `1.10` and `1.1` in text differ, and `10` is less than `9`. A
//! value's key is something that Arrow orders, and finds equal, just as Postgres does the value.
//! For a plain kind that needs one, it is the overload named `key`, which gives bytes.

use std::sync::Arc;

use itertools::Itertools;
use tablecast_core::{
    Error, Result,
    arrow::{
        array::{Array, ArrayRef, AsArray, BinaryArray, Int32Array, new_null_array},
        compute::SortOptions,
        datatypes::{DataType, Float32Type, Float64Type},
        row::{RowConverter, Rows, SortField},
    },
};

use super::{Call, Slot, arrays, cast, overloads};
use crate::sql::postgres::types::{Kind, Type};

/// The Arrow type of the keys of a type's values, or `None` if the values are their own keys.
pub(crate) fn key_type(ty: &Type) -> Result<Option<DataType>> {
    let values = new_null_array(&ty.carrier, 0);
    let keys = key(&values, ty)?;
    Ok((!Arc::ptr_eq(&keys, &values)).then(|| keys.data_type().clone()))
}

/// Keys are comparable only if their values have the same type, carrier included.
pub(crate) fn key(array: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    let by_way_of = |step: Type| key(&cast(array, ty, &step)?, &step);
    Ok(match (&ty.kind, &ty.carrier) {
        // Adding zero turns -0 into 0. Postgres has one NaN, which is above every number.
        (Kind::Real, _) => Arc::new(
            (array.as_primitive::<Float32Type>())
                .unary::<_, Float32Type>(|it| if it.is_nan() { f32::NAN } else { it + 0.0 }),
        ),
        (Kind::Double, _) => Arc::new(
            (array.as_primitive::<Float64Type>())
                .unary::<_, Float64Type>(|it| if it.is_nan() { f64::NAN } else { it + 0.0 }),
        ),
        (Kind::Char, _) => cast(array, ty, &Kind::Text.into())?,
        (Kind::Json, _) => by_way_of(Kind::Jsonb.into())?,
        (Kind::Enum(labels), _) => {
            let rank = |label| labels.iter().position(|it| it == label).map(|it| it as i32);
            Arc::new(Int32Array::from_iter(array.as_string::<i32>().iter().map(|it| rank(it?))))
        }
        (Kind::Array(_), DataType::Utf8) => by_way_of(ty.kind.clone().into())?,
        (Kind::Array(element), _) => {
            let list = arrays::compact(array)?;
            let elements = rows(&[key(list.values(), element)?])?;
            let spans = list.offsets().iter().map(|it| *it as usize).tuple_windows();
            let joined = spans.enumerate().map(|(row, (start, end))| {
                let parts = (start..end).map(|at| elements.row(at).data());
                list.is_valid(row).then(|| parts.collect_vec().concat())
            });
            Arc::new(BinaryArray::from_iter(joined.collect_vec()))
        }
        (Kind::Struct(fields), _) => {
            let columns = array.as_struct().columns().iter().zip(fields);
            let keys: Vec<_> = columns.map(|(column, (_, ty))| key(column, ty)).try_collect()?;
            let fields = rows(&keys)?;
            let joined =
                (0..array.len()).map(|at| array.is_valid(at).then(|| fields.row(at).data()));
            Arc::new(BinaryArray::from_iter(joined))
        }
        (Kind::Numeric, DataType::Utf8)
        | (Kind::Interval | Kind::Jsonb | Kind::TimeWithZone, _) => {
            let takes = [Slot::Of(ty.kind.clone())];
            let overload = overloads("key").iter().find(|it| it.parameters == takes);
            let overload = overload.ok_or_else(|| Error::bug(format!("{} has no key", ty.kind)))?;
            let (arguments, types) = (std::slice::from_ref(array), std::slice::from_ref(ty));
            let result = &Kind::Bytes.into();
            (overload.run)(&Call { arguments, types, result, rows: array.len() })?
        }
        _ => array.clone(),
    })
}

/// Bytes in the order of these columns, with NULL last, of which none begins with another.
pub(crate) fn rows(keys: &[ArrayRef]) -> Result<Rows> {
    let order = SortOptions { descending: false, nulls_first: false };
    let fields = keys.iter().map(|it| SortField::new_with_options(it.data_type().clone(), order));
    Ok(RowConverter::new(fields.collect())?.convert_columns(keys)?)
}

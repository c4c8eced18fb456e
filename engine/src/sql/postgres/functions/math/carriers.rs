//! Numerics read from Arrow arrays and written to them.

use std::{fmt::Write, sync::Arc};

use itertools::Itertools;
use tablecast_core::{
    Error, Result,
    arrow::{
        array::{Array, ArrayRef, AsArray, Decimal128Array, StringBuilder, UInt64Array},
        datatypes::{DataType, Decimal128Type, Decimal256Type, UInt64Type},
    },
};

use super::{
    numeric::{Decimal, Numeric, Rounding, Value},
    whole::Whole,
};
use crate::sql::postgres::{
    functions::{Input, Output, Reader, batch_size, miscarried},
    types::Kind,
};

impl<'a> Input<'a> for Numeric {
    fn kind() -> Kind {
        Kind::Numeric
    }

    fn reader(array: &'a ArrayRef) -> Result<Reader<'a, Self>> {
        Ok(match *array.data_type() {
            DataType::Utf8 => {
                let texts = array.as_string::<i32>();
                Box::new(|row| texts.value(row).parse())
            }
            DataType::Decimal128(_, scale) => {
                let mantissas = array.as_primitive::<Decimal128Type>().values();
                let decimal = move |row| Decimal::new(Whole::Small(mantissas[row]), scale.into());
                Box::new(move |row: usize| Ok(Self(Value::Finite(decimal(row)))))
            }
            DataType::Decimal256(_, scale) => {
                let mantissas = array.as_primitive::<Decimal256Type>();
                Box::new(move |row| {
                    format!("{}e{}", mantissas.value(row), -i32::from(scale)).parse()
                })
            }
            DataType::UInt64 => {
                let integers = array.as_primitive::<UInt64Type>();
                Box::new(|row| Ok(Self::new(integers.value(row).into(), 0)))
            }
            ref carrier if carrier.is_integer() => {
                let read = i64::reader(array)?;
                Box::new(move |row| read(row).map(Self::from))
            }
            ref carrier => return Err(miscarried(carrier, Kind::Numeric)),
        })
    }
}

impl Output for Numeric {
    fn kind() -> Kind {
        Kind::Numeric
    }

    fn array(values: Vec<Option<Self>>, carrier: &DataType) -> Result<ArrayRef> {
        match *carrier {
            DataType::Utf8 => printed(&values),
            DataType::Decimal128(precision, scale) => {
                let name = format!("numeric({precision},{scale})");
                let mantissas = mantissas(&values, scale, &name, |mantissa| {
                    mantissa.small().filter(|_| !mantissa.is_longer_than(precision.into()))
                })?;
                Ok(Arc::new(Decimal128Array::from(mantissas).with_data_type(carrier.clone())))
            }
            DataType::UInt64 => {
                let integers = mantissas(&values, 0, "uint64", |it| it.small()?.try_into().ok())?;
                Ok(Arc::new(<UInt64Array as From<Vec<Option<u64>>>>::from(integers)))
            }
            _ if carrier.is_integer() => {
                let integers = mantissas(&values, 0, "bigint", |it| it.small()?.try_into().ok())?;
                i64::array(integers, carrier)
            }
            _ => Err(miscarried(carrier, Kind::Numeric)),
        }
    }
}

fn printed(values: &[Option<Numeric>]) -> Result<ArrayRef> {
    let (mut texts, mut text) = (StringBuilder::new(), String::new());
    for value in values {
        let Some(value) = value else {
            texts.append_null();
            continue;
        };
        text.clear();
        write!(text, "{value}").map_err(Error::bug)?;
        batch_size(texts.values_slice().len() + text.len())?;
        texts.append_value(&text);
    }
    Ok(Arc::new(texts.finish()))
}

/// Each value's mantissa at this scale, which `narrow` must find room for in the named type.
fn mantissas<T>(
    values: &[Option<Numeric>],
    scale: i8,
    name: &str,
    narrow: impl Fn(Whole) -> Option<T>,
) -> Result<Vec<Option<T>>> {
    let mantissa = |value: &Numeric| {
        let mantissa = value.finite().map(|it| it.mantissa_at(scale.into(), Rounding::Nearest));
        mantissa.and_then(&narrow).ok_or_else(|| Error::data(format!("{value} doesn't fit {name}")))
    };
    values.iter().map(|value| value.as_ref().map(mantissa).transpose()).try_collect()
}

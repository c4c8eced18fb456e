//! Conversions between column types that keep every value, or fail at the first that they can't.

use std::sync::Arc;

use arrow::{
    array::{Array, ArrayRef, AsArray, ListArray, MapArray, StringArray, StructArray},
    compute::{self, kernels::cmp},
    datatypes::{DataType, Field, IntervalMonthDayNanoType, IntervalUnit},
    util::display::array_value_to_string,
};

use super::{Cells, ColumnType, Interval, json::excerpt, parse::parse, unpack::unpack};
use crate::{Error, Result};

/// Converts values of type `from` to type `to`. A value that would change is an error, which
/// names its row within the array.
///
/// The array may be of any Arrow type that [`ColumnType::of`] maps to `from`.
pub fn cast(array: &ArrayRef, from: &ColumnType, to: &ColumnType) -> Result<ArrayRef> {
    use ColumnType::{Date, Instant, Json, List, Map, Opaque, Struct, Text, Timestamp};

    if from == to && *array.data_type() == to.arrow() {
        return Ok(array.clone());
    }
    if array.logical_null_count() == array.len() {
        return Ok(arrow::array::new_null_array(&to.arrow(), array.len()));
    }
    match (from, to) {
        (List(_), List(_)) | (Map(..), Map(..)) | (Struct(_), Struct(_)) => nested(array, from, to),
        _ if *array.data_type() != from.arrow() && !from.is_nested() => {
            cast(&normalize(array, from)?, from, to)
        }
        (_, Text | Opaque) => Ok(Arc::new(texts(array, from)?)),
        (Json | Text, _) if to.is_nested() => unpack(array.as_string(), to),
        _ if from.is_textual() || to.is_textual() => {
            let texts = texts(array, from)?;
            let parsed = parse(&texts, to)?;
            match (0..texts.len()).find(|&row| texts.is_valid(row) && parsed.is_null(row)) {
                Some(row) => Err(misfit(texts.value(row), to, row)),
                None => Ok(parsed),
            }
        }
        (Timestamp(_) | Date, Instant(_)) | (Instant(_), Timestamp(_) | Date) => {
            Err(Error::data(format!("{from} can't become {to} without a time zone"))
                .hint("convert it in SQL, with `at time zone`"))
        }
        _ if is_number(from) && is_number(to)
            || std::mem::discriminant(from) == std::mem::discriminant(to)
            || matches!((from, to), (Date, Timestamp(_)) | (Timestamp(_), Date)) =>
        {
            round_trip(array, to)
        }
        _ => Err(unrelated(from, to)),
    }
}

fn is_number(ty: &ColumnType) -> bool {
    ty.arrow().is_numeric() || *ty == ColumnType::Boolean
}

fn unrelated(from: &ColumnType, to: &ColumnType) -> Error {
    Error::data(format!("{from} can't be converted to {to}"))
}

pub(super) fn misfit(value: &str, to: &ColumnType, row: usize) -> Error {
    Error::data(format!("`{}` doesn't fit {to} exactly", excerpt(value))).row(row as u64 + 1)
}

fn texts(array: &ArrayRef, ty: &ColumnType) -> Result<StringArray> {
    let array = cast(array, ty, ty)?;
    if let Some(texts) = array.as_string_opt() {
        return Ok(texts.clone());
    }
    let cells = Cells::new(&array, ty)?;
    Ok((0..array.len()).map(|row| cells.get(row)).collect())
}

/// Casts with Arrow, which rounds and truncates, and proves by casting back that it didn't.
fn round_trip(array: &ArrayRef, to: &ColumnType) -> Result<ArrayRef> {
    let converted = compute::cast(array, &to.arrow())?;
    let back = compute::cast(&converted, array.data_type())?;
    match cmp::distinct(array, &back)?.values().set_indices().next() {
        Some(row) => Err(misfit(&array_value_to_string(array, row)?, to, row)),
        None => Ok(converted),
    }
}

/// Brings one of Arrow's many layouts for a flat type to the one that carries `ty`.
fn normalize(array: &ArrayRef, ty: &ColumnType) -> Result<ArrayRef> {
    let strict = compute::CastOptions { safe: false, ..Default::default() };
    let lossless = |to: &DataType| compute::cast_with_options(array, to, &strict);
    match (array.data_type(), ty) {
        (DataType::Dictionary(_, values), _) => cast(&lossless(values)?, ty, ty),
        (DataType::RunEndEncoded(_, values), _) => cast(&lossless(values.data_type())?, ty, ty),
        (DataType::FixedSizeBinary(16), ColumnType::Uuid) => {
            let text = |bytes| Some(uuid::Uuid::from_slice(bytes?).ok()?.to_string());
            Ok(Arc::new(array.as_fixed_size_binary().iter().map(text).collect::<StringArray>()))
        }
        (DataType::Interval(_), _) => {
            let intervals = lossless(&DataType::Interval(IntervalUnit::MonthDayNano))?;
            let texts = intervals.as_primitive::<IntervalMonthDayNanoType>().iter().map(|it| {
                it.map(|it| Interval {
                    months: it.months,
                    days: it.days,
                    nanos: it.nanoseconds.into(),
                })
                .map(|interval| interval.to_string())
            });
            Ok(Arc::new(texts.collect::<StringArray>()))
        }
        (DataType::Date64 | DataType::Timestamp(..) | DataType::Duration(_), _) => {
            round_trip(array, ty)
        }
        _ => Ok(lossless(&ty.arrow())?),
    }
}

fn nested(array: &ArrayRef, from: &ColumnType, to: &ColumnType) -> Result<ArrayRef> {
    // A row within the child array would mislead.
    let child = |array: &ArrayRef, from, to| {
        cast(array, from, to).map_err(|error| Error::new(error.kind(), error.message()))
    };
    Ok(match (from, to, to.arrow()) {
        (ColumnType::List(from), ColumnType::List(to), DataType::List(item)) => {
            let plain = match array.data_type() {
                DataType::LargeList(item)
                | DataType::ListView(item)
                | DataType::LargeListView(item)
                | DataType::FixedSizeList(item, _) => {
                    let item = Field::clone(item).with_nullable(true);
                    compute::cast(array, &DataType::List(item.into()))?
                }
                _ => array.clone(),
            };
            let list = plain.as_list_opt::<i32>().ok_or_else(|| unrelated(from, to))?;
            let values = child(list.values(), from, to)?;
            Arc::new(ListArray::try_new(
                item,
                list.offsets().clone(),
                values,
                list.nulls().cloned(),
            )?)
        }
        (ColumnType::Struct(ours), ColumnType::Struct(theirs), DataType::Struct(fields))
            if ours.iter().map(|(name, _)| name).eq(theirs.iter().map(|(name, _)| name)) =>
        {
            let parent = array.as_struct_opt().ok_or_else(|| unrelated(from, to))?;
            let columns = itertools::izip!(parent.columns(), ours, theirs)
                .map(|(array, (_, from), (_, to))| child(array, from, to))
                .collect::<Result<_>>()?;
            Arc::new(StructArray::try_new(fields, columns, parent.nulls().cloned())?)
        }
        (
            ColumnType::Map(key, value),
            ColumnType::Map(to_key, to_value),
            DataType::Map(entry, _),
        ) => {
            let (Some(map), DataType::Struct(pair)) = (array.as_map_opt(), entry.data_type())
            else {
                return Err(unrelated(from, to));
            };
            let columns =
                vec![child(map.keys(), key, to_key)?, child(map.values(), value, to_value)?];
            let entries = StructArray::try_new(pair.clone(), columns, None)?;
            let (offsets, nulls) = (map.offsets().clone(), map.nulls().cloned());
            Arc::new(MapArray::try_new(entry, offsets, entries, nulls, false)?)
        }
        _ => return Err(unrelated(from, to)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str, ty: &str) -> Result<(ArrayRef, ColumnType)> {
        let ty = ty.parse()?;
        let array: ArrayRef = Arc::new(StringArray::from(vec![None, Some(text)]));
        Ok((cast(&array, &ColumnType::Text, &ty)?, ty))
    }

    fn converted(text: &str, from: &str, to: &str) -> Result<String> {
        let ((array, from), to) = (parsed(text, from)?, to.parse()?);
        Ok(Cells::new(&cast(&array, &from, &to)?, &to)?.get(1).unwrap())
    }

    #[test]
    fn canonical_text_round_trips() {
        for (text, ty) in [
            ("18446744073709551615", "uint64"),
            ("-0.05", "decimal(4,2)"),
            ("0.100000000000000000000000000000", "decimal(65,30)"),
            ("NaN", "decimal"),
            ("1e-130", "float64"),
            ("\\x00ff", "bytes"),
            ("-infinity", "date"),
            ("+5874897-12-31", "date"),
            ("-4712-01-01", "date"),
            ("24:00:00", "time"),
            ("1969-12-31T23:59:59.999999", "timestamp"),
            ("2026-03-01T12:00:00.000000001Z", "timestamptz_ns"),
            ("PT-838H-59M-59S", "duration"),
        ] {
            assert_eq!(converted(text, ty, ty).unwrap(), text);
        }
        let zoned = converted("2026-03-01 12:00:00+05:30", "timestamptz", "text");
        assert_eq!(zoned.unwrap(), "2026-03-01T06:30:00Z");
    }

    #[test]
    fn text_that_would_change_is_refused() {
        for (text, ty) in [
            ("1.5", "int64"),
            ("1.005", "decimal(4,2)"),
            ("100", "decimal(4,2)"),
            ("1e99", "float32"),
            ("2026-02-30", "date"),
            ("2026-03-01T12:00:00Z", "timestamp"),
            ("2026-03-01T12:00:00", "timestamptz"),
            ("2026-03-01T12:00:00.0000001", "timestamp"),
            ("{", "json"),
        ] {
            assert_eq!(parsed(text, ty).unwrap_err().place().row, Some(2), "{text} as {ty}");
        }
    }

    #[test]
    fn numbers_convert_only_exactly() {
        assert_eq!(converted("2.00", "decimal(4,2)", "int8").unwrap(), "2");
        assert_eq!(converted("7", "int32", "decimal(40,2)").unwrap(), "7.00");
        assert!(converted("2.50", "decimal(4,2)", "int8").is_err());
        assert!(converted("300", "int64", "uint8").is_err());
        assert!(converted("9007199254740993", "int64", "float64").is_err());
        assert!(converted("1", "int64", "date").is_err());
    }
}

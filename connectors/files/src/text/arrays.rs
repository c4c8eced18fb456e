//! Turns a column of texts into an Arrow array, exactly.

use std::sync::Arc;

use arrow::{
    array::{
        ArrayRef, ArrowPrimitiveType, BinaryArray, BinaryBuilder, NullBufferBuilder,
        PrimitiveArray, StringArray,
    },
    datatypes::{
        Date32Type, Decimal128Type, Float64Type, Int64Type, TimestampMicrosecondType,
        TimestampNanosecondType,
    },
};
use tablecast_core::{ColumnType, Error, Result, Unit, cast};

use super::Nulls;
use crate::typing::{
    Moment, Number, Spelling, boolean, date, integer, is_number, without_exponent,
};

/// The types that fill most files are read in place, if they are spelled plainly. Any other value is
/// respelled, and any other type goes by way of core's conversion, which also words the error.
pub(crate) fn build<'a>(
    texts: impl ExactSizeIterator<Item = Option<&'a [u8]>> + Clone,
    ty: &ColumnType,
    nulls: Nulls<'_>,
    spelling: Spelling,
) -> Result<ArrayRef> {
    use ColumnType::{Enum, Json, Opaque, Text};

    let plain = if matches!(ty, Text | Opaque | Json | Enum(_)) {
        let size = texts.clone().flatten().map(<[u8]>::len).sum();
        let mut builder = BinaryBuilder::with_capacity(texts.len(), size);
        texts.for_each(|text| builder.append_option(text));
        builder.finish()
    } else {
        if !spelling.has_commas(ty)
            && let Some(array) = in_place(texts.clone(), ty, nulls)
        {
            return Ok(array);
        }
        let plain = respell(texts, ty, nulls, spelling)?;
        if let Some(array) = in_place(plain.iter(), ty, nulls) {
            return Ok(array);
        }
        plain
    };
    let array: ArrayRef = Arc::new(StringArray::try_from_binary(plain)?);
    cast(&array, &Text, ty)
}

fn in_place<'a>(
    texts: impl ExactSizeIterator<Item = Option<&'a [u8]>>,
    ty: &ColumnType,
    nulls: Nulls<'_>,
) -> Option<ArrayRef> {
    match *ty {
        ColumnType::Int64 => primitives::<Int64Type>(texts, ty, nulls, integer),
        ColumnType::Float64 => {
            let read = |text: &[u8]| str::from_utf8(text).ok()?.parse().ok();
            primitives::<Float64Type>(texts, ty, nulls, |it| {
                read(it).filter(|it: &f64| it.is_finite())
            })
        }
        ColumnType::Date => primitives::<Date32Type>(texts, ty, nulls, date),
        ColumnType::Decimal { precision, scale } => {
            let read = |text: &[u8]| Number::parse(text)?.scaled(precision.into(), scale.into());
            primitives::<Decimal128Type>(texts, ty, nulls, read)
        }
        ColumnType::Timestamp(unit) | ColumnType::Instant(unit) => {
            let zoned = matches!(ty, ColumnType::Instant(_));
            let read =
                |text: &[u8]| Moment::parse(text).filter(|it| it.zoned == zoned)?.count(unit);
            match unit {
                Unit::Micro => primitives::<TimestampMicrosecondType>(texts, ty, nulls, read),
                Unit::Nano => primitives::<TimestampNanosecondType>(texts, ty, nulls, read),
            }
        }
        _ => None,
    }
}

fn primitives<'a, T: ArrowPrimitiveType>(
    texts: impl ExactSizeIterator<Item = Option<&'a [u8]>>,
    ty: &ColumnType,
    nulls: Nulls<'_>,
    read: impl Fn(&[u8]) -> Option<T::Native>,
) -> Option<ArrayRef> {
    let mut values = Vec::with_capacity(texts.len());
    let mut valid = NullBufferBuilder::new(texts.len());
    for text in texts {
        let value = match text {
            Some(text) => read(text).map(Some).or_else(|| nulls.excuses(text).then_some(None))?,
            None => None,
        };
        valid.append(value.is_some());
        values.push(value.unwrap_or_default());
    }
    let array = PrimitiveArray::<T>::new(values.into(), valid.finish());
    Some(Arc::new(array.with_data_type(ty.arrow())))
}

fn respell<'a>(
    texts: impl ExactSizeIterator<Item = Option<&'a [u8]>>,
    ty: &ColumnType,
    nulls: Nulls<'_>,
    spelling: Spelling,
) -> Result<BinaryArray> {
    let is_float = matches!(ty, ColumnType::Float32 | ColumnType::Float64);
    let is_number = is_number(ty);
    let is_respelled = is_number || ty.arrow().is_temporal();
    let has_commas = spelling.has_commas(ty);
    let (mut builder, mut plain) = (BinaryBuilder::with_capacity(texts.len(), 0), Vec::new());
    for text in texts {
        let Some(text) = text.filter(|it| !nulls.excuses(it)).map(<[u8]>::trim_ascii) else {
            builder.append_null();
            continue;
        };
        plain.clear();
        if let (ColumnType::Boolean, Some((value, _))) = (ty, boolean(text)) {
            plain.push(if value { b't' } else { b'f' });
        } else if matches!(ty, ColumnType::Duration(_))
            && let Some(duration) = since_midnight(text, spelling)
        {
            plain.extend(duration.bytes());
        } else if is_respelled && spelling.respell(text, &mut plain) {
        } else if has_commas && text.contains(&b'.') {
            let text = String::from_utf8_lossy(&text[..text.len().min(80)]);
            return Err(Error::data(format!("`{text}` is not a number with a decimal comma")));
        } else {
            // A declared type takes more than is ever inferred, such as `007`.
            plain.extend(text.iter().map(|it| if has_commas && *it == b',' { b'.' } else { *it }));
        }
        let exact = (is_number && !is_float).then(|| without_exponent(&plain)).flatten();
        builder.append_value(exact.as_ref().unwrap_or(&plain));
    }
    Ok(builder.finish())
}

/// A time of day as a duration.
fn since_midnight(text: &[u8], spelling: Spelling) -> Option<String> {
    let mut plain = Vec::new();
    let time = Moment::time_of_day(if spelling.respell(text, &mut plain) { &plain } else { text })?;
    let (nanos, second) = (time.count(Unit::Nano)?, Unit::Nano.per_second());
    Some(format!("PT{}.{:09}S", nanos / second, nanos % second))
}

//! How Rust values are read from Arrow arrays and written to them.

use std::{borrow::Cow, sync::Arc};

use itertools::Itertools;
use tablecast_core::{
    Error, Result,
    arrow::{
        array::{
            Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Float32Array, Float64Array,
            Int64Array, ListArray, StringArray,
        },
        buffer::{NullBuffer, OffsetBuffer},
        compute::{CastOptions, cast_with_options},
        datatypes::{DataType, Float32Type, Float64Type, Int64Type},
    },
};

use crate::sql::postgres::types::Kind;

/// Gives the value in a row.
pub(crate) type Reader<'a, T> = Box<dyn Fn(usize) -> Result<T> + 'a>;

/// A value that a function can take.
pub(crate) trait Input<'a>: Clone + 'a {
    fn kind() -> Kind;

    /// Reads the rows that aren't NULL, from any carrier of its kind.
    fn reader(array: &'a ArrayRef) -> Result<Reader<'a, Self>>;

    fn nullable_reader(array: &'a ArrayRef) -> Result<Reader<'a, Option<Self>>> {
        let (read, nulls) = (Self::reader(array)?, array.nulls());
        Ok(Box::new(move |row| match nulls {
            Some(nulls) if nulls.is_null(row) => Ok(None),
            _ => read(row).map(Some),
        }))
    }
}

/// A value that a function can give.
pub(crate) trait Output: Sized {
    fn kind() -> Kind;

    /// Writes to any carrier of its kind. A value is rounded to the carrier's scale or unit, and
    /// one that is out of its range is an error.
    fn array(values: Vec<Option<Self>>, carrier: &DataType) -> Result<ArrayRef>;

    /// How many bytes of text or `bytea` it holds.
    fn size(&self) -> usize {
        0
    }
}

/// Refuses more text or bytes than one array holds.
pub(crate) fn batch_size(size: usize) -> Result<usize> {
    if size > i32::MAX as usize {
        return Err(Error::data("a function's results for one batch are over 2 GiB"));
    }
    Ok(size)
}

/// The error for an array that the type rules should never have given.
pub(crate) fn miscarried(carrier: &DataType, kind: Kind) -> Error {
    Error::bug(format!("Arrow's {carrier} doesn't carry {kind}"))
}

/// Moves integers to another width.
pub(crate) fn resized(integers: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    let checked = CastOptions { safe: false, ..Default::default() };
    cast_with_options(integers, to, &checked).map_err(|_| {
        Error::data(format!("a result doesn't fit its type: {}", to.to_string().to_lowercase()))
            .hint("cast an operand to a wider type, such as `bigint` or `numeric`")
    })
}

impl<'a, T: Input<'a>> Input<'a> for Option<T> {
    fn kind() -> Kind {
        T::kind()
    }

    fn reader(array: &'a ArrayRef) -> Result<Reader<'a, Self>> {
        T::nullable_reader(array)
    }

    fn nullable_reader(array: &'a ArrayRef) -> Result<Reader<'a, Option<Self>>> {
        let read = Self::reader(array)?;
        Ok(Box::new(move |row| read(row).map(Some)))
    }
}

impl<T: Output> Output for Option<T> {
    fn kind() -> Kind {
        T::kind()
    }

    fn array(values: Vec<Option<Self>>, carrier: &DataType) -> Result<ArrayRef> {
        T::array(values.into_iter().map(Option::flatten).collect(), carrier)
    }

    fn size(&self) -> usize {
        self.as_ref().map_or(0, T::size)
    }
}

impl<'a, T: Input<'a>> Input<'a> for Vec<Option<T>> {
    fn kind() -> Kind {
        Kind::array_of(T::kind())
    }

    fn reader(array: &'a ArrayRef) -> Result<Reader<'a, Self>> {
        let list = array.as_list_opt::<i32>();
        let list = list.ok_or_else(|| miscarried(array.data_type(), <Self as Input>::kind()))?;
        let (element, offsets) = (T::nullable_reader(list.values())?, list.offsets());
        Ok(Box::new(move |row| {
            (offsets[row] as usize..offsets[row + 1] as usize).map(&element).try_collect()
        }))
    }
}

impl<T: Output> Output for Vec<Option<T>> {
    fn kind() -> Kind {
        Kind::array_of(T::kind())
    }

    fn array(values: Vec<Option<Self>>, carrier: &DataType) -> Result<ArrayRef> {
        let DataType::List(item) = carrier else { return Err(miscarried(carrier, Self::kind())) };
        let nulls = NullBuffer::from_iter(values.iter().map(Option::is_some));
        let lengths = values.iter().map(|list| list.as_ref().map_or(0, Vec::len));
        let offsets = OffsetBuffer::from_lengths(lengths);
        let elements = T::array(values.into_iter().flatten().flatten().collect(), item.data_type());
        Ok(Arc::new(ListArray::try_new(item.clone(), offsets, elements?, Some(nulls))?))
    }

    fn size(&self) -> usize {
        self.iter().map(Output::size).sum()
    }
}

/// Implements `Input` for a value that has one carrier, from the way to see an array as that.
macro_rules! input {
    ($($value:ty: $kind:ident = $view:expr;)+) => {$(
        impl<'a> Input<'a> for $value {
            fn kind() -> Kind {
                Kind::$kind
            }

            fn reader(array: &'a ArrayRef) -> Result<Reader<'a, Self>> {
                let values = $view(array).ok_or_else(|| miscarried(array.data_type(), Kind::$kind))?;
                Ok(Box::new(move |row| Ok(values.value(row))))
            }
        }
    )+};
}

input! {
    bool: Boolean = AsArray::as_boolean_opt;
    f32: Real = AsArray::as_primitive_opt::<Float32Type>;
    f64: Double = AsArray::as_primitive_opt::<Float64Type>;
    &'a str: Text = AsArray::as_string_opt::<i32>;
    &'a [u8]: Bytes = AsArray::as_binary_opt::<i32>;
}

/// Implements `Output` for a value that has one carrier.
macro_rules! output {
    ($($value:ty: $kind:ident = $array:ty;)+) => {$(
        impl Output for $value {
            fn kind() -> Kind {
                Kind::$kind
            }

            fn array(values: Vec<Option<Self>>, _: &DataType) -> Result<ArrayRef> {
                Ok(Arc::new(<$array>::from_iter(values)))
            }
        }
    )+};
}

output! {
    bool: Boolean = BooleanArray;
    f32: Real = Float32Array;
    f64: Double = Float64Array;
}

/// Implements `Output` for text or bytes, of which one array holds at most 2 GiB.
macro_rules! varying_output {
    ($($value:ty: $kind:ident = $array:ty;)+) => {$(
        impl Output for $value {
            fn kind() -> Kind {
                Kind::$kind
            }

            fn array(values: Vec<Option<Self>>, _: &DataType) -> Result<ArrayRef> {
                batch_size(values.iter().map(Output::size).sum())?;
                Ok(Arc::new(<$array>::from_iter(values)))
            }

            fn size(&self) -> usize {
                self.len()
            }
        }
    )+};
}

varying_output! {
    &str: Text = StringArray;
    String: Text = StringArray;
    Cow<'_, str>: Text = StringArray;
    &[u8]: Bytes = BinaryArray;
    Vec<u8>: Bytes = BinaryArray;
}

/// Any integer is taken as a `bigint`.
impl<'a> Input<'a> for i64 {
    fn kind() -> Kind {
        Kind::BigInt
    }

    fn reader(array: &'a ArrayRef) -> Result<Reader<'a, Self>> {
        let values = resized(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone();
        Ok(Box::new(move |row| Ok(values.value(row))))
    }
}

impl Output for i64 {
    fn kind() -> Kind {
        Kind::BigInt
    }

    fn array(values: Vec<Option<Self>>, carrier: &DataType) -> Result<ArrayRef> {
        resized(&Int64Array::from(values), carrier)
    }
}

impl Output for i32 {
    fn kind() -> Kind {
        Kind::Int
    }

    fn array(values: Vec<Option<Self>>, carrier: &DataType) -> Result<ArrayRef> {
        i64::array(values.into_iter().map(|value| value.map(i64::from)).collect(), carrier)
    }
}

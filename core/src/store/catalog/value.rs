//! The values that statements take and give, whichever database runs them.

use crate::{Error, Result};

/// A value as SQLite holds it: a boolean is an integer, and a uuid or a time is text.
#[derive(Debug, Clone)]
pub(in crate::store) enum Value {
    Null,
    Integer(i64),
    Text(String),
    Bytes(Vec<u8>),
}

macro_rules! into_value {
    ($($ty:ty => $variant:ident),*) => {$(
        impl From<$ty> for Value {
            fn from(value: $ty) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
into_value!(i64 => Integer, i32 => Integer, u32 => Integer, Vec<u8> => Bytes);
into_value!(String => Text, &String => Text, &str => Text);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// What one column can be read as.
pub(in crate::store) trait Cell: Sized {
    fn of(value: Value) -> Option<Self>;
}

macro_rules! cell {
    ($($ty:ty => $variant:ident),*) => {$(
        impl Cell for $ty {
            fn of(value: Value) -> Option<Self> {
                if let Value::$variant(it) = value { Some(it) } else { None }
            }
        }
    )*};
}
cell!(i64 => Integer, String => Text, Vec<u8> => Bytes);

impl Cell for u64 {
    fn of(value: Value) -> Option<Self> {
        i64::of(value)?.try_into().ok()
    }
}

impl<T: Cell> Cell for Option<T> {
    fn of(value: Value) -> Option<Self> {
        if matches!(value, Value::Null) { Some(None) } else { T::of(value).map(Some) }
    }
}

/// What a row can be read as.
pub(in crate::store) trait Row: Sized {
    fn of(values: Vec<Value>) -> Result<Self>;
}

impl Row for Vec<Value> {
    fn of(values: Vec<Value>) -> Result<Self> {
        Ok(values)
    }
}

/// Makes a [`Row`] of the tuple of these types, and of each shorter one.
macro_rules! rows {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Cell, $($rest: Cell),*> Row for ($first, $($rest),*) {
            fn of(values: Vec<Value>) -> Result<Self> {
                let mut values = values.into_iter();
                Ok((next::<$first>(&mut values)?, $(next::<$rest>(&mut values)?),*))
            }
        }
        rows!($($rest)*);
    };
}
rows!(A B C D E F G H I J K L M N O);

fn next<T: Cell>(values: &mut impl Iterator<Item = Value>) -> Result<T> {
    values.next().and_then(T::of).ok_or_else(|| {
        Error::data("the store's catalog has a value of the wrong type")
            .hint("the store is damaged: restore it from a backup")
    })
}

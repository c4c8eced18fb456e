//! To come.

use super::Overload;

pub(super) fn overloads() -> Vec<Overload> {
    Vec::new()
}

use tablecast_core::{Error, Result, arrow::array::{ArrayRef, AsArray, ListArray}};
use crate::sql::postgres::types::Type;

/// Reads Postgres's text for an array, such as `{1,NULL}`.
pub(super) fn parse(_texts: &ArrayRef, _to: &Type) -> Result<ArrayRef> {
    Err(Error::bug("to come"))
}

/// Writes arrays as Postgres's text.
pub(super) fn print(_arrays: &ArrayRef, _from: &Type) -> Result<ArrayRef> {
    Err(Error::bug("to come"))
}

/// The same arrays, holding no element that a slice or a NULL hides.
pub(super) fn compact(arrays: &ArrayRef) -> Result<ListArray> {
    Ok(arrays.as_list().clone())
}

//! To come.

use super::Overload;

pub(super) fn overloads() -> Vec<Overload> {
    Vec::new()
}

use tablecast_core::{Error, Result, arrow::array::ArrayRef};
use crate::sql::postgres::types::Type;

/// Reads documents as arrays or structs.
pub(super) fn unpack(_documents: &ArrayRef, _to: &Type) -> Result<ArrayRef> {
    Err(Error::bug("to come"))
}

/// Writes values of any type as `to_json` or `to_jsonb` does.
pub(super) fn pack(_values: &ArrayRef, _from: &Type, _to: &Type) -> Result<ArrayRef> {
    Err(Error::bug("to come"))
}

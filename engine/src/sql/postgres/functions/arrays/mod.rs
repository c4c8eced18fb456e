//! Arrays, which are Arrow lists and count from one.
//!
//! A list of lists stands for an array of several dimensions where the two would agree.

mod compose;
mod dimensions;
mod lists;
mod literal;
mod search;
mod series;
#[cfg(test)]
pub(super) mod tests;

use tablecast_core::{Error, Result};

use super::{Overload, Slot};
use crate::sql::postgres::types::{Kind, Type};
pub(super) use lists::compact;
pub(super) use literal::{parse, print};

const BIGINT: Slot = Slot::Of(Kind::BigInt);
const INT: Slot = Slot::Of(Kind::Int);

pub(super) fn overloads() -> Vec<Overload> {
    let all = [
        compose::overloads(),
        dimensions::overloads(),
        literal::overloads(),
        search::overloads(),
        series::overloads(),
    ];
    all.into_iter().flatten().collect()
}

pub(super) fn element_type(array: &Type) -> Result<&Type> {
    array.element().ok_or_else(|| Error::config(format!("{} is not an array", array.kind)))
}

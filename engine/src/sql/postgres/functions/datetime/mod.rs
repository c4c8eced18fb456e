//! To come.

use super::Overload;

pub(super) fn overloads() -> Vec<Overload> {
    Vec::new()
}

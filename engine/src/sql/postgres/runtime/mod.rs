//! What a typed plan calls as it runs.

mod frames;
mod kernel;
mod sum;

pub(super) use frames::Recomputed;
pub(super) use kernel::{Arithmetic, Kernel, Operation};
pub(crate) use kernel::{can_fail, cast_operand};
pub(super) use sum::NumericSum;

#[cfg(feature = "ballista")]
pub(crate) mod wire;

//! Keeps windows within the memory limit. DataFusion doesn't count what they hold.

pub(super) mod bounded;
pub(super) mod whole;

//! How a plan runs: it can be stopped, it keeps to the memory limit, and its conditions guard
//! one another. These are the last rules that a physical plan meets.

mod conditions;
mod feed;
mod join;
mod kept;
mod memory;
mod order;
mod spool;
mod supervised;
mod thresholds;
mod window;
mod yielding;

pub(super) use conditions::OrderConditions;
pub(super) use kept::Kept;
pub(super) use order::RestoreOrder;
pub(super) use supervised::Supervise;
pub(super) use thresholds::SeparateThresholds;
pub(super) use yielding::require_running;

//! Work on a store that makes no version: compaction, expiry, copying and checking.

mod compact;
mod expire;
mod inventory;

pub use compact::{Effort, compact};
pub use expire::oldest_needed;
pub use inventory::{Damage, Flaw, Tally};

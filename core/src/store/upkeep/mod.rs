//! Work on a store that makes no version: compaction, expiry, purging, copying and checking.

mod compact;
mod expire;
mod inventory;
mod purge;
mod sweep;

pub use compact::{Effort, compact};
pub use expire::oldest_needed;
pub use inventory::{Damage, Flaw, Tally};
pub use purge::purge;

//! Plans for Apache DataFusion Ballista, and the processes that run them.
//!
//! Ballista splits a stage into tasks by cutting down the leaves of its plan, and it knows only
//! DataFusion's own. So whatever differs from one task to the next is a [`slips`] leaf: an
//! in-memory table with one value in each partition.

mod codec;
mod envelope;
mod failures;
mod processes;
mod scan;
mod slips;
mod submit;
mod write;

pub use processes::{Executor, Scheduler};
pub(crate) use scan::{scan, spread};

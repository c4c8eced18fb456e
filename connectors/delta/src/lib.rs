//! Reads and writes Delta Lake tables.
//!
//! The files connector hands over to this crate for `format = "delta"`, and gives it a [`Storage`]
//! and a [`Partitioning`]. `delta_kernel` replays the log. Data files and commits are written here,
//! so that they are durable and their memory is bounded. Nothing here is for other programs, and it
//! may change in any release.

mod blocking;
mod destination;
mod read;
mod source;
mod storage;
mod types;
mod write;

pub use destination::DeltaDestination;
pub use source::DeltaSource;
pub use storage::Storage;
pub use write::{PartitionValues, Partitioning};

//! Reads and writes Delta Lake tables for `tablecast-files`, whose feature `delta` is the way to use
//! it. What this crate exports may change in any release.
//!
//! The files connector hands over to it for `format = "delta"`, and gives it a `Storage` and a
//! `Partitioning`. `delta_kernel` replays the log. Data files and commits are written here, so that
//! they are durable and their memory is bounded.

mod blocking;
mod destination;
mod read;
mod source;
mod storage;
mod types;
mod write;

#[doc(hidden)]
pub use self::{
    destination::DeltaDestination,
    source::DeltaSource,
    storage::Storage,
    write::{PartitionValues, Partitioning},
};

//! Matches rows by key or by value, in bounded memory.

mod buckets;
mod digest;
mod matcher;

pub(super) use buckets::Buckets;
pub(super) use digest::{Digest, Hasher};
pub(super) use matcher::{Entry, Matcher, Side, UniquenessCheck};

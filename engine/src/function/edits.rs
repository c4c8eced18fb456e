//! What a Rust body takes and returns to be incremental by hand.

use datafusion::prelude::DataFrame;

/// What changed in an input since the body last ran. The input is written `TABLE@CHANGES`.
///
/// On the first run every row is new. A transformer whose tables are all `snapshot`s starts over in
/// that way too when it is revised, when one of them is rolled back, and when the input's columns change.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Changes {
    /// The rows that were deleted, and those that were updated as they were before.
    pub old: DataFrame,
    /// The rows that were inserted, and those that were updated as they are now.
    pub new: DataFrame,
}

impl Changes {
    /// Changes for a body's unit test.
    pub fn between(old: DataFrame, new: DataFrame) -> Self {
        Self { old, new }
    }
}

/// What a body does to a table, whose other rows stay. The deletes come first.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Edits {
    /// Rows to add, each in place of any with its key.
    pub upserts: DataFrame,
    /// The keys of rows to remove, if there are such. Other columns are ignored. In a table with no
    /// key these are whole rows, each of which removes one that must be there.
    pub deletes: DataFrame,
}

impl Edits {
    /// Removes the rows with the keys in `deletes`, and then adds `upserts`.
    pub fn new(upserts: DataFrame, deletes: DataFrame) -> Self {
        Self { upserts, deletes }
    }
}

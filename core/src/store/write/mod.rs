//! Writing: a read becomes the files of a [`Draft`], and drafts are committed together.

mod commit;
mod convert;
mod deletes;
mod draft;
mod in_memory;
mod keyed;
mod keyless;
mod keyless_edits;
mod open_table;
mod parts;
mod rollback;
mod shape;
mod spool;
mod writer;

pub(super) use commit::expect_head;
pub use commit::{Commit, Step};
pub(super) use deletes::write_deletes;
pub use draft::Draft;
pub use rollback::rollback;
pub use writer::{Staged, TableWriter};

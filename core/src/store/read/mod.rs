//! Reading: the store at one moment, its rows by value, and what differs between versions.

mod changes;
mod index;
mod lookup;
mod view;

pub use changes::{Changes, Mismatch, Turnover};
pub(super) use index::indexed_file;
pub(super) use lookup::INDEXED_FILE_BYTES;
pub use lookup::{Lookup, ROWS_PER_LOOKUP, prune};
pub use view::View;

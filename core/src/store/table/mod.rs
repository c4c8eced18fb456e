//! What a table is: what can be declared of it, how its columns lie in files, and its references.

pub(super) mod fit;
mod layout;
mod options;
mod reference;

pub(super) use fit::Fit;
pub(super) use layout::{Layout, Names, rescaled, stores};
pub use options::{Keep, Kind, OnSchemaChange, TableOptions};
pub use reference::{Point, Reference};

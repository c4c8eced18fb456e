//! Reading: the store at one moment, and what differs between versions.

mod changes;
mod view;

pub use changes::{Changes, Mismatch};
pub use view::View;

//! What every database does alike.

mod codec;
mod cursors;
mod drift;
mod kit;
mod modes;
mod once;
mod references;
mod selecting;
mod types_page;
mod unreachable;

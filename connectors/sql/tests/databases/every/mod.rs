//! What every database does alike.

mod awkward;
mod codec;
mod cursors;
mod drift;
mod keys;
mod kit;
mod modes;
mod once;
mod references;
mod renamed;
mod selecting;
mod stalls;
mod triggers;
mod types_page;
mod unreachable;

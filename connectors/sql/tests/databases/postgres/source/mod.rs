//! What the Postgres source does beyond the others.

mod connecting;
mod cursors;
mod hidden;
mod selecting;
mod streaming;
mod values;

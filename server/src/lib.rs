//! Tablecast's HTTP API, its metrics and its web page.
//!
//! A [`Monitor`] hears what engines do, and a [`Server`] answers for whichever is the current one.

mod access;
mod alerts;
mod api;
mod metrics;
mod monitor;
mod page;
mod problem;
mod server;
mod webhook;
mod workers;

pub use access::Tokens;
pub use monitor::Monitor;
pub use server::{Limits, Options, Server};
#[doc(hidden)]
pub use webhook::Webhook;

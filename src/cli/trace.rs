//! Shows runs and their steps on stderr as they end, each with its time.

use tracing::Level;
use tracing_subscriber::{
    filter::{Targets, filter_fn},
    fmt::{self, format::FmtSpan},
    prelude::*,
};

/// Shows as much as `-v` was given, or else what `RUST_LOG` selects.
pub(super) fn start(verbosity: u8) {
    let wanted = match (std::env::var("RUST_LOG"), verbosity) {
        (Ok(text), 0) => text.parse().unwrap_or_default(),
        (Err(_), 0) => return,
        (_, 1) => Targets::new().with_default(Level::INFO),
        _ => Targets::new().with_default(Level::DEBUG),
    };
    // A driver's own lines may quote an address or a statement, and so a secret.
    let ours = filter_fn(move |it| {
        it.target().starts_with("tablecast") && wanted.would_enable(it.target(), it.level())
    });
    let lines = fmt::layer()
        .with_ansi(false)
        .with_writer(|| super::json_log::StepWriter)
        .with_span_events(FmtSpan::CLOSE);
    // A program that embeds the command line may have a subscriber of its own, which stays.
    let subscriber =
        tracing_subscriber::registry().with(lines.with_target(false).with_filter(ours));
    let _ = tracing::subscriber::set_global_default(subscriber);
}

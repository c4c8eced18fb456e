//! A source that runs a Singer tap or an Airbyte source, and gives its streams as tables.
//!
//! ```
//! use tablecast_core::{Secret, serde_json::json};
//! use tablecast_taps::TapSource;
//!
//! let github = TapSource::singer("tap-github")
//!     .config(json!({ "repositories": ["apache/arrow"] }))
//!     .secret("auth_token", Secret::env("GITHUB_TOKEN"))
//!     .select(["issues", "pull_*"]);
//! ```

mod columns;
mod config;
mod load;
mod options;
mod plan;
mod process;
mod program;
mod protocol;
mod replication;
mod settings;
mod source;
mod spool;
mod state;
mod watchdog;

pub use config::Config;
pub use options::{StreamOptions, TapOptions};
pub use source::TapSource;

//! What may stand beside the source's URL.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use tablecast_core::{Period, Size};

use crate::Config;

/// The options of a [`TapSource`](crate::TapSource).
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TapOptions {
    /// Arguments that come before those of the protocol. They must hold no secret.
    pub args: Vec<String>,
    /// The program's settings: a table in which any value may be a secret, or one secret that is
    /// all of them as JSON.
    pub config: Config,
    /// A file that keeps what the program changes in its settings, such as a refresh token. It
    /// overrides `config`.
    pub config_updates: Option<PathBuf>,
    /// The streams to read, by name. `*` stands for any text. The default is all.
    pub select: Vec<String>,
    /// Options for single streams, by their names.
    pub table: BTreeMap<String, StreamOptions>,
    /// Says that an Airbyte source follows a database's log, which can't be read twice.
    pub cdc: bool,
    /// How long the program may send nothing but logs. The default is an hour.
    pub idle_timeout: Period,
    /// The largest message or catalog. The default is 64 MiB.
    pub max_message_size: Size,
    /// The most that the program may print each time that it runs. The default is 100 GiB.
    pub max_output_size: Size,
}

impl Default for TapOptions {
    fn default() -> Self {
        Self {
            args: Vec::new(),
            config: Config::default(),
            config_updates: None,
            select: Vec::new(),
            table: BTreeMap::new(),
            cdc: false,
            idle_timeout: Duration::from_hours(1).into(),
            max_message_size: (64 << 20).into(),
            max_output_size: 100_usize.saturating_mul(1 << 30).into(),
        }
    }
}

impl TapOptions {
    pub(crate) fn of_stream(&self, name: &str) -> StreamOptions {
        self.table.get(name).cloned().unwrap_or_default()
    }
}

/// How one stream is read.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct StreamOptions {
    /// The field by which it is read incrementally. The default is the program's own choice.
    pub cursor: Option<String>,
    /// Reads it whole at every run, though the program could read only what is new.
    pub whole: bool,
}

impl StreamOptions {
    /// Sets [`cursor`](#structfield.cursor).
    #[must_use]
    pub fn cursor(self, field: impl Into<String>) -> Self {
        Self { cursor: Some(field.into()), ..self }
    }

    /// Sets [`whole`](#structfield.whole).
    #[must_use]
    pub fn whole(self, whole: bool) -> Self {
        Self { whole, ..self }
    }
}

//! Moments, and how often to watch, in a project file.

use std::time::Duration;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Deserialize;
use tablecast_core::{Period, Source};

/// How often `watch = true` looks.
const USUAL_WATCH: Duration = Duration::from_secs(1);

/// How often `watch = true` lets a log start its publisher. What comes meanwhile is one version.
pub(crate) const USUAL_FOLLOW: Duration = Duration::from_millis(50);

/// A time with its offset, such as `2026-01-01T00:00:00Z`.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub(super) struct Instant(DateTime<Utc>);

/// Whether a source is watched, or how often.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected `true`, or a period such as \"30s\"")]
pub(super) enum Watch {
    Usual(bool),
    Every(Period),
}

impl Watch {
    pub(super) fn period(self, source: &dyn Source) -> Option<Duration> {
        match self {
            Self::Usual(false) => None,
            Self::Usual(true) if source.log().is_some() => Some(USUAL_FOLLOW),
            Self::Usual(true) => Some(USUAL_WATCH),
            Self::Every(period) => Some(period.into()),
        }
    }
}

impl TryFrom<String> for Instant {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
            .map(Self)
            .or(Err("expected a time with its offset, as in 2026-01-01T00:00:00Z"))
    }
}

impl From<Instant> for DateTime<Utc> {
    fn from(instant: Instant) -> Self {
        instant.0
    }
}

//! Server-sent events for new versions and runs.

use std::{convert::Infallible, time::Duration};

use axum::{
    extract::State,
    response::{
        IntoResponse, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures::{StreamExt, stream};
use serde::Serialize;
use tablecast_core::Name;
use utoipa::ToSchema;

use super::{Run, Shared, Table};
use crate::problem::Fault;

/// A quiet stream gets a comment this often, so that a client can tell it from a stalled one.
const HEARTBEAT: Duration = Duration::from_secs(2);

/// The data of one event.
#[derive(Serialize, ToSchema)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum News {
    /// The stream has begun, and nothing after it is missed.
    Ready,
    /// A table has a new version, from any process.
    Version(Table),
    /// This process has begun a run.
    Started {
        #[schema(value_type = String)]
        function: Name,
    },
    /// This process has ended a run.
    Run(Run),
    /// The project has been read again.
    Reloaded,
    /// The project has been saved with a mistake, so the one before goes on running.
    ReloadFailed { error: Fault },
    /// A cycle that a request began has ended.
    Cycle { cycle: u64, ok: bool },
    /// The client was too slow, and has missed events.
    Lagged,
}

impl From<News> for Event {
    fn from(news: News) -> Self {
        let name = match news {
            News::Ready => "ready",
            News::Version(_) => "version",
            News::Started { .. } => "started",
            News::Run(_) => "run",
            News::Reloaded => "reloaded",
            News::ReloadFailed { .. } => "reload_failed",
            News::Cycle { .. } => "cycle",
            News::Lagged => "lagged",
        };
        Self::default().event(name).json_data(news).expect("news has only text and numbers")
    }
}

/// Follow new versions and runs
///
/// Each event's data is a `News`. Nothing is replayed, so after `ready` or `lagged`, read what you
/// need again.
#[utoipa::path(
    get, path = "/api/v1/events", tag = "server",
    responses((status = OK, content_type = "text/event-stream")),
)]
pub(super) async fn follow(State(context): Shared) -> impl IntoResponse {
    let news = stream::iter([News::Ready.into()]).chain(context.monitor.news());
    let events =
        news.map(Ok::<_, Infallible>).take_until(context.stopping.clone().cancelled_owned());
    // Without the header, nginx holds events back until its buffer is full.
    (
        [("x-accel-buffering", "no")],
        Sse::new(events).keep_alive(KeepAlive::new().interval(HEARTBEAT)),
    )
}

//! How far each publisher is behind its source's log, as far as this process has seen.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use chrono::{DateTime, Utc};
use tablecast_core::{Backlog, Name, Result, internal::Progress};

use crate::{Engine, graph::NodeId, job::log_request};

/// How often a source is asked what its log holds.
const PERIOD: Duration = Duration::from_secs(10);

/// How far a publisher is behind its source's log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lag {
    /// How long the oldest change that it hasn't stored may have waited.
    pub time: Duration,
    /// The bytes of log that the source keeps for it, if the source has said.
    pub held_bytes: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Lags(Mutex<BTreeMap<Name, Seen>>);

#[derive(Default)]
struct Seen {
    /// When the log was last seen to have something unread.
    unread_at: Option<DateTime<Utc>>,
    /// When it was last seen to have nothing.
    empty_at: Option<DateTime<Utc>>,
    held_bytes: Option<u64>,
}

impl Lags {
    /// A run takes all that the log had when it began. So a publisher is behind only if something
    /// unread was seen after that, and nothing older than that run is unread.
    pub fn of(&self, function: &Name, progress: &Progress, now: DateTime<Utc>) -> Option<Lag> {
        let all = self.all();
        let seen = all.get(function)?;
        let since = seen.empty_at.max(progress.ran_at);
        let since = if seen.unread_at > since { since.or(seen.unread_at) } else { None };
        let time = since.and_then(|since| (now - since).to_std().ok()).unwrap_or_default();
        Some(Lag { time, held_bytes: seen.held_bytes })
    }

    /// Notes that a log has said that it has something new.
    pub(super) fn woken(&self, function: &Name, now: DateTime<Utc>) {
        self.all().entry(function.clone()).or_default().unread_at = Some(now);
    }

    /// A source that doesn't answer may have anything.
    fn asked(&self, function: &Name, answer: Result<Option<Backlog>>, time: DateTime<Utc>) {
        let mut all = self.all();
        let seen = all.entry(function.clone()).or_default();
        match &answer {
            Ok(None) => {}
            Ok(Some(Backlog { has_unread: false, .. })) => seen.empty_at = Some(time),
            _ => seen.unread_at = seen.unread_at.max(Some(time)),
        }
        seen.held_bytes = answer.ok().flatten().map(|backlog| backlog.held_bytes);
    }

    fn all(&self) -> MutexGuard<'_, BTreeMap<Name, Seen>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Keeps asking a publisher's source for its backlog.
pub(super) async fn measure(engine: Engine, id: NodeId) -> Infallible {
    let (node, clock) = (&engine.graph.nodes[id], engine.store.clock());
    loop {
        let time = clock.now();
        let answer = async {
            let Some(log) = node.log() else { return Ok(None) };
            let progress = engine.store.progress(&node.name).await?;
            log.backlog(log_request(&engine, &node.name, &progress).await?).await
        };
        engine.activity.lags.asked(&node.name, answer.await, time);
        clock.sleep_until(time + PERIOD).await;
    }
}

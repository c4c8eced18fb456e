//! How far each publisher is behind its source's log, as far as this process has seen.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use chrono::{DateTime, TimeDelta, Utc};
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
    /// The times at which its log was known to have something unread, in order.
    unread: BTreeSet<DateTime<Utc>>,
    /// When its source was last asked, and whether it then had something unread.
    asked: Option<(DateTime<Utc>, bool)>,
    held_bytes: Option<u64>,
}

impl Lags {
    /// A run takes all that the log had when it began, so only what was seen after that counts.
    pub fn of(&self, function: &Name, progress: &Progress, now: DateTime<Utc>) -> Option<Lag> {
        let all = self.all();
        let seen = all.get(function)?;
        let since = seen.unread.range(after(progress)..).next();
        let time = since.and_then(|since| (now - since).to_std().ok()).unwrap_or_default();
        Some(Lag { time, held_bytes: seen.held_bytes })
    }

    /// Notes that a log has said that it has something new.
    pub(super) fn woken(&self, function: &Name, now: DateTime<Utc>) {
        self.all().entry(function.clone()).or_default().unread.insert(now);
    }

    /// A log also grows by what is no concern of ours, which a follower soon passes. So it counts
    /// only once it has stayed unread from one look to the next. One that doesn't answer may have
    /// anything.
    fn asked(
        &self,
        function: &Name,
        progress: &Progress,
        answer: Result<Option<Backlog>>,
        time: DateTime<Utc>,
    ) {
        let mut all = self.all();
        let seen = all.entry(function.clone()).or_default();
        let has_unread = !matches!(answer, Ok(None | Some(Backlog { has_unread: false, .. })));
        let before = seen.asked.replace((time, has_unread));
        let (since, had_unread) = before.unwrap_or((after(progress), progress.ran_at.is_some()));
        seen.unread.extend((has_unread && had_unread).then_some(since));
        let is_empty = matches!(answer, Ok(Some(Backlog { has_unread: false, .. })));
        seen.unread = seen.unread.split_off(&if is_empty { time } else { after(progress) });
        seen.held_bytes = answer.ok().flatten().and_then(|backlog| backlog.held_bytes);
    }

    fn all(&self) -> MutexGuard<'_, BTreeMap<Name, Seen>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The first moment that a function's last run knows nothing of.
fn after(progress: &Progress) -> DateTime<Utc> {
    progress.ran_at.unwrap_or_default() + TimeDelta::microseconds(1)
}

/// Keeps asking a publisher's source for its backlog.
pub(super) async fn measure(engine: Engine, id: NodeId) -> Infallible {
    let (node, clock) = (&engine.graph.nodes[id], engine.store.clock());
    loop {
        let time = clock.now();
        // The scheduler meets the store's error too, and reports it.
        if let (Some(log), Ok(progress)) = (node.log(), engine.store.progress(&node.name).await) {
            let answer =
                async { log.backlog(log_request(&engine, &node.name, &progress).await?).await };
            engine.activity.lags.asked(&node.name, &progress, answer.await, time);
        }
        clock.sleep_until(time + PERIOD).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_stays_unread_is_lag() {
        let (lags, name): (_, Name) = (Lags::default(), "main/shop".parse().unwrap());
        let at = |seconds| DateTime::from_timestamp(seconds, 0).unwrap();
        let ran = |seconds| {
            let mut progress = Progress::default();
            progress.ran_at = Some(at(seconds));
            progress
        };
        let lag =
            |ran_at, now| lags.of(&name, &ran(ran_at), at(now)).unwrap().time.as_secs_f64().round();
        let ask = |ran_at, now, unread| {
            lags.asked(&name, &ran(ran_at), Ok(Some(Backlog::new(unread))), at(now))
        };
        ask(0, 100, true);
        assert_eq!([lag(0, 101), lag(100, 101)], [101.0, 0.0]);
        ask(100, 110, false);
        ask(100, 120, true);
        assert_eq!(lag(100, 121), 0.0);
        ask(100, 130, true);
        assert_eq!([lag(100, 131), lag(130, 131)], [11.0, 0.0]);
        lags.woken(&name, at(135));
        assert_eq!(lag(130, 137), 2.0);
        ask(130, 140, false);
        assert_eq!(lag(130, 141), 0.0);
    }
}

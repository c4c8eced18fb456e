//! What `serve` remembers of one function, and when that function next has work.

use std::time::Duration;

use chrono::{DateTime, Utc};
use tablecast_core::{
    ErrorKind, VersionId,
    internal::{Progress, View},
    store::Cutoff,
};

use crate::{Outcome, Role, Status, graph::Node, job::RunReason};

/// A function rests this long after a failure, and twice as long after each further one.
const FIRST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_mins(5);

/// The longest rest of one that keeps up with a log, after a failure that may pass by itself.
const LONGEST_LIVE_REST: Duration = Duration::from_secs(4);

/// The longest wait before tables that failed are tried again, in a function that keeps going.
const LONGEST_RETRY: Duration = Duration::from_mins(1);

pub(super) struct Standing {
    state: State,
    /// Its first tick, if it has never run.
    first_tick: Option<DateTime<Utc>>,
    /// Whether it is a subscriber that has yet to look whether its targets are in step.
    must_look: bool,
    /// Whether it was resting when its group last started.
    sits_out: bool,
    /// The signature of its watched source, while that holds still.
    signature: Option<String>,
    /// Whether it follows a log, or is downstream of one that does.
    is_live: bool,
    news: News,
    /// When it next tries the tables that it has kept going past, and how long a wait that ends.
    retry: Option<(DateTime<Utc>, Duration)>,
    /// What it was last seen with.
    seen: Seen,
}

/// What a followed log has that no run has taken yet.
#[derive(Clone, Copy, PartialEq)]
enum News {
    None,
    /// Only what was there when its group last could have started.
    Offered,
    /// It has come since, so a run in progress may miss it.
    Fresh,
}

#[derive(Default, PartialEq)]
struct Seen {
    ran_at: Option<DateTime<Utc>>,
    inputs: Vec<VersionId>,
}

enum State {
    Ready,
    /// It has failed, and rests until then, unless it is run by hand meanwhile.
    Resting {
        until: DateTime<Utc>,
        rest: Duration,
    },
    /// It can't run until one of its tables changes.
    Blocked,
}

/// What is next for a function.
pub(super) struct Outlook {
    /// Why it would run, if its group started now.
    pub reason: RunReason,
    /// When it has work, unless a table changes first.
    pub due: Option<DateTime<Utc>>,
    /// Whether it counts as failed, so that no join takes it with the other side of its diamond.
    pub is_resting: bool,
}

impl Standing {
    pub fn new(node: &Node, now: DateTime<Utc>, is_live: bool) -> Self {
        Self {
            state: State::Ready,
            first_tick: node.timer.as_ref().and_then(|timer| timer.first(now)),
            must_look: node.role == Role::Subscriber,
            sits_out: false,
            signature: None,
            is_live,
            news: News::None,
            retry: None,
            seen: Seen::default(),
        }
    }

    pub fn outlook(
        &mut self,
        node: &Node,
        view: &View,
        progress: &Progress,
        now: DateTime<Utc>,
    ) -> Outlook {
        self.see(node, view, progress);
        let tick = match progress.ran_at {
            Some(last) => node.timer.as_ref().and_then(|timer| timer.after(last)),
            None => self.first_tick,
        };
        if self.news == News::Fresh {
            self.news = News::Offered;
        }
        let retry = self.retry.map(|(time, _)| time).filter(|_| node.runs_on_each_change());
        let reason = match &self.signature {
            _ if retry.is_some_and(|time| time <= now) => RunReason::Retry,
            _ if self.news == News::Offered => RunReason::Woken,
            Some(new) if self.signature != progress.signature => RunReason::Watched(new.clone()),
            _ if tick.is_some_and(|tick| tick <= now) => RunReason::Tick,
            _ if self.must_look => RunReason::Look,
            _ => RunReason::Behind,
        };
        let is_due = self.must_look || reason.is_due(node, view, progress, now);
        // The longer ago it ran, the sooner it starts when too many are due.
        let due = if is_due {
            Some(progress.ran_at.unwrap_or_default().min(now))
        } else {
            tick.into_iter().chain(retry).min()
        };
        self.sits_out = matches!(self.state, State::Resting { until, .. } if now < until);
        let due = match self.state {
            State::Resting { until, .. } if self.sits_out => Some(until),
            State::Blocked => None,
            _ => due,
        };
        Outlook { reason, due, is_resting: self.sits_out }
    }

    /// Ends a rest or a wait whose cause has passed.
    fn see(&mut self, node: &Node, view: &View, progress: &Progress) {
        let tables = node.inputs.iter().map(|input| &input.tables).chain(node.triggers());
        let inputs = tables.flat_map(|tables| tables.heads(view)).map(|head| head.id()).collect();
        let before = std::mem::replace(&mut self.seen, Seen { ran_at: progress.ran_at, inputs });
        let has_passed = match self.state {
            State::Blocked => before != self.seen,
            _ => before.ran_at != self.seen.ran_at,
        };
        if has_passed {
            self.state = State::Ready;
        }
    }

    /// Takes the latest look at its source. New files are worth a try, whatever the old ones did.
    pub fn watched(&mut self, signature: Option<String>) {
        if signature.is_some() && signature != self.signature {
            self.state = State::Ready;
        }
        self.signature = signature;
    }

    /// Takes word that its log has something new.
    pub fn wake(&mut self) {
        self.news = News::Fresh;
    }

    pub fn record(&mut self, outcome: &Outcome) {
        let last_rest = match self.state {
            State::Resting { rest, .. } => Some(rest),
            _ => None,
        };
        if let Status::Ran(run) = &outcome.status {
            self.retry = match self.retry {
                _ if run.failed_tables.is_empty() => None,
                Some((time, _)) if run.started < time => self.retry,
                last => {
                    let wait = last.map_or(FIRST_REST, |(_, wait)| (wait * 2).min(LONGEST_RETRY));
                    Some((run.finished + wait, wait))
                }
            };
        }
        self.state = match &outcome.status {
            // The mark in the store keeps it stopped, and only what comes from now on is news.
            Status::Failed(run) if run.cutoff == Some(Cutoff::Cancelled) => {
                self.news = News::None;
                State::Ready
            }
            Status::Paused | Status::Cancelled | Status::OutOfTime => State::Ready,
            Status::Failed(run) => {
                let may_pass =
                    run.error.as_ref().is_some_and(|it| it.kind() == ErrorKind::Transient);
                let longest =
                    if self.is_live && may_pass { LONGEST_LIVE_REST } else { LONGEST_REST };
                let rest = last_rest.map_or(FIRST_REST, |rest| (rest * 2).min(longest));
                State::Resting { until: run.finished + rest, rest }
            }
            Status::Blocked { .. } if self.sits_out => return,
            Status::Blocked { .. } => State::Blocked,
            Status::Ran(_) | Status::UpToDate | Status::NeverRun => {
                // If its source has moved on, only the next look can tell what it is now.
                (self.must_look, self.signature) = (false, None);
                if self.news == News::Offered {
                    self.news = News::None;
                }
                State::Ready
            }
        };
    }
}

//! The time by which a cycle must end.

use std::time::Duration;

use tablecast_core::{Error, Result};
use tokio::time::{Instant, timeout_at};

use crate::Engine;

#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    at: Instant,
    limit: Duration,
}

impl Deadline {
    /// `None` for a limit that is too long to ever be reached.
    pub fn after(limit: Duration) -> Option<Self> {
        Some(Self { at: Instant::now().checked_add(limit)?, limit })
    }
}

impl Engine {
    pub(crate) fn is_out_of_time(&self) -> bool {
        self.deadline.is_some_and(|deadline| deadline.at <= Instant::now())
    }

    /// Abandons some work if the deadline comes first.
    pub(crate) async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let Some(Deadline { at, limit }) = self.deadline else { return Ok(work.await) };
        timeout_at(at, work).await.map_err(|_| {
            let limit = humantime::format_duration(limit);
            Error::transient(format!("the cycle's {limit} were up, so the run was stopped"))
        })
    }
}

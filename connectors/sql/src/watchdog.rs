//! Tells a connection that has stalled from a query that is only slow.
//!
//! A proxy or a firewall may keep a socket open and pass nothing. From here that looks like a server
//! at work. So when nothing has moved for a while, the server is asked on another connection what
//! ours is doing. If it can't be reached, or is itself waiting for us, twice in a row, the wait ends.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::{
    FutureExt, Stream, StreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use tablecast_core::{Error, Result};

/// What is known of the other end of a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pulse {
    /// It is at work, or may be.
    Working,
    /// It has gone, can't be reached, or waits for its client.
    Silent,
}

type Probe = dyn Fn(Duration) -> BoxFuture<'static, Pulse> + Send + Sync;

/// Watches over one connection. Its clones share what they know.
#[derive(Clone)]
pub struct Watchdog {
    patience: Duration,
    probe: Arc<Probe>,
    moves: Arc<AtomicU64>,
}

impl Watchdog {
    /// `probe` asks the server, and is given the time within which it must have connected.
    pub fn new<F: Future<Output = Pulse> + Send + 'static>(
        patience: Duration,
        probe: impl Fn(Duration) -> F + Send + Sync + 'static,
    ) -> Self {
        Self { patience, probe: Arc::new(move |time| probe(time).boxed()), moves: Arc::default() }
    }

    /// Says that data has moved, within long work.
    pub fn feed(&self) {
        self.moves.fetch_add(1, Relaxed);
    }

    /// Does work on the connection, unless that stalls. The connection is then of no more use.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            done = work => done,
            () = self.stalled() => Err(self.error()),
        }
    }

    /// [`Watchdog::guard`] for each item of a stream.
    pub fn guard_each<'a, T: Send + 'a>(
        &'a self,
        items: impl Stream<Item = Result<T>> + Send + 'a,
    ) -> BoxStream<'a, Result<T>> {
        let next = move |mut items: BoxStream<'a, Result<T>>| async move {
            let item = self.guard(async { items.next().await.transpose() }).await?;
            Ok(item.map(|item| (item, items)))
        };
        stream::try_unfold(items.boxed(), next).boxed()
    }

    async fn stalled(&self) {
        let (half, mut was_silent) = (self.patience / 2, false);
        loop {
            let before = self.moves.load(Relaxed);
            tokio::time::sleep(half).await;
            let is_still = || self.moves.load(Relaxed) == before;
            // A pooler with no connection to spare lets the probe in, and keeps it waiting.
            let probe = async || tokio::time::timeout(half, (self.probe)(half / 4)).await;
            let is_silent = is_still() && probe().await == Ok(Pulse::Silent) && is_still();
            if is_silent && was_silent {
                return;
            }
            was_silent = is_silent;
        }
    }

    fn error(&self) -> Error {
        let seconds = self.patience.as_secs();
        Error::transient(format!(
            "the connection has passed nothing for {seconds}s, and the server isn't at work on it"
        ))
        .hint("check the network and any proxy, or raise `stall_timeout` in the URL")
    }
}

//! Holds and pins under a lease in the catalog, which runs out by the server's clock.
//!
//! A process has one lease: a row of `tablecast_worker` that it keeps renewing. The lease ends when
//! another process finds it overdue and deletes the row, which takes its holds along. A commit locks
//! that row, so it happens wholly before the lease ends or not at all. A process that finds its row
//! gone takes a new lease, and whatever it began under the old one can never commit.
//!
//! Say that worker A holds `orders`, and is paused for longer than its lease. Worker B wants the
//! hold, finds A's row overdue, deletes it, and runs the function. When A wakes and comes to commit,
//! its row isn't there to be locked, so the commit fails and B's work stands. Had A locked the row
//! first, B's delete would have waited, and B would have started from A's version.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::Duration,
};

use tokio::{
    sync::Notify,
    time::{Instant, timeout, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::Horizon;
use crate::{
    Error, Result,
    store::catalog::{Connection, Line, sql},
};

/// A lease is renewed at least this often, since that also tells `gc` which work has ended.
const RENEWAL: Duration = Duration::from_secs(1);

/// How long closing waits for the server. After that the lease is left to run out.
const FAREWELL: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(in crate::store) struct Leases {
    worker: Arc<Worker>,
    keeper: Arc<AbortOnDropHandle<()>>,
}

struct Worker {
    line: Line,
    term: Duration,
    state: Mutex<State>,
    released: Notify,
}

#[derive(Default)]
struct State {
    lease: Uuid,
    /// The functions that it holds or is asking for, each with the lease that it asked under.
    holds: HashMap<String, Uuid>,
    pins: Vec<Weak<Pinned>>,
}

#[derive(Debug)]
pub(in crate::store) struct Pinned {
    lease: Uuid,
    since: Horizon,
}

pub(super) struct Held {
    worker: Arc<Worker>,
    function: String,
    /// Whether the catalog may have a row for it.
    is_listed: bool,
}

impl Drop for Held {
    fn drop(&mut self) {
        self.worker.state().holds.remove(&self.function);
        if self.is_listed {
            self.worker.released.notify_one();
        }
    }
}

impl fmt::Debug for Held {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Held({})", self.function)
    }
}

impl Leases {
    /// Takes a lease, and keeps renewing it until this value and its clones are dropped.
    pub async fn take(line: Line, term: Duration) -> Result<Self> {
        let worker =
            Arc::new(Worker { line, term, state: Mutex::default(), released: Notify::new() });
        worker.renew().await?;
        let keeper = AbortOnDropHandle::new(tokio::spawn(worker.clone().keep()));
        Ok(Self { worker, keeper: Arc::new(keeper) })
    }

    pub(super) async fn try_hold(&self, function: &str) -> Result<Option<Held>> {
        let lease = {
            let mut state = self.worker.state();
            if state.holds.contains_key(function) {
                return Ok(None);
            }
            let lease = state.lease;
            state.holds.insert(function.to_owned(), lease);
            lease
        };
        let mut held =
            Held { worker: self.worker.clone(), function: function.to_owned(), is_listed: true };
        // A row of our own is one that has yet to be released.
        let take = sql!(
            "INSERT INTO tablecast_hold SELECT $1, worker_id FROM tablecast_worker
             WHERE worker_id = $2 FOR KEY SHARE
             ON CONFLICT (function) DO UPDATE SET worker_id = $2 WHERE tablecast_hold.worker_id = $2",
            function,
            lease.to_string(),
        );
        held.is_listed = take.run(&mut self.worker.line.take().await?).await? > 0;
        Ok(held.is_listed.then_some(held))
    }

    /// Costs no query: the catalog already has a horizon for this process that is no later.
    pub(super) fn pin(&self, since: Horizon) -> Arc<Pinned> {
        let mut state = self.worker.state();
        let pinned = Arc::new(Pinned { lease: state.lease, since });
        state.pins.push(Arc::downgrade(&pinned));
        pinned
    }

    /// This process's pins, and a bound on those of each other one.
    pub(super) async fn pins(&self, catalog: &mut Connection) -> Result<Vec<Horizon>> {
        let query = sql!(
            "SELECT snapshot_id, time, writer_time FROM tablecast_worker WHERE worker_id <> $1",
            self.worker.lease(),
        );
        let others = query.all(catalog).await?.into_iter();
        let others =
            others.map(|(snapshot, time, writer_time)| Horizon { snapshot, time, writer_time });
        Ok(others.chain(self.worker.pins()).collect())
    }

    pub(super) async fn fence(
        &self,
        catalog: &mut Connection,
        function: &str,
        pins: Vec<&Pinned>,
    ) -> Result<()> {
        let held = self.worker.state().holds.get(function).copied();
        let leases: BTreeSet<_> = pins.iter().map(|pin| pin.lease).chain(held).collect();
        for lease in leases {
            let lock = sql!(
                "SELECT 1 FROM tablecast_worker WHERE worker_id = $1 FOR KEY SHARE",
                lease.to_string()
            );
            if lock.first::<(i64,)>(catalog).await?.is_none() {
                return Err(Error::transient("this process lost its lease on the store meanwhile")
                    .hint("if it was neither paused nor cut off, raise `lease` in `[store]`"));
            }
        }
        Ok(())
    }

    pub(super) async fn close(&self) {
        self.keeper.abort();
        let leave = sql!("DELETE FROM tablecast_worker WHERE worker_id = $1", self.worker.lease());
        let farewell = async {
            let left = leave.run(&mut self.worker.line.take().await?).await;
            self.worker.line.close().await;
            left
        };
        let _ = timeout(FAREWELL, farewell).await;
    }
}

impl Worker {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lease(&self) -> String {
        self.state().lease.to_string()
    }

    fn pins(&self) -> Vec<Horizon> {
        let mut state = self.state();
        state.pins.retain(|pin| pin.strong_count() > 0);
        state.pins.iter().filter_map(|pin| Some(pin.upgrade()?.since)).collect()
    }

    /// What fails is tried again at the next renewal. Work that needs the catalog reports why.
    async fn keep(self: Arc<Self>) {
        loop {
            let next = Instant::now() + RENEWAL.min(self.term / 5);
            while Instant::now() < next && timeout_at(next, self.released.notified()).await.is_ok()
            {
                let _ = self.release().await;
            }
            let _ = self.renew().await;
            let _ = self.release().await;
        }
    }

    /// Renews the lease or takes a new one, and ends those that are overdue.
    async fn renew(&self) -> Result<()> {
        let catalog = &mut self.line.take().await?;
        // A pin that this misses is taken later, so what it reads is no older than `now`.
        let now = Horizon::now(catalog).await?;
        let since = self.pins().into_iter().fold(now, Horizon::earliest);
        let term = i64::try_from(self.term.as_millis())?;
        let write = |text: &'static str, lease: String| {
            sql!(text, lease, term, since.snapshot, since.time, since.writer_time)
        };
        let renew = "UPDATE tablecast_worker SET expires = now() + $2::bigint * interval '1 ms',
                         snapshot_id = $3, time = $4, writer_time = $5 WHERE worker_id = $1";
        if write(renew, self.lease()).run(catalog).await? == 0 {
            let lease = Uuid::new_v4();
            let join = "INSERT INTO tablecast_worker
                        VALUES ($1, now() + $2::bigint * interval '1 ms', $3, $4, $5)";
            write(join, lease.to_string()).run(catalog).await?;
            self.state().lease = lease;
        }
        // After a restart of the server, everyone gets the time to renew.
        let reap = sql!(
            "DELETE FROM tablecast_worker WHERE worker_id IN (
                 SELECT worker_id FROM tablecast_worker WHERE expires < now()
                 AND pg_postmaster_start_time() + $1::bigint * interval '1 ms' < now()
                 FOR UPDATE SKIP LOCKED)",
            term,
        );
        reap.run(catalog).await.map(drop)
    }

    /// Deletes the holds that have been dropped.
    async fn release(&self) -> Result<()> {
        // The line comes first, so that a hold which this list lacks is taken after the deletion.
        let catalog = &mut self.line.take().await?;
        let kept = serde_json::to_string(&Vec::from_iter(self.state().holds.keys()))?;
        let release = sql!(
            "DELETE FROM tablecast_hold WHERE worker_id = $1
             AND function NOT IN (SELECT json_array_elements_text($2::text::json))",
            self.lease(),
            kept,
        );
        release.run(catalog).await.map(drop)
    }
}

//! The threads that read rows for clients. They aren't the engine's, so no query holds up a cycle.

use std::{sync::Arc, time::Duration};

use tablecast_core::{Error, Result};
use tokio::{
    runtime::{Builder, Handle, Runtime},
    sync::Semaphore,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

/// How many requests of each lane are worked on at once.
const AT_ONCE: usize = 4;

/// A query's tree is dropped by recursion, and can be half as deep as a request is long.
/// Only the pages that are touched take memory.
const STACK_BYTES: usize = 64 << 20;

/// A queue of its own for each kind of work, so that slow queries never hide the tables.
pub(crate) enum Lane {
    Sql,
    Stored,
}

pub(crate) struct Workers {
    handle: Handle,
    runtime: Option<Runtime>,
    lanes: [Arc<Semaphore>; 2],
    time: Duration,
}

impl Workers {
    pub fn start(time: Duration) -> Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(AT_ONCE)
            .thread_name("tablecast-rows")
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build()?;
        let lanes = std::array::from_fn(|_| Arc::new(Semaphore::new(AT_ONCE)));
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime), lanes, time })
    }

    /// Does the work in its turn. It is abandoned when its time is up, or its client leaves.
    pub async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let (abandoned, handle) = (CancellationToken::new(), self.handle.clone());
        let _abandon = abandoned.clone().drop_guard();
        let in_turn = async {
            let turn = self.lanes[lane as usize].clone().acquire_owned().await?;
            // Planning never yields. On a worker it would hold up the task that was spawned last,
            // which is the one that gives the catalog its connection back.
            let ended = self.handle.spawn_blocking(move || {
                let _turn = turn;
                handle.block_on(abandoned.run_until_cancelled(work))
            });
            ended
                .await
                .map_err(Error::bug)?
                .ok_or_else(|| Error::bug("awaited work was abandoned"))?
        };
        timeout(self.time, in_turn).await.map_err(|_| {
            Error::data(format!("it took longer than the limit of {:?}", self.time))
                .hint("ask for less, raise `query_time`, or use the command line")
        })?
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        // A runtime's own drop blocks, which another runtime forbids.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

//! What the tests of ticking tables share: a clock that they move, and a generator that they feed.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use chrono::DateTime;
use tablecast_core::{Result, arrow::array::RecordBatch, internal::ManualClock, store::Store};
use tablecast_engine::{Collection, Engine, Generator, Settings};

use crate::fixture::{batch, reopen};

pub const SECOND: Duration = Duration::from_secs(1);

/// An engine whose clock stands at 1,000 seconds past 1970.
pub async fn on_clock(collection: Collection) -> (Engine, ManualClock) {
    let clock = ManualClock::new(DateTime::UNIX_EPOCH + 1000 * SECOND);
    let store = Store::in_memory().await.unwrap().with_clock(clock.clone());
    (reopen(&store, collection).await, clock)
}

/// Why the graph is refused.
pub async fn fault(collection: Collection) -> String {
    let opened =
        Engine::open(Store::in_memory().await.unwrap(), vec![collection], Settings::default());
    opened.await.err().expect("the graph has a fault").to_string()
}

/// The tables that a generator is to return, one for each run. With none left, it declines.
#[derive(Clone, Default)]
pub struct Script(Arc<Mutex<VecDeque<RecordBatch>>>);

impl Script {
    pub fn of(tables: &[&[(i64, i64)]]) -> Self {
        Self(Arc::new(Mutex::new(tables.iter().map(|rows| batch(rows)).collect())))
    }

    pub fn push(&self, table: RecordBatch) {
        self.0.lock().unwrap().push_back(table);
    }

    /// The generator `t`, with no trigger.
    pub fn generator(&self) -> Generator {
        let tables = self.0.clone();
        Generator::new(move || {
            let next = tables.lock().unwrap().pop_front();
            async move { Result::<_>::Ok(next) }
        })
        .name("t")
    }

    /// The same, run by every cycle.
    pub fn timed(&self) -> Generator {
        self.generator().every(SECOND)
    }
}

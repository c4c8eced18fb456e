//! `serve`, on a clock that only the test moves.

use std::{
    future::pending,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::StreamExt;
use tablecast_core::{Error, ReadRequest, Result, Source, TableRead, async_trait};
use tablecast_engine::{
    Engine, Generator, Publisher, Selection, Transformer, datafusion::prelude::DataFrame,
};
use tokio::sync::{Semaphore, oneshot};
use tokio_util::task::AbortOnDropHandle;

use crate::{cycles::sql, fixture::*, ticking::*};

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn serve(engine: &Engine) -> AbortOnDropHandle<()> {
    let engine = engine.clone();
    AbortOnDropHandle::new(tokio::spawn(async move { engine.serve(pending()).await }))
}

async fn until(engine: &Engine, holds: impl AsyncFn() -> bool) {
    let mut changes = engine.changes();
    let waiting = async {
        while !holds().await {
            changes.next().await;
        }
    };
    tokio::time::timeout(PATIENCE, waiting).await.expect("it comes to pass");
}

async fn until_version(engine: &Engine, table: &str, number: u64) {
    until(engine, async || newest(engine, table).await >= number).await;
}

async fn until_running(engine: &Engine, function: &str) {
    let is_running = async || {
        engine.graph().await.unwrap().iter().any(|it| it.name.bare() == function && it.running)
    };
    until(engine, is_running).await;
}

/// The seconds, past the 1,000th, at which a function's runs started.
async fn starts(engine: &Engine, function: &str) -> Vec<i64> {
    let function = format!("main/{function}").parse().unwrap();
    let runs = engine.store().runs(Some(&function), 100).await.unwrap();
    runs.iter().rev().map(|(_, run)| run.started.timestamp() - 1000).collect()
}

fn ticker() -> Generator {
    Generator::time(SECOND).name("clock")
}

/// Copies `clock`, and takes one of the gate's permits to finish.
fn slow(gate: &Arc<Semaphore>) -> Transformer {
    let gate = gate.clone();
    let body = move |clock: DataFrame| {
        let gate = gate.clone();
        async move {
            gate.acquire().await.unwrap().forget();
            Result::<_>::Ok(clock)
        }
    };
    Transformer::new(body).name("slow").inputs(["clock"]).outputs(["slow"])
}

#[tokio::test]
async fn a_long_run_holds_up_no_ticker_and_the_ticks_that_pile_up_become_one_run() {
    let gate = Arc::new(Semaphore::new(0));
    let (engine, clock) = on_clock(main_collection().add(ticker()).add(slow(&gate))).await;
    let _serving = serve(&engine);
    until_running(&engine, "slow").await;
    for version in 2..=5 {
        clock.advance(SECOND);
        until_version(&engine, "clock", version).await;
    }
    assert_eq!(newest(&engine, "slow").await, 0);
    gate.add_permits(10);
    until_version(&engine, "slow", 2).await;
    assert_eq!(select(&engine, "select count(*) from \"slow@2\"").await, "5");
}

#[tokio::test]
async fn a_slow_diamond_below_a_fast_ticker_keeps_advancing_on_matching_versions() {
    const JOIN: &str = "select (select count(*) from slow) l, (select count(*) from quick) r";
    let gate = Arc::new(Semaphore::new(0));
    let collection = main_collection()
        .add(ticker())
        .add(slow(&gate))
        .add(sql("quick", "select * from clock"))
        .add(sql("joined", JOIN));
    let (engine, clock) = on_clock(collection).await;
    let _serving = serve(&engine);
    for round in 1..=3 {
        until_running(&engine, "slow").await;
        for tick in 0..2 {
            clock.advance(SECOND);
            until_version(&engine, "clock", 2 * round + tick).await;
        }
        gate.add_permits(1);
        until_version(&engine, "joined", round).await;
        let rows = 2 * round - 1;
        assert_eq!(select(&engine, "select * from joined").await, format!("{rows},{rows}"));
    }
}

#[tokio::test]
async fn a_failing_function_backs_off_and_stops_no_other() {
    let feed = Feed::whole(&[(1, 10)]);
    feed.state().failures = vec![Error::data("down"); 3];
    let collection = main_collection().add(ticker()).add(feed.publisher().every(SECOND));
    let (engine, clock) = on_clock(collection).await;
    let _serving = serve(&engine);
    let expected = [0, 1, 3, 7];
    for second in 0..=7 {
        until_version(&engine, "clock", second as u64 + 1).await;
        let due = expected.iter().filter(|start| **start <= second).count();
        until(&engine, async || starts(&engine, "load").await.len() >= due).await;
        clock.advance(SECOND);
    }
    assert_eq!(starts(&engine, "load").await[..4], expected);
    assert_eq!(select(&engine, "select * from t").await, "1,10");
}

#[tokio::test]
async fn between_slow_refreshes_a_blink_table_is_empty() {
    let generator = Script::of(&[&[(1, 10)], &[(2, 20)]]).generator().every(10 * SECOND).blink();
    let (engine, clock) = on_clock(main_collection().add(generator)).await;
    let _serving = serve(&engine);
    for (version, rows, wait) in [(1, "1,10", 1), (2, "", 9), (3, "2,20", 0)] {
        until_version(&engine, "t", version).await;
        assert_eq!(select(&engine, "select * from t").await, rows);
        clock.advance(wait * SECOND);
    }
    assert_eq!(starts(&engine, "t").await, [0, 10]);
}

#[tokio::test]
async fn a_cron_fires_in_its_time_zone() {
    // It is 00:16:40 UTC, which is 05:46:40 in Kolkata.
    let publisher = Feed::whole(&[]).publisher().cron("47 5 * * *").time_zone("Asia/Kolkata");
    let (engine, clock) = on_clock(main_collection().add(ticker()).add(publisher)).await;
    let _serving = serve(&engine);
    for (version, wait) in [(1, 19), (2, 1)] {
        until_version(&engine, "clock", version).await;
        clock.advance(wait * SECOND);
    }
    until_version(&engine, "t", 1).await;
    assert_eq!(starts(&engine, "load").await, [20]);
}

/// A file that is as long as the next of these numbers at each look.
struct Upload(Mutex<Vec<i64>>, Arc<Semaphore>);

#[async_trait]
impl Source for Upload {
    async fn read(&self, _: ReadRequest) -> Result<Vec<TableRead>> {
        Ok(vec![TableRead::from_batch("t", batch(&[(1, self.0.lock().unwrap()[0])]))?])
    }

    async fn signature(&self) -> Result<Option<String>> {
        let mut sizes = self.0.lock().unwrap();
        if sizes.len() > 1 {
            sizes.remove(0);
        }
        self.1.add_permits(1);
        Ok(Some(sizes[0].to_string()))
    }
}

#[tokio::test]
async fn a_watched_source_is_read_once_it_has_held_still() {
    let looks = Arc::new(Semaphore::new(0));
    let upload = Upload(Mutex::new(vec![0, 1, 2, 3]), looks.clone());
    let publisher = Publisher::new(upload).name("load").tables(["t"]).watch(SECOND);
    let (engine, clock) = on_clock(main_collection().add(publisher)).await;
    let _serving = serve(&engine);
    for look in 0..6 {
        looks.acquire().await.unwrap().forget();
        if look >= 3 {
            until_version(&engine, "t", 1).await;
        }
        clock.advance(SECOND);
    }
    assert_eq!(select(&engine, "select v from t").await, "3");
    assert_eq!(starts(&engine, "load").await, [3]);
}

#[tokio::test]
async fn stopping_lets_the_runs_in_progress_commit() {
    let (gate, (stop, stopped)) = (Arc::new(Semaphore::new(0)), oneshot::channel());
    let (engine, _clock) = on_clock(main_collection().add(ticker()).add(slow(&gate))).await;
    let stopping = async {
        until_running(&engine, "slow").await;
        stop.send(()).unwrap();
        tokio::task::yield_now().await;
        gate.add_permits(1);
    };
    tokio::join!(engine.serve(async { stopped.await.unwrap() }), stopping);
    assert_eq!(newest(&engine, "slow").await, 1);
}

#[tokio::test]
async fn it_expires_old_versions_by_itself() {
    let (engine, clock) = on_clock(main_collection().add(ticker().blink())).await;
    let _serving = serve(&engine);
    for version in 1..=20 {
        until_version(&engine, "clock", version).await;
        clock.advance(SECOND);
    }
    let first_is_gone = async || {
        clock.advance(SECOND);
        engine.version("clock@1").await.is_err()
    };
    until(&engine, first_is_gone).await;
}

fn last_status(runs: &[(u64, tablecast_core::store::Run)]) -> Option<&'static str> {
    runs.first().map(|(_, run)| run.status())
}

/// Waits until the clock's next version has been seen by the scheduler, and by all that it starts.
async fn tick(engine: &Engine, clock: &tablecast_core::internal::ManualClock) {
    let next = newest(engine, "witness").await + 1;
    clock.advance(SECOND);
    until_version(engine, "witness", next).await;
}

#[tokio::test]
async fn a_cancelled_function_stays_stopped_until_it_is_triggered_or_asked() {
    let (gate, feed) = (Arc::new(Semaphore::new(0)), Feed::whole(&[(1, 1)]));
    let collection = main_collection()
        .add(ticker())
        .add(sql("witness", "select * from clock"))
        .add(feed.publisher())
        .add(slow(&gate).inputs(["t"]));
    let (engine, clock) = on_clock(collection).await;
    let _serving = serve(&engine);
    let name = "main/slow".parse().unwrap();
    let runs = async || engine.store().runs(Some(&name), 10).await.unwrap();
    let cancel = async |count| {
        until_running(&engine, "slow").await;
        clock.advance(SECOND);
        assert!(engine.cancel("slow").unwrap());
        until(&engine, async || runs().await.len() == count).await;
        assert_eq!(last_status(&runs().await), Some("cancelled"));
        gate.add_permits(1);
        for _ in 0..3 {
            tick(&engine, &clock).await;
        }
        assert_eq!(runs().await.len(), count);
    };
    let load = async || engine.run(Selection::of(["load"]).only(true)).await.unwrap();

    load().await;
    cancel(1).await;
    load().await;
    until_version(&engine, "slow", 1).await;

    load().await;
    cancel(3).await;
    engine.run(Selection::of(["slow"])).await.unwrap();
    assert_eq!(last_status(&runs().await), Some("ok"));
}

#[tokio::test]
async fn a_paused_side_holds_up_its_join_until_it_is_resumed() {
    const JOIN: &str = "select (select count(*) from l) a, (select count(*) from r) b";
    let collection = main_collection()
        .add(ticker())
        .add(sql("witness", "select * from clock"))
        .add(sql("l", "select * from clock"))
        .add(sql("r", "select * from clock"))
        .add(sql("joined", JOIN));
    let (engine, clock) = on_clock(collection).await;
    let _serving = serve(&engine);
    until_version(&engine, "joined", 1).await;
    engine.pause("l").await.unwrap();
    tick(&engine, &clock).await;
    until_version(&engine, "r", 2).await;
    assert_eq!((newest(&engine, "l").await, newest(&engine, "joined").await), (1, 1));
    engine.resume("l").await.unwrap();
    until_version(&engine, "joined", 2).await;
    assert_eq!(select(&engine, "select * from joined").await, "2,2");
}

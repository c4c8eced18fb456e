//! Several engines on one store.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use tablecast_core::{
    Abilities, Address, Delivery, Destination, Holding, Mode, Name, Result, async_trait,
    internal::ManualClock,
    store::{CatalogAt, DataAt, Store},
};
use tablecast_engine::{Engine, Event, Selection, Settings, Subscriber};
use tempfile::TempDir;
use tokio::sync::{Barrier, mpsc};

use crate::{cycles::sql, fixture::*, serving::serve};

#[tokio::test]
async fn the_definition_that_was_loaded_last_prevails() {
    let clock = ManualClock::new("2026-03-01T00:00:00Z".parse().unwrap());
    let store = Store::in_memory().await.unwrap().with_clock(clock.clone());
    let (feed, (sender, mut events)) = (Feed::whole(&[(1, 10)]), mpsc::unbounded_channel());
    let start = async |query| {
        clock.advance(Duration::from_millis(1));
        let project = main_collection().add(feed.publisher()).add(sql("u", query));
        let sender = sender.clone();
        let settings = Settings::default().on_event(move |event| _ = sender.send(event.clone()));
        Engine::open(store.clone(), vec![project], settings).await.unwrap()
    };
    let (old, new) = (start("select v from t").await, start("select v + 1 as v from t").await);
    run(&old).await;
    run(&new).await;
    assert!(failure(&old).await.message().contains("newer definition"));

    let serving = serve(&old);
    while !matches!(events.recv().await.unwrap(), Event::Warning(_)) {}
    drop(serving);
    assert_eq!((newest(&new, "u").await, select(&new, "select * from u").await), (2, "11".into()));

    run(&start("select v from t").await).await;
    assert_eq!(select(&new, "select * from u").await, "10");
}

/// Stands for a process that is paused just before it first asks what its destination holds.
struct Paused(Sink, Mutex<Option<Arc<Barrier>>>);

#[async_trait]
impl Destination for Paused {
    fn abilities(&self) -> Abilities {
        self.0.abilities()
    }

    async fn holds(&self, targets: &[(Name, String)]) -> Result<Holding> {
        let pause = self.1.lock().unwrap().take();
        if let Some(pause) = pause {
            pause.wait().await;
            pause.wait().await;
        }
        self.0.holds(targets).await
    }

    async fn deliver(&self, delivery: Delivery) -> Result<()> {
        self.0.deliver(delivery).await
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_paused_worker_does_not_take_a_target_back() {
    let server = std::env::var("TABLECAST_TEST_POSTGRES_URL").expect("run `.ci/servers start`");
    let (folder, schema) = (TempDir::new().unwrap(), format!("s{}", rand::random::<u64>()));
    let mut database = PgConnection::connect(&server).await.unwrap();
    let mut execute = async |sql| database.execute(AssertSqlSafe(sql)).await.unwrap();
    execute(format!("CREATE SCHEMA {schema}")).await;
    let (feed, sink, pause) = (Feed::whole(&[(1, 10)]), Sink::default(), Arc::new(Barrier::new(2)));
    let start = async |subscriber: Subscriber| {
        let catalog = CatalogAt::Postgres {
            url: Address::new(format!("{server}?options=-csearch_path%3D{schema}")),
            lease: Duration::from_mins(5),
            scratch: folder.path().into(),
        };
        let store = Store::open_at(catalog, DataAt::Folder(folder.path().join("data"))).await;
        reopen(&store.unwrap(), main_collection().add(feed.publisher()).add(subscriber)).await
    };
    let paused = Subscriber::new(Paused(sink.clone(), Mutex::new(Some(pause.clone()))));
    let paused = start(paused.name("export").tables(["t"])).await;

    let (cycle, ()) = tokio::join!(paused.run(Selection::all()), async {
        pause.wait().await;
        execute(format!("DELETE FROM {schema}.tablecast_worker")).await;
        feed.state().rows = vec![(1, 20)];
        run(&start(sink.subscriber(Mode::Mirror)).await).await;
        pause.wait().await;
    });
    execute(format!("DROP SCHEMA {schema} CASCADE")).await;
    assert_eq!(sink.rows("t"), ["1,20"]);
    assert!(cycle.unwrap().errors().any(|error| error.message().contains("lost its lease")));
}

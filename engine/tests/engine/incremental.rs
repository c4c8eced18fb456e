//! Source state, `@NEW` and `@CHANGES`, rollback, reset and gc.

use std::sync::{Arc, Mutex};

use tablecast_core::{
    Error, ReadRequest, Result, Source, State, TableRead,
    arrow::{array::AsArray, datatypes::Int64Type},
    async_trait,
    store::{Keep, Kind, TableOptions},
};
use tablecast_engine::{Context, Publisher, Selection, datafusion::prelude::DataFrame};

use crate::{cycles::sql, fixture::*};

#[tokio::test]
async fn a_source_resumes_is_told_of_the_commit_and_is_rewound_by_a_rollback() {
    let feed = Feed::incremental(&[(1, 10)]);
    let engine = open(main_collection().add(feed.publisher())).await;
    run(&engine).await;
    feed.state().rows.push((2, -1));
    run(&engine).await;
    run(&engine).await;
    assert_eq!((newest(&engine, "t").await, feed.state().acknowledged), (2, 2));

    engine.rollback(&engine.version("t@1").await.unwrap()).await.unwrap();
    assert_eq!(select(&engine, "select * from t").await, "1,10");
    feed.state().rows[1] = (2, 20);
    run(&engine).await;
    assert_eq!(select(&engine, "select * from t").await, "1,10 2,20");
}

#[tokio::test]
async fn what_would_lose_or_double_rows_stops_until_it_is_read_in_full() {
    let feed = Feed::incremental(&[(1, 10)]);
    let engine = open(main_collection().add(feed.publisher())).await;
    run(&engine).await;

    let renamed = reopen(engine.store(), main_collection().add(feed.publisher().name("new"))).await;
    assert!(failure(&renamed).await.message().contains("would add them again"));
    let snapshot = main_collection()
        .add(feed.publisher())
        .table("t", TableOptions::new().kind(Kind::Snapshot));
    assert!(
        failure(&reopen(engine.store(), snapshot).await).await.message().contains("erase the rest")
    );
    feed.state().address = "elsewhere".into();
    assert!(failure(&engine).await.advice().unwrap().contains("reset main/load"));

    assert!(engine.run(Selection::all().full(true)).await.unwrap().is_ok());
    assert_eq!(select(&engine, "select * from t").await, "1,10");
}

#[tokio::test]
async fn a_new_kind_or_key_needs_a_reset_and_a_dropped_table_is_read_again() {
    let feed = Feed::incremental(&[(1, 10), (1, 11)]);
    let engine = open(main_collection().add(feed.publisher())).await;
    run(&engine).await;
    let keyed = main_collection().add(feed.publisher()).table("t", TableOptions::new().key(["id"]));
    let engine = reopen(engine.store(), keyed).await;
    assert!(failure(&engine).await.message().contains("its kind is `append`"));
    engine.reset("load").await.unwrap();
    run(&engine).await;
    assert_eq!(select(&engine, "select * from t").await, "1,11");
    engine.drop_table(&"t".parse().unwrap()).await.unwrap();
    run(&engine).await;
    assert_eq!(
        (newest(&engine, "t").await, select(&engine, "select * from t").await),
        (1, "1,11".into())
    );
}

#[tokio::test]
async fn changes_are_net_however_many_versions_piled_up() {
    let feed = Feed::whole(&[(1, 10), (2, 20), (3, 30)]);
    let collection = main_collection()
        .add(feed.publisher())
        .add(
            sql("seen", "select * from \"t@CHANGES\" order by id").trigger_by(Vec::<String>::new()),
        )
        .table("t", TableOptions::new().key(["id"]));
    let engine = open(collection).await;
    let look = async || {
        assert!(engine.run(Selection::of(["seen"])).await.unwrap().is_ok());
        select(&engine, "select * from seen").await
    };
    run(&engine).await;
    assert_eq!(look().await, "insert,1,10 insert,2,20 insert,3,30");
    for rows in [vec![(1, 11), (2, 21), (9, 90)], vec![(1, 10), (2, 22), (4, 40)]] {
        feed.state().rows = rows;
        run(&engine).await;
    }
    assert_eq!(look().await, "update,2,22 delete,3,30 insert,4,40");
    assert_eq!(look().await, "");
}

#[tokio::test]
async fn a_reader_of_new_rows_never_doubles_them_and_holds_back_gc() {
    let feed = Feed::incremental(&[(1, 10)]);
    let publishing = || {
        main_collection()
            .add(feed.publisher())
            .table("t", TableOptions::new().keep(Keep::Versions(1)))
    };
    let all = publishing()
        .add(sql("log", "select * from \"t@NEW\""))
        .table("log", TableOptions::new().kind(Kind::Append));
    let engine = open(all).await;
    run(&engine).await;
    let alone = reopen(engine.store(), publishing()).await;
    for id in [2, 3] {
        feed.state().rows.push((id, 0));
        run(&alone).await;
    }
    assert_eq!(alone.gc().await.unwrap().versions, 0);
    run(&engine).await;
    assert_eq!(select(&engine, "select id from log").await, "1 2 3");
    assert_eq!(engine.gc().await.unwrap().versions, 2);
    assert!(engine.version("t@1").await.unwrap_err().message().contains("no longer kept"));

    let cycle = engine.run(Selection::all().full(true)).await.unwrap();
    assert_eq!(statuses(&cycle), "load ran, log failed");
    engine.reset("log").await.unwrap();
    run(&engine).await;
    assert_eq!(select(&engine, "select id from log").await, "1 2 3");
}

#[tokio::test]
async fn a_body_advances_the_parameters_with_its_version() {
    async fn load(t: DataFrame, context: Context) -> Result<DataFrame> {
        for batch in t.clone().collect().await? {
            if let Some(last) = batch.column(0).as_primitive::<Int64Type>().values().last() {
                context.set_value("since", last);
            }
        }
        Ok(t)
    }
    let feed = Feed::whole(&[(1, 10), (2, 20)]);
    let engine =
        open(main_collection().add(feed.publisher().body(load).initial_values([("since", 1)])))
            .await;
    run(&engine).await;
    run(&engine).await;
    feed.state().rows.push((3, 30));
    run(&engine).await;
    assert_eq!(
        (newest(&engine, "t").await, select(&engine, "select id from t").await),
        (2, "2 3".into())
    );
}

#[tokio::test]
async fn every_table_is_acknowledged_and_a_failure_is_recorded() {
    #[derive(Clone, Default)]
    struct Queues(Arc<Mutex<Vec<String>>>);

    #[async_trait]
    impl Source for Queues {
        async fn read(&self, _: ReadRequest) -> Result<Vec<TableRead>> {
            let read = |name| {
                Ok(TableRead::from_batch(name, batch(&[(1, 1)]))?.with_state(State::new(&1)?))
            };
            ["a", "b"].map(read).into_iter().collect()
        }

        async fn committed(&self, table: &str, _: &State) -> Result<()> {
            self.0.lock().unwrap().push(table.into());
            if table == "a" { Err(Error::transient("the queue is down")) } else { Ok(()) }
        }
    }

    let queues = Queues::default();
    let engine = open(main_collection().add(Publisher::new(queues.clone()).name("load"))).await;
    run(&engine).await;
    assert_eq!(*queues.0.lock().unwrap(), ["a", "b"]);
    let (_, recorded) = engine.store().runs(None, 1).await.unwrap().remove(0);
    assert_eq!(
        recorded.notices,
        ["the source was not told of the commit of `a`: the queue is down"]
    );
}

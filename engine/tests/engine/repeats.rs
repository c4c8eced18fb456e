//! A table with no key that gets the same rows again.

use tablecast_core::{
    Mode,
    store::{Kind, Store, TableOptions},
};
use tablecast_engine::{Check, Cycle, OnFailure, Selection, Status};

use crate::{cycles::sql, fixture::*};

/// The functions of a cycle that read any row.
fn readers(cycle: &Cycle) -> Vec<&str> {
    let read = cycle
        .outcomes()
        .iter()
        .filter(|it| matches!(&it.status, Status::Ran(run) if run.rows_read > 0));
    let mut names: Vec<_> = read.map(|it| it.function.bare()).collect();
    names.sort_unstable();
    names
}

#[tokio::test]
async fn mirrors_and_deterministic_sql_do_no_work_and_all_else_sees_a_new_version() {
    let (feed, mirror, log) = (Feed::whole(&[(1, 10), (2, 20)]), Sink::default(), Sink::default());
    let collection = main_collection()
        .add(feed.publisher())
        .add(sql("total", "select sum(v) as v from t where id in (select id from t)"))
        .add(sql("twice", "select v * 2 as v from total"))
        .add(sql("clock", "select v from t where date '2000-01-01' < (select current_date)"))
        .add(sql("aged", "select age(timestamp '2000-01-01') as age from t"))
        .add(sql("dice", "select random() as r from t"))
        .add(sql("keyed", "select * from t"))
        .table("keyed", TableOptions::new().key(["id"]))
        .add(sql("warned", "select * from t"))
        .check("warned", Check::unique(["v"]).on_failure(OnFailure::Warn))
        .add(sql("child", "select * from t"))
        .check("child", Check::references(["id"], "keyed", ["id"]))
        .add(sql("fresh", "select * from \"t@NEW\""))
        .add(sql("pile", "select * from t"))
        .table("pile", TableOptions::new().kind(Kind::Append))
        .add(mirror.subscriber(Mode::Mirror).tables(["twice"]))
        .add(log.subscriber(Mode::Append).name("log").each_version(true));
    let engine = open(collection).await;
    run(&engine).await;
    assert_eq!(
        readers(&run(&engine).await),
        ["aged", "child", "clock", "dice", "fresh", "load", "log", "pile", "warned"]
    );
    assert_eq!((newest(&engine, "t").await, newest(&engine, "twice").await), (2, 2));
    assert_eq!(select(&engine, "select * from twice").await, "60");
    assert_eq!((log.rows("t").len(), mirror.rows("twice")), (4, vec!["60".to_owned()]));
    assert_eq!(readers(&engine.run(Selection::of(["twice"])).await.unwrap()), ["twice"]);

    feed.state().rows[0] = (1, 11);
    run(&engine).await;
    assert_eq!(mirror.rows("twice"), ["62"]);
    engine.rollback(&engine.version("total@1").await.unwrap()).await.unwrap();
    run(&engine).await;
    assert_eq!(select(&engine, "select * from total").await, "31");
    assert_eq!(mirror.rows("twice"), ["62"]);
}

#[tokio::test]
async fn an_edited_query_runs_on_the_same_rows() {
    let (feed, store) = (Feed::whole(&[(1, 10)]), Store::in_memory().await.unwrap());
    for (query, answer) in [("select v from t", "10"), ("select v + 1 as v from t", "11")] {
        let engine =
            reopen(&store, main_collection().add(feed.publisher()).add(sql("u", query))).await;
        run(&engine).await;
        assert_eq!(select(&engine, "select v from u").await, answer);
    }
}

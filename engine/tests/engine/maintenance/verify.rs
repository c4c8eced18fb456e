//! Comparing a transformer's tables with a full run.

use tablecast_core::{
    Name, TableRead,
    internal::{Commit, Start, TableWriter},
    store::{Kind, TableOptions},
};
use tablecast_engine::{Engine, Selection, Transformer, Verdict};

use super::{bag, model, project};
use crate::fixture::{Feed, main_collection, open, reopen, run};

/// Puts a query's rows in `m`, behind its transformer's back.
async fn tamper(engine: &Engine, sql: &str) {
    let (store, table) = (engine.store(), "m".parse::<Name>().unwrap());
    let (view, answer) = (store.view().await.unwrap(), engine.query(sql).await.unwrap());
    let read = TableRead::new("m", answer.schema().clone()).with_rows(answer.into_batches());
    let writer = TableWriter::new(&view, &table, TableOptions::new().key(["id"]), Start::Resume);
    let drafts = Vec::from_iter(writer.write(read).await.unwrap().draft);
    let progress = store.progress(&table).await.unwrap();
    store.commit(Commit { function: table, progress, drafts, run: None }).await.unwrap();
}

async fn verdict(engine: &Engine, repair: bool) -> String {
    match engine.verify_transformers(Selection::all(), repair).await.unwrap().remove(0).verdict {
        Verdict::Differs { keys, repaired, .. } => format!("{}, {repaired}", keys.join(", ")),
        Verdict::Unchecked { why, .. } => why,
        _ => "equal".into(),
    }
}

#[tokio::test]
async fn a_wrong_table_is_found_and_repaired_and_one_that_is_behind_is_right() {
    let feed = Feed::whole(&[(1, 10), (2, 20)]);
    let engine = open(project(&feed, model("select id, v from t"), &["id"])).await;
    assert_eq!(verdict(&engine, false).await, "it has yet to run as it is defined now");
    run(&engine).await;
    feed.state().rows.push((3, 30));
    let keyed = TableOptions::new().key(["id"]);
    run(&reopen(engine.store(), main_collection().add(feed.publisher()).table("t", keyed)).await)
        .await;
    assert_eq!(verdict(&engine, false).await, "equal");

    tamper(&engine, "select id + 1 as id, v from m").await;
    let found = "missing: id = 1, different: id = 2, extra: id = 3";
    assert_eq!(verdict(&engine, false).await, format!("{found}, false"));
    assert_eq!(verdict(&engine, true).await, format!("{found}, true"));
    assert_eq!(bag(&engine, "select * from m").await, "1,10 2,20 3,30");
}

#[tokio::test]
async fn a_limit_above_groups_excuses_no_difference() {
    let sql = "select id, sum(v) as v from t group by id order by 2 limit 5";
    let engine = open(project(&Feed::whole(&[(1, 10)]), model(sql), &["id"])).await;
    run(&engine).await;
    tamper(&engine, "select id, -v as v from m").await;
    assert_eq!(verdict(&engine, true).await, "different: id = 1, true");
}

#[tokio::test]
async fn a_table_beside_one_that_is_appended_to_is_compared_and_not_run_again() {
    let both = Transformer::from_sql([("m", "select * from t"), ("pile", "select * from t")]);
    let project = project(&Feed::whole(&[(1, 10)]), both, &["id"]);
    let engine = open(project.table("pile", TableOptions::new().kind(Kind::Append))).await;
    run(&engine).await;
    tamper(&engine, "select id, -v as v from m").await;
    assert_eq!(verdict(&engine, true).await, "different: id = 1, false");
    assert_eq!(bag(&engine, "select * from pile").await, "1,10");
}

#[tokio::test]
async fn only_the_last_digits_of_a_sum_of_floats_may_differ() {
    let sql = "select id, sum(v::float8) as total, max(v::float8) as most from t group by id";
    let engine = open(project(&Feed::whole(&[(1, 10)]), model(sql), &["id"])).await;
    run(&engine).await;
    tamper(&engine, "select id, total + 1e-14 as total, most from m").await;
    assert_eq!(verdict(&engine, false).await, "equal");
    tamper(&engine, "select id, total + 0.001 as total, most from m").await;
    assert_eq!(verdict(&engine, true).await, "different: id = 1, true");
    tamper(&engine, "select id, total, most + 1e-14 as most from m").await;
    assert_eq!(verdict(&engine, false).await, "different: id = 1, false");
}

//! A Rust body that takes changes and returns edits.

use tablecast_core::{Result, store::Store};
use tablecast_engine::{
    Changes, Edits, Engine, Settings, Transformer,
    datafusion::prelude::{col, lit},
};

use super::{bag, how, project, run_of};
use crate::fixture::{Feed, failure, open, reopen, run};

fn above(least: i64) -> Transformer {
    let body = move |Changes { old, new, .. }| async move {
        Result::Ok(Edits::new(new.filter(col("v").gt(lit(least)))?, old))
    };
    Transformer::new(body).inputs(["t@CHANGES"]).outputs(["m"]).revision(least)
}

#[tokio::test]
async fn edits_follow_changes_and_start_over_when_they_must() {
    let (feed, store) =
        (Feed::whole(&[(1, 1), (2, 20), (3, 30)]), Store::in_memory().await.unwrap());
    let engine = reopen(&store, project(&feed, above(10), &["id"])).await;
    assert_eq!(how(&run(&engine).await), "it started over, with every row as new");
    feed.state().rows = vec![(1, 11), (2, 2), (4, 40)];
    let cycle = run(&engine).await;
    assert_eq!((how(&cycle), run_of(&cycle).rows_read), ("incremental", 6));
    assert_eq!(bag(&engine, "select * from m").await, "1,11 4,40");

    engine.rollback(&engine.version("m@1").await.unwrap()).await.unwrap();
    feed.state().rows.push((5, 50));
    run(&engine).await;
    assert_eq!(bag(&engine, "select * from m").await, "1,11 4,40 5,50");
    let revised = reopen(&store, project(&feed, above(45), &["id"])).await;
    run(&revised).await;
    assert_eq!(bag(&revised, "select * from m").await, "5,50");
}

#[tokio::test]
async fn with_no_key_a_delete_is_a_whole_row_that_must_be_there() {
    let feed = Feed::whole(&[(1, 1), (2, 20)]);
    let engine = open(project(&feed, above(10), &[])).await;
    run(&engine).await;
    feed.state().rows[1].1 = 21;
    run(&engine).await;
    assert_eq!(bag(&engine, "select * from m").await, "2,21");
    feed.state().rows.remove(0);
    assert!(failure(&engine).await.message().contains("deletes a row that the table doesn't have"));
}

#[tokio::test]
async fn changes_need_their_reference_and_deletes_the_key() {
    let feed = Feed::whole(&[(1, 1)]);
    let plain = vec![project(&feed, above(0).inputs(["t"]), &["id"])];
    let opened = Engine::open(Store::in_memory().await.unwrap(), plain, Settings::default()).await;
    assert_eq!(opened.err().unwrap().advice(), Some("write that input as `main/t@CHANGES`"));

    let body = async |it: Changes| Ok(Edits::new(it.new, it.old.select_columns(&["v"])?));
    let keyless = Transformer::new(body).inputs(["t@CHANGES"]).outputs(["m"]);
    let error = failure(&open(project(&feed, keyless, &["id"])).await).await;
    assert!(
        error.to_string().contains("`id`") && error.message().contains("the deletes must have")
    );
}

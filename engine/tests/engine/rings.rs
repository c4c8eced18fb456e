//! The rules of rings.

use itertools::Itertools;
use tablecast_core::{internal::Point, store::TableOptions};
use tablecast_engine::Ring;

use crate::{cycles::sql, fixture::*, ticking::*};

fn ids(ids: impl IntoIterator<Item = i64>) -> Vec<(i64, i64)> {
    ids.into_iter().map(|id| (id, 0)).collect()
}

#[tokio::test]
async fn it_holds_the_latest_rows_in_order_and_ignores_removals() {
    let script = Script::of(&[&ids(1..=2), &ids(3..=4), &ids(5..=11), &[]]);
    let engine = open(main_collection().add(script.timed()).add(Ring::of("t", 3).name("r"))).await;
    for expected in ["1 2", "2 3 4", "9 10 11", "9 10 11"] {
        run(&engine).await;
        assert_eq!(select(&engine, "select id from r").await, expected);
    }
}

#[tokio::test]
async fn it_starts_with_the_parents_latest_rows_unless_told_not_to() {
    let feed = Feed::incremental(&ids(1..=5));
    let collection = main_collection()
        .add(feed.publisher())
        .add(Ring::of("t", 3).name("filled"))
        .add(Ring::of("t", 3).name("fresh").initialize(false));
    let engine = open(collection).await;
    for expected in [["3 4 5", ""], ["4 5 6", "6"]] {
        run(&engine).await;
        let filled = select(&engine, "select id from filled").await;
        assert_eq!([filled, select(&engine, "select id from fresh").await], expected);
        feed.state().rows.push((6, 0));
    }
}

#[tokio::test]
async fn a_static_parent_is_an_error_only_if_the_ring_starts_empty() {
    let fixed = || main_collection().add(Script::of(&[&ids(1..=2)]).generator());
    let fault = fault(fixed().add(Ring::of("t", 1).name("r").initialize(false))).await;
    assert!(fault.contains("its parent `main/t` is static"), "{fault}");
    let engine = open(fixed().add(Ring::of("t", 1).name("r"))).await;
    run(&engine).await;
    assert_eq!(select(&engine, "select id from r").await, "2");
}

#[tokio::test]
async fn a_parent_that_modifies_a_row_fails_it_in_that_cycle() {
    let feed = Feed::whole(&[(1, 10)]);
    let collection = main_collection().add(feed.publisher()).add(Ring::of("t", 3).name("r"));
    let engine = open(collection.table("t", TableOptions::new().key(["id"]))).await;
    run(&engine).await;
    feed.state().rows = vec![(1, 11)];
    assert!(failure(&engine).await.message().contains("version 2 of `main/t` modified rows"));
    assert_eq!(select(&engine, "select * from r").await, "1,10");
}

#[tokio::test]
async fn any_output_can_be_a_ring_and_its_history_is_bounded() {
    let script = Script::default();
    let collection = main_collection()
        .add(script.timed())
        .add(sql("r", "select id from t"))
        .table("r", TableOptions::new().ring(2));
    let engine = open(collection).await;
    for id in 1..=30 {
        script.push(batch(&ids([id])));
        run(&engine).await;
    }
    assert_eq!(select(&engine, "select * from r").await, [29, 30].iter().join(" "));
    let oldest =
        engine.view().await.unwrap().resolve(&"main/r".parse().unwrap(), Point::Initial(0)).await;
    assert_eq!(oldest.unwrap().unwrap().number(), 15);
}

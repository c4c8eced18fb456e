//! Which streams are read, and what their records do to their tables.

use serde_json::{Value, json};
use tablecast_core::{Extent, ReadRequest, Source, TableRequest};
use tablecast_taps::StreamOptions;

use crate::{
    script::{
        Script, airbyte,
        singer::{self, record},
        usual,
    },
    store::{Store, assert_says, failure},
};

fn row(stream: &str, id: u32, v: &str) -> String {
    record(stream, &json!({ "id": id, "v": v }).to_string())
}

fn deleted(stream: &str, id: u32) -> String {
    record(stream, &json!({ "id": id, "_sdc_deleted_at": "2026-01-01T00:00:00Z" }).to_string())
}

fn versioned(id: u32, version: u32) -> String {
    json!({ "type": "RECORD", "stream": "a", "record": { "id": id }, "version": version })
        .to_string()
}

fn activate(version: u32) -> String {
    json!({ "type": "ACTIVATE_VERSION", "stream": "a", "version": version }).to_string()
}

#[tokio::test]
async fn a_full_stream_replaces_and_an_incremental_one_merges() {
    let script =
        Script::singer([singer::stream("f", "FULL_TABLE"), singer::stream("i", "INCREMENTAL")]);
    let lines = [row("f", 1, "a"), row("i", 1, "a"), row("f", 2, "a"), row("i", 2, "a")];
    let mut store = Store::of(&script.prints(&lines)).await;
    store.run(&script.prints(&[row("i", 2, "b"), row("f", 2, "b")])).await.unwrap();
    assert_eq!(store.rows("f"), ["2|b"]);
    assert_eq!(store.rows("i"), ["1|a", "2|b"]);
    assert_eq!(store.tables["i"].extent, Some(Extent::Additions));
}

#[tokio::test]
async fn marked_deletes_are_applied_in_order() {
    for method in ["FULL_TABLE", "INCREMENTAL"] {
        let script = Script::singer([singer::stream("a", method)]);
        let mut store = Store::of(&script.prints(&[row("a", 1, "x"), row("a", 2, "x")])).await;
        let lines =
            [deleted("a", 1), row("a", 3, "x"), deleted("a", 2), deleted("a", 3), row("a", 2, "y")];
        store.run(&script.prints(&lines)).await.unwrap();
        assert_eq!(store.rows("a"), ["2|y"], "{method}");
    }
}

#[tokio::test]
async fn a_new_version_removes_the_rows_of_the_others() {
    let script = Script::singer([singer::stream("a", "INCREMENTAL")]);
    let mut store = Store::default();
    for (lines, ids) in [
        (vec![activate(1), versioned(1, 1)], "1"),
        (vec![activate(1), versioned(2, 1)], "1 2"),
        (vec![versioned(3, 1), versioned(2, 2), versioned(4, 2), activate(2)], "2 4"),
        (vec![versioned(5, 3)], "2 4 5"),
    ] {
        store.run(&script.prints(&lines)).await.unwrap();
        assert_eq!(store.rows("a").join(" ").replace("|∅", ""), ids);
    }
    assert_says(&store.run(&script.prints(&[activate(3)])).await.unwrap_err(), "run --full");
    store.run(&script.prints(&[activate(4)])).await.unwrap();
    assert!(store.rows("a").is_empty());
}

#[tokio::test]
async fn no_row_that_is_sent_again_is_stored_twice() {
    let mut stream = singer::keyless("a", usual());
    stream["replication_key"] = "id".into();
    let script = Script::singer([stream]);
    let source = script.prints(&[row("a", 1, "x"), row("a", 1, "x"), singer::state("1")]);
    let mut store = Store::of(&source).await;
    store.run(&source).await.unwrap();
    assert_eq!((store.rows("a").len(), script.read("state")), (2, String::new()));
    assert_eq!(store.said(), "`a` has no key, so it is read whole");
    assert_says(
        &failure(&source.clone().table("a", StreamOptions::default().cursor("v"))).await,
        "give the table a `key`",
    );

    let declared = TableRequest::default().with_key(vec!["id".to_owned()]);
    let mut store = Store { declared, ..Store::default() };
    store.run(&source).await.unwrap();
    assert_eq!(store.tables["a"].extent, Some(Extent::Additions));
    store.declared = store.declared.with_appends(true);
    assert_says(&store.run(&source).await.unwrap_err(), "would store it twice");
}

#[tokio::test]
async fn the_catalog_selects_streams_and_sets_their_cursors() {
    let script = Script::singer(["db-a", "db-b"].map(|name| {
        let mut stream = singer::stream(name, "");
        stream["stream"] = name[3..].into();
        stream
    }));
    let source = script
        .prints(&[row("a", 1, "x"), row("b", 2, "x")])
        .select(["*-a"])
        .table("db-a", StreamOptions::default().cursor("v"));
    let store = Store::of(&source).await;
    assert_eq!((store.tables.len(), store.rows("db-a")), (1, vec!["1|x".into()]));
    let catalog: Value = serde_json::from_str(&script.read("catalog")).unwrap();
    let [a, b] = [0, 1].map(|at| &catalog["streams"][at]["metadata"][0]["metadata"]);
    assert_eq!(
        json!([a["selected"], a["replication-key"], b["selected"]]),
        json!([true, "v", false])
    );

    assert_says(&failure(&source.clone().select(["db-aa"])).await, "did you mean `db-a`?");
    assert_says(
        &failure(&source.table("db-a", StreamOptions::default().cursor("w"))).await,
        "there is no column `w`",
    );
    assert_says(
        &failure(&script.prints(&[row("c", 1, "x")])).await,
        "`c`, which is not in its catalog",
    );
}

#[tokio::test]
async fn a_namespace_is_part_of_the_name() {
    let script = Script::airbyte(["x", "y"].map(|namespace| {
        let mut stream = airbyte::stream("a");
        stream["namespace"] = namespace.into();
        stream
    }));
    let record = json!({ "type": "RECORD", "record": { "stream": "a", "namespace": "y", "data": { "id": 1 } } });
    let store = Store::of(&script.prints(&[record.to_string()])).await;
    assert_eq!((store.rows("x-a").len(), store.rows("y-a").len()), (0, 1));
    assert_says(&failure(&script.prints(&[airbyte::record("a", "{}")])).await, "several");
}

#[tokio::test]
async fn a_stream_that_the_tap_skips_keeps_its_rows() {
    let script = Script::singer(["a", "b"].map(|name| singer::stream(name, "FULL_TABLE")));
    let mut store = Store::of(&script.prints(&[row("a", 1, "x"), row("b", 1, "x")])).await;
    store.run(&script.prints(&[singer::schema("a", usual())])).await.unwrap();
    assert_eq!((store.rows("a").len(), store.rows("b").len()), (0, 1));
    assert!(store.said().contains("said nothing of `b`"));
    assert_says(&failure(&script.does("true")).await, "without a word of its streams");
}

#[tokio::test]
async fn a_plan_and_a_peek_start_no_sync() {
    let script =
        Script::singer([singer::stream("a", "INCREMENTAL"), singer::keyless("b", json!({}))]);
    let offers = script.source().offers(ReadRequest::default()).await.unwrap().unwrap();
    let offers =
        offers.iter().map(|it| (it.name(), it.reads(), it.schema().unwrap().columns().len()));
    assert_eq!(
        Vec::from_iter(offers),
        [("a", "the whole stream, and later only what is new", 2), ("b", "the whole stream", 1)]
    );
    let peeks = script.source().peek(ReadRequest::default()).await.unwrap();
    assert_eq!(Vec::from_iter(peeks.iter().map(|it| it.read.name())), ["a", "b"]);
    assert_eq!(script.syncs(), 0);
}

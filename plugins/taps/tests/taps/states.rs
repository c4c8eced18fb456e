//! One state for several streams loses none of their rows.

use serde_json::{Value, json};
use tablecast_core::{Extent, Source};
use tablecast_taps::{StreamOptions, TapSource};

use crate::{
    script::{Script, airbyte, singer},
    store::{Store, assert_says, failure},
};

fn follower(log: &str) -> Script {
    let script = Script::airbyte(["a", "b"].map(airbyte::stream));
    script.write("body", airbyte::FOLLOWER);
    script.write("log", log);
    script
}

#[tokio::test]
async fn streams_with_one_state_are_read_together_from_it() {
    let script = follower("1 a\n2 b\n3 a\n");
    let mut store = Store::of(&script.source()).await;
    script.write("log", "1 a\n2 b\n3 a\n4 b\n");
    store.run(&script.source()).await.unwrap();
    assert_eq!(script.syncs(), 2);
    assert_eq!((store.tables["a"].given, store.tables["b"].given), (1, 1));
    assert_eq!([store.rows("a"), store.rows("b")], [["1|∅", "3|∅"], ["2|∅", "4|∅"]]);
}

#[tokio::test]
async fn a_newly_selected_stream_is_read_from_its_start() {
    let script = follower("1 b\n2 a\n3 a\n");
    let mut store = Store::of(&script.source().select(["a"])).await;
    store.run(&script.source()).await.unwrap();
    assert_eq!((store.tables["a"].given, store.rows("b")), (1, vec!["1|∅".to_owned()]));
}

#[tokio::test]
async fn a_stream_that_was_rolled_back_or_left_out_catches_up() {
    for is_left_out in [false, true] {
        let script = follower("1 a\n2 b\n");
        let mut store = Store::of(&script.source()).await;
        let old = store.tables["b"].clone();
        script.write("log", "1 a\n2 b\n3 b\n4 a\n");
        store.left_out.extend(is_left_out.then(|| "b".to_owned()));
        store.run(&script.source()).await.unwrap();
        if store.left_out.pop().is_none() {
            store.tables.insert("b".into(), old);
        }
        assert_eq!(store.rows("b"), ["2|∅"]);
        store.run(&script.source()).await.unwrap();
        assert_eq!(store.rows("b"), ["2|∅", "3|∅"]);
        assert_eq!(store.tables["a"].given, 1);
    }
}

#[tokio::test]
async fn a_whole_stream_is_never_given_a_state() {
    let script = follower("1 b\n2 a\n");
    let source = script.source().table("b", StreamOptions::default().whole(true));
    let mut store = Store::of(&source).await;
    store.run(&source).await.unwrap();
    assert_eq!(
        (store.tables["b"].extent, store.rows("b")),
        (Some(Extent::Whole), vec!["1|∅".into()])
    );
}

#[tokio::test]
async fn states_of_single_streams_are_put_together_for_one_run() {
    let script = Script::airbyte(["a", "b", "c"].map(airbyte::stream));
    let own = |name: &str, n: u32| {
        let stream = json!({ "stream_descriptor": { "name": name }, "stream_state": { "n": n } });
        json!({ "type": "STREAM", "stream": stream })
    };
    let message = |state| json!({ "type": "STATE", "state": state }).to_string();
    let source = script.prints(&[own("a", 1), own("b", 2), own("a", 3)].map(message));
    let mut store = Store::of(&source.clone().select(["a", "b"])).await;
    script.write("lines", &message(own("c", 4)));
    for _ in 0..2 {
        store.run(&source).await.unwrap();
    }
    assert_eq!(script.syncs(), 1 + 2 + 1);
    let given: Value = serde_json::from_str(&script.read("state")).unwrap();
    assert_eq!(given, json!([own("a", 3), own("b", 2), own("c", 4)]));
}

#[tokio::test]
async fn a_state_comes_back_exactly_and_only_after_a_success() {
    let script = Script::singer([singer::stream("a", "INCREMENTAL")]);
    let first = r#"{"at":123456789012345678901234567890.10}"#;
    let source = script.prints(&[singer::record("a", r#"{"id":1}"#), singer::state(first)]);
    let mut store = Store::of(&source).await;
    let later = [
        singer::record("a", r#"{"id":2}"#),
        singer::state("2"),
        singer::record("a", r#"{"id":3}"#),
    ];
    script.write("lines", &(later.join("\n") + "\n"));
    store.run(&script.does("cat lines; kill -KILL $$")).await.unwrap_err();
    store.run(&script.does("cat lines")).await.unwrap();
    assert_eq!(script.read("state"), first);
    assert_eq!(store.rows("a"), ["1|∅", "2|∅", "3|∅"]);
}

#[tokio::test]
async fn a_log_applies_deletes_and_is_read_again_if_a_table_loses_its_place() {
    let script = Script::airbyte(["a", "b"].map(|name| {
        let mut stream = airbyte::stream(name);
        stream["json_schema"]["properties"]["_ab_cdc_deleted_at"] = json!({ "type": "string" });
        stream
    }));
    script.write("log", "1 a\n2 b\n3 a\n4 a\n");
    assert_says(&failure(&script.does(airbyte::FOLLOWER)).await, "set `cdc = true`");
    let source = script.source().cdc(true);
    let mut store = Store::of(&source).await;
    script.write("lines", &airbyte::record("a", r#"{"id":1,"_ab_cdc_deleted_at":"now"}"#));
    store.run(&script.does("cat lines").cdc(true)).await.unwrap();
    assert_eq!(store.rows("a"), ["3|∅|∅", "4|∅|∅"]);

    store.tables.get_mut("b").unwrap().state = None;
    script.write("log", "2 b\n4 a\n");
    store.run(&script.does(airbyte::FOLLOWER).cdc(true)).await.unwrap();
    assert_eq!((script.syncs(), script.read("state")), (3, String::new()));
    assert_eq!(store.rows("a"), ["4|∅|∅"]);
    assert!(store.said().contains("all are read again"));
}

#[tokio::test]
async fn a_tap_is_not_trusted_with_a_log() {
    let script = Script::singer([singer::stream("a", "LOG_BASED")]);
    assert_says(&failure(&script.source()).await, "may discard changes");
    assert_eq!(script.syncs(), 0);
}

async fn fingerprint(config: Value) -> String {
    TapSource::singer("tap").config(config).fingerprint("a").await.unwrap()
}

/// Whether a state is still good once each `X` in a config has become something else.
async fn outlasts_a_change(config: &Value) -> bool {
    let with = |it| serde_json::from_str(&config.to_string().replace('X', it)).unwrap();
    fingerprint(with("old")).await == fingerprint(with("new")).await
}

#[tokio::test]
async fn a_state_is_good_for_other_credentials() {
    for config in [
        json!({ "api_token": "X", "credentials": { "client_secret": { "$secret": "X" } } }),
        json!({ "url": { "$secret": "postgres://me:X@db:5432/shop?sslpassword=X&a=1" } }),
        json!({ "url": "postgres://me:a/X@db/shop" }),
        json!({ "dsn": "Server=db;Pwd=X;", "additional_auth_tokens": ["X"] }),
        json!({ "identity": "-----BEGIN PRIVATE KEY-----\nX" }),
    ] {
        assert!(outlasts_a_change(&config).await, "{config}");
    }
}

#[tokio::test]
async fn a_state_is_not_good_for_any_other_setting() {
    for config in [
        json!({ "project_key": "X" }),
        json!({ "country_code": "X" }),
        json!({ "author": "X" }),
        json!({ "account": { "$secret": "X" } }),
        json!({ "credentials": { "account": "X" } }),
        json!({ "streams": { "X": {} } }),
        json!({ "url": { "$secret": "postgres://me:pw@db/X" } }),
        json!({ "url": "postgres://X:pw@db/shop" }),
        json!({ "url": "http://[::1]:8080/X?owner=a@example.com" }),
        json!({ "url": "mongodb://one:27017,two:27017/X?appName=a@b" }),
        json!({ "url": "https://api:8443/rows?token=t&owner=X@example.com" }),
    ] {
        assert!(!outlasts_a_change(&config).await, "{config}");
    }
    let tables =
        |a, b| json!({ "tables": [{ "name": "a", "from": a }, { "name": "b", "from": b }] });
    assert_ne!(fingerprint(tables(1, 2)).await, fingerprint(tables(2, 1)).await);
}

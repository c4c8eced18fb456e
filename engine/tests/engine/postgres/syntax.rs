//! What the parser or DataFusion's planner would misread. These need no server.

use tablecast_engine::Engine;

use crate::fixture::{main_collection, open, select};

async fn assert_refused(engine: &Engine, query: &str, words: &str) {
    let Err(error) = engine.query(query).await else { panic!("`{query}` is answered") };
    assert!(error.message().contains(words), "{query}: {error}");
}

#[tokio::test]
async fn a_power_never_binds_as_loosely_as_an_exclusive_or() {
    let engine = open(main_collection()).await;
    for query in ["select 1 + 2.0 ^ 2", "select 3.0 ^ 2 + 4.0 ^ 2", "select 2::float8 ^ 3 * 2"] {
        assert_refused(&engine, query, "needs parentheses").await;
    }
    assert_eq!(select(&engine, "select (1 + (2.0 ^ 2))::int, 1 + 2 ^ 5").await, "5,6");
}

#[tokio::test]
async fn nested_casts_to_a_timestamp_are_each_typed_once() {
    let engine = open(main_collection()).await;
    let query = format!("select 0{} as v", "::bigint::timestamp".repeat(24));
    assert_eq!(select(&engine, &query).await, "1970-01-01T00:00:00");
    assert_eq!(select(&engine, "select 90::timestamp").await, "1970-01-01T00:01:30");
}

//! What the parser or DataFusion's planner would misread. These need no server.

use crate::fixture::{main_collection, open, select};

#[tokio::test]
async fn nested_casts_to_a_timestamp_are_each_typed_once() {
    let engine = open(main_collection()).await;
    let query = format!("select 0{} as v", "::bigint::timestamp".repeat(24));
    assert_eq!(select(&engine, &query).await, "1970-01-01T00:00:00");
    assert_eq!(select(&engine, "select 90::timestamp").await, "1970-01-01T00:01:30");
}

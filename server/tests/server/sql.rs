//! What SQL over HTTP gives, and what it is kept from.

use std::time::Duration;

use futures::{StreamExt, future::join_all};
use serde_json::{Value, json};

use crate::fixture::{Site, assert_refused, options, text};

#[tokio::test]
async fn no_digit_is_lost_and_text_stays_text() {
    let site = Site::loaded(options()).await;
    let query = "select 9007199254740993 a, 12345678901234567890.1234567890 b, '=1+1' c, '' d, \
                 cast(null as text) e";
    let json = text(site.sql(query, "json").await).await;
    let row =
        r#"{"a":9007199254740993,"b":12345678901234567890.1234567890,"c":"=1+1","d":"","e":null}"#;
    assert!(json.contains(row), "{json}");
    let csv = "a,b,c,d,e\n9007199254740993,12345678901234567890.1234567890,=1+1,\"\",\n";
    assert_eq!(text(site.sql(query, "csv").await).await, csv);
    let guarded = format!("\u{FEFF}{}", csv.replace('=', "'="));
    assert_eq!(site.sql(query, "spreadsheet").await.bytes().await.unwrap(), guarded);
}

#[tokio::test]
async fn an_answer_that_postgres_would_not_give_comes_with_a_notice() {
    let site = Site::loaded(options()).await;
    let json = text(site.sql("select 2 ^ 3", "json").await).await;
    assert!(json.contains(r#""notices":["`^` is an exclusive or"#), "{json}");
}

#[tokio::test]
async fn it_reads_no_file_and_changes_nothing() {
    let site = Site::loaded(options()).await;
    let (file, out) = (site.path("users.csv"), site.path("out.csv"));
    let (file, written) = (file.display(), out.display());
    for query in [
        format!("select * from '{file}'"),
        format!("select * from \"file://{file}\""),
        format!("select * from read_csv('{file}')"),
        format!("create external table t stored as csv location '{file}'"),
        format!("copy users to '{written}'"),
        format!("explain analyze copy users to '{written}'"),
        format!("select 1; copy users to '{written}'"),
        "select * into t from users".into(),
        "create view v as select 1".into(),
        "drop table users".into(),
        "insert into users values (9, 'x', 1)".into(),
        "with t as (select 1) insert into users select 9, 'x', 1 from t".into(),
        "with t as (delete from users returning id) select * from t".into(),
        "update users set score = 0".into(),
        "set datafusion.execution.batch_size = 1".into(),
        "select * from information_schema.df_settings".into(),
    ] {
        assert_eq!(site.sql(&query, "csv").await.status(), 400, "{query}");
    }
    assert!(!out.exists());
    assert_eq!(text(site.sql("select sum(score) n from users", "csv").await).await, "n\n60\n");
}

#[tokio::test]
async fn rows_and_memory_are_limited() {
    let mut options = options();
    (options.limits.rows, options.limits.memory) = (2000, 1 << 20);
    let site = Site::new(options).await;
    let many = "select * from range(2001)";
    assert_refused(site.sql(many, "json").await, 422, "limit of 2000 rows").await;
    let cut = site.post("sql", json!({ "query": many, "limit": 1 })).await;
    let cut: Value = cut.json().await.unwrap();
    assert_eq!((&cut["rows"], &cut["more"]), (&json!([{ "value": 0 }]), &json!(true)));

    for (query, status, words) in [
        ("select sum(a.value) from range(999999) a, range(999999) b", 400, "more memory"),
        ("select repeat('x', 1000) from range(2000)", 422, "larger than 1 MiB"),
        ("select 1 where exists (select REPEAT('x', 1000 * 1000))", 400, "up to 1000"),
        ("select lpad('x', 1001)", 400, "up to 1000"),
        ("select range(1000000)", 400, "can't make a list"),
        (&format!("select 1{}", "+1".repeat(32_000)), 400, "operators in one chain"),
        (&format!("select 1{}", "+1".repeat(101)), 400, "over 100 operators"),
        (&format!("select 1{}", " union select 1".repeat(101)), 400, "over 100 unions"),
        (&format!("select 1 from t{}", ", t".repeat(100)), 400, "over 100 tables"),
        (&format!("select '{}'", "x".repeat(64 << 10)), 413, "limit"),
    ] {
        assert_refused(site.sql(query, "json").await, status, words).await;
    }
}

#[tokio::test]
async fn a_query_with_no_end_is_stopped() {
    let mut options = options();
    options.limits.time = Duration::from_millis(50);
    let site = Site::new(options).await;
    let endless = "select max(value) from range(1000000000000000)";
    assert_refused(site.sql(endless, "json").await, 422, "longer than the limit").await;
}

#[tokio::test]
async fn joins_that_keep_no_pair_are_stopped_and_free_their_turns() {
    let mut options = options();
    options.limits.time = Duration::from_secs(3);
    let site = Site::new(options).await;
    let join = "select count(*) from range(3000000) a join range(3000000) b \
                on a.value > b.value + 3000000";
    for answer in join_all([(); 4].map(|()| site.sql(join, "json"))).await {
        assert_refused(answer, 422, "longer than the limit").await;
    }
    assert_eq!(text(site.sql("select 1 n", "csv").await).await, "n\n1\n");
}

/// The join would keep this test's one thread, and so its timer, for hours.
#[tokio::test]
async fn a_join_with_no_end_gives_way() {
    let site = Site::new(options()).await;
    let join = "select sum(a.value * b.value) from range(500000) a, range(500000) b";
    let mut batches = site.engine.query_within(join, 1 << 30).await.unwrap().into_batches();
    assert!(tokio::time::timeout(Duration::from_millis(500), batches.next()).await.is_err());
}

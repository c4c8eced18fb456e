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

#[tokio::test]
async fn a_named_window_is_that_of_its_own_select() {
    let engine = open(main_collection()).await;
    let query = "select (select max(r) from (select row_number() over w as r \
        from (values (1), (2), (3)) u (a) window w as (partition by a)) s) as v \
        from (values (1)) t (a) window w as (order by a)";
    assert_eq!(select(&engine, query).await, "1");
}

#[tokio::test]
async fn no_part_of_what_is_written_is_passed_over() {
    let engine = open(main_collection()).await;
    for (query, expected) in [
        ("select (interval '100' year to month)::text", "8 years 4 mons"),
        ("select 'abcdef'::bpchar(3)", "abc"),
        ("select string_agg(a, '- '::char(2) order by a) from (values ('a'), ('b')) t (a)", "a-b"),
    ] {
        assert_eq!(select(&engine, query).await, expected, "{query}");
    }
    for (query, words) in [
        ("select interval '1 year 2 days' year to month", "qualifier"),
        ("select interval '1 2:03:04.567' day to second(2)", "qualifier"),
        ("select * from generate_series(1, 4, step => 2)", "named argument"),
        ("select generate_series(1, 4, step => 2)", "named argument"),
        (
            "select sum(a) over (w) from (values (1)) t (a) window w as (order by a rows 1 preceding)",
            "the window `w`",
        ),
    ] {
        assert_refused(&engine, query, words).await;
    }
}

#[tokio::test]
async fn a_precision_that_rounds_nothing_is_taken() {
    let engine = open(main_collection()).await;
    let query = "select interval '1 2:03:04.5' day to second(3) = interval '1 day 7384.5 seconds'";
    assert_eq!(select(&engine, query).await, "true");
}

#[tokio::test]
async fn what_is_written_out_several_times_is_refused_when_it_nests_deeply() {
    let engine = open(main_collection()).await;
    let nested = |depth, wrap: fn(String) -> String| {
        format!("select {} as v", (0..depth).fold("true".to_owned(), |inner, _| wrap(inner)))
    };
    for wrap in [
        (|inner| format!("({inner}) between symmetric true and false")) as fn(String) -> String,
        |inner| format!("(true, 1) in (select {inner}, 1)"),
    ] {
        assert_eq!(select(&engine, &nested(2, wrap)).await, "true");
        assert_refused(&engine, &nested(12, wrap), "nested too deeply").await;
    }
}

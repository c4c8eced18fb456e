//! Subqueries over NULLs, duplicates and empty groups. Each expected value is Postgres's.

use futures::TryStreamExt;
use itertools::Itertools;
use tablecast_core::{Error, ErrorKind};

use crate::fixture::*;

/// `t.k` is 1, 2, 2, 3 and NULL. `u` has two rows for 1, one for 2, and none for 3.
const TABLES: &str = "with
    t (id, k) as (values (1, 1), (2, 2), (3, 2), (4, 3), (5, null)),
    u (k, x) as (values (1, 10), (1, 20), (2, null), (null, 30)),
    l (id, items) as (values (1, array[7, 5]), (2, null), (3, array[6]))";

/// Checks an expression's value in each row of `t`.
async fn assert_values(cases: &[(&str, &str)]) {
    let engine = open(main_collection()).await;
    for (value, expected) in cases {
        let query = format!("{TABLES} select {value} as v from t order by id");
        assert_eq!(select(&engine, &query).await, *expected, "{value}");
    }
}

async fn assert_rows(cases: &[(&str, &str)]) {
    let engine = open(main_collection()).await;
    for (query, expected) in cases {
        assert_eq!(select(&engine, &format!("{TABLES} {query}")).await, *expected, "{query}");
    }
}

async fn error_of(query: &str) -> Error {
    let engine = open(main_collection()).await;
    match engine.query(&format!("{TABLES} {query}")).await {
        Ok(answer) => answer.into_batches().try_collect::<Vec<_>>().await.unwrap_err(),
        Err(error) => error,
    }
}

#[tokio::test]
async fn in_any_and_all_are_unknown_where_a_null_could_decide() {
    assert_values(&[
        ("k in (select k from u)", "true true true NULL NULL"),
        ("k not in (select k from u where k > 0)", "false false false true NULL"),
        ("k in (select k from u where false)", "false false false false false"),
        ("10 not in (select x from u where u.k = t.k)", "false NULL NULL true true"),
        ("k > all (select k from u where k > 0)", "false false false true NULL"),
        ("k < any (select k from u)", "true NULL NULL NULL NULL"),
        ("20 <> any (select x from u where u.k = t.k)", "true NULL NULL false false"),
    ])
    .await;
    assert_rows(&[
        ("select id from t where id = 1 or k not in (select k from u)", "1"),
        ("select id from t where k not in (select k from u where k > 0)", "4"),
        ("select id from t where 5 not in (select x from u where u.k = t.k) order by 1", "1 4 5"),
    ])
    .await;
}

#[tokio::test]
async fn an_aggregate_of_no_rows_is_still_a_row() {
    assert_values(&[
        ("(select count(*) from u where u.k = t.k)", "2 1 1 0 0"),
        ("(select coalesce(max(x), -1) from u where u.k = t.k)", "20 -1 -1 -1 -1"),
        ("(select count(*) from u where u.k = t.k having count(*) < 2)", "NULL 1 1 0 0"),
        ("(select count(*) from u where u.k = t.k group by u.k)", "2 1 1 NULL NULL"),
        ("exists (select count(*) from u where u.k = t.k)", "true true true true true"),
        ("0 in (select count(*) from u where u.k = t.k)", "false false false true true"),
    ])
    .await;
}

#[tokio::test]
async fn a_subquery_may_use_outer_columns_anywhere() {
    assert_values(&[
        ("(select count(*) from u where u.k < t.k)", "0 2 2 3 0"),
        ("(select count(*) from u where u.k is not distinct from t.k)", "2 1 1 0 1"),
        ("(select count(*) from u where t.k is null or u.k = t.k)", "2 1 1 0 4"),
        ("(select x from u where u.k = t.k order by x desc limit 1)", "20 NULL NULL NULL NULL"),
        ("(select x + t.id from u where x > t.id * 5 order by x limit 1 offset 1)", "21 32 33 NULL NULL"),
        ("(select x from u where u.k = t.k and x > 10)", "20 NULL NULL NULL NULL"),
        ("(select count(*) from (select k from u union select t.k) s)", "3 3 3 4 3"),
        ("(select count(u.k) from t s left join u on u.k = s.k and u.k = t.k)", "2 2 2 0 0"),
        (
            "(select count(*) from u where exists (select 1 from t s where s.k = u.k and s.id < t.id))",
            "0 2 3 3 3",
        ),
        (
            "(select array_agg(x) from (select x from u where x > t.id * 5 order by x desc limit 2) s)",
            "[30,20] [30,20] [30,20] [30] [30]",
        ),
    ])
    .await;
}

#[tokio::test]
async fn a_subquery_may_stand_anywhere() {
    assert_rows(&[
        ("select count(case when k in (select k from u) then 1 end) from t", "3"),
        ("select id from t order by (select count(*) from u where u.k = t.k), id", "4 5 2 3 1"),
        ("select k from t group by k having count(*) > (select count(*) from u where u.k = t.k) order by 1", "2 3 NULL"),
        (
            "select id, x from t left join u on u.k = t.k
             and x = (select max(x) from u v where v.k = t.k and v.x >= u.x) where id < 3 order by 1",
            "1,20 2,NULL",
        ),
        ("select * from (values (3 in (select k from u)), (true)) v order by 1", "true NULL"),
    ])
    .await;
}

#[tokio::test]
async fn a_lateral_join_runs_for_each_left_row() {
    assert_rows(&[
        (
            "select id, x from t left join lateral
             (select x from u where u.k <= t.k order by x limit 1) s on true order by 1",
            "1,10 2,10 3,10 4,10 5,NULL",
        ),
        (
            "select id, n from t left join lateral
             (select count(*) n from u where u.k = t.k) s on n < 2 order by 1",
            "1,NULL 2,1 3,1 4,0 5,0",
        ),
        ("select v from t, lateral (values (t.id), (t.k)) s (v) where id = 4 order by 1", "3 4"),
        // These keep their order with no `order by`.
        ("select id, item from l, unnest(l.items) s (item)", "1,7 1,5 3,6"),
        (
            "select id, item, one from l left join lateral
             (select item, 1 as one from unnest(l.items) i (item)) s on true",
            "1,7,1 1,5,1 2,NULL,NULL 3,6,1",
        ),
        (
            "select k, x from (select k, array_agg(x order by x) xs from u where k = 1 group by k) g,
             unnest(g.xs) s (x) order by k, x desc",
            "1,20 1,10",
        ),
    ])
    .await;
}

#[tokio::test]
async fn outer_rows_that_would_differ_the_second_time_are_computed_once() {
    let query = "select count(*), count(m) from (
        select (select max(x) from u where x > r) m from (select random() r from t) s) z";
    assert_rows(&[(query, "5,5")]).await;
}

#[tokio::test]
async fn a_long_chain_of_lateral_joins_is_planned() {
    let link = |n| format!("lateral (select count(*) + 1 k from u where u.k < t{}.k) t{n}", n - 1);
    let query = format!("select t24.k from t t0, {} where id = 2", (1..=24).map(link).join(", "));
    assert_rows(&[(&query, "4")]).await;
}

#[tokio::test]
async fn set_operations_count_duplicates_and_match_nulls() {
    assert_rows(&[
        ("select k from t except all select k from u order by 1", "2 3"),
        ("select k from u except all select k from t order by 1", "1"),
        ("select k from t intersect all select k from u order by 1", "1 2 NULL"),
        ("select k from t except select k from u", "3"),
        ("select k from t intersect select k from u order by 1", "1 2 NULL"),
        ("select k from t union select k from u order by 1", "1 2 3 NULL"),
    ])
    .await;
}

#[tokio::test]
async fn a_value_of_two_rows_is_an_error_only_where_it_is_used() {
    for value in ["(select x from u)", "(select x from u where u.k = t.k)"] {
        let error = error_of(&format!("select {value} from t")).await;
        assert!(error.message().contains("gave more than one row"), "{value}: {error}");
        assert_eq!(error.kind(), ErrorKind::Data);
        let guarded = format!("case when id > 5 then {value} end");
        assert_values(&[(&guarded, "NULL NULL NULL NULL NULL")]).await;
    }
}

#[tokio::test]
async fn what_has_no_right_plan_is_refused_with_a_hint() {
    for (query, named) in [
        ("select (select x from u where u.k = t.k order by random() limit 1) from t", "`random()`"),
        ("select (select max(t.k) from u) from t", "outer columns alone"),
        ("select (select count(*) from u where u.k = t.k group by rollup (x)) from t", "`rollup`"),
        ("select id from t limit (select count(*) from u)", "`limit`"),
    ] {
        let error = error_of(query).await;
        assert!(error.message().contains(named) && error.advice().is_some(), "{query}: {error}");
        assert_eq!(error.kind(), ErrorKind::Config);
    }
}

#[tokio::test]
async fn in_keeps_the_same_rows_of_a_join_whichever_side_it_tests() {
    assert_rows(&[
        ("select id, x from t, u where t.k = u.k and id in (select id from l) order by 1, 2", "1,10 1,20 2,NULL 3,NULL"),
        ("select t.id from t, u, l where t.k = u.k and l.id = t.id and x in (select id * 10 from l)", "1 1"),
        ("select id from t, u where t.k = u.k and (id, x) in (select id, 20 from l)", "1"),
        ("select id from t left join u on t.k = u.k where x in (select 20)", "1"),
    ])
    .await;
}

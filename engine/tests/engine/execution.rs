//! Queries can be stopped, keep to the memory limit, and evaluate a guard before what it guards.

use std::{sync::mpsc, thread, time::Duration};

use futures::TryStreamExt;
use tablecast_core::{Result, store::Store};
use tablecast_engine::{Engine, Settings};
use tokio::{runtime::Builder, time::timeout};

use crate::{cycles::sql, fixture::*};

const MIB: usize = 1 << 20;

/// The same tables, with plenty of memory and with `limit`.
async fn roomy_and_tight(tables: &[(&str, &str)], limit: usize) -> [Engine; 2] {
    let store = Store::in_memory().await.unwrap();
    let collection = || {
        let first = main_collection().add(Feed::whole(&[(1, 1)]).publisher());
        let add = |collection: tablecast_engine::Collection, (name, rows): &(&str, &str)| {
            collection.add(sql(name, &format!("{rows} where exists (select 1 from t)")))
        };
        tables.iter().fold(first, add)
    };
    let roomy = reopen(&store, collection()).await;
    run(&roomy).await;
    let settings = Settings::default().memory_limit(limit);
    [roomy, Engine::open(store, vec![collection()], settings).await.unwrap()]
}

async fn count(engine: &Engine, query: &str) -> Result<usize> {
    let batches = engine.query(query).await?.into_batches();
    batches.try_fold(0, async |rows, batch| Ok(rows + batch.num_rows())).await
}

/// Each query has the one thread that its timer needs. One that keeps it is left behind.
#[test]
fn every_query_gives_way() {
    let many = "(select value v, value * 0 zero from range(1000000))";
    for query in [
        format!("select count(*) from {many} a join {many} b on a.v > b.v + 1000000"),
        format!("select count(*) from {many} a full join {many} b on a.v + b.v < 0"),
        format!("select sum(a.v * b.v) from {many} a, {many} b"),
        format!("select count(*) from {many} a join {many} b on a.zero = b.zero and a.v + b.v < 0"),
        format!("select count(*) from {many} a where zero in (select zero from {many} b)"),
        "with recursive r(n) as (select 1 union all select n from r) select max(n) from r".into(),
        "select max(value) from generate_series(1, 1000000000000000)".into(),
        "select max(v) from (select unnest([value, 1]) v from range(1000000000000000))".into(),
        "select max(n) from (select sum(value) over () n from range(1000000000000000))".into(),
        format!(
            "select max(n) from (select sum(v::float8) over (order by v rows between current row \
             and unbounded following) n from (from {many} limit 300000))"
        ),
    ] {
        let (ended, end) = mpsc::channel();
        let text = query.clone();
        thread::spawn(move || {
            let runtime = Builder::new_current_thread().enable_all().build().unwrap();
            let outcome = runtime.block_on(async {
                let engine = open(main_collection()).await;
                timeout(Duration::from_secs(2), count(&engine, &text)).await
            });
            drop(runtime);
            ended.send(outcome.ok())
        });
        let outcome = end.recv_timeout(Duration::from_secs(30));
        assert!(matches!(outcome, Ok(None)), "{query}: {outcome:?}");
    }
}

#[tokio::test]
async fn a_join_that_pauses_loses_and_repeats_nothing() {
    let engine = open(main_collection()).await;
    let side = "(select value v, value % 2 odd from range(3000))";
    for (join, on, expected) in [
        ("join", "a.v + b.v = 1000", "1001,1001,1001"),
        ("full join", "a.v + b.v = 1000", "4999,3000,3000"),
        ("join", "a.odd = b.odd and a.v + b.v = 1000", "1001,1001,1001"),
        ("full join", "a.odd = b.odd and a.v + b.v = 1000", "4999,3000,3000"),
    ] {
        let query = format!(
            "select count(*), count(a.v) a, count(b.v) b from {side} a {join} {side} b on {on}"
        );
        assert_eq!(select(&engine, &query).await, expected, "{query}");
    }
}

/// A third of `a` has one key, which alone is more than fits. Both sides have null keys.
const SIDES: [(&str, &str); 2] = [
    (
        "a",
        "select value id, case when value % 3 = 0 then 7 when value % 100 > 1 then value end k, \
         'a' || value pad from range(30000)",
    ),
    (
        "b",
        "select value id, case when value % 9000 = 1 then 7 when value % 50 > 0 then value * 2 end k \
         from range(36000)",
    ),
];

#[tokio::test(flavor = "multi_thread")]
async fn a_join_that_spills_gives_the_same_rows() {
    let [roomy, tight] = roomy_and_tight(&SIDES, MIB).await;
    let mut queries = Vec::new();
    for on in ["a.k = b.k", "a.k = b.k and (a.id + b.id) % 5 > 1"] {
        for join in ["join", "left join", "right join", "full join"] {
            let totals = "count(*), sum(a.id) a, sum(b.id) b, sum(a.id * b.id) ab, max(pad) pad";
            queries.push(format!("select {totals} from a {join} b on {on}"));
        }
        for (outer, inner) in [("a", "b"), ("b", "a")] {
            let matched = format!("exists (select 1 from {inner} where {on})");
            for test in [matched.clone(), format!("not {matched}")] {
                queries.push(format!("select count(*), sum(id) from {outer} where {test}"));
            }
        }
    }
    for keys in ["b", "b where k is not null", "b where id + k < 0"] {
        queries
            .push(format!("select count(*), sum(id) from a where k not in (select k from {keys})"));
    }
    queries.push("select count(*) from a join b on a.k is not distinct from b.k".into());
    queries.push("select count(*) from (select 1 from a join b using (k) limit 10)".into());
    for query in queries {
        assert_eq!(select(&tight, &query).await, select(&roomy, &query).await, "{query}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_join_that_spills_keeps_an_order_that_the_plan_relies_on() {
    let wide = [("wide", "select value id, repeat('x', 2000) pad from range(20000)")];
    let [_, tight] = roomy_and_tight(&wide, 64 * MIB).await;
    let query = "select value from wide right join range(30000) on id = value \
                 where coalesce(length(pad), 0) + value >= 0 order by value";
    let expected = Vec::from_iter((0..30000).map(|value| value.to_string())).join(" ");
    assert!(select(&tight, query).await == expected);
}

/// On one thread, one of the two branches always fills its limit before the other starts.
#[tokio::test]
async fn a_limit_over_a_union_sees_the_rows_of_every_branch() {
    let engine = open(main_collection()).await;
    let (first, second) = ("select 1, 100 - value from range(9)", "select 2, -value from range(9)");
    for (a, b) in [(first, second), (second, first)] {
        let query = format!("from ({a} union all {b}) u (side, n) order by side, n limit 2");
        assert_eq!(select(&engine, &query).await, "1,92 1,93");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_window_keeps_to_the_limit_or_is_refused() {
    let [roomy, tight] = roomy_and_tight(&[], 4 * MIB).await;
    let total = |window| format!("select sum(w) from (select {window} w from range(300000) r(v))");
    for (window, expected) in [
        ("count(*) over ()", "90000000000"),
        ("max(v) over ()", "89999700000"),
        ("count(v) over (order by v rows 2 preceding)", "899997"),
    ] {
        assert_eq!(select(&tight, &total(window)).await, expected, "{window}");
    }
    for window in [
        "ntile(3) over (order by v)",
        "count(*) filter (where v > 5) over ()",
        "count(v) over (order by v rows 250000 preceding)",
        "count(v) over (order by v range between current row and 250000 following)",
        "lag(v, 250000) over (order by v)",
    ] {
        let error = count(&tight, &total(window)).await.unwrap_err();
        assert!(error.to_string().contains("more memory"), "{window}: {error}");
        assert_eq!(count(&roomy, &total(window)).await.unwrap(), 1);
    }
    // Partitions that lie within a batch, end with one, and span several.
    for size in [3, 4096, 20480] {
        let window = format!("count(*) over (partition by v / {size})");
        let query = format!(
            "select min(w), max(w) m, count(*) from (select {window} w from range(61440) r(v))"
        );
        assert_eq!(select(&roomy, &query).await, format!("{size},{size},61440"));
    }
}

#[tokio::test]
async fn a_condition_sees_only_the_rows_that_its_guards_let_through() {
    let engine = open(main_collection()).await;
    let rows =
        "(values (6, 2, '1'), (6, 0, 'x'), (1, 2, '2'), (6, 3, '3'), (6, null, '4')) r(a, b, s)";
    for (rest, expected) in [
        ("where b <> 0 and a / b > 1", "2"),
        ("where a / b > 1 and b <> 0", "2"),
        ("where b = 0 or a / b > 1", "3"),
        ("where a > 1 and (b = 0 or a % b = 0)", "3"),
        ("where s < 'a' and cast(s as int) > 1", "3"),
        ("where s ~ '^[0-9]+$' and cast(s as int) > 1", "3"),
        ("where ascii(s) < 60 and cast(s as int) > 1", "3"),
        ("join range(3) on b <> value and a / (b - value) > 1", "5"),
        ("join range(7) on a = value and b + value <> 6 and a / (b + value - 6) > 1", "2"),
    ] {
        let query = format!("select count(*) from {rows} {rest}");
        assert_eq!(select(&engine, &query).await, expected, "{rest}");
    }
}

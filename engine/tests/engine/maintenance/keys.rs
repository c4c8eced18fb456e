//! The keys that models take from their queries.

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use tablecast_core::store::Store;
use tablecast_engine::{Engine, Selection, Transformer};

use super::{bag, how, shop::Shop};
use crate::fixture::{reopen, run};

async fn key(engine: &Engine) -> String {
    engine.version("m").await.unwrap().schema().key().join(",")
}

/// `a` and `b` have the key `id`, and their `k` may be NULL. Each query follows the last in one store.
#[tokio::test]
async fn a_key_is_taken_only_where_it_is_sure() {
    const LATEST: &str = "(select *, row_number() over (partition by k order by id) as n from a) x";
    let (store, shop) = (Store::in_memory().await.unwrap(), Shop::default());
    let mut random = StdRng::seed_from_u64(1);
    shop.change(80, &mut random);
    for (expected, sql) in [
        ("number", "select k, id as number from a where k > 1"),
        ("", "select k from a"),
        ("", "select id / 2 as id from a"),
        ("", "select id from a order by k"),
        ("", "select id from log"),
        ("", "select id from \"a@NEW\""),
        ("", "select id from a union all select id from b"),
        ("", "select k, count(*) as n from a group by k"),
        ("k", "select k, count(*) as n from a where k is not null group by k"),
        ("k", "select distinct k from log where k >= 0"),
        ("", "select k, count(*) as n from a where k > 0 group by rollup (k)"),
        ("", "select count(*) as n from a"),
        ("id", "select a.id, b.k from a left join b on b.id = a.k"),
        ("", "select b.id, a.k from a left join b on b.id = a.id"),
        ("", "select a.id, b.k from a join b on b.k = a.k"),
        ("", "select a.id, b.k from a full join b on b.id = a.id"),
        ("id,other", "select a.id, b.id as other from a join b on b.k = a.k"),
        ("", "select a.id, b.id as other from a left join b on b.k = a.k"),
        ("id", "select a.id, n from a join (select k, count(*) n from log group by k) g using (k)"),
        ("id", "select id from a where k in (select k from log)"),
        ("id", "select id from a where not exists (select from b where b.k = a.k)"),
        ("", "select id, unnest(array[1, 2]) as n from a"),
        ("k", &format!("select id, k from {LATEST} where n = 1 and k is not null")),
        ("", &format!("select k from {LATEST} where n <= 2 and k is not null")),
        ("", &format!("select k from {LATEST} where n = 1")),
    ] {
        let engine = reopen(&store, shop.collection().add(Transformer::model("m", sql))).await;
        run(&engine).await;
        assert_eq!(key(&engine).await, expected, "{sql}");
        shop.change(3, &mut random);
        let cycle = engine.run(Selection::of(["load", "m"])).await.unwrap();
        if !expected.is_empty() {
            assert_eq!(how(&cycle), "incremental", "{sql}");
            assert_eq!(bag(&engine, "select * from m").await, bag(&engine, sql).await, "{sql}");
        }
    }
}

/// A query of the whole numbers `p`, `q` and `r`, by any of the nodes that have a rule.
fn generated(depth: u32, random: &mut StdRng) -> String {
    let pick = |random: &mut StdRng, all: &[&'static str]| *all.choose(random).unwrap();
    if depth == 0 {
        let table = pick(random, &["a", "a", "b", "b", "log", "bag"]);
        return format!("select id as p, k as q, id % 3 as r from {table}");
    }
    let (x, y) = (generated(depth - 1, random), generated(random.random_range(0..depth), random));
    let [c, d, e] = [(); 3].map(|()| pick(random, &["p", "p", "q", "r"]));
    let join = pick(random, &["join", "join", "left join", "right join", "full join"]);
    let test = pick(random, &["is not null", "= 1", "<= 2", "is not distinct from 1", "is null"]);
    let on = pick(random, &["=", "=", "is not distinct from"]);
    match random.random_range(0..9) {
        0 => format!("select {c} as p, {d}::int as q, {e} as r from ({x}) x"),
        1 => format!("select * from ({x}) x where {c} {test}"),
        2 => format!("select {c} as p, count(*) as q, max({d}) as r from ({x}) x group by 1"),
        3 => format!("select distinct {c} as p, {d} as q, 1 as r from ({x}) x"),
        4 => format!(
            "select * from (select p, q, row_number() over (partition by {c} order by p, q) as r \
             from ({x}) x) x where r {test}"
        ),
        5 => {
            format!("select * from ({x}) x where exists (select from ({y}) y where y.{c} = x.{d})")
        }
        _ => format!(
            "select x.p, y.p as q, x.{e} as r from ({x}) x {join} ({y}) y on x.{c} {on} y.{d}"
        ),
    }
}

/// The store refuses a key that is NULL or comes twice, so one that didn't hold would fail its run.
#[tokio::test]
async fn the_keys_of_generated_queries_hold() {
    let count = std::env::var("TABLECAST_TEST_QUERIES").map_or(150, |it| it.parse().unwrap());
    let (shop, mut random, mut keyed) = (Shop::default(), StdRng::seed_from_u64(1), 0);
    let store = Store::in_memory().await.unwrap();
    for _ in 0..count {
        shop.change(9, &mut random);
        let sql = generated(2, &mut random);
        let engine = reopen(&store, shop.collection().add(Transformer::model("m", &sql))).await;
        let cycle = engine.run(Selection::all()).await.unwrap();
        assert!(cycle.is_ok(), "{sql}: {:?}", cycle.errors().next());
        keyed += usize::from(!key(&engine).await.is_empty());
    }
    assert!(keyed * 4 > count, "only {keyed} had a key");
}

//! Queries and checks that find rows by value give what reading every row does.

use datafusion::{physical_plan::displayable, prelude::DataFrame};
use itertools::Itertools;
use tablecast_core::{
    Result,
    store::{Kind, Store, TableOptions},
};
use tablecast_engine::{Check, Context, Transformer};

use crate::{cycles::sql, fixture::*};

const ROWS: i64 = 30_000;

/// Each with whether it must leave few rows to read.
const CONDITIONS: &[(&str, bool)] = &[
    ("name = md5('7') and part = 1", true),
    ("name in ('c4ca4238a0b923820dcc509a6f75849b', 'x', 'y', 'z') and part in (1, 2)", true),
    ("name = md5('7')", false),
    ("id = 2048", true),
    ("id in (1, 2047, 29999, -4)", true),
    ("id = 5 or small = 20000", false),
    ("29990 <= id", true),
    ("id < 2048.5", false),
    ("id <> 3", false),
    ("id not in (3, 4, 5, 6)", false),
    ("id in (3, null)", false),
    ("small between 4095 and 4097", true),
    ("small = 3000000000", false),
    ("price > 299.5", true),
    ("price = 20.485", false),
    ("day < '1960-02-01'", true),
    ("day = timestamp '1970-01-01'", false),
    ("at >= '2026-01-01 08:19:00'", true),
    ("holes <= 10", true),
    ("holes is null", false),
];

/// Fails unless those that must do.
async fn plans(context: Context, rows: DataFrame) -> Result<DataFrame> {
    for (condition, _) in CONDITIONS.iter().filter(|(_, is_narrow)| *is_narrow) {
        let frame = context.session().sql(&format!("select id from u where {condition}")).await?;
        let plan = displayable(&*frame.create_physical_plan().await?).indent(false).to_string();
        let count = plan.split("StoreScan: rows=").nth(1).unwrap().split(',').next().unwrap();
        assert!(count.parse::<u64>().unwrap() < 7000, "{condition}: {plan}");
    }
    Ok(rows.limit(0, Some(1))?)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_condition_reads_few_rows_and_loses_none() {
    let feed = Feed::whole(&(0..ROWS).map(|id| (id, id % 3)).collect_vec());
    let typed = "select md5(id::text) as name, v::int2 as part, id, id::int4 as small,
        (id / 100.0)::numeric(9, 2) as price, date '1960-01-01' + id::int4 as day,
        timestamp '2026-01-01' + id * interval '1 second' as at, nullif(id, id - v) as holes from t";
    let collection = main_collection().add(feed.publisher()).add(sql("u", typed));
    let collection = collection.add(Transformer::new(plans).inputs(["u"]).outputs(["planned"]));
    let engine = open(collection.table("u", TableOptions::new().key(["name", "part"]))).await;
    run(&engine).await;
    feed.state().rows.retain(|(id, _)| id % 1000 != 1);
    feed.state().rows.push((1, 2));
    run(&engine).await;

    for (condition, _) in CONDITIONS {
        let query = format!("select count(*), sum(id) from u where {condition}");
        let judge = format!(
            "select count(*) filter (where {condition}), sum(id) filter (where {condition}) from u"
        );
        assert_eq!(select(&engine, &query).await, select(&engine, &judge).await, "{condition}");
    }
    assert_eq!(select(&engine, "select id from u where id > 20000 limit 1").await, "20002");
}

#[tokio::test(flavor = "multi_thread")]
async fn checks_find_a_few_new_rows_among_many_stored() {
    let scattered = |id: i64| id * 7919 % ROWS * 1_000_003;
    let feed = Feed::incremental(&(0..ROWS).map(|id| (scattered(id), id)).collect_vec());
    let collection = main_collection().add(feed.publisher()).check("t", Check::unique(["id"]));
    let child = sql("u", &format!("select id + v / {} as id from \"t@NEW\"", 2 * ROWS));
    let collection = (collection.add(child).table("u", TableOptions::new().kind(Kind::Append)))
        .check("u", Check::references(["id"], "t", ["id"]));
    let engine = open(collection).await;
    run(&engine).await;
    feed.state().rows.push((1, 0));
    run(&engine).await;

    feed.state().rows.push((scattered(12_345), 0));
    assert!(failure(&engine).await.message().contains("fails the check"));
    *feed.state().rows.last_mut().unwrap() = (5, 2 * ROWS);
    assert!(failure(&engine).await.message().contains("`6` fails the check"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merge_keeps_another_column_unique() {
    let feed = Feed::incremental(&(0..ROWS).map(|id| (id, id * 7919 % ROWS)).collect_vec());
    let merged = TableOptions::new().kind(Kind::Merge).key(["id"]);
    let plain = main_collection().add(feed.publisher()).table("t", merged);
    let (store, checked) =
        (Store::in_memory().await.unwrap(), plain.clone().check("t", Check::unique(["v"])));
    let bring = |rows: &[(i64, i64)]| feed.state().rows.extend(rows);

    let engine = reopen(&store, checked.clone()).await;
    run(&engine).await;
    // Two rows swap their values.
    bring(&[(0, 7919), (1, 0)]);
    run(&engine).await;
    bring(&[(2, 7919)]);
    assert!(failure(&engine).await.message().contains("`7919` fails the check"));

    // What came in while there was no check is found by the next run that changes anything.
    run(&reopen(&store, plain).await).await;
    let engine = reopen(&store, checked).await;
    run(&engine).await;
    bring(&[(-1, -1)]);
    assert!(failure(&engine).await.message().contains("`7919` fails the check"));
}

//! A run reads the rows that a change touches, and a full run takes over where that is cheaper.

use itertools::Itertools;

use super::{bag, how, model, project, run_of};
use crate::fixture::{Feed, open, run, select};

const ROWS: i64 = 100_000;

/// Each `v` is had by ten rows, far apart.
fn large() -> Feed {
    Feed::whole(&(0..ROWS).map(|id| (id, id * 7919 % (ROWS / 10))).collect_vec())
}

#[tokio::test]
async fn one_changed_row_reads_only_the_rows_that_it_meets() {
    let cases = [
        ("select a.id, b.v from t a join t b on a.v = b.id", "id", 8),
        ("select v, count(*) as n, sum(id) as total from t group by v", "v", 6),
        ("select id % 3 as third, avg(v) as mean, max(v) as top from t group by 1", "third", 4),
        ("select v, sum(id::float8) as total from t group by v", "v", 26),
        (
            "select v, id from (select *, row_number() over (partition by v order by id desc) as n \
             from t) ranked where n = 1",
            "v",
            22,
        ),
    ];
    for (sql, key, most) in cases {
        let feed = large();
        let engine = open(project(&feed, model(sql), &[key])).await;
        run(&engine).await;
        feed.state().rows[99_999].1 = 5;
        let cycle = run(&engine).await;
        assert_eq!(how(&cycle), "incremental");
        assert!(run_of(&cycle).rows_read <= most, "{} rows for {sql}", run_of(&cycle).rows_read);
        assert!(bag(&engine, "select * from m").await == bag(&engine, sql).await, "{sql}");
    }
}

#[tokio::test]
async fn a_large_change_runs_in_full_and_leaves_many_groups_for_a_small_one() {
    let feed = large();
    let sql = "select id / 2 as pair, sum(v) as total from t group by 1";
    let engine = open(project(&feed, model(sql), &["pair"])).await;
    run(&engine).await;
    let mut ways = Vec::new();
    for changed in [30_000, 1, 1] {
        feed.state().rows[..changed].iter_mut().for_each(|(_, v)| *v += 1);
        ways.push(how(&run(&engine).await).to_owned());
        let total = select(&engine, "select sum(total) from m").await;
        assert_eq!(total, select(&engine, "select sum(v) from t").await);
    }
    let unprepared = "its last run left nothing that this one can build on";
    assert_eq!(ways, ["that is cheaper for a change this large", unprepared, "incremental"]);
}

#[tokio::test]
async fn large_groups_are_not_read_again() {
    let feed = large();
    let engine = open(project(&feed, model("select sum(v::float8) as total from t"), &[])).await;
    run(&engine).await;
    feed.state().rows[0].1 = 5;
    assert!(how(&run(&engine).await).starts_with("`sum(…)` must read large groups again"));
    assert_eq!(select(&engine, "select total::bigint from m").await, "499950005");
}

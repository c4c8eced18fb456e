//! A cursor gives each row exactly once, even from a table with no key.

use rand::{Rng, SeedableRng, rngs::StdRng};

use crate::prelude::*;

/// A table of one row, which a first run has read.
async fn followed<P: Product>(ty: &str, value: &str) -> (Scratch<P>, Follower<P>) {
    let setup = format!("create table t (c {ty}, v text); insert into t values ({value}, 'a')");
    let database = Scratch::new(&setup).await;
    let mut follower = Follower::new(&database, ReadOptions::default());
    assert_eq!(follower.run().await.len(), 1);
    (database, follower)
}

async fn ties_arrive_once_for_every_type_of_cursor<P: Product>() {
    let wall_clock = P::KIND.pick(["timestamp", "datetime(6)", "datetime(6)", "datetime"]);
    for (ty, value, next) in [
        ("bigint", "9007199254740993", "9007199254740994"),
        ("decimal(12,4)", "9.5", "10.0001"),
        ("varchar(9)", "'it''s'", "'z'"),
        ("date", "'2020-01-01'", "'2020-01-02'"),
        (wall_clock, "'2020-01-01 10:00:00.000001'", "'2020-01-01 10:00:00.000002'"),
    ] {
        let (database, mut follower) = followed::<P>(ty, value).await;
        for value in [value, next, next] {
            database.execute(&format!("insert into t values ({value}, 'a')")).await;
            assert_eq!(follower.run().await.len(), 1, "{ty} {value}");
            assert_eq!(follower.run().await, NOTHING, "{ty} {value}");
        }
    }
}

async fn a_null_or_future_cursor_hides_no_later_row<P: Product>() {
    for value in ["null", "'9999-01-01'"] {
        let (database, mut follower) = followed::<P>("date", value).await;
        assert_eq!(follower.run().await, NOTHING);
        database.execute("insert into t values ('2020-01-01', 'b')").await;
        assert_eq!(follower.run().await, ["2020-01-01|b"]);
    }
}

async fn a_commit_during_a_read_arrives_with_the_next<P: Product>() {
    let (database, mut follower) = followed::<P>("int", "1").await;
    let read = follower.source.read(follower.request()).await.unwrap().remove(0);
    database.execute("insert into t values (2, 'b')").await;
    let read = pull(read).await.unwrap();
    assert_eq!(read.rows, NOTHING);
    follower.state = read.state;
    assert_eq!(follower.run().await, ["2|b"]);
}

async fn a_sweep_gives_the_keys_that_remain<P: Product>() {
    let database =
        Scratch::<P>::new("create table t (c int primary key); insert into t values (1), (2)")
            .await;
    let mut follower = Follower::new(&database, ReadOptions::default().sweep(true));
    assert_eq!(follower.run().await, ["1", "2"]);
    database.execute("delete from t where c = 2").await;
    let read = read_one(&follower.source, follower.request()).await.unwrap();
    assert_eq!((read.rows, read.all_keys), (vec![], Some(vec!["1".into()])));
}

async fn overlapping_writers_lose_and_double_nothing<P: Product>() {
    let database = Scratch::<P>::new("create table t (c bigint, v int)").await;
    let table = Follower::new(&database, ReadOptions::default());
    let source = database.source().query("t", "select * from t").cursor("c");
    let mut followers = [(table, Vec::new()), (Follower::<P> { source, state: None }, Vec::new())];
    let mut writers =
        [database.connect().await, database.connect().await, database.connect().await];
    let mut random = StdRng::seed_from_u64(3);
    // SQLite has one writer at a time.
    let writers = &mut writers[..if P::KIND == Kind::Sqlite { 1 } else { 3 }];
    for writer in &mut *writers {
        execute(writer, "begin").await;
    }
    for step in 0..120 {
        let rows = [1, 2, 400][random.random_range(0..3)];
        let insert = |cursor: &str| {
            let values = vec![format!("({cursor}, {step})"); rows].join(",");
            format!("savepoint s; insert into t values {values}; release savepoint s")
        };
        let sql = match random.random_range(0..12) {
            0..5 => insert(&(step / 3).to_string()),
            5 => insert("null"),
            6..9 => "commit; begin".into(),
            9 => "rollback; begin".into(),
            _ => {
                for (follower, rows) in &mut followers {
                    rows.extend(follower.run().await);
                }
                continue;
            }
        };
        execute(&mut writers[random.random_range(0..writers.len())], &sql).await;
    }
    for writer in writers {
        execute(writer, "commit").await;
    }
    let mut expected = database.rows("select * from t").await;
    expected.sort();
    for (mut follower, mut rows) in followers {
        rows.extend(follower.run().await);
        rows.sort();
        assert!(rows == expected, "{} rows instead of {}", rows.len(), expected.len());
    }
}

async fn a_column_that_gains_values_behind_the_cursor_is_never_left_null<P: Product>() {
    let changes = ["add column w varchar(9) not null default 'web'", "rename column v to w"];
    for (change, expected) in changes.into_iter().zip([["1|a|web", "2|b|web"], ["1|a", "2|b"]]) {
        let setup = "create table t (c int, v text); insert into t values (1, 'a'), (2, 'b')";
        let database = Scratch::<P>::new(setup).await;
        let mut keyed = Follower::new(&database, ReadOptions::default().key(["c"]));
        let mut keyless = Follower::new(&database, ReadOptions::default());
        assert_eq!((keyed.run().await.len(), keyless.run().await.len()), (2, 2));
        database.execute(&format!("alter table t {change}")).await;
        assert_eq!(keyed.run().await, expected);
        assert_eq!(keyed.run().await, NOTHING);
        assert_says(&keyless.try_run().await.unwrap_err(), "run --full");
    }
}

async fn a_new_column_with_values_only_in_new_rows_stops_nothing<P: Product>() {
    let (database, mut follower) = followed::<P>("int", "1").await;
    database.execute("alter table t add column w text; insert into t values (1, 'b', 'x')").await;
    assert_eq!(follower.run().await, ["1|b|x"]);
}

async fn a_keyed_table_is_read_again_once_a_name_stands_for_other_values<P: Product>() {
    let swap = "rename column a to x; alter table t rename column b to a; \
        alter table t rename column x to b";
    let mut changes = vec![swap, "drop column a; alter table t add column a decimal(9,3)"];
    changes.extend(P::KIND.pick([
        &["alter a type decimal(9,1)", "drop b; alter table t add b decimal(9,3)"][..],
        &["modify a decimal(9,1)"],
        &["modify a decimal(9,1)"],
        &[],
    ]));
    for change in changes {
        let database = Scratch::<P>::new(
            "create table t (c int primary key, a decimal(9,3), b decimal(9,3));
            insert into t values (1, 1.234, 5), (2, 1.234, 5)",
        )
        .await;
        let mut follower = Follower::new(&database, ReadOptions::default());
        follower.run().await;
        database.execute(&format!("alter table t {change}")).await;
        assert_eq!(follower.run().await.len(), 2, "{change}");
        assert_eq!(follower.run().await, NOTHING, "{change}");
    }
}

on_every_database!(
    a_keyed_table_is_read_again_once_a_name_stands_for_other_values,
    a_new_column_with_values_only_in_new_rows_stops_nothing,
    a_column_that_gains_values_behind_the_cursor_is_never_left_null,
    ties_arrive_once_for_every_type_of_cursor,
    a_null_or_future_cursor_hides_no_later_row,
    a_commit_during_a_read_arrives_with_the_next,
    a_sweep_gives_the_keys_that_remain,
    overlapping_writers_lose_and_double_nothing,
);

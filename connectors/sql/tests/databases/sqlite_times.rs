//! SQLite's `datetime` columns that hold times with offsets.

use crate::prelude::*;

type Scratch = crate::scratch::Scratch<Sqlite>;
type Warehouse = crate::delivering::Warehouse<Sqlite>;

async fn holding(declared: &str, values: &[&str]) -> Scratch {
    let rows = values.iter().map(|it| format!("('{it}')")).join(",");
    Scratch::new(&format!("create table t (c {declared}); insert into t values (null), {rows}"))
        .await
}

#[tokio::test]
async fn times_that_all_have_an_offset_are_instants() {
    let values = ["2026-01-01T10:00:00Z", "2026-01-01T10:00:00+02:00", "2026-01-01 10:00-05:30"];
    for (declared, ty) in [
        ("datetime", "timestamptz"),
        ("TIMESTAMP(6)", "timestamptz"),
        ("timestamp_ns", "timestamptz_ns"),
    ] {
        let from = holding(declared, &values).await;
        let read = read_one(&from.source(), ReadRequest::default()).await.unwrap();
        assert_eq!(read.schema.columns()[0].ty().to_string(), ty);
        let instants =
            ["∅", "2026-01-01T10:00:00Z", "2026-01-01T08:00:00Z", "2026-01-01T15:30:00Z"];
        assert_eq!(read.rows, instants);

        let (table, to) = (published(&from.source()).await, Warehouse::new("").await);
        to.deliver(Mode::Mirror, [table]).await;
        let instants = "select unixepoch(c) from t order by 1";
        assert_eq!(to.db.rows(instants).await, from.rows(instants).await);
    }
}

#[tokio::test]
async fn a_time_with_no_offset_is_never_given_one() {
    let (wall, instant) = ("2026-01-01 10:00:00", "2026-01-01T10:00:00Z");
    let from = holding("datetime", &[wall, "2026-01-02"]).await;
    let read = read_one(&from.source(), ReadRequest::default()).await.unwrap();
    assert_eq!(read.rows, ["∅", "2026-01-01T10:00:00", "2026-01-02T00:00:00"]);
    for values in [[wall, instant], [instant, wall]] {
        let error = read_all(&holding("datetime", &values).await.source()).await.unwrap_err();
        assert_says(&error, instant);
        assert_says(&error, "only if all of the column's have one");
    }
}

#[tokio::test]
async fn a_cursor_follows_times_whose_texts_sort_in_another_order() {
    for (first, second, later_but_lower) in [
        ("2020-01-01T10:00:00+02:00", "2020-01-01T10:00:00.5+02:00", "2020-01-01T09:30:00+01:00"),
        ("2020-01-01T10:00:00Z", "2020-01-01T10:00:01Z", "2020-01-01T10:00:01.5Z"),
        ("2020-01-01T10:00:00Z", "2020-01-01T10:00:01Z", "2020-01-01 11:00:00Z"),
        ("2020-01-01T10:00:00", "2020-01-01T10:00:00.000001", "2020-01-01 10:00:00.000002"),
        ("2020-01-02T01:00:00+14:00", "2020-01-02T02:00:00+14:00", "2020-01-01T01:00:00-12:00"),
        ("2020-01-01T10:00:00+0200", "2020-01-01T11:00:00+0200", "2020-01-01T10:30:00+01"),
    ] {
        let from = holding("datetime", &[first]).await;
        from.rows("delete from t where c is null").await;
        let mut follower = Follower::new(&from, ReadOptions::default());
        assert_eq!(follower.run().await.len(), 1);
        from.rows(&format!("insert into t values ('{second}')")).await;
        assert_eq!(follower.run().await.len(), 1);
        from.rows(&format!("insert into t values ('{later_but_lower}')")).await;
        assert_eq!(follower.run().await.len(), 1, "{later_but_lower}");
        assert_eq!(follower.run().await, NOTHING);
    }
}

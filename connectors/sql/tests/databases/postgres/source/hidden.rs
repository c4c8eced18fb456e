//! What would hide rows from a read, show them twice or cut it short.

use crate::{postgres::Scratch, prelude::*};

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_policy_that_hides_rows_is_an_error_unless_the_visible_ones_are_asked_for() {
    let database = Scratch::new("create table t (id int); insert into t values (1), (2)").await;
    let user = database.user();
    database
        .execute(&format!(
            "create user {user} password 'x'; grant select on t to {user};
            alter table t enable row level security; create policy own on t using (id = 1)"
        ))
        .await;
    let table = || database.source().user(user).password("x");
    let query = || table().query("t", "select * from t");
    for source in [table(), query(), table().cursor("id")] {
        assert_says(&read_all(&source).await.unwrap_err(), "visible_rows");
        assert_eq!(read_all(&source.visible_rows(true)).await.unwrap()["t"].rows, ["1"]);
    }
    assert_eq!(read_all(&database.source()).await.unwrap()["t"].rows, ["1", "2"]);
    database.execute(&format!("drop owned by {user}; drop user {user}")).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn an_heirs_rows_are_read_once() {
    let database = Scratch::new(
        "create table par (id int); create table kid () inherits (par);
        insert into par values (1); insert into kid values (2)",
    )
    .await;
    let both = read_all(&database.source()).await.unwrap();
    assert_eq!([&both["par"].rows, &both["kid"].rows], [&["1"], &["2"]]);
    let alone = read_all(&database.source().select(["par"])).await.unwrap();
    assert_eq!(alone["par"].rows, ["1", "2"]);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_roles_time_limits_are_lifted() {
    let database = Scratch::new("").await;
    let user = database.user();
    let limit = format!("alter user {user} set statement_timeout = '200ms'");
    database.execute(&format!("create user {user} password 'x'; {limit}")).await;
    let source = database.source().user(user).password("x");
    let slow = source.query("q", "select 1 as one from pg_sleep(0.5)");
    assert_eq!(read_all(&slow).await.unwrap()["q"].rows, ["1"]);
    database.execute(&format!("drop user {user}")).await;
}

#[tokio::test]
#[ignore = "needs Postgres 18"]
async fn a_not_null_that_is_not_valid_leaves_a_column_nullable() {
    let setup = "create table t (v int); insert into t values (null);
        alter table t add constraint later not null v not valid";
    let database = Scratch::on("postgres18", setup).await;
    let read = read_one(&database.source(), ReadRequest::default()).await.unwrap();
    assert!(read.schema.columns()[0].nullable());
    assert_eq!(read.rows, ["∅"]);
}

//! Cursors that a counter or a clock fills.

use tablecast_sql::NullCursor;

use crate::prelude::*;

async fn a_transaction_that_commits_late_is_not_missed<P: Product>() {
    for ty in ["bigint auto_increment unique", "timestamp(6) not null default now(6)"] {
        let database = Scratch::<P>::new(&format!("create table t (c {ty}, v text)")).await;
        let (name, user) = (&database.name, &database.name[..30]);
        let grant =
            format!("create user {user} identified by 'x'; grant select on {name}.* to {user}");
        database.execute(&grant).await;
        let follower = || Follower::new(&database, ReadOptions::default().columns(["v"]));
        // The second can't see the transactions of others.
        let blind = Follower { source: follower().source.user(user).password("x"), state: None };
        let mut followers = [follower(), blind];
        let mut expect = async |rows: &[&str]| {
            for follower in &mut followers {
                assert_eq!(follower.run().await, rows, "{ty}");
            }
        };
        let mut slow = database.connect().await;
        execute(&mut slow, "begin; insert into t (v) values ('slow')").await;
        for _ in 0..3 {
            database.execute("insert into t (v) values ('fast')").await;
            expect(&["fast"]).await;
        }
        execute(&mut slow, "commit").await;
        expect(&["slow"]).await;
        expect(&[]).await;
        database.execute(&format!("drop user {user}")).await;
    }
}

async fn a_zero_date_in_a_cursor_hides_no_later_row<P: Product>() {
    let database =
        Scratch::<P>::new("create table t (c datetime); insert into t values ('0000-00-00')").await;
    let mut follower =
        Follower::<P> { source: database.source().cursor("c").null_zero_dates(true), state: None };
    assert_eq!(follower.run().await, ["∅"]);
    assert_eq!(follower.run().await, NOTHING);
    database.execute("insert into t values ('2020-01-01')").await;
    assert_eq!(follower.run().await, ["2020-01-01T00:00:00"]);
    database.execute("insert into t values ('0000-00-00')").await;
    assert_eq!(follower.run().await, ["∅"]);
    assert_eq!(follower.run().await, NOTHING);
    follower.source = follower.source.null_cursor(NullCursor::Fail);
    assert_says(&follower.try_run().await.unwrap_err(), "the cursor is NULL in 2 row(s)");
}

#[tokio::test]
#[ignore = "needs a MariaDB replica"]
async fn a_transaction_that_commits_late_on_the_primary_is_not_missed_on_a_replica() {
    let setup = "create table t (c int auto_increment primary key)";
    let primary = Scratch::<MariaDb>::on("primary", setup).await;
    let source = SqlSource::new(primary.url_at("replica")).cursor("c");
    let mut follower = Follower::<MariaDb> { source, state: None };
    let mut replica = Connection::open(Kind::MariaDb, &server("replica", "URL")).await;
    let mut replicated = async || {
        let position = primary.rows("select @@gtid_binlog_pos").await.remove(0);
        let wait = format!("select master_gtid_wait('{position}', 60)");
        assert_eq!(execute(&mut replica, &wait).await, ["0"]);
        follower.run().await
    };
    let mut slow = primary.connect().await;
    execute(&mut slow, "begin; insert into t values ()").await;
    primary.execute("insert into t values ()").await;
    assert_eq!(replicated().await, ["2"]);
    execute(&mut slow, "commit").await;
    assert_eq!(replicated().await, ["1"]);
    assert_eq!(replicated().await, NOTHING);
}

on_mysql_and_mariadb!(
    a_transaction_that_commits_late_is_not_missed,
    a_zero_date_in_a_cursor_hides_no_later_row,
);

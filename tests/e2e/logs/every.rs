//! What every database's log does alike.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use super::{Following, SYNC, Server, eventually, numbers};
use crate::serve::Running;

pub const TABLE: &str =
    "create table t (id int primary key, v varchar(20)); insert into t values (1, 'a'), (2, 'b')";
pub const ROWS: &str = "select * from t order by id";

/// Makes a table with no key one whose changes the log can tell.
fn full_identity(server: Server, table: &str) -> String {
    server.pick(format!("alter table {table} replica identity full"), "do 1".into())
}

fn each_change_during_the_first_read_arrives_once(server: Server) {
    let (rows, identity) = (numbers(30_000), full_identity(server, "entries"));
    let it = Following::new(
        server,
        &format!(
            "create table t (id int primary key, v int); insert into t select n, 0 from {rows};
         create table entries (v int); {identity}"
        ),
    );
    let (mut early, is_done) = (it.source.connect(), AtomicBool::new(false));
    early.rows("begin; insert into entries values (-1); update t set v = -1 where id = 30000");
    thread::scope(|scope| {
        let (source, is_done) = (&it.source, &is_done);
        scope.spawn(move || {
            thread::sleep(Duration::from_millis(700));
            early.rows("commit");
        });
        for writer in 0..2 {
            scope.spawn(move || {
                let mut session = source.connect();
                for id in (writer..20_000).step_by(2).take_while(|_| !is_done.load(Relaxed)) {
                    session.rows(&format!("update t set v = v + 1 where id = {id}"));
                    session.rows(if id % 8 == 0 {
                        "insert into entries values (1)"
                    } else {
                        "select 1"
                    });
                }
            });
        }
        let outputs = [(); 2].map(|()| it.sandbox.command(SYNC).output().unwrap());
        is_done.store(true, Relaxed);
        for output in outputs {
            let said = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.success() && !said.contains("again"), "{said}");
        }
    });
    it.follows("select 1");
    it.assert_same(ROWS);
    it.assert_same("select v, count(*) from entries group by v order by v");
}

fn identical_rows_with_no_key_are_counted(server: Server) {
    let identity = full_identity(server, "t");
    let it = Following::started(
        server,
        &format!(
            "create table t (a int, b varchar(9)); {identity};
         insert into t values (1, 'x'), (1, 'x'), (1, 'x'), (2, null), (2, null)"
        ),
    );
    let one = |condition| {
        server.pick(
            format!("ctid = (select min(ctid) from t where {condition})"),
            format!("{condition} limit 1"),
        )
    };
    it.follows(&format!(
        "delete from t where {}; update t set b = 'y' where {}",
        one("a = 1"),
        one("a = 2")
    ));
    it.follows("insert into t values (3, 'z'), (1, 'x'); delete from t where a = 3");
    assert_eq!(
        it.assert_same("select * from t order by a, coalesce(b, '')"),
        ["1|x", "1|x", "1|x", "2|∅", "2|y"]
    );
}

fn a_truncated_table_is_emptied(server: Server) {
    let it =
        Following::started(server, &format!("{TABLE}; create table other (id int primary key)"));
    it.reads_again(
        "insert into other values (1); truncate t; insert into t values (3, 'c')",
        "table `t`",
    );
    assert_eq!(it.assert_same(ROWS), ["3|c"]);
    it.assert_same("select * from other");
}

fn the_target_follows_changes_of_columns_and_new_tables(server: Server) {
    let it = Following::started(server, TABLE);
    it.reads_again("update t set v = 'c'; alter table t add column n int default 5", "columns");
    it.reads_again(
        server
            .pick("alter table t alter n type bigint using n * 2", "alter table t modify n bigint"),
        "columns",
    );
    it.reads_again(
        "alter table t add column twice bigint generated always as (n * 2) stored",
        "columns",
    );
    it.follows("insert into t (id, n) values (3, 7); update t set n = 9 where id = 1");
    assert_eq!(it.assert_same(ROWS)[2], "3|∅|7|14");
    it.reads_again("create table u (id int primary key); insert into u values (1)", "`u`");
    it.follows("insert into u values (2)");
    assert_eq!(it.assert_same("select * from u order by id"), ["1", "2"]);
}

fn a_table_that_was_left_out_for_a_while_has_no_gap(server: Server) {
    let mut it =
        Following::started(server, &format!("{TABLE}; create table u (id int primary key)"));
    it.source.execute("insert into u values (1)");
    it.says(0, &format!("{SYNC} --table t"));
    it.flags = "--table t --table u".into();
    it.reads_again("insert into u values (2)", "`u`");
    assert_eq!(it.assert_same("select * from u order by id"), ["1", "2"]);
}

fn a_rollback_and_a_restored_store_leave_no_gap(server: Server) {
    let it = Following::started(server, TABLE);
    it.follows("update t set v = 'c' where id = 1");
    it.sandbox.write("tablecast.toml", "");
    it.says(0, "rollback shop/t@HEAD~1");
    it.reads_again("insert into t values (3, 'd')", "rolled back");

    let copy = |from: &str, to: &str| {
        let _ = fs_err::remove_dir_all(it.sandbox.path(to));
        for file in it.sandbox.files(from) {
            let name = file.strip_prefix(it.sandbox.path(from)).unwrap();
            it.sandbox.write(&format!("{to}/{}", name.display()), fs_err::read(&file).unwrap());
        }
    };
    copy(".tablecast", "backup");
    it.follows("delete from t where id = 2");
    copy("backup", ".tablecast");
    it.source.execute("insert into t values (4, 'e')");
    // MySQL still has the log from there, and a slot has moved on.
    assert_eq!(it.sync().contains("its slot is ahead"), server.pick(true, false));
    assert_eq!(it.assert_same(ROWS), ["1|c", "3|d", "4|e"]);
}

fn a_large_transaction_is_one_version(server: Server) {
    let it = Following::started(server, "create table t (id int primary key, v varchar(200))");
    it.follows(&format!(
        "begin; insert into t select n, repeat('x', 200) from {};
         delete from t where id % 3 = 0; update t set v = 'y' where id % 1000 = 1; commit",
        numbers(100_000)
    ));
    assert_eq!(it.says(0, "versions shop/t --format jsonl").lines().count(), 2);
    assert_eq!(it.assert_same("select count(*), count(distinct v) from t"), ["66667|2"]);
}

fn keys_that_come_back_or_are_swapped_end_as_they_last_were(server: Server) {
    let it = Following::started(server, TABLE);
    it.follows("delete from t where id = 1; insert into t values (1, 'again'), (5, 'brief'); delete from t where id = 5");
    it.follows("begin; update t set id = 0 where id = 1; update t set id = 1 where id = 2; update t set id = 2 where id = 0; commit");
    it.follows("begin; update t set v = 'kept' where id = 1; savepoint s; delete from t; rollback to savepoint s; commit");
    it.follows("begin; delete from t; rollback");
    assert_eq!(it.assert_same(ROWS), ["1|kept", "2|again"]);
}

fn columns_and_a_filter_are_honoured(server: Server) {
    let it = Following::new(
        server,
        "create table t (v varchar(9), hidden int, a int, b varchar(9), primary key (b, a));
        insert into t values ('in', 1, 1, 'it''s'), ('out', 2, 2, 'b'), ('in', 3, 3, 'c')",
    );
    let it = it.start(r#"-s table.t.columns=a,b,v -s "table.t.filter=v <> 'out'""#);
    it.follows("update t set v = 'out' where a = 1; update t set v = 'in' where a = 2; update t set a = 4 where a = 3;
        insert into t values ('out', 5, 5, 'e'), ('new', 6, 6, 'it''s')");
    assert_eq!(it.target.rows("select * from t order by a"), ["2|b|in", "4|c|in", "6|it's|new"]);
    let said = it.says(1, &format!("{SYNC} -s 'table.t.filter=v < cast(now() as char)'"));
    assert!(said.contains("with `now`, its `filter` may change"), "{said}");
}

fn a_declared_key_that_comes_twice_is_an_error(server: Server) {
    let it = Following::new(server, &format!("{TABLE}; {}", full_identity(server, "t")))
        .start("--key v");
    it.follows("update t set v = 'a' where id = 2; update t set v = 'b' where id = 1");
    it.source.execute("insert into t values (3, 'a')");
    assert!(it.says(1, &format!("{SYNC} --key v")).contains("two rows have one key (v)"));
    it.follows("delete from t where id = 2");
    assert_eq!(it.assert_same(ROWS), ["1|b", "3|a"]);
}

fn a_follower_keeps_its_connections_and_outlasts_a_restart(server: Server) {
    let it = Following::new(server, TABLE);
    let following = Running::start(&it.sandbox, &format!("{SYNC} --follow"));
    following.says("following");
    let (mut source, mut target) = (it.source.connect(), it.target.connect());
    let mut arrives = |source: &mut crate::database::Session, id| {
        source.rows(&format!("insert into t values ({id}, 'x')"));
        eventually(|| !target.rows(&format!("select 1 from t where id = {id}")).is_empty());
        let ours = server.pick(
            "select pid from pg_stat_activity where datname = current_database()
             and (backend_type = 'walsender' or application_name = 'tablecast') order by 1",
            "select id from information_schema.processlist where db = database() and id <> connection_id()",
        );
        (source.rows(ours), target.rows(ours))
    };
    let (before, after) = (arrives(&mut source, 3), arrives(&mut source, 4));
    let kept =
        |before: &[String], after: &[String]| before.iter().filter(|it| after.contains(it)).count();
    assert!(
        kept(&before.0, &after.0) >= 2 && kept(&before.1, &after.1) == 1,
        "{before:?} {after:?}"
    );
    server.restart();
    arrives(&mut it.source.connect(), 5);
    let said = following.kill().join("\n");
    assert!(!said.contains("read again"), "{said}");
}

on_every_server!(
    each_change_during_the_first_read_arrives_once,
    identical_rows_with_no_key_are_counted,
    a_truncated_table_is_emptied,
    the_target_follows_changes_of_columns_and_new_tables,
    a_table_that_was_left_out_for_a_while_has_no_gap,
    a_rollback_and_a_restored_store_leave_no_gap,
    a_large_transaction_is_one_version,
    keys_that_come_back_or_are_swapped_end_as_they_last_were,
    columns_and_a_filter_are_honoured,
    a_declared_key_that_comes_twice_is_an_error,
    a_follower_keeps_its_connections_and_outlasts_a_restart,
);

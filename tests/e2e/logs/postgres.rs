//! What is peculiar to the contents of Postgres's log.

use std::{process::Stdio, thread};

use super::{
    Following, SYNC, Server, eventually,
    every::{ROWS, TABLE},
};

fn a_large_value_that_an_update_leaves_alone_is_kept(server: Server) {
    let large = "(select string_agg(md5(n::text), '') from generate_series(1, 2000) n)";
    let it = Following::started(server, &format!(
        "create table t (id int primary key, n int, body text); create table whole (n int, body text);
         alter table whole replica identity full;
         insert into t values (1, 0, {large}), (2, 0, {large}); insert into whole values (0, {large})"
    ));
    it.follows("update t set n = 1 where id = 1; update whole set n = 1");
    it.follows("update t set id = 20 where id = 2");
    it.follows(&format!("insert into t values (3, 0, {large}); update t set n = 1 where id = 3"));
    assert_eq!(
        it.assert_same("select id, length(body) from t order by id"),
        ["1|64000", "3|64000", "20|64000"]
    );
    it.assert_same("select * from whole");
}

fn a_table_with_no_identity_is_refused_and_never_published(server: Server) {
    let it = Following::new(
        server,
        &format!("{TABLE}; create table bare (n int); insert into bare values (1)"),
    );
    let mend = "alter table public.bare replica identity full;";
    assert!(it.says(1, SYNC).contains(mend));
    let made = "select (select count(*) from pg_publication), count(*) from pg_replication_slots where database = current_database()";
    assert_eq!(it.source.row(made), "0|0");
    it.follows(&format!("update bare set n = 2; {mend}"));

    it.source.execute("create table later (n int); alter table bare replica identity default");
    assert!(it.says(1, SYNC).contains("alter table public.later replica identity full;"));
    it.source.execute("update later set n = 1; update bare set n = 3");
    it.reads_again(&format!("drop table later; {mend}"), "`bare`");
}

fn partitions_that_come_go_or_are_emptied_are_followed(server: Server) {
    let it = Following::started(
        server,
        "
        create table t (id int primary key, v text) partition by range (id);
        create table low partition of t for values from (0) to (10);
        create table high partition of t for values from (10) to (20);
        create schema apart; create table apart.top (v text, id int primary key);
        insert into t values (1, 'a'), (2, 'b'), (11, 'c'); insert into apart.top values ('d', 21)",
    );
    let attach = "alter table t attach partition apart.top for values from (20) to (30)";
    it.follows("update t set id = 12 where id = 1");
    it.reads_again("truncate low", "`t`");
    it.reads_again(attach, "partitions");
    it.follows("insert into t values (22, 'e')");
    it.reads_again(
        "alter table t detach partition high; alter table high set schema apart",
        "partitions",
    );
    it.reads_again(&format!("alter table t detach partition apart.top; delete from apart.top where id = 21; {attach}"), "partitions");
    assert_eq!(it.assert_same(ROWS), ["22|e"]);
}

fn rows_may_swap_a_deferrable_key(server: Server) {
    let it = Following::started(
        server,
        "create table t (id int primary key deferrable, v text);
        alter table t replica identity full; insert into t values (1, 'a'), (2, 'b')",
    );
    it.follows("update t set id = 3 - id");
    assert_eq!(it.assert_same(ROWS), ["1|b", "2|a"]);
}

fn what_changes_values_with_no_word_in_the_log_is_found(server: Server) {
    let it = Following::started(server, "create type mood as enum ('sad');
        create table t (id int primary key, a text, b text, moods mood[]); insert into t values (1, 'a', 'b', '{sad}')");
    it.reads_again("alter type mood rename value 'sad' to 'blue'", "`t`");
    let swap =
        "alter table t rename a to c; alter table t rename b to a; alter table t rename c to b";
    it.reads_again(&format!("{swap}; update t set a = 'new'; {swap}"), "other columns");
    it.reads_again("alter table t alter a type text using upper(a)", "`t`");
    assert_eq!(it.assert_same(ROWS), ["1|A|new|{blue}"]);
}

fn a_value_that_was_mended_since_stops_nothing(server: Server) {
    let it = Following::started(server, "create table t (id int primary key, n numeric(5, 2))");
    it.source.execute("insert into t values (1, 'NaN')");
    assert!(it.says(1, SYNC).contains("column `n`"));
    it.reads_again("update t set n = 1", "can't be decoded");
}

fn a_commit_that_does_not_show_yet_is_left_for_the_next_run(server: Server) {
    let it = Following::started(server, TABLE);
    let set = |standbys: &str| {
        it.source.execute(&format!("alter system set synchronous_standby_names = '{standbys}'"));
        it.source.execute("select pg_reload_conf(), pg_sleep(0.5)");
    };
    let (mut waiting, mut other) = (it.source.connect(), it.source.connect());
    it.source.execute(&format!("alter database {} set synchronous_commit = off", it.source.name));
    set("absent");
    let first = thread::scope(|scope| {
        scope.spawn(|| waiting.rows("insert into t values (3, 'waits')"));
        eventually(|| {
            !other.rows("select 1 from pg_stat_activity where wait_event = 'SyncRep'").is_empty()
        });
        other.rows("set synchronous_commit = off; insert into t values (4, 'shows')");
        let first =
            [(); 2].map(|()| (it.sandbox.command(SYNC).output().unwrap(), it.target.rows(ROWS)));
        set("");
        first
    });
    for (output, rows) in first {
        assert_eq!(rows, ["1|a", "2|b", "4|shows"], "{output:?}");
    }
    it.follows("select 1");
    assert_eq!(it.assert_same(ROWS).len(), 4);
}

fn a_migration_of_several_tables_is_never_deadlocked(server: Server) {
    let it = Following::started(
        server,
        "create table a (id int primary key); create table b (id int primary key)",
    );
    let mut migration = it.source.connect();
    migration.rows("begin; alter table b add n int");
    let mut running = it.sandbox.command(SYNC).stderr(Stdio::null()).spawn().unwrap();
    eventually(|| !it.source.rows("select 1 from pg_locks where not granted").is_empty());
    migration.rows("select pg_sleep(1.2); alter table a add n int; commit");
    assert!(running.wait().unwrap().success());
    it.follows("insert into a values (1, 2)");
}

fn a_generated_column_in_an_identity_lets_updates_work(server: Server) {
    let table =
        "create table t (id int primary key, twice int generated always as (id * 2) stored);
        alter table t replica identity full; insert into t values (1)";
    let it = Following::started(server, table);
    it.follows("update t set id = 2");
    it.source.execute("create publication given for table t");
    let said = it.says(
        i32::from(server == Server::Postgres18),
        &format!("{SYNC} -s publication=given --plan"),
    );
    assert_eq!(said.contains("publish_generated_columns"), server == Server::Postgres18);
}

on_postgres!(
    a_migration_of_several_tables_is_never_deadlocked,
    a_generated_column_in_an_identity_lets_updates_work,
    a_large_value_that_an_update_leaves_alone_is_kept,
    a_table_with_no_identity_is_refused_and_never_published,
    partitions_that_come_go_or_are_emptied_are_followed,
    rows_may_swap_a_deferrable_key,
    what_changes_values_with_no_word_in_the_log_is_found,
    a_value_that_was_mended_since_stops_nothing,
    a_commit_that_does_not_show_yet_is_left_for_the_next_run,
);

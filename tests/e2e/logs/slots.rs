//! Postgres's slots and publications: setting them up, losing them, and leaving none behind.

use std::process::Command;

use super::{
    Following, SYNC, Server, eventually,
    every::{ROWS, TABLE},
};
use crate::serve::Running;

const OURS: &str = "from pg_replication_slots where database = current_database()";

/// Writes past this many of the log's files.
fn fill_log(it: &Following, files: u32) {
    for _ in 0..files {
        it.source.execute("select pg_logical_emit_message(false, 'filler', ''), pg_switch_wal()");
    }
}

fn configure(it: &Following, setting: &str) {
    it.source.execute(&format!("alter system {setting}"));
    it.source.execute("select pg_reload_conf(), pg_sleep(0.2)");
}

fn plan_lists_all_that_the_server_lacks(server: Server) {
    let mut it = Following::new(
        server,
        &format!("{TABLE}; create table bare (n int); create view v as select 1"),
    );
    let user = it.source.name.clone();
    it.source.execute(&format!("create role {user} login password 'dummy-password'"));
    it.sandbox.set("SOURCE", it.source.url().replace("tablecast:", &format!("{user}:")));
    configure(&it, "set wal_level = replica");
    server.restart();
    let output = it.sandbox.command(&format!("{SYNC} --plan")).output().unwrap();
    configure(&it, "reset wal_level");
    server.restart();
    let said = String::from_utf8(output.stderr).unwrap();
    let remedies: Vec<_> = said.lines().filter_map(|line| line.strip_prefix("      ")).collect();
    assert_eq!(
        remedies,
        [
            "alter system set wal_level = logical;  -- and restart the server",
            &format!("alter role {user} replication;"),
            &format!(r#"grant select on "public"."bare" to {user};"#),
            &format!(r#"grant select on "public"."t" to {user};"#),
            "alter table public.bare replica identity full;",
            &format!(
                r#"create publication "tablecast" for table only public.bare, only public.t{};  -- then set the source's `publication` to it"#,
                if server == Server::Postgres18 {
                    " with (publish_generated_columns = stored)"
                } else {
                    ""
                }
            ),
        ]
    );
    it.source.execute(&remedies[1..].join("\n"));
    let it = it.start("-s publication=tablecast");
    it.follows("update t set v = 'c'");
    assert!(
        it.says(1, &format!("{SYNC} -s publication=tablecast --table v --plan"))
            .contains("is a view")
    );
    it.says(0, &format!("{SYNC} -s publication=tablecast --stop"));
    assert_eq!(
        it.source.row(&format!("select count(*), (select count(*) from pg_publication) {OURS}")),
        "0|1"
    );
    it.source.execute(&format!("drop owned by {user}; drop role {user}"));
}

fn a_slot_that_is_lost_is_made_anew(server: Server) {
    let it = Following::started(server, TABLE);
    let (name, change) =
        (it.source.row(&format!("select slot_name {OURS}")), "update t set v = v || 'x'");
    it.source.execute(&format!("select pg_drop_replication_slot('{name}')"));
    it.reads_again(change, "its slot is gone");
    it.source.execute(change);
    it.reads_again(
        &format!("select pg_replication_slot_advance('{name}', pg_current_wal_lsn())"),
        "is ahead",
    );
    it.reads_again(&format!("drop publication {name}; {change}"), "its publication was made anew");
    it.source.execute(&format!("alter publication {name} drop table t; {change}"));
    it.reads_again(&format!("alter publication {name} add table t"), "`t`");

    configure(&it, "set max_slot_wal_keep_size = '1MB'");
    fill_log(&it, 3);
    it.source.execute("checkpoint");
    configure(&it, "reset max_slot_wal_keep_size");
    it.reads_again(change, "has given up the log");
}

fn another_server_or_a_restored_one_is_read_again(server: Server) {
    let mut it = Following::started(server, TABLE);
    let shell = |script: &str| {
        server.control("stop");
        let done = Command::new("sh").args(["-c", script]).current_dir(server.folder()).status();
        server.control("start");
        assert!(done.unwrap().success());
    };
    shell("cp -a data backup");
    it.follows("insert into t values (3, 'lost')");
    shell("rm -r data && mv backup data");
    fill_log(&it, 1);
    it.reads_again("insert into t values (4, 'instead')", "isn't the one that was last read");
    assert_eq!(it.assert_same(ROWS), ["1|a", "2|b", "4|instead"]);

    let first = std::mem::replace(&mut it.source, server.database());
    it.sandbox.set("SOURCE", it.source.url());
    it.reads_again(TABLE, "this is another database");
    drop(first);
}

fn the_slot_advances_while_only_other_tables_are_busy(server: Server) {
    let it =
        Following::new(server, &format!("{TABLE}; create table busy (n int)")).start("--table t");
    let has_passed = |place: &str| {
        let within =
            format!("confirmed_flush_lsn between '{place}' and pg_current_wal_flush_lsn()");
        it.source.row(&format!("select {within} {OURS}")) == "t"
    };
    let write = || it.source.row("insert into busy values (1); select pg_current_wal_insert_lsn()");
    let place = write();
    // It leaves the end of the log unflushed.
    let mut open = it.source.connect();
    open.rows("begin; insert into busy values (2)");
    it.follows("select 1");
    assert!(has_passed(&place));
    let following = Running::start(&it.sandbox, &format!("{SYNC} --table t --follow"));
    following.says("following");
    for _ in 0..2 {
        let place = write();
        eventually(|| has_passed(&place));
    }
    assert!(it.says(2, &format!("{SYNC} --stop")).contains("another process follows"));
    assert_eq!(it.says(0, "versions shop/t --format jsonl").lines().count(), 1);
}

fn a_backlog_is_read_in_bulk_also_from_a_slot_that_has_fallen_back(server: Server) {
    let it =
        Following::started(server, "create table t (n int); alter table t replica identity full");
    let name = it.source.row(&format!("select slot_name {OURS}"));
    it.source.execute(&format!("select pg_copy_logical_replication_slot('{name}', 'earlier')"));
    for n in 1..=2 {
        it.follows(&format!("insert into t values ({n})"));
    }
    // As after a crash, the slot is now where it was before those.
    it.source.execute(&format!(
        "select pg_drop_replication_slot('{name}'), pg_copy_logical_replication_slot('earlier', '{name}'),
         pg_drop_replication_slot('earlier')"
    ));
    fill_log(&it, 2);
    it.follows("set synchronous_commit = off; insert into t values (3)");
    assert_eq!(
        it.source.row(&format!("select pg_current_wal_lsn() - confirmed_flush_lsn < 1e6 {OURS}")),
        "t"
    );
    it.follows("delete from t where n = 1");
    assert_eq!(it.assert_same("select * from t order by n"), ["2", "3"]);

    fill_log(&it, 2);
    it.source.execute(&format!(
        "insert into t select generate_series(1, 5000);
         alter database {0} set work_mem = '64kB'; alter database {0} set temp_file_limit = 0",
        it.source.name
    ));
    it.follows("select 1");
}

fn a_copy_of_the_store_never_takes_its_slot(server: Server) {
    let it = Following::started(server, TABLE);
    assert_eq!(
        it.source.row(&format!("select to_jsonb(s) ->> 'failover' from (select * {OURS}) s")),
        match server {
            Server::Postgres18 => "true",
            _ => "∅",
        }
    );
    let copy = |to: &str| {
        Command::new("cp").args(["-a", ".tablecast", to]).current_dir(it.sandbox.path("")).status()
    };
    assert!(copy("copy").unwrap().success());
    it.source.execute("insert into t values (3, 'c')");
    let elsewhere = "sync ${SOURCE} sqlite://copy.db --name shop --cdc --store";
    assert!(
        it.says(0, &format!("{elsewhere} copy")).contains("this store is a copy, or was moved")
    );
    it.says(0, &format!("{elsewhere} copy --stop"));
    it.follows("insert into t values (4, 'd')");

    it.source.execute("create publication given for table t");
    let slot = &it.source.name;
    it.source.execute(&format!("select pg_create_logical_replication_slot('{slot}', 'pgoutput')"));
    let named = format!("-s slot={slot} -s publication=given");
    assert!(it.says(0, &format!("{SYNC} {named}")).contains("it has another slot now"));
    assert!(copy("second").unwrap().success());
    assert!(it.says(1, &format!("{elsewhere} second {named}")).contains("was copied or moved"));
    it.source.execute("delete from t where id = 1");
    assert!(!it.says(0, &format!("{SYNC} {named}")).contains("again"));
    assert_eq!(it.assert_same(ROWS).len(), 3);
    it.says(0, &format!("{SYNC} {named} --stop"));
    let left =
        format!("select slot_name::text {OURS} union all select pubname::text from pg_publication");
    assert_eq!(it.source.rows(&left), [slot, "given"]);
}

fn a_slot_that_was_forgotten_is_warned_of_and_none_is_left(server: Server) {
    let it = Following::started(server, TABLE);
    let other = "sync ${SOURCE} sqlite://other.db --name other";
    it.says(0, &format!("{other} --cdc"));
    configure(&it, "set max_wal_size = '32MB'");
    fill_log(&it, 4);
    let output = it.sandbox.command(SYNC).output().unwrap();
    configure(&it, "reset max_wal_size");
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(
        said.contains("the slot `tablecast_other_read_") && said.contains("is idle and holds"),
        "{said}"
    );
    assert!(it.says(0, other).contains("no longer follows a log"));
    assert!(
        it.says(2, "sync ${SOURCE} ${TARGET} --cdc --stop").contains("has never run this sync")
    );
    it.says(0, &format!("{SYNC} --stop"));
    assert_eq!(
        it.source.row(&format!("select count(*), (select count(*) from pg_publication) {OURS}")),
        "0|0"
    );
}

fn a_first_run_that_fails_and_a_moved_store_leave_no_slot_unsaid(server: Server) {
    let it = Following::new(
        server,
        "create table t (id int primary key, n numeric(5, 2)); insert into t values (1, 'NaN')",
    );
    let slots = || it.source.row(&format!("select count(*) {OURS}"));
    it.says(1, SYNC);
    assert_eq!(slots(), "1");
    it.says(0, &format!("{SYNC} --stop"));
    assert_eq!(slots(), "0");

    it.follows("delete from t");
    fs_err::rename(it.sandbox.path(".tablecast"), it.sandbox.path("moved")).unwrap();
    let said = it.says(2, &format!("{SYNC} --stop --store moved"));
    let statements = said.rsplit('`').nth(1).unwrap();
    it.source.execute(statements);
    assert_eq!(slots(), "0");
}

on_postgres!(
    a_backlog_is_read_in_bulk_also_from_a_slot_that_has_fallen_back,
    a_first_run_that_fails_and_a_moved_store_leave_no_slot_unsaid,
    plan_lists_all_that_the_server_lacks,
    a_slot_that_is_lost_is_made_anew,
    another_server_or_a_restored_one_is_read_again,
    the_slot_advances_while_only_other_tables_are_busy,
    a_copy_of_the_store_never_takes_its_slot,
    a_slot_that_was_forgotten_is_warned_of_and_none_is_left,
);

//! What is peculiar to the binary logs of MySQL and MariaDB.

use std::thread;

use super::{
    Following, SYNC, Server, eventually,
    every::{ROWS, TABLE},
    numbers,
};
use crate::serve::Running;

fn plan_lists_all_that_the_server_lacks(server: Server) {
    let mut it =
        Following::new(server, &format!("{TABLE}; create table old (n int) engine = MyISAM"));
    let (database, user) = (it.source.name.clone(), it.source.name[..30].to_owned());
    it.source.execute(&format!(
        "create user {user} identified by 'dummy-password'; grant select on {database}.* to {user};
         set global binlog_format = 'MIXED', global binlog_row_image = 'MINIMAL'"
    ));
    it.sandbox.set("SOURCE", it.source.url().replace("tablecast:", &format!("{user}:")));
    let output = it.sandbox.command(&format!("{SYNC} --plan")).output().unwrap();
    it.source.execute("set global binlog_format = 'ROW', global binlog_row_image = 'FULL'");
    let said = String::from_utf8(output.stderr).unwrap();
    for lack in [
        "binlog_format = 'ROW'",
        "binlog_row_image = 'FULL'",
        "replication slave",
        "replication client",
        "InnoDB",
    ] {
        assert!(said.contains(lack), "{said}");
    }
    let remedies = said.lines().filter_map(|line| line.strip_prefix("      "));
    remedies.filter(|it| !it.starts_with("set")).for_each(|sql| it.source.execute(sql));
    it.source.execute("create table child (id int primary key, t int, foreign key (t) references t (id) on delete cascade);
        insert into child values (1, 1)");
    let it = it.start("");
    it.source.execute("delete from t where id = 1");
    it.sync();
    it.source.execute(&format!("drop user {user}"));
}

fn a_log_that_is_purged_or_reset_is_read_again(server: Server) {
    let it = Following::started(server, TABLE);
    it.follows("insert into t values (3, 'c'); flush binary logs; insert into t values (4, 'd'); flush binary logs");
    it.source.execute("delete from t where id = 1; flush binary logs");
    // A file stays while a connection that has gone still seems to read it.
    eventually(|| {
        it.source.rows("purge binary logs before now() + interval 1 day; show binary logs").len()
            == 1
    });
    it.reads_again("select 1", "no longer has the place");

    let reset =
        if server == Server::MySql { "reset binary logs and gtids" } else { "reset master" };
    for id in [5, 6] {
        eventually(|| {
            it.source.rows("show processlist").iter().all(|it| !it.contains("Binlog Dump"))
        });
        // The second time, the file has the name and soon the length of the one that was read.
        it.reads_again(
            &format!("do sleep(1); {reset}; insert into t values ({id}, 'e')"),
            "no longer has the place",
        );
    }
}

fn a_log_that_is_reset_under_a_follower_leaves_no_gap(server: Server) {
    let it = Following::new(server, TABLE);
    let reset =
        if server == Server::MySql { "reset binary logs and gtids" } else { "reset master" };
    it.source.execute(reset);
    let following = Running::start(&it.sandbox, &format!("{SYNC} --follow"));
    following.says("following");
    for (id, then) in [(3, "do 1"), (4, "flush binary logs; delete from t where id = 1")] {
        it.source
            .execute(&format!("do sleep(1.5); {reset}; insert into t values ({id}, 'c'); {then}"));
        eventually(|| it.target.rows(ROWS) == it.source.rows(ROWS));
    }
}

fn a_session_that_logs_less_is_not_trusted(server: Server) {
    let it = Following::started(server, "create table t (id int primary key, v text, n int default 7);
        insert into t values (1, 'a', 1), (2, 'b', 2); create table bare (a int, b text); insert into bare values (1, 'a')");
    it.reads_again(
        "set binlog_format = 'STATEMENT'; update t set v = 'statement'",
        "has logged a statement",
    );
    for (image, id) in [("MINIMAL", 3), ("NOBLOB", 4)] {
        it.source.execute(&format!("set binlog_row_image = '{image}'; insert into bare (a) values ({id}); update bare set a = a + 1"));
        it.sync();
        it.follows(&format!(
            "set binlog_row_image = '{image}'; update t set n = n + 1; insert into t (id) values ({id});
             delete from t where id = {id} - 2; update t set id = id + 10 where id = {id}"
        ));
    }
    assert_eq!(it.assert_same(ROWS), ["13|∅|8", "14|∅|7"]);
}

fn compressed_events_and_partial_json_are_applied(server: Server) {
    let it = Following::started(
        server,
        r#"create table t (id int primary key, a json, v text, b json);
        insert into t values (1, '{"k": [1, 2], "s": "text"}', '', '{"k": 1}')"#,
    );
    let change = format!(
        "insert into t select n + 1, '[]', repeat('x', 500), null from {};
         update t set a = json_remove(json_replace(a, '$.s', 'new'), '$.k[0]'), v = repeat('y', 500) where id < 9;
         delete from t where id > 50; create table compressed (id int primary key comment '{}')",
        numbers(100),
        "z".repeat(300),
    );
    if server == Server::MariaDb {
        it.source.execute(&format!(
            "set global log_bin_compress = on; {change}; set global log_bin_compress = off"
        ));
    } else {
        it.source.execute(&format!("set binlog_transaction_compression = on, binlog_row_value_options = 'PARTIAL_JSON'; {change}"));
    }
    it.source.execute("drop table compressed");
    it.follows("select 1");
    assert_eq!(it.assert_same(ROWS).len(), 50);
}

fn a_cascade_reaches_the_target(server: Server) {
    let it = Following::new(server, "
        create table grandparent (id int primary key, v int);
        create table parent (id int primary key, up int, foreign key (up) references grandparent (id) on delete cascade);
        create table t (id int primary key, up int, foreign key (up) references parent (id) on delete set null on update cascade);
        insert into grandparent values (1, 0), (2, 0); insert into parent values (1, 1), (2, 2); insert into t values (1, 1), (2, 2)");
    let it = it.start("--table t");
    it.follows("update grandparent set v = 1; update parent set up = 1 where id = 1");
    for change in ["delete from grandparent where id = 1", "update parent set id = 3"] {
        it.source.execute(change);
        assert_eq!(it.sync().contains("a foreign key may have changed"), server != Server::MySql);
    }
    assert_eq!(it.assert_same(ROWS), ["1|∅", "2|3"]);
}

fn only_what_was_committed_arrives(server: Server) {
    let it = Following::new(server, &format!("{TABLE}; create table old (n int) engine = MyISAM"))
        .start("--table t");
    for (id, end, rows) in [(3, "rollback", 2), (4, "commit", 3)] {
        let mut session = it.source.connect();
        session.rows(&format!(
            "xa start 'x'; insert into t values ({id}, 'xa'); xa end 'x'; xa prepare 'x'"
        ));
        let (output, prepared) =
            (it.sandbox.command(&format!("{SYNC} --table t")).output(), it.target.rows(ROWS));
        session.rows(&format!("xa {end} 'x'"));
        assert!(output.unwrap().status.success() && prepared.len() == 2);
        it.sync();
        assert_eq!(it.assert_same(ROWS).len(), rows);
    }
    it.follows("xa start 'y'; insert into t values (5, 'xa'); xa end 'y'; xa commit 'y' one phase");
    // With GTIDs, which version 9 has by default, the server refuses to mix engines.
    let mixed = if server == Server::MySql { "do 1" } else { "insert into old values (1)" };
    it.source.execute(&format!(
        "begin; update t set v = 'kept'; savepoint s; delete from t; {mixed}; rollback to savepoint s; commit"
    ));
    it.sync();
    assert_eq!(it.assert_same(ROWS).len(), 4);
}

fn a_commit_that_is_logged_and_does_not_show_yet_is_waited_for(server: Server) {
    let it = Following::new(server, "create table t (id int); insert into t values (1)");
    let mut writer = it.source.connect();
    it.source.execute(
        "install plugin rpl_semi_sync_source soname 'semisync_source.so';
        set global rpl_semi_sync_source_timeout = 2000, global rpl_semi_sync_source_enabled = on",
    );
    let output = thread::scope(|scope| {
        scope.spawn(|| writer.rows("insert into t values (2)"));
        eventually(|| {
            it.source.rows("show processlist").iter().any(|it| it.contains("semi-sync ACK"))
        });
        it.sandbox.command(SYNC).output().unwrap()
    });
    it.source.execute("uninstall plugin rpl_semi_sync_source");
    assert!(output.status.success(), "{output:?}");
    it.follows("select 1");
    assert_eq!(it.assert_same(ROWS), ["1", "2"]);
}

fn a_zero_date_is_an_error_or_is_counted(server: Server) {
    let it = Following::started(server, "create table t (id int primary key, day date)");
    it.source.execute("set sql_mode = ''; insert into t values (1, '2020-00-15')");
    assert!(it.says(1, SYNC).contains("is on no calendar"));
    assert!(
        it.says(0, &format!("{SYNC} -s null_zero_dates=true"))
            .contains("1 value(s) were zero dates")
    );
}

fn a_row_is_fetched_by_a_key_in_any_character_set(server: Server) {
    let it = Following::started(server, "create table t (a varchar(9) character set latin1, b decimal(30, 1), v int,
        next int as (v + 1) virtual, primary key (a, b)); insert into t (a, b) values ('é', 1), ('z', 2)");
    it.follows("update t set v = 2");
    assert_eq!(it.assert_same("select * from t order by b"), ["é|1.0|2|3", "z|2.0|2|3"]);
}

fn an_event_may_be_longer_than_a_packet(server: Server) {
    let it = Following::new(server, "create table t (id int primary key, v int, b longblob)");
    let run = "sync ${SOURCE} sqlite://copy.db --cdc";
    it.source.execute("insert into t values (1, 1, repeat('x', @@max_allowed_packet * 0.55))");
    it.says(0, run);
    it.source.execute("update t set v = 2");
    assert!(!it.says(0, run).contains("again"));
    assert_eq!(it.sandbox.query("select v from t"), ["2"]);
}

fn a_replica_that_logs_nothing_and_a_hidden_parent_are_refused(server: Server) {
    let mut it = Following::new(
        server,
        &format!(
            "{TABLE}; create table child (id int primary key, foreign key (id) references t (id) on delete cascade)"
        ),
    );
    let (database, user) = (it.source.name.clone(), it.source.name[..30].to_owned());
    it.source.execute(&format!(
        "create user {user} identified by 'dummy-password'; grant select on {database}.child to {user};
         grant replication slave, replication client, slave monitor on *.* to {user};
         change master 'never_started' to master_host = '127.0.0.1', master_port = 1"
    ));
    it.sandbox.set("SOURCE", it.source.url().replace("tablecast:", &format!("{user}:")));
    let output = it.sandbox.command(&format!("{SYNC} --plan")).output().unwrap();
    it.source.execute(&format!("reset slave 'never_started' all; drop user {user}"));
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(said.contains("is a replica") && said.contains("can't see the foreign keys"), "{said}");
}

on!([mariadb: MariaDb]: a_replica_that_logs_nothing_and_a_hidden_parent_are_refused, an_event_may_be_longer_than_a_packet);
on_mysql_and_mariadb!(
    a_log_that_is_reset_under_a_follower_leaves_no_gap,
    a_row_is_fetched_by_a_key_in_any_character_set,
    plan_lists_all_that_the_server_lacks,
    a_log_that_is_purged_or_reset_is_read_again,
    a_session_that_logs_less_is_not_trusted,
    compressed_events_and_partial_json_are_applied,
    a_cascade_reaches_the_target,
    only_what_was_committed_arrives,
    a_zero_date_is_an_error_or_is_counted,
);
on!([mysql: MySql, mysql80: MySql80]: a_commit_that_is_logged_and_does_not_show_yet_is_waited_for);

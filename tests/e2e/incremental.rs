//! Sources that read only what is new: by cursor, by parameter and by file.

use tablecast::prelude::*;

use crate::{
    changes::Mirror,
    database::Database,
    sandbox::{Sandbox, assert_transcript},
};

#[test]
#[ignore = "needs Postgres"]
fn a_cursor_finds_ties_updates_and_with_a_sweep_deletes() {
    let mut it = Mirror::new(
        "create table t (id int primary key, note text, at timestamp);
         insert into t values (1, 'a', '2020-01-01 09:00'), (2, 'b', '2020-01-01 10:00:00.000001')",
        "cursor = 'at'\nsweep = true",
    );
    it.sandbox.ok("run");
    for change in [
        "insert into t values (3, 'a tie', '2020-01-01 10:00:00.000001'), (4, 'no time', null)",
        "update t set note = 'changed', at = '2020-01-02' where id = 1",
        "delete from t where id = 2",
    ] {
        it.change(change);
        it.sandbox.ok("run");
        it.assert_equal("t");
    }
    it.sandbox.ok("run");
    let versions = it.sandbox.ok("versions t --format jsonl");
    assert_eq!(versions.lines().count(), 4, "{versions}");
}

#[test]
#[ignore = "needs Postgres"]
fn a_publishers_query_keeps_the_key_whose_columns_it_passes_on() {
    let mut it = Mirror::new(
        "create table t (id int primary key, note text, at int); insert into t values (1, 'a', 1)",
        "cursor = 'at'\nselect = ['t']\n\
         [publisher.read]\nsql.loud = 'select id as n, upper(note) as note from t'\n\
         [table.loud]\nkind = 'append'",
    );
    let mut after = |change, expected: &[&str]| {
        it.change(change);
        it.sandbox.ok("run");
        assert_eq!(it.target.rows("select * from loud order by note"), expected);
    };
    after("", &["1|A"]);
    after("update t set note = 'b', at = 2", &["1|A", "1|B"]);
    it.sandbox.edit("kind = 'append'", "");
    it.change("update t set note = 'c', at = 3");
    it.sandbox.ok("run");
    it.sandbox.ok("reset read");
    it.sandbox.ok("run");
    it.change("update t set note = 'd', at = 4");
    it.sandbox.ok("run");
    assert_eq!(it.target.rows("select * from loud"), ["1|D"]);
    it.sandbox.edit("upper(note)", "lower(note)");
    it.sandbox.ok("run");
    it.sandbox.edit("id as n", "id + 0 as n");
    it.sandbox.ok("reset read");
    it.sandbox.ok("run");
    assert_transcript!(it.sandbox);
}

#[test]
#[ignore = "needs Postgres"]
fn a_parameter_starts_from_its_initial_value() {
    let mut it = Mirror::new(
        "create table t as select n, date '2026-01-01' + n as day from generate_series(1, 5) n",
        "queries.recent = 'select n from t where day > :since'\n\
         [publisher.read.initial_values]\nsince = 2026-01-04",
    );
    it.sandbox.ok("run");
    assert_eq!(it.target.rows("select n from recent order by n"), ["4", "5"]);
    it.sandbox.edit("since = 2026-01-04", "snice = 2026-01-04");
    it.sandbox.exits(1, "run");
    assert_transcript!(it.sandbox);
}

#[test]
#[ignore = "needs Postgres"]
fn a_rust_body_advances_a_parameter() {
    async fn two_more(context: Context, rows: DataFrame) -> Result<DataFrame> {
        let after: usize = context.value("after").unwrap().parse().unwrap();
        context.set_value("after", after + rows.clone().count().await?);
        Ok(rows)
    }
    let database = Database::postgres("create table t as select generate_series(1, 3) as n");
    let sandbox = Sandbox::new();
    let source = || {
        PostgresSource::new(Secret::new(database.url()))
            .query("t", "select n from t where n > :after order by n limit 2")
    };
    for expected in [&["1", "2"][..], &["1", "2", "3"], &["1", "2", "3"]] {
        let publisher = Publisher::new(source()).body(two_more).initial_values([("after", 0)]);
        sandbox.run_in_process(Collection::new("main").add(publisher.tables(["t"])));
        assert_eq!(sandbox.query("select n from t"), expected);
    }
}

const INBOX: &str = r#"
[publisher.load]
source = { url = "inbox/*.csv", incremental = true }
tables = ["orders"]

[subscriber.export]
tables = ["orders"]
destination = "${TARGET}"
"#;

#[test]
#[ignore = "needs Postgres"]
fn each_file_is_read_once_and_a_corrected_one_replaces_its_rows() {
    let target = Database::postgres("");
    let mut sandbox = Sandbox::with_project(INBOX);
    sandbox.set("TARGET", target.url());
    for (file, text, expected) in [
        ("monday", "n\n1\n2\n", &["1", "2"][..]),
        ("tuesday", "n\n3\n", &["1", "2", "3"]),
        ("monday", "n\n10\n", &["3", "10"]),
    ] {
        sandbox.write(&format!("inbox/{file}.csv"), text);
        sandbox.remark(&format!("{file}.csv arrives"));
        sandbox.ok("run");
        assert_eq!(target.rows("select n from orders order by n"), expected);
    }
    sandbox.ok("run");
    assert_transcript!(sandbox);
}

#[test]
fn full_and_reset_read_from_the_start_and_double_nothing() {
    let mut sandbox = Sandbox::with_project(INBOX);
    sandbox.set("TARGET", "orders.csv");
    sandbox.write("inbox/monday.csv", "n\n1\n2\n");
    for command in ["run", "run", "run --full", "reset load", "run"] {
        sandbox.ok(command);
        assert_eq!(sandbox.read("orders.csv"), "n\n1\n2\n");
    }
    assert_transcript!(sandbox);
}

#[test]
fn sql_reads_what_is_new_and_what_changed() {
    let mut sandbox = crate::commands::users();
    sandbox.write(
        "tablecast.toml",
        sandbox.read("tablecast.toml")
            + r#"[transformer.audit]
                 sql.added = 'select id from "users@NEW"'
                 sql.changed = 'select _op, id from "users@CHANGES"'"#,
    );
    sandbox.ok("run");
    sandbox.write("users.csv", crate::commands::LATER_USERS);
    sandbox.ok("run");
    let changed = sandbox.query("select * from changed order by id");
    assert_eq!(changed, ["update,2", "delete,3", "insert,4"]);
    assert!(sandbox.query("select id from added").contains(&"4".to_owned()));
}

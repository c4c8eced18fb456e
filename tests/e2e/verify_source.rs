//! `verify --source`, which answers whether a copy is right.

use crate::{
    changes::Mirror,
    sandbox::{Sandbox, assert_transcript},
};

#[test]
#[ignore = "needs Postgres"]
fn what_a_cursor_cannot_see_is_found_and_mended() {
    let mut it = Mirror::new(
        "create table t (id int primary key, note text, at date);
         insert into t select n, 'old', date '2020-01-01' + n from generate_series(1, 5) n",
        "cursor = 'at'",
    );
    it.sandbox.ok("run");
    it.sandbox.ok("verify --source");
    it.change("insert into t values (6, 'backdated', '2019-01-01')");
    it.change("update t set note = 'new' where id = 1; delete from t where id = 2");
    it.sandbox.ok("run");
    it.sandbox.ok("verify");
    let (files, rows) = (it.sandbox.files(".tablecast/data"), it.sandbox.query("select * from t"));
    it.sandbox.exits(1, "verify --source");
    assert_eq!(it.sandbox.files(".tablecast/data"), files);
    assert_eq!(it.sandbox.query("select * from t"), rows);
    it.sandbox.ok("verify --source --repair");
    it.assert_equal("t");
    it.sandbox.ok("verify --source");
    assert_transcript!(it.sandbox);
}

#[test]
fn a_repair_drops_no_row_that_only_the_store_has() {
    let mut sandbox = Sandbox::with_project(
        "[publisher.events]\nsource = { url = 'inbox/*.csv', incremental = true }\ntables = ['events']",
    );
    sandbox.write("inbox/a.csv", "n\n1\n");
    sandbox.write("inbox/b.csv", "n\n2\n");
    sandbox.ok("run");
    sandbox.ok("verify --source");
    std::fs::remove_file(sandbox.path("inbox/a.csv")).unwrap();
    sandbox.write("inbox/c.csv", "n\n3\n4\n");
    sandbox.exits(1, "verify --source --repair");
    assert_eq!(sandbox.query("select n from events order by n"), ["1", "2"]);
    sandbox.ok("plan --full");
    sandbox.ok("run --full");
    assert_eq!(sandbox.query("select n from events order by n"), ["2", "3", "4"]);
    assert_transcript!(sandbox);
}

#[test]
#[ignore = "needs Postgres"]
fn a_repair_rewrites_no_table_that_is_appended_elsewhere() {
    let mut it = Mirror::new(
        "create table t (id int); insert into t values (1), (5); create table old (id int)",
        "",
    );
    let sync = "sync ${SOURCE} ${TARGET} --table 'public.*' --cursor id --mode append --name copy";
    it.sandbox.ok(sync);
    it.change("insert into t values (3); drop table old");
    let verdicts = it.sandbox.exits(1, &format!("{sync} --verify --source --repair"));
    assert!(verdicts.contains("the source no longer has it"), "{verdicts}");
    it.change("insert into t values (6)");
    it.sandbox.ok(sync);
    assert_eq!(it.target.rows("select id from t order by id"), ["1", "5", "6"]);
}

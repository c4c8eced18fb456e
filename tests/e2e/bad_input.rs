//! Bad input gives one clear message, makes no version and leaves the target as it was.

use crate::{
    commands::users,
    database::Database,
    sandbox::{ClosedPort, Sandbox, assert_transcript},
};

/// Runs once, spoils something, and checks that the next run fails and changes nothing.
fn spoiled(status: i32, spoil: impl FnOnce(&mut Sandbox)) -> Sandbox {
    let mut sandbox = users();
    sandbox.ok("run");
    let state = |it: &Sandbox| {
        (
            it.command("tables").output().unwrap().stdout,
            it.read("out/active.csv"),
            it.stored_bytes(),
        )
    };
    let before = state(&sandbox);
    spoil(&mut sandbox);
    sandbox.exits(status, "run");
    assert_eq!(state(&sandbox), before);
    sandbox
}

#[test]
fn a_missing_file() {
    assert_transcript!(spoiled(1, |it| fs_err::remove_file(it.path("users.csv")).unwrap()));
}

#[test]
fn a_ragged_row() {
    let ragged = "id,name,status\n1,Ada,active\n2,Lind,Björn,active\n";
    assert_transcript!(spoiled(1, |it| it.write("users.csv", ragged)));
}

#[test]
fn a_key_that_repeats() {
    let twice = "id,name,status\n1,Ada,active\n1,Björn,active\n";
    assert_transcript!(spoiled(1, |it| it.write("users.csv", twice)));
}

#[test]
fn a_key_that_is_null() {
    assert_transcript!(spoiled(1, |it| it.write("users.csv", "id,name,status\n,Ada,active\n")));
}

#[test]
fn a_key_that_is_no_column() {
    let mut sandbox = users();
    sandbox.exits(1, "sync users.csv copy.csv --key ID");
    assert!(!sandbox.path("copy.csv").exists());
    assert_transcript!(sandbox);
}

#[test]
fn a_partial_read_into_a_snapshot() {
    assert_transcript!(spoiled(1, |it| {
        it.edit(r#""users.csv""#, r#"{ url = "users.csv", incremental = true }"#);
        it.edit("[table.users]", "[table.users]\nkind = \"snapshot\"");
    }));
}

#[test]
fn a_graph_with_faults() {
    let mut sandbox = Sandbox::with_project(
        r#"[publisher.load]
source = "users.csv"
tables = ["users"]

[transformer.again]
sql.users = "select 1 as id"

[transformer.typo]
sql.names = "select name from usres"

[transformer.ping]
sql.a = "select * from b"

[transformer.pong]
sql.b = "select * from a"
sql._hidden = "select * from a"

[subscriber.export]
collection = "other"
tables = ["main/_hidden"]
destination = "out/"
"#,
    );
    sandbox.exits(2, "run");
    assert!(!sandbox.path("out").exists());
    assert_transcript!(sandbox);
}

#[test]
fn a_failed_transformer_is_caught_up_later() {
    let mut sandbox = users();
    sandbox.edit("select id, name", "select id, nmae");
    sandbox.exits(1, "run");
    sandbox.edit("nmae", "name");
    fs_err::remove_file(sandbox.path("users.csv")).unwrap();
    sandbox.ok("run split");
    assert_eq!(sandbox.read("out/active.csv"), "id,name\n1,Ada\n3,Chen\n");
    assert_transcript!(sandbox);
}

#[test]
fn a_server_that_is_down() {
    let port = ClosedPort::new();
    let mut sandbox = Sandbox::new();
    sandbox.set("SHOP", format!("postgres://me:dummy@{}/shop", port.address()));
    sandbox.exits(1, "sync ${SHOP} out/");
    assert!(!sandbox.path("out").exists());
    assert_transcript!(sandbox);
}

#[test]
#[ignore = "needs Postgres"]
fn a_wrong_password() {
    let shop = Database::postgres("");
    let mut sandbox = Sandbox::new();
    sandbox.set("SHOP", shop.url());
    sandbox.exits(1, "sync ${SHOP} out/ -s password=wrong --name shop");
    assert_eq!(sandbox.ok("tables --format jsonl"), "");
    assert_transcript!(sandbox);
}

#[test]
#[ignore = "needs Postgres"]
fn a_target_with_rows_of_its_own() {
    let target = Database::postgres(
        "create table users (id int primary key, name text, status text);
         insert into users values (9, 'Theirs', 'active')",
    );
    let mut sandbox = users();
    sandbox.set("TARGET", target.url());
    sandbox.exits(1, "sync users.csv ${TARGET}");
    assert_eq!(target.rows("select name from users"), ["Theirs"]);
    sandbox.ok("sync users.csv ${TARGET} --adopt");
    assert_eq!(target.rows("select name from users order by id"), ["Ada", "Björn", "Chen"]);
    assert_transcript!(sandbox);
}

#[test]
#[ignore = "needs Postgres"]
fn a_repointed_source() {
    let old = Database::postgres("create table t as select 100 as n");
    let new = Database::postgres("create table t as select 1 as n");
    let sync = "sync ${SOURCE} t.csv --table t --cursor n --name copy";
    let mut sandbox = Sandbox::new();
    sandbox.set("SOURCE", old.url());
    sandbox.ok(sync);
    sandbox.set("SOURCE", new.url());
    sandbox.exits(1, sync);
    assert_eq!(sandbox.read("t.csv"), "n\n100\n");
    sandbox.ok(&format!("{sync} --full"));
    assert_eq!(sandbox.read("t.csv"), "n\n1\n");
    assert_transcript!(sandbox);
}

/// A project whose one transformer runs `sql` over a table `t`, in which `n` is 1.
fn transforming(sql: &str) -> Sandbox {
    let sandbox = Sandbox::with_project(&format!(
        "publisher.load = {{ source = 't.csv', tables = ['t'] }}\ntransformer.long.sql.out = '{sql}'"
    ));
    sandbox.write("t.csv", "n\n1\n");
    sandbox
}

#[test]
fn sql_at_the_limit_of_its_size_runs() {
    let mut sandbox = transforming(&format!("select n{} as n from t", "::int".repeat(1000)));
    sandbox.ok("run");
    assert_eq!(sandbox.ok("sql 'from out' --format csv"), "n\n1\n");
}

#[test]
fn joins_nested_deeper_than_a_tasks_budget_finish() {
    let joins = (1..=130).map(|at| format!(" join t t{at} on t{at}.n = t0.n"));
    let mut sandbox = transforming(&format!("select t0.n from t t0{}", String::from_iter(joins)));
    sandbox.ok("run");
    assert_eq!(sandbox.ok("sql 'from out' --format csv"), "n\n1\n");
}

#[test]
fn sql_past_the_limit_of_its_size_is_refused() {
    for (sql, named) in [
        (format!("select n{} from t", "::int".repeat(1001)), "1000 operators"),
        (format!("select n{} from t", "+1".repeat(130_000)), "1000 operators"),
        (format!("from t{}", " union select 1".repeat(1001)), "1000 unions"),
        (format!("from t{}", ", t".repeat(1000)), "1000 tables"),
        (format!("from t{}", " |> limit 1".repeat(1001)), "1000 tables"),
    ] {
        let output = transforming(&sql).command("run").output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2), "{message}");
        assert!(message.contains(named), "{message}");
    }
}

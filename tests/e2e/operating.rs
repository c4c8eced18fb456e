//! `status`, alerts from `run`, logs for programs, and `rename`.

use std::{thread, time::Duration};

use serde_json::Value;

use crate::{
    sandbox::{Sandbox, assert_transcript},
    web::{Inbox, Site},
};

const CHAIN: &str = r#"[publisher.load]
source = { url = "in/*.csv", incremental = true }
tables = ["t"]

[transformer.sum]
sql.total = "select sum(10 / id) as n from t"

[subscriber.export]
tables = ["total"]
destination = "out/"
"#;

fn chain(more: &str) -> Sandbox {
    let sandbox = Sandbox::with_project(&format!("{CHAIN}{more}"));
    sandbox.write("in/a.csv", "id\n1\n2\n");
    sandbox
}

fn lines(text: &[u8]) -> Vec<Value> {
    text.split(|&it| it == b'\n')
        .filter(|it| !it.is_empty())
        .map(|it| serde_json::from_slice(it).unwrap())
        .collect()
}

/// Each row's state, with what causes it.
#[track_caller]
pub fn states(sandbox: &Sandbox) -> String {
    let output = sandbox.command("status --format jsonl").output().unwrap();
    let state = |row: &Value| match row["by"].as_str() {
        Some(by) => format!("{} by {by}", row["state"].as_str().unwrap()),
        None => row["state"].as_str().unwrap().to_owned(),
    };
    let states: Vec<_> = lines(&output.stdout).iter().map(state).collect();
    let is_well = states.iter().all(|it| ["fresh", "running", "orphaned"].contains(&&**it));
    assert_eq!(output.status.code(), Some(i32::from(!is_well)), "{output:?}");
    states.join(", ")
}

#[test]
fn status_says_what_holds_each_table_up() {
    const FRESH: &str = "fresh, fresh, fresh";
    let mut sandbox = chain("");
    assert_eq!(states(&sandbox), "new, new, new");
    assert!(sandbox.exits(1, "status").contains("main/total  main/sum     never made"));
    sandbox.ok("run");
    assert_eq!(states(&sandbox), FRESH);

    sandbox.write("in/b.csv", "id\n1,2\n");
    sandbox.exits(1, "run");
    assert_eq!(states(&sandbox), "failed, held_up by main/load, held_up by main/load");
    sandbox.write("in/b.csv", "id\n5\n");
    sandbox.ok("run load --only");
    assert_eq!(states(&sandbox), "fresh, behind, behind by main/sum");

    sandbox.ok("pause sum");
    sandbox.ok("run");
    sandbox.exits(2, "run sum");
    assert_eq!(states(&sandbox), "fresh, paused, held_up by main/sum");
    sandbox.ok("resume sum");
    sandbox.ok("run");

    for (from, to, edited) in [
        ("true }", "true, trim = true }", "behind, behind by main/load, behind by main/load"),
        ("out/", "other/", "fresh, fresh, behind"),
    ] {
        sandbox.edit(from, to);
        assert_eq!(states(&sandbox), edited);
        sandbox.ok("run");
        assert_eq!(states(&sandbox), FRESH);
    }

    sandbox.edit("10 / id", "10 / di");
    sandbox.exits(1, "run");
    sandbox.edit("10 / di", "10 / id");
    assert_eq!(states(&sandbox), FRESH);
    assert_eq!(Site::start(&sandbox).function("sum")["state"], "fresh");
    sandbox.edit("sql.total =", "sql.other =");
    sandbox.edit("[\"total\"]", "[\"other\"]");
    sandbox.ok("run");
    assert_eq!(states(&sandbox), "fresh, fresh, fresh, orphaned");
}

#[test]
fn undoing_an_edit_leaves_the_failure_that_was_there_before_it() {
    let mut sandbox = chain("");
    sandbox.ok("run");
    sandbox.write("in/b.csv", "id\n1,2\n");
    sandbox.exits(1, "run");
    sandbox.edit("true }", "true, trim = true }");
    sandbox.exits(1, "run");
    sandbox.edit("true, trim = true }", "true }");
    assert!(states(&sandbox).starts_with("failed"));
}

#[test]
fn a_function_that_never_ran_is_not_up_to_date() {
    let mut sandbox = chain(
        "[transformer.idle]\nsql.i = \"select 1\"\ntrigger_by = [\"j\"]\n\
                             [transformer.by_hand]\nsql.j = \"select 1\"\ntrigger_by = []\n",
    );
    assert!(sandbox.ok("run --format csv").contains("main/idle,never_run"));
}

#[test]
fn run_tells_the_webhook_once_of_each_turn() {
    let inbox = Inbox::new();
    let mut sandbox = chain(
        "[serve]\nwebhook = \"${HOOK}\"\n[table.total]\nmax_age = \"1h\"\n\
         [[table.t.check]]\ncondition = \"id < 5\"\non_failure = \"warn\"\n",
    );
    sandbox.ok("run");
    assert!(sandbox.transcript().contains("no alert will be sent"));
    sandbox.set("HOOK", &inbox.url);
    let events = |sandbox: &mut Sandbox, command| {
        sandbox.run(command);
        inbox.events()
    };
    sandbox.write("in/b.csv", "id\n0\n");
    assert_eq!(events(&mut sandbox, "run"), ["failed"]);
    assert_eq!(events(&mut sandbox, "run"), [""; 0]);
    sandbox.write("in/b.csv", "id\n7\n");
    assert_eq!(events(&mut sandbox, "run"), ["warning", "recovered"]);

    sandbox.edit("10 / id", "10 / di");
    assert_eq!(events(&mut sandbox, "run"), ["failed"]);
    sandbox.edit("10 / di", "10 / id");
    assert_eq!(events(&mut sandbox, "run"), ["recovered"]);
    assert_eq!(events(&mut sandbox, "run"), [""; 0]);

    sandbox.write("in/b.csv", "id\n0\n");
    assert_eq!(events(&mut sandbox, "run"), ["failed"]);
    sandbox.write("in/b.csv", "id\n4\n");
    assert!(sandbox.command("run").env_remove("HOOK").output().unwrap().status.success());
    sandbox.write("in/b.csv", "id\n0\n");
    assert_eq!(events(&mut sandbox, "run"), ["recovered", "failed"]);
    sandbox.write("in/b.csv", "id\n4\n");
    assert_eq!(events(&mut sandbox, "run"), ["recovered"]);

    sandbox.edit("1h", "1ms");
    thread::sleep(Duration::from_millis(2));
    assert_eq!(states(&sandbox), "fresh, overdue, held_up by main/sum");
    assert_eq!(events(&mut sandbox, "run export"), ["overdue"]);
    assert_eq!(events(&mut sandbox, "run export"), [""; 0]);
    sandbox.edit("1ms", "1h");
    let _serving = Site::start(&sandbox);
    assert_eq!(inbox.posts.recv().unwrap()["table"], "main/total");
}

#[test]
fn a_program_can_read_all_that_a_run_says() {
    let sandbox = chain("");
    sandbox.write("in/b.csv", "id\n0\n");
    let output = sandbox.command("run -v --format jsonl --log-format json").output().unwrap();
    assert!(lines(&output.stdout)[0]["notices"][0].as_str().unwrap().contains("a.csv"));
    let log = lines(&output.stderr);
    let of = |level: &str| log.iter().find(|it| it["level"] == level).unwrap();
    assert_eq!((&of("info")["status"], &of("info")["rows_read"]), (&"ok".into(), &3.into()));
    assert_eq!(
        (&of("error")["function"], &of("note")["function"]),
        (&"main/sum".into(), &"main/load".into())
    );
    assert!(of("error")["hint"].is_string() && of("debug")["message"].is_string());
}

#[test]
fn a_renamed_function_goes_on_from_where_it_was() {
    let mut sandbox = chain(
        "[subscriber.log]\ntables = [\"t\"]\ndestination = \"log/\"\nmode = \"append\"\n\
                             [generator.g]\nsql = \"select 1 as n\"\n",
    );
    sandbox.ok("run");
    sandbox.edit("publisher.load", "publisher.fetch");
    sandbox.edit("subscriber.log", "subscriber.keep");
    sandbox.exits(1, "run fetch");
    for wrong in ["laod fetch", "load sum", "load other/fetch", "g h"] {
        sandbox.exits(2, &format!("rename {wrong}"));
    }
    sandbox.ok("rename load fetch");
    sandbox.ok("rename log keep");
    sandbox.write("in/b.csv", "id\n3\n");
    sandbox.ok("run fetch");
    assert_eq!(sandbox.query("select id from t"), ["1", "2", "3"]);
    assert_eq!(
        sandbox.contents("log").into_values().collect::<Vec<_>>(),
        [&b"id\n1\n2\n"[..], b"id\n3\n"]
    );
    assert_transcript!(sandbox);
    assert_eq!(
        sandbox.ok("runs fetch --format jsonl").matches("\"function\":\"main/fetch\"").count(),
        3
    );
}

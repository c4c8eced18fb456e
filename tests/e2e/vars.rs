//! Parameters of SQL, and secrets among them.

use serde_json::json;

use crate::{
    sandbox::{Sandbox, assert_transcript},
    web::Site,
};

const SECRET: &str = "it's-a-s3cret";

const VARS: &str = r#"[vars]
word = "x'; drop table t; --"
count = 2
big = 9_000_000_000
rate = 0.10000000000000000001
flag = true
day = 2026-01-31
at = 2026-01-31T09:00:00+01:00
salt = { env = "SALT" }

[generator.t]
sql = "select * from (values (1, 'a'), (2, 'b'), (3, 'c')) t (id, v)"
"#;

#[test]
fn a_value_keeps_its_type_and_is_never_taken_for_sql() {
    let mut sandbox = Sandbox::with_project(&format!(
        "{VARS}[transformer.few]\nsql.few = \"select id, '${{X}}' as x from t order by $count, id desc limit $count\"\n"
    ));
    sandbox.ok("run");
    assert_eq!(
        sandbox.query("select $word w, $big + 1 b, $rate r, not $flag f, $day + $count d, $at a"),
        [
            "x'; drop table t; --,9000000001,0.10000000000000000001,false,2026-02-02,2026-01-31T08:00:00"
        ]
    );
    assert_eq!(sandbox.query("select id from few"), ["3", "2"]);
    sandbox.ok("run --var count=1 --var flag=false");
    assert_eq!(sandbox.query("select id from few"), ["3"]);
    sandbox.ok("run --var count=1");
    for wrong in ["count=1;2", "day=01-02-26", "cuont=1", "count"] {
        sandbox.exits(2, &format!("run --var '{wrong}'"));
    }
    assert_transcript!(sandbox);
}

#[test]
fn a_secret_is_never_stored_or_shown() {
    let mut sandbox = Sandbox::with_project(&format!("models = \"models\"\n{VARS}"));
    sandbox.write("models/m.sql", "select md5($salt || v) as h, count(*) as n from t group by 1");
    sandbox.exits(2, "run");
    sandbox.set("SALT", SECRET);
    sandbox.ok("run");
    let hashed =
        format!("select count(*) from m, t where h = md5('{}' || v)", SECRET.replace('\'', "''"));
    assert_eq!(sandbox.query(&hashed), ["3"]);
    assert!(sandbox.command("status").env_remove("SALT").output().unwrap().status.success());
    assert_eq!(
        sandbox.command("status").env("SALT", "new").output().unwrap().status.code(),
        Some(1)
    );

    sandbox.replace("models/m.sql", "count(*)", "count(v)");
    assert!(!sandbox.command("status").env_remove("SALT").output().unwrap().status.success());

    sandbox.exits(2, "sql 'select md5($salt)'");
    let asked = Site::start(&sandbox).post("sql", json!({ "query": "select $salt = 'guess'" }));
    assert!(asked["error"]["message"].as_str().unwrap().contains("for functions alone"));
    for sql in [
        "select $salt || v as leaked from t",
        "select md5(max($salt || v)) as h from t",
        "select md5((select $salt)) as h from t",
        "select md5(($salt || v)::int::text) as h from t",
        "select md5(upper($salt)::int::text) as h from t",
        "select id from t where id = $salt",
        "select md5($salt || 'x'::json::text || array[id]) as h from t",
        "select md5($salt || v) from t",
    ] {
        sandbox.write("models/m.sql", sql);
        sandbox.run("run");
    }
    let store = sandbox.contents(".tablecast").into_values().flatten().collect::<Vec<_>>();
    let said = [String::from_utf8_lossy(&store).into_owned(), sandbox.transcript()].concat();
    assert!(!said.to_lowercase().contains("s3cret"));
    assert_transcript!(sandbox);
}

#[test]
fn a_failure_by_a_wrong_secret_ends_when_the_right_one_is_back() {
    let check = "[[table.m.check]]\ncondition = \"is_known\"\n";
    let mut sandbox = Sandbox::with_project(&format!("models = \"models\"\n{VARS}\n{check}"));
    sandbox.write("models/m.sql", "select $salt = 'right' as is_known from t");
    for (salt, code) in [("right", 0), ("wrong", 1), ("right", 0)] {
        sandbox.set("SALT", salt);
        sandbox.exits(code, "run");
        sandbox.exits(code, "status");
    }
}

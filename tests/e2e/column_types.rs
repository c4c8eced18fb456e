//! A column's type, and not its text, decides what is declared, checked and delivered.

use crate::{
    changes::Mirror,
    database::{Database, Product},
    sandbox::Sandbox,
};

#[test]
fn json_is_declared_as_a_struct_a_list_or_a_map() {
    let mut sandbox = Sandbox::with_project(
        "[publisher.load]\nsource = 'orders.jsonl'\n[table.orders.columns]\n\
         items = 'list<struct<id:int64,price:decimal(22,20)>>'\ntags = 'map<text,date>'",
    );
    let first = r#"{"items":[{"id":9007199254740993,"price":0.10000000000000000001}],"tags":{"a":"2026-03-01"}}"#;
    sandbox.write("orders.jsonl", first);
    sandbox.ok("run");
    let shown = sandbox.ok("sql 'select * from orders' --format jsonl");
    assert!(shown.contains(first), "{shown}");

    let second = r#"{"items":[{"id":1},{"id":2,"note":"x"}]}"#;
    sandbox.write("orders.jsonl", format!("{first}\n{second}"));
    sandbox.exits(1, "run");
    let error = sandbox.transcript();
    assert!(error.contains("no field for the key `note`") && error.contains("line 2"), "{error}");
}

#[test]
fn checks_compare_values_as_their_types() {
    let mut sandbox = Sandbox::with_project(
        "[publisher.load]\nsource = 't.jsonl'\ntables = ['t']\n\
         [publisher.known]\nsource = 'known.csv'\ntables = ['known']\n\
         [table.known]\ncolumns = { n = 'decimal' }\n\
         [table.t]\ncolumns = { id = 'int64', n = 'decimal', wait = 'interval', doc = 'json' }\n\
         [[table.t.check]]\naccepted = { wait = ['P1D'] }\n\
         references = { columns = ['n'], table = 'known' }\n\
         [[table.t.check]]\nunique = ['doc']\non_failure = 'quarantine'",
    );
    sandbox.write("known.csv", "n\n1.1\n");
    sandbox.write(
        "t.jsonl",
        r#"{"id":1,"n":1.10,"wait":"PT24H","doc":{"a":1,"b":2}}
           {"id":2,"n":1.100,"wait":"P1D","doc":{"b":2.0,"a":1}}
           {"id":3,"n":1.1,"wait":"P1D","doc":{"a":1}}"#,
    );
    sandbox.ok("run");
    assert_eq!(sandbox.query("select id from t"), ["1", "3"]);
}

#[test]
fn a_respelled_key_replaces_its_row_in_a_target_that_holds_it_as_text() {
    let mut sandbox = Sandbox::with_project(
        "[publisher.load]\nsource = 't.csv'\n\
         [table.t]\nkind = 'merge'\nkey = ['k']\ncolumns = { k = 'interval', v = 'text' }\n\
         [subscriber.write]\ntables = ['t']\ndestination = '${TARGET}'",
    );
    let target = Database::new(Product::Sqlite);
    sandbox.set("TARGET", target.url());
    for row in ["P1D,old", "PT24H,new"] {
        sandbox.write("t.csv", format!("k,v\n{row}\n"));
        sandbox.ok("run");
    }
    assert_eq!(target.rows("select k, v from t"), ["PT24H|new"]);
}

#[test]
#[ignore = "needs Postgres"]
fn a_respelled_key_stays_in_a_target_that_is_referenced() {
    let mut it = Mirror::new(
        "create table t (k numeric primary key, v text); insert into t values (1.1, 'a'), (2.2, 'b')",
        "",
    );
    it.sandbox.ok("run");
    it.target
        .execute("create table child (k numeric references t); insert into child values (2.2)");
    it.change("update t set k = k * 1.0, v = upper(v)");
    it.sandbox.ok("run");
    assert_eq!(it.target.rows("select k, v from t order by k"), ["1.10|A", "2.2|B"]);
}

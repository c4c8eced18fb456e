//! A log in a project: queries, checks, `serve`, and several workers.

use super::{Following, Server, eventually, every::TABLE};
use crate::{
    database::{Database, Product},
    serve::{Running, SERVE},
};

const PUBLISHER: &str = "[publisher.shop]\nsource = { url = \"${SOURCE}\", cdc = true }\n";

const SLOTS: &str = "select count(*) from pg_replication_slots where database = current_database()";

fn project(server: Server, setup: &str, rest: &str) -> Following {
    let it = Following::new(server, setup);
    it.sandbox.write("tablecast.toml", format!("{PUBLISHER}{rest}"));
    it
}

fn deletes_pass_through_a_query_that_keeps_the_key(server: Server) {
    let query = "sql.loud = \"select upper(v) as v, id as number from t where v <> 'quiet'\"";
    let mut it = project(server, TABLE, query);
    for unfit in [
        "select v from t",
        "select *, now() as at from t",
        "select id, count(*) from t group by id",
        "select * from t where id > (select min(id) from t)",
    ] {
        it.sandbox.write("unfit.toml", format!("{PUBLISHER}sql.loud = \"{unfit}\""));
        for command in ["plan", "run"] {
            assert!(
                it.says(1, &format!("{command} --project unfit.toml"))
                    .contains("can't pass through its query")
            );
        }
    }
    assert_eq!(it.source.row(SLOTS), "0");
    let run = |it: &Following, change: &str| {
        it.source.execute(change);
        let said = it.says(0, "run");
        it.says(0, "verify --source");
        (
            said.contains("read again"),
            it.sandbox.query("select * from loud order by number").join(" "),
        )
    };
    assert_eq!(run(&it, ""), (false, "A,1 B,2".into()));
    let change = "delete from t where id = 1; insert into t values (3, 'x'), (4, 'd'), (5, 'e');
        update t set v = 'quiet' where id = 2; update t set v = 'c' where id = 3; delete from t where id = 5";
    assert_eq!(run(&it, change), (false, "C,3 D,4".into()));
    it.says(0, "rollback loud@HEAD~1");
    assert_eq!(run(&it, ""), (true, "C,3 D,4".into()));
    it.sandbox.edit("upper", "lower");
    assert_eq!(run(&it, ""), (true, "c,3 d,4".into()));
    it.says(0, "reset shop");
    assert_eq!(it.source.row(SLOTS), "0");
}

fn checks_judge_the_rows_that_stay(server: Server) {
    let checks = r#"[[table.t.check]]
        not_null = ["v"]
        on_failure = "quarantine"
        [[table.t.check]]
        unique = ["v"]"#;
    let it = project(server, TABLE, checks);
    let run = |status, change: &str| {
        it.source.execute(change);
        it.says(status, "run");
        let bad = it.sandbox.query("select count(*) from t_quarantine");
        (it.sandbox.query("select * from t order by id").join(" "), bad.concat())
    };
    run(0, "");
    assert_eq!(
        run(0, "update t set v = null; update t set v = 'c' where id = 1"),
        ("1,c".into(), "1".into())
    );
    assert_eq!(run(0, "insert into t values (3, null), (4, 'd')"), ("1,c 4,d".into(), "2".into()));
    it.says(0, "verify --source");
    assert_eq!(run(1, "update t set v = 'c' where id = 4").0, "1,c 4,d");
    assert_eq!(run(0, "update t set v = 'e' where id = 1").0, "1,e 4,c");
}

fn a_table_with_no_key_gets_past_a_row_that_failed_a_check(server: Server) {
    for on_failure in ["fail", "quarantine"] {
        let check = format!("[[table.t.check]]\nnot_null = [\"n\"]\non_failure = \"{on_failure}\"");
        let it =
            project(server, "create table t (n int); alter table t replica identity full", &check);
        it.says(0, "run");
        it.source.execute("insert into t values (null), (1)");
        it.says(i32::from(on_failure == "fail"), "run");
        it.source.execute("update t set n = 2 where n is null");
        assert!(it.says(0, "run").contains("table `t` is read again"));
        assert_eq!(it.sandbox.query("select n from t order by n"), ["1", "2"]);
    }
}

fn a_merge_loses_its_deleted_rows_when_it_is_read_again(server: Server) {
    let mut it = project(server, TABLE, "[table.\"*\"]\nkind = \"merge\"");
    it.says(0, "run");
    it.source.execute("truncate t; insert into t values (3, 'c')");
    it.says(0, "run");
    assert_eq!(it.sandbox.query("select * from t"), ["3,c"]);
    assert!(it.says(0, "tables").contains("merge"));
    it.sandbox.edit("merge", "append");
    assert!(it.says(2, "run").contains("which `append` can't take"));
    it.sandbox.write("tablecast.toml", "[generator.one]\nsql = \"select 1\"");
    assert!(it.says(0, "run").contains("may still keep a log for `main_shop_"));
}

fn one_worker_follows_and_another_takes_over(server: Server) {
    let store = "watch = true\n[store]\ncatalog = \"${CATALOG}\"\nlease = \"2s\"\ndata = \"data\"";
    let (mut it, catalog) = (project(server, TABLE, store), Database::new(Product::Postgres));
    it.sandbox.set("CATALOG", catalog.url());
    let first = Running::start(&it.sandbox, SERVE);
    let address =
        first.says("http://").split(' ').find(|it| it.starts_with("http")).unwrap().to_owned();
    first.says("main/shop");
    let second = Running::start(&it.sandbox, SERVE);
    second.says("serving");
    let arrives = |id| {
        it.source.execute(&format!("insert into t values ({id}, 'x')"));
        eventually(|| it.sandbox.query("select max(id) from t") == [format!("{id}")]);
    };
    arrives(3);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let get = |path: &str| {
        let url = format!("{}/{path}", address.trim_end_matches('/'));
        runtime.block_on(async { reqwest::get(url).await?.text().await }).unwrap()
    };
    eventually(|| {
        get("metrics").contains("tablecast_function_log_held_bytes{function=\"main/shop\"}")
    });
    eventually(|| get("api/v1/functions").contains(r#""log":{"lag_seconds":0.0,"held_bytes":"#));
    let mut said = first.kill();
    arrives(4);
    said.extend(second.kill());
    assert!(
        said.iter().all(|line| !line.contains("again") && !line.contains("was taken")),
        "{said:#?}"
    );
}

on!([postgres: Postgres]:
    deletes_pass_through_a_query_that_keeps_the_key,
    checks_judge_the_rows_that_stay,
    a_table_with_no_key_gets_past_a_row_that_failed_a_check,
    a_merge_loses_its_deleted_rows_when_it_is_read_again,
    one_worker_follows_and_another_takes_over,
);

fn dev_leaves_the_slot_alone_and_a_rename_keeps_it(server: Server) {
    const PLACE: &str = "select slot_name, confirmed_flush_lsn from pg_replication_slots \
                         where database = current_database()";
    let mut it = project(server, TABLE, "");
    it.says(0, "run --dev");
    assert_eq!(it.source.row(&format!("select ({SLOTS}) + count(*) from pg_publication")), "0");
    it.says(0, "run");
    let place = it.source.row(PLACE);
    it.source.execute("insert into t values (3, 'c')");
    it.says(0, "run --dev shop");
    assert!(it.says(0, "diff t --dev --format csv").contains("insert,3,c"));
    it.sandbox.edit(", cdc = true", "");
    it.says(0, "run --dev");
    assert_eq!(it.source.row(PLACE), place);

    it.sandbox.write("tablecast.toml", PUBLISHER.replace("shop", "store"));
    it.says(0, "rename shop store");
    assert!(it.says(0, "run").contains("1 row read"));
    assert_eq!(it.source.row(PLACE).split('|').next(), place.split('|').next());
    it.says(0, "reset store");
    assert_eq!(it.source.row(SLOTS), "0");
}

on_postgres!(dev_leaves_the_slot_alone_and_a_rename_keeps_it);

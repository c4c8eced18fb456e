//! The flags of `sync`.

use crate::{
    commands::{LATER_USERS, USERS},
    database::{Database, Product, Session},
    sandbox::{Sandbox, assert_transcript},
};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("users.csv", USERS);
    sandbox
}

#[test]
fn two_files_need_no_table() {
    let mut sandbox = sandbox();
    sandbox.ok("sync users.csv users.parquet");
    sandbox.ok("sync users.parquet users.jsonl.gz");
    sandbox.ok("sync users.jsonl.gz back.csv -d 'delimiter=;'");
    assert_eq!(sandbox.read("back.csv"), USERS.replace(',', ";"));
    assert_transcript!(sandbox);
}

#[test]
fn a_wrong_flag_is_refused_before_anything_runs() {
    let mut sandbox = sandbox();
    for flags in [
        "--mode miror",
        "--cursor id",
        "--table 'a*=b'",
        "-s incremental",
        "-s incremntal=true",
        "-s incremental=perhaps",
        "-d format=xml",
        "--key id --mode history",
    ] {
        sandbox.exits(2, &format!("sync users.csv out/ {flags}"));
    }
    assert!(!sandbox.path("out").exists());
    assert_transcript!(sandbox);
}

#[test]
fn a_range_is_refused_where_nothing_would_heed_it() {
    for flags in ["--verify --since 1", "--cdc --stop --until 1"] {
        let said = sandbox().says(2, &format!("sync users.csv out/ {flags}"));
        assert!(said.contains("cannot be used with"), "{said}");
    }
}

#[test]
fn append_takes_whole_versions_only_when_asked() {
    let mut sandbox = sandbox();
    sandbox.exits(1, "sync users.csv out/ --mode append");
    assert!(!sandbox.path("out").exists());
    sandbox.ok("sync users.csv out/ --mode append --each-version");
    assert_transcript!(sandbox);
}

#[test]
#[ignore = "needs Postgres"]
fn each_mode_treats_a_change_its_own_way() {
    let target = Database::postgres("");
    let mut sandbox = sandbox();
    sandbox.set("TARGET", target.url());
    for users in [USERS, LATER_USERS] {
        sandbox.write("users.csv", users);
        for mode in ["mirror", "replace", "upsert", "history"] {
            sandbox
                .ok(&format!("sync users.csv ${{TARGET}} --key id --mode {mode} --table {mode}"));
        }
    }
    let rows = |table| target.rows(&format!("select id, status from {table} order by 1, 2"));
    assert_eq!(rows("mirror"), ["1|active", "2|active", "4|active"]);
    assert_eq!(rows("replace"), rows("mirror"));
    assert_eq!(rows("upsert"), ["1|active", "2|active", "3|active", "4|active"]);
    assert_eq!(rows("history where valid_to is null"), rows("mirror"));
    assert_eq!(rows("history where valid_to is not null"), ["2|inactive", "3|active"]);
    assert_transcript!(sandbox);
}

#[test]
#[ignore = "needs Postgres"]
fn a_table_or_a_query_takes_a_new_name() {
    let shop = Database::postgres("create table orders as select generate_series(1, 3) as id");
    let mut sandbox = sandbox();
    sandbox.set("SHOP", shop.url());
    sandbox.ok("sync ${SHOP} ${SHOP} --table public.orders=Bestellungen -d schema=de");
    assert_eq!(shop.digest(r#"de."Bestellungen""#), shop.digest("orders"));
    sandbox.ok("sync ${SHOP} out/ --table total -s 'query=select sum(id) as n from orders'");
    assert_eq!(sandbox.read("out/total.csv"), "n\n6\n");
}

#[test]
fn a_history_gets_no_rows_that_another_sync_read() {
    let sync = "sync sqlite://shop.db sqlite://out.db --table people";
    let masked = &format!("{sync} -s mask.ssn.constant=hidden -d rename.people=shown");
    let history = &format!("{masked} --mode history");
    let plain = &format!("{sync} -d rename.people=private");
    for (first, second, is_refused) in
        [(history, plain, true), (plain, history, true), (masked, plain, false)]
    {
        let mut sandbox = Sandbox::new();
        let [mut shop, mut out] = ["shop.db", "out.db"].map(|file| {
            sandbox.write(file, "");
            let url = format!("sqlite://{}", sandbox.path(file).display());
            Session::open(Product::Sqlite, &url).unwrap()
        });
        shop.rows("create table people (id integer primary key, ssn text)");
        shop.rows("insert into people values (1, '111-22')");
        let typo = format!("{sync} -s table.people.filter=nope -d rename.people=x --mode history");
        assert_ne!(sandbox.run(&typo).0, Some(0));
        sandbox.ok(first);
        if is_refused {
            assert!(sandbox.says(2, second).contains("a `--name` of its own"));
            sandbox.ok(&format!("{second} --name second"));
        } else {
            sandbox.ok(second);
        }
        sandbox.ok(first);
        assert_eq!(out.rows("select ssn from shown"), ["hidden"]);
        assert_eq!(out.rows("select ssn from private"), ["111-22"]);
    }
}

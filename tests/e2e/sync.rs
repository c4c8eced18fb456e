//! The flags of `sync`.

use crate::{
    commands::{LATER_USERS, USERS},
    database::{Database, Product, Session},
    sandbox::{Sandbox, assert_transcript},
};

const CLASH: &str = "a `--name` of its own";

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

/// A sandbox with the source `shop.db`, and a connection to its target `out.db`.
fn shop() -> (Sandbox, Session) {
    let sandbox = Sandbox::new();
    let [mut shop, out] = ["shop.db", "out.db"].map(|file| {
        sandbox.write(file, "");
        let url = format!("sqlite://{}", sandbox.path(file).display());
        Session::open(Product::Sqlite, &url).unwrap()
    });
    shop.rows("create table people (id integer primary key, ssn text)");
    shop.rows("insert into people values (1, '111-22')");
    shop.rows("create table towns (id integer primary key)");
    (sandbox, out)
}

#[test]
fn a_mirror_gets_nothing_that_another_sync_read() {
    let sync = "sync sqlite://shop.db sqlite://out.db";
    let columns =
        "select it.name, of_it.name from sqlite_schema it, pragma_table_info(it.name) of_it
        where it.name not glob '_t*' and it.name not glob 'private*' order by 1, 2";
    for (both, own, expected) in [
        ("", "-s select=towns", "towns|id"),
        ("", "-s 'query=select 1 as n'", "query|n"),
        ("--table people --cursor id", "-s exclude_columns=ssn", "people|id"),
        ("--table people -s table.people.cursor=id", "-s exclude_columns=ssn", "people|id"),
    ] {
        let (mut sandbox, mut out) = shop();
        let other = if both.is_empty() { "-d rename.towns=private_towns" } else { "" };
        sandbox.ok(&format!("{sync} {both} -d rename.people=private {other}"));
        let second = format!("{sync} {both} {own}");
        assert!(sandbox.says(2, &second).contains(CLASH), "{second}");
        sandbox.ok(&format!("{second} --name second"));
        assert_eq!(out.rows(columns), [expected]);
    }
}

#[test]
fn an_edited_sync_needs_its_name_only_once() {
    let (mut sandbox, mut out) = shop();
    let sync = "sync sqlite://shop.db sqlite://out.db";
    sandbox.ok(&format!("{sync} -s select=people"));
    sandbox.ok(&format!("{sync} -s select=people -d rename.people=folk"));
    let edited = format!("{sync} -s select=people,towns -d rename.people=folk");
    let said = sandbox.says(2, &edited);
    sandbox.ok(&format!("{edited} {}", said.rsplit('`').nth(1).unwrap()));
    sandbox.ok(&edited);
    assert_eq!(out.rows("select count(*) from towns"), ["0"]);
}

#[test]
fn mirrors_of_one_file_may_read_it_in_two_ways() {
    let mut sandbox = sandbox();
    sandbox.write("n.csv", "n\n1\n2\n");
    for _ in 0..2 {
        sandbox.ok("sync n.csv out/ -d format=csv");
        sandbox.ok("sync n.csv out/ -s skip_footer=1 -d format=jsonl");
    }
    assert_eq!(sandbox.read("out/n.csv"), "n\n1\n2\n");
    assert_eq!(sandbox.read("out/n.jsonl"), "{\"n\":1}\n");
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
        let (mut sandbox, mut out) = shop();
        let typo = format!("{sync} -s table.people.filter=nope -d rename.people=x --mode history");
        assert_ne!(sandbox.run(&typo).0, Some(0));
        sandbox.ok(first);
        if is_refused {
            assert!(sandbox.says(2, &format!("{second} --plan")).contains(CLASH));
            assert!(sandbox.says(2, second).contains(CLASH));
            sandbox.ok(&format!("{second} --name second"));
        } else {
            sandbox.ok(&format!("{second} --plan"));
            let said = sandbox.says(0, second);
            let name = said.split('/').next().unwrap();
            for flags in [String::new(), format!("--name {name}")] {
                let said = sandbox.says(2, &format!("{first} --verify --repair {flags}"));
                assert!(said.contains(CLASH), "{said}");
            }
            let said = sandbox.says(2, &format!("{first} --verify --name own"));
            assert!(said.contains("never run"), "{said}");
        }
        sandbox.ok(first);
        assert_eq!(out.rows("select ssn from shown"), ["hidden"]);
        assert_eq!(out.rows("select ssn from private"), ["111-22"]);
    }
}

/// A database, and the `sync` of each of its two users from and to that database.
fn two_users(setup_of_each: &str, flags: &str) -> (Database, Sandbox, [(String, String); 2]) {
    let (shop, mut sandbox) = (Database::postgres(""), sandbox());
    let syncs = ["ANN", "BOB"].map(|variable| {
        let user = format!("{}_{variable}", shop.name).to_lowercase();
        shop.execute(&format!("create role {user} login password 'dummy-password'"));
        shop.execute(&setup_of_each.replace("USER", &user));
        sandbox.set(variable, shop.url().replace("tablecast:", &format!("{user}:")));
        (user, format!("sync ${{{variable}}} ${{{variable}}} {flags}"))
    });
    (shop, sandbox, syncs)
}

#[test]
#[ignore = "needs Postgres"]
fn a_target_gets_no_rows_that_another_user_read() {
    let own_table = "create schema USER authorization USER; set role USER;
        create table orders (id text primary key); insert into orders values ('USER')";
    let own_rows = "create schema USER authorization USER;
        create table if not exists orders (id text primary key); insert into orders values ('USER');
        alter table orders enable row level security; grant select on orders to USER;
        create policy USER on orders to USER using (id = current_user)";
    for (setup, flags) in [
        (own_table, "--table orders=copy --mode history"),
        (own_rows, "--table public.orders=copy --cursor id -s visible_rows=true"),
    ] {
        let (shop, mut sandbox, [(ann, first), (bob, second)]) = two_users(setup, flags);
        sandbox.ok(&first);
        assert!(sandbox.says(2, &second).contains(CLASH));
        sandbox.ok(&format!("{second} --name second"));
        sandbox.ok(&first);
        for user in [ann, bob] {
            assert_eq!(shop.rows(&format!("select id from {user}.copy")), [user]);
        }
    }
}

#[test]
#[ignore = "needs Postgres"]
fn a_sync_goes_on_when_its_users_are_replaced() {
    let setup = "alter role USER superuser; create table if not exists orders (id int primary key)";
    for mode in ["history", "mirror", "replace"] {
        let flags = format!("--table orders=copy --mode {mode}");
        let (shop, mut sandbox, [(_, old), (_, new)]) = two_users(setup, &flags);
        for (id, sync) in [&old, &new, &old].into_iter().enumerate() {
            shop.execute(&format!("insert into orders values ({id})"));
            sandbox.ok(sync);
        }
        assert_eq!(shop.rows("select id from copy order by id"), ["0", "1", "2"]);
        let said = sandbox.says(2, &format!("{new} -d password=wrong"));
        assert!(said.contains("password") && !said.contains(CLASH), "{said}");
    }
}

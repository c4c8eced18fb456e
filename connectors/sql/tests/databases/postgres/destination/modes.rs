//! What each mode does to a target's rows.

use super::*;

const USERS: &str = "*id int32; name text";

#[tokio::test]
#[ignore = "needs a Postgres server"]
async fn a_mirror_creates_its_target_and_then_writes_only_what_changed() {
    let to = Warehouse::new("").await;
    to.deliver(Mode::Mirror, [table("users", USERS, &["1|a", "2|b", "3|c"])]).await;
    assert_eq!(to.columns("users").await, ["id integer not null", "name text"]);
    let key = "select pg_get_constraintdef(oid) from pg_constraint
        where conrelid = 'users'::regclass and contype <> 'n'";
    assert_eq!(to.db.rows(key).await, ["PRIMARY KEY (id)"]);

    let untouched = "select ctid, xmin from users where id = 1";
    let before = to.db.rows(untouched).await;
    to.deliver(Mode::Mirror, [changes("users", USERS, [&["4|d"], &["2|∅"], &["3|c"]])]).await;
    assert_eq!(to.all("users").await, ["1|a", "2|∅", "4|d"]);
    assert_eq!(to.db.rows(untouched).await, before);
}

#[tokio::test]
#[ignore = "needs a Postgres server"]
async fn a_replace_keeps_the_table_and_an_older_snapshot_keeps_its_rows() {
    let to = Warehouse::new(
        "create table users (id int primary key, name text, seen int default 7);
         create index by_name on users (name);
         create view names as select name from users;
         grant select on users to public;
         insert into users values (1, 'old')",
    )
    .await;
    let mut reader = to.db.connect().await;
    execute(&mut reader, "begin isolation level repeatable read; select 1").await;

    to.deliver(Mode::Replace, [table("users", USERS, &["2|new"])]).await;
    assert_eq!(execute(&mut reader, "select name from users").await, ["old"]);
    assert_eq!(to.all("users").await, ["2|new|7"]);
    assert_eq!(to.all("names").await, ["new"]);
    let kept = "select to_regclass('by_name'), has_table_privilege('public', 'users', 'select')";
    assert_eq!(to.db.rows(kept).await, ["by_name|t"]);

    to.deliver(Mode::Replace, [table("users", USERS, &[])]).await;
    assert!(to.all("users").await.is_empty());
}

#[tokio::test]
#[ignore = "needs a Postgres server"]
async fn one_bad_row_leaves_every_table_as_it_was() {
    let to = Warehouse::new("create table users (id int check (id > 0), name text)").await;
    to.deliver(Mode::Replace, [table("users", USERS, &["1|a"])]).await;
    let tables = [table("fresh", USERS, &["1|a"]), table("users", USERS, &["2|b", "0|c"])];
    let error = to.refuse(Mode::Replace, tables).await;
    assert_eq!(error.kind(), ErrorKind::Data);
    assert_says(&error, "table `public.users`, row 2");
    assert_eq!(to.all("users").await, ["1|a"]);
    assert_eq!(to.db.rows("select to_regclass('fresh')").await, ["∅"]);
}

#[tokio::test]
#[ignore = "needs a Postgres server"]
async fn an_upsert_takes_the_targets_types_and_never_deletes() {
    const COLUMNS: &str = "*id text; n int64; twice int64";
    let [one, two] = [1, 2].map(|n| format!("00000000-0000-0000-0000-00000000000{n}"));
    let to = Warehouse::new(
        "create table t (id uuid primary key, n int2, twice int generated always as (n * 2) stored,
            serial int generated always as identity)",
    )
    .await;
    to.deliver(Mode::Upsert, [table("t", COLUMNS, &[&format!("{one}|1|0")])]).await;
    to.deliver(Mode::Upsert, [table("t", COLUMNS, &[&format!("{one}|5|0")])]).await;
    let (inserted, deleted) = (format!("{two}|2|0"), format!("{one}|5|0"));
    to.deliver(Mode::Upsert, [changes("t", COLUMNS, [&[&inserted], &[], &[&deleted]])]).await;
    assert_eq!(to.all("t").await, [format!("{one}|5|10|1"), format!("{two}|2|4|2")]);

    let fused = table("t", COLUMNS, &[&inserted, &inserted.replace('-', "")]);
    assert_says(&to.refuse(Mode::Upsert, [fused]).await, "two rows have the key");
    assert_says(&to.refuse(Mode::Upsert, [table("t", "n int64", &[])]).await, "needs a key");
}

#[tokio::test]
#[ignore = "needs a Postgres server"]
async fn a_plan_says_what_would_change_and_changes_nothing() {
    let mut to = Warehouse::new("").await;
    to.destination = to.destination.schema("crm");
    let users = table("users", USERS, &["1|a"]);
    let plan = to.destination.plan(to.delivery(Mode::Mirror, [users.clone()]).await).await.unwrap();
    let expected = [
        "create schema `crm`",
        "create table `crm._tablecast_versions`, to record versions",
        "create table `crm.users` (id integer, name text) with the key (id)",
    ];
    assert_eq!(plan, expected);
    assert!(to.read_back(&users, Mode::Mirror).await.is_empty());
    assert_eq!(to.db.rows("select to_regnamespace('crm')").await, ["∅"]);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_row_is_updated_around_its_identity_column() {
    const COLUMNS: &str = "*code text; id int32; name text";
    let to = Warehouse::new(
        "create table t (code text primary key, id int generated always as identity, name text)",
    )
    .await;
    to.deliver(Mode::Mirror, [table("t", COLUMNS, &["a|7|old"])]).await;
    to.deliver(Mode::Mirror, [changes("t", COLUMNS, [&[], &["a|7|new"], &[]])]).await;
    let error = to.refuse(Mode::Mirror, [changes("t", COLUMNS, [&[], &["a|8|x"], &[]])]).await;
    assert_says(&error, "identity");
    assert_eq!(to.all("t").await, ["a|7|new"]);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_target_with_a_policy_is_written_only_if_its_visible_rows_are_asked_for() {
    let mut to = Warehouse::new("create table t (id int); insert into t values (0), (1)").await;
    let user = to.db.user().to_owned();
    to.db
        .execute(&format!(
            "create user {user} password 'x'; grant all on schema public to {user};
            grant all on t to {user};
            alter table t enable row level security; create policy own on t using (id > 0)"
        ))
        .await;
    to.destination = to.destination.user(user.as_str()).password("x");
    assert_says(&to.refuse(Mode::Replace, [table("t", "id int32", &["2"])]).await, "visible_rows");
    to.destination = to.destination.visible_rows(true);
    to.deliver(Mode::Replace, [table("t", "id int32", &["2"])]).await;
    assert_eq!(to.all("t").await, ["0", "2"]);
    to.db.execute(&format!("drop owned by {user}; drop user {user}")).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_deferred_trigger_and_a_type_of_one_byte_change_nothing_in_silence() {
    let to = Warehouse::new(
        r#"create table t (id int primary key, v "char");
        create function f() returns trigger language plpgsql
            as 'begin update public.t set v = upper(v); return null; end';
        create constraint trigger f after insert on t deferrable initially deferred
            for each row execute function f()"#,
    )
    .await;
    let of = |row| [table("t", "*id int32; v text", &[row])];
    assert_says(&to.refuse(Mode::Upsert, of("1|abc")).await, "column `v`, row 1");
    let said = to.deliver(Mode::Upsert, of("1|a")).await;
    assert!(said.concat().contains("has only 0 of 1 row(s)"), "{said:?}");
}

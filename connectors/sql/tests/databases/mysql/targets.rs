//! Loading, and targets that would change a value or fuse two keys.

use crate::prelude::*;

async fn rows_go_in_one_statement_unless_local_infile_is_off<P: Product>() {
    let setup = "create table t (n int, at datetime(6) default now(6))";
    for (to, statements) in Warehouse::<P>::each_way(setup).await.iter().zip(["1", "3"]) {
        to.deliver(Mode::Mirror, [table("t", "n int32", &["1", "2", "3"])]).await;
        assert_eq!(to.db.rows("select count(distinct at) from t").await, [statements]);
    }
}

async fn texts_that_look_like_null_or_an_escape_stay_distinct<P: Product>() {
    let texts = ["", "∅", "NULL", r"\N", r"\", "\t", "\n", "\r\n", "🦀", "\0", "\x1a", "'", r"\'"];
    let lines = texts.iter().enumerate().map(|(at, text)| format!("{at}|{text}")).collect_vec();
    let lines = lines.iter().map(String::as_str).collect_vec();
    for to in Warehouse::<P>::each_way("").await {
        to.deliver(Mode::Mirror, [table("t", "id int32; v text", &lines)]).await;
        assert_eq!(to.all("t").await, lines);
    }
}

async fn a_value_that_the_target_would_change_is_an_error_that_names_the_cell<P: Product>() {
    let long = "x".repeat(256);
    let mut cases = vec![
        ("decimal(5,2)", "decimal(6,3)", "1.250", "1.255"),
        ("decimal(50,2)", "decimal", "1.2", "1.255"),
        ("mediumint", "int64", "1", "8388608"),
        ("int unsigned", "int64", "1", "-1"),
        ("bit(3)", "int64", "7", "8"),
        ("year", "int64", "2020", "20"),
        ("float", "float64", "0.5", "0.1"),
        ("double(5,2)", "float64", "0.25", "0.125"),
        ("varchar(3)", "text", "äöü", "abc "),
        ("char(3)", "text", "a", "a "),
        ("tinytext", "text", "a", &long),
        ("text character set latin1", "text", "é", "🦀"),
        ("binary(2)", "bytes", r"\x0000", r"\x00"),
        ("enum('a')", "text", "a", "A"),
        ("set('a','b')", "text", "a,b", "b,a"),
        ("datetime", "timestamp", "2026-03-01T12:00:00", "2026-03-01T12:00:00.5"),
        ("timestamp null", "timestamptz", "2026-03-01T12:00:00Z", "1960-01-01T00:00:00Z"),
        ("time", "duration", "PT838H", "PT839H"),
        ("int auto_increment key", "int32", "0", "∅"),
    ];
    if P::KIND == Kind::MySql {
        cases.push(("json", "json", "[0.1]", "[1234567890123456789012345]"));
    }
    for to in Warehouse::<P>::each_way("").await {
        for (target, ty, fits, misfit) in &cases {
            to.db.execute(&format!("drop table if exists t; create table t (v {target})")).await;
            let of = |values: &[&str]| [table("t", &format!("v {ty}"), values)];
            let delivery = to.delivery(Mode::Replace, of(&[fits, misfit])).await;
            let error = to.destination.deliver(delivery).await.expect_err(target);
            assert_eq!(error.kind(), ErrorKind::Data, "{target}: {error}");
            assert_says(&error, "column `v`, row 2: ");
            to.deliver(Mode::Replace, of(&[fits])).await;
        }
    }
}

async fn keys_that_differ_in_case_are_two_rows_or_an_error<P: Product>() {
    let keys = |name, lines: &[&str]| [table(name, "*k text; n int32", lines)];
    let setup = "create table theirs (k varchar(9) collate utf8mb4_general_ci primary key, n int)";
    for to in Warehouse::<P>::each_way(setup).await {
        to.deliver(Mode::Upsert, keys("ours", &["bug|1", "Bug|2"])).await;
        to.deliver(Mode::Upsert, keys("ours", &["BUG|3", "bug |4", "bug|5"])).await;
        assert_eq!(to.all("ours").await, ["BUG|3", "Bug|2", "bug|5", "bug |4"]);

        for mode in [Mode::Mirror, Mode::Upsert] {
            let error = to.refuse(mode, keys("theirs", &["bug|1", "Bug|2"])).await;
            assert_eq!(error.kind(), ErrorKind::Data, "{error}");
        }
        to.deliver(Mode::Upsert, keys("theirs", &["bug|1"])).await;
        let error = to.refuse(Mode::Upsert, keys("theirs", &["Bug|2"])).await;
        assert_says(&error, "takes two keys for one: Bug, bug");
        assert_eq!(to.all("theirs").await, ["bug|1"]);
    }
}

async fn a_widened_column_keeps_the_rest_of_its_definition<P: Product>() {
    let to = Warehouse::<P>::new(
        "create table t (id int auto_increment primary key,
            code varchar(3) collate utf8mb4_general_ci not null default 'x' comment 'is NOT NULL')",
    )
    .await;
    to.deliver(Mode::Mirror, [table("t", "*id int32; !code text 3", &["1|abc"])]).await;
    to.deliver(Mode::Mirror, [table("t", "*id int64; code text 5", &["5000000000|abcde", "2|∅"])])
        .await;
    to.db.execute("insert into t () values ()").await;
    assert_eq!(to.all("t").await, ["2|∅", "5000000000|abcde", "5000000001|x"]);
    let kept = "select collation_name, column_comment from information_schema.columns
        where table_schema = database() and column_name = 'code'";
    assert_eq!(to.db.rows(kept).await, ["utf8mb4_general_ci|is NOT NULL"]);
}

async fn long_keys_and_wide_rows_get_a_table<P: Product>() {
    let to = Warehouse::<P>::new("").await;
    for (name, length) in [("short", 40), ("!required", 63), ("!medium", 255), ("long", 4000)] {
        let columns = (0..100).map(|at| format!("{name}{at} text {length}")).join(";");
        let row = vec!["é".repeat(40); 103].join("|");
        let wide = || table(name, &format!("*a text; *b text 2000; *c text; {columns}"), &[&row]);
        for _ in 0..2 {
            to.deliver(Mode::Upsert, [wide()]).await;
        }
        to.assert_reads_back(&wide()).await;
    }
}

async fn a_target_with_no_transactions_is_refused<P: Product>() {
    let to = Warehouse::<P>::new("create table t (n int) engine = MyISAM").await;
    let delivery = Delivery::new(Mode::Mirror, [table("t", "n int32", &["1"])]);
    assert_says(&to.destination.deliver(delivery).await.unwrap_err(), "has no transactions");
}

async fn a_missing_schema_is_created_as_a_database<P: Product>() {
    let mut to = Warehouse::<P>::new("").await;
    to.db.execute(&format!("drop database {}", to.db.name)).await;
    let server = to.db.url().replace(&to.db.name, "");
    to.destination = SqlDestination::new(server).schema(&to.db.name).rename("t", "ACTIVE_USER");
    for row in ["1|a", "1|b"] {
        to.deliver(Mode::Upsert, [table("t", "*id int32; v text", &[row])]).await;
        assert_eq!(to.all("ACTIVE_USER").await, [row]);
    }
}

async fn many_short_strings_get_a_table_or_the_cause<P: Product>() {
    let to = Warehouse::<P>::new("").await;
    let uuid = "00000000-0000-0000-0000-00000000000a";
    for (name, count, ty, value) in
        [("uuids", 56, "uuid", uuid), ("many", 190, "text 10", "é"), ("more", 200, "text 10", "é")]
    {
        let columns = (0..count).map(|at| format!("c{at} {ty}")).join(";");
        let wide = || table(name, &columns, &[&vec![value; count].join("|")]);
        if P::KIND == Kind::MySql && name == "more" {
            assert_says(&to.refuse(Mode::Mirror, [wide()]).await, "too many columns");
            continue;
        }
        to.deliver(Mode::Mirror, [wide()]).await;
        to.assert_reads_back(&wide()).await;
    }
}

async fn a_name_with_an_emoji_is_refused_before_anything_is_made<P: Product>() {
    let mut to = Warehouse::<P>::new("").await;
    let error = to.refuse(Mode::Mirror, [table("t", "id int32; 😀 text", &["1|a"])]).await;
    assert_says(&error, "`😀` can't be a name here");
    to.destination = to.destination.rename("t", "t😀");
    let delivery = Delivery::new(Mode::Mirror, [table("t", "id int32", &["1"])]);
    assert_says(&to.destination.deliver(delivery).await.unwrap_err(), "`t😀` can't be a name here");
    assert_eq!(to.db.rows("show tables").await, NOTHING);
}

async fn mysqls_collections_and_blank_labels_get_a_table<P: Product>() {
    let from = Scratch::<MySql>::new(
        "create table t (g geometrycollection, e enum('a', ''), f enum('a'));
        insert ignore into t values (st_geomfromtext('geometrycollection(point(1 2))'), '', 'x')",
    )
    .await;
    for to in Warehouse::<P>::each_way("").await {
        let labelled = from.source().table("t", ReadOptions::default().columns(["g", "e"]));
        to.deliver(Mode::Mirror, [published(&labelled).await]).await;
        let values = to.db.rows("select st_astext(g), e + 0 from t").await;
        assert_eq!(values, ["GEOMETRYCOLLECTION(POINT(1 2))|2"]);
    }
    // What a lax server wrote for a wrong label is no label.
    let (to, whole) = (Warehouse::<P>::new("").await, published(&from.source()).await);
    let error = to.refuse(Mode::Mirror, [whole.clone()]).await;
    assert_says(&error, "column `f`, row 1: the target's enum('a') can't hold ``");
    assert_says(&error, "add '' to the target's labels");
    to.db.execute("alter table t modify f enum('a', '')").await;
    to.deliver(Mode::Mirror, [whole]).await;
    assert_eq!(to.db.rows("select f from t").await, [""]);
}

async fn a_delete_that_may_cascade_out_of_sight_is_refused<P: Product>() {
    let mut to = Warehouse::<P>::new("create table t (id int primary key)").await;
    let (name, user) = (to.db.name.clone(), to.db.user().to_owned());
    let other = Scratch::<P>::new(&format!(
        "create table c (id int, foreign key (id) references {name}.t (id) on delete cascade);
        create user {user} identified by 'x';
        grant all on {name}.* to {user}; grant process on *.* to {user}"
    ))
    .await;
    to.destination = to.destination.user(user.as_str()).password("x");
    to.deliver(Mode::Mirror, [table("t", "*id int32", &["1", "2"])]).await;
    other.execute("insert into c values (1)").await;
    let error = to.refuse(Mode::Mirror, [changes("t", "*id int32", [&[], &[], &["1"]])]).await;
    assert_says(&error, "which this user can't see");
    assert_eq!(other.rows("select * from c").await, ["1"]);
    other.execute(&format!("drop user {user}")).await;
}

async fn a_trigger_that_the_user_cannot_see_is_noticed<P: Product>() {
    let mut to = Warehouse::<P>::new(
        "create table t (id int primary key, n int);
        create trigger zero before insert on t for each row set new.n = 0",
    )
    .await;
    let (name, user) = (to.db.name.clone(), to.db.user().to_owned());
    let rights = "select, insert, update, delete, create, alter, create temporary tables";
    let grant =
        format!("create user {user} identified by 'x'; grant {rights} on {name}.* to {user}");
    to.db.execute(&grant).await;
    to.destination = to.destination.user(user.as_str()).password("x");
    let said = to.deliver(Mode::Upsert, [table("t", "*id int32; n int32", &["1|2"])]).await;
    assert!(said.concat().contains("has only 0 of 1 row(s) as they were sent"), "{said:?}");
    to.db.execute(&format!("drop user {user}")).await;
}

#[tokio::test]
#[ignore = "needs MySQL 8.0"]
async fn a_server_that_demands_primary_keys_takes_every_mode_that_has_one() {
    const USERS: &str = "*id int32; name text";
    // No other test uses this server, and the setting can only be global.
    let to = Warehouse::<MySql>::of(
        Scratch::on("mysql80", "set global sql_require_primary_key = on").await,
    );
    for mode in [Mode::Mirror, Mode::Upsert, Mode::Replace, Mode::History] {
        let name = mode.to_string();
        to.deliver(mode, [table(&name, USERS, &["1|a", "2|b"])]).await;
        let next = table(&name, USERS, &["1|c", "2|b"]);
        to.deliver(mode, [next.clone()]).await;
        assert_eq!(to.read_back(&next, mode).await, ["1|c", "2|b"]);
    }
    to.deliver(Mode::Mirror, [changes("mirror", USERS, [&[], &[], &["1|c"]])]).await;
    assert_eq!(to.all("mirror").await, ["2|b"]);
    let error = to.refuse(Mode::Append, [table("log", "n int32", &["1"])]).await;
    assert_says(&error, "the server demands a primary key");
    to.db.execute("set global sql_require_primary_key = off").await;
}

on_mysql_and_mariadb!(
    a_trigger_that_the_user_cannot_see_is_noticed,
    many_short_strings_get_a_table_or_the_cause,
    a_name_with_an_emoji_is_refused_before_anything_is_made,
    mysqls_collections_and_blank_labels_get_a_table,
    a_delete_that_may_cascade_out_of_sight_is_refused,
    rows_go_in_one_statement_unless_local_infile_is_off,
    texts_that_look_like_null_or_an_escape_stay_distinct,
    a_value_that_the_target_would_change_is_an_error_that_names_the_cell,
    keys_that_differ_in_case_are_two_rows_or_an_error,
    a_widened_column_keeps_the_rest_of_its_definition,
    long_keys_and_wide_rows_get_a_table,
    a_target_with_no_transactions_is_refused,
    a_missing_schema_is_created_as_a_database,
);

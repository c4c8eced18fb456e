//! Values that are read from MySQL's own types, and where they go.

use crate::prelude::*;

const WIDE: &str = "99999999999999999999999999999999999.000000000000000000000000000001";

/// A type, a value in SQL, and the value as it is read. The server and its clients are at -05:00.
const EDGES: &[(&str, &str, &str)] = &[
    ("bigint unsigned", "18446744073709551615", "18446744073709551615"),
    ("decimal(65,30)", WIDE, WIDE),
    ("decimal(6,2) zerofill", "1.5", "1.50"),
    ("tinyint(1)", "100", "100"),
    ("mediumint unsigned", "16777215", "16777215"),
    ("time", "'-838:59:59'", "PT-838H-59M-59S"),
    ("time(6)", "'-00:00:00.000001'", "PT-0.000001S"),
    ("timestamp(6) null", "'2026-03-01 12:00:00.000001'", "2026-03-01T17:00:00.000001Z"),
    ("datetime(3)", "'2026-03-01 12:00:00.001'", "2026-03-01T12:00:00.001"),
    ("date", "'0001-01-01'", "0001-01-01"),
    ("year", "2155", "2155"),
    ("year", "0", "0"),
    ("float", "16777215", "16777215.0"),
    ("double", "0.30000000000000004e0", "0.30000000000000004"),
    ("bit(1)", "1", "true"),
    ("bit(64)", "18446744073709551615", "18446744073709551615"),
    ("char(3)", "'a'", "a"),
    ("varchar(3) character set latin1", "'é'", "é"),
    ("binary(3)", "x'00ff'", r"\x00ff00"),
    ("enum('it''s','A\\\\b','')", "'it''s'", "it's"),
    ("enum('🦀','b')", "'🦀'", "🦀"),
    ("set('a','b')", "'b,a'", "a,b"),
    ("json", r#"'{"a": [1, null]}'"#, r#"{"a": [1, null]}"#),
    ("json", "'null'", "null"),
    ("point", "point(1, 2)", r"\x000000000101000000000000000000f03f0000000000000040"),
];

const MARIADB_EDGES: &[(&str, &str, &str)] = &[
    ("uuid", "'123e4567-e89b-12d3-a456-426614174000'", "123e4567-e89b-12d3-a456-426614174000"),
    ("inet6", "'::1'", "::1"),
    ("json", "'[1234567890123456789012345]'", "[1234567890123456789012345]"),
];

async fn edges<P: Product>() -> (Scratch<P>, [String; 2]) {
    let own = if P::KIND == Kind::MariaDb { MARIADB_EDGES } else { &[] };
    let all = || EDGES.iter().chain(own);
    let columns = all().enumerate().map(|(at, (ty, ..))| format!("c{at} {ty}")).join(", ");
    let values = all().map(|edge| edge.1).join(", ");
    let setup = format!(
        "create table t (id int primary key, {columns}) character set utf8mb4;
         insert into t values (1, {values}); insert into t (id) values (2)"
    );
    let rows = [all().map(|edge| edge.2).join("|"), all().map(|_| "∅").join("|")];
    (Scratch::new(&setup).await, [format!("1|{}", rows[0]), format!("2|{}", rows[1])])
}

async fn edge_values_are_read_exactly<P: Product>() {
    let (database, rows) = edges::<P>().await;
    let source = database.source().select(["t"]).query("q", "select * from t");
    let tables = read_all(&source).await.unwrap();
    assert_eq!(tables["t"].rows, rows);
    assert_eq!(tables["q"].rows, rows);
}

async fn edge_values_reach_every_database<P: Product>() {
    async fn arrive<To: Product>(table: &TableDelivery) -> Vec<Warehouse<To>> {
        let ways = Warehouse::<To>::each_way("").await;
        for to in &ways {
            // The second time they pass through a staging table.
            for _ in 0..2 {
                to.deliver(Mode::Upsert, [table.clone()]).await;
                to.assert_reads_back(table).await;
            }
        }
        ways
    }
    let (from, rows) = edges::<P>().await;
    let table = published(&from.source()).await;
    for to in arrive::<P>(&table).await {
        let read = read_one(&to.db.source(), ReadRequest::default()).await.unwrap();
        assert_eq!((&read.schema, &read.rows[..]), (table.schema(), &rows[..]));
        let instants = "select unix_timestamp(c7), c8 from t";
        assert_eq!(to.db.rows(instants).await, from.rows(instants).await);
    }
    arrive::<MySql>(&table).await;
    arrive::<MariaDb>(&table).await;
    arrive::<Sqlite>(&table).await;
    let postgres = &arrive::<Postgres>(&table).await[0].db;
    let types = "select format_type(atttypid, atttypmod) from pg_attribute
        where attrelid = 't'::regclass and attname in ('c0', 'c1') order by attnum";
    assert_eq!(postgres.rows(types).await, ["numeric(20,0)", "numeric(65,30)"]);
    let shown =
        postgres.rows("select c0, c1, c3, c5, c7 at time zone 'utc' from t where id = 1").await;
    assert_eq!(shown, [format!("{}|{WIDE}|100|-838:59:59|2026-03-01 17:00:00.000001", u64::MAX)]);
}

async fn a_zero_date_is_an_error_a_counted_null_or_text<P: Product>() {
    for (ty, zero) in [
        ("date", "0000-00-00"),
        ("date", "2020-00-15"),
        ("datetime", "2020-01-00"),
        ("timestamp", "0000-00-00"),
    ] {
        let database = Scratch::<P>::new(&format!(
            "create table t (id int, d {ty} not null); insert into t values (1, '2020-01-01'), (2, '{zero}')"
        ))
        .await;
        let error = read_all(&database.source()).await.unwrap_err();
        assert_says(&error, &format!("table `t`, column `d`, row 2: `{zero}`"));
        assert_says(&error, "null_zero_dates");

        let request = ReadRequest::default();
        let read =
            read_one(&database.source().null_zero_dates(true), request.clone()).await.unwrap();
        assert!(read.rows[0].starts_with("1|2020-01-01") && read.rows[1] == "2|∅", "{read:?}");
        let notice = "table `t`, column `d`: 1 value(s) were zero dates and became NULL";
        assert_eq!(request.notices().all(), [notice]);

        let as_text = database.source().table("t", ReadOptions::default().as_text(["d"]));
        for to in Warehouse::<P>::each_way("").await {
            to.deliver(Mode::Mirror, [published(&as_text).await]).await;
            assert_eq!(to.all("t").await, database.rows("select * from t").await);
        }
    }
}

async fn a_nul_on_its_way_to_postgres_is_an_error_or_is_counted<P: Product>() {
    let from =
        Scratch::<P>::new(r"create table t (v text); insert into t values ('a'), ('b\0')").await;
    let (table, mut to) = (published(&from.source()).await, Warehouse::<Postgres>::new("").await);
    let error = to.refuse(Mode::Mirror, [table.clone()]).await;
    assert_says(&error, "column `v`, row 2: the text has a NUL");
    to.destination = to.destination.replace_nul("?");
    assert!(to.deliver(Mode::Mirror, [table]).await[0].contains("1 value(s)"));
    assert_eq!(to.all("t").await, ["a", "b?"]);
}

async fn a_byte_that_its_character_set_lacks_is_an_error_that_names_the_cell<P: Product>() {
    let database = Scratch::<P>::new(
        "create table t (v varchar(9) character set cp1251); insert into t values ('Что?')",
    )
    .await;
    assert_eq!(read_all(&database.source()).await.unwrap()["t"].rows, ["Что?"]);
    database.execute("insert into t values (x'D098')").await;
    assert_says(&read_all(&database.source()).await.unwrap_err(), "column `v`, row 2");
}

async fn a_column_that_the_user_may_not_read_is_pointed_out<P: Product>() {
    let database = Scratch::<P>::new("create table t (a int, b int)").await;
    let user = database.user();
    let grant = format!("create user {user} identified by 'x'; grant select (a) on t to {user}");
    database.execute(&grant).await;
    let limited = || database.source().user(user).password("x");
    let named = limited().table("t", ReadOptions::default().columns(["a"]));
    for (source, notices) in [(limited(), 1), (named, 0), (database.source(), 0)] {
        let request = ReadRequest::default();
        read_one(&source, request.clone()).await.unwrap();
        assert_eq!(request.notices().all().len(), notices);
    }
    database.execute(&format!("drop user {user}")).await;
}

on_mysql_and_mariadb!(
    a_column_that_the_user_may_not_read_is_pointed_out,
    a_byte_that_its_character_set_lacks_is_an_error_that_names_the_cell,
    edge_values_are_read_exactly,
    edge_values_reach_every_database,
    a_zero_date_is_an_error_a_counted_null_or_text,
    a_nul_on_its_way_to_postgres_is_an_error_or_is_counted,
);

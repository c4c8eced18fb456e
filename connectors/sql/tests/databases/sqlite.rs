//! What is SQLite's own: mixed types, affinities and the file.

use tablecast_sqlite::{SqliteDestination, SqliteSource};

use crate::prelude::*;

type Scratch = crate::scratch::Scratch<Sqlite>;
type Warehouse = crate::delivering::Warehouse<Sqlite>;

#[tokio::test]
async fn a_column_with_no_type_is_typed_by_all_its_values() {
    let database = Scratch::new(
        "create table t (a, b, c, d, e, f numeric);
         insert into t values (1, 1.5, 'x', x'00', 1, 2), (null, 2.0, '1', x'', 'x', 2.5)",
    )
    .await;
    let read = read_one(&database.source(), ReadRequest::default()).await.unwrap();
    let types = read.schema.columns().iter().map(Column::ty).join(" ");
    assert_eq!(types, "int64 float64 text bytes opaque decimal");
    assert_eq!(read.rows, [r"1|1.5|x|\x00|1|2", r"∅|2.0|1|\x|x|2.5"]);
}

#[tokio::test]
async fn mixed_values_reach_another_file_in_their_own_classes() {
    let values = ["1", "1.0", "'1'", "'1.0'", "x'31'", r"'\x31'", "'''1'''", "''", "9e999", "null"];
    let rows = values.map(|it| format!("({it}, {it}, {it}, {it}, {it})")).join(",");
    let from = Scratch::new(&format!(
        "create table t (a, b integer, c text, d real, e datetime); insert into t values {rows}"
    ))
    .await;
    let error = read_all(&from.source()).await.unwrap_err();
    assert_says(&error, r"table `t`, column `b`, row 5: the blob `\x31` doesn't fit int64");
    assert_says(&error, "as_text");

    let as_text = ReadOptions::default().as_text(["b", "c", "d", "e"]);
    let (table, to) =
        (published(&from.source().table("t", as_text)).await, Warehouse::new("").await);
    to.deliver(Mode::Mirror, [table.clone()]).await;
    to.assert_reads_back(&table).await;
    let exact = "select quote(a), quote(b), quote(c), quote(d), quote(e) from t;
        select name, type from pragma_table_info('t')";
    assert_eq!(to.db.rows(exact).await, from.rows(exact).await);
}

#[tokio::test]
async fn values_are_stored_as_sqlites_own_functions_expect() {
    let to = Warehouse::new("").await;
    let columns = "at timestamp; utc timestamptz; price decimal(10,2); ok boolean; doc json";
    let row = r#"2026-03-01T12:00:00.5|2026-03-01T12:00:00Z|1.50|true|{"a":1}"#;
    to.deliver(Mode::Mirror, [table("t", columns, &[row])]).await;
    let query =
        "select at > '2026-03-01 12:00:00', datetime(utc), price * 2, ok, doc ->> 'a' from t";
    assert_eq!(to.db.rows(query).await, ["1|2026-03-01 12:00:00|3.0|1|1"]);
}

#[tokio::test]
async fn a_value_that_the_target_would_change_is_an_error_that_names_the_cell() {
    let to = Warehouse::new("").await;
    for (target, ty, fits, misfit) in [
        ("numeric", "decimal", "0.1", "0.10000000000000000001"),
        ("integer", "uint64", "1", "18446744073709551615"),
        ("real", "int64", "1", "9007199254740993"),
        ("real", "float64", "inf", "NaN"),
        ("string", "text", "seven", "007"),
        ("json", "json", "[1.0]", "1.0"),
        ("integer primary key", "int64", "1", "∅"),
    ] {
        to.db.execute(&format!("drop table if exists t; create table t (v {target})")).await;
        let of = |values: &[&str]| table("t", &format!("v {ty}"), values);
        let error = to.refuse(Mode::Replace, [of(&[fits, misfit])]).await;
        assert_says(&error, "column `v`, row 2: ");
        to.deliver(Mode::Replace, [of(&[fits])]).await;
        to.assert_reads_back(&of(&[fits])).await;
    }
}

#[tokio::test]
async fn a_targets_own_rules_fuse_no_keys() {
    let to = Warehouse::new(
        "create table t (k text collate nocase primary key on conflict replace, n integer)",
    )
    .await;
    let keys = |lines: &[&str]| [table("t", "*k text; n int64", lines)];
    assert_says(
        &to.refuse(Mode::Mirror, keys(&["bug|1", "Bug|2"])).await,
        "as the target compares keys",
    );
    assert_says(
        &to.refuse(Mode::Upsert, keys(&["bug|1", "Bug|2"])).await,
        "as the target compares keys",
    );
    to.deliver(Mode::Upsert, keys(&["bug|1"])).await;
    assert_says(&to.refuse(Mode::Upsert, keys(&["Bug|2"])).await, "two keys for one");
    assert_eq!(to.all("t").await, ["bug|1"]);
}

#[tokio::test]
async fn an_update_replaces_no_other_row() {
    let to =
        Warehouse::new("create table t (id integer primary key, n unique on conflict replace)")
            .await;
    to.deliver(Mode::Upsert, [table("t", "*id int64; n int64", &["1|1", "2|2"])]).await;
    to.refuse(Mode::Upsert, [table("t", "*id int64; n int64", &["1|2"])]).await;
    assert_eq!(to.all("t").await, ["1|1", "2|2"]);
}

#[tokio::test]
async fn only_a_delivery_creates_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new folder/größe.db");
    let url = format!("sqlite://{}", path.display());
    let (source, destination) = (SqliteSource::new(&*url), SqliteDestination::new(&*url));
    let delivery = Delivery::new(Mode::Mirror, [table("t", "n int64", &["1"])]);
    assert_says(&read_all(&source).await.unwrap_err(), "no such file");
    destination.plan(delivery.clone()).await.unwrap();
    assert!(!path.exists());
    destination.deliver(delivery).await.unwrap();
    assert_eq!(read_all(&source).await.unwrap()["t"].rows, ["1"]);

    std::fs::write(&path, "id,name\n".repeat(100)).unwrap();
    assert_says(&read_all(&source).await.unwrap_err(), "a SQLite database's");
}

#[tokio::test]
async fn a_decimal_keeps_its_digits_when_its_column_widens_to_text() {
    let to = Warehouse::new("").await;
    let values = [
        "0",
        "-7",
        "0.1",
        "-0.0000001",
        "9.0000000000001",
        "123456789012.5",
        "0.12345678901234567891",
    ];
    to.deliver(Mode::Append, [table("t", "v decimal(38,20)", &values)]).await;
    let before = to.read_back(&table("t", "v decimal(38,20)", &[]), Mode::Append).await;
    to.deliver(Mode::Append, [added("t", "v decimal", &["NaN"])]).await;
    let after = to.read_back(&table("t", "v decimal", &[]), Mode::Append).await;
    assert_eq!(after, [before, vec!["NaN".into()]].concat());
    assert_eq!(to.db.rows("pragma integrity_check").await, ["ok"]);
}

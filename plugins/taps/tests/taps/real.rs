//! Programs from PyPI: Meltano's tap for Postgres, and Airbyte's source of made-up rows.

use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row, raw_sql};
use tablecast_core::{ColumnType, Extent, TableRequest};
use tablecast_taps::{StreamOptions, TapSource};

use crate::store::Store;

fn setting(name: &str) -> String {
    std::env::var(format!("TABLECAST_TEST_{name}")).expect("run `eval \"$(.ci/servers start)\"`")
}

/// The arguments with which `env` runs a program with no telemetry, and lets it cache its bytecode.
fn untracked(program: &str) -> [String; 3] {
    ["DO_NOT_TRACK=1".into(), "PYTHONDONTWRITEBYTECODE=".into(), setting(program)]
}

#[tokio::test]
#[ignore = "needs Postgres and tap-postgres"]
async fn a_tap_gives_what_postgres_has_and_then_only_what_is_new() {
    let (url, schema) = (setting("POSTGRES_URL"), format!("tap_{}", uuid::Uuid::new_v4().simple()));
    let mut connection = PgConnection::connect(&url).await.unwrap();
    let mut query = async |sql: &str| -> Vec<String> {
        let rows = raw_sql(AssertSqlSafe(sql)).fetch_all(&mut connection).await.unwrap();
        rows.iter().map(|row| row.get(0)).collect()
    };
    query(&format!(
        "create schema {schema}; set search_path = {schema};
         create table orders (id bigint primary key, n int, total numeric, day date, at timestamptz, note text);
         insert into orders
         select 9007199254740993 + i, i, i + 0.123456789012345678901234567890, date '2026-01-01' + i,
                '2026-01-01 02:00+02', 'é' || i from generate_series(1, 50) i;
         create table tags (tag text); insert into tags values ('a'), ('a'), ('b')"
    ))
    .await;
    let (orders, tags) = (format!("{schema}-orders"), format!("{schema}-tags"));
    let source = TapSource::singer("env")
        .args(untracked("TAP_POSTGRES"))
        .config(json!({ "filter_schemas": [schema] }))
        .secret("sqlalchemy_url", url.replacen("postgres:", "postgresql:", 1))
        .table(&orders, StreamOptions::default().cursor("n"));
    let expected = "select concat_ws('|', id, n, total, day, '2026-01-01T00:00:00Z', note) from orders order by id";

    let mut store = Store::of(&source).await;
    assert_eq!(
        store.types(&orders),
        "id int64, n int64, total decimal, day date, at timestamptz, note text"
    );
    assert_eq!(store.rows(&orders), query(expected).await);
    query(
        "update orders set n = 51, note = 'changed' where n = 7; delete from tags where tag = 'b'",
    )
    .await;
    store.run(&source).await.unwrap();
    assert_eq!(store.rows(&orders), query(expected).await);
    // The tap sends the row at its bookmark again.
    assert_eq!(store.tables[&orders].given, 2);
    assert_eq!(store.rows(&tags), ["a", "a"]);
    query(&format!("drop schema {schema} cascade")).await;
}

#[tokio::test]
#[ignore = "needs source-faker"]
async fn an_airbyte_source_resumes_each_stream_from_its_own_state() {
    let source = TapSource::airbyte("env")
        .args(untracked("SOURCE_FAKER"))
        .config(json!({ "count": 20, "seed": 1, "parallelism": 1, "always_updated": false }))
        .table("products", StreamOptions::default().whole(true));
    let mut store = Store::of(&source.clone().select(["users", "products"])).await;
    let users = store.rows("users");
    assert_eq!(users.len(), 20);
    assert!(store.types("users").starts_with("id int64, created_at timestamptz"));
    // The purchases' times lack the zone that their schema promises.
    let times = ["created_at", "updated_at", "added_to_cart_at", "purchased_at", "returned_at"];
    let pins = times.map(|name| (name.to_owned(), ColumnType::Text));
    store.declared = TableRequest::default().with_column_types(pins.into());
    store.run(&source).await.unwrap();
    assert_eq!((store.tables["users"].given, store.rows("users")), (0, users));
    let products = &store.tables["products"];
    assert_eq!((products.extent, products.given), (Some(Extent::Whole), 20));
    assert!(store.tables["purchases"].given > 0);
}

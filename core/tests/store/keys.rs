//! Keys are matched as their types compare, and rows keep their spelling.

use tablecast_core::{
    Column, ColumnType, Extent, NativeType, Schema, TableRead,
    store::{Counts, Kind, Store, TableOptions},
};

use crate::fixture::{batch, current, new_store, publish, read, read_of, text};

/// A type, and two spellings of one value.
const TWINS: [(&str, &str, &str); 4] = [
    ("decimal", "1.1", "1.10"),
    ("interval", "P1D", "PT24H"),
    ("json", r#"{"a":1,"b":2}"#, r#"{"b": 2.0, "a": 1}"#),
    ("float64", "0.0", "-0.0"),
];

fn keyed(kind: Kind) -> TableOptions {
    TableOptions::new().kind(kind).key(["k"])
}

#[tokio::test]
async fn two_spellings_are_a_repeated_key_but_two_rows_without_one() {
    for (ty, first, second) in TWINS {
        let (store, rows) = (new_store().await, || read(&format!("k {ty}"), &[first, second]));
        let error = publish(&store, "t", &keyed(Kind::Snapshot), rows()).await.unwrap_err();
        assert!(error.message().contains("comes twice"), "{error}");
        publish(&store, "t", &TableOptions::new(), rows()).await.unwrap();
        assert_eq!(current(&store, "t").await, [first, second]);
    }
}

#[tokio::test]
async fn a_new_spelling_replaces_the_row_and_is_delivered_as_a_delete_and_an_insert() {
    for (ty, first, second) in TWINS {
        let (store, options) = (new_store().await, keyed(Kind::Merge));
        let mut versions = Vec::new();
        for key in [first, second] {
            let rows = read(&format!("k {ty}"), &[key]).with_extent(Extent::Additions);
            versions.extend(publish(&store, "t", &options, rows).await.unwrap());
        }
        assert_eq!(current(&store, "t").await, [second]);
        assert_eq!(versions[1].counts(), Counts { inserted: 0, updated: 1, deleted: 0 });
        let view = store.view().await.unwrap();
        let changes = view.changes(Some(&versions[0]), &versions[1]).await.unwrap().unwrap();
        assert_eq!(text(&changes.deleted).await, [first]);
        assert_eq!(text(&changes.inserted).await, [second]);
    }
}

/// Rows of a key and a number. The key is `text` or `bpchar`.
fn rows_of(native: &str, rows: &[&str]) -> TableRead {
    let key = Column::new("k", ColumnType::Text).with_native(NativeType::new("postgres", native));
    let schema = Schema::new([key, Column::new("n", ColumnType::Int64)]).unwrap();
    read_of(schema.clone(), batch(&schema, rows))
}

/// A store with keys that become equal once they are read as `bpchar`.
async fn with_twins(options: &TableOptions) -> Store {
    let store = new_store().await;
    publish(&store, "t", options, rows_of("text", &["a|5", "a |1", "b|1", "b |1"])).await.unwrap();
    store
}

#[tokio::test]
async fn stored_rows_with_equal_keys_become_one_when_their_key_comes() {
    for (options, row, expected) in [
        (keyed(Kind::Snapshot), "a|5", &["a|5"][..]),
        (keyed(Kind::Snapshot), "a |1", &["a |1"]),
        (keyed(Kind::Merge), "a|2", &["b|1", "b |1", "a|2"]),
        (keyed(Kind::Merge).latest_by("n"), "a |2", &["a|5", "b|1", "b |1"]),
    ] {
        let store = with_twins(&options).await;
        publish(&store, "t", &options, rows_of("bpchar", &[row])).await.unwrap();
        assert_eq!(current(&store, "t").await, expected);
    }
}

#[tokio::test]
async fn latest_by_never_ranks_a_value_by_its_text() {
    for (ty, value) in [("decimal", "9"), ("interval", "P1D"), ("enum(b,a)", "a")] {
        let rows = read(&format!("k int8; v {ty}"), &[&format!("1|{value}")]);
        let options = keyed(Kind::Merge).latest_by("v");
        let error = publish(&new_store().await, "t", &options, rows).await.unwrap_err();
        assert!(error.message().contains("`latest_by` needs"), "{error}");
    }
}

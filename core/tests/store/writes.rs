//! What a table takes, and what it refuses.

use futures::{TryStreamExt, stream};
use tablecast_core::{
    Error, Extent, Part, Schema, TableRead, batch_bytes,
    internal::{self, Effort, Start},
    store::{Counts, Kind, OnSchemaChange, Store, TableOptions},
};

use crate::fixture::{batch, current, head, new_store, publish, publish_from, read, schema, text};

const PAIR: &str = "id int32; name text";

fn options() -> TableOptions {
    TableOptions::new()
}

/// A store whose table `t` has the row `1|a`.
async fn one_row(options: &TableOptions) -> Store {
    let store = new_store().await;
    publish(&store, "t", options, read(PAIR, &["1|a"])).await.unwrap();
    store
}

/// The error of a read that must make no version.
async fn refusal(store: &Store, options: &TableOptions, read: TableRead) -> Error {
    let before = store.latest_snapshot().await.unwrap();
    let error = publish(store, "t", options, read).await.unwrap_err();
    assert_eq!(store.latest_snapshot().await.unwrap(), before);
    assert_eq!(error.place().table.as_deref(), Some("main/t"));
    error
}

#[tokio::test]
async fn a_repeated_or_null_key_is_refused_with_its_row() {
    let keyed = options().key(["id"]);
    for store in [new_store().await, one_row(&keyed).await] {
        for (rows, message) in [
            (["7|a", "8|b", "7|a"], "the key (id) = (7) comes twice"),
            (["1|b", "8|b", "1|a"], "the key (id) = (1) comes twice"),
            (["7|a", "8|b", "~|c"], "the key is NULL"),
        ] {
            let error = refusal(&store, &keyed, read(PAIR, &rows)).await;
            assert_eq!((error.message(), error.place().row), (message, Some(3)));
        }
    }
}

#[tokio::test]
async fn declared_columns_set_the_order_and_the_types() {
    let declared = options().columns(schema("name text; id int8"));
    let store = one_row(&declared).await;
    assert_eq!(head(&store, "t").await.schema(), &schema("name text; id int8"));
    assert_eq!(current(&store, "t").await, ["a|1"]);
    for (columns, row, complaint) in [
        (PAIR, "300|a", "`300` doesn't fit int8"),
        ("id int32", "1", "lack the declared `name`"),
        ("id int32; name text; age int8", "1|a|2", "the undeclared `age`"),
    ] {
        let error = refusal(&store, &declared, read(columns, &[row])).await;
        assert!(error.message().contains(complaint), "{error}");
    }
}

#[tokio::test]
async fn a_kind_that_cannot_take_the_read_is_refused() {
    let store = new_store().await;
    for (options, extent, complaint) in [
        (options().kind(Kind::Snapshot), Extent::Additions, "would erase the rest"),
        (options(), Extent::Changes, "needs a key"),
        (options().kind(Kind::Append), Extent::Changes, "`append` can't take"),
        (options().ring(0), Extent::Whole, "needs a `capacity`"),
        (options().kind(Kind::Blink).key(["id"]), Extent::Whole, "has a `key`"),
        (options().key(["di"]), Extent::Whole, "no column `di`"),
        (options().key(["id"]).latest_by("name"), Extent::Whole, "`latest_by` needs"),
    ] {
        let error = refusal(&store, &options, read(PAIR, &["1|a"]).with_extent(extent)).await;
        assert!(error.message().contains(complaint), "{error}");
    }
}

#[tokio::test]
async fn a_new_kind_or_key_needs_a_reset() {
    for (changed, complaint) in [
        (options().kind(Kind::Append), "its kind is `snapshot`"),
        (options().key(["name"]), "its key is (id)"),
    ] {
        let store = one_row(&options().key(["id"])).await;
        let error = refusal(&store, &changed, read(PAIR, &["2|b"])).await;
        assert!(error.message().contains(complaint), "{error}");
        publish_from(Start::Reset, &store, "t", &changed, read(PAIR, &["2|b"])).await.unwrap();
        assert_eq!(current(&store, "t").await, ["2|b"]);
    }
}

#[tokio::test]
async fn columns_that_would_not_hold_the_stored_rows_need_a_full_run() {
    let append = || options().kind(Kind::Append);
    let required =
        schema(PAIR).columns().iter().map(|it| it.clone().with_nullable(false)).collect::<Vec<_>>();
    for (options, columns, complaint) in [
        (append(), "id text; name text", "was int32 and is now text"),
        (append().columns(schema("id int8; name text")), PAIR, "may not fit the declared int8"),
        (append().columns(Schema::new(required).unwrap()), PAIR, "may hold NULL"),
    ] {
        let store = one_row(&append()).await;
        let error = refusal(&store, &options, read(columns, &["2|b"])).await;
        assert!(error.message().contains(complaint), "{error}");
        publish_from(Start::Over, &store, "t", &options, read(columns, &["2|b"])).await.unwrap();
        assert_eq!(current(&store, "t").await, ["2|b"]);
    }
}

#[tokio::test]
async fn a_table_can_refuse_every_change_of_columns() {
    let fixed = options().on_schema_change(OnSchemaChange::Fail);
    let error = refusal(&one_row(&fixed).await, &fixed, read("id int64; age int8", &[])).await;
    let changes = "`id` was int32 and is now int64; `name` is gone; `age` is new";
    assert_eq!(error.message(), format!("the columns changed: {changes}"));
}

#[tokio::test]
async fn a_key_keeps_its_identity_when_its_wide_decimal_gains_scale() {
    let (store, merge) = (new_store().await, options().kind(Kind::Merge).key(["id"]));
    for (ty, row) in [("decimal(40,1)", "1.5|a"), ("decimal(42,3)", "1.5|b")] {
        publish(&store, "t", &merge, read(&format!("id {ty}; name text"), &[row])).await.unwrap();
    }
    assert_eq!(current(&store, "t").await, ["1.500|b"]);
}

#[tokio::test]
async fn the_parts_of_one_origin_replace_its_rows_together() {
    let (store, columns) = (new_store().await, schema("n int64"));
    for (rows, is_new) in [(&["1"][..], true), (&["1", "2"], true), (&["1", "2"], false)] {
        let mut read = TableRead::new("source", columns.clone()).with_extent(Extent::Additions);
        for row in rows {
            let part = Part::rows(stream::iter([Ok(batch(&columns, &[row]))]));
            read = read.with_part(part.with_origin("a.csv"));
        }
        assert_eq!(publish(&store, "t", &options(), read).await.unwrap().is_some(), is_new);
        assert_eq!(current(&store, "t").await, rows);
    }
}

#[tokio::test]
async fn a_change_to_a_table_of_several_row_groups_touches_only_its_rows() {
    let (store, keyed) = (new_store().await, options().key(["id"]));
    let mut rows: Vec<_> = (0..140_000).map(|id| format!("{id}|a")).collect();
    let whole = |rows: &[String]| read(PAIR, &rows.iter().map(String::as_str).collect::<Vec<_>>());
    let first = publish(&store, "t", &keyed, whole(&rows)).await.unwrap();
    (rows[5], rows[139_000]) = ("5|b".into(), "-1|c".into());
    let second = publish(&store, "t", &keyed, whole(&rows)).await.unwrap().unwrap();
    assert_eq!(second.counts(), Counts { inserted: 1, updated: 1, deleted: 1 });

    let view = store.view().await.unwrap();
    let changes = view.changes(first.as_ref(), &second).await.unwrap().unwrap();
    assert_eq!(text(&changes.deleted).await, ["139000|a"]);
    let all = view.rows(&second).await.unwrap();
    assert_eq!(text(&all.page(139_997, 9)).await, ["139999|a", "5|b", "-1|c"]);
    let counted = all.scan(Vec::new()).map_ok(|batch| batch.num_rows()).try_collect::<Vec<_>>();
    assert_eq!(counted.await.unwrap().iter().sum::<usize>(), 140_000);
}

#[tokio::test]
async fn rows_of_a_megabyte_are_stored_and_read_a_few_at_a_time() {
    let (store, append) = (new_store().await, options().kind(Kind::Append));
    let row = format!("1|{}", "x".repeat(1 << 20));
    for count in [24, 1] {
        publish(&store, "t", &append, read(PAIR, &vec![row.as_str(); count])).await.unwrap();
    }
    let (view, head) = (store.view().await.unwrap(), head(&store, "t").await);
    for rewritten in [2, 0] {
        let batches = view.rows(&head).await.unwrap().stream().map_ok(|batch| batch_bytes(&batch));
        let sizes: Vec<_> = batches.try_collect().await.unwrap();
        assert!(sizes.iter().all(|bytes| *bytes < 17 << 20), "{sizes:?}");
        assert_eq!(sizes.iter().sum::<usize>() >> 20, 25);
        assert_eq!(internal::compact(&view, &head, Effort::Thorough).await.unwrap(), rewritten);
    }
}

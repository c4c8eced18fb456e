//! What the store fetches and adds follows the change, and not the table.

use std::{collections::BTreeMap, path::Path};

use itertools::Itertools;
use tablecast_core::{
    State,
    internal::{self, Point, Slots, Start, TableWriter},
    store::{Kind, Store, TableOptions},
};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    counting::Counting,
    fixture::{
        PRODUCER, batch, commit, current, head, name, publish, read, read_of, replace, schema,
        sweep,
    },
    model::large::{Keys, pairs},
};

/// Rows whose values don't compress.
fn rows(numbers: impl Iterator<Item = i64>, seed: i64) -> Vec<(i64, i64)> {
    numbers.map(|it| (it, xxh3_64(&(it + seed).to_le_bytes()).cast_signed())).collect()
}

/// The bytes of the catalog's pages that are in use.
fn catalog_bytes(folder: &Path) -> i64 {
    let catalog = rusqlite::Connection::open(folder.join("catalog.db")).unwrap();
    let pragma = |name| catalog.pragma_query_value(None, name, |row| row.get::<_, i64>(0)).unwrap();
    (pragma("page_count") - pragma("freelist_count")) * pragma("page_size")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merge_its_changes_and_a_lookup_fetch_no_more_of_a_larger_table() {
    for keys in [Keys::InOrder, Keys::Text] {
        let mut costs = Vec::new();
        for size in [130_000, 390_000] {
            let (_folder, store, objects) = Counting::store().await;
            keys.merge(&store, &rows(0..size, 0), &[]).await;
            assert_eq!(objects.stored(".index").await, 0, "a first load builds no index");
            let before = keys.merge(&store, &rows([7].into_iter(), 1), &[]).await.unwrap();
            assert_eq!(objects.stored(".index").await == 0, matches!(keys, Keys::InOrder));
            objects.fetched();

            let changed = rows([size / 3, size - 20_000].into_iter(), 2);
            let version = keys.merge(&store, &changed, &[]).await.unwrap();
            let (merging, view) = (objects.fetched(), store.view().await.unwrap());
            let changes = view.changes(Some(&before), &version).await.unwrap().unwrap();
            assert_eq!(objects.fetched(), 0, "the commit has paired them");
            assert_eq!(pairs(&changes.updated).await, changed);
            let found = keys.find(&view.rows(&version).await.unwrap(), &[size / 2]).await;
            assert_eq!(found, rows([size / 2].into_iter(), 0));
            costs.push((merging + objects.fetched(), objects.stored(".parquet").await));
        }
        let [(small, _), (large, stored)] = costs[..] else { unreachable!() };
        assert!(large < small * 3 / 2 && large < stored / 5, "{keys:?}: {costs:?}");
    }
}

#[tokio::test]
async fn an_index_goes_with_its_file() {
    let (_folder, store, objects) = Counting::store().await;
    Keys::Text.merge(&store, &rows(0..20_000, 0), &[]).await;
    let version = Keys::Text.merge(&store, &rows(0..1, 1), &[]).await.unwrap();
    assert_eq!(sweep(&store).await, 0);
    assert!(objects.stored(".index").await > 0);
    store.drop_table(&version).await.unwrap();
    store.empty_trash().await.unwrap();
    assert_eq!(objects.stored("").await, 0);
}

#[tokio::test]
async fn a_commit_adds_no_more_for_the_deletes_before_it() {
    let (folder, store, objects) = Counting::store().await;
    Keys::InOrder.merge(&store, &rows(0..60_000, 0), &[]).await;
    let mut added = Vec::new();
    for round in [0, 1] {
        let before = catalog_bytes(folder.path()) + objects.stored("").await.cast_signed();
        for commit in 0..40 {
            Keys::InOrder.merge(&store, &[], &[round * 3000 + commit * 3]).await.unwrap();
        }
        added.push(catalog_bytes(folder.path()) + objects.stored("").await.cast_signed() - before);
        Keys::InOrder.merge(&store, &[], &(1..60_000).step_by(3).collect_vec()).await;
    }
    assert!(added.iter().all(|&bytes| bytes < 40 * 1500), "{added:?}");
}

#[tokio::test]
async fn a_large_state_adds_only_its_change_and_is_restored_whole() {
    let (folder, store, _) = Counting::store().await;
    let state = |files: u64| {
        let known =
            (0..files).map(|it| (format!("inbox/{:x}.csv", xxh3_64(&it.to_le_bytes())), it));
        Slots::from([(
            "files".into(),
            Some(State::new(&known.collect::<BTreeMap<_, _>>()).unwrap()),
        )])
    };
    let (table, mut sizes) = (name("t"), Vec::new());
    for files in 20_000..20_006 {
        let (view, options) = (store.view().await.unwrap(), TableOptions::new().kind(Kind::Append));
        let writer = TableWriter::new(&view, &table, options, Start::Resume);
        let draft = writer.write(read("n int64", &["1"])).await.unwrap().draft.unwrap();
        commit(&store, vec![draft.with_slots(state(files))]).await.unwrap();
        sizes.push(catalog_bytes(folder.path()));
    }
    assert!(sizes[5] - sizes[0] < 5 * 4096, "{sizes:?}");

    store.expire(&head(&store, "t").await, 2).await.unwrap();
    for number in [2, 5, 7] {
        let view = store.view().await.unwrap();
        let to = view.resolve(&table, Point::Number(number)).await.unwrap().unwrap();
        internal::rollback(&view, &to).await.unwrap();
        let files = 19_999 + to.restores().unwrap_or(number);
        assert!(store.progress(&name(PRODUCER)).await.unwrap().slots == state(files));
    }
}

#[tokio::test]
async fn the_same_rows_again_are_a_version_with_no_new_file() {
    let (_folder, store, objects) = Counting::store().await;
    let first = replace(&store, "t", &["1", "2", "2"]).await;
    let stored = objects.stored("").await;
    let again = replace(&store, "t", &["1", "2", "2"]).await;

    // In two parts they make other files, so the rows themselves are compared.
    let (columns, options) = (schema("n int64"), TableOptions::new());
    let rest = futures::stream::iter([Ok(batch(&columns, &["2", "2"]))]);
    let parts = read_of(columns.clone(), batch(&columns, &["1"])).with_rows(rest);
    let third = publish(&store, "t", &options, parts).await.unwrap().unwrap();
    assert_eq!(objects.stored("").await, stored);
    assert!(again.has_rows_of(&first) && third.has_rows_of(&first));
    assert_eq!((third.number(), third.counts().inserted, third.counts().deleted), (3, 3, 3));

    store.expire(&third, 3).await.unwrap();
    sweep(&store).await;
    assert_eq!(current(&store, "t").await, ["1", "2", "2"]);
    assert!(!replace(&store, "t", &["2", "1", "2"]).await.has_rows_of(&third));
}

#[tokio::test]
async fn a_table_of_many_columns_is_written_and_read() {
    let (store, columns) = (Store::in_memory().await.unwrap(), 0..5000);
    let names = columns.clone().map(|it| format!("c{it} {}", ["int64", "text"][it % 2])).join(";");
    let row = columns.map(|it| it.to_string()).join("|");
    publish(&store, "t", &TableOptions::new(), read(&names, &[&row])).await.unwrap();
    assert_eq!(current(&store, "t").await, [row]);
}

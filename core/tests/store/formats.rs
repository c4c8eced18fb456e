//! Catalogs of an earlier format, and catalogs that are lost.

use std::{fs, path::Path};

use futures::future::try_join_all;
use tablecast_core::store::Store;
use tempfile::TempDir;

use crate::{
    faults::tamper,
    fixture::{current, data_files, open, replace},
    model::large::{Keys, LargeHistory},
};

/// Takes from a catalog all that format 1 lacks, if it has one delete file and no other deletes.
const TO_FORMAT_1: &str = "
    ALTER TABLE tablecast_last_snapshot RENAME TO tablecast_latest;
    ALTER TABLE tablecast_version DROP COLUMN updated_ids;
    ALTER TABLE tablecast_version DROP COLUMN outdated_ids;
    ALTER TABLE tablecast_version DROP COLUMN state_patch;
    ALTER TABLE tablecast_version DROP COLUMN rows_since;
    ALTER TABLE tablecast_data_file DROP COLUMN checksum;
    ALTER TABLE tablecast_delete_file DROP COLUMN checksum;
    ALTER TABLE tablecast_delete_file ADD COLUMN row_ids BYTEA;
    UPDATE tablecast_delete_file SET row_ids = (SELECT row_ids FROM tablecast_deleted_rows);
    DROP TABLE tablecast_deleted_rows;
    DROP TABLE tablecast_marks;
    DROP INDEX tablecast_file_stats;
    UPDATE tablecast_format SET version = 1";

async fn in_format_1(folder: &Path) -> LargeHistory {
    let store = open(folder).await.unwrap();
    let mut history = LargeHistory::start(&store, Keys::Text, 22_000).await;
    history.merge(&store, 1000).await;
    store.close().await;
    tamper(folder, TO_FORMAT_1).await;
    history
}

#[tokio::test(flavor = "multi_thread")]
async fn several_open_a_store_of_format_1_at_once_and_its_history_goes_on() {
    let folder = TempDir::new().unwrap();
    let mut history = in_format_1(folder.path()).await;
    let opens = (0..4).map(|_| tokio::spawn(open(folder.path().to_owned())));
    let stores: Vec<_> =
        try_join_all(opens).await.unwrap().into_iter().map(Result::unwrap).collect();
    history.check(&stores[0]).await;
    history.play(&stores[1], folder.path()).await;

    // A copy goes by position, so it needs the very columns of a new catalog.
    let copy = Store::in_memory().await.unwrap();
    stores[2].copy_to(&copy).await.unwrap();
    history.check(&copy).await;
    assert_eq!(copy.check().await.unwrap().1, []);
}

#[tokio::test]
async fn a_migration_that_stops_at_its_last_step_leaves_format_1() {
    let folder = TempDir::new().unwrap();
    let history = in_format_1(folder.path()).await;
    tamper(folder.path(), "CREATE INDEX tablecast_file_stats ON tablecast_trash (since)").await;
    assert!(open(folder.path()).await.is_err());
    tamper(
        folder.path(),
        "DROP INDEX tablecast_file_stats; UPDATE tablecast_latest SET time = time",
    )
    .await;
    history.check(&open(folder.path()).await.unwrap()).await;
}

#[tokio::test]
async fn files_whose_catalog_is_lost_or_emptied_are_left_alone() {
    let folder = TempDir::new().unwrap();
    let (store, catalog) =
        (Store::open(folder.path()).await.unwrap(), folder.path().join("catalog.db"));
    replace(&store, "t", &["1"]).await;
    store.close().await;
    let backup = fs::read(&catalog).unwrap();
    for lose in [|it| fs::write(it, ""), fs::remove_file] {
        lose(&catalog).unwrap();
        let error = Store::open(folder.path()).await.err().unwrap();
        assert!(error.message().contains("the catalog is missing or empty"), "{error}");
        assert_eq!(data_files(folder.path()).len(), 1);
    }
    fs::write(&catalog, backup).unwrap();
    assert_eq!(current(&Store::open(folder.path()).await.unwrap(), "t").await, ["1"]);
}

#[tokio::test]
async fn an_open_store_reads_nothing_of_commits_that_its_catalog_has_lost() {
    let folder = TempDir::new().unwrap();
    let store = Store::open(folder.path()).await.unwrap();
    replace(&store, "t", &["1"]).await;
    let catalog = rusqlite::Connection::open(folder.path().join("catalog.db")).unwrap();
    let mut listed =
        catalog.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").unwrap();
    let tables: Vec<String> =
        listed.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
    let for_each_table = |script: &str| {
        tables.iter().for_each(|table| catalog.execute_batch(&script.replace('?', table)).unwrap());
    };
    for_each_table("PRAGMA foreign_keys = OFF; CREATE TEMP TABLE saved_? AS SELECT * FROM ?");
    replace(&store, "t", &["2"]).await;
    assert_eq!(current(&store, "t").await, ["2"]);

    for_each_table("DELETE FROM ?; INSERT INTO ? SELECT * FROM saved_?");
    replace(&store, "t", &["3"]).await;
    assert_eq!(current(&store, "t").await, ["3"]);
}

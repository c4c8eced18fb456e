//! Short ways to write rows as text, publish them and read them back.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use futures::{TryStreamExt, stream};
use tablecast_core::{
    Cells, Column, ColumnType, Name, Result, Schema, TableRead, cast,
    internal::{Commit, Draft, Start, TableWriter, Tally},
    store::{RowSet, Store, TableOptions, Version},
};
use tempfile::TempDir;

use crate::postgres::{Database, LONG_LEASE};

/// The function that writes every table.
pub const PRODUCER: &str = "load";

pub fn name(text: &str) -> Name {
    text.parse().unwrap()
}

/// Opens the store of a folder, with the kind of catalog that the suite is being run on.
pub async fn open(folder: impl AsRef<Path>) -> Result<Store> {
    match Database::chosen() {
        Some(database) => database.open(folder.as_ref(), LONG_LEASE).await,
        None => Store::open(folder).await,
    }
}

/// A store whose files are in memory.
pub async fn new_store() -> Store {
    match Database::chosen() {
        Some(database) => database.with_files_in_memory().await,
        None => Store::in_memory().await.unwrap(),
    }
}

pub async fn on_disk() -> (TempDir, Store) {
    let folder = TempDir::new().unwrap();
    let store = open(folder.path()).await.unwrap();
    (folder, store)
}

/// Columns written as `id int64; name text`.
pub fn schema(columns: &str) -> Schema {
    let column = |text: &str| {
        let (name, ty) = text.trim().split_once(' ').unwrap();
        Column::new(name, ty.parse().unwrap())
    };
    Schema::new(columns.split(';').map(column)).unwrap()
}

/// Rows written as `1|Ada`, with `~` for NULL.
pub fn batch(schema: &Schema, rows: &[impl AsRef<str>]) -> RecordBatch {
    let arrays = schema.columns().iter().enumerate().map(|(index, column)| {
        let cells =
            rows.iter().map(|row| row.as_ref().split('|').nth(index).filter(|it| *it != "~"));
        let texts: ArrayRef = Arc::new(cells.collect::<StringArray>());
        cast(&texts, &ColumnType::Text, column.ty()).unwrap()
    });
    RecordBatch::try_new(schema.arrow(), arrays.collect()).unwrap()
}

pub fn read_of(schema: Schema, batch: RecordBatch) -> TableRead {
    TableRead::new("source", schema).with_rows(stream::iter([Ok(batch)]))
}

pub fn read(columns: &str, rows: &[&str]) -> TableRead {
    read_of(schema(columns), batch(&schema(columns), rows))
}

/// The rows of batches, as [`batch`] takes them.
pub fn lines(schema: &Schema, batches: &[RecordBatch]) -> Vec<String> {
    let mut lines = Vec::new();
    for batch in batches {
        let columns = Cells::of(batch, schema).unwrap();
        lines.extend((0..batch.num_rows()).map(|row| {
            let cells = columns.iter().map(|cells| cells.get(row).unwrap_or("~".into()));
            cells.collect::<Vec<_>>().join("|")
        }));
    }
    lines
}

pub async fn text(rows: &RowSet) -> Vec<String> {
    let lines = lines(rows.schema(), &rows.stream().try_collect::<Vec<_>>().await.unwrap());
    assert_eq!(lines.len() as u64, rows.count());
    lines
}

pub async fn head(store: &Store, table: &str) -> Version {
    store.view().await.unwrap().require(&name(table)).unwrap().clone()
}

/// The rows of a table's newest version.
pub async fn current(store: &Store, table: &str) -> Vec<String> {
    let view = store.view().await.unwrap();
    text(&view.rows(view.require(&name(table)).unwrap()).await.unwrap()).await
}

pub async fn commit(store: &Store, drafts: Vec<Draft>) -> Result<Vec<Version>> {
    let function = name(PRODUCER);
    let progress = store.progress(&function).await?;
    store.commit(Commit { function, progress, drafts, run: None }).await
}

pub async fn publish_from(
    start: Start,
    store: &Store,
    table: &str,
    options: &TableOptions,
    read: TableRead,
) -> Result<Option<Version>> {
    let view = store.view().await?;
    let staged = TableWriter::new(&view, &name(table), options.clone(), start).write(read).await?;
    Ok(commit(store, Vec::from_iter(staged.draft)).await?.pop())
}

pub async fn publish(
    store: &Store,
    table: &str,
    options: &TableOptions,
    read: TableRead,
) -> Result<Option<Version>> {
    publish_from(Start::Resume, store, table, options, read).await
}

/// Publishes a keyless snapshot of one column.
pub async fn replace(store: &Store, table: &str, rows: &[&str]) -> Version {
    publish(store, table, &TableOptions::new(), read("n int64", rows)).await.unwrap().unwrap()
}

/// Deletes every file that nothing needs, and returns how many there were.
pub async fn sweep(store: &Store) -> u64 {
    // A file's name tells its age only to the millisecond.
    tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    let Tally { files, .. } = store.empty_trash().await.unwrap();
    files + store.sweep_orphans().await.unwrap().files
}

/// The files in a store's data folder.
pub fn data_files(store: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(store.join("data")).into_iter().map(Result::unwrap);
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
}

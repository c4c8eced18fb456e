//! DuckDB reads from the store the rows that we do.

use std::{env, fs, path::Path, process::Command};

use arrow::{array::RecordBatch, compute};
use itertools::Itertools;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use tablecast_core::{
    Name, Schema,
    store::{Kind, Store, TableOptions, Version},
};
use tempfile::TempDir;

use crate::{
    fixture::{head, lines, name, on_disk, open, publish, read, replace, schema, sweep, text},
    model::{
        Gc,
        large::{Keys, LargeHistory, pairs},
        play,
    },
    postgres::{self, Database},
    types::{publish_every_type, publish_every_widening},
};

/// Queries, and the rows that each must give.
#[derive(Default)]
struct Quiz(Vec<(String, Schema, Vec<String>)>);

impl Quiz {
    async fn every_version(store: &Store) -> Self {
        let (view, mut quiz) = (store.view().await.unwrap(), Self::default());
        for head in view.heads() {
            for version in view.versions(head.table(), 1, u64::MAX).await.unwrap() {
                let rows = text(&view.rows(&version).await.unwrap()).await;
                quiz.0.push((select(head.table(), &version), version.schema().clone(), rows));
            }
        }
        quiz
    }

    fn put_to_duckdb(self, store: &Path) {
        assert!(!self.0.is_empty());
        let python = env::var_os("TABLECAST_TEST_PYTHON")
            .expect("TABLECAST_TEST_PYTHON must name a Python with .ci/requirements.txt");
        let folder = TempDir::new().unwrap();
        let queries = serde_json::to_vec(&self.0.iter().map(|it| &it.0).collect_vec()).unwrap();
        fs::write(folder.path().join("queries.json"), queries).unwrap();
        let (catalog, schema) = match Database::chosen() {
            Some(database) => {
                (format!("postgres:{}", database.url(store)), postgres::schema(store))
            }
            None => (format!("sqlite:{}", store.join("catalog.db").display()), "main".into()),
        };
        let output = Command::new(python)
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/store/duckdb_reader.py"))
            .args([catalog, schema])
            .arg(folder.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        for (number, (query, schema, expected)) in self.0.iter().enumerate() {
            let answer = folder.path().join(format!("{number}.parquet"));
            assert_eq!(&read_answer(&answer, schema), expected, "{query}");
        }
    }
}

fn select(lake_name: &Name, version: &Version) -> String {
    let (schema, table, snapshot) = (lake_name.collection(), lake_name.bare(), version.snapshot());
    format!(r#"SELECT * FROM lake."{schema}"."{table}" AT (VERSION => {snapshot}) ORDER BY rowid"#)
}

/// Takes columns by position, and brings back those that are stored as another type.
fn read_answer(path: &Path, schema: &Schema) -> Vec<String> {
    let reader = ParquetRecordBatchReader::try_new(fs::File::open(path).unwrap(), 1024).unwrap();
    let batches = reader.map(Result::unwrap).map(|batch| {
        let arrays = batch.columns().iter().zip_eq(schema.columns());
        let arrays = arrays.map(|(array, it)| compute::cast(array, &it.ty().arrow()).unwrap());
        RecordBatch::try_new(schema.arrow(), arrays.collect()).unwrap()
    });
    lines(schema, &batches.collect_vec())
}

#[tokio::test]
#[ignore = "needs Python with DuckDB"]
async fn reads_every_type() {
    let (folder, store) = on_disk().await;
    publish_every_type(&store).await;
    publish_every_widening(&store).await;
    Quiz::every_version(&store).await.put_to_duckdb(folder.path());
}

#[tokio::test]
#[ignore = "needs Python with DuckDB"]
async fn reads_random_histories_after_a_drop_a_sweep_a_copy_and_a_move() {
    let (folder, store) = on_disk().await;
    let dropped = replace(&store, "again", &["1"]).await;
    play(&store, 100, 30, Gc::Sometimes).await;
    store.drop_table(&dropped).await.unwrap();
    replace(&store, "again", &["2"]).await;
    sweep(&store).await;

    let (elsewhere, copy) = on_disk().await;
    store.copy_to(&copy).await.unwrap();
    Quiz::every_version(&copy).await.put_to_duckdb(elsewhere.path());
    // A shared store moves only by a copy.
    let mut moved = folder.path().to_owned();
    store.close().await;
    if Database::chosen().is_none() {
        moved = elsewhere.path().join("moved");
        fs::rename(folder.path(), &moved).unwrap();
    }
    Quiz::every_version(&open(&moved).await.unwrap()).await.put_to_duckdb(&moved);
}

#[tokio::test]
#[ignore = "needs Python with DuckDB"]
async fn tells_apart_names_that_differ_only_by_case() {
    let (folder, store) = on_disk().await;
    let (mut quiz, options) = (Quiz::default(), TableOptions::new());
    for (table, in_lake) in [("ok", "ok"), ("OK", "OK_2"), ("Main/ok", "Main_2/ok")] {
        let row = format!("{table}|1");
        publish(&store, table, &options, read("a text; A int8", &[&row])).await.unwrap();
        let version = head(&store, table).await;
        let query = select(&name(in_lake), &version).replace('*', "a, A_2");
        quiz.0.push((query, version.schema().clone(), vec![row]));
    }
    quiz.put_to_duckdb(folder.path());
}

#[tokio::test]
#[ignore = "needs Python with DuckDB"]
async fn its_change_feed_leads_from_each_version_to_the_next() {
    let (folder, store) = on_disk().await;
    play(&store, 200, 20, Gc::Never).await;
    let mut large = LargeHistory::start(&store, Keys::InOrder, 6000).await;
    for count in [8, 8, 400, 400, 8, 8] {
        large.merge(&store, count).await;
    }
    large.roll_back(&store).await;
    large.merge(&store, 8).await;
    large.compact(&store).await;
    let (view, mut quiz) = (store.view().await.unwrap(), Quiz::default());
    for table in view.heads().map(Version::table) {
        let versions = view.versions(table, 1, u64::MAX).await.unwrap();
        for (from, to) in versions.iter().tuple_windows() {
            let changes = view.difference(from, to).await.unwrap();
            let Some(changes) = changes.filter(|_| from.schema() == to.schema()) else { continue };
            let (bare, first, last) = (table.bare(), from.snapshot() + 1, to.snapshot());
            let feed = |change: &str| {
                format!(
                    "SELECT * EXCLUDE (snapshot_id, rowid, change_type)
                     FROM ducklake_table_changes('lake', 'main', '{bare}', {first}, {last})
                     WHERE change_type = '{change}'"
                )
            };
            for (more, less, ours) in [
                ("insert", "delete", [changes.inserted, changes.updated]),
                ("delete", "insert", [changes.deleted, changes.outdated]),
            ] {
                let rows = [text(&ours[0]).await, text(&ours[1]).await].concat();
                let query = format!(
                    "SELECT * FROM ({} EXCEPT ALL {})
                     ORDER BY concat_ws('|', *COLUMNS(*), '~')",
                    feed(more),
                    feed(less),
                );
                quiz.0.push((query, to.schema().clone(), rows.into_iter().sorted().collect()));
            }
        }
    }
    quiz.put_to_duckdb(folder.path());
}

#[tokio::test]
#[ignore = "needs Python with DuckDB"]
async fn filters_and_counts_large_tables_with_deletes_of_both_kinds() {
    let (folder, store) = on_disk().await;
    LargeHistory::start(&store, Keys::InOrder, 12_000).await.play(&store, folder.path()).await;
    let (view, mut quiz) = (store.view().await.unwrap(), Quiz::default());
    for version in view.versions(&name("InOrder"), 1, u64::MAX).await.unwrap() {
        let rows = pairs(&view.rows(&version).await.unwrap()).await;
        for (condition, range) in
            [("true", 0..i64::MAX), ("n < 90", 0..90), ("k >= 11000", 11_000..i64::MAX)]
        {
            let count = rows.iter().filter(|(number, _)| range.contains(number)).count();
            let query = format!(
                "SELECT count(*) FROM lake.InOrder AT (VERSION => {}) WHERE {condition}",
                version.snapshot()
            );
            quiz.0.push((query, schema("n int64"), vec![count.to_string()]));
        }
    }
    quiz.put_to_duckdb(folder.path());
}

#[tokio::test]
#[ignore = "needs Python with DuckDB"]
async fn skips_only_the_files_that_their_bounds_rule_out() {
    let (folder, store) = on_disk().await;
    let (options, mut quiz) = (TableOptions::new().kind(Kind::Append), Quiz::default());
    let columns = "i int32; d decimal(9,2); day date; at timestamp; moment timestamptz";
    let values = [
        "-9|-0.50|1969-12-31|1969-12-31T23:59:59.5|1969-12-31T23:59:59.5Z",
        "~|~|~|~|~",
        "9|9.25|2026-03-01|2026-03-01T00:00:00.000001|2026-03-01T00:00:00.000001Z",
        "10|10.00|9999-12-31|9999-12-31T12:00:00|9999-12-31T12:00:00Z",
    ];
    for pair in values.chunks(2) {
        publish(&store, "t", &options, read(columns, &pair.repeat(1500))).await.unwrap();
    }
    let mut ask = |condition: String, count: usize| {
        let query = format!("SELECT count(*) FROM lake.t WHERE {condition}");
        quiz.0.push((query, schema("n int64"), vec![count.to_string()]));
    };
    for row in values {
        for (column, value) in schema(columns).columns().iter().zip(row.split('|')) {
            let test = if value == "~" { "IS NULL".into() } else { format!("= '{value}'") };
            ask(format!("\"{}\" {test}", column.name()), 1500);
        }
    }
    // This one becomes text in the lake, and the other a timestamp.
    publish(
        &store,
        "t",
        &options,
        read(
            &columns.replace("int32", "decimal").replace("date", "timestamp"),
            &["1|1|2000-01-01T01:00:00|2000-01-01T01:00:00|2000-01-01T01:00:00Z"],
        ),
    )
    .await
    .unwrap();
    let place =
        if Database::chosen().is_some() { postgres::schema(folder.path()) } else { "main".into() };
    ask(
        format!(
            "(SELECT count(*) FROM __ducklake_metadata_lake.{place}.ducklake_file_column_stats) = 8"
        ),
        6001,
    );
    quiz.put_to_duckdb(folder.path());
}

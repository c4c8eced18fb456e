//! Folders whose metadata says which of their files count.

use tablecast_core::{ReadRequest, Source};
use tablecast_files::{
    FileDestination, FileSource, LocalFileDestination, object_store::ObjectStoreExt,
};

use crate::{
    folder::{Folder, assert_refused, mirror, read, table},
    object_stores::Bucket,
};

async fn parquet(folder: &Folder, name: &str) {
    let destination = LocalFileDestination::new(folder.path(name));
    mirror(&destination, &table("t", &[("n", "int64", &[Some("1")])])).await.unwrap();
}

#[tokio::test]
async fn a_tables_files_are_refused_by_every_path_that_leads_to_them() {
    for (metadata, data, name) in [
        ("_delta_log/00000000000000000000.json", "", "Delta Lake"),
        ("_delta_log/00000000000000000000.json", "year=1/day=2/", "Delta Lake"),
        (".hoodie/hoodie.properties", "", "Hudi"),
        ("metadata/00001-5f0c.metadata.json", "data/day=2/", "Iceberg"),
        ("metadata/v1.metadata.json", "data/", "Iceberg"),
        ("snapshot/snapshot-1", "bucket-0/", "Paimon"),
        ("_spark_metadata/0", "day=2/", "Spark"),
    ] {
        let folder = Folder::new();
        let _ = folder.file(&format!("lake/t/{metadata}"), "{}");
        parquet(&folder, &format!("lake/t/{data}0.parquet")).await;
        let (own, glob) = (format!("lake/t/{data}"), format!("lake/t/{data}*.parquet"));
        for path in ["lake", "lake/t/", "**/*.parquet", &own, own.trim_end_matches('/'), &glob] {
            if name == "Delta Lake" && path.trim_end_matches('/') == "lake/t" {
                // That is read by its log.
                continue;
            }
            let source = folder.source(path);
            let error = assert_refused(&source, name, "`ignore_table_metadata = true`").await;
            assert!(error.message().contains("/lake/t/` is "), "{path}: {error}");
            assert!(source.offers(ReadRequest::default()).await.is_err());
        }
        let one_file = folder.source(&format!("{own}0.parquet"));
        for source in [one_file, folder.source(&glob).ignore_table_metadata(true)] {
            assert_eq!(read(&source).await.unwrap().json(), [r#"{"n":1}"#]);
        }
    }
}

#[tokio::test]
async fn files_that_are_no_part_of_such_a_table_are_read() {
    let folder = Folder::new();
    for name in ["t/_delta_log/0.json", "u/metadata/a.metadata.json", "u/my_delta_log/0.json"] {
        let _ = folder.file(name, r#"{"n":1}"#);
    }
    let _ = folder.file("t/notes.csv", "n\n1\n");
    parquet(&folder, "t/0.parquet").await;
    parquet(&folder, "u/data/a.parquet").await;
    for path in ["t/*.csv", "t/_delta_log/*.json", "u/data/", "**/a.parquet"] {
        assert_eq!(read(&folder.source(path)).await.unwrap().json(), [r#"{"n":1}"#], "{path}");
    }
}

#[tokio::test]
async fn a_table_in_a_bucket_is_refused_too() {
    let bucket = Bucket::default();
    let destination = FileDestination::new(bucket.clone(), "t/day=1/0.parquet");
    mirror(&destination, &table("t", &[("n", "int64", &[Some("1")])])).await.unwrap();
    bucket.0.put(&"t/_delta_log/0.json".into(), "{}".into()).await.unwrap();
    for path in ["", "t/*/*", "t/day=1/", "t/day=1/*", "/t/day=1/"] {
        let source = FileSource::new(bucket.clone(), path);
        assert_refused(&source, "`memory://bucket/t/` is a Delta Lake table", "_delta_log").await;
    }
}

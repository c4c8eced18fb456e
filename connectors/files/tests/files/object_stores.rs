//! The connector on a store that isn't a disk, as another crate would use it.

use std::sync::Arc;

use futures::{StreamExt, stream};
use serde::Deserialize;
use tablecast_core::{Error, Result, async_trait};
use tablecast_files::{
    FileDestination, FileSource, SourceOptions, Storage,
    object_store::{ObjectStore, ObjectStoreExt, memory::InMemory},
};

use crate::folder::{mirror, read, table};

#[derive(Debug, Clone, Default)]
pub struct Bucket(pub Arc<InMemory>);

#[async_trait]
impl Storage for Bucket {
    async fn store(&self) -> Result<Arc<dyn ObjectStore>> {
        Ok(self.0.clone())
    }

    fn prefix(&self) -> String {
        "memory://bucket/".into()
    }
}

#[tokio::test]
async fn every_format_goes_through_a_bucket() {
    let bucket = Bucket::default();
    for path in ["a.csv.gz", "b.jsonl", "c.parquet", "d.json.zst", "e.arrow", "f.xlsx"] {
        let path = format!("für uns/{path}");
        let one = table("t", &[("n", "int64", &[Some("1")])]);
        mirror(&FileDestination::new(bucket.clone(), path), &one).await.unwrap();
    }
    let mut source = FileSource::new(bucket, "für uns");
    source.options_mut().incremental = true;
    let found = read(&source).await.unwrap();
    assert_eq!(found.json(), [r#"{"n":1}"#; 6]);
    assert_eq!(found.origins[2], "memory://bucket/für uns/c.parquet");
}

#[tokio::test]
async fn a_leading_slash_picks_the_same_files() {
    let bucket = Bucket::default();
    for path in ["in/a.csv", "in/.b.csv", "in/_temporary/c.csv"] {
        bucket.0.put(&path.into(), "n\n1\n".into()).await.unwrap();
    }
    for path in ["/in", "/in/", "/in/*.csv"] {
        let found = read(&FileSource::new(bucket.clone(), path)).await.unwrap();
        assert_eq!(found.json(), [r#"{"n":1}"#], "{path}");
    }
}

#[tokio::test]
async fn a_large_file_arrives_whole_or_not_at_all() {
    let (bucket, path) = (Bucket::default(), "big".into());
    let blocks: Vec<_> = (0..5).map(|byte| bytes::Bytes::from(vec![byte; 7 << 20])).collect();
    let contents = || stream::iter(blocks.clone()).map(Ok);
    let failing = contents().chain(stream::iter([Err(Error::data("gone"))]));
    assert_eq!(bucket.write(&path, failing.boxed()).await.unwrap_err().message(), "gone");
    assert!(bucket.0.head(&path).await.is_err());

    bucket.write(&path, contents().boxed()).await.unwrap();
    assert!(bucket.0.get(&path).await.unwrap().bytes().await.unwrap() == blocks.concat());
}

#[test]
fn the_options_flatten_into_another_connectors() {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Options {
        region: String,
        #[serde(flatten)]
        files: SourceOptions,
    }
    let options: Options = serde_json::from_str(r#"{"region":"r","delimiter":";"}"#).unwrap();
    assert_eq!((options.region.as_str(), options.files.delimiter), ("r", Some(';')));
    assert!(serde_json::from_str::<Options>(r#"{"region":"r","delimeter":";"}"#).is_err());
}

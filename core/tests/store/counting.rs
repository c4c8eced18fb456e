//! An object store that counts the bytes that are fetched from it.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use futures::{TryStreamExt, stream::BoxStream};
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result, memory::InMemory, path::Path,
};
use tablecast_core::{
    async_trait,
    store::{CatalogAt, DataAt, Store},
};
use tempfile::TempDir;

#[derive(Debug, Default)]
pub struct Counting {
    objects: InMemory,
    fetched: AtomicU64,
}

impl Counting {
    /// A store with its files in one, and its catalog in the folder.
    pub async fn store() -> (TempDir, Store, Arc<Self>) {
        let (folder, objects) = (TempDir::new().unwrap(), Arc::<Self>::default());
        let data = DataAt::Objects { url: "s3://counted".into(), objects: objects.clone() };
        let store = Store::open_at(CatalogAt::Sqlite(folder.path().join("catalog.db")), data).await;
        (folder, store.unwrap(), objects)
    }

    /// The bytes fetched since this was last asked.
    pub fn fetched(&self) -> u64 {
        self.fetched.swap(0, Relaxed)
    }

    /// The size of the files whose names end so.
    pub async fn stored(&self, ending: &str) -> u64 {
        let all: Vec<_> = self.objects.list(None).try_collect().await.unwrap();
        all.iter().filter(|it| it.location.as_ref().ends_with(ending)).map(|it| it.size).sum()
    }
}

impl fmt::Display for Counting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.objects.fmt(f)
    }
}

#[async_trait]
impl ObjectStore for Counting {
    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let (is_head, got) = (options.head, self.objects.get_opts(location, options).await?);
        self.fetched.fetch_add(if is_head { 0 } else { got.range.end - got.range.start }, Relaxed);
        Ok(got)
    }

    async fn put_opts(
        &self,
        to: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        self.objects.put_opts(to, payload, options).await
    }

    async fn put_multipart_opts(
        &self,
        to: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.objects.put_multipart_opts(to, options).await
    }

    fn delete_stream(
        &self,
        all: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.objects.delete_stream(all)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.objects.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.objects.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.objects.copy_opts(from, to, options).await
    }
}

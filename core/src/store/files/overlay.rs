//! Files that lie over others: those below can be read, and nothing else.

use std::{fmt, ops::Range, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result, path::Path,
};

use crate::Error;

#[derive(Debug)]
pub(super) struct Overlay {
    pub own: Arc<dyn ObjectStore>,
    pub below: Arc<dyn ObjectStore>,
}

impl fmt::Display for Overlay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} over {}", self.own, self.below)
    }
}

/// A file that neither has is no damage: the store below has gone on, and let go of it.
fn outdated(error: object_store::Error) -> object_store::Error {
    if !matches!(error, object_store::Error::NotFound { .. }) {
        return error;
    }
    let gone = Error::config("the real store no longer has the version that this builds on")
        .hint("start again from its present state with `run --dev`");
    object_store::Error::Generic { store: "overlay", source: gone.into() }
}

#[async_trait]
impl ObjectStore for Overlay {
    async fn get_opts(&self, key: &Path, options: GetOptions) -> Result<GetResult> {
        match self.own.get_opts(key, options.clone()).await {
            Err(object_store::Error::NotFound { .. }) => {
                self.below.get_opts(key, options).await.map_err(outdated)
            }
            found => found,
        }
    }

    async fn get_ranges(&self, key: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        match self.own.get_ranges(key, ranges).await {
            Err(object_store::Error::NotFound { .. }) => {
                self.below.get_ranges(key, ranges).await.map_err(outdated)
            }
            found => found,
        }
    }

    async fn put_opts(&self, key: &Path, bytes: PutPayload, how: PutOptions) -> Result<PutResult> {
        self.own.put_opts(key, bytes, how).await
    }

    async fn put_multipart_opts(
        &self,
        key: &Path,
        how: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.own.put_multipart_opts(key, how).await
    }

    fn delete_stream(
        &self,
        keys: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.own.delete_stream(keys)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.own.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.own.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, how: CopyOptions) -> Result<()> {
        self.own.copy_opts(from, to, how).await
    }
}

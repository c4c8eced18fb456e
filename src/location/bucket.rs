//! A store's data in a bucket, reached as the connectors reach theirs.

use std::{fmt, sync::Arc};

use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream::BoxStream};
use object_store::{
    CopyOptions, Error as Failure, GetOptions, GetResult, GetResultPayload, ListResult,
    MultipartUpload, ObjectMeta, ObjectStore, PutMultipartOptions, PutOptions, PutPayload,
    PutResult, Result as Outcome, UploadPart, path::Path, prefix::PrefixStore,
};
use schemars::schema_for;
use tablecast_core::{Address, Error, Result, async_trait, store::DataAt};
use tablecast_files::{
    Storage,
    bucket::{Bucket, Service},
};

use crate::{
    connectors::{Options, OptionsSchema},
    project::{OptionError, Variables},
};

pub(crate) struct BucketFolder {
    bucket: Arc<dyn Storage>,
    folder: Path,
}

impl BucketFolder {
    pub(super) fn new<S: Service>(
        url: &Address,
        mut options: Options,
        variables: &Variables,
    ) -> Result<Self, OptionError> {
        variables.expand_options(&mut options, &OptionsSchema::new(schema_for!(S)))?;
        let (bucket, folder) = Bucket::<S>::split(url, OptionError::deserialize(options)?)?;
        let folder = Path::parse(&folder).ok().filter(|_| !folder.contains(['?', '*']));
        let folder = folder.ok_or_else(|| Error::config("the path is not that of one folder"))?;
        Ok(Self { bucket: Arc::new(bucket), folder })
    }

    pub(super) async fn sign_in(self) -> Result<DataAt> {
        let url = format!("{}{}", self.bucket.prefix(), self.folder);
        let inner = PrefixStore::new(self.bucket.store().await?, self.folder);
        Ok(DataAt::Objects { url, objects: Arc::new(Explained { inner, bucket: self.bucket }) })
    }
}

/// A store or an upload whose failures are the connector's: they have a kind, and no secret.
#[derive(Debug)]
struct Explained<T> {
    inner: T,
    bucket: Arc<dyn Storage>,
}

impl<T> Explained<T> {
    fn explain(&self) -> impl Fn(Failure) -> Failure + use<T> {
        let bucket = self.bucket.clone();
        move |failure| match &failure {
            Failure::NotFound { path, .. } => {
                Failure::NotFound { path: path.clone(), source: bucket.explain(failure).into() }
            }
            _ => Failure::Generic { store: "storage", source: bucket.explain(failure).into() },
        }
    }
}

impl<T> fmt::Display for Explained<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.bucket.prefix())
    }
}

#[async_trait]
impl<T: ObjectStore> ObjectStore for Explained<T> {
    async fn put_opts(&self, at: &Path, bytes: PutPayload, how: PutOptions) -> Outcome<PutResult> {
        self.inner.put_opts(at, bytes, how).await.map_err(self.explain())
    }

    async fn put_multipart_opts(
        &self,
        at: &Path,
        how: PutMultipartOptions,
    ) -> Outcome<Box<dyn MultipartUpload>> {
        let inner = self.inner.put_multipart_opts(at, how).await.map_err(self.explain())?;
        Ok(Box::new(Explained { inner, bucket: self.bucket.clone() }))
    }

    async fn get_opts(&self, at: &Path, how: GetOptions) -> Outcome<GetResult> {
        let mut got = self.inner.get_opts(at, how).await.map_err(self.explain())?;
        if let GetResultPayload::Stream(body) = got.payload {
            got.payload = GetResultPayload::Stream(body.map_err(self.explain()).boxed());
        }
        Ok(got)
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Outcome<Path>>,
    ) -> BoxStream<'static, Outcome<Path>> {
        self.inner.delete_stream(paths).map_err(self.explain()).boxed()
    }

    fn list(&self, within: Option<&Path>) -> BoxStream<'static, Outcome<ObjectMeta>> {
        self.inner.list(within).map_err(self.explain()).boxed()
    }

    async fn list_with_delimiter(&self, within: Option<&Path>) -> Outcome<ListResult> {
        self.inner.list_with_delimiter(within).await.map_err(self.explain())
    }

    async fn copy_opts(&self, from: &Path, to: &Path, how: CopyOptions) -> Outcome<()> {
        self.inner.copy_opts(from, to, how).await.map_err(self.explain())
    }
}

#[async_trait]
impl MultipartUpload for Explained<Box<dyn MultipartUpload>> {
    fn put_part(&mut self, bytes: PutPayload) -> UploadPart {
        self.inner.put_part(bytes).map_err(self.explain()).boxed()
    }

    async fn complete(&mut self) -> Outcome<PutResult> {
        self.inner.complete().await.map_err(self.explain())
    }

    async fn abort(&mut self) -> Outcome<()> {
        self.inner.abort().await.map_err(self.explain())
    }
}

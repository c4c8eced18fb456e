//! The catalog and the place for data that an address names.

#[cfg(any(feature = "s3", feature = "azure"))]
mod bucket;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use tablecast_core::{
    Address, Error, Result,
    internal::DEFAULT_LEASE,
    store::{CatalogAt, DataAt, Store},
};

#[cfg(any(feature = "s3", feature = "azure"))]
use self::bucket::BucketFolder;
use crate::{
    connectors::Options,
    project::{OptionError, Variables},
};

/// Where a store is.
pub(crate) struct Location {
    pub(crate) catalog: CatalogAt,
    pub(crate) data: Data,
}

/// Where a store's files are, before signing in there.
pub(crate) enum Data {
    Folder(PathBuf),
    #[cfg(any(feature = "s3", feature = "azure"))]
    Bucket(BucketFolder),
}

impl Location {
    /// The embedded store in a folder.
    pub(crate) fn in_folder(folder: &Path) -> Self {
        let catalog = CatalogAt::Sqlite(folder.join("catalog.db"));
        Self { catalog, data: Data::Folder(folder.join("data")) }
    }

    pub(crate) async fn open(self) -> Result<Store> {
        Store::open_at(self.catalog, self.data.sign_in().await?).await
    }
}

impl Data {
    pub(crate) async fn sign_in(self) -> Result<DataAt> {
        match self {
            Self::Folder(folder) => Ok(DataAt::Folder(folder)),
            #[cfg(any(feature = "s3", feature = "azure"))]
            Self::Bucket(folder) => folder.sign_in().await,
        }
    }
}

/// The catalog at an address. A shared one has its temporary files within `local`.
pub(crate) fn catalog(url: Address, lease: Option<Duration>, local: &Path) -> Result<CatalogAt> {
    match url.scheme().as_str() {
        "file" => Ok(CatalogAt::Sqlite(url.path())),
        "postgres" | "postgresql" => {
            let (lease, scratch) = (lease.unwrap_or(DEFAULT_LEASE), local.join("catalog.work"));
            Ok(CatalogAt::Postgres { url, lease, scratch })
        }
        other => Err(Error::config(format!("a catalog can't be kept at `{other}://`"))
            .hint("give the path of a SQLite file, or a `postgres://` URL")),
    }
}

/// The place for data at an address, with that connector's options for signing in.
#[allow(unused_variables, reason = "every object store is optional")]
pub(crate) fn data(
    url: &Address,
    options: Options,
    variables: &Variables,
) -> Result<Data, OptionError> {
    match url.scheme().as_str() {
        "file" if options.is_empty() => Ok(Data::Folder(url.path())),
        "file" => Err(Error::config("a folder takes no options").hint("give just its path").into()),
        #[cfg(feature = "s3")]
        "s3" => BucketFolder::new::<crate::s3::S3>(url, options, variables).map(Data::Bucket),
        #[cfg(feature = "azure")]
        "az" | "azure" => {
            BucketFolder::new::<crate::azure::Azure>(url, options, variables).map(Data::Bucket)
        }
        other => Err(Error::config(format!("a store's data can't be kept at `{other}://`"))
            .hint("give a folder, or an `s3://` or `az://` URL")
            .into()),
    }
}

//! Transformers that run on a cluster, whose executors read and write the store's files themselves.

#[cfg(feature = "ballista")]
pub(crate) mod ballista;

use std::{fmt, num::NonZeroU16};

use tablecast_core::{Error, Result};
use url::Url;

#[cfg(feature = "ballista")]
pub use self::ballista::{Executor, Scheduler};

/// How many tasks each step of a query is split into, unless the URL says otherwise.
const PARTITIONS: NonZeroU16 = NonZeroU16::new(16).unwrap();

/// The scheduler of a Ballista cluster.
#[derive(Debug, Clone)]
pub(crate) struct Cluster {
    host: String,
    port: u16,
    #[cfg_attr(not(feature = "ballista"), expect(dead_code))]
    partitions: NonZeroU16,
}

impl Cluster {
    /// No error quotes the URL, in case it is another one, with a password.
    pub fn parse(url: &str) -> Result<Self> {
        let parse = || {
            let url = Url::parse(url).ok().filter(|url| url.scheme() == "ballista")?;
            let partitions = match url.query() {
                Some(query) => query.strip_prefix("partitions=")?.parse().ok()?,
                None => PARTITIONS,
            };
            let is_bare = !url.authority().contains('@') && matches!(url.path(), "" | "/");
            let (host, port) = (url.host_str()?.to_owned(), url.port()?);
            is_bare.then_some(Self { host, port, partitions })
        };
        let cluster = parse().ok_or_else(|| {
            Error::config("a cluster's URL must be of the form `ballista://HOST:PORT`")
                .hint("its one parameter is `?partitions=N`")
        })?;
        if cfg!(feature = "ballista") { Ok(cluster) } else { Err(not_built()) }
    }
}

#[cfg(not(feature = "ballista"))]
impl Cluster {
    pub async fn write(
        &self,
        _: datafusion::prelude::DataFrame,
        _: tablecast_core::internal::WriteSpec,
    ) -> Result<Vec<tablecast_core::internal::WrittenFile>> {
        Err(not_built())
    }
}

impl fmt::Display for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// The error for any use of a cluster by a build without the `ballista` feature.
pub fn not_built() -> Error {
    Error::config("this build of Tablecast has no Ballista")
        .hint("build it with `--features ballista`")
}

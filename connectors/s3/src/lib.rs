//! Reads and writes files on Amazon S3, and on stores that speak its protocol.
//!
//! ```
//! use tablecast_s3::{S3, S3Destination, S3Source};
//!
//! // The credentials come from the usual environment variables, or from `~/.aws`.
//! let inbox = S3Source::new("s3://drop/inbox/*.csv", S3::default())?;
//! let lake = S3Destination::new("s3://lake/{table}.parquet", S3::default().region("eu-west-1"))?;
//! # Ok::<(), tablecast_core::Error>(())
//! ```

mod profile;

use std::sync::Arc;

use object_store::{ObjectStore, aws::AmazonS3Builder};
use schemars::JsonSchema;
use serde::Deserialize;
use tablecast_core::{Error, Result, Secret, async_trait};
use tablecast_files::bucket::{BucketDestination, BucketSource, Connection, Service};

use crate::profile::Profile;

/// Reads `s3://BUCKET/PATH`.
pub type S3Source = BucketSource<S3>;

/// Writes to `s3://BUCKET/PATH`.
pub type S3Destination = BucketDestination<S3>;

/// How to reach S3 and sign in.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
#[must_use]
pub struct S3 {
    /// The access key's id. The default is `AWS_ACCESS_KEY_ID`. With no key at all, the profile
    /// `AWS_PROFILE` or `default` of `~/.aws` gives the key, and a default region and endpoint.
    pub access_key_id: Option<Secret>,
    /// The access key's secret. The default is `AWS_SECRET_ACCESS_KEY`.
    pub secret_access_key: Option<Secret>,
    /// The token of a temporary key. For a key from the environment, the default is
    /// `AWS_SESSION_TOKEN`.
    pub session_token: Option<Secret>,
    /// The bucket's region. The default is `AWS_REGION`, `AWS_DEFAULT_REGION` or `us-east-1`.
    pub region: Option<String>,
    /// The URL of a store other than Amazon's. The default is `AWS_ENDPOINT_URL_S3` or
    /// `AWS_ENDPOINT_URL`.
    pub endpoint: Option<String>,
    /// With no key, use the role of this machine, container or pod. This asks the cloud's metadata
    /// service.
    pub ambient_credentials: bool,
    /// Send no credentials, as for a public bucket.
    pub anonymous: bool,
}

impl S3 {
    /// Signs in with this access key.
    pub fn key(mut self, id: impl Into<Secret>, secret: impl Into<Secret>) -> Self {
        (self.access_key_id, self.secret_access_key) = (Some(id.into()), Some(secret.into()));
        self
    }

    /// Sets the region.
    pub fn region(mut self, region: impl Into<String>) -> Self {
        self.region = Some(region.into());
        self
    }

    /// Sets the endpoint.
    pub fn endpoint(mut self, url: impl Into<String>) -> Self {
        self.endpoint = Some(url.into());
        self
    }

    /// A builder with the credentials, and the profile if they are a profile's.
    async fn sign_in(
        &self,
        connection: Connection<'_>,
    ) -> Result<(AmazonS3Builder, Option<Profile>)> {
        if self.anonymous {
            return Ok((AmazonS3Builder::new().with_skip_signature(true), None));
        }
        let id = connection.secret(self.access_key_id.as_ref(), &["AWS_ACCESS_KEY_ID"]).await?;
        let secret = self.secret_access_key.as_ref();
        let secret = connection.secret(secret, &["AWS_SECRET_ACCESS_KEY"]).await?;
        // The environment's token belongs to the environment's key.
        let names: &[_] = if self.access_key_id.is_none() { &["AWS_SESSION_TOKEN"] } else { &[] };
        let token = connection.secret(self.session_token.as_ref(), names).await?;
        let missing = match (id, secret) {
            (Some(id), Some(secret)) => return Ok((signing(&id, &secret, token), None)),
            (None, None) if self.ambient_credentials => {
                return Ok((AmazonS3Builder::from_env(), None));
            }
            (None, None) => match Profile::find(connection)? {
                Some(profile) => {
                    let given = connection.secret(self.session_token.as_ref(), &[]).await?;
                    let token = given.or_else(|| profile.token.clone());
                    return Ok((signing(&profile.key_id, &profile.secret, token), Some(profile)));
                }
                None => "there are no credentials for S3",
            },
            (None, Some(_)) => "the access key for S3 has no id",
            (Some(_), None) => "the access key for S3 has no secret",
        };
        Err(Error::config(missing).hint(
            "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or the options \
             `access_key_id` and `secret_access_key`, `ambient_credentials` or `anonymous`",
        ))
    }
}

fn signing(id: &str, secret: &str, token: Option<String>) -> AmazonS3Builder {
    let key = AmazonS3Builder::new().with_access_key_id(id).with_secret_access_key(secret);
    token.into_iter().fold(key, AmazonS3Builder::with_token)
}

#[async_trait]
impl Service for S3 {
    const SCHEMES: &'static [&'static str] = &["s3"];

    async fn connect(&self, connection: Connection<'_>) -> Result<Arc<dyn ObjectStore>> {
        let (builder, profile) = self.sign_in(connection).await?;
        let (its_region, its_endpoint) =
            profile.map(|it| (it.region, it.endpoint)).unwrap_or_default();
        let mut builder = builder
            .with_bucket_name(connection.bucket())
            .with_retry(connection.retry())
            .with_http_connector(connection.http());
        let region = || connection.variable(&["AWS_REGION", "AWS_DEFAULT_REGION"]);
        if let Some(region) = self.region.clone().or_else(region).or(its_region) {
            // It becomes part of a host's name.
            if !region.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it)) {
                return Err(Error::config(format!("`{region}` is not a region"))
                    .hint("a region looks like eu-west-1"));
            }
            builder = builder.with_region(region);
        }
        let endpoint = || connection.variable(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]);
        if let Some(endpoint) = self.endpoint.clone().or_else(endpoint).or(its_endpoint) {
            builder = builder.with_endpoint(connection.endpoint(&endpoint)?);
        }
        Ok(Arc::new(builder.build().map_err(Error::config)?))
    }
}

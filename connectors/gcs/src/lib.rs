//! Reads and writes files on Google Cloud Storage. It has not been run against Google.
//!
//! ```
//! use tablecast_core::Secret;
//! use tablecast_gcs::{Gcs, GcsSource};
//!
//! let account = Gcs::default().key(Secret::file("service-account.json"));
//! let inbox = GcsSource::new("gs://drop/inbox/*.csv", account)?;
//! # Ok::<(), tablecast_core::Error>(())
//! ```

use std::sync::Arc;

use object_store::{
    ObjectStore, StaticCredentialProvider,
    gcp::{GcpCredential, GoogleCloudStorageBuilder},
};
use schemars::JsonSchema;
use serde::Deserialize;
use tablecast_core::{Error, Result, Secret, async_trait};
use tablecast_files::bucket::{BucketDestination, BucketSource, Connection, Service};

/// Reads `gs://BUCKET/PATH`.
pub type GcsSource = BucketSource<Gcs>;

/// Writes to `gs://BUCKET/PATH`.
pub type GcsDestination = BucketDestination<Gcs>;

/// How to reach Google Cloud Storage and sign in.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
#[must_use]
pub struct Gcs {
    /// A service account's key, as JSON. The default is the file that
    /// `GOOGLE_APPLICATION_CREDENTIALS` names.
    pub service_account_key: Option<Secret>,
    /// The URL of the service. The default is Google's.
    pub endpoint: Option<String>,
    /// With no key, use gcloud's default credentials, or the service account of this machine. This
    /// may ask the cloud's metadata service.
    pub ambient_credentials: bool,
    /// Send no credentials, as for a public bucket.
    pub anonymous: bool,
}

impl Gcs {
    /// Signs in with this service account's key.
    pub fn key(mut self, json: impl Into<Secret>) -> Self {
        self.service_account_key = Some(json.into());
        self
    }

    /// Sets the endpoint.
    pub fn endpoint(mut self, url: impl Into<String>) -> Self {
        self.endpoint = Some(url.into());
        self
    }

    async fn sign_in(&self, connection: Connection<'_>) -> Result<GoogleCloudStorageBuilder> {
        let builder = GoogleCloudStorageBuilder::new();
        let file = connection.variable(&["GOOGLE_APPLICATION_CREDENTIALS"]);
        Ok(match (&self.service_account_key, file) {
            _ if self.anonymous => {
                // With no provider at all, some requests would still look for a token.
                let nothing =
                    StaticCredentialProvider::new(GcpCredential { bearer: String::new() });
                builder.with_credentials(Arc::new(nothing)).with_skip_signature(true)
            }
            (Some(key), _) => builder.with_service_account_key(key.reveal().await?),
            (None, Some(file)) => builder.with_application_credentials(file),
            (None, None) if self.ambient_credentials => builder,
            (None, None) => {
                let error = Error::config("there are no credentials for Google Cloud Storage");
                return Err(error.hint(
                    "set GOOGLE_APPLICATION_CREDENTIALS, or the option `service_account_key`, \
                     `ambient_credentials` or `anonymous`",
                ));
            }
        })
    }
}

#[async_trait]
impl Service for Gcs {
    const SCHEMES: &'static [&'static str] = &["gs"];

    async fn connect(&self, connection: Connection<'_>) -> Result<Arc<dyn ObjectStore>> {
        let mut builder = (self.sign_in(connection).await?)
            .with_bucket_name(connection.bucket())
            .with_retry(connection.retry())
            .with_http_connector(connection.http());
        if let Some(endpoint) = &self.endpoint {
            builder = builder.with_base_url(&connection.endpoint(endpoint)?);
        }
        // The library's message may quote the key.
        let store = builder.build().map_err(|_| {
            Error::config("the key for Google Cloud Storage is missing or malformed").hint(
                "give a service account's whole JSON key; federated credentials are not supported",
            )
        })?;
        Ok(Arc::new(store))
    }
}

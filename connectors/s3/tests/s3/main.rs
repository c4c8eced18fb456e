//! The S3 connector, on MinIO and on listeners of the tests' own.

mod any_store;
mod minio;
mod profiles;
mod refusals;
mod server;

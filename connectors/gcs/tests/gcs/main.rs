//! The connector for Google Cloud Storage, on a stand-in of the tests' own and on MinIO.

#[path = "../../../s3/tests/s3/any_store.rs"]
mod any_store;
mod logins;
mod minio;
mod server;

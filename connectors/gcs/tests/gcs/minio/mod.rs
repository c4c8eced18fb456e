//! The tests of every object store on MinIO, since Google's XML API is nearly S3's.

#[allow(clippy::duplicate_mod, reason = "here it takes another `server`")]
#[path = "../../../../s3/tests/s3/any_store.rs"]
mod any_store;
mod server;

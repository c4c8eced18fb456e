//! How to reach MinIO's public bucket. MinIO knows none of Google's tokens.

use std::env;

use tablecast_gcs::Gcs;

pub use crate::server::WRONG_KEY;

fn variable(name: &str) -> String {
    env::var(format!("TABLECAST_TEST_S3_{name}")).expect("run `.ci/servers start minio`")
}

pub fn server() -> Gcs {
    let mut service = Gcs::default().endpoint(variable("ENDPOINT"));
    service.anonymous = true;
    service
}

pub fn locked_out() -> Gcs {
    Gcs::default().endpoint(variable("ENDPOINT")).key(WRONG_KEY)
}

/// A folder that no other test uses.
pub fn folder() -> String {
    format!("gs://{}public/{}/", variable("BUCKET"), uuid::Uuid::new_v4())
}

//! What is particular to S3, on a real server.

use axum::http::Method;
use bytes::Bytes;
use futures::{StreamExt, stream};
use object_store::{
    ClientOptions,
    aws::{AwsAuthorizer, AwsCredential},
    client::{HttpConnector, HttpRequest, HttpRequestBody, ReqwestConnector},
};
use tablecast_core::{Address, Error, ErrorKind, ReadRequest, Source};
use tablecast_files::{FileSource, Format, Storage, bucket::Bucket};
use tablecast_s3::{S3, S3Source};

use crate::server::{folder, locked_out, server, variable};

/// Makes a request of the bucket that object_store has no method for.
async fn request(method: Method, rest: &str) -> Bytes {
    let url = format!("{}/{}{rest}", variable("ENDPOINT"), variable("BUCKET"));
    let mut request = HttpRequest::new(HttpRequestBody::empty());
    *request.method_mut() = method;
    request.headers_mut().insert("content-length", 0.into());
    *request.uri_mut() = url.parse().unwrap();
    let (key_id, secret_key) = (variable("ACCESS_KEY_ID"), variable("SECRET_ACCESS_KEY"));
    let credential = AwsCredential { key_id, secret_key, token: None };
    AwsAuthorizer::new(&credential, "s3", "us-east-1").authorize(&mut request, None);
    let client = ReqwestConnector::default().connect(&ClientOptions::new().with_allow_http(true));
    let answer = client.unwrap().execute(request).await.unwrap();
    assert!(answer.status().is_success(), "{}", answer.status());
    answer.into_body().bytes().await.unwrap()
}

/// How many uploads to this path are neither completed nor aborted.
async fn open_uploads(path: String) -> usize {
    let answer = request(Method::GET, &format!("?uploads=&prefix={path}")).await;
    str::from_utf8(&answer).unwrap().matches("<UploadId>").count()
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn a_failed_upload_leaves_no_parts() {
    let (bucket, path) = Bucket::split(&Address::new(folder() + "big"), server()).unwrap();
    let failure = stream::once(open_uploads(path.clone()))
        .map(|open| Err(Error::data(format!("failed with {open} open"))));
    let contents = stream::iter([Ok(Bytes::from(vec![0; 17 << 20]))]).chain(failure);
    let error = bucket.write(&path.as_str().into(), contents.boxed()).await.unwrap_err();
    assert_eq!((error.message(), open_uploads(path).await), ("failed with 1 open", 0));
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn a_wrong_key_and_a_missing_bucket_are_told_apart() {
    for (url, service, cause) in [
        (folder() + "a.csv", locked_out(), "403"),
        ("s3://no-such-bucket/a.csv".into(), server(), "doesn't exist"),
        (folder() + "a.csv", server(), "there is no file"),
    ] {
        let source = S3Source::new(url, service).unwrap();
        let error = source.read(ReadRequest::default()).await.err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert!(error.message().contains(cause), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn the_usual_variables_sign_in() {
    let [endpoint, id, secret] = ["ENDPOINT", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY"].map(variable);
    for (secret, cause) in [(&*secret, "no file matches"), ("wrong", "403")] {
        let (bucket, path) = Bucket::split(&Address::new(folder()), S3::default()).unwrap();
        let bucket = bucket.with_variables([
            ("AWS_ENDPOINT_URL", &*endpoint),
            ("AWS_ACCESS_KEY_ID", &id),
            ("AWS_SECRET_ACCESS_KEY", secret),
        ]);
        let source = FileSource::new(bucket, path + "*.csv");
        let error = source.read(ReadRequest::default()).await.err().unwrap();
        assert!(error.message().contains(cause), "{error}");
    }
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn the_markers_of_folders_are_no_files() {
    let url = folder();
    let (bucket, root) = Bucket::split(&Address::new(&url), server()).unwrap();
    for marker in ["inbox/", "inbox/empty/", "inbox/spark.csv/", "inbox/hadoop_%24folder%24"] {
        request(Method::PUT, &format!("/{root}{marker}")).await;
    }
    let files =
        [("inbox/a.csv", "n\n1\n"), ("inbox/b.csv", ""), ("inbox/spark.csv/0.csv", "n\n2\n")];
    for (name, contents) in files {
        let contents = stream::iter([Ok(Bytes::from(contents))]).boxed();
        bucket.write(&format!("{root}{name}").into(), contents).await.unwrap();
    }
    for (path, count) in [("inbox/", 3), ("inbox", 3), ("inbox/*", 2), ("**", 3), ("**/*.csv", 3)] {
        for format in [None, Some(Format::Csv)] {
            let mut source = S3Source::new(format!("{url}{path}"), server()).unwrap();
            source.options_mut().format = format;
            let request = ReadRequest::default();
            let parts = source.read(request.clone()).await.unwrap().remove(0).into_parts().0;
            assert_eq!((parts.len(), request.notices().all()), (count, vec![]), "{path}");
        }
    }
}

//! Signing in with a profile of `~/.aws`.

use std::{fs, future::IntoFuture};

use axum::{Router, http::HeaderMap, http::StatusCode};
use object_store::ObjectStore;
use tablecast_core::{Address, ErrorKind, ReadRequest, Result, Source};
use tablecast_files::{FileSource, Storage, bucket::Bucket};
use tablecast_s3::S3;
use tempfile::TempDir;
use tokio::{net::TcpListener, sync::mpsc};

use crate::server::{folder, variable};

const CREDENTIALS: &str = "
[default]
aws_access_key_id = plain
aws_secret_access_key = hunter2
# A comment.
[Work]
AWS_ACCESS_KEY_ID=work
aws_secret_access_key=hunter2
aws_session_token=a#b;c==
[role]
aws_access_key_id = base
aws_secret_access_key = hunter2
[half]
aws_access_key_id = half
[indented]
aws_access_key_id = id
aws_secret_access_key = hunter2
region = eu-west-1
  aws_session_token = hunter2
";

const CONFIG: &str = r#"
[default]
region = eu-west-1
[profile Work]
aws_access_key_id = older
aws_secret_access_key = hunter2
region = eu-north-1
s3 =
  region = nested
[profile "in config"]
aws_access_key_id = config
aws_secret_access_key = hunter2
[profile role]
role_arn = arn:aws:iam::1:role/reader
[profile sso]
sso_session = firm
[profile program]
credential_process = vault --token hunter2
[profile half]
aws_secret_access_key = hunter2
[profile keyless]
region = eu-west-1
"#;

fn home(credentials: &str, config: &str) -> TempDir {
    let home = tempfile::tempdir().unwrap();
    fs::create_dir(home.path().join(".aws")).unwrap();
    fs::write(home.path().join(".aws/credentials"), credentials).unwrap();
    fs::write(home.path().join(".aws/config"), config).unwrap();
    home
}

fn bucket(url: &str, home: &TempDir, variables: &[(&str, &str)]) -> Bucket<S3> {
    let (bucket, _) = Bucket::split(&Address::new(url), S3::default()).unwrap();
    bucket
        .with_variables(variables.iter().copied().chain([("HOME", home.path().to_str().unwrap())]))
}

/// The key's id, the region and any token that a request is signed with.
async fn signature(home: &TempDir, variables: &[(&str, &str)]) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let (sender, mut requests) = mpsc::unbounded_channel();
    let handle = move |headers: HeaderMap| {
        sender.send(headers).unwrap();
        std::future::ready(StatusCode::FORBIDDEN)
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(handle)).into_future());
    let variables = [variables, &[("AWS_ENDPOINT_URL", &endpoint)]].concat();
    let store = bucket("s3://b", home, &variables).store().await?;
    store.list_with_delimiter(None).await.unwrap_err();
    let headers = requests.recv().await.unwrap();
    let text = |name| headers.get(name).map_or("", |it| it.to_str().unwrap());
    let scope: Vec<_> = text("authorization").split(['=', '/']).collect();
    Ok(format!("{} {} {}", scope[1], scope[3], text("x-amz-security-token")).trim().to_owned())
}

#[tokio::test]
async fn a_profile_gives_its_key_and_region_unless_the_environment_has_a_key() {
    let home = home(CREDENTIALS, CONFIG);
    fs::write(home.path().join("keys"), CREDENTIALS.replace("plain", "moved")).unwrap();
    fs::write(home.path().join("settings"), "[profile default]\nregion = sa-east-1").unwrap();
    let (work, keys) = (("AWS_PROFILE", "Work"), home.path().join("keys"));
    let moved = [
        ("AWS_SHARED_CREDENTIALS_FILE", keys.to_str().unwrap()),
        ("AWS_CONFIG_FILE", "~/settings"),
    ];
    for (variables, expected) in [
        (&[][..], "plain eu-west-1"),
        (&[("AWS_SESSION_TOKEN", "stray")], "plain eu-west-1"),
        (&[("AWS_REGION", "us-west-2")], "plain us-west-2"),
        (&[work], "work eu-north-1 a#b;c=="),
        (&[("AWS_PROFILE", "in config")], "config us-east-1"),
        (&moved, "moved sa-east-1"),
        (&[work, ("AWS_ACCESS_KEY_ID", "env"), ("AWS_SECRET_ACCESS_KEY", "s")], "env us-east-1"),
    ] {
        assert_eq!(signature(&home, variables).await.unwrap(), expected, "{variables:?}");
    }
}

#[tokio::test]
async fn a_profile_that_cant_sign_in_is_refused_without_its_secrets() {
    let (whole, broken) = (home(CREDENTIALS, CONFIG), home("\n[hunter2", ""));
    for (home, profile, cause) in [
        (&whole, "work", "`work` doesn't exist"),
        (&whole, "keyless", "`keyless` has no access key"),
        (&whole, "role", "signs in by `role_arn`"),
        (&whole, "sso", "signs in by `sso_session`"),
        (&whole, "program", "signs in by `credential_process`"),
        (&whole, "half", "has no `aws_secret_access_key`"),
        (&whole, "indented", "`region` holds a line break"),
        (&broken, "default", "can't be read: line 2"),
    ] {
        let error = signature(home, &[("AWS_PROFILE", profile)]).await.unwrap_err();
        assert!(error.message().contains(cause) && error.advice().is_some(), "{error:?}");
        assert!(error.kind() == ErrorKind::Config && !format!("{error:?}").contains("hunter2"));
    }
}

#[tokio::test]
async fn a_profile_gives_its_endpoint() {
    // A malformed one shows which is taken, and lets no request leave.
    let (good, bad) = ("endpoint_url = http://127.0.0.1:1", "endpoint_url = nowhere");
    for config in [
        format!("[default]\n{bad}"),
        format!("[default]\n{good}\ns3 =\n  {bad}"),
        format!("[default]\n{good}\nservices = own\n[services own]\ns3 =\n  {bad}"),
    ] {
        let home = home(CREDENTIALS, &config);
        let error = bucket("s3://b", &home, &[]).store().await.unwrap_err();
        assert!(error.message().starts_with("the endpoint is not a URL"), "{error}");
        assert_eq!(signature(&home, &[]).await.unwrap(), "plain us-east-1");
    }
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn a_profile_signs_in() {
    let [endpoint, id, secret] = ["ENDPOINT", "ACCESS_KEY_ID", "SECRET_ACCESS_KEY"].map(variable);
    for (secret, cause) in [(&*secret, "no file matches"), ("wrong", "403")] {
        let home =
            home(&format!("[p]\naws_access_key_id={id}\naws_secret_access_key={secret}"), "");
        let variables = [("AWS_PROFILE", "p"), ("AWS_ENDPOINT_URL", &endpoint)];
        let source = FileSource::new(bucket(&folder(), &home, &variables), "nothing/*.csv");
        let error = source.read(ReadRequest::default()).await.err().unwrap();
        assert!(error.message().contains(cause), "{error}");
    }
}

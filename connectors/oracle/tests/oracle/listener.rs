//! Failures to connect, against a listener of the test's own that gives one answer.

use tablecast_core::{Error, ErrorKind, ReadRequest, Source};
use tablecast_oracle::OracleSource;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

const PASSWORD: &str = "s3cr@t/100%";

const ACCEPT: u8 = 2;
const REFUSE: u8 = 4;

fn packet(kind: u8, body: &[u8]) -> Vec<u8> {
    let length = u16::try_from(8 + body.len()).unwrap().to_be_bytes();
    [&length[..], &[0, 0, kind, 0, 0, 0], body].concat()
}

fn refusal(number: u32) -> Vec<u8> {
    let reason = format!("(DESCRIPTION=(ERR={number}))");
    let length = u16::try_from(reason.len()).unwrap().to_be_bytes();
    packet(REFUSE, &[&[0, 0], &length[..], reason.as_bytes()].concat())
}

async fn failure(answer: Vec<u8>, parameters: &str) -> Error {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await?;
        stream.read_u8().await?;
        stream.write_all(&answer).await?;
        stream.read_to_end(&mut Vec::new()).await
    });
    let source = OracleSource::new(format!("oracle://me:{PASSWORD}@{address}/shop?{parameters}"));
    let error = source.read(ReadRequest::default()).await.map(drop).unwrap_err();
    assert!(error.message().starts_with(&format!("can't connect to {address}/shop: ")), "{error}");
    assert!(!format!("{error:?}").contains("s3cr"));
    error
}

#[tokio::test]
async fn an_unknown_service_is_the_urls_fault() {
    let error = failure(refusal(12514), "").await;
    assert_eq!(error.kind(), ErrorKind::Config);
    assert!(error.message().contains(r#"service "shop" is not registered"#), "{error}");
}

#[tokio::test]
async fn a_busy_listener_is_tried_again() {
    assert_eq!(failure(refusal(12516), "").await.kind(), ErrorKind::Transient);
}

#[tokio::test]
async fn the_drivers_panic_at_native_encryption_is_explained() {
    let (version, demands_encryption) = (319_u16.to_be_bytes(), [0x10]);
    let accept = [&version[..], &[0; 12], &demands_encryption, &[0; 22]].concat();
    let error = failure(packet(ACCEPT, &accept), "").await;
    assert_eq!(error.kind(), ErrorKind::Config);
    assert!(error.message().contains("native network encryption"), "{error}");
}

#[tokio::test]
async fn a_silent_listener_is_given_up() {
    let error = failure(Vec::new(), "connect_timeout=1").await;
    assert!(error.message().ends_with("didn't answer in time"), "{error}");
}

#[tokio::test]
async fn tls_to_a_plain_port_fails_with_no_panic() {
    let error = failure(refusal(12514), "protocol=tcps").await;
    assert!(error.advice().unwrap().contains("protocol in the URL"), "{error:?}");
}

#[tokio::test]
async fn another_panic_is_not_blamed_on_encryption() {
    let error = failure(packet(REFUSE, b"\0\0\0\x07(ERR=x)"), "").await;
    assert!(error.message().ends_with("can't read the server's answer"), "{error}");
}

//! Signing in, and failing to.

use tablecast_core::{ErrorKind, Source};
use tablecast_postgres::PostgresSource;
use tablecast_sql::Login;

use crate::{postgres::Scratch, reading::read_all, scratch::server};

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_password_works_raw_encoded_or_apart_and_is_never_shown() {
    let user = format!("user_{}", uuid::Uuid::new_v4().simple());
    let database = Scratch::new(&format!("create user {user} password 'p@s/s%w'")).await;
    let place = Login::parse(&database.url()).unwrap().description();
    let source = |who: &str| {
        PostgresSource::new(format!("postgresql+psycopg2://{who}{place}"))
            .query("me", "select current_user")
    };
    for source in [
        source(&format!("{user}:p@s/s%w@")),
        source(&format!("{user}:p%40s%2Fs%25w@")),
        source("").user(user.as_str()).password("p@s/s%w"),
    ] {
        assert_eq!(read_all(&source).await.unwrap()["me"].rows, [user.as_str()]);
        assert_eq!(source.fingerprint("me").await.unwrap(), place);
    }
    let wrong = source(&format!("{user}:hunter2@"));
    let error = read_all(&wrong).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert_eq!(error.advice(), Some("check the user and the password"));
    assert!(!format!("{error:?} {wrong:?}").contains("hunter2"));
    database.execute(&format!("drop user {user}")).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn tls_follows_sslmode() {
    let database = Scratch::new("").await;
    let encrypted = async |parameters: &str| {
        let source = PostgresSource::new(format!("{}?{parameters}", database.url()))
            .query("tls", "select ssl from pg_stat_ssl where pid = pg_backend_pid()");
        read_all(&source).await.map(|tables| tables["tls"].rows == ["true"])
    };
    let root = std::env::var("TABLECAST_TEST_POSTGRES_CA").expect("`.ci/servers` exports it");
    assert!(!encrypted("sslmode=disable").await.unwrap());
    assert!(encrypted("sslmode=require").await.unwrap());
    assert!(encrypted(&format!("sslmode=verify-full&sslrootcert={root}")).await.unwrap());
    assert!(encrypted("sslmode=require&channel_binding=prefer").await.unwrap());
    let stranger = format!("sslmode=verify-ca&sslrootcert={}", server("mysql", "CA"));
    for refused in [
        "sslmode=verify-full",
        "sslmode=verify-ca",
        "sslmode=yes",
        "ssl_mode=require",
        "sslrootcert=system",
        "channel_binding=require",
        &stranger,
    ] {
        assert_eq!(encrypted(refused).await.unwrap_err().kind(), ErrorKind::Config, "{refused}");
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn the_server_probes_a_quiet_connection() {
    let database = Scratch::new("").await;
    // The server reads this from the socket.
    let source = PostgresSource::new(database.url())
        .query("idle", "select current_setting('tcp_keepalives_idle')");
    assert_eq!(read_all(&source).await.unwrap()["idle"].rows, ["60"]);
}

//! Signing in, TLS, and losing the connection.

use futures::{StreamExt, TryStreamExt};
use tablecast_sql::Login;

use crate::prelude::*;

async fn a_password_works_raw_encoded_or_apart_with_or_without_tls<P: Product>() {
    let method = match P::KIND {
        Kind::MySql => "with caching_sha2_password by",
        _ => "by",
    };
    let database = Scratch::<P>::new("").await;
    let (name, user) = (&database.name, &database.name[..30]);
    database
        .execute(&format!(
            "create user {user} identified {method} 'p@s/s%w'; grant select on {name}.* to {user}"
        ))
        .await;
    let place = Login::parse(&database.url()).unwrap().description();
    let source = |who: &str, tls: &str| {
        SqlSource::<P::Reader>::new(format!("mysql+pymysql://{who}{place}?ssl-mode={tls}"))
            .query("me", "select current_user() as me")
    };
    // The first sign-in finds MySQL's cache cold, and so has to send the password under RSA.
    for source in [
        source(&format!("{user}:p@s/s%w@"), "disabled"),
        source(&format!("{user}:p%40s%2Fs%25w@"), "required"),
        source("", "preferred").user(user).password("p@s/s%w"),
    ] {
        assert_eq!(read_all(&source).await.unwrap()["me"].rows, [format!("{user}@%")]);
    }
    let error = read_all(&source(&format!("{user}:hunter2@"), "required")).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert_eq!(error.advice(), Some("check the user and the password"));
    database.execute(&format!("drop user {user}")).await;
}

async fn tls_follows_ssl_mode<P: Product>() {
    let database = Scratch::<P>::new("").await;
    let status = if P::KIND == Kind::MySql { "performance_schema" } else { "information_schema" };
    let cipher = format!(
        "select variable_value from {status}.session_status where variable_name = 'Ssl_cipher'"
    );
    let encrypted = async |parameters: &str| {
        let source = SqlSource::<P::Reader>::new(format!("{}?{parameters}", database.url()));
        read_all(&source.query("tls", &cipher)).await.map(|tables| tables["tls"].rows != [""])
    };
    let root = P::KIND.server("CA");
    assert!(!encrypted("ssl-mode=disabled").await.unwrap());
    for accepted in ["", "ssl-mode=REQUIRED", &format!("ssl-mode=verify_identity&ssl-ca={root}")] {
        assert!(encrypted(accepted).await.unwrap(), "{accepted}");
    }
    let stranger = format!("ssl-ca={}", Kind::Postgres.server("CA"));
    for refused in ["ssl-mode=verify_ca", &stranger, "ssl-ca=/no/such", "ssl-mode=yes", "tls=1"] {
        assert_eq!(encrypted(refused).await.unwrap_err().kind(), ErrorKind::Config, "{refused}");
    }
}

async fn a_connection_lost_halfway_is_an_error<P: Product>() {
    let rows = (0..60).map(|n| format!("({n})")).join(",");
    let database =
        Scratch::<P>::new(&format!("create table t (n int); insert into t values {rows}")).await;
    let source = database.source().query("wide", "select repeat('x', 1000000) v from t");
    let read = source.read(ReadRequest::default()).await.unwrap().remove(0);
    let mut pieces = read.into_parts().0.remove(0).into_pieces();
    pieces.next().await.unwrap().unwrap();
    let ours = format!("|{}|Execute|", database.rows("select database()").await[0]);
    let all = database.rows("show processlist").await;
    let (id, _) = all.iter().find(|it| it.contains(&ours)).unwrap().split_once('|').unwrap();
    database.execute(&format!("kill {id}")).await;
    let error = pieces.try_for_each(async |_| Ok(())).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Transient, "{error}");
}

on_mysql_and_mariadb!(
    a_password_works_raw_encoded_or_apart_with_or_without_tls,
    tls_follows_ssl_mode,
    a_connection_lost_halfway_is_an_error,
);

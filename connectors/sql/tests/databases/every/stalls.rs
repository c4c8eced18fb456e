//! A proxy that keeps its sockets open, and passes nothing.

use tablecast_sql::Login;
use tokio::{
    io::{self, AsyncReadExt},
    net::{TcpListener, TcpStream},
};

use crate::prelude::*;

/// A URL of the database through a proxy, each of whose connections carries `bytes` either way.
async fn stalling<P: Product>(database: &Scratch<P>, bytes: u64) -> String {
    let port = Login::parse(&database.url()).unwrap().port().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let own_port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            tokio::spawn(async move {
                let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
                let (from_client, mut to_client) = client.split();
                let (from_server, mut to_server) = server.split();
                let (mut up, mut down) = (from_client.take(bytes), from_server.take(bytes));
                let _ = tokio::join!(
                    io::copy(&mut up, &mut to_server),
                    io::copy(&mut down, &mut to_client)
                );
                std::future::pending::<()>().await;
            });
        }
    });
    database.url().replace(&format!(":{port}/"), &format!(":{own_port}/")) + "?stall_timeout=2"
}

async fn a_stalled_read_or_delivery_ends_in_a_transient_error<P: Product>() {
    let database = Scratch::<P>::new("").await;
    let url = stalling(&database, 200_000).await;
    let source =
        SqlSource::<P::Reader>::new(url.as_str()).query("q", "select repeat('x', 900000) v");
    let delivery = Delivery::new(Mode::Mirror, [table("t", "v text", &[&"x".repeat(900_000)])]);
    let destination = SqlDestination::<P>::new(url);
    let (read, delivered) = tokio::join!(read_all(&source), destination.deliver(delivery));
    for error in [read.unwrap_err(), delivered.unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::Transient, "{error}");
        assert_says(&error, "has passed nothing for 2s");
    }
}

async fn a_query_that_is_only_slow_goes_on<P: Product>() {
    let database = Scratch::<P>::new("").await;
    let slow = P::KIND.pick(["0 v from pg_sleep(5)", "sleep(5) v", "sleep(5) v", ""]);
    let source = SqlSource::<P::Reader>::new(database.url() + "?stall_timeout=2");
    let tables = read_all(&source.query("q", format!("select {slow}"))).await.unwrap();
    assert_eq!(tables["q"].rows, ["0"]);
}

on!([
    #[ignore = "needs Postgres"] postgres: Postgres,
    #[ignore = "needs MySQL"] mysql: MySql,
    #[ignore = "needs MariaDB"] mariadb: MariaDb
]: a_stalled_read_or_delivery_ends_in_a_transient_error, a_query_that_is_only_slow_goes_on);

//! A server that is down, or that never answers.

use tablecast_mysql::MySqlSource;
use tablecast_postgres::PostgresSource;
use tokio::net::{TcpListener, TcpSocket};

use crate::prelude::*;

#[tokio::test]
async fn a_server_that_is_down_or_silent_is_worth_another_try() {
    let down = TcpSocket::new_v4().unwrap();
    down.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    for address in [down.local_addr().unwrap(), silent.local_addr().unwrap()] {
        let url = |scheme| format!("{scheme}://me:hunter2@{address}/shop?connect_timeout=1");
        let (postgres, mysql) =
            (PostgresSource::new(url("postgres")), MySqlSource::new(url("mysql")));
        let (postgres, mysql) = tokio::join!(read_all(&postgres), read_all(&mysql));
        for (error, to) in [(postgres.unwrap_err(), "to Postgres at"), (mysql.unwrap_err(), "to")] {
            assert_eq!(error.kind(), ErrorKind::Transient);
            assert_says(&error, &format!("can't connect {to} {address}/shop"));
        }
    }
}

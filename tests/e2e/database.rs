//! A fresh database for a test, reached without any of Tablecast's own code.

use mysql_async::prelude::Queryable;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection, Row, SqliteConnection};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use crate::sandbox::server;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Product {
    Postgres,
    MySql,
    MariaDb,
    Sqlite,
}

/// An empty database, which is dropped with this value.
pub struct Database {
    product: Product,
    name: String,
    folder: TempDir,
    runtime: Runtime,
}

impl Database {
    pub fn new(product: Product) -> Self {
        let database = Self {
            product,
            name: format!("test_{}", uuid::Uuid::new_v4().simple()),
            folder: TempDir::new().unwrap(),
            runtime: Builder::new_current_thread().enable_all().build().unwrap(),
        };
        database.administer(&format!("create database {}", database.name));
        database
    }

    /// A Postgres database in which `setup` has run.
    pub fn postgres(setup: &str) -> Self {
        let database = Self::new(Product::Postgres);
        database.execute(setup);
        database
    }

    /// Its URL, with the password.
    pub fn url(&self) -> String {
        match self.server_url() {
            Some(url) => self.url_at(&url),
            None => format!("sqlite://{}", self.folder.path().join("test.db").display()),
        }
    }

    /// Its URL by way of a server's or a pooler's.
    pub fn url_at(&self, server: &str) -> String {
        format!("{}/{}", server.rsplit_once('/').unwrap().0, self.name)
    }

    /// Runs statements.
    #[track_caller]
    pub fn execute(&self, sql: &str) {
        self.rows(sql);
    }

    /// The rows of a query in the database's own text, with `|` between values and `∅` for NULL.
    /// Names may be in double quotes in every product.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        let rows = self.runtime.block_on(fetch(self.product, &self.url(), sql)).unwrap();
        let line = |row: Cells| {
            row.into_iter().map(|cell| cell.unwrap_or("∅".into())).collect::<Vec<_>>().join("|")
        };
        rows.into_iter().map(line).collect()
    }

    /// The only row of a query.
    #[track_caller]
    pub fn row(&self, sql: &str) -> String {
        let [row] = self.rows(sql).try_into().unwrap();
        row
    }

    /// A hash of every value of a Postgres table, in the server's own text.
    pub fn digest(&self, table: &str) -> String {
        let all = "string_agg(t::text, e'\\n' order by t::text collate \"C\")";
        self.row(&format!("select count(*), md5({all}) from {table} t"))
    }

    fn server_url(&self) -> Option<String> {
        match self.product {
            Product::Postgres => Some(server("POSTGRES_URL")),
            Product::MySql => Some(server("MYSQL_URL")),
            Product::MariaDb => Some(server("MARIADB_URL")),
            Product::Sqlite => None,
        }
    }

    fn administer(&self, sql: &str) {
        if let Some(url) = self.server_url() {
            let done = self.runtime.block_on(fetch(self.product, &url, sql));
            assert!(done.is_ok() || std::thread::panicking(), "{sql}: {done:?}");
        }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let force = if self.product == Product::Postgres { "with (force)" } else { "" };
        self.administer(&format!("drop database {} {force}", self.name));
    }
}

type Cells = Vec<Option<String>>;

async fn fetch(
    product: Product,
    url: &str,
    sql: &str,
) -> Result<Vec<Cells>, Box<dyn std::error::Error>> {
    let raw = || sqlx::raw_sql(AssertSqlSafe(sql));
    Ok(match product {
        Product::Postgres => {
            PgConnection::connect(url).await?.fetch_all(raw()).await?.iter().map(cells).collect()
        }
        Product::Sqlite => {
            let mut connection = SqliteConnection::connect(&format!("{url}?mode=rwc")).await?;
            let rows = connection.fetch_all(raw()).await?.iter().map(cells).collect();
            connection.close().await?;
            rows
        }
        Product::MySql | Product::MariaDb => {
            let url = url.replacen("mariadb", "mysql", 1) + "?prefer_socket=false";
            let mut connection = mysql_async::Conn::from_url(url).await?;
            connection.query_drop("set sql_mode = concat(@@sql_mode, ',ANSI_QUOTES')").await?;
            let (mut results, mut rows) = (connection.query_iter(sql).await?, Vec::new());
            while !results.is_empty() {
                let text =
                    |row: mysql_async::Row| row.unwrap().into_iter().map(mysql_async::from_value);
                rows.extend(results.map(|row| text(row).collect()).await?);
            }
            connection.disconnect().await?;
            rows
        }
    })
}

fn cells<R: Row>(row: &R) -> Cells
where
    usize: sqlx::ColumnIndex<R>,
    for<'r> Option<String>: sqlx::Decode<'r, R::Database>,
{
    (0..row.len()).map(|index| row.get_unchecked(index)).collect()
}

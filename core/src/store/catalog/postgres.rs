//! What is particular to a catalog in Postgres.

use std::{io, time::Duration};

use chrono::DateTime;
use itertools::Itertools;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection as _, Either, Executor, PgConnection, PgPool,
    Postgres, Row, SqlSafeStr, SqlStr, Statement, Transaction, TypeInfo, ValueRef,
    error::BoxDynError,
    pool::PoolConnection,
    postgres::{PgArguments, PgConnectOptions, PgPoolOptions, PgRow},
    query::Query,
};
use uuid::Uuid;

use super::{
    Access, Connection, PATIENCE, lake::TIME_FORMAT, statement::IN_THE_CATALOG, value::Value,
};
use crate::{
    Address, Error, Result,
    postgres::{Server, Tls},
};

pub(super) const TABLES: &str =
    "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()";

/// The URL's parameters, besides those of TLS.
const PARAMETERS: [&str; 2] = ["application_name", "options"];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A connection that has been idle this long is tested, as the server may have restarted.
const STALE: Duration = Duration::from_millis(500);

/// Postgres counts its microseconds from the year 2000.
const EPOCH: i64 = 946_684_800_000_000;

/// Signs in once, because a pool would keep trying a server that isn't there.
pub(super) async fn reach(url: &Address) -> Result<Server> {
    let server = server(url)?;
    let connected = tokio::time::timeout(CONNECT_TIMEOUT, server.options.connect()).await;
    let connection =
        connected.unwrap_or_else(|_| Err(io::Error::from(io::ErrorKind::TimedOut).into()));
    let unreachable =
        |error| failure(error).hint("check the catalog's URL, and that the server runs");
    connection.map_err(unreachable)?.close().await.map_err(failure)?;
    Ok(server)
}

/// No message quotes the URL, since what is wrong with it may be its password.
fn server(url: &Address) -> Result<Server> {
    let known = || Tls::PARAMETERS.into_iter().chain(PARAMETERS);
    let malformed = || {
        Error::config(
            "the catalog's URL is not of the form `postgres://USER:PASSWORD@HOST/DATABASE`",
        )
        .hint(format!(
            "percent-encode the password, and give no parameter but {}",
            known().join(", ")
        ))
    };
    let (_, rest) = url.expose().split_once("://").ok_or_else(malformed)?;
    let after_host = rest.find(['/', '?', '#']).map_or("", |at| &rest[at..]);
    let query = after_host.split_once('?').unwrap_or_default().1;
    let keys = || query.split_terminator('&').map(|it| it.split_once('=').unwrap_or_default().0);
    if after_host.contains(['@', '#']) || !keys().all(|key| known().contains(&key)) {
        return Err(malformed());
    }
    let mut options: PgConnectOptions = url.expose().parse().map_err(|_| malformed())?;
    if options.get_application_name().is_none() {
        options = options.application_name("tablecast");
    }
    let mut tls = Tls::default();
    for (key, value) in url::form_urlencoded::parse(query.as_bytes()) {
        if Tls::PARAMETERS.contains(&&*key) {
            tls.set(&key, &value)?;
        }
    }
    Server::new(options.disable_statement_logging(), tls)
}

fn pool(server: &Server, size: u32) -> PgPool {
    PgPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(PATIENCE)
        .idle_timeout(None)
        .max_lifetime(None)
        .test_before_acquire(false)
        .before_acquire(|connection, seen| {
            Box::pin(async move { Ok(seen.idle_for < STALE || connection.ping().await.is_ok()) })
        })
        .connect_lazy_with(server.options.clone())
}

pub(super) struct Pools {
    readers: PgPool,
    /// One connection, so that this process's writers queue in order.
    writer: PgPool,
    begin_writing: SqlStr,
    _server: Box<Server>,
}

impl Pools {
    /// Writers take turns, as in SQLite. The server ends the turn of one that is silent for `silence`.
    pub fn new(server: &Server, silence: Duration) -> Self {
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED;
             SET LOCAL idle_in_transaction_session_timeout = {};
             SELECT pg_advisory_xact_lock(hashtext('tablecast catalog'), hashtext(current_schema()))",
            silence.as_millis()
        );
        let begin_writing = AssertSqlSafe(begin).into_sql_str();
        let (readers, writer) = (pool(server, 4), pool(server, 1));
        Self { readers, writer, begin_writing, _server: server.clone().into() }
    }

    pub async fn link(&self, access: Access) -> Result<Link> {
        const BEGIN_READING: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
        let link = match access {
            Access::Statements => self.readers.acquire().await.map(Link::Plain),
            Access::Reading => self.readers.begin_with(BEGIN_READING).await.map(Link::Within),
            Access::Writing => {
                self.writer.begin_with(self.begin_writing.clone()).await.map(Link::Within)
            }
        };
        link.map_err(failure)
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.writer.close().await;
    }
}

/// One connection that no other work can keep busy. Its users take turns.
pub(in crate::store) struct Line {
    pool: PgPool,
    _server: Server,
}

impl Line {
    pub(super) fn new(server: &Server) -> Self {
        Self { pool: pool(server, 1), _server: server.clone() }
    }

    pub async fn take(&self) -> Result<Connection> {
        Ok(Connection::Postgres(
            Link::Plain(Box::pin(self.pool.acquire()).await.map_err(failure)?).into(),
        ))
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}

/// A connection in use.
pub(in crate::store) enum Link {
    Plain(PoolConnection<Postgres>),
    Within(Transaction<'static, Postgres>),
}

impl Link {
    pub(super) async fn run(&mut self, text: SqlStr, values: Vec<Value>) -> Result<u64> {
        let query = query(self.connection(), text, values).await.map_err(failure)?;
        Ok(query.execute(self.connection()).await.map_err(failure)?.rows_affected())
    }

    pub(super) async fn fetch(
        &mut self,
        text: SqlStr,
        values: Vec<Value>,
    ) -> Result<Vec<Vec<Value>>> {
        let query = query(self.connection(), text, values).await.map_err(failure)?;
        let rows = query.fetch_all(self.connection()).await.map_err(failure)?;
        let values = |row: &PgRow| (0..row.len()).map(|column| decode(row, column)).collect();
        rows.iter()
            .map(values)
            .collect::<Result<_, _>>()
            .map_err(|it| failure(sqlx::Error::Decode(it)))
    }

    pub(super) async fn script(&mut self, text: String) -> Result<()> {
        let script = sqlx::raw_sql(AssertSqlSafe(text));
        self.connection().execute(script).await.map(drop).map_err(failure)
    }

    pub(super) async fn commit(self) -> Result<()> {
        match self {
            Self::Plain(_) => Ok(()),
            Self::Within(transaction) => transaction.commit().await.map_err(failure),
        }
    }

    fn connection(&mut self) -> &mut PgConnection {
        match self {
            Self::Plain(connection) => connection,
            Self::Within(transaction) => transaction,
        }
    }
}

fn failure(error: sqlx::Error) -> Error {
    // Connections, deadlocks, resources, shutdowns, a silent writer, and a lease that just ended.
    const PASSING: [&str; 7] = ["08", "40", "53", "57", "58", "25P03", "23503"];
    let passes = match &error {
        sqlx::Error::PoolTimedOut => true,
        // A certificate that isn't trusted, or isn't there, comes as an I/O error too.
        sqlx::Error::Io(cause) => {
            !matches!(cause.kind(), io::ErrorKind::InvalidData | io::ErrorKind::NotFound)
        }
        sqlx::Error::Database(refusal) => {
            refusal.code().is_some_and(|code| PASSING.iter().any(|class| code.starts_with(class)))
        }
        _ => false,
    };
    let text =
        error.as_database_error().map_or_else(|| error.to_string(), |it| it.message().into());
    let error = if passes { Error::transient(text) } else { Error::config(text) };
    error.context(IN_THE_CATALOG)
}

/// Lets the server say what type each value must have, and sends it in that type's binary form.
/// The connection keeps the prepared statement, so only the first use costs a round trip.
async fn query(
    connection: &mut PgConnection,
    text: SqlStr,
    values: Vec<Value>,
) -> sqlx::Result<Query<'static, Postgres, PgArguments>> {
    let statement = connection.prepare(text.clone()).await?;
    let types = statement.parameters().and_then(Either::left).unwrap_or_default();
    values.into_iter().zip(types).try_fold(sqlx::query(text), |query, (value, ty)| {
        Ok(query.bind(encode(value, ty.name()).map_err(sqlx::Error::Encode)?))
    })
}

fn encode(value: Value, ty: &str) -> Result<Option<Vec<u8>>, BoxDynError> {
    Ok(Some(match (value, ty) {
        (Value::Null, _) => return Ok(None),
        (Value::Integer(integer), "INT8") => integer.to_be_bytes().into(),
        (Value::Integer(integer), "BOOL") => vec![u8::from(integer != 0)],
        (Value::Text(text), "TEXT" | "VARCHAR") => text.into(),
        (Value::Text(text), "UUID") => Uuid::try_parse(&text)?.into(),
        (Value::Text(text), "TIMESTAMPTZ") => {
            let time = chrono::NaiveDateTime::parse_from_str(&text, TIME_FORMAT)?.and_utc();
            (time.timestamp_micros() - EPOCH).to_be_bytes().into()
        }
        (Value::Bytes(bytes), "BYTEA") => bytes,
        _ => return Err(format!("a value doesn't fit the type {ty}").into()),
    }))
}

fn decode(row: &PgRow, column: usize) -> Result<Value, BoxDynError> {
    let raw = row.try_get_raw(column)?;
    Ok(match raw.type_info().name() {
        _ if raw.is_null() => Value::Null,
        "INT8" => Value::Integer(row.try_get(column)?),
        "INT4" => row.try_get::<i32, _>(column)?.into(),
        "BOOL" => Value::Integer(row.try_get::<bool, _>(column)?.into()),
        "UUID" => Uuid::from_slice(raw.as_bytes()?)?.to_string().into(),
        "TIMESTAMPTZ" => {
            let micros = row.try_get_unchecked::<i64, _>(column)?.saturating_add(EPOCH);
            let time = DateTime::from_timestamp_micros(micros).ok_or("a time is out of range")?;
            time.format(TIME_FORMAT).to_string().into()
        }
        "BYTEA" => Value::Bytes(row.try_get(column)?),
        _ => Value::Text(row.try_get(column)?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_that_could_be_misread_is_refused_unquoted() {
        for url in [
            "postgres://me:12/hunter2@db/lake",
            "postgres://me:12?hunter2@db/lake",
            "postgres://me:hunter2@db:port/lake",
            "postgres://me@db/lake?password=hunter2",
            "postgres://me@db/lake?sslmode=hunter2",
        ] {
            let error = server(&Address::new(url)).err().unwrap();
            assert!(!format!("{error:?}").contains("hunter2"), "{url}");
        }
        assert!(server(&Address::new("postgres://me:a%2Fb@db/lake?sslmode=require")).is_ok());
    }
}

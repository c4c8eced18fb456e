//! A connection whose text forms are exact and the same on every server.
//!
//! Behind a pooler, a session is ours only while a transaction is open. So from its first statement
//! to its last a connection is in a transaction, unless it idles between two runs.
//! Every setting, lock and temporary table is that transaction's, and no statement is named.

use std::time::Duration;

use itertools::Itertools;
use serde::de::DeserializeOwned;
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Executor, FromRow, PgConnection, Postgres, Row,
    postgres::{PgArguments, PgRow},
    query::QueryAs,
};
use tablecast_core::{Error, Result, internal::postgres::Server, serde_json};
use tablecast_sql::{Login, Pulse, Quoting, TableName, Watchdog};

use crate::{
    error::{self, Explain},
    url,
};

/// The URL schemes of Postgres.
pub(crate) const SCHEMES: &[&str] = &["postgres", "postgresql"];

/// How Postgres quotes a name.
pub(crate) const QUOTING: Quoting = Quoting::DoubleQuotes;

/// What binary `COPY` starts with: the signature, no flags and no extension.
pub(crate) const COPY_HEADER: &[u8] = b"PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0";

/// What it ends with: a row of -1 columns.
pub(crate) const COPY_TRAILER: &[u8] = b"\xFF\xFF";

/// The driver itself asks for UTF-8, ISO dates and UTC, which a pooler keeps for each client.
///
/// A policy that would hide rows is an error. A transaction of ours idles while the other side
/// works. The driver can't send keepalives, so the server does: they stop a firewall from forgetting
/// a quiet connection, and free the locks of a client that has vanished.
const SETTINGS: [&str; 12] = [
    "intervalstyle = iso_8601",
    "extra_float_digits = 3",
    "bytea_output = hex",
    "lc_monetary = 'C'",
    "standard_conforming_strings = on",
    "synchronize_seqscans = off",
    "client_min_messages = warning",
    HIDDEN_ROWS_FAIL,
    "idle_in_transaction_session_timeout = 0",
    "tcp_keepalives_idle = 60",
    "tcp_keepalives_interval = 10",
    "tcp_keepalives_count = 6",
];
const HIDDEN_ROWS_FAIL: &str = "row_security = off";

/// A role's limits are meant for its short queries, so they are lifted unless the URL sets them.
/// Each comes with the first version that has it.
const TIMEOUTS: [(&str, u32); 2] = [("statement_timeout", 0), ("transaction_timeout", 170_000)];

/// What tells this connection's process from any other, on any server.
const BACKEND: &str = "select pg_backend_pid(), pg_postmaster_start_time()::text";

/// Whether that process is gone from its server, or waits for its client.
const IS_SILENT: &str = "
    select pg_postmaster_start_time()::text = $2 and not exists (
        select from pg_catalog.pg_stat_activity
        where pid = $1 and wait_event_type is distinct from 'Client')";

/// The kinds of transaction.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Access {
    /// Each statement sees what has been committed by then.
    Looking,
    Snapshot,
    Writing,
}

/// A connection that is signed in.
pub(crate) struct Session {
    pub connection: PgConnection,
    pub watchdog: Watchdog,
    settings: Vec<String>,
    is_resting: bool,
}

impl Session {
    /// Connects, signs in, and begins a transaction.
    pub async fn open(login: &Login, access: Access) -> Result<Self> {
        let server = url::server(login)?;
        let connected = connect(&server, login.connect_timeout()).await;
        let mut connection = connected.map_err(|cause| error::connecting(cause, login))?;

        let version = connection.server_version_num().unwrap_or_default();
        let given = server.options.get_options().unwrap_or_default();
        let lifted = TIMEOUTS.iter().filter(|it| it.1 <= version && !given.contains(it.0));
        let lifted = lifted.map(|(name, _)| format!("{name} = 0"));
        let settings = SETTINGS.map(String::from).into_iter().chain(lifted).collect_vec();

        let sql = AssertSqlSafe(format!("{}; {BACKEND}", begin(access, &settings)));
        let unknown = Watchdog::new(login.stall_timeout(), async |_| Pulse::Silent);
        let begun = async { connection.fetch_one(sqlx::raw_sql(sql)).await.explain() };
        let row = unknown.guard(begun).await?;
        let backend: (i32, String) = (row.try_get(0).explain()?, row.try_get(1).explain()?);
        let probe = move |patience| pulse(server.clone(), backend.clone(), patience);
        Ok(Self {
            connection,
            watchdog: Watchdog::new(login.stall_timeout(), probe),
            settings,
            is_resting: false,
        })
    }

    /// Commits, and begins the next transaction. It takes no snapshot yet.
    pub async fn restart(&mut self, access: Access) -> Result<()> {
        // The server would log a warning for a `commit` of nothing.
        let commit = if std::mem::take(&mut self.is_resting) { "" } else { "commit;" };
        self.execute(format!("{commit} {}", begin(access, &self.settings))).await.map(drop)
    }

    /// Commits, and leaves it idle until it is restarted.
    pub async fn rest(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.is_resting, true) {
            self.execute("commit").await?;
        }
        Ok(())
    }

    /// Learns that a statement has ended its transaction.
    pub fn note_commit(&mut self) {
        self.is_resting = true;
    }

    /// The rows of a query.
    pub async fn rows<'q, T>(
        &mut self,
        query: QueryAs<'q, Postgres, T, PgArguments>,
    ) -> Result<Vec<T>>
    where
        T: for<'r> FromRow<'r, PgRow> + Send + Unpin,
    {
        let rows = query.persistent(false).fetch_all(&mut self.connection);
        self.watchdog.guard(async { rows.await.explain() }).await
    }

    /// The rows of a query that gives each as JSON.
    pub async fn records<T: DeserializeOwned>(
        &mut self,
        query: QueryAs<'_, Postgres, (String,), PgArguments>,
    ) -> Result<Vec<T>> {
        self.rows(query).await?.iter().map(|(json,)| Ok(serde_json::from_str(json)?)).collect()
    }

    /// The only row of a query.
    pub async fn row<'q, T>(&mut self, query: QueryAs<'q, Postgres, T, PgArguments>) -> Result<T>
    where
        T: for<'r> FromRow<'r, PgRow> + Send + Unpin,
    {
        self.rows(query).await?.pop().ok_or_else(|| Error::bug("a query of one row gave none"))
    }

    /// Lets row-level security hide rows, from the next transaction on.
    pub fn accept_hidden_rows(&mut self) {
        self.settings.retain(|it| it != HIDDEN_ROWS_FAIL);
    }

    /// Runs statements in which every name and value is quoted, and counts the rows that they touch.
    pub async fn execute(&mut self, sql: impl Into<String>) -> Result<u64> {
        self.watchdog.guard(execute(&mut self.connection, sql)).await
    }

    /// [`Session::execute`], or `false` if a lock wasn't free in time.
    pub async fn execute_if_free(&mut self, sql: String) -> Result<bool> {
        let done = async {
            match self.connection.execute(sqlx::raw_sql(AssertSqlSafe(sql))).await {
                Err(cause) if error::refusal(&cause).is_some_and(|it| it.code() == "55P03") => {
                    Ok(false)
                }
                done => done.explain().map(|_| true),
            }
        };
        self.watchdog.guard(done).await
    }

    /// Ends the connection. The server cleans up after one that is already gone, too.
    pub async fn close(self) {
        let _ = self.watchdog.guard(async { self.connection.close().await.explain() }).await;
    }
}

fn begin(access: Access, settings: &[String]) -> String {
    let kind = match access {
        Access::Looking => "read committed, read only",
        Access::Snapshot => "repeatable read, read only",
        Access::Writing => "read committed",
    };
    format!("begin isolation level {kind}; set local {}", settings.join("; set local "))
}

async fn connect(server: &Server, patience: Duration) -> sqlx::Result<PgConnection> {
    let connected = tokio::time::timeout(patience, server.options.connect()).await;
    connected.unwrap_or_else(|_| Err(sqlx::Error::Io(std::io::ErrorKind::TimedOut.into())))
}

async fn pulse(server: Server, (pid, started): (i32, String), patience: Duration) -> Pulse {
    let asked = async {
        let mut connection = connect(&server, patience).await?;
        connection.execute(sqlx::raw_sql("begin read only")).await?;
        sqlx::query_scalar(IS_SILENT).bind(pid).bind(started).fetch_one(&mut connection).await
    };
    match asked.await {
        Ok(true) | Err(sqlx::Error::Io(_)) => Pulse::Silent,
        Err(error) if error::refusal(&error).is_some_and(|it| it.code() == "08001") => {
            Pulse::Silent
        }
        _ => Pulse::Working,
    }
}

/// [`Session::execute`], within work that is guarded as a whole.
pub(crate) async fn execute(connection: &mut PgConnection, sql: impl Into<String>) -> Result<u64> {
    let done = connection.execute(sqlx::raw_sql(AssertSqlSafe(sql.into()))).await.explain()?;
    Ok(done.rows_affected())
}

/// The names as an array for `to_regclass`.
pub(crate) fn quoted_names<'a>(tables: impl IntoIterator<Item = &'a TableName>) -> Vec<String> {
    tables.into_iter().map(|table| table.quoted(QUOTING)).collect()
}

/// `text` as a string constant, for a statement that takes no parameters.
pub(crate) fn literal(text: &str) -> String {
    // `E'…'` reads the same whatever `standard_conforming_strings` is.
    format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}

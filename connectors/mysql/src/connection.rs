//! Opening a connection that behaves the same whatever the server's own settings are.

use std::time::Duration;

use mysql_async::{
    Conn, Params,
    prelude::{FromRow, Queryable},
};
use tablecast_core::{Error, Result};
use tablecast_sql::{Credentials, Identifier, Login, Pulse, Quoting, Watchdog};

use crate::{
    error::{self, Explain},
    url::Settings,
};

pub(crate) const QUOTING: Quoting = Quoting::Backticks;

/// A bad value is an error, a zero stays one, and a backslash escapes. A connection of ours idles
/// while the other side works.
const SETTINGS: &str = "
    set names utf8mb4, time_zone = '+00:00', autocommit = 1,
        sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION',
        sql_select_limit = 18446744073709551615, sql_safe_updates = 0, sql_auto_is_null = 0, sql_quote_show_create = 1,
        net_read_timeout = 86400, net_write_timeout = 86400, wait_timeout = 86400";

/// Each server has its own name for the setting that demands keys, and skips the other's comment.
const FACTS: &str = "
    select version(), database(), @@local_infile, @@max_allowed_packet,
        0 /*!80013 or @@sql_require_primary_key */ /*M! or @@innodb_force_primary_key */,
        connection_id(), concat(@@hostname, ':', @@port)";
type Facts = (String, Option<String>, bool, usize, bool, u64, String);

/// Whether a connection is gone from its server, or waits for its client.
const IS_SILENT: &str = "
    select concat(@@hostname, ':', @@port) = ? and not exists (
        select 1 from information_schema.processlist
        where id = ? and command <> 'Sleep' and coalesce(state, '') not in
            ('Sending to client', 'Receiving from client', 'Writing to net', 'Reading from net',
             'Reading file'))";

/// The name that a connector for this family of servers goes by.
pub trait Brand: Send + Sync + 'static {
    /// The URL schemes that pick it.
    const SCHEMES: &'static [&'static str];
}

/// The [`Brand`] of `mysql://`.
pub enum MySql {}

impl Brand for MySql {
    const SCHEMES: &'static [&'static str] = &["mysql"];
}

/// Which server answered, whatever the URL called it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flavor {
    MySql,
    MariaDb,
}

/// A connection that is signed in.
pub(crate) struct Session {
    pub conn: Conn,
    pub flavor: Flavor,
    pub database: Option<Identifier>,
    /// Whether both the server and the URL allow `LOAD DATA LOCAL`.
    pub local_infile: bool,
    pub max_packet: usize,
    /// Whether even a temporary table must have a primary key.
    pub requires_keys: bool,
    pub watchdog: Watchdog,
}

impl Session {
    pub async fn open(credentials: &Credentials) -> Result<Self> {
        let login = credentials.login().await?;
        Self::sign_in(&login, Settings::of(&login)?).await
    }

    /// An event has a row twice, so it may be longer than the server lets any other packet be.
    pub async fn open_for_log(credentials: &Credentials) -> Result<Self> {
        let login = credentials.login().await?;
        Self::sign_in(&login, Settings::of(&login)?.with_largest_packets()).await
    }

    async fn sign_in(login: &Login, settings: Settings) -> Result<Self> {
        let connected = settings.connect(login.connect_timeout()).await;
        let mut conn = connected.map_err(|cause| error::connecting(cause, login))?;
        let unknown = Watchdog::new(login.stall_timeout(), async |_| Pulse::Silent);
        let facts = unknown.guard(async {
            conn.query_drop(SETTINGS).await.explain()?;
            conn.query_first::<Facts, _>(FACTS).await.explain()
        });
        let (version, database, local_infile, max_packet, requires_keys, id, host) =
            facts.await?.unwrap_or_default();
        let local_infile = local_infile && settings.local_infile;
        let probe = move |patience| pulse(settings.clone(), (id, host.clone()), patience);
        Ok(Self {
            conn,
            flavor: if version.contains("MariaDB") { Flavor::MariaDb } else { Flavor::MySql },
            database: database.map(Identifier::new),
            local_infile,
            max_packet,
            requires_keys,
            watchdog: Watchdog::new(login.stall_timeout(), probe),
        })
    }

    /// Drops its locks, temporary tables and settings, and says whether the server can do that.
    pub async fn reset(&mut self) -> Result<bool> {
        let is_reset = self.watchdog.guard(async { self.conn.reset().await.explain() }).await?;
        self.execute(SETTINGS).await.map(|_| is_reset)
    }

    /// Runs one statement in which every name and value is quoted, and counts the rows it matched.
    pub async fn execute(&mut self, sql: &str) -> Result<u64> {
        self.watchdog.guard(async { self.conn.query_drop(sql).await.explain() }).await?;
        Ok(self.conn.affected_rows())
    }

    /// [`Session::query`], or `None` if it needs a privilege that this user lacks.
    pub async fn query_if_allowed<T: FromRow + Send + 'static>(
        &mut self,
        sql: &str,
    ) -> Result<Option<Vec<T>>> {
        const NO_PRIVILEGE: [u16; 3] = [1142, 1143, 1227];
        let rows = async {
            match self.conn.query(sql).await {
                Err(mysql_async::Error::Server(it)) if NO_PRIVILEGE.contains(&it.code) => Ok(None),
                rows => rows.map(Some).explain(),
            }
        };
        self.watchdog.guard(rows).await
    }

    /// The few rows of a query, with text parameters.
    pub async fn query<T: FromRow + Send + 'static>(
        &mut self,
        sql: &str,
        parameters: &[&str],
    ) -> Result<Vec<T>> {
        let rows = async {
            match parameters {
                [] => self.conn.query(sql).await,
                _ => self.conn.exec(sql, Params::from(parameters.to_vec())).await,
            }
            .explain()
        };
        let rows: Vec<mysql_async::Row> = self.watchdog.guard(rows).await?;
        let unexpected = |_| Error::data("the server answered with text that isn't UTF-8");
        rows.into_iter().map(|row| T::from_row_opt(row).map_err(unexpected)).collect()
    }
}

async fn pulse(settings: Settings, (id, host): (u64, String), patience: Duration) -> Pulse {
    let asked = async { settings.connect(patience).await?.exec_first(IS_SILENT, (host, id)).await };
    match asked.await {
        Ok(Some(true)) | Err(mysql_async::Error::Io(_)) => Pulse::Silent,
        _ => Pulse::Working,
    }
}

/// `text` as a string constant.
pub(crate) fn literal(text: &str) -> String {
    // The driver looks for its own parameters in a statement, and misreads an escaped backslash.
    match text.contains(['\\', '\'', '\0']) {
        true => format!("_utf8mb4 x'{}'", hex::encode(text)),
        false => format!("'{text}'"),
    }
}

//! Opening a connection whose text forms are exact and the same on every server.

use sqlx::{
    AssertSqlSafe, ConnectOptions, Executor, PgConnection,
    postgres::{PgConnectOptions, PgSslMode},
};
use tablecast_core::{Error, Result};
use tablecast_sql::{Login, Quoting};

use crate::error::{self, Explain};

/// The URL schemes of Postgres.
pub(crate) const SCHEMES: &[&str] = &["postgres", "postgresql"];

/// How Postgres quotes a name.
pub(crate) const QUOTING: Quoting = Quoting::DoubleQuotes;

/// The driver itself asks for UTF-8, ISO dates and UTC. These are set once connected, because
/// poolers refuse them at start-up. A transaction of ours idles while the other side works.
///
/// The driver can't send keepalives, so the server does. They stop a firewall from forgetting a
/// quiet connection, and free the locks of a client that has vanished.
const SETTINGS: &str = "
    set intervalstyle = iso_8601;
    set extra_float_digits = 3;
    set bytea_output = hex;
    set lc_monetary = 'C';
    set standard_conforming_strings = on;
    set synchronize_seqscans = off;
    set client_min_messages = warning;
    set idle_in_transaction_session_timeout = 0;
    set tcp_keepalives_idle = 60;
    set tcp_keepalives_interval = 10;
    set tcp_keepalives_count = 6";

/// Connects and signs in.
pub(crate) async fn connect(login: &Login) -> Result<PgConnection> {
    let options = options(login)?;
    let mut connection = tokio::time::timeout(login.connect_timeout(), options.connect())
        .await
        .unwrap_or_else(|_| Err(sqlx::Error::Io(std::io::ErrorKind::TimedOut.into())))
        .map_err(|cause| error::connecting(cause, login))?;
    execute(&mut connection, SETTINGS).await?;
    Ok(connection)
}

/// Runs statements in which every name and value is quoted, and counts the rows that they touch.
pub(crate) async fn execute(connection: &mut PgConnection, sql: impl Into<String>) -> Result<u64> {
    let done = connection.execute(sqlx::raw_sql(AssertSqlSafe(sql.into()))).await.explain()?;
    Ok(done.rows_affected())
}

/// `text` as a string constant, for a statement that takes no parameters.
pub(crate) fn literal(text: &str) -> String {
    // `E'…'` reads the same whatever `standard_conforming_strings` is.
    format!("E'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}

fn options(login: &Login) -> Result<PgConnectOptions> {
    if !SCHEMES.contains(&login.scheme()) {
        return Err(Error::config(format!("`{}://` is not a Postgres URL", login.scheme()))
            .hint("start it with `postgres://`"));
    }
    let mut options = PgConnectOptions::new_without_pgpass().disable_statement_logging();
    if options.get_application_name().is_none() {
        options = options.application_name("tablecast");
    }
    if let Some(host) = login.host() {
        options = options.host(host);
    }
    if let Some(port) = login.port() {
        options = options.port(port);
    }
    if let Some(database) = login.database() {
        options = options.database(database);
    }
    if let Some(user) = login.user() {
        options = options.username(user);
    }
    if let Some(password) = login.expose_password() {
        options = options.password(password);
    }
    for (key, value) in login.expose_parameters() {
        let invalid = |hint| Error::config(format!("the URL's `{key}` is not valid")).hint(hint);
        match key {
            "sslmode" => {
                let modes = "use disable, allow, prefer, require, verify-ca or verify-full";
                options = options.ssl_mode(value.parse().map_err(|_| invalid(modes))?);
            }
            "sslrootcert" => options = options.ssl_root_cert(value),
            "sslcert" => options = options.ssl_client_cert(value),
            "sslkey" => options = options.ssl_client_key(value),
            "application_name" => options = options.application_name(value),
            "options" => {
                let usage = "write it as `-c name=value`, percent-encoded";
                options = options.options(settings(value).ok_or_else(|| invalid(usage))?);
            }
            _ => {
                return Err(Error::config(format!("the URL has an unknown parameter `{key}`")).hint(
                    "the parameters are sslmode, sslrootcert, sslcert, sslkey, connect_timeout, \
                     application_name and options",
                ));
            }
        }
    }
    // libpq checks the certificate under `require` too, once it is given a root. The driver doesn't.
    let has_root = login.expose_parameters().any(|(key, _)| key == "sslrootcert");
    if has_root && matches!(options.get_ssl_mode(), PgSslMode::Require) {
        options = options.ssl_mode(PgSslMode::VerifyCa);
    }
    Ok(options)
}

/// The names and values in `-c a=1 -cb=2`.
fn settings(options: &str) -> Option<Vec<(&str, &str)>> {
    let words = options.split_whitespace().filter(|word| *word != "-c");
    words.map(|word| word.strip_prefix("-c").unwrap_or(word).split_once('=')).collect()
}

//! The driver's errors, with a kind and a hint.

use std::io;

use sqlx::postgres::PgDatabaseError;
use tablecast_core::{Error, ErrorKind, Result};
use tablecast_sql::Login;

/// Converts the driver's results. A bare `?` would compile too, and lose the kind.
pub(crate) trait Explain<T> {
    /// Gives the error a kind by its SQLSTATE, and a hint.
    fn explain(self) -> Result<T>;
}

impl<T> Explain<T> for sqlx::Result<T> {
    fn explain(self) -> Result<T> {
        self.map_err(explain)
    }
}

/// Gives an error a kind by its SQLSTATE, and a hint.
pub(crate) fn explain(error: sqlx::Error) -> Error {
    if let Some(refusal) = refusal(&error) {
        let (code, message, detail) = (refusal.code(), refusal.message(), refusal.detail());
        let error = refused(code, (message, detail), refusal.hint());
        return refusal.column().into_iter().fold(error, Error::column);
    }
    match error {
        sqlx::Error::Io(cause) => {
            Error::transient(format!("the connection to Postgres was lost: {cause}"))
                .hint("check the server and the network, and run again")
        }
        sqlx::Error::Configuration(_) | sqlx::Error::Tls(_) => Error::config(error),
        _ => Error::bug(error),
    }
}

/// What the server said, if the error came from it.
pub(crate) fn refusal(error: &sqlx::Error) -> Option<&PgDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

/// Explains a failure to connect or to sign in.
pub(crate) fn connecting(error: sqlx::Error, login: &Login) -> Error {
    const TLS: &str = "check the URL's `sslmode` and `sslrootcert` against the server's TLS set-up";
    let explained = match error {
        // This is how rustls reports a certificate that it doesn't trust.
        sqlx::Error::Io(cause) if cause.kind() == io::ErrorKind::InvalidData => {
            Error::config(cause).hint(TLS)
        }
        sqlx::Error::Io(cause) if cause.kind() == io::ErrorKind::NotFound => {
            Error::config(cause).hint("check the paths of the socket and certificates in the URL")
        }
        sqlx::Error::Io(cause) => Error::transient(cause)
            .hint("check that the server is running, and the host and port in the URL"),
        sqlx::Error::Tls(cause) => Error::config(cause).hint(TLS),
        sqlx::Error::Protocol(cause) => {
            Error::config(cause).hint("check that the port in the URL is a Postgres server's")
        }
        other => explain(other),
    };
    explained.context(format_args!("can't connect to Postgres at {}", login.description()))
}

/// What the server said: its SQLSTATE, its message with any detail, and its own hint.
pub(crate) fn refused(
    code: &str,
    (message, detail): (&str, Option<&str>),
    hint: Option<&str>,
) -> Error {
    let kind = match (code.get(..2).unwrap_or_default(), code) {
        (_, "08P01") => ErrorKind::Bug,
        // Connections, deadlocks, resources, shutdowns, and a lock that wasn't free.
        ("08" | "40" | "53" | "57" | "58", _) | (_, "55P03" | "55006") => ErrorKind::Transient,
        // Cardinality, values, constraints, limits, and what a trigger raised.
        ("21" | "22" | "23" | "27" | "44" | "54" | "P0", _) => ErrorKind::Data,
        ("XX", _) => ErrorKind::Bug,
        _ => ErrorKind::Config,
    };
    let error = match detail {
        Some(detail) => Error::new(kind, format_args!("{message}: {detail}")),
        None => Error::new(kind, message),
    };
    let hint = match code {
        "28P01" => Some("check the user and the password"),
        "28000" => Some("check the user, and that the server's pg_hba.conf lets it in from here"),
        "3D000" => Some("check the database's name in the URL, or create it"),
        "42501" if message.contains("row-level security") => Some(
            "sign in as its owner or a role with `bypassrls`, or set `visible_rows = true` \
             to mind only the rows that this role sees",
        ),
        "42501" => Some("grant the privilege to this user, or sign in as another"),
        "25006" => Some("a source only reads, and a destination needs a server that can write"),
        "53300" => Some("close other connections, or raise the server's `max_connections`"),
        "0A000" if message.contains("used by a view") => {
            Some("drop the view, run again, and then create the view again")
        }
        _ => hint,
    };
    match hint {
        Some(hint) => error.hint(hint),
        None => error,
    }
}

//! The driver's errors, with a kind and a hint.

use std::io;

use mysql_async::{DriverError, Error as Driver, IoError};
use tablecast_core::{Error, ErrorKind, Result};
use tablecast_sql::Login;

/// Converts the driver's results. A bare `?` would compile too, and lose the kind.
pub(crate) trait Explain<T> {
    /// Gives the error a kind by its number, and a hint.
    fn explain(self) -> Result<T>;
}

impl<T> Explain<T> for mysql_async::Result<T> {
    fn explain(self) -> Result<T> {
        self.map_err(explain)
    }
}

fn explain(error: Driver) -> Error {
    let lost = |cause: &dyn std::fmt::Display| {
        Error::transient(format!("the connection to the server was lost: {cause}"))
            .hint("check the server and the network, and run again")
    };
    match error {
        Driver::Server(refusal) => refused(refusal.code, &refusal.state, &refusal.message),
        Driver::Io(IoError::Io(cause)) => lost(&cause),
        Driver::Driver(cause @ DriverError::ConnectionClosed) => lost(&cause),
        Driver::Driver(cause) => Error::config(cause),
        other => Error::config(other),
    }
}

/// Explains a failure to connect or to sign in.
pub(crate) fn connecting(error: Driver, login: &Login) -> Error {
    const TLS: &str = "check the URL's `ssl-mode` and `ssl-ca` against the server's TLS set-up";
    let explained = match error {
        Driver::Io(IoError::Io(cause)) => match cause.kind() {
            // This is how rustls reports a certificate that it doesn't trust.
            io::ErrorKind::InvalidData => Error::config(cause).hint(TLS),
            io::ErrorKind::NotFound => Error::config(cause)
                .hint("check the paths of the socket and certificates in the URL"),
            _ => Error::transient(cause)
                .hint("check that the server is running, and the host and port in the URL"),
        },
        Driver::Io(IoError::Tls(cause)) => Error::config(cause).hint(TLS),
        Driver::Driver(DriverError::NoClientSslFlagFromServer) => {
            Error::config("the server has no TLS").hint(TLS)
        }
        other => explain(other),
    };
    explained.context(format_args!("can't connect to {}", login.description()))
}

/// What the server said. A warning has no SQLSTATE.
pub(crate) fn refused(code: u16, state: &str, message: &str) -> Error {
    let kind = match (state.get(..2).unwrap_or_default(), code) {
        // A packet that is too large has the state of a broken connection.
        (_, 1153) => ErrorKind::Data,
        // Connections, deadlocks, locks, shutdowns, kills, and DDL during a snapshot.
        ("08" | "40" | "70", _) | (_, 1040 | 1203 | 1205 | 1226 | 1317 | 1412 | 1927) => {
            ErrorKind::Transient
        }
        // Values, constraints, and what a trigger raised.
        ("" | "01" | "22" | "23" | "45", _) | (_, 1364 | 1366 | 3819) => ErrorKind::Data,
        _ => ErrorKind::Config,
    };
    let hint = match code {
        1040 => "close other connections, or raise the server's `max_connections`",
        1044 | 1142 | 1143 | 1227 => "grant the privilege to this user, or sign in as another",
        1045 | 1698 => "check the user and the password",
        1046 | 1049 => "check the database's name in the URL, or create it",
        1117 | 1118 => {
            "the table has too many columns for one row here, and MySQL's holds fewer than 200 \
             of text: leave some out, or split the table in a transformer"
        }
        1148 | 3948 | 4166 => "add `local_infile=false` to the URL",
        1173 | 3750 => {
            "the server demands a primary key: give the table a `key` and a mode other than \
             `append`, or create the target yourself, with a key of its own"
        }
        1290 | 1792 => "a source only reads, and a destination needs a server that can write",
        _ => return Error::new(kind, message),
    };
    Error::new(kind, message).hint(hint)
}

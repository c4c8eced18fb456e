//! Gives the driver's errors their kinds and hints.

use mongodb::error::{
    Error as DriverError, ErrorKind as Cause, TRANSIENT_TRANSACTION_ERROR,
    UNKNOWN_TRANSACTION_COMMIT_RESULT,
};
use tablecast_core::{Error, Result};

pub(crate) const UNAUTHORIZED: i32 = 13;
pub(crate) const DUPLICATE_KEY: i32 = 11000;
const SNAPSHOT_TOO_OLD: i32 = 239;

/// The codes of a lost host, cursor or transaction, a conflict, an election or a shutdown.
const TRANSIENT: [i32; 22] = [
    6, 7, 24, 43, 64, 89, 91, 112, 134, 175, 189, 237, 246, 251, 262, 9001, 10107, 11600, 11601,
    11602, 13435, 13436,
];

pub(crate) trait Explain<T> {
    fn explain(self) -> Result<T>;
}

impl<T> Explain<T> for Result<T, DriverError> {
    fn explain(self) -> Result<T> {
        self.map_err(|error| explain(&error))
    }
}

/// The server's code for a command that it refused.
pub(crate) fn code(error: &DriverError) -> Option<i32> {
    match &*error.kind {
        Cause::Command(refusal) => Some(refusal.code),
        _ => None,
    }
}

/// The error for a code and a message of the server's.
pub(crate) fn refusal(code: i32, message: &str) -> Error {
    let message = format!("MongoDB says: {message}");
    match code {
        UNAUTHORIZED => Error::config(message)
            .hint("a source needs the role `read` on its database, and a destination `readWrite`"),
        SNAPSHOT_TOO_OLD => Error::config("the read took longer than the server keeps a snapshot")
            .hint(
                "raise its `minSnapshotHistoryWindowInSeconds`, or without `cdc` set \
                 `consistent = false`",
            ),
        _ if TRANSIENT.contains(&code) => Error::transient(message),
        _ => Error::data(message),
    }
}

/// The driver's own text has the server's whole reply, so only the cause is passed on.
fn explain(error: &DriverError) -> Error {
    let labels = [TRANSIENT_TRANSACTION_ERROR, UNKNOWN_TRANSACTION_COMMIT_RESULT];
    match &*error.kind {
        cause if labels.iter().any(|label| error.contains_label(label)) => {
            Error::transient(format!("the transaction broke off: {cause}"))
        }
        Cause::Command(it) => refusal(it.code, &it.message),
        Cause::Authentication { .. } => Error::config("MongoDB refused the user or the password")
            .hint("a user of another database needs `authSource` in the URL, such as `admin`"),
        cause @ (Cause::Io(_)
        | Cause::ConnectionPoolCleared { .. }
        | Cause::DnsResolve { .. }
        | Cause::ServerSelection { .. }) => {
            Error::transient(format!("MongoDB can't be reached: {cause}"))
        }
        cause => Error::config(cause.to_string()),
    }
}

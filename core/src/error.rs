//! The one error type: a kind that says what to do next, a cause, a place and a hint.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// A result whose error is Tablecast's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What the person who sees an error does next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// Fix the configuration: an option, an address, a password, a query.
    Config,
    /// Fix the data, or choose an option that says how to take it.
    Data,
    /// Try again. This is the only kind that Tablecast retries.
    Transient,
    /// Report a bug, in Tablecast, a plugin or a function's body.
    Bug,
}

/// Where an error happened. Rows and lines count from 1.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each field is what its name says")]
pub struct Place {
    pub function: Option<String>,
    pub table: Option<String>,
    pub file: Option<String>,
    pub line: Option<u64>,
    pub column: Option<String>,
    pub row: Option<u64>,
}

/// Any failure of Tablecast, a connector or a function's body.
///
/// `?` converts every [`std::error::Error`] into one. That is also why it doesn't implement the
/// trait itself: [`Error::into_std`] gives a wrapper that does.
///
/// The methods that set a place keep one that is already set, so the innermost caller wins.
///
/// ```
/// # use tablecast_core::Error;
/// let error = Error::data("`x` is not a number").column("age").row(3).table("users");
/// assert_eq!(error.to_string(), "table `users`, column `age`, row 3: `x` is not a number");
/// ```
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    message: String,
    place: Place,
    hint: Option<String>,
}

impl Error {
    /// An error of the given kind. The message must hold no secret.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self(Box::new(Details { kind, message, place: Place::default(), hint: None }))
    }

    /// An error of kind [`ErrorKind::Config`].
    pub fn config(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Config, message)
    }

    /// An error of kind [`ErrorKind::Data`].
    pub fn data(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Data, message)
    }

    /// An error of kind [`ErrorKind::Transient`].
    pub fn transient(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Transient, message)
    }

    /// An error of kind [`ErrorKind::Bug`].
    pub fn bug(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Bug, message)
    }

    /// Says what to do about it, replacing any earlier hint.
    #[must_use]
    pub fn hint(mut self, hint: impl fmt::Display) -> Self {
        self.0.hint = Some(hint.to_string());
        self
    }

    /// Puts what was being done in front of the message.
    #[must_use]
    pub fn context(mut self, doing: impl fmt::Display) -> Self {
        self.0.message = format!("{doing}: {}", self.0.message);
        self
    }

    /// Rewrites its message and its hint.
    #[doc(hidden)]
    #[must_use]
    pub fn reworded(mut self, reword: impl Fn(&str) -> String) -> Self {
        self.0.message = reword(&self.0.message);
        self.0.hint = self.0.hint.as_deref().map(reword);
        self
    }

    /// Changes the kind.
    #[must_use]
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Names the function.
    #[must_use]
    pub fn function(mut self, name: impl fmt::Display) -> Self {
        self.0.place.function.get_or_insert_with(|| name.to_string());
        self
    }

    /// Names the table.
    #[must_use]
    pub fn table(mut self, name: impl fmt::Display) -> Self {
        self.0.place.table.get_or_insert_with(|| name.to_string());
        self
    }

    /// Names the file.
    #[must_use]
    pub fn file(mut self, path: impl fmt::Display) -> Self {
        self.0.place.file.get_or_insert_with(|| path.to_string());
        self
    }

    /// Names the line of the file.
    #[must_use]
    pub fn line(mut self, line: u64) -> Self {
        self.0.place.line.get_or_insert(line);
        self
    }

    /// Names the column.
    #[must_use]
    pub fn column(mut self, name: impl fmt::Display) -> Self {
        self.0.place.column.get_or_insert_with(|| name.to_string());
        self
    }

    /// Names the row.
    #[must_use]
    pub fn row(mut self, row: u64) -> Self {
        self.0.place.row.get_or_insert(row);
        self
    }

    /// Turns a row of one batch into a row of the table, given how many rows came before the batch.
    #[must_use]
    pub fn after_rows(mut self, earlier: u64) -> Self {
        self.0.place.row = self.0.place.row.map(|row| row + earlier);
        self
    }

    #[must_use]
    pub(crate) fn without_row(mut self) -> Self {
        self.0.place.row = None;
        self
    }

    /// What to do next.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where it happened.
    pub fn place(&self) -> &Place {
        &self.0.place
    }

    /// The hint, if there is one.
    pub fn advice(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// Wraps it for code that wants a [`std::error::Error`]. Converting back with `?` recovers it
    /// whole, even from inside other errors.
    pub fn into_std(self) -> StdError {
        StdError(self)
    }
}

pub(crate) const DISK_FULL_HINT: &str =
    "make room on that disk; `gc` deletes what the store no longer needs";

impl<E: std::error::Error + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        let (mut kind, mut is_full) = (ErrorKind::Data, false);
        let mut message = String::new();
        let mut next: Option<&(dyn std::error::Error + 'static)> = Some(&error);
        while let Some(cause) = next {
            if let Some(StdError(ours)) = cause.downcast_ref() {
                return ours.clone();
            }
            next = cause.source();
            if let Some(io) = cause.downcast_ref::<io::Error>() {
                kind = kind_of_io(io.kind()).unwrap_or(kind);
                is_full |=
                    matches!(io.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
                // An `io::Error`'s `source` skips the error that it wraps.
                next = io.get_ref().map(|inner| inner as _);
            }
            // Many errors repeat their cause in their own text.
            let text = cause.to_string();
            if message.is_empty() {
                message = text;
            } else if !message.contains(&text) {
                message = format!("{message}: {text}");
            }
        }
        let error = Self::new(kind, message);
        if is_full { error.hint(DISK_FULL_HINT) } else { error }
    }
}

fn kind_of_io(kind: io::ErrorKind) -> Option<ErrorKind> {
    use io::ErrorKind::*;
    match kind {
        NotFound | PermissionDenied | NotADirectory | IsADirectory | ReadOnlyFilesystem
        | StorageFull => Some(ErrorKind::Config),
        ConnectionRefused | ConnectionReset | ConnectionAborted | BrokenPipe | TimedOut
        | HostUnreachable | NetworkUnreachable => Some(ErrorKind::Transient),
        _ => None,
    }
}

impl From<Error> for Box<dyn std::error::Error + Send + Sync> {
    fn from(error: Error) -> Self {
        Box::new(error.into_std())
    }
}

impl From<Error> for Box<dyn std::error::Error> {
    fn from(error: Error) -> Self {
        Box::new(error.into_std())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Place { function, table, file, line, column, row } = self.place();
        let parts = [
            function.as_ref().map(|name| format!("function `{name}`")),
            table.as_ref().map(|name| format!("table `{name}`")),
            file.as_ref().map(|path| format!("file `{path}`")),
            line.map(|line| format!("line {line}")),
            column.as_ref().map(|name| format!("column `{name}`")),
            row.map(|row| format!("row {row}")),
        ];
        let place = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        if !place.is_empty() {
            write!(f, "{place}: ")?;
        }
        f.write_str(self.message())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")?;
        self.advice().map_or(Ok(()), |hint| write!(f, "\nhint: {hint}"))
    }
}

/// An [`Error`] as a [`std::error::Error`].
#[derive(Debug)]
pub struct StdError(Error);

impl fmt::Display for StdError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for StdError {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn survives_a_trip_through_other_errors() {
        let ours = Error::transient("gone").table("t").hint("wait");
        let io = io::Error::other(ours.clone().into_std());
        let arrow = arrow::error::ArrowError::ExternalError(Box::new(io));
        assert_eq!(Error::from(arrow), ours);
    }

    #[test]
    fn an_io_error_picks_the_kind() {
        let kind = |kind| Error::from(io::Error::from(kind)).kind();
        assert_eq!(kind(io::ErrorKind::NotFound), ErrorKind::Config);
        assert_eq!(kind(io::ErrorKind::ConnectionReset), ErrorKind::Transient);
    }
}

//! Tablecast's Postgres connector. Rows move by binary `COPY`, straight to and from Arrow.

mod connection;
mod destination;
mod error;
mod source;
mod types;
mod url;

pub use self::{destination::PostgresDestination, source::PostgresSource};
#[doc(hidden)]
pub use self::{destination::PostgresWriter, source::PostgresReader};
pub use tablecast_sql::destination::DestinationOptions;
pub use tablecast_sql::{NullCursor, ReadOptions, SourceOptions};

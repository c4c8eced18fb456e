//! Tablecast's MySQL connector. It serves MariaDB too, and follows the server that it finds.

mod catalog;
mod connection;
mod destination;
mod error;
mod source;
mod types;
mod url;

pub use self::{destination::MySqlDestination, source::MySqlSource};
#[doc(hidden)]
pub use self::{destination::MySqlWriter, source::MySqlReader};
#[doc(hidden)]
pub use connection::{Brand, MySql};
pub use tablecast_sql::{NullCursor, ReadOptions, SourceOptions, destination::DestinationOptions};

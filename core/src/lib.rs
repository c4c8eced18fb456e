//! What every part of Tablecast shares: column types, the [`Source`] and [`Destination`] traits,
//! errors, secrets and the versioned [`store`].
//!
//! A connector plugin needs this crate alone.

mod clock;
mod connector;
mod error;
#[cfg(feature = "kit")]
pub mod kit;
mod name;
mod period;
#[doc(hidden)]
pub mod postgres;
mod secret;
pub mod store;
mod types;

pub use arrow;
pub use async_trait::async_trait;
pub use chrono;
pub use futures;
pub use object_store;
pub use schemars;
pub use serde_json;

#[doc(hidden)]
pub use clock::{Clock, ManualClock, SystemClock};
pub use connector::*;
pub use error::{Error, ErrorKind, Place, Result, StdError};
pub use name::Name;
#[doc(hidden)]
pub use name::{DEFAULT_COLLECTION, nearest};
pub use period::Period;
pub use secret::{Secret, SecretProvider};
pub use types::*;

//! What a connector implements, and what it is handed.

mod address;
mod batches;
mod delivery;
mod destination;
mod flatten;
mod json_batch;
mod log;
mod name_style;
mod notices;
mod range;
mod read;
mod source;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

pub use address::Address;
pub use batches::{BATCH_BYTES, BATCH_ROWS, Batches, batch_bytes};
pub use delivery::{Content, Delivery, Rows, TableDelivery, VersionId};
pub use destination::{Abilities, Destination, Holding, Mode};
pub use flatten::Flattener;
pub use json_batch::json_batch;
pub use log::{Backlog, Log, LogRead};
pub use name_style::NameStyle;
pub use notices::{Loss, Notices};
pub use range::CursorRange;
pub use read::{Extent, Part, Piece, Provenance, Rejected, State, TableRead};
pub use source::{Offer, Peek, ReadRequest, Source, TableRequest};

use crate::Result;

/// A [`Source`] or [`Destination`] that a project file or the command line can name by its URL.
pub trait Connector: Sized {
    /// The URL schemes that pick it, in lower case. A plain path has the scheme `file`.
    const SCHEMES: &'static [&'static str];

    /// The keys that may stand beside `url`. Refuse unknown ones, with
    /// `#[serde(deny_unknown_fields)]`. The comments on its fields become its reference.
    type Options: DeserializeOwned + JsonSchema;

    /// Checks the address and the options, with no I/O.
    fn open(address: Address, options: Self::Options) -> Result<Self>;
}

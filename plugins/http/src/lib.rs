//! A source of the rows of a JSON API, written on `tablecast-core`'s public API alone.
//!
//! ```
//! use tablecast_core::Secret;
//! use tablecast_http::{Cursor, HttpSource, Paging};
//!
//! let orders = HttpSource::new("https://shop.example.com/v1/orders")
//!     .token(Secret::env("SHOP_TOKEN"))
//!     .json_path("data")
//!     .paging(Paging::NextUrl { path: "links.next".into() })
//!     .cursor(Cursor::new("updated_at", "since"));
//! ```

mod columns;
mod cursor;
mod endpoint;
mod json;
mod options;
mod paging;
mod source;
mod spool;
mod unread_pages;

pub use cursor::Cursor;
pub use endpoint::Access;
pub use options::HttpOptions;
pub use paging::Paging;
pub use source::HttpSource;

/// What Tablecast's other crates need of this one. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::endpoint::Endpoint;
}

//! A source of the rows of a JSON API.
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
//!
//! One source may read several endpoints, some of them for each row of another:
//!
//! ```
//! use tablecast_core::Secret;
//! use tablecast_http::{Endpoint, HttpSource, OAuth};
//!
//! let oauth = OAuth::new("https://login.example.com/token", "reports");
//! let shop = HttpSource::new("https://shop.example.com/v1")
//!     .oauth(oauth.client_secret(Secret::env("SHOP_SECRET")))
//!     .endpoint("orders", Endpoint::new("/orders"))
//!     .endpoint("refunds", Endpoint::new("/orders/{orders.id}/refunds"));
//! ```

mod api;
mod body;
mod client;
mod columns;
mod crawl;
mod cursor;
mod endpoint;
mod json;
mod load;
mod oauth;
mod options;
mod pace;
mod paging;
mod parents;
mod plan;
mod redact;
mod request;
mod source;
mod spool;
mod suggest;
mod template;
mod unread_pages;
mod until;

pub use body::Body;
pub use client::Access;
pub use cursor::Cursor;
pub use endpoint::Endpoint;
pub use oauth::{ClientAuth, OAuth};
pub use options::HttpOptions;
pub use paging::Paging;
pub use source::HttpSource;
pub use until::Until;

/// What Tablecast's other crates need of this one. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::client::Client;
}

//! The ability of a source to give its changes in order, as a database's log or a queue does.

use async_trait::async_trait;
use futures::stream::BoxStream;

use super::{Extent, ReadRequest, State, TableRead};
use crate::Result;

/// A source's changes in order, with one position for all its tables. A publisher whose source
/// [has one](crate::Source::log) reads this in place of [`Source::read`](crate::Source::read).
///
/// # Contract
///
/// That of [`Source`](crate::Source) holds, and:
///
/// - **A read ends.** It takes what the log had when it began, and no half of a transaction. Its
///   tables and its position are then committed together.
/// - **Nothing is let go before [`Log::acknowledge`].** Until then, a read from the same
///   [position](ReadRequest::position) gives the same changes again.
/// - **A position is never rewound.** A table that was rolled back, dropped or declared anew comes
///   with no [state](crate::TableRequest::state) instead, as does one that the last read gave none.
///   Give it whole if you can.
/// - **A whole table replaces the stored one**, whatever its kind. That is the way out wherever the
///   log can't tell what changed: only the rows that differ go any further.
#[async_trait]
pub trait Log: Send + Sync + 'static {
    /// The extent of its reads, other than those of a whole table.
    fn extent(&self) -> Extent;

    /// Reads from the position in `request`, or from the start if it has none.
    async fn read(&self, request: ReadRequest) -> Result<LogRead>;

    /// Says that the read which ended at `position` is durable. A crash can skip this call, and the
    /// next read then starts from `position` all the same.
    async fn acknowledge(&self, position: &State) -> Result<()>;

    /// Yields whenever a read would find something that the last acknowledged one didn't, or may.
    /// So it yields when a connection is lost too. The log may keep its connections open from one
    /// read to the next for as long as the stream lives.
    fn follow(&self) -> BoxStream<'static, ()>;

    /// What lies beyond the position in `request`, if that can be told.
    async fn backlog(&self, request: ReadRequest) -> Result<Option<Backlog>> {
        let _ = request;
        Ok(None)
    }
}

/// One read of a [`Log`].
#[non_exhaustive]
pub struct LogRead {
    /// Every table that the source has, as [`Source::read`](crate::Source::read) gives them.
    pub tables: Vec<TableRead>,
    /// Where the next read starts.
    pub position: State,
}

impl LogRead {
    /// The tables' changes, up to `position`.
    pub fn new(tables: Vec<TableRead>, position: State) -> Self {
        Self { tables, position }
    }
}

/// How much of a [`Log`] waits for its reader.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backlog {
    /// Whether there is any that hasn't been read.
    pub has_unread: bool,
    /// How many bytes of it the source must keep for this reader, if that can be told.
    pub held_bytes: Option<u64>,
}

impl Backlog {
    /// A backlog of unknown size.
    pub fn new(has_unread: bool) -> Self {
        Self { has_unread, held_bytes: None }
    }

    /// Sets [`Backlog::held_bytes`].
    #[must_use]
    pub fn with_held_bytes(self, bytes: u64) -> Self {
        Self { held_bytes: Some(bytes), ..self }
    }
}

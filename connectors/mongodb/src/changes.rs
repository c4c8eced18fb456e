//! A database's change stream, cut down to which documents changed.
//!
//! No event carries a document, so none outgrows the 16 MB that one may have. The events of a
//! transaction all have the time of its commit, so a span of time has no half of one.

use std::time::Duration;

use futures::TryStreamExt;
use mongodb::{
    bson::{Document, RawDocumentBuf, Timestamp, doc},
    options::CursorType,
    raw_batch_cursor::{RawBatch, RawBatchCursor},
};
use serde::Deserialize;
use tablecast_core::{Error, Result};

use crate::{
    error::{Explain, code},
    server::{Server, documents, parse},
};

/// The codes of a stream that can't resume, of a start that the oplog no longer has, and of an
/// event that is too large.
const CANT_RESUME: [i32; 3] = [280, 286, 10334];

/// How long the server waits for an event at the end of a replay.
const LAST_WAIT: Duration = Duration::from_millis(2);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Event {
    cluster_time: Timestamp,
    ns: Option<Namespace>,
    to: Option<Namespace>,
    /// `{ _id: … }` for a write. A drop or a rename has none.
    pub document_key: Option<RawDocumentBuf>,
}

#[derive(Deserialize)]
struct Namespace {
    coll: Option<String>,
}

impl Event {
    /// The collections that it is about. A rename has two.
    pub fn collections(&self) -> impl Iterator<Item = &str> {
        [&self.ns, &self.to].into_iter().filter_map(|it| it.as_ref()?.coll.as_deref())
    }
}

/// How a replay ended.
#[must_use]
pub(crate) enum Replay {
    Complete,
    /// The stream can't tell all that happened, for this reason.
    Broken(&'static str),
}

/// Opens a stream of the events that match. `wait` is how long a batch waits for its first.
pub(crate) async fn open(
    server: &Server,
    start: Option<Timestamp>,
    filter: Document,
    wait: Duration,
) -> mongodb::error::Result<RawBatchCursor> {
    let start = start.map_or_else(Document::new, |time| doc! { "startAtOperationTime": time });
    let pipeline = [
        doc! { "$changeStream": start },
        doc! { "$match": filter },
        doc! { "$project": { "clusterTime": 1, "ns": 1, "to": 1, "documentKey": 1 } },
    ];
    let command = doc! { "aggregate": 1, "pipeline": pipeline.as_slice(), "cursor": {} };
    let cursor = server.database.run_cursor_command(command);
    cursor.cursor_type(CursorType::TailableAwait).max_time(wait).batch().await
}

pub(crate) fn events(batch: &RawBatch) -> Result<impl Iterator<Item = Result<Event>>> {
    Ok(documents(batch)?.into_iter().map(parse))
}

/// Visits the events of some collections that came after one time, up to and with another.
pub(crate) async fn replay(
    server: &Server,
    collections: &[&str],
    after: Timestamp,
    until: Timestamp,
    mut visit: impl FnMut(Event),
) -> Result<Replay> {
    if after == until {
        return Ok(Replay::Complete);
    }
    let filter = doc! { "$or": [
        { "ns.coll": { "$in": collections } },
        { "to.coll": { "$in": collections } },
    ] };
    let cant_resume = |error: &_| code(error).is_some_and(|it| CANT_RESUME.contains(&it));
    let broken = Replay::Broken("the change stream can't resume where the last run ended");
    let mut cursor = match open(server, Some(after), filter, LAST_WAIT).await {
        Err(error) if cant_resume(&error) => return Ok(broken),
        cursor => cursor.explain()?,
    };
    loop {
        let batch = match cursor.try_next().await {
            Ok(Some(batch)) => batch,
            Ok(None) => return Ok(Replay::Broken("the database was dropped")),
            Err(error) if cant_resume(&error) => return Ok(broken),
            Err(error) => return Err(error).explain(),
        };
        let mut is_empty = true;
        for event in events(&batch)? {
            let event = event?;
            is_empty = false;
            if event.cluster_time > until {
                return Ok(Replay::Complete);
            }
            if event.cluster_time > after {
                visit(event);
            }
        }
        if is_empty && scanned_to(&batch)? >= until {
            return Ok(Replay::Complete);
        }
    }
}

/// How far the server has looked. A resume token is hex, and starts with `82` and that time.
fn scanned_to(batch: &RawBatch) -> Result<Timestamp> {
    let cursor = batch.as_raw_document().get_document("cursor")?;
    let token = cursor.get_document("postBatchResumeToken")?.get_str("_data")?;
    let word = |at: usize| u32::from_str_radix(token.strip_prefix("82")?.get(at..at + 8)?, 16).ok();
    let time = word(0).zip(word(8)).map(|(time, increment)| Timestamp { time, increment });
    time.ok_or_else(|| Error::config("this server's resume tokens have an unknown form"))
}

//! `cdc`: the change stream says which documents to take from a run's snapshot.
//!
//! A position is the time of a snapshot. The next run takes a snapshot of its own, and asks the
//! stream for the `_id`s that were written between the two. It fetches those, and deletes the ones
//! that it doesn't find. So its tables are just what a whole read of that snapshot would give, and
//! wherever the stream can't tell, it makes that read.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use async_stream::{stream, try_stream};
use futures::{Stream, StreamExt, TryStreamExt, stream::BoxStream};
use itertools::Itertools;
use mongodb::bson::{Bson, RawDocument, Timestamp, doc};
use serde::{Deserialize, Serialize};
use tablecast_core::{
    Error, Extent, Log, LogRead, Part, Piece, ReadRequest, Result, Schema, State, TableRead,
    async_trait,
};

use super::{
    MongoDbSource,
    snapshot::{Snapshot, Spooled},
};
use crate::{
    catalog::{Collection, Kind},
    changes::{self, Event, Replay},
    error::Explain,
    values::{Decoder, ID},
};

/// About how much memory the keys of one run may take.
const MAX_KEY_BYTES: usize = 64 << 20;

/// What a set takes for a key, besides its bytes.
const KEY_OVERHEAD: usize = 64;

/// How many keys one query asks for. Each has at most [`MAX_KEY_LENGTH`] bytes.
const KEYS_IN_A_QUERY: usize = 4096;
const MAX_KEY_LENGTH: usize = 2048;

/// How long a follower's request waits for an event, and how long it rests after a failure.
const POLL: Duration = Duration::from_secs(1);

/// A follower wakes this often with no event, so that its position stays within the oplog.
const IDLE: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
struct Position {
    seconds: u32,
    increment: u32,
    /// The server process that took the snapshot.
    process: String,
}

/// A table's state.
#[derive(Serialize, Deserialize)]
struct Followed {
    identity: String,
    schema: Schema,
}

/// What the stream says of one collection.
enum Touched {
    /// The documents with these keys, each the bytes of `{ _id: … }`.
    Keys(BTreeSet<Vec<u8>>),
    /// It must be read again, for this reason.
    Unknown(&'static str),
}

#[async_trait]
impl Log for MongoDbSource {
    fn extent(&self) -> Extent {
        Extent::Edits
    }

    async fn read(&self, request: ReadRequest) -> Result<LogRead> {
        let snapshot = self.begin(&request).await?;
        let now = snapshot.hello.require_replica_set("`cdc`")?;
        let process = snapshot.hello.topology_version.process_id.to_hex();
        let position = Position { seconds: now.time, increment: now.increment, process };
        let mut touched = match request.position()? {
            Some(last) => touched(&snapshot, &last, &position).await?,
            None => all(&snapshot, "it has no place in the change stream"),
        };
        let mut tables = Vec::new();
        for (name, collection) in &snapshot.collections {
            let read = match collection {
                Some(collection) => read(&snapshot, collection, touched.remove(name)).await,
                None => Ok(TableRead::nothing_new(name)),
            };
            tables.push(read.map_err(|error| error.table(name))?);
        }
        Ok(LogRead::new(tables, State::new(&position)?))
    }

    /// The server keeps nothing for a reader.
    async fn acknowledge(&self, _: &State) -> Result<()> {
        Ok(())
    }

    fn follow(&self) -> BoxStream<'static, ()> {
        let source = self.clone();
        Box::pin(stream! {
            loop {
                // The read that a failure wakes reports it, if it lasts.
                for await _ in source.news() {
                    yield;
                }
                tokio::time::sleep(POLL).await;
            }
        })
    }
}

impl MongoDbSource {
    /// Yields once a stream is open, for what came before it, and then for what it brings.
    fn news(&self) -> impl Stream<Item = Result<()>> {
        try_stream! {
            let server = self.login.connect().await?;
            let mut cursor = changes::open(&server, None, doc! {}, POLL).await.explain()?;
            yield;
            let mut woken = Instant::now();
            while let Some(batch) = cursor.try_next().await.explain()? {
                let is_ours = |it: Event| it.collections().any(|name| self.options.takes(name));
                let has_news = changes::events(&batch)?.process_results(|mut all| all.any(is_ours))?;
                if has_news || woken.elapsed() > IDLE {
                    yield;
                    woken = Instant::now();
                }
            }
        }
    }
}

/// Whether a read would start from a table's saved state.
pub(super) fn is_followed(request: &ReadRequest, name: &str) -> Result<bool> {
    Ok(request.table(name).state::<Followed>()?.is_some())
}

pub(super) fn require_stream(collection: &Collection) -> Result<()> {
    let what = match collection.kind {
        Kind::View | Kind::TimeSeries => "a view or a time series",
        // The stream passes over its writes in silence.
        Kind::Collection if collection.name.starts_with("system.") => "a system collection",
        Kind::Collection => return Ok(()),
    };
    Err(Error::config(format!("{what} has no change stream for `cdc` to follow"))
        .table(&collection.name)
        .hint("leave it out, or give it a publisher of its own"))
}

fn all(snapshot: &Snapshot<'_>, why: &'static str) -> BTreeMap<String, Touched> {
    snapshot.collections.keys().map(|name| (name.clone(), Touched::Unknown(why))).collect()
}

/// The collections that changed between two positions.
async fn touched(
    snapshot: &Snapshot<'_>,
    last: &Position,
    now: &Position,
) -> Result<BTreeMap<String, Touched>> {
    let [after, until] =
        [last, now].map(|it| Timestamp { time: it.seconds, increment: it.increment });
    // Another process may be of a restored server, which lacks the write that we saw last.
    let oplog = snapshot.server.sibling("local");
    let has_last = async || oplog.has_any("oplog.rs", doc! { "ts": after }).await.unwrap_or(false);
    if after > until || last.process != now.process && !has_last().await {
        return Ok(all(snapshot, "this may be another server, or a restored one"));
    }
    let names = snapshot.collections.keys().map(String::as_str).collect_vec();
    let (mut touched, mut bytes) = (BTreeMap::new(), 0);
    let note = |event: Event| {
        for name in event.collections() {
            let entry = touched.entry(name.to_owned()).or_insert(Touched::Keys(BTreeSet::new()));
            let Touched::Keys(keys) = entry else { continue };
            match event.document_key.as_ref().map(|it| it.as_bytes()) {
                None => *entry = Touched::Unknown("it was dropped or renamed"),
                Some(key) if bytes > MAX_KEY_BYTES || key.len() > MAX_KEY_LENGTH => {
                    *entry = Touched::Unknown("the keys that changed are too many or too long");
                }
                Some(key) if keys.insert(key.to_vec()) => bytes += key.len() + KEY_OVERHEAD,
                Some(_) => {}
            }
        }
    };
    Ok(match changes::replay(&snapshot.server, &names, after, until, note).await? {
        Replay::Complete => touched,
        Replay::Broken(why) => all(snapshot, why),
    })
}

async fn read(
    snapshot: &Snapshot<'_>,
    collection: &Collection,
    touched: Option<Touched>,
) -> Result<TableRead> {
    require_stream(collection)?;
    let (name, identity) = (&collection.name, collection.identity());
    let request = snapshot.request.table(name);
    let last: Option<Followed> = request.state()?;
    let why = match (&last, touched) {
        (None, _) => "it is new, or its table was rolled back or declared anew",
        (Some(last), _) if last.identity != identity => "another collection has taken its name",
        (Some(last), None) => return Ok(TableRead::nothing_new(name).with_state(State::new(last)?)),
        (_, Some(Touched::Unknown(why))) => why,
        _ if collection.is_capped() => "a capped collection may lose documents with no event",
        (Some(last), _) if request.key().unwrap_or(last.schema.key()) != [ID] => {
            "its key isn't `_id`, which is all that the change stream has"
        }
        (Some(last), Some(Touched::Keys(keys))) => {
            match edits(snapshot, collection, &last.schema, &keys).await? {
                Some(read) => return Ok(read.with_state(State::new(last)?)),
                None => "it has a new field, or a value of a new type",
            }
        }
    };
    if snapshot.request.position::<Position>()?.is_some() {
        snapshot.request.notices().say(format!("table `{name}` is read again: {why}"));
    }
    let read = snapshot.read_whole(collection, last.as_ref().map(|it| &it.schema)).await?;
    let schema = read.schema().cloned().ok_or_else(|| Error::bug("a whole read has no columns"))?;
    Ok(read.with_state(State::new(&Followed { identity, schema })?))
}

/// Deletes every key, and then gives the documents that are still there. `None` if they don't fit
/// the columns.
async fn edits(
    snapshot: &Snapshot<'_>,
    collection: &Collection,
    schema: &Schema,
    keys: &BTreeSet<Vec<u8>>,
) -> Result<Option<TableRead>> {
    let keys: Vec<_> = keys.iter().map(RawDocument::from_bytes).try_collect()?;
    let mut spooled = Spooled::default();
    spooled.add(&keys, &snapshot.spool)?;
    let deleted = std::mem::take(&mut spooled.blocks);
    for some in keys.chunks(KEYS_IN_A_QUERY) {
        let values = some.iter().flat_map(|key| key.iter()).map(|field| Bson::try_from(field?.1));
        let filter = doc! { ID: { "$in": values.collect::<Result<Vec<_>, _>>()? } };
        spooled = snapshot.fetch(&collection.name, filter, spooled).await?;
    }
    if snapshot.schema(collection, &spooled.survey, Some(schema))? != *schema {
        return Ok(None);
    }
    let key = schema.select(&[schema.require(ID)?]);
    let deletes = snapshot.spool.rows(deleted, Decoder::new(key)).map_ok(Piece::Deletes);
    let rows =
        snapshot.spool.rows(spooled.blocks, Decoder::new(schema.clone())).map_ok(Piece::Rows);
    let name = collection.name.clone();
    let read = TableRead::new(&name, schema.clone()).with_extent(Extent::Edits);
    Ok(Some(read.with_part(Part::new(deletes.chain(rows).map_err(move |it| it.table(&name))))))
}

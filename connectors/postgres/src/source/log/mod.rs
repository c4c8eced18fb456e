//! Following Postgres's log, through a logical slot.
//!
//! `setup` readies the server, a `stream` or one `bulk` query brings the log's messages, `reading`
//! picks the transactions that the run's snapshot sees, and `pgoutput` turns them into changes.

mod bulk;
mod members;
mod pgoutput;
mod position;
mod publication;
mod reading;
mod requirements;
mod setup;
mod slot;
mod stream;
mod text;
mod wire;

use std::{collections::HashSet, time::Duration};

use async_trait::async_trait;
use itertools::Itertools;
use tablecast_core::{Backlog, Error, Notices, Result};
use tablecast_sql::{
    Changes, Credentials, LogConnection, LogSetup, LoggedTable, ReadConnection, TableName,
};
use tokio::time::Instant;

pub(super) use self::setup::release;
use self::{
    pgoutput::Decoder,
    position::{Cut, Lsn, Position, Visibility},
    reading::{Reading, Replay},
    setup::{Names, Start},
    slot::Slot,
    stream::{Next, Stream},
    text::TextValues,
    wire::Wire,
};
use super::PostgresReader;
use crate::connection::{Access, Session};

/// The snapshot's transactions, and a place in the log that all their commits are before.
const CUT: &str = "
    select pg_snapshot_xmax(snapshot)::text::int8, array(select pg_snapshot_xip(snapshot)::text::int8),
        pg_current_wal_insert_lsn()::text
    from pg_current_snapshot() as snapshot";

/// Only what is flushed is sent. A commit flushes all before it, if it has written something.
const FLUSH: &str = "
    set local synchronous_commit = local; select pg_logical_emit_message(true, 'tablecast', '')";

/// How long the end of the log is waited for, before the server is made to flush it.
const FLUSH_WAIT: Duration = Duration::from_millis(10);

const WARNING_PERIOD: Duration = Duration::from_hours(1);

/// After this long with no word from the server, it is asked for one.
const SILENCE: Duration = Duration::from_secs(1);

/// How long the log may grow with nothing in it for us, before a run lets go of it. That run also
/// finds what isn't logged, such as a new column.
const IDLE: Duration = Duration::from_secs(5);

pub(super) struct PostgresLog {
    names: Names,
    feed: Feed,
    /// For what the reader's own connection can't do, since that holds the snapshot.
    helper: Helper,
    decoder: Decoder,
    position: Position,
    replay: Replay,
    cut: Cut,
    deferring_keys: HashSet<TableName>,
    /// When it last looked for forgotten slots.
    warned: Option<Instant>,
}

/// Where the log's messages come from.
enum Feed {
    Stream(Box<Stream>),
    /// Nothing has been read yet of a backlog that starts here.
    Backlog(Lsn),
    /// It has read in bulk, or dropped messages. Only a new connection can go on.
    Spent,
}

/// A connection that is made when it is first needed.
struct Helper {
    credentials: Credentials,
    session: Option<Session>,
}

#[async_trait]
impl LogConnection for PostgresLog {
    type Reader = PostgresReader;
    type Values = TextValues;
    type Position = Position;

    async fn check(
        reader: &mut PostgresReader,
        setup: &LogSetup,
        tables: &[LoggedTable],
    ) -> Result<()> {
        requirements::check(reader, &Names::of(setup), tables).await.map(drop)
    }

    async fn open(
        reader: &mut PostgresReader,
        setup: &LogSetup,
        tables: &[LoggedTable],
        saved: Option<Position>,
    ) -> Result<(Self, Option<String>)> {
        let Start { position, confirmed, end, lost } =
            setup::prepare(reader, setup, tables, saved).await?;
        let last = position.taken.first().filter(|it| it.at < position.at);
        let start = confirmed.max(last.map(|it| it.at).unwrap_or_default());
        let names = Names::of(setup);
        let feed = match bulk::suits(confirmed, end) {
            true => Feed::Backlog(confirmed),
            false => Feed::stream(&setup.credentials, &names, (start, confirmed)).await?,
        };
        let expected = position.taken.iter().copied().filter(|it| it.at >= start).collect();
        let log = Self {
            names,
            feed,
            helper: Helper { credentials: setup.credentials.clone(), session: None },
            decoder: Decoder::default(),
            position,
            replay: Replay { start, expected },
            cut: Cut::default(),
            deferring_keys: HashSet::new(),
            warned: None,
        };
        Ok((log, lost))
    }

    async fn protect_source(setup: &LogSetup) -> Result<()> {
        let mut session = Session::open(&setup.credentials.login().await?, Access::Looking).await?;
        publication::withdraw(&mut session, &Names::of(setup).own).await?;
        session.close().await;
        Ok(())
    }

    /// The log has no word on a change of the catalog.
    fn is_outdated(&self) -> bool {
        true
    }

    async fn begin(
        &mut self,
        reader: &mut PostgresReader,
        tables: &[TableName],
        changes: &Changes<TextValues>,
    ) -> Result<Option<String>> {
        if self.warned.is_none_or(|it| it.elapsed() > WARNING_PERIOD) {
            slot::warn_of_others(&mut reader.session, &self.names.slot, changes.notices()).await?;
            self.warned = Some(Instant::now());
        }
        let token = reader.begin(tables).await?;
        let (next, running, end): (_, _, String) = reader.session.row(sqlx::query_as(CUT)).await?;
        self.cut = Cut { snapshot: Visibility { next, running }, end: end.parse()? };
        Ok(token)
    }

    async fn define(
        &mut self,
        reader: &mut PostgresReader,
        tables: &[LoggedTable],
    ) -> Result<Vec<String>> {
        let members = members::of(reader, tables, &self.names.publication).await?;
        let mut stamps = vec![String::new(); tables.len()];
        for member in &members {
            stamps[member.table] +=
                &format!("{} {:?} {};", member.stamp, member.identity, member.defers_key);
        }
        let deferring = members.iter().filter(|it| it.defers_key);
        self.deferring_keys = deferring.map(|it| tables[it.table].name.clone()).collect();
        self.decoder.define(tables, members);
        Ok(stamps)
    }

    fn defers_key(&self, table: &TableName) -> bool {
        self.deferring_keys.contains(table)
    }

    async fn admit(
        &mut self,
        reader: &mut PostgresReader,
        tables: &[LoggedTable],
        fresh: &[usize],
    ) -> Result<()> {
        let (members, publication) = setup::publish(reader, &self.names, tables).await?;
        if publication != self.position.publication {
            return Err(Error::transient("the publication was made anew"));
        }
        let fresh = members.iter().filter(|it| fresh.binary_search(&it.table).is_ok());
        let relations = fresh.map(|member| member.id.into()).collect_vec();
        setup::outwait_writers(&mut reader.session, Some(&relations)).await
    }

    async fn read(
        &mut self,
        reader: &mut PostgresReader,
        changes: &mut Changes<TextValues>,
    ) -> Result<bool> {
        let (end, start, stored) = (self.cut.end, self.replay.start, self.position.at);
        let replay = std::mem::take(&mut self.replay);
        let mut reading =
            Reading::new((&self.cut, replay), &mut self.position, &mut self.decoder, changes);
        if let Feed::Backlog(confirmed) = self.feed {
            self.feed = Feed::Spent;
            let session = self.helper.flush(end).await?;
            let is_read = bulk::suits(confirmed, end)
                && bulk::read(session, &self.names, end, &mut reading).await?;
            // Nothing of ours has held the slot since it was looked at.
            if Slot::find(&mut reader.session, &self.names.slot)
                .await?
                .is_none_or(|it| it.confirmed > stored)
            {
                return Err(Error::transient("another reader has just moved the slot"));
            } else if is_read {
                return reading.finish(end).map(|_| true);
            }
            self.feed =
                Feed::stream(&self.helper.credentials, &self.names, (start, confirmed)).await?;
        }
        let stream = self.feed.streaming()?;
        let mut has_flushed = false;
        let mut is_past = false;
        while !is_past && (reading.is_in_transaction() || !stream.has_given(end)) {
            match stream.next(if has_flushed { SILENCE } else { FLUSH_WAIT }).await? {
                Next::Message(message) => is_past = reading.take(message)?.is_break(),
                Next::Silence if !has_flushed => {
                    has_flushed = self.helper.flush(end).await.map(|_| true)?
                }
                _ => {}
            }
        }
        match reading.finish(stream.reached)? {
            Some(deferred) => stream.put_back(deferred),
            None => self.feed = Feed::Spent,
        }
        Ok(true)
    }

    async fn rest(reader: &mut PostgresReader) -> Result<()> {
        reader.session.rest().await
    }

    fn position(&self) -> Position {
        self.position.clone()
    }

    async fn acknowledge(&mut self) -> Result<()> {
        self.feed.streaming()?.acknowledge(self.position.at).await
    }

    async fn acknowledge_anew(credentials: &Credentials, position: Position) -> Result<()> {
        let mut session = Session::open(&credentials.login().await?, Access::Looking).await?;
        let names = (&*position.slot, &*setup::own_name(&position.consumer));
        Slot::vacate(&mut session, names, &Notices::default()).await?;
        slot::advance(&mut session, &position.slot, position.at).await?;
        session.close().await;
        Ok(())
    }

    async fn wait(&mut self) -> Result<()> {
        let (stream, mut moved) = (self.feed.streaming()?, None);
        while moved.is_none_or(|since: Instant| since.elapsed() < IDLE) {
            let next = stream.next(SILENCE).await?;
            let has_moved = stream.reached > self.position.at;
            match next {
                Next::Message(message) => {
                    stream.put_back([message].into());
                    break;
                }
                Next::Urged if has_moved => break,
                _ => moved = moved.or(has_moved.then(Instant::now)),
            }
        }
        Ok(())
    }

    async fn close(self) -> Result<()> {
        if let Some(session) = self.helper.session {
            session.close().await;
        }
        match self.feed {
            Feed::Stream(stream) => stream.close().await,
            Feed::Backlog(_) | Feed::Spent => Ok(()),
        }
    }

    async fn backlog(reader: &mut PostgresReader, position: Position) -> Result<Backlog> {
        let end = sqlx::query_as("select pg_catalog.pg_current_wal_flush_lsn()::text");
        let (end,): (String,) = reader.session.row(end).await?;
        let slot = Slot::find(&mut reader.session, &position.slot).await?;
        Ok(Backlog::new(end.parse::<Lsn>()? != position.at)
            .with_held_bytes(slot.map_or(0, |it| it.held_bytes)))
    }
}

impl Helper {
    /// Has the server flush its log up to `end`.
    async fn flush(&mut self, end: Lsn) -> Result<&mut Session> {
        let session = match self.session.take() {
            Some(session) => session,
            None => Session::open(&self.credentials.login().await?, Access::Writing).await?,
        };
        let session = self.session.insert(session);
        session.restart(Access::Writing).await?;
        session.execute(format!("{FLUSH} where pg_current_wal_flush_lsn() < '{end}'")).await?;
        session.rest().await.map(|()| session)
    }
}

impl Feed {
    async fn stream(
        credentials: &Credentials,
        names: &Names,
        (start, confirmed): (Lsn, Lsn),
    ) -> Result<Self> {
        let login = credentials.login().await?;
        let wire = Wire::open(&login, &names.own, (&names.slot, &names.publication), start).await?;
        Ok(Self::Stream(Stream::new(wire, (start, confirmed), login.stall_timeout()).into()))
    }

    fn streaming(&mut self) -> Result<&mut Stream> {
        match self {
            Self::Stream(stream) => Ok(stream),
            Self::Backlog(_) | Self::Spent => Err(Error::transient("the log must be opened anew")),
        }
    }
}

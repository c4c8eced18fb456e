//! Following Postgres's log, through a logical slot.
//!
//! A run takes just the transactions that its snapshot sees, so that the log and the snapshot agree
//! with no lock and no second slot. Those are nearly, but not quite, a prefix of the log: a commit
//! is written before it shows, and may wait for a standby in between.
//!
//! Say that the log has the commits A, B and C when the snapshot begins, and B doesn't show yet. The
//! run takes A and C. Its position is at B, and lists A and C as taken. The next run takes B from
//! memory. After a crash it reads on from A instead, and skips A and C. If it doesn't meet both, or
//! meets another commit before B, the server was restored or replaced, and all is read again.

mod members;
mod pgoutput;
mod position;
mod publication;
mod requirements;
mod setup;
mod slot;
mod stream;
mod text;
mod wire;

use std::{
    collections::{HashSet, VecDeque},
    time::Duration,
};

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
    position::{Commit, Lsn, Position, Visibility},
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

/// More than this of the transactions that are left for the next run isn't kept in memory.
const DEFERRED_BYTES: usize = 8 << 20;

pub(super) struct PostgresLog {
    credentials: Credentials,
    names: Names,
    stream: Stream,
    decoder: Decoder,
    position: Position,
    /// The transactions that were taken before this connection, and that it has yet to meet again.
    expected: Vec<Commit>,
    /// This round's snapshot, and where its read ends.
    cut: (Visibility, Lsn),
    deferring_keys: HashSet<TableName>,
    /// Whether messages were dropped that only a new connection gets again.
    is_spent: bool,
    flusher: Option<Session>,
    /// When it last looked for forgotten slots.
    warned: Option<Instant>,
}

/// What becomes of the transaction that is being read.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Taken,
    Skipped,
    Deferred,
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
        let Start { position, confirmed, lost } =
            setup::prepare(reader, setup, tables, saved).await?;
        let last = position.taken.first().filter(|it| it.at < position.at);
        let start = confirmed.max(last.map(|it| it.at).unwrap_or_default());
        let (names, login) = (Names::of(setup), setup.credentials.login().await?);
        let wire = Wire::open(&login, &names.own, (&names.slot, &names.publication), start).await?;
        let log = Self {
            credentials: setup.credentials.clone(),
            names,
            stream: Stream::new(wire, (start, confirmed), login.stall_timeout()),
            decoder: Decoder::default(),
            expected: position.taken.iter().copied().filter(|it| it.at >= start).collect(),
            position,
            cut: Default::default(),
            deferring_keys: HashSet::new(),
            is_spent: false,
            flusher: None,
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
        self.cut = (Visibility { next, running }, end.parse()?);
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
        _: &mut PostgresReader,
        changes: &mut Changes<TextValues>,
    ) -> Result<bool> {
        let (mut deferred, mut deferred_bytes) = (VecDeque::new(), 0);
        let (mut fate, mut first_left, mut has_flushed) = (None, None, false);
        let (start, end) = (self.position.at, self.cut.1);
        let mut has_diverged = false;
        while fate.is_some() || !self.stream.returned.is_empty() || self.stream.reached < end {
            let message =
                match self.stream.next(if has_flushed { SILENCE } else { FLUSH_WAIT }).await? {
                    Next::Message(message) => message,
                    Next::Silence if !std::mem::replace(&mut has_flushed, true) => {
                        self.flush().await?;
                        continue;
                    }
                    _ => continue,
                };
            if let Some((commit, id)) = pgoutput::begun(&message) {
                if commit.at >= end {
                    first_left.get_or_insert(commit.at);
                    self.stream.returned.push_front(message);
                    break;
                }
                let known = self.expected.iter().position(|it| *it == commit);
                has_diverged |= known.is_none() && commit.at < start;
                fate = Some(if known.map(|at| self.expected.remove(at)).is_some() {
                    Fate::Skipped
                } else if self.cut.0.sees(id) {
                    self.position.take(commit, first_left.is_none());
                    Fate::Taken
                } else {
                    first_left.get_or_insert(commit.at);
                    Fate::Deferred
                });
            }
            self.decoder.learn(&message)?;
            let now = if pgoutput::committed(&message).is_some() { fate.take() } else { fate };
            match now {
                Some(Fate::Taken) => self.decoder.apply(&message, changes)?,
                Some(Fate::Deferred) => {
                    deferred_bytes += message.len() + size_of_val(&message);
                    self.is_spent |= deferred_bytes > DEFERRED_BYTES;
                    deferred.extend((!self.is_spent).then_some(message));
                }
                Some(Fate::Skipped) | None => {}
            }
        }
        deferred.append(&mut self.stream.returned);
        self.stream.returned = deferred;
        if has_diverged || !self.expected.is_empty() {
            changes.read_all_again(
                "the server's log isn't the one that was last read, as after a restore",
            );
            self.position.taken.retain(|it| !self.expected.contains(it));
            self.expected.clear();
        }
        self.position.advance(first_left.unwrap_or(self.stream.reached));
        changes.set_aside().map(|()| true)
    }

    async fn rest(reader: &mut PostgresReader) -> Result<()> {
        reader.session.rest().await
    }

    fn position(&self) -> Position {
        self.position.clone()
    }

    async fn acknowledge(&mut self) -> Result<()> {
        if self.is_spent {
            return Err(Error::transient("the connection must be made anew"));
        }
        self.stream.acknowledge(self.position.at).await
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
        let mut moved = None;
        while moved.is_none_or(|since: Instant| since.elapsed() < IDLE) {
            let next = self.stream.next(SILENCE).await?;
            let has_moved = self.stream.reached > self.position.at;
            match next {
                Next::Message(message) => {
                    self.stream.returned.push_front(message);
                    break;
                }
                Next::Urged if has_moved => break,
                _ => moved = moved.or(has_moved.then(Instant::now)),
            }
        }
        Ok(())
    }

    async fn close(self) -> Result<()> {
        if let Some(flusher) = self.flusher {
            flusher.close().await;
        }
        self.stream.close().await
    }

    async fn backlog(reader: &mut PostgresReader, position: Position) -> Result<Backlog> {
        let end = sqlx::query_as("select pg_catalog.pg_current_wal_flush_lsn()::text");
        let (end,): (String,) = reader.session.row(end).await?;
        let slot = Slot::find(&mut reader.session, &position.slot).await?;
        Ok(Backlog::new(end.parse::<Lsn>()? != position.at, slot.map_or(0, |it| it.held_bytes)))
    }
}

impl PostgresLog {
    /// Has the server flush its log up to the cut. The reader's own connection holds the snapshot.
    async fn flush(&mut self) -> Result<()> {
        let mut flusher = match self.flusher.take() {
            Some(flusher) => flusher,
            None => Session::open(&self.credentials.login().await?, Access::Writing).await?,
        };
        flusher.restart(Access::Writing).await?;
        flusher
            .execute(format!("{FLUSH} where pg_current_wal_flush_lsn() < '{}'", self.cut.1))
            .await?;
        flusher.rest().await?;
        self.flusher = Some(flusher);
        Ok(())
    }
}

//! Following the binary log of MySQL and MariaDB. The driver carries its events, and they are
//! decoded here.
//!
//! A first round reads to the log's end with no snapshot, which is all that most runs need. If a
//! table must be fetched from or read whole, the next round begins one, and reads on to where that
//! lies.

mod binlog;
mod cascades;
mod columns;
mod events;
mod fields;
mod input;
mod json;
mod numbers;
mod requirements;
mod snapshot;
mod statements;
mod tokens;
mod transaction;
mod watched;

use std::{
    collections::HashSet,
    marker::PhantomData,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use itertools::Itertools;
use mysql_async::Row;
use serde::{Deserialize, Serialize};
use tablecast_core::{Backlog, Error, Result};
use tablecast_sql::{Changes, LogConnection, LogSetup, LoggedTable, TableName};

use self::{
    binlog::{Binlog, Place},
    events::{
        Event,
        kind::{HEARTBEATS, PAYLOAD},
    },
    snapshot::Window,
    statements::Statement,
    transaction::{Prepared, Transactions},
    watched::Watched,
};
use super::{MySqlReader, values::MySqlValues};
use crate::connection::{Brand, Flavor};

/// The catalog is looked up again after this time, for DDL that a session kept out of the log.
const DEFINITIONS_LAST: Duration = Duration::from_mins(1);

/// A quiet log is looked at after this time, since MariaDB doesn't tell a reader of a reset.
const QUIET: Duration = Duration::from_secs(15);

/// How long and how far the log may grow with nothing in it for us, before a run moves on in it.
const IDLE_TIME: Duration = Duration::from_secs(5);
const IDLE_BYTES: usize = 8 << 20;

/// After this many heartbeats in a row short of the log's end, the server has no more to send. One
/// that is there with no wait is from earlier.
const MOST_HEARTBEATS: u32 = 3;
const NO_WAIT: Duration = Duration::from_millis(200);

/// What a store has taken from a server's log.
#[derive(Serialize, Deserialize)]
pub(super) struct Position {
    server: String,
    place: Place,
    /// When that file was begun.
    begun: u32,
    prepared: Prepared,
}

pub(super) struct MySqlLog<B> {
    setup: LogSetup,
    server: String,
    binlog: Binlog,
    prepared: Prepared,
    /// The XA transactions that have committed since the last snapshot began.
    xa_commits: HashSet<String>,
    watched: Watched,
    /// When the catalog was looked up, unless it may have changed since.
    defined: Option<Instant>,
    /// Whether this round is one more for the sake of DDL.
    looks_again: bool,
    cut: Cut,
    brand: PhantomData<fn() -> B>,
}

/// Where a round's read ends.
#[derive(Default)]
struct Cut {
    end: Place,
    /// Where its snapshot's [`Window`] starts, if it has a snapshot.
    start: Option<Place>,
}

#[async_trait]
impl<B: Brand> LogConnection for MySqlLog<B> {
    type Reader = MySqlReader<B>;
    type Values = MySqlValues;
    type Position = Position;

    async fn check(
        reader: &mut Self::Reader,
        setup: &LogSetup,
        tables: &[LoggedTable],
    ) -> Result<()> {
        requirements::check(&mut reader.session, setup, tables).await
    }

    async fn open(
        reader: &mut Self::Reader,
        setup: &LogSetup,
        tables: &[LoggedTable],
        saved: Option<Position>,
    ) -> Result<(Self, Option<String>)> {
        Self::check(reader, setup, tables).await?;
        let session = &mut reader.session;
        let id = if session.flavor == Flavor::MySql {
            "select @@server_uuid"
        } else {
            "select concat(@@server_id)"
        };
        let (server, end) =
            (session.query(id, &[]).await?.pop().unwrap_or_default(), binlog::end(session).await?);
        let resumed = match saved {
            None => Err(None),
            Some(saved) if saved.server != server => {
                Err(Some("this is another server than was last read"))
            }
            Some(Position { place, begun, prepared, .. }) => {
                let opened = if place <= end {
                    Binlog::open(&setup.credentials, place).await?
                } else {
                    None
                };
                let opened = opened.filter(|it| it.begun == begun).map(|it| (it, prepared));
                opened.ok_or(Some("the server's log no longer has the place that was last read"))
            }
        };
        let ((binlog, prepared), lost) = match resumed {
            Ok(resumed) => (resumed, None),
            Err(lost) => ((open_at(setup, end).await?, Prepared::new()), lost.map(String::from)),
        };
        let log = Self {
            setup: setup.clone(),
            server,
            binlog,
            prepared,
            xa_commits: HashSet::new(),
            watched: Watched::default(),
            defined: None,
            looks_again: false,
            cut: Cut::default(),
            brand: PhantomData,
        };
        Ok((log, lost))
    }

    fn is_outdated(&self) -> bool {
        self.defined.is_none_or(|it| it.elapsed() > DEFINITIONS_LAST)
    }

    async fn begin(
        &mut self,
        reader: &mut Self::Reader,
        _: &[TableName],
        changes: &Changes<MySqlValues>,
    ) -> Result<Option<String>> {
        let committed = std::mem::take(&mut self.xa_commits);
        self.cut = match changes.needing_snapshot().next() {
            Some(_) => {
                let Window { start, end } = snapshot::begin(&mut reader.session, committed).await?;
                Cut { end, start: Some(start) }
            }
            None => Cut { end: binlog::end(&mut reader.session).await?, start: None },
        };
        Ok(None)
    }

    async fn define(
        &mut self,
        reader: &mut Self::Reader,
        tables: &[LoggedTable],
    ) -> Result<Vec<String>> {
        let (watched, hidden) = Watched::load(&mut reader.session, tables).await?;
        if !hidden.is_empty() {
            Self::check(reader, &self.setup, tables).await?;
        }
        (self.watched, self.defined) = (watched, Some(Instant::now()));
        Ok(self.watched.tables.iter().take(tables.len()).map(|it| it.stamp.clone()).collect())
    }

    async fn admit(
        &mut self,
        reader: &mut Self::Reader,
        tables: &[LoggedTable],
        _: &[usize],
    ) -> Result<()> {
        Self::check(reader, &self.setup, tables).await
    }

    async fn read(
        &mut self,
        reader: &mut Self::Reader,
        changes: &mut Changes<MySqlValues>,
    ) -> Result<bool> {
        if self.cut.start.is_none() && self.cut.end < self.binlog.place {
            return Err(binlog::replaced());
        }
        let has_ddl = self.read_events(changes).await?;
        changes.set_aside()?;
        let needing =
            changes.needing_snapshot().map(|at| self.watched.tables[at].name.clone()).collect_vec();
        if has_ddl {
            self.defined = None;
        }
        let Cut { end, start: Some(start) } = &self.cut else {
            // DDL may have made a table that a wildcard matches, which is worth one more round.
            self.looks_again = has_ddl && !self.looks_again;
            return Ok(needing.is_empty() && !self.looks_again);
        };
        let is_level = self.binlog.place == *end && start <= end && changes.in_doubt().is_none();
        if is_level {
            reader.touch(&needing).await?;
        }
        Ok(is_level)
    }

    async fn rest(reader: &mut Self::Reader) -> Result<()> {
        reader.session.execute("commit").await.map(drop)
    }

    fn position(&self) -> Position {
        let (server, place, prepared) =
            (self.server.clone(), self.binlog.place.clone(), self.prepared.clone());
        Position { server, place, begun: self.binlog.begun, prepared }
    }

    async fn wait(&mut self) -> Result<()> {
        let (mut moved, mut bytes) = (None::<Instant>, 0);
        let start = Instant::now();
        while !self.is_outdated()
            && start.elapsed() < QUIET
            && moved.is_none_or(|it| it.elapsed() < IDLE_TIME)
            && bytes < IDLE_BYTES
        {
            let Some(event) = self.binlog.look().await? else { continue };
            moved.get_or_insert_with(Instant::now);
            bytes += event.data().len() + size_of_val(event);
            match Event::parse(event.header().event_type_raw(), event.data()) {
                Event::TableMap(map)
                    if self.watched.find(&transaction::key_of(&self.watched, &map)).is_some() =>
                {
                    break;
                }
                Event::Statement(Statement::Harmless | Statement::Commit) => {}
                Event::Statement(_) | Event::Unknown => break,
                _ => {}
            }
        }
        Ok(())
    }

    async fn close(self) -> Result<()> {
        Ok(())
    }

    /// The server keeps its log by age and not for us, so this is how much it must not drop yet.
    async fn backlog(
        reader: &mut Self::Reader,
        Position { place, .. }: Position,
    ) -> Result<Backlog> {
        let files: Vec<Row> = reader.session.query("show binary logs", &[]).await?;
        let ends =
            files.iter().filter_map(|row| Some(Place { file: row.get(0)?, offset: row.get(1)? }));
        let unread =
            |end: Place| end.offset - if end.file == place.file { place.offset } else { 0 };
        let bytes = ends.filter(|end| *end > place).map(unread).sum();
        Ok(Backlog::new(binlog::end(&mut reader.session).await? != place).with_held_bytes(bytes))
    }
}

impl<B> MySqlLog<B> {
    /// Reads up to the cut, and says whether the catalog may have changed by then.
    async fn read_events(&mut self, changes: &mut Changes<MySqlValues>) -> Result<bool> {
        let Cut { end, start } = &self.cut;
        let mut transactions = Transactions::new(&self.watched, changes, &mut self.prepared);
        let (mut is_unpacking, mut heartbeats) = (false, 0);
        while is_unpacking || self.binlog.place < *end {
            if !is_unpacking && start.as_ref().is_some_and(|start| self.binlog.place >= *start) {
                transactions.changes().enter_window();
            }
            let waited = Instant::now();
            let Some(next) = self.binlog.next(is_unpacking).await? else {
                transactions.changes().enter_window();
                transactions.changes().read_all_again("the server can't read its own log");
                self.binlog = open_at(&self.setup, end.clone()).await?;
                return Ok(true);
            };
            let (kind, event) = (next.header().event_type_raw(), next.data());
            let event = Event::parse(kind, event);
            heartbeats = if HEARTBEATS.contains(&kind) && waited.elapsed() > NO_WAIT {
                heartbeats + 1
            } else {
                0
            };
            if heartbeats == MOST_HEARTBEATS {
                return Err(binlog::replaced());
            }
            // The driver gives nothing for a transaction that it can't decompress.
            if is_unpacking && (matches!(event, Event::Boundary) || HEARTBEATS.contains(&kind)) {
                transactions.take(Event::Unknown)?;
                is_unpacking = false;
            }
            let has_ended = transactions.take(event)?;
            is_unpacking = kind == PAYLOAD || is_unpacking && !has_ended;
        }
        self.xa_commits.extend(transactions.xa_commits);
        Ok(transactions.has_ddl)
    }
}

async fn open_at(setup: &LogSetup, place: Place) -> Result<Binlog> {
    let opened = Binlog::open(&setup.credentials, place).await?;
    opened.ok_or_else(|| Error::transient("the server can't read its log from where that ends"))
}

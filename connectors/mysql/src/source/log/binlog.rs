//! The connection that streams a binary log, and places in that log.

use std::{cmp::Ordering, collections::VecDeque, time::Duration};

use futures::StreamExt;
use mysql_async::{BinlogStream, BinlogStreamRequest, DriverError, Row, binlog::events::Event};
use serde::{Deserialize, Serialize};
use tablecast_core::{Error, Result};
use tablecast_sql::Credentials;

use super::events::kind::{FORMAT, HEARTBEATS, ROTATE};
use crate::{
    connection::{Flavor, Session},
    error::Explain,
};

/// It asks for a heartbeat each second, in both servers' words, and for MariaDB's own events.
const SETTINGS: &str = "
    set @master_heartbeat_period = 1000000000, @source_heartbeat_period = 1000000000,
        @mariadb_slave_capability = 4";

/// The server can't read the log from where it was asked to.
const UNREADABLE: u16 = 1236;

/// The flag of an event that the server made up for this connection.
const ARTIFICIAL: u16 = 0x20;

/// A place between two events.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Place {
    pub file: String,
    pub offset: u64,
}

impl Place {
    /// A file's name ends in its number.
    fn order(&self) -> (Option<u64>, u64) {
        (self.file.rsplit('.').next().and_then(|number| number.parse().ok()), self.offset)
    }
}

impl PartialOrd for Place {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.order().cmp(&other.order())).filter(|order| order.is_ne() || self == other)
    }
}

/// The server's own word on its log, or `None` if this user may not ask.
pub(super) async fn status(session: &mut Session) -> Result<Option<Vec<Row>>> {
    let is_renamed = session.flavor == Flavor::MySql && session.conn.server_version() >= (8, 2, 0);
    session
        .query_if_allowed(if is_renamed { "show binary log status" } else { "show master status" })
        .await
}

/// Where the log ends, which is always between two transactions.
pub(super) async fn end(session: &mut Session) -> Result<Place> {
    let row = status(session).await?.unwrap_or_default().pop();
    let place = row.and_then(|row| Some(Place { file: row.get(0)?, offset: row.get(1)? }));
    place.ok_or_else(|| Error::transient("the server no longer says where its log ends"))
}

pub(super) struct Binlog {
    stream: BinlogStream,
    patience: Duration,
    /// Events that have been looked at, and not yet taken.
    ahead: VecDeque<Event>,
    /// Where the events that have been taken end.
    pub place: Place,
    /// When that file was begun. After a reset or a restore, another may have its name.
    pub begun: u32,
    /// The start of the file that the server was writing when this connection was made.
    opened_in: Place,
}

impl Binlog {
    /// `None` if the server has no such place.
    pub async fn open(credentials: &Credentials, place: Place) -> Result<Option<Self>> {
        let mut session = Session::open_for_log(credentials).await?;
        session.execute(SETTINGS).await?;
        let opened_in = Place { offset: 0, ..end(&mut session).await? };
        // A replica that has the id of another takes its place.
        let request = BinlogStreamRequest::new(rand::random::<u32>() | 1 << 31);
        let request = request.with_filename(place.file.as_bytes()).with_pos(place.offset);
        let Session { conn, watchdog, .. } = session;
        let stream =
            watchdog.guard(async { conn.get_binlog_stream(request).await.explain() }).await?;
        let patience = credentials.login().await?.stall_timeout();
        let mut binlog =
            Self { stream, patience, ahead: VecDeque::new(), place, begun: 0, opened_in };
        while let Some(event) = binlog.receive().await? {
            if event.header().event_type_raw() == FORMAT {
                return Ok(Some(Self { begun: event.header().timestamp(), ..binlog }));
            }
        }
        Ok(None)
    }

    /// Takes the next event. `None` if the server can't read on. One that `is_unpacked` came within
    /// a compressed transaction, and has no place of its own.
    pub async fn next(&mut self, is_unpacked: bool) -> Result<Option<Event>> {
        let event = match self.ahead.pop_front() {
            Some(event) => Some(event),
            None => self.receive().await?,
        };
        let Some(event) = event else { return Ok(None) };
        let (header, data) = (event.header(), event.data());
        let (kind, end) = (header.event_type_raw(), header.log_pos());
        if kind == FORMAT {
            self.begun = header.timestamp();
        }
        if let (ROTATE, Some((offset, file))) = (kind, data.split_first_chunk()) {
            let file = String::from_utf8_lossy(file).into_owned();
            // Only a file from before a restart ends with no word. Any other was deleted under us.
            let is_announced = header.flags_raw() & ARTIFICIAL == 0 || file == self.place.file;
            if !is_announced && self.place >= self.opened_in {
                return Err(replaced());
            }
            self.place = Place { file, offset: u64::from_le_bytes(*offset) };
        } else if !is_unpacked
            && end != 0
            && header.flags_raw() & ARTIFICIAL == 0
            && !HEARTBEATS.contains(&kind)
        {
            // One transaction can take a file past 4 GiB, and an event has only 32 bits of that.
            self.place.offset += u64::from(end.wrapping_sub(self.place.offset as u32));
        }
        Ok(Some(event))
    }

    /// Looks at one more event, and leaves it to be taken. It may be cancelled at any point.
    pub async fn look(&mut self) -> Result<Option<&Event>> {
        let event =
            self.receive().await?.ok_or_else(|| Error::transient("the log can't be read on"))?;
        if HEARTBEATS.contains(&event.header().event_type_raw()) {
            return Ok(None);
        }
        self.ahead.push_back(event);
        Ok(self.ahead.back())
    }

    async fn receive(&mut self) -> Result<Option<Event>> {
        let lost = |why| Error::transient(format!("the connection to the server's log {why}"));
        match tokio::time::timeout(self.patience, self.stream.next()).await {
            Ok(Some(Err(mysql_async::Error::Server(it)))) if it.code == UNREADABLE => Ok(None),
            Ok(Some(Err(mysql_async::Error::Driver(DriverError::PacketTooLarge)))) => Ok(None),
            Ok(Some(event)) => event.explain().map(Some),
            Ok(None) => Err(lost("was closed")),
            Err(_) => Err(lost("has passed nothing for too long")),
        }
    }
}

/// MariaDB goes on sending from a file that `reset master` has replaced. A new connection finds out.
pub(super) fn replaced() -> Error {
    Error::transient("the server's log isn't the one that is being sent, and may have been reset")
}

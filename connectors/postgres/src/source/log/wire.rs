//! A replication connection, which the driver doesn't have.

use std::{
    io,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use percent_encoding::percent_decode_str;
use postgres_protocol::{
    authentication::{
        md5_hash,
        sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256},
    },
    message::frontend,
};
use sqlx::ConnectOptions;
use tablecast_core::{
    Error, ErrorKind, Result,
    internal::postgres::{Server, Socket},
};
use tablecast_sql::Login;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::timeout,
};

use super::position::Lsn;
use crate::{connection::QUOTING, error, types::EPOCH_MICROS, url};

/// The log's text is written by these, as a table's is when it is read.
const SETTINGS: [(&str, &str); 9] = [
    ("replication", "database"),
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, MDY"),
    ("TimeZone", "UTC"),
    ("intervalstyle", "iso_8601"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
    ("lc_monetary", "C"),
    ("statement_timeout", "0"),
];

const READ_BYTES: usize = 256 << 10;

const TRICKLE_BYTES: usize = 4 << 10;

/// How long the server gets to finish what it is sending, once it is told to stop.
const FAREWELL: Duration = Duration::from_secs(2);

/// What the server sends once it streams.
pub(super) enum Frame {
    /// A message of the log.
    Data(Bytes),
    /// It has sent every transaction that committed before `sent`.
    Keepalive { sent: Lsn, wants_reply: bool },
}

/// A stream of a slot's changes. Reading and writing may be cancelled at any point.
pub(super) struct Wire {
    socket: Box<dyn Socket>,
    incoming: BytesMut,
    outgoing: BytesMut,
    last_read: usize,
    server: Server,
}

impl Wire {
    /// Signs in under an application's `name`, and starts streaming.
    pub async fn open(
        login: &Login,
        name: &str,
        (slot, publication): (&str, &str),
        from: Lsn,
    ) -> Result<Self> {
        let server = url::server(login)?;
        let connecting = |cause| error::connecting(sqlx::Error::Io(cause), login);
        let open = async {
            let socket = server.socket().await.map_err(connecting)?;
            let (incoming, outgoing) = Default::default();
            let mut wire = Self { socket, incoming, outgoing, last_read: 0, server };
            wire.sign_in(name).await.map_err(|error| {
                let error = error.context("can't open a replication connection");
                match error.kind() {
                    ErrorKind::Bug => error
                        .with_kind(ErrorKind::Config)
                        .hint("`cdc` needs the server's own address, and not that of a pooler"),
                    _ => error,
                }
            })?;
            Ok::<_, Error>(wire)
        };
        let opened = timeout(login.connect_timeout(), open).await;
        let mut wire = opened.map_err(|_| connecting(io::ErrorKind::TimedOut.into()))??;
        let (slot, names) = (QUOTING.quote(slot), QUOTING.quote(publication).replace('\'', "''"));
        let options = format!("proto_version '1', publication_names '{names}'");
        frontend::query(
            &format!("START_REPLICATION SLOT {slot} LOGICAL {from} ({options})"),
            &mut wire.outgoing,
        )?;
        wire.send().await?;
        Ok(wire)
    }

    async fn sign_in(&mut self, name: &str) -> Result<()> {
        let options = self.server.options.clone();
        let user = options.get_username();
        let given = [("database", options.get_database()), ("options", options.get_options())];
        let given = given.into_iter().filter_map(|(key, value)| Some((key, value?)));
        let parameters = given.chain([("user", user), ("application_name", name)]).chain(SETTINGS);
        frontend::startup_message(parameters, &mut self.outgoing)?;
        // The driver gives its password away only within a URL, and panics if an odd name spoils that.
        let url = options.clone().username("user").socket("/").to_url_lossy();
        let password: Vec<u8> = percent_decode_str(url.password().unwrap_or_default()).collect();
        let mut scram = None;
        loop {
            self.send().await?;
            let (tag, mut body) = self.message().await?;
            let out = &mut self.outgoing;
            match (tag, body.try_get_u32().ok().filter(|_| tag == b'R'), &mut scram) {
                (b'Z', ..) => return Ok(()),
                (_, None | Some(0), _) => {}
                (_, Some(3), _) => frontend::password_message(&password, out)?,
                (_, Some(5), _) => {
                    let hash =
                        md5_hash(user.as_bytes(), &password, body.try_get_u32()?.to_be_bytes());
                    frontend::password_message(hash.as_bytes(), out)?;
                }
                (_, Some(10), _) => {
                    let scram =
                        scram.insert(ScramSha256::new(&password, ChannelBinding::unsupported()));
                    frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), out)?;
                }
                (_, Some(11), Some(scram)) => {
                    scram.update(&body)?;
                    frontend::sasl_response(scram.message(), out)?;
                }
                (_, Some(12), Some(scram)) => scram.finish(&body)?,
                _ => return Err(Error::config("the server asks for more than a password")),
            }
        }
    }

    /// The next frame, if it has arrived whole.
    pub fn frame(&mut self) -> Result<Option<Frame>> {
        // A slot that is dropped or invalidated meanwhile is found out by the next connection.
        while let Some((tag, mut body)) =
            self.buffered().map_err(|it| it.with_kind(ErrorKind::Transient))?
        {
            match (tag, body.try_get_u8()) {
                // Two positions and a time come first.
                (b'd', Ok(b'w')) if body.len() > 24 => {
                    return Ok(Some(Frame::Data(body.slice(24..))));
                }
                (b'd', Ok(b'k')) => {
                    let (sent, _time) = (Lsn(body.try_get_u64()?), body.try_get_i64()?);
                    return Ok(Some(Frame::Keepalive {
                        sent,
                        wants_reply: body.try_get_u8()? != 0,
                    }));
                }
                (b'W' | b'N' | b'S', _) => {}
                _ => return Err(lost("the server has ended the stream")),
            }
        }
        Ok(None)
    }

    /// Waits for more bytes.
    pub async fn receive(&mut self) -> Result<()> {
        if self.incoming.capacity() - self.incoming.len() < READ_BYTES / 4 {
            self.incoming.reserve(READ_BYTES);
        }
        self.last_read = self.socket.read_buf(&mut self.incoming).await.map_err(lost)?;
        if self.last_read == 0 { Err(lost("the server has closed it")) } else { Ok(()) }
    }

    /// Whether the last bytes came in a small amount.
    pub fn trickles(&self) -> bool {
        self.last_read < TRICKLE_BYTES
    }

    /// Tells the server that all before `stored` is durable, and may ask how far it has sent.
    pub async fn report(&mut self, stored: Lsn, wants_reply: bool) -> Result<()> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
        let mut status = vec![b'r'];
        // Written, flushed and applied.
        (0..3).for_each(|_| status.put_u64(stored.0));
        status.put_i64(now as i64 - EPOCH_MICROS);
        status.put_u8(wants_reply.into());
        frontend::CopyData::new(status.as_slice())?.write(&mut self.outgoing);
        self.send().await
    }

    /// Ends the stream. The server's answer proves that it has taken all that came before.
    pub async fn close(mut self) -> Result<()> {
        let farewell = async {
            frontend::copy_done(&mut self.outgoing);
            self.send().await?;
            while self.message().await?.0 != b'Z' {}
            frontend::terminate(&mut self.outgoing);
            self.send().await
        };
        timeout(FAREWELL, farewell).await.map_err(lost)?
    }

    async fn send(&mut self) -> Result<()> {
        self.socket.write_all_buf(&mut self.outgoing).await.map_err(lost)?;
        self.socket.flush().await.map_err(lost)
    }

    async fn message(&mut self) -> Result<(u8, Bytes)> {
        loop {
            match self.buffered()? {
                Some(message) => return Ok(message),
                None => self.receive().await?,
            }
        }
    }

    /// A message is a tag, and a length that counts itself.
    fn buffered(&mut self) -> Result<Option<(u8, Bytes)>> {
        let Some(&[tag, length @ ..]) = self.incoming.first_chunk::<5>() else { return Ok(None) };
        let end = (u32::from_be_bytes(length) as usize).max(4) + 1;
        if self.incoming.len() < end {
            return Ok(None);
        }
        let mut body = self.incoming.split_to(end).freeze();
        body.advance(5);
        if tag == b'E' { Err(refusal(&body)) } else { Ok(Some((tag, body))) }
    }
}

fn refusal(fields: &[u8]) -> Error {
    let fields = String::from_utf8_lossy(fields);
    let field = |tag: char| fields.split('\0').find_map(|it| it.strip_prefix(tag));
    let (code, message) = (field('C').unwrap_or_default(), field('M').unwrap_or_default());
    error::refused(code, (message, field('D')), field('H'))
}

pub(super) fn lost(cause: impl std::fmt::Display) -> Error {
    Error::transient(format!("the connection to Postgres's log was lost: {cause}"))
        .hint("check the server and the network, and run again")
}

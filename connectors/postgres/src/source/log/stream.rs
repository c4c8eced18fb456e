//! A slot's messages in order, with how far the server has come.

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use tablecast_core::Result;
use tokio::time::{Instant, timeout_at};

use super::{
    pgoutput,
    position::Lsn,
    wire::{Frame, Wire, lost},
};

/// The server ends a connection that it hasn't heard from in a minute, or what it is set to.
const REPORT_PERIOD: Duration = Duration::from_secs(1);

/// The server sends each row by itself, and is slowed by a reader that wakes for each. So once a read
/// has proved long, they are left to gather.
const EAGER_WAITS: u32 = 200;
const GATHERING: Duration = Duration::from_millis(1);

pub(super) struct Stream {
    wire: Wire,
    /// Messages that were put back, to be given first.
    returned: VecDeque<Bytes>,
    /// Every transaction that committed before this has arrived.
    pub reached: Lsn,
    /// What the server has been told is stored.
    stored: Lsn,
    reported: Instant,
    patience: Duration,
    silence: Duration,
    /// How often it has waited for bytes since the last acknowledgement.
    waits: u32,
}

/// What came of waiting for a message.
pub(super) enum Next {
    Message(Bytes),
    /// The server may have come further.
    Progress,
    /// The server wants an answer before its time, as it does when it is shutting down.
    Urged,
    Silence,
}

impl Stream {
    pub fn new(wire: Wire, (start, stored): (Lsn, Lsn), patience: Duration) -> Self {
        let (returned, reported, silence) = (VecDeque::new(), Instant::now(), Duration::ZERO);
        Self { wire, returned, reached: start, stored, reported, patience, silence, waits: 0 }
    }

    /// Waits for up to `time`. It may be cancelled at any point.
    pub async fn next(&mut self, time: Duration) -> Result<Next> {
        if let Some(message) = self.returned.pop_front() {
            return Ok(Next::Message(message));
        }
        loop {
            match self.wire.frame()? {
                Some(Frame::Data(message)) => {
                    let begun = pgoutput::begun(&message).map(|(commit, _)| commit.at);
                    self.reached = self
                        .reached
                        .max(begun.or(pgoutput::committed(&message)).unwrap_or_default());
                    return Ok(Next::Message(message));
                }
                Some(Frame::Keepalive { sent, wants_reply }) => {
                    self.reached = self.reached.max(sent);
                    if wants_reply {
                        self.report(false).await?;
                    }
                    return Ok(if wants_reply { Next::Urged } else { Next::Progress });
                }
                None if self.reported.elapsed() > REPORT_PERIOD => self.report(false).await?,
                None => {}
            }
            self.waits += 1;
            if self.waits > EAGER_WAITS && self.wire.trickles() {
                tokio::time::sleep(GATHERING).await;
            }
            let Ok(received) = timeout_at(Instant::now() + time, self.wire.receive()).await else {
                self.silence += time;
                if self.silence > self.patience {
                    return Err(lost("the server has sent nothing for too long"));
                }
                return self.report(true).await.map(|()| Next::Silence);
            };
            self.silence = Duration::ZERO;
            received?;
        }
    }

    /// Whether it has given every transaction that committed before `end`.
    pub fn has_given(&self, end: Lsn) -> bool {
        self.returned.is_empty() && self.reached >= end
    }

    /// Has these messages come next.
    pub fn put_back(&mut self, mut messages: VecDeque<Bytes>) {
        messages.append(&mut self.returned);
        self.returned = messages;
    }

    pub async fn acknowledge(&mut self, stored: Lsn) -> Result<()> {
        self.waits = 0;
        self.stored = stored;
        self.report(false).await
    }

    pub async fn close(self) -> Result<()> {
        self.wire.close().await
    }

    async fn report(&mut self, wants_reply: bool) -> Result<()> {
        self.reported = Instant::now();
        self.wire.report(self.stored, wants_reply).await
    }
}

//! One run's way through the log, which takes just the transactions that its snapshot sees.
//!
//! Those are nearly, but not quite, a prefix of the log: a commit is written before it shows, and
//! may wait for a standby in between.
//!
//! Say that the log has the commits A, B and C when the snapshot begins, and B doesn't show yet. The
//! run takes A and C. Its position is at B, and lists A and C as taken. The next run takes B from
//! memory. After a crash it reads on from A instead, and skips A and C. If it doesn't meet both, or
//! meets another commit before B, the server was restored or replaced, and all is read again.

use std::{collections::VecDeque, ops::ControlFlow};

use bytes::Bytes;
use tablecast_core::Result;
use tablecast_sql::Changes;

use super::{
    pgoutput::{self, Decoder},
    position::{Commit, Cut, Lsn, Position},
    text::TextValues,
};

/// More than this of the transactions that are left for the next run isn't kept in memory.
const DEFERRED_BYTES: usize = 8 << 20;

/// Where a new connection takes up the log again.
#[derive(Default)]
pub(super) struct Replay {
    pub start: Lsn,
    /// The transactions from there on that were taken before, and that it has yet to meet.
    pub expected: Vec<Commit>,
}

pub(super) struct Reading<'a> {
    cut: &'a Cut,
    position: &'a mut Position,
    decoder: &'a mut Decoder,
    changes: &'a mut Changes<TextValues>,
    replay: Replay,
    /// That of the transaction that is being read.
    fate: Option<Fate>,
    /// The commit of the first transaction that is left for the next run.
    first_left: Option<Lsn>,
    /// The messages of all those.
    deferred: VecDeque<Bytes>,
    deferred_bytes: usize,
    has_diverged: bool,
}

#[derive(Clone, Copy)]
enum Fate {
    Taken,
    Skipped,
    Deferred,
}

impl<'a> Reading<'a> {
    pub fn new(
        (cut, replay): (&'a Cut, Replay),
        position: &'a mut Position,
        decoder: &'a mut Decoder,
        changes: &'a mut Changes<TextValues>,
    ) -> Self {
        Self {
            cut,
            position,
            decoder,
            changes,
            replay,
            fate: None,
            first_left: None,
            deferred: VecDeque::new(),
            deferred_bytes: 0,
            has_diverged: false,
        }
    }

    pub fn is_in_transaction(&self) -> bool {
        self.fate.is_some()
    }

    /// Takes the next message, and breaks at the first that is past the cut.
    pub fn take(&mut self, message: Bytes) -> Result<ControlFlow<()>> {
        if let Some((commit, id)) = pgoutput::begun(&message) {
            if commit.at >= self.cut.end {
                self.first_left.get_or_insert(commit.at);
                self.deferred.push_back(message);
                return Ok(ControlFlow::Break(()));
            }
            self.fate = Some(self.judge(commit, id));
        }
        self.decoder.learn(&message)?;
        let fate =
            if pgoutput::committed(&message).is_some() { self.fate.take() } else { self.fate };
        match fate {
            Some(Fate::Taken) => self.decoder.apply(&message, self.changes)?,
            Some(Fate::Deferred) => {
                self.deferred_bytes += message.len() + size_of_val(&message);
                self.deferred.extend((self.deferred_bytes <= DEFERRED_BYTES).then_some(message));
            }
            Some(Fate::Skipped) | None => {}
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Moves the position on, given that all before `reached` has come. It gives the messages that
    /// are left for the next run, unless they are too many.
    pub fn finish(self, reached: Lsn) -> Result<Option<VecDeque<Bytes>>> {
        let missed = self.replay.expected;
        if self.has_diverged || !missed.is_empty() {
            self.changes.read_all_again(
                "the server's log isn't the one that was last read, as after a restore",
            );
            self.position.taken.retain(|it| !missed.contains(it));
        }
        self.position.advance(self.first_left.unwrap_or(reached));
        self.changes.set_aside()?;
        Ok((self.deferred_bytes <= DEFERRED_BYTES).then_some(self.deferred))
    }

    fn judge(&mut self, commit: Commit, id: u32) -> Fate {
        let Replay { start, expected } = &mut self.replay;
        let known = expected.iter().position(|it| *it == commit);
        if commit.at < *start || known.map(|at| expected.remove(at)).is_some() {
            return Fate::Skipped;
        }
        self.has_diverged |= commit.at < self.position.at;
        if self.cut.snapshot.sees(id) {
            self.position.take(commit, self.first_left.is_none());
            return Fate::Taken;
        }
        self.first_left.get_or_insert(commit.at);
        Fate::Deferred
    }
}

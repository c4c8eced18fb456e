//! Places in Postgres's log, and which of its transactions a snapshot has.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use tablecast_core::{Error, Result};

/// A place in the log.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Lsn(pub u64);

impl fmt::Display for Lsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:X}/{:X}", self.0 >> 32, self.0 as u32)
    }
}

impl FromStr for Lsn {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (high, low) = text.split_once('/').unwrap_or_default();
        Ok(Self(u64::from_str_radix(high, 16)? << 32 | u64::from_str_radix(low, 16)?))
    }
}

/// Where and when a transaction committed, which no other history of the server shares.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Commit {
    pub at: Lsn,
    pub time: i64,
}

/// What a store has taken from a slot.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Position {
    pub(super) consumer: String,
    /// The cluster's and the database's ids.
    pub(super) server: String,
    pub(super) slot: String,
    pub(super) publication: i64,
    /// It has every transaction that committed before this.
    pub(super) at: Lsn,
    /// The last of those, and any that it has from later on, in order.
    pub(super) taken: Vec<Commit>,
}

impl Position {
    /// Adds a transaction that has been taken.
    pub(super) fn take(&mut self, commit: Commit, is_next: bool) {
        if is_next {
            self.taken.retain(|earlier| earlier.at > commit.at);
        }
        self.taken.insert(self.taken.partition_point(|it| it.at < commit.at), commit);
    }

    /// Moves on to where the next read starts.
    pub(super) fn advance(&mut self, to: Lsn) {
        let earlier = self.taken.partition_point(|it| it.at < to);
        self.taken.drain(..earlier.saturating_sub(1));
        self.at = to;
    }
}

/// Where a run's read ends.
#[derive(Default)]
pub(super) struct Cut {
    pub snapshot: Visibility,
    /// Every transaction that it sees has committed before this.
    pub end: Lsn,
}

/// The transactions that a snapshot sees.
#[derive(Default)]
pub(super) struct Visibility {
    /// It sees none from this one on.
    pub next: i64,
    /// Nor these.
    pub running: Vec<i64>,
}

impl Visibility {
    /// The log has only the low 32 bits of an id, which is within 2^31 of any that is in use.
    pub fn sees(&self, id: u32) -> bool {
        let age = (self.next as u32).wrapping_sub(id).cast_signed();
        age > 0 && !self.running.contains(&(self.next - i64::from(age)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshot_sees_across_a_wraparound() {
        let snapshot =
            Visibility { next: (1 << 32) + 5, running: vec![(1 << 32) - 2, (1 << 32) + 3] };
        let seen = [u32::MAX - 2, u32::MAX - 1, 3, 4, 5, 6].map(|id| snapshot.sees(id));
        assert_eq!(seen, [true, false, false, true, false, false]);
    }
}

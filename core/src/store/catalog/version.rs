//! What is known of one version of a table.

use std::{collections::BTreeMap, sync::Arc};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{
    Name, Schema, State, VersionId,
    store::{
        files::DataFile,
        table::{Kind, Layout},
    },
};

/// A function's saved state, in named slots. A version carries those that its rollback restores,
/// with `None` for one that was empty then.
pub type Slots = BTreeMap<String, Option<State>>;

/// The last version of a table that a function has seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// The version's id.
    pub id: VersionId,
    /// The version's number.
    pub number: u64,
}

/// How many rows changed. Only a keyed table has updates.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Rows that came.
    pub inserted: u64,
    /// Rows whose key stayed and whose values changed.
    pub updated: u64,
    /// Rows that went.
    pub deleted: u64,
}

impl Counts {
    /// All three together.
    pub fn total(self) -> u64 {
        self.inserted + self.updated + self.deleted
    }
}

/// One version of a table.
#[derive(Debug, Clone)]
pub struct Version {
    pub(in crate::store) table: Name,
    pub(in crate::store) table_id: i64,
    pub(in crate::store) producer: Name,
    pub(in crate::store) number: u64,
    pub(in crate::store) id: VersionId,
    pub(in crate::store) snapshot: i64,
    pub(in crate::store) time: DateTime<Utc>,
    pub(in crate::store) kind: Kind,
    pub(in crate::store) layout_id: i64,
    pub(in crate::store) layout: Arc<Layout>,
    pub(in crate::store) rows: u64,
    pub(in crate::store) counts: Counts,
    pub(in crate::store) restores: Option<u64>,
    /// The number of the first of the versions just before it that have the very same rows, or its own.
    pub(in crate::store) rows_since: u64,
    pub(in crate::store) uncopied: Option<Arc<DataFile>>,
}

impl Version {
    /// Its table.
    pub fn table(&self) -> &Name {
        &self.table
    }

    /// The function that last wrote the table.
    pub fn producer(&self) -> &Name {
        &self.producer
    }

    /// Its number, from 1.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Its id, which no other version of any store has.
    pub fn id(&self) -> VersionId {
        self.id
    }

    /// The lake snapshot at which DuckDB reads it.
    pub fn snapshot(&self) -> i64 {
        self.snapshot
    }

    /// When it was committed.
    pub fn time(&self) -> DateTime<Utc> {
        self.time
    }

    /// The table's kind.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Its columns and key.
    pub fn schema(&self) -> &Schema {
        &self.layout.schema
    }

    /// How many rows it has.
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// How it differs from the version before.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// If a rollback made it, the number of the version whose rows it has.
    pub fn restores(&self) -> Option<u64> {
        self.restores
    }

    /// Whether its rows are in the store, and not just in this process's memory.
    #[doc(hidden)]
    pub fn is_stored(&self) -> bool {
        self.uncopied.is_none()
    }

    /// Whether it is known to have the very rows and columns of another, in the same order.
    #[doc(hidden)]
    pub fn has_rows_of(&self, other: &Self) -> bool {
        self.id == other.id
            || self.is_stored()
                && (self.table_id, self.rows_since) == (other.table_id, other.rows_since)
    }

    /// The position of a consumer that has seen it.
    #[doc(hidden)]
    pub fn position(&self) -> Position {
        Position { id: self.id, number: self.number }
    }
}

//! The files that each table was last seen to have.
//!
//! A table's files at a snapshot never change, and a listed file only ever loses rows. So a later
//! listing reads just the deletes since one of these, and costs no more as deletes pile up.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use crate::{VersionId, store::files::DataFile};

/// Enough for a table's writer and for readers that are a little behind it.
const KEPT: usize = 4;

/// A table's files at one snapshot, in the order of their ids.
#[derive(Clone, Default)]
pub(super) struct Seen {
    /// The version that was listed. A catalog that has lost commits gives their numbers out again,
    /// but never this.
    pub version: Option<VersionId>,
    pub snapshot: i64,
    pub files: Arc<[Arc<DataFile>]>,
}

impl Seen {
    pub fn file(&self, id: i64) -> Option<&Arc<DataFile>> {
        self.files.binary_search_by_key(&Some(id), |file| file.id).ok().map(|at| &self.files[at])
    }
}

/// By table, the last seen first.
#[derive(Default)]
pub(super) struct RecentFiles(Mutex<HashMap<i64, VecDeque<Seen>>>);

impl RecentFiles {
    /// The nearest that is known at or before a snapshot. Before the first there were no files.
    pub fn up_to(&self, table_id: i64, snapshot: i64) -> Seen {
        let tables = self.tables();
        let earlier = tables.get(&table_id).into_iter().flatten();
        let earlier = earlier.filter(|seen| seen.snapshot <= snapshot);
        earlier.max_by_key(|seen| seen.snapshot).cloned().unwrap_or_default()
    }

    pub fn add(&self, table_id: i64, seen: Seen) {
        let mut tables = self.tables();
        let recent = tables.entry(table_id).or_default();
        recent.retain(|other| other.snapshot != seen.snapshot);
        recent.push_front(seen);
        recent.truncate(KEPT);
    }

    pub fn forget(&self, table_id: i64) {
        self.tables().remove(&table_id);
    }

    fn tables(&self) -> MutexGuard<'_, HashMap<i64, VecDeque<Seen>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

//! What a run of a query leaves for the next one to build on.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tablecast_core::{
    Name, Result, VersionId,
    internal::{Draft, Progress, Slots, View},
    store::Version,
};

use crate::{
    job::slot::Slot,
    sql::incremental::{Followed, FullRun},
};

/// Each table has one within this.
const BASES: Slot<Basis> = Slot::new("basis");

/// That these versions hold what a plan makes of the inputs that its function last read.
#[derive(Serialize, Deserialize)]
pub(super) struct Basis {
    plan: String,
    /// The versions of the groups, and of the output if that is edited.
    versions: BTreeMap<Name, Option<VersionId>>,
}

impl Basis {
    /// That of a plan with this fingerprint, if these tables stay as they are.
    pub fn new<'a>(plan: String, tables: impl Iterator<Item = &'a Name>, view: &View) -> Self {
        let id = |table| view.head(table).map(Version::id);
        Self { plan, versions: tables.map(|table| (table.clone(), id(table))).collect() }
    }

    /// The same, once these are committed.
    pub fn with<'a>(mut self, drafts: impl Iterator<Item = &'a Draft>) -> Self {
        for draft in drafts {
            self.versions.entry(draft.table().clone()).and_modify(|id| *id = Some(draft.id()));
        }
        self
    }

    /// Fails unless it is the very one that the last run of this table left.
    pub fn require_saved(&self, table: &Name, progress: &Progress, view: &View) -> Followed<()> {
        let saved = BASES.of(table.bare()).get(progress)?.ok_or(FullRun::Unprepared)?;
        let is_rolled_back = view.head(table).is_some_and(|head| head.restores().is_some());
        if is_rolled_back && saved.versions.get(table) != self.versions.get(table) {
            return Err(FullRun::RolledBack);
        }
        if saved.plan != self.plan {
            return Err(FullRun::Replanned);
        }
        if saved.versions == self.versions { Ok(()) } else { Err(FullRun::Unprepared) }
    }

    pub fn save(&self, table: &Name, progress: &mut Progress) -> Result<()> {
        BASES.of(table.bare()).set(progress, self)
    }

    /// Forgets those of all a function's tables.
    pub fn clear(progress: &mut Progress) {
        BASES.clear_each(progress);
    }
}

/// The tables of groups that a function may yet build on.
pub(crate) fn kept_groups(
    function: &Name,
    progress: &Progress,
    view: &View,
) -> Result<BTreeSet<Name>> {
    let exists = |bare: &str| {
        Name::new(function.collection(), bare).is_ok_and(|table| view.head(&table).is_some())
    };
    let bases = BASES.of_each::<Vec<_>>(progress)?.into_iter().filter(|(table, _)| exists(table));
    Ok(bases.flat_map(|(_, basis)| basis.versions.into_keys()).filter(Name::is_internal).collect())
}

/// The state that a version carries. A rollback restores that, and must bring no basis back.
pub(crate) fn slots_for_versions(progress: &Progress) -> Slots {
    let mut progress = progress.clone();
    Basis::clear(&mut progress);
    progress.slots
}

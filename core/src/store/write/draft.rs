//! A version between its files and its commit.

use std::{collections::HashSet, ops::Range, sync::Arc};

use roaring::RoaringTreemap;

use crate::{
    Name, Result, VersionId,
    store::{
        catalog::{Counts, DeleteFiles, Listing, Slots, Updates, Version},
        files::{DataFile, Folder, RowSet, SyncDepth},
        locks::Pin,
        table::{Kind, Layout},
    },
};

/// A version whose files are written, and which isn't committed yet.
pub struct Draft {
    pub(in crate::store) table: Name,
    pub(in crate::store) id: VersionId,
    pub(in crate::store) base: Option<Version>,
    pub(in crate::store) listing: Listing,
    pub(in crate::store) kind: Kind,
    pub(in crate::store) layout: Arc<Layout>,
    pub(in crate::store) files: Vec<Arc<DataFile>>,
    pub(in crate::store) deletes: DeleteFiles,
    pub(in crate::store) added: RoaringTreemap,
    /// `None` if consumers are to pair its rows themselves.
    pub(in crate::store) updates: Option<Updates>,
    /// If it has the very rows of the version before, the first to have them.
    pub(in crate::store) rows_since: Option<u64>,
    pub(in crate::store) next_row_id: u64,
    pub(in crate::store) origins: Vec<Origin>,
    pub(in crate::store) counts: Counts,
    pub(in crate::store) restores: Option<u64>,
    pub(in crate::store) slots: Slots,
    pub(in crate::store) folder: Folder,
    /// Keeps `gc` from its files, even once its view is dropped.
    pub(in crate::store) _pin: Arc<Pin>,
}

/// The rows that one named part gave.
pub(in crate::store) struct Origin {
    pub name: String,
    pub ids: Range<u64>,
}

impl Draft {
    /// Its table.
    pub fn table(&self) -> &Name {
        &self.table
    }

    /// The id that its version will have.
    pub fn id(&self) -> VersionId {
        self.id
    }

    /// How it differs from the table's newest version.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// All its rows.
    pub fn rows(&self) -> RowSet {
        RowSet::new(self.folder.clone(), self.layout.clone(), &self.files)
    }

    /// Those that the version before doesn't have, and the others.
    pub fn added_and_kept(&self) -> (RowSet, RowSet) {
        let rows = self.rows();
        (rows.only(&self.added), rows.only(&(rows.ids() - &self.added)))
    }

    /// Gives it the producer's state, which a rollback to it restores.
    #[must_use]
    pub fn with_slots(self, slots: Slots) -> Self {
        Self { slots, ..self }
    }

    /// Deletes its new files, when it won't be committed.
    pub async fn discard(self) {
        self.folder.discard(self.new_objects()).await;
    }

    /// The names of the files that the version before doesn't have.
    pub(super) fn new_objects(&self) -> HashSet<String> {
        let names = |files: &[Arc<DataFile>]| -> HashSet<String> {
            files.iter().map(|file| file.object.name.clone()).collect()
        };
        let mut new = &names(&self.files) - &names(&self.listing.files);
        new.extend(self.deletes.names());
        new
    }

    pub(in crate::store) async fn sync(&self) -> Result<()> {
        let depth =
            if self.listing.files.is_empty() { SyncDepth::NewFolders } else { SyncDepth::Files };
        self.folder.sync(self.new_objects().into_iter().collect(), depth).await
    }
}

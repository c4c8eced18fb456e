//! The table that a run writes, and the draft that an edit of its rows makes.

use std::sync::Arc;

use roaring::{MultiOps, RoaringTreemap};

use super::{
    Draft,
    convert::{self, Stored},
    draft::Origin,
    shape::Shape,
    write_deletes,
};
use crate::{
    Column, Name, Result, VersionId,
    store::{
        Store,
        catalog::{Counts, Listing, Slots, Updates, Version},
        files::{DataFile, Folder, RowSet, WrittenFile},
        locks::Pin,
        read::View,
        table::{Kind, Layout, TableOptions},
    },
};

/// A table with the kind and the columns that a run gives it, and the rows that it has so far.
pub(super) struct OpenTable {
    pub store: Store,
    pub folder: Folder,
    pub kind: Kind,
    pub layout: Arc<Layout>,
    pub head: Option<Version>,
    pub listing: Listing,
    /// The run's rows take the place of all that it has.
    pub is_replaced: bool,
    table: Name,
    pin: Arc<Pin>,
}

/// What a run does to a table's rows.
#[derive(Default)]
pub(super) struct Edit {
    pub added: Vec<Arc<DataFile>>,
    pub removed: RoaringTreemap,
    pub updates: Updates,
    /// Its rows are the very ones that the table had.
    pub is_repeat: bool,
    pub origins: Vec<Origin>,
}

impl Edit {
    pub fn added_ids(&self) -> RoaringTreemap {
        self.added.iter().map(|file| &file.row_ids).union()
    }
}

impl OpenTable {
    /// Readies a table for a run that gives it this shape.
    pub async fn new(
        view: &View,
        table: Name,
        Shape { kind, schema, is_replaced }: Shape,
        options: &TableOptions,
    ) -> Result<Self> {
        view.store.files.keep_reserve();
        let head = view.head(&table);
        let listing = match head {
            Some(head) => view.store.catalog.listing(head).await?,
            None => Listing::default(),
        };
        let folder = view.store.files.of(&table);
        let stored = match options.columns {
            _ if is_replaced => Stored::Replaced,
            Some(_) => Stored::KeptAsDeclared,
            None => Stored::Kept,
        };
        let layout = match head {
            Some(head) => convert::layout(schema, head, (&folder, &listing.files), stored).await?,
            None => Layout::new(schema, None),
        };
        Ok(Self {
            store: view.store.clone(),
            folder,
            kind,
            layout: layout.into(),
            head: head.cloned(),
            listing,
            is_replaced,
            table,
            pin: view.pin.clone(),
        })
    }

    pub fn is_keyed(&self) -> bool {
        !self.layout.schema.key().is_empty()
    }

    /// Whether it is a keyless snapshot that is read whole, and so gets a version at every run.
    fn is_rewritten(&self) -> bool {
        self.kind == Kind::Snapshot && self.is_replaced && !self.is_keyed()
    }

    /// The rows of some of its files.
    pub fn rows_in(&self, files: &[Arc<DataFile>]) -> RowSet {
        RowSet::new(self.folder.clone(), self.layout.clone(), files)
    }

    /// The rows of its newest version.
    pub fn stored(&self) -> RowSet {
        self.rows_in(&self.listing.files)
    }

    /// Its next version, unless the edit changes nothing.
    pub async fn draft(self, edit: Edit) -> Result<Option<Draft>> {
        let written = edit.added_ids();
        let Edit { added, removed, updates, is_repeat, origins } = edit;
        // Rows that came and went within the run change nothing.
        let same_rows = written == removed;
        let same_shape =
            self.head.as_ref().is_some_and(|it| it.kind == self.kind && it.layout == self.layout);
        if same_rows && same_shape && !self.is_rewritten() {
            return Ok(None);
        }
        let mut files = Vec::new();
        for file in self.listing.files.iter().chain(&added) {
            let live = file.live_ids();
            if removed.is_disjoint(live) {
                files.push(file.clone());
            } else if removed.intersection_len(live) < live.len() {
                files.push(Arc::new(DataFile::clone(file).without(&(&removed & live))));
            }
        }
        let (added, deleted) = (&written - &removed, removed.difference_len(&written));
        let updated = updates.new.len();
        // To a consumer, a key that is spelled anew is another key, so it pairs such rows itself.
        let key = self.layout.schema.select(&self.layout.schema.key_indices());
        let pairs_as_consumers_do =
            self.is_keyed() && !key.columns().iter().any(Column::has_many_spellings);
        Ok(Some(Draft {
            deletes: write_deletes(&self.store.catalog, &self.folder, &self.listing.files, &files)
                .await?,
            updates: pairs_as_consumers_do.then_some(updates),
            rows_since: self.head.as_ref().filter(|_| is_repeat).map(|head| head.rows_since),
            table: self.table,
            id: VersionId::random(),
            base: self.head,
            next_row_id: written.max().map_or(self.listing.next_row_id, |last| last + 1),
            listing: self.listing,
            kind: self.kind,
            layout: self.layout,
            files,
            counts: Counts { inserted: added.len() - updated, updated, deleted: deleted - updated },
            added,
            origins,
            restores: None,
            slots: Slots::new(),
            folder: self.folder,
            _pin: self.pin,
        }))
    }

    /// The edit that replaces its rows with the same again, in the files that they are in.
    pub fn repeat(&self) -> Edit {
        let files = self.listing.files.iter().map(|file| WrittenFile {
            object: file.object.clone(),
            rows: file.row_ids.len(),
            bounds: Vec::new(),
        });
        let added = number(files.collect(), self.listing.next_row_id);
        Edit { added, removed: self.stored().ids(), is_repeat: true, ..Edit::default() }
    }

    /// Whether a run that brings the rows that it has could [`repeat`](Self::repeat) them.
    pub fn may_repeat(&self) -> bool {
        let is_whole = |file: &Arc<DataFile>| file.live_rows() == file.row_ids.len();
        let is_alike = |head: &Version| {
            head.is_stored() && head.kind == self.kind && head.layout == self.layout
        };
        self.is_rewritten()
            && self.head.as_ref().is_some_and(is_alike)
            && self.listing.files.iter().all(is_whole)
    }
}

/// Gives the rows of new files their ids, from `next` on.
pub(super) fn number(written: Vec<WrittenFile>, mut next: u64) -> Vec<Arc<DataFile>> {
    let number = |WrittenFile { object, rows, bounds }| {
        let mut ids = RoaringTreemap::new();
        ids.insert_range(next..next + rows);
        next += rows;
        Arc::new(DataFile::new(object, ids).with_bounds(bounds))
    };
    written.into_iter().map(number).collect()
}

//! Brings an old version back, as a new one.

use std::sync::Arc;

use super::{Commit, Draft, write_deletes};
use crate::{
    Error, Result, VersionId,
    store::{
        catalog::{Counts, Version},
        read::View,
        table::Layout,
    },
};

/// Makes an old version's rows the newest version, and rewinds the producer's state to match.
/// The caller holds the producer.
pub async fn rollback(view: &View, to: &Version) -> Result<Version> {
    if !to.is_stored() {
        return Err(
            Error::config("a table with `copy_data = false` has no history").table(&to.table)
        );
    }
    let (catalog, head) = (&view.store.catalog, view.require(&to.table)?);
    let (listing, old) = (catalog.listing(head).await?, catalog.listing(to).await?);
    let folder = view.store.files.of(&to.table);
    let before = view.rows_in(head, &listing.files).ids();
    let after = view.rows_in(to, &old.files).ids();
    let (counts, added) = if to.schema().key().is_empty() {
        let (added, deleted) = (&after - &before, before.difference_len(&after));
        (Counts { inserted: added.len(), updated: 0, deleted }, added)
    } else if let Some(changes) = view.changes(Some(head), to).await? {
        (changes.counts(), changes.inserted.ids() | changes.updated.ids())
    } else {
        (Counts { inserted: to.rows, updated: 0, deleted: head.rows }, after)
    };
    let slots = catalog.slots(to).await?;
    let mut progress = view.store.progress(&head.producer).await?;
    progress.slots.retain(|slot, _| !slots.contains_key(slot));
    progress.slots.extend(slots.clone());
    // The lake's change feed only sees rows come back if their files are listed anew.
    let files: Vec<_> = old.files.iter().map(|file| file.relisted()).collect();
    let draft = Draft {
        table: to.table.clone(),
        id: VersionId::random(),
        base: Some(head.clone()),
        kind: to.kind,
        layout: Arc::new(Layout { next_id: head.layout.next_id, ..Layout::clone(&to.layout) }),
        deletes: write_deletes(catalog, &folder, &listing.files, &files).await?,
        files,
        added,
        updates: None,
        rows_since: None,
        next_row_id: listing.next_row_id,
        listing,
        origins: Vec::new(),
        counts,
        restores: Some(to.number),
        slots,
        folder,
        _pin: view.pin.clone(),
    };
    let commit =
        Commit { function: head.producer.clone(), progress, drafts: vec![draft], run: None };
    view.store.commit(commit).await?.pop().ok_or_else(|| Error::bug("a rollback made no version"))
}

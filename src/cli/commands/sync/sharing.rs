//! Syncs that differ only in their options get one collection, and so each other's versions. That
//! does a mirror no harm, but `history` and `append` would deliver rows that another sync read.

use tablecast_core::{Error, Mode, Name, Result, internal::SyncMark, store::Store};

use super::PUBLISHER;

/// What tells a sync from the others of its collection.
pub(super) struct Share {
    /// A hash of the destination's options.
    target: String,
    mark: SyncMark,
}

impl Share {
    /// Takes a hash of each connector's options.
    pub(super) fn new(source: String, target: String, mode: Mode) -> Self {
        let replays = matches!(mode, Mode::Append | Mode::History);
        Self { target, mark: SyncMark { source, replays } }
    }

    /// Notes this sync in the store, unless it can't share the collection with those noted before.
    pub(super) async fn claim(self, store: &Store, collection: &str) -> Result<()> {
        let publisher = Name::new(collection, PUBLISHER)?;
        if store.marks(&publisher).await?.syncs.get(&self.target) == Some(&self.mark) {
            return Ok(());
        }
        let has_read = store.all_progress().await?.contains_key(&publisher);
        let claimed = store.mark(&publisher, |marks| {
            // A first try that failed has left no version.
            if !has_read {
                marks.syncs.clear();
            }
            if marks.syncs.iter().any(|(target, mark)| self.clashes_with(target, mark)) {
                return Err(clash(collection));
            }
            marks.syncs.insert(self.target, self.mark);
            Ok(())
        });
        claimed.await?
    }

    /// With the same target, it is the same sync after an edit.
    fn clashes_with(&self, target: &str, other: &SyncMark) -> bool {
        target != self.target
            && other.source != self.mark.source
            && (other.replays || self.mark.replays)
    }
}

fn clash(collection: &str) -> Error {
    Error::config(
        "a sync of the same addresses and tables has run with other `-s` and `-d` options, so \
         `history` or `append` would deliver rows that the other one read",
    )
    .hint(format!(
        "give this one a `--name` of its own or, if it is that sync edited, `--name {collection}`"
    ))
}

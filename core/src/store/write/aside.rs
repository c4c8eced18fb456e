//! Rows in files that no version will list, so that they can be scanned many times.

use object_store::ObjectStoreExt;

use super::{Draft, Staged, Start};
use crate::{
    Extent, Name, Notices, Result, TableRead,
    store::{Kind, TableOptions, View},
};

/// The table that they would be a version of.
pub(super) fn scratch_table() -> Result<(Name, TableOptions)> {
    let options = TableOptions::new().kind(Kind::Append).key(Vec::<String>::new());
    Ok((Name::new("_scratch", "_scratch")?, options))
}

impl View {
    /// Writes a read aside. Drop the result with [`View::discard`]; after a crash, `gc` does.
    pub async fn set_aside(&self, read: TableRead) -> Result<Staged> {
        let ((table, options), name) = (scratch_table()?, read.name.clone());
        let (read, notices) = (read.with_extent(Extent::Whole), Notices::default());
        let staged = self.stage_read(&table, &options, read, Start::Reset, &notices).await;
        staged.map_err(|error| error.table(name))
    }

    /// Deletes the new files of a draft that won't be committed.
    pub async fn discard(&self, draft: Draft) {
        for name in draft.new_objects() {
            // `gc` takes whatever is left.
            let _ = self.store.files.objects.delete(&draft.folder.key(&name)).await;
        }
    }
}

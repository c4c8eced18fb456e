//! Stages a version whose files other machines write.

use super::{
    Staged, Start,
    aside::scratch_table,
    target::{self, Edit},
};
use crate::{
    Error, Name, Notices, Result, TableRead,
    store::{Order, Receipt, TableOptions, View},
};

impl View {
    /// As [`View::stage`] for a table with no key, and a read that has only its columns. `write`
    /// has the rows written, and gives their files in order.
    pub async fn stage_elsewhere<F: Future<Output = Result<Vec<Receipt>>>>(
        &self,
        table: &Name,
        options: &TableOptions,
        read: TableRead,
        start: Start,
        notices: &Notices,
        write: impl FnOnce(Order) -> F,
    ) -> Result<Staged> {
        let TableRead { name, schema, extent, state, .. } = read;
        let stage = async {
            let given = schema.ok_or_else(|| Error::bug("a read has no columns"))?;
            let target = self.target(table, options, (&given, extent), start, notices).await?;
            if target.is_keyed() {
                return Err(Error::bug("the rows of a keyed table must be compared here"));
            }
            let receipts = write(Order::new(&target.folder, &target.layout, given)?).await?;
            let rows = receipts.iter().map(Receipt::rows).sum();
            let files = receipts.into_iter().map(|it| (it.object, it.rows)).collect();
            let added = target::number(files, target.listing.next_row_id);
            let edit = target.make_room(Edit { added, ..Edit::default() }, options).await?;
            Ok(Staged { draft: target.draft(edit).await?, state, rows })
        };
        Box::pin(stage).await.map_err(|error| error.table(name))
    }

    /// As [`View::set_aside`], with the rows written as for [`View::stage_elsewhere`].
    pub async fn set_aside_elsewhere<F: Future<Output = Result<Vec<Receipt>>>>(
        &self,
        read: TableRead,
        write: impl FnOnce(Order) -> F,
    ) -> Result<Staged> {
        let (table, options) = scratch_table()?;
        self.stage_elsewhere(&table, &options, read, Start::Reset, &Notices::default(), write).await
    }
}

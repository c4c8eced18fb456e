//! What differs between two versions of a table.

use tablecast_core::{
    Error, Result,
    internal::{Changes, View},
    store::Version,
};

use crate::{Answer, Engine, sql::Relation};

/// The net changes from one version to another. Its rows stay readable for as long as it lives.
pub struct Difference {
    changes: Changes,
    view: View,
}

impl Difference {
    /// The rows that came, changed and went.
    pub fn changes(&self) -> &Changes {
        &self.changes
    }

    /// At most `limit` changes, from the one at `offset`: inserts first, then updates, then
    /// deletes. The old values of all the updates stay, as they are in no matching order.
    #[must_use]
    pub fn page(mut self, mut offset: u64, mut limit: u64) -> Self {
        let Changes { inserted, updated, deleted, .. } = &mut self.changes;
        for rows in [inserted, updated, deleted] {
            let all = std::mem::replace(rows, rows.page(offset, limit));
            offset = offset.saturating_sub(all.count());
            limit -= rows.count();
        }
        self
    }

    /// The changes as one table, with an `_op` of `insert`, `update` (the new values) or `delete`
    /// (the old values).
    pub fn into_answer(self) -> Result<Answer> {
        Ok(Answer::of(&Relation::of_changes(self.changes)?, self.view))
    }
}

impl Engine {
    /// Compares two versions of a table.
    #[doc(hidden)]
    pub async fn difference(&self, from: &Version, to: &Version) -> Result<Difference> {
        if from.table() != to.table() {
            return Err(Error::config(format!(
                "`{}` and `{}` are different tables",
                from.table(),
                to.table()
            ))
            .hint("compare two versions of one table, or use `except` in SQL"));
        }
        let view = self.view().await?;
        let changes = view.difference(from, to).await?.ok_or_else(|| {
            Error::data(format!(
                "the key or a column's type differs from version {} to {}",
                from.number(),
                to.number()
            ))
            .table(to.table())
            .hint("see both with `schema`, and compare them in SQL")
        })?;
        Ok(Difference { changes, view })
    }

    /// The rows that differ between two versions of a table, as [`Difference::into_answer`] has them.
    pub async fn diff(&self, from: &Version, to: &Version) -> Result<Answer> {
        self.difference(from, to).await?.into_answer()
    }
}

//! What differs between two versions of a table.

use itertools::Itertools;
use tablecast_core::{
    Error, Result,
    internal::{Changes, ColumnChange, View},
    store::Version,
};

use crate::{Answer, Engine};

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
        Answer::of_changes(self.changes, self.view)
    }
}

impl Engine {
    /// Compares two versions of a table.
    #[doc(hidden)]
    pub async fn difference(&self, from: &Version, to: &Version) -> Result<Difference> {
        self.paired(from, to).await?.ok_or_else(|| {
            Error::data(format!(
                "the key or a column's type differs from version {} to {}",
                from.number(),
                to.number()
            ))
            .table(to.table())
            .hint("see both with `schema`, and compare them with `diff`")
        })
    }

    /// The rows that differ between two versions of a table, as [`Difference::into_answer`] has them.
    /// Its notices say how the columns differ.
    pub async fn diff(&self, from: &Version, to: &Version) -> Result<Answer> {
        let answer = match self.paired(from, to).await? {
            Some(difference) => difference.into_answer()?,
            None => self.diff_as_text(from, to).await?,
        };
        let changes = ColumnChange::between(from.schema(), to.schema());
        let told = (!changes.is_empty())
            .then(|| format!("its columns differ: {}", changes.iter().join(", ")));
        Ok(answer.with_notices(told))
    }

    /// In a fork, the rows that differ in a table since that was made.
    #[doc(hidden)]
    pub async fn diff_from_base(&self, to: &Version) -> Result<Answer> {
        let (view, table) = (self.view().await?, to.table());
        let Some(number) = self.store.forked_at(table) else {
            let changes = view.changes(None, to).await?;
            let changes = changes.ok_or_else(|| Error::bug("a version differs from nothing"))?;
            let answer = Answer::of_changes(changes, view)?;
            return Ok(answer.with_notices([format!("the real store has no `{table}`")]));
        };
        let answer = self.diff(&self.version(&format!("{table}@{number}")).await?, to).await?;
        let failed = self.store.failure_in_fork().await?.map(|run| run.function);
        let told = match (number < to.number(), failed) {
            (true, None) => None,
            (true, Some(failed)) => Some(format!(
                "`{failed}` failed under `run --dev`, so these rows may be from an earlier try"
            )),
            (false, None) => Some(format!("the last `run --dev` left `{table}` as it was")),
            (false, Some(failed)) => {
                let why = format!("`run --dev` may not have reached it, since `{failed}` failed");
                return Err(Error::data(why).table(table).hint("`runs --dev` says why"));
            }
        };
        Ok(answer.with_notices(told))
    }

    /// `None` if their rows can't be paired, since the key or a column's type differs.
    async fn paired(&self, from: &Version, to: &Version) -> Result<Option<Difference>> {
        if from.table() != to.table() {
            return Err(Error::config(format!(
                "`{}` and `{}` are different tables",
                from.table(),
                to.table()
            ))
            .hint("compare two versions of one table, or use `except` in SQL"));
        }
        let view = self.view().await?;
        Ok(view.difference(from, to).await?.map(|changes| Difference { changes, view }))
    }

    async fn diff_as_text(&self, from: &Version, to: &Version) -> Result<Answer> {
        let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
        let shared =
            to.schema().columns().iter().filter(|it| from.schema().column(it.name()).is_some());
        let order = (1..=shared.clone().count() + 1).join(", ");
        let columns = shared.map(|it| format!(", {0}::text as {0}", quoted(it.name()))).join("");
        let side = |op: &str, has: &Version, lacks: &Version| {
            let [has, lacks] =
                [has, lacks].map(|it| quoted(&format!("{}@{}", it.table(), it.number())));
            format!(
                "(select '{op}' as _op{columns} from {has} except all select '{op}'{columns} from {lacks})"
            )
        };
        let (deleted, inserted) = (side("delete", from, to), side("insert", to, from));
        let sql = format!("{deleted} union all {inserted} order by {order}");
        Ok(self.query(&sql).await?.with_notices([
            "its key or a column's type differs, so rows are compared as text, in the columns that both have".into(),
        ]))
    }
}

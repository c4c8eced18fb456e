//! A table as a stream of its versions, each with the rows that it added and removed.

use futures::{StreamExt, stream::BoxStream};
use tablecast_core::{
    Error, Name, Result,
    internal::{Changes, View},
    store::{RowSet, Version},
};

use crate::{Answer, Engine};

/// One version of a table, as it differs from the update before. Its rows stay readable for as
/// long as it lives.
#[derive(Clone)]
pub struct Update {
    version: Version,
    changes: Changes,
    is_whole: bool,
    view: View,
}

impl Update {
    async fn between(last: Option<Version>, version: Version, view: &View) -> Result<Self> {
        let (changes, is_whole) = match view.changes(last.as_ref(), &version).await? {
            Some(changes) => (Some(changes), last.is_none()),
            None => (view.changes(None, &version).await?, true),
        };
        let changes =
            changes.ok_or_else(|| Error::bug("a version can't be compared with nothing"))?;
        Ok(Self { version, changes, is_whole, view: view.clone() })
    }

    /// The version.
    pub fn version(&self) -> &Version {
        &self.version
    }

    /// Whether [`Update::added`] is the whole table, in place of all that came before. That is so
    /// of a stream's first update, and after a table was dropped or its key or types changed.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// The rows that came.
    pub fn added(&self) -> &RowSet {
        &self.changes.inserted
    }

    /// The new values of rows whose key stayed.
    pub fn modified(&self) -> &RowSet {
        &self.changes.updated
    }

    /// The rows that went.
    pub fn removed(&self) -> &RowSet {
        &self.changes.deleted
    }

    /// All of them as one table, with an `_op` of `insert`, `update` or `delete`.
    pub fn into_answer(self) -> Result<Answer> {
        Answer::of_changes(self.changes, self.view)
    }
}

impl Engine {
    /// Follows a table from its newest version on, whichever process writes it. The table need not
    /// exist yet.
    ///
    /// No stored version is skipped, so a stream that is kept but not polled holds back expiry.
    pub async fn updates(&self, table: Name) -> Result<BoxStream<'static, Result<Update>>> {
        let (engine, mut changes) = (self.clone(), self.changes());
        let mut view = self.view().await?;
        let updates = async_stream::try_stream! {
            let mut first = view.head(&table).map_or(1, Version::number);
            let (mut last, mut earlier) = (None::<Version>, view.clone());
            loop {
                if let Some(head) = view.head(&table) {
                    // It is the earlier view that keeps the versions between the two from expiry.
                    earlier.advance([head.clone()]);
                    if let Some(seen) = last.as_ref().filter(|seen| seen.is_stored())
                        && earlier.find(&table, seen.id()).await?.is_none()
                    {
                        (first, last) = (1, None);
                    }
                    for version in earlier.versions(&table, first, head.number()).await? {
                        first = version.number() + 1;
                        yield Update::between(last.replace(version.clone()), version, &earlier).await?;
                    }
                }
                changes.next().await;
                earlier = std::mem::replace(&mut view, engine.view().await?);
            }
        };
        Ok(updates.boxed())
    }
}

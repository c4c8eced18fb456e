//! The rows that a query or a comparison gives, with the view that keeps them readable.

use futures::StreamExt;
use tablecast_core::{
    Batches, Notices, Result, Schema,
    internal::{Changes, View},
};

use crate::sql::Relation;

/// The rows that a query or a comparison gives.
pub struct Answer {
    schema: Schema,
    batches: Batches,
    notices: Notices,
    view: View,
}

impl Answer {
    pub(crate) fn new(schema: Schema, batches: Batches, notices: Notices, view: View) -> Self {
        Self { schema, batches, notices, view }
    }

    /// Changed rows, each with its `_op`.
    pub(crate) fn of_changes(changes: Changes, view: View) -> Result<Self> {
        let relation = Relation::of_changes(changes)?;
        Ok(Self::new(relation.columns().clone(), relation.stream(), Notices::default(), view))
    }

    pub(crate) fn with_notices(self, notices: impl IntoIterator<Item = String>) -> Self {
        notices.into_iter().for_each(|notice| self.notices.say(notice));
        self
    }

    /// Its columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// What its reader should know, such as that the query means something else in Postgres.
    pub fn notices(&self) -> Vec<String> {
        self.notices.all()
    }

    /// Its rows, which are computed as they are pulled.
    pub fn into_batches(self) -> Batches {
        let Self { batches, view, .. } = self;
        Box::pin(batches.inspect(move |_| {
            // The view keeps `gc` off the files for as long as the stream lives.
            let _ = &view;
        }))
    }
}

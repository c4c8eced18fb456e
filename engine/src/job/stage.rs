//! Turns a run's reads into the next versions of its tables.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use tablecast_core::{
    Error, Name, Result, State, TableRead,
    store::{Draft, RowSet, Staged, Start, Version},
};

use super::{Job, checks::Fresh};

/// How many of a function's tables are written side by side.
const TABLES_AT_ONCE: usize = 4;

/// What came of one table's read.
#[derive(Default)]
pub(super) struct Written {
    /// Its next version, unless nothing is new.
    pub draft: Option<Draft>,
    /// Its quarantine's next version.
    pub quarantine: Option<Draft>,
    /// Its next version, if its data isn't copied.
    pub uncopied: Option<Version>,
    /// All the rows of its next version.
    pub rows: Option<RowSet>,
    pub state: Option<State>,
    pub rows_read: u64,
}

impl From<Staged> for Written {
    fn from(Staged { draft, state, rows: rows_read }: Staged) -> Self {
        Self { rows: draft.as_ref().map(Draft::rows), draft, state, rows_read, ..Self::default() }
    }
}

impl Job {
    /// Writes each read as its table's next version, and returns them in the same order. A table
    /// goes after those that its checks reference.
    pub(super) async fn stage(
        &self,
        reads: Vec<(Name, TableRead)>,
        start: Start,
    ) -> Result<Vec<Written>> {
        let mut waiting = reads.into_iter().enumerate().collect_vec();
        let (mut written, mut fresh) = (BTreeMap::new(), Fresh::new());
        while !waiting.is_empty() {
            let names = waiting.iter().map(|(_, (table, _))| table.clone()).collect_vec();
            let waits =
                |table: &Name| self.engine.graph.parents(table).any(|it| names.contains(&it));
            let mut wave = Vec::new();
            for (at, (table, read)) in waiting.extract_if(.., |(_, (table, _))| !waits(&*table)) {
                let fresh = &fresh;
                wave.push(async move {
                    let done =
                        Box::pin(self.write_checked(&table, self.meter.watch(read), start, fresh))
                            .await;
                    done.map_err(|error| error.table(&table)).map(|done| (at, table, done))
                });
            }
            if wave.is_empty() {
                let names = names.iter().join("`, `");
                return Err(Error::config(format!("the checks of `{names}` reference each other"))
                    .hint("move one of them to a transformer's table"));
            }
            // Unordered, since a source may have a later table wait for an earlier one's connection.
            let done = stream::iter(wave).buffer_unordered(TABLES_AT_ONCE);
            for (at, table, done) in done.try_collect::<Vec<_>>().await? {
                fresh.extend(done.rows.clone().map(|rows| (table, rows)));
                written.insert(at, done);
            }
        }
        Ok(written.into_values().collect())
    }

    /// Writes a read as it is.
    pub(super) async fn write(
        &self,
        table: &Name,
        read: TableRead,
        start: Start,
    ) -> Result<Written> {
        let (node, options) = (self.node(), self.options(table, read.schema()));
        if node.copy_data {
            let is_declared = node.computes && options.columns.is_some();
            let advise = |error: Error| {
                match error.advice() {
                None if is_declared && error.message().contains("doesn't fit") => error.hint(
                    "`round` or cast the value in SQL, or declare a type that holds it in `columns`",
                ),
                _ => error,
            }
            };
            let staged = self.view.stage(table, &options, read, start, &self.notices).await;
            return staged.map(Written::from).map_err(advise);
        }
        let staged = self.view.stage_uncopied((&node.name, table), &options, read, start).await?;
        let Some(version) = staged else { return Ok(Written::default()) };
        let (rows, rows_read) = (Some(self.view.rows(&version).await?), version.rows());
        Ok(Written { uncopied: Some(version), rows, rows_read, ..Written::default() })
    }
}

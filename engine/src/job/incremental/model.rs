//! One table whose query can be incremental: following a change into it, or building it afresh.

use std::collections::BTreeMap;

use datafusion::{arrow::array::RecordBatch, prelude::DataFrame};
use futures::stream;
use itertools::Itertools;
use tablecast_core::{
    Error, Extent, Name, Part, Piece, Result, Schema, TableRead,
    internal::{Draft, Reference, Start, TableWriter, Turnover},
    store::{Kind, RowSet, TableOptions, Version},
};
use tracing::{Instrument, debug_span};

use super::{Basis, Outcome, Prepared};
use crate::{
    Check,
    graph::{Graph, Input, Node},
    job::{Job, RunReason, outputs::Produced},
    sql::{
        self, Query,
        incremental::{Followed, FullRun, Grouping, Pass, Stages},
    },
};

/// Storing groups takes little of a full run while there is under one for so many input rows.
const ROWS_PER_GROUP: u64 = 100;

/// And so few take no time to speak of.
const FEW_GROUPS: u64 = 20_000;

pub(super) struct Model<'a> {
    job: &'a Job,
    table: &'a Name,
    columns: &'a Schema,
    stages: Stages,
    /// The key by which its table is edited. With none, it is written whole from its groups.
    key: Option<Vec<String>>,
}

/// The query of a function's table, if that reads only the newest versions of others' tables.
pub(crate) fn plain_query<'a>(node: &'a Node, table: &Name) -> Followed<&'a Query> {
    let query = node.query_of(table).ok_or(FullRun::RustBody)?;
    let is_plain = |input: &Input| {
        input.reference == Reference::HEAD
            && !node.outputs.iter().any(|it| input.tables.contains(it))
    };
    match node.inputs.iter().find(|it| !is_plain(it) && query.tables().contains(&it.written)) {
        Some(input) => Err(FullRun::Input(input.written.clone())),
        None => Ok(query),
    }
}

/// The key by which a table can be edited.
pub(crate) fn key_to_edit_by(
    graph: &Graph,
    table: &Name,
    options: TableOptions,
) -> Followed<Vec<String>> {
    let TableOptions { kind, key, latest_by, .. } = options;
    match kind.or(latest_by.map(|_| Kind::Merge)) {
        Some(kind) if kind != Kind::Snapshot => Err(FullRun::Kind(kind)),
        _ if graph.checks(table).iter().any(Check::quarantines) => Err(FullRun::Quarantine),
        _ => key.filter(|key| !key.is_empty()).ok_or(FullRun::NoKey),
    }
}

impl<'a> Model<'a> {
    /// Fails with what keeps it from ever being incremental.
    pub fn of(
        job: &'a Job,
        table: &'a Name,
        frame: &DataFrame,
        columns: &'a Schema,
    ) -> Followed<Self> {
        let node = job.node();
        if node.incremental == Some(false) {
            return Err(FullRun::Declined);
        }
        plain_query(node, table)?;
        let stages = job.engine.sql.stages(frame, table)?;
        let is_in_memory = |input: &&Name| job.view.head(input).is_some_and(|it| !it.is_stored());
        if let Some(input) = stages.inputs.keys().find(is_in_memory) {
            return Err(FullRun::InMemory(input.clone()));
        }
        let key = key_to_edit_by(&job.engine.graph, table, job.options(table));
        let key = stages.require_delta(key.as_deref().unwrap_or_default()).and(key);
        let key = if stages.ends_on_groups() { key.ok() } else { Some(key?) };
        Ok(Self { job, table, columns, stages, key })
    }

    /// Finds what became of its inputs, and what it builds on, unless it is plain already that it
    /// must run in full.
    pub async fn begin(&self) -> Followed<(Pass, Basis)> {
        let Self { job, table, .. } = *self;
        if job.view.head(table).is_none() || job.progress.definition.is_none() {
            return Err(FullRun::First);
        } else if job.start() != Start::Resume || matches!(job.reason, RunReason::Repair(_)) {
            return Err(FullRun::Asked);
        } else if !job.is_unedited() {
            return Err(FullRun::Edited);
        } else if job.is_rekeyed(table) {
            return Err(FullRun::Replanned);
        }
        let (mut tables, mut rewritten) = (BTreeMap::new(), None);
        for (input, columns) in &self.stages.inputs {
            let head = job.view.require(input)?;
            let seen = job.progress.cursor(input).ok_or(FullRun::Unprepared)?;
            let seen = job.view.find(input, seen.id).await?;
            let seen = seen.ok_or_else(|| FullRun::VersionGone(input.clone()))?;
            let turnover =
                job.view.turnover((&seen, head), &Vec::from_iter(columns.clone())).await?;
            let turnover = turnover.ok_or_else(|| FullRun::ColumnsChanged(input.clone()))?;
            let is_keyless = head.kind() == Kind::Snapshot && head.schema().key().is_empty();
            if is_keyless && turnover.count() > turnover.rows.count() {
                rewritten = rewritten.max(Some((turnover.count(), input)));
            }
            tables.insert(input.clone(), turnover);
        }
        let changed = tables.values().map(Turnover::count).sum::<u64>();
        let pass = Pass::new(&self.stages, tables, job.engine.settings.memory_limit);
        let pass = pass.map_err(|why| match rewritten {
            Some((rows, input)) if rows > changed / 2 => FullRun::Rewritten(input.clone()),
            _ => why,
        })?;
        let basis = self.basis()?;
        basis.require_saved(table, &job.progress, &job.view)?;
        Ok((pass, basis))
    }

    /// Brings its groups up to date, and gives what is to be written to its table.
    pub async fn follow(&self) -> Followed<Prepared> {
        let ((mut pass, basis), mut groups) = (self.begin().await?, Vec::new());
        match self.follow_with(&mut pass, &mut groups).await {
            Ok((read, expected_rows)) => {
                let (basis, rows_read) = (Some(basis), pass.rows_read);
                let outcome = Outcome { why_full: None, groups, basis, expected_rows, rows_read };
                Ok(Prepared { produced: Produced::Read(read), outcome })
            }
            Err(why) => {
                futures::future::join_all(groups.into_iter().map(Draft::discard)).await;
                Err(why)
            }
        }
    }

    async fn follow_with(
        &self,
        pass: &mut Pass,
        drafts: &mut Vec<Draft>,
    ) -> Followed<(TableRead, Option<u64>)> {
        let (view, mut groups) = (&self.job.view, BTreeMap::new());
        for grouping in &self.stages.groupings {
            let mut turnover = Turnover::none(view.rows(view.require(&grouping.table)?).await?);
            let update = grouping.update(pass, &turnover.rows).instrument(debug_span!("groups"));
            if let Some((went, came)) = update.await? {
                let read = self.read_of(grouping).with_rows(stream::iter([Ok(came)]));
                if let Some(draft) =
                    self.writer(grouping, Start::Resume).replace(&went, read).await?
                {
                    turnover =
                        Turnover { went, came: draft.added_and_kept().0, rows: draft.rows() };
                    drafts.push(draft);
                }
            }
            groups.insert(grouping.table.clone(), turnover.rows.clone());
            pass.add(&grouping.table, turnover);
        }
        let Some(key) = &self.key else {
            let rows = sql::start(self.stages.whole(None, &groups)?, self.columns.clone()).await?;
            return Ok((
                TableRead::new(self.table.bare(), self.columns.clone()).with_rows(rows),
                None,
            ));
        };
        let (went, came) = pass.result(&self.stages).instrument(debug_span!("delta")).await?;
        let rows = view.require(self.table)?.rows() + came.num_rows() as u64;
        let expected = rows.saturating_sub(went.num_rows() as u64);
        Ok((self.edits(key, &went, &came)?, Some(expected)))
    }

    /// A read that deletes the keys of the rows that went, and then gives those that came.
    fn edits(&self, key: &[String], went: &RecordBatch, came: &RecordBatch) -> Result<TableRead> {
        let schema = self.columns.clone().with_key(key)?;
        let went = self.columns.conform(went)?.project(&schema.key_indices())?;
        let pieces = [Piece::Deletes(went), Piece::Rows(self.columns.conform(came)?)];
        let read = TableRead::new(self.table.bare(), schema).with_extent(Extent::Edits);
        Ok(read.with_part(Part::new(stream::iter(pieces.map(Ok)))))
    }

    /// Computes its groups in full, and its table from them.
    pub async fn rebuild(&self, why: FullRun) -> Result<Prepared> {
        let (mut drafts, mut groups) = (Vec::new(), BTreeMap::<_, RowSet>::new());
        for grouping in &self.stages.groupings {
            let frame = self.stages.whole(Some(grouping), &groups)?;
            let (writer, read) = (self.writer(grouping, Start::Reset), self.read_of(grouping));
            let staged = match &self.job.node().cluster {
                Some(cluster) => writer.write_remotely(read, |it| cluster.write(frame, it)).await,
                None => {
                    writer
                        .write(read.with_rows(sql::start(frame, grouping.columns.clone()).await?))
                        .await
                }
            };
            let draft = staged?.draft;
            let draft = draft.ok_or_else(|| Error::bug("groups that were written are missing"))?;
            groups.insert(grouping.table.clone(), draft.rows());
            drafts.push(draft);
        }
        let frame = self.stages.whole(None, &groups)?;
        let produced = Produced::whole(self.job, self.table, frame, self.columns.clone()).await?;
        let (why_full, basis) = (Some(why), Some(self.basis()?));
        let outcome = Outcome { why_full, groups: drafts, basis, ..Outcome::default() };
        Ok(Prepared { produced, outcome })
    }

    /// Whether storing its groups again would slow a full run. That then waits for a small change.
    pub fn has_many_groups(&self) -> bool {
        let rows = |table| self.job.view.head(table).map_or(0, Version::rows);
        let groups = self.stages.groupings.iter().map(|it| rows(&it.table)).sum::<u64>();
        groups > FEW_GROUPS.max(self.stages.inputs.keys().map(rows).sum::<u64>() / ROWS_PER_GROUP)
    }

    fn basis(&self) -> Result<Basis> {
        let groups = self.stages.groupings.iter().map(|it| &it.table);
        let tables = groups.chain(self.key.as_ref().map(|_| self.table));
        Ok(Basis::new(self.stages.fingerprint(self.columns)?, tables, &self.job.view))
    }

    fn writer(&self, grouping: &Grouping, start: Start) -> TableWriter {
        TableWriter::new(&self.job.view, &grouping.table, TableOptions::new(), start)
    }

    /// A read of groups, with no rows yet. An error in it is said to be of the table that users know.
    fn read_of(&self, grouping: &Grouping) -> TableRead {
        TableRead::new(self.table.to_string(), grouping.columns.clone())
    }
}

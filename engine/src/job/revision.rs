//! A function's first turns after SQL's rules have been revised.

use chrono::{DateTime, Utc};
use itertools::Itertools;
use tablecast_core::{
    Column, Name, Result, Schema,
    store::{Commit, Kind, OnSchemaChange, Progress, Run, Start, TableOptions, Version},
};

use super::{Job, body::has_memory};
use crate::{
    Role, Status,
    graph::{Input, Node, Rules},
};

/// Whether a function is to run for no other reason than that the rules have been revised.
pub(super) fn recomputes(node: &Node, progress: &Progress) -> bool {
    node.ran_by(progress) == Rules::Earlier
        && node.earlier.as_ref().is_some_and(|it| it.is_repeatable)
        && !has_memory(progress)
}

impl Job {
    /// Says which tables keep rows that the earlier rules made, unless that has been said, and
    /// whether there are any. `runs` is whether the function runs in this turn.
    pub(super) fn report_earlier_rows(&self, runs: bool) -> bool {
        let node = self.node();
        if node.ran_by(&self.progress) != Rules::Earlier || self.start() != Start::Resume {
            return false;
        }
        let builds_on_last_run = node.reads_own_output() || has_memory(&self.progress);
        let is_replaced_soon =
            runs || node.role == Role::Publisher || node.inputs.iter().any(Input::is_incremental);
        let stays = |head: &&Version| match head.kind() {
            Kind::Blink => false,
            Kind::Snapshot => builds_on_last_run || !is_replaced_soon,
            _ => true,
        };
        let stale =
            node.heads(&self.view).filter(|head| head.rows() > 0).filter(stays).collect_vec();
        let proviso =
            if node.role == Role::Publisher { ", if the source has them all" } else { "" };
        for head in &stale {
            self.notices.say(format!(
                "table `{}` keeps rows from before SQL's answers were corrected; \
                 `run --full {}` computes them again{proviso}",
                head.table().bare(),
                node.declared_as.bare(),
            ));
        }
        !stale.is_empty()
    }

    /// Records that it has been said. The function's place in its inputs and its timer stay.
    pub(super) async fn commit_report(
        self,
        started: DateTime<Utc>,
    ) -> Result<(Status, Vec<Version>)> {
        let (node, mut progress) = (self.node(), self.progress.clone());
        progress.definition = node.earlier.as_ref().map(|it| it.reported());
        progress.defined_at = Some(self.engine.opened);
        let mut run = Run::new(node.name.clone(), started, self.engine.store.clock().now());
        run.notices = self.notices.all();
        let (function, drafts) = (node.name.clone(), Vec::new());
        let commit = Commit { function, progress, drafts, run: Some(run.clone()) };
        Ok((Status::Ran(run), self.engine.commit(commit, Vec::new()).await?))
    }

    /// What is declared about a table that is given these columns. The types that the revision
    /// changes are no change of the user's, so `on_schema_change = "fail"` lets them pass once.
    pub(super) fn options(&self, table: &Name, columns: Option<&Schema>) -> TableOptions {
        let (node, mut options) = (self.node(), self.engine.graph.options(table));
        if options.on_schema_change == Some(OnSchemaChange::Fail)
            && options.columns.is_none()
            && node.computes
            && node.ran_by(&self.progress) != Rules::Present
            && let Some((old, new)) = self.view.head(table).map(Version::schema).zip(columns)
            && old.columns().iter().map(Column::name).eq(new.columns().iter().map(Column::name))
        {
            options.on_schema_change = Some(OnSchemaChange::Evolve);
            for (old, new) in old.columns().iter().zip(new.columns()) {
                if !new.ty().widens_to(old.ty()) {
                    self.notices.say(format!(
                        "table `{}`: column `{}` was {}, and SQL now gives {}",
                        table.bare(),
                        old.name(),
                        old.ty(),
                        new.ty()
                    ));
                }
            }
        }
        options
    }
}

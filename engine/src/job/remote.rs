//! Stages a transformer's outputs as a cluster writes them.

use datafusion::prelude::DataFrame;
use tablecast_core::{
    Name, Result, TableRead,
    store::{Draft, Start},
};

use super::{Job, stage::Written};
use crate::{cluster::Cluster, sql};

impl Job {
    pub(super) async fn stage_on(
        &self,
        cluster: &Cluster,
        frames: Vec<(Name, DataFrame)>,
        start: Start,
    ) -> Result<Vec<Written>> {
        let graph = &self.engine.graph;
        let is_judged = |(table, _): &(Name, DataFrame)| {
            graph.options(table).key.is_some_and(|key| !key.is_empty())
                || !graph.checks(table).is_empty()
        };
        if frames.iter().any(is_judged) {
            return self.stage_by_way_of(cluster, frames, start).await;
        }
        let mut written = Vec::new();
        for (table, frame) in frames {
            let read = self.rowless(&table, &frame)?;
            let options = self.options(&table, read.schema());
            let write = |order| cluster.write(frame, order);
            let staged =
                self.view.stage_elsewhere(&table, &options, read, start, &self.notices, write);
            written.push(staged.await?.into());
        }
        Ok(written)
    }

    /// A key and a check must see every row, so this process reads what the cluster has set aside.
    async fn stage_by_way_of(
        &self,
        cluster: &Cluster,
        frames: Vec<(Name, DataFrame)>,
        start: Start,
    ) -> Result<Vec<Written>> {
        let (mut reads, mut aside) = (Vec::new(), Vec::<Draft>::new());
        for (table, frame) in frames {
            let (shape, read) = (self.rowless(&table, &frame)?, self.rowless(&table, &frame)?);
            let staged = self.view.set_aside_elsewhere(shape, |order| cluster.write(frame, order));
            let draft = staged.await?.draft;
            reads.push((
                table,
                draft.iter().fold(read, |read, it| read.with_rows(it.rows().stream())),
            ));
            aside.extend(draft);
        }
        let written = self.stage(reads, start).await;
        for draft in aside {
            self.view.discard(draft).await;
        }
        written
    }

    fn rowless(&self, table: &Name, frame: &DataFrame) -> Result<TableRead> {
        let columns = sql::columns(frame, &self.notices).map_err(|error| error.table(table))?;
        Ok(TableRead::new(table.bare(), columns))
    }
}

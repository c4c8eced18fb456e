//! Writes a transformer's outputs, some of which a cluster may have yet to compute.

use datafusion::prelude::DataFrame;
use tablecast_core::{
    Name, Result, Schema, TableRead,
    internal::{Draft, TableWriter},
};

use super::{Outputs, Written};
use crate::{cluster::Cluster, job::Job, sql};

/// What a run has for one table.
pub(in crate::job) enum Produced {
    Read(TableRead),
    Remote(Box<Remote>),
}

/// A query that a cluster is to compute.
pub(in crate::job) struct Remote {
    cluster: Cluster,
    frame: DataFrame,
    columns: Schema,
}

impl Produced {
    /// All of a table, from the function's cluster if it has one.
    pub async fn whole(job: &Job, table: &Name, frame: DataFrame, columns: Schema) -> Result<Self> {
        if let Some(cluster) = job.node().cluster.clone() {
            return Ok(Self::Remote(Remote { cluster, frame, columns }.into()));
        }
        let rows = sql::start(frame, columns.clone()).await?;
        Ok(Self::Read(TableRead::new(table.bare(), columns).with_rows(rows)))
    }
}

impl Remote {
    fn rowless(&self, table: &Name) -> TableRead {
        TableRead::new(table.bare(), self.columns.clone())
    }

    async fn write(self, table: &Name, writer: &TableWriter) -> Result<Written> {
        let (read, Self { cluster, frame, .. }) = (self.rowless(table), self);
        Ok(writer.write_remotely(read, |spec| cluster.write(frame, spec)).await?.into())
    }
}

impl Outputs<'_> {
    /// As [`Outputs::write_all`].
    pub async fn write_produced(self, all: Vec<(Name, Produced)>) -> Result<Vec<Written>> {
        let graph = &self.job.engine.graph;
        let passes_here = |(table, produced): &(Name, Produced)| {
            matches!(produced, Produced::Read(_))
                || self.job.options(table).key.is_some_and(|key| !key.is_empty())
                || !graph.checks(table).is_empty()
        };
        if all.iter().any(passes_here) {
            return self.write_through_scratch(all).await;
        }
        let mut written = Vec::new();
        for (table, produced) in all {
            if let Produced::Remote(remote) = produced {
                let writer = self.writer(&table, Some(&remote.columns));
                written.push(Box::pin(remote.write(&table, &writer)).await?);
            }
        }
        Ok(written)
    }

    /// A key and a check must see every row, so this process reads what the cluster has set aside.
    async fn write_through_scratch(self, all: Vec<(Name, Produced)>) -> Result<Vec<Written>> {
        let scratch = TableWriter::scratch(&self.job.view);
        let (mut reads, mut aside) = (Vec::new(), Vec::<Draft>::new());
        for (table, produced) in all {
            let read = match produced {
                Produced::Read(read) => read,
                Produced::Remote(remote) => {
                    let read = remote.rowless(&table);
                    let draft = Box::pin(remote.write(&table, &scratch)).await?.draft;
                    let read =
                        draft.iter().fold(read, |read, it| read.with_rows(it.rows().stream()));
                    aside.extend(draft);
                    read
                }
            };
            reads.push((table, read));
        }
        let written = self.write_all(reads).await;
        for draft in aside {
            draft.discard().await;
        }
        written
    }
}

//! Writes a transformer's outputs on a cluster.

use datafusion::prelude::DataFrame;
use tablecast_core::{
    Name, Result, TableRead,
    internal::{Draft, TableWriter},
};

use super::{Outputs, Written};
use crate::{cluster::Cluster, job::Job, sql};

pub(in crate::job) async fn write(
    outputs: Outputs<'_>,
    cluster: &Cluster,
    frames: Vec<(Name, DataFrame)>,
) -> Result<Vec<Written>> {
    let graph = &outputs.job.engine.graph;
    let is_judged = |(table, _): &(Name, DataFrame)| {
        graph.options(table).key.is_some_and(|key| !key.is_empty())
            || !graph.checks(table).is_empty()
    };
    if frames.iter().any(is_judged) {
        return write_through_scratch(outputs, cluster, frames).await;
    }
    let mut written = Vec::new();
    for (table, frame) in frames {
        let read = rowless(outputs.job, &table, &frame)?;
        let writer = outputs.writer(&table, read.schema());
        written.push(writer.write_remotely(read, |spec| cluster.write(frame, spec)).await?.into());
    }
    Ok(written)
}

/// A key and a check must see every row, so this process reads what the cluster has set aside.
async fn write_through_scratch(
    outputs: Outputs<'_>,
    cluster: &Cluster,
    frames: Vec<(Name, DataFrame)>,
) -> Result<Vec<Written>> {
    let (job, scratch) = (outputs.job, TableWriter::scratch(&outputs.job.view));
    let (mut reads, mut aside) = (Vec::new(), Vec::<Draft>::new());
    for (table, frame) in frames {
        let (shape, read) = (rowless(job, &table, &frame)?, rowless(job, &table, &frame)?);
        let draft = scratch.write_remotely(shape, |spec| cluster.write(frame, spec)).await?.draft;
        reads.push((table, draft.iter().fold(read, |read, it| read.with_rows(it.rows().stream()))));
        aside.extend(draft);
    }
    let written = outputs.write_all(reads).await;
    for draft in aside {
        draft.discard().await;
    }
    written
}

fn rowless(job: &Job, table: &Name, frame: &DataFrame) -> Result<TableRead> {
    let columns = sql::columns(frame, &job.notices).map_err(|error| error.table(table))?;
    Ok(TableRead::new(table.bare(), columns))
}

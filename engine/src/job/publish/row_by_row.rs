//! Passes a log's changes, deletes included, through a publisher's queries.
//!
//! That is only right for a query that makes each of its rows from one row of one table, and keeps
//! that table's key. Every key that a run touches is then deleted from the output, and the query's
//! rows for what is left of those keys are put in. So a row that leaves a `where` goes too.

use datafusion::{
    common::tree_node::TreeNodeRecursion, logical_expr::LogicalPlan, prelude::DataFrame,
};
use itertools::{Itertools, izip};
use tablecast_core::{Error, Name, Offer, Result, TableRead, internal::TableWriter, store::RowSet};

use super::PublishJob;
use crate::{
    job::{
        RunOutput,
        body::{SourceKey, key_places},
        outputs::NetRead,
    },
    sql::{self, Query, Relation},
};

impl PublishJob<'_> {
    /// Fails unless each query can follow the changes of one of these tables.
    pub(super) async fn require_row_by_row(
        &self,
        queries: &[Query],
        offers: &[(String, Offer)],
    ) -> Result<()> {
        let names = offers.iter().map(|(name, _)| name.as_str()).collect_vec();
        for (query, output) in queries.iter().zip(&self.job.node().outputs) {
            let (written, at) = table_of(query, &names).map_err(|error| error.table(output))?;
            let Some(schema) = offers[at].1.schema() else { continue };
            let no_rows = TableRead::new(&written, schema.clone());
            if let Some(draft) = TableWriter::scratch(&self.job.view).write(no_rows).await?.draft {
                self.plan(query, output, &written, schema.key(), draft.rows()).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn publish_row_by_row(
        &mut self,
        queries: &[Query],
        tables: Vec<(String, TableRead)>,
    ) -> Result<RunOutput> {
        let (names, reads): (Vec<_>, Vec<_>) = tables.into_iter().unzip();
        let mut nets = Vec::new();
        for read in reads {
            nets.push(NetRead::of(&self.job.view, self.job.meter.watch(read)).await?);
        }
        let known = names.iter().map(String::as_str).collect_vec();
        let (mut outputs, mut origins) = (Vec::new(), Vec::new());
        for (query, output) in queries.iter().zip(&self.job.node().outputs) {
            let (written, at) = table_of(query, &known).map_err(|error| error.table(output))?;
            let Some(rows) = nets[at].rows() else { continue };
            let (frame, key) = self.plan(query, output, &written, nets[at].key(), rows).await?;
            let (schema, batches) =
                sql::execute(frame, &self.job.notices).await.map_err(|it| it.table(output))?;
            outputs.push((output.clone(), nets[at].as_read(schema.with_key(key)?, batches)));
            origins.push(at);
        }
        let all = self.job.outputs(self.job.start()).write_all(outputs).await?;
        let mut states = nets.iter().map(|net| net.state().cloned()).collect_vec();
        let mut done = RunOutput::default();
        for (written, at) in all.into_iter().zip(origins) {
            // A check has turned the whole version away, so changes have nothing to build on.
            states[at].take_if(|_| written.state.is_none());
            done.take(written, &[].into());
        }
        for (name, net, state) in izip!(&names, nets, states) {
            self.keep(name, net.name().to_owned(), state, [].into()).await?;
            done.rows_read += net.rows_read();
            net.discard().await;
        }
        Ok(done)
    }

    /// Plans a query on rows with this name and key, and gives the names that it gives the key.
    async fn plan(
        &self,
        query: &Query,
        output: &Name,
        written: &str,
        key: &[String],
        rows: RowSet,
    ) -> Result<(DataFrame, Vec<String>)> {
        let plan = async {
            let session = self.job.engine.sql.session(output.collection(), self.job.time);
            session.register(written, Relation::of(rows))?;
            let frame = session.query(query).await?;
            if key.is_empty() {
                return Err(unfit(&format!("`{written}` has no key")));
            }
            if !self.job.engine.sql.is_steady(&frame) {
                return Err(unfit(
                    "with the clock or chance, a row may change with no word in the log",
                ));
            }
            let plan = frame.logical_plan();
            let source = SourceKey { names: vec![written.to_owned()], key: key.to_vec() };
            let places =
                key_places(plan, &[source]).filter(|_| scans(plan) == 1).ok_or_else(|| {
                    let key = key.join(", ");
                    unfit(&format!(
                        "it must only pick, compute and filter, and keep the key ({key})"
                    ))
                })?;
            let kept = places.into_iter().map(|at| plan.schema().field(at).name().clone());
            let kept = kept.collect_vec();
            if self.job.engine.graph.options(output).key.is_some_and(|declared| declared != kept) {
                return Err(unfit(&format!("its `key` must be ({})", kept.join(", "))));
            }
            Ok((frame, kept))
        };
        plan.await.map_err(|error| error.table(output))
    }
}

/// The one table that a query reads: as it is written there, and its place among `names`.
fn table_of(query: &Query, names: &[&str]) -> Result<(String, usize)> {
    let written = query.tables().exactly_one().map_err(|_| unfit("it must read just one table"))?;
    let exact = names.iter().position(|it| *it == written);
    let found = exact.or_else(|| names.iter().position(|it| it.eq_ignore_ascii_case(&written)));
    let only = (names.len() == 1 && written.eq_ignore_ascii_case("source")).then_some(0);
    let Some(at) = found.or(only) else {
        return Err(Error::config(format!("the source has no table `{written}`"))
            .hint(format!("its tables are {}", names.join(", "))));
    };
    Ok((written, at))
}

/// How often a plan reads a table, in subqueries too.
fn scans(plan: &LogicalPlan) -> usize {
    let mut count = 0;
    let _infallible = plan.apply_with_subqueries(|step| {
        count += usize::from(matches!(step, LogicalPlan::TableScan(_)));
        Ok(TreeNodeRecursion::Continue)
    });
    count
}

fn unfit(why: &str) -> Error {
    Error::config(format!("the log's changes can't pass through its query: {why}"))
        .hint("publish the table as it is, and move the query to a transformer")
}

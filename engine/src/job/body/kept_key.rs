//! The key that a publisher's output keeps from its source.
//!
//! A source with a key and a cursor gives a row again when it is updated. If the body only picks and
//! computes columns and filters rows, and passes the key's columns on, they are still a key.

use datafusion::logical_expr::{Expr, LogicalPlan};
use tablecast_core::{Name, internal::Start, store::Kind};

use crate::job::Job;

/// The key of one of a source's tables.
pub(in crate::job) struct SourceKey {
    /// The names by which a body knows the table.
    pub names: Vec<String>,
    pub key: Vec<String>,
}

/// The key to give an output of this plan. One that has been appended to so far is only warned of.
pub(super) fn kept_key(
    job: &Job,
    output: &Name,
    plan: &LogicalPlan,
    source_keys: &[SourceKey],
) -> Vec<String> {
    let options = job.engine.graph.options(output);
    let is_declared = options.key.is_some() || options.kind.is_some_and(|it| it != Kind::Merge);
    if is_declared || source_keys.is_empty() {
        return Vec::new();
    }
    let Some(places) = key_places(plan, source_keys) else {
        job.notices.say(format!(
            "table `{}` is computed from each run's new rows alone and has no key, so a row that \
             changes in the source is added again; give it a `key` or `kind = \"append\"`, or \
             compute it in a transformer",
            output.bare(),
        ));
        return Vec::new();
    };
    let key: Vec<_> = places.iter().map(|&at| plan.schema().field(at).name().clone()).collect();
    match job.view.head(output).filter(|_| job.start() != Start::Reset) {
        Some(head) if head.schema().key().is_empty() => {
            job.notices.say(format!(
                "table `{}` has no key, so a row that changes in the source is added again; \
                 `reset {}` reads it afresh with the key ({}), and `kind = \"append\"` keeps it as it is",
                output.bare(),
                job.node().declared_as.bare(),
                key.join(", "),
            ));
            Vec::new()
        }
        _ => key,
    }
}

/// The places of the key's columns among a plan's, if each of its rows is one row of the source.
pub(in crate::job) fn key_places(
    plan: &LogicalPlan,
    source_keys: &[SourceKey],
) -> Option<Vec<usize>> {
    match plan {
        LogicalPlan::TableScan(scan) => {
            let is_it =
                |it: &&SourceKey| it.names.iter().any(|name| name == scan.table_name.table());
            let SourceKey { key, .. } = source_keys.iter().find(is_it)?;
            key.iter()
                .map(|name| scan.projected_schema.index_of_column_by_name(None, name))
                .collect()
        }
        LogicalPlan::Filter(_) | LogicalPlan::SubqueryAlias(_) | LogicalPlan::Sort(_) => {
            key_places(plan.inputs()[0], source_keys)
        }
        LogicalPlan::Projection(projection) => {
            let input = projection.input.schema();
            let source =
                |expr: &Expr| input.maybe_index_of_column(expr.clone().unalias().try_as_col()?);
            let place = |at| projection.expr.iter().position(|expr| source(expr) == Some(at));
            key_places(&projection.input, source_keys)?.into_iter().map(place).collect()
        }
        _ => None,
    }
}

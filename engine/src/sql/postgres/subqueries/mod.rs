//! Turns subqueries into joins that give Postgres's answer.
//!
//! DataFusion's own rules know a few shapes, and lose track of NULLs and of empty groups in several
//! of those. So none is left to them. What remains after this rule are scalar subqueries that name
//! no outer column and give exactly one row, which DataFusion computes once, before the query.
//!
//! The innermost subqueries go first. `place` finds each one and the rows that ask it, `answer`
//! says which joins it takes, and `flatten` makes it a plain relation that those joins can read.

mod answer;
mod build;
mod correlation;
mod ctes;
mod flatten;
mod functions;
mod held;
mod lateral;
mod order;
mod outer;
mod place;
mod sets;
mod shared;

use datafusion::{
    common::{
        Column,
        alias::AliasGenerator,
        tree_node::{Transformed, TransformedResult, TreeNodeRecursion},
    },
    config::ConfigOptions,
    error::{DataFusionError, Result},
    logical_expr::{Expr, LogicalPlan},
    optimizer::AnalyzerRule,
};
use tablecast_core::Error;

#[cfg(feature = "ballista")]
pub(crate) use functions::functions;
pub(crate) use functions::{pack, unpack};
use lateral::Lateral;

use super::external;

/// It must be the last rule: it takes every type as settled, and compares values as Arrow does.
#[derive(Debug)]
pub(crate) struct Decorrelate;

impl AnalyzerRule for Decorrelate {
    fn name(&self) -> &str {
        "decorrelate"
    }

    fn analyze(&self, plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
        let names = Names::default();
        decorrelate(ctes::compute_once(plan, config, &names)?, &names)
    }
}

fn decorrelate(plan: LogicalPlan, names: &Names) -> Result<LogicalPlan> {
    let mut plan = rewrite(plan, Lateral::Marked, names)?;
    if !correlation::references(&plan).is_empty() {
        plan = rewrite(plan, Lateral::Any, names)?;
    }
    match correlation::references(&plan).first() {
        None => Ok(plan),
        Some(column) => Err(refuse(
            format!("a subquery uses `{column}`, which has no one value at that place"),
            "add the column to `group by`, or select it",
        )),
    }
}

fn rewrite(plan: LogicalPlan, lateral: Lateral, names: &Names) -> Result<LogicalPlan> {
    let mut changed = false;
    let step = |mut node: LogicalPlan| {
        // A column below may have come to allow NULL.
        if changed {
            node = build::refresh(node)?;
        }
        let node = build::hash_null_safe_equalities(node)?;
        let node = node.transform_data(|node| match node {
            LogicalPlan::Join(join) if lateral.includes(&join) => {
                lateral::join(join, names).map(Transformed::yes)
            }
            LogicalPlan::Join(join) if sets::counts_duplicates(&join) => {
                sets::pair_duplicates(join, names).map(Transformed::yes)
            }
            LogicalPlan::Unnest(unnest) => {
                build::unnest((*unnest.input).clone(), &unnest).map(Transformed::yes)
            }
            node if has_subquery(&node) => place::subqueries(node, names).map(Transformed::yes),
            node => order::keep(node, names),
        })?;
        changed |= node.transformed;
        Ok(node)
    };
    plan.transform_up_with_subqueries(step).data()
}

fn has_subquery(node: &LogicalPlan) -> bool {
    node.apply_subqueries(|_| Ok(TreeNodeRecursion::Stop))
        .is_ok_and(|it| it == TreeNodeRecursion::Stop)
}

/// Names for the columns that this rule adds, each used once in a plan.
#[derive(Default)]
struct Names(AliasGenerator);

impl Names {
    const PREFIX: &str = "__subquery";

    /// `value` under a new name, and the column of that name.
    fn give(&self, value: Expr) -> (Expr, Expr) {
        let name = self.0.next(Self::PREFIX);
        (value.unalias().alias(&name), Expr::Column(Column::from_name(name)))
    }
}

fn refuse(message: impl Into<String>, hint: &str) -> DataFusionError {
    external(Error::config(message.into()).hint(hint))
}

//! Keeps a query's result current by following what changed in its tables.
//!
//! Every node of the optimized plan has a [delta](delta): the rows that went from its result, and
//! those that came. A scan's is known from the store, and each other node has a rule that makes its
//! own from those of its inputs. Where a rule needs rows that didn't change, such as the other side
//! of a join, it [finds](find) them by value. A node with no rule is an [obstacle](obstacles).
//!
//! A `group by` isn't computed again to learn what it gave. Its [groups](groups) are stored in a
//! table of their own, which the nodes above scan as they would any other. So a plan is cut into
//! stages, and nothing is held in memory from one run to the next.
//!
//! Say that `select region, sum(total) from orders join customers using (customer) group by 1` has
//! given `(north, 70)`, and order 5 goes from 10 to 12.
//!
//! | node | went | came | it reads |
//! |---|---|---|---|
//! | scan of `orders` | `(ann, 10)` | `(ann, 12)` | those two rows |
//! | join | `(north, 10)` | `(north, 12)` | the customer `ann` |
//! | groups | `(north, 70)` | `(north, 72)` | the stored group `north` |
//!
//! The output then loses the keys of the rows that went, and gains the rows that came.

mod adjust;
mod constants;
mod delta;
mod find;
mod foresight;
mod full_run;
mod groups;
mod obstacles;
mod pass;
mod rows;
mod tables;

use std::collections::{BTreeMap, BTreeSet};

use datafusion::{
    arrow::ARROW_VERSION,
    common::tree_node::{Transformed, TransformedResult},
    execution::{SessionState, SessionStateBuilder},
    logical_expr::LogicalPlan,
    prelude::DataFrame,
};
use tablecast_core::{Name, Schema, store::RowSet};
use xxhash_rust::xxh3::xxh3_128;

pub(crate) use self::{
    foresight::foresee,
    full_run::{Followed, FullRun},
    groups::Grouping,
    pass::Pass,
};
use super::{Sql, determinism, rounding};

/// A query, cut at each `group by` that can be kept current.
pub(crate) struct Stages {
    /// Each reads only the query's tables and the groups of those before it.
    pub groupings: Vec<Grouping>,
    /// What gives the result.
    top: LogicalPlan,
    /// The columns that it reads of each of the query's tables.
    pub inputs: BTreeMap<Name, BTreeSet<String>>,
    state: SessionState,
}

impl Sql {
    /// Cuts the query that computes a table into stages.
    pub fn stages(&self, frame: &DataFrame, table: &Name) -> Followed<Stages> {
        let (mut state, plan) = frame.clone().into_parts();
        // The optimizer numbers the names that it makes up, and a plan must read the same each time.
        state.execution_props_mut().alias_generator = Default::default();
        let plan = state.analyzer().execute_and_check(plan, state.config_options(), |_, _| ())?;
        // The optimizer turns `now()` into its value.
        if let Some(call) = determinism::varying_call(&plan, &self.udfs)? {
            return Err(FullRun::Varies(call));
        }
        let plan = state.optimizer().optimize(plan, &state, |_, _| ())?;
        let inputs = tables::columns_read(&plan)?;
        let mut groupings = Vec::<Grouping>::new();
        let cut = |node: LogicalPlan| match &node {
            LogicalPlan::Aggregate(aggregate) if obstacles::to_groups(aggregate).is_ok() => {
                let place = groupings.iter().position(|it| it.is_of(aggregate));
                let place = place.unwrap_or(groupings.len());
                if place == groupings.len() {
                    groupings.push(Grouping::new(aggregate, table, place)?);
                }
                groupings[place].scan().map(Transformed::yes)
            }
            _ => Ok(Transformed::no(node)),
        };
        let top = plan.transform_up_with_subqueries(cut).data()?;
        // Rows that were held or stored may allow NULL where the plan knows that there is none.
        state.config_mut().options_mut().execution.skip_physical_aggregate_schema_check = true;
        Ok(Stages { groupings, top, inputs, state })
    }
}

impl Stages {
    /// Fails unless a result with this key can be edited by the last stage's delta.
    pub fn require_delta(&self, key: &[String]) -> Followed<()> {
        obstacles::to_delta(&self.top)?;
        let mut columns = self.top.schema().fields().iter().zip(rounding::columns(&self.top));
        match columns.any(|(field, is_rounded)| is_rounded && key.contains(field.name())) {
            true => Err(FullRun::Rounded),
            false => Ok(()),
        }
    }

    /// Whether the last stage reads nothing but groups, so that it is cheap to compute whole.
    pub fn ends_on_groups(&self) -> bool {
        !self.groupings.is_empty() && tables::reads_only_groups(&self.top)
    }

    /// What differs if the result or the groups may be computed, or stored, in any other way.
    pub fn fingerprint(&self, columns: &Schema) -> tablecast_core::Result<String> {
        let plans = self.groupings.iter().map(Grouping::plan).chain([&self.top]);
        let plans: Vec<_> = plans.map(|it| it.display_indent_schema().to_string()).collect();
        let all = (env!("CARGO_PKG_VERSION"), ARROW_VERSION, plans, columns);
        Ok(format!("{:032x}", xxh3_128(&serde_json::to_vec(&all)?)))
    }

    /// All the rows of a grouping's table, or with `None` of the result, given the groups below.
    pub fn whole(
        &self,
        stage: Option<&Grouping>,
        groups: &BTreeMap<Name, RowSet>,
    ) -> tablecast_core::Result<DataFrame> {
        let plan = stage.map_or(&self.top, Grouping::plan).clone();
        let plan = tables::bind(plan, groups).map_err(super::failure)?;
        // Its types are settled already.
        let state = SessionStateBuilder::new_from_existing(self.state.clone());
        Ok(DataFrame::new(state.with_analyzer_rules(Vec::new()).build(), plan))
    }
}

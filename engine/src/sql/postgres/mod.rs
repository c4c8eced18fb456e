//! Makes SQL mean what it means in Postgres, or refuses it. Every plan passes through here.
//!
//! | folder | job |
//! |---|---|
//! | [`syntax`] | parses a query, and gets it through DataFusion's planner with its meaning intact |
//! | [`rules`] | gives each expression of a plan its Postgres type, and picks its code |
//! | [`subqueries`] | turns the subqueries of a typed plan into joins |
//! | [`functions`] | the code that computes values, on Arrow arrays |
//! | [`runtime`] | the same, as functions and aggregates that DataFusion can call |

mod columns;
pub(super) mod errors;
mod functions;
mod rules;
pub(crate) mod runtime;
mod subqueries;
pub(crate) mod syntax;
pub(crate) mod trees;
mod types;

use std::sync::Arc;

use datafusion::{
    error::Result,
    execution::{SessionState, SessionStateBuilder, SessionStateDefaults},
    logical_expr::{LogicalPlan, planner::ExprPlanner},
    optimizer::{
        AnalyzerRule,
        analyzer::{
            resolve_grouping_function::ResolveGroupingFunction, type_coercion::TypeCoercion,
        },
    },
    physical_optimizer::optimizer::PhysicalOptimizer,
    prelude::SessionConfig,
};
use tablecast_core::{Notices, Schema};

pub(crate) use self::{
    errors::{external, failure},
    functions::math::Numeric,
    rules::condition,
    runtime::{can_fail, cast_operand},
    subqueries::{pack, unpack},
};

/// A session that plans by these rules.
pub(crate) fn session(builder: SessionStateBuilder, mut config: SessionConfig) -> SessionState {
    let options = &mut config.options_mut().sql_parser;
    options.parse_float_as_decimal = true;
    options.collect_spans = true;
    options.enable_ident_normalization = false;
    options.map_string_types_to_utf8view = false;
    options.enable_subquery_sort_elimination = false;
    let ours: Arc<dyn ExprPlanner> = Arc::new(syntax::Planner);
    // These move a condition by its columns' names, which the two sides of a join may share. The
    // logical plan has put every condition in its place already.
    let mut physical = PhysicalOptimizer::new().rules;
    physical.retain(|rule| !rule.name().starts_with("FilterPushdown"));
    let check = physical.iter().position(|rule| rule.name() == "SanityCheckPlan");
    physical.insert(check.unwrap_or(physical.len()), Arc::new(super::execution::RestoreOrder));
    let mut state = builder
        .with_physical_optimizer_rules(physical)
        .with_config(config)
        .with_default_features()
        .with_expr_planners([vec![ours], SessionStateDefaults::default_expr_planners()].concat())
        .with_relation_planners(vec![
            Arc::new(syntax::MergingJoins),
            Arc::new(syntax::TableFunctions),
        ])
        .with_type_planner(Arc::new(syntax::TypeNames))
        .with_analyzer_rules(vec![
            Arc::new(ResolveGroupingFunction),
            Arc::new(rules::Typing),
            Arc::new(TypeCoercion::new()),
            Arc::new(subqueries::Decorrelate),
        ])
        .build();
    syntax::register(&mut state);
    state
}

/// The columns of a plan's result. What the user should know of the plan goes to `notices`.
pub(crate) fn columns(plan: LogicalPlan, notices: &Notices) -> Result<Schema> {
    rules::columns(&ResolveGroupingFunction.analyze(plan, &Default::default())?, notices)
}

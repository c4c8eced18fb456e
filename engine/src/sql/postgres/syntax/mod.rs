//! Gets SQL through DataFusion's planner with its meaning intact, for the rules to type.
//!
//! That planner checks types as it goes, by Arrow's rules, and fails on much that Postgres takes. So
//! each function that it can find is a [`Pending`] one, which takes anything and is only a name.

mod amend;
pub(in crate::sql) mod build;
mod dialect;
mod intervals;
mod joins;
mod names;
mod order;
mod pending;
mod planner;
mod rewrite;
mod rows;
mod tables;
mod types;
pub(in crate::sql) mod visit;

pub(crate) use amend::amend;
pub(crate) use dialect::{parse, parse_expression, tokens};
pub(super) use joins::{MergingJoins, merged_rows};
pub(crate) use names::plan;
pub(crate) use pending::builtin;
pub(super) use pending::{
    Form, Pending, PendingAggregate, PendingWindow, builtin_aggregate, is_builtin,
    is_builtin_aggregate, is_builtin_window, is_window, register,
};
pub(super) use planner::{Planner, operator_named, symbol_of};
pub(super) use rewrite::mirrored;
pub(super) use tables::TableFunctions;
pub(super) use types::{Target, TypeNames, WrittenType};

//! Tablecast's functions, their graph, and the cycles that run them.
//!
//! A [`Collection`] declares functions. [`Engine::open`] checks them as one graph, and
//! [`Engine::run`] runs a cycle, in which each function's job commits as a whole.
//! [`Engine::serve`] keeps running them.

mod activity;
mod answer;
mod check;
mod cluster;
mod cycle;
mod deadline;
mod difference;
mod engine;
mod event;
mod forecast;
mod frozen;
mod function;
mod graph;
mod halt;
mod health;
mod job;
mod plan;
mod purge;
mod rename;
mod selection;
mod serve;
mod settings;
mod sql;
mod updates;
mod upkeep;
mod var;
mod verify;

pub use datafusion;

pub use answer::Answer;
pub use check::{Check, OnFailure};
pub use cycle::Cycle;
pub use engine::{Engine, FunctionInfo};
pub use event::{Event, Outcome, Status};
pub use function::{
    Argument, Body, Changes, Collection, Context, Edits, Function, Generator, Output, Outputs,
    Publisher, Ring, Role, Subscriber, Transformer,
};
pub use plan::Planned;
pub use purge::{Purged, PurgedCopy};
pub use selection::Selection;
pub use serve::Lag;
pub use settings::Settings;
pub use sql::SqlSession;
pub use updates::Update;
pub use upkeep::Collected;
pub use var::Var;
pub use verify::{Verdict, Verified};

/// What Tablecast's other crates need of this one. It may change in any release.
#[doc(hidden)]
pub mod internal {
    #[cfg(feature = "ballista")]
    pub use crate::cluster::{Executor, Scheduler};
    pub use crate::{
        activity::Underway,
        cluster::not_built,
        difference::Difference,
        health::{Freshness, FunctionHealth, Health, Report, TableHealth},
    };
}

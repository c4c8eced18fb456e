//! Says of each function and table whether it is current, and if not, why. The command line, the API
//! and the page all take their states from here.

mod survey;

use std::fmt;

use chrono::{DateTime, Utc};
use serde::Serialize;
use tablecast_core::{
    Name,
    store::{Run, Version},
};

use crate::activity::Underway;

/// How a function or a table stands. It has the first of these that holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Freshness {
    /// A table that no function makes any more.
    Orphaned,
    /// Nothing may start it.
    Paused,
    /// Its last run was cancelled, and nothing has triggered it since.
    Cancelled,
    /// Its last run failed, and it is still declared as it was then.
    Failed,
    /// Some process is running it.
    Running,
    /// A function upstream is paused, cancelled, failed or overdue.
    HeldUp,
    /// It has never run, or never been made.
    New,
    /// It has been edited, or has yet to take a version, or the same holds upstream.
    Behind,
    /// A table hasn't been brought up to date within its `max_age`.
    Overdue,
    /// None of these holds.
    Fresh,
}

impl Freshness {
    /// Whether someone should see to it.
    pub fn is_wrong(self) -> bool {
        !matches!(self, Self::Fresh | Self::Running | Self::Orphaned)
    }
}

impl fmt::Display for Freshness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A state, with its cause.
#[derive(Debug, Clone)]
pub struct Health {
    /// The state.
    pub state: Freshness,
    /// The function upstream that is the cause.
    pub by: Option<Name>,
    /// The cause, as a sentence.
    pub why: Option<String>,
}

/// How one function stands.
pub struct FunctionHealth {
    /// The function.
    pub name: Name,
    /// Its state.
    pub health: Health,
    /// Whether it is paused.
    pub is_paused: bool,
    /// Its run in this process.
    pub underway: Option<Underway>,
    /// Its latest run that has ended.
    pub last_run: Option<Run>,
    /// The run by which it has failed, even if it is paused too.
    pub failure: Option<Run>,
    /// When it last ran, or found that what triggers it had nothing new.
    pub refreshed: Option<DateTime<Utc>>,
}

/// How one table stands.
pub struct TableHealth {
    /// The table.
    pub name: Name,
    /// The function that makes it, or did.
    pub function: Name,
    /// Its state.
    pub health: Health,
    /// Its newest version.
    pub head: Option<Version>,
    /// When it was last brought up to date.
    pub refreshed: Option<DateTime<Utc>>,
    /// If that is longer ago than its `max_age`, a sentence that says so.
    pub overdue: Option<String>,
}

/// How everything stands, in dependency order.
#[derive(Default)]
pub struct Report {
    /// Every function.
    pub functions: Vec<FunctionHealth>,
    /// Every table that a function is to make, and then the others that are stored.
    pub tables: Vec<TableHealth>,
}

impl Health {
    fn plain(state: Freshness) -> Self {
        Self { state, by: None, why: None }
    }

    fn because(state: Freshness, why: impl Into<String>) -> Self {
        Self { state, by: None, why: Some(why.into()) }
    }
}

//! How users declare functions, and the one form that all of them are brought to.

mod body;
mod context;
mod edits;
mod generator;
mod publisher;
mod ring;
mod schedule;
mod subscriber;
mod transformer;

use std::{collections::BTreeMap, fmt, sync::Arc};

use tablecast_core::{Destination, Mode, Source, store::TableOptions};

pub use body::{Argument, Body, Output, Outputs};
pub(crate) use body::{Returned, RustBody, Wants};
pub use context::Context;
pub(crate) use context::Memory;
pub use edits::{Changes, Edits};
pub use generator::Generator;
pub use publisher::Publisher;
pub use ring::Ring;
pub(crate) use schedule::{Schedule, Timer};
pub use subscriber::Subscriber;
pub use transformer::Transformer;

use crate::Check;

/// A named group of functions and of the tables that they produce.
#[derive(Clone)]
pub struct Collection {
    pub(crate) name: String,
    pub(crate) functions: Vec<Function>,
    pub(crate) tables: Vec<(String, TableOptions)>,
    pub(crate) checks: Vec<(String, Check)>,
}

impl Collection {
    /// An empty collection.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), functions: Vec::new(), tables: Vec::new(), checks: Vec::new() }
    }

    /// Adds a publisher, a generator, a transformer, a ring or a subscriber.
    #[must_use]
    #[expect(clippy::should_implement_trait, reason = "it adds to a collection, not to a number")]
    pub fn add(mut self, function: impl Into<Function>) -> Self {
        self.functions.push(function.into());
        self
    }

    /// Declares the kind, key or columns of one of its tables. The name `*` stands for every
    /// table of the collection that has no options of its own.
    #[must_use]
    pub fn table(mut self, name: impl Into<String>, options: TableOptions) -> Self {
        self.tables.push((name.into(), options));
        self
    }

    /// Puts a check on one of its tables.
    #[must_use]
    pub fn check(mut self, table: impl Into<String>, check: Check) -> Self {
        self.checks.push((table.into(), check));
        self
    }
}

/// Any function, as it was declared.
#[derive(Clone)]
pub struct Function {
    pub(crate) name: Option<String>,
    pub(crate) role: Role,
    pub(crate) work: Work,
    pub(crate) inputs: Vec<String>,
    pub(crate) outputs: Vec<String>,
    pub(crate) logic: Option<Logic>,
    pub(crate) trigger_by: Option<Vec<String>>,
    pub(crate) schedule: Schedule,
    pub(crate) revision: String,
    /// For a generator or a ring, what it declares about its table.
    pub(crate) table: TableOptions,
    pub(crate) copy_data: bool,
    /// For a transformer, the URL of the cluster that it runs on.
    pub(crate) engine: Option<String>,
    /// For a transformer, whether it must be incremental, or must not.
    pub(crate) incremental: Option<bool>,
    /// Whether its table takes its key from its query.
    pub(crate) is_model: bool,
    /// Whether a table that fails leaves the others to go on.
    pub(crate) keeps_going: bool,
    /// The files that its queries were read from, by their outputs.
    pub(crate) sql_files: BTreeMap<String, String>,
    /// What tells an edit of its source or destination.
    pub(crate) endpoint: String,
}

impl Function {
    fn new(role: Role, work: Work, logic: Option<Logic>) -> Self {
        Self {
            name: None,
            role,
            work,
            inputs: Vec::new(),
            outputs: Vec::new(),
            logic,
            trigger_by: None,
            schedule: Schedule::default(),
            revision: String::new(),
            table: TableOptions::new(),
            copy_data: true,
            engine: None,
            incremental: None,
            is_model: false,
            keeps_going: false,
            sql_files: BTreeMap::new(),
            endpoint: String::new(),
        }
    }
}

/// Where several publishers of a collection leave their tables' names to their sources, gives each
/// the names that its source is sure of.
pub(crate) fn settle_names(collections: &mut [Collection]) {
    let mut unnamed = BTreeMap::<_, Vec<_>>::new();
    for Collection { name, functions, .. } in collections {
        for Function { work, outputs, logic, .. } in functions {
            if let (Work::Publish(publishing), [], None) = (work, &outputs[..], logic) {
                unnamed.entry(name.clone()).or_default().push((publishing, outputs));
            }
        }
    }
    for (publishing, outputs) in unnamed.into_values().filter(|all| all.len() > 1).flatten() {
        publishing.names = publishing.source.table_names().unwrap_or_default();
        outputs.clone_from(&publishing.names);
    }
}

/// Where a function's rows come from and go to.
#[derive(Clone)]
pub(crate) enum Work {
    Publish(Publishing),
    Transform,
    /// A row for each tick of its timer.
    Tick,
    Ring {
        initialize: bool,
    },
    Deliver(Delivering),
}

#[derive(Clone)]
pub(crate) struct Publishing {
    pub source: Arc<dyn Source>,
    /// The names that the source's tables take. Empty to keep the source's own.
    pub names: Vec<String>,
    pub initial_values: BTreeMap<String, String>,
}

#[derive(Clone)]
pub(crate) struct Delivering {
    pub destination: Arc<dyn Destination>,
    pub mode: Mode,
    pub adopt: Option<bool>,
    pub each_version: bool,
    pub include_private: bool,
    /// Patterns of the tables that its wildcards leave out.
    pub exclude: Vec<String>,
    /// The targets' names, by the tables' bare or full names.
    pub renames: BTreeMap<String, String>,
}

impl Delivering {
    /// Whether its targets keep what they were sent, so that nothing may be sent twice.
    pub fn piles_up(&self) -> bool {
        matches!(self.mode, Mode::Append | Mode::History)
    }
}

/// A function's body.
#[derive(Clone)]
pub(crate) enum Logic {
    /// A query for each output.
    Sql(Vec<(String, String)>),
    Rust(RustBody),
}

impl Logic {
    fn sql(queries: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        Self::Sql(queries.into_iter().map(|(output, sql)| (output.into(), sql.into())).collect())
    }
}

/// Which of the kinds of function one is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// It reads a source into tables.
    Publisher,
    /// It makes a table from whatever it likes.
    Generator,
    /// It makes tables from tables.
    Transformer,
    /// It holds the latest rows that a table has gained.
    Ring,
    /// It delivers tables to a destination.
    Subscriber,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Publisher => "publisher",
            Self::Generator => "generator",
            Self::Transformer => "transformer",
            Self::Ring => "ring",
            Self::Subscriber => "subscriber",
        })
    }
}

fn strings(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}

/// The builder methods that every kind of function has, for a struct with a `function` field.
macro_rules! common_methods {
    () => {
        /// Names it. The default is its body's name in Rust. Its saved state hangs on the name.
        #[must_use]
        pub fn name(mut self, name: impl Into<String>) -> Self {
            self.function.name = Some(name.into());
            self
        }

        /// Replaces the tables whose new versions run it. `"*"` stands for its inputs, and an
        /// empty list means that it only runs by hand.
        #[must_use]
        pub fn trigger_by(mut self, tables: impl IntoIterator<Item = impl Into<String>>) -> Self {
            self.function.trigger_by = Some(super::strings(tables));
            self
        }

        /// Has `serve` start it once in each period, of at least 1 ms.
        #[must_use]
        pub fn every(mut self, period: std::time::Duration) -> Self {
            self.function.schedule.every = Some(period);
            self
        }

        /// Has `serve` start it at the times of a cron pattern, such as `30 6 * * MON-FRI`.
        #[must_use]
        pub fn cron(mut self, pattern: impl Into<String>) -> Self {
            self.function.schedule.cron = Some(pattern.into());
            self
        }

        /// The zone of its cron pattern, such as `Europe/Madrid`. The default is UTC.
        #[must_use]
        pub fn time_zone(mut self, zone: impl Into<String>) -> Self {
            self.function.schedule.time_zone = Some(zone.into());
            self
        }

        /// Names the file that the query of one of its tables was read from, for errors to give.
        #[must_use]
        #[doc(hidden)]
        pub fn sql_file(
            mut self,
            table: impl Into<String>,
            path: impl AsRef<std::path::Path>,
        ) -> Self {
            self.function.sql_files.insert(table.into(), path.as_ref().display().to_string());
            self
        }

        /// Describes its source or destination, with no secret, so that an edit can be told.
        #[doc(hidden)]
        #[must_use]
        pub fn endpoint(mut self, description: String) -> Self {
            self.function.endpoint = description;
            self
        }

        /// Marks this edition of its Rust body. When the mark changes, the function is behind.
        #[must_use]
        pub fn revision(mut self, revision: impl ToString) -> Self {
            self.function.revision = revision.to_string();
            self
        }
    };
}
use common_methods;

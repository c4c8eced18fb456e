//! The commands.

#[cfg(feature = "server")]
mod alerts;
mod check;
mod cluster;
mod describe;
mod functions;
mod init;
mod leftovers;
mod maintain;
mod peek;
mod query;
mod run;
mod serve;
mod status;
mod store;
mod sync;
mod tables;
mod tail;

use clap::Subcommand;
use tablecast_core::{Error, Result};
use tablecast_engine::Selection;

use super::{Exit, Session, output::Format};
use crate::{App, workspace::Dev};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Write a small working project, or a Rust crate
    Init(init::Init),
    /// Run one cycle: some functions, and everything downstream of them
    Run(run::Run),
    /// Keep a destination in step with a source, with no project file
    Sync(Box<sync::Sync>),
    /// Keep running: start functions as they are due, and serve the API and the web page
    Serve(serve::Serve),
    /// Show how a file would be read: its dialect, columns and first rows
    Peek(peek::Peek),
    /// Print a table's latest rows, and then its changes as they come
    Tail {
        /// The table, which need not exist yet
        table: String,
        /// How many of the rows that it already has
        #[arg(short = 'n', long, default_value_t = 10)]
        limit: u64,
    },
    /// Query the store
    Sql {
        /// A query. Quote a table to name a version, as in "orders@HEAD~1". `-` reads it from stdin
        #[arg(allow_hyphen_values = true)]
        query: String,
    },
    /// Say how old each table is, and what holds it up. Exits 1 if anything is wrong
    Status,
    /// List the tables
    Tables,
    /// List the kept versions of a table
    Versions {
        /// A table, or some of its versions, as in orders@HEAD~5..HEAD
        table: String,
    },
    /// Show the columns of a table
    Schema {
        /// A table, or a version of it, as in orders@3
        table: String,
    },
    /// Show the rows that differ between two versions of a table
    Diff {
        /// The older version, as in orders@HEAD~1. With --dev, a bare name is the real table
        #[arg(value_name = "TABLE@A")]
        from: String,
        /// The newer version [default: the newest]
        #[arg(value_name = "TABLE@B")]
        to: Option<String>,
    },
    /// List the latest runs, newest first
    Runs {
        /// Only this function's
        function: Option<String>,
        /// How many
        #[arg(short = 'n', long, default_value_t = 50)]
        limit: u32,
    },
    /// List the functions, with what each reads and writes
    Graph,
    /// Show what a run would do, and change nothing
    Plan {
        /// Where the run would start [default: every publisher, and all that is behind]
        #[arg(value_name = "FUNCTION")]
        functions: Vec<String>,
        /// Plan for `run --full`
        #[arg(long)]
        full: bool,
        /// Plan for `run --only`
        #[arg(long, requires = "functions")]
        only: bool,
    },
    /// Compare each target with the store, and each transformer with a full run, value by value
    Verify {
        /// The subscribers to check, or the functions upstream of them [default: all]
        #[arg(value_name = "FUNCTION")]
        functions: Vec<String>,
        #[command(flatten)]
        how: check::Verify,
    },
    /// Make an old version the newest, and run what is downstream of it
    Rollback {
        /// The version to bring back, as in orders@HEAD~1
        #[arg(value_name = "TABLE@VERSION")]
        version: String,
    },
    /// Forget a function's state, so that its next run starts over
    Reset {
        /// The function
        function: String,
    },
    /// Keep every process from starting a function, until it is resumed
    Pause {
        /// The function
        function: String,
    },
    /// Let a paused function run again
    Resume {
        /// The function
        function: String,
    },
    /// Give a function's state, runs and tables to its new name
    Rename {
        /// The name that it has run under
        old: String,
        /// Its name from now on
        new: String,
    },
    /// Remove a table and all its versions
    Drop {
        /// The table
        table: String,
    },
    /// Remove a column from every kept version of a table, and say where else it has gone
    Purge {
        /// The table
        table: String,
        /// The column
        column: String,
    },
    /// Expire the versions that are not kept, compact small files, and free the space
    Gc,
    /// Copy or check the whole store
    #[command(subcommand)]
    Store(store::StoreCommand),
    /// Run a scheduler or an executor of a Ballista cluster
    #[command(subcommand)]
    Cluster(cluster::ClusterCommand),
    /// Print a shell's script that completes these commands
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the JSON Schema of a project file, for an editor
    ProjectSchema,
}

impl Command {
    /// The scratch store that it works in with `--dev`.
    pub(super) fn dev(&self) -> Result<Dev> {
        Ok(match self {
            Self::Run(run::Run { only: true, .. }) => Dev::Further,
            Self::Run(_) => Dev::Afresh,
            Self::Plan { .. } => Dev::Brief,
            Self::Sql { .. }
            | Self::Status
            | Self::Tables
            | Self::Versions { .. }
            | Self::Schema { .. }
            | Self::Diff { .. }
            | Self::Runs { .. }
            | Self::Graph => Dev::Existing,
            _ => {
                return Err(Error::config("this command doesn't take `--dev`").hint(
                    "those that do are run, plan, sql, diff, status, tables, versions, schema, runs and graph",
                ));
            }
        })
    }

    pub(super) async fn execute(self, app: App, format: Format) -> Result<Exit> {
        let session = |app| Session::open(app, format);
        match self {
            Self::Init(init) => init.execute(),
            Self::Run(run) => run.execute(app, format).await,
            Self::Sync(sync) => sync.execute(app, format).await,
            Self::Serve(serve) => serve.execute(app).await,
            Self::Peek(peek) => peek.execute(session(app)?).await,
            Self::Tail { table, limit } => tail::tail(session(app)?, &table, limit).await,
            Self::Sql { query } => query::sql(session(app)?, &query).await,
            Self::Status => status::status(session(app)?).await,
            Self::Tables => tables::tables(session(app)?).await,
            Self::Versions { table } => tables::versions(session(app)?, &table).await,
            Self::Schema { table } => tables::schema(session(app)?, &table).await,
            Self::Diff { from, to } => query::diff(session(app)?, &from, to.as_deref()).await,
            Self::Runs { function, limit } => {
                functions::runs(session(app)?, function.as_deref(), limit).await
            }
            Self::Graph => functions::graph(session(app)?).await,
            Self::Plan { functions, full, only } => {
                check::plan(session(app)?, Selection::of(functions).full(full).only(only)).await
            }
            Self::Verify { functions, how } => {
                check::verify(session(app)?, Selection::of(functions), how).await
            }
            Self::Rollback { version } => maintain::rollback(session(app)?, &version).await,
            Self::Reset { function } => maintain::reset(session(app)?, &function).await,
            Self::Pause { function } => functions::pause(session(app)?, &function).await,
            Self::Resume { function } => functions::resume(session(app)?, &function).await,
            Self::Rename { old, new } => maintain::rename(session(app)?, &old, &new).await,
            Self::Drop { table } => maintain::drop(session(app)?, &table).await,
            Self::Purge { table, column } => maintain::purge(session(app)?, &table, &column).await,
            Self::Completions { shell } => describe::completions(shell),
            Self::ProjectSchema => describe::project_schema(&app),
            Self::Cluster(command) => command.execute(app).await,
            Self::Gc => maintain::gc(session(app)?).await,
            Self::Store(command) => command.execute(session(app)?).await,
        }
    }
}

//! The command line. Results go to stdout, and everything else to stderr.

mod commands;
mod connector_args;
mod json_log;
mod listing;
mod log;
mod output;
mod progress;
mod report;
mod trace;

use std::{path::PathBuf, process::ExitCode};

use clap::{ArgAction, Parser};
use futures::future::BoxFuture;
use tablecast_core::{Error, ErrorKind, Result, Size};

use self::{commands::Command, json_log::LogFormat, output::Format, progress::Progress};
use crate::{
    App,
    workspace::{StoreChoice, Workspace},
};

/// Pub/sub for tables: publish files and databases as versioned tables, transform them, and keep
/// other systems in step.
#[derive(Parser)]
#[command(name = "tablecast", version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The project file [default: tablecast.toml]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Global options")]
    project: Option<PathBuf>,
    /// The store's folder [default: .tablecast, beside the project file]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Global options")]
    store: Option<PathBuf>,
    /// How results are printed
    #[arg(long, global = true, value_enum, default_value_t, help_heading = "Global options")]
    format: Format,
    /// How messages on stderr are written
    #[arg(long, global = true, value_enum, default_value_t, help_heading = "Global options")]
    log_format: LogFormat,
    /// Give one of the project's `[vars]` another value. May be repeated
    #[arg(long = "var", global = true, value_name = "NAME=VALUE", help_heading = "Global options")]
    vars: Vec<String>,
    /// Work in a scratch store that lies over the real one, and reach nothing outside
    #[arg(long, global = true, help_heading = "Global options")]
    dev: bool,
    /// The memory that queries may use before they spill to disk, such as 512MiB or 4GiB
    #[arg(long, global = true, value_name = "SIZE", help_heading = "Global options")]
    memory_limit: Option<Size>,
    /// Show each run's steps and their times on stderr. Twice shows the store's steps too
    #[arg(short, long, global = true, action = ArgAction::Count, help_heading = "Global options")]
    verbose: u8,
}

/// How a command ended. It is the process's exit status.
#[derive(Clone, Copy)]
enum Exit {
    Done = 0,
    /// A run or a check failed.
    Failed = 1,
    /// The call or the project is wrong.
    Misused = 2,
}

/// What every command is given.
struct Session {
    workspace: Workspace,
    format: Format,
    progress: Progress,
}

/// Boxed, or each program that awaits it would compile every command again.
pub(crate) fn main(app: App) -> BoxFuture<'static, ExitCode> {
    Box::pin(async move {
        let exit = execute(app, Arguments::parse()).await.unwrap_or_else(|error| {
            report::error(&error);
            if error.kind() == ErrorKind::Config { Exit::Misused } else { Exit::Failed }
        });
        ExitCode::from(exit as u8)
    })
}

async fn execute(mut app: App, arguments: Arguments) -> Result<Exit> {
    let Arguments { command, project, store, format, log_format, vars, dev, memory_limit, verbose } =
        arguments;
    log_format.choose();
    trace::start(verbose);
    app.project = project.or(app.project);
    app.store = store.map(StoreChoice::Folder).or(app.store);
    if let Some(size) = memory_limit {
        app.settings = app.settings.memory_limit(size.bytes());
    }
    // The parser's own error would repeat what may be a secret.
    for assignment in vars {
        let (name, text) = assignment.split_once('=').ok_or_else(|| {
            Error::config("`--var` needs a name and a value").hint("write `--var NAME=VALUE`")
        })?;
        app.vars.push((name.to_owned(), text.to_owned()));
    }
    app.dev = dev.then(|| command.dev()).transpose()?;
    command.execute(app, format).await
}

impl Session {
    fn open(mut app: App, format: Format) -> Result<Self> {
        let progress = Progress::default();
        let bars = progress.clone();
        app.settings = app.settings.on_event(move |event| bars.show(event));
        Ok(Self { workspace: Workspace::load(app)?, format, progress })
    }
}

impl Exit {
    fn success_if(succeeded: bool) -> Self {
        if succeeded { Self::Done } else { Self::Failed }
    }
}

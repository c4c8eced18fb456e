//! `run`, and the cycle that `sync` and `rollback` end with.

use std::{
    sync::mpsc::{self, RecvTimeoutError},
    time::Duration,
};

use clap::Args;
use tablecast_core::{Error, Period, Result};
use tablecast_engine::{Cycle, Engine, Outcome, Selection};

use super::leftovers;
use crate::{
    App,
    cli::{Exit, Session, listing::Listing, output::Format, progress::Progress, report},
    workspace::IfMissing,
};

/// How long a cycle that is out of time gets to record that, and to send its alerts.
const AFTERMATH: Duration = Duration::from_secs(20);

#[derive(Args)]
pub(in crate::cli) struct Run {
    /// Where to start [default: every publisher and timed generator, and all that is behind]
    #[arg(value_name = "FUNCTION")]
    functions: Vec<String>,
    /// Ignore the sources' saved state, and read them from the start
    #[arg(long)]
    full: bool,
    /// With --full, --since or --until, only this table of the function
    #[arg(long = "table", value_name = "TABLE", requires = "functions")]
    tables: Vec<String>,
    #[command(flatten)]
    range: Range,
    /// Go on with the other tables when one fails, and exit 1 at the end
    #[arg(long)]
    keep_going: bool,
    /// Run just the named functions, and nothing downstream
    #[arg(long, requires = "functions")]
    pub(super) only: bool,
    /// Stop after this time, such as 30m. The runs in progress then fail, and commit nothing
    #[arg(long, value_name = "PERIOD", value_parser = parse_period)]
    timeout: Option<Duration>,
}

/// A range of a cursor to read again.
#[derive(Args)]
pub(super) struct Range {
    /// Read again the rows whose cursor is at least this, in place of the new ones
    #[arg(long, value_name = "VALUE", conflicts_with = "full", allow_negative_numbers = true)]
    since: Option<String>,
    /// Read again the rows whose cursor is below this, in place of the new ones
    #[arg(long, value_name = "VALUE", conflicts_with = "full", allow_negative_numbers = true)]
    until: Option<String>,
}

impl Range {
    pub(super) fn is_given(&self) -> bool {
        self.since.is_some() || self.until.is_some()
    }

    pub(super) fn confine(self, selection: Selection) -> Selection {
        let selection = self.since.into_iter().fold(selection, Selection::since);
        self.until.into_iter().fold(selection, Selection::until)
    }
}

impl Run {
    #[cfg_attr(not(feature = "server"), expect(unused_mut))]
    pub(super) async fn execute(self, mut app: App, format: Format) -> Result<Exit> {
        let _in_time = self.timeout.map(exit_if_stuck);
        let selection = Selection::of(self.functions).full(self.full).only(self.only);
        let selection = self.range.confine(selection.tables(self.tables));
        let selection = selection.keep_going(self.keep_going).timeout(self.timeout);
        #[cfg(feature = "server")]
        let monitor = tablecast_server::Monitor::new(report::warning);
        #[cfg(feature = "server")]
        {
            app.settings = app.settings.on_event(monitor.listener());
        }
        let Session { workspace, progress, .. } = Session::open(app, format)?;
        let workspace = workspace.require_functions()?;
        let pipeline = workspace.pipeline(IfMissing::Create).await?;
        pipeline.require_variables(&selection).await?;
        let engine = &pipeline.engine;
        leftovers::warnings(engine).await?.iter().for_each(report::warning);
        let cycle = engine.run(selection);
        #[cfg(feature = "server")]
        let cycle = super::alerts::during(&workspace, engine, &monitor, cycle);
        let exit = conclude(engine, cycle.await, &progress, format).await?;
        if engine.store().is_fork() {
            report::note("nothing real has changed; `diff TABLE --dev` shows what would");
        }
        Ok(exit)
    }
}

pub(super) fn parse_period(text: &str) -> Result<Duration, &'static str> {
    Period::try_from(text.to_owned()).map(Into::into)
}

/// Ends the process if this is still alive well after the limit, as when a driver blocks a thread.
fn exit_if_stuck(limit: Duration) -> mpsc::Sender<()> {
    let (alive, ended) = mpsc::channel();
    std::thread::spawn(move || {
        if ended.recv_timeout(limit.saturating_add(AFTERMATH)) == Err(RecvTimeoutError::Timeout) {
            report::error(&Error::transient("the time was up, and a run would not stop"));
            std::process::exit(Exit::Failed as i32);
        }
    });
    alive
}

/// Runs a cycle and says how it went.
pub(super) async fn cycle(
    engine: &Engine,
    selection: Selection,
    progress: &Progress,
    format: Format,
) -> Result<Exit> {
    conclude(engine, engine.run(selection).await, progress, format).await
}

/// Says how a cycle went. A format for programs gets that on stdout too.
async fn conclude(
    engine: &Engine,
    cycle: Result<Cycle>,
    progress: &Progress,
    format: Format,
) -> Result<Exit> {
    progress.clear();
    engine.store().close().await;
    let cycle = cycle?;
    if cycle.outcomes().is_empty() {
        report::say("nothing to run");
    }
    report::summary(cycle.outcomes());
    if format != Format::Table {
        list(cycle.outcomes(), format).await?;
    }
    Ok(Exit::success_if(cycle.is_ok()))
}

async fn list(outcomes: &[Outcome], format: Format) -> Result<()> {
    Listing::new(format, outcomes)
        .text("function", |it| &it.function)
        .text("status", |it| report::status(&it.status))
        .number("seconds", |it| report::run_of(it).map(report::seconds))
        .count("rows_read", |it| report::run_of(it).map(|run| run.rows_read))
        .count("rows_written", |it| report::run_of(it).map(|run| run.rows_written))
        .optional("error", |it| report::run_of(it)?.error.as_ref())
        .list("notices", |it| report::run_of(it).map_or(&[], |run| &run.notices))
        .print()
        .await
}

//! `run`, and the cycle that `sync` and `rollback` end with.

use tablecast_core::Result;
use tablecast_engine::{Engine, Outcome, Selection, Status};

use crate::{
    cli::{Exit, Session, listing::Listing, output::Format, progress::Progress, report},
    workspace::IfMissing,
};

pub(super) async fn run(session: Session, selection: Selection) -> Result<Exit> {
    let pipeline = session.workspace.require_functions()?.pipeline(IfMissing::Create).await?;
    pipeline.require_variables(&selection).await?;
    for warning in super::sync::abandoned_logs(&pipeline.engine).await? {
        report::say(format_args!("warning: {warning}"));
    }
    cycle(&pipeline.engine, selection, &session.progress, session.format).await
}

/// Runs a cycle and says how it went. A format for programs gets that on stdout too.
pub(super) async fn cycle(
    engine: &Engine,
    selection: Selection,
    progress: &Progress,
    format: Format,
) -> Result<Exit> {
    let cycle = engine.run(selection).await;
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
        .text("status", |it| match it.status {
            Status::Ran(_) => "ok",
            Status::Failed(_) => "failed",
            Status::Blocked { .. } => "blocked",
            _ => "up to date",
        })
        .number("seconds", |it| report::run_of(it).map(report::seconds))
        .count("rows_read", |it| report::run_of(it).map(|run| run.rows_read))
        .count("rows_written", |it| report::run_of(it).map(|run| run.rows_written))
        .optional("error", |it| report::run_of(it)?.error.as_ref())
        .print()
        .await
}

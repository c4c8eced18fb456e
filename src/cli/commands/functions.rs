//! `graph`, `runs`, `pause` and `resume`.

use itertools::Itertools;
use tablecast_core::{Error, Name, Result, internal::nearest, store::Store};

use crate::{
    cli::{Exit, Session, listing::Listing, report},
    workspace::IfMissing,
};

pub(super) async fn graph(session: Session) -> Result<Exit> {
    let pipeline = session.workspace.pipeline(IfMissing::Pretend).await?;
    let functions = pipeline.engine.graph().await?;
    Listing::new(session.format, &functions)
        .text("function", |it| &it.name)
        .text("role", |it| &it.role)
        .list("inputs", |it| &it.inputs)
        .list("outputs", |it| &it.outputs)
        .list("triggers", |it| &it.triggers)
        .optional("schedule", |it| it.schedule.as_ref())
        .flag("behind", |it| it.behind)
        .print()
        .await?;
    if functions.is_empty() {
        report::say("there are no functions; `tablecast init` writes a project");
    }
    Ok(Exit::Done)
}

pub(super) async fn runs(session: Session, function: Option<&str>, limit: u32) -> Result<Exit> {
    let engine = session.workspace.browse(IfMissing::Pretend).await?;
    engine.store().record_interruptions().await?;
    let function = match function {
        Some(typed) => Some(one_that_ran(engine.store(), typed).await?),
        None => None,
    };
    Listing::new(session.format, &engine.store().runs(function.as_ref(), limit).await?)
        .count("run", |(number, _)| *number)
        .text("function", |(_, run)| &run.function)
        .text("status", |(_, run)| run.status())
        .time("started", |(_, run)| run.started)
        .number("seconds", |(_, run)| Some(report::seconds(run)))
        .count("rows_read", |(_, run)| run.rows_read)
        .count("rows_written", |(_, run)| run.rows_written)
        .list("tables", |(_, run)| &run.tables)
        .optional("error", |(_, run)| run.error.as_ref())
        .list("notices", |(_, run)| &run.notices)
        .list("computed", |(_, run)| &run.computed)
        .print()
        .await?;
    Ok(Exit::Done)
}

pub(super) async fn pause(session: Session, function: &str) -> Result<Exit> {
    let engine = session.workspace.require_functions()?.pipeline(IfMissing::Create).await?.engine;
    let function = engine.pause(function).await?;
    engine.store().close().await;
    report::say(format_args!("nothing starts `{function}` until `resume {}`", function.bare()));
    Ok(Exit::Done)
}

pub(super) async fn resume(session: Session, function: &str) -> Result<Exit> {
    let engine = session.workspace.require_functions()?.pipeline(IfMissing::Pretend).await?.engine;
    let function = engine.resume(function).await?;
    engine.store().close().await;
    report::say(format_args!("`{function}` may run again"));
    Ok(Exit::Done)
}

/// Finds a function by its records, since it may have left the project, or have been a `sync`.
async fn one_that_ran(store: &Store, typed: &str) -> Result<Name> {
    /// A function that has only ever failed has no progress, and is looked for in these runs.
    const RECENT: u32 = 1000;
    if typed.contains('/') {
        return typed.parse();
    }
    let recent = store.runs(None, RECENT).await?.into_iter().map(|(_, run)| run.function);
    let known: Vec<Name> = store.all_progress().await?.into_keys().chain(recent).unique().collect();
    match known.iter().filter(|name| name.bare() == typed).collect::<Vec<_>>().as_slice() {
        [only] => Ok((*only).clone()),
        [] => Err(Error::config(format!("no function `{typed}` has run")).hint(
            match nearest(typed, known.iter().map(Name::bare)) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "`graph` lists the functions".to_owned(),
            },
        )),
        several => Err(Error::config(format!("several collections have a function `{typed}`"))
            .hint(format!("name one of {}", several.iter().join(", ")))),
    }
}

//! `plan`, which shows what a run would do.

use tablecast_core::Result;
use tablecast_engine::{Engine, Selection};

use super::open;
use crate::cli::{Exit, Session, listing::Listing, output::Format, report};

pub(in crate::cli) async fn plan(session: Session, selection: Selection) -> Result<Exit> {
    let engine = open(session.workspace, &selection).await?;
    show_plan(&engine, selection, session.format).await
}

pub(in crate::cli) async fn show_plan(
    engine: &Engine,
    selection: Selection,
    format: Format,
) -> Result<Exit> {
    let plan = engine.plan(selection).await?;
    let steps = plan.iter().flat_map(|it| it.steps.iter().map(move |step| (&it.function, step)));
    Listing::new(format, &steps.collect::<Vec<_>>())
        .text("function", |(function, _)| function)
        .text("step", |(_, step)| step)
        .print()
        .await?;
    for planned in &plan {
        for notice in &planned.notices {
            report::note(format_args!("`{}`: {notice}", planned.function));
        }
    }
    let errors: Vec<_> = plan.iter().filter_map(|it| it.error.as_ref()).collect();
    errors.iter().copied().for_each(report::error);
    Ok(Exit::success_if(errors.is_empty()))
}

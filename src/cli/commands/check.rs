//! `plan` and `verify`, which look at sources and targets.

use clap::Args;
use tablecast_core::{Error, Result};
use tablecast_engine::{Engine, Selection, Verdict, Verified};

use crate::{
    cli::{Exit, Session, listing::Listing, output::Format, report},
    workspace::IfMissing,
};

#[derive(Args)]
#[group(skip)]
pub(crate) struct Verify {
    /// Also read each source whole, and compare it with the store
    #[arg(long)]
    pub source: bool,
    /// Mend what differs
    #[arg(long)]
    pub repair: bool,
}

pub(super) async fn plan(session: Session, selection: Selection) -> Result<Exit> {
    let pipeline = session.workspace.require_functions()?.pipeline(IfMissing::Pretend).await?;
    pipeline.require_variables(&selection).await?;
    show_plan(&pipeline.engine, selection, session.format).await
}

pub(super) async fn verify(session: Session, selection: Selection, how: Verify) -> Result<Exit> {
    let pipeline = session.workspace.require_functions()?.pipeline(IfMissing::Pretend).await?;
    pipeline.require_variables(&selection).await?;
    show_verdicts(&pipeline.engine, selection, how, session.format).await
}

pub(super) async fn show_plan(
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
        planned
            .notices
            .iter()
            .for_each(|it| report::note(format_args!("`{}`: {it}", planned.function)));
    }
    let errors: Vec<_> = plan.iter().filter_map(|it| it.error.as_ref()).collect();
    errors.iter().copied().for_each(report::error);
    Ok(Exit::success_if(errors.is_empty()))
}

pub(super) async fn show_verdicts(
    engine: &Engine,
    selection: Selection,
    Verify { source, repair }: Verify,
    format: Format,
) -> Result<Exit> {
    let mut targets = match source {
        true => engine.verify_sources(selection.clone(), repair).await?,
        false => Vec::new(),
    };
    targets.extend(engine.verify_transformers(selection.clone(), repair).await?);
    let tables = targets.len();
    targets.extend(engine.verify(selection, repair).await?);
    engine.store().close().await;
    let counts = |it: &Verified| match it.verdict {
        Verdict::Equal => Some([0; 3]),
        Verdict::Differs { missing, different, extra, .. } => Some([missing, different, extra]),
        _ => None,
    };
    Listing::new(format, &targets)
        .text("function", |it| &it.function)
        .text("table", |it| &it.table)
        .text("verdict", |it| match it.verdict {
            Verdict::Equal => "equal",
            Verdict::Differs { repaired: true, .. } => "repaired",
            Verdict::Differs { .. } => "differs",
            _ => "unchecked",
        })
        .count("missing", |it| counts(it).map(|[missing, ..]| missing))
        .count("different", |it| counts(it).map(|[_, different, _]| different))
        .count("extra", |it| counts(it).map(|[.., extra]| extra))
        .list("keys", |it| match &it.verdict {
            Verdict::Differs { keys, .. } => keys,
            _ => &[],
        })
        .optional("why", |it| match &it.verdict {
            Verdict::Unchecked { why, .. } => Some(why),
            _ => None,
        })
        .print()
        .await?;
    let differs = |it: &&Verified| matches!(it.verdict, Verdict::Differs { repaired: false, .. });
    let (tables, targets) = targets.split_at(tables);
    let [tables, targets] = [tables, targets].map(|all| all.iter().filter(differs).count() as u64);
    let wrong = [(tables, "table"), (targets, "target")].into_iter().filter(|it| it.0 > 0);
    let wrong = wrong.map(|(count, what)| report::count(count, what)).collect::<Vec<_>>();
    if wrong.is_empty() {
        return Ok(Exit::Done);
    }
    Err(Error::data(format!("found differences in {}", wrong.join(" and "))).hint(match repair {
        false => "`--repair` mends them, except in the mode `append`",
        true if tables == 0 => "empty an `append` target yourself, and `reset` its subscriber. Any other has types or triggers that change these values",
        true => "the source has changed again, or the table is one that is appended to, which only `run --full` rewrites",
    }))
}

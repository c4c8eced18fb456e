//! `verify`, which compares sources, tables and targets.

use clap::Args;
use itertools::Itertools;
use tablecast_core::{Error, Result};
use tablecast_engine::{Engine, Selection, Verdict, Verified};

use super::open;
use crate::cli::{Exit, Session, listing::Listing, output::Format, report};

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

pub(in crate::cli) async fn verify(
    session: Session,
    selection: Selection,
    how: Verify,
) -> Result<Exit> {
    let engine = open(session.workspace, &selection).await?;
    show_verdicts(&engine, selection, how, session.format).await
}

pub(in crate::cli) async fn show_verdicts(
    engine: &Engine,
    selection: Selection,
    Verify { source, repair }: Verify,
    format: Format,
) -> Result<Exit> {
    let mut tables = match source {
        true => engine.verify_sources(selection.clone(), repair).await?,
        false => Vec::new(),
    };
    tables.extend(engine.verify_transformers(selection.clone(), repair).await?);
    let targets = engine.verify(selection, repair).await?;
    engine.store().close().await;
    let wrong = [(differing(&tables), "table"), (differing(&targets), "target")];
    let hint = match repair {
        false => "`--repair` mends them, except in the mode `append`",
        true if differing(&tables) == 0 => {
            "empty an `append` target yourself, and `reset` its subscriber. \
             Any other has types or triggers that change these values"
        }
        true => {
            "the source has changed again, or the table is one that is appended to, \
             which only `run --full` rewrites"
        }
    };
    tables.extend(targets);
    list(&tables, format).await?;
    let wrong = wrong.into_iter().filter(|it| it.0 > 0);
    let wrong = wrong.map(|(count, what)| report::count(count, what)).join(" and ");
    if wrong.is_empty() {
        return Ok(Exit::Done);
    }
    Err(Error::data(format!("found differences in {wrong}")).hint(hint))
}

/// How many differ and haven't been repaired.
fn differing(all: &[Verified]) -> u64 {
    let differs = |it: &&Verified| matches!(it.verdict, Verdict::Differs { repaired: false, .. });
    all.iter().filter(differs).count() as u64
}

async fn list(all: &[Verified], format: Format) -> Result<()> {
    let counts = |it: &Verified| match it.verdict {
        Verdict::Equal => Some([0; 3]),
        Verdict::Differs { missing, different, extra, .. } => Some([missing, different, extra]),
        _ => None,
    };
    Listing::new(format, all)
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
        .await
}

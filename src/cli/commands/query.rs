//! `sql` and `diff`, which print rows of the store.

use tablecast_core::Result;
use tablecast_engine::Answer;

use crate::{
    cli::{
        Exit, Session,
        output::{self, Format, Nulls},
        report::say,
    },
    workspace::IfMissing,
};

pub(super) async fn sql(session: Session, query: &str) -> Result<Exit> {
    let engine = session.workspace.browse(IfMissing::Pretend).await?;
    print(engine.query(query).await?, session.format).await
}

pub(super) async fn diff(session: Session, from: &str, to: Option<&str>) -> Result<Exit> {
    let engine = session.workspace.browse(IfMissing::Pretend).await?;
    let from = engine.version(from).await?;
    let to = engine.version(to.unwrap_or(&from.table().to_string())).await?;
    print(engine.diff(&from, &to).await?, session.format).await
}

async fn print(answer: Answer, format: Format) -> Result<Exit> {
    answer.notices().iter().for_each(|notice| say(format_args!("note: {notice}")));
    let schema = answer.schema().clone();
    output::print(format, Nulls::Spelled, &schema, answer.into_batches()).await?;
    Ok(Exit::Done)
}

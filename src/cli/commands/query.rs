//! `sql` and `diff`, which print rows of the store.

use std::io;

use tablecast_core::Result;
use tablecast_engine::Answer;

use crate::{
    cli::{
        Exit, Session,
        output::{self, Format, Nulls},
        report::note,
    },
    project::as_typed,
    workspace::IfMissing,
};

pub(super) async fn sql(session: Session, query: &str) -> Result<Exit> {
    let query = match query {
        "-" => as_typed(&io::read_to_string(io::stdin())?),
        _ => query.to_owned(),
    };
    let engine = session.workspace.browse(IfMissing::Pretend).await?;
    print(engine.query(&query).await?, session.format).await
}

pub(super) async fn diff(session: Session, from: &str, to: Option<&str>) -> Result<Exit> {
    let engine = session.workspace.browse(IfMissing::Pretend).await?;
    if engine.store().is_fork() && to.is_none() && !from.contains('@') {
        let tried = engine.version(from).await?;
        return print(engine.diff_from_base(&tried).await?, session.format).await;
    }
    let from = engine.version(from).await?;
    let to = engine.version(to.unwrap_or(&from.table().to_string())).await?;
    print(engine.diff(&from, &to).await?, session.format).await
}

async fn print(answer: Answer, format: Format) -> Result<Exit> {
    answer.notices().iter().for_each(note);
    let schema = answer.schema().clone();
    output::print(format, Nulls::Spelled, &schema, answer.into_batches()).await?;
    Ok(Exit::Done)
}

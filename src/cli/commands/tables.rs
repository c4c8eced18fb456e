//! `tables`, `versions` and `schema`.

use tablecast_core::{
    Column, NativeType, Result,
    internal::{Point, Reference},
    store::Version,
};

use crate::{
    cli::{Exit, Session, listing::Listing, report},
    workspace::IfMissing,
};

pub(super) async fn tables(session: Session) -> Result<Exit> {
    let view = session.workspace.browse(IfMissing::Pretend).await?.store().view().await?;
    let heads: Vec<Version> = view.heads().cloned().collect();
    Listing::new(session.format, &heads)
        .text("table", Version::table)
        .text("kind", Version::kind)
        .list("key", |it| it.schema().key())
        .count("version", Version::number)
        .count("rows", Version::rows)
        .time("time", Version::time)
        .text("producer", Version::producer)
        .print()
        .await?;
    if heads.is_empty() {
        report::say("there are no tables yet; `run` or `sync` makes them");
    }
    Ok(Exit::Done)
}

pub(super) async fn versions(session: Session, text: &str) -> Result<Exit> {
    let engine = session.workspace.browse(IfMissing::Pretend).await?;
    let (name, reference) = Reference::split(text)?;
    let table = engine.table(name).await?;
    let view = engine.store().view().await?;
    view.require(&table)?;
    let versions = match reference {
        _ if name == text => view.range(&table, Point::Initial(0), Point::Head(0)).await?,
        Reference::Range(from, to) => view.range(&table, from, to).await?,
        _ => vec![engine.version(text).await?],
    };
    let changes = view.column_changes(&versions).await?;
    Listing::new(session.format, &versions.iter().zip(changes).collect::<Vec<_>>())
        .count("version", |(it, _)| it.number())
        .time("time", |(it, _)| it.time())
        .count("rows", |(it, _)| it.rows())
        .count("inserted", |(it, _)| it.counts().inserted)
        .count("updated", |(it, _)| it.counts().updated)
        .count("deleted", |(it, _)| it.counts().deleted)
        .count("restores", |(it, _)| it.restores())
        .count("snapshot", |(it, _)| u64::try_from(it.snapshot()).ok())
        .text("id", |(it, _)| it.id())
        .list("column_changes", |(_, changes)| changes)
        .print()
        .await?;
    Ok(Exit::Done)
}

pub(super) async fn schema(session: Session, text: &str) -> Result<Exit> {
    let version = session.workspace.browse(IfMissing::Pretend).await?.version(text).await?;
    let schema = version.schema();
    Listing::new(session.format, schema.columns())
        .text("column", Column::name)
        .text("type", Column::ty)
        .flag("nullable", Column::nullable)
        .flag("key", |it| schema.key().iter().any(|key| key == it.name()))
        .optional("native_type", |it| it.native().map(NativeType::name))
        .print()
        .await?;
    Ok(Exit::Done)
}

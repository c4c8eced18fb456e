//! `status`.

use std::time::Duration;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use tablecast_core::{Name, Result};
use tablecast_engine::internal::{Freshness, Health, Report};

use crate::{
    cli::{Exit, Session, listing::Listing, output::Format, report},
    workspace::IfMissing,
};

/// A table, or a function that has none, such as a subscriber.
struct Row {
    table: Option<Name>,
    function: Name,
    health: Health,
    refreshed: Option<DateTime<Utc>>,
}

pub(super) async fn status(session: Session) -> Result<Exit> {
    let engine = session.workspace.require_functions()?.pipeline(IfMissing::Pretend).await?.engine;
    let (found, now) = (engine.health().await, engine.store().clock().now());
    engine.store().close().await;
    let mut rows = rows(found?);
    // Nothing is ever delivered from there.
    rows.retain(|row| row.table.is_some() || !engine.store().is_fork());
    let age = |row: &Row| row.refreshed.map(|it| (now - it).num_seconds().max(0).unsigned_abs());
    let listing = Listing::new(session.format, &rows)
        .optional("table", |it| it.table.as_ref())
        .text("function", |it| &it.function);
    let listing = match session.format {
        Format::Table => listing.text("state", words).optional("age", |it| age(it).map(roughly)),
        _ => listing.text("state", |it| it.health.state).count("age_seconds", age),
    };
    let listing = listing.optional("by", |it| it.health.by.as_ref());
    listing.optional("why", |it| it.health.why.as_ref()).print().await?;
    let wrong = rows.iter().filter(|row| row.health.state.is_wrong()).map(words).counts();
    if !wrong.is_empty() {
        let counts = wrong.iter().sorted().map(|(state, count)| format!("{count} {state}"));
        report::say(counts.format(", "));
    }
    Ok(Exit::success_if(wrong.is_empty()))
}

fn rows(Report { functions, tables }: Report) -> Vec<Row> {
    let of_table = |it: tablecast_engine::internal::TableHealth| Row {
        table: Some(it.name),
        function: it.function,
        health: it.health,
        refreshed: it.refreshed,
    };
    let (mut tables, mut rows) = (tables.into_iter().map(of_table).collect_vec(), Vec::new());
    for function in functions {
        let is_own = |row: &mut Row| {
            row.function == function.name && row.health.state != Freshness::Orphaned
        };
        let own = tables.extract_if(.., is_own).collect_vec();
        if own.is_empty() {
            let (health, refreshed) = (function.health, function.refreshed);
            rows.push(Row { table: None, function: function.name, health, refreshed });
        }
        rows.extend(own);
    }
    rows.into_iter().chain(tables).collect()
}

/// A state as people say it.
fn words(row: &Row) -> String {
    match row.health.state {
        Freshness::New if row.table.is_some() => "never made".into(),
        Freshness::New => "never run".into(),
        state => state.to_string().replace('_', " "),
    }
}

/// An age in its two largest units.
fn roughly(seconds: u64) -> String {
    humantime::format_duration(Duration::from_secs(seconds))
        .to_string()
        .split(' ')
        .take(2)
        .join(" ")
}

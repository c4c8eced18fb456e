//! Transformers whose tables are kept current by following changes.

mod by_hand;
mod costs;
mod full_runs;
mod keys;
mod queries;
mod random;
mod shop;
mod verify;

use itertools::Itertools;
use tablecast_core::store::{Run, TableOptions};
use tablecast_engine::{Collection, Cycle, Engine, Status, Transformer};

use crate::fixture::{Feed, main_collection, select};

/// A feed's table `t`, keyed by `id`, and the transformer `m` of one table with this key.
fn project(feed: &Feed, transformer: Transformer, key: &[&str]) -> Collection {
    let keyed = |key: &[&str]| TableOptions::new().key(key.iter().copied());
    let collection = main_collection().add(feed.publisher()).add(transformer.name("m"));
    collection.table("t", keyed(&["id"])).table("m", keyed(key))
}

fn model(sql: &str) -> Transformer {
    Transformer::from_sql([("m", sql)])
}

/// The run of `m`.
fn run_of(cycle: &Cycle) -> &Run {
    match cycle.outcomes().iter().find(|it| it.function.bare() == "m").map(|it| &it.status) {
        Some(Status::Ran(run)) => run,
        other => panic!("`m` didn't run: {other:?}"),
    }
}

/// `incremental`, or why `m` was computed in full.
fn how(cycle: &Cycle) -> &str {
    run_of(cycle).computed[0].why_full.as_deref().unwrap_or("incremental")
}

/// A query's rows, in no order.
async fn bag(engine: &Engine, sql: &str) -> String {
    select(engine, sql).await.split(' ').sorted().join(" ")
}

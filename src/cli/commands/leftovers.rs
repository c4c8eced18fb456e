//! Warns of what functions that have left the project have left behind.

use tablecast_core::{Error, Result};
use tablecast_engine::Engine;

use super::sync::PUBLISHER;

/// The logs that sources may still keep for them, and their tables that are still read. A `sync` is
/// never in the project.
pub(super) async fn warnings(engine: &Engine) -> Result<Vec<Error>> {
    let logs = engine.abandoned_logs().await?.into_iter();
    let logs = logs.filter(|(function, _)| function.bare() != PUBLISHER);
    Ok(logs.map(|(_, warning)| warning).chain(engine.frozen_tables().await?).collect())
}

//! Begins a snapshot, and finds where in the log it lies, with no lock.

use std::{collections::HashSet, time::Duration};

use mysql_async::Row;
use tablecast_core::{Error, Result};

use super::binlog::{self, Place};
use crate::{
    connection::{Flavor, Session},
    source::BEGIN,
};

const POLL: Duration = Duration::from_micros(200);

/// The snapshot has every transaction before `start`, and none after `end`.
pub(super) struct Window {
    pub start: Place,
    pub end: Place,
}

/// MariaDB says where its snapshot is. MySQL logs a transaction before it shows, so there the
/// sessions that are committing at the log's end are waited for first.
pub(super) async fn begin(session: &mut Session) -> Result<Window> {
    if session.flavor == Flavor::MariaDb {
        session.execute(BEGIN).await?;
        let status: Vec<(String, String)> =
            session.query("show status like 'binlog_snapshot_%'", &[]).await?;
        let [(_, file), (_, offset)] =
            status.try_into().map_err(|_| Error::bug("a snapshot has no place"))?;
        let place = Place { file, offset: offset.parse()? };
        return Ok(Window { start: place.clone(), end: place });
    }
    let (start, mut waited_for) = (binlog::end(session).await?, committing(session).await?);
    while !waited_for.is_empty() {
        tokio::time::sleep(POLL).await;
        waited_for = &waited_for & &committing(session).await?;
    }
    session.execute(BEGIN).await?;
    Ok(Window { start, end: binlog::end(session).await? })
}

/// The sessions that may have logged a transaction which doesn't show yet.
async fn committing(session: &mut Session) -> Result<HashSet<u64>> {
    let is_committing = |row: &&Row| {
        let text = |name| row.get::<Option<Vec<u8>>, _>(name).flatten().unwrap_or_default();
        let [state, statement] =
            ["State", "Info"].map(|it| String::from_utf8_lossy(&text(it)).to_lowercase());
        state.contains("commit") || state.contains("semi-sync") || statement.starts_with("xa ")
    };
    let sessions: Vec<Row> = session.query("show processlist", &[]).await?;
    Ok(sessions.iter().filter(is_committing).filter_map(|row| row.get("Id")).collect())
}

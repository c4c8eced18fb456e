//! Begins a snapshot, and finds where in the log it lies, with no lock.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use mysql_async::Row;
use tablecast_core::{Error, Result};

use super::binlog::{self, Place};
use crate::{
    connection::{Flavor, Session},
    source::BEGIN,
};

const FIRST_PAUSE: Duration = Duration::from_micros(200);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_secs(30);

/// The snapshot has every transaction before `start`, and none after `end`.
pub(super) struct Window {
    pub start: Place,
    pub end: Place,
}

/// MariaDB says where its snapshot is, but may count an XA transaction that doesn't show yet. So
/// those that the log has `committed` are waited for. MySQL logs any transaction before it shows,
/// so there all the sessions that are committing at the log's end are.
pub(super) async fn begin(session: &mut Session, committed: HashSet<String>) -> Result<Window> {
    if session.flavor == Flavor::MariaDb {
        outwait(session, committed).await?;
        session.execute(BEGIN).await?;
        let status: Vec<(String, String)> =
            session.query("show status like 'binlog_snapshot_%'", &[]).await?;
        let [(_, file), (_, offset)] =
            status.try_into().map_err(|_| Error::bug("a snapshot has no place"))?;
        let place = Place { file, offset: offset.parse()? };
        return Ok(Window { start: place.clone(), end: place });
    }
    let (start, committing) = (binlog::end(session).await?, committing(session).await?);
    outwait(session, committing).await?;
    session.execute(BEGIN).await?;
    Ok(Window { start, end: binlog::end(session).await? })
}

/// Returns once each of these has been seen not to be [`committing`].
async fn outwait(session: &mut Session, mut left: HashSet<String>) -> Result<()> {
    let (start, mut pause) = (Instant::now(), FIRST_PAUSE);
    while let Some(name) = left.iter().next() {
        if start.elapsed() > PATIENCE {
            return Err(Error::transient(format!("{name} has been committing for too long"))
                .hint("see what it waits for, such as a semi-synchronous replica"));
        }
        left = &left & &committing(session).await?;
        if !left.is_empty() {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
    Ok(())
}

/// What may be in the log and not show yet: MariaDB's prepared XA transactions, or MySQL's sessions.
async fn committing(session: &mut Session) -> Result<HashSet<String>> {
    if session.flavor == Flavor::MariaDb {
        let id = |(format, length, _, data): (i64, usize, usize, Vec<u8>)| {
            let (global, branch) = data.split_at(length.min(data.len()));
            format!("x'{}',x'{}',{format}", hex::encode(global), hex::encode(branch))
        };
        return Ok(session.query("xa recover", &[]).await?.into_iter().map(id).collect());
    }
    let committing = |row: &Row| {
        let text = |name| row.get::<Option<Vec<u8>>, _>(name).flatten().unwrap_or_default();
        let [id, state, statement] =
            ["Id", "State", "Info"].map(|it| String::from_utf8_lossy(&text(it)).to_lowercase());
        let is_xa = statement.starts_with("xa ") && !state.ends_with("lock");
        (state.contains("handler commit") || state.contains("semi-sync") || is_xa)
            .then(|| format!("the session {id}"))
    };
    Ok(session.query("show processlist", &[]).await?.iter().filter_map(committing).collect())
}

//! Reads a backlog by SQL. A stream costs the server two system calls for each row, and takes
//! several times as long.

use std::ops::Range;

use futures::TryStreamExt;
use tablecast_core::{Error, Result};

use super::{Names, position::Lsn, reading::Reading};
use crate::{
    connection::{Access, COPY_HEADER, COPY_TRAILER, QUOTING, Session, literal},
    error::{self, Explain},
};

/// The bytes of log for which it pays. The server first writes all its answer to a temporary file,
/// so more than this is streamed.
const SUITS: Range<u64> = 16 << 20..1 << 30;

/// A row's count of fields, and the length of its only one.
const ROW_START: usize = 6;

/// Whether the log between these places is better read in bulk.
pub(super) fn suits(start: Lsn, end: Lsn) -> bool {
    SUITS.contains(&end.0.saturating_sub(start.0))
}

/// Hands over the slot's messages up to `end`, which has been flushed. The slot stays where it is.
/// It gives `false` if the server has no room for its answer, which it knows before it sends any.
pub(super) async fn read(
    session: &mut Session,
    names: &Names,
    end: Lsn,
    reading: &mut Reading<'_>,
) -> Result<bool> {
    session.restart(Access::Looking).await?;
    // By that name, the next run knows to send off a reader that a kill has left behind.
    session.execute(format!("set local application_name = {}", literal(&names.own))).await?;
    let (slot, publication) = (literal(&names.slot), literal(&QUOTING.quote(&names.publication)));
    let statement = format!(
        "copy (select data from pg_catalog.pg_logical_slot_peek_binary_changes(
            {slot}, '{end}', null, 'proto_version', '1', 'publication_names', {publication}
        )) to stdout (format binary)"
    );
    let Session { connection, watchdog, .. } = &mut *session;
    let read = async {
        let mut rows = connection.copy_out_raw(&statement).await.explain()?;
        let (mut header, mut is_past) = (COPY_HEADER.len(), false);
        loop {
            let row = match rows.try_next().await {
                Err(cause) if header > 0 && has_no_room(&cause) => return Ok(false),
                row => row.explain()?,
            };
            let Some(row) = row else { return Ok(true) };
            watchdog.feed();
            let start = std::mem::take(&mut header);
            match row.get(start..) {
                Some(COPY_TRAILER | []) => {}
                // It may give one transaction more, if that commits right at the end.
                _ if is_past => {}
                Some(rest) if rest.len() > ROW_START => {
                    is_past = reading.take(row.slice(start + ROW_START..))?.is_break();
                }
                _ => return Err(Error::bug("a row of the log is cut short")),
            }
        }
    };
    let is_read = watchdog.guard(read).await?;
    session.rest().await.map(|()| is_read)
}

/// The classes of SQLSTATE for resources and limits.
fn has_no_room(error: &sqlx::Error) -> bool {
    error::refusal(error)
        .is_some_and(|it| it.code().starts_with("53") || it.code().starts_with("54"))
}

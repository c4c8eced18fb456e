//! Reads a backlog by SQL. A stream costs the server two system calls for each row, and takes
//! several times as long.

use std::ops::Range;

use futures::TryStreamExt;
use tablecast_core::{Error, Result};

use super::{Names, position::Lsn, reading::Reading};
use crate::{
    connection::{Access, QUOTING, Session, literal},
    error::Explain,
    source::copy::{HEADER, TRAILER},
};

/// The bytes of log for which it pays. The server first writes all its answer to a temporary file,
/// so more than this is streamed.
pub(super) const SUITS: Range<u64> = 16 << 20..1 << 30;

/// A row's count of fields, and the length of its only one.
const ROW_START: usize = 6;

/// Hands over the slot's messages up to `end`, which has been flushed. The slot stays where it is.
pub(super) async fn read(
    session: &mut Session,
    names: &Names,
    end: Lsn,
    reading: &mut Reading<'_>,
) -> Result<()> {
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
        let (mut rows, mut header) =
            (connection.copy_out_raw(&statement).await.explain()?, HEADER.len());
        let mut is_past = false;
        while let Some(row) = rows.try_next().await.explain()? {
            watchdog.feed();
            let start = std::mem::take(&mut header);
            match row.get(start..) {
                Some(TRAILER | []) => {}
                // It may give one transaction more, if that commits right at the end.
                _ if is_past => {}
                Some(rest) if rest.len() > ROW_START => {
                    is_past = reading.take(row.slice(start + ROW_START..))?.is_break();
                }
                _ => return Err(Error::bug("a row of the log is cut short")),
            }
        }
        Ok(())
    };
    watchdog.guard(read).await?;
    session.rest().await
}

//! Readies a server for a reader of its log, and removes what that has created.

use std::time::Duration;

use itertools::Itertools;
use tablecast_core::{Error, Result};
use tablecast_sql::{LogSetup, LoggedTable};

use super::{
    members::Member,
    position::{Lsn, Position},
    publication::{self, Publication},
    requirements,
    slot::{self, Slot},
};
use crate::{
    connection::{Access, Session},
    source::PostgresReader,
};

const SERVER: &str = "
    select concat(system_identifier, ' ', oid), pg_catalog.pg_current_wal_flush_lsn()::text
    from pg_catalog.pg_control_system(), pg_catalog.pg_database where datname = current_database()";

/// The transactions that have written to the relations $1, or with NULL to any. Once some are being
/// waited for, $2 names them. Until then, $3 asks for just the prepared ones.
const WRITERS: &str = "
    select distinct virtualtransaction from pg_catalog.pg_locks
    where coalesce(relation = any($1::int8[]::oid[]), $1 is null) and mode = 'RowExclusiveLock' and granted
        and database = (select oid from pg_catalog.pg_database where datname = current_database())
        and coalesce(virtualtransaction = any($2), pid is null or not $3)";

const POLL: Duration = Duration::from_millis(20);

/// What the slot and the publication are called.
pub(super) struct Names {
    /// The name of whichever of the two is our own, and of the connection that streams.
    pub own: String,
    pub slot: String,
    pub publication: String,
}

impl Names {
    pub fn of(setup: &LogSetup) -> Self {
        let own = own_name(&setup.consumer);
        let or_own = |given: &Option<String>| given.clone().unwrap_or_else(|| own.clone());
        Self { slot: or_own(&setup.slot), publication: or_own(&setup.publication), own }
    }
}

pub(super) fn own_name(consumer: &str) -> String {
    format!("tablecast_{consumer}")
}

/// Checks the server, and has the publication hold the tables. It gives their members, and its id.
pub(super) async fn publish(
    reader: &mut PostgresReader,
    names: &Names,
    tables: &[LoggedTable],
) -> Result<(Vec<Member>, i64)> {
    reader.session.restart(Access::Looking).await?;
    let members = requirements::check(reader, names, tables).await?;
    let session = &mut reader.session;
    if names.own == names.publication {
        publication::fill(session, &names.own, &members).await?;
    }
    let found = Publication::find(session, &names.publication).await?;
    Ok((members, found.ok_or_else(|| Error::transient("the publication was just dropped"))?.id))
}

/// Where a reader starts.
pub(super) struct Start {
    pub position: Position,
    /// Where the slot is, which is never past the position.
    pub confirmed: Lsn,
    /// Where the log ends.
    pub end: Lsn,
    /// Why the saved position was of no use.
    pub lost: Option<String>,
}

/// Has a slot that leads on from `saved`, or else from now.
pub(super) async fn prepare(
    reader: &mut PostgresReader,
    setup: &LogSetup,
    tables: &[LoggedTable],
    saved: Option<Position>,
) -> Result<Start> {
    let (names, notices) = (Names::of(setup), &setup.notices);
    let is_own = names.own == names.slot;
    if !is_own
        && saved.as_ref().is_some_and(|it| it.slot == names.slot && it.consumer != setup.consumer)
    {
        return Err(Error::config(format!(
            "this store was copied or moved since it last read the slot `{}`",
            names.slot
        ))
        .hint(
            "give a copy a slot of its own; if nothing else reads this one, `run --full` takes it",
        ));
    }
    let (_, publication) = publish(reader, &names, tables).await?;
    let session = &mut reader.session;
    let slot = Slot::vacate(session, (&names.slot, &names.own), notices).await?;
    let (server, end): (String, String) = session.row(sqlx::query_as(SERVER)).await?;
    let (consumer, at) = (setup.consumer.clone(), end.parse()?);
    let now =
        Position { consumer, server, slot: names.slot.clone(), publication, at, taken: Vec::new() };
    let lost = match saved.map(|saved| (resume(&saved, &now, slot.as_ref()), saved)) {
        Some((Ok(confirmed), position)) => {
            return Ok(Start { position, confirmed, end: at, lost: None });
        }
        Some((Err(why), _)) => Some(why),
        None => None,
    };
    slot::remove(session, &names.own, notices).await?;
    if names.own != names.publication {
        publication::remove(session, &names.own).await?;
    }
    let at = match slot.filter(|_| !is_own) {
        Some(slot) => {
            // The server can't decode what a transaction wrote before the publication was made.
            outwait_writers(session, None).await?;
            let (_, end): (String, String) = session.row(sqlx::query_as(SERVER)).await?;
            slot::advance(session, &names.slot, end.parse()?).await?;
            slot.confirmed.max(end.parse()?)
        }
        None => slot::create(session, &names.slot).await?,
    };
    Ok(Start { position: Position { at, ..now }, confirmed: at, end: at, lost })
}

/// Where the slot is, or why it doesn't lead on from `saved`.
fn resume(saved: &Position, now: &Position, slot: Option<&Slot>) -> Result<Lsn, String> {
    let left = || leftovers(saved).map(|advice| format!("; {advice}")).unwrap_or_default();
    Err(match slot {
        _ if saved.consumer != now.consumer => {
            format!("this store is a copy, or was moved, so it gets a slot of its own{}", left())
        }
        _ if saved.server != now.server => format!("this is another database than was last read{}", left()),
        _ if saved.slot != now.slot => "it has another slot now".into(),
        None => "its slot is gone".into(),
        Some(slot) if !slot.is_usable => "the server has given up the log that its slot held".into(),
        _ if saved.publication != now.publication => "its publication was made anew".into(),
        _ if saved.at > now.at => "the server has gone back in time".into(),
        Some(slot) if slot.confirmed > saved.at => {
            "its slot is ahead of this store, which was restored, or shares the slot with another reader".into()
        }
        Some(slot) => return Ok(slot.confirmed),
    })
}

/// How to remove by hand a slot that was made for a position, and that may be another store's.
fn leftovers(position: &Position) -> Option<String> {
    let slot = Some(&position.slot).filter(|it| **it == own_name(&position.consumer))?;
    let drop = slot::drop_statement(slot);
    Some(format!(
        "if nothing reads the old slot now, end it there with `{drop}; drop publication if exists {slot}`"
    ))
}

/// Waits for the transactions that are writing to these relations now. What one wrote before a
/// relation was published isn't in the log, so it must be in the snapshot.
pub(super) async fn outwait_writers(
    session: &mut Session,
    relations: Option<&[i64]>,
) -> Result<()> {
    // A transaction gets another name when it is prepared.
    for only_prepared in [false, true] {
        let mut writers = None::<Vec<String>>;
        loop {
            let query = sqlx::query_as(WRITERS).bind(relations).bind(&writers).bind(only_prepared);
            let left = session.rows(query).await?.into_iter().map(|(name,)| name).collect_vec();
            if writers.insert(left).is_empty() {
                break;
            }
            tokio::time::sleep(POLL).await;
        }
    }
    Ok(())
}

/// Drops the slot and the publication that were made for a consumer. Those that were named stay.
pub(crate) async fn release(setup: &LogSetup, saved: Option<Position>) -> Result<()> {
    let mut session = Session::open(&setup.credentials.login().await?, Access::Looking).await?;
    let own = own_name(&setup.consumer);
    slot::remove(&mut session, &own, &setup.notices).await?;
    publication::remove(&mut session, &own).await?;
    let (server, _): (String, String) = session.row(sqlx::query_as(SERVER)).await?;
    if let Some((saved, advice)) = saved.and_then(|it| leftovers(&it).map(|advice| (it, advice)))
        && (saved.server != server || Slot::find(&mut session, &saved.slot).await?.is_some())
    {
        let why =
            "its slot was made for another database, or before this store was copied or moved";
        return Err(Error::config(why).hint(advice));
    }
    session.close().await;
    Ok(())
}

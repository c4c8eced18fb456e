//! The replication slot, which has the server keep its log until it has been read.

use std::time::Duration;

use sqlx::AssertSqlSafe;
use tablecast_core::{Error, Notices, Result};
use tokio::time::{Instant, sleep};

use super::position::Lsn;
use crate::connection::{Access, Session, literal};

/// From this version on, a slot can follow a standby that takes over.
const FAILS_OVER: u32 = 170_000;

/// How long the server gets to notice that a slot's last reader has gone.
const GRACE: Duration = Duration::from_millis(500);

/// How long another reader is waited for.
const PATIENCE: Duration = Duration::from_secs(3);

const POLL: Duration = Duration::from_millis(20);

/// Which column says that a slot is invalid depends on the version.
const FIND: &str = "
    select coalesce(confirmed_flush_lsn, '0/0')::text,
        coalesce(database = current_database() and plugin = 'pgoutput' and restart_lsn is not null
            and wal_status <> 'lost' and to_jsonb(s) ->> 'invalidation_reason' is null, false),
        coalesce(pg_catalog.pg_current_wal_lsn() - restart_lsn, 0)::int8,
        active_pid, (select application_name from pg_catalog.pg_stat_activity where pid = active_pid)
    from pg_catalog.pg_replication_slots s where slot_name = $1";

/// Ours that nothing reads, and that hold more than the server means to keep at all.
const FORGOTTEN: &str = r"
    select slot_name::text, pg_catalog.pg_size_pretty(pg_catalog.pg_current_wal_lsn() - restart_lsn)
    from pg_catalog.pg_replication_slots
    where slot_name like 'tablecast\_%' and slot_name <> $1 and not active
        and pg_catalog.pg_current_wal_lsn() - restart_lsn
            > pg_catalog.pg_size_bytes(current_setting('max_wal_size'))";

pub(super) struct Slot {
    /// It can't give a transaction that committed before this.
    pub confirmed: Lsn,
    /// Whether it is of this database and of `pgoutput`, and still has its log.
    pub is_usable: bool,
    pub held_bytes: u64,
    /// The process that reads it, and its application's name.
    reader: Option<(i32, String)>,
}

impl Slot {
    pub async fn find(session: &mut Session, name: &str) -> Result<Option<Self>> {
        type Row = (String, bool, i64, Option<i32>, Option<String>);
        let slot = |(confirmed, is_usable, held, process, application): Row| {
            Ok(Self {
                confirmed: confirmed.parse()?,
                is_usable,
                held_bytes: held.max(0).cast_unsigned(),
                reader: process.map(|it| (it, application.unwrap_or_default())),
            })
        };
        session.rows(sqlx::query_as(FIND).bind(name)).await?.pop().map(slot).transpose()
    }

    /// Finds a slot once nothing reads it. A reader that goes by `ours` is sent off: the caller
    /// holds the function, so that one is only waiting for news, or is of a copy of the store.
    pub async fn vacate(
        session: &mut Session,
        (name, ours): (&str, &str),
        notices: &Notices,
    ) -> Result<Option<Self>> {
        let start = Instant::now();
        loop {
            // A transaction keeps its first view of the other sessions.
            session.restart(Access::Looking).await?;
            let slot = Self::find(session, name).await?;
            let Some((process, application)) = slot.as_ref().and_then(|it| it.reader.as_ref())
            else {
                return Ok(slot);
            };
            if start.elapsed() > PATIENCE {
                return Err(Error::transient(format!(
                    "the slot `{name}` is being read by `{application}`, the server's process {process}"
                ))
                .hint("give each reader a slot of its own"));
            } else if start.elapsed() > GRACE && application == ours {
                session
                    .execute(format!("select pg_catalog.pg_terminate_backend({process})"))
                    .await?;
                notices.say(format_args!(
                    "the slot `{name}` was taken from another process that follows it for this \
                     store, or for a copy of it"
                ));
            }
            sleep(POLL).await;
        }
    }
}

/// Creates a slot, once every transaction that is open has ended, and gives where it starts.
pub(super) async fn create(session: &mut Session, name: &str) -> Result<Lsn> {
    let fails_over = session.connection.server_version_num() >= Some(FAILS_OVER);
    let failover = if fails_over { ", failover => true" } else { "" };
    let sql = format!(
        "select lsn::text from pg_catalog.pg_create_logical_replication_slot($1, 'pgoutput'{failover})"
    );
    session.restart(Access::Looking).await?;
    let created = session.row(sqlx::query_as(AssertSqlSafe(sql)).bind(name)).await;
    let (start,): (String,) = created.map_err(|error| error.context("can't create the slot"))?;
    start.parse()
}

/// Lets the server drop the log before `to`.
pub(super) async fn advance(session: &mut Session, name: &str, to: Lsn) -> Result<()> {
    let sql = format!(
        "select pg_catalog.pg_replication_slot_advance(slot_name, '{to}')
         from pg_catalog.pg_replication_slots where slot_name = {} and confirmed_flush_lsn < '{to}'",
        literal(name),
    );
    session.execute(sql).await.map(drop)
}

/// Drops a slot of our own, if it is there.
pub(super) async fn remove(session: &mut Session, name: &str, notices: &Notices) -> Result<()> {
    if Slot::vacate(session, (name, name), notices).await?.is_some() {
        session.execute(drop_statement(name)).await?;
    }
    Ok(())
}

/// A slot's name has only letters, digits and underscores.
pub(super) fn drop_statement(name: &str) -> String {
    format!("select pg_drop_replication_slot('{name}')")
}

/// Says which other slots of ours fill the server's disk.
pub(super) async fn warn_of_others(
    session: &mut Session,
    name: &str,
    notices: &Notices,
) -> Result<()> {
    let forgotten: Vec<(String, String)> =
        session.rows(sqlx::query_as(FORGOTTEN).bind(name)).await?;
    for (other, size) in forgotten {
        notices.say(format_args!(
            "the slot `{other}` is idle and holds {size} of the server's log; run or `reset` its \
             publisher, or else `{}`",
            drop_statement(&other)
        ));
    }
    Ok(())
}

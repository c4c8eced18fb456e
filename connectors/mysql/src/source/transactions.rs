//! The connections that may yet commit a row whose cursor they have already taken.
//!
//! A clock or a counter is read by the statement that writes the row. So those are the connections
//! that are running a statement, and those whose transactions hold a lock.

use mysql_async::Row;
use tablecast_core::Result;
use tablecast_sql::assumed_transactions;

use crate::connection::Session;

/// Unlike the table in `information_schema`, this doesn't fail on another's query that has an emoji.
const CONNECTIONS: &str = "show processlist";

/// Unlike `information_schema.innodb_trx`, this is never answered from a cache.
const STATUS: &str = "show engine innodb status";

/// A replica that has been stopped has no applier, but is read-only or knows its primary's place.
const WAS_REPLICA: &str = "select @@read_only /*M! or @@gtid_slave_pos <> '' */";

struct Connection {
    id: u64,
    /// Whether it is running a statement.
    runs: bool,
    /// Whether it applies another server's transactions.
    is_applier: bool,
}

impl Connection {
    fn of(row: &Row) -> Option<Self> {
        let text = |column| row.get_opt::<String, _>(column)?.ok();
        let (user, command) = (text("User").unwrap_or_default(), text("Command")?);
        Some(Self {
            id: text("Id")?.parse().ok()?,
            runs: ["Query", "Execute", "Bulk_execute"].contains(&&*command),
            is_applier: user == "system user" && command != "Daemon",
        })
    }
}

pub(super) async fn open(session: &mut Session) -> Result<Vec<String>> {
    // In this order, a statement that ends in between is found as a transaction.
    let connections: Vec<Row> = session.query(CONNECTIONS, &[]).await?;
    let own = u64::from(session.conn.id());
    let connections = connections.iter().filter_map(Connection::of).filter(|it| it.id != own);
    let Some(mut status) = session.query_if_allowed::<(String, String, Vec<u8>)>(STATUS).await?
    else {
        return Ok(assumed_transactions());
    };
    let status = String::from_utf8_lossy(&status.pop().unwrap_or_default().2).into_owned();
    let is_cut = status.contains("... truncated...");
    // An applier counts as running a statement even while it waits for one.
    let (appliers, clients): (Vec<_>, Vec<_>) = connections.partition(|it| it.is_applier);
    let running = clients.into_iter().filter(|it| it.runs || is_cut);
    let mut open: Vec<_> = running.map(|it| it.id.to_string()).chain(locking(&status)).collect();
    // A replica hears of a transaction only once it has been committed.
    if !appliers.is_empty() || session.query::<bool>(WAS_REPLICA, &[]).await? == [true] {
        open.retain(|name| appliers.iter().all(|it| it.id.to_string() != *name));
        open.extend(assumed_transactions());
    }
    Ok(open)
}

/// The connection of each transaction that holds a lock, or else the transaction's own number.
fn locking(status: &str) -> impl Iterator<Item = String> {
    status.split("\n---TRANSACTION ").skip(1).filter_map(|entry| {
        let (number, rest) = entry.split_once(',')?;
        let (before, after) = rest.split_once(" thread id ").unwrap_or((rest, ""));
        let is_idle = rest.starts_with(" not started") || before.contains("\n0 lock struct");
        (!is_idle).then(|| after.split_once(',').map_or(number, |(id, _)| id).to_owned())
    })
}

//! Telling new rows from old by `xmin`, the transaction that wrote each.
//!
//! A snapshot's own list of running transactions won't do, as it lacks the ids of savepoints. So
//! the server is asked about each recent id just before the snapshot, and the few that commit in
//! between are found on the rows themselves.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;
use tablecast_core::Result;
use tablecast_sql::TableName;

use crate::connection::{QUOTING, Session};

const UNFINISHED: &str = "
    select next, array(
        select id from generate_series(pg_snapshot_xmin(snapshot)::text::int8, next - 1) as id
        where pg_xact_status(id::text::xid8) = 'in progress'
    )
    from pg_current_snapshot() as snapshot, cast(pg_snapshot_xmax(snapshot)::text as int8) as next";

/// A row holds only the low 32 bits of an id, so two ids can be ordered only if they are near.
const COMPARABLE: i64 = 1 << 30;

/// The transactions whose rows a snapshot didn't have.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Stamp {
    /// This one, and all after it.
    next: i64,
    /// These before it.
    running: Vec<i64>,
    /// But not these, which committed just in time.
    except: Vec<i64>,
}

impl Stamp {
    /// The transactions that have not ended by now.
    pub(super) async fn now(session: &mut Session) -> Result<Self> {
        let (next, running) = session.row(sqlx::query_as(UNFINISHED)).await?;
        Ok(Self { next, running, except: Vec::new() })
    }

    /// Makes a stamp from before the connection's snapshot exact for the rows that meet `condition`.
    pub(super) async fn settle(
        &self,
        session: &mut Session,
        table: &TableName,
        condition: &str,
    ) -> Result<Self> {
        let (table, written) = (table.quoted(QUOTING), self.written_since());
        let sql = format!(
            "select distinct xmin::text::int8 from {table} where {condition} and {written}"
        );
        let ids: Vec<(i64,)> = session.rows(sqlx::query_as(AssertSqlSafe(sql))).await?;
        Ok(Self { except: ids.into_iter().map(|(id,)| id).collect(), ..self.clone() })
    }

    /// Whether this could have come from the same server, not too long before `later`.
    pub(super) fn shortly_precedes(&self, later: &Self) -> bool {
        (0..COMPARABLE).contains(&later.next.saturating_sub(self.next))
    }

    /// A condition for the rows that these transactions wrote.
    pub(super) fn written_since(&self) -> String {
        let among = |ids: &[i64]| {
            format!("xmin = any('{{{}}}'::xid[])", ids.iter().map(|&id| id as u32).join(","))
        };
        let (next, running, except) = (self.next as u32, among(&self.running), among(&self.except));
        format!("(age(xmin) between 0 and age('{next}'::xid) or {running}) and not {except}")
    }
}

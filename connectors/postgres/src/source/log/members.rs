//! The relations whose changes the log has for a table: itself, its partitions and its heirs.

use itertools::Itertools;
use tablecast_core::Result;
use tablecast_sql::LoggedTable;

use crate::{connection::QUOTING, source::PostgresReader};

pub(super) struct Member {
    /// The place of the table that it holds rows of.
    pub table: usize,
    pub id: u32,
    /// As SQL.
    pub name: String,
    /// Whether it is a plain table, and not a view or a foreign one.
    pub is_table: bool,
    pub is_logged: bool,
    pub is_ours: bool,
    pub columns: Vec<String>,
    /// The columns that the log has of an old row.
    pub identity: Vec<String>,
    /// Whether those include a virtual one, which can't be published.
    pub has_virtual_identity: bool,
    pub defers_key: bool,
    pub stamp: String,
}

impl Member {
    /// Whether the server would refuse its updates and deletes, once it was published.
    pub fn would_refuse_updates(&self) -> bool {
        self.identity.is_empty() || self.has_virtual_identity
    }
}

/// One row of `members.sql`.
type Row = (i64, i64, String, String, bool, bool, Vec<String>, Vec<String>, bool, bool, String);

pub(super) async fn of(
    reader: &mut PostgresReader,
    tables: &[LoggedTable],
    publication: &str,
) -> Result<Vec<Member>> {
    let names = tables.iter().map(|table| table.name.quoted(QUOTING)).collect_vec();
    // The planner expects far more rows than there are, and would spend a second compiling.
    reader.session.execute("set local jit = off").await?;
    let query = sqlx::query_as(include_str!("members.sql")).bind(names).bind(publication);
    let rows: Vec<Row> = reader.session.rows(query).await?;
    let member = |row: Row| {
        let (place, id, name, kind, is_logged, is_ours, columns, identity, ..) = row;
        let table = usize::try_from(place - 1).ok()?;
        let apart = reader.heirs_apart.get(&tables.get(table)?.name);
        apart.is_none_or(|heirs| !heirs.contains(&id)).then(|| Member {
            table,
            id: id as u32,
            name,
            is_table: kind == "r",
            is_logged,
            is_ours,
            columns,
            identity,
            has_virtual_identity: row.8,
            defers_key: row.9,
            stamp: row.10,
        })
    };
    Ok(rows.into_iter().filter_map(member).collect())
}

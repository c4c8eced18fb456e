//! The relations whose changes the log has for a table: itself, its partitions and its heirs.

use serde::Deserialize;
use tablecast_core::Result;
use tablecast_sql::LoggedTable;

use crate::{connection::quoted_names, source::PostgresReader};

/// One row of `members.sql`.
#[derive(Deserialize)]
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
    pub generated: Vec<String>,
    /// The columns that the log has of an old row.
    pub identity: Vec<String>,
    /// Whether those include a virtual one, which can't be published.
    pub has_virtual_identity: bool,
    pub defers_key: bool,
    pub stamp: String,
}

pub(super) async fn of(
    reader: &mut PostgresReader,
    tables: &[LoggedTable],
    publication: &str,
) -> Result<Vec<Member>> {
    let names = quoted_names(tables.iter().map(|table| &table.name));
    // The planner expects far more rows than there are, and would spend a second compiling.
    reader.session.execute("set local jit = off").await?;
    let query = sqlx::query_as(include_str!("members.sql")).bind(names).bind(publication);
    let mut members: Vec<Member> = reader.session.records(query).await?;
    members.retain(|member| {
        let apart = reader.heirs_apart.get(&tables[member.table].name);
        apart.is_none_or(|heirs| !heirs.contains(&member.id.into()))
    });
    Ok(members)
}

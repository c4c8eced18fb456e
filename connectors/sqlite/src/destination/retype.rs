//! Changes a column's declared type in place, for which SQLite has no statement.
//!
//! Only numbers and dates widen, and a wider type reads them alike. So it is enough to edit the table's
//! definition, as SQLite's manual allows for a change that leaves the stored rows valid.

use itertools::Itertools;
use sqlx::SqliteConnection;
use tablecast_core::{Column, Error, Result};
use tablecast_sql::TableName;

use crate::{
    connection::{Explain, QUOTING, quoted},
    types,
};

const DEFINITION: &str = "
    select s.sql, t.strict or (select count(*) = 1 and max(name) = ?2 and max(type) = 'INTEGER'
        from pragma_table_info(?1) where pk)
    from sqlite_schema s, pragma_table_list(?1) t where s.type = 'table' and s.name = ?1";

pub(super) async fn statements(
    connection: &mut SqliteConnection,
    table: &TableName,
    column: &Column,
    ty: &str,
) -> Result<String> {
    let query = sqlx::query_as(DEFINITION).bind(table.name.unquoted()).bind(column.name());
    // A strict table has few types, and a lone `integer` key is stored apart from its row.
    let (definition, is_fixed): (String, bool) = query.fetch_one(connection).await.explain()?;
    let old = types::native(column).unwrap_or_default();
    let Some((name, old)) = find(&definition, column.name(), old).filter(|_| !is_fixed) else {
        return Err(Error::config(format!("SQLite can't change this column from {old} to {ty}"))
            .column(column.name())
            .hint("drop the target, or create it again with that type"));
    };
    let (before, after) = (quoted(&format!("{name}{old}")), quoted(&format!("{name}{ty}")));
    let (bare, column) = (quoted(table.name.unquoted()), QUOTING.quote(column.name()));
    // The renaming checks the new definition, and makes other connections read it.
    Ok(format!(
        "pragma writable_schema = on;
         update sqlite_schema set sql = replace(sql, {before}, {after})
         where type = 'table' and name = {bare};
         pragma writable_schema = reset;
         alter table {} rename column {column} to {column}",
        table.quoted(QUOTING)
    ))
}

/// The text of a column's name and that of its type, if they stand in one place only.
fn find<'a>(definition: &'a str, name: &str, ty: &str) -> Option<(&'a str, &'a str)> {
    let folded = definition.to_ascii_lowercase();
    let spellings =
        [QUOTING.quote(name), format!("`{name}`"), format!("[{name}]"), name.to_owned()];
    let at_type = |(at, _)| {
        let before: &str = &definition[..at];
        let rest = spellings.iter().find_map(|it| before.trim_end().strip_suffix(it.as_str()))?;
        // One character more keeps `id` apart from `user_id`.
        let start = rest.strip_suffix(|c: char| c.is_whitespace() || "(,".contains(c))?.len();
        Some((&before[start..], &definition[at..at + ty.len()]))
    };
    let places = folded.match_indices(&ty.to_ascii_lowercase()).filter_map(at_type).collect_vec();
    places.into_iter().exactly_one().ok()
}

//! Columns that are declared as wall-clock times, and hold instants such as `2026-03-01T10:00:00Z`.

use sqlx::{AssertSqlSafe, SqliteConnection};
use tablecast_core::{Column, ColumnType, NativeType, Result};
use tablecast_sql::TableName;

use crate::{
    connection::{Explain, QUOTING},
    types::{self, MIXED_OFFSETS, SYSTEM},
};

/// The column as one of instants, if it has values and each has an offset.
pub(super) async fn as_instants(
    connection: &mut SqliteConnection,
    table: &TableName,
    column: &Column,
) -> Result<Option<Column>> {
    let &ColumnType::Timestamp(unit) = column.ty() else { return Ok(None) };
    let (name, from) = (QUOTING.quote(column.name()), table.quoted(QUOTING));
    let has_offset = format!("{name} glob '*:*[Zz]' or {name} glob '*:*[+-][0-9][0-9]*'");
    // Times sort as their texts do if they share an offset and what precedes the hour. Before `Z`,
    // which sorts after any fraction, they must be of one length too.
    let spelling = format!(
        "iif({has_offset}, substr({name}, 11, 1) \
         || iif({name} like '%z', length({name}), substr({name}, -6)), null)"
    );
    let values = format!("from {from} where {name} notnull");
    // The first value settles it for a column of wall-clock times.
    let first = texts(connection, format!("select {spelling} {values} limit 1")).await?;
    if !matches!(first[..], [Some(_)]) {
        return Ok(None);
    }
    let spellings = texts(connection, format!("select distinct {spelling} {values}")).await?;
    if spellings.contains(&None) {
        return Ok(None);
    }
    let mark = if spellings.len() > 1 { MIXED_OFFSETS } else { "" };
    let declared = format!("{}{mark}", types::native(column).unwrap_or_default());
    let typed = Column::new(column.name(), ColumnType::Instant(unit));
    Ok(Some(typed.with_nullable(column.nullable()).with_native(NativeType::new(SYSTEM, declared))))
}

async fn texts(connection: &mut SqliteConnection, sql: String) -> Result<Vec<Option<String>>> {
    sqlx::query_scalar(AssertSqlSafe(sql)).persistent(false).fetch_all(connection).await.explain()
}

/// Whether a time's text goes on to an offset.
pub(super) fn has_offset(text: &str) -> bool {
    text.split_once(':').is_some_and(|(_, rest)| rest.contains(['Z', 'z', '+', '-']))
}

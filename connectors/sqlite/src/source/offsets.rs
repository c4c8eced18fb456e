//! Times, which SQLite keeps as text in any spelling, and often with an offset.

use sqlx::{AssertSqlSafe, SqliteConnection};
use tablecast_core::{Column, ColumnType, Result};
use tablecast_sql::TableName;

use crate::connection::{Explain, QUOTING};

/// A column that is declared as wall-clock times, as instants if it has values and each has an offset.
pub(super) async fn as_instants(
    connection: &mut SqliteConnection,
    table: &TableName,
    column: &Column,
) -> Result<Option<Column>> {
    let &ColumnType::Timestamp(unit) = column.ty() else { return Ok(None) };
    let (name, from) = (QUOTING.quote(column.name()), table.quoted(QUOTING));
    let has_offset = format!("{name} glob '*:*[Zz]' or {name} glob '*:*[+-][0-9][0-9]*'");
    let values = format!("select 1 from {from} where {name} notnull");
    let sql = format!("select exists ({values}) and not exists ({values} and not ({has_offset}))");
    let query = sqlx::query_scalar(AssertSqlSafe(sql)).persistent(false);
    let are_instants: bool = query.fetch_one(connection).await.explain()?;
    let typed = Column::new(column.name(), ColumnType::Instant(unit));
    let typed = typed.with_nullable(column.nullable()).with_native(column.native().cloned());
    Ok(are_instants.then_some(typed))
}

/// Whether a time's text goes on to an offset.
pub(super) fn has_offset(text: &str) -> bool {
    text.split_once(':').is_some_and(|(_, rest)| rest.contains(['Z', 'z', '+', '-']))
}

pub(super) fn is_time(column: &Column) -> bool {
    matches!(column.ty(), ColumnType::Timestamp(_) | ColumnType::Instant(_))
}

/// SQL for a time in one spelling, whose texts sort in the order of time.
///
/// The fraction goes around `datetime`, which would round it. What SQLite can't read as a time
/// sorts after all others, so that no cursor passes it.
pub(super) fn in_utc(time: &str) -> String {
    let rest = format!("substr({time}, 20)");
    let zone = format!("ltrim({rest}, '.0123456789')");
    let fraction = format!("substr({rest}, 1, length({rest}) - length({zone}))");
    let fraction = format!("rtrim(rtrim({fraction}, '0'), '.')");
    format!(
        "coalesce(datetime(substr({time}, 1, 19) || {zone}) || {fraction}, \
         iif({time} isnull, null, '9999-12-31 23:59:59'))"
    )
}

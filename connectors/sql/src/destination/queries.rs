//! Runs statements, and reads the short answers of queries.

use itertools::Itertools;
use tablecast_core::{Result, Schema};

use super::{Database, TargetTable, TextRow, statements};
use crate::TableName;

/// Runs statements, and gives the server's count of the rows that they touched.
pub(super) async fn run(database: &mut impl Database, statements: Vec<String>) -> Result<u64> {
    let mut rows = 0;
    for sql in statements {
        rows += database.execute(&sql, &[]).await?;
    }
    Ok(rows)
}

/// The values of a query's first row, for a message.
pub(super) async fn find(
    database: &mut impl Database,
    query: Option<String>,
) -> Result<Option<String>> {
    let Some(query) = query else { return Ok(None) };
    let shown = |row: TextRow| row.iter().map(|it| it.as_deref().unwrap_or("NULL")).join(", ");
    Ok(database.query(&query).await?.pop().map(shown))
}

/// The count that a query gives as text, or 0 if there is no query.
pub(super) async fn count(database: &mut impl Database, query: Option<String>) -> Result<u64> {
    Ok(find(database, query).await?.map_or(Ok(0), |count| count.parse())?)
}

/// Whether any row of a table meets a condition.
pub(super) async fn has_rows(
    database: &mut impl Database,
    (name, table): (&TableName, &TargetTable),
    condition: &str,
) -> Result<bool> {
    let dialect = database.dialect();
    let (one, table) = (dialect.text("1"), table.own_rows(dialect, name));
    let query = dialect.first_row(&format!("select {one} from {table} t where {condition}"));
    Ok(!database.query(&query).await?.is_empty())
}

/// The statement that creates one of Tablecast's own tables, unless it exists.
pub(super) async fn create_own_table(
    database: &mut impl Database,
    table: &TableName,
    schema: &Schema,
) -> Result<String> {
    let (columns, key, dialect) = (schema.columns(), schema.key(), database.dialect());
    let types = database.declare_table(table, columns, key).await?.types;
    let definitions = statements::definitions(dialect.quoting(), columns, &types, key);
    Ok(dialect.create_table_if_missing(&table.quoted(dialect.quoting()), &definitions))
}

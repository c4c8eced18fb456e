//! The lake's statistics of each file's columns, by which other readers skip files.

use sqlx::AssertSqlSafe;

use super::{Connection, Statement, sql, value::Value};
use crate::{
    Result,
    store::files::{ColumnBounds, DataFile, PAGE_ROWS},
};

const INSERT: &str = "INSERT INTO ducklake_file_column_stats
    (data_file_id, table_id, column_id, value_count, null_count, min_value, max_value)";

/// Records those of a file that has just been listed with this id.
pub(super) async fn record(
    catalog: &mut Connection,
    table_id: i64,
    id: i64,
    file: &DataFile,
) -> Result<()> {
    if file.row_ids.len() <= PAGE_ROWS as u64 {
        return Ok(());
    }
    if file.bounds.is_empty() {
        // One that is listed again has those of its earlier listing.
        let copy = format!(
            "{INSERT} SELECT $1, table_id, column_id, value_count, null_count, min_value, max_value
             FROM ducklake_file_column_stats WHERE data_file_id = (
                 SELECT min(data_file_id) FROM ducklake_data_file WHERE path = $2)"
        );
        return sql!(AssertSqlSafe(copy), id, &file.object.name).run(catalog).await.map(drop);
    }
    let (mut values, mut rows) = (vec![Value::from(id), table_id.into()], Vec::new());
    for ColumnBounds { id, values: count, nulls, min, max } in &file.bounds {
        let first = values.len() + 1;
        values.extend([
            (*id).into(),
            count.cast_signed().into(),
            nulls.cast_signed().into(),
            min.into(),
            max.into(),
        ]);
        let places: String = (first..=values.len()).map(|place| format!(", ${place}")).collect();
        rows.push(format!("($1, $2{places})"));
    }
    let insert = format!("{INSERT} VALUES {}", rows.join(", "));
    Statement::new(AssertSqlSafe(insert), values).run(catalog).await.map(drop)
}

/// Removes those of a table's columns that have become text, in which 10 comes before 9.
pub(super) async fn forget_of_texts(catalog: &mut Connection, table_id: i64) -> Result<()> {
    let removal = sql!(
        "DELETE FROM ducklake_file_column_stats WHERE table_id = $1 AND column_id IN (
             SELECT column_id FROM ducklake_column
             WHERE table_id = $1 AND end_snapshot IS NULL AND column_type = 'varchar')",
        table_id,
    );
    removal.run(catalog).await.map(drop)
}

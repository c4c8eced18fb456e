//! All the rows of a catalog as of one moment, on their way to another.

use itertools::Itertools;
use sqlx::AssertSqlSafe;

use super::{
    Connection, InlinedDeletes, Statement, format::SCHEMA, latest_snapshot, sql, value::Value,
};
use crate::{Error, Result};

/// The tables that are about one catalog and the place of its files, which a copy leaves behind.
const LOCAL: [&str; 3] = ["ducklake_metadata", "tablecast_format", "tablecast_trash"];

const ROWS_AT_ONCE: usize = 200;

pub(in crate::store) struct Dump(Vec<(String, Vec<Vec<Value>>)>);

impl Dump {
    /// The caller's transaction gives the moment.
    pub async fn read(catalog: &mut Connection) -> Result<Self> {
        let mut tables = Vec::new();
        for table in catalog.tables().await? {
            let is_ours = SCHEMA.contains(&format!("CREATE TABLE {table} ("))
                || InlinedDeletes::named(&table).is_some();
            if is_ours && !LOCAL.contains(&table.as_str()) {
                let rows =
                    sql!(AssertSqlSafe(format!("SELECT * FROM {table}"))).all(catalog).await?;
                tables.push((table, rows));
            }
        }
        Ok(Self(tables))
    }

    /// Fails unless nothing has ever been committed to a catalog.
    pub async fn expect_room(catalog: &mut Connection) -> Result<()> {
        let functions =
            sql!("SELECT count(*) FROM tablecast_function").one::<(u64,)>(catalog).await?;
        if functions == (0,) && latest_snapshot(catalog).await? == 0 {
            return Ok(());
        }
        Err(Error::config("the store to copy to is already in use")
            .hint("copy to a new folder, or to an empty database"))
    }

    /// Replaces the rows of a new catalog.
    pub async fn write(self, catalog: &mut Connection) -> Result<()> {
        Self::expect_room(catalog).await?;
        for (table, rows) in self.0 {
            if let Some(inlined) = InlinedDeletes::named(&table) {
                inlined.create_if_missing(catalog).await?;
            }
            sql!(AssertSqlSafe(format!("DELETE FROM {table}"))).run(catalog).await?;
            for rows in rows.chunks(ROWS_AT_ONCE) {
                let mut numbers = (1..).map(|number| format!("${number}"));
                let places = rows.iter().map(|row| numbers.by_ref().take(row.len()).join(", "));
                let insert = format!("INSERT INTO {table} VALUES ({})", places.format("), ("));
                Statement::new(AssertSqlSafe(insert), rows.concat()).run(catalog).await?;
            }
        }
        Ok(())
    }
}

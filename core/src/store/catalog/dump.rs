//! All the rows of a catalog as of one moment, on their way to another.

use itertools::Itertools;
use sqlx::AssertSqlSafe;

use super::{
    Connection, InlinedDeletes, Statement, format::SCHEMA, latest_snapshot, sql, value::Value,
};
use crate::{Error, Result};

/// The tables that are about one catalog and the place of its files, which a copy leaves behind.
const LOCAL: [&str; 3] = ["ducklake_metadata", "tablecast_format", "tablecast_trash"];

/// The key of the lake's metadata that a catalog has from the start of a copy into it to the end.
const UNFINISHED: &str = "tablecast_unfinished_copy";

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

    /// Marks a new catalog as waiting for a dump, until one is written.
    pub async fn announce(catalog: &mut Connection) -> Result<()> {
        expect_unused(catalog).await?;
        let mark =
            sql!("INSERT INTO ducklake_metadata (key, value) VALUES ($1, 'true')", UNFINISHED);
        mark.run(catalog).await.map(drop)
    }

    /// Fails if a catalog is empty because the dump that was announced never came.
    pub async fn expect_finished(catalog: &mut Connection) -> Result<()> {
        let mark = sql!("SELECT value FROM ducklake_metadata WHERE key = $1", UNFINISHED);
        if mark.first::<(String,)>(catalog).await?.is_some() && is_unused(catalog).await? {
            return Err(Error::data("the store is empty, since a copy to it has not finished")
                .hint("make that copy again with `store copy`"));
        }
        Ok(())
    }

    /// Replaces the rows of a new catalog.
    pub async fn write(self, catalog: &mut Connection) -> Result<()> {
        expect_unused(catalog).await?;
        sql!("DELETE FROM ducklake_metadata WHERE key = $1", UNFINISHED).run(catalog).await?;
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

/// Whether nothing has ever been committed to a catalog.
async fn is_unused(catalog: &mut Connection) -> Result<bool> {
    let (functions,): (u64,) = sql!("SELECT count(*) FROM tablecast_function").one(catalog).await?;
    Ok(functions == 0 && latest_snapshot(catalog).await? == 0)
}

async fn expect_unused(catalog: &mut Connection) -> Result<()> {
    if is_unused(catalog).await? {
        return Ok(());
    }
    Err(Error::config("the store to copy to is already in use")
        .hint("copy to a new folder, or to an empty database"))
}

//! The deletes that the lake lists in the catalog itself: a table for each table, with a row for
//! each deleted position. Only other readers need them.

use sqlx::AssertSqlSafe;

use super::{Connection, sql};
use crate::Result;

const PREFIX: &str = "ducklake_inlined_delete_";

/// Those of one table.
#[derive(Clone, Copy)]
pub(in crate::store) struct InlinedDeletes {
    pub table_id: i64,
}

impl InlinedDeletes {
    /// The one that has this name in the catalog.
    pub(super) fn named(name: &str) -> Option<Self> {
        name.strip_prefix(PREFIX)?.parse().ok().map(|table_id| Self { table_id })
    }

    fn name(self) -> String {
        format!("{PREFIX}{}", self.table_id)
    }

    pub(super) async fn create_if_missing(self, catalog: &mut Connection) -> Result<()> {
        let (name, id) = (self.name(), self.table_id);
        if self.exists(catalog).await? {
            return Ok(());
        }
        let mut ddl = format!(
            "CREATE TABLE {name} (file_id BIGINT, row_id BIGINT, begin_snapshot BIGINT);
             CREATE INDEX tablecast_inlined_delete_{id} ON {name} (file_id);"
        );
        if let Connection::Postgres(_) = catalog {
            // A reader that may not see this table would take its rows for live ones.
            ddl += &include_str!("grant-readers.sql").replace("{table}", &name);
        }
        catalog.script(ddl).await
    }

    pub(super) async fn add(
        self,
        catalog: &mut Connection,
        snapshot: i64,
        file: i64,
        positions: Vec<u64>,
    ) -> Result<()> {
        self.create_if_missing(catalog).await?;
        let each = match catalog {
            Connection::Sqlite(_) => "json_each($3)",
            Connection::Postgres(_) => "json_array_elements_text($3::text::json)",
        };
        let insert =
            format!("INSERT INTO {} SELECT $1, cast(value AS BIGINT), $2 FROM {each}", self.name());
        sql!(AssertSqlSafe(insert), file, snapshot, serde_json::to_string(&positions)?)
            .run(catalog)
            .await
            .map(drop)
    }

    /// Removes those of a file.
    pub(super) async fn forget(self, catalog: &mut Connection, file: i64) -> Result<()> {
        if self.exists(catalog).await? {
            let removal = format!("DELETE FROM {} WHERE file_id = $1", self.name());
            sql!(AssertSqlSafe(removal), file).run(catalog).await?;
        }
        Ok(())
    }

    async fn exists(self, catalog: &mut Connection) -> Result<bool> {
        let query = match catalog {
            Connection::Sqlite(_) => "SELECT 1 FROM pragma_table_info($1)",
            // A later schema of the search path may be another store's.
            Connection::Postgres(_) => {
                "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = $1::text"
            }
        };
        Ok(sql!(query, self.name()).first::<(i64,)>(catalog).await?.is_some())
    }

    pub async fn drop_table(self, catalog: &mut Connection) -> Result<()> {
        if self.exists(catalog).await? {
            catalog.script(format!("DROP TABLE {}", self.name())).await?;
        }
        Ok(())
    }
}

//! DuckDB as a destination. The rest is [`SqlDestination`].

mod dialect;
mod load;

use async_trait::async_trait;
use tablecast_core::{Address, Column, ColumnType, Error, Result};
use tablecast_sql::{
    Credentials, Identifier, ReadConnection, TableName,
    destination::{
        Declarations, Dialect, Load, Locking, SqlDestination, TargetCatalog, TargetTable, TextRow,
        WriteConnection,
    },
};

use super::{
    DuckDbReader, MAIN,
    catalog::Catalog,
    file::{Access, File},
    types::DuckType,
};
use crate::session::{Connection, Session};

/// Keeps the tables of a DuckDB file in step, in any [`Mode`](tablecast_core::Mode) and exactly
/// once. The file is created if it is missing.
///
/// ```
/// use tablecast_adbc::DuckDbDestination;
///
/// let warehouse = DuckDbDestination::new("duckdb://warehouse.duckdb").schema("crm");
/// ```
pub type DuckDbDestination = SqlDestination<DuckDbWriter>;

/// The connection that a [`DuckDbDestination`] writes through.
///
/// It only reads until it is locked, so that a plan creates no file and keeps no reader out.
pub struct DuckDbWriter {
    file: File,
    /// Opened at its first use.
    session: Option<(Access, Session)>,
}

impl DuckDbWriter {
    async fn session(&mut self, access: Access) -> Result<&Session> {
        if let Some((_, reading)) = self.session.take_if(|(held, _)| *held < access) {
            reading.close().await;
        }
        let session = match self.session.take() {
            Some(open) => open,
            None if access == Access::Read && !self.file.path.exists() => {
                (access, self.file.stand_in().await?)
            }
            None => (access, self.file.connect(access).await?),
        };
        Ok(&self.session.insert(session).1)
    }
}

#[async_trait]
impl WriteConnection for DuckDbWriter {
    type Reader = DuckDbReader;

    /// Any text can be a path.
    fn check(_: &Address) -> Result<()> {
        Ok(())
    }

    async fn location(credentials: &Credentials) -> Result<String> {
        DuckDbReader::description(credentials).await
    }

    async fn connect(credentials: &Credentials) -> Result<Self> {
        Ok(Self { file: File::new(credentials).await?, session: None })
    }

    /// An open file would keep other processes out.
    async fn end_reading(&mut self) -> Result<()> {
        if let Some((_, session)) = self.session.take() {
            session.close().await;
        }
        Ok(())
    }

    fn dialect(&self) -> &'static dyn Dialect {
        &dialect::DuckDbDialect
    }

    async fn execute(&mut self, sql: &str, parameters: &[&str]) -> Result<u64> {
        let (sql, parameters) =
            (sql.to_owned(), Vec::from_iter(parameters.iter().map(|&it| it.to_owned())));
        self.session(Access::Write).await?.run(move |it| it.execute(&sql, &parameters)).await
    }

    async fn query(&mut self, sql: &str) -> Result<Vec<TextRow>> {
        let sql = sql.to_owned();
        self.session(Access::Read).await?.run(move |connection| connection.texts(&sql)).await
    }

    async fn load(&mut self, load: Load) -> Result<u64> {
        let path = self.file.path.clone();
        load::load(self.session(Access::Write).await?, &path, load).await
    }

    async fn close(mut self) {
        _ = self.end_reading().await;
    }
}

#[async_trait]
impl TargetCatalog for DuckDbWriter {
    async fn current_schema(&mut self) -> Result<Option<Identifier>> {
        Ok(Some(Identifier::new(MAIN)))
    }

    async fn has_schema(&mut self, schema: &Identifier) -> Result<bool> {
        let name = schema.unquoted();
        let has_it = |rows: Vec<TextRow>| {
            rows.iter().flatten().flatten().any(|it| it.eq_ignore_ascii_case(name))
        };
        if has_it(self.query("select current_database()").await?) {
            return Err(Error::config(format!(
                "DuckDB couldn't tell the schema `{name}` from the file of that name"
            ))
            .hint("choose another `schema`, or rename the file"));
        }
        let all =
            "select schema_name from duckdb_schemas() where database_name = current_database()";
        self.query(all).await.map(has_it)
    }

    async fn describe(&mut self, tables: &[TableName]) -> Result<Vec<Option<TargetTable>>> {
        let tables = tables.to_vec();
        let described = self.session(Access::Read).await?.run(move |connection| {
            let catalog = Catalog::read(connection)?;
            tables.iter().map(|table| target(connection, &catalog, table)).collect()
        });
        described.await
    }

    async fn declare(
        &mut self,
        _: &TableName,
        columns: &[(&Column, Option<&Column>)],
    ) -> Result<Declarations> {
        let mut declared = Declarations::default();
        for (column, _) in columns {
            let ty = DuckType::of(column).unwrap_or_else(|| DuckType::holding(column.ty()));
            if matches!(column.ty(), ColumnType::WideDecimal(_))
                && ty.column_type() == ColumnType::Text
            {
                declared.notices.push(format!(
                    "the column `{}` becomes text, since DuckDB's decimals have at most 38 digits",
                    column.name()
                ));
            }
            declared.types.push(ty.declared());
        }
        Ok(declared)
    }
}

#[async_trait]
impl Locking for DuckDbWriter {
    /// A file has one writer at a time.
    async fn lock(&mut self, _: &TableName) -> Result<()> {
        self.session(Access::Write).await.map(drop)
    }
}

/// A delivery's statements call their tables `s` and `t`. In a subquery, DuckDB would take `s.id`
/// for a field of the column `s`, if that is of a type which has fields.
fn hides_alias(column: &Column) -> bool {
    use ColumnType::{Json, Map, Struct};
    ["s", "t"].iter().any(|alias| alias.eq_ignore_ascii_case(column.name()))
        && (matches!(column.ty(), Json | Map(..) | Struct(_)) || DuckType::of(column).is_none())
}

fn target(
    connection: &mut Connection,
    catalog: &Catalog,
    table: &TableName,
) -> Result<Option<TargetTable>> {
    let Some(found) = catalog.find(table) else { return Ok(None) };
    // Under two spellings, one table would have two records of its version.
    if found.definition.is_none() || found.name.name != table.name {
        let kind = if found.definition.is_some() { "table" } else { "view" };
        let message =
            format!("the database has the {kind} `{}` under that name", found.name.name.unquoted());
        let hint = "give the target another name, or this spelling, with `rename`";
        return Err(Error::config(message).table(table.unquoted()).hint(hint));
    }
    let mut target = catalog.describe(connection, found)?;
    if let Some(found) = target.columns.iter().find(|it| hides_alias(&it.column)) {
        let error =
            Error::config("a delivery can't tell this column's fields from the table's own");
        let hint = "give the column another name than `s` or `t`";
        return Err(error.column(found.column.name()).table(table.unquoted()).hint(hint));
    }
    for reference in &mut target.referenced_by {
        reference.child.schema.clone_from(&table.schema);
    }
    Ok(Some(target))
}

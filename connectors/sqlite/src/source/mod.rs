//! Reading SQLite.

mod offsets;
mod values;

use arrow::array::RecordBatch;
use async_stream::try_stream;
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use sqlx::{AssertSqlSafe, Executor, Row, SqliteConnection, sqlite::SqliteConnectOptions};
use tablecast_core::{Column, ColumnType, Error, Result, Schema};
use tablecast_sql::{
    Catalog, Credentials, Cursors, DeclaredConstraints, Decoder, Identifier, Listing, Logs,
    Quoting, ReadConnection, SourceCatalog, SqlSource, Stamps, TableName,
};

use self::values::SqliteValues;
use crate::{
    catalog,
    connection::{self, Explain, MAIN, QUOTING, execute},
    constraints,
    types::{self, Affinity},
    value::Value,
};

/// Reads tables and queries from one snapshot of a SQLite file.
///
/// ```
/// use tablecast_sqlite::SqliteSource;
///
/// let shop = SqliteSource::new("sqlite://shop.db").exclude(["audit_*"]);
/// ```
pub type SqliteSource = SqlSource<SqliteReader>;

const TABLES: &str = r"
    select name, type = 'table' and name not like 'sqlite\_%' escape '\'
    from pragma_table_list where schema = 'main'";

/// The connection of a [`SqliteSource`].
pub struct SqliteReader {
    connection: SqliteConnection,
}

impl SqliteReader {
    async fn schema(&mut self, table: &TableName) -> Result<Option<Schema>> {
        let found = catalog::describe(&mut self.connection, table).await?;
        let Some(mut found) = found else { return Ok(None) };
        for column in found.columns.iter_mut().map(|it| &mut it.column) {
            if *column.ty() == ColumnType::Opaque {
                *column = self.typed_by_values(table, column).await?;
            } else if let Some(it) =
                offsets::as_instants(&mut self.connection, table, column).await?
            {
                *column = it;
            }
        }
        found.into_schema().map(Some)
    }

    /// Where the catalog has no type, it is the storage class of all the values, if they share one.
    async fn typed_by_values(&mut self, table: &TableName, column: &Column) -> Result<Column> {
        let (name, from) = (QUOTING.quote(column.name()), table.quoted(QUOTING));
        let sql = format!("select distinct typeof({name}) from {from} where {name} notnull");
        let query = sqlx::query_scalar(AssertSqlSafe(sql)).persistent(false);
        let mut classes: Vec<String> = query.fetch_all(&mut self.connection).await.explain()?;
        classes.sort();
        let ty = match classes.join(" ").as_str() {
            "integer" => ColumnType::Int64,
            "real" => ColumnType::Float64,
            "text" | "" => ColumnType::Text,
            "blob" => ColumnType::Bytes,
            _ => ColumnType::Opaque,
        };
        let typed = Column::new(column.name(), ty).with_nullable(column.nullable());
        Ok(typed.with_native(column.native().cloned()))
    }
}

#[async_trait]
impl ReadConnection for SqliteReader {
    const SCHEMES: &'static [&'static str] = connection::SCHEMES;

    const QUOTING: Quoting = QUOTING;

    fn selected(expression: &str, _: &Column) -> String {
        expression.to_owned()
    }

    async fn description(credentials: &Credentials) -> Result<String> {
        connection::description(credentials).await
    }

    async fn connect(credentials: &Credentials) -> Result<Self> {
        let path = connection::path(credentials).await?;
        if !path.exists() {
            let error = Error::config("there is no such file").file(path.display());
            return Err(error.hint("check the path that follows `sqlite://`"));
        }
        let options = SqliteConnectOptions::new().read_only(true);
        Ok(Self { connection: connection::open(&path, options).await? })
    }

    async fn begin(&mut self, _: &[TableName]) -> Result<Option<String>> {
        // It is the first read that takes the snapshot.
        execute(&mut self.connection, "begin; select count(*) from sqlite_schema").await?;
        Ok(None)
    }

    fn rows<'a>(
        &'a mut self,
        sql: &'a str,
        schema: &'a Schema,
    ) -> BoxStream<'a, Result<RecordBatch>> {
        let batches = try_stream! {
            let mut decoder = Decoder::<SqliteValues>::new(schema);
            let mut rows = self.connection.fetch(sqlx::raw_sql(AssertSqlSafe(sql)));
            while let Some(row) = rows.try_next().await.explain()? {
                let full = decoder.push((0..row.len()).flat_map(|at| row.try_get_raw(at)))?;
                if let Some(batch) = full {
                    yield batch;
                }
            }
            if let Some(batch) = decoder.finish()? {
                yield batch;
            }
        };
        batches.boxed()
    }
}

#[async_trait]
impl SourceCatalog for SqliteReader {
    async fn catalog(&mut self) -> Result<Catalog> {
        let rows: Vec<(String, bool)> =
            sqlx::query_as(TABLES).fetch_all(&mut self.connection).await.explain()?;
        let tables = rows
            .into_iter()
            .map(|(name, listed)| (TableName::new(Some(MAIN), &name), Listing::of(listed)));
        Ok(Catalog { current_schema: Some(Identifier::new(MAIN)), tables: tables.collect() })
    }

    async fn constraints(&mut self, table: &TableName) -> Result<Option<DeclaredConstraints>> {
        constraints::read(&mut self.connection, table).await.map(Some)
    }

    async fn describe(&mut self, table: &TableName) -> Result<Option<Schema>> {
        self.schema(table).await
    }

    /// A view has the declared types of the columns that it passes on, and the types of its casts.
    async fn describe_query(&mut self, sql: &str) -> Result<Schema> {
        let view = TableName::new(Some("temp"), "_tablecast_query");
        let name = view.quoted(QUOTING);
        let create = format!("drop view if exists {name}; create view {name} as {sql}");
        execute(&mut self.connection, &create).await?;
        self.schema(&view).await?.ok_or_else(|| Error::config("the query has no columns"))
    }
}

#[async_trait]
impl Cursors for SqliteReader {
    /// A column with no affinity would sort a quoted number above all its own.
    fn literal(text: &str) -> String {
        match Value::number(text) {
            Some(_) => format!("({text})"),
            None => connection::literal(text),
        }
    }

    /// Each value comes in its own class, and the decoder writes its text.
    fn as_text(expression: &str) -> String {
        expression.to_owned()
    }

    fn present(ty: &ColumnType) -> Option<&'static str> {
        match ty {
            ColumnType::Instant(_) => Some("datetime('now', '+1 second')"),
            // No wall clock is further ahead of UTC.
            ColumnType::Timestamp(_) | ColumnType::Date => Some("datetime('now', '+14 hours')"),
            _ => None,
        }
    }

    fn sorts(column: &Column) -> bool {
        let declared = types::native(column).and_then(types::column_type);
        !matches!(declared, Some(ColumnType::Decimal { .. } | ColumnType::WideDecimal(_)))
            || Affinity::of(column) == Affinity::Number
    }

    fn sort_key(expression: &str, column: &Column) -> String {
        if offsets::is_time(column) { offsets::in_utc(expression) } else { expression.to_owned() }
    }

    /// No offset moves a time by more than a day, and the first comparison can use an index.
    fn at_least(expression: &str, floor: &str, column: &Column) -> String {
        if !offsets::is_time(column) {
            return format!("{expression} >= {floor}");
        }
        let (time, floor) = (offsets::in_utc(expression), offsets::in_utc(floor));
        format!("({expression} >= coalesce(date({floor}, '-1 day'), '') and {time} >= {floor})")
    }

    /// There is one writer at a time, so whatever it commits comes after all that is there.
    async fn open_transactions(&mut self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

impl Stamps for SqliteReader {}

impl Logs for SqliteReader {}

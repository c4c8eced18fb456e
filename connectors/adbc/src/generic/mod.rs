//! Any ADBC driver as a source. It asks only for what ADBC defines, and for plain `select`s.

mod errors;
mod objects;
mod quirks;

use adbc_core::{Driver, Statement, error::Status};
use arrow::{
    array::{Array, ArrayRef, RecordBatch},
    datatypes::Field,
};
use async_trait::async_trait;
use futures::stream::BoxStream;
use itertools::Itertools;
use tablecast_core::{Address, Column, ColumnType, Error, Result, Schema, cast};
use tablecast_sql::{
    Catalog, Credentials, Cursors, Logs, Quoting, ReadConnection, SourceCatalog, SqlSource, Stamps,
    TableName,
};

use self::quirks::Quirks;
use crate::{
    driver::{DUCKDB, Library, Options},
    session::{Connection, Session, blocking},
};

/// Reads tables and queries through an ADBC driver whose SQL puts names in double quotes.
///
/// ```
/// use tablecast_adbc::AdbcSource;
/// use tablecast_core::Secret;
///
/// let sales = AdbcSource::new("adbc://snowflake")
///     .driver_option("uri", Secret::env("SNOWFLAKE_URI"))
///     .select(["SALES.*"]);
/// ```
pub type AdbcSource = SqlSource<AdbcReader<false>>;

/// An [`AdbcSource`] for the drivers whose SQL puts names in backticks: `bigquery`, `databricks` and
/// `mysql`.
pub type BacktickAdbcSource = SqlSource<AdbcReader<true>>;

/// Whether an address is one for a [`BacktickAdbcSource`].
#[doc(hidden)]
pub fn takes_backticks(address: &Address) -> bool {
    driver_name(address).is_ok_and(|name| ["bigquery", "databricks", "mysql"].contains(&&*name))
}

fn driver_name(address: &Address) -> Result<String> {
    let name = address.expose().split_once("://").unwrap_or_default().1.to_lowercase();
    let is_word = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if address.scheme() != "adbc" || !is_word {
        return Err(Error::config("an ADBC URL is only a driver's name, as in `adbc://snowflake`")
            .hint("put the database's address in `driver_options.uri`, and a path in `driver`"));
    }
    if name == DUCKDB {
        return Err(
            Error::config("DuckDB has a connector of its own").hint("write `duckdb://FILE`")
        );
    }
    Ok(name)
}

/// The connection of an [`AdbcSource`].
pub struct AdbcReader<const BACKTICKS: bool> {
    session: Session,
    quirks: Quirks,
}

#[async_trait]
impl<const BACKTICKS: bool> ReadConnection for AdbcReader<BACKTICKS> {
    const SCHEMES: &'static [&'static str] = &["adbc"];

    const QUOTING: Quoting = if BACKTICKS { Quoting::Backticks } else { Quoting::DoubleQuotes };

    const LOADS_DRIVER: bool = true;

    fn selected(expression: &str, column: &Column) -> String {
        match column.ty() {
            ColumnType::Opaque | ColumnType::WideDecimal(None) => Self::as_text(expression),
            _ => expression.to_owned(),
        }
    }

    async fn description(credentials: &Credentials) -> Result<String> {
        Ok(format!("adbc://{}", driver_name(&Address::new(credentials.url.reveal().await?))?))
    }

    async fn connect(credentials: &Credentials) -> Result<Self> {
        let address = Address::new(credentials.url.reveal().await?);
        let name = driver_name(&address)?;
        if takes_backticks(&address) != BACKTICKS {
            let other = if BACKTICKS { "AdbcSource" } else { "BacktickAdbcSource" };
            return Err(Error::config(format!("the driver `{name}` quotes names in another way"))
                .hint(format!("use `{other}`")));
        }
        let (library, options) =
            (Library::new(&name, credentials), Options::reveal(credentials).await?);
        let session = blocking(move || {
            let explain = errors::explainer(&options);
            let database = library.load()?.new_database_with_opts(options.for_driver());
            Connection::new(&database.map_err(&*explain)?, explain).map(Session::new)
        });
        Ok(Self { session: session.await?, quirks: Quirks::of(&name) })
    }

    async fn begin(&mut self, _: &[TableName]) -> Result<Option<String>> {
        if let Some(sql) = self.quirks.begin() {
            self.session.run(|connection| connection.execute(sql, &[])).await?;
        }
        Ok(None)
    }

    fn rows<'a>(
        &'a mut self,
        sql: &'a str,
        schema: &'a Schema,
    ) -> BoxStream<'a, Result<RecordBatch>> {
        let quirks = self.quirks;
        self.session.rows(sql, schema, move |array, column| {
            let array = decode(array, column.ty())?;
            quirks.check_values(&array, column.ty()).map(|()| array)
        })
    }
}

/// A driver that takes types from values may give others than it did for the description.
fn decode(array: &ArrayRef, ty: &ColumnType) -> Result<ArrayRef> {
    use ColumnType::{Bytes, Float64, Int64, Text};
    // Arrow takes a driver's word that its text is UTF-8, and SQLite's need not be.
    array.to_data().validate_full().map_err(|error| {
        Error::data(format!("the driver gave a value that is not of its type: {error}"))
            .hint("convert the column in a query")
    })?;
    let given = ColumnType::of(&Field::new("", array.data_type().clone(), true))?;
    // A cast would take `007` for 7, and the driver may have rounded an integer to a float.
    if matches!((&given, ty), (Text | Bytes, Int64 | Float64) | (Float64, Int64)) {
        return Err(Error::data(format!("the driver described it as {ty}, and then gave {given}"))
            .hint("cast the column in a query"));
    }
    // An array doesn't carry the mark by which its field said that these bytes are a UUID.
    let is_marked = given == Bytes && *ty == ColumnType::Uuid;
    cast(array, if is_marked || given.is_nested() { ty } else { &given }, ty)
}

#[async_trait]
impl<const BACKTICKS: bool> SourceCatalog for AdbcReader<BACKTICKS> {
    async fn catalog(&mut self) -> Result<Catalog> {
        self.session.run(objects::catalog).await
    }

    async fn describe(&mut self, table: &TableName) -> Result<Option<Schema>> {
        let sql = format!("select * from {}", table.quoted(Self::QUOTING));
        let (schema, table) = (self.describe_query(&sql).await?, table.clone());
        let key = self.session.run(move |it| objects::primary_key(it, &table)).await?;
        schema.with_key(key).map(Some)
    }

    async fn describe_query(&mut self, sql: &str) -> Result<Schema> {
        let (sql, quirks) = (sql.to_owned(), self.quirks);
        let described = self.session.run(move |connection| {
            // A driver that can't describe a query has to begin it.
            let arrow = connection.with_statement(&sql, |statement| {
                statement.execute_schema().or_else(|error| match error.status {
                    Status::NotImplemented => Ok(statement.execute()?.schema().as_ref().clone()),
                    _ => Err(error),
                })
            })?;
            let column = |field: &Field| {
                let ty = quirks.column_type(field).map_err(|error| error.column(field.name()))?;
                Ok(Column::new(field.name(), ty))
            };
            let columns = arrow.fields().iter().map(|it| column(it)).collect::<Result<Vec<_>>>()?;
            let schema = Schema::new(columns)?;
            quirks.check_query(connection, &sql, &schema).map(|()| schema)
        });
        described.await
    }
}

#[async_trait]
impl<const BACKTICKS: bool> Cursors for AdbcReader<BACKTICKS> {
    const HAS_CURSORS: bool = false;

    /// A backslash is an escape in some databases and not in others, so none stands in quotes. Nor
    /// is a quote doubled where names take backticks: Databricks may read `'it''s'` as `its`.
    fn literal(text: &str) -> String {
        let quote = if BACKTICKS { r#"', "'", '"# } else { "''" };
        let mut pieces = text.split('\\').map(|it| format!("'{}'", it.replace('\'', quote)));
        let joined = pieces.join(", chr(92), ");
        let is_split = text.contains('\\') || (BACKTICKS && text.contains('\''));
        if is_split { format!("concat({joined})") } else { joined }
    }

    fn as_text(expression: &str) -> String {
        format!("cast({expression} as {})", if BACKTICKS { "string" } else { "text" })
    }

    fn present(_: &ColumnType) -> Option<&'static str> {
        None
    }

    async fn open_transactions(&mut self) -> Result<Vec<String>> {
        Ok(tablecast_sql::assumed_transactions())
    }
}

impl<const BACKTICKS: bool> Stamps for AdbcReader<BACKTICKS> {}

impl<const BACKTICKS: bool> Logs for AdbcReader<BACKTICKS> {}

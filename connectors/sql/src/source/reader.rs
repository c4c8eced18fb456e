//! What a database supplies so that [`SqlSource`](super::SqlSource) can read it.

use std::time::{SystemTime, UNIX_EPOCH};

use arrow::array::RecordBatch;
use async_trait::async_trait;
use futures::stream::BoxStream;
use tablecast_core::{Column, ColumnType, Error, ReadRequest, Result, Schema, State};

use super::{DatabaseLog, LogSetup, SqlSource, constraints::DeclaredConstraints};
use crate::{Credentials, Identifier, Quoting, TableName};

/// One connection to a database, for reading.
///
/// A read lists the [catalog](SourceCatalog::catalog), [begins](ReadConnection::begin) a snapshot,
/// describes its tables and takes their [rows](ReadConnection::rows). It ends by dropping the
/// connection. The methods with a default are for what only some databases have.
pub trait Reader: SourceCatalog + Cursors + Stamps + Logs {}

impl<T: SourceCatalog + Cursors + Stamps + Logs> Reader for T {}

/// Connecting, and reading rows in a snapshot.
#[async_trait]
pub trait ReadConnection: Sized + Send + 'static {
    /// The URL schemes that pick this database.
    const SCHEMES: &'static [&'static str];

    /// How it quotes a name.
    const QUOTING: Quoting;

    /// Whether its driver is loaded at run time, so that it takes `driver` and `driver_options`.
    const LOADS_DRIVER: bool = false;

    /// SQL that gives `expression`, a value of `column`, in the form that [`ReadConnection::rows`]
    /// decodes.
    fn selected(expression: &str, column: &Column) -> String;

    /// Where the database is, with no secret, and with no I/O to it.
    async fn description(credentials: &Credentials) -> Result<String> {
        Ok(credentials.login().await?.description())
    }

    /// Connects and signs in.
    async fn connect(credentials: &Credentials) -> Result<Self>;

    /// Lets a policy hide rows from this connection, which is otherwise an error where it is known.
    async fn accept_hidden_rows(&mut self) -> Result<()> {
        Ok(())
    }

    /// Starts a read-only snapshot for `tables`. Gives a token if others can
    /// [`ReadConnection::join`] it.
    async fn begin(&mut self, tables: &[TableName]) -> Result<Option<String>>;

    /// Enters the snapshot that another connection began, and still holds.
    async fn join(&mut self, token: &str) -> Result<()> {
        let _ = token;
        Err(Error::bug("this database gave a token for a snapshot that it can't share"))
    }

    /// Runs a query whose columns are `schema`'s, each [selected](ReadConnection::selected), and gives
    /// batches of bounded size. If the stream fails or is dropped, so is the connection.
    fn rows<'a>(
        &'a mut self,
        sql: &'a str,
        schema: &'a Schema,
    ) -> BoxStream<'a, Result<RecordBatch>>;

    /// Up to `most` conditions that share out a table's rows, if it is worth reading in parallel.
    fn slices(&self, table: &TableName, most: usize) -> Vec<String> {
        let _ = (table, most);
        Vec::new()
    }
}

/// What tables there are, and their columns.
#[async_trait]
pub trait SourceCatalog: ReadConnection {
    /// Learns all the tables of the read, before any is described.
    async fn choose(&mut self, tables: &[TableName]) -> Result<()> {
        let _ = tables;
        Ok(())
    }

    /// A condition for a table's rows, if some are read as those of another chosen table.
    fn own_rows(&self, table: &TableName) -> Option<String> {
        let _ = table;
        None
    }

    /// The columns whose text the database may change as it converts it to Unicode.
    async fn convertible_texts(&mut self, from: &str, schema: &Schema) -> Result<Vec<String>> {
        let _ = (from, schema);
        Ok(Vec::new())
    }

    /// SQL for one of those, in a form that [`ReadConnection::rows`] refuses if it would be changed.
    fn exactly_converted(expression: &str) -> String {
        expression.to_owned()
    }

    /// Lists what can be read.
    async fn catalog(&mut self) -> Result<Catalog>;

    /// A table's columns and key, or `None` if it is gone.
    async fn describe(&mut self, table: &TableName) -> Result<Option<Schema>>;

    /// [`SourceCatalog::describe`] for each table in turn.
    async fn describe_all(&mut self, tables: &[TableName]) -> Result<Vec<Option<Schema>>> {
        let mut schemas = Vec::new();
        for table in tables {
            schemas.push(self.describe(table).await.map_err(|it| it.table(table.name.unquoted()))?);
        }
        Ok(schemas)
    }

    /// Each column's name and number, if one that is added gets a higher number than any before it.
    async fn column_numbers(&mut self, table: &TableName) -> Result<Vec<(String, i32)>> {
        let _ = table;
        Ok(Vec::new())
    }

    /// Whether a table has columns that this user isn't told of.
    async fn hides_columns(&mut self, table: &TableName) -> Result<bool> {
        let _ = table;
        Ok(false)
    }

    /// A table's indexes, foreign keys, defaults and so on, if this database can tell them.
    async fn constraints(&mut self, table: &TableName) -> Result<Option<DeclaredConstraints>> {
        let _ = table;
        Ok(None)
    }

    /// The columns of a query, without running it.
    async fn describe_query(&mut self, sql: &str) -> Result<Schema>;
}

/// What reading by a cursor needs.
#[async_trait]
pub trait Cursors: ReadConnection {
    /// Whether a `cursor` is allowed. Without one, only constants and text are asked for.
    const HAS_CURSORS: bool = true;

    /// What follows the text of a time, to say that it is in UTC.
    const UTC: &'static str = "+00:00";

    /// `text` as a constant that the database converts to the type of what it is compared with.
    fn literal(text: &str) -> String;

    /// SQL for the exact text of `expression`, which [`Cursors::literal`] turns back into it.
    fn as_text(expression: &str) -> String;

    /// SQL for the latest value of this type that a clock can have given so far, if it is a time.
    fn present(ty: &ColumnType) -> Option<&'static str>;

    /// Whether the database sorts the column as its type does. Numbers kept as text it doesn't.
    fn sorts(column: &Column) -> bool {
        let _ = column;
        true
    }

    /// SQL that sorts as the values of `column` do, given one of them or such SQL's own result.
    fn sort_key(expression: &str, column: &Column) -> String {
        let _ = column;
        expression.to_owned()
    }

    /// A condition that `expression`, which is `column`, sorts at or after the constant `floor`.
    fn at_least(expression: &str, floor: &str, column: &Column) -> String {
        let _ = column;
        format!("{expression} >= {floor}")
    }

    /// A condition that `expression`, a date or a timestamp, is on no calendar, if it can be so.
    fn is_zero_date(expression: &str) -> Option<String> {
        let _ = expression;
        None
    }

    /// Names every other transaction that is open now and may yet commit a row, whether or not it
    /// has written one. A name lasts as long as its transaction. Called outside a snapshot.
    async fn open_transactions(&mut self) -> Result<Vec<String>>;
}

/// Telling rows by when they were written. A database that can't keeps the defaults.
#[async_trait]
pub trait Stamps: ReadConnection {
    /// Called before [`ReadConnection::begin`] if [`Stamps::stamp`] may be called after it.
    async fn prepare_stamps(&mut self) -> Result<()> {
        Ok(())
    }

    /// A small record by which a later snapshot can tell the rows that meet `condition` in this
    /// one from any that are written afterwards. `None` if the database can't tell them apart.
    async fn stamp(&mut self, table: &TableName, condition: &str) -> Result<Option<State>> {
        let _ = (table, condition);
        Ok(None)
    }

    /// A condition for the rows written since `stamp`, or `None` if it is no longer good.
    fn written_since(&self, table: &TableName, stamp: &State) -> Result<Option<String>> {
        let _ = (table, stamp);
        Ok(None)
    }
}

/// Following the database's log. One that has none keeps the defaults.
#[async_trait]
pub trait Logs: ReadConnection {
    /// The log of a source, which is a [`SqlLog`](super::SqlLog).
    fn log(source: SqlSource<Self>) -> Option<Box<dyn DatabaseLog>> {
        let _ = source;
        None
    }

    /// Removes all that following the log has created for a consumer.
    async fn release(setup: &LogSetup, request: &ReadRequest) -> Result<()> {
        let _ = (setup, request);
        Ok(())
    }
}

/// Stands for [`Cursors::open_transactions`] where the user or a replica can't see them, and takes
/// each to last ten minutes. It gives one name for each recent minute, so that the newest lasts for
/// all of them.
pub fn assumed_transactions() -> Vec<String> {
    const MINUTES: u64 = 10;
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() / 60;
    (now.saturating_sub(MINUTES)..=now).map(|minute| format!("minute {minute}")).collect()
}

/// The tables of a database.
#[derive(Debug, Clone, Default)]
pub struct Catalog {
    /// The schema that a name with none stands in.
    pub current_schema: Option<Identifier>,
    /// Everything that can be read by name.
    pub tables: Vec<(TableName, Listing)>,
}

/// Whether a wildcard matches a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Listing {
    /// It does: a base or partitioned table.
    Listed,
    /// It is read only when named: a view, a partition, or the database's own.
    Unlisted,
}

impl Listing {
    /// The listing that a catalog gives as a flag.
    pub fn of(is_listed: bool) -> Self {
        if is_listed { Self::Listed } else { Self::Unlisted }
    }
}

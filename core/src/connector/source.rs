//! The trait for reading an outside system, and the request that it answers.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    path::PathBuf,
};

use async_trait::async_trait;
use serde::de::DeserializeOwned;

use super::{CursorRange, Log, Notices, State, TableRead};
use crate::{ColumnType, Constraints, Result, Schema};

/// Reads tables from an outside system. Only [`Source::read`] is required.
///
/// # Contract
///
/// - **Exact.** A value arrives unchanged, or its stream fails with an error that names the cell.
///   A lossy conversion needs an option, and is counted in [`ReadRequest::notices`].
/// - **Whole.** A stream that ends without an error has given every row. A dropped connection is
///   an error, never an early end.
/// - **One moment.** The tables of one read come from one snapshot, if the system has snapshots.
/// - **Repeatable.** Any read may be abandoned, and is then made again with the same state. So
///   reading changes nothing outside; acknowledge rows in [`Source::committed`].
/// - **One at a time.** A publisher never reads twice at once, even from two processes.
/// - **No retries.** Return a [transient](crate::Error::transient) error, and the run is retried.
/// - **No secret** is in any error, state, notice or fingerprint.
#[async_trait]
pub trait Source: Send + Sync + 'static {
    /// Starts reading what is new since the state in `request`.
    ///
    /// Return every table that the source has, always in the same order, and
    /// [`TableRead::nothing_new`] for those that haven't changed. The rows are pulled afterwards,
    /// as [`Part`](crate::Part) describes.
    async fn read(&self, request: ReadRequest) -> Result<Vec<TableRead>>;

    /// Says what [`Source::read`] would give, without reading rows. `None` means it can't tell.
    async fn offers(&self, request: ReadRequest) -> Result<Option<Vec<Offer>>> {
        let _ = request;
        Ok(None)
    }

    /// The indexes, foreign keys and defaults of those of its tables for which it knows them, by
    /// the names that a read gives. It is asked only if a destination
    /// [copies schemas](crate::Abilities::copying_schema).
    async fn constraints(&self, request: ReadRequest) -> Result<BTreeMap<String, Constraints>> {
        let _ = request;
        Ok(BTreeMap::new())
    }

    /// The names of its tables, if its address alone settles them. Several publishers of such
    /// sources can share a collection without listing their `tables`.
    fn table_names(&self) -> Option<Vec<String>> {
        None
    }

    /// What a table's saved state is only good for: the address, query, cursor and so on, in
    /// words that a person can read. If it changes, the run stops until a `reset`.
    async fn fingerprint(&self, table: &str) -> Result<String> {
        let _ = table;
        Ok(String::new())
    }

    /// Something cheap to get that changes whenever a read would, such as a hash of the files'
    /// names, sizes and ETags. `watch` polls it, and runs the publisher once it has changed and
    /// then held still. `None` means that the source can't be watched.
    async fn signature(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// Starts a first read for a person to look at, with what was guessed about each table.
    async fn peek(&self, request: ReadRequest) -> Result<Vec<Peek>> {
        Ok(self.read(request).await?.into_iter().map(Peek::new).collect())
    }

    /// Says that a table's rows up to `state` are durable, so a queue may let go of them.
    /// A crash can skip this call, and the next read then starts from `state` all the same.
    async fn committed(&self, table: &str, state: &State) -> Result<()> {
        let _ = (table, state);
        Ok(())
    }

    /// Whether it honours [`ReadRequest::range`]. No other source is given one.
    fn reads_ranges(&self) -> bool {
        false
    }

    /// Its log, if a publisher is to follow that. [`Source::read`] then only serves to look at the
    /// source and to verify its tables.
    fn log(&self) -> Option<&dyn Log> {
        None
    }

    /// Removes whatever the source keeps for the [consumer](ReadRequest::consumer) in `request`,
    /// which has read its log, and is being reset or no longer does. Finding nothing is no error.
    async fn release(&self, request: ReadRequest) -> Result<()> {
        let _ = request;
        Ok(())
    }
}

/// A table's read, with the options that would pin what the source guessed about it.
#[non_exhaustive]
pub struct Peek {
    /// The read, of which only the first rows are pulled.
    pub read: TableRead,
    /// Each guess, as the name and value of the source's option that settles it.
    pub options: serde_json::Map<String, serde_json::Value>,
}

impl Peek {
    /// A read in which nothing was guessed.
    pub fn new(read: TableRead) -> Self {
        Self { read, options: serde_json::Map::new() }
    }

    /// Adds a guess.
    #[must_use]
    pub fn with_option(mut self, name: &str, value: impl Into<serde_json::Value>) -> Self {
        self.options.insert(name.to_owned(), value.into());
        self
    }
}

/// A table that a source offers.
#[derive(Debug, Clone)]
pub struct Offer {
    name: String,
    schema: Option<Schema>,
    reads: String,
}

impl Offer {
    /// `reads` completes "would read …", as in "3 new files" or "rows with `id` above 17".
    pub fn new(name: impl Into<String>, reads: impl Into<String>) -> Self {
        Self { name: name.into(), schema: None, reads: reads.into() }
    }

    /// Gives its columns and key, where they are known without reading rows.
    #[must_use]
    pub fn with_schema(self, schema: Schema) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// The source's name for it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its columns and key, if known.
    pub fn schema(&self) -> Option<&Schema> {
        self.schema.as_ref()
    }

    /// What a read would take.
    pub fn reads(&self) -> &str {
        &self.reads
    }
}

/// What a publisher asks of its source. The default is a first read.
#[derive(Debug, Clone, Default)]
pub struct ReadRequest {
    tables: BTreeMap<String, TableRequest>,
    any_table: TableRequest,
    parameters: BTreeMap<String, String>,
    quarantine: bool,
    notices: Notices,
    position: Option<State>,
    consumer: String,
    scratch: Option<PathBuf>,
    left_out: BTreeSet<String>,
    stored: BTreeSet<String>,
    range: Option<CursorRange>,
}

impl ReadRequest {
    /// What is known of the table that the source calls `name`.
    pub fn table(&self, name: &str) -> &TableRequest {
        self.tables.get(name).unwrap_or(&self.any_table)
    }

    /// Whether the run has no use for a table, which has failed or is outside its
    /// [range](ReadRequest::range). Give [`TableRead::nothing_new`] for it, and don't fail for its sake.
    pub fn leaves_out(&self, name: &str) -> bool {
        let named = self.range.as_ref().map_or(&[][..], CursorRange::tables);
        self.left_out.contains(name) || !named.is_empty() && named.iter().all(|it| it != name)
    }

    /// Whether the store has a table that took this name from the source.
    pub fn is_stored(&self, name: &str) -> bool {
        self.stored.contains(name)
    }

    /// The rows to read again, in place of the new ones. Each table's state stays as it is.
    pub fn range(&self) -> Option<&CursorRange> {
        self.range.as_ref()
    }

    /// The value of a query's named parameter, as text.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    /// Whether a row that can't be read should become a [`Piece::Rejected`](crate::Piece), not an
    /// error.
    pub fn quarantines(&self) -> bool {
        self.quarantine
    }

    /// Where guesses and counted losses go.
    pub fn notices(&self) -> &Notices {
        &self.notices
    }

    /// Where the last committed read of the source's [`Log`] ended. `None` means at its start.
    pub fn position<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.position.as_ref().map(State::get).transpose()
    }

    /// A lasting name for this publisher in this store, by which a [`Log`] can keep its place at
    /// the source. It has up to 48 lower-case letters, digits and underscores. A copy of the store
    /// in another place has another.
    pub fn consumer(&self) -> &str {
        &self.consumer
    }

    /// A folder for large temporary files.
    pub fn scratch(&self) -> PathBuf {
        self.scratch.clone().unwrap_or_else(env::temp_dir)
    }

    /// Sets the tables that it [leaves out](ReadRequest::leaves_out).
    #[must_use]
    pub fn with_left_out(self, tables: impl IntoIterator<Item = String>) -> Self {
        Self { left_out: tables.into_iter().collect(), ..self }
    }

    /// Sets the tables that are [stored](ReadRequest::is_stored).
    #[must_use]
    pub fn with_stored(self, tables: impl IntoIterator<Item = String>) -> Self {
        Self { stored: tables.into_iter().collect(), ..self }
    }

    /// Sets [`ReadRequest::range`].
    #[must_use]
    pub fn with_range(self, range: impl Into<Option<CursorRange>>) -> Self {
        Self { range: range.into(), ..self }
    }

    /// Sets [`ReadRequest::position`].
    #[must_use]
    pub fn with_position(self, position: impl Into<Option<State>>) -> Self {
        Self { position: position.into(), ..self }
    }

    /// Sets [`ReadRequest::consumer`].
    #[must_use]
    pub fn with_consumer(self, consumer: impl Into<String>) -> Self {
        Self { consumer: consumer.into(), ..self }
    }

    /// Sets [`ReadRequest::scratch`].
    #[must_use]
    pub fn with_scratch(self, scratch: impl Into<PathBuf>) -> Self {
        Self { scratch: Some(scratch.into()), ..self }
    }

    /// Sets what is known of one table.
    #[must_use]
    pub fn with_table(mut self, name: impl Into<String>, table: TableRequest) -> Self {
        self.tables.insert(name.into(), table);
        self
    }

    /// Sets what is known of any table that [`ReadRequest::with_table`] didn't name.
    #[must_use]
    pub fn with_any_table(self, any_table: TableRequest) -> Self {
        Self { any_table, ..self }
    }

    /// Sets the named parameters.
    #[must_use]
    pub fn with_parameters(self, parameters: BTreeMap<String, String>) -> Self {
        Self { parameters, ..self }
    }

    /// Sets [`ReadRequest::quarantines`].
    #[must_use]
    pub fn with_quarantine(self, quarantine: bool) -> Self {
        Self { quarantine, ..self }
    }

    /// Sets where notices go.
    #[must_use]
    pub fn with_notices(self, notices: Notices) -> Self {
        Self { notices, ..self }
    }
}

/// What is known of one table before it is read.
#[derive(Debug, Clone, Default)]
pub struct TableRequest {
    state: Option<State>,
    discarded_state: Option<State>,
    appends: bool,
    previous: Option<Schema>,
    declared: Option<Schema>,
    column_types: BTreeMap<String, ColumnType>,
    key: Option<Vec<String>>,
}

impl TableRequest {
    /// The state of the last read that committed. `None` means to read from the start.
    pub fn state<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.state.as_ref().map(State::get).transpose()
    }

    /// The state that a read from the start leaves behind. Its rows replace all the table's, so a
    /// source should say what it gave before and no longer has.
    pub fn discarded_state<T: DeserializeOwned>(&self) -> Option<T> {
        self.discarded_state.as_ref()?.get().ok()
    }

    /// Whether a row that is given again would be stored twice, though the source has a key.
    pub fn appends(&self) -> bool {
        self.appends
    }

    /// The columns of its newest version. A source that infers types keeps these where they fit.
    pub fn previous(&self) -> Option<&Schema> {
        self.previous.as_ref()
    }

    /// The columns that the user declared. A source that infers types uses these instead; any
    /// other may ignore them, as its rows are converted afterwards.
    pub fn declared(&self) -> Option<&Schema> {
        self.declared.as_ref()
    }

    /// The types that the user gave for just some columns. They are to be taken as those that are
    /// [declared](TableRequest::declared) are.
    pub fn column_types(&self) -> &BTreeMap<String, ColumnType> {
        &self.column_types
    }

    /// The key that the user declared, which overrides the source's own. It may be empty.
    pub fn key(&self) -> Option<&[String]> {
        self.key.as_deref()
    }

    /// Sets [`TableRequest::state`].
    #[must_use]
    pub fn with_state(self, state: impl Into<Option<State>>) -> Self {
        Self { state: state.into(), ..self }
    }

    /// Sets [`TableRequest::discarded_state`].
    #[must_use]
    pub fn with_discarded_state(self, state: impl Into<Option<State>>) -> Self {
        Self { discarded_state: state.into(), ..self }
    }

    /// Sets [`TableRequest::appends`].
    #[must_use]
    pub fn with_appends(self, appends: bool) -> Self {
        Self { appends, ..self }
    }

    /// Sets [`TableRequest::previous`].
    #[must_use]
    pub fn with_previous(self, previous: impl Into<Option<Schema>>) -> Self {
        Self { previous: previous.into(), ..self }
    }

    /// Sets [`TableRequest::declared`].
    #[must_use]
    pub fn with_declared(self, declared: impl Into<Option<Schema>>) -> Self {
        Self { declared: declared.into(), ..self }
    }

    /// Sets [`TableRequest::column_types`].
    #[must_use]
    pub fn with_column_types(self, column_types: BTreeMap<String, ColumnType>) -> Self {
        Self { column_types, ..self }
    }

    /// Sets [`TableRequest::key`].
    #[must_use]
    pub fn with_key(self, key: impl Into<Option<Vec<String>>>) -> Self {
        Self { key: key.into(), ..self }
    }
}

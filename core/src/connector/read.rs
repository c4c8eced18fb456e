//! What a source gives back: a table's schema, its rows in parts, and the state to resume from.

use arrow::array::{Array, RecordBatch, StringArray};
use futures::{
    Stream, StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::Batches;
use crate::{Error, Result, Schema};

/// How the rows of a read relate to the table. The table's default kind follows from it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Extent {
    /// All of it. The default kind is `snapshot`.
    Whole,
    /// Rows to add. The default kind is `append`, or `merge` if there is a key. An incremental
    /// source says this on its first read too.
    Additions,
    /// Rows to upsert, and deletes. The default kind is `merge`.
    Changes,
    /// The upserts and deletes that turn the rows given so far into the whole table as it is now.
    /// The default kind is `snapshot`, as if it had been read whole. It needs no key.
    Edits,
}

impl Extent {
    /// Whether a read may have deletes, and a key may come twice in an order that matters.
    pub fn has_deletes(self) -> bool {
        matches!(self, Self::Changes | Self::Edits)
    }
}

/// A source's place in one table: any serde value, with no secret in it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct State(String);

impl State {
    /// Captures a value.
    pub fn new(value: &impl Serialize) -> Result<Self> {
        Ok(Self(serde_json::to_string(value)?))
    }

    /// Reads it back.
    pub fn get<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.0).map_err(|error| {
            Error::config(format!("the saved state is not of this source: {error}"))
                .hint("read from the start with `run --full`")
        })
    }
}

/// A row that could not be read, for the quarantine.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rejected {
    /// What was wrong, with the file and line.
    pub error: Error,
    /// The row as it was written.
    pub raw: String,
}

impl Rejected {
    /// A row, and the error that it would have caused.
    pub fn new(error: Error, raw: impl Into<String>) -> Self {
        Self { error, raw: raw.into() }
    }
}

/// Where each row of one batch was written, so that a row that fails a check can be found.
#[derive(Debug, Clone)]
pub struct Provenance {
    file: String,
    lines: Vec<u64>,
    raw: Option<StringArray>,
}

impl Provenance {
    /// The rows' file, and the line on which each begins. A format without lines gives each row's
    /// number in the file. Both count from 1.
    pub fn new(file: impl Into<String>, lines: Vec<u64>) -> Self {
        Self { file: file.into(), lines, raw: None }
    }

    /// Gives each row as it was written.
    #[must_use]
    pub fn with_raw(self, raw: StringArray) -> Self {
        Self { raw: Some(raw), ..self }
    }

    /// The file.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line of the batch's row at this index.
    pub fn line(&self, row: usize) -> Option<u64> {
        self.lines.get(row).copied()
    }

    /// The text of the batch's row at this index, if the format has one.
    pub fn raw(&self, row: usize) -> Option<&str> {
        self.raw.as_ref().filter(|raw| row < raw.len()).map(|raw| raw.value(row))
    }
}

/// One item of a [`Part`].
#[derive(Debug)]
#[non_exhaustive]
pub enum Piece {
    /// Rows, with the schema's columns in order.
    Rows(RecordBatch),
    /// Keys to delete, with the key's columns in the key's order, in a read that
    /// [has deletes](Extent::has_deletes). With no key these are whole rows, and each removes one
    /// that is equal to it, which must be there.
    Deletes(RecordBatch),
    /// The state to save, for a source that learns it by reading. The last one counts.
    State(State),
    /// A row that could not be read. Only if the request
    /// [quarantines](crate::ReadRequest::quarantines).
    Rejected(Rejected),
    /// Where the rows of the next piece were written. It is optional, and only of use if the
    /// request [quarantines](crate::ReadRequest::quarantines).
    Provenance(Provenance),
}

/// A run of a table's rows. The table's order is its parts' order.
///
/// Several parts, of one table or of several, may be pulled at once. They are started in order,
/// and each that is started is pulled to its end or dropped, whatever the others do. So a part may
/// wait for a connection that another holds, and should take none until it is first polled.
pub struct Part {
    pub(crate) origin: Option<String>,
    pub(crate) pieces: BoxStream<'static, Result<Piece>>,
}

impl Part {
    /// A part of any pieces.
    pub fn new(pieces: impl Stream<Item = Result<Piece>> + Send + 'static) -> Self {
        Self { origin: None, pieces: pieces.boxed() }
    }

    /// A part of rows alone.
    pub fn rows(batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static) -> Self {
        Self::new(batches.map_ok(Piece::Rows))
    }

    /// Names where the rows came from, such as a file. In an `append` table they replace the rows
    /// that earlier reads gave under the same origin.
    #[must_use]
    pub fn with_origin(self, origin: impl Into<String>) -> Self {
        Self { origin: Some(origin.into()), ..self }
    }

    /// Where the rows came from, if that was said.
    pub fn origin(&self) -> Option<&str> {
        self.origin.as_deref()
    }

    /// The pieces.
    pub fn into_pieces(self) -> BoxStream<'static, Result<Piece>> {
        self.pieces
    }
}

/// One table of a read.
pub struct TableRead {
    pub(crate) name: String,
    pub(crate) schema: Option<Schema>,
    pub(crate) extent: Extent,
    pub(crate) parts: Vec<Part>,
    pub(crate) all_keys: Option<Batches>,
    pub(crate) state: Option<State>,
}

impl TableRead {
    /// The whole of a table, with no rows yet.
    pub fn new(name: impl Into<String>, schema: Schema) -> Self {
        Self { schema: Some(schema), ..Self::nothing_new(name) }
    }

    /// The whole of a table that is one batch.
    pub fn from_batch(name: impl Into<String>, batch: RecordBatch) -> Result<Self> {
        let schema = Schema::from_arrow(batch.schema_ref())?;
        Ok(Self::new(name, schema).with_rows(stream::iter([Ok(batch)])))
    }

    /// A table that hasn't changed. It gets no version, and triggers nothing.
    pub fn nothing_new(name: impl Into<String>) -> Self {
        let (name, extent) = (name.into(), Extent::Whole);
        Self { name, schema: None, extent, parts: Vec::new(), all_keys: None, state: None }
    }

    /// Says that the rows are less than the whole table. No rows then means nothing new.
    #[must_use]
    pub fn with_extent(self, extent: Extent) -> Self {
        Self { extent, ..self }
    }

    /// Adds a part of rows alone.
    #[must_use]
    pub fn with_rows(
        self,
        batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
    ) -> Self {
        self.with_part(Part::rows(batches))
    }

    /// Adds a part.
    #[must_use]
    pub fn with_part(mut self, part: Part) -> Self {
        self.parts.push(part);
        self
    }

    /// Gives every key that the source has now, with the key's columns in the key's order. A
    /// `merge` table then deletes the rest. It is pulled after the parts.
    #[must_use]
    pub fn with_all_keys(
        self,
        keys: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
    ) -> Self {
        Self { all_keys: Some(keys.boxed()), ..self }
    }

    /// Gives the state to save with these rows. Without one, the earlier state stays.
    #[must_use]
    pub fn with_state(self, state: State) -> Self {
        Self { state: Some(state), ..self }
    }

    /// Wraps each part's stream, to watch or change what passes.
    #[must_use]
    pub fn map_pieces<S>(
        mut self,
        mut wrap: impl FnMut(BoxStream<'static, Result<Piece>>) -> S,
    ) -> Self
    where
        S: Stream<Item = Result<Piece>> + Send + 'static,
    {
        let wrapped = |Part { origin, pieces }| Part { origin, pieces: wrap(pieces).boxed() };
        self.parts = self.parts.into_iter().map(wrapped).collect();
        self
    }

    /// The source's name for the table.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its columns and key, or `None` for nothing new.
    pub fn schema(&self) -> Option<&Schema> {
        self.schema.as_ref()
    }

    /// How the rows relate to the table.
    pub fn extent(&self) -> Extent {
        self.extent
    }

    /// The state that was given up front. A [`Piece::State`] overrides it.
    pub fn state(&self) -> Option<&State> {
        self.state.as_ref()
    }

    /// Where each part's rows came from, in the parts' order.
    pub fn origins(&self) -> impl Iterator<Item = Option<&str>> {
        self.parts.iter().map(Part::origin)
    }

    /// The parts, and the stream of all keys if there is one.
    pub fn into_parts(self) -> (Vec<Part>, Option<Batches>) {
        (self.parts, self.all_keys)
    }
}

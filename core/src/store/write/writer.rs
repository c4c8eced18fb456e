//! Turns one read into the next version of one table.

use futures::future::BoxFuture;
use tracing::{Instrument, debug_span};

use super::{
    Draft, in_memory,
    keyed::{self, Rules},
    keyless, keyless_edits,
    open_table::{self, Edit, OpenTable},
    parts::PartReader,
    shape::{self, Shape},
};
use crate::{
    Error, Extent, Name, Notices, Result, Schema, State, TableRead,
    store::{
        catalog::Version,
        files::{RowSet, WriteSpec, WrittenFile},
        progress::Start,
        read::View,
        table::{Fit, Kind, TableOptions},
    },
};

/// What came of writing one read.
pub struct Staged {
    /// The new version, or `None` if nothing is new.
    pub draft: Option<Draft>,
    /// The state that the source gave.
    pub state: Option<State>,
    /// How many rows it gave.
    pub rows: u64,
}

/// Writes what a run changes in a table, as files that no version lists yet.
pub struct TableWriter {
    view: View,
    /// `None` for rows that are only set aside.
    table: Option<Name>,
    options: TableOptions,
    start: Start,
    notices: Notices,
}

impl TableWriter {
    /// A writer of the version that follows the view's.
    pub fn new(view: &View, table: &Name, options: TableOptions, start: Start) -> Self {
        let (view, table) = (view.clone(), Some(table.clone()));
        Self { view, table, options, start, notices: Notices::default() }
    }

    /// A writer of rows that no version will list, so that they can be scanned many times.
    /// [`Draft::discard`] removes them, and after a crash `gc` does.
    pub fn scratch(view: &View) -> Self {
        let options = TableOptions::new().kind(Kind::Append).key(Vec::<String>::new());
        let (view, notices) = (view.clone(), Notices::default());
        Self { view, table: None, options, start: Start::Reset, notices }
    }

    /// As [`TableWriter::scratch`], for the rows that are left of a read with a key and deletes.
    pub fn scratch_merge(view: &View) -> Self {
        Self { options: TableOptions::new().kind(Kind::Merge), ..Self::scratch(view) }
    }

    /// Has it say there what it finds.
    #[must_use]
    pub fn with_notices(self, notices: &Notices) -> Self {
        Self { notices: notices.clone(), ..self }
    }

    /// The kind and the key that a read of this schema and extent gives the table.
    pub fn kind_and_key<'a>(
        &'a self,
        schema: &'a Schema,
        extent: Extent,
    ) -> Result<(Kind, &'a [String])> {
        shape::kind_and_key(&self.options, schema, extent)
    }

    /// The columns and key that such a read leaves the table with.
    pub fn columns(&self, schema: &Schema, extent: Extent) -> Result<Schema> {
        let Self { view, options, start, notices, .. } = self;
        let head = view.head(&self.table()?);
        Ok(Shape::settle(head, options, (schema, extent), *start, notices)?.schema)
    }

    /// Pulls a read to its end.
    pub fn write(&self, read: TableRead) -> BoxFuture<'_, Result<Staged>> {
        let place = self.place(&read);
        let write = async move {
            let TableRead { schema, extent, parts, all_keys, state, .. } = read;
            let Some(schema) = schema else {
                return Ok(Staged { draft: None, state, rows: 0 });
            };
            let table = self.open(&schema, extent).await?;
            let reader = PartReader::new(Fit::new(schema.clone(), table.layout.schema.clone()));
            let edit = if table.is_keyed() {
                let rules = Rules::new(&table, &self.options, (&schema, extent))?;
                keyed::write(&table, &reader, (parts, all_keys), rules)
                    .instrument(debug_span!("compare"))
                    .await?
            } else if extent == Extent::Edits {
                keyless_edits::write(&table, &reader, parts).await?
            } else {
                let edit = keyless::write(&table, &reader, parts).await?;
                keyless::make_room(&table, edit, &self.options).await?
            };
            let (draft, totals) = (
                table.draft(edit).instrument(debug_span!("write_deletes")).await?,
                reader.finish(),
            );
            let state = totals.state.map(|(_, state)| state).or(state);
            Ok::<_, Error>(Staged { draft, state, rows: totals.rows })
        };
        Box::pin(async { write.await.map_err(|error| error.table(place)) })
    }

    /// Puts a read's rows in the place of some stored ones, in a table with no key.
    pub async fn replace(&self, stored: &RowSet, read: TableRead) -> Result<Option<Draft>> {
        let schema = read.schema.ok_or_else(|| Error::bug("a read has no columns"))?;
        let table = self.open(&schema, Extent::Edits).await?;
        let reader = PartReader::new(Fit::new(schema, table.layout.schema.clone()));
        let edit = keyless::write(&table, &reader, read.parts).await?;
        table.draft(Edit { removed: stored.ids(), ..edit }).await
    }

    /// As [`write`](Self::write) for a table with no key, and a read that has only its columns.
    /// `write` has other machines write the rows, and gives their files in order.
    pub async fn write_remotely<F: Future<Output = Result<Vec<WrittenFile>>>>(
        &self,
        read: TableRead,
        write: impl FnOnce(WriteSpec) -> F,
    ) -> Result<Staged> {
        let place = self.place(&read);
        let TableRead { schema, extent, state, .. } = read;
        let write = async {
            let given = schema.ok_or_else(|| Error::bug("a read has no columns"))?;
            let table = self.open(&given, extent).await?;
            if table.is_keyed() {
                return Err(Error::bug("the rows of a keyed table must be compared here"));
            }
            let files = write(WriteSpec::new(&table.folder, &table.layout, given)?).await?;
            let rows = files.iter().map(WrittenFile::rows).sum();
            let added = open_table::number(files, table.listing.next_row_id);
            let edit = Edit { added, ..Edit::default() };
            let edit = keyless::make_room(&table, edit, &self.options).await?;
            Ok(Staged { draft: table.draft(edit).await?, state, rows })
        };
        Box::pin(write).await.map_err(|error| error.table(place))
    }

    /// Writes what a run would that gave the table the very rows and columns that it has. `None` if
    /// that can't be told without them.
    pub async fn repeat(&self) -> Result<Option<Staged>> {
        let Some(head) = self.view.head(&self.table()?) else { return Ok(None) };
        let table = self.open(head.schema(), Extent::Whole).await?;
        let edit = match table.kind {
            Kind::Snapshot if table.is_keyed() => Edit::default(),
            _ if table.may_repeat() && table.stored().is_sound().await? => table.repeat(),
            _ => return Ok(None),
        };
        Ok(Some(Staged { draft: table.draft(edit).await?, state: None, rows: 0 }))
    }

    /// Pulls a read to its end, and returns a version that is its very batches, in place of all
    /// the table's rows. Only a view that is [advanced](View::advance) to it can see it.
    pub async fn keep_in_memory(
        &self,
        producer: &Name,
        read: TableRead,
    ) -> Result<Option<Version>> {
        let Some(schema) = read.schema else { return Ok(None) };
        let table = self.table()?;
        let (head, unheard) = (self.view.head(&table), Notices::default());
        let shape =
            Shape::settle(head, &self.options, (&schema, read.extent), self.start, &unheard)?;
        let reader = PartReader::new(Fit::new(schema, shape.schema.clone()));
        in_memory::version(&self.view, (producer, &table), shape, reader, read.parts)
            .await
            .map(Some)
    }

    async fn open(&self, schema: &Schema, extent: Extent) -> Result<OpenTable> {
        let extent = if self.table.is_some() { extent } else { Extent::Whole };
        let Self { view, options, start, notices, .. } = self;
        let table = self.table()?;
        let shape = Shape::settle(view.head(&table), options, (schema, extent), *start, notices)?;
        OpenTable::new(view, table, shape, options).await
    }

    fn table(&self) -> Result<Name> {
        self.table.clone().map_or_else(|| Name::new("_scratch", "_scratch"), Ok)
    }

    /// The table that an error names.
    fn place(&self, read: &TableRead) -> String {
        let known = self.table.as_ref().filter(|table| !table.is_internal());
        known.map_or_else(|| read.name.clone(), Name::to_string)
    }
}

//! What a destination is handed: a subscriber's tables, each whole or as what changed.

use std::{
    fmt,
    str::FromStr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use arrow::array::RecordBatch;
use chrono::{DateTime, Utc};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Batches, Mode, NameStyle, Notices};
use crate::{Constraints, Error, Name, Result, Schema};

/// Names one version of one table among all stores. Its text is a UUID.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct VersionId(Uuid);

impl VersionId {
    /// A new id.
    pub fn random() -> Self {
        Self(Uuid::new_v4())
    }
}

impl fmt::Display for VersionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for VersionId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse().map(Self).map_err(|_| Error::data(format!("`{text}` is not a version id")))
    }
}

/// A known number of rows, which can be read as often as needed, in the same order each time.
#[derive(Clone)]
pub struct Rows {
    count: u64,
    open: Arc<dyn Fn() -> Batches + Send + Sync>,
}

impl Rows {
    /// `count` rows, which each call of `open` streams.
    pub fn new(count: u64, open: impl Fn() -> Batches + Send + Sync + 'static) -> Self {
        Self { count, open: Arc::new(open) }
    }

    /// Rows that are in memory.
    pub fn from_batches(batches: impl IntoIterator<Item = RecordBatch>) -> Self {
        let batches: Vec<_> = batches.into_iter().collect();
        let count = batches.iter().map(|batch| batch.num_rows() as u64).sum();
        Self::new(count, move || stream::iter(batches.clone()).map(Ok).boxed())
    }

    /// How many there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Streams them, as batches of [`Schema::arrow`].
    pub fn stream(&self) -> Batches {
        (self.open)()
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Rows({})", self.count)
    }
}

/// What a destination is to write of one table.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Content {
    /// [`TableDelivery::rows`], the whole table. This is all that `replace` gets, and all that
    /// any mode but `append` gets unless the destination [takes changes](crate::Abilities).
    Whole,
    /// Rows to add after those that the target has. This is all that `append` gets. A `mirror`
    /// that takes changes gets it too, when a table with no key has only gained rows. If the table
    /// has just the rows that it had, there are none.
    Added(Rows),
    /// The net changes of a keyed table since [`TableDelivery::held`]. No key is in two of them.
    Changes {
        /// Rows whose keys are new.
        inserted: Rows,
        /// The new values of rows whose keys were there.
        updated: Rows,
        /// The old values of rows whose keys are gone.
        deleted: Rows,
    },
}

/// One table of a [`Delivery`].
#[derive(Debug, Clone)]
pub struct TableDelivery {
    table: Name,
    name: String,
    schema: Schema,
    rows: Rows,
    content: Content,
    version: VersionId,
    number: u64,
    time: DateTime<Utc>,
    held: Option<VersionId>,
    constraints: Option<Arc<Constraints>>,
}

impl TableDelivery {
    /// The whole of a table, as a first version made now.
    pub fn new(table: Name, schema: Schema, rows: Rows) -> Self {
        Self {
            name: table.bare().to_owned(),
            table,
            schema,
            rows,
            content: Content::Whole,
            version: VersionId::random(),
            number: 1,
            time: Utc::now(),
            held: None,
            constraints: None,
        }
    }

    /// The table in the store. A destination records a version under this and its target, so two
    /// tables can append to one target, and a subscriber can be renamed.
    pub fn table(&self) -> &Name {
        &self.table
    }

    /// The name that its target takes, unless the destination's own options rename it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its columns and key.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The whole table at this version, whatever the [content](TableDelivery::content) is.
    pub fn rows(&self) -> &Rows {
        &self.rows
    }

    /// What to write.
    pub fn content(&self) -> &Content {
        &self.content
    }

    /// The version that the target has once this is written.
    pub fn version(&self) -> VersionId {
        self.version
    }

    /// That version's number, for people. Numbers repeat once a store is deleted or restored.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// When that version was made. It is later than the time of every earlier version.
    pub fn time(&self) -> DateTime<Utc> {
        self.time
    }

    /// The version that the target has now, as far as is known. An exactly-once destination whose
    /// record says otherwise writes nothing and returns a [transient](Error::transient) error.
    pub fn held(&self) -> Option<VersionId> {
        self.held
    }

    /// What it has in its source besides columns, for a destination that
    /// [copies schemas](crate::Abilities::copying_schema). A file or a transformer's table has none.
    pub fn constraints(&self) -> Option<&Constraints> {
        self.constraints.as_deref()
    }

    /// Sets [`TableDelivery::constraints`].
    #[must_use]
    pub fn with_constraints(self, constraints: impl Into<Option<Constraints>>) -> Self {
        Self { constraints: constraints.into().map(Arc::new), ..self }
    }

    /// The same, with each of its sets of rows wrapped or changed.
    #[must_use]
    #[doc(hidden)]
    pub fn map_rows(self, map: impl Fn(Rows) -> Rows) -> Self {
        let content = match self.content {
            Content::Whole => Content::Whole,
            Content::Added(rows) => Content::Added(map(rows)),
            Content::Changes { inserted, updated, deleted } => Content::Changes {
                inserted: map(inserted),
                updated: map(updated),
                deleted: map(deleted),
            },
        };
        Self { rows: map(self.rows), content, ..self }
    }

    /// The same, with its columns' names in a style. It fails if two would collide.
    #[doc(hidden)]
    pub fn with_columns_in(self, style: NameStyle) -> Result<Self> {
        if style == NameStyle::Keep {
            return Ok(self);
        }
        let schema = style.schema(&self.schema).map_err(|error| error.table(&self.table))?;
        let arrow = schema.arrow();
        let constraints =
            self.constraints().map(|it| it.clone().map_names(|name| style.spell(name)));
        Ok(Self { schema, ..self }.with_constraints(constraints).map_rows(|rows| {
            let arrow = arrow.clone();
            Rows::new(rows.count(), move || {
                let arrow = arrow.clone();
                let renamed = move |batch: Result<RecordBatch>| {
                    Ok(RecordBatch::try_new(arrow.clone(), batch?.columns().to_vec())?)
                };
                rows.stream().map(renamed).boxed()
            })
        }))
    }

    /// Sets [`TableDelivery::name`].
    #[must_use]
    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Sets [`TableDelivery::content`].
    #[must_use]
    pub fn with_content(self, content: Content) -> Self {
        Self { content, ..self }
    }

    /// Sets the version's id, number and time.
    #[must_use]
    pub fn with_version(self, version: VersionId, number: u64, time: DateTime<Utc>) -> Self {
        Self { version, number, time, ..self }
    }

    /// Sets [`TableDelivery::held`].
    #[must_use]
    pub fn with_held(self, held: impl Into<Option<VersionId>>) -> Self {
        Self { held: held.into(), ..self }
    }
}

/// All that one run of a subscriber has for its destination.
#[derive(Debug, Clone)]
pub struct Delivery {
    mode: Mode,
    tables: Vec<TableDelivery>,
    adopt: bool,
    notices: Notices,
    skipped: Arc<AtomicU64>,
}

impl Delivery {
    /// A delivery of these tables.
    pub fn new(mode: Mode, tables: impl IntoIterator<Item = TableDelivery>) -> Self {
        Self {
            mode,
            tables: tables.into_iter().collect(),
            adopt: false,
            notices: Notices::default(),
            skipped: Arc::default(),
        }
    }

    /// What to do to the targets. It is one that the destination declared.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// The tables that have something new.
    pub fn tables(&self) -> &[TableDelivery] {
        &self.tables
    }

    /// Whether a `mirror` may take over a target with rows that it didn't write.
    pub fn adopts(&self) -> bool {
        self.adopt
    }

    /// Where notices and counted losses go.
    pub fn notices(&self) -> &Notices {
        &self.notices
    }

    /// Counts rows that a target passed over by a rule of its own, such as a trigger. The run
    /// doesn't count them as written.
    pub fn count_skipped(&self, rows: u64) {
        self.skipped.fetch_add(rows, Ordering::Relaxed);
    }

    /// How many rows have been [counted](Delivery::count_skipped) so, by it or by a clone of it.
    pub fn skipped(&self) -> u64 {
        self.skipped.load(Ordering::Relaxed)
    }

    /// The same delivery, with each of its tables changed.
    #[doc(hidden)]
    pub fn try_map(self, map: impl FnMut(TableDelivery) -> Result<TableDelivery>) -> Result<Self> {
        Ok(Self { tables: self.tables.into_iter().map(map).collect::<Result<_>>()?, ..self })
    }

    /// Sets [`Delivery::adopts`].
    #[must_use]
    pub fn with_adopt(self, adopt: bool) -> Self {
        Self { adopt, ..self }
    }

    /// Sets where notices go.
    #[must_use]
    pub fn with_notices(self, notices: Notices) -> Self {
        Self { notices, ..self }
    }
}

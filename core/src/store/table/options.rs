//! What a user can say about a table.

use std::{collections::BTreeMap, fmt, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ColumnType, Schema};

/// What the rows of a run do to a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// They replace it. With a key, only what differs is written.
    Snapshot,
    /// They are added.
    Append,
    /// They are upserted by key, and deletes are applied.
    Merge,
    /// They are added, and only the latest `capacity` rows stay.
    Ring,
    /// They replace it, and last for one cycle.
    Blink,
}

impl Kind {
    /// What a table of this kind keeps unless it says otherwise. `None` is every version.
    #[doc(hidden)]
    pub fn keep(self) -> Option<Keep> {
        matches!(self, Self::Ring | Self::Blink).then_some(Keep::Versions(16))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What happens when a run's columns differ from the table's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnSchemaChange {
    /// Columns are added and widened. A `snapshot` may change freely.
    Evolve,
    /// The run fails.
    Fail,
}

/// Which of a table's versions `gc` leaves. The newest always stays.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Keep {
    /// This many.
    Versions(u64),
    /// Those that were the newest at some moment within this time.
    Age(Duration),
}

/// What is declared about a table. Whatever is left out follows from its rows and its source.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TableOptions {
    /// What the rows of a run do to it.
    pub kind: Option<Kind>,
    /// The key, in place of the source's. An empty one means no key.
    pub key: Option<Vec<String>>,
    /// The names, types and order of its columns, which every run must fit.
    pub columns: Option<Schema>,
    /// What happens when its columns change. The default is to evolve.
    pub on_schema_change: Option<OnSchemaChange>,
    /// In a `merge`, the row with the highest value of this column wins, not the last one.
    pub latest_by: Option<String>,
    /// How many rows a `ring` holds.
    pub capacity: Option<u64>,
    /// Which versions `gc` leaves. The default is all, or a few of a `ring` or `blink` table.
    // Serializing is for the hash of a definition, and `keep` changes no row.
    #[serde(skip)]
    pub keep: Option<Keep>,
    /// The types of some of its columns, by name. The others follow from its rows.
    #[serde(rename = "types", skip_serializing_if = "BTreeMap::is_empty")]
    pub column_types: BTreeMap<String, ColumnType>,
    /// How long it may go without being brought up to date, before it counts as overdue.
    #[serde(skip)]
    pub max_age: Option<Duration>,
    /// What it holds, for people.
    #[serde(skip)]
    pub description: Option<String>,
    /// The same of its columns, by name.
    #[serde(skip)]
    pub column_descriptions: BTreeMap<String, String>,
}

impl TableOptions {
    /// Nothing declared.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the kind.
    #[must_use]
    pub fn kind(self, kind: Kind) -> Self {
        Self { kind: Some(kind), ..self }
    }

    /// Makes it a `ring` of this many rows.
    #[must_use]
    pub fn ring(self, capacity: u64) -> Self {
        Self { capacity: Some(capacity), ..self.kind(Kind::Ring) }
    }

    /// Sets the key.
    #[must_use]
    pub fn key(self, key: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { key: Some(key.into_iter().map(Into::into).collect()), ..self }
    }

    /// Declares the columns.
    #[must_use]
    pub fn columns(self, columns: Schema) -> Self {
        Self { columns: Some(columns), ..self }
    }

    /// Says what happens when its columns change.
    #[must_use]
    pub fn on_schema_change(self, policy: OnSchemaChange) -> Self {
        Self { on_schema_change: Some(policy), ..self }
    }

    /// Names the column whose highest value wins in a `merge`.
    #[must_use]
    pub fn latest_by(self, column: impl Into<String>) -> Self {
        Self { latest_by: Some(column.into()), ..self }
    }

    /// Says which versions `gc` leaves.
    #[must_use]
    pub fn keep(self, keep: Keep) -> Self {
        Self { keep: Some(keep), ..self }
    }

    /// Pins the type of one column.
    #[must_use]
    pub fn column_type(mut self, column: impl Into<String>, ty: ColumnType) -> Self {
        self.column_types.insert(column.into(), ty);
        self
    }

    /// Says how long it may go without being brought up to date.
    #[must_use]
    pub fn max_age(self, max_age: Duration) -> Self {
        Self { max_age: Some(max_age), ..self }
    }

    /// Says what it holds.
    #[must_use]
    pub fn description(self, text: impl Into<String>) -> Self {
        Self { description: Some(text.into()), ..self }
    }

    /// Says what one column holds.
    #[must_use]
    pub fn column_description(
        mut self,
        column: impl Into<String>,
        text: impl Into<String>,
    ) -> Self {
        self.column_descriptions.insert(column.into(), text.into());
        self
    }

    /// These options, with `defaults` for whatever they leave out.
    #[doc(hidden)]
    #[must_use]
    pub fn or(self, defaults: Self) -> Self {
        Self {
            kind: self.kind.or(defaults.kind),
            key: self.key.or(defaults.key),
            columns: self.columns.or(defaults.columns),
            on_schema_change: self.on_schema_change.or(defaults.on_schema_change),
            latest_by: self.latest_by.or(defaults.latest_by),
            capacity: self.capacity.or(defaults.capacity),
            keep: self.keep.or(defaults.keep),
            column_types: defaults.column_types.into_iter().chain(self.column_types).collect(),
            max_age: self.max_age.or(defaults.max_age),
            description: self.description.or(defaults.description),
            column_descriptions: defaults
                .column_descriptions
                .into_iter()
                .chain(self.column_descriptions)
                .collect(),
        }
    }

    /// Fails if the options contradict each other.
    #[doc(hidden)]
    pub fn check(&self) -> crate::Result<()> {
        let keyed = self.key.as_ref().is_some_and(|key| !key.is_empty());
        let fault = match (self.kind, self.capacity) {
            (Some(Kind::Ring), None | Some(0)) => "a `ring` needs a `capacity` of at least 1",
            (kind, Some(_)) if kind != Some(Kind::Ring) => "only a `ring` has a `capacity`",
            (Some(Kind::Append | Kind::Ring | Kind::Blink), _) if keyed => {
                "only a `snapshot` or a `merge` has a `key`"
            }
            (Some(kind), _) if kind != Kind::Merge && self.latest_by.is_some() => {
                "only a `merge` has a `latest_by`"
            }
            _ if self.columns.is_some() && !self.column_types.is_empty() => {
                "`columns` gives every type, so no column takes a `type` of its own"
            }
            _ => return Ok(()),
        };
        Err(crate::Error::config(fault))
    }
}

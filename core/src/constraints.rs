//! What a table has in its source besides columns and rows, in terms that any database can repeat.
//!
//! Nothing here is SQL. Whatever these types can't express is an [`Omission`], so that it can be
//! listed.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{ColumnType, Name, Schema};

/// One table's indexes, unique constraints, foreign keys, defaults and identity.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Constraints {
    /// Its indexes. The primary key is one of them, since the table may be given another key.
    pub indexes: Vec<Index>,
    /// The foreign keys by which it points at tables.
    pub foreign_keys: Vec<ForeignKey>,
    /// What fills each column that an insert leaves out.
    pub defaults: BTreeMap<String, DefaultValue>,
    /// What the source has, and a target won't.
    pub omissions: Vec<Omission>,
    /// The columns that hold hashes of the source's values.
    hashed: BTreeSet<String>,
}

impl Constraints {
    /// Lists something as not carried over.
    pub fn omit(&mut self, what: impl fmt::Display, why: impl fmt::Display) {
        self.omissions.push(Omission::new(what, why));
    }

    /// Omits each foreign key for which there is a reason.
    #[doc(hidden)]
    pub fn omit_foreign_keys(&mut self, mut reason: impl FnMut(&mut ForeignKey) -> Option<String>) {
        self.foreign_keys.retain_mut(|key| {
            let Some(why) = reason(key) else { return true };
            self.omissions.push(Omission::new(key, why));
            false
        });
    }

    /// Renames columns, those of parents included, and indexes and foreign keys.
    #[must_use]
    #[doc(hidden)]
    pub fn map_names(mut self, map: impl Fn(&str) -> String) -> Self {
        let rename = |name: &mut String| *name = map(name);
        for index in &mut self.indexes {
            index.name.iter_mut().for_each(rename);
            index.columns.iter_mut().for_each(|column| rename(&mut column.name));
        }
        for key in &mut self.foreign_keys {
            key.name.iter_mut().for_each(rename);
            key.columns.iter_mut().flat_map(|(ours, theirs)| [ours, theirs]).for_each(rename);
        }
        self.defaults = self.defaults.into_iter().map(|(name, it)| (map(&name), it)).collect();
        self.hashed = self.hashed.iter().map(|name| map(name)).collect();
        self
    }

    /// Omits all that depends on a column which is left out, or whose values are all replaced.
    #[must_use]
    #[doc(hidden)]
    pub fn without_column(mut self, column: &str) -> Self {
        let why = format!("the values of `{column}` are left out");
        let lost = self.indexes.extract_if(.., |index| index.names().contains(column));
        self.omissions.extend(lost.map(|index| Omission::new(index, &why)));
        self.omit_foreign_keys(|key| key.names().contains(column).then(|| why.clone()));
        self.omit_default(column, &why);
        self
    }

    /// Makes a column one of hashes, which are text. Its indexes stay, and its default goes.
    #[must_use]
    #[doc(hidden)]
    pub fn with_hashed_column(mut self, column: &str) -> Self {
        self.omit_default(column, "the column is masked");
        // Unlike two values, two hashes may differ only in their last characters.
        let parts = self.indexes.iter_mut().flat_map(|index| &mut index.columns);
        parts.filter(|part| part.name == column).for_each(|part| part.prefix = None);
        self.hashed.insert(column.to_owned());
        self
    }

    /// Gives each foreign key its [`ForeignKey::target`], or else omits it.
    ///
    /// `schema` is this table's. `find` takes the source's name for a parent, and gives its target
    /// if it is delivered too, with its columns and constraints unless it is yet to be read. All
    /// must name columns alike, so call this before [`Constraints::map_names`].
    #[must_use]
    #[doc(hidden)]
    pub fn resolve_parents<'a>(
        mut self,
        schema: &Schema,
        mut find: impl FnMut(&str) -> Option<(ParentTarget, Option<(&'a Schema, &'a Self)>)>,
    ) -> Self {
        let hashed = self.hashed.clone();
        self.omit_foreign_keys(|key| {
            let Some((target, known)) = find(&key.parent) else {
                return Some(format!("`{}` is not delivered with it", key.parent));
            };
            key.target = Some(target);
            let (parent, constraints) = known?;
            key.columns.iter().find_map(|(ours, theirs)| {
                let both = schema.column(ours).zip(parent.column(theirs));
                let agree = both.is_some_and(|(a, b)| are_comparable(a.ty(), b.ty()))
                    && hashed.contains(ours) == constraints.hashed.contains(theirs);
                (!agree).then(|| format!("`{ours}` and `{theirs}` no longer have the same values"))
            })
        });
        self
    }

    fn omit_default(&mut self, column: &str, why: &str) {
        if let Some(default) = self.defaults.remove(column) {
            self.omit(default.description(column), why);
        }
    }
}

fn are_comparable(one: &ColumnType, other: &ColumnType) -> bool {
    one.widest(other).is_some()
}

/// An ordered index of plain columns.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Index {
    /// Its name, unless the source made one up.
    pub name: Option<String>,
    /// Its columns, in order.
    pub columns: Vec<IndexColumn>,
    /// Whether it refuses a repeated value, and how that was declared.
    pub kind: IndexKind,
}

impl Index {
    /// An index of these columns.
    pub fn new(name: Option<String>, kind: IndexKind, columns: Vec<IndexColumn>) -> Self {
        Self { name, columns, kind }
    }

    /// The names of its columns.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|column| column.name.as_str())
    }

    /// Whether it refuses a repeated value. NULL repeats nothing.
    pub fn is_unique(&self) -> bool {
        self.kind != IndexKind::Plain
    }

    /// Whether it has just these columns, in any order.
    #[doc(hidden)]
    pub fn is_on(&self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> bool {
        let columns = columns.into_iter().collect_vec();
        self.names().sorted().eq(columns.iter().map(AsRef::as_ref).sorted())
    }
}

impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            IndexKind::Plain => "index",
            IndexKind::Unique => "unique index",
            IndexKind::UniqueConstraint => "unique constraint",
        };
        write!(f, "the {kind}{} on ({})", named(self.name.as_deref()), self.names().format(", "))
    }
}

/// Whether an [`Index`] is unique.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum IndexKind {
    /// It is not.
    Plain,
    /// It was created as a unique index.
    Unique,
    /// It stands behind a unique constraint or a primary key.
    UniqueConstraint,
}

/// One column of an [`Index`].
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct IndexColumn {
    /// The column's name.
    pub name: String,
    /// Whether the highest value comes first.
    pub descending: bool,
    /// How many characters or bytes are indexed, if not all.
    pub prefix: Option<u32>,
}

impl IndexColumn {
    /// The whole of a column.
    pub fn new(name: impl Into<String>, descending: bool) -> Self {
        Self { name: name.into(), descending, prefix: None }
    }
}

/// A foreign key, seen from the table that has it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ForeignKey {
    /// Its name, if it has one.
    pub name: Option<String>,
    /// Each of its columns, with the parent's column that it points at.
    pub columns: Vec<(String, String)>,
    /// The table that it points at, as the source names that in a read.
    pub parent: String,
    /// Where the parent is delivered to. [`Constraints::resolve_parents`] sets it.
    pub target: Option<ParentTarget>,
    /// What deleting a parent does.
    pub on_delete: Action,
    /// What changing a parent's referenced values does.
    pub on_update: Action,
    /// When it is checked.
    pub timing: Timing,
}

impl ForeignKey {
    /// A foreign key with no actions, which is checked at once.
    pub fn new(name: Option<String>, parent: String, columns: Vec<(String, String)>) -> Self {
        let (on_delete, on_update, timing) = Default::default();
        Self { name, columns, parent, target: None, on_delete, on_update, timing }
    }

    /// The names of its own columns.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|(ours, _)| ours.as_str())
    }

    /// The names of the parent's columns.
    pub fn parent_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|(_, theirs)| theirs.as_str())
    }
}

impl fmt::Display for ForeignKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, columns) = (named(self.name.as_deref()), self.names().format(", "));
        let parent = self.target.as_ref().map_or(&self.parent, |target| &target.name);
        write!(f, "the foreign key{name} from ({columns}) to `{parent}`")
    }
}

fn named(name: Option<&str>) -> String {
    name.map(|name| format!(" `{name}`")).unwrap_or_default()
}

/// Where the parent of a [`ForeignKey`] is delivered to, in this run or in another.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ParentTarget {
    /// Its [`TableDelivery::table`](crate::TableDelivery::table).
    pub table: Name,
    /// Its [`TableDelivery::name`](crate::TableDelivery::name).
    pub name: String,
}

impl ParentTarget {
    /// The target of `table`, which is delivered as `name`.
    pub fn new(table: Name, name: impl Into<String>) -> Self {
        Self { table, name: name.into() }
    }
}

/// What a [`ForeignKey`] does to the rows whose parent goes or changes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "they are the SQL standard's")]
pub enum Action {
    #[default]
    NoAction,
    Restrict,
    Cascade,
    SetNull,
    SetDefault,
}

impl Action {
    /// The action that the standard calls so, in either case.
    #[doc(hidden)]
    pub fn from_words(words: &str) -> Option<Self> {
        [Self::NoAction, Self::Restrict, Self::Cascade, Self::SetNull, Self::SetDefault]
            .into_iter()
            .find(|action| action.words().eq_ignore_ascii_case(words))
    }

    /// What the standard calls it.
    #[doc(hidden)]
    pub fn words(self) -> &'static str {
        match self {
            Self::NoAction => "no action",
            Self::Restrict => "restrict",
            Self::Cascade => "cascade",
            Self::SetNull => "set null",
            Self::SetDefault => "set default",
        }
    }
}

/// When a [`ForeignKey`] is checked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    /// With each statement.
    #[default]
    Immediate,
    /// With each statement, unless a transaction puts that off.
    Deferrable,
    /// At the commit.
    Deferred,
}

/// What fills a column that an insert leaves out.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DefaultValue {
    /// A value, as text that [casts](crate::cast) to the column's type.
    Constant(String),
    /// The date and time.
    Now,
    /// The date.
    Today,
    /// The next number: an identity, a serial or an auto-increment.
    Identity,
}

impl DefaultValue {
    /// What to call it as the default of `column`. It never shows a value.
    #[doc(hidden)]
    pub fn description(&self, column: &str) -> String {
        let kind = if *self == Self::Identity { "identity" } else { "default" };
        format!("the {kind} of `{column}`")
    }
}

/// Something that the source has, and that is not carried over. It shows names, and never a value.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Omission {
    what: String,
    why: String,
}

impl Omission {
    /// `what` is such as "the trigger `audit`", and `why` such as "triggers aren't copied".
    pub fn new(what: impl fmt::Display, why: impl fmt::Display) -> Self {
        Self { what: what.to_string(), why: why.to_string() }
    }
}

impl fmt::Display for Omission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.what, self.why)
    }
}

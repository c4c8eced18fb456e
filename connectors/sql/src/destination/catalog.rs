//! What a database's catalog says about a target.

use tablecast_core::{Column, Result, Schema};

use super::{
    Dialect,
    write::{VALID_FROM, VALID_TO},
};
use crate::TableName;

/// A table that exists.
#[derive(Debug, Clone, Default)]
pub struct TargetTable {
    /// Its columns, in order.
    pub columns: Vec<TargetColumn>,
    /// The names of its primary key's columns. Empty if it has none.
    pub key: Vec<String>,
    /// The foreign keys that point at it, its own included.
    pub referenced_by: Vec<Reference>,
    /// Differs once the table is dropped and created again, if the database has such a thing.
    pub identity: Option<String>,
    /// The columns that may take different texts, such as `a` and `A`, for the same.
    pub loose_columns: Vec<String>,
    /// Whether it has triggers or rules, which may change rows or pass over them.
    pub has_triggers: bool,
    /// Whether other tables inherit from it, so that a statement must ask for `only` its own rows.
    pub has_heirs: bool,
    /// Whether it takes rows only by `insert`, as under row-level security.
    pub refuses_loads: bool,
    /// The tables that a foreign key would cascade to, and that this user can't see.
    pub hidden_children: Vec<String>,
}

impl TargetTable {
    /// Its columns and key, as a source reports them.
    pub fn into_schema(self) -> Result<Schema> {
        Schema::new(self.columns.into_iter().map(|it| it.column))?.with_key(self.key)
    }

    /// What a statement reads, updates or deletes from, given its name.
    pub(super) fn own_rows(&self, dialect: &dyn Dialect, name: &TableName) -> String {
        let only = if self.has_heirs { "only " } else { "" };
        format!("{only}{}", name.quoted(dialect.quoting()))
    }

    /// Its own spellings of [`VALID_FROM`] and [`VALID_TO`], quoted.
    pub(super) fn validity(&self, dialect: &dyn Dialect) -> [String; 2] {
        let spelled = |name| self.column(dialect, name).map_or(name, |it| it.column.name());
        [VALID_FROM, VALID_TO].map(|name| dialect.quoting().quote(spelled(name)))
    }

    /// The column that the database takes `name` to mean.
    pub(super) fn column(&self, dialect: &dyn Dialect, name: &str) -> Option<&TargetColumn> {
        self.columns.iter().find(|it| dialect.same_name(it.column.name(), name))
    }

    /// The column that `ours` goes to, with the type that its values are [`ValueLimits::carried`] in.
    pub(super) fn facing(&self, dialect: &dyn Dialect, ours: &Column) -> Option<TargetColumn> {
        let found = self.column(dialect, ours.name())?.clone();
        let Some(ty) = dialect.carried(ours, &found.column) else { return Some(found) };
        let column = Column::new(found.column.name(), ty)
            .with_nullable(found.column.nullable())
            .with_native(found.column.native().cloned());
        Some(TargetColumn { column, ..found })
    }
}

/// A column of a table that exists.
#[derive(Debug, Clone)]
pub struct TargetColumn {
    /// Its name and type, as a source would report them.
    pub column: Column,
    /// How many digits it keeps after the point, where it would round the rest and the logical
    /// type doesn't show that: a `timestamp(3)`, or an array of `numeric(5,2)`.
    pub fraction_digits: Option<u16>,
    /// What the database puts in it.
    pub filling: Filling,
}

/// What a database puts in a column by itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Filling {
    /// NULL, when an insert leaves the column out.
    Null,
    /// A default or the next number, when an insert leaves the column out.
    Default,
    /// The next number. An insert may give another, but no update can change it.
    Identity,
    /// A value that it computes. The column can't be written.
    Computed,
}

impl Filling {
    /// The filling of a column that is computed or not, and has a default or not.
    pub fn of(computed: bool, has_default: bool) -> Self {
        match (computed, has_default) {
            (true, _) => Self::Computed,
            (false, true) => Self::Default,
            (false, false) => Self::Null,
        }
    }
}

/// A foreign key, seen from the table that it points at.
#[derive(Debug, Clone)]
pub struct Reference {
    /// The table that has the foreign key.
    pub child: TableName,
    /// Each column of the child, with the column that it points at.
    pub columns: Vec<(String, String)>,
    /// Whether it changes the child's rows when their parent is deleted or updated.
    pub cascades: bool,
}

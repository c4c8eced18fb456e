//! How a table's columns differ from those that it had.

use std::fmt;

use super::{ColumnType, Schema};

/// What became of one column.
#[derive(Debug, Clone, PartialEq)]
pub enum ColumnChange {
    /// It came, with this type.
    Added(String, ColumnType),
    /// It went.
    Dropped(String),
    /// It had the first type, and has the second.
    Retyped(String, ColumnType, ColumnType),
}

impl ColumnChange {
    /// All from one schema to another.
    pub fn between(old: &Schema, new: &Schema) -> Vec<Self> {
        let kept = new.columns().iter().filter_map(|column| {
            let (name, ty) = (column.name().to_owned(), column.ty().clone());
            match old.column(&name) {
                None => Some(Self::Added(name, ty)),
                Some(was) => (*was.ty() != ty).then(|| Self::Retyped(name, was.ty().clone(), ty)),
            }
        });
        let gone = old.columns().iter().filter(|column| new.column(column.name()).is_none());
        kept.chain(gone.map(|column| Self::Dropped(column.name().to_owned()))).collect()
    }
}

impl fmt::Display for ColumnChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Added(name, ty) => write!(f, "added `{name}` ({ty})"),
            Self::Dropped(name) => write!(f, "dropped `{name}`"),
            Self::Retyped(name, old, new) => write!(f, "changed `{name}` from {old} to {new}"),
        }
    }
}

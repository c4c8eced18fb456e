//! What a cursor remembers of a table's columns, to notice a change that touches no row.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tablecast_core::{Column, ColumnType, Schema};

/// The columns that were read, in the table's own order.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Definitions(Vec<Definition>);

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Definition {
    name: String,
    ty: ColumnType,
    /// From [`SourceCatalog::column_numbers`](super::SourceCatalog::column_numbers).
    number: Option<i32>,
}

impl Definitions {
    pub fn new(stored: &Schema, read: &Schema, numbers: &[(String, i32)]) -> Self {
        let definition = |column: &Column| Definition {
            name: column.name().to_owned(),
            ty: column.ty().clone(),
            number: numbers.iter().find(|(name, _)| name == column.name()).map(|it| it.1),
        };
        let columns = stored.columns().iter().filter(|it| read.column(it.name()).is_some());
        Self(columns.map(definition).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|it| it.name == name)
    }

    /// A name that now stands for another column. One that was dropped and added again has a
    /// higher number, or has moved, as have two whose names were swapped.
    pub fn replaced_since(&self, earlier: &Self, by_order: bool) -> Option<&str> {
        let pairs = self.with_earlier(earlier);
        let renumbered = pairs.iter().find(|(now, (_, then))| {
            then.number.zip(now.number).is_some_and(|(then, now)| now > then)
        });
        let mut neighbours = pairs.iter().tuple_windows().filter(|_| by_order);
        let moved = neighbours.find(|((_, (left, _)), (_, (right, _)))| left > right);
        renumbered.or(moved.map(|(_, right)| right)).map(|(now, _)| now.name.as_str())
    }

    /// A column whose values may have been rounded or converted.
    pub fn converted_since(&self, earlier: &Self) -> Option<&str> {
        let mut pairs = self.with_earlier(earlier).into_iter();
        let converted =
            pairs.find(|(now, (_, then))| then.ty != now.ty && !then.ty.widens_to(&now.ty));
        converted.map(|(now, _)| now.name.as_str())
    }

    /// Each column that was there before, with its place and its definition then.
    fn with_earlier<'a>(&self, earlier: &'a Self) -> Vec<(&Definition, (usize, &'a Definition))> {
        let then = |now: &Definition| earlier.0.iter().find_position(|it| it.name == now.name);
        self.0.iter().filter_map(|now| Some((now, then(now)?))).collect()
    }
}

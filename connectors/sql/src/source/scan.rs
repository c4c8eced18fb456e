//! The statements that one read runs for one table, and the [`TableRead`] that they become.

use std::sync::Arc;

use futures::TryStreamExt;
use tablecast_core::{Error, Extent, ReadRequest, Result, State, TableRead};

use super::{
    Reader,
    cursor::{Increment, state_of_whole},
    relation::{Relation, Select},
    row_hashes::SeenRowFilter,
    snapshot::Snapshot,
};

/// A table's read, before it has connections.
pub(super) struct Scan {
    read: TableRead,
    parts: Vec<Select>,
    /// Only with a single part.
    seen_filter: Option<SeenRowFilter>,
    all_keys: Option<Select>,
    state: Option<State>,
}

impl Scan {
    /// Plans to read all of `relation`, or an increment of it, on up to `connections`.
    pub(super) fn new<R: Reader>(
        reader: &R,
        relation: &Relation<R>,
        increment: Option<Increment>,
        connections: usize,
        request: &ReadRequest,
    ) -> Result<Self> {
        let schema = relation.schema();
        let extent = if increment.is_some() { Extent::Additions } else { Extent::Whole };
        let (conditions, seen_filter, order, state) = match increment {
            Some(it) => (it.conditions, it.seen_filter, it.order, Some(it.state)),
            None => (Vec::new(), None, None, state_of_whole(relation, request)?),
        };
        let slices = match relation.origin.table() {
            Some(table) if conditions.is_empty() && seen_filter.is_none() && order.is_none() => {
                reader.slices(table, connections)
            }
            _ => Vec::new(),
        };
        let mut parts: Vec<_> = slices.into_iter().map(|slice| relation.select(&[slice])).collect();
        if parts.is_empty() {
            let mut select = relation.select(&conditions);
            select.sql.extend(order.map(|order| format!(" order by {order}")));
            parts.push(select);
        }
        let sweeps = extent == Extent::Additions && relation.options.sweep == Some(true);
        if sweeps && schema.key().is_empty() {
            return Err(Error::config(
                "`sweep` finds deleted rows by their key, and there is none",
            )
            .hint("give the table a `key`, or set its `sweep` to false"));
        }
        Ok(Self {
            read: TableRead::new(&relation.name, schema.clone()).with_extent(extent),
            all_keys: sweeps.then(|| relation.select_keys()),
            parts,
            seen_filter,
            state,
        })
    }

    /// How many statements it runs.
    pub(super) fn statements(&self) -> usize {
        self.parts.len() + usize::from(self.all_keys.is_some())
    }

    /// Gives each statement a stream, which takes no connection until it is polled.
    pub(super) fn start<R: Reader>(self, snapshot: &Arc<Snapshot<R>>) -> TableRead {
        let Self { mut read, parts, mut seen_filter, all_keys, state } = self;
        let count = parts.len();
        for (number, select) in (1..).zip(parts) {
            let place = move |error: Error| match (number, error.place().row) {
                (2.., Some(_)) => error.context(format_args!("in part {number} of {count}")),
                _ => error,
            };
            let rows = snapshot.rows(read.name(), select, seen_filter.take());
            read = read.with_rows(rows.map_err(place));
        }
        if let Some(select) = all_keys {
            let keys = snapshot.rows(read.name(), select, None);
            read = read.with_all_keys(keys);
        }
        match state {
            Some(state) => read.with_state(state),
            None => read,
        }
    }
}

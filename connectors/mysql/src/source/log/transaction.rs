//! Turns the events of one transaction after another into changes of the followed tables.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use itertools::Itertools;
use tablecast_core::Result;
use tablecast_sql::Changes;

use super::{
    events::{Event, Rows, TableMap},
    fields::{self, Field, Format, Pair},
    statements::Statement,
    watched::{Watched, WatchedTable},
};
use crate::{catalog, source::values::MySqlValues};

/// The XA transactions that are prepared, each with the [keys](Watched::key) of its tables.
pub(super) type Prepared = BTreeMap<String, BTreeSet<String>>;

const UNDECODED: &str = "the log has an event that can't be decoded";

pub(super) struct Transactions<'a> {
    watched: &'a Watched,
    changes: &'a mut Changes<MySqlValues>,
    prepared: &'a mut Prepared,
    open: Open,
    /// Whether the catalog may have changed.
    pub has_ddl: bool,
    /// The XA transactions that have committed.
    pub xa_commits: HashSet<String>,
}

/// The transaction that is being read.
#[derive(Default)]
struct Open {
    maps: HashMap<u64, Mapped>,
    /// The keys of all its tables.
    tables: BTreeSet<String>,
    xa: String,
}

struct Mapped {
    /// Its place among the watched tables.
    at: usize,
    formats: Option<Vec<Format>>,
}

impl<'a> Transactions<'a> {
    pub fn new(
        watched: &'a Watched,
        changes: &'a mut Changes<MySqlValues>,
        prepared: &'a mut Prepared,
    ) -> Self {
        Self {
            watched,
            changes,
            prepared,
            open: Open::default(),
            has_ddl: false,
            xa_commits: HashSet::new(),
        }
    }

    pub fn changes(&mut self) -> &mut Changes<MySqlValues> {
        self.changes
    }

    /// Takes an event, and says whether it ends a transaction.
    pub fn take(&mut self, event: Event<'_>) -> Result<bool> {
        match event {
            Event::Commit
            | Event::Prepare { commits: true }
            | Event::Statement(Statement::Commit) => {
                self.open = Open::default();
                return Ok(true);
            }
            Event::Prepare { commits: false } => {
                let Open { tables, xa, .. } = std::mem::take(&mut self.open);
                self.read_again(
                    &tables,
                    "an XA transaction on it is prepared, and may yet be undone",
                );
                self.prepared.insert(xa, tables);
                return Ok(true);
            }
            Event::Boundary => {
                let unfinished = std::mem::take(&mut self.open).tables;
                self.read_again(&unfinished, "a transaction on it never ended, as after a crash");
            }
            Event::Statement(statement) => self.statement(statement),
            Event::TableMap(map) => self.map(&map),
            Event::Rows(rows) => self.rows(&rows)?,
            Event::Harmless => {}
            Event::Unknown => self.changes.read_all_again(UNDECODED),
        }
        Ok(false)
    }

    fn statement(&mut self, statement: Statement) {
        match statement {
            Statement::Harmless | Statement::Commit => {}
            Statement::Rollback => {
                self.read_again(&self.open.tables.clone(), "the log has changes that were undone")
            }
            Statement::XaEnd(id) => self.open.xa = id,
            Statement::XaRollback(id) => drop(self.prepared.remove(&id)),
            Statement::XaCommit(id) => {
                match self.prepared.remove(&id) {
                    Some(tables) => {
                        self.read_again_later(&tables, "an XA transaction on it has committed")
                    }
                    None => self.read_all_again_later(
                        "an XA transaction from before the first read has committed",
                    ),
                }
                self.xa_commits.insert(id);
            }
            Statement::Create => self.has_ddl = true,
            Statement::Alter(mentions) => {
                self.has_ddl = true;
                let is_named = |it: &WatchedTable| {
                    let [schema, name] = catalog::parts(&it.name);
                    mentions.may_name(schema, name)
                };
                let named = self.watched.tables.iter().filter(|it| is_named(it));
                let named = named.map(|it| self.watched.key_of(&it.name)).collect();
                self.read_again_later(
                    &named,
                    "a statement has altered, emptied or replaced it, or its parent",
                );
            }
            Statement::Write => {
                self.has_ddl = true;
                self.read_all_again_later(
                    "a session has logged a statement, and not the rows that it changed",
                );
            }
        }
    }

    /// Has tables read from a later snapshot than this round's, which may not show the change yet,
    /// or was described before it.
    fn read_again_later(&mut self, keys: &BTreeSet<String>, why: &str) {
        self.read_again(keys, why);
        for table in self.watched.affected_by_any(keys) {
            self.changes.doubt(table);
        }
    }

    fn read_all_again_later(&mut self, why: &str) {
        self.changes.read_all_again(why);
        for table in self.changes.needing_snapshot().collect_vec() {
            self.changes.doubt(table);
        }
    }

    fn read_again(&mut self, keys: &BTreeSet<String>, why: &str) {
        for table in self.watched.affected_by_any(keys) {
            self.changes.read_again(table, why);
        }
    }

    fn map(&mut self, map: &TableMap<'_>) {
        let key = key_of(self.watched, map);
        match self.watched.find(&key) {
            Some(at) => {
                self.open.maps.insert(map.id, Mapped { at, formats: fields::formats(map.columns) })
            }
            None => self.open.maps.remove(&map.id),
        };
        self.open.tables.insert(key);
    }

    fn rows(&mut self, rows: &Rows<'_>) -> Result<()> {
        let Some(Mapped { at, formats }) = self.open.maps.get(&rows.table) else { return Ok(()) };
        let (table, changes) = (&self.watched.tables[*at], &mut *self.changes);
        let has_cascades = !table.on_delete.is_empty() || !table.on_update.is_empty();
        let is_wanted = table.columns.is_some() && changes.wants(*at);
        if !has_cascades && !is_wanted {
            return Ok(());
        }
        let images = rows.images();
        let pairs = images
            .as_ref()
            .zip(formats.as_ref())
            .map(|(it, formats)| fields::pairs(it, rows.change, formats));
        let mut is_read = pairs.is_some();
        for pair in pairs.into_iter().flatten() {
            match pair.zip(formats.as_ref()) {
                Some((pair, formats)) => apply((*at, table), formats, pair, changes)?,
                None => is_read = false,
            }
        }
        if !is_read {
            for table in self.watched.affected_by(*at) {
                changes.read_again(table, UNDECODED);
            }
        }
        Ok(())
    }
}

pub(super) fn key_of(watched: &Watched, map: &TableMap<'_>) -> String {
    watched.key(&String::from_utf8_lossy(map.schema), &String::from_utf8_lossy(map.name))
}

fn apply(
    (at, table): (usize, &WatchedTable),
    formats: &[Format],
    (old, mut new): Pair<'_>,
    changes: &mut Changes<MySqlValues>,
) -> Result<()> {
    if let Some((old, new)) = old.as_ref().zip(new.as_mut()) {
        // What an update's new image leaves out, it has left as it was.
        new.iter_mut()
            .zip(old)
            .filter(|(new, _)| **new == Field::Absent)
            .for_each(|(new, old)| *new = *old);
    }
    let cascaded = match (&old, &new) {
        (Some(_), None) => table.on_delete.iter().collect(),
        (Some(old), Some(new)) => {
            let changed = table.on_update.iter().filter(|(at, _)| old.get(*at) != new.get(*at));
            changed.flat_map(|(_, tables)| tables).collect()
        }
        (None, _) => Vec::new(),
    };
    for &child in cascaded {
        changes.read_again(
            child,
            "a foreign key may have changed its rows, which this server doesn't log",
        );
    }
    let Some(columns) = table.columns.as_ref().filter(|_| changes.wants(at)) else { return Ok(()) };
    let values = |row: Vec<Field<'_>>| {
        columns.iter().map(|it| it.value(*formats.get(it.at)?, *row.get(it.at)?)).collect_vec()
    };
    changes.apply(at, old.map(values).as_deref(), new.map(values).as_deref())
}

//! What a run has learnt of each table from the log, and what it leaves to the snapshot.
//!
//! There are three ways to a table's next version, and each is the way out of the one before:
//!
//! 1. The log has the whole row, which is decoded.
//! 2. It has only the key, or the server must judge a `filter`. The key is deleted, and whatever the
//!    snapshot has for it is fetched.
//! 3. It can't even tell the key. The table is read whole from the snapshot.
//!
//! A database may know only that its snapshot lies between two places in the log. The changes in
//! that *window* may be in the snapshot or not. Whole rows with a key can be put over it either way.
//! Any other change leaves it in doubt, if the snapshot is needed for that table.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tablecast_core::{Notices, ReadRequest, Result};

use super::{
    LogValues, LoggedTable,
    edits::{Chunk, Edits},
    spool::{Spool, Spooled},
};
use crate::source::{column_rules::KnownColumns, masking::Masking};

/// With more keys to fetch than this, a table is read whole.
const MOST_FETCHED: usize = 400_000;

/// How much may gather for all tables together, before it is set aside.
const GATHERED_BYTES: usize = 16 << 20;

/// A row's cells, for the columns that are read. `None` is a value that the log doesn't give.
pub type LoggedRow<'a, V> = [Option<<V as LogValues>::Cell<'a>>];

/// One table as a round finds it.
#[derive(Clone)]
pub(super) struct Definition {
    /// The source's name for it.
    pub name: String,
    pub table: LoggedTable,
    pub masking: Masking,
    /// Whether the log's own rows will never do: it has a filter, or a key that may repeat.
    pub is_fetched: bool,
    pub state: TableState,
}

/// What is saved of one table.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TableState {
    /// A hash of all that its stored rows depend on, besides the log.
    pub digest: u64,
    #[serde(flatten)]
    pub known_columns: KnownColumns,
}

/// The changes of one run. Tables go by their places in [`LogConnection::define`](super::LogConnection::define).
pub struct Changes<V> {
    pub(super) tables: Vec<TableChanges<V>>,
    pub(super) spool: Spool,
    notices: Notices,
    /// Each table's saved state, until the first round has used it.
    request: Option<ReadRequest>,
    /// Whether it has been said that every table is read whole, or that goes without saying.
    is_all_whole: bool,
    in_window: bool,
    gathered: usize,
    fetched: usize,
}

pub(super) struct TableChanges<V> {
    pub definition: Definition,
    identity: Vec<usize>,
    pub is_whole: bool,
    /// For a table that is read whole, only those of the window.
    pub edits: Option<Edits<V>>,
    pub pieces: Vec<Spooled>,
    /// The keys to fetch, as constants of SQL.
    pub wanted: BTreeSet<Vec<String>>,
    /// Whether the window has a change that the snapshot can't be brought in line with.
    is_in_doubt: bool,
}

impl<V: LogValues> Changes<V> {
    /// `is_all_whole` says that the log doesn't lead on from the stored tables.
    pub(super) fn new(request: &ReadRequest, is_all_whole: bool) -> Self {
        Self {
            tables: Vec::new(),
            spool: Spool::new(request.scratch()),
            notices: request.notices().clone(),
            request: Some(request.clone()),
            is_all_whole,
            in_window: false,
            gathered: 0,
            fetched: 0,
        }
    }

    /// Starts a round with these tables, and gives the places of those that are new or have changed.
    pub(super) fn begin(&mut self, definitions: &[Definition]) -> Vec<usize> {
        let earlier = self.tables.drain(..).map(|it| (it.definition.name.clone(), it));
        let (mut earlier, request): (HashMap<_, _>, _) = (earlier.collect(), self.request.take());
        let mut fresh = Vec::new();
        self.in_window = false;
        for (at, definition) in definitions.iter().enumerate() {
            let known = earlier.remove(&definition.name);
            let saved: Option<TableState> =
                request.as_ref().and_then(|it| it.table(&definition.name).state().ok()?);
            let was = known.as_ref().map(|it| &it.definition.state).or(saved.as_ref());
            let was = was.map(|state| state.digest);
            self.tables.push(match known {
                Some(known) => known.redefined(definition),
                None => TableChanges::new(definition),
            });
            if was != Some(definition.state.digest) || self.is_all_whole && request.is_some() {
                fresh.push(at);
                self.read_again(
                    at,
                    match was {
                        Some(_) => "it was emptied or rewritten, or its columns, partitions or options have changed",
                        None => "it is new, was rolled back, or is declared otherwise",
                    },
                );
            }
        }
        fresh
    }

    /// Where this run's notices go.
    pub fn notices(&self) -> &Notices {
        &self.notices
    }

    /// Whether a change to a table is of any use.
    pub fn wants(&self, table: usize) -> bool {
        self.in_window || !self.tables[table].is_whole
    }

    /// The places of the tables that need the snapshot.
    pub fn needing_snapshot(&self) -> impl Iterator<Item = usize> {
        self.tables.iter().positions(TableChanges::needs_snapshot)
    }

    /// Says that the snapshot may or may not have the changes from here to the round's end.
    pub fn enter_window(&mut self) {
        self.in_window = true;
    }

    /// Says that this round's snapshot won't do for a table.
    pub fn doubt(&mut self, table: usize) {
        self.tables[table].is_in_doubt = true;
    }

    /// A table that needs the snapshot, and for which this one won't do.
    pub fn in_doubt(&self) -> Option<&str> {
        let found = self.tables.iter().find(|it| it.is_in_doubt && it.needs_snapshot());
        found.map(|it| it.definition.name.as_str())
    }

    /// Has a table read whole. `why` completes "table … is read again: …".
    pub fn read_again(&mut self, table: usize, why: &str) {
        let table = &mut self.tables[table];
        if !table.is_whole && !self.is_all_whole {
            let name = &table.definition.name;
            self.notices.say(format_args!("table `{name}` is read again: {why}"));
        }
        self.fetched -= table.wanted.len();
        table.is_whole = true;
        table.is_in_doubt |= self.in_window;
        (table.edits, table.pieces, table.wanted) = Default::default();
    }

    /// Has every table read whole.
    pub fn read_all_again(&mut self, why: &str) {
        if !std::mem::replace(&mut self.is_all_whole, true) {
            self.notices.say(format_args!("every table is read again: {why}"));
        }
        (0..self.tables.len()).for_each(|table| self.read_again(table, why));
    }

    /// Takes an insert, a delete or an update. One that leaves the key as it is needs no `old`.
    pub fn apply<'a>(
        &mut self,
        table: usize,
        old: Option<&LoggedRow<'a, V>>,
        new: Option<&LoggedRow<'a, V>>,
    ) -> Result<()> {
        if !self.wants(table) {
            return Ok(());
        }
        let changes = &mut self.tables[table];
        let (bytes, wanted) = (changes.bytes(), changes.wanted.len());
        let applied = changes.apply(old, new);
        self.gathered += changes.bytes().saturating_sub(bytes);
        self.fetched += changes.wanted.len() - wanted;
        let is_whole = changes.is_whole;
        changes.is_in_doubt |= self.in_window && !is_whole;
        match applied {
            Err(why) => self.read_again(table, why),
            Ok(_) if self.fetched > MOST_FETCHED && changes.wanted.len() > wanted => {
                self.read_again(table, "the log leaves too many of its rows to be fetched");
            }
            // What is put over a snapshot stays in memory.
            Ok(chunks) if is_whole && (!chunks.is_empty() || !changes.wanted.is_empty()) => {
                self.read_again(table, "the window has too much");
            }
            Ok(chunks) => {
                chunks.into_iter().try_for_each(|it| self.spool.add(it, &mut changes.pieces))?;
            }
        }
        if self.gathered > GATHERED_BYTES { self.set_aside() } else { Ok(()) }
    }

    /// Ends a read of the log. Only then is it known whether every value could be decoded.
    pub fn set_aside(&mut self) -> Result<()> {
        self.gathered = 0;
        for at in 0..self.tables.len() {
            let table = &mut self.tables[at];
            match table.edits.take_if(|_| !table.is_whole).map(|mut edits| edits.finish()) {
                Some(Ok(chunk)) => self.spool.add(chunk, &mut table.pieces)?,
                Some(Err(_)) => self.read_again(at, UNDECODED),
                None => {}
            }
        }
        Ok(())
    }
}

/// The value may be gone by now. If it isn't, reading the table names its row.
const UNDECODED: &str = "the log has a value that can't be decoded";

impl<V: LogValues> TableChanges<V> {
    fn new(definition: &Definition) -> Self {
        Self {
            definition: definition.clone(),
            identity: definition.table.identity(),
            is_whole: false,
            edits: None,
            pieces: Vec::new(),
            wanted: BTreeSet::new(),
            is_in_doubt: false,
        }
    }

    /// The same, for a new round and so a new window.
    fn redefined(self, definition: &Definition) -> Self {
        let Self { is_whole, edits, pieces, wanted, .. } = self;
        Self {
            is_whole,
            edits: edits.filter(|_| !is_whole),
            pieces,
            wanted,
            ..Self::new(definition)
        }
    }

    fn needs_snapshot(&self) -> bool {
        self.is_whole || !self.wanted.is_empty()
    }

    fn bytes(&self) -> usize {
        self.edits.as_ref().map_or(0, Edits::bytes)
    }

    /// Gives the chunks that the change filled, or why the table must be read whole.
    fn apply<'a>(
        &mut self,
        old: Option<&LoggedRow<'a, V>>,
        new: Option<&LoggedRow<'a, V>>,
    ) -> Result<Vec<Chunk>, &'static str> {
        let Definition { table, masking, is_fetched, .. } = &self.definition;
        let (identity, is_keyed) = (&self.identity, !table.schema.key().is_empty());
        let has_identity = |row: &LoggedRow<'a, V>| identity.iter().all(|&at| row[at].is_some());
        if !is_keyed
            && (*is_fetched || self.is_whole || !old.into_iter().chain(new).all(has_identity))
        {
            return Err("it has no key, by which to fetch the rows that the log can't give");
        } else if !old.into_iter().chain(new).all(has_identity) {
            return Err("the log lacks the key of a row");
        }
        let edits = self.edits.get_or_insert_with(|| Edits::new(masking));
        let keeps_key = |old: &&LoggedRow<'a, V>| {
            is_keyed && new.is_some_and(|new| identity.iter().all(|&at| old[at] == new[at]))
        };
        let is_given = |row: &&LoggedRow<'a, V>| !is_fetched && row.iter().all(Option::is_some);
        let (gone, unknown) = (old.filter(|it| !keeps_key(it)), new.filter(|it| !is_given(it)));
        let mut chunks = Vec::new();
        for row in gone.into_iter().chain(unknown) {
            let key = identity.iter().flat_map(|&at| &row[at]).map(V::value);
            chunks.extend(edits.delete(key).map_err(|_| UNDECODED)?);
        }
        // Where a key may repeat, another row may still have the one that has gone.
        for row in gone.filter(|_| *is_fetched).into_iter().chain(unknown) {
            let constant =
                |&at: &usize| V::constant(row[at].as_ref()?, &table.schema.columns()[at]);
            let key: Option<Vec<_>> = identity.iter().map(constant).collect();
            self.wanted.insert(key.ok_or("a row can't be fetched by its key")?);
        }
        if let Some(row) = new.filter(is_given) {
            chunks.extend(edits.put(row.iter().flatten().map(V::value)).map_err(|_| UNDECODED)?);
        }
        Ok(chunks)
    }
}

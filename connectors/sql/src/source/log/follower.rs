//! One run on a log: the rounds that bring it level with a snapshot, and the tables that come of it.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use futures::{TryStreamExt, stream};
use itertools::{Itertools, izip};
use tablecast_core::{Error, Extent, LogRead, Part, ReadRequest, Result, State, TableRead};
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Changes, LogConnection, LogValues, LoggedTable,
    changes::{Definition, TableChanges, TableState},
    edits::{Chunk, bytes_of},
    logged,
    spool::{Spool, Spooled},
};
use crate::source::{
    Reader, SqlSource, Survey,
    relation::Relation,
    scan::Scan,
    selection::{self, Origin, Selection, in_order},
};

/// How long a run tries for a snapshot that will do.
const PATIENCE: Duration = Duration::from_secs(30);

const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// How many keys one statement fetches.
const KEYS_AT_ONCE: usize = 500;

/// The connections that read a log, and what they know of its tables.
pub(super) struct Follower<L: LogConnection> {
    pub log: L,
    reader: L::Reader,
    selection: Selection,
    relations: Vec<Relation<L::Reader>>,
    definitions: Vec<Definition>,
    /// Whether the log was opened at its end, and not where the stored tables left off.
    starts_over: bool,
}

impl<L: LogConnection> Follower<L> {
    pub async fn open(source: &SqlSource<L::Reader>, request: &ReadRequest) -> Result<Self> {
        let (mut reader, selection) = source.discover(request).await?;
        let relations = source.describe(&mut reader, &selection, request);
        let (tables, position) = (logged(&relations.await?)?, request.position()?);
        let is_first = position.is_none();
        let (log, lost) =
            L::open(&mut reader, &source.log_setup(request), &tables, position).await?;
        if let Some(why) = &lost {
            request.notices().say(format_args!("every table is read again: {why}"));
        }
        let (relations, definitions) = Default::default();
        Ok(Self {
            log,
            reader,
            selection,
            relations,
            definitions,
            starts_over: is_first || lost.is_some(),
        })
    }

    /// Reads up to the log's end. It gives itself back, unless tables are read whole: they take its
    /// snapshot along, and may take longer than a server lets a log's reader idle.
    pub async fn read(
        mut self,
        source: &SqlSource<L::Reader>,
        request: &ReadRequest,
    ) -> Result<(LogRead, Option<Self>)> {
        let mut changes = Changes::new(request, std::mem::take(&mut self.starts_over));
        let token = self.catch_up(source, request, &mut changes).await?;
        let position = State::new(&self.log.position())?;
        let Changes { tables: mut all, mut spool, .. } = changes;
        let mut scans = Vec::new();
        for (table, relation) in all.iter_mut().zip(&self.relations) {
            let reader = &mut self.reader;
            let scan = async {
                if table.is_whole {
                    return source
                        .scan(reader, relation, &Survey::default(), request)
                        .await
                        .map(Some);
                }
                fetch(reader, relation, table, &mut spool, request).await.map(|()| None)
            };
            scans.push(scan.await.map_err(|error| error.table(&relation.name))?);
        }
        if scans.iter().all(Option::is_none) {
            L::rest(&mut self.reader).await?;
            let tables = all.into_iter().map(edited).try_collect()?;
            return Ok((LogRead::new(in_order(&self.selection, tables), position), Some(self)));
        }
        // The position is acknowledged by another connection, which doesn't need this to succeed.
        let _ = self.log.close().await;
        let statements = scans.iter().flatten().map(Scan::statements).sum();
        let snapshot = source.snapshot(self.reader, token, statements);
        let read = |(table, scan): (_, Option<Scan>)| match scan {
            Some(scan) => whole(table, scan.start(&snapshot)),
            None => edited(table),
        };
        let tables = izip!(all, scans).map(read).try_collect()?;
        Ok((LogRead::new(in_order(&self.selection, tables), position), None))
    }

    /// Goes round until the log is read up to a snapshot that will do, and gives that one's token.
    async fn catch_up(
        &mut self,
        source: &SqlSource<L::Reader>,
        request: &ReadRequest,
        changes: &mut Changes<L::Values>,
    ) -> Result<Option<String>> {
        let mut first_miss = None;
        loop {
            let is_as_asked = |(name, origin): (&String, _)| {
                request.leaves_out(name) == matches!(origin, &Origin::LeftOut(_))
            };
            let is_outdated = self.log.is_outdated() || !self.selection.iter().all(is_as_asked);
            if is_outdated {
                self.selection = source.choose(&mut self.reader, request).await?;
            }
            let names = selection::tables(&self.selection);
            let token = self.log.begin(&mut self.reader, &names, changes).await?;
            if is_outdated {
                self.define(source, request).await?;
            }
            let fresh = changes.begin(&self.definitions);
            if !fresh.is_empty() {
                let tables = self.definitions.iter().map(|it| it.table.clone()).collect_vec();
                self.log.admit(&mut self.reader, &tables, &fresh).await?;
            } else if self.log.read(&mut self.reader, changes).await? {
                return Ok(token);
            } else {
                let tried = first_miss.get_or_insert_with(Instant::now).elapsed();
                if tried > PATIENCE {
                    let error = Error::transient("no snapshot can be placed in the log without a lock")
                        .hint("give a busy table a primary key and no `filter`, or run when it is quieter");
                    return Err(changes.in_doubt().into_iter().fold(error, Error::table));
                }
                tokio::time::sleep((tried / 10).min(LONGEST_PAUSE)).await;
            }
            L::rest(&mut self.reader).await?;
        }
    }

    async fn define(&mut self, source: &SqlSource<L::Reader>, request: &ReadRequest) -> Result<()> {
        let Self { reader, selection, log, .. } = self;
        self.relations = source.describe(reader, selection, request).await?;
        let tables = logged(&self.relations)?;
        let stamps = log.define(reader, &tables).await?;
        let define = |(relation, table, stamp): (&Relation<_>, LoggedTable, String)| {
            let (key, primary) = (relation.schema().key(), relation.stored.key());
            let is_unique = !primary.is_empty() && primary.iter().all(|it| key.contains(it));
            let may_repeat = !key.is_empty() && (!is_unique || log.defers_key(&table.name));
            let facts = (relation.schema(), relation.condition(&[]), stamp);
            let mut facts = serde_json::to_vec(&facts)?;
            for mark in relation.masking.marks() {
                serde_json::to_writer(&mut facts, &mark)?;
            }
            Ok::<_, Error>(Definition {
                name: relation.name.clone(),
                is_fetched: relation.options.filter.is_some() || may_repeat,
                state: TableState {
                    digest: xxh3_64(&facts),
                    known_columns: relation.known_columns.clone(),
                },
                masking: relation.masking.clone(),
                table,
            })
        };
        self.definitions = izip!(&self.relations, tables, stamps).map(define).try_collect()?;
        Ok(())
    }
}

/// Adds the snapshot's rows for the keys that a table wants, after all its other changes.
async fn fetch<R: Reader, V>(
    reader: &mut R,
    relation: &Relation<R>,
    table: &mut TableChanges<V>,
    spool: &mut Spool,
    request: &ReadRequest,
) -> Result<()> {
    let schema = relation.schema();
    let key = schema.key().iter().map(|name| relation.column(name)).collect_vec();
    for keys in std::mem::take(&mut table.wanted).into_iter().collect_vec().chunks(KEYS_AT_ONCE) {
        let conditions = [is_among(&key, keys)];
        relation.count_zero_dates(reader, &conditions, request.notices()).await?;
        let (select, mut seen) = (relation.select(&conditions), HashSet::new());
        let mut batches = select.rows(reader);
        while let Some(rows) = batches.try_next().await? {
            let found = bytes_of(&rows.project(&schema.key_indices())?)?;
            if !found.iter().all(|it| seen.insert(it.owned())) {
                return Err(Error::data(format!(
                    "two rows have one key ({})",
                    schema.key().join(", ")
                ))
                .hint("choose a `key` that is unique; `run --full` names the rows"));
            }
            spool.add(Chunk { deletes: None, rows: Some(rows) }, &mut table.pieces)?;
        }
    }
    Ok(())
}

/// In a list of rows, MariaDB wouldn't convert a text to its column's character set.
fn is_among(columns: &[String], keys: &[Vec<String>]) -> String {
    let is_key = |key: &Vec<String>| {
        columns.iter().zip(key).map(|(column, value)| format!("{column} = {value}")).join(" and ")
    };
    match columns {
        [column] => format!("{column} in ({})", keys.iter().flatten().format(", ")),
        _ => keys.iter().map(is_key).join(" or "),
    }
}

fn edited<V>(TableChanges { definition, pieces, .. }: TableChanges<V>) -> Result<TableRead> {
    let Definition { name, masking, state, .. } = definition;
    let read = match pieces.is_empty() {
        true => TableRead::nothing_new(name),
        false => TableRead::new(name, masking.published)
            .with_extent(Extent::Edits)
            .with_part(Part::new(stream::iter(pieces.into_iter().map(Spooled::take)))),
    };
    Ok(read.with_state(State::new(&state)?))
}

fn whole<V: LogValues>(table: TableChanges<V>, read: TableRead) -> Result<TableRead> {
    let TableChanges { definition, edits, .. } = table;
    let window = edits.map(|mut edits| edits.finish()).transpose();
    let window = window.map_err(|error| error.table(&definition.name))?.unwrap_or_default();
    let read = window.overlay(read, definition.masking.published.key_indices())?;
    Ok(read.with_state(State::new(&definition.state)?))
}

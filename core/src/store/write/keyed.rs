//! Takes rows into a keyed table, writing only those that differ from what it has.
//!
//! Every row stands for itself by two hashes, of its key and of its values. The rows that arrive,
//! the keys to delete and the stored rows that they may touch all go to a [`Matcher`], which hands
//! back the entries of one key at a time. Meanwhile the rows themselves wait in a [`Spool`], and
//! only those that win their key, and differ from the stored row, are written.
//!
//! Say that a table has `(1, a)`, `(2, b)` and `(3, c)`, and a run brings `(1, a)`, `(2, x)`, a
//! delete of 3, and then `(3, y)` and `(4, z)`.
//!
//! | key | entries | result |
//! |---|---|---|
//! | 1 | old `a`, new `a` | nothing: the values hash alike |
//! | 2 | old `b`, new `x` | an update: `b` is removed and `x` is written |
//! | 3 | old `c`, delete, new `y` | an update too, since a delete only undoes what came before it |
//! | 4 | new `z` | an insert |
//!
//! An entry's place is the number of rows that arrived before it. So a delete shares its place with
//! the row that comes next, and is the earlier of the two.

use std::iter;

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt, future, stream};
use itertools::Itertools;
use roaring::RoaringTreemap;

use super::{
    open_table::{self, Edit, OpenTable},
    parts::{Incoming, PartReader},
    spool::{MOST_STORED, Spool},
};
use crate::{
    Batches, Cells, Error, Extent, Part, Result, Schema,
    store::{
        catalog::Updates,
        matching::{Digest, Entry, Hasher, Matcher, Side, UniquenessCheck},
        read::Lookup,
        table::{Kind, TableOptions},
        task,
    },
};

/// Up to this many keys are also kept in memory, to pick out the stored rows that they touch.
pub(super) const FEW_KEYS: u64 = 1 << 20;

/// How the rows of a run meet those of a keyed table.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    /// The run has every key, so a stored row that it lacks is deleted.
    whole: bool,
    /// A key may come twice, in an order that matters.
    ordered: bool,
    /// A key that comes twice is an error.
    unique: bool,
    /// The column whose highest value wins.
    rank: Option<usize>,
}

impl Rules {
    /// Those for a read of this schema and extent.
    pub fn new(
        table: &OpenTable,
        options: &TableOptions,
        (read, extent): (&Schema, Extent),
    ) -> Result<Self> {
        let schema = &table.layout.schema;
        Ok(Self {
            whole: table.is_replaced,
            ordered: extent.has_deletes()
                || table.kind == Kind::Merge && read.key() != schema.key(),
            unique: table.kind == Kind::Snapshot && extent != Extent::Edits,
            rank: options.latest_by.as_ref().map(|it| schema.require(it)).transpose()?,
        })
    }
}

/// What becomes of a stored row whose key a run doesn't bring.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unseen {
    Stays,
    /// It stays only if it is among all the source's keys.
    Swept,
    /// The run replaces the table, so no stored row outranks a new one either.
    Goes,
}

/// What becomes of each row.
#[derive(Default)]
struct Comparison {
    /// The places of the new rows that are kept.
    kept: RoaringTreemap,
    /// The ids of the stored rows that go.
    removed: RoaringTreemap,
    /// The places of those that replace a stored row, and the ids of the rows that they replace.
    updates: Updates,
    /// The first place at which a key came again, and the id of the stored row that has that key.
    repeat: Option<(u64, Option<u64>)>,
}

impl Comparison {
    fn judge(&mut self, entries: &[Entry], unseen: Unseen) {
        // The first release told `1.1` from `1.10`, so one key may have several stored rows.
        let stored = || entries.iter().filter(|entry| entry.side == Side::Old);
        let old = stored().max_by_key(|entry| entry.digest.rank);
        let (mut winner, mut deleted, mut present) = (None::<&Entry>, None, false);
        for entry in entries {
            match entry.side {
                Side::Delete => deleted = Some(entry.at),
                Side::Present => present = true,
                Side::Old | Side::New => {}
            }
        }
        for new in
            entries.iter().filter(|it| it.side == Side::New && deleted.is_none_or(|at| at <= it.at))
        {
            if winner.is_some() {
                self.repeat = self.repeat.into_iter().chain([(new.at, old.map(|it| it.at))]).min();
            }
            winner = winner.filter(|best| best.digest.rank > new.digest.rank).or(Some(new));
        }
        match (old, winner) {
            (Some(old), Some(new)) => {
                let stale = deleted.is_none()
                    && unseen != Unseen::Goes
                    && new.digest.rank < old.digest.rank;
                let same = stored().find(|it| it.digest.values == new.digest.values);
                let stays = if stale { Some(old) } else { same }.map(|it| it.at);
                self.removed.extend(stored().map(|it| it.at).filter(|at| Some(*at) != stays));
                if stays.is_none() {
                    self.kept.insert(new.at);
                    self.updates.new.insert(new.at);
                    self.updates.old.insert(old.at);
                }
            }
            (Some(_), None) if deleted.is_some() || unseen != Unseen::Stays && !present => {
                self.removed.extend(stored().map(|it| it.at));
            }
            (None, Some(new)) => drop(self.kept.insert(new.at)),
            _ => {}
        }
    }
}

/// The hashes of what has arrived.
struct Arrived {
    matcher: Matcher,
    rows: u64,
    /// The keys, unless there are too many, and the positions of their columns.
    keys: Option<Lookup>,
    key: Vec<usize>,
}

impl Arrived {
    fn note(&mut self, arrival: Incoming, digests: &[Digest]) -> Result<Option<RecordBatch>> {
        self.keys.take_if(|keys| keys.count() + digests.len() as u64 > FEW_KEYS);
        match (&mut self.keys, &arrival) {
            (Some(keys), Incoming::Rows(batch)) => {
                keys.add_hashed(&batch.project(&self.key)?, digests)
            }
            (Some(keys), Incoming::Deletes(batch)) => keys.add_hashed(batch, digests),
            (None, _) => {}
        }
        let first = self.rows;
        match arrival {
            Incoming::Rows(batch) => {
                self.rows += batch.num_rows() as u64;
                self.matcher.add(Side::New, digests, first..).map(|()| Some(batch))
            }
            Incoming::Deletes(_) => {
                self.matcher.add(Side::Delete, digests, iter::repeat(first)).map(|()| None)
            }
        }
    }
}

/// Compares the parts' rows with the stored ones, and writes those that differ.
pub(super) async fn write(
    table: &OpenTable,
    reader: &PartReader,
    (parts, all_keys): (Vec<Part>, Option<Batches>),
    rules: Rules,
) -> Result<Edit> {
    let (hasher, old) = (Hasher::for_writing(&table.layout.schema, rules.rank), table.stored());
    let comparable = table.head.as_ref().is_some_and(|it| table.layout.continues(&it.layout));
    if old.count() == 0 || !comparable {
        let arrivals = hashed(reader, parts, rules, (&hasher, Hasher::keys_of));
        let edit = load_first(table, arrivals, &hasher, rules).await?;
        return Ok(Edit { removed: edit.removed | old.ids(), ..edit });
    }
    let mut arrivals = hashed(reader, parts, rules, (&hasher, Hasher::rows));
    let all_keys = all_keys.filter(|_| !rules.whole);
    let unseen = match all_keys {
        Some(_) => Unseen::Swept,
        None if rules.whole => Unseen::Goes,
        None => Unseen::Stays,
    };
    let key = table.layout.schema.key_indices();
    let keys = (unseen == Unseen::Stays).then(|| Lookup::new(&table.layout.schema, &key));
    let mut arrived = Arrived { matcher: Matcher::new(table.store.scratch()), rows: 0, keys, key };
    // Most rows of a whole table come again as they were.
    let known = old.page(0, if unseen == Unseen::Goes { MOST_STORED } else { 0 });
    let mut spool = Spool::new(&table.layout.schema.arrow(), table.store.scratch(), known.count())?;
    let (mut ids, mut stored) = (known.ids().into_iter(), hasher.of_stream(known.stream()));
    while let Some(digests) = stored.try_next().await? {
        spool.know(&digests);
        arrived.matcher.add(Side::Old, &digests, &mut ids)?;
    }
    while let Some((arrival, digests)) = arrivals.try_next().await? {
        if let Some(batch) = arrived.note(arrival, &digests)? {
            spool.push(&batch, &digests)?;
        }
    }
    let Arrived { mut matcher, keys, .. } = arrived;
    if let Some(mut all_keys) = all_keys {
        let fit = reader.fit.of_key()?;
        while let Some(batch) = all_keys.try_next().await? {
            matcher.add(Side::Present, &hasher.keys(&fit.apply(&batch)?)?, iter::repeat(0))?;
        }
    }
    let touched = match keys {
        Some(keys) => keys.find(&old).await?,
        None => old.page(known.count(), u64::MAX),
    };
    matcher.add_stored(Side::Old, &hasher, &touched).await?;
    let comparison =
        matcher.fold(Comparison::default(), move |it, group| it.judge(group, unseen)).await?;
    if let Some((place, twin)) = comparison.repeat.filter(|_| rules.unique) {
        let row = match twin {
            Some(id) => old.only(&[id].into()).stream(),
            None => spool.take([place].into())?,
        };
        return Err(repeated(&table.layout.schema, row, place).await?);
    }
    let Comparison { kept, removed, mut updates, .. } = comparison;
    let kept_ids = kept.iter().zip(table.listing.next_row_id..);
    updates.new =
        kept_ids.filter(|(place, _)| updates.new.contains(*place)).map(|(_, id)| id).collect();
    let written = table.folder.write(table.layout.stored(), spool.take(kept)?).await?;
    let added = open_table::number(written, table.listing.next_row_id);
    Ok(Edit { added, removed, updates, ..Edit::default() })
}

/// With nothing to compare with, rows go straight to their files, and any that a later row
/// overrides is then deleted from them.
async fn load_first(
    table: &OpenTable,
    arrivals: Hashed,
    hasher: &Hasher,
    rules: Rules,
) -> Result<Edit> {
    let scratch = table.store.scratch();
    let (mut uniqueness, mut matcher, mut rows) =
        (UniquenessCheck::new(scratch), Matcher::new(scratch), 0);
    let mut note = |(arrival, keys): (Incoming, Vec<Digest>)| {
        uniqueness.add(&keys)?;
        match arrival {
            Incoming::Deletes(_) => {
                matcher.add(Side::Delete, &keys, iter::repeat(rows)).map(|()| None)
            }
            Incoming::Rows(batch) => {
                rows += batch.num_rows() as u64;
                Ok(Some(batch))
            }
        }
    };
    let batches = arrivals.try_filter_map(|arrived| future::ready(note(arrived)));
    let written = table.folder.write(table.layout.stored(), batches.boxed()).await?;
    let (added, first_id) =
        (open_table::number(written, table.listing.next_row_id), table.listing.next_row_id);
    let loaded = table.rows_in(&added);
    let mut edit = Edit { added, ..Edit::default() };
    if uniqueness.proves_unique().await? {
        return Ok(edit);
    }

    matcher.add_stream(Side::New, hasher, loaded.stream(), 0..).await?;
    let overridden = |(lost, comparison): &mut (RoaringTreemap, Comparison), group: &[Entry]| {
        // Nearly every key comes once, and has nothing to be judged against.
        if group.len() > 1 {
            lost.extend(group.iter().filter(|it| it.side == Side::New).map(|entry| entry.at));
            comparison.judge(group, Unseen::Stays);
        }
    };
    let (lost, comparison) = matcher.fold(Default::default(), overridden).await?;
    if let Some((place, _)) = comparison.repeat.filter(|_| rules.unique) {
        return Err(repeated(&table.layout.schema, loaded.page(place, 1).stream(), place).await?);
    }
    edit.removed = (lost - comparison.kept).iter().map(|place| first_id + place).collect();
    Ok(edit)
}

type Hashed = stream::BoxStream<'static, Result<(Incoming, Vec<Digest>)>>;

type Hash = fn(&Hasher, &RecordBatch) -> Result<Vec<Digest>>;

/// Pulls and hashes each part on a task of its own.
fn hashed(
    reader: &PartReader,
    parts: Vec<Part>,
    rules: Rules,
    (hasher, of_rows): (&Hasher, Hash),
) -> Hashed {
    let pull = |(number, part)| {
        let hasher = hasher.clone();
        let hash = reader.pull(number, part).map(move |arrival| {
            let arrival = arrival?;
            let digests = match &arrival {
                Incoming::Rows(batch) => of_rows(&hasher, batch)?,
                Incoming::Deletes(keys) => hasher.keys(keys)?,
            };
            Ok((arrival, digests))
        });
        task::ahead(hash)
    };
    let parts = stream::iter(parts.into_iter().enumerate().map(pull).collect_vec());
    parts.flatten_unordered(if rules.ordered { 1 } else { *task::WIDTH }).boxed()
}

/// The error for a key that came twice, given the one row in which it came again.
async fn repeated(schema: &Schema, row: Batches, place: u64) -> Result<Error> {
    let batches: Vec<_> = row.try_collect().await?;
    let mut key = Vec::new();
    for batch in batches.iter().filter(|batch| batch.num_rows() > 0) {
        let cells = Cells::of(batch, schema)?;
        key.extend(
            schema.key_indices().iter().map(|&column| cells[column].get(0).unwrap_or_default()),
        );
    }
    Ok(Error::data(format!(
        "the key ({}) = ({}) comes twice",
        schema.key().join(", "),
        key.join(", ")
    ))
    .row(place + 1)
    .hint("choose a `key` that is unique, or set `kind = \"merge\"` so that the last row wins"))
}

//! Applies inserts and deletes to a table with no key, where a delete names a row by all its values.
//!
//! Equal rows can't be told apart, so only their count matters. Say that a table has `a`, `a` and
//! `b`, and a run brings a delete of `a`, and then `c` and its delete. One stored `a` goes, and `c`
//! is never seen.

use std::iter;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use roaring::RoaringTreemap;

use super::{
    keyed::FEW_KEYS,
    open_table::{self, Edit, OpenTable},
    parts::{Incoming, PartReader},
    spool::Spool,
};
use crate::{
    Error, Part, Result,
    store::{
        matching::{Entry, Hasher, Matcher, Side},
        read::Lookup,
    },
};

/// What is left of a run's rows and deletes, once they have cancelled each other.
#[derive(Default)]
struct Balance {
    /// The places of the new rows that are written.
    kept: RoaringTreemap,
    /// The ids of the stored rows that go.
    removed: RoaringTreemap,
    /// Whether a delete found nothing.
    lacks_row: bool,
}

impl Balance {
    fn settle(&mut self, equals: &[Entry]) {
        let places = |side| equals.iter().filter(move |it| it.side == side).map(|it| it.at);
        let (new, deletes) = (places(Side::New).count(), places(Side::Delete).count());
        self.kept.extend(places(Side::New).skip(deletes));
        self.lacks_row |= deletes > new + places(Side::Old).count();
        self.removed.extend(places(Side::Old).take(deletes.saturating_sub(new)));
    }
}

pub(super) async fn write(
    table: &OpenTable,
    reader: &PartReader,
    parts: Vec<Part>,
) -> Result<Edit> {
    let (schema, scratch) = (&table.layout.schema, table.store.scratch());
    let (hasher, mut matcher) = (Hasher::new(schema), Matcher::new(scratch));
    let mut spool = Spool::new(&schema.arrow(), scratch, 0)?;
    let mut deleted = Some(Lookup::new(schema, &(0..schema.columns().len()).collect_vec()));
    let pulls = parts.into_iter().enumerate().map(|(number, part)| reader.pull(number, part));
    let (mut arrivals, mut rows) = (stream::iter(pulls.collect_vec()).flatten(), 0);
    while let Some(arrival) = arrivals.try_next().await? {
        match arrival {
            Incoming::Rows(batch) => {
                let digests = hasher.rows(&batch)?;
                matcher.add(Side::New, &digests, rows..)?;
                spool.push(&batch, &digests)?;
                rows += batch.num_rows() as u64;
            }
            Incoming::Deletes(batch) => {
                matcher.add(Side::Delete, &hasher.rows(&batch)?, iter::repeat(0))?;
                deleted.take_if(|it| it.count() > FEW_KEYS);
                deleted.iter_mut().try_for_each(|it| it.add(&batch))?;
            }
        }
    }
    let touched = match deleted {
        Some(deleted) => deleted.find(&table.stored()).await?,
        None => table.stored(),
    };
    matcher.add_stored(Side::Old, &hasher, &touched).await?;
    let Balance { kept, removed, lacks_row } =
        matcher.fold(Balance::default(), Balance::settle).await?;
    if lacks_row {
        return Err(Error::data("the source deletes a row that the table doesn't have")
            .hint("read it whole with `run --full`"));
    }
    let written = table.folder.write(table.layout.stored(), spool.take(kept)?).await?;
    let added = open_table::number(written, table.listing.next_row_id);
    Ok(Edit { added, removed, ..Edit::default() })
}

//! Takes rows into a table with no key, in their order.

use std::collections::{BTreeMap, VecDeque};

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use roaring::RoaringTreemap;

use super::{
    draft::Origin,
    open_table::{self, Edit, OpenTable},
    parts::{Incoming, PartReader},
};
use crate::{
    Error, ErrorKind, Part, Result,
    store::{
        catalog::Version,
        files::{RowSet, Slice},
        matching::Hasher,
        table::{Kind, TableOptions},
        task,
    },
};

/// Writes each part to files of its own, several at once.
pub(super) async fn write(
    table: &OpenTable,
    reader: &PartReader,
    parts: Vec<Part>,
) -> Result<Edit> {
    let (folder, stored, reader) = (table.folder.clone(), table.layout.stored(), reader.clone());
    let write = move |(number, part): (usize, Part)| {
        let (folder, stored, origin) = (folder.clone(), stored.clone(), part.origin.clone());
        let batches = reader.pull(number, part).map(|arrival| match arrival? {
            Incoming::Rows(batch) => Ok(batch),
            Incoming::Deletes(_) => Err(Error::config("only a `merge` table takes deletes")),
        });
        task::spawn(async move { Ok((origin, folder.write(stored, task::ahead(batches)).await?)) })
    };
    let mut written = stream::iter(parts).enumerate().map(write).buffered(*task::WIDTH).boxed();
    let first = table.listing.next_row_id;
    let (mut edit, mut next) = (Edit::default(), first);
    while let Some((origin, objects)) =
        written.try_next().await.map_err(|error| error.after_rows(next - first))?
    {
        let ids = next..next + objects.iter().map(|file| file.rows).sum::<u64>();
        edit.added.extend(open_table::number(objects, next));
        next = ids.end;
        edit.origins
            .extend(origin.filter(|_| table.kind == Kind::Append).map(|name| Origin { name, ids }));
    }
    Ok(edit)
}

/// Has an edit remove the rows that its new ones replace, or push out of a ring.
pub(super) async fn make_room(
    table: &OpenTable,
    mut edit: Edit,
    options: &TableOptions,
) -> Result<Edit> {
    let old = table.stored();
    if table.may_repeat() && are_same(&old, &table.rows_in(&edit.added)).await? {
        table
            .folder
            .discard(edit.added.iter().map(|file| file.object.name.clone()).collect_vec())
            .await;
        return Ok(table.repeat());
    }
    edit.removed = match (&table.head, options.capacity) {
        (Some(head), None) if !table.is_replaced => {
            replace_origins(table, head, &old, &mut edit).await?
        }
        (_, None) => old.ids(),
        (_, Some(capacity)) if table.is_replaced => {
            old.ids() | overflow(edit.added_ids(), capacity)
        }
        (_, Some(capacity)) => overflow(old.ids() | edit.added_ids(), capacity),
    };
    Ok(edit)
}

/// The ids of the stored rows that the edit's origins replace. An origin that gave just the rows
/// that it had is taken out of the edit, so that a file which is sent twice is no change.
async fn replace_origins(
    table: &OpenTable,
    head: &Version,
    old: &RowSet,
    edit: &mut Edit,
) -> Result<RoaringTreemap> {
    let new = table.rows_in(&edit.added);
    let (stored, mut replaced, mut repeated) =
        (old.ids(), RoaringTreemap::new(), RoaringTreemap::new());
    // Several parts may have one origin, and replace its earlier rows together.
    let mut origins = BTreeMap::<&str, RoaringTreemap>::new();
    for origin in &edit.origins {
        origins.entry(&origin.name).or_default().insert_range(origin.ids.clone());
    }
    for (name, ids) in origins {
        let earlier = table.store.catalog.rows_from(head.table_id, &[name]).await? & &stored;
        if !ids.is_empty() && are_same(&old.only(&earlier), &new.only(&ids)).await? {
            repeated |= ids;
        } else {
            replaced |= earlier;
        }
    }
    edit.origins.retain(|origin| !repeated.contains(origin.ids.start));
    // `gc` takes the files that this leaves unlisted.
    edit.added.retain(|file| file.row_ids.is_disjoint(&repeated));
    Ok(replaced)
}

/// All but the latest `capacity` ids.
fn overflow(mut ids: RoaringTreemap, capacity: u64) -> RoaringTreemap {
    let first_kept = ids.select(ids.len().saturating_sub(capacity));
    ids.remove_range(first_kept.unwrap_or(u64::MAX)..);
    ids
}

/// Whether the old rows can stand for the new. Those of a damaged file can't, so a run replaces it.
async fn are_same(old: &RowSet, new: &RowSet) -> Result<bool> {
    if old.count() != new.count() {
        return Ok(false);
    }
    match have_same_rows(old, new).await {
        Ok(true) => old.is_sound().await,
        Err(error) if error.kind() == ErrorKind::Data => Ok(false),
        compared => compared,
    }
}

/// Whether equally many rows are the same, in the same order. It stops at the first difference.
async fn have_same_rows(old: &RowSet, new: &RowSet) -> Result<bool> {
    // The same rows mostly come in the same batches, and so make the same bytes.
    let files = |rows: &RowSet| -> Option<Vec<_>> {
        let whole = |Slice { file, ids }: &Slice| {
            file.object.checksum.filter(|_| ids.len() == file.row_ids.len())
        };
        rows.slices.iter().map(whole).collect()
    };
    if files(old).is_some_and(|old| Some(old) == files(new)) {
        return Ok(true);
    }
    let hasher = Hasher::new(new.schema());
    let (mut old, mut new, mut unmatched) =
        (hasher.of_stream(old.stream()), hasher.of_stream(new.stream()), VecDeque::new());
    while let Some(digests) = new.try_next().await? {
        while unmatched.len() < digests.len()
            && let Some(more) = old.try_next().await?
        {
            unmatched.extend(more);
        }
        if digests
            .iter()
            .any(|new| unmatched.pop_front().is_none_or(|old| old.values != new.values))
        {
            return Ok(false);
        }
    }
    Ok(true)
}

//! Takes rows into a table with no key, in their order.

use futures::{StreamExt, TryStreamExt, stream};
use roaring::RoaringTreemap;
use xxhash_rust::xxh3::Xxh3;

use super::{
    draft::Origin,
    open_table::{self, Edit, OpenTable},
    parts::{Incoming, PartReader},
};
use crate::{
    Error, Part, Result,
    store::{
        catalog::Version,
        files::RowSet,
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
    for origin in &mut edit.origins {
        let earlier =
            table.store.catalog.rows_from(head.table_id, &[&origin.name]).await? & &stored;
        let mut ids = RoaringTreemap::new();
        ids.insert_range(origin.ids.clone());
        if !ids.is_empty()
            && ids.len() == earlier.len()
            && digest(&old.only(&earlier)).await? == digest(&new.only(&ids)).await?
        {
            repeated |= ids;
            origin.ids = 0..0;
        } else {
            replaced |= earlier;
        }
    }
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

/// A hash of the rows and their order.
async fn digest(rows: &RowSet) -> Result<u128> {
    let (hasher, mut batches, mut all) = (Hasher::new(rows.schema()), rows.stream(), Xxh3::new());
    while let Some(batch) = batches.try_next().await? {
        hasher.rows(&batch)?.iter().for_each(|row| all.update(&row.values.to_le_bytes()));
    }
    Ok(all.digest128())
}

//! Our own record of the rows that are deleted from each data file.
//!
//! A commit adds just the ids that it deletes. Reading all those entries would cost more with every
//! commit, so now and then an entry is a checkpoint, with all the ids so far. A version's deletes
//! are its last checkpoint and the entries since.

use std::collections::HashMap;

use roaring::{MultiOps, RoaringTreemap};

use super::{Connection, sql};
use crate::{
    Result,
    store::files::{DataFile, decode_ids, encode_ids},
};

/// A checkpoint comes after this many entries, and one more for each [`DELETES_PER_ENTRY`] that it
/// would hold. So checkpoints add at most about a kilobyte to a commit.
const FEWEST_ENTRIES: u64 = 32;
const DELETES_PER_ENTRY: u64 = 512;

/// The entries of one data file over a range of snapshots.
pub(super) struct Deleted {
    ids: RoaringTreemap,
    entries: u64,
    has_checkpoint: bool,
}

impl Deleted {
    /// A file as it was before them, as it is after.
    pub fn applied_to(self, mut file: DataFile) -> DataFile {
        let earlier = if self.has_checkpoint { 0 } else { file.delete_entries };
        file.delete_entries = earlier + self.entries;
        file.without(&self.ids)
    }
}

/// What each of a table's files at `snapshot` has lost since the snapshot `known`, by the file's id.
pub(super) async fn between(
    catalog: &mut Connection,
    table_id: i64,
    known: i64,
    snapshot: i64,
) -> Result<HashMap<i64, Deleted>> {
    let query = sql!(
        "WITH listed AS MATERIALIZED (
             SELECT data_file_id, coalesce((
                 SELECT snapshot_id FROM tablecast_deleted_rows
                 WHERE data_file_id = f.data_file_id AND snapshot_id BETWEEN $3 AND $2
                     AND is_checkpoint
                 ORDER BY snapshot_id DESC LIMIT 1), $3) AS since
             FROM (SELECT * FROM ducklake_data_file WHERE table_id = $1 AND end_snapshot IS NULL
                   UNION ALL
                   SELECT * FROM ducklake_data_file WHERE table_id = $1 AND end_snapshot > $2) f
             WHERE begin_snapshot <= $2)
         SELECT d.data_file_id, d.row_ids, d.is_checkpoint
         FROM listed CROSS JOIN tablecast_deleted_rows d
         WHERE d.data_file_id = listed.data_file_id AND d.snapshot_id BETWEEN listed.since AND $2",
        table_id,
        snapshot,
        known + 1,
    );
    let mut all = HashMap::<_, (Vec<_>, bool)>::new();
    for (file, ids, is_checkpoint) in query.all::<(i64, Vec<u8>, i64)>(catalog).await? {
        let (entries, has_checkpoint) = all.entry(file).or_default();
        entries.push(decode_ids(&ids)?);
        *has_checkpoint |= is_checkpoint != 0;
    }
    // One at a time, each union would copy the ids so far.
    let deleted = |(entries, has_checkpoint): (Vec<_>, _)| Deleted {
        entries: entries.len() as u64,
        ids: entries.union(),
        has_checkpoint,
    };
    Ok(all.into_iter().map(|(file, entries)| (file, deleted(entries))).collect())
}

/// Records that a snapshot deletes `ids`, which leaves a file as it is given.
pub(super) async fn add(
    catalog: &mut Connection,
    snapshot: i64,
    (id, file): (i64, &DataFile),
    ids: &RoaringTreemap,
) -> Result<()> {
    let is_checkpoint =
        file.delete_entries >= FEWEST_ENTRIES + file.deleted_rows() / DELETES_PER_ENTRY;
    let ids = if is_checkpoint { encode_ids(&file.deleted_ids())? } else { encode_ids(ids)? };
    let insert = sql!(
        "INSERT INTO tablecast_deleted_rows VALUES ($1, $2, $3, $4)",
        id,
        snapshot,
        i64::from(is_checkpoint),
        ids
    );
    insert.run(catalog).await.map(drop)
}

/// Removes the entries of a table's files that no read from the snapshot `kept` on needs.
pub(in crate::store) async fn forget_deletes(
    catalog: &mut Connection,
    table_id: i64,
    kept: i64,
) -> Result<()> {
    let query = sql!(
        "SELECT data_file_id, max(snapshot_id)
         FROM ducklake_data_file JOIN tablecast_deleted_rows USING (data_file_id)
         WHERE table_id = $1 AND snapshot_id < $2 AND is_checkpoint GROUP BY data_file_id",
        table_id,
        kept,
    );
    for (file, checkpoint) in query.all::<(i64, i64)>(catalog).await? {
        let removal = sql!(
            "DELETE FROM tablecast_deleted_rows WHERE data_file_id = $1 AND snapshot_id < $2",
            file,
            checkpoint
        );
        removal.run(catalog).await?;
    }
    Ok(())
}

/// Each deleted row of a file by its id, with the snapshot that deleted it. Where that has expired,
/// it may be a later one that has expired too.
pub(in crate::store) async fn delete_history(
    catalog: &mut Connection,
    file: i64,
) -> Result<Vec<(u64, i64)>> {
    let (mut history, mut seen, mut after) = (Vec::new(), RoaringTreemap::new(), 0);
    loop {
        // Every entry from format 1 is a checkpoint, so all at once could be very large.
        let query = sql!(
            "SELECT snapshot_id, row_ids FROM tablecast_deleted_rows
             WHERE data_file_id = $1 AND snapshot_id > $2 ORDER BY 1 LIMIT 128",
            file,
            after
        );
        let entries: Vec<(i64, Vec<u8>)> = query.all(catalog).await?;
        let Some(&(last, _)) = entries.last() else { break };
        for (snapshot, ids) in entries {
            let new = decode_ids(&ids)? - &seen;
            history.extend(new.iter().map(|id| (id, snapshot)));
            seen |= new;
        }
        after = last;
    }
    history.sort_unstable();
    Ok(history)
}

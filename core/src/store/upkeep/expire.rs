//! Lets go of old versions and dropped tables, whose files go to the trash.

use std::ops::Range;

use crate::{
    Result,
    store::{
        Store,
        catalog::{Connection, InlinedDeletes, Snapshot, Version, forget_deletes, sql, trash},
        locks::Horizon,
        read::View,
        table::{Keep, Point},
    },
};

/// The number of the oldest version of a table that must stay: by `keep`, for every consumer's
/// position, and for each of the `needed` points.
pub async fn oldest_needed(
    view: &View,
    head: &Version,
    keep: Option<Keep>,
    needed: &[Point],
) -> Result<u64> {
    let mut oldest = match keep.or(head.kind.keep()) {
        None => return Ok(0),
        Some(Keep::Versions(count)) => head.number.saturating_sub(count.saturating_sub(1)),
        Some(Keep::Age(age)) => {
            let age = chrono::TimeDelta::from_std(age).ok();
            let since = age.and_then(|age| view.store.clock.now().checked_sub_signed(age));
            view.number(&head.table, Point::Time(since.unwrap_or_default())).await?
        }
    };
    for &point in needed {
        oldest = oldest.min(view.number(&head.table, point).await?);
    }
    let consumers = view.store.all_progress().await?;
    Ok(consumers.values().flat_map(|progress| progress.starts(&head.table)).fold(oldest, u64::min))
}

impl Store {
    /// Expires a table's versions before number `oldest`, except those that a live [`View`] may
    /// read, and returns how many went. Their files go at the next [`Store::empty_trash`].
    #[doc(hidden)]
    pub async fn expire(&self, head: &Version, oldest: u64) -> Result<u64> {
        let horizon = self.horizon().await?;
        let mut catalog = self.catalog.write().await?;
        let expired = sql!(
            "DELETE FROM tablecast_version WHERE table_id = $1 AND number < $2 AND number < (
                 SELECT number FROM tablecast_version WHERE table_id = $1 AND snapshot_id <= $3
                 ORDER BY snapshot_id DESC LIMIT 1)
             RETURNING snapshot_id",
            head.table_id,
            oldest.cast_signed(),
            horizon.snapshot,
        );
        let expired: Vec<(i64,)> = expired.all(&mut catalog).await?;
        let Some(&(first,)) = expired.iter().min() else { return Ok(0) };
        trash::add_unlisted(&mut catalog, head.table_id, &self.files.of(&head.table)).await?;
        let query = sql!(
            "SELECT min(snapshot_id) FROM tablecast_version WHERE table_id = $1",
            head.table_id
        );
        let (kept,): (i64,) = query.one(&mut catalog).await?;
        forget_snapshots(&mut catalog, first..kept).await?;
        forget_deletes(&mut catalog, head.table_id, kept).await?;
        catalog.commit().await?;
        Ok(expired.len() as u64)
    }

    /// Removes a table and all its versions, and the state that its producer kept for it.
    /// The caller holds the producer.
    #[doc(hidden)]
    pub async fn drop_table(&self, head: &Version) -> Result<()> {
        let (slots, mut progress) =
            (self.catalog.slots(head).await?, self.progress(&head.producer).await?);
        if !head.table.is_internal() {
            progress.slots.retain(|slot, _| !slots.contains_key(slot));
            // A transformer is then behind, and makes the table again from the start of its inputs.
            progress.definition = None;
        }

        let mut catalog = self.catalog.write().await?;
        self.locks.fence(&mut catalog, &head.producer.to_string(), &[]).await?;
        progress.save(&mut catalog, &head.producer).await?;
        let mut snapshot = Snapshot::begin(&mut catalog, self.clock.now()).await?;
        snapshot.dropped_table(head.table_id);
        for ending in [
            "UPDATE ducklake_data_file SET end_snapshot = $2 WHERE table_id = $1",
            "UPDATE ducklake_delete_file SET end_snapshot = $2 WHERE table_id = $1",
        ] {
            sql!(ending, head.table_id, snapshot.id).run(&mut catalog).await?;
        }
        for removal in [
            "DELETE FROM tablecast_version WHERE table_id = $1",
            "DELETE FROM tablecast_layout WHERE table_id = $1",
            "DELETE FROM tablecast_origin WHERE table_id = $1",
            "DELETE FROM tablecast_table WHERE table_id = $1",
            "DELETE FROM ducklake_column WHERE table_id = $1",
            "DELETE FROM ducklake_schema_versions WHERE table_id = $1",
            "DELETE FROM ducklake_table_stats WHERE table_id = $1",
            "DELETE FROM ducklake_table WHERE table_id = $1",
        ] {
            sql!(removal, head.table_id).run(&mut catalog).await?;
        }
        snapshot.finish(&mut catalog).await?;
        trash::add_unlisted(&mut catalog, head.table_id, &self.files.of(&head.table)).await?;
        InlinedDeletes { table_id: head.table_id }.drop_table(&mut catalog).await?;
        catalog.commit().await
    }

    /// When the oldest work that is still running began.
    pub(super) async fn horizon(&self) -> Result<Horizon> {
        self.locks.horizon(&mut self.catalog.read().await?).await
    }
}

/// Deletes those of these lake snapshots that no version is at, except the newest.
pub(super) async fn forget_snapshots(catalog: &mut Connection, ids: Range<i64>) -> Result<()> {
    for forget in [
        "DELETE FROM ducklake_snapshot AS s WHERE snapshot_id >= $1 AND snapshot_id < $2
         AND snapshot_id < (SELECT snapshot_id FROM tablecast_last_snapshot)
         AND NOT EXISTS (SELECT 1 FROM tablecast_version WHERE snapshot_id = s.snapshot_id)",
        "DELETE FROM ducklake_snapshot_changes AS c WHERE snapshot_id >= $1 AND snapshot_id < $2
         AND NOT EXISTS (SELECT 1 FROM ducklake_snapshot WHERE snapshot_id = c.snapshot_id)",
    ] {
        sql!(forget, ids.start, ids.end).run(catalog).await?;
    }
    Ok(())
}

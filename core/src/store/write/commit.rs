//! Commits a function's run as a whole: its versions, its progress and its record.

use futures::{StreamExt, TryStreamExt, stream};
use tracing::{Instrument, debug_span};

use super::Draft;
use crate::{
    Error, Name, Result,
    store::{
        Store,
        catalog::{Connection, LakeFiles, Snapshot, Version, patch_state, sql},
        files::encode_ids,
        progress::Progress,
        runs::Run,
    },
};

/// How many tables' files are synced at once.
const SYNCS_AT_ONCE: usize = 16;

/// The steps of a commit, in order, for [`Store::with_fault`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// The files are written.
    Written,
    /// The files are durable.
    Synced,
    /// One more table's version is in the open transaction.
    Listed,
    /// Everything is in the open transaction.
    Recorded,
    /// The transaction has committed, and the caller doesn't know yet.
    Committed,
}

impl Step {
    /// Every step.
    pub const ALL: [Self; 5] =
        [Self::Written, Self::Synced, Self::Listed, Self::Recorded, Self::Committed];
}

/// All that one run of a function leaves behind.
pub struct Commit {
    /// The function.
    pub function: Name,
    /// Its progress, as read before the run and then advanced.
    pub progress: Progress,
    /// The new versions.
    pub drafts: Vec<Draft>,
    /// The record of the run, if there was one.
    pub run: Option<Run>,
}

impl Store {
    /// Commits everything or nothing, and returns the new versions. It fails with a transient error
    /// if the function's progress or any of the tables is no longer as the run found it, or if the
    /// run's lease on a shared store has ended.
    #[doc(hidden)]
    pub async fn commit(&self, commit: Commit) -> Result<Vec<Version>> {
        let Commit { function, progress, drafts, run } = commit;
        self.reach(Step::Written)?;
        let syncs: Vec<_> = drafts.iter().map(Draft::sync).collect();
        stream::iter(syncs)
            .buffer_unordered(SYNCS_AT_ONCE)
            .try_collect::<()>()
            .instrument(debug_span!("sync_files"))
            .await?;
        self.reach(Step::Synced)?;

        let mut catalog = self.catalog.write().await?;
        let pins: Vec<_> = drafts.iter().map(|draft| draft._pin.as_ref()).collect();
        self.locks.fence(&mut catalog, &function.to_string(), &pins).await?;
        progress.save(&mut catalog, &function).await?;
        let mut versions = Vec::new();
        if !drafts.is_empty() {
            let mut snapshot = Snapshot::begin(&mut catalog, self.clock.now()).await?;
            for draft in &drafts {
                versions.push(list(&mut catalog, &mut snapshot, &function, draft).await?);
                self.reach(Step::Listed)?;
            }
            snapshot.finish(&mut catalog).await?;
        }
        if let Some(run) = run {
            run.save(&mut catalog).await?;
        }
        self.reach(Step::Recorded)?;
        catalog.commit().await?;
        self.reach(Step::Committed)?;
        Ok(versions)
    }
}

/// Fails unless a table's newest version is `base`, with its files as listed at `snapshot`.
pub(in crate::store) async fn expect_head(
    catalog: &mut Connection,
    table: &Name,
    base: Option<&Version>,
    snapshot: i64,
) -> Result<()> {
    let query = sql!(
        "SELECT v.version_id, v.snapshot_id FROM tablecast_table t
         JOIN tablecast_version v ON v.table_id = t.table_id AND v.number = t.head WHERE t.name = $1",
        table.to_string(),
    );
    if query.first(catalog).await? == base.map(|base| (base.id.to_string(), snapshot)) {
        return Ok(());
    }
    Err(Error::transient("another process changed the table meanwhile").table(table))
}

/// Puts a draft in the lake, and makes it a version.
async fn list(
    catalog: &mut Connection,
    snapshot: &mut Snapshot,
    producer: &Name,
    draft: &Draft,
) -> Result<Version> {
    let base = draft.base.as_ref();
    expect_head(catalog, &draft.table, base, draft.listing.snapshot).await?;
    let table_id = match base {
        Some(base) => base.table_id,
        None => snapshot.create_table(catalog, &draft.table).await?,
    };
    let same_layout = base.filter(|base| base.layout == draft.layout);
    if same_layout.is_none() {
        snapshot.set_columns(catalog, table_id, &draft.layout).await?;
        let json = serde_json::to_string(&draft.layout)?;
        sql!("INSERT INTO tablecast_layout VALUES ($1, $2, $3)", table_id, snapshot.id, json)
            .run(catalog)
            .await?;
    }
    LakeFiles { catalog, snapshot, table_id, folder: &draft.folder }
        .set(&draft.listing.files, &draft.files, &draft.deletes)
        .await?;
    for origin in draft.origins.iter().filter(|origin| !origin.ids.is_empty()) {
        let (first, count) =
            (origin.ids.start.cast_signed(), (origin.ids.end - origin.ids.start).cast_signed());
        sql!(
            "INSERT INTO tablecast_origin VALUES ($1, $2, $3, $4)",
            table_id,
            &origin.name,
            first,
            count
        )
        .run(catalog)
        .await?;
    }
    let (number, state) =
        (base.map_or(1, |base| base.number + 1), serde_json::to_string(&draft.slots)?);
    if let Some(base) = base {
        patch_state(catalog, base, &state).await?;
    }
    let version = Version {
        table: draft.table.clone(),
        table_id,
        producer: producer.clone(),
        number,
        rows_since: draft.rows_since.unwrap_or(number),
        id: draft.id,
        snapshot: snapshot.id,
        time: snapshot.time,
        kind: draft.kind,
        layout_id: same_layout.map_or(snapshot.id, |base| base.layout_id),
        layout: draft.layout.clone(),
        rows: draft.files.iter().map(|file| file.live_rows()).sum(),
        counts: draft.counts,
        restores: draft.restores,
        uncopied: None,
    };
    record(catalog, &version, draft, state).await?;
    Ok(version)
}

/// Records a version as its table's newest, with its producer's state as JSON.
async fn record(
    catalog: &mut Connection,
    version: &Version,
    draft: &Draft,
    state: String,
) -> Result<()> {
    sql!(
        "INSERT INTO tablecast_table VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (table_id) DO UPDATE SET producer = $3, head = $4, next_row_id = $5",
        version.table_id,
        version.table.to_string(),
        version.producer.to_string(),
        version.number.cast_signed(),
        draft.next_row_id.cast_signed(),
    )
    .run(catalog)
    .await?;
    sql!(
        "INSERT INTO tablecast_version
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, NULL, $17)",
        version.table_id,
        version.number.cast_signed(),
        version.id.to_string(),
        version.snapshot,
        version.time.timestamp_micros(),
        version.kind.to_string(),
        version.layout_id,
        version.rows.cast_signed(),
        version.counts.inserted.cast_signed(),
        version.counts.updated.cast_signed(),
        version.counts.deleted.cast_signed(),
        encode_ids(&draft.added)?,
        state,
        version.restores.map(u64::cast_signed),
        draft.updates.as_ref().map(|it| encode_ids(&it.new)).transpose()?,
        draft.updates.as_ref().map(|it| encode_ids(&it.old)).transpose()?,
        draft.rows_since.map(u64::cast_signed),
    )
    .run(catalog)
    .await?;
    Ok(())
}

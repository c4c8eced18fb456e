//! Rewrites a table's small and mostly deleted files as fewer, keeping every row's id and order.

use std::sync::Arc;

use crate::{
    Result,
    store::{
        Store,
        catalog::{LakeFiles, Snapshot, Version, sql},
        files::{DataFile, SyncDepth, WrittenFile},
        read::View,
        write::{expect_head, write_deletes},
    },
};

/// A file with this many live bytes is not worth merging with others.
const LARGE_BYTES: u64 = 32 << 20;

/// Between runs, a table is left alone until it has this many small files.
const MANY_FILES: usize = 16;

/// How much of a table to rewrite.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// Only once small files pile up, and only the newest, so that a row is rewritten a number of
    /// times that grows with the logarithm of the table's size.
    Routine,
    /// Every small file, and every file of which a fifth is deleted.
    Thorough,
}

/// Compacts a table's newest version, and returns how many files it rewrote. That makes no
/// version and is no change to any consumer. The caller holds the table's producer.
pub async fn compact(view: &View, head: &Version, effort: Effort) -> Result<usize> {
    let listing = view.store.catalog.listing(head).await?;
    let folder = view.store.files.of(&head.table);
    let untouched = match effort {
        Effort::Routine => routine_start(&listing.files),
        Effort::Thorough => 0,
    };
    let (mut files, mut written, mut rewritten) =
        (listing.files[..untouched].to_vec(), Vec::new(), 0);
    for run in listing.files[untouched..].chunk_by(|a, b| is_untidy(a) && is_untidy(b)) {
        if let [file] = run
            && !is_sparse(file)
        {
            // Ids follow row order, so whatever follows a rewritten file is listed again.
            files.push(if rewritten == 0 { file.clone() } else { file.relisted() });
            continue;
        }
        view.store.files.keep_reserve();
        let rows = view.rows_in(head, run);
        let mut offset = 0;
        for WrittenFile { object, rows: count, bounds } in
            folder.write(head.layout.stored(), rows.stream()).await?
        {
            written.push(object.name.clone());
            files.push(Arc::new(
                DataFile::new(object, rows.page(offset, count).ids()).with_bounds(bounds),
            ));
            offset += count;
        }
        rewritten += run.len();
    }
    if rewritten == 0 {
        return Ok(0);
    }
    let deletes = write_deletes(&view.store.catalog, &folder, &listing.files, &files).await?;
    written.extend(deletes.names());
    folder.sync(written, SyncDepth::Files).await?;

    let mut catalog = view.store.catalog.write().await?;
    view.store.locks.fence(&mut catalog, &head.producer.to_string(), &[&view.pin]).await?;
    expect_head(&mut catalog, &head.table, Some(head), listing.snapshot).await?;
    let mut snapshot = Snapshot::begin(&mut catalog, view.store.clock.now()).await?;
    LakeFiles {
        catalog: &mut catalog,
        snapshot: &mut snapshot,
        table_id: head.table_id,
        folder: &folder,
    }
    .set(&listing.files, &files, &deletes)
    .await?;
    let repoint = sql!(
        "UPDATE tablecast_version SET snapshot_id = $2 WHERE version_id = $1",
        head.id.to_string(),
        snapshot.id,
    );
    repoint.run(&mut catalog).await?;
    snapshot.finish(&mut catalog).await?;
    catalog.commit().await?;
    Ok(rewritten)
}

impl Store {
    /// Whether a version's table now has enough files for a routine compaction to be worth a look.
    #[doc(hidden)]
    pub async fn has_piled_up(&self, version: &Version) -> Result<bool> {
        let query = sql!(
            "SELECT count(*) FROM ducklake_data_file WHERE table_id = $1 AND end_snapshot IS NULL",
            version.table_id
        );
        let (files,): (u64,) = query.one(&mut self.catalog.read().await?).await?;
        Ok(files >= MANY_FILES as u64)
    }
}

fn live_bytes(file: &DataFile) -> u64 {
    (u128::from(file.object.bytes) * u128::from(file.live_rows()) / u128::from(file.row_ids.len()))
        as u64
}

fn is_sparse(file: &DataFile) -> bool {
    file.live_rows() * 5 <= file.row_ids.len() * 4
}

fn is_untidy(file: &DataFile) -> bool {
    live_bytes(file) < LARGE_BYTES || is_sparse(file)
}

/// Where the newest files begin of which none has more than twice the rows of those after it.
fn routine_start(files: &[Arc<DataFile>]) -> usize {
    let small = files.iter().rev().take_while(|file| is_untidy(file)).count();
    if small < MANY_FILES {
        return files.len();
    }
    let mut rows = 0;
    let merged = files.iter().rev().take(small).enumerate().take_while(|(index, file)| {
        let joins = *index < MANY_FILES / 4 || file.live_rows() <= rows * 2;
        rows += file.live_rows();
        joins
    });
    files.len() - merged.count()
}

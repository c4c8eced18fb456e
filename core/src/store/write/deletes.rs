//! Decides how other readers of the lake learn of a commit's deletes, and writes the files for it.
//!
//! The lake has one live delete file for a data file, with all its deletes so far. Writing that anew
//! for every few would cost more with each commit, so a few deletes of a large file are inlined in
//! the catalog instead.
//!
//! DuckDB's change feed repeats inlined deletes if their data file has had several delete files, or
//! is ended. So before either can happen, the file's deletes are merged into one delete file, which
//! gives the snapshot of each as DuckDB's own do.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;

use crate::{
    Result,
    store::{
        catalog::{Catalog, DeleteFiles, MergedDeletes, delete_history, sql},
        files::{DataFile, Folder, PAGE_ROWS},
    },
};

/// Fewer deletes than this take less room in the catalog than in a file.
const FEWEST_FILED: u64 = 128;

/// Nor is a delete file written again for less than one part in so many of its deletes.
const FILED_SHARE: u64 = 16;

/// How the lake has a data file's deletes.
#[derive(Default)]
struct InLake {
    has_several_files: bool,
    has_inlined: bool,
}

/// Writes the delete files that a change of a table's files needs.
pub(in crate::store) async fn write_deletes(
    catalog: &Catalog,
    folder: &Folder,
    before: &[Arc<DataFile>],
    after: &[Arc<DataFile>],
) -> Result<DeleteFiles> {
    let mut ended: HashMap<_, _> = before.iter().map(|file| (file.id, file)).collect();
    let (mut files, mut to_merge) = (DeleteFiles::default(), Vec::new());
    for (place, file) in after.iter().enumerate() {
        let earlier = ended.remove(&file.id);
        let so_far = earlier.map_or(0, |it| it.deleted_rows());
        let new = file.deleted_rows() - so_far;
        if new == 0 {
            continue;
        }
        let inlines = is_large(file) && new < FEWEST_FILED.max(so_far / FILED_SHARE);
        if !inlines {
            let ids = file.deleted_ids().into_iter().collect();
            files.whole.insert(place, folder.write_deletes(file, ids, None).await?);
        }
        if let Some(earlier) = earlier {
            let InLake { has_several_files, has_inlined } = in_lake(catalog, earlier).await?;
            to_merge
                .extend((if inlines { has_several_files } else { has_inlined }).then_some(earlier));
        }
    }
    for file in ended.into_values() {
        to_merge.extend(in_lake(catalog, file).await?.has_inlined.then_some(file));
    }
    for file in to_merge {
        files.merged.extend(merge(catalog, folder, file).await?);
    }
    Ok(files)
}

/// A smaller file's deletes are so few, at most, that they are never inlined.
fn is_large(file: &DataFile) -> bool {
    file.row_ids.len() > PAGE_ROWS as u64
}

async fn in_lake(catalog: &Catalog, file: &DataFile) -> Result<InLake> {
    if !is_large(file) || file.deleted_rows() == 0 {
        return Ok(InLake::default());
    }
    let query = sql!(
        "SELECT delete_count FROM ducklake_delete_file WHERE data_file_id = $1 ORDER BY 1 DESC LIMIT 2",
        file.id
    );
    let counts: Vec<(u64,)> = query.all(&mut catalog.read().await?).await?;
    Ok(InLake {
        has_several_files: counts.len() > 1,
        has_inlined: counts.first() != Some(&(file.deleted_rows(),)),
    })
}

async fn merge(
    catalog: &Catalog,
    folder: &Folder,
    file: &DataFile,
) -> Result<Option<MergedDeletes>> {
    let Some(data_file_id) = file.id else { return Ok(None) };
    let history = delete_history(&mut catalog.read_at_once().await?, data_file_id).await?;
    let (ids, snapshots): (_, Vec<_>) = history.into_iter().unzip();
    let Some((&first, &last)) = snapshots.iter().minmax().into_option() else { return Ok(None) };
    let file = folder.write_deletes(file, ids, Some(snapshots.into())).await?;
    Ok(Some(MergedDeletes { data_file_id, file, snapshots: first..=last }))
}

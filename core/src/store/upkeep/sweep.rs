//! Deletes the files that nothing needs: those in the trash, and those that were never listed.

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use itertools::Itertools;
use object_store::{ObjectStoreExt, path::Path as Key};

use super::{Tally, expire::forget_snapshots};
use crate::{
    Result,
    store::{
        Store,
        catalog::{sql, trash},
        files::begun,
        read::{INDEXED_FILE_BYTES, indexed_file},
        runs::forget_old_runs,
    },
};

impl Store {
    /// Deletes the files of expired versions that no running work can be reading, and the records
    /// of old runs. It looks only at the folders that it deletes from, and not at the whole store.
    #[doc(hidden)]
    pub async fn empty_trash(&self) -> Result<Tally> {
        let horizon = self.horizon().await?;
        let mut catalog = self.catalog.write().await?;
        let keys = trash::take(&mut catalog, horizon.time).await?;
        forget_old_runs(&mut catalog).await?;
        catalog.commit().await?;
        self.delete(keys).await
    }

    /// How many files wait in the trash, for work that is still running.
    #[doc(hidden)]
    pub async fn files_in_trash(&self) -> Result<u64> {
        let query = sql!("SELECT count(DISTINCT path) FROM tablecast_trash");
        query.one(&mut self.catalog.read().await?).await.map(|(files,)| files)
    }

    /// Deletes the files that failed or killed runs left behind, and the lake snapshots that no
    /// version is at. It looks through the whole store.
    #[doc(hidden)]
    pub async fn sweep_orphans(&self) -> Result<Tally> {
        let mut catalog = self.catalog.write().await?;
        forget_snapshots(&mut catalog, 0..i64::MAX).await?;
        catalog.commit().await?;

        // Listing comes first, so that whoever wrote a file is known to the horizon, whatever its
        // clock says.
        let listed: Vec<_> = self.files.objects.list(None).try_collect().await?;
        // Work that began after this moment is not looked at, and work that ended before it is in
        // the catalog by now.
        let horizon = self.horizon().await?;
        let query = sql!(
            "SELECT path FROM ducklake_data_file UNION ALL SELECT path FROM ducklake_delete_file
             UNION ALL SELECT path FROM tablecast_trash"
        );
        let known: Vec<(String,)> = query.all(&mut self.catalog.read().await?).await?;
        let known: HashSet<_> =
            known.iter().filter_map(|(path,)| path.rsplit('/').next()).collect();
        let is_orphan = |name: &str| {
            !known.contains(indexed_file(name).unwrap_or(name))
                && begun(name).is_some_and(|it| it < horizon.writer_time)
        };

        // Anything deeper than `collection/table/file` is of a store that lies within this one.
        let orphans = listed.into_iter().map(|it| it.location).filter(|it| it.parts().count() == 3);
        let mut swept = self
            .delete(orphans.filter(|key| key.filename().is_some_and(is_orphan)).collect())
            .await?;
        // `LocalFileSystem` neither lists nor deletes its unfinished uploads, which are named `…#1`.
        for entry in self.files.local_folder().into_iter().flat_map(walkdir::WalkDir::new).flatten()
        {
            let is_upload =
                entry.file_name().to_str().is_some_and(|it| it.contains('#') && is_orphan(it));
            // That of an index has the name of an older file, and may be under way or just done.
            if is_upload
                && let Ok(file) = entry.metadata()
                && DateTime::<Utc>::from(file.modified()?).timestamp_micros() < horizon.writer_time
            {
                swept.bytes += file.len();
                swept.files += 1;
                fs_err::remove_file(entry.path())?;
            }
        }
        Ok(swept)
    }

    /// Deletes files, and their indexes.
    async fn delete(&self, keys: Vec<Key>) -> Result<Tally> {
        let (mut swept, mut indexed) = (Tally::default(), Vec::new());
        for key in keys {
            if self.delete_one(&key, &mut swept).await? >= INDEXED_FILE_BYTES {
                indexed.push(key);
            }
        }
        for (folder, files) in indexed.iter().into_group_map_by(|key| key.parent()) {
            let names: HashSet<_> = files.into_iter().filter_map(Key::filename).collect();
            for object in self.files.objects.list_with_delimiter(folder.as_ref()).await?.objects {
                if object
                    .location
                    .filename()
                    .and_then(indexed_file)
                    .is_some_and(|it| names.contains(it))
                {
                    self.delete_one(&object.location, &mut swept).await?;
                }
            }
        }
        Ok(swept)
    }

    /// Deletes a file if it is there, counts it, and returns its size.
    async fn delete_one(&self, key: &Key, swept: &mut Tally) -> Result<u64> {
        let deleted = async {
            let size = self.files.objects.head(key).await?.size;
            self.files.objects.delete(key).await.map(|()| size)
        };
        match deleted.await {
            Ok(size) => {
                *swept = Tally { files: swept.files + 1, bytes: swept.bytes + size };
                Ok(size)
            }
            Err(object_store::Error::NotFound { .. }) => Ok(0),
            Err(error) => Err(error.into()),
        }
    }
}

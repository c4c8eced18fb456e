//! The empty objects, such as `inbox/`, by which consoles and Hadoop make a folder in a bucket.
//!
//! object_store lists them without their final `/`, so they look like empty files.

use std::{collections::HashSet, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream};
use object_store::{Error, ObjectMeta, ObjectStore, ObjectStoreExt, Result, path::Path};

const REQUESTS_AT_ONCE: usize = 8;

/// Tells the markers of one listing from its files.
pub(crate) struct FolderMarkers {
    /// The paths that are known to be folders, which spares a request for each.
    folders: HashSet<String>,
}

impl FolderMarkers {
    pub(crate) fn among(objects: &[ObjectMeta], listed_folder: &Path) -> Self {
        let mut folders = HashSet::from([listed_folder.to_string()]);
        if objects.iter().any(|it| it.size == 0) {
            for path in objects.iter().map(|it| it.location.as_ref()) {
                folders.extend(path.match_indices('/').map(|(end, _)| path[..end].to_owned()));
            }
        }
        Self { folders }
    }

    /// Leaves the files, in their order.
    pub(crate) async fn remove(
        self,
        mut objects: Vec<ObjectMeta>,
        store: &Arc<dyn ObjectStore>,
    ) -> Result<Vec<ObjectMeta>> {
        let is_folder = |path: &str| self.folders.contains(path) || path.ends_with("_$folder$");
        objects.retain(|it| it.size > 0 || !is_folder(it.location.as_ref()));
        // The marker of an empty folder shows only in that no object has its listed name.
        let empty = objects.iter().filter(|it| it.size == 0);
        let requests: Vec<_> = empty.map(|it| if_absent(store, it.location.clone())).collect();
        let absent: HashSet<_> =
            stream::iter(requests).buffer_unordered(REQUESTS_AT_ONCE).try_collect().await?;
        objects.retain(|it| it.size > 0 || !absent.contains(&Some(it.location.clone())));
        Ok(objects)
    }
}

async fn if_absent(store: &Arc<dyn ObjectStore>, path: Path) -> Result<Option<Path>> {
    match store.head(&path).await {
        Err(Error::NotFound { .. }) => Ok(Some(path)),
        found => found.map(|_| None),
    }
}

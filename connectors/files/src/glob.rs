//! Finds the files that a path names: one file, a folder's, or those that match a pattern.

use std::sync::Arc;

use futures::TryStreamExt;
use globset::{GlobBuilder, GlobMatcher};
use object_store::{ObjectStoreExt, path::Path};
use tablecast_core::{Error, ErrorKind, Result};

use crate::{Storage, file::File, folder_markers::FolderMarkers};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

pub(crate) fn is_pattern(path: &str) -> bool {
    path.contains(WILDCARDS)
}

/// Splits a path after the last `/` that no wildcard or placeholder precedes.
pub(crate) fn split_folder(path: &str) -> (&str, &str) {
    let literal = &path[..path.find(WILDCARDS).unwrap_or(path.len())];
    path.split_at(folder_of(literal).len())
}

/// A path up to and with its last `/`.
pub(crate) fn folder_of(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
}

pub(crate) fn parse_path(path: &str) -> Result<Path> {
    Path::parse(path).map_err(|error| Error::from(error).with_kind(ErrorKind::Config))
}

/// The file with exactly this path, if there is one.
pub(crate) async fn exact(storage: &Arc<dyn Storage>, path: &str) -> Result<Option<File>> {
    if path.is_empty() || path.ends_with('/') {
        return Ok(None);
    }
    let store = storage.store().await?;
    match store.head(&parse_path(path)?).await {
        Ok(meta) => Ok(Some(File::new(storage, &store, meta))),
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        Err(error) => Err(storage.explain(error)),
    }
}

/// What a listing found.
#[derive(Default)]
pub(crate) struct Found {
    /// The files that were asked for, by path.
    pub(crate) files: Vec<File>,
    /// The other files, and the folders that weren't entered.
    pub(crate) others: Vec<Path>,
}

/// The files that match a pattern, by path.
pub(crate) async fn matching(storage: &Arc<dyn Storage>, pattern: &str) -> Result<Vec<File>> {
    Ok(search(storage, pattern).await?.files)
}

/// The files that match a pattern, and what lies beside them.
pub(crate) async fn search(storage: &Arc<dyn Storage>, pattern: &str) -> Result<Found> {
    let (folder, rest) = split_folder(pattern);
    let (matcher, wants_hidden) = (matcher(rest)?, is_hidden(rest));
    let is_wanted = |below: &str| matcher.is_match(below) && (wants_hidden || !is_hidden(below));
    list(storage, folder, rest.contains('/') || rest.contains("**"), is_wanted).await
}

/// The files at any depth in a folder.
pub(crate) async fn within(storage: &Arc<dyn Storage>, folder: &str) -> Result<Found> {
    // Spark and its kin keep their markers and unfinished work under such names.
    let is_wanted =
        |below: &str| !is_hidden(below) && !below.split('/').any(|name| name.starts_with('_'));
    list(storage, folder, true, is_wanted).await
}

async fn list(
    storage: &Arc<dyn Storage>,
    folder: &str,
    deep: bool,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Found> {
    let (store, prefix) = (storage.store().await?, parse_path(folder)?);
    // A store's paths have no leading `/`, although `s3://bucket//inbox` gives one.
    let folder = folder.trim_start_matches('/');
    let listed = if deep {
        store.list(Some(&prefix)).try_collect().await.map(|objects| (objects, Vec::new()))
    } else {
        store.list_with_delimiter(Some(&prefix)).await.map(|it| (it.objects, it.common_prefixes))
    };
    let (mut objects, others): (Vec<_>, _) = listed.map_err(|error| storage.explain(error))?;
    objects.sort_by(|a, b| a.location.cmp(&b.location));
    let markers = FolderMarkers::among(&objects, &prefix);
    let (mut wanted, mut found) = (Vec::new(), Found { files: Vec::new(), others });
    for meta in objects {
        match is_wanted(meta.location.as_ref().strip_prefix(folder).unwrap_or_default()) {
            true => wanted.push(meta),
            false => found.others.push(meta.location),
        }
    }
    let files = markers.remove(wanted, &store).await.map_err(|error| storage.explain(error))?;
    found.files.extend(files.into_iter().map(|meta| File::new(storage, &store, meta)));
    Ok(found)
}

fn matcher(pattern: &str) -> Result<GlobMatcher> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).backslash_escape(false).build();
    let glob = glob.map_err(|error| {
        Error::config(error).hint("to match one of `*?[]{}` itself, put it in square brackets")
    })?;
    Ok(glob.compile_matcher())
}

/// Files that are still being written, ours included, and Office's lock files.
fn is_hidden(path: &str) -> bool {
    path.split('/').any(|name| name.starts_with('.') || name.starts_with("~$"))
}

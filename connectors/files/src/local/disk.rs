//! A folder on this machine as a [`Storage`].

use std::{
    io,
    path::{self, Path, PathBuf},
    sync::Arc,
};

use futures::TryStreamExt;
use object_store::{ObjectStore, local::LocalFileSystem, memory::InMemory};
use tablecast_core::{Address, Result, async_trait};
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;

use crate::{ByteStream, Storage, blocking, glob};

#[derive(Debug)]
pub(super) struct Disk {
    root: PathBuf,
    /// The root as the user wrote it.
    written: String,
}

impl Disk {
    /// Splits a path into the folder that it starts with, and the rest.
    pub(super) fn split(base: &Path, path: &Path) -> (Self, String) {
        let mut text = path.to_string_lossy().replace(path::MAIN_SEPARATOR, "/");
        if matches!(text.rsplit('/').next(), Some("." | "..")) {
            text.push('/');
        }
        let (folder, rest) = glob::split_folder(&text);
        let root = base.join(if folder.is_empty() { "." } else { folder });
        (Self { root, written: folder.to_owned() }, rest.to_owned())
    }

    /// The same for an address, whose base is never taken for a pattern.
    pub(super) fn split_address(address: &Address) -> (Self, String) {
        Self::split(address.base(), &address.clone().relative_to("").path())
    }
}

#[async_trait]
impl Storage for Disk {
    async fn store(&self) -> Result<Arc<dyn ObjectStore>> {
        if !tokio::fs::try_exists(&self.root).await? {
            // `LocalFileSystem` refuses a folder that is missing. It has no files.
            return Ok(Arc::new(InMemory::new()));
        }
        Ok(Arc::new(LocalFileSystem::new_with_prefix(&self.root)?))
    }

    fn prefix(&self) -> String {
        self.written.clone()
    }

    fn parent(&self) -> Option<Arc<dyn Storage>> {
        let own = self.written.trim_end_matches('/');
        let written = own[..own.rfind('/').map_or(0, |slash| slash + 1)].to_owned();
        Some(Arc::new(Self { root: self.root.join(".."), written }))
    }

    /// `LocalFileSystem` never syncs, so this doesn't go through it.
    async fn write(&self, path: &object_store::path::Path, mut contents: ByteStream) -> Result<()> {
        let target = path::absolute(self.root.join(path.as_ref()))?;
        let beside = target.clone();
        let draft = blocking::run(move || Ok(draft(&beside)?)).await?;
        let mut file = tokio::fs::File::from_std(draft.as_file().try_clone()?);
        while let Some(bytes) = contents.try_next().await? {
            file.write_all(&bytes).await?;
        }
        file.flush().await?;
        file.sync_all().await?;
        blocking::run(move || {
            draft.persist(&target).map_err(|refused| refused.error)?;
            Ok(sync_folder_of(&target)?)
        })
        .await
    }
}

/// A hidden file beside the target, which is removed unless it is renamed.
fn draft(target: &Path) -> io::Result<NamedTempFile> {
    let folder = target.parent().unwrap_or(target);
    let missing: Vec<_> = folder.ancestors().take_while(|it| !it.exists()).collect();
    fs_err::create_dir_all(folder)?;
    missing.into_iter().try_for_each(sync_folder_of)?;
    // Opened as any new file is, since a temporary one would be readable by its owner alone.
    let draft = tempfile::Builder::new()
        .prefix(".tablecast-")
        .suffix(".tmp")
        .make_in(folder, |path| std::fs::File::create_new(path))?;
    if let Ok(old) = target.metadata() {
        draft.as_file().set_permissions(old.permissions())?;
    }
    Ok(draft)
}

/// Makes a new name durable. Only Unix can open a folder to do so.
fn sync_folder_of(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(folder) if cfg!(unix) => fs_err::File::open(folder)?.sync_all(),
        _ => Ok(()),
    }
}

//! A folder on this machine as a [`Storage`].

use std::{
    io::{self, Write},
    path::{self, Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::{ObjectStore, local::LocalFileSystem, memory::InMemory};
use tablecast_core::{Address, Result, async_trait};
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;

use crate::{ByteStream, Storage, blocking, glob};

const DRAFT_PREFIX: &str = ".tablecast-";
const DRAFT_SUFFIX: &str = ".tmp";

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
        let written = glob::folder_of(self.written.trim_end_matches('/')).to_owned();
        Some(Arc::new(Self { root: self.root.join(".."), written }))
    }

    /// That is up to each file system, so a file is made to find out.
    async fn ignores_case(&self) -> Result<bool> {
        let beside = path::absolute(self.root.join("probe"))?;
        blocking::run(move || {
            let probe = draft(&beside)?;
            let name = probe.path().file_name().unwrap_or_default().to_ascii_uppercase();
            Ok(probe.path().with_file_name(name).try_exists()?)
        })
        .await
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

    async fn create(&self, path: &object_store::path::Path, contents: Bytes) -> Result<bool> {
        let target = path::absolute(self.root.join(path.as_ref()))?;
        blocking::run(move || {
            let mut draft = draft(&target)?;
            draft.write_all(&contents)?;
            draft.as_file().sync_all()?;
            match draft.persist_noclobber(&target) {
                Ok(_) => Ok(sync_folder_of(&target).map(|()| true)?),
                Err(refused) if refused.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
                Err(refused) => Err(refused.error.into()),
            }
        })
        .await
    }

    async fn remove(&self, path: &object_store::path::Path) -> Result<()> {
        let target = path::absolute(self.root.join(path.as_ref()))?;
        let depth = path.parts().count() - 1;
        blocking::run(move || {
            fs_err::remove_file(&target)?;
            let folders = target.ancestors().skip(1).take(depth);
            let emptied = folders.take_while(|it| std::fs::remove_dir(it).is_ok()).last();
            match sync_folder_of(emptied.unwrap_or(&target)) {
                // Another removal has emptied that folder, and syncs the one above.
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                synced => Ok(synced?),
            }
        })
        .await
    }
}

/// Whether a file's name is that of a write which never finished.
pub(crate) fn is_draft(name: &str) -> bool {
    name.starts_with(DRAFT_PREFIX) && name.ends_with(DRAFT_SUFFIX)
}

/// A hidden file beside the target, which is removed unless it is renamed.
fn draft(target: &Path) -> io::Result<NamedTempFile> {
    let folder = target.parent().unwrap_or(target);
    let missing: Vec<_> = folder.ancestors().take_while(|it| !it.exists()).collect();
    fs_err::create_dir_all(folder)?;
    missing.into_iter().try_for_each(sync_folder_of)?;
    // Opened as any new file is, since a temporary one would be readable by its owner alone.
    let draft = tempfile::Builder::new()
        .prefix(DRAFT_PREFIX)
        .suffix(DRAFT_SUFFIX)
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

//! A store to try things in, which starts as another is and never changes that one.
//!
//! It has a copy of the other's catalog, and reads the other's files where they lie. So whatever runs
//! on it does just what it would do there, from the same versions and positions.

use std::{collections::BTreeMap, io, path::Path, sync::Arc};

use tempfile::TempDir;

use super::{
    Store,
    catalog::{Catalog, Dump, sql},
    files::Files,
    locks::{FileLocks, Hold, Locks},
    read::View,
};
use crate::{Name, Result};

/// The file with [`Base::heads`]. It is written last, so a fork without it is no fork.
const HEADS: &str = "heads.json";

pub(super) struct Base {
    /// It keeps `gc` off the other's files, for as long as this process has the fork open.
    pub view: View,
    /// The number of each table's newest version, when the fork was made.
    heads: BTreeMap<Name, u64>,
    _making: Option<Hold>,
}

impl Store {
    /// Makes a fork in a folder, in place of any that is there, once no other process is using one
    /// that it made there.
    #[doc(hidden)]
    pub async fn fork(&self, folder: &Path) -> Result<Self> {
        let making = Locks::Files(FileLocks::new(folder)?).hold("fork", || ()).await?;
        let own = folder.join("store");
        if fs_err::exists(&own)? {
            fs_err::remove_dir_all(&own)?;
        }
        let view = self.view().await?;
        let dump = Dump::read(&mut self.catalog.read_at_once().await?).await?;
        let fork = self.open_over(&own).await?;
        let mut catalog = fork.catalog.write().await?;
        dump.write(&mut catalog).await?;
        sql!("DELETE FROM tablecast_marks").run(&mut catalog).await?;
        catalog.commit().await?;
        let heads =
            fork.view().await?.heads().map(|it| (it.table().clone(), it.number())).collect();
        fs_err::write(own.join(HEADS), serde_json::to_vec(&heads)?)?;
        Ok(Self { base: Some(Arc::new(Base { view, heads, _making: Some(making) })), ..fork })
    }

    /// Makes a fork that lasts as long as it and its clones do.
    #[doc(hidden)]
    pub async fn fork_briefly(&self) -> Result<Self> {
        let folder = TempDir::new()?;
        let fork = self.fork(folder.path()).await?;
        Ok(Self { _temporary: Some(Arc::new(folder)), ..fork })
    }

    /// Opens the fork that was last made in a folder, if there is one.
    #[doc(hidden)]
    pub async fn open_fork(&self, folder: &Path) -> Result<Option<Self>> {
        let own = folder.join("store");
        let heads = match fs_err::read(own.join(HEADS)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            json => serde_json::from_slice(&json?)?,
        };
        let base = Base { view: self.view().await?, heads, _making: None };
        Ok(Some(Self { base: Some(Arc::new(base)), ..self.open_over(&own).await? }))
    }

    /// Whether it is a fork.
    #[doc(hidden)]
    pub fn is_fork(&self) -> bool {
        self.base.is_some()
    }

    /// The number that a table's newest version had when this fork was made.
    #[doc(hidden)]
    pub fn forked_at(&self, table: &Name) -> Option<u64> {
        self.base.as_ref()?.heads.get(table).copied()
    }

    async fn open_over(&self, folder: &Path) -> Result<Self> {
        let work = folder.join("work");
        let locks = Locks::Files(FileLocks::new(&work)?);
        let files = Files::over(&self.files, &folder.join("data"), &work)?;
        let catalog = Catalog::sqlite(&folder.join("catalog.db"));
        catalog.prepare(&files).await?;
        Ok(Self { clock: self.clock.clone(), ..Self::new(catalog, files, locks) })
    }
}

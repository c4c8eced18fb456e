//! A store to try things in, which starts as another is and never changes that one.
//!
//! It has a copy of the other's catalog, and reads the other's files where they lie. So whatever runs
//! on it does just what it would do there, from the same versions and positions.

use std::{collections::BTreeMap, io, path::Path, sync::Arc};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{
    Run, Store,
    catalog::{Catalog, Dump, Pick, sql},
    files::Files,
    locks::{FileLocks, Hold, Locks},
    read::View,
};
use crate::{Name, Result};

/// The file with the [`Origin`]. It is written last, so a fork without it is no fork.
const ORIGIN: &str = "origin.json";

/// Where the other store was when a fork was made.
#[derive(Serialize, Deserialize)]
struct Origin {
    /// The number of each table's newest version.
    heads: BTreeMap<Name, u64>,
    /// That of the latest run.
    last_run: u64,
}

pub(super) struct Base {
    /// It keeps `gc` off the other's files, for as long as this process has the fork open.
    pub view: View,
    origin: Origin,
    _writing: Option<Hold>,
}

impl Store {
    /// Makes a fork in a folder, in place of any that is there, once no other process writes to that.
    #[doc(hidden)]
    pub async fn fork(&self, folder: &Path) -> Result<Self> {
        let writing = hold(folder).await?;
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
        let heads = fork.catalog.versions(Pick::Heads).await?;
        let heads = heads.into_iter().map(|head| (head.table, head.number)).collect();
        let origin = Origin { heads, last_run: fork.last_run_number().await? };
        fs_err::write(own.join(ORIGIN), serde_json::to_vec(&origin)?)?;
        Ok(Self { base: Some(Arc::new(Base { view, origin, _writing: Some(writing) })), ..fork })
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
    pub async fn open_fork(&self, folder: &Path, to_write: bool) -> Result<Option<Self>> {
        let _writing = if to_write { Some(hold(folder).await?) } else { None };
        let own = folder.join("store");
        let origin = match fs_err::read(own.join(ORIGIN)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            json => serde_json::from_slice(&json?)?,
        };
        let base = Base { view: self.view().await?, origin, _writing };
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
        self.base.as_ref()?.origin.heads.get(table).copied()
    }

    /// A run in this fork that failed, and is the last of its function.
    #[doc(hidden)]
    pub async fn failure_in_fork(&self) -> Result<Option<Run>> {
        let Some(base) = &self.base else { return Ok(None) };
        let newest = self.last_run_number().await?;
        let own = self.runs(None, (newest - base.origin.last_run).try_into()?).await?;
        let mut last = own.into_iter().map(|(_, run)| run).unique_by(|run| run.function.clone());
        Ok(last.find(|run| run.error.is_some()))
    }

    async fn last_run_number(&self) -> Result<u64> {
        Ok(self.runs(None, 1).await?.pop().map_or(0, |(number, _)| number))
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

async fn hold(folder: &Path) -> Result<Hold> {
    Locks::Files(FileLocks::new(folder)?).hold("fork", || ()).await
}

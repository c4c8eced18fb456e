//! Settles which project file and which store an app means, and opens the engine on them.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use tablecast_core::{Error, Name, Result, internal::DEFAULT_COLLECTION, store::Store};
use tablecast_engine::{Collection, Engine, Selection, Settings};

use crate::{
    App,
    connectors::Connectors,
    location::Location,
    project::{self, Declared, Project, Variables},
};

/// The store's folder, beside the project file or in the working folder.
pub(crate) const STORE_FOLDER: &str = ".tablecast";

/// The scratch store of `--dev`, within the store's folder.
const DEV_FOLDER: &str = "catalog.dev";

/// Which scratch store a command with `--dev` works in.
#[derive(Clone, Copy)]
pub(crate) enum Dev {
    /// A new one, in place of the last.
    Afresh,
    /// The last, or else a new one.
    Further,
    /// The last.
    Existing,
    /// A new one that leaves no trace.
    Brief,
}

/// A store that was named outside the project file.
pub(crate) enum StoreChoice {
    Folder(PathBuf),
    Open(Store),
}

/// What to do if there is no store yet.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum IfMissing {
    Create,
    /// Stand an empty one in for it, and leave no trace.
    Pretend,
    Refuse,
}

/// An app whose project file has been read.
pub(crate) struct Workspace {
    app: Arc<App>,
    project: Option<Project>,
}

/// An engine with an app's functions.
pub(crate) struct Pipeline {
    pub(crate) engine: Engine,
    /// The functions that can't run, for want of a variable.
    unset: BTreeMap<Name, Error>,
}

impl Workspace {
    pub(crate) fn load(app: App) -> Result<Self> {
        let usual = Path::new(project::FILE_NAME);
        let found = (app.collections.is_empty() && usual.exists()).then_some(usual);
        let project = app.project.as_deref().or(found).map(Project::read).transpose()?;
        Ok(Self { app: Arc::new(app), project })
    }

    /// The files that say what the functions are, by the project file as it is now.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let files = |project: &Project| project.reread().as_ref().unwrap_or(project).files();
        self.project.iter().flat_map(files).collect()
    }

    /// Reads the project file again, and opens its functions on the store that is in use.
    pub(crate) async fn reload(&self, store: Store) -> Result<Pipeline> {
        let project = self.project.as_ref().map(Project::reread).transpose()?;
        let place = |project: &Option<Project>| project.as_ref().map(Project::store_addresses);
        if self.app.store.is_none() && place(&project) != place(&self.project) {
            return Err(Error::config("`[store]` has changed").hint("start `serve` again"));
        }
        let reloaded = Self { app: self.app.clone(), project };
        reloaded.pipeline_on(async { Ok(store) }).await
    }

    /// The folder of the project file, or else the working folder.
    pub(crate) fn folder(&self) -> &Path {
        self.project.as_ref().map_or(Path::new(""), Project::folder)
    }

    /// The folder of the store, and of temporary files, unless something names another.
    pub(crate) fn usual_store(&self) -> PathBuf {
        self.folder().join(STORE_FOLDER)
    }

    /// The collection of a name that gives none.
    pub(crate) fn collection(&self) -> &str {
        self.project.as_ref().map_or(DEFAULT_COLLECTION, Project::collection)
    }

    pub(crate) fn connectors(&self) -> &Connectors {
        &self.app.connectors
    }

    /// Fails if there are no functions to speak of.
    pub(crate) fn require_functions(self) -> Result<Self> {
        if self.project.is_none() && self.app.collections.is_empty() {
            return Err(Error::config(format!("there is no `{}` here", project::FILE_NAME))
                .hint("write one with `tablecast init`, or name one with `--project`"));
        }
        Ok(self)
    }

    /// Opens the engine with every function, and checks the graph.
    pub(crate) async fn pipeline(&self, if_missing: IfMissing) -> Result<Pipeline> {
        self.pipeline_on(self.store(if_missing)).await
    }

    /// Opens the engine with no functions, so that a fault in them never hides the tables.
    pub(crate) async fn browse(&self, if_missing: IfMissing) -> Result<Engine> {
        Engine::open(self.store(if_missing).await?, Vec::new(), self.settings()?).await
    }

    /// Opens the engine with this collection in place of the app's own.
    pub(crate) async fn only(
        &self,
        collection: Collection,
        if_missing: IfMissing,
    ) -> Result<Engine> {
        let store = self.store(if_missing).await?;
        Engine::open(store, vec![collection], self.app.settings.clone()).await
    }

    /// The store is opened last, so that a project with a fault creates none.
    async fn pipeline_on(&self, store: impl Future<Output = Result<Store>>) -> Result<Pipeline> {
        let declared = self.project.as_ref().map(|it| Declared::of(it, &self.app.connectors));
        let Declared { collections, mut unset } = declared.transpose()?.unwrap_or_default();
        let collections = collections.into_values().chain(self.app.collections.clone()).collect();
        let settings = self.settings()?;
        let engine = Engine::open(store.await?, collections, settings).await?;
        unset.extend(engine.lacking());
        Ok(Pipeline { engine, unset })
    }

    fn settings(&self) -> Result<Settings> {
        let mut project = self.project.iter();
        let settings = project.try_fold(self.app.settings.clone(), |it, by| by.configure(it))?;
        let mut overrides = self.app.vars.iter();
        (overrides.try_fold(settings, |it, (name, text)| it.override_var(name, text)))
            .map_err(|error| error.context("`--var`"))
    }

    pub(crate) async fn store(&self, if_missing: IfMissing) -> Result<Store> {
        let Some(dev) = self.app.dev else { return self.real_store(if_missing).await };
        let real = self.real_store(IfMissing::Pretend).await?;
        let folder = self.dev_folder();
        let last = match dev {
            Dev::Afresh => None,
            Dev::Brief => return real.fork_briefly().await,
            Dev::Further => real.open_fork(&folder, true).await?,
            Dev::Existing => real.open_fork(&folder, false).await?,
        };
        match (last, dev) {
            (Some(fork), _) => Ok(fork),
            (None, Dev::Existing) => {
                Err(Error::config("nothing has been tried yet").hint("start with `run --dev`"))
            }
            (None, _) => real.fork(&folder).await,
        }
    }

    /// Removes the scratch store of `--dev`, which has a copy of the real one's catalog.
    pub(crate) fn remove_dev(&self) -> Result<()> {
        let folder = self.dev_folder();
        if fs_err::exists(&folder)? {
            fs_err::remove_dir_all(folder)?;
        }
        Ok(())
    }

    fn dev_folder(&self) -> PathBuf {
        match &self.app.store {
            Some(StoreChoice::Folder(folder)) => folder.join(DEV_FOLDER),
            _ => self.usual_store().join(DEV_FOLDER),
        }
    }

    async fn real_store(&self, if_missing: IfMissing) -> Result<Store> {
        let usual = self.usual_store();
        let location = match (&self.app.store, &self.project) {
            (Some(StoreChoice::Open(store)), _) => return Ok(store.clone()),
            (Some(StoreChoice::Folder(folder)), _) => Location::in_folder(folder),
            (None, Some(project)) => project.store(&usual)?,
            (None, None) => Location::in_folder(&usual),
        };
        let (catalog, data) = (location.catalog, location.data.sign_in().await?);
        if self.app.dev.is_some() && catalog.is_outdated().await? {
            return Err(Error::config(
                "the real store is of an earlier release, and `--dev` won't upgrade it",
            )
            .hint("any command without `--dev` does, such as `tables`"));
        }
        // Files with no catalog are a store that has lost it, which opening refuses.
        if if_missing == IfMissing::Create || catalog.exists().await? || data.has_files().await? {
            Store::open_at(catalog, data).await
        } else if if_missing == IfMissing::Pretend {
            Store::in_memory().await
        } else {
            Err(Error::config("there is no store yet")
                .hint("name one with `--store`, or `run` first"))
        }
    }

    /// The store's files. Nothing about its catalog need be set.
    #[cfg(feature = "ballista")]
    pub(crate) async fn remote_files(&self) -> Result<tablecast_core::internal::RemoteFiles> {
        let (folder, declared) = match (&self.app.store, &self.project) {
            (Some(StoreChoice::Folder(folder)), _) => (folder.clone(), None),
            (_, Some(project)) => (self.usual_store(), project.data()?),
            (_, None) => (self.usual_store(), None),
        };
        let data = declared.unwrap_or(Location::in_folder(&folder).data);
        tablecast_core::internal::RemoteFiles::open(data.sign_in().await?)
    }

    #[cfg(feature = "server")]
    pub(crate) fn server_options(&self) -> Result<tablecast_server::Options> {
        self.project.as_ref().map_or_else(|| Ok(Default::default()), Project::server_options)
    }

    pub(crate) fn variables(&self) -> Variables {
        Variables::beside(self.folder())
    }
}

impl Pipeline {
    /// Fails if a function that `selection` could reach lacks a variable.
    pub(crate) async fn require_variables(&self, selection: &Selection) -> Result<()> {
        let scope = self.engine.scope(selection).await?;
        scope.iter().find_map(|function| self.unset.get(function)).cloned().map_or(Ok(()), Err)
    }

    /// The engine, if no function at all lacks a variable.
    pub(crate) fn complete(self) -> Result<Engine> {
        self.unset.into_values().next().map_or(Ok(self.engine), Err)
    }
}

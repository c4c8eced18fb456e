//! A program's functions, connectors and store, and the two ways to run them.

use std::{path::PathBuf, process::ExitCode};

use tablecast_core::{Connector, Destination, Result, Source, store::Store};
use tablecast_engine::{Collection, Engine, Settings};

use crate::{
    cli,
    connectors::Connectors,
    workspace::{Dev, IfMissing, StoreChoice, Workspace},
};

/// Functions from Rust and from a project file, with the connectors that the file may name.
///
/// [`App::main`] makes a command line of it, and [`App::engine`] runs it inside another program.
#[must_use]
pub struct App {
    pub(crate) collections: Vec<Collection>,
    pub(crate) project: Option<PathBuf>,
    pub(crate) store: Option<StoreChoice>,
    pub(crate) settings: Settings,
    pub(crate) connectors: Connectors,
    /// The values that `--var` gives, as text.
    pub(crate) vars: Vec<(String, String)>,
    pub(crate) dev: Option<Dev>,
}

impl App {
    /// An app with the built-in connectors. Until it is given a collection or a project, it runs
    /// the `tablecast.toml` of the working folder.
    pub fn new() -> Self {
        Self {
            collections: Vec::new(),
            project: None,
            store: None,
            settings: Settings::default(),
            connectors: Connectors::built_in(),
            vars: Vec::new(),
            dev: None,
        }
    }

    /// Adds a collection of functions.
    pub fn collection(mut self, collection: Collection) -> Self {
        self.collections.push(collection);
        self
    }

    /// Loads a project file beside the Rust functions. `--project` overrides it.
    pub fn project(self, path: impl Into<PathBuf>) -> Self {
        Self { project: Some(path.into()), ..self }
    }

    /// Keeps the store in this folder, whatever the project file says. `--store` overrides it.
    pub fn store(self, folder: impl Into<PathBuf>) -> Self {
        Self { store: Some(StoreChoice::Folder(folder.into())), ..self }
    }

    /// Uses a store that is already open, such as [`Store::in_memory`]. `--store` overrides it.
    pub fn with_store(self, store: Store) -> Self {
        Self { store: Some(StoreChoice::Open(store)), ..self }
    }

    /// Sets the engine's memory limit, SQL functions and so on.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Lets a project file and `sync` name a source by its [schemes](Connector::SCHEMES), in place
    /// of any source that had them.
    pub fn source<C: Connector + Source>(mut self) -> Self {
        self.connectors.add_source::<C>();
        self
    }

    /// The same as [`App::source`], for a destination.
    pub fn destination<C: Connector + Destination>(mut self) -> Self {
        self.connectors.add_destination::<C>();
        self
    }

    /// Runs the command line with this process's arguments, and gives the exit status.
    pub async fn main(self) -> ExitCode {
        cli::main(self).await
    }

    /// Opens the store and checks the graph, to run cycles and queries from your own code.
    /// A function that needs a `${NAME}` which isn't set fails when it runs.
    pub async fn engine(self) -> Result<Engine> {
        Ok(Workspace::load(self)?.pipeline(IfMissing::Create).await?.engine)
    }
}

impl Default for App {
    fn default() -> Self {
        Self::new()
    }
}

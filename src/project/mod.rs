//! The project file, and the functions that it declares.

mod check;
mod document;
mod file;
mod functions;
mod models;
mod option_error;
mod schema;
#[cfg(feature = "server")]
mod server;
mod sql;
mod table;
mod time;
mod variables;
mod vars;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use indexmap::IndexMap;
use tablecast_core::{
    Address, Error, Name, Result, internal::DEFAULT_COLLECTION, store::CatalogAt,
};
use tablecast_engine::{Collection, Function, Settings};

use self::{
    document::Document,
    file::{Endpoint, ProjectFile, StoreSection, TransformerSection},
};
pub(crate) use self::{
    option_error::OptionError, schema::schema, sql::as_typed, time::USUAL_FOLLOW,
    variables::Variables,
};
use crate::{
    connectors::{Connectors, Registry, Unavailable},
    location::{self, Data, Location},
};

/// The usual name of a project file.
pub(crate) const FILE_NAME: &str = "tablecast.toml";

/// A project file whose own keys are right. Its connectors' options are checked by `declare`.
pub(crate) struct Project {
    document: Document,
    file: ProjectFile,
}

/// A project's functions and tables.
#[derive(Default)]
pub(crate) struct Declared {
    pub(crate) collections: IndexMap<String, Collection>,
    /// The functions whose source or destination needs a variable that isn't set.
    pub(crate) unset: BTreeMap<Name, Error>,
}

/// Why a connector's variables can't be filled in yet.
struct Unset(Error);

impl Project {
    /// Reads a project file, or the one in a folder.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let path = if path.is_dir() { path.join(FILE_NAME) } else { path.to_owned() };
        let document = Document::read(path)?;
        Ok(Self { file: document.parse()?, document })
    }

    /// The same file, as it is now.
    pub(crate) fn reread(&self) -> Result<Self> {
        Self::read(&self.document.path)
    }

    /// The file, and all that it may draw on.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let own = [self.document.path.clone(), Variables::beside(self.folder()).file()];
        let models =
            self.file.models.iter().flat_map(|it| sql::files_below(&self.folder().join(it)));
        (own.into_iter().chain(models.flatten()))
            .chain(self.named_sql_files())
            .chain(self.secret_files())
            .collect()
    }

    /// The folder that its paths start at.
    pub(crate) fn folder(&self) -> &Path {
        self.document.path.parent().unwrap_or(Path::new(""))
    }

    /// The collection of names that give none.
    pub(crate) fn collection(&self) -> &str {
        self.file.collection.as_deref().unwrap_or(DEFAULT_COLLECTION)
    }

    /// Where its store is. What the file doesn't say is within `usual`.
    pub(crate) fn store(&self, usual: &Path) -> Result<Location> {
        let (section, mut location) = (&self.file.store, Location::in_folder(usual));
        if let Some(written) = &section.catalog {
            let lease = section.lease.map(Into::into);
            location.catalog = (self.address(written))
                .and_then(|url| location::catalog(url, lease, usual))
                .map_err(|error| self.fault(error, &["store", "catalog"]))?;
        }
        if let Some(data) = self.data()? {
            location.data = data;
        } else if let CatalogAt::Postgres { .. } = location.catalog {
            let error = Error::config("a shared catalog needs `data` too")
                .hint("give a place that every worker reaches, such as `s3://BUCKET/FOLDER`");
            return Err(self.fault(error, &["store", "catalog"]));
        }
        Ok(location)
    }

    /// Where its store's files are, if it says.
    pub(crate) fn data(&self) -> Result<Option<Data>> {
        let Some((written, options)) = self.file.store.data.as_ref().map(Endpoint::parts) else {
            return Ok(None);
        };
        let data = (self.address(written).map_err(OptionError::from))
            .and_then(|url| location::data(&url, options, &Variables::beside(self.folder())));
        data.map(Some).map_err(|error| self.fault(error, &["store", "data"]))
    }

    /// The addresses of its store, which tell whether an edit has moved it.
    pub(crate) fn store_addresses(&self) -> [Option<String>; 2] {
        let StoreSection { catalog, data, .. } = &self.file.store;
        let written = [catalog.as_deref(), data.as_ref().map(|it| it.parts().0)];
        written.map(|it| it.map(|it| self.address(it).map_or(it.into(), |it| it.to_string())))
    }

    /// Applies the settings that it gives.
    pub(crate) fn configure(&self, settings: Settings) -> Result<Settings> {
        let settings = self.with_vars(settings)?.default_collection(self.collection());
        let period = self.file.serve.blink_period.map(Into::into);
        Ok(period.into_iter().fold(settings, Settings::blink_period))
    }

    /// Makes its functions, with no I/O but for `.env` and their queries' files.
    pub(crate) fn declare(&self, connectors: &Connectors) -> Result<Declared> {
        let (mut declared, folder) = (Declared::default(), self.folder());
        for (key, section) in &self.file.publisher {
            let name = self.name("publisher", key, section.collection.as_deref())?;
            let path = ["publisher", key, "source"];
            let source = self.open(&connectors.sources, &section.source, &path)?;
            let source = source.unwrap_or_else(|unset| declared.stand_in(&name, unset));
            let publisher =
                section.build(source, folder).map_err(|it| self.fault(it, &path[..2]))?;
            let endpoint = section.source.describe(&connectors.sources);
            declared.add(&name, publisher.name(name.bare()).endpoint(endpoint));
        }
        for (key, section) in &self.file.generator {
            let name = self.name("generator", key, section.collection.as_deref())?;
            let generator = section
                .build(name.bare(), folder)
                .map_err(|it| self.fault(it, &["generator", key]))?;
            declared.add(&name, generator.name(name.bare()));
        }
        for (key, section) in &self.file.ring {
            let name = self.name("ring", key, section.collection.as_deref())?;
            declared.add(&name, section.build().name(name.bare()));
        }
        let mut models = self.models()?;
        for (key, section) in &self.file.transformer {
            let name = self.name("transformer", key, section.collection.as_deref())?;
            let file = section.sql.is_empty().then(|| models.shift_remove(&name)).flatten();
            let transformer = section.build(file.as_deref().map(|it| (name.bare(), it)), folder);
            let transformer = transformer.map_err(|it| self.fault(it, &["transformer", key]))?;
            declared.add(&name, transformer.name(name.bare()));
        }
        for (name, file) in &models {
            let model = TransformerSection::default().build(Some((name.bare(), file)), folder);
            declared.add(name, model.map_err(|it| it.error)?);
        }
        for (key, section) in &self.file.subscriber {
            let name = self.name("subscriber", key, section.collection.as_deref())?;
            let path = ["subscriber", key, "destination"];
            let destination = self.open(&connectors.destinations, &section.destination, &path)?;
            let destination = destination.unwrap_or_else(|unset| declared.stand_in(&name, unset));
            let subscriber =
                section.build(destination, folder).map_err(|it| self.fault(it, &path[..2]))?;
            let endpoint = section.destination.describe(&connectors.destinations);
            declared.add(&name, subscriber.name(name.bare()).endpoint(endpoint));
        }
        for (key, section) in &self.file.table {
            // A name stands for `*`, to be given the collection.
            let every = key.strip_suffix('*').filter(|it| it.is_empty() || it.ends_with('/'));
            let written = every.map_or(key.clone(), |collection| format!("{collection}every"));
            let name = self.name("table", &written, section.collection.as_deref())?;
            let bare = if every.is_some() { "*" } else { name.bare() };
            let fault = |error| self.fault(error, &["table", key]);
            let (options, checks) =
                (section.options().map_err(fault)?, section.checks(folder).map_err(fault)?);
            if every.is_some() && !checks.is_empty() {
                return Err(fault(
                    Error::config("a check is for one table").hint("name it").into(),
                ));
            }
            declared.extend(&name, |collection| {
                let collection = collection.table(bare, options);
                checks.into_iter().fold(collection, |it, check| it.check(bare, check))
            });
        }
        Ok(declared)
    }

    fn name(&self, section: &str, key: &str, collection: Option<&str>) -> Result<Name> {
        let name = Name::parse(key, collection.unwrap_or(self.collection())).and_then(|name| {
            if collection.is_some_and(|collection| collection != name.collection()) {
                return Err(Error::config("its name and its `collection` disagree")
                    .hint("give the collection in one place"));
            }
            Ok(name)
        });
        name.map_err(|error| self.fault(error, &[section, key]))
    }

    fn open<T: ?Sized>(
        &self,
        registry: &Registry<T>,
        endpoint: &Endpoint,
        path: &[&str],
    ) -> Result<Result<Arc<T>, Unset>> {
        let variables = Variables::beside(self.folder());
        let (url, mut options) = endpoint.parts();
        let address = match self.address(url) {
            Ok(address) => address,
            Err(error) => return Ok(Err(Unset(self.fault(error, path)))),
        };
        let factory = registry.find(&address).map_err(|error| self.fault(error, path))?;
        if let Err(error) = variables.expand_options(&mut options, &factory.options_schema()) {
            return Ok(Err(Unset(self.fault(error, path))));
        }
        factory.open(address, options).map(Ok).map_err(|it| self.fault(it, path))
    }

    fn address(&self, written: &str) -> Result<Address> {
        let expanded = Variables::beside(self.folder()).expand(written)?;
        Ok(Address::new(expanded).relative_to(self.folder()))
    }

    fn fault(&self, error: impl Into<OptionError>, path: &[&str]) -> Error {
        self.document.locate(error.into().within(path.iter().copied()))
    }
}

impl Declared {
    fn add(&mut self, name: &Name, function: impl Into<Function>) {
        self.extend(name, |collection| collection.add(function));
    }

    fn extend(&mut self, member: &Name, add: impl FnOnce(Collection) -> Collection) {
        let name = member.collection();
        let collection =
            self.collections.shift_remove(name).unwrap_or_else(|| Collection::new(name));
        self.collections.insert(name.to_owned(), add(collection));
    }

    fn stand_in(&mut self, function: &Name, Unset(error): Unset) -> Arc<Unavailable> {
        self.unset.insert(function.clone(), error.clone());
        Arc::new(Unavailable(error))
    }
}

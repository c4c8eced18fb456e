//! The project file, and the functions that it declares.

mod check;
mod declared;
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

use std::path::{Path, PathBuf};

use tablecast_core::{
    Address, Error, Name, Result, internal::DEFAULT_COLLECTION, store::CatalogAt,
};
use tablecast_engine::Settings;

pub(crate) use self::{
    declared::Declared, option_error::OptionError, schema::schema, sql::as_typed,
    time::USUAL_FOLLOW, variables::Variables,
};
use self::{
    document::Document,
    file::{Endpoint, ProjectFile, StoreSection},
};
use crate::location::{self, Data, Location};

/// The usual name of a project file.
pub(crate) const FILE_NAME: &str = "tablecast.toml";

/// A project file whose own keys are right. Its connectors' options are checked by [`Declared`].
pub(crate) struct Project {
    document: Document,
    file: ProjectFile,
}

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

    fn address(&self, written: &str) -> Result<Address> {
        let expanded = Variables::beside(self.folder()).expand(written)?;
        Ok(Address::new(expanded).relative_to(self.folder()))
    }

    fn fault(&self, error: impl Into<OptionError>, path: &[&str]) -> Error {
        self.document.locate(error.into().within(path.iter().copied()))
    }
}

//! Gathers the sections of a project file into collections, and opens their connectors.

use std::{collections::BTreeMap, sync::Arc};

use indexmap::IndexMap;
use tablecast_core::{Destination, Error, Name, Result, Source};
use tablecast_engine::{Collection, Function};

use super::{
    Project, Variables,
    file::{Endpoint, TransformerSection},
};
use crate::connectors::{Connectors, Registry, Unavailable};

/// A project's functions and tables.
#[derive(Default)]
pub(crate) struct Declared {
    pub(crate) collections: IndexMap<String, Collection>,
    /// The functions whose source or destination needs a variable that isn't set.
    pub(crate) unset: BTreeMap<Name, Error>,
}

/// Why a connector's variables can't be filled in yet.
struct Unset(Error);

impl Declared {
    /// Does no I/O, but for `.env` and the queries' files.
    pub(crate) fn of(project: &Project, connectors: &Connectors) -> Result<Self> {
        let mut declared = Self::default();
        declared.add_publishers(project, &connectors.sources)?;
        declared.add_generators(project)?;
        declared.add_rings(project)?;
        declared.add_transformers(project)?;
        declared.add_subscribers(project, &connectors.destinations)?;
        declared.add_tables(project)?;
        Ok(declared)
    }

    fn add_publishers(&mut self, project: &Project, sources: &Registry<dyn Source>) -> Result<()> {
        for (key, section) in &project.file.publisher {
            let name = project.name("publisher", key, section.collection.as_deref())?;
            let path = ["publisher", key, "source"];
            let source = open(project, sources, &section.source, &path)?;
            let source = source.unwrap_or_else(|unset| self.stand_in(&name, unset));
            let publisher = section.build(source, project.folder());
            let publisher = publisher.map_err(|it| project.fault(it, &path[..2]))?;
            let endpoint = section.source.describe(sources);
            self.add(&name, publisher.name(name.bare()).endpoint(endpoint));
        }
        Ok(())
    }

    fn add_generators(&mut self, project: &Project) -> Result<()> {
        for (key, section) in &project.file.generator {
            let name = project.name("generator", key, section.collection.as_deref())?;
            let generator = section.build(name.bare(), project.folder());
            let generator = generator.map_err(|it| project.fault(it, &["generator", key]))?;
            self.add(&name, generator.name(name.bare()));
        }
        Ok(())
    }

    fn add_rings(&mut self, project: &Project) -> Result<()> {
        for (key, section) in &project.file.ring {
            let name = project.name("ring", key, section.collection.as_deref())?;
            self.add(&name, section.build().name(name.bare()));
        }
        Ok(())
    }

    /// A section with no `sql` is about the model of its name. The other models follow.
    fn add_transformers(&mut self, project: &Project) -> Result<()> {
        let (mut models, folder) = (project.models()?, project.folder());
        for (key, section) in &project.file.transformer {
            let name = project.name("transformer", key, section.collection.as_deref())?;
            let file = section.sql.is_empty().then(|| models.shift_remove(&name)).flatten();
            let transformer = section.build(file.as_deref().map(|it| (name.bare(), it)), folder);
            let transformer = transformer.map_err(|it| project.fault(it, &["transformer", key]))?;
            self.add(&name, transformer.name(name.bare()));
        }
        for (name, file) in &models {
            let model = TransformerSection::default().build(Some((name.bare(), file)), folder);
            self.add(name, model.map_err(|it| it.error)?);
        }
        Ok(())
    }

    fn add_subscribers(
        &mut self,
        project: &Project,
        destinations: &Registry<dyn Destination>,
    ) -> Result<()> {
        for (key, section) in &project.file.subscriber {
            let name = project.name("subscriber", key, section.collection.as_deref())?;
            let path = ["subscriber", key, "destination"];
            let destination = open(project, destinations, &section.destination, &path)?;
            let destination = destination.unwrap_or_else(|unset| self.stand_in(&name, unset));
            let subscriber = section.build(destination, project.folder());
            let subscriber = subscriber.map_err(|it| project.fault(it, &path[..2]))?;
            let endpoint = section.destination.describe(destinations);
            self.add(&name, subscriber.name(name.bare()).endpoint(endpoint));
        }
        Ok(())
    }

    fn add_tables(&mut self, project: &Project) -> Result<()> {
        for (key, section) in &project.file.table {
            // `*` is no valid name, so another stands in for it while its collection is settled.
            let every = key.strip_suffix('*').filter(|it| it.is_empty() || it.ends_with('/'));
            let written = every.map_or(key.clone(), |collection| format!("{collection}every"));
            let name = project.name("table", &written, section.collection.as_deref())?;
            let bare = if every.is_some() { "*" } else { name.bare() };
            let path = ["table", key];
            let options = section.options().map_err(|it| project.fault(it, &path))?;
            let checks = section.checks(project.folder()).map_err(|it| project.fault(it, &path))?;
            if every.is_some() && !checks.is_empty() {
                let error = Error::config("a check is for one table").hint("name it");
                return Err(project.fault(error, &path));
            }
            self.extend(&name, |collection| {
                let collection = collection.table(bare, options);
                checks.into_iter().fold(collection, |it, check| it.check(bare, check))
            });
        }
        Ok(())
    }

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

/// Opens the connector at this path of the file.
fn open<T: ?Sized>(
    project: &Project,
    registry: &Registry<T>,
    endpoint: &Endpoint,
    path: &[&str],
) -> Result<Result<Arc<T>, Unset>> {
    let variables = Variables::beside(project.folder());
    let (url, mut options) = endpoint.parts();
    let address = match project.address(url) {
        Ok(address) => address,
        Err(error) => return Ok(Err(Unset(project.fault(error, path)))),
    };
    let factory = registry.find(&address).map_err(|error| project.fault(error, path))?;
    if let Err(error) = variables.expand_options(&mut options, &factory.options_schema()) {
        return Ok(Err(Unset(project.fault(error, path))));
    }
    factory.open(address, options).map(Ok).map_err(|it| project.fault(it, path))
}

//! The connectors that a project file or the command line can name, by URL scheme.

mod features;
mod options;
mod unavailable;

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema, schema_for};
use serde_json::Value;
use tablecast_core::{Address, Connector, Destination, Error, Result, Source, internal::nearest};

use self::features::missing_feature;
pub(crate) use self::{
    options::{OptionType, Options, OptionsSchema, names_secret},
    unavailable::Unavailable,
};
use crate::project::OptionError;

/// Every registered source and destination.
pub(crate) struct Connectors {
    pub(crate) sources: Registry<dyn Source>,
    pub(crate) destinations: Registry<dyn Destination>,
}

/// The sources, or the destinations.
pub(crate) struct Registry<T: ?Sized> {
    role: &'static str,
    by_scheme: BTreeMap<&'static str, Factory<T>>,
}

/// Makes one kind of connector.
pub(crate) struct Factory<T: ?Sized> {
    options_schema: fn() -> OptionsSchema,
    /// The same schema, within a larger one.
    describe: fn(&mut SchemaGenerator) -> Schema,
    schemes: &'static [&'static str],
    open: fn(Address, Options) -> Result<Arc<T>, OptionError>,
}

impl Connectors {
    pub(crate) fn built_in() -> Self {
        #[allow(unused_mut, reason = "every connector is optional")]
        let mut all =
            Self { sources: Registry::new("source"), destinations: Registry::new("destination") };
        #[cfg(feature = "adbc")]
        all.add_adbc();
        #[cfg(feature = "azure")]
        all.add_both::<crate::azure::AzureSource, crate::azure::AzureDestination>();
        #[cfg(feature = "files")]
        all.add_both::<crate::files::LocalFileSource, crate::files::LocalFileDestination>();
        #[cfg(feature = "gcs")]
        all.add_both::<crate::gcs::GcsSource, crate::gcs::GcsDestination>();
        #[cfg(feature = "git")]
        all.add_source::<crate::git::GitSource>();
        #[cfg(feature = "http")]
        all.add_source::<crate::http::HttpSource>();
        #[cfg(feature = "mariadb")]
        all.add_both::<crate::mariadb::MariaDbSource, crate::mariadb::MariaDbDestination>();
        #[cfg(feature = "mongodb")]
        all.add_both::<crate::mongodb::MongoDbSource, crate::mongodb::MongoDbDestination>();
        #[cfg(feature = "mysql")]
        all.add_both::<crate::mysql::MySqlSource, crate::mysql::MySqlDestination>();
        #[cfg(feature = "oracle")]
        all.add_both::<crate::oracle::OracleSource, crate::oracle::OracleDestination>();
        #[cfg(feature = "postgres")]
        all.add_both::<crate::postgres::PostgresSource, crate::postgres::PostgresDestination>();
        #[cfg(feature = "s3")]
        all.add_both::<crate::s3::S3Source, crate::s3::S3Destination>();
        #[cfg(feature = "sqlite")]
        all.add_both::<crate::sqlite::SqliteSource, crate::sqlite::SqliteDestination>();
        #[cfg(feature = "taps")]
        all.add_source::<crate::taps::TapSource>();
        #[cfg(feature = "webhook")]
        all.add_destination::<crate::webhook::WebhookDestination>();
        all
    }

    #[cfg(feature = "adbc")]
    fn add_adbc(&mut self) {
        use crate::adbc::{self, AdbcSource, BacktickAdbcSource};

        self.add_both::<adbc::DuckDbSource, adbc::DuckDbDestination>();
        self.sources.add::<AdbcSource>(|address, options| {
            if adbc::takes_backticks(&address) {
                return Ok(Arc::new(open::<BacktickAdbcSource>(address, options)?));
            }
            Ok(Arc::new(open::<AdbcSource>(address, options)?))
        });
    }

    #[allow(dead_code, reason = "every connector is optional")]
    fn add_both<S: Connector + Source, D: Connector + Destination>(&mut self) {
        self.add_source::<S>();
        self.add_destination::<D>();
    }

    pub(crate) fn add_source<C: Connector + Source>(&mut self) {
        self.sources.add::<C>(|address, options| Ok(Arc::new(open::<C>(address, options)?)));
    }

    pub(crate) fn add_destination<C: Connector + Destination>(&mut self) {
        self.destinations.add::<C>(|address, options| Ok(Arc::new(open::<C>(address, options)?)));
    }
}

fn open<C: Connector>(address: Address, options: Options) -> Result<C, OptionError> {
    Ok(C::open(address, OptionError::deserialize(Value::Object(options))?)?)
}

impl<T: ?Sized> Registry<T> {
    fn new(role: &'static str) -> Self {
        Self { role, by_scheme: BTreeMap::new() }
    }

    fn add<C: Connector>(&mut self, open: fn(Address, Options) -> Result<Arc<T>, OptionError>) {
        for scheme in C::SCHEMES {
            let options_schema = || OptionsSchema::new(schema_for!(C::Options));
            let (describe, schemes) = (C::Options::json_schema, C::SCHEMES);
            self.by_scheme.insert(scheme, Factory { options_schema, describe, schemes, open });
        }
    }

    /// What a project file may give for one: an address, or a table for any of the connectors.
    pub(crate) fn schema(&self, generator: &mut SchemaGenerator) -> Value {
        let address = json_schema!({ "type": "string", "description": "A path or a URL." });
        let tables = self.by_scheme.values().unique_by(|it| it.schemes).map(|factory| {
            let mut table = (factory.describe)(generator);
            let schemes = factory.schemes.iter().map(|scheme| format!("{scheme}://")).join(", ");
            table.insert("title".into(), schemes.into());
            let properties = table.ensure_object().entry("properties").or_insert(Value::Null);
            properties["url"] = address.clone().into();
            table
        });
        [address.clone()].into_iter().chain(tables).collect()
    }

    /// Removes the options that any connector would take as a secret, or as a table of secrets.
    pub(crate) fn remove_secrets(&self, options: &mut Options) {
        for factory in self.by_scheme.values().unique_by(|it| it.schemes) {
            if options.is_empty() {
                return;
            }
            let schema = factory.options_schema();
            let is_secret = |path: &[&str]| schema.type_of(path) == Some(OptionType::Secret);
            options.retain(|key, value| {
                let mut inner = value.as_object().into_iter().flat_map(Options::keys);
                !is_secret(&[key]) && !inner.any(|inner| is_secret(&[key, inner]))
            });
        }
    }

    /// The connector that an address names.
    pub(crate) fn find(&self, address: &Address) -> Result<&Factory<T>> {
        let (role, scheme) = (self.role, address.scheme());
        if address.expose().is_empty() {
            return Err(Error::config(format!("the {role} is empty")).hint("give a path or a URL"));
        }
        self.by_scheme.get(scheme.as_str()).ok_or_else(|| {
            let hint = match (missing_feature(&scheme), nearest(&scheme, self.by_scheme.keys())) {
                (Some(feature), _) => format!("build Tablecast with the cargo feature `{feature}`"),
                (None, Some(near)) => format!("did you mean `{near}://`?"),
                (None, None) => format!("the schemes are {}", self.by_scheme.keys().join(", ")),
            };
            Error::config(format!("no {role} has the scheme `{scheme}://`")).hint(hint)
        })
    }
}

impl<T: ?Sized> Factory<T> {
    pub(crate) fn options_schema(&self) -> OptionsSchema {
        (self.options_schema)()
    }

    pub(crate) fn open(&self, address: Address, options: Options) -> Result<Arc<T>, OptionError> {
        (self.open)(address, options)
    }
}

//! Turns each section of a project file into the function that Rust would declare.

use std::{path::Path, sync::Arc};

use indexmap::IndexMap;
use tablecast_core::{Destination, Error, Result, Source};
use tablecast_engine::{Generator, Publisher, Ring, Subscriber, Transformer};

use super::{
    OptionError, Variables,
    file::{
        GeneratorSection, PublisherSection, RingSection, SubscriberSection, TransformerSection,
    },
    sql::{Query, Sql},
};

/// Gives a function the keys that say what starts it, which all but a ring have.
macro_rules! started_as {
    ($section:expr, $function:expr) => {{
        let function = $section.trigger_by.iter().fold($function, |it, by| it.trigger_by(by));
        let function = $section.every.into_iter().fold(function, |it, by| it.every(by.into()));
        let function = $section.cron.iter().fold(function, |it, pattern| it.cron(pattern));
        $section.time_zone.iter().fold(function, |it, zone| it.time_zone(zone))
    }};
}

/// Tells a function which files its queries were read from.
macro_rules! with_files {
    ($queries:expr, $function:expr) => {{
        let files = $queries.0.iter().filter_map(|(table, it)| Some((table, it.file.as_ref()?)));
        files.fold($function, |it, (table, file)| it.sql_file(table, file))
    }};
}

/// A function's query for each of its tables.
struct Queries(Vec<(String, Query)>);

impl Queries {
    fn read(all: &IndexMap<String, Sql>, folder: &Path) -> Result<Self, OptionError> {
        let read = |(table, sql): (&String, &Sql)| match sql.read(folder) {
            Ok(query) => Ok((table.clone(), query)),
            Err(error) => Err(OptionError::from(error).within(["sql", table])),
        };
        all.iter().map(read).collect::<Result<_, _>>().map(Self)
    }

    fn texts(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter().map(|(table, query)| (table, &query.text))
    }
}

impl PublisherSection {
    pub(super) fn build(
        &self,
        source: Arc<dyn Source>,
        folder: &Path,
    ) -> Result<Publisher, OptionError> {
        let queries = Queries::read(&self.sql, folder)?;
        let watch = self.watch.and_then(|watch| watch.period(&*source));
        let mut publisher =
            Publisher::shared(source).tables(&self.tables).keep_going(self.keep_going);
        if !self.sql.is_empty() {
            publisher = with_files!(queries, publisher.sql(queries.texts()));
        }
        if let Some(period) = watch {
            publisher = publisher.watch(period);
        }
        let values = self.initial_values.iter().map(|(name, value)| (name, value.text()));
        Ok(started_as!(self, publisher.initial_values(values)))
    }
}

impl GeneratorSection {
    pub(super) fn build(&self, name: &str, folder: &Path) -> Result<Generator> {
        let generator = match (self.time, &self.sql) {
            (Some(_), None) if self.every.is_some() => {
                return Err(Error::config("it has both `time` and `every`")
                    .hint("`time` is its period, so remove `every`"));
            }
            (Some(period), None) => Generator::time(period.into()),
            (None, Some(sql)) => {
                let Query { text, file } = sql.read(folder)?;
                file.iter().fold(Generator::from_sql(text), |it, file| it.sql_file(name, file))
            }
            _ => {
                return Err(Error::config("a generator needs one of `time` and `sql`")
                    .hint("`time = \"1s\"` makes a clock, and `sql` the result of a query"));
            }
        };
        let generator = self.start.into_iter().fold(generator, |it, start| it.start(start.into()));
        Ok(started_as!(self, self.copy_data.into_iter().fold(generator, Generator::copy_data)))
    }
}

impl RingSection {
    pub(super) fn build(&self) -> Ring {
        self.initialize.into_iter().fold(Ring::of(&self.of, self.capacity.get()), Ring::initialize)
    }
}

impl TransformerSection {
    /// With `model`, the query in that file is its own.
    pub(super) fn build(
        &self,
        model: Option<(&str, &Path)>,
        folder: &Path,
    ) -> Result<Transformer, OptionError> {
        let transformer = match model {
            Some((name, file)) => {
                Transformer::model(name, Query::read(file.into())?.text).sql_file(name, file)
            }
            None => {
                let queries = Queries::read(&self.sql, folder)?;
                with_files!(queries, Transformer::from_sql(queries.texts()))
            }
        };
        let engine = self.engine.as_deref().map(|url| Variables::beside(folder).expand(url));
        let engine =
            engine.transpose().map_err(|error| OptionError::from(error).within(["engine"]))?;
        let transformer = engine.into_iter().fold(transformer, Transformer::engine);
        Ok(started_as!(
            self,
            self.incremental.into_iter().fold(transformer, Transformer::incremental)
        ))
    }
}

impl SubscriberSection {
    pub(super) fn build(
        &self,
        destination: Arc<dyn Destination>,
        folder: &Path,
    ) -> Result<Subscriber, OptionError> {
        let queries = Queries::read(&self.sql, folder)?;
        let mut subscriber = Subscriber::shared(destination)
            .tables(&self.tables)
            .exclude(&self.exclude)
            .keep_going(self.keep_going);
        if !self.sql.is_empty() {
            subscriber = with_files!(queries, subscriber.sql(queries.texts()));
        }
        let subscriber =
            self.rename.iter().fold(subscriber, |it, (table, name)| it.rename(table, name));
        let subscriber = self.adopt.into_iter().fold(subscriber.mode(self.mode), Subscriber::adopt);
        Ok(started_as!(self, subscriber.each_version(self.each_version)))
    }
}

//! Turns each section of a project file into the function that Rust would declare.

use std::sync::Arc;

use tablecast_core::{Destination, Error, Result, Source};
use tablecast_engine::{Generator, Publisher, Ring, Subscriber, Transformer};

use super::{
    Variables,
    file::{
        GeneratorSection, PublisherSection, RingSection, SubscriberSection, TransformerSection,
    },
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

impl PublisherSection {
    pub(super) fn build(&self, source: Arc<dyn Source>) -> Publisher {
        let watch = self.watch.and_then(|watch| watch.period(&*source));
        let mut publisher = Publisher::shared(source).tables(&self.tables);
        if !self.sql.is_empty() {
            publisher = publisher.sql(&self.sql);
        }
        if let Some(period) = watch {
            publisher = publisher.watch(period);
        }
        let values = self.initial_values.iter().map(|(name, value)| (name, value.text()));
        started_as!(self, publisher.initial_values(values))
    }
}

impl GeneratorSection {
    pub(super) fn build(&self) -> Result<Generator> {
        let generator = match (self.time, &self.sql) {
            (Some(_), None) if self.every.is_some() => {
                return Err(Error::config("it has both `time` and `every`")
                    .hint("`time` is its period, so remove `every`"));
            }
            (Some(period), None) => Generator::time(period.into()),
            (None, Some(query)) => Generator::from_sql(query),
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
    pub(super) fn build(&self, variables: &Variables) -> Result<Transformer> {
        let engine = self.engine.as_deref().map(|url| variables.expand(url)).transpose()?;
        let transformer =
            engine.into_iter().fold(Transformer::from_sql(&self.sql), Transformer::engine);
        Ok(started_as!(
            self,
            self.incremental.into_iter().fold(transformer, Transformer::incremental)
        ))
    }
}

impl SubscriberSection {
    pub(super) fn build(&self, destination: Arc<dyn Destination>) -> Subscriber {
        let mut subscriber = Subscriber::shared(destination).tables(&self.tables);
        if !self.sql.is_empty() {
            subscriber = subscriber.sql(&self.sql);
        }
        let subscriber =
            self.rename.iter().fold(subscriber, |it, (table, name)| it.rename(table, name));
        let subscriber = self.adopt.into_iter().fold(subscriber.mode(self.mode), Subscriber::adopt);
        started_as!(self, subscriber.each_version(self.each_version))
    }
}

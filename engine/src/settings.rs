//! What a program can choose about an engine.

use std::{sync::Arc, time::Duration};

use datafusion::logical_expr::ScalarUDF;
use tablecast_core::internal::DEFAULT_COLLECTION;

#[cfg(doc)]
use crate::Engine;
use crate::{Event, Var, sql::Vars};

type Listener = dyn Fn(&Event) + Send + Sync;

/// How an [`Engine`] runs.
#[derive(Clone)]
pub struct Settings {
    pub(crate) memory_limit: usize,
    pub(crate) default_collection: String,
    pub(crate) retries: usize,
    pub(crate) blink_period: Duration,
    pub(crate) udfs: Vec<ScalarUDF>,
    pub(crate) vars: Arc<Vars>,
    pub(crate) listeners: Vec<Arc<Listener>>,
}

impl Default for Settings {
    fn default() -> Self {
        let default_collection = DEFAULT_COLLECTION.to_owned();
        Self {
            memory_limit: 1 << 30,
            default_collection,
            retries: 3,
            blink_period: Duration::from_secs(1),
            udfs: Vec::new(),
            vars: Arc::default(),
            listeners: Vec::new(),
        }
    }
}

impl Settings {
    /// The bytes that all running SQL and data frames share. Past it, sorts, aggregates and
    /// joins spill to disk. The default is 1 GiB.
    #[must_use]
    pub fn memory_limit(self, memory_limit: usize) -> Self {
        Self { memory_limit, ..self }
    }

    /// The collection of a bare table name in [`Engine::query`] and [`Engine::table`].
    #[must_use]
    pub fn default_collection(self, collection: impl Into<String>) -> Self {
        Self { default_collection: collection.into(), ..self }
    }

    /// How often a run starts again after an error that may pass. The default is 3.
    #[must_use]
    pub fn retries(self, retries: usize) -> Self {
        Self { retries, ..self }
    }

    /// How long a blink table's rows last under [`Engine::serve`], unless its function replaces
    /// them sooner. The default is one second.
    #[must_use]
    pub fn blink_period(self, blink_period: Duration) -> Self {
        Self { blink_period, ..self }
    }

    /// Adds a function to SQL.
    #[must_use]
    pub fn udf(mut self, udf: ScalarUDF) -> Self {
        self.udfs.push(udf);
        self
    }

    /// Gives SQL the parameter `$name`. A function is behind when a value that it uses has changed.
    #[must_use]
    pub fn var(mut self, name: impl Into<String>, value: impl Into<Var>) -> Self {
        Arc::make_mut(&mut self.vars).insert(name.into(), value.into());
        self
    }

    /// Gives a parameter that it has another value of the same type, read from text.
    #[doc(hidden)]
    pub fn override_var(mut self, name: &str, text: &str) -> tablecast_core::Result<Self> {
        Arc::make_mut(&mut self.vars).replace(name, text).map(|()| self)
    }

    /// Calls `listener` as functions start, move rows and finish. It must not block.
    #[must_use]
    pub fn on_event(mut self, listener: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.listeners.push(Arc::new(listener));
        self
    }
}

//! What a body can ask for besides its tables.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tablecast_core::{Notices, Result, State};

use crate::SqlSession;

/// A body's view of its run. What it saves commits with the run's tables, or not at all.
///
/// `Context::default()` serves a body's unit test.
#[derive(Clone, Default)]
pub struct Context {
    time: DateTime<Utc>,
    session: Arc<SqlSession>,
    notices: Notices,
    memory: Arc<Mutex<Memory>>,
}

/// What a body has saved.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Memory {
    pub values: BTreeMap<String, String>,
    pub state: Option<State>,
}

impl Context {
    pub(crate) fn new(
        time: DateTime<Utc>,
        session: SqlSession,
        notices: Notices,
        memory: Memory,
    ) -> Self {
        Self { time, session: session.into(), notices, memory: Arc::new(Mutex::new(memory)) }
    }

    /// When the cycle began. It is the same for all the cycle's functions, and is SQL's `now()`.
    pub fn time(&self) -> DateTime<Utc> {
        self.time
    }

    /// A SQL session with the function's inputs, and the user's own SQL functions.
    pub fn session(&self) -> &SqlSession {
        &self.session
    }

    /// Tells the user something, with the record of this run.
    pub fn notice(&self, notice: impl std::fmt::Display) {
        self.notices.say(notice);
    }

    /// The value that one of a publisher's named parameters has.
    pub fn value(&self, name: &str) -> Option<String> {
        self.memory().values.get(name).cloned()
    }

    /// Sets a named parameter for the next read.
    pub fn set_value(&self, name: impl Into<String>, value: impl ToString) {
        self.memory().values.insert(name.into(), value.to_string());
    }

    /// What the function last saved with [`Context::save_state`].
    pub fn state<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.memory().state.as_ref().map(State::get).transpose()
    }

    /// Saves a value for the next run. It is stored as it is, so it must hold no secret.
    pub fn save_state(&self, state: &impl Serialize) -> Result<()> {
        self.memory().state = Some(State::new(state)?);
        Ok(())
    }

    pub(crate) fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

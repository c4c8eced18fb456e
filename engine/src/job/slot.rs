//! What a function saves between runs, as typed values.

use std::{borrow::Cow, marker::PhantomData};

use serde::{Serialize, de::DeserializeOwned};
use tablecast_core::{Result, State, internal::Progress};

/// The place of one value in a function's progress. Its name is stored, so it never changes.
pub(super) struct Slot<T> {
    name: Cow<'static, str>,
    value: PhantomData<fn() -> T>,
}

impl<T: Serialize + DeserializeOwned> Slot<T> {
    pub const fn new(name: &'static str) -> Self {
        Self { name: Cow::Borrowed(name), value: PhantomData }
    }

    pub fn get(&self, progress: &Progress) -> Result<Option<T>> {
        self.state(progress).map(State::get).transpose()
    }

    pub fn set(&self, progress: &mut Progress, value: &T) -> Result<()> {
        progress.slots.insert(self.name.to_string(), Some(State::new(value)?));
        Ok(())
    }

    pub fn clear(&self, progress: &mut Progress) {
        progress.slots.remove(&*self.name);
    }

    /// Its name and its state, as a version carries them for a rollback.
    pub fn entry(&self, progress: &Progress) -> (String, Option<State>) {
        (self.name.to_string(), self.state(progress).cloned())
    }

    /// The slot of one table, within this one.
    pub fn of(&self, table: &str) -> Self {
        Self { name: format!("{}/{table}", self.name).into(), value: PhantomData }
    }

    /// The values of all the tables within this one.
    pub fn of_each<C: FromIterator<(String, T)>>(&self, progress: &Progress) -> Result<C> {
        let within = progress.slots.iter().filter_map(|(name, state)| {
            name.strip_prefix(&*self.name)?.strip_prefix('/').zip(state.as_ref())
        });
        within.map(|(table, state)| Ok((table.to_owned(), state.get()?))).collect()
    }

    /// Clears the slots of all the tables within this one.
    pub fn clear_each(&self, progress: &mut Progress) {
        let within = format!("{}/", self.name);
        progress.slots.retain(|name, _| !name.starts_with(&within));
    }

    fn state<'a>(&self, progress: &'a Progress) -> Option<&'a State> {
        progress.slots.get(&*self.name)?.as_ref()
    }
}

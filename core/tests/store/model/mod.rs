//! Random histories of every kind of table, checked against a model in memory.

mod input;
pub mod large;
mod table;

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use tablecast_core::{
    internal::{self, Effort, Point, Start, View},
    store::{Keep, RowSet, Store, Version},
};

pub use self::table::Flavor;
use self::table::{Input, Row, State};
use crate::fixture::{head, name, new_store, publish_from, sweep, text};

/// Whether a history lets go of old versions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gc {
    Sometimes,
    Never,
}

/// One table, in the store and in the model.
pub struct History {
    store: Store,
    table: String,
    flavor: Flavor,
    rng: StdRng,
    serial: u64,
    /// The kept versions, oldest first.
    kept: Vec<State>,
}

impl History {
    pub fn new(store: &Store, flavor: Flavor, seed: u64) -> Self {
        Self {
            store: store.clone(),
            table: format!("{flavor:?}_{seed}"),
            flavor,
            rng: StdRng::seed_from_u64(seed << 8 | flavor as u64),
            serial: 0,
            kept: Vec::new(),
        }
    }

    pub fn moved_to(self, store: &Store) -> Self {
        Self { store: store.clone(), ..self }
    }

    pub async fn step(&mut self, gc: Gc) {
        match if self.kept.is_empty() { 0 } else { self.rng.random_range(0..20) } {
            14 | 15 => self.roll_back().await,
            16 => drop(self.compact(Effort::Thorough).await),
            17 => drop(self.compact(Effort::Routine).await),
            18 if gc == Gc::Sometimes => self.expire().await,
            19 if gc == Gc::Sometimes => drop(sweep(&self.store).await),
            _ => self.publish().await,
        }
    }

    fn newest(&self) -> State {
        self.kept.last().cloned().unwrap_or_default()
    }

    async fn publish(&mut self) {
        let (flavor, before) = (self.flavor, self.newest());
        let input = Input::random(&mut self.rng, flavor, before.columns, &mut self.serial);
        let start = if input.starts_over { Start::Over } else { Start::Resume };
        let (options, read) = (flavor.options(), input.read(flavor));
        let made = publish_from(start, &self.store, &self.table, &options, read).await.unwrap();
        let expected = before.after(flavor, &input);
        assert_eq!(
            made.map(|it| (it.number(), it.counts())),
            expected.as_ref().map(|it| (it.number, it.counts)),
            "{}: {input:?} after {before:?}",
            self.table,
        );
        self.kept.extend(expected);
    }

    async fn roll_back(&mut self) {
        let to = self.kept.choose(&mut self.rng).unwrap().clone();
        let view = self.store.view().await.unwrap();
        let version = view.resolve(&name(&self.table), Point::Number(to.number)).await.unwrap();
        internal::rollback(&view, &version.unwrap()).await.unwrap();
        self.kept.push(self.newest().rolled_back(self.flavor, &to));
    }

    async fn compact(&self, effort: Effort) -> usize {
        let view = self.store.view().await.unwrap();
        internal::compact(&view, &head(&self.store, &self.table).await, effort).await.unwrap()
    }

    async fn expire(&mut self) {
        let (count, head) = (self.rng.random_range(1..8), head(&self.store, &self.table).await);
        let view = self.store.view().await.unwrap();
        let oldest =
            internal::oldest_needed(&view, &head, Some(Keep::Versions(count)), &[]).await.unwrap();
        let gone = self.kept.drain(..self.kept.len().saturating_sub(count as usize)).count();
        assert_eq!(self.store.expire(&head, oldest).await.unwrap(), gone as u64, "{}", self.table);
    }

    /// Checks every kept version, and what lies between each two.
    pub async fn check(&self) {
        let view = self.store.view().await.unwrap();
        let versions = view.versions(&name(&self.table), 0, u64::MAX).await.unwrap();
        assert!(versions.iter().map(Version::number).eq(self.kept.iter().map(|it| it.number)));
        for (index, (version, state)) in versions.iter().zip(&self.kept).enumerate() {
            assert_eq!(version.counts(), state.counts, "{}@{}", self.table, state.number);
            assert_eq!(version.schema().arrow(), state.columns.schema().arrow());
            self.expect("rows", &view.rows(version).await.unwrap(), state, &state.rows).await;
            for earlier in versions.iter().zip(&self.kept).take(index) {
                self.check_changes(&view, earlier, (version, state)).await;
            }
            for first in index.saturating_sub(3)..=index {
                self.check_added(&view, &self.kept[first..=index], version).await;
            }
        }
    }

    async fn check_changes(&self, view: &View, from: (&Version, &State), to: (&Version, &State)) {
        let changes = view.changes(Some(from.0), to.0).await.unwrap();
        let since = format!("since {}", from.1.number);
        let comparable = to.1.continues(from.1);
        assert_eq!(changes.is_some(), comparable, "{}@{} {since}", self.table, to.1.number);
        if let Some(changes) = changes {
            let expected = to.1.since(self.flavor, from.1);
            for (what, found, expected) in [
                ("inserted", changes.inserted, expected.inserted),
                ("updated", changes.updated, expected.updated),
                ("outdated", changes.outdated, expected.outdated),
                ("deleted", changes.deleted, expected.deleted),
            ] {
                self.expect(&format!("{what} {since}"), &found, to.1, &expected).await;
            }
        }
    }

    async fn check_added(&self, view: &View, states: &[State], to: &Version) {
        let (after, last) = (states[0].number - 1, &states[states.len() - 1]);
        let found = view.added(after, to).await;
        if states.iter().all(|it| it.added.is_empty() || last.continues(it)) {
            let expected: Vec<_> = states.iter().flat_map(|it| it.added.clone()).collect();
            self.expect(&format!("added after {after}"), &found.unwrap(), last, &expected).await;
        } else {
            assert!(found.is_err(), "{}@{}: added after {after}", self.table, last.number);
        }
    }

    async fn expect(&self, what: &str, found: &RowSet, at: &State, expected: &[Row]) {
        let (mut found, mut expected) = (text(found).await, at.columns.lines(expected));
        // Only a table with no key promises an order.
        if self.flavor.is_keyed() {
            found.sort();
            expected.sort();
        }
        assert_eq!(found, expected, "{}@{}: {what}", self.table, at.number);
    }
}

/// Interleaves the histories of one table of each flavor.
pub async fn play(store: &Store, seed: u64, steps: usize, gc: Gc) -> [History; 7] {
    let mut histories = Flavor::ALL.map(|flavor| History::new(store, flavor, seed));
    for _ in 0..steps {
        for history in &mut histories {
            history.step(gc).await;
        }
    }
    histories
}

#[tokio::test]
async fn random_histories_match_the_model() {
    for seed in 0..3 {
        let store = new_store().await;
        let histories = play(&store, seed, 24, Gc::Sometimes).await;
        sweep(&store).await;
        for history in histories {
            history.check().await;
        }
    }
}

#[tokio::test]
async fn routine_compaction_of_a_long_history_changes_no_row() {
    let mut history = History::new(&new_store().await, Flavor::Append, 0);
    let mut rewritten = 0;
    for _ in 0..120 {
        history.publish().await;
        rewritten += history.compact(Effort::Routine).await;
    }
    assert!(rewritten > 0);
    history.expire().await;
    sweep(&history.store).await;
    history.check().await;
}

//! Histories of keyed tables that are large enough for pages, row groups, indexes and delete files.

use std::{collections::BTreeMap, fs, path::Path, sync::Arc};

use arrow::{
    array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray},
    datatypes::Int64Type,
};
use futures::{TryStreamExt, stream};
use itertools::Itertools;
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use tablecast_core::{
    Extent, Part, Piece, Schema, TableRead,
    internal::{self, Effort, Lookup, Point},
    store::{Counts, RowSet, Store, TableOptions, Version},
};
use xxhash_rust::xxh3::xxh3_64;

use crate::fixture::{data_files, head, name, on_disk, publish, publish_from, schema, sweep};

/// How a row's key follows from its number.
#[derive(Debug, Clone, Copy)]
pub enum Keys {
    InOrder,
    Scattered,
    Text,
}

impl Keys {
    pub const ALL: [Self; 3] = [Self::InOrder, Self::Scattered, Self::Text];

    pub fn table(self) -> String {
        format!("{self:?}")
    }

    pub fn schema(self) -> Schema {
        let ty = if matches!(self, Self::Text) { "text" } else { "int64" };
        schema(&format!("k {ty}; n int64; v int64")).with_key(["k"]).unwrap()
    }

    /// The key's column alone.
    pub fn of(self, numbers: &[i64]) -> RecordBatch {
        let hashes = numbers.iter().map(|number| xxh3_64(&number.to_le_bytes()));
        let keys: ArrayRef = match self {
            Self::InOrder => Arc::new(Int64Array::from(numbers.to_vec())),
            Self::Scattered => Arc::new(Int64Array::from_iter_values(hashes.map(u64::cast_signed))),
            Self::Text => {
                Arc::new(StringArray::from_iter_values(hashes.map(|it| format!("{it:x}"))))
            }
        };
        RecordBatch::try_new(self.schema().select(&[0]).arrow(), vec![keys]).unwrap()
    }

    /// A read that writes rows, each a number and a value, and then deletes some.
    pub fn read(self, rows: &[(i64, i64)], deletes: &[i64]) -> TableRead {
        let batches = rows.chunks(8192).map(|rows| {
            let (numbers, values): (Vec<_>, Vec<_>) = rows.iter().copied().unzip();
            let keys = self.of(&numbers).column(0).clone();
            let columns =
                vec![keys, Arc::new(Int64Array::from(numbers)), Arc::new(Int64Array::from(values))];
            Piece::Rows(RecordBatch::try_new(self.schema().arrow(), columns).unwrap())
        });
        let pieces = batches.chain([Piece::Deletes(self.of(deletes))]).map(Ok).collect_vec();
        TableRead::new("source", self.schema())
            .with_extent(Extent::Changes)
            .with_part(Part::new(stream::iter(pieces)))
    }

    pub async fn merge(
        self,
        store: &Store,
        rows: &[(i64, i64)],
        deletes: &[i64],
    ) -> Option<Version> {
        publish(store, &self.table(), &TableOptions::new(), self.read(rows, deletes)).await.unwrap()
    }

    pub async fn find(self, rows: &RowSet, numbers: &[i64]) -> Vec<(i64, i64)> {
        let mut lookup = Lookup::new(rows.schema(), &[0]);
        lookup.add(&self.of(numbers)).unwrap();
        pairs(&lookup.find(rows).await.unwrap()).await
    }
}

/// The number and the value of each row, sorted.
pub async fn pairs(rows: &RowSet) -> Vec<(i64, i64)> {
    let batches: Vec<_> = rows.scan(vec![1, 2]).try_collect().await.unwrap();
    let column = |at| {
        batches
            .iter()
            .flat_map(move |it| it.column(at).as_primitive::<Int64Type>().values().to_vec())
    };
    column(0).zip(column(1)).sorted_unstable().collect()
}

type Rows = BTreeMap<i64, i64>;

pub struct LargeHistory {
    keys: Keys,
    rng: StdRng,
    /// Numbers are below this.
    size: i64,
    /// The rows of each kept version, by its number.
    kept: BTreeMap<u64, Rows>,
}

impl LargeHistory {
    pub async fn start(store: &Store, keys: Keys, size: i64) -> Self {
        let rows = (0..size)
            .filter(|number| number % 7 > 0)
            .map(|number| (number, number % 5))
            .collect_vec();
        keys.merge(store, &rows, &[]).await;
        Self {
            keys,
            rng: StdRng::seed_from_u64(keys as u64),
            size,
            kept: [(1, rows.into_iter().collect())].into(),
        }
    }

    /// Takes every kind of step, in a random order.
    pub async fn play(&mut self, store: &Store, folder: &Path) {
        let steps = [0, 0, 0, 1, 1, 2, 3, 4, 5, 6];
        for step in steps.choose_multiple(&mut self.rng, steps.len()).collect_vec() {
            match step {
                0 => self.merge(store, 8).await,
                1 => self.merge(store, 100).await,
                2 => self.merge(store, self.size as usize / 6).await,
                3 => self.compact(store).await,
                4 => self.roll_back(store).await,
                5 => self.expire(store).await,
                _ => self.spoil_indexes(folder),
            }
            self.check_lookups(store).await;
        }
    }

    fn numbers(&mut self, count: usize) -> Vec<i64> {
        (0..count).map(|_| self.rng.random_range(0..self.size)).unique().collect()
    }

    pub async fn merge(&mut self, store: &Store, count: usize) {
        let rows = self
            .numbers(count)
            .into_iter()
            .map(|it| (it, self.rng.random_range(0..5)))
            .collect_vec();
        let (deletes, before) = (self.numbers(count / 3), self.kept.values().last().unwrap());
        let mut after = before.clone();
        after.extend(rows.iter().copied());
        for number in &deletes {
            after.remove(number);
        }
        let version = self.keys.merge(store, &rows, &deletes).await.unwrap();
        let (view, only) = (store.view().await.unwrap(), |a: &Rows, b: &Rows, is_paired| {
            let differs = |(number, value): &(i64, i64)| {
                b.get(number) != Some(value) && b.contains_key(number) == is_paired
            };
            a.iter().map(|(&number, &value)| (number, value)).filter(differs).collect_vec()
        });
        let last = view.resolve(version.table(), Point::Head(1)).await.unwrap();
        let changes = view.changes(last.as_ref(), &version).await.unwrap().unwrap();
        assert_eq!(pairs(&changes.inserted).await, only(&after, before, false));
        assert_eq!(pairs(&changes.updated).await, only(&after, before, true));
        assert_eq!(pairs(&changes.outdated).await, only(before, &after, true));
        assert_eq!(pairs(&changes.deleted).await, only(before, &after, false));
        assert_eq!(version.counts(), changes.counts());
        self.kept.insert(version.number(), after);
    }

    pub async fn compact(&self, store: &Store) {
        let (view, head) = (store.view().await.unwrap(), head(store, &self.keys.table()).await);
        internal::compact(&view, &head, Effort::Thorough).await.unwrap();
    }

    pub async fn roll_back(&mut self, store: &Store) {
        let (view, number) = (store.view().await.unwrap(), self.any_version());
        let to = view.resolve(&name(&self.keys.table()), Point::Number(number)).await.unwrap();
        let version = internal::rollback(&view, &to.unwrap()).await.unwrap();
        self.kept.insert(version.number(), self.kept[&number].clone());
    }

    async fn expire(&mut self, store: &Store) {
        let oldest = self.any_version();
        store.expire(&head(store, &self.keys.table()).await, oldest).await.unwrap();
        self.kept = self.kept.split_off(&oldest);
        sweep(store).await;
    }

    fn spoil_indexes(&mut self, folder: &Path) {
        for file in data_files(folder).into_iter().filter(|it| it.extension().unwrap() == "index") {
            let bytes = fs::read(&file).unwrap();
            match self.rng.random_range(0..3) {
                0 => fs::remove_file(file),
                1 => fs::write(file, &bytes[..bytes.len() / 2]),
                _ => fs::write(file, vec![0; bytes.len()]),
            }
            .unwrap();
        }
    }

    fn any_version(&mut self) -> u64 {
        **self.kept.keys().collect_vec().choose(&mut self.rng).unwrap()
    }

    async fn rows(&self, store: &Store, number: u64) -> RowSet {
        let view = store.view().await.unwrap();
        let version = view.resolve(&name(&self.keys.table()), Point::Number(number)).await.unwrap();
        view.rows(&version.unwrap()).await.unwrap()
    }

    async fn check_lookups(&mut self, store: &Store) {
        let (number, wanted) = (self.any_version(), self.numbers(12));
        let (rows, model) = (self.rows(store, number).await, &self.kept[&number]);
        let expected =
            wanted.iter().filter_map(|it| Some((*it, *model.get(it)?))).sorted().collect_vec();
        assert_eq!(self.keys.find(&rows, &wanted).await, expected, "{:?}@{number}", self.keys);

        let range = wanted[0]..=wanted[0] + 3000;
        let pruned = internal::prune(&rows, 1, std::slice::from_ref(&range)).await.unwrap();
        let within = pairs(&pruned).await.into_iter().filter(|(number, _)| range.contains(number));
        assert!(within.eq(model.range(range.clone()).map(|(&number, &value)| (number, value))));
    }

    pub async fn check(&self, store: &Store) {
        for (&number, model) in &self.kept {
            let is_right =
                pairs(&self.rows(store, number).await).await.into_iter().eq(model.clone());
            assert!(is_right, "{:?}@{number}", self.keys);
        }
    }
}

#[tokio::test]
async fn large_histories_match_the_model() {
    for keys in Keys::ALL {
        let (folder, store) = on_disk().await;
        let size = if matches!(keys, Keys::InOrder) { 160_000 } else { 30_000 };
        let mut history = LargeHistory::start(&store, keys, size).await;
        history.play(&store, folder.path()).await;
        history.check(&store).await;
        assert_eq!(store.check().await.unwrap().1, []);
    }
}

#[tokio::test]
async fn every_version_of_many_small_deletes_is_read_past_their_checkpoints() {
    let (_folder, store) = on_disk().await;
    let mut history = LargeHistory::start(&store, Keys::InOrder, 3000).await;
    for _ in 0..40 {
        history.merge(&store, 20).await;
    }
    history.check(&store).await;
    let copy = Store::in_memory().await.unwrap();
    store.copy_to(&copy).await.unwrap();
    history.check(&copy).await;
}

/// It has more rows than a spool can be told of, and more keys than are looked up.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes a minute"]
async fn a_table_of_millions_is_compared_on_disk() {
    let (_folder, store) = on_disk().await;
    let (keys, mut rows) = (Keys::InOrder, (0..1_850_000).map(|number| (number, 0)).collect_vec());
    keys.merge(&store, &rows, &[]).await;
    rows.iter_mut().step_by(1000).for_each(|(_, value)| *value = 1);
    let merged = keys.merge(&store, &rows[..1_100_000], &[]).await.unwrap();
    assert_eq!(merged.counts(), Counts { inserted: 0, updated: 1100, deleted: 0 });

    let (whole, start) = (keys.read(&rows[5..], &[]), internal::Start::Over);
    let version = publish_from(start, &store, &keys.table(), &TableOptions::new(), whole).await;
    let version = version.unwrap().unwrap();
    assert_eq!(version.counts(), Counts { inserted: 0, updated: 750, deleted: 5 });
    assert!(pairs(&store.view().await.unwrap().rows(&version).await.unwrap()).await == rows[5..]);
}

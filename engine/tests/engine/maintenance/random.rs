//! Random queries under random histories, each compared with a full run after every change.
//!
//! A step is one query after one change. `TABLECAST_TEST_STEPS` sets how many, and
//! `TABLECAST_TEST_SEED` which.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use futures::TryStreamExt;
use itertools::Itertools;
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use tablecast_core::{
    Error,
    internal::Step,
    store::{Keep, Store, TableOptions},
};
use tablecast_engine::{Engine, Selection, Status, Transformer};

use super::{
    bag, queries,
    shop::{Shop, TABLES},
};
use crate::fixture::{main_collection, reopen, run, select};

const MODELS: [&str; 3] = ["first", "second", "report"];
const CHANGES_PER_HISTORY: usize = 12;
const LEAST_PERCENT_INCREMENTAL: usize = 75;
const INCREMENTAL: &str = "incremental";

struct History {
    random: StdRng,
    shop: Shop,
    loading: Engine,
    modelling: Engine,
    queries: [String; 3],
    /// The step at which the next commit is to die.
    kill: Arc<Mutex<Option<Step>>>,
}

impl History {
    async fn new(seed: u64) -> Self {
        let (mut random, shop) = (StdRng::seed_from_u64(seed), Shop::default());
        let kill = Arc::new(Mutex::new(None));
        let armed = kill.clone();
        let store = Store::in_memory().await.unwrap().with_fault(move |step| {
            let due = armed.lock().unwrap().take_if(|it| *it == step);
            due.map_or(Ok(()), |_| Err(Error::config("killed")))
        });
        let loading = reopen(&store, shop.collection()).await;
        shop.change(60, &mut random);
        run(&loading).await;
        let queries = [
            queries::keyed(None, &mut random),
            queries::keyed(Some("first"), &mut random),
            queries::report("first", &mut random),
        ];
        let keyed = TableOptions::new().key(["id"]);
        let mut models = (main_collection().table("first", keyed.clone()).table("second", keyed))
            .table("*", TableOptions::new().keep(Keep::Versions(2)));
        for (name, sql) in MODELS.into_iter().zip(&queries) {
            models = models.add(Transformer::from_sql([(name, sql)]).name(name));
        }
        let modelling = reopen(&store, models).await;
        Self { random, shop, loading, modelling, queries, kill }
    }

    /// Changes the inputs, in one version or several, and now and then does something else too.
    async fn change(&mut self) {
        for _ in 0..*[1, 1, 1, 2, 3].choose(&mut self.random).unwrap() {
            self.shop.change(self.random.random_range(2..9), &mut self.random);
            run(&self.loading).await;
        }
        match self.random.random_range(0..24) {
            0 | 1 => drop(self.modelling.gc().await.unwrap()),
            2 => self.roll_back(&TABLES).await,
            3 => self.roll_back(&MODELS).await,
            4 => self.shop.add_or_drop_column(),
            5 | 6 => {
                *self.kill.lock().unwrap() = Step::ALL.choose(&mut self.random).copied();
                self.modelling.run(Selection::all()).await.unwrap();
                self.kill.lock().unwrap().take();
            }
            _ => {}
        }
    }

    async fn roll_back(&mut self, tables: &[&str]) {
        let table = tables.choose(&mut self.random).unwrap();
        if let Ok(version) = self.modelling.version(&format!("{table}@HEAD~1")).await {
            self.modelling.rollback(&version).await.unwrap();
        }
    }

    /// Whether a query fails by itself, or happens to repeat the key that is declared for it.
    async fn must_fail(&self, name: &str, sql: &str) -> bool {
        let whole =
            async { self.modelling.query(sql).await?.into_batches().try_collect::<Vec<_>>().await };
        let repeats = format!("select count(*) > count(distinct id) from ({sql}) whole");
        whole.await.is_err()
            || name != "report" && select(&self.modelling, &repeats).await == "true"
    }

    /// Runs the models, and says how each was computed. `None` if a query fails, as it does whole.
    async fn check(&self, seed: u64) -> Option<Vec<String>> {
        let cycle = self.modelling.run(Selection::of(MODELS)).await.unwrap();
        let mut ways = Vec::new();
        for (name, sql) in MODELS.into_iter().zip(&self.queries) {
            let outcome = cycle.outcomes().iter().find(|it| it.function.bare() == name).unwrap();
            let Status::Ran(run) = &outcome.status else {
                assert!(
                    self.must_fail(name, sql).await,
                    "history {seed}: {sql}\n{:?}",
                    outcome.status
                );
                return None;
            };
            let way = run.computed[0].why_full.clone().unwrap_or(INCREMENTAL.into());
            let stored = bag(&self.modelling, &format!("select * from {name}")).await;
            assert_eq!(stored, bag(&self.modelling, sql).await, "history {seed}, {way}: {sql}");
            let is_needless = ["failed", "build on", "itself"].iter().any(|it| way.contains(it));
            assert!(!is_needless, "history {seed}, {way}: {sql}");
            ways.push(way);
        }
        Some(ways)
    }
}

#[tokio::test]
async fn random_queries_follow_random_histories() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (steps, seed) = (setting("TABLECAST_TEST_STEPS", 400), setting("TABLECAST_TEST_SEED", 1));
    let (mut ways, mut seeds) = (Vec::new(), seed * 1_000_000..);
    while (ways.len() as u64) < steps {
        let seed = seeds.next().unwrap();
        let mut history = History::new(seed).await;
        history.check(seed).await;
        for _ in 0..CHANGES_PER_HISTORY {
            history.change().await;
            let Some(found) = history.check(seed).await else { break };
            ways.extend(found);
        }
    }
    let counts = BTreeMap::from_iter(ways.iter().map(String::as_str).counts());
    println!("{} steps with the seed {seed}: {counts:#?}", ways.len());
    assert!(counts[INCREMENTAL] * 100 >= ways.len() * LEAST_PERCENT_INCREMENTAL, "{counts:#?}");
}

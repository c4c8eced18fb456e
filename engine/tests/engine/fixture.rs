//! A source and a destination in memory, and short ways to run and to look.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
};

use futures::TryStreamExt;
use itertools::Itertools;
use tablecast_core::{
    Abilities, Batches, Cells, Content, Delivery, Destination, Error, Extent, Holding, Mode, Name,
    ReadRequest, Result, Rows, Schema, Source, State, TableRead,
    arrow::array::{ArrayRef, Int64Array, RecordBatch},
    async_trait,
    store::Store,
};
use tablecast_engine::{
    Collection, Cycle, Engine, Publisher, Selection, Settings, Status, Subscriber,
};

/// Rows of `id` and `v`.
pub fn batch(rows: &[(i64, i64)]) -> RecordBatch {
    let column = |values: Vec<i64>| Arc::new(Int64Array::from(values)) as ArrayRef;
    let (ids, values) = rows.iter().copied().unzip();
    RecordBatch::try_from_iter([("id", column(ids)), ("v", column(values))]).unwrap()
}

/// A source of one table, `t`.
#[derive(Clone, Default)]
pub struct Feed(Arc<Mutex<FeedState>>);

#[derive(Default)]
pub struct FeedState {
    pub rows: Vec<(i64, i64)>,
    /// Whether it gives each row once, by counting those that it has given.
    pub incremental: bool,
    pub address: String,
    pub reads: usize,
    pub failures: Vec<Error>,
    pub acknowledged: usize,
}

impl Feed {
    pub fn whole(rows: &[(i64, i64)]) -> Self {
        let feed = Self::default();
        feed.state().rows = rows.to_vec();
        feed
    }

    pub fn incremental(rows: &[(i64, i64)]) -> Self {
        let feed = Self::whole(rows);
        feed.state().incremental = true;
        feed
    }

    pub fn state(&self) -> MutexGuard<'_, FeedState> {
        self.0.lock().unwrap()
    }

    /// The publisher `load`, of the table `t`.
    pub fn publisher(&self) -> Publisher {
        Publisher::new(self.clone()).name("load").tables(["t"])
    }
}

#[async_trait]
impl Source for Feed {
    async fn read(&self, request: ReadRequest) -> Result<Vec<TableRead>> {
        let mut feed = self.state();
        feed.reads += 1;
        if let Some(failure) = feed.failures.pop() {
            return Err(failure);
        }
        if !feed.incremental {
            let since = request.parameter("since").map_or(Ok(i64::MIN), str::parse)?;
            let rows = feed.rows.iter().filter(|(id, _)| *id > since).copied().collect_vec();
            return Ok(vec![TableRead::from_batch("t", batch(&rows))?]);
        }
        let given: usize = request.table("t").state()?.unwrap_or(0);
        let read = TableRead::from_batch("t", batch(&feed.rows[given..]))?;
        Ok(vec![read.with_extent(Extent::Additions).with_state(State::new(&feed.rows.len())?)])
    }

    async fn fingerprint(&self, _: &str) -> Result<String> {
        Ok(self.state().address.clone())
    }

    async fn committed(&self, _: &str, state: &State) -> Result<()> {
        self.state().acknowledged = state.get()?;
        Ok(())
    }
}

/// A destination, whose rows are lines of text that start with their key.
#[derive(Clone, Default)]
pub struct Sink(Arc<Mutex<SinkState>>);

#[derive(Default)]
pub struct SinkState {
    pub tables: BTreeMap<String, Vec<String>>,
    pub holding: Holding,
    /// What each delivery of a table had, such as `whole 3` or `+1 ~0 -2`.
    pub log: Vec<String>,
    /// Whether it keeps no record, and so may be given a delivery again.
    pub at_least_once: bool,
    /// A value that it refuses.
    pub poison: Option<&'static str>,
    pub address: &'static str,
    pub fail_before: bool,
    /// The delivery lands, and its answer is lost.
    pub fail_after: bool,
}

impl Sink {
    pub fn at_least_once() -> Self {
        let sink = Self::default();
        sink.state().at_least_once = true;
        sink
    }

    pub fn state(&self) -> MutexGuard<'_, SinkState> {
        self.0.lock().unwrap()
    }

    pub fn rows(&self, table: &str) -> Vec<String> {
        self.state().tables.get(table).cloned().unwrap_or_default()
    }

    /// The subscriber `export`, of the table `t`.
    pub fn subscriber(&self, mode: Mode) -> Subscriber {
        Subscriber::new(self.clone()).name("export").tables(["t"]).mode(mode)
    }
}

#[async_trait]
impl Destination for Sink {
    fn abilities(&self) -> Abilities {
        let abilities = Abilities::new(Mode::ALL.iter().copied()).taking_changes();
        if self.state().at_least_once { abilities } else { abilities.exactly_once() }
    }

    async fn fingerprint(&self) -> Result<String> {
        Ok(self.state().address.into())
    }

    async fn holds(&self, _: &[(Name, String)]) -> Result<Holding> {
        Ok(self.state().holding.clone())
    }

    async fn deliver(&self, delivery: Delivery) -> Result<()> {
        if std::mem::take(&mut self.state().fail_before) {
            return Err(Error::config("the destination is down"));
        }
        for table in delivery.tables() {
            // As a file that is named after its version would, a repeat takes its own place.
            let is_repeat = self.state().holding.get(table.table()) == Some(&table.version());
            if is_repeat && self.state().at_least_once && delivery.mode() == Mode::Append {
                continue;
            }
            let read = async |rows: &Rows| lines(table.schema(), rows.stream()).await;
            let mut rows = self.rows(table.name());
            let entry = match table.content() {
                Content::Added(added) => {
                    rows.extend(read(added).await?);
                    format!("added {}", added.count())
                }
                Content::Changes { inserted, updated, deleted } => {
                    let gone = [read(inserted).await?, read(updated).await?, read(deleted).await?]
                        .concat();
                    rows.retain(|row| {
                        gone.iter().all(|it| it.split(',').next() != row.split(',').next())
                    });
                    rows.extend([read(inserted).await?, read(updated).await?].concat());
                    format!("+{} ~{} -{}", inserted.count(), updated.count(), deleted.count())
                }
                _ => {
                    rows = read(table.rows()).await?;
                    format!("whole {}", rows.len())
                }
            };
            let mut sink = self.state();
            if sink.poison.is_some_and(|poison| rows.iter().any(|row| row.ends_with(poison))) {
                return Err(Error::data("a value is refused"));
            }
            let held = sink.holding.insert(table.table().clone(), table.version());
            assert!(held == table.held() || sink.at_least_once);
            sink.tables.insert(table.name().into(), rows);
            sink.log.push(entry);
        }
        match std::mem::take(&mut self.state().fail_after) {
            true => Err(Error::config("the answer was lost")),
            false => Ok(()),
        }
    }
}

async fn lines(schema: &Schema, batches: Batches) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for batch in batches.try_collect::<Vec<_>>().await? {
        let cells = Cells::of(&batch, schema)?;
        let line =
            |row| cells.iter().map(|cells| cells.get(row).unwrap_or("NULL".into())).join(",");
        lines.extend((0..batch.num_rows()).map(line));
    }
    Ok(lines)
}

pub fn main_collection() -> Collection {
    Collection::new("main")
}

pub async fn open(collection: Collection) -> Engine {
    reopen(&Store::in_memory().await.unwrap(), collection).await
}

pub async fn reopen(store: &Store, collection: Collection) -> Engine {
    Engine::open(store.clone(), vec![collection], Settings::default()).await.unwrap()
}

/// Runs everything, and expects no failure.
pub async fn run(engine: &Engine) -> Cycle {
    let cycle = engine.run(Selection::all()).await.unwrap();
    assert_eq!(cycle.errors().collect_vec(), Vec::<&Error>::new());
    cycle
}

/// Runs everything, and expects one failure.
pub async fn failure(engine: &Engine) -> Error {
    let cycle = engine.run(Selection::all()).await.unwrap();
    cycle.errors().exactly_one().map_err(|_| statuses(&cycle)).unwrap().clone()
}

/// As in `load ran, export blocked`.
pub fn statuses(cycle: &Cycle) -> String {
    let word = |status: &Status| match status {
        Status::Ran(_) => "ran",
        Status::Failed(_) => "failed",
        Status::Blocked { .. } => "blocked",
        _ => "idle",
    };
    cycle
        .outcomes()
        .iter()
        .map(|it| format!("{} {}", it.function.bare(), word(&it.status)))
        .join(", ")
}

/// A query's rows, with commas between values and spaces between rows.
pub async fn select(engine: &Engine, sql: &str) -> String {
    let answer = engine.query(sql).await.unwrap();
    lines(&answer.schema().clone(), answer.into_batches()).await.unwrap().join(" ")
}

/// The number of a table's newest version, or 0.
pub async fn newest(engine: &Engine, table: &str) -> u64 {
    engine.version(table).await.map_or(0, |version| version.number())
}

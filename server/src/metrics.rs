//! Prometheus metrics: counts of this process's runs, and gauges that are read off the store.

use std::sync::atomic::AtomicU64;

use chrono::{DateTime, Utc};
use prometheus_client::{
    encoding::text,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use tablecast_core::{
    Name, Result,
    internal::{Point, Progress, View},
    store::Run,
};
use tablecast_engine::{Engine, FunctionInfo};

type Label = [(&'static str, String); 1];

fn label(key: &'static str, name: &Name) -> Label {
    [(key, name.to_string())]
}

/// What the runs of this process add up to, by function. Clones share it.
#[derive(Clone)]
pub(crate) struct RunMetrics {
    runs: Family<Label, Counter>,
    failures: Family<Label, Counter>,
    rows_read: Family<Label, Counter>,
    rows_written: Family<Label, Counter>,
    seconds: Family<Label, Histogram, fn() -> Histogram>,
}

impl RunMetrics {
    pub fn new() -> Self {
        Self {
            runs: Family::default(),
            failures: Family::default(),
            rows_read: Family::default(),
            rows_written: Family::default(),
            // From 4 ms to 70 minutes.
            seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.004, 4.0, 11))
            }),
        }
    }

    pub fn count(&self, run: &Run) {
        let function = label("function", &run.function);
        self.runs.get_or_create(&function).inc();
        self.failures.get_or_create(&function).inc_by(run.error.is_some().into());
        self.rows_read.get_or_create(&function).inc_by(run.rows_read);
        self.rows_written.get_or_create(&function).inc_by(run.rows_written);
        self.seconds
            .get_or_create(&function)
            .observe((run.finished - run.started).as_seconds_f64());
    }

    /// Every metric, as OpenMetrics text. Gauges are made anew, so a table that is gone has none.
    pub async fn scrape(&self, engine: &Engine) -> Result<String> {
        let mut registry = Registry::with_prefix("tablecast");
        let (view, functions) = (engine.view().await?, engine.graph().await?);
        for (name, help, counters) in [
            ("runs", "Runs that have ended", &self.runs),
            ("run_failures", "Runs that failed", &self.failures),
            ("rows_read", "Rows that runs read", &self.rows_read),
            ("rows_written", "Rows that runs inserted, updated or deleted", &self.rows_written),
        ] {
            // Prometheus sees no increase in a counter that first shows as 1.
            for function in &functions {
                counters.get_or_create(&label("function", &function.name)).inc_by(0);
            }
            registry.register(name, help, counters.clone());
        }
        registry.register("run_duration_seconds", "How long runs took", self.seconds.clone());
        measure_tables(&mut registry, &view).await?;
        measure_functions(&mut registry, engine, &view, &functions).await?;
        let mut out = String::new();
        text::encode(&mut out, &registry)?;
        Ok(out)
    }
}

/// Registers a gauge, and gives the way to set it for each table or function.
fn gauge(
    registry: &mut Registry,
    key: &'static str,
    name: &str,
    help: &str,
) -> impl Fn(&Name, f64) + use<> {
    let family = Family::<Label, Gauge<f64, AtomicU64>>::default();
    registry.register(format!("{key}_{name}"), help, family.clone());
    move |of, value| _ = family.get_or_create(&label(key, of)).set(value)
}

async fn measure_tables(registry: &mut Registry, view: &View) -> Result<()> {
    let mut gauge = |name, help| gauge(registry, "table", name, help);
    let rows = gauge("rows", "Rows of the newest version");
    let bytes = gauge("bytes", "Bytes of the newest version's data files");
    let version = gauge("version", "The number of the newest version");
    let time = gauge("timestamp_seconds", "When the newest version was made");
    for head in view.heads() {
        let table = head.table();
        rows(table, head.rows() as f64);
        bytes(table, view.rows(head).await?.file_bytes() as f64);
        version(table, head.number() as f64);
        time(table, (head.time() - DateTime::UNIX_EPOCH).as_seconds_f64());
    }
    Ok(())
}

async fn measure_functions(
    registry: &mut Registry,
    engine: &Engine,
    view: &View,
    functions: &[FunctionInfo],
) -> Result<()> {
    let mut gauge = |name, help| gauge(registry, "function", name, help);
    let running = gauge("running", "1 while this process runs it");
    let failed = gauge("failed", "1 if its last run failed");
    let versions = gauge("behind_versions", "Versions of its triggers that it has yet to take");
    let seconds = gauge("behind_seconds", "The age of the oldest of those that is kept");
    let log_seconds = gauge("log_lag_seconds", "How long a change in its source's log has waited");
    let log_bytes = gauge("log_held_bytes", "Bytes of log that its source keeps for it");
    let (mut progress, now) = (engine.store().all_progress().await?, engine.store().clock().now());
    for function in functions {
        let name = &function.name;
        let has_failed =
            engine.store().last_run(name).await?.is_some_and(|run| run.error.is_some());
        let (count, since) =
            waiting(function, &progress.remove(name).unwrap_or_default(), view).await?;
        if let Some(lag) = function.lag {
            log_seconds(name, lag.time.as_secs_f64());
            if let Some(bytes) = lag.held_bytes {
                log_bytes(name, bytes as f64);
            }
        }
        running(name, function.running.into());
        failed(name, has_failed.into());
        versions(name, count as f64);
        seconds(name, since.map_or(0.0, |since| (now - since).as_seconds_f64().max(0.0)));
    }
    Ok(())
}

/// How many versions wait for a function, and since when.
async fn waiting(
    function: &FunctionInfo,
    progress: &Progress,
    view: &View,
) -> Result<(u64, Option<DateTime<Utc>>)> {
    let (mut count, mut times) = (0, Vec::new());
    for head in function.triggers.iter().filter_map(|table| view.head(table)) {
        let taken = progress.positions.get(head.table()).map_or(0, |it| it.number);
        if taken < head.number() {
            count += head.number() - taken;
            let mut next = view.versions(head.table(), taken + 1, taken + 1).await?.pop();
            if next.is_none() {
                next = view.resolve(head.table(), Point::Initial(0)).await?;
            }
            times.extend(next.map(|version| version.time()));
        }
    }
    Ok((count, times.into_iter().min()))
}

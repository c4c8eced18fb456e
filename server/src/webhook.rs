//! Posts to a URL when something begins to go wrong, and when that ends.

use std::{
    collections::{BTreeSet, HashMap},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use backon::{ExponentialBuilder, Retryable};
use serde::Serialize;
use tablecast_core::{Error, ErrorKind, Name, Result, Secret, store};
use tablecast_engine::Engine;
use tablecast_http::{Access, internal::Endpoint};
use tokio::sync::{
    broadcast::{self, error::RecvError},
    mpsc, watch,
};

use crate::{Monitor, api::Run};

/// How many alerts wait for a receiver that is slow or down.
const BACKLOG: usize = 1024;

const TIMEOUT: Duration = Duration::from_secs(10);

/// How often tables' ages are looked at.
const AGE_PERIOD: Duration = Duration::from_secs(2);

#[derive(Serialize)]
struct Alert {
    event: Turn,
    /// The same in words, under the key that chat services show.
    text: String,
    #[serde(flatten)]
    subject: Subject,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Turn {
    Failed,
    Recovered,
    Warning,
    Overdue,
    Refreshed,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Subject {
    Run(Box<Run>),
    Table(Name),
}

impl Alert {
    fn new(event: Turn, text: &str, subject: Subject) -> Self {
        // An error may quote a cell, and in a chat `<!channel>` or `<URL|words>` would be markup.
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        Self { event, text, subject }
    }
}

/// What has been told of one function, and isn't told again while it lasts.
#[derive(Default)]
struct Told {
    is_failing: bool,
    warnings: BTreeSet<String>,
}

impl Told {
    fn alerts(&mut self, run: &store::Run) -> Vec<Alert> {
        let (function, mut news) = (&run.function, Vec::new());
        match (&run.error, std::mem::replace(&mut self.is_failing, run.error.is_some())) {
            (Some(error), false) => news.push((Turn::Failed, format!("Failed: {error}"))),
            (None, true) => news.push((Turn::Recovered, format!("Recovered: `{function}`"))),
            _ => {}
        }
        if !run.warnings.is_subset(&std::mem::replace(&mut self.warnings, run.warnings.clone())) {
            news.push((
                Turn::Warning,
                format!("Warning: `{function}`: {}", run.notices.join("; ")),
            ));
        }
        let subject = || Subject::Run(Box::new(run.clone().into()));
        news.into_iter().map(|(event, text)| Alert::new(event, &text, subject())).collect()
    }
}

/// Tells a URL of failures, of checks that warn, and of tables that are too old.
pub struct Webhook {
    endpoint: Endpoint,
    monitor: Monitor,
    runs: broadcast::Receiver<Arc<store::Run>>,
    told: HashMap<Name, Told>,
}

impl Webhook {
    /// Starts from the store's record, so that a restart repeats no failure and misses no recovery.
    /// The engine must report to `monitor`.
    pub async fn new(url: &Secret, engine: &Engine, monitor: &Monitor) -> Result<Self> {
        let mut access = Access::default();
        access.timeout = TIMEOUT.into();
        let endpoint = Endpoint::new(url, &access).await.map_err(|it| it.context("the webhook"))?;
        let mut told = HashMap::new();
        for function in engine.graph().await? {
            if let Some(run) = engine.store().last_run(&function.name).await? {
                let is_failing = run.error.is_some();
                told.insert(function.name, Told { is_failing, warnings: run.warnings });
            }
        }
        Ok(Self { endpoint, monitor: monitor.clone(), runs: monitor.runs(), told })
    }

    /// Tells of what some work on an engine does, and then of the tables that it has left too old.
    pub async fn during<T>(self, engine: &Engine, work: impl Future<Output = T>) -> T {
        let (done, ended) = tokio::sync::oneshot::channel();
        let work = async {
            let result = work.await;
            _ = done.send(());
            result
        };
        let engines = watch::Sender::new(engine.clone());
        tokio::join!(work, self.run(engines.subscribe(), false, async { _ = ended.await })).0
    }

    /// Posts the alerts in order, until `stop` is ready and none is left. Runs go on being heard while
    /// one is on its way.
    pub(crate) async fn run(
        self,
        engines: watch::Receiver<Engine>,
        minds_ages: bool,
        stop: impl Future<Output = ()>,
    ) {
        let Self { endpoint, monitor, mut runs, mut told } = self;
        let (queue, mut queued) = mpsc::channel(BACKLOG);
        let lost = |error: Error| monitor.warn(&error.context("the webhook missed an alert"));
        let hear = async {
            let (queue, mut stop, mut is_stopped) = (queue, pin!(stop), false);
            let mut looks =
                tokio::time::interval_at(tokio::time::Instant::now() + AGE_PERIOD, AGE_PERIOD);
            looks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
            let ages = async || {
                let engine = engines.borrow().clone();
                ages(&engine).await
            };
            while !is_stopped {
                let alerts = tokio::select! {
                    biased;
                    run = runs.recv() => match run {
                        Ok(run) => Ok(told.entry(run.function.clone()).or_default().alerts(&run)),
                        Err(RecvError::Lagged(_)) => Err(Error::transient("runs came too fast")),
                        Err(RecvError::Closed) => return,
                    },
                    _ = looks.tick(), if minds_ages => ages().await,
                    () = &mut stop => {
                        is_stopped = true;
                        ages().await
                    }
                };
                for alert in alerts.map_err(lost).unwrap_or_default() {
                    if queue.try_send(alert).is_err() {
                        lost(Error::transient("too many are waiting"));
                    }
                }
            }
        };
        let post = async {
            while let Some(alert) = queued.recv().await {
                post(&endpoint, &alert).await.unwrap_or_else(lost);
            }
        };
        tokio::join!(hear, post);
    }
}

/// The tables that have become too old, or stopped being so. A mark in the store lets just one
/// process tell of each.
async fn ages(engine: &Engine) -> Result<Vec<Alert>> {
    let (marks, mut alerts) = (engine.store().all_marks().await?, Vec::new());
    for table in engine.health().await?.tables {
        let (name, is_overdue) = (&table.name, table.overdue.is_some());
        let was_overdue = marks.get(&table.function).is_some_and(|it| it.overdue.contains(name));
        let flip = |marks: &mut tablecast_core::internal::Marks| match is_overdue {
            true => marks.overdue.insert(name.clone()),
            false => marks.overdue.remove(name),
        };
        if is_overdue != was_overdue && engine.store().mark(&table.function, flip).await? {
            let (event, text) = match &table.overdue {
                Some(why) => (Turn::Overdue, format!("Overdue: {why}")),
                None => (Turn::Refreshed, format!("Refreshed: `{name}`")),
            };
            alerts.push(Alert::new(event, &text, Subject::Table(table.name)));
        }
    }
    Ok(alerts)
}

async fn post(endpoint: &Endpoint, alert: &Alert) -> Result<()> {
    let json = serde_json::to_string(alert)?;
    let attempts = (|| endpoint.post(&[], &json)).retry(ExponentialBuilder::new());
    attempts.when(|error| error.kind() == ErrorKind::Transient).await
}

//! Posts alerts to a URL.

use std::{pin::pin, sync::Arc, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use tablecast_core::{Error, ErrorKind, Result, Secret, store};
use tablecast_engine::Engine;
use tablecast_http::{Access, internal::Client};
use tokio::sync::{
    broadcast::{self, error::RecvError},
    mpsc, watch,
};

use crate::{
    Monitor,
    alerts::{Alert, Alerts},
};

/// How many alerts wait for a receiver that is slow or down.
const BACKLOG: usize = 1024;

const TIMEOUT: Duration = Duration::from_secs(10);

/// How often `serve` looks for news that no run brings.
const LOOK_PERIOD: Duration = Duration::from_secs(2);

/// Tells a URL of failures, of checks that warn, and of tables that are too old.
pub struct Webhook {
    endpoint: Client,
    monitor: Monitor,
    runs: broadcast::Receiver<Arc<store::Run>>,
    alerts: Alerts,
    /// Those of the time before it was made.
    missed: Vec<Alert>,
}

impl Webhook {
    /// The engine must report to `monitor`.
    pub async fn new(url: &Secret, engine: &Engine, monitor: &Monitor) -> Result<Self> {
        let mut access = Access::default();
        access.timeout = TIMEOUT.into();
        let endpoint = Client::new(url, &access).await.map_err(|it| it.context("the webhook"))?;
        let (alerts, missed) = Alerts::new(engine).await?;
        Ok(Self { endpoint, monitor: monitor.clone(), runs: monitor.runs(), alerts, missed })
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
        looks_around: bool,
        stop: impl Future<Output = ()>,
    ) {
        let Self { endpoint, monitor, mut runs, mut alerts, missed } = self;
        let (queue, mut queued) = mpsc::channel(BACKLOG);
        let lost = |error: Error| monitor.warn(&error.context("the webhook missed an alert"));
        let hear = async {
            let (queue, mut stop, mut is_stopped) = (queue, pin!(stop), false);
            let mut looks =
                tokio::time::interval_at(tokio::time::Instant::now() + LOOK_PERIOD, LOOK_PERIOD);
            looks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
            let engine = || engines.borrow().clone();
            while !is_stopped {
                let news = tokio::select! {
                    biased;
                    run = runs.recv() => match run {
                        Ok(run) => alerts.of_run(&run).await,
                        Err(RecvError::Lagged(_)) => Err(Error::transient("runs came too fast")),
                        Err(RecvError::Closed) => return,
                    },
                    _ = looks.tick(), if looks_around => alerts.of_states(&engine()).await,
                    () = &mut stop => {
                        is_stopped = true;
                        alerts.of_states(&engine()).await
                    }
                };
                for alert in news.map_err(lost).unwrap_or_default() {
                    if queue.try_send(alert).is_err() {
                        lost(Error::transient("too many are waiting"));
                    }
                }
            }
        };
        let tell = async {
            for alert in missed {
                post(&endpoint, &alert).await.unwrap_or_else(lost);
            }
            while let Some(alert) = queued.recv().await {
                post(&endpoint, &alert).await.unwrap_or_else(lost);
            }
        };
        tokio::join!(hear, tell);
    }
}

async fn post(endpoint: &Client, alert: &Alert) -> Result<()> {
    let json = serde_json::to_string(alert)?;
    let attempts = (|| endpoint.post(&[], &json)).retry(ExponentialBuilder::new());
    attempts.when(|error| error.kind() == ErrorKind::Transient).await
}

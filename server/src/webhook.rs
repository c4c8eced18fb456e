//! Posts to a URL when a function begins to fail, and when it recovers.

use std::{collections::HashSet, sync::Arc};

use backon::{ExponentialBuilder, Retryable};
use serde::Serialize;
use tablecast_core::{Error, ErrorKind, Name, Result, Secret, store};
use tablecast_engine::Engine;
use tablecast_http::{Access, internal::Endpoint};
use tokio::sync::{
    broadcast::{self, error::RecvError},
    mpsc,
};

use crate::{
    Monitor,
    api::{Run, last_run},
};

/// How many alerts wait for a receiver that is slow or down.
const BACKLOG: usize = 1024;

const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(10);

#[derive(Serialize)]
struct Alert {
    event: Turn,
    /// The same in words, under the key that chat services show.
    text: String,
    run: Run,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Turn {
    Failed,
    Recovered,
}

pub(crate) struct Webhook {
    endpoint: Endpoint,
    monitor: Monitor,
    runs: broadcast::Receiver<Arc<store::Run>>,
    failing: HashSet<Name>,
}

impl Webhook {
    /// Starts from the store's record, so that a restart repeats no failure and misses no recovery.
    pub async fn new(url: &Secret, engine: &Engine, monitor: &Monitor) -> Result<Self> {
        let mut access = Access::default();
        access.timeout = TIMEOUT.into();
        let endpoint = Endpoint::new(url, &access).await.map_err(|it| it.context("the webhook"))?;
        let mut failing = HashSet::new();
        for function in engine.graph().await? {
            if last_run(engine, &function.name).await?.is_some_and(|it| it.error.is_some()) {
                failing.insert(function.name);
            }
        }
        Ok(Self { endpoint, monitor: monitor.clone(), runs: monitor.runs(), failing })
    }

    /// Posts the alerts in order. Runs go on being heard while one is on its way.
    pub async fn run(self) {
        let Self { endpoint, monitor, mut runs, mut failing } = self;
        let (queue, mut queued) = mpsc::channel(BACKLOG);
        let lost = |error: Error| monitor.warn(&error.context("the webhook missed an alert"));
        let hear = async {
            loop {
                match runs.recv().await {
                    Ok(run) => {
                        if alert(&run, &mut failing).is_some_and(|it| queue.try_send(it).is_err()) {
                            lost(Error::transient("too many are waiting"));
                        }
                    }
                    Err(RecvError::Lagged(_)) => lost(Error::transient("runs came too fast")),
                    Err(RecvError::Closed) => return,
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

fn alert(run: &store::Run, failing: &mut HashSet<Name>) -> Option<Alert> {
    let function = &run.function;
    let (event, text) = match &run.error {
        Some(error) if failing.insert(function.clone()) => {
            (Turn::Failed, format!("Failed: {error}"))
        }
        None if failing.remove(function) => (Turn::Recovered, format!("Recovered: `{function}`")),
        _ => return None,
    };
    // An error may quote a cell, and in a chat `<!channel>` or `<URL|words>` would be markup.
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    Some(Alert { event, text, run: run.clone().into() })
}

async fn post(endpoint: &Endpoint, alert: &Alert) -> Result<()> {
    let json = serde_json::to_string(alert)?;
    let attempts = (|| endpoint.post(&[], &json)).retry(ExponentialBuilder::new());
    attempts.when(|error| error.kind() == ErrorKind::Transient).await
}

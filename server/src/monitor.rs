//! Hears what engines do, and passes it on without ever making them wait.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::response::sse;
use futures::{StreamExt, stream::BoxStream};
use tablecast_core::{Error, Name, Result, internal::Position, store};
use tablecast_engine::{Engine, Event, Status};
use tokio::sync::{broadcast, watch};

use crate::{
    api::{News, Table},
    metrics::RunMetrics,
};

/// How much news is kept, for all clients together. One that is further behind is told so.
const BACKLOG: usize = 1024;

/// How many runs may end while the webhook is looking away.
const RUNS_BACKLOG: usize = 4096;

/// The store is looked at for new versions at most once in this time.
const LOOK_PERIOD: Duration = Duration::from_millis(100);

/// What a [`Server`](crate::Server) knows of its engines' runs. Clones share it.
#[derive(Clone)]
pub struct Monitor {
    news: broadcast::Sender<sse::Event>,
    runs: broadcast::Sender<Arc<store::Run>>,
    warn: Arc<dyn Fn(&Error) + Send + Sync>,
    /// Why the project as it is saved isn't the one that runs.
    project_error: watch::Sender<Option<Error>>,
    pub(crate) metrics: RunMetrics,
}

impl Monitor {
    /// `warn` is given the server's errors that have no client to go to.
    pub fn new(warn: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        Self {
            news: broadcast::Sender::new(BACKLOG),
            runs: broadcast::Sender::new(RUNS_BACKLOG),
            warn: Arc::new(warn),
            project_error: watch::Sender::new(None),
            metrics: RunMetrics::new(),
        }
    }

    /// What to give to [`Settings::on_event`](tablecast_engine::Settings::on_event).
    pub fn listener(&self) -> impl Fn(&Event) + Send + Sync + 'static {
        let monitor = self.clone();
        move |event| match event {
            Event::Started { function, .. } => {
                monitor.tell(News::Started { function: function.clone() })
            }
            Event::Finished(outcome) => {
                if let Status::Ran(run) | Status::Failed(run) = &outcome.status {
                    monitor.metrics.count(run);
                    monitor.tell(News::Run(run.clone().into()));
                    _ = monitor.runs.send(Arc::new(run.clone()));
                }
            }
            _ => {}
        }
    }

    /// Says why the project could not be read again, or with `None` that it has been.
    pub fn set_project_error(&self, error: Option<Error>) {
        self.project_error.send_replace(error.clone());
        if let Some(error) = &error {
            self.tell(News::ReloadFailed { error: error.into() });
        }
    }

    pub(crate) fn project_error(&self) -> Option<Error> {
        self.project_error.borrow().clone()
    }

    pub(crate) fn warn(&self, error: &Error) {
        (self.warn)(error);
    }

    /// The news from now on.
    pub(crate) fn news(&self) -> BoxStream<'static, sse::Event> {
        let next = async |mut news: broadcast::Receiver<_>| match news.recv().await {
            Ok(item) => Some((item, news)),
            Err(broadcast::error::RecvError::Lagged(_)) => {
                Some((News::Lagged.into(), news.resubscribe()))
            }
            Err(broadcast::error::RecvError::Closed) => None,
        };
        futures::stream::unfold(self.news.subscribe(), next).boxed()
    }

    /// The runs that end from now on.
    pub(crate) fn runs(&self) -> broadcast::Receiver<Arc<store::Run>> {
        self.runs.subscribe()
    }

    /// Tells of each new version, whichever process makes it, and of each new engine.
    pub(crate) async fn follow_versions(&self, mut engines: watch::Receiver<Engine>) {
        let mut seen = None;
        loop {
            let engine = engines.borrow_and_update().clone();
            let mut changes = engine.changes();
            loop {
                tokio::select! {
                    Ok(()) = engines.changed() => break,
                    _ = changes.next() => {}
                }
                // The scheduler meets the same error, and reports it.
                _ = self.look(&engine, &mut seen).await;
                tokio::time::sleep(LOOK_PERIOD).await;
            }
            self.tell(News::Reloaded);
        }
    }

    async fn look(
        &self,
        engine: &Engine,
        seen: &mut Option<HashMap<Name, Position>>,
    ) -> Result<()> {
        let view = engine.view().await?;
        let heads = view.heads().map(|head| (head.table().clone(), head.position())).collect();
        let before = seen.replace(heads);
        let Some(before) = before.filter(|_| self.news.receiver_count() > 0) else { return Ok(()) };
        for head in view.heads() {
            let first = match before.get(head.table()) {
                Some(last) if last.id == head.id() => continue,
                Some(last) if last.number < head.number() => last.number + 1,
                _ => 1,
            };
            for version in view.versions(head.table(), first, head.number()).await? {
                self.tell(News::Version(Table::from(&version)));
            }
        }
        Ok(())
    }

    pub(crate) fn tell(&self, news: News) {
        // It is written once for all clients, and the last of them may leave meanwhile.
        if self.news.receiver_count() > 0 {
            _ = self.news.send(news.into());
        }
    }
}

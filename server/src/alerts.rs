//! Decides what is news: each failure, warning or overdue table once, and then its end.
//!
//! What has been told is marked in the store, so of several processes just one tells it, and a
//! restart neither repeats nor misses it.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use tablecast_core::{
    Name, Result,
    internal::Marks,
    store::{self, Cutoff, Store},
};
use tablecast_engine::{
    Engine,
    internal::{Freshness, FunctionHealth, TableHealth},
};

use crate::api::Run;

#[derive(Serialize)]
pub(crate) struct Alert {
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

pub(crate) struct Alerts {
    store: Store,
    /// The checks that warned in each function's last run.
    warnings: HashMap<Name, BTreeSet<String>>,
}

impl Alerts {
    /// A run that failed while nothing was listening is no news, unless it was its process that
    /// ended. One that mended a failure is, so those alerts come with it.
    pub async fn new(engine: &Engine) -> Result<(Self, Vec<Alert>)> {
        let mut alerts = Self { store: engine.store().clone(), warnings: HashMap::new() };
        let mut missed = Vec::new();
        for function in engine.health().await?.functions {
            missed.extend(alerts.of_recovery(&function).await?);
            let FunctionHealth { name, failure, last_run, .. } = function;
            if let Some(run) = failure.filter(|run| run.cutoff != Some(Cutoff::Interrupted)) {
                alerts.of_failing(&run, true).await?;
            }
            alerts.warnings.extend(last_run.map(|run| (name, run.warnings)));
        }
        Ok((alerts, missed))
    }

    /// Those of a run that has just ended. One that was cancelled says nothing of its function.
    pub async fn of_run(&mut self, run: &store::Run) -> Result<Vec<Alert>> {
        if run.cutoff == Some(Cutoff::Cancelled) {
            return Ok(Vec::new());
        }
        let mut alerts = Vec::from_iter(self.of_failing(run, run.error.is_some()).await?);
        let before = self.warnings.insert(run.function.clone(), run.warnings.clone());
        if !run.warnings.is_subset(&before.unwrap_or_default()) {
            let text = format!("Warning: `{}`: {}", run.function, run.notices.join("; "));
            alerts.push(Alert::new(Turn::Warning, &text, run.into()));
        }
        Ok(alerts)
    }

    /// Those that no run of this process brings: of ages, of interruptions, and of recoveries.
    pub async fn of_states(&self, engine: &Engine) -> Result<Vec<Alert>> {
        let (report, mut alerts) = (engine.health().await?, Vec::new());
        for function in &report.functions {
            alerts.extend(match &function.failure {
                Some(run) if run.cutoff == Some(Cutoff::Interrupted) => {
                    self.of_failing(run, true).await?
                }
                _ => self.of_recovery(function).await?,
            });
        }
        let marks = self.store.all_marks().await?;
        for TableHealth { name, function, overdue, .. } in report.tables {
            let was_overdue = marks.get(&function).is_some_and(|it| it.overdue.contains(&name));
            let flip = |marks: &mut Marks| match overdue {
                Some(_) => marks.overdue.insert(name.clone()),
                None => marks.overdue.remove(&name),
            };
            if overdue.is_some() != was_overdue && self.store.mark(&function, flip).await? {
                let (event, text) = match &overdue {
                    Some(why) => (Turn::Overdue, format!("Overdue: {why}")),
                    None => (Turn::Refreshed, format!("Refreshed: `{name}`")),
                };
                alerts.push(Alert::new(event, &text, Subject::Table(name)));
            }
        }
        Ok(alerts)
    }

    /// That of a function whose last run succeeded, or failed by an edit that has been undone.
    async fn of_recovery(&self, function: &FunctionHealth) -> Result<Option<Alert>> {
        let FunctionHealth { health, failure, last_run, .. } = function;
        match (failure, last_run) {
            (None, Some(run)) if run.error.is_none() || health.state == Freshness::Fresh => {
                self.of_failing(run, false).await
            }
            _ => Ok(None),
        }
    }

    /// Marks whether a run's function fails, and gives an alert if that is a change.
    async fn of_failing(&self, run: &store::Run, is_failing: bool) -> Result<Option<Alert>> {
        let function = &run.function;
        // A run from before the failure, as a slow look at the store may find, mends nothing.
        let flip = |marks: &mut Marks| {
            let is_news = match marks.failing_since {
                None => is_failing,
                Some(since) => !is_failing && since <= run.finished,
            };
            if is_news {
                marks.failing_since = is_failing.then_some(run.finished);
            }
            is_news
        };
        let is_news = match self.store.marks(function).await.map(|mut marks| flip(&mut marks)) {
            Ok(true) => self.store.mark(function, flip).await,
            no_news => no_news,
        };
        // A failure may be that of the store itself, and must be told all the more.
        let is_news = is_news.or_else(|error| if is_failing { Ok(true) } else { Err(error) })?;
        Ok(is_news.then(|| match run.error.as_ref().filter(|_| is_failing) {
            Some(error) => Alert::new(Turn::Failed, &format!("Failed: {error}"), run.into()),
            None => Alert::new(Turn::Recovered, &format!("Recovered: `{function}`"), run.into()),
        }))
    }
}

impl From<&store::Run> for Subject {
    fn from(run: &store::Run) -> Self {
        Self::Run(Box::new(run.clone().into()))
    }
}

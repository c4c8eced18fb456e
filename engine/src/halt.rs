//! Keeps a function from running: while it is paused, and from a cancel until its next trigger.
//!
//! Both are marks in the store, so they hold for every process and outlast a restart.

use chrono::{DateTime, Utc};
use tablecast_core::{
    Error, Name, Result,
    internal::{Cancellation, Marks, View},
};

use crate::{Engine, Selection, Status, cycle::Pace, function::Work, graph::Node, job::RunReason};

#[derive(Clone, Copy)]
pub(crate) enum Halt {
    Paused,
    /// Its timer, if it has one, starts it again at this time.
    Cancelled {
        until: Option<DateTime<Utc>>,
    },
}

impl Halt {
    pub(crate) fn status(self) -> Status {
        match self {
            Self::Paused => Status::Paused,
            Self::Cancelled { .. } => Status::Cancelled,
        }
    }
}

impl Engine {
    /// Keeps every process from starting a function until it is resumed, and returns its full name.
    /// A run in progress goes on.
    pub async fn pause(&self, function: &str) -> Result<Name> {
        self.set_paused(function, true).await
    }

    /// Lets a function that was paused run again, and returns its full name.
    pub async fn resume(&self, function: &str) -> Result<Name> {
        self.set_paused(function, false).await
    }

    async fn set_paused(&self, function: &str, is_paused: bool) -> Result<Name> {
        let ids = self.graph.find(function)?;
        for &id in &ids {
            self.store
                .mark(&self.graph.nodes[id].name, |marks| marks.is_paused = is_paused)
                .await?;
        }
        self.activity.publish(&[]);
        Ok(self.graph.nodes[ids[0]].declared_as.clone())
    }

    /// Fails if one of the functions that a user named is paused.
    #[doc(hidden)]
    pub async fn require_unpaused(&self, selection: &Selection) -> Result<()> {
        for function in selection.named() {
            let node = &self.graph.nodes[self.graph.find(function)?[0]];
            if self.store.marks(&node.name).await?.is_paused {
                let function = &node.declared_as;
                return Err(Error::config("it is paused")
                    .function(function)
                    .hint(format!("`resume {function}` lets it run again")));
            }
        }
        Ok(())
    }

    /// What keeps a function from running now for this reason, if anything does.
    pub(crate) fn halt(
        &self,
        node: &Node,
        marks: &Marks,
        view: &View,
        reason: &RunReason,
        pace: Pace,
    ) -> Option<Halt> {
        if marks.is_paused {
            return Some(Halt::Paused);
        }
        let Cancellation { time, edition, triggers, signature } = marks.cancelled.as_ref()?;
        let until = node.timer.as_ref().and_then(|timer| timer.after(*time));
        let has_news = match reason {
            RunReason::Watched(found) => Some(found) != signature.as_ref(),
            reason => *reason == RunReason::Woken,
        };
        let is_triggered = has_news
            || matches!(pace, Pace::Asked(asked) if asked >= *time)
            || until.is_some_and(|tick| tick <= self.store.clock().now())
            || *edition != node.edition
            || node.trigger_heads(view).iter().any(|head| !triggers.contains(&head.id()));
        (!is_triggered).then_some(Halt::Cancelled { until })
    }

    /// Marks a function whose run was cancelled with all that has triggered it so far.
    pub(crate) async fn keep_stopped(&self, node: &Node, reason: &RunReason) -> Result<()> {
        let signature = match (reason, &node.work) {
            (RunReason::Watched(signature), _) => Some(signature.clone()),
            (_, Work::Publish(it)) if node.watch.is_some() => {
                it.source.signature().await.ok().flatten()
            }
            _ => None,
        };
        let triggers = node.trigger_heads(&self.view().await?).iter().map(|it| it.id()).collect();
        let (time, edition) = (self.store.clock().now(), node.edition.clone());
        let cancelled = Some(Cancellation { time, edition, triggers, signature });
        self.store.mark(&node.name, |marks| marks.cancelled = cancelled).await
    }
}

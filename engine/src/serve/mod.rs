//! Keeps running whatever is due, and keeps the store small meanwhile.
//!
//! It has no queue. Whenever something may have changed, it looks at which idle groups have a
//! function that is due, and starts those. So ticks that pile up become one run, and a restart
//! needs no special path.

mod follow;
mod lag;
mod standing;
mod watch;

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    pin::pin,
    time::Duration,
};

use chrono::{DateTime, Utc};
use futures::{StreamExt, stream};
use itertools::Itertools;
use tablecast_core::{Result, internal::Progress};
use tokio::{sync::mpsc, task::JoinSet};

pub use self::lag::Lag;
pub(crate) use self::lag::Lags;
use self::standing::Standing;
use crate::{
    Engine, Event, Outcome,
    cycle::{Failures, Pace, Scope},
    function::Work,
    graph::NodeId,
    halt::Halt,
};

/// How many groups run side by side. It is high, so that long loads leave room for a ticker.
const AT_ONCE: usize = 64;

/// How often expired versions and their files go.
const TRIM_PERIOD: Duration = Duration::from_secs(2);

/// How often the whole store is compacted and swept.
const GC_PERIOD: Duration = Duration::from_hours(1);

/// How long to leave a store alone that has given an error.
const STORE_REST: Duration = Duration::from_secs(1);

/// A group's label, and what became of its functions.
type Finished = (NodeId, Result<BTreeMap<NodeId, Outcome>>);

impl Engine {
    /// Runs each function whenever it is behind, its schedule ticks or its watched source has news.
    /// One that fails is tried again ever less often, and the others go on.
    ///
    /// Once `stop` is ready it starts nothing more, and returns when the runs in progress have
    /// ended. Dropping it abandons those, which is as safe as a crash.
    pub async fn serve(&self, stop: impl Future<Output = ()>) {
        if let Err(error) = self.record_interruptions().await {
            self.emit(&Event::Warning(error));
        }
        let mut scheduler = Scheduler::new(self);
        let mut upkeep = JoinSet::new();
        upkeep.spawn(self.clone().keep_small());
        let woken = self.follow_logs(&mut upkeep);
        tokio::select! {
            () = stop => {}
            never = scheduler.run(woken) => match never {},
        }
        upkeep.shutdown().await;
        scheduler.running.join_all().await;
        let lasting = std::mem::take(&mut *self.activity.lasting());
        for destination in lasting.values() {
            destination.close().await;
        }
    }

    /// Starts all that goes with the sources' logs, and gives the publishers that they wake.
    fn follow_logs(&self, tasks: &mut JoinSet<Infallible>) -> mpsc::Receiver<NodeId> {
        let (wakes, woken) = mpsc::channel(1);
        for (id, node) in self.graph.nodes.iter().enumerate().filter(|it| it.1.log().is_some()) {
            tasks.spawn(lag::measure(self.clone(), id));
            if let Some(period) = node.watch {
                tasks.spawn(follow::follow(self.clone(), id, period, wakes.clone()));
            }
        }
        for id in self.graph.live() {
            if let Work::Deliver(delivering) = &self.graph.nodes[id].work {
                let lasting = delivering.destination.keeping_connection();
                self.activity.lasting().extend(lasting.map(|it| (id, it)));
            }
        }
        woken
    }

    async fn keep_small(self) -> Infallible {
        let clock = self.store.clock();
        let mut next_gc = clock.now() + GC_PERIOD;
        loop {
            clock.sleep_until(clock.now() + TRIM_PERIOD).await;
            let swept = if clock.now() < next_gc {
                self.trim().await
            } else {
                next_gc = clock.now() + GC_PERIOD;
                self.gc().await.map(drop)
            };
            if let Err(error) = swept {
                self.emit(&Event::Warning(error.context("while expiring versions")));
            }
        }
    }
}

struct Scheduler<'a> {
    engine: &'a Engine,
    /// The functions of each group that isn't running, by the group's label.
    idle: BTreeMap<NodeId, Vec<NodeId>>,
    running: JoinSet<Finished>,
    standings: Vec<Standing>,
    /// The groups that it has said it leaves to a worker with newer definitions.
    outdated: BTreeSet<NodeId>,
}

impl<'a> Scheduler<'a> {
    fn new(engine: &'a Engine) -> Self {
        let (graph, now) = (&engine.graph, engine.store.clock().now());
        let groups = (0..graph.nodes.len()).into_group_map_by(|&id| graph.group[id]);
        let live = graph.live();
        let standing = |(id, node)| Standing::new(node, now, live.contains(&id));
        Self {
            engine,
            idle: groups.into_iter().collect(),
            running: JoinSet::new(),
            standings: graph.nodes.iter().enumerate().map(standing).collect(),
            outdated: BTreeSet::new(),
        }
    }

    async fn run(&mut self, mut woken: mpsc::Receiver<NodeId>) -> Infallible {
        let (engine, clock) = (self.engine, self.engine.store.clock());
        let watches = (0..engine.graph.nodes.len()).filter_map(|id| watch::settled(engine, id));
        let (mut changes, mut settled) = (engine.changes(), pin!(stream::select_all(watches)));
        let mut wake = None;
        loop {
            let mut trouble = None;
            tokio::select! {
                biased;
                Some(finished) = self.running.join_next() => trouble = self.finish(finished).err(),
                Some((id, signature)) = settled.next() => self.standings[id].watched(signature),
                Some(id) = woken.recv() => self.standings[id].wake(),
                _ = changes.next() => {}
                () = clock.sleep_until(wake.unwrap_or_default()), if wake.is_some() => {}
            }
            while let Some(finished) = self.running.try_join_next() {
                trouble = self.finish(finished).err().or(trouble);
            }
            let started = match trouble {
                Some(error) => Err(error),
                None => self.start_due().await,
            };
            wake = match started {
                Ok(next) => next,
                Err(error) => {
                    engine.emit(&Event::Warning(error));
                    clock.sleep_until(clock.now() + STORE_REST).await;
                    Some(clock.now())
                }
            };
        }
    }

    /// Starts each idle group that has work, and returns when the next of the others will have.
    async fn start_due(&mut self) -> Result<Option<DateTime<Utc>>> {
        let (engine, graph) = (self.engine, &self.engine.graph);
        let (all_progress, view) = (engine.store.all_progress().await?, engine.view().await?);
        let all_marks = engine.store.all_marks().await?;
        let (now, never_ran) = (engine.store.clock().now(), Progress::default());
        let (mut due, mut wake) = (Vec::new(), Vec::new());
        for (&label, members) in &self.idle {
            // The whole group is left to the newer worker, so that a diamond's sides stay matched.
            let current = members.iter().map(|&id| &graph.nodes[id]).try_for_each(|node| {
                engine.refuse_outdated(node, all_progress.get(&node.name).unwrap_or(&never_ran))
            });
            if let Err(error) = current {
                if self.outdated.insert(label) {
                    engine.emit(&Event::Warning(error));
                }
                continue;
            }
            let (mut scope, mut resting, mut times) = (Scope::new(), Failures::new(), Vec::new());
            for &id in members {
                let (node, standing) = (&graph.nodes[id], &mut self.standings[id]);
                let progress = all_progress.get(&node.name).unwrap_or(&never_ran);
                let outlook = standing.outlook(node, &view, progress, now);
                let halt = all_marks.get(&node.name).and_then(|marks| {
                    engine.halt(node, marks, &view, &outlook.reason, Pace::Serving)
                });
                times.extend(match halt {
                    None => outlook.due,
                    Some(Halt::Cancelled { until }) => until,
                    Some(Halt::Paused) => None,
                });
                times.extend(engine.blinking(id, &view).map(|head| engine.blink_end(head)));
                resting.extend(outlook.is_resting.then(|| (id, node.name.clone())));
                scope.insert(id, outlook.reason);
            }
            match times.into_iter().min() {
                Some(time) if time <= now => due.push((time, label, scope, resting)),
                later => wake.extend(later),
            }
        }
        due.sort_by_key(|(time, ..)| *time);
        for (_, label, scope, resting) in due.into_iter().take(AT_ONCE - self.running.len()) {
            let engine = engine.clone();
            self.idle.remove(&label);
            self.running.spawn(async move {
                let finished = engine.run_group(scope, resting, Pace::Serving).await;
                // What its commits trigger is started meanwhile, as by any other process's.
                if let Ok(group) = &finished {
                    engine.compact_after(&group.versions).await;
                }
                (label, finished.map(|group| group.outcomes))
            });
        }
        Ok(wake.into_iter().min())
    }

    fn finish(&mut self, finished: Result<Finished, tokio::task::JoinError>) -> Result<()> {
        // A job's panic is an error of its run, so this one is a listener's or our own.
        let (label, outcomes) =
            finished.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()));
        let members = self.engine.graph.group.iter().positions(|&group| group == label);
        self.idle.insert(label, members.collect());
        for (id, outcome) in outcomes? {
            self.standings[id].record(&outcome);
        }
        Ok(())
    }
}

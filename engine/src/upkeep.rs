//! Changes to the store that aren't runs: rollback, reset, drop and gc.

use std::{collections::BTreeSet, panic::AssertUnwindSafe};

use futures::FutureExt;
use itertools::Itertools;
use tablecast_core::{
    Error, Name, Result,
    internal::{Commit, Effort, Point, Progress, Reference, compact, oldest_needed, rollback},
    store::{Keep, Version},
};
use tracing::{Instrument, info_span};

use crate::{
    Engine, Event,
    function::{Publishing, Work},
    graph::is_written,
    job::{self, incremental::kept_groups},
};

/// What [`Engine::gc`] did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Collected {
    /// Versions that it expired.
    pub versions: u64,
    /// Files that it merged into fewer.
    pub compacted: u64,
    /// Files that it deleted.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
}

impl Engine {
    /// Makes an old version's rows the newest version of its table, and rewinds its source's state
    /// to match. What is downstream is then behind.
    pub async fn rollback(&self, to: &Version) -> Result<Version> {
        let _hold = self.hold([to.producer()].into()).await?;
        rollback(&self.store.view().await?, to).await
    }

    /// Forgets a function's state and positions, so that its next run starts over. The function may
    /// be one that only the store remembers. A source lets go of the log that it keeps for it.
    pub async fn reset(&self, function: &str) -> Result<Name> {
        let names = match self.graph.find(function) {
            Ok(ids) => ids.into_iter().map(|id| self.graph.nodes[id].name.clone()).collect_vec(),
            Err(unknown) => {
                let remembered = self.store.all_progress().await?.into_keys();
                let named = remembered.filter(|name| is_written(name, function));
                vec![named.exactly_one().map_err(|_| unknown)?]
            }
        };
        let _holds = self.hold(names.iter().collect()).await?;
        let mut released = Ok(());
        for function in names.clone() {
            let progress = self.store.progress(&function).await?;
            released = released.and(self.release(&function, &progress).await);
            let progress = progress.forgotten();
            self.store.commit(Commit { function, progress, drafts: Vec::new(), run: None }).await?;
        }
        released?;
        names.last().cloned().ok_or_else(|| Error::bug("a function has no node"))
    }

    /// Has a function's source remove what it keeps for it.
    async fn release(&self, function: &Name, progress: &Progress) -> Result<()> {
        let (consumer, node) = (job::consumer(progress)?, self.graph.named(function));
        match (node.map(|node| &node.work), consumer) {
            (Some(Work::Publish(Publishing { source, .. })), consumer)
                if consumer.is_some() || source.log().is_some() =>
            {
                let released =
                    source.release(job::log_request(self, function, progress).await?).await;
                released
                    .map_err(|it| it.context("it is reset, but its source may still keep a log"))
            }
            (_, Some(consumer)) => {
                self.emit(&Event::Warning(abandoned(function, &consumer)));
                Ok(())
            }
            (_, None) => Ok(()),
        }
    }

    /// A warning for each function that has read a log, and that this engine doesn't have.
    #[doc(hidden)]
    pub async fn abandoned_logs(&self) -> Result<Vec<(Name, Error)>> {
        let mut warnings = Vec::new();
        for (function, progress) in self.store.all_progress().await? {
            let consumer =
                job::consumer(&progress)?.filter(|_| self.graph.named(&function).is_none());
            warnings.extend(consumer.map(|it| (function.clone(), abandoned(&function, &it))));
        }
        Ok(warnings)
    }

    /// Removes a table and all its versions. Its files go at the next [`Engine::gc`], and a
    /// function that still produces it makes it anew.
    pub async fn drop_table(&self, table: &Name) -> Result<()> {
        let producer = self.store.view().await?.require(table)?.producer().clone();
        let _hold = self.hold([&producer].into()).await?;
        let head = self.store.view().await?.require(table)?.clone();
        self.store.drop_table(&head).await
    }

    /// Compacts every table that isn't being written, expires the versions that `keep` lets go and
    /// nothing needs, and deletes the files that are left over.
    pub async fn gc(&self) -> Result<Collected> {
        // Compaction needs room, so on a full disk it can't come first.
        let mut collected = Collected::default();
        self.free_space(&mut collected).await?;
        let heads = self.store.view().await?.all_heads().cloned().collect_vec();
        for head in heads {
            collected.compacted += self.compact_if_idle(&head, Effort::Thorough).await? as u64;
        }
        if collected.compacted > 0 {
            self.free_space(&mut collected).await?;
        }
        Ok(collected)
    }

    pub(crate) async fn free_space(&self, collected: &mut Collected) -> Result<()> {
        self.store.release_reserve();
        self.drop_unused_groups().await?;
        collected.versions += self.expire().await?;
        for swept in [self.store.empty_trash().await?, self.store.sweep_orphans().await?] {
            collected.files += swept.files;
            collected.bytes += swept.bytes;
        }
        Ok(())
    }

    /// Drops the tables of groups that no query builds on any more.
    async fn drop_unused_groups(&self) -> Result<()> {
        let is_groups = |head: &&Version| head.table().is_internal();
        let functions: BTreeSet<Name> = {
            let view = self.store.view().await?;
            view.all_heads().filter(is_groups).map(|head| head.producer().clone()).collect()
        };
        for function in &functions {
            let Some(_hold) = self.store.try_hold(function).await? else { continue };
            let view = self.store.view().await?;
            let kept = kept_groups(function, &self.store.progress(function).await?, &view)?;
            let is_unused =
                |head: &&Version| head.producer() == function && !kept.contains(head.table());
            for head in view.all_heads().filter(is_groups).filter(is_unused).collect_vec() {
                self.store.drop_table(head).await?;
            }
        }
        Ok(())
    }

    /// Compacts the tables of these new versions if small files have piled up. It comes after all
    /// that they trigger has been started, and a failure only leaves it for later.
    pub(crate) async fn compact_after(&self, versions: &[Version]) {
        for version in
            versions.iter().filter(|it| it.is_stored() && it.rows() > it.counts().inserted)
        {
            let compact = async {
                match self.store.has_piled_up(version).await? {
                    true => self.compact_if_idle(version, Effort::Routine).await,
                    false => Ok(0),
                }
            };
            let compact = compact.instrument(info_span!("compact", table = %version.table()));
            let compacted = Box::pin(AssertUnwindSafe(compact).catch_unwind()).await;
            if let Err(error) = compacted.unwrap_or_else(|_| Err(Error::bug("it panicked"))) {
                self.emit(&Event::Warning(
                    error.context("compaction is left for later").table(version.table()),
                ));
            }
        }
    }

    /// Compacts the newest version of a version's table, and returns how many files it rewrote.
    async fn compact_if_idle(&self, of: &Version, effort: Effort) -> Result<usize> {
        let Some(_hold) = self.store.try_hold(of.producer()).await? else { return Ok(0) };
        let view = self.store.view().await?;
        match view.head(of.table()) {
            Some(head) => compact(&view, head, effort).await,
            None => Ok(0),
        }
    }

    /// The part of `gc` whose cost follows what has expired, and not the store's size.
    pub(crate) async fn trim(&self) -> Result<()> {
        self.expire().await?;
        self.store.empty_trash().await.map(drop)
    }

    /// Expires versions, and returns how many.
    async fn expire(&self) -> Result<u64> {
        let view = self.store.view().await?;
        let mut floors = Vec::new();
        for head in view.all_heads() {
            let keep = self.graph.options(head.table()).keep.or(head.kind().keep());
            let Some(keep) = keep.or(head.table().is_internal().then_some(Keep::Versions(1)))
            else {
                continue;
            };
            let needed = self.needed(head.table()).await?;
            floors.push((head.clone(), oldest_needed(&view, head, Some(keep), &needed).await?));
        }
        // A view protects what it sees, and so would this one.
        drop(view);
        let mut expired = 0;
        for (head, oldest) in floors {
            expired += self.store.expire(&head, oldest).await?;
        }
        Ok(expired)
    }

    /// The versions of a table that functions name, or have yet to read for the first time.
    async fn needed(&self, table: &Name) -> Result<Vec<Point>> {
        let mut points = Vec::new();
        for node in &self.graph.nodes {
            for input in node.inputs.iter().filter(|input| input.tables.contains(table)) {
                match input.reference {
                    Reference::At(point) => points.push(point),
                    Reference::Range(from, to) => points.extend([from, to]),
                    _ => {}
                }
                if node.reads_every_version(input)
                    && !self.store.progress(&node.name).await?.positions.contains_key(table)
                {
                    points.push(Point::Initial(0));
                }
            }
        }
        Ok(points)
    }
}

fn abandoned(function: &Name, consumer: &str) -> Error {
    Error::config(format!(
        "the project doesn't say where it reads, and that source may still keep a log for `{consumer}`; \
         if it won't run again, `reset` it with its source in place, or use `sync --stop`"
    ))
    .function(function)
}

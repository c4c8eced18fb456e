//! Removes a column that was stored by mistake, and finds where else its values have gone.

use std::{collections::BTreeSet, slice};

use futures::future::BoxFuture;
use itertools::Itertools;
use tablecast_core::{
    Name, Result,
    internal::{View, purge},
};

use crate::{Collected, Engine, check::quarantine_of, graph::Node, job};

/// What [`Engine::purge`] did, and what it couldn't reach.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Purged {
    /// How many files it wrote again.
    pub files: u64,
    /// The table's quarantine, which it dropped, since that has whole rows as text.
    pub quarantine: Option<Name>,
    /// How many old files wait for running work to end. A later [`Engine::gc`] deletes them.
    pub files_left: u64,
    /// The tables that were computed from it, and may have the values under any name.
    pub derived: Vec<Name>,
    /// The targets that it, or one of those, has been delivered to.
    pub copies: Vec<PurgedCopy>,
}

/// A target that may still have a column.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PurgedCopy {
    /// The subscriber that writes it.
    pub subscriber: Name,
    /// The table that it has been given.
    pub table: Name,
    /// Where the subscriber last wrote, in words.
    pub destination: String,
}

impl Engine {
    /// Removes a column from every kept version of a table, and deletes the files that had it.
    pub fn purge<'a>(&'a self, table: &'a Name, column: &'a str) -> BoxFuture<'a, Result<Purged>> {
        Box::pin(self.purge_column(table, column))
    }

    async fn purge_column(&self, table: &Name, column: &str) -> Result<Purged> {
        let producer = self.store.view().await?.require(table)?.producer().clone();
        let readers = self.readers(slice::from_ref(table)).into_iter().map(|node| &node.name);
        let functions: BTreeSet<_> = readers.chain([&producer]).collect();
        let holds = self.hold(functions.clone()).await?;
        let view = self.store.view().await?;
        let files =
            purge(&view, view.require(table)?, column).await.map_err(|it| it.table(table))?;
        let quarantine = quarantine_of(table).ok();
        let quarantine =
            quarantine.and_then(|it| view.head(&it)).filter(|it| *it.producer() == producer);
        // A query's groups are computed again when they are gone.
        let groups = view
            .all_heads()
            .filter(|it| it.table().is_internal() && functions.contains(it.producer()));
        for head in groups.chain(quarantine).collect_vec() {
            self.store.drop_table(head).await?;
        }
        let quarantine = quarantine.map(|head| head.table().clone());
        let mut tables = Vec::from_iter([table].into_iter().chain(&quarantine).cloned());
        let derived = self.derived(&tables, &view);
        tables.extend(derived.clone());
        let copies = self.copies(&tables).await?;
        let involved = self.readers(&tables).into_iter().map(|node| &node.name);
        let subscribers = copies.iter().map(|copy| &copy.subscriber);
        let involved: BTreeSet<_> = involved.chain(subscribers).chain([&producer]).collect();
        for function in involved {
            self.store.blank_runs(function).await?;
        }
        // The view keeps the old files from being deleted.
        drop((view, holds));
        self.free_space(&mut Collected::default()).await?;
        self.store.scrub().await?;
        let files_left = self.store.files_in_trash().await?;
        Ok(Purged { files: files as u64, quarantine, files_left, derived, copies })
    }

    /// The functions that read any of these tables.
    fn readers(&self, tables: &[Name]) -> Vec<&Node> {
        let reads = |node: &&Node| tables.iter().any(|table| node.reads(table));
        self.graph.nodes.iter().filter(reads).collect()
    }

    /// The stored tables that come of these, at any remove.
    fn derived(&self, tables: &[Name], view: &View) -> Vec<Name> {
        let mut all = tables.to_vec();
        loop {
            let made = self.readers(&all).into_iter().flat_map(Node::tables);
            let new = made
                .filter(|it| view.head(it).is_some() && !all.contains(it))
                .cloned()
                .collect_vec();
            if new.is_empty() {
                return all.split_off(tables.len());
            }
            all.extend(new);
        }
    }

    async fn copies(&self, tables: &[Name]) -> Result<Vec<PurgedCopy>> {
        let mut copies = Vec::new();
        for (subscriber, progress) in self.store.all_progress().await? {
            let Some(destination) = job::last_destination(&progress)? else { continue };
            for table in tables.iter().filter(|table| progress.cursor(table).is_some()) {
                let (subscriber, destination) = (subscriber.clone(), destination.clone());
                copies.push(PurgedCopy { subscriber, table: table.clone(), destination });
            }
        }
        Ok(copies)
    }
}

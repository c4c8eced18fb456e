//! The functions as one checked graph: who reads, triggers and produces what.

mod build;
mod faults;
mod input;
mod node;
mod order;
mod revision;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use tablecast_core::{
    Error, Name, Result,
    internal::{View, nearest},
    store::TableOptions,
};
use xxhash_rust::xxh3::xxh3_64;

pub(crate) use faults::listed;
pub(crate) use input::{Input, Tables};
pub(crate) use node::{Node, Program};
pub(crate) use revision::Rules;

use crate::{Check, Collection, check::QueryCheck, sql::Vars};

/// A node's place in [`Graph::nodes`].
pub(crate) type NodeId = usize;

pub(crate) struct Graph {
    /// In dependency order: each comes after all that it waits for.
    pub nodes: Vec<Node>,
    /// For each node, those whose tables it reads or is triggered by, and which run before it.
    pub waits_for: Vec<BTreeSet<NodeId>>,
    /// For each node, those whose tables trigger it.
    pub triggered_by: Vec<BTreeSet<NodeId>>,
    /// For each node, a label that it shares with the other functions of its diamonds. They take
    /// the versions from above them together, so that a join's sides always match.
    pub group: Vec<NodeId>,
    options: BTreeMap<Name, TableOptions>,
    checks: BTreeMap<Name, Vec<Check>>,
    query_checks: BTreeMap<Name, Vec<QueryCheck>>,
    /// The options that each collection gives as `*`.
    default_options: BTreeMap<String, TableOptions>,
}

impl Graph {
    /// Checks the collections, and fails with all their faults at once.
    pub fn new(collections: Vec<Collection>, vars: &Vars, view: &View) -> Result<Self> {
        build::build(collections, vars, view)
    }

    /// What is declared about a table.
    pub fn options(&self, table: &Name) -> TableOptions {
        self.options.get(table).cloned().unwrap_or_else(|| self.default_options(table.collection()))
    }

    /// The tables that have options of their own.
    pub fn declared_tables(&self) -> impl Iterator<Item = &Name> {
        self.options.keys()
    }

    /// The tables that have checks.
    pub fn checked_tables(&self) -> impl Iterator<Item = &Name> {
        self.checks.keys()
    }

    /// What a collection declares for every other table.
    pub fn default_options(&self, collection: &str) -> TableOptions {
        self.default_options.get(collection).cloned().unwrap_or_default()
    }

    /// The checks on a table.
    pub fn checks(&self, table: &Name) -> &[Check] {
        self.checks.get(table).map_or(&[], Vec::as_slice)
    }

    /// Those of them that are queries.
    pub fn query_checks(&self, table: &Name) -> &[QueryCheck] {
        self.query_checks.get(table).map_or(&[], Vec::as_slice)
    }

    /// The other tables that a table's checks reference.
    pub fn parents(&self, table: &Name) -> impl Iterator<Item = Name> {
        let parents = self.checks(table).iter().filter_map(|check| check.parent(table)?.ok());
        let queried = self.query_checks(table).iter().flat_map(|check| &check.tables);
        parents.chain(queried.map(|(_, it)| it.clone())).filter(move |parent| parent != table)
    }

    /// Those of a function's tables that have options or checks of their own.
    pub fn declared_for<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Name> {
        let is_own = |table: &&Name| self.produces(node, table);
        self.declared_tables().chain(self.checked_tables()).filter(is_own).unique()
    }

    /// A hash of all that is declared about a function and its tables. Its definition leaves out
    /// those that take their names from its source.
    pub fn declared_of(&self, node: &Node) -> Result<u64> {
        let declared = self.declared_for(node).map(|it| (it, self.options(it), self.checks(it)));
        let usual = self.default_options(node.name.collection());
        // Some options, such as a description, change no row.
        let is_told = |(_, options, checks): &(_, TableOptions, &[Check])| {
            !checks.is_empty()
                || serde_json::to_value(options).ok() != serde_json::to_value(&usual).ok()
        };
        let all = (&node.definition, declared.filter(is_told).collect_vec(), &usual);
        Ok(xxh3_64(&serde_json::to_vec(&all)?))
    }

    /// Whether any table that a function produces has checks.
    pub fn has_checks(&self, node: &Node) -> bool {
        self.checked_tables().any(|table| self.produces(node, table))
    }

    /// Whether any table is of a kind that lets go of its old versions by itself.
    pub fn has_short_history(&self) -> bool {
        let all = self.options.values().chain(self.default_options.values());
        all.filter_map(|options| options.kind).any(|kind| kind.keep().is_some())
    }

    /// The function that produces a table: the one that names it, or its collection's wildcard.
    pub fn producer(&self, table: &Name) -> Option<&Node> {
        node::producer(&self.nodes, table).map(|id| &self.nodes[id])
    }

    /// Whether a function is the producer of a table.
    pub fn produces(&self, node: &Node, table: &Name) -> bool {
        self.producer(table).is_some_and(|producer| producer.name == node.name)
    }

    /// The node with just this name.
    pub fn named(&self, name: &Name) -> Option<&Node> {
        self.nodes.iter().find(|node| node.name == *name)
    }

    /// The nodes of the function that a user named. A subscriber with a body has two.
    pub fn find(&self, text: &str) -> Result<Vec<NodeId>> {
        let named = |node: &Node| is_written(&node.declared_as, text);
        let found: Vec<_> = self.nodes.iter().positions(named).collect();
        let names = found.iter().map(|&id| &self.nodes[id].declared_as).unique().collect_vec();
        match names.as_slice() {
            [_] => Ok(found),
            [] => {
                let known = self.nodes.iter().map(|node| node.declared_as.bare());
                Err(Error::config(format!("there is no function `{text}`")).hint(
                    match nearest(text, known) {
                        Some(near) => format!("did you mean `{near}`?"),
                        None => "`graph` lists the functions".into(),
                    },
                ))
            }
            _ => Err(Error::config(format!("more than one function is named `{text}`"))
                .hint(format!("say which: {}", names.iter().join(", ")))),
        }
    }

    /// The publishers that `serve` runs whenever their logs have something new, and all downstream.
    pub fn live(&self) -> BTreeSet<NodeId> {
        self.downstream(self.nodes.iter().positions(Node::follows_log).collect())
    }

    /// These nodes, and all that they wait for in turn.
    pub fn upstream(&self, mut scope: BTreeSet<NodeId>) -> BTreeSet<NodeId> {
        for id in (0..self.nodes.len()).rev() {
            if scope.contains(&id) {
                scope.extend(&self.waits_for[id]);
            }
        }
        scope
    }

    /// These nodes, and all that they trigger in turn.
    fn triggered(&self, mut scope: BTreeSet<NodeId>) -> BTreeSet<NodeId> {
        for (id, triggers) in self.triggered_by.iter().enumerate() {
            if !triggers.is_disjoint(&scope) {
                scope.insert(id);
            }
        }
        scope
    }

    /// These nodes, all that they trigger in turn, and the other sides of any diamond among those.
    pub fn downstream(&self, mut scope: BTreeSet<NodeId>) -> BTreeSet<NodeId> {
        let triggered = self.triggered(scope.clone());
        let groups: BTreeSet<_> = triggered.iter().map(|&id| self.group[id]).collect();
        scope.extend(self.group.iter().positions(|group| groups.contains(group)));
        if scope == triggered { scope } else { self.downstream(scope) }
    }
}

/// Whether a user's text is this name, bare or in full.
pub(crate) fn is_written(name: &Name, text: &str) -> bool {
    name.bare() == text || name.to_string() == text
}

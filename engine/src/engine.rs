//! The engine: a store and a checked graph, and the ways to look at both.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use tablecast_core::{
    Error, Name, Notices, Result,
    internal::{Commit, Progress, Reference, View},
    store::{Store, TableOptions, Version},
};

use crate::{
    Answer, Collection, Event, Lag, Role, Settings,
    activity::Activity,
    deadline::Deadline,
    graph::{Graph, Input, Node, Rules, Tables},
    sql::{self, Query, Relation, Sql},
};

/// Runs functions on a store. Clones share everything.
#[derive(Clone)]
pub struct Engine {
    pub(crate) store: Store,
    pub(crate) graph: Arc<Graph>,
    pub(crate) sql: Arc<Sql>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) activity: Arc<Activity>,
    /// When it loaded its functions.
    pub(crate) opened: DateTime<Utc>,
    /// That of the cycle which this clone runs.
    pub(crate) deadline: Option<Deadline>,
    /// Whether that cycle keeps going past tables that fail, whatever its functions say.
    pub(crate) keeps_going: bool,
}

/// One function of the graph.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct FunctionInfo {
    /// Its name.
    pub name: Name,
    /// The name that starts and cancels it. That of a subscriber's body is the subscriber's.
    pub declared_as: Name,
    /// What kind of function it is.
    pub role: Role,
    /// What it reads, with any wildcard or version reference.
    pub inputs: Vec<String>,
    /// The tables that those stand for.
    pub reads: Vec<Name>,
    /// The tables that it produces. For a wildcard publisher, those that it has found so far.
    pub outputs: Vec<Name>,
    /// The tables whose new versions run it.
    pub triggers: Vec<Name>,
    /// What starts it from outside, in words.
    pub schedule: Option<String>,
    /// Whether the next cycle has work for it already.
    pub behind: bool,
    /// Whether this engine is running it now.
    pub running: bool,
    /// How far it is behind its source's log, if it reads one and this engine is serving.
    pub lag: Option<Lag>,
}

impl Engine {
    /// Checks the collections as one graph. An error lists all its faults.
    pub async fn open(
        store: Store,
        collections: Vec<Collection>,
        settings: Settings,
    ) -> Result<Self> {
        let view = store.view().await?;
        let graph = Arc::new(Graph::new(collections, &settings.vars, &view)?);
        let sql = Arc::new(Sql::new(settings.memory_limit, store.scratch(), &settings)?);
        let (settings, opened) = (Arc::new(settings), store.clock().now());
        let engine = Self {
            store,
            graph,
            sql,
            settings,
            activity: Arc::default(),
            opened,
            deadline: None,
            keeps_going: false,
        };
        engine.refuse_lost_models(&view).await?;
        Box::pin(engine.require_incremental(&view)).await?;
        Ok(engine)
    }

    /// Its store.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Every table as it is now: the store's, and those that only this engine's memory has.
    #[doc(hidden)]
    pub async fn view(&self) -> Result<View> {
        let mut view = self.store.view().await?;
        view.advance(self.activity.uncopied());
        Ok(view)
    }

    /// Every function, in dependency order.
    pub async fn graph(&self) -> Result<Vec<FunctionInfo>> {
        let (view, mut progress) = (self.view().await?, self.store.all_progress().await?);
        let names = |tables: &Tables| match tables.one() {
            Some(table) => vec![table.clone()],
            None => tables.heads(&view).iter().map(|head| head.table().clone()).collect(),
        };
        let describe = |node: &Node| {
            let found = node.heads(&view).map(Version::table);
            let progress = progress.remove(&node.name).unwrap_or_default();
            FunctionInfo {
                name: node.name.clone(),
                declared_as: node.declared_as.clone(),
                role: node.role,
                inputs: node.inputs.iter().map(Input::to_string).collect(),
                reads: node.inputs.iter().flat_map(|it| names(&it.tables)).unique().collect(),
                outputs: node.tables().chain(found).unique().cloned().collect(),
                triggers: node.triggers().into_iter().flat_map(names).unique().collect(),
                schedule: node.schedule(),
                running: self.activity.underway(&node.name).is_some(),
                behind: node.is_behind(&view, &progress),
                lag: self.activity.lags.of(&node.name, &progress, self.store.clock().now()),
            }
        };
        Ok(self.graph.nodes.iter().map(describe).collect())
    }

    /// The stored table that a user typed. A bare name is of the default collection, or else of
    /// the only collection that has it.
    pub async fn table(&self, text: &str) -> Result<Name> {
        Ok(self.locate(&self.view().await?, text)?.table().clone())
    }

    /// The version that a user typed, such as `orders`, `shop/orders@3` or `orders@HEAD~1`.
    pub async fn version(&self, text: &str) -> Result<Version> {
        self.resolve(&self.view().await?, text).await
    }

    /// Starts a read-only query on the store's tables, which it sees as of one moment.
    pub async fn query(&self, sql: &str) -> Result<Answer> {
        let (query, view) =
            (Query::parse(sql, &self.settings.vars.without_secrets())?, self.view().await?);
        query.bound.missing.clone().map_or(Ok(()), Err)?;
        let session = self.sql.session(&self.settings.default_collection, self.store.clock().now());
        for written in query.tables().collect_vec() {
            let version = self.resolve(&view, &written).await?;
            session.register(&written, Relation::of(view.rows(&version).await?))?;
        }
        let notices = Notices::default();
        query.bound.tell(&notices);
        let (schema, batches) = sql::execute(session.query(&query).await?, &notices).await?;
        Ok(Answer::new(schema, batches, notices, view))
    }

    fn locate<'a>(&self, view: &'a View, text: &str) -> Result<&'a Version> {
        let name = Name::parse(text, &self.settings.default_collection)?;
        let tables = || view.heads().map(Version::table);
        let elsewhere = || tables().filter(|table| table.bare() == text).exactly_one().ok();
        view.require(sql::ignoring_case(&name, tables()).or_else(elsewhere).unwrap_or(&name))
    }

    async fn resolve(&self, view: &View, text: &str) -> Result<Version> {
        let (table, reference) = Reference::split(text)?;
        let table = self.locate(view, table)?.table();
        let Reference::At(point) = reference else {
            return Err(Error::config(format!("`@{reference}` is only for a function's inputs"))
                .hint("name one version, or compare two with `diff`"));
        };
        view.resolve(table, point).await?.ok_or_else(|| {
            Error::config(format!("`@{point}` has never been produced"))
                .table(table)
                .hint("`versions` lists them")
        })
    }

    /// Fails if an engine that was opened later has run a function by another definition. Were this
    /// one to run it too, the two would take turns undoing each other.
    pub(crate) fn refuse_outdated(&self, node: &Node, progress: &Progress) -> Result<()> {
        let differs = progress.definition.as_ref().is_some_and(|it| *it != node.definition)
            && node.ran_by(progress) != Rules::Reported;
        // A time still to come is that of a wrong clock, which must not lock everyone out.
        let is_later = |time| self.opened < time && time <= self.store.clock().now();
        if differs && progress.defined_at.is_some_and(is_later) {
            return Err(Error::config("another process has run it by a newer definition")
                .function(&node.name)
                .hint(
                    "give this one the same project, or start it again to make its own the newer",
                ));
        }
        Ok(())
    }

    /// What is declared about a table.
    #[doc(hidden)]
    pub fn options(&self, table: &Name) -> TableOptions {
        self.graph.options(table)
    }

    /// The functions that use a secret which isn't set, each with the error that says so.
    #[doc(hidden)]
    pub fn lacking(&self) -> impl Iterator<Item = (Name, Error)> {
        self.graph
            .nodes
            .iter()
            .filter_map(|node| Some((node.name.clone(), node.secrets.missing.clone()?)))
    }

    /// An error of a function's, with its place and with no secret.
    pub(crate) fn explain(&self, node: &Node, error: Error) -> Error {
        self.settings.vars.redact_error(node.locate(error).function(&node.name))
    }

    /// A function's notices, with no secret.
    pub(crate) fn told(&self, notices: &Notices) -> Vec<String> {
        notices.all().iter().map(|notice| self.settings.vars.redact(notice)).collect()
    }

    pub(crate) fn emit(&self, event: &Event) {
        self.settings.listeners.iter().for_each(|listener| listener(event));
    }

    /// Commits a run, along with the versions that it holds in memory, and returns all of them.
    pub(crate) async fn commit(
        &self,
        commit: Commit,
        uncopied: Vec<Version>,
    ) -> Result<Vec<Version>> {
        let mut versions = self.store.commit(commit).await?;
        self.activity.publish(&uncopied);
        versions.extend(uncopied);
        Ok(versions)
    }
}

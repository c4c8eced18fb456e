//! One function, with its names resolved and its SQL parsed.

use std::{collections::BTreeMap, time::Duration};

use itertools::Itertools;
use tablecast_core::{
    Error, Log, Name, Result,
    internal::{Progress, Reference, View},
    store::{Run, TableOptions, Version},
};

use super::{Input, NodeId, Rules, Tables, revision::Earlier};
use crate::{
    Role,
    cluster::Cluster,
    function::{Delivering, Function, Logic, RustBody, Timer, Wants, Work},
    sql::{self, Bound, Query, Vars},
};

/// A body that is ready to run.
pub(crate) enum Program {
    /// A query for each output.
    Sql(Vec<Query>),
    Rust(RustBody),
}

impl Program {
    /// How many versions of its input at this place it takes.
    pub fn wants(&self, input: usize) -> Wants {
        match self {
            Self::Sql(_) => Wants::One,
            Self::Rust(body) => body.wants.get(input).copied().unwrap_or(Wants::Optional),
        }
    }
}

/// The secrets that a function's SQL takes. They are part of its definition but not of its edition,
/// so that an edit can be told without them.
#[derive(Default)]
pub(crate) struct Secrets {
    pub hashes: BTreeMap<String, String>,
    /// Why it can't run, if one isn't set. Its definition is then unknown.
    pub missing: Option<Error>,
}

pub(crate) struct Node {
    pub name: Name,
    /// The name that the user knows. It differs for the body of a subscriber.
    pub declared_as: Name,
    pub role: Role,
    pub work: Work,
    pub program: Option<Program>,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Name>,
    /// The tables of the rows that its outputs' checks turn away.
    pub quarantines: Vec<Name>,
    /// The tables that its outputs' checks reference.
    pub consults: Vec<Tables>,
    /// Those of them that trigger it as its inputs do, so that a check's query is never outdated.
    pub rechecks_on: Vec<Tables>,
    /// The tables that trigger it, or `None` for its inputs.
    pub trigger_by: Option<Vec<Tables>>,
    pub timer: Option<Timer>,
    /// How often its source is looked at.
    pub watch: Option<Duration>,
    /// For a generator or a ring, what it declares about its table.
    pub table: TableOptions,
    pub copy_data: bool,
    /// Where its outputs are computed, if not here.
    pub cluster: Option<Cluster>,
    /// Whether its SQL must be incremental, or must not.
    pub incremental: Option<bool>,
    /// Whether its table takes its key from its query.
    pub is_model: bool,
    /// Whether a table that fails leaves the others to go on.
    pub keeps_going: bool,
    /// All that decides its result, and then the hash of that.
    pub definition: String,
    /// What is written of its source or destination.
    pub endpoint: String,
    /// A hash of all that can be edited about it.
    pub edition: String,
    pub secrets: Secrets,
    /// Whether its body may do more than select columns, as any in Rust may.
    pub computes: bool,
    /// What it was before SQL's rules were revised, if they have a say in its result.
    pub earlier: Option<Earlier>,
}

impl Node {
    /// Resolves a function. A subscriber with a body becomes a transformer into private tables
    /// and a plain subscriber of them. What is wrong goes to `faults`, and the rest is kept, so
    /// that one fault doesn't show up as many.
    pub fn resolve(
        collection: &str,
        function: Function,
        vars: &Vars,
        faults: &mut Vec<Error>,
    ) -> Vec<Self> {
        let body_name = match &function.logic {
            Some(Logic::Rust(body)) => body.name,
            _ => None,
        };
        let name = function.name.as_deref().or(body_name).ok_or_else(|| {
            Error::config(format!("a {} in `{collection}` has no name", function.role))
                .hint("give it one with `.name(…)`")
        });
        match name.and_then(|name| Name::new(collection, name)) {
            Ok(name) => {
                let mut own = Vec::new();
                let nodes = Self::named(name.clone(), function, vars, &mut own);
                faults.extend(own.into_iter().map(|fault| fault.function(&name)));
                nodes
            }
            Err(fault) => {
                faults.push(fault);
                Vec::new()
            }
        }
    }

    fn named(name: Name, function: Function, vars: &Vars, faults: &mut Vec<Error>) -> Vec<Self> {
        let Function {
            role, work, mut inputs, mut outputs, logic, mut trigger_by, schedule, ..
        } = function;
        let within = name.collection();
        let mut definition = format!("{:?}", function.revision);
        if matches!(role, Role::Generator | Role::Ring) {
            outputs = vec![name.bare().to_owned()];
        }
        let mut computes = logic.is_some();
        let program = logic.map(|logic| match logic {
            Logic::Rust(body) => Program::Rust(body),
            Logic::Sql(queries) => {
                definition += &format!("{queries:?}");
                let parse = |(output, sql): &(String, String)| {
                    let table = if output.is_empty() { name.bare() } else { output };
                    Query::parse_from(sql, function.sql_files.get(table), vars)
                        .map_err(|it| if output.is_empty() { it } else { it.table(output) })
                };
                let parsed = sift(queries.iter().map(parse), faults);
                // One that can't be parsed may be too deep to look into.
                computes = parsed.len() < queries.len()
                    || !queries.iter().all(|(_, query)| sql::only_selects(query));
                if role != Role::Generator {
                    outputs = queries.into_iter().map(|(output, _)| output).collect();
                }
                if !matches!(work, Work::Publish(_)) {
                    inputs.extend(parsed.iter().flat_map(Query::tables));
                    inputs = inputs.drain(..).unique().collect();
                }
                Program::Sql(parsed)
            }
        });
        if role == Role::Generator {
            let triggers = trigger_by.get_or_insert_default();
            if inputs.is_empty() && matches!(program, Some(Program::Rust(_))) {
                inputs = triggers.iter().filter(|it| !it.ends_with('*')).cloned().collect();
            }
        }
        let private = matches!(&work, Work::Deliver(delivering) if delivering.include_private);
        let mut inputs =
            sift(inputs.iter().map(|input| Input::parse(input, within, private)), faults);
        if let Work::Deliver(Delivering { exclude, .. }) = &work
            && !exclude.is_empty()
        {
            inputs.iter_mut().for_each(|input| input.tables.exclude(exclude));
            definition += &format!(" except {exclude:?}");
        }
        let trigger_by = trigger_by.map(|triggers| {
            let tables = triggers.iter().flat_map(|trigger| match trigger.as_str() {
                "*" => inputs.iter().map(|input| Ok(input.tables.clone())).collect(),
                _ => vec![Tables::parse(trigger, within, false)],
            });
            sift(tables, faults)
        });
        let mut node = Self {
            name: name.clone(),
            declared_as: name.clone(),
            role,
            work,
            program,
            inputs,
            outputs: Vec::new(),
            quarantines: Vec::new(),
            consults: Vec::new(),
            rechecks_on: Vec::new(),
            trigger_by,
            timer: sift([schedule.timer()], faults).pop().flatten(),
            watch: schedule.watch,
            table: function.table,
            copy_data: function.copy_data,
            cluster: sift(function.engine.as_deref().map(Cluster::parse), faults).pop(),
            incremental: function.incremental,
            is_model: function.is_model,
            keeps_going: function.keeps_going,
            definition,
            endpoint: function.endpoint,
            edition: String::new(),
            secrets: Secrets::default(),
            computes,
            earlier: None,
        };
        if let Some(Program::Sql(queries)) = &node.program {
            for query in queries {
                depend_on(&query.bound, &mut node.definition, &mut node.secrets);
            }
        }
        if node.is_model {
            node.definition += " as a model";
        }
        if matches!(node.work, Work::Deliver(_)) && node.program.is_some() {
            return node.split(outputs, faults);
        }
        node.outputs = sift(outputs.iter().map(|output| Name::parse(output, within)), faults);
        vec![node]
    }

    fn split(mut self, mut targets: Vec<String>, faults: &mut Vec<Error>) -> Vec<Self> {
        if targets.is_empty() {
            targets = self
                .inputs
                .iter()
                .filter_map(|it| Some(it.tables.one()?.bare().to_owned()))
                .collect();
        }
        let private = |suffix: &str| {
            Name::new(self.name.collection(), &format!("_{}{suffix}", self.name.bare()))
        };
        let tables = sift(targets.iter().map(|target| private(&format!("_{target}"))), faults);
        let Some(body_name) = sift([private("")], faults).pop() else { return Vec::new() };
        if let Work::Deliver(delivering) = &mut self.work {
            for (table, target) in tables.iter().zip(targets) {
                let target = delivering.renames.remove(&target).unwrap_or(target);
                delivering.renames.insert(table.to_string(), target);
            }
        }
        let read = |table: &Name| Input {
            tables: Tables::One(table.clone()),
            reference: Reference::HEAD,
            written: table.to_string(),
        };
        let subscriber = Self {
            name: self.name.clone(),
            declared_as: self.name.clone(),
            role: Role::Subscriber,
            work: self.work,
            program: None,
            inputs: tables.iter().map(read).collect(),
            outputs: Vec::new(),
            quarantines: Vec::new(),
            consults: Vec::new(),
            rechecks_on: Vec::new(),
            trigger_by: None,
            timer: None,
            watch: None,
            table: TableOptions::new(),
            copy_data: true,
            cluster: None,
            incremental: None,
            is_model: false,
            keeps_going: self.keeps_going,
            definition: String::new(),
            endpoint: std::mem::take(&mut self.endpoint),
            edition: String::new(),
            secrets: Secrets::default(),
            computes: false,
            earlier: None,
        };
        let (role, work) = (Role::Transformer, Work::Transform);
        vec![Self { name: body_name, role, work, outputs: tables, ..self }, subscriber]
    }

    /// The tables that it is known to produce.
    pub fn tables(&self) -> impl Iterator<Item = &Name> {
        self.outputs.iter().chain(&self.quarantines)
    }

    /// Whether a table is among its inputs.
    pub fn reads(&self, table: &Name) -> bool {
        self.inputs.iter().any(|input| input.tables.contains(table))
    }

    pub fn reads_own_output(&self) -> bool {
        self.outputs.iter().any(|output| self.reads(output))
    }

    /// The query of one of its outputs, if its body is SQL.
    pub fn query_of(&self, output: &Name) -> Option<&Query> {
        let Some(Program::Sql(queries)) = &self.program else { return None };
        queries.get(self.outputs.iter().position(|it| it == output)?)
    }

    /// Places an error in the file of the query that it is about, if that has one.
    pub fn locate(&self, error: Error) -> Error {
        let table = error.place().table.as_deref();
        let output = self.outputs.iter().find(|it| table == Some(&it.to_string()));
        match output.and_then(|output| self.query_of(output)) {
            Some(query) => query.locate(error),
            None => error,
        }
    }

    /// The query that names one of its inputs.
    pub fn query_reading(&self, tables: &Tables) -> Option<&Query> {
        let Some(Program::Sql(queries)) = &self.program else { return None };
        let input = self.inputs.iter().find(|input| input.tables == *tables)?;
        queries.iter().find(|query| query.tables().contains(&input.written))
    }

    /// The newest version of each table that it has produced.
    pub fn heads<'a>(&'a self, view: &'a View) -> impl Iterator<Item = &'a Version> {
        let found = self.is_wildcard().then(|| view.heads()).into_iter().flatten();
        let named = self.outputs.iter().filter_map(|output| view.head(output));
        named.chain(found.filter(|head| *head.producer() == self.name))
    }

    /// Whether each of its outputs exists, and is in the store or in memory as it should be.
    pub fn has_outputs(&self, view: &View) -> bool {
        let is_there = |it| view.head(it).is_some_and(|head| head.is_stored() == self.copy_data);
        self.outputs.iter().all(is_there)
    }

    /// What starts it from outside, in words.
    pub fn schedule(&self) -> Option<String> {
        let watch = self.watch.map(|period| match self.log() {
            Some(_) => "follows its log".to_owned(),
            None => format!("watch every {}", humantime::format_duration(period)),
        });
        let all = self.timer.iter().map(Timer::to_string).chain(watch);
        all.reduce(|timer, watch| format!("{timer}, {watch}"))
    }

    /// The log of its source, if it is a publisher that reads one.
    pub fn log(&self) -> Option<&dyn Log> {
        match &self.work {
            Work::Publish(publishing) => publishing.source.log(),
            _ => None,
        }
    }

    /// Whether `serve` runs it as soon as its source's log has something new.
    pub fn follows_log(&self) -> bool {
        self.watch.is_some() && self.log().is_some()
    }

    /// Whether `serve` runs it for every change, and not at times or triggers that were chosen: as a
    /// publisher that follows a log, or a subscriber.
    pub fn runs_on_each_change(&self) -> bool {
        match self.role {
            Role::Subscriber => self.trigger_by.is_none(),
            _ => self.follows_log(),
        }
    }

    /// Whether it reads a log that has deletes.
    pub fn takes_deletes(&self) -> bool {
        self.log().is_some_and(|log| log.extent().has_deletes())
    }

    /// Whether it is a publisher whose tables take their names from its source.
    pub fn is_wildcard(&self) -> bool {
        matches!(self.work, Work::Publish(_)) && self.outputs.is_empty() && self.program.is_none()
    }

    /// The tables whose new versions run it. Its own outputs never do by default.
    pub fn triggers(&self) -> Vec<&Tables> {
        match &self.trigger_by {
            Some(triggers) => triggers.iter().collect(),
            None => (self.inputs.iter().map(|input| &input.tables))
                .chain(&self.rechecks_on)
                .filter(|tables| tables.one().is_none_or(|table| !self.outputs.contains(table)))
                .unique()
                .collect(),
        }
    }

    /// Whether it takes the rows of each version of an input, and not just the newest.
    pub fn reads_every_version(&self, input: &Input) -> bool {
        input.reference == Reference::New
            || matches!(&self.work, Work::Deliver(it) if it.piles_up())
    }

    /// Whether a table that triggers it is newer than its position, or it has itself changed.
    /// A revision of SQL's rules is no change of its own.
    pub fn is_behind(&self, view: &View, progress: &Progress) -> bool {
        let changed = self.is_redefined(progress);
        if self.starts_itself() && (changed || !self.has_outputs(view)) {
            return true;
        }
        let mut heads = self.trigger_heads(view).into_iter();
        heads.any(|head| changed || progress.positions.get(head.table()) != Some(&head.position()))
    }

    /// Whether it needs no trigger to make its table: a generator, or a model that reads none.
    pub fn starts_itself(&self) -> bool {
        self.role == Role::Generator
            || self.is_model && self.inputs.is_empty() && self.trigger_by.is_none()
    }

    /// Whether anything about it has been edited since it last ran.
    pub fn is_edited(&self, progress: &Progress) -> bool {
        let is_reissued = progress.edition.as_ref().is_some_and(|it| *it != self.edition);
        progress.definition.is_some() && (self.is_redefined(progress) || is_reissued)
    }

    /// Whether it is as it was in a run that failed, as far as that can be told.
    pub fn is_as_in(&self, run: &Run) -> bool {
        let is_same = |was: &Option<String>, now| was.as_ref().is_none_or(|was| was == now);
        is_same(&run.edition, &self.edition)
            && (self.secrets.missing.is_some() || is_same(&run.definition, &self.definition))
    }

    /// The newest versions of the tables that trigger it.
    pub fn trigger_heads<'a>(&self, view: &'a View) -> Vec<&'a Version> {
        self.triggers().into_iter().flat_map(|tables| tables.heads(view)).collect()
    }

    fn is_redefined(&self, progress: &Progress) -> bool {
        let differs = |last: &String| *last != self.definition && self.secrets.missing.is_none();
        progress.definition.as_ref().is_none_or(differs) && self.ran_by(progress) == Rules::Present
    }
}

/// Makes the values that some SQL takes a part of a function's definition.
pub(super) fn depend_on(bound: &Bound, definition: &mut String, secrets: &mut Secrets) {
    if !bound.values.is_empty() {
        *definition += &format!("{:?}", bound.values);
    }
    secrets.hashes.extend(bound.secrets.clone());
    secrets.missing = secrets.missing.take().or(bound.missing.clone());
}

pub(super) fn producer(nodes: &[Node], table: &Name) -> Option<NodeId> {
    let owns_the_rest =
        |node: &Node| node.is_wildcard() && node.name.collection() == table.collection();
    (nodes.iter().position(|node| node.tables().contains(table)))
        .or_else(|| nodes.iter().position(owns_the_rest))
}

/// The successes, with the failures moved to `faults`.
pub(super) fn sift<T>(
    results: impl IntoIterator<Item = Result<T>>,
    faults: &mut Vec<Error>,
) -> Vec<T> {
    results
        .into_iter()
        .filter_map(|result| result.map_err(|fault| faults.push(fault)).ok())
        .collect()
}

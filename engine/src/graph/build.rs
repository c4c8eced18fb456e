//! Builds the graph from what was declared, finding all its faults before anything runs.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;
use tablecast_core::{
    Error, Name, Result,
    internal::View,
    store::{Kind, TableOptions},
};
use xxhash_rust::xxh3::xxh3_128;

use super::{
    Graph, Input, Node, NodeId, Program, Tables, faults,
    node::{depend_on, producer, sift},
    order,
    revision::{self, Earlier},
};
use crate::{
    Check, Collection, Role,
    check::{QueryCheck, Rule, quarantine_of},
    function::{Timer, Work, settle_names},
    sql::{REVISION, Vars, parse_condition},
};

pub(super) fn build(collections: Vec<Collection>, vars: &Vars, view: &View) -> Result<Graph> {
    let mut found = Vec::new();
    let Declared { mut nodes, options, default_options, checks } =
        gather(collections, vars, &mut found);
    for (table, checks) in &checks {
        if let Some(id) = producer(&nodes, table) {
            found.extend(
                attach(&mut nodes[id], table, checks, vars).err().map(|it| it.table(table)),
            );
        }
    }

    let produced = nodes.iter().flat_map(Node::tables);
    let known: BTreeSet<Name> =
        produced.chain(view.heads().map(|head| head.table())).cloned().collect();
    let mut query_checks = BTreeMap::new();
    for (table, checks) in &checks {
        let parsed = checks.iter().filter_map(|it| QueryCheck::parse(it, table, vars, &known));
        let parsed = sift(parsed.map(|it| it.map_err(|fault| fault.table(table))), &mut found);
        if let Some(id) = producer(&nodes, table) {
            let kind =
                |table: &Name| options.get(table).or(default_options.get(table.collection()));
            let is_replaced =
                |it| kind(it).and_then(|it| it.kind).is_none_or(|it| it == Kind::Snapshot);
            let replaces_all = nodes[id].outputs.iter().all(is_replaced);
            attach_queries(&mut nodes[id], &parsed, replaces_all);
        }
        query_checks.insert(table.clone(), parsed);
    }
    nodes.iter_mut().for_each(|node| match_case(node, &known));
    found.extend(faults::clashes(&nodes));
    for node in &nodes {
        let own = faults::signature(node).into_iter().chain(faults::reads(node, &nodes, &known));
        found.extend(own.map(|fault| fault.function(&node.declared_as)));
    }
    let declared = options.keys().chain(checks.keys()).unique();
    for table in declared.filter(|table| producer(&nodes, table).is_none()) {
        found.push(faults::unknown(table, &known).context("options are declared for it"));
    }

    let order::Ordered { nodes, waits_for, triggered_by, group } = order::sort(nodes, &mut found);
    let mut graph = Graph {
        nodes,
        waits_for,
        triggered_by,
        group,
        options,
        checks,
        query_checks,
        default_options,
    };
    for id in 0..graph.nodes.len() {
        let node = &graph.nodes[id];
        let own = faults::ticking(&graph, node).into_iter().chain(faults::uncopied(&graph, node));
        let own = own.chain(faults::deletes(&graph, node)).chain(faults::query_checks(&graph, id));
        found.extend(own.map(|fault| fault.function(&node.declared_as)));
        define(&mut graph, id)?;
        // No cluster can read a fork's files.
        graph.nodes[id].cluster.take_if(|_| view.store().is_fork());
    }
    if found.is_empty() { Ok(graph) } else { Err(as_one(found)) }
}

/// What all the collections declare, by full names.
#[derive(Default)]
struct Declared {
    nodes: Vec<Node>,
    options: BTreeMap<Name, TableOptions>,
    default_options: BTreeMap<String, TableOptions>,
    checks: BTreeMap<Name, Vec<Check>>,
}

fn gather(mut collections: Vec<Collection>, vars: &Vars, found: &mut Vec<Error>) -> Declared {
    settle_names(&mut collections);
    let Declared { mut nodes, mut options, mut default_options, mut checks } = Declared::default();
    for collection in collections {
        let within = collection.name;
        for function in collection.functions {
            nodes.extend(Node::resolve(&within, function, vars, found));
        }
        for (table, declared) in collection.tables {
            if table == "*" {
                default_options.insert(within.clone(), declared);
            } else if let Some(table) = sift([Name::parse(&table, &within)], found).pop()
                && options.insert(table.clone(), declared).is_some()
            {
                found.push(Error::config("its options are declared twice").table(table));
            }
        }
        for (table, check) in collection.checks {
            if let Some(table) = sift([Name::parse(&table, &within)], found).pop() {
                checks.entry(table).or_default().push(check);
            }
        }
    }
    for node in nodes.iter().filter(|node| matches!(node.role, Role::Generator | Role::Ring)) {
        let declared = options.remove(&node.name).unwrap_or_default();
        options.insert(node.name.clone(), declared.or(node.table.clone()));
    }
    let named = options.iter().map(|(table, it)| (table.to_string(), it));
    for (table, declared) in named.chain(default_options.values().map(|it| ("*".into(), it))) {
        found.extend(declared.check().err().map(|fault| fault.table(table)));
    }
    Declared { nodes, options, default_options, checks }
}

fn as_one(mut found: Vec<Error>) -> Error {
    match found.len() {
        1 => found.remove(0),
        count => Error::config(format!("the graph has {count} faults:{}", faults::listed(&found)))
            .hint("nothing runs until all of them are mended"),
    }
}

/// Tells a table's producer what the table's checks make it read and write.
fn attach(producer: &mut Node, table: &Name, checks: &[Check], vars: &Vars) -> Result<()> {
    for check in checks {
        check.validate()?;
        producer.consults.extend(check.parent(table).transpose()?.map(Tables::One));
        // A condition's faults are its run's to report.
        if let Rule::Condition(sql) = &check.rule
            && let Ok((_, bound)) = parse_condition(sql, vars)
        {
            depend_on(&bound, &mut producer.definition, &mut producer.secrets);
        }
    }
    if checks.iter().any(Check::quarantines) {
        producer.quarantines.push(quarantine_of(table)?);
    }
    Ok(())
}

/// The same for queries. Their tables trigger the producer if one more run of it can do no harm.
fn attach_queries(producer: &mut Node, checks: &[QueryCheck], replaces_its_tables: bool) {
    let is_repeatable = replaces_its_tables
        && producer.role == Role::Transformer
        && !producer.reads_own_output()
        && !producer.inputs.iter().any(Input::is_incremental);
    for QueryCheck { query, tables, .. } in checks {
        depend_on(&query.bound, &mut producer.definition, &mut producer.secrets);
        let tables = tables.iter().map(|(_, table)| Tables::One(table.clone()));
        producer.rechecks_on.extend(tables.clone().filter(|_| is_repeatable));
        producer.consults.extend(tables);
    }
}

/// Turns what decides a function's result into the hashes by which a change of it is told.
fn define(graph: &mut Graph, id: NodeId) -> Result<()> {
    let mut definition = hash(graph, &graph.nodes[id])?;
    if revision::is_touched(graph, &graph.nodes[id]) {
        let revised = format!("{definition}-{REVISION}");
        let definition = std::mem::replace(&mut definition, revised);
        let is_repeatable = revision::is_repeatable(graph, id);
        graph.nodes[id].earlier = Some(Earlier { definition, is_repeatable });
    }
    graph.nodes[id].definition = definition;
    graph.nodes[id].edition = edition(graph, &graph.nodes[id])?;
    let Node { definition, secrets, .. } = &mut graph.nodes[id];
    if !secrets.hashes.is_empty() {
        *definition += &format!("-{}", digest(&secrets.hashes)?);
    }
    Ok(())
}

/// A hash of all that can be edited about a function.
fn edition(graph: &Graph, node: &Node) -> Result<String> {
    let found_tables = node.is_wildcard().then(|| graph.declared_of(node)).transpose()?;
    digest(&(&node.definition, &node.endpoint, found_tables))
}

/// A stable hash of all that decides a function's result, apart from SQL's rules.
fn hash(graph: &Graph, node: &Node) -> Result<String> {
    let inputs = node.inputs.iter().map(Input::to_string).collect_vec();
    let outputs: Vec<(&Name, TableOptions, &[Check])> =
        node.outputs.iter().map(|it| (it, graph.options(it), graph.checks(it))).collect();
    let (delivery, ticks) = match &node.work {
        Work::Deliver(it) => (Some((it.mode, it.each_version, &it.renames)), None),
        Work::Tick => (None, node.timer.as_ref().map(Timer::to_string)),
        _ => (None, None),
    };
    digest(&(&node.definition, inputs, outputs, delivery, ticks))
}

fn digest(value: &impl Serialize) -> Result<String> {
    Ok(format!("{:032x}", xxh3_128(&serde_json::to_vec(value)?)))
}

/// SQL's names ignore case, so a table that isn't known as written may be known in another case.
fn match_case(node: &mut Node, known: &BTreeSet<Name>) {
    if matches!(node.program, Some(Program::Sql(_))) {
        for input in &mut node.inputs {
            if let Tables::One(table) = &mut input.tables
                && let Some(actual) = crate::sql::ignoring_case(table, known)
            {
                *table = actual.clone();
            }
        }
    }
}

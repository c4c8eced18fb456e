//! The rules that a graph must keep, each as a function that lists what breaks it.

use std::collections::BTreeSet;

use itertools::Itertools;
use tablecast_core::{
    Error, Name,
    internal::{Point, Reference, nearest},
    store::Kind,
};

use super::{Graph, Node, NodeId, Program, Tables, node::producer};
use crate::{
    Role,
    check::QueryCheck,
    function::{Wants, Work},
};

pub(super) fn clashes(nodes: &[Node]) -> Vec<Error> {
    let mut faults = Vec::new();
    for name in nodes.iter().map(|node| &node.name).duplicates() {
        faults.push(Error::config(format!("two functions are named `{name}`")).hint("rename one"));
    }
    let names = |chosen: &dyn Fn(&Node) -> bool| {
        nodes.iter().filter(|node| chosen(node)).map(|node| &node.declared_as).join("` and `")
    };
    for table in nodes.iter().flat_map(Node::tables).duplicates() {
        let producers = names(&|node| node.tables().contains(table));
        let fault = Error::config(format!("it is produced twice, by `{producers}`"));
        faults.push(
            fault
                .table(table)
                .hint("give each table one producer, and union them in a transformer"),
        );
    }
    let wildcards = nodes.iter().filter(|node| node.is_wildcard());
    for collection in wildcards.map(|node| node.name.collection()).duplicates() {
        let publishers = names(&|node| node.is_wildcard() && node.name.collection() == collection);
        let fault = Error::config(format!(
            "`{publishers}` both take their tables' names from their source"
        ));
        faults
            .push(fault.hint("list the `tables` of one, or move it to a `collection` of its own"));
    }
    faults
}

/// Whether a function's inputs and outputs suit its body and its role.
pub(super) fn signature(node: &Node) -> Vec<Error> {
    let mut faults = Vec::new();
    let mut fault = |message: String, hint: &str| faults.push(Error::config(message).hint(hint));
    for output in node.outputs.iter().filter(|output| output.collection() != node.name.collection())
    {
        fault(
            format!("it can't produce `{output}` in another collection"),
            "move the function there",
        );
    }
    match &node.work {
        Work::Publish(_) if node.keeps_going && node.program.is_some() => fault(
            "its tables pass through its body together, so it can't `keep_going`".into(),
            "publish them as they are, and move the body to a transformer",
        ),
        Work::Deliver(it)
            if !it.exclude.is_empty() && node.inputs.iter().all(|it| it.tables.one().is_some()) =>
        {
            fault(
                "`exclude` leaves tables out of a wildcard, and it has none".into(),
                "remove them from `tables` instead",
            );
        }
        _ => {}
    }
    match (&node.program, &node.work) {
        (Some(Program::Rust(body)), work) => {
            let (inputs, outputs) = (node.inputs.len(), node.outputs.len());
            let takes_none = node.role == Role::Generator && body.wants.is_empty();
            if body.wants.len() != inputs && !takes_none && !matches!(work, Work::Publish(_)) {
                let message = format!(
                    "its body takes {} table(s), and it has {inputs} input(s)",
                    body.wants.len()
                );
                fault(message, "give it one input for each argument");
            }
            if body.outputs != outputs {
                let message =
                    format!("its body returns {} table(s), and it names {outputs}", body.outputs);
                fault(message, "name one output for each table that is returned");
            }
        }
        (Some(Program::Sql(_)), _) if node.outputs.is_empty() => {
            fault("it has no query".into(), "add one, as `sql.NAME = \"select …\"`");
        }
        (None, Work::Deliver(delivering)) => {
            if node.inputs.is_empty() {
                fault("it has no tables".into(), "list them in `tables`");
            }
            let abilities = delivering.destination.abilities();
            if !abilities.modes().contains(&delivering.mode) {
                let hint = format!("its modes are {}", abilities.modes().iter().join(", "));
                fault(format!("its destination has no mode `{}`", delivering.mode), &hint);
            }
        }
        _ => {}
    }
    let is_ring = node.role == Role::Ring;
    for (place, input) in node.inputs.iter().enumerate() {
        let wants = node.program.as_ref().map(|program| program.wants(place));
        match (wants, input.reference) {
            (Some(_), _) if input.tables.one().is_none() => {
                fault(format!("a body can't read the wildcard `{input}`"), "name each table");
            }
            (Some(Wants::Changes), reference) if reference != Reference::Changes => {
                fault(
                    format!("its body takes `Changes` of `{input}`"),
                    &format!("write that input as `{}@CHANGES`", input.tables),
                );
            }
            (Some(Wants::One | Wants::Optional), Reference::Range(..)) => {
                fault(
                    format!("`{input}` is a range"),
                    "take it in a Rust body, as a `Vec<DataFrame>`",
                );
            }
            (None, _)
                if is_ring && input.tables.one().is_none_or(|it| node.outputs.contains(it)) =>
            {
                fault(format!("`{}` can't be its parent", input.tables), "name one other table");
            }
            (None, reference) if !is_ring && !matches!(reference, Reference::At(_)) => {
                fault(
                    format!("a subscriber can't deliver `{input}`"),
                    "its `mode` says which rows are sent",
                );
            }
            _ => {}
        }
    }
    faults
}

/// Whether a publisher's body and tables can take the deletes in its source's log.
pub(super) fn deletes(graph: &Graph, node: &Node) -> Vec<Error> {
    if !node.takes_deletes() {
        return Vec::new();
    }
    let body = matches!(node.program, Some(Program::Rust(_))).then(|| {
        Error::config("its source's log has deletes, which can't pass through a Rust body")
            .hint("publish the tables as they are, and move the body to a transformer")
    });
    let is_own = |table: &&Name| graph.produces(node, table);
    let tables = graph.declared_tables().chain(&node.outputs).filter(is_own).unique();
    let usual =
        node.is_wildcard().then(|| ("*".into(), graph.default_options(node.name.collection())));
    let declared = tables.map(|table| (table.to_string(), graph.options(table))).chain(usual);
    let kinds = declared.filter_map(|(table, options)| {
        let (fault, hint) = match options.kind {
            Some(kind @ (Kind::Append | Kind::Ring | Kind::Blink)) => (
                format!("its source's log has updates and deletes, which `{kind}` can't take"),
                "remove its `kind`; a subscriber in the mode `history` keeps each change",
            ),
            _ if options.latest_by.is_some() => (
                "its source's log already says which row is the latest".into(),
                "remove its `latest_by`",
            ),
            _ => return None,
        };
        Some(Error::config(fault).table(table).hint(hint))
    });
    body.into_iter().chain(kinds).collect()
}

/// Whether all that a function reads or is triggered by exists, and may be seen from it.
pub(super) fn reads(node: &Node, nodes: &[Node], known: &BTreeSet<Name>) -> Vec<Error> {
    let all = node
        .inputs
        .iter()
        .map(|input| &input.tables)
        .chain(node.triggers())
        .chain(&node.consults)
        .unique();
    let fault = |tables: &Tables| match tables {
        Tables::One(table)
            if table.is_private() && table.collection() != node.name.collection() =>
        {
            Some(
                Error::config(format!("`{table}` is private to its collection"))
                    .hint("rename it without the leading `_`"),
            )
        }
        Tables::One(table) => (!known.contains(table) && producer(nodes, table).is_none())
            .then(|| unknown(table, known)),
        Tables::All { collection, .. } => {
            let publishes =
                |node: &Node| node.is_wildcard() && node.name.collection() == collection;
            (!known.iter().any(|table| tables.contains(table)) && !nodes.iter().any(publishes))
                .then(|| {
                    Error::config(format!("`{tables}` matches no table"))
                        .hint("check the collection's name")
                })
        }
    };
    let located = |tables| {
        Some(node.query_reading(tables).into_iter().fold(fault(tables)?, |it, by| by.locate(it)))
    };
    all.filter_map(located).collect()
}

/// Whether the tables that a check's query reads are there before the table that it judges.
pub(super) fn query_checks(graph: &Graph, id: NodeId) -> Vec<Error> {
    let is_own = |table: &&Name| producer(&graph.nodes, table) == Some(id);
    let checks = graph
        .checked_tables()
        .filter(is_own)
        .flat_map(|table| graph.query_checks(table).iter().map(move |check| (table, check)));
    let fault = |(table, check): (&Name, &QueryCheck)| {
        let is_later = |other| other != id && !graph.waits_for[id].contains(&other);
        let mut read = check.tables.iter().map(|(_, table)| table);
        let later = read.find(|it| producer(&graph.nodes, it).is_some_and(is_later))?;
        let fault = format!("the check {} reads `{later}`, which is made after it", check.check);
        Some(
            Error::config(fault).table(table).hint("put the check on the last table that it reads"),
        )
    };
    checks.filter_map(fault).collect()
}

/// Whether what is to make a generator or a ring tick can do so.
pub(super) fn ticking(graph: &Graph, node: &Node) -> Vec<Error> {
    let mut faults = Vec::new();
    let mut fault = |message: String, hint: &str| faults.push(Error::config(message).hint(hint));
    let triggers = node.triggers();
    let is_static =
        |table: &&Name| producer(&graph.nodes, table).is_some_and(|id| is_static(graph, id));
    let never_ticks = triggers.iter().filter_map(|tables| tables.one()).find(is_static);
    let options = graph.options(&node.name);
    if node.role == Role::Generator {
        match (&node.timer, triggers.as_slice()) {
            (Some(_), [_, ..]) => {
                fault("it has both `trigger_by` and a schedule".into(), "remove one");
            }
            (None, []) if options.kind == Some(Kind::Blink) => {
                fault(
                    "a blink generator needs a trigger".into(),
                    "give it `every` or `trigger_by`",
                );
            }
            _ => {}
        }
        if let Some(table) = never_ticks {
            fault(
                format!("its trigger `{table}` is static, and never ticks"),
                "remove it from `trigger_by`, or give that table a trigger",
            );
        }
    }
    if let Work::Ring { initialize } = node.work {
        if options.kind != Some(Kind::Ring) {
            fault("its table is declared as another kind".into(), "remove the table's `kind`");
        }
        if let Some(parent) = never_ticks.filter(|_| !initialize) {
            fault(
                format!("it starts empty and its parent `{parent}` is static, so it stays empty"),
                "set `initialize = true`",
            );
        }
    }
    faults
}

/// Whether a function runs once ever: a generator with no trigger, and what only those trigger.
fn is_static(graph: &Graph, id: NodeId) -> bool {
    let mut open = BTreeSet::from([id]);
    while let Some(id) = open.pop_last() {
        let (node, above) = (&graph.nodes[id], &graph.triggered_by[id]);
        let is_triggered = !above.is_empty();
        match node.role {
            _ if node.timer.is_some() => return false,
            Role::Generator if node.triggers().is_empty() => {}
            Role::Transformer | Role::Ring if is_triggered => open.extend(above),
            _ => return false,
        }
    }
    true
}

/// A table with `copy_data = false` is one run's batches, so it has no older rows or versions.
pub(super) fn uncopied(graph: &Graph, node: &Node) -> Vec<Error> {
    let mut faults = Vec::new();
    let options = graph.options(&node.name);
    let is_replaced = matches!(options.kind, None | Some(Kind::Snapshot | Kind::Blink))
        && options.key.is_none_or(|key| key.is_empty())
        && options.latest_by.is_none();
    if !node.copy_data && !is_replaced {
        faults.push("with `copy_data = false` it is a `snapshot` with no key, or `blink`".into());
    }
    for input in &node.inputs {
        let producer = input.tables.one().and_then(|table| graph.producer(table));
        let is_newest = matches!(input.reference, Reference::New | Reference::At(Point::Head(0)));
        if !is_newest && producer.is_some_and(|it| !it.copy_data) {
            faults.push(format!("it reads `{input}`, and `copy_data = false` keeps no history"));
        }
    }
    faults.into_iter().map(|it: String| Error::config(it).hint("set `copy_data = true`")).collect()
}

pub(super) fn unknown(table: &Name, known: &BTreeSet<Name>) -> Error {
    let near = nearest(table.bare(), known.iter().map(Name::bare));
    let hint = match near.and_then(|bare| known.iter().find(|other| other.bare() == bare)) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "add a publisher or a transformer that does".into(),
    };
    Error::config(format!("no function produces the table `{table}`")).hint(hint)
}

/// Several errors with their hints, each on a line of its own, to end a message with.
pub(crate) fn listed(errors: &[Error]) -> String {
    let line = |error: &Error| match error.advice() {
        Some(hint) => format!("\n  - {error} (hint: {hint})"),
        None => format!("\n  - {error}"),
    };
    errors.iter().map(line).collect()
}

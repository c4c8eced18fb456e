//! Every function that both have by name, every operator and every cast, called with each of
//! Postgres's signatures whose types the tables have.

mod samples;

use std::{collections::HashSet, sync::Arc};

use itertools::Itertools;
use tablecast_core::{
    Result,
    arrow::array::{RecordBatch, StringArray},
};
use tablecast_engine::{Context, Generator};

use self::samples::{Arguments, cast_target, instances};
use super::{
    judge::{Judge, with_judge},
    tally::Tally,
};
use crate::fixture::{main_collection, open, run, select};

/// Where a call's first column comes from, `a`, and its others, `b`.
#[derive(Clone, Copy)]
struct Source {
    from: &'static str,
    row_number: &'static str,
}

const ORDINARY: Source = Source { from: "t a", row_number: "a.id" };
const EXTREME: Source = Source { from: "x a", row_number: "a.id" };
const ORDINARY_PAIRS: Source = Source { from: "t a, u b", row_number: "a.id * 100 + b.id" };
const EXTREME_PAIRS: Source = Source { from: "x a, x b", row_number: "a.id * 100 + b.id" };

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Function,
    Operator,
    Cast,
    Aggregate,
    WithinGroup,
    Window,
}

struct Signature {
    form: Form,
    /// That of a cast is its target's.
    name: String,
    parameters: Vec<String>,
}

#[test]
#[ignore = "needs Postgres"]
fn each_function_operator_and_cast_gives_the_same_answer() {
    let mut tally = Tally::default();
    with_judge(async |judge| {
        judge.theirs(include_str!("passing.sql")).await.unwrap();
        let mut queries = Vec::new();
        for signature in signatures(judge).await {
            for (call, source) in signature.calls() {
                queries.extend(signature.queries(judge, &call, source).await);
            }
        }
        judge.judge_all(queries.into_iter().unique(), |sql, it| tally.note(sql, it)).await;
    });
    println!("{tally}");
    tally.require_no_fault();
}

async fn our_function_names() -> HashSet<String> {
    async fn names(context: Context) -> Result<RecordBatch> {
        let state = context.session().state();
        let names = itertools::chain!(
            state.scalar_functions().keys(),
            state.aggregate_functions().keys(),
            state.window_functions().keys(),
        );
        let names = StringArray::from_iter_values(names.collect_vec());
        Ok(RecordBatch::try_from_iter([("name", Arc::new(names) as _)])?)
    }
    let yearly = Generator::new(names).cron("0 0 1 1 *");
    let engine = open(main_collection().add(yearly)).await;
    run(&engine).await;
    select(&engine, "select name from names").await.split(' ').map(String::from).collect()
}

async fn signatures(judge: &Judge) -> Vec<Signature> {
    let (ours, mut signatures) = (our_function_names().await, Vec::new());
    for row in judge.theirs(include_str!("signatures.sql")).await.unwrap().rows {
        let (form, name, parameters) =
            row.into_iter().map(Option::unwrap_or_default).collect_tuple().unwrap();
        let form = match form.as_str() {
            "operator" => Form::Operator,
            "cast" => Form::Cast,
            _ if !ours.contains(&name) => continue,
            "aggregate" => Form::Aggregate,
            "within group" => Form::WithinGroup,
            "window" => Form::Window,
            _ => Form::Function,
        };
        let instances = instances(&parameters.split_whitespace().collect_vec());
        let signature = |parameters| Signature { form, name: name.clone(), parameters };
        signatures
            .extend(instances.into_iter().map(signature).filter(Signature::is_meant_to_agree));
    }
    signatures
}

impl Signature {
    fn is_meant_to_agree(&self) -> bool {
        let first = self.parameters.first().map_or("", String::as_str);
        match (self.form, self.name.as_str()) {
            (Form::Operator, name) => name != "^",
            (Form::Cast, "int2" | "int4" | "int8") => {
                !matches!(first, "numeric" | "float4" | "float8" | "jsonb")
            }
            (Form::Cast, name) => cast_target(name).is_some(),
            (_, "timezone") => self.parameters.last().is_some_and(|last| last != "timestamptz"),
            // With one argument it counts from today.
            (_, "age") => self.parameters.len() == 2,
            _ => true,
        }
    }

    /// Calls with only columns, with a column and then literals, and with only literals.
    fn calls(&self) -> Vec<(String, Option<Source>)> {
        let arguments = self.parameters.iter().enumerate();
        let arguments = arguments.map(|(place, ty)| Arguments::of(&self.name, place, ty));
        let Some(arguments) = arguments.collect::<Option<Vec<_>>>() else { return Vec::new() };
        let with_columns = arguments.iter().positions(|it| !it.columns.is_empty()).collect_vec();
        let call = |turn: usize, tables: &[&str]| {
            let argument = |(place, it): (usize, &Arguments)| {
                let nth = with_columns.iter().position(|other| *other == place);
                match nth.and_then(|nth| tables.get(nth)) {
                    Some(table) => format!("{table}.{}", it.columns[turn % it.columns.len()]),
                    None => it.literals[turn % it.literals.len()].clone(),
                }
            };
            self.write(&arguments.iter().enumerate().map(argument).collect_vec())
        };
        let turns = |count: fn(&Arguments) -> usize| arguments.iter().map(count).max().unwrap_or(1);
        let mut calls = Vec::new();
        for turn in 0..turns(|it| it.columns.len().max(it.literals.len())) {
            calls.push((call(turn, &["a"]), Some(ORDINARY)));
        }
        for turn in 0..turns(|it| it.columns.len()) {
            match (self.form, with_columns.len()) {
                (Form::Aggregate, 2..) => calls.push((call(turn, &["a", "a"]), Some(ORDINARY))),
                (_, 2..) if self.is_scalar() => {
                    calls.push((call(turn, &["a", "b", "b", "a"]), Some(ORDINARY_PAIRS)));
                }
                _ => {}
            }
            // An extreme count would have a function such as `repeat` fill the memory.
            calls.push(match (self.form, with_columns.len()) {
                (Form::Operator, 2) => (call(turn, &["a", "b"]), Some(EXTREME_PAIRS)),
                _ => (call(turn, &["a"]), Some(EXTREME)),
            });
        }
        calls.extend(self.is_scalar().then(|| (call(0, &[]), None)));
        calls
    }

    fn is_scalar(&self) -> bool {
        matches!(self.form, Form::Function | Form::Operator | Form::Cast)
    }

    fn write(&self, arguments: &[String]) -> String {
        let (name, list) = (&self.name, arguments.join(", "));
        match (self.form, arguments) {
            (Form::Operator, [left, right]) => format!("{left} {name} {right}"),
            (Form::Operator, _) => format!("{name} {list}"),
            (Form::Cast, _) => format!("cast({list} as {})", cast_target(name).unwrap()),
            (Form::Aggregate, []) => format!("{name}(*)"),
            (Form::Aggregate, _) if name.ends_with("_agg") => {
                format!("{name}({list} order by a.id)")
            }
            (Form::WithinGroup, [.., sorted]) => {
                let fraction = if arguments.len() > 1 { "0.3" } else { "" };
                let sorted = arguments.iter().find(|it| it.starts_with("a.")).unwrap_or(sorted);
                format!("{name}({fraction}) within group (order by {sorted})")
            }
            (Form::Window, _) => format!("{name}({list}) over (order by a.k, a.id)"),
            _ => format!("{name}({list})"),
        }
    }

    async fn queries(&self, judge: &Judge, call: &str, source: Option<Source>) -> Vec<String> {
        let Some(Source { from, row_number }) = source else {
            return vec![format!("select {call} as v")];
        };
        if matches!(self.form, Form::Aggregate | Form::WithinGroup) {
            return vec![
                format!("select {call} as v from {from}"),
                format!("select a.k as k, {call} as v from {from} group by a.k"),
            ];
        }
        let all = format!("select {row_number} as id, {call} as v from {from}");
        let passing = format!("select passing($${call}$$, '{from}', '{row_number}')");
        let passing = judge.theirs(&passing).await.unwrap().rows.remove(0).remove(0);
        let some = passing.map(|rows| format!("{all} where {row_number} in ({rows})"));
        some.into_iter().chain([all]).collect()
    }
}

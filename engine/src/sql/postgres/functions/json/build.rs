//! Builds documents from SQL values. The spacing of each function's `json` is Postgres's.

use itertools::Itertools;
use tablecast_core::{Error, Result, arrow::array::ArrayRef};

use super::{
    Document, Node, Path, kind, named,
    pack::{self, Elements, or_null},
    quoted,
};
use crate::sql::postgres::{
    functions::{Call, Overload, Slot, arrays, function},
    types::{Kind, Type},
};

pub(super) fn overloads<const B: bool>() -> Vec<Overload> {
    let any =
        |name, count, run| Overload::new(name, vec![Slot::Any; count], Slot::Of(kind(B)), run);
    let mut all = vec![
        any(if B { "to_jsonb" } else { "to_json" }, 1, to_json::<B>),
        any(named!(B, "build_array"), 1, build_array::<B>).variadic(),
        any(named!(B, "build_object"), 1, build_object::<B>).variadic(),
        any(named!(B, "agg"), 1, aggregated_array::<B>),
        any(named!(B, "object_agg"), 2, aggregated_object::<B>),
        function!(named!(B, "object"), |all: Path| -> Document<String, B> {
            if !all.len().is_multiple_of(2) {
                return Err(Error::data(UNPAIRED));
            }
            object_of_texts(all.into_iter().tuples())?
        }),
        function!(named!(B, "object"), |keys: Path, values: Path| -> Document<String, B> {
            if keys.len() != values.len() {
                return Err(Error::data(UNPAIRED));
            }
            object_of_texts(keys.into_iter().zip(values))?
        }),
        function!(named!(B, "strip_nulls"), |it: Document<&str, B>| -> Document<String, B> {
            Document::new(stripped(it.0, 0)?)?
        }),
    ];
    let containers: [(_, fn(&Call) -> _); 2] =
        [("array_to_json", array_to_json), ("row_to_json", row_to_json)];
    for (name, run) in containers.into_iter().filter(|_| !B) {
        let with_layout = vec![Slot::Any, Slot::Of(Kind::Boolean)];
        all.extend([any(name, 1, run), Overload { parameters: with_layout, ..any(name, 2, run) }]);
    }
    all
}

const UNPAIRED: &str = "a JSON object needs as many values as keys";

/// An argument's values, or its one value for all rows.
struct ByRow<T>(Vec<T>);

impl<T> ByRow<T> {
    fn get(&self, row: usize) -> &T {
        &self.0[if self.0.len() == 1 { 0 } else { row }]
    }
}

/// Every argument, as `write` gives it.
fn arguments<T>(
    call: &Call,
    write: impl Fn(&ArrayRef, &Type) -> Result<Vec<T>>,
) -> Result<Vec<ByRow<T>>> {
    call.arguments.iter().zip(call.types).map(|(it, ty)| write(it, ty).map(ByRow)).collect()
}

fn documents<const B: bool>(
    call: &Call,
    text: impl Fn(usize) -> Result<Option<String>>,
) -> Result<ArrayRef> {
    call.by_row(|row| text(row)?.map(Document::<_, B>::new).transpose())
}

fn to_json<const B: bool>(call: &Call) -> Result<ArrayRef> {
    let values = arguments(call, pack::written)?;
    documents::<B>(call, |row| Ok(values[0].get(row).clone()))
}

fn array_to_json(call: &Call) -> Result<ArrayRef> {
    container_to_json(call, |kind| matches!(kind, Kind::Array(_)), "an array")
}

fn row_to_json(call: &Call) -> Result<ArrayRef> {
    container_to_json(call, |kind| matches!(kind, Kind::Struct(_)), "a row")
}

fn container_to_json(call: &Call, takes: fn(&Kind) -> bool, wanted: &str) -> Result<ArrayRef> {
    let (values, ty) = (&call.arguments[0], &call.types[0]);
    if !takes(&ty.kind) {
        return Err(Error::config(format!("this function takes {wanted}, not {}", ty.kind))
            .hint("`to_json` takes any type"));
    }
    let joined = |separator| pack::containers(values, ty, separator).map(ByRow);
    let on_one_line = joined(",")?;
    if call.arguments.len() == 1 {
        return documents::<false>(call, |row| Ok(on_one_line.get(row).clone()));
    }
    let (pretty, on_many) = (call.reader::<bool>(1)?, joined(",\n ")?);
    documents::<false>(call, |row| {
        Ok(pretty(row)?.and_then(|it| if it { &on_many } else { &on_one_line }.get(row).clone()))
    })
}

fn build_array<const B: bool>(call: &Call) -> Result<ArrayRef> {
    let values = arguments(call, pack::written)?;
    documents::<B>(call, |row| {
        Ok(Some(format!("[{}]", values.iter().map(|it| or_null(it.get(row))).format(", "))))
    })
}

fn build_object<const B: bool>(call: &Call) -> Result<ArrayRef> {
    if !call.arguments.len().is_multiple_of(2) {
        return Err(Error::config(UNPAIRED).hint("give a key, then its value, and so on"));
    }
    call.types.iter().step_by(2).try_for_each(check_key)?;
    let values = arguments(call, pack::written)?;
    documents::<B>(call, |row| {
        Ok(Some(format!("{{{}}}", members(values.iter().map(|it| it.get(row)).tuples())?)))
    })
}

fn object_of_texts<'a, const B: bool>(
    pairs: impl Iterator<Item = (Option<&'a str>, Option<&'a str>)>,
) -> Result<Document<String, B>> {
    let pairs = pairs.map(|(key, value)| (key.map(quoted), value.map(quoted))).collect_vec();
    Document::new(format!("{{{}}}", members(pairs.iter().map(|(key, value)| (key, value)))?))
}

/// An aggregate of no rows is NULL.
fn group(values: &ByRow<Option<Elements>>, row: usize) -> Option<&Elements> {
    values.get(row).as_ref().filter(|it| !it.is_empty())
}

fn aggregated_array<const B: bool>(call: &Call) -> Result<ArrayRef> {
    let element = arrays::element_type(&call.types[0])?;
    let breaks_lines = matches!(element.kind, Kind::Array(_) | Kind::Struct(_));
    let values = arguments(call, pack::elements)?;
    let array = |elements: &Elements| {
        let items = elements.iter().enumerate().flat_map(|(place, element)| {
            let comma = if breaks_lines && element.is_some() { ", \n " } else { ", " };
            [if place == 0 { "" } else { comma }, or_null(element)]
        });
        format!("[{}]", items.format(""))
    };
    documents::<B>(call, |row| Ok(group(&values[0], row).map(array)))
}

fn aggregated_object<const B: bool>(call: &Call) -> Result<ArrayRef> {
    check_key(arrays::element_type(&call.types[0])?)?;
    let lists = arguments(call, pack::elements)?;
    documents::<B>(call, |row| {
        let Some((keys, values)) = group(&lists[0], row).zip(group(&lists[1], row)) else {
            return Ok(None);
        };
        Ok(Some(format!("{{ {} }}", members(keys.iter().zip(values))?)))
    })
}

fn check_key(ty: &Type) -> Result<()> {
    if matches!(ty.kind, Kind::Array(_) | Kind::Struct(_) | Kind::Json | Kind::Jsonb) {
        return Err(Error::config(format!("a JSON object's key can't be {}", ty.kind))
            .hint("cast it to text"));
    }
    Ok(())
}

/// An object's inside, from the JSON of its keys and values.
fn members<'a>(
    pairs: impl Iterator<Item = (&'a Option<String>, &'a Option<String>)>,
) -> Result<String> {
    let members = pairs.map(|(key, value)| match key {
        Some(key) if key.starts_with('"') => Ok(format!("{key} : {}", or_null(value))),
        Some(key) => Ok(format!("\"{key}\" : {}", or_null(value))),
        None => Err(Error::data("a JSON object's key is NULL")),
    });
    members.process_results(|mut members| members.join(", "))
}

/// Without the members that are `null`, at any depth, and with no spaces.
fn stripped(value: &str, depth: usize) -> Result<String> {
    let mut items = Vec::new();
    Ok(match Node::open_at(value, depth)? {
        Node::Array(elements) => {
            for element in elements {
                items.push(stripped(element, depth + 1)?);
            }
            format!("[{}]", items.join(","))
        }
        Node::Object(members) => {
            for (key, value) in members.into_iter().filter(|(_, value)| *value != "null") {
                items.push(format!("{}:{}", quoted(&key), stripped(value, depth + 1)?));
            }
            format!("{{{}}}", items.join(","))
        }
        Node::Text(text) => quoted(&text),
        _ => value.to_owned(),
    })
}

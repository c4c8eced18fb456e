//! Casts from text to JSON, and from JSON to numbers and booleans.

use itertools::Itertools;
use tablecast_core::{
    Error, Result,
    arrow::{array::ArrayRef, datatypes::DataType},
    internal::json::{checked, excerpt},
};

use super::{Document, Jsonb, Node, Tree, kind, tree::plain, unexpected};
use crate::sql::postgres::{
    functions::{Call, Output, Overload, Slot, cast, function},
    types::Kind,
};

pub(super) fn overloads<const B: bool>() -> Vec<Overload> {
    let mut all = vec![
        function!("cast", |it: Document<&str, B>| -> i64 { rounded(&number(it.0)?)? }),
        function!("cast", |it: Document<&str, B>| -> bool {
            it.0.parse().map_err(|_| unexpected(it.0, "a boolean").hint(FROM_TEXT))?
        }),
    ];
    all.extend(
        [Kind::Numeric, Kind::Double, Kind::Real]
            .map(|to| Overload::new("cast", [Slot::Of(kind(B))], Slot::Of(to), by_way_of_numeric)),
    );
    all.push(match B {
        true => function!("cast", |text: &str| -> Jsonb<String> { Tree::parse(text)?.print()? }),
        false => function!("cast", |text: &str| -> Document<&str, B> {
            checked(text).map(|_| Document(text))?
        }),
    });
    all.extend(B.then(|| {
        function!("cast", |it: Document<&str, false>| -> Jsonb<String> {
            Tree::parse(it.0)?.print()?
        })
    }));
    all
}

const FROM_TEXT: &str = "take it with `->>`, which gives a string's text and NULL for `null`";

fn number(document: &str) -> Result<String> {
    match Node::open(document)? {
        Node::Number(number) => Ok(plain(number)?.into()),
        _ => Err(unexpected(document, "a number").hint(FROM_TEXT)),
    }
}

/// Halves go away from zero.
fn rounded(number: &str) -> Result<i64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let away = if number.starts_with('-') { -1 } else { 1 };
    let carry = if fraction >= "5" { away } else { 0 };
    whole.parse::<i64>().ok().and_then(|whole| whole.checked_add(carry)).ok_or_else(|| {
        Error::data(format!("`{}` doesn't fit an integer", excerpt(number)))
            .hint("cast it to `numeric`")
    })
}

fn by_way_of_numeric(call: &Call) -> Result<ArrayRef> {
    let document = call.reader::<&str>(0)?;
    let numbers = (0..call.rows).map(|row| document(row)?.map(number).transpose());
    let numbers = Output::array(numbers.try_collect()?, &DataType::Utf8)?;
    cast(&numbers, &Kind::Numeric.into(), call.result)
}

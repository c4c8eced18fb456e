//! Functions that build text from values of any type: `concat`, `format` and those that quote.

use std::{borrow::Cow, sync::Arc};

use itertools::Itertools;
use tablecast_core::{
    Error, Result,
    arrow::array::{ArrayRef, StringBuilder},
};

use super::size::{append, joined, value_size};
use crate::sql::postgres::{
    functions::{Call, Overload, Slot, batch_size, cast, function, printed},
    types::{Kind, Type},
};

/// The words that Postgres doesn't take as a name in every place.
const KEYWORDS: &str = "\
    all analyse analyze and any array as asc asymmetric authorization between bigint binary bit \
    boolean both case cast char character check coalesce collate collation column concurrently \
    constraint create cross current_catalog current_date current_role current_schema current_time \
    current_timestamp current_user dec decimal default deferrable desc distinct do else end \
    except exists extract false fetch float for foreign freeze from full grant greatest group \
    grouping having ilike in initially inner inout int integer intersect interval into is isnull \
    join lateral leading least left like limit localtime localtimestamp national natural nchar \
    none normalize not notnull null nullif numeric offset on only or order out outer overlaps \
    overlay placing position precision primary real references returning right row select \
    session_user setof similar smallint some substring symmetric table tablesample then time \
    timestamp to trailing treat trim true union unique user using values varchar variadic verbose \
    when where window with xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces \
    xmlparse xmlpi xmlroot xmlserialize xmltable";

pub(super) fn overloads() -> Vec<Overload> {
    let text = || Slot::Of(Kind::Text);
    let variadic =
        |name, first, run| Overload::new(name, [first, Slot::Any], text(), run).variadic();
    let unary = |name, run| Overload::new(name, [Slot::Any], text(), run);
    vec![
        variadic("concat", Slot::Any, |call| {
            each_row(call, printed, |values| join(values, "").map(Some))
        }),
        variadic("concat_ws", text(), |call| {
            each_row(call, printed, |values| values[0].map(|it| join(&values[1..], it)).transpose())
        }),
        variadic("format", text(), |call| {
            each_row(call, printed, |values| {
                values[0].map(|it| format(it, &values[1..])).transpose()
            })
        }),
        unary("quote_literal", |call| {
            each_row(call, as_text, |values| Ok(values[0].map(quote_literal)))
        }),
        unary("quote_nullable", |call| {
            each_row(call, as_text, |values| Ok(Some(quote_nullable(values[0]))))
        }),
        function!("with a mask", |address: &str| -> String {
            match (address.contains('/'), address.contains(':')) {
                (true, _) => address.to_owned(),
                (false, true) => format!("{address}/128"),
                (false, false) => format!("{address}/32"),
            }
        }),
        function!("quote_ident", |name: &str| -> String { quote_ident(name) }),
    ]
}

fn as_text(values: &ArrayRef, ty: &Type) -> Result<ArrayRef> {
    cast(values, ty, &Kind::Text.into())
}

/// Prints all the arguments, and builds a text from those of each row.
fn each_row(
    call: &Call,
    print: fn(&ArrayRef, &Type) -> Result<ArrayRef>,
    build: fn(&[Option<&str>]) -> Result<Option<String>>,
) -> Result<ArrayRef> {
    let arguments = call.arguments.iter().zip(call.types).map(|(values, ty)| print(values, ty));
    let arguments: Vec<_> = arguments.try_collect()?;
    let call = Call { arguments: &arguments, ..*call };
    let readers: Vec<_> =
        (0..arguments.len()).map(|place| call.reader::<&str>(place)).try_collect()?;
    let mut texts = StringBuilder::new();
    for row in 0..call.rows {
        let values: Vec<_> = readers.iter().map(|read| read(row)).try_collect()?;
        let text = build(&values)?;
        batch_size(texts.values_slice().len() + text.as_ref().map_or(0, String::len))?;
        texts.append_option(text);
    }
    Ok(Arc::new(texts.finish()))
}

fn join(values: &[Option<&str>], separator: &str) -> Result<String> {
    joined(&values.iter().flatten().copied().collect_vec(), separator)
}

fn quote_literal(text: &str) -> String {
    let prefix = if text.contains('\\') { "E" } else { "" };
    format!("{prefix}'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

fn quote_nullable(text: Option<&str>) -> String {
    text.map_or_else(|| "NULL".into(), quote_literal)
}

fn quote_ident(name: &str) -> String {
    let is_plain = name.starts_with(|it: char| !it.is_ascii_digit())
        && name.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && !KEYWORDS.split(' ').contains(name);
    if is_plain { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

fn format(template: &str, values: &[Option<&str>]) -> Result<String> {
    let mut fields = Fields { rest: template, values, next: 0 };
    let mut text = String::new();
    while let Some((before, after)) = fields.rest.split_once('%') {
        append(&mut text, before)?;
        fields.rest = after;
        let field = fields.fill().map_err(|it| it.context(format!("formatting `{template}`")))?;
        append(&mut text, &field)?;
    }
    append(&mut text, fields.rest)?;
    Ok(text)
}

/// Reads the fields of a template, which are `%[place$][-][width | *[place$]]type`.
struct Fields<'a> {
    rest: &'a str,
    values: &'a [Option<&'a str>],
    next: usize,
}

impl<'a> Fields<'a> {
    /// The text for the field whose `%` was just read.
    fn fill(&mut self) -> Result<Cow<'a, str>> {
        if self.take('%') {
            return Ok("%".into());
        }
        let place = self.place();
        let on_left = self.rest.starts_with('-');
        self.rest = self.rest.trim_start_matches('-');
        let width = self.width()?;
        let value = self.value(place)?;
        let text: Cow<str> = if self.take('s') {
            value.unwrap_or_default().into()
        } else if self.take('L') {
            quote_nullable(value).into()
        } else if self.take('I') {
            quote_ident(value.ok_or_else(|| Error::data("NULL can't be a name for `%I`"))?).into()
        } else {
            return Err(
                Error::data("a field must be `%s`, `%I` or `%L`").hint("write `%%` for a `%`")
            );
        };
        Ok(match value_size(width.unsigned_abs() as usize)?.saturating_sub(text.chars().count()) {
            0 => text,
            missing if on_left || width < 0 => (text.into_owned() + &" ".repeat(missing)).into(),
            missing => (" ".repeat(missing) + &text).into(),
        })
    }

    fn take(&mut self, character: char) -> bool {
        self.rest.strip_prefix(character).map(|rest| self.rest = rest).is_some()
    }

    fn split_digits(&self) -> (&'a str, &'a str) {
        self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count())
    }

    fn place(&mut self) -> Option<usize> {
        let (digits, rest) = self.split_digits();
        let place = digits.parse::<usize>().ok()?.checked_sub(1)?;
        self.rest = rest.strip_prefix('$')?;
        Some(place)
    }

    fn width(&mut self) -> Result<i32> {
        let written = if self.take('*') {
            let place = self.place();
            self.value(place)?
        } else {
            let digits;
            (digits, self.rest) = self.split_digits();
            Some(digits).filter(|it| !it.is_empty())
        };
        let written = written.unwrap_or("0");
        written.trim_ascii().parse().map_err(|_| Error::data(format!("`{written}` is not a width")))
    }

    fn value(&mut self, place: Option<usize>) -> Result<Option<&'a str>> {
        let place = place.unwrap_or(self.next);
        self.next = place + 1;
        self.values.get(place).copied().ok_or_else(|| Error::data("there are too few values"))
    }
}

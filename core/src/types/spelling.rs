//! How people write column types: `int64`, `decimal(10,2)`, `list<text>`.
//!
//! The labels of an enum and the names of a struct's fields are bare, as in `enum(sad,ok)`, where a
//! quote is a character like any other. One that can't be written so, as for a comma, takes square
//! brackets and JSON's strings: `enum["sad, very","ok"]`, `struct["dc:title":text]`.

use std::{fmt, str::FromStr};

use itertools::Itertools;

use super::{ColumnType, Unit};
use crate::{Error, Result, name::nearest};

/// The types that are one word. The first word for a type is the one that is printed.
const WORDS: &[(&str, ColumnType)] = &[
    ("boolean", ColumnType::Boolean),
    ("int8", ColumnType::Int8),
    ("int16", ColumnType::Int16),
    ("int32", ColumnType::Int32),
    ("int64", ColumnType::Int64),
    ("uint8", ColumnType::UInt8),
    ("uint16", ColumnType::UInt16),
    ("uint32", ColumnType::UInt32),
    ("uint64", ColumnType::UInt64),
    ("float32", ColumnType::Float32),
    ("float64", ColumnType::Float64),
    ("decimal", ColumnType::WideDecimal(None)),
    ("text", ColumnType::Text),
    ("bytes", ColumnType::Bytes),
    ("uuid", ColumnType::Uuid),
    ("json", ColumnType::Json),
    ("date", ColumnType::Date),
    ("time", ColumnType::Time(Unit::Micro)),
    ("time_ns", ColumnType::Time(Unit::Nano)),
    ("timetz", ColumnType::TimeWithZone),
    ("timestamp", ColumnType::Timestamp(Unit::Micro)),
    ("timestamp_ns", ColumnType::Timestamp(Unit::Nano)),
    ("timestamptz", ColumnType::Instant(Unit::Micro)),
    ("timestamptz_ns", ColumnType::Instant(Unit::Nano)),
    ("duration", ColumnType::Duration(Unit::Micro)),
    ("duration_ns", ColumnType::Duration(Unit::Nano)),
    ("interval", ColumnType::Interval),
    ("opaque", ColumnType::Opaque),
    ("bool", ColumnType::Boolean),
    ("smallint", ColumnType::Int16),
    ("int", ColumnType::Int32),
    ("integer", ColumnType::Int32),
    ("bigint", ColumnType::Int64),
    ("real", ColumnType::Float32),
    ("double", ColumnType::Float64),
    ("numeric", ColumnType::WideDecimal(None)),
    ("string", ColumnType::Text),
    ("varchar", ColumnType::Text),
    ("instant", ColumnType::Instant(Unit::Micro)),
];

/// Bounds the parser's recursion, far above any type that a person writes.
const MAX_DEPTH: usize = 64;

/// How labels and the names of fields are written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Names {
    Bare,
    Quoted,
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bare = spell(self, Names::Bare);
        let is_exact = parse(&bare, Names::Bare, 0).as_ref() == Some(self);
        f.write_str(&if is_exact { bare } else { spell(self, Names::Quoted) })
    }
}

fn spell(ty: &ColumnType, names: Names) -> String {
    let name = |name: &str| match names {
        Names::Bare => name.to_owned(),
        Names::Quoted => serde_json::Value::from(name).to_string(),
    };
    let enclose = |word: &str, bare: [char; 2], inside: String| {
        let [open, close] = if names == Names::Bare { bare } else { ['[', ']'] };
        format!("{word}{open}{inside}{close}")
    };
    match ty {
        ColumnType::Decimal { precision, scale } => format!("decimal({precision},{scale})"),
        ColumnType::WideDecimal(Some((precision, scale))) => {
            format!("decimal({precision},{scale})")
        }
        ColumnType::Enum(labels) => {
            enclose("enum", ['(', ')'], labels.iter().map(|it| name(it)).join(","))
        }
        ColumnType::List(item) => format!("list<{}>", spell(item, names)),
        ColumnType::Map(key, value) => {
            format!("map<{},{}>", spell(key, names), spell(value, names))
        }
        ColumnType::Struct(fields) => {
            let mut fields = fields.iter().map(|(it, ty)| name(it) + ":" + &spell(ty, names));
            enclose("struct", ['<', '>'], fields.join(","))
        }
        _ => WORDS.iter().find(|(_, it)| it == ty).expect("every other type is a word").0.into(),
    }
}

impl FromStr for ColumnType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(text, Names::Bare, 0).or_else(|| parse(text, Names::Quoted, 0)).ok_or_else(|| {
            let hint = match nearest(text, WORDS.iter().map(|(word, _)| word)) {
                Some(word) => format!("did you mean `{word}`?"),
                None => "some types are text, int64, decimal(10,2), date and timestamptz".into(),
            };
            Error::config(format!("`{text}` is not a column type")).hint(hint)
        })
    }
}

/// Reads a type that lies within `depth` others.
fn parse(text: &str, names: Names, depth: usize) -> Option<ColumnType> {
    let text = text.trim();
    if depth > MAX_DEPTH {
        return None;
    }
    let Some(open) = text.find(['(', '<', '[']) else {
        let known = WORDS.iter().find(|(word, _)| word.eq_ignore_ascii_case(text))?;
        return Some(known.1.clone());
    };
    let (word, bracketed) = (text[..open].trim().to_lowercase(), &text[open..]);
    let inner = |text: &str| parse(text, names, depth + 1);
    if let Some(rest) = bracketed.strip_prefix('[') {
        let field = |field: &str| {
            let mut strings = serde_json::Deserializer::from_str(field).into_iter::<String>();
            let name = strings.next()?.ok()?;
            Some((name, inner(field[strings.byte_offset()..].trim_start().strip_prefix(':')?)?))
        };
        return match (word.as_str(), names) {
            ("enum", Names::Quoted) => serde_json::from_str(bracketed).ok().map(ColumnType::Enum),
            ("struct", Names::Quoted) => {
                let fields = split_arguments(rest.strip_suffix(']')?, names);
                fields.into_iter().map(field).collect::<Option<_>>().map(ColumnType::Struct)
            }
            _ => None,
        };
    }
    let arguments = split_arguments(bracketed[1..].strip_suffix([')', '>'])?, names);
    let decimal = |precision: &str, scale: &str| {
        let precision = precision.parse().ok().filter(|digits| *digits > 0)?;
        Some(ColumnType::decimal(precision, scale.parse().ok()?))
    };
    let field = |field: &&str| {
        let (name, field) = field.split_once(':')?;
        Some((name.trim().to_owned(), inner(field)?))
    };
    match (word.as_str(), arguments.as_slice()) {
        ("decimal" | "numeric", [precision]) => decimal(precision, "0"),
        ("decimal" | "numeric", [precision, scale]) => decimal(precision, scale),
        ("enum", labels) => Some(ColumnType::Enum(labels.iter().map(|&it| it.into()).collect())),
        ("list", [item]) => Some(ColumnType::List(inner(item)?.into())),
        ("map", [key, value]) => Some(ColumnType::Map(inner(key)?.into(), inner(value)?.into())),
        ("struct", fields) => {
            fields.iter().map(field).collect::<Option<_>>().map(ColumnType::Struct)
        }
        _ => None,
    }
}

/// Splits at the commas that are outside any brackets, and outside any quoted name.
fn split_arguments(text: &str, names: Names) -> Vec<&str> {
    let (mut depth, mut is_quoted, mut is_escaped) = (0, false, false);
    let is_separator = |c| {
        match (c, names) {
            _ if is_escaped => is_escaped = false,
            ('"', Names::Quoted) => is_quoted = !is_quoted,
            _ if is_quoted => is_escaped = c == '\\',
            ('(' | '<', _) | ('[', Names::Quoted) => depth += 1,
            (')' | '>', _) | (']', Names::Quoted) => depth -= 1,
            _ => {}
        }
        c == ',' && depth == 0 && !is_quoted
    };
    text.split(is_separator).map(str::trim).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_printed_parses_back() {
        for text in ["decimal(65,30)", "list<map<text,decimal(4,2)>>", "struct<a:int8,b:enum(x,y)>"]
        {
            assert_eq!(text.parse::<ColumnType>().unwrap().to_string(), text);
        }
        for (_, known) in WORDS {
            assert_eq!(&known.to_string().parse::<ColumnType>().unwrap(), known);
        }
    }

    #[test]
    fn any_label_and_any_name_of_a_field_parse_back() {
        let names = ["a", "", " a", "a,b", "a:b", "(", ">", "]", "[", "\"", "\\", "\",\"", "\n"];
        for (first, second) in itertools::iproduct!(names, names) {
            let labels = ColumnType::Enum(vec![first.into(), second.into()]);
            let fields = vec![(first.into(), labels.clone()), (second.into(), ColumnType::Text)];
            let map = ColumnType::Map(labels.clone().into(), ColumnType::Struct(fields).into());
            for ty in [labels, ColumnType::List(map.into())] {
                assert_eq!(ty.to_string().parse::<ColumnType>().unwrap(), ty);
            }
        }
        let labels = ColumnType::Enum(vec!["a, b".into(), "c".into()]);
        assert_eq!(labels.to_string(), r#"enum["a, b","c"]"#);
        assert_eq!("enum[]".parse::<ColumnType>().unwrap(), ColumnType::Enum(Vec::new()));
    }

    #[test]
    fn a_quote_in_a_bare_label_is_part_of_it() {
        let text = r#"enum("a,b",[c],it's (d,e))"#;
        let labels = ["\"a", "b\"", "[c]", "it's (d,e)"].map(String::from);
        assert_eq!(text.parse::<ColumnType>().unwrap(), ColumnType::Enum(labels.to_vec()));
        assert_eq!(ColumnType::Enum(labels.to_vec()).to_string(), text);
    }

    #[test]
    fn depth_is_bounded_and_width_is_not() {
        let deep = format!("{}text{}", "list(".repeat(5000), ")".repeat(5000));
        assert!(deep.parse::<ColumnType>().is_err());
        let wide = format!("struct<{}>", (0..99).map(|it| format!("f{it}:list<text>")).join(","));
        assert_eq!(wide.parse::<ColumnType>().unwrap().to_string(), wide);
    }

    #[test]
    fn a_misspelling_gets_the_nearest_type() {
        let error = "timestmap".parse::<ColumnType>().unwrap_err();
        assert_eq!(error.advice(), Some("did you mean `timestamp`?"));
    }
}

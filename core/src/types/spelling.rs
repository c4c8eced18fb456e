//! How people write column types: `int64`, `decimal(10,2)`, `list<text>`.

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
const MAX_BRACKETS: usize = 64;

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
            Self::WideDecimal(Some((precision, scale))) => {
                write!(f, "decimal({precision},{scale})")
            }
            Self::Enum(labels) => write!(f, "enum({})", labels.join(",")),
            Self::List(item) => write!(f, "list<{item}>"),
            Self::Map(key, value) => write!(f, "map<{key},{value}>"),
            Self::Struct(fields) => {
                let fields = fields.iter().map(|(name, field)| format!("{name}:{field}"));
                write!(f, "struct<{}>", fields.format(","))
            }
            _ => f.write_str(WORDS.iter().find(|(_, it)| it == self).ok_or(fmt::Error)?.0),
        }
    }
}

impl FromStr for ColumnType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let shallow = text.matches('<').count() <= MAX_BRACKETS;
        shallow.then(|| parse(text)).flatten().ok_or_else(|| {
            let hint = match nearest(text, WORDS.iter().map(|(word, _)| word)) {
                Some(word) => format!("did you mean `{word}`?"),
                None => "some types are text, int64, decimal(10,2), date and timestamptz".into(),
            };
            Error::config(format!("`{text}` is not a column type")).hint(hint)
        })
    }
}

fn parse(text: &str) -> Option<ColumnType> {
    let text = text.trim();
    let Some((word, rest)) = text.split_once(['(', '<']) else {
        let known = WORDS.iter().find(|(word, _)| word.eq_ignore_ascii_case(text))?;
        return Some(known.1.clone());
    };
    let arguments = split_arguments(rest.strip_suffix([')', '>'])?);
    let decimal = |precision: &str, scale: &str| {
        let precision = precision.parse().ok().filter(|digits| *digits > 0)?;
        Some(ColumnType::decimal(precision, scale.parse().ok()?))
    };
    let field = |field: &&str| {
        let (name, field) = field.split_once(':')?;
        Some((name.trim().to_owned(), parse(field)?))
    };
    match (word.trim().to_lowercase().as_str(), arguments.as_slice()) {
        ("decimal" | "numeric", [precision]) => decimal(precision, "0"),
        ("decimal" | "numeric", [precision, scale]) => decimal(precision, scale),
        ("enum", labels) => Some(ColumnType::Enum(labels.iter().map(|&it| it.into()).collect())),
        ("list", [item]) => Some(ColumnType::List(parse(item)?.into())),
        ("map", [key, value]) => Some(ColumnType::Map(parse(key)?.into(), parse(value)?.into())),
        ("struct", fields) => {
            fields.iter().map(field).collect::<Option<_>>().map(ColumnType::Struct)
        }
        _ => None,
    }
}

/// Splits at the commas that are outside any brackets.
fn split_arguments(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |c| {
        depth += i32::from(matches!(c, '(' | '<')) - i32::from(matches!(c, ')' | '>'));
        c == ',' && depth == 0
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
    fn a_misspelling_gets_the_nearest_type() {
        let error = "timestmap".parse::<ColumnType>().unwrap_err();
        assert_eq!(error.advice(), Some("did you mean `timestamp`?"));
    }
}

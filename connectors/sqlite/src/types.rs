//! Declared types as column types and back.
//!
//! SQLite takes any words for a type, and keeps them. It derives only an [`Affinity`] from them,
//! so the words can carry the column type there and back.

use tablecast_core::{Column, ColumnType, Unit};

/// The [`NativeType::system`] of SQLite. The name is the declared type, which may be empty.
pub(crate) const SYSTEM: &str = "sqlite";

/// A float gives back every decimal of this many digits.
pub(crate) const FLOAT_DIGITS: u16 = 15;

/// The words that mean more than their affinity. The first for a type is the one that is written.
const WORDS: &[(&str, ColumnType)] = &[
    ("boolean", ColumnType::Boolean),
    ("uuid", ColumnType::Uuid),
    ("json text", ColumnType::Json),
    ("decimal text", ColumnType::WideDecimal(None)),
    ("date", ColumnType::Date),
    ("time", ColumnType::Time(Unit::Micro)),
    ("time_ns", ColumnType::Time(Unit::Nano)),
    ("timetz", ColumnType::TimeWithZone),
    ("datetime", ColumnType::Timestamp(Unit::Micro)),
    ("timestamp_ns", ColumnType::Timestamp(Unit::Nano)),
    ("timestamptz", ColumnType::Instant(Unit::Micro)),
    ("timestamptz_ns", ColumnType::Instant(Unit::Nano)),
    ("duration", ColumnType::Duration(Unit::Micro)),
    ("duration_ns", ColumnType::Duration(Unit::Nano)),
    ("interval text", ColumnType::Interval),
    ("bool", ColumnType::Boolean),
    ("json", ColumnType::Json),
    ("timestamp", ColumnType::Timestamp(Unit::Micro)),
    ("timestamp with time zone", ColumnType::Instant(Unit::Micro)),
];

/// What a column does to a value that is stored in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Affinity {
    /// Text that reads as a number becomes one, even if digits are lost.
    Number,
    /// A number becomes text.
    Text,
    None,
}

impl Affinity {
    /// The affinity of a column of SQLite's.
    pub fn of(column: &Column) -> Self {
        let declared = native(column).unwrap_or_default().to_lowercase();
        match by_affinity(&declared) {
            Some(ColumnType::Text) => Self::Text,
            Some(ColumnType::Bytes) => Self::None,
            None if declared.is_empty() => Self::None,
            _ => Self::Number,
        }
    }
}

/// SQLite's own rules, in its order.
fn by_affinity(declared: &str) -> Option<ColumnType> {
    let rules: [(&[&str], _); 4] = [
        (&["int"], ColumnType::Int64),
        (&["char", "clob", "text"], ColumnType::Text),
        (&["blob"], ColumnType::Bytes),
        (&["real", "floa", "doub"], ColumnType::Float64),
    ];
    let applies = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
    rules.into_iter().find(|(parts, _)| applies(parts)).map(|(_, ty)| ty)
}

/// The column type that a declared type means, if it means one.
pub(crate) fn column_type(declared: &str) -> Option<ColumnType> {
    let declared = declared.to_lowercase();
    let (words, bounds) = declared.split_at(declared.find('(').unwrap_or(declared.len()));
    match words.trim() {
        "decimal" | "numeric" | "decimal blob" => format!("decimal{bounds}").parse().ok(),
        // These have `int` in them by chance.
        "interval" | "point" => None,
        words => match WORDS.iter().find(|(known, _)| *known == words) {
            Some((_, ty)) => Some(ty.clone()),
            None => by_affinity(words),
        },
    }
}

/// A column's declared type in the SQLite that it came from.
pub(crate) fn native(column: &Column) -> Option<&str> {
    column.native_in(SYSTEM)
}

/// The type to declare for a column: the source's own, if that is SQLite.
pub(crate) fn ddl_type(column: &Column) -> String {
    let still_applies = |declared: &&str| {
        *column.ty() == ColumnType::Opaque
            || column_type(declared).is_none_or(|ty| ty == *column.ty())
    };
    match native(column).filter(still_applies).filter(|declared| is_plain(declared)) {
        Some(declared) => declared.to_owned(),
        None => built_in(column.ty()),
    }
}

/// Whether a declared type is words and then bounds. A quoted one may hold anything.
fn is_plain(declared: &str) -> bool {
    let (words, bounds) = declared.split_once('(').unwrap_or((declared, ")"));
    let is_bounds = |it: &str| it.chars().all(|c| c.is_ascii_digit() || ", ".contains(c));
    words.chars().all(|c| c.is_alphanumeric() || "_ ".contains(c))
        && bounds.strip_suffix(')').is_some_and(is_bounds)
}

fn built_in(ty: &ColumnType) -> String {
    // `blob` turns the affinity off, so a number that no float holds can stay text.
    let decimal = |precision: u16, scale: u16| match precision {
        ..=FLOAT_DIGITS => format!("decimal({precision},{scale})"),
        _ => format!("decimal blob({precision},{scale})"),
    };
    match *ty {
        ColumnType::UInt64 => decimal(20, 0),
        ColumnType::Decimal { precision, scale } => decimal(precision.into(), scale.into()),
        ColumnType::WideDecimal(Some((precision, scale @ 0..))) => {
            decimal(precision, scale.cast_unsigned())
        }
        ColumnType::WideDecimal(Some(_)) => built_in(&ColumnType::WideDecimal(None)),
        ColumnType::Float32 | ColumnType::Float64 => "REAL".to_owned(),
        ColumnType::Bytes => "BLOB".to_owned(),
        _ if ty.integer_range().is_some() => "INTEGER".to_owned(),
        _ if ty.is_nested() => built_in(&ColumnType::Json),
        _ => WORDS.iter().find(|(_, it)| it == ty).map_or("TEXT", |(words, _)| words).to_owned(),
    }
}

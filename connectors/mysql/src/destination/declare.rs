//! Picks the types of new columns: the source's own where this server has them.

use itertools::Itertools;
use tablecast_core::{Column, ColumnType, Unit};

use crate::{
    connection::Flavor,
    types::{MARK, Native},
};

/// The most that an index takes of a row.
const KEY_BYTES: u32 = 3072;

/// The most that a number or a time takes.
const FIXED_BYTES: u32 = 32;

/// A row's bounded strings may add up to 65,535 bytes. This leaves room for its other columns.
const STRING_BYTES: u32 = 48_000;

/// What InnoDB keeps of a row in its page, less the row's own header.
const PAGE_BYTES: u32 = 8000;

/// A string this short stays in the page, and so does a key.
const SHORT_BYTES: u32 = 255;

/// The most that a character takes.
const CHARACTER_BYTES: u32 = 4;

const UUID_CHARACTERS: u32 = 36;

/// Bounds the strings of a key so that an index holds them. The longest share what is left.
pub(super) fn fit_key(key: &mut [&mut Column]) {
    let (mut strings, mut left) = (Vec::new(), KEY_BYTES);
    for column in key {
        let is_string = matches!(
            &*built_in(column, Flavor::MySql).word,
            "varchar" | "varbinary" | "longtext" | "longblob"
        );
        match column.ty() {
            _ if is_string && !is_native_enum(column) => strings.push(column),
            ColumnType::Uuid => left = left.saturating_sub(UUID_CHARACTERS * CHARACTER_BYTES),
            _ => left = left.saturating_sub(FIXED_BYTES),
        }
    }
    strings.sort_by_key(|column| column.length().unwrap_or(u32::MAX));
    for (others, column) in (1..=strings.len() as u32).rev().zip(strings) {
        let most = (left / others / CHARACTER_BYTES).max(1);
        if column.length().is_none_or(|length| length > most) {
            **column = column.clone().with_length(most).with_native(None);
        }
        left = left.saturating_sub(column.length().unwrap_or(most) * CHARACTER_BYTES);
    }
}

fn is_native_enum(column: &Column) -> bool {
    Native::of(column).is_some_and(|native| !native.labels.is_empty())
}

/// The type of each column. A widened one comes with the target's, and keeps its other attributes.
pub(super) fn types(
    columns: &[(&Column, Option<&Column>)],
    key: &[String],
    flavor: Flavor,
) -> Vec<String> {
    let mut natives =
        columns.iter().map(|&(column, old)| native(column, old, flavor)).collect_vec();
    let role = |name: &str| if key.iter().any(|it| it == name) { Role::Key } else { Role::Value };
    let roles = columns.iter().map(|(column, _)| role(column.name()));
    fit_row(roles.zip(&mut natives).collect(), flavor);
    let spelled = |(&(column, old), native): (&(&Column, Option<&Column>), Native)| {
        // MySQL's catalog shortens this word, and MariaDB doesn't know the short one.
        let mut sql = match &*native.word {
            "geomcollection" => "geometrycollection".to_owned(),
            _ => native.to_string(),
        };
        if native.is_text() && !old.and_then(Native::of).is_some_and(|old| old.is_text()) {
            sql += &format!(" collate {}", exact_collation(flavor));
        }
        let meant = meant(column.ty());
        if old.is_none() && native.ty() != meant && native.stands_for(&meant) {
            sql += &format!(" comment '{MARK}{meant}'");
        }
        sql
    };
    columns.iter().zip(natives).map(spelled).collect()
}

/// Unbounds the longest strings outside the key, until the server accepts the row.
fn fit_row(mut row: Vec<(Role, &mut Native)>, flavor: Flavor) {
    // The most that a value takes of the page, unless it is a short string.
    let pointer = match flavor {
        Flavor::MySql => 41,
        Flavor::MariaDb => FIXED_BYTES,
    };
    let bytes = |native: &Native| match &*native.word {
        "char" | "varchar" => Some(native.bound(0).saturating_mul(CHARACTER_BYTES)),
        "binary" | "varbinary" => Some(native.bound(0)),
        _ => None,
    };
    row.sort_by_key(|(role, native)| (*role, bytes(native)));
    let (mut in_row, mut in_page) = (0_u32, pointer * row.len() as u32);
    for (role, native) in row {
        let Some(bytes) = bytes(native) else { continue };
        let stays = role == Role::Key || bytes <= SHORT_BYTES;
        let beyond_pointer =
            if stays { bytes.saturating_add(1).saturating_sub(pointer) } else { 0 };
        (in_row, in_page) = (in_row.saturating_add(bytes), in_page + beyond_pointer);
        let overflows = in_row > STRING_BYTES || (beyond_pointer > 0 && in_page > PAGE_BYTES);
        if overflows && role == Role::Value {
            *native = Native::parse(if native.is_text() { "longtext" } else { "longblob" });
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Key,
    Value,
}

/// The collation that tells all texts apart, even by a trailing space.
fn exact_collation(flavor: Flavor) -> &'static str {
    match flavor {
        Flavor::MySql => "utf8mb4_0900_bin",
        Flavor::MariaDb => "utf8mb4_nopad_bin",
    }
}

/// The type that values of `ty` are read back as.
fn meant(ty: &ColumnType) -> ColumnType {
    match ty {
        ColumnType::Time(_) => ColumnType::Time(Unit::Micro),
        ColumnType::Instant(_) => ColumnType::Instant(Unit::Micro),
        ColumnType::Decimal { .. } => ColumnType::WideDecimal(None),
        nested if nested.is_nested() => ColumnType::Json,
        other => other.clone(),
    }
}

fn native(column: &Column, old: Option<&Column>, flavor: Flavor) -> Native {
    let is_ours = column.native().is_some_and(|native| native.system() == flavor.system());
    let applies = |native: &Native| {
        let exists = match &*native.word {
            "decimal" => is_decimal(native.bound(0), native.bound(1)),
            "json" | "uuid" | "vector" | "inet4" | "inet6" => is_ours,
            _ => true,
        };
        let ty = column.ty();
        exists && (*ty == ColumnType::Opaque || native.ty() == *ty || native.stands_for(ty))
    };
    match (old.and_then(Native::of), column.ty()) {
        (Some(old), ColumnType::Enum(labels)) if old.word == "enum" => {
            Native { labels: labels.clone(), ..old }
        }
        _ => Native::of(column).filter(applies).unwrap_or_else(|| built_in(column, flavor)),
    }
}

fn is_decimal(precision: u32, scale: u32) -> bool {
    precision <= 65 && scale <= precision.min(30)
}

/// The type that holds a column's values, whatever its native type is.
fn built_in(column: &Column, flavor: Flavor) -> Native {
    use ColumnType::*;
    let string = |bounded: &str, unbounded: &str, length: Option<u32>| match length {
        Some(length) => format!("{bounded}({length})"),
        None => unbounded.to_owned(),
    };
    let text = |length| string("varchar", "longtext", column.length().or(length));
    let decimal = |precision: u32, scale: u32| match is_decimal(precision, scale) {
        true => format!("decimal({precision},{scale})"),
        false => text(None),
    };
    let name = match column.ty() {
        Boolean => "tinyint(1)",
        Int8 => "tinyint",
        Int16 => "smallint",
        Int32 => "int",
        Int64 => "bigint",
        UInt8 => "tinyint unsigned",
        UInt16 => "smallint unsigned",
        UInt32 => "int unsigned",
        UInt64 => "bigint unsigned",
        Float32 => "float",
        Float64 => "double",
        &Decimal { precision, scale } => &decimal(precision.into(), scale.into()),
        &WideDecimal(Some((precision, scale))) => {
            &decimal(precision.into(), scale.cast_unsigned().into())
        }
        Bytes => &string("varbinary", "longblob", column.length()),
        // MariaDB's own `uuid` refuses some values.
        Uuid => &format!("char({UUID_CHARACTERS})"),
        Date => "date",
        Time(_) | Duration(_) => "time(6)",
        // A `timestamp` spans only the years 1970 to 2038.
        Timestamp(_) | Instant(_) => "datetime(6)",
        // Room for the labels that are added later.
        Enum(labels) => &text(labels.iter().all(|it| it.len() <= 255).then_some(255)),
        // MySQL's own `json` would reorder keys and round long numbers.
        ty if flavor == Flavor::MariaDb && column.length().is_none() && meant(ty) == Json => "json",
        _ => &text(None),
    };
    Native::parse(name)
}

//! How an existing target follows a change of the table's columns.
//!
//! A target's types are its owner's choice. So a column is altered only when the table's own
//! column changed since the last delivery, and never to a type that holds less.

use std::mem::discriminant;

use itertools::Itertools;
use tablecast_core::{Column, ColumnType, Error, Mode, Notices, Result, Schema};

use super::{Dialect, Filling, TargetColumn, TargetTable, naming::same_columns};

/// One change to a target's columns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Alteration {
    Add(Column),
    Widen { from: Column, to: Column },
    AllowNull(Column),
}

/// What makes `target` take the columns `now`, given those of the last delivery.
pub(super) fn alterations(
    dialect: &dyn Dialect,
    target: &TargetTable,
    (before, now): (Option<&Schema>, &Schema),
    mode: Mode,
    notices: &Notices,
    shown: &str,
) -> Result<Vec<Alteration>> {
    let (mut alterations, mut conflicts) = (Vec::new(), Vec::new());
    let is_loosenable =
        |it: &Column| !it.nullable() && !target.key.iter().any(|key| key == it.name());
    for column in now.columns() {
        let name = column.name();
        let Some(found) = target.facing(dialect, column) else {
            alterations.push(Alteration::Add(column.clone()));
            continue;
        };
        if found.filling == Filling::Computed {
            notices.say(format!("`{shown}` computes its column `{name}`, so it is not written"));
            continue;
        }
        let Some(earlier) = before.and_then(|before| before.column(name)) else { continue };
        let theirs = &found.column;
        let is_key = target.key.iter().any(|key| key == theirs.name());
        let followed = match follow(earlier, column, theirs) {
            Follow::Conflict if !is_key => follow_kind(column, theirs, mode),
            followed => followed,
        };
        match followed {
            Follow::Keep if hides_bound(&found) && was_redeclared(earlier, column, theirs) => {
                let to = Column::new(name, column.ty().clone());
                alterations.push(Alteration::Widen { from: theirs.clone(), to });
            }
            Follow::Keep => {}
            Follow::Widen(to) => alterations.push(Alteration::Widen { from: theirs.clone(), to }),
            Follow::Conflict => conflicts.push(format!(
                "`{name}` went from {} to {}, and the target has {}",
                spelled(earlier),
                spelled(column),
                spelled(theirs)
            )),
        }
        if column.nullable() && !earlier.nullable() && is_loosenable(theirs) {
            alterations.push(Alteration::AllowNull(theirs.clone()));
        }
    }
    if !conflicts.is_empty() {
        return Err(Error::data(format!("a column's type changed: {}", conflicts.join("; ")))
            .hint("alter the target's column or drop the target, or cast the column back in SQL"));
    }
    let earlier = before.into_iter().flat_map(Schema::columns).map(Column::name);
    for name in
        earlier.filter(|name| !now.columns().iter().any(|it| dialect.same_name(it.name(), name)))
    {
        let Some(found) = target.column(dialect, name) else { continue };
        let filler = if found.filling == Filling::Null { "NULL" } else { "its default" };
        notices.say(format!(
            "the column `{name}` is gone from the table; `{shown}` keeps it, but a row that is written anew has {filler} there"
        ));
        if is_loosenable(&found.column) && found.filling == Filling::Null {
            alterations.push(Alteration::AllowNull(found.column.clone()));
        }
    }
    Ok(alterations)
}

/// A target's key is altered only by `copy_schema`. One that has the table's old key would refuse its rows.
pub(super) fn refuse_old_key(
    dialect: &dyn Dialect,
    target: &[String],
    before: &[String],
    now: &[String],
) -> Result<()> {
    let is_targets = |key: &[String]| same_columns(dialect, key, target);
    if target.is_empty() || now.is_empty() || !is_targets(before) || is_targets(now) {
        return Ok(());
    }
    let (target, now) = (target.join(", "), now.join(", "));
    Err(Error::config(format!(
        "the table's key is now ({now}), and the target still has ({target})"
    ))
    .hint("alter the target's primary key, or drop the target so that it is made anew"))
}

#[derive(Debug, PartialEq, Eq)]
enum Follow {
    Keep,
    Widen(Column),
    Conflict,
}

fn follow(before: &Column, now: &Column, target: &Column) -> Follow {
    if holds(before, now) || holds(target, now) || stands_for(target.ty(), now.ty()) {
        return Follow::Keep;
    }
    let Some(grown) = widest(before, now) else {
        // Text takes any value exactly, and so lets the owner of the target settle a conflict.
        return if *target.ty() == ColumnType::Text { Follow::Keep } else { Follow::Conflict };
    };
    let was_wide_enough = holds(target, before);
    match widest(target, &grown).filter(|_| was_wide_enough) {
        Some(wider) if holds(now, &wider) => Follow::Widen(now.clone()),
        Some(wider) => Follow::Widen(wider),
        // The owner chose another type, and each value is checked against it as before.
        None => Follow::Keep,
    }
}

/// Follows a column to another kind of type, where the target's values lose nothing by it. A key
/// never does, since SQLite would no longer match its old values.
fn follow_kind(now: &Column, target: &Column, mode: Mode) -> Follow {
    match target.ty().taking(now.ty()) {
        _ if *target.ty() == ColumnType::Date && target.ty().may_convert_to(now.ty()) => {
            Follow::Widen(now.clone())
        }
        Some(same) if same == *target.ty() => Follow::Keep,
        // Only a decimal holds both the old values and floats, but here no old value stays.
        Some(_) if matches!(mode, Mode::Mirror | Mode::Replace) => Follow::Widen(now.clone()),
        Some(wider) => Follow::Widen(Column::new(now.name(), wider)),
        None => Follow::Conflict,
    }
}

/// Whether a column may hold less than its logical type shows, as `time(3)` and `tinytext` do.
fn hides_bound(found: &TargetColumn) -> bool {
    let is_string = matches!(found.column.ty(), ColumnType::Text | ColumnType::Bytes);
    found.fraction_digits.is_some() || (is_string && found.column.length().is_none())
}

/// Whether only the native type changed, as from `timestamp(3)` to `timestamp(6)`, and the target
/// has the old one. The logical type's own column then holds the values of both.
fn was_redeclared(before: &Column, now: &Column, target: &Column) -> bool {
    let same_type = before.ty() == now.ty() && *now.ty() != ColumnType::Opaque;
    same_type && before.native() != now.native() && before.native() == target.native()
}

/// Whether `wide` holds every value of `narrow`.
fn holds(wide: &Column, narrow: &Column) -> bool {
    let long_enough = wide.length().is_none_or(|most| narrow.length().is_some_and(|it| it <= most));
    narrow.ty().widens_to(wide.ty()) && long_enough
}

/// Whether `target` is the nearest that a database may have to `ty`.
fn stands_for(target: &ColumnType, ty: &ColumnType) -> bool {
    use ColumnType::{Duration, Instant, Interval, Json, Opaque, Time, Timestamp};
    match (target, ty) {
        (Json | Opaque, _) => ty.is_nested(),
        (Interval, Duration(_)) => true,
        (Time(_) | Timestamp(_) | Instant(_), _) => discriminant(target) == discriminant(ty),
        _ => false,
    }
}

/// The narrowest column that holds the values of both.
fn widest(one: &Column, other: &Column) -> Option<Column> {
    let ty = match (one.ty(), other.ty()) {
        (ColumnType::Enum(old), ColumnType::Enum(new)) => {
            ColumnType::Enum(new.iter().chain(old).unique().cloned().collect())
        }
        (one, other) => one.widest(other)?,
    };
    let length = one.length().zip(other.length()).map(|(one, other)| one.max(other));
    Some(Column::new(other.name(), ty).with_length(length))
}

/// A column's type, as its database spells it if it has one.
pub(super) fn spelled(column: &Column) -> String {
    match (column.native(), column.length()) {
        (Some(native), _) => native.name().to_owned(),
        (None, Some(length)) => format!("{}({length})", column.ty()),
        (None, None) => column.ty().to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn column(ty: &str) -> Column {
        let (ty, length) = ty.split_once(' ').unwrap_or((ty, ""));
        Column::new("c", ty.parse().unwrap()).with_length(length.parse().ok())
    }

    #[test]
    fn a_target_follows_only_what_it_safely_can() {
        let widen = |ty| Follow::Widen(column(ty));
        for (before, now, target, expected) in [
            ("int32", "int64", "int32", widen("int64")),
            ("text 3", "text 5", "text 3", widen("text 5")),
            ("text 3", "text", "text 4", widen("text")),
            ("int32", "decimal(3,2)", "int32", widen("decimal(12,2)")),
            ("enum(a,b)", "enum(a,c)", "enum(a,b)", widen("enum(a,c,b)")),
            ("int64", "int32", "int64", Follow::Keep),
            ("text", "text", "text 3", Follow::Keep),
            ("text 5", "text 9", "text 3", Follow::Keep),
            ("text 36", "text", "uuid", Follow::Keep),
            ("int32", "text", "text", Follow::Keep),
            ("list<int32>", "list<int64>", "json", Follow::Keep),
            ("int32", "text", "int32", Follow::Conflict),
            ("timestamp", "timestamptz", "timestamp", Follow::Conflict),
        ] {
            let followed = follow(&column(before), &column(now), &column(target));
            assert_eq!(followed, expected, "{before} to {now}, into {target}");
        }
    }
}

//! Where the SQL of MySQL and MariaDB departs from the common form.

use itertools::Itertools;
use tablecast_core::{Column, ColumnType, Unit};
use tablecast_sql::{
    Quoting,
    destination::{
        Constraints, Ddl, RowChanges, SchemaChanges, StagingTables, Syntax, ValueLimits,
    },
};

use super::declare;
use crate::{
    connection::{QUOTING, literal},
    types::Native,
};

/// The characters of a name.
const MAX_NAME: usize = 64;

/// How much of a long value a staging table's index holds. Four of these fit in one.
const INDEXED_START: u32 = 190;

pub(super) struct MySqlDialect;

impl Syntax for MySqlDialect {
    fn quoting(&self) -> Quoting {
        QUOTING
    }

    fn kept_name<'a>(&self, name: &'a str) -> &'a str {
        let end = name.char_indices().nth(MAX_NAME).map_or(name.len(), |(at, _)| at);
        name[..end].trim_end_matches(' ')
    }

    fn same_name(&self, one: &str, other: &str) -> bool {
        one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
    }

    fn parameter(&self, _: usize) -> String {
        "?".to_owned()
    }

    fn instant(&self, utc: &str) -> String {
        format!("timestamp {}", literal(utc))
    }

    /// `<=>` alone goes by the collation, and a float's bytes alone are only its first digits.
    fn differs(&self, ours: &[String], theirs: &[String]) -> String {
        let same = |(a, b)| format!("{a} <=> {b} and cast({a} as binary) <=> cast({b} as binary)");
        format!("not ({})", ours.iter().zip(theirs).map(same).format(" and "))
    }

    fn text(&self, expression: &str) -> String {
        format!("cast({expression} as char)")
    }

    fn begin(&self) -> &'static [&'static str] {
        &["start transaction"]
    }
}

impl ValueLimits for MySqlDialect {
    fn holds_far_dates(&self) -> bool {
        false
    }

    fn carried(&self, ours: &Column, theirs: &Column) -> Option<ColumnType> {
        use ColumnType::{Date, Duration, Instant, Opaque, Time, Timestamp};
        match (ours.ty(), theirs.ty()) {
            (Time(_), Duration(_)) => Some(Time(Unit::Micro)),
            // Read as text, a zero date can go back as it was.
            (Opaque, Date | Timestamp(_) | Instant(_))
                if Native::of(ours) == Native::of(theirs) =>
            {
                Some(Opaque)
            }
            _ => None,
        }
    }

    fn fit_key(&self, key: &mut [&mut Column]) {
        declare::fit_key(key);
    }
}

impl SchemaChanges for MySqlDialect {
    fn ddl(&self) -> Ddl {
        Ddl::Commits
    }

    fn create_schema(&self, schema: &str) -> String {
        format!("create database if not exists {schema} character set utf8mb4")
    }
}

impl StagingTables for MySqlDialect {
    fn indexed(&self, column: &Column) -> String {
        let is_long = Native::of(column).is_some_and(|native| match &*native.word {
            "varchar" | "varbinary" => native.bound(0) > INDEXED_START,
            word => word.ends_with("text") || word.ends_with("blob"),
        });
        let name = QUOTING.quote(column.name());
        if is_long { format!("{name}({INDEXED_START})") } else { name }
    }

    fn tune_staging(&self, staging: &str, key: &str) -> String {
        format!("alter table {staging} add index ({key})")
    }
}

impl RowChanges for MySqlDialect {
    /// MariaDB turns an `exists` into a join only in an update of several tables.
    fn update(&self, table: &str, assignments: &str, condition: &str) -> String {
        format!("update {table} t, (select 1) one set {assignments} where {condition}")
    }

    fn update_from(
        &self,
        table: &str,
        staging: &str,
        columns: &[String],
        condition: &str,
    ) -> String {
        let assignments = columns.iter().map(|it| format!("t.{it} = s.{it}")).join(", ");
        format!("update {table} t, {staging} s set {assignments} where {condition}")
    }

    fn delete(&self, table: &str, condition: &str) -> String {
        format!("delete t from {table} t where {condition}")
    }
}

impl Constraints for MySqlDialect {
    /// A foreign key's check takes a shared lock on the parent's row.
    fn hold_references(&self, table: &str) -> Option<String> {
        Some(format!("select count(*) from {table} for update"))
    }

    fn suspends_foreign_keys(&self) -> bool {
        true
    }
}

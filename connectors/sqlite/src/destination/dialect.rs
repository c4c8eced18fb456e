//! Where the SQL of SQLite departs from the common form.

use itertools::Itertools;
use tablecast_core::{Column, ColumnType};
use tablecast_sql::{
    Quoting,
    destination::{
        Constraints, Ddl, RowChanges, SchemaChanges, StagingTables, Syntax, ValueLimits,
    },
};

use crate::{
    connection::{QUOTING, literal},
    types,
};

/// Unlike `Z`, this sorts a whole second before its fractions.
pub(super) const UTC: &str = "+00:00";

pub(super) struct SqliteDialect;

impl Syntax for SqliteDialect {
    fn quoting(&self) -> Quoting {
        QUOTING
    }

    fn kept_name<'a>(&self, name: &'a str) -> &'a str {
        name
    }

    fn same_name(&self, one: &str, other: &str) -> bool {
        one.eq_ignore_ascii_case(other)
    }

    fn parameter(&self, number: usize) -> String {
        format!("?{number}")
    }

    fn instant(&self, utc: &str) -> String {
        literal(&format!("{}{UTC}", utc.trim_end_matches('0').trim_end_matches('.')))
    }

    /// A row value has no depth, whereas an expression may have only so many terms.
    fn differs(&self, ours: &[String], theirs: &[String]) -> String {
        let exact = |values: &[String]| {
            values.iter().map(|value| format!("{value} collate binary, typeof({value})")).join(", ")
        };
        format!("({}) is not ({})", exact(ours), exact(theirs))
    }

    /// The lock has begun the transaction already, unless there is no table to deliver.
    fn begin(&self) -> &'static [&'static str] {
        &["savepoint delivery", "pragma defer_foreign_keys = on"]
    }
}

impl ValueLimits for SqliteDialect {
    fn holds_far_dates(&self) -> bool {
        false
    }

    /// Mixed values go back into their classes, and a column of no type takes values as they are.
    fn carried(&self, ours: &Column, theirs: &Column) -> Option<ColumnType> {
        let is_untyped = *theirs.ty() == ColumnType::Opaque;
        match (ours.ty(), types::native(ours)) {
            (ColumnType::Opaque, Some(declared)) => (is_untyped
                || types::native(theirs) == Some(declared))
            .then_some(ColumnType::Opaque),
            _ if !is_untyped => None,
            (ColumnType::Opaque, None) => Some(ColumnType::Text),
            (ty, _) if ty.is_nested() => Some(ColumnType::Json),
            (ty, _) => Some(ty.clone()),
        }
    }
}

impl SchemaChanges for SqliteDialect {
    fn ddl(&self) -> Ddl {
        Ddl::Transactional
    }

    fn has_schemas(&self) -> bool {
        false
    }

    fn add_key(&self, _: &str, _: &str) -> Option<String> {
        None
    }
}

impl StagingTables for SqliteDialect {
    fn tune_staging(&self, staging: &str, key: &str) -> String {
        let index = QUOTING.quote(&format!("{}_key", staging.trim_matches('"')));
        format!("create index {index} on {staging} ({key})")
    }

    /// A staging table has no collations, and a compound's columns have those of its first part.
    fn collated_as(&self, staging: &str, target: &str, key: &str) -> String {
        format!("(select {key} from {target} where 0 union all select {key} from {staging})")
    }

    fn among(&self, key: &str, staging: &str) -> Option<String> {
        Some(format!("({key}) in (select {key} from {staging})"))
    }
}

impl RowChanges for SqliteDialect {
    /// The common form, but with no silent `on conflict ignore` or `replace` of the table's own.
    fn insert(&self, table: &str, columns: &str, query: &str) -> String {
        format!("insert or abort into {table} ({columns}) {query}")
    }

    /// A `replace` of the table's own would delete the row whose unique value is taken.
    fn update(&self, table: &str, assignments: &str, condition: &str) -> String {
        format!("update or abort {table} as t set {assignments} where {condition}")
    }
}

impl Constraints for SqliteDialect {}

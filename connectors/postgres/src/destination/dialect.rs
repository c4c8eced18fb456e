//! Where the SQL of Postgres departs from the common form.

use itertools::Itertools;
use tablecast_sql::{
    Quoting, TableName,
    destination::{
        Constraints, Ddl, RowChanges, SchemaChanges, StagingTables, Syntax, ValueLimits,
    },
};

use crate::connection::{QUOTING, literal};

/// The bytes of a name that Postgres keeps.
pub(super) const MAX_NAME: usize = 63;

pub(super) struct PostgresDialect;

impl Syntax for PostgresDialect {
    fn quoting(&self) -> Quoting {
        QUOTING
    }

    fn kept_name<'a>(&self, name: &'a str) -> &'a str {
        &name[..name.floor_char_boundary(MAX_NAME)]
    }

    fn parameter(&self, number: usize) -> String {
        format!("${number}")
    }

    fn instant(&self, utc: &str) -> String {
        format!("timestamptz {}", literal(&format!("{utc}+00")))
    }

    /// Compares the stored bytes, which also works for types that have no `=`, such as `json`.
    fn differs(&self, ours: &[String], theirs: &[String]) -> String {
        format!("pg_catalog.record_image_ne(row({}), row({}))", ours.join(", "), theirs.join(", "))
    }

    fn json(&self, expression: &str) -> String {
        format!("pg_catalog.to_json({expression})::text")
    }

    /// The connection has begun the transaction already.
    fn begin(&self) -> &'static [&'static str] {
        // A delivery that is reported done must survive a crash, whatever the server's default is.
        // The pages that an index leads to are read anyway, to be changed, so they cost no more.
        // A join that spills would change the target's pages out of their order.
        &["set constraints all deferred;
           set local random_page_cost = 1;
           select set_config('work_mem', '64MB', true)
           where pg_size_bytes(current_setting('work_mem')) < pg_size_bytes('64MB');
           select set_config('synchronous_commit', 'on', true)
           where current_setting('synchronous_commit') = 'off'"]
    }
}

impl ValueLimits for PostgresDialect {
    fn holds_nul(&self) -> bool {
        false
    }
}

impl SchemaChanges for PostgresDialect {
    fn ddl(&self) -> Ddl {
        Ddl::Transactional
    }
}

impl StagingTables for PostgresDialect {
    fn staging_name(&self, name: &str) -> TableName {
        TableName::new(Some("pg_temp"), name)
    }

    fn create_staging(&self, staging: &str, target: &str, columns: &str) -> String {
        format!(
            "create temporary table {staging} on commit drop as select {columns} from {target} with no data"
        )
    }

    /// The planner knows nothing of a temporary table until it is told to look.
    fn tune_staging(&self, staging: &str, key: &str) -> String {
        format!("analyze {staging} ({key})")
    }
}

impl RowChanges for PostgresDialect {
    fn insert(&self, table: &str, columns: &str, query: &str) -> String {
        format!("insert into {table} ({columns}) overriding system value {query}")
    }
}

impl Constraints for PostgresDialect {
    /// A foreign key's check takes a row share lock on the parent, which this mode keeps out.
    fn hold_references(&self, table: &str) -> Option<String> {
        Some(format!("lock table {table} in exclusive mode"))
    }

    fn fire_deferred(&self) -> Option<&'static str> {
        Some("set constraints all immediate")
    }

    /// Even a foreign key that can't be deferred is checked only at the end of a statement.
    fn together(&self, statements: Vec<String>) -> Vec<String> {
        // The main statement runs first, and the others after it from last to first.
        match statements.as_slice() {
            [first, rest @ ..] if !rest.is_empty() => {
                let steps =
                    rest.iter().rev().enumerate().map(|(at, sql)| format!("w{at} as ({sql})"));
                vec![format!("with {} {first}", steps.format(", "))]
            }
            _ => statements,
        }
    }
}

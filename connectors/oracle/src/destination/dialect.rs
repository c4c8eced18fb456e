//! Where Oracle's SQL departs from the common form.

use std::slice;

use itertools::{Itertools, izip};
use tablecast_core::{Column, ColumnType};
use tablecast_sql::{
    Quoting, TableName,
    destination::{
        Constraints, Ddl, Merge, RowChanges, SchemaChanges, StagingTables, Syntax, ValueLimits,
    },
};
use xxhash_rust::xxh3::xxh3_64;

use super::declare;
use crate::{
    sql::{self, QUOTING, literal},
    types::Native,
};

/// Opens the transaction of a delivery.
pub(crate) const BEGIN: &str = "set transaction isolation level read committed";

const MAX_NAME_BYTES: usize = 128;

/// How many numbers `dbms_lock` leaves to its users.
const LOCKS: u64 = 1 << 30;

pub(crate) struct OracleDialect;

impl Syntax for OracleDialect {
    fn quoting(&self) -> Quoting {
        QUOTING
    }

    fn kept_name<'a>(&self, name: &'a str) -> &'a str {
        &name[..name.floor_char_boundary(MAX_NAME_BYTES)]
    }

    /// A table that was created with `id` unquoted has the column `ID`.
    fn same_name(&self, one: &str, other: &str) -> bool {
        one.chars().flat_map(char::to_uppercase).eq(other.chars().flat_map(char::to_uppercase))
    }

    fn parameter(&self, number: usize) -> String {
        format!(":{number}")
    }

    fn instant(&self, utc: &str) -> String {
        format!("timestamp {}", literal(&format!("{utc} +00:00")))
    }

    /// `decode` takes NULL to equal NULL.
    fn differs(&self, ours: &[String], theirs: &[String]) -> String {
        let differs = |(a, b)| format!("decode({a}, {b}, 0, 1) = 1");
        ours.iter().zip(theirs).map(differs).join(" or ")
    }

    fn differs_by_type(&self, columns: &[&Column], ours: &[String], theirs: &[String]) -> String {
        let differs = |(column, a, b): (&&Column, &String, &String)| {
            let native = Native::of(column);
            let large = |value| sql::large(value, native.as_ref()?);
            match (&native, large(a).zip(large(b))) {
                // The comparison is NULL if either is.
                (_, Some((x, y))) => format!(
                    "(({a} is not null or {b} is not null) \
                     and nvl(dbms_lob.compare({x}, {y}), 1) <> 0)"
                ),
                // A column's collation may take `a` for `A`.
                (Some(Native::Char(..) | Native::Varchar(..)), _) => {
                    let hash = |value| [format!("standard_hash({value}, 'SHA256')")];
                    self.differs(&hash(a), &hash(b))
                }
                _ => self.differs(slice::from_ref(a), slice::from_ref(b)),
            }
        };
        format!("({})", izip!(columns, ours, theirs).map(differs).format(" or "))
    }

    fn text(&self, expression: &str) -> String {
        sql::text(expression)
    }

    fn json(&self, expression: &str) -> String {
        expression.to_owned()
    }

    fn first_row(&self, query: &str) -> String {
        format!("{query} fetch first 1 row only")
    }

    fn begin(&self) -> &'static [&'static str] {
        &[BEGIN, "set constraints all deferred"]
    }
}

impl ValueLimits for OracleDialect {
    fn holds_empty(&self) -> bool {
        false
    }

    fn carried(&self, ours: &Column, theirs: &Column) -> Option<ColumnType> {
        let native = Native::of(theirs)?;
        match (ours.ty(), &native) {
            (ColumnType::Boolean, Native::Number(_)) => Some(ColumnType::Boolean),
            // Read as text, a time goes back with its own zone and calendar.
            (ColumnType::Opaque, _) if native.is_temporal() && Native::of(ours)? == native => {
                Some(ColumnType::Opaque)
            }
            _ => None,
        }
    }

    fn fit_key(&self, key: &mut [&mut Column]) {
        declare::fit_key(key);
    }
}

impl SchemaChanges for OracleDialect {
    fn ddl(&self) -> Ddl {
        Ddl::Commits
    }

    /// ORA-00955 says that the name is taken.
    fn create_table_if_missing(&self, table: &str, definitions: &str) -> String {
        format!(
            "begin execute immediate {}; \
             exception when others then if sqlcode <> -955 then raise; end if; end;",
            literal(&format!("create table {table} ({definitions})"))
        )
    }

    fn add_column(&self, table: &str, column: &str, ty: &str) -> String {
        format!("alter table {table} add ({column} {ty})")
    }

    fn widen_column(&self, table: &str, column: &str, ty: &str) -> String {
        format!("alter table {table} modify ({column} {ty})")
    }

    fn allow_null(&self, table: &str, column: &str) -> String {
        format!("alter table {table} modify ({column} null)")
    }
}

impl StagingTables for OracleDialect {
    /// A private temporary table would hold no LOB, and a session may have only 16. The union
    /// keeps `not null` from being copied, and a killed delivery may have left the table behind.
    fn create_staging(&self, staging: &str, target: &str, columns: &str) -> String {
        let none = format!("select {columns} from {target} where 1 = 0");
        let create = format!(
            "create global temporary table {staging} on commit preserve rows as {none} union all {none}"
        );
        format!("begin {} execute immediate {}; end;", drop_staging(staging), literal(&create))
    }

    /// It has no statistics, so the planner must sample it.
    fn tune_staging(&self, _staging: &str, _key: &str) -> String {
        "alter session set optimizer_dynamic_sampling = 4".to_owned()
    }
}

impl RowChanges for OracleDialect {
    fn update(&self, table: &str, assignments: &str, condition: &str) -> String {
        format!("update {table} t set {assignments} where {condition}")
    }

    /// Constraints are checked once it ends, so a row may point at another that is new.
    fn merge(&self, merge: &Merge) -> Option<String> {
        let Merge { table, staging, same_key, columns, update } = merge;
        let update = update.map_or_else(String::new, |(values, differs)| {
            let assignments = values.iter().map(|it| format!("t.{it} = s.{it}")).join(", ");
            format!(" when matched then update set {assignments} where {differs}")
        });
        Some(format!(
            "merge into {table} t using {staging} s on ({same_key}){update} \
             when not matched then insert ({}) values ({})",
            columns.join(", "),
            columns.iter().map(|it| format!("s.{it}")).join(", ")
        ))
    }

    fn delete(&self, table: &str, condition: &str) -> String {
        format!("delete from {table} t where {condition}")
    }
}

impl Constraints for OracleDialect {
    fn hold_references(&self, table: &str) -> Option<String> {
        Some(format!("lock table {table} in exclusive mode"))
    }
}

/// Drops a staging table, unless ORA-00942 says that there is none. Only an empty one can go.
pub(crate) fn drop_staging(staging: &str) -> String {
    let [empty, drop] =
        ["truncate", "drop"].map(|verb| literal(&format!("{verb} table {staging}")));
    format!(
        "begin execute immediate {empty}; execute immediate {drop}; \
         exception when others then if sqlcode <> -942 then raise; end if; end;"
    )
}

/// Waits for the lock of a name, which outlasts commits. The answer 4 says that it is ours already.
pub(crate) fn lock(name: &TableName) -> String {
    let id = xxh3_64(name.quoted(QUOTING).as_bytes()) % LOCKS;
    format!(
        "declare answer integer := sys.dbms_lock.request(id => {id}); begin \
         if answer not in (0, 4) then \
         raise_application_error(-20000, 'dbms_lock.request answered ' || answer); \
         end if; end;"
    )
}

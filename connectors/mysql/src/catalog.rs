//! A table's columns and key, from the catalog.

use tablecast_core::Result;
use tablecast_sql::{
    Identifier, TableName,
    destination::{Filling, TargetColumn, TargetTable},
};

use crate::{
    connection::{Flavor, QUOTING, Session},
    types::Native,
};

/// MariaDB shows the word `NULL` for a column with no default.
const COLUMNS: &str = "
    select column_name, column_type, column_comment, is_nullable = 'YES',
        extra like '%VIRTUAL GENERATED%' or extra like '%STORED GENERATED%',
        coalesce(column_default, 'NULL') <> 'NULL' or extra like '%auto_increment%',
        coalesce(collation_name <> 'utf8mb4_0900_bin' and collation_name not like '%nopad_bin', 0)
    from information_schema.columns where table_schema = ? and table_name = ?
    order by ordinal_position";

const KEY: &str = "
    select column_name from information_schema.statistics
    where table_schema = ? and table_name = ? and index_name = 'PRIMARY' order by seq_in_index";

/// MariaDB's `json` is a `longtext` with a check.
const CHECKS: &str = "
    select check_clause from information_schema.check_constraints
    where constraint_schema = ? and table_name = ?";

type Attribute = (String, String, String, bool, bool, bool, bool);

/// A table's schema and name, as parameters.
pub(crate) fn parts(table: &TableName) -> [&str; 2] {
    [table.schema.as_ref().map_or("", Identifier::unquoted), table.name.unquoted()]
}

/// A table or a view, without what references it.
pub(crate) async fn describe(
    session: &mut Session,
    table: &TableName,
) -> Result<Option<TargetTable>> {
    let (name, flavor) = (parts(table), session.flavor);
    let attributes: Vec<Attribute> = session.query(COLUMNS, &name).await?;
    if attributes.is_empty() {
        return Ok(None);
    }
    let has_json = flavor == Flavor::MariaDb && attributes.iter().any(|it| it.1 == "longtext");
    let checks: Vec<String> = if has_json { session.query(CHECKS, &name).await? } else { vec![] };
    let column = |(name, ty, comment, nullable, computed, has_default, _): Attribute| {
        let is_json =
            ty == "longtext" && checks.contains(&format!("json_valid({})", QUOTING.quote(&name)));
        let native = Native::parse(if is_json { "json" } else { &ty });
        let fraction_digits = match &*native.word {
            "time" | "datetime" | "timestamp" => Some(native.bound(0)).filter(|it| *it < 6),
            "float" | "double" => native.bounds.get(1).copied(),
            _ => None,
        };
        TargetColumn {
            column: native.column(&name, &comment, flavor).with_nullable(nullable),
            fraction_digits: fraction_digits.map(|digits| digits as u16),
            filling: Filling::of(computed, has_default),
        }
    };
    Ok(Some(TargetTable {
        loose_columns: attributes.iter().filter(|it| it.6).map(|it| it.0.clone()).collect(),
        columns: attributes.into_iter().map(column).collect(),
        key: session.query(KEY, &name).await?,
        ..TargetTable::default()
    }))
}

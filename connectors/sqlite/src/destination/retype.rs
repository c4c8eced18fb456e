//! Changes a column's declared type in place, for which SQLite has no statement.
//!
//! Only numbers and dates widen. So the table's definition is edited, as SQLite's manual allows, and
//! the numbers are then stored again if the new type keeps them in another storage class.

use itertools::Itertools;
use sqlx::SqliteConnection;
use tablecast_core::{Column, ColumnType, Error, Result};
use tablecast_sql::TableName;

use crate::{
    connection::{Explain, QUOTING, literal},
    types::{self, FLOAT_DIGITS},
};

const DEFINITION: &str = "
    select s.sql, t.strict or (select count(*) = 1 and max(name) = ?2 and max(type) = 'INTEGER'
        from pragma_table_info(?1) where pk)
    from sqlite_schema s, pragma_table_list(?1) t where s.type = 'table' and s.name = ?1";

pub(super) async fn statements(
    connection: &mut SqliteConnection,
    table: &TableName,
    column: &Column,
    ty: &str,
) -> Result<String> {
    let query = sqlx::query_as(DEFINITION).bind(table.name.unquoted()).bind(column.name());
    // A strict table has few types, and a lone `integer` key is stored apart from its row.
    let (definition, is_fixed): (String, bool) = query.fetch_one(connection).await.explain()?;
    let old = types::native(column).unwrap_or_default();
    let Some((name, old)) = find(&definition, column.name(), old).filter(|_| !is_fixed) else {
        return Err(Error::config(format!("SQLite can't change this column from {old} to {ty}"))
            .column(column.name())
            .hint("drop the target, or create it again with that type"));
    };
    let (before, after) = (literal(&format!("{name}{old}")), literal(&format!("{name}{ty}")));
    let stored_again = store_again(&table.quoted(QUOTING), column, ty);
    let (bare, column) = (literal(table.name.unquoted()), QUOTING.quote(column.name()));
    // The renaming checks the new definition, and makes other connections read it.
    Ok(format!(
        "pragma writable_schema = on;
         update sqlite_schema set sql = replace(sql, {before}, {after})
         where type = 'table' and name = {bare};
         pragma writable_schema = reset;
         alter table {} rename column {column} to {column};
         {stored_again}",
        table.quoted(QUOTING)
    ))
}

/// The statement, if one is needed, that puts a column's numbers in the class of its new type.
fn store_again(table: &str, column: &Column, ty: &str) -> String {
    let name = QUOTING.quote(column.name());
    let (value, classes) = match (column.ty(), types::column_type(ty)) {
        (&ColumnType::Decimal { scale, .. }, Some(ColumnType::WideDecimal(None))) => {
            (decimal_text(&name, scale.into()), "'integer', 'real'")
        }
        (_, Some(ColumnType::WideDecimal(None))) => (name.clone(), "'integer', 'real'"),
        (_, Some(ColumnType::Float64)) => (name.clone(), "'integer', 'text'"),
        _ => return String::new(),
    };
    // A float of more digits than SQLite prints stays as it is.
    format!(
        "update {table} set {name} = {value}
         where typeof({name}) in ({classes}) and cast({value} as numeric) = cast({name} as numeric)"
    )
}

/// A number with all the decimals of its scale. Those past a float's digits can only be zeros.
fn decimal_text(number: &str, scale: usize) -> String {
    if scale == 0 {
        return format!("format('%d', {number})");
    }
    let (zeros, last_digit) = ("0".repeat(scale), FLOAT_DIGITS - 1);
    let exponent =
        format!("substr(format('%.{last_digit}e', abs({number})), {})", FLOAT_DIGITS + 3);
    let held = format!("min({scale}, max(1, {last_digit} - cast({exponent} as integer)))");
    format!(
        "case typeof({number}) when 'integer' then {number} || '.{zeros}'
         else format('%.*f', {held}, {number}) || substr('{zeros}', {held} + 1) end"
    )
}

/// The text of a column's name and that of its type, if they stand in one place only.
fn find<'a>(definition: &'a str, name: &str, ty: &str) -> Option<(&'a str, &'a str)> {
    let folded = definition.to_ascii_lowercase();
    let spellings =
        [QUOTING.quote(name), format!("`{name}`"), format!("[{name}]"), name.to_owned()];
    let at_type = |(at, _)| {
        let before: &str = &definition[..at];
        let rest = spellings.iter().find_map(|it| before.trim_end().strip_suffix(it.as_str()))?;
        // One character more keeps `id` apart from `user_id`.
        let start = rest.strip_suffix(|c: char| c.is_whitespace() || "(,".contains(c))?.len();
        Some((&before[start..], &definition[at..at + ty.len()]))
    };
    let places = folded.match_indices(&ty.to_ascii_lowercase()).filter_map(at_type).collect_vec();
    places.into_iter().exactly_one().ok()
}

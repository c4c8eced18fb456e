//! Picks the types of new columns: the source's own where this database has them or can get them.

use std::collections::HashMap;

use itertools::Itertools;
use sqlx::{
    FromRow, PgConnection, Postgres,
    postgres::{PgArguments, PgRow},
    query::QueryAs,
};
use tablecast_core::{Column, ColumnType, Result};
use tablecast_sql::{
    TableName,
    destination::{Declarations, Step},
};

use crate::{
    connection::{QUOTING, execute, literal},
    error::{Explain, refusal},
    types::{self, ddl_type},
};

/// Only a type's name gets past `to_regtype`, so one that it finds is safe to put in a statement.
const FIND: &str = "
    select t.oid::int8, case when t.typtype = 'e' then array(
        select enumlabel::text from pg_catalog.pg_enum where enumtypid = t.oid order by enumsortorder
    ) end
    from pg_catalog.pg_type t where t.oid = pg_catalog.to_regtype($1)";

/// What each name means in this database, counting the enums that are yet to be created.
#[derive(Default)]
pub(super) struct Types(HashMap<String, Option<ColumnType>>);

impl Types {
    pub async fn declare(
        &mut self,
        connection: &mut PgConnection,
        table: &TableName,
        columns: &[(&Column, Option<&Column>)],
    ) -> Result<Declarations> {
        let mut declared = Declarations::default();
        // Enums come first, since an array of one has no labels of its own to create it from.
        let mut enums = Vec::new();
        for &(column, old) in columns {
            enums.push(match (column.ty(), types::native(old.unwrap_or(column))) {
                (ColumnType::Enum(labels), Some(native)) => {
                    self.enumeration(connection, table, native, labels, &mut declared.setup).await?
                }
                _ => None,
            });
        }
        for (&(column, _), enumeration) in columns.iter().zip(enums) {
            let ty = match (enumeration, types::native(column)) {
                (Some(name), _) => name,
                (None, None) => built_in(column),
                (None, Some(native)) => match self.same(connection, table, column, native).await? {
                    Some(name) => name,
                    None => {
                        let ty =
                            if native.ends_with("[]") { "text[]".into() } else { built_in(column) };
                        let (table, name) = (table.unquoted(), column.name());
                        declared.notices.push(format!(
                            "the database has no type {native}, so `{name}` of `{table}` is {ty}"
                        ));
                        ty
                    }
                },
            };
            declared.types.push(ty);
        }
        Ok(declared)
    }

    /// This database's name for the type that a column had in its source.
    async fn same(
        &mut self,
        connection: &mut PgConnection,
        table: &TableName,
        column: &Column,
        native: &str,
    ) -> Result<Option<String>> {
        let is_alike = |found: ColumnType| match column.ty() {
            ColumnType::Decimal { .. } | ColumnType::WideDecimal(_) => {
                found == ColumnType::WideDecimal(None)
            }
            ty => found == *ty,
        };
        if self.find(connection, native).await?.is_some_and(is_alike) {
            return Ok(Some(native.to_owned()));
        }
        let Some(element) = native.strip_suffix("[]") else { return Ok(None) };
        let Some(local) = beside(connection, table, element).await? else { return Ok(None) };
        let is_enum = matches!(self.find(connection, &local).await?, Some(ColumnType::Enum(_)));
        Ok(is_enum.then(|| format!("{local}[]")))
    }

    /// The name of an enum with these labels: the source's, or else its namesake beside `table`.
    async fn enumeration(
        &mut self,
        connection: &mut PgConnection,
        table: &TableName,
        native: &str,
        labels: &[String],
        setup: &mut Vec<Step>,
    ) -> Result<Option<String>> {
        let name = match self.find(connection, native).await? {
            Some(ColumnType::Enum(_)) => Some(native.to_owned()),
            _ => beside(connection, table, native).await?,
        };
        let Some(name) = name else { return Ok(None) };
        let has = match self.find(connection, &name).await? {
            Some(ColumnType::Enum(has)) => {
                setup.extend(add_labels(&name, &has, labels));
                has
            }
            Some(_) => return Ok(None),
            None => {
                setup.push(create_enum(&name, labels));
                Vec::new()
            }
        };
        let all = has.into_iter().chain(labels.iter().cloned()).unique().collect();
        self.0.insert(name.clone(), Some(ColumnType::Enum(all)));
        Ok(Some(name))
    }

    async fn find(
        &mut self,
        connection: &mut PgConnection,
        name: &str,
    ) -> Result<Option<ColumnType>> {
        if let Some(known) = self.0.get(name) {
            return Ok(known.clone());
        }
        // A comment in a name would hide the rest of the statement that it stands in.
        let unquoted = name.split('"').step_by(2).join(" ");
        let found = match unquoted.contains("--") || unquoted.contains(';') {
            true => None,
            false => if_usable(connection, sqlx::query_as(FIND).bind(name)).await?,
        };
        let ty = found.map(|(oid, labels)| {
            types::column(String::new(), oid, -1, String::new(), labels).ty().clone()
        });
        self.0.insert(name.to_owned(), ty.clone());
        Ok(ty)
    }
}

/// The quoted name of a type like `native` in the schema of `table`.
async fn beside(
    connection: &mut PgConnection,
    table: &TableName,
    native: &str,
) -> Result<Option<String>> {
    let query = sqlx::query_as("select pg_catalog.parse_ident($1)").bind(native);
    let parts: Option<(Vec<String>,)> = if_usable(connection, query).await?;
    Ok(parts.and_then(|mut it| it.0.pop()).map(|name| table.sibling(&name).quoted(QUOTING)))
}

/// `None` where the server refuses a name: another version's spelling, or a schema not ours to use.
async fn if_usable<T: for<'a> FromRow<'a, PgRow> + Send + Unpin>(
    connection: &mut PgConnection,
    query: QueryAs<'_, Postgres, T, PgArguments>,
) -> Result<Option<T>> {
    let is_about_the_name =
        |code: &str| ["0A", "22", "3F", "42"].iter().any(|it| code.starts_with(it));
    execute(connection, "savepoint name").await?;
    let found = match query.fetch_optional(&mut *connection).await {
        Err(error) if refusal(&error).is_some_and(|it| is_about_the_name(it.code())) => None,
        other => other.explain()?,
    };
    execute(connection, "rollback to name; release name").await?;
    Ok(found)
}

fn built_in(column: &Column) -> String {
    match column.ty() {
        ColumnType::List(item) if !item.is_nested() && **item != ColumnType::Json => {
            format!("{}[]", ddl_type(&Column::new("", (**item).clone())))
        }
        nested if nested.is_nested() => "jsonb".to_owned(),
        _ => ddl_type(column),
    }
}

fn create_enum(name: &str, labels: &[String]) -> Step {
    let listed = labels.iter().map(|label| literal(label)).join(", ");
    let body = format!(
        "begin create type {name} as enum ({listed}); exception when duplicate_object then null; end"
    );
    let sentence = format!("create enum {name} ({})", labels.join(", "));
    Step { sentence, sql: format!("do {}", literal(&body)) }
}

/// Adds the missing labels, each in its place in the source's order.
fn add_labels(name: &str, has: &[String], labels: &[String]) -> Vec<Step> {
    let missing = labels.iter().enumerate().filter(|(_, label)| !has.contains(label));
    let add = |(at, label): (usize, &String)| {
        let place = match (labels[..at].last(), has.first()) {
            (Some(previous), _) => format!("after {}", literal(previous)),
            (None, Some(first)) => format!("before {}", literal(first)),
            (None, None) => String::new(),
        };
        Step {
            sentence: format!("add the label `{label}` to enum {name}"),
            sql: format!("alter type {name} add value if not exists {} {place}", literal(label)),
        }
    };
    missing.map(add).collect()
}

//! Describes targets from the catalog.

use std::collections::HashMap;

use itertools::Itertools;
use tablecast_core::{Column, Error, Result};
use tablecast_sql::{
    TableName,
    destination::{Filling, Reference, TargetColumn, TargetTable},
};

use super::dialect::MAX_NAME;
use crate::{
    connection::{Session, quoted_names},
    types,
};

/// One row of `columns.sql`.
type Details = (i64, String, bool, Option<i32>);

/// One row of `tables.sql`.
type Facts = (i64, String, bool, bool, bool, bool);

/// One row of `references.sql`.
type ForeignKey = (i64, String, String, Vec<String>, Vec<String>, bool);

pub(super) async fn describe(
    session: &mut Session,
    tables: &[TableName],
) -> Result<Vec<Option<TargetTable>>> {
    let schemas = types::describe_all(session, tables).await?;
    if schemas.iter().all(Option::is_none) {
        return Ok(vec![None; tables.len()]);
    }
    let names = quoted_names(tables);
    let details = sqlx::query_as(include_str!("columns.sql")).bind(&names);
    let details: Vec<Details> = session.rows(details).await?;
    let facts = sqlx::query_as(include_str!("tables.sql")).bind(&names);
    let facts: Vec<Facts> = session.rows(facts).await?;
    let mut facts: HashMap<_, _> = facts.into_iter().map(|row| (row.0, row)).collect();
    let keys = sqlx::query_as(include_str!("references.sql")).bind(&names);
    let keys: Vec<ForeignKey> = session.rows(keys).await?;
    let mut details = details.into_iter().into_group_map_by(|row| row.0);
    let mut keys = keys.into_iter().into_group_map_by(|row| row.0);

    let mut found = Vec::new();
    for (place, table, schema) in itertools::izip!(1.., tables, schemas) {
        let (Some(schema), Some(details), Some(facts)) =
            (schema, details.remove(&place), facts.remove(&place))
        else {
            found.push(None);
            continue;
        };
        let (_, identity, is_table, has_triggers, has_heirs, has_policy) = facts;
        if !is_table {
            return Err(Error::config("the target exists, and is not a table")
                .table(table.unquoted())
                .hint("choose another target with `rename` or `schema`"));
        }
        if details.len() != schema.columns().len() {
            return Err(Error::transient("the target is being altered").table(table.unquoted()));
        }
        let loose = schema.columns().iter().zip(&details).filter(|(_, details)| details.2);
        found.push(Some(TargetTable {
            loose_columns: loose.map(|(column, _)| column.name().to_owned()).collect(),
            columns: schema.columns().iter().zip(details).map(column).collect(),
            key: schema.key().to_vec(),
            referenced_by: keys.remove(&place).into_iter().flatten().map(reference).collect(),
            identity: Some(identity),
            has_triggers,
            has_heirs,
            refuses_loads: has_policy,
            hidden_children: Vec::new(),
        }));
    }
    Ok(found)
}

fn column((column, details): (&Column, Details)) -> TargetColumn {
    let (_, filling, _, fraction_digits) = details;
    // These types cut text though they declare no length.
    let length = match types::native(column) {
        Some("name") => Some(MAX_NAME as u32),
        Some("\"char\"") => Some(1),
        _ => column.length(),
    };
    TargetColumn {
        column: column.clone().with_length(length),
        fraction_digits: fraction_digits.and_then(|digits| digits.try_into().ok()),
        filling: match filling.as_str() {
            "computed" => Filling::Computed,
            "identity" => Filling::Identity,
            "default" => Filling::Default,
            _ => Filling::Null,
        },
    }
}

fn reference((_, schema, child, theirs, ours, cascades): ForeignKey) -> Reference {
    let child = TableName::new(Some(&schema), &child);
    Reference { child, columns: theirs.into_iter().zip(ours).collect(), cascades }
}

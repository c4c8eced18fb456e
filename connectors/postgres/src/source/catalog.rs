//! What the catalog says of tables and of a query's columns.

use std::collections::HashMap;

use itertools::{Itertools, izip};
use sqlx::{AssertSqlSafe, Column as _, Executor, Row};
use tablecast_core::{Result, Schema};
use tablecast_sql::{Catalog, Identifier, Listing, TableName};

use crate::{
    connection::{Session, quoted_names},
    error::Explain,
    types,
};

/// How a base or partitioned table keeps its rows.
pub(super) struct Storage {
    pub(super) pages: i64,
    /// Other tables inherit from it. Their rows are its rows too, but its key doesn't bind them.
    pub(super) has_heirs: bool,
}

/// Lists what can be read.
pub(super) async fn list(session: &mut Session) -> Result<Catalog> {
    let (current,): (Option<String>,) =
        session.row(sqlx::query_as("select current_schema()::text")).await?;
    let rows: Vec<(String, String, bool)> =
        session.rows(sqlx::query_as(include_str!("catalog.sql"))).await?;
    let tables = rows
        .into_iter()
        .map(|(schema, name, listed)| (TableName::new(Some(&schema), &name), Listing::of(listed)));
    Ok(Catalog { current_schema: current.map(Identifier::new), tables: tables.collect() })
}

/// The storage of those `tables` that have any, and that this user may read whole.
pub(super) async fn storage(
    session: &mut Session,
    tables: &[TableName],
) -> Result<HashMap<TableName, Storage>> {
    let query = sqlx::query_as(include_str!("storage.sql")).bind(quoted_names(tables));
    let rows: Vec<(i64, Option<i64>, bool)> = session.rows(query).await?;
    let storage = rows.into_iter().filter_map(|(place, pages, has_heirs)| {
        let table = tables.get(usize::try_from(place - 1).ok()?)?;
        Some((table.clone(), Storage { pages: pages?, has_heirs }))
    });
    Ok(storage.collect())
}

/// For each of `tables` that has some, the ids of its heirs whose rows come with another of them.
pub(super) async fn heirs_among(
    session: &mut Session,
    tables: &[TableName],
) -> Result<HashMap<TableName, Vec<i64>>> {
    let query = sqlx::query_as(include_str!("heirs.sql")).bind(quoted_names(tables));
    let pairs: Vec<(i64, i64)> = session.rows(query).await?;
    let table = |place: i64| tables.get(usize::try_from(place - 1).ok()?).cloned();
    Ok(pairs.into_iter().filter_map(|(place, heir)| Some((table(place)?, heir))).into_group_map())
}

/// The columns of a query, which is planned and not run.
pub(super) async fn describe_query(session: &mut Session, sql: &str) -> Result<Schema> {
    // The driver can't prepare a statement that gives a multirange, but it describes any row.
    let nulls = format!("select q.* from (select) one left join ({sql} limit 0) q on true");
    let Session { connection, watchdog, .. } = &mut *session;
    let row = async { connection.fetch_one(sqlx::raw_sql(AssertSqlSafe(nulls))).await.explain() };
    let row = watchdog.guard(row).await?;
    let columns = row.columns();
    let id = |oid: Option<sqlx::postgres::types::Oid>| oid.map_or(0, |oid| i64::from(oid.0));
    let oids = columns.iter().map(|column| id(column.type_info().oid())).collect_vec();
    let query = sqlx::query_as(include_str!("query_types.sql"))
        .bind(&oids)
        .bind(columns.iter().map(|column| id(column.relation_id())).collect_vec())
        .bind(columns.iter().map(|column| column.relation_attribute_no()).collect_vec());
    let types: Vec<(i32, String, Option<Vec<String>>)> = session.rows(query).await?;
    Schema::new(izip!(columns, oids, types).map(|(column, oid, (modifier, native, labels))| {
        types::column(column.name().to_owned(), oid, modifier, native, labels)
    }))
}

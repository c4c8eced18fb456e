//! Tables, their versions and their columns.

use axum::{
    Json,
    extract::{Path, Query, State},
};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use tablecast_core::{
    Error, Name, Schema, VersionId,
    internal::Reference,
    store::{self, Kind},
};
use tablecast_engine::Engine;
use utoipa::{IntoParams, ToSchema};

use super::{Answered, Shared, rows::at_most};
use crate::{
    access::Writer,
    problem::{Given, Problem},
};

const MAX_VERSIONS: u64 = 10_000;

/// A table, as of one version.
#[derive(Serialize, ToSchema)]
pub(crate) struct Table {
    /// As `collection/name`.
    #[schema(value_type = String)]
    pub(super) name: Name,
    /// `snapshot`, `append`, `merge`, `ring` or `blink`.
    #[schema(value_type = String)]
    kind: Kind,
    key: Vec<String>,
    /// The function that last wrote it.
    #[schema(value_type = String)]
    producer: Name,
    version: Version,
}

/// One version of a table, and how it differs from the one before.
#[derive(Serialize, ToSchema)]
pub(super) struct Version {
    pub number: u64,
    #[schema(value_type = String, format = "uuid")]
    id: VersionId,
    time: DateTime<Utc>,
    rows: u64,
    inserted: u64,
    updated: u64,
    deleted: u64,
}

/// A version among its table's others.
#[derive(Serialize, ToSchema)]
pub(super) struct ListedVersion {
    #[serde(flatten)]
    version: Version,
    /// How its columns differ from those of the version before, a phrase for each.
    column_changes: Vec<String>,
}

/// A column of a stored table.
#[derive(Serialize, ToSchema)]
pub(super) struct DescribedColumn {
    #[serde(flatten)]
    column: Column,
    description: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Column {
    name: String,
    /// As a project file spells it, such as `decimal(10,2)`.
    r#type: String,
    nullable: bool,
    key: bool,
    /// Its type in the system that it came from.
    native_type: Option<String>,
}

impl From<&store::Version> for Table {
    fn from(version: &store::Version) -> Self {
        Self {
            name: version.table().clone(),
            kind: version.kind(),
            key: version.schema().key().to_vec(),
            producer: version.producer().clone(),
            version: version.into(),
        }
    }
}

impl From<&store::Version> for Version {
    fn from(it: &store::Version) -> Self {
        let store::Counts { inserted, updated, deleted } = it.counts();
        let (number, id, time, rows) = (it.number(), it.id(), it.time(), it.rows());
        Self { number, id, time, rows, inserted, updated, deleted }
    }
}

impl Column {
    pub fn all(schema: &Schema) -> Vec<Self> {
        let describe = |column: &tablecast_core::Column| Self {
            name: column.name().into(),
            r#type: column.ty().to_string(),
            nullable: column.nullable(),
            key: schema.key().iter().any(|key| key == column.name()),
            native_type: column.native().map(|native| native.name().into()),
        };
        schema.columns().iter().map(describe).collect()
    }
}

/// The two parts of a table's or a function's name.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct Named {
    #[param(example = "main")]
    collection: String,
    #[param(example = "users")]
    name: String,
}

impl Named {
    pub fn name(&self) -> Answered<Name> {
        Name::new(&self.collection, &self.name).map_err(Problem::not_found)
    }

    /// The table's version at a reference, or else its newest.
    pub async fn version(&self, engine: &Engine, at: Option<&str>) -> Answered<store::Version> {
        let reference = at.map_or(Ok(Reference::HEAD), str::parse)?;
        engine.version(&format!("{}@{reference}", self.name()?)).await.map_err(Problem::not_found)
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct At {
    /// A version: its number, a time, or a reference such as `HEAD~1`. The default is the newest.
    at: Option<String>,
}

/// Every table, at its newest version
#[utoipa::path(
    get, path = "/api/v1/tables", tag = "tables", responses((status = OK, body = [Table])),
)]
pub(super) async fn list_tables(State(context): Shared) -> Answered<Json<Vec<Table>>> {
    Ok(Json(context.engine().view().await?.heads().map(Table::from).collect()))
}

/// One table
#[utoipa::path(
    get, path = "/api/v1/tables/{collection}/{name}", tag = "tables", params(Named, At),
    responses((status = OK, body = Table)),
)]
pub(super) async fn get_table(
    State(context): Shared,
    Given(Path(table)): Given<Path<Named>>,
    Given(Query(At { at })): Given<Query<At>>,
) -> Answered<Json<Table>> {
    Ok(Json(Table::from(&table.version(&context.engine(), at.as_deref()).await?)))
}

/// A table's columns
#[utoipa::path(
    get, path = "/api/v1/tables/{collection}/{name}/columns", tag = "tables", params(Named, At),
    responses((status = OK, body = [DescribedColumn])),
)]
pub(super) async fn list_columns(
    State(context): Shared,
    Given(Path(table)): Given<Path<Named>>,
    Given(Query(At { at })): Given<Query<At>>,
) -> Answered<Json<Vec<DescribedColumn>>> {
    let engine = context.engine();
    let version = table.version(&engine, at.as_deref()).await?;
    let mut descriptions = engine.options(version.table()).column_descriptions;
    let describe =
        |column: Column| DescribedColumn { description: descriptions.remove(&column.name), column };
    Ok(Json(Column::all(version.schema()).into_iter().map(describe).collect()))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Versions {
    /// Only those with a lower number.
    before: Option<u64>,
    /// The default is 100.
    #[param(maximum = 10_000)]
    limit: Option<u64>,
}

/// A table's kept versions, newest first
#[utoipa::path(
    get, path = "/api/v1/tables/{collection}/{name}/versions", tag = "tables",
    params(Named, Versions), responses((status = OK, body = [ListedVersion])),
)]
pub(super) async fn list_versions(
    State(context): Shared,
    Given(Path(table)): Given<Path<Named>>,
    Given(Query(Versions { before, limit })): Given<Query<Versions>>,
) -> Answered<Json<Vec<ListedVersion>>> {
    let (engine, limit) = (context.engine(), at_most(MAX_VERSIONS, limit)?);
    let head = table.version(&engine, None).await?;
    let last = before.map_or(u64::MAX, |it| it.saturating_sub(1)).min(head.number());
    let first = last.saturating_sub(limit) + 1;
    let view = engine.view().await?;
    let versions = view.versions(head.table(), first, last).await?;
    let listed = versions.iter().zip(view.column_changes(&versions).await?).map(|(it, changes)| {
        ListedVersion {
            version: it.into(),
            column_changes: changes.iter().map(ToString::to_string).collect(),
        }
    });
    Ok(Json(listed.rev().collect()))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Rollback {
    /// The version to bring back.
    #[schema(example = "HEAD~1")]
    to: String,
}

/// Make an old version the newest
///
/// It waits for a run of the table's function to end. What is downstream is then behind, and runs.
#[utoipa::path(
    post, path = "/api/v1/tables/{collection}/{name}/rollback", tag = "tables", params(Named),
    request_body = Rollback, responses((status = OK, body = Table)),
)]
pub(super) async fn roll_back(
    _: Writer,
    State(context): Shared,
    Given(Path(table)): Given<Path<Named>>,
    Given(Json(Rollback { to })): Given<Json<Rollback>>,
) -> Answered<Json<Table>> {
    let engine = context.engine();
    let old = table.version(&engine, Some(&to)).await?;
    let new = context.tasks.spawn(async move { engine.rollback(&old).await });
    Ok(Json(Table::from(&new.await.map_err(Error::bug)??)))
}

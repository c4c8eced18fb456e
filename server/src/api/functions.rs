//! The functions with their states, and the graph that they make with the tables.

use axum::{
    Json,
    extract::{Path, State},
};
use chrono::{DateTime, Utc};
use serde::Serialize;
use tablecast_core::{Name, Result};
use tablecast_engine::{
    FunctionInfo,
    internal::{self, Freshness, FunctionHealth, Report, TableHealth},
};
use utoipa::ToSchema;

use super::{Answered, Run, Shared, Table, tables::Named};
use crate::{
    access::Writer,
    problem::{Fault, Given, Problem},
    server::Context,
};

#[derive(Serialize, ToSchema)]
pub(super) struct Function {
    /// As `collection/name`.
    #[schema(value_type = String)]
    name: Name,
    /// The name that starts and cancels it. That of a subscriber's body is the subscriber's.
    #[schema(value_type = String)]
    declared_as: Name,
    /// `publisher`, `generator`, `transformer`, `ring` or `subscriber`.
    role: String,
    #[serde(flatten)]
    health: Health,
    /// Whether nothing may start it. A run that began before may still be going.
    paused: bool,
    /// Its run in this process, which can be cancelled here.
    running: Option<Underway>,
    /// What starts it from outside, in words.
    schedule: Option<String>,
    /// The tables that it reads.
    #[schema(value_type = Vec<String>)]
    reads: Vec<Name>,
    /// The tables whose new versions run it.
    #[schema(value_type = Vec<String>)]
    triggers: Vec<Name>,
    /// The tables that it produces, or will.
    #[schema(value_type = Vec<String>)]
    outputs: Vec<Name>,
    last_run: Option<Run>,
    /// Only for a publisher that reads a log.
    #[serde(skip_serializing_if = "Option::is_none")]
    log: Option<Lag>,
}

/// How far a publisher is behind its source's log.
#[derive(Serialize, ToSchema)]
struct Lag {
    /// How long the oldest change that it hasn't stored may have waited.
    lag_seconds: f64,
    /// How much log the source keeps for it, unless the source doesn't answer.
    held_bytes: Option<u64>,
}

#[derive(Serialize, ToSchema)]
struct Underway {
    started: DateTime<Utc>,
    /// The rows that it has moved so far.
    rows: u64,
}

/// How a function or a table stands, as `tablecast status` says.
#[derive(Serialize, ToSchema)]
struct Health {
    /// `running`, `paused`, `cancelled`, `failed`, `held_up`, `new`, `behind`, `overdue` or `fresh`.
    /// A table that no function makes is `orphaned`.
    #[schema(value_type = String)]
    state: Freshness,
    /// The function upstream that is the cause.
    #[schema(value_type = Option<String>)]
    by: Option<Name>,
    /// The cause, in words.
    why: Option<String>,
}

impl From<internal::Health> for Health {
    fn from(internal::Health { state, by, why }: internal::Health) -> Self {
        Self { state, by, why }
    }
}

/// A table at its newest version, with how it stands.
#[derive(Serialize, ToSchema)]
struct TableInGraph {
    #[serde(flatten)]
    table: Table,
    #[serde(flatten)]
    health: Health,
    /// When it was last brought up to date.
    refreshed: Option<DateTime<Utc>>,
    description: Option<String>,
}

/// The edges are each function's `reads`, `triggers` and `outputs`.
#[derive(Serialize, ToSchema)]
pub(super) struct Graph {
    /// In dependency order.
    functions: Vec<Function>,
    tables: Vec<TableInGraph>,
    /// Why the project as it is saved can't be loaded. Until it can, the one before goes on running.
    project_error: Option<Fault>,
}

fn function((info, found): (FunctionInfo, FunctionHealth)) -> Function {
    let FunctionInfo { name, declared_as, role, reads, outputs, triggers, schedule, .. } = info;
    let mut health = Health::from(found.health);
    if found.underway.is_some() {
        health.state = Freshness::Running;
    }
    Function {
        role: role.to_string(),
        log: info
            .lag
            .map(|it| Lag { lag_seconds: it.time.as_secs_f64(), held_bytes: it.held_bytes }),
        running: found.underway.map(|it| Underway { started: it.started, rows: it.rows }),
        paused: found.is_paused,
        last_run: found.last_run.map(Run::from),
        name,
        declared_as,
        health,
        schedule,
        reads,
        triggers,
        outputs,
    }
}

async fn graph(context: &Context) -> Result<Graph> {
    let engine = context.engine();
    let Report { functions, tables } = engine.health().await?;
    let table = |found: TableHealth| {
        Some(TableInGraph {
            table: Table::from(&found.head?),
            health: found.health.into(),
            refreshed: found.refreshed,
            description: engine.options(&found.name).description,
        })
    };
    let mut tables: Vec<_> = tables.into_iter().filter_map(table).collect();
    tables.sort_by(|a, b| a.table.name.cmp(&b.table.name));
    Ok(Graph {
        functions: engine.graph().await?.into_iter().zip(functions).map(function).collect(),
        tables,
        project_error: context.monitor.project_error().as_ref().map(Fault::from),
    })
}

/// Every function, in dependency order
#[utoipa::path(
    get, path = "/api/v1/functions", tag = "functions", responses((status = OK, body = [Function])),
)]
pub(super) async fn list_functions(State(context): Shared) -> Answered<Json<Vec<Function>>> {
    Ok(Json(graph(&context).await?.functions))
}

/// Every function and every table
#[utoipa::path(
    get, path = "/api/v1/graph", tag = "functions", responses((status = OK, body = Graph)),
)]
pub(super) async fn get_graph(State(context): Shared) -> Answered<Json<Graph>> {
    Ok(Json(graph(&context).await?))
}

#[derive(Serialize, ToSchema)]
pub(super) struct Paused {
    paused: bool,
}

/// Keep every process from starting a function. A run in progress goes on
#[utoipa::path(
    post, path = "/api/v1/functions/{collection}/{name}/pause", tag = "functions", params(Named),
    responses((status = OK, body = Paused)),
)]
pub(super) async fn pause(
    _: Writer,
    State(context): Shared,
    Given(Path(function)): Given<Path<Named>>,
) -> Answered<Json<Paused>> {
    context.engine().pause(&function.name()?.to_string()).await.map_err(Problem::not_found)?;
    Ok(Json(Paused { paused: true }))
}

/// Let a function that was paused run again
#[utoipa::path(
    post, path = "/api/v1/functions/{collection}/{name}/resume", tag = "functions", params(Named),
    responses((status = OK, body = Paused)),
)]
pub(super) async fn resume(
    _: Writer,
    State(context): Shared,
    Given(Path(function)): Given<Path<Named>>,
) -> Answered<Json<Paused>> {
    context.engine().resume(&function.name()?.to_string()).await.map_err(Problem::not_found)?;
    Ok(Json(Paused { paused: false }))
}

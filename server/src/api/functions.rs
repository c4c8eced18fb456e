//! The functions with their states, and the graph that they make with the tables.

use axum::{Json, extract::State};
use serde::Serialize;
use tablecast_core::{Name, Result};
use tablecast_engine::{Engine, FunctionInfo};
use utoipa::ToSchema;

use super::{Answered, Run, Shared, Table, last_run};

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
    state: Standing,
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

/// The first that holds: it is `running` in this process, its last run `failed`, it is `behind` a
/// table or its own definition, it is `new` and has never run, or it is `fresh`.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Standing {
    Running,
    Failed,
    Behind,
    New,
    Fresh,
}

/// The edges are each function's `reads`, `triggers` and `outputs`.
#[derive(Serialize, ToSchema)]
pub(super) struct Graph {
    /// In dependency order.
    functions: Vec<Function>,
    tables: Vec<Table>,
}

async fn functions(engine: &Engine) -> Result<Vec<Function>> {
    let mut functions = Vec::new();
    for info in engine.graph().await? {
        let FunctionInfo { name, declared_as, role, reads, outputs, triggers, schedule, .. } = info;
        let last_run = last_run(engine, &name).await?;
        let state = match &last_run {
            _ if info.running => Standing::Running,
            Some(run) if run.error.is_some() => Standing::Failed,
            _ if info.behind => Standing::Behind,
            Some(_) => Standing::Fresh,
            None => Standing::New,
        };
        functions.push(Function {
            role: role.to_string(),
            log: info
                .lag
                .map(|it| Lag { lag_seconds: it.time.as_secs_f64(), held_bytes: it.held_bytes }),
            reads,
            last_run: last_run.map(Run::from),
            name,
            declared_as,
            state,
            schedule,
            triggers,
            outputs,
        });
    }
    Ok(functions)
}

/// Every function, in dependency order
#[utoipa::path(
    get, path = "/api/v1/functions", tag = "functions", responses((status = OK, body = [Function])),
)]
pub(super) async fn list_functions(State(context): Shared) -> Answered<Json<Vec<Function>>> {
    Ok(Json(functions(&context.engine()).await?))
}

/// Every function and every table
#[utoipa::path(
    get, path = "/api/v1/graph", tag = "functions", responses((status = OK, body = Graph)),
)]
pub(super) async fn get_graph(State(context): Shared) -> Answered<Json<Graph>> {
    let engine = context.engine();
    let functions = functions(&engine).await?;
    Ok(Json(Graph { functions, tables: engine.view().await?.heads().map(Table::from).collect() }))
}

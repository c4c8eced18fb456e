//! The record of runs, and starting and cancelling them.

use std::sync::atomic::Ordering::Relaxed;

use axum::{
    Json,
    extract::{Path, Query, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use tablecast_core::{Error, Name, store};
use tablecast_engine::{Cycle, Selection, Status};
use utoipa::{IntoParams, ToSchema};

use super::{Answered, News, Shared, rows::at_most, tables::Named};
use crate::{
    access::Writer,
    problem::{Fault, Given, Problem},
};

const MAX_RUNS: u64 = 1000;

/// A function runs once at a time, so cycles that are asked for faster than they end pile up.
const MAX_CYCLES: usize = 32;

/// One run of a function.
#[derive(Serialize, ToSchema)]
pub(crate) struct Run {
    #[schema(value_type = String)]
    function: Name,
    /// `ok`, `failed`, `cancelled`, `timed_out` or `interrupted`.
    status: &'static str,
    started: DateTime<Utc>,
    finished: DateTime<Utc>,
    rows_read: u64,
    /// The rows that it inserted, updated or deleted, in the store or in its destination.
    rows_written: u64,
    /// The tables that it made a version of, or delivered.
    #[schema(value_type = Vec<String>)]
    tables: Vec<Name>,
    /// What it had to say, such as the checks that warned and the rows that were quarantined.
    notices: Vec<String>,
    /// Why it failed, if it did.
    error: Option<Fault>,
    /// For a transformer, how each of its tables was computed.
    computed: Vec<Computed>,
}

/// How a transformer computed one table.
#[derive(Serialize, ToSchema)]
struct Computed {
    #[schema(value_type = String)]
    table: Name,
    incremental: bool,
    /// If it wasn't, why not, and what would change that.
    why_full: Option<String>,
}

impl From<store::Computed> for Computed {
    fn from(store::Computed { table, why_full, .. }: store::Computed) -> Self {
        Self { table, incremental: why_full.is_none(), why_full }
    }
}

impl From<store::Run> for Run {
    fn from(run: store::Run) -> Self {
        Self {
            status: run.status(),
            function: run.function,
            started: run.started,
            finished: run.finished,
            rows_read: run.rows_read,
            rows_written: run.rows_written,
            tables: run.tables,
            notices: run.notices,
            error: run.error.as_ref().map(Fault::from),
            computed: run.computed.into_iter().map(Computed::from).collect(),
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Wanted {
    /// Only this function's, as `collection/name`.
    #[param(value_type = Option<String>)]
    function: Option<Name>,
    /// The default is 100.
    #[param(maximum = 1000)]
    limit: Option<u64>,
}

/// The latest runs, newest first
#[utoipa::path(
    get, path = "/api/v1/runs", tag = "functions", params(Wanted),
    responses((status = OK, body = [Run])),
)]
pub(super) async fn list_runs(
    State(context): Shared,
    Given(Query(Wanted { function, limit })): Given<Query<Wanted>>,
) -> Answered<Json<Vec<Run>>> {
    let limit = at_most(MAX_RUNS, limit)? as u32;
    let runs = context.engine().store().runs(function.as_ref(), limit).await?;
    Ok(Json(runs.into_iter().map(|(_, run)| run.into()).collect()))
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Start {
    /// Where the cycle starts. With none: every publisher and timed generator, and all that is behind.
    functions: Vec<String>,
    /// Ignore the sources' saved state, and read them from the start.
    full: bool,
    /// Run just those functions, and nothing downstream.
    only: bool,
    /// Answer when the cycle has ended, and not at once.
    wait: bool,
}

#[derive(Serialize, ToSchema)]
struct Started {
    /// The functions that the cycle may run.
    #[schema(value_type = Vec<String>)]
    functions: Vec<Name>,
    /// The number that the event `cycle` gives when it has ended.
    cycle: u64,
}

#[derive(Serialize, ToSchema)]
struct Ended {
    /// Whether no function failed.
    ok: bool,
    /// The runs that there were, in dependency order.
    runs: Vec<Run>,
}

impl From<Cycle> for Ended {
    fn from(cycle: Cycle) -> Self {
        let runs = cycle.outcomes().iter().filter_map(|outcome| match &outcome.status {
            Status::Ran(run) | Status::Failed(run) => Some(run.clone().into()),
            _ => None,
        });
        Self { ok: cycle.is_ok(), runs: runs.collect() }
    }
}

/// Start a cycle: some functions, and everything downstream of them
#[utoipa::path(
    post, path = "/api/v1/runs", tag = "functions", request_body = Start,
    responses((status = ACCEPTED, body = Started), (status = OK, body = Ended)),
)]
pub(super) async fn start(
    _: Writer,
    State(context): Shared,
    Given(Json(Start { functions, full, only, wait })): Given<Json<Start>>,
) -> Answered<Response> {
    let (engine, selection) = (context.engine(), Selection::of(functions).full(full).only(only));
    let functions = engine.scope(&selection).await.map_err(Problem::not_found)?;
    engine.require_unpaused(&selection).await.map_err(|it| Problem(StatusCode::CONFLICT, it))?;
    if context.tasks.len() >= MAX_CYCLES {
        let error = Error::transient(format!("{MAX_CYCLES} cycles are running or waiting already"));
        return Err(Problem(StatusCode::TOO_MANY_REQUESTS, error));
    }
    let (monitor, number) = (context.monitor.clone(), context.cycles.fetch_add(1, Relaxed) + 1);
    let cycle = context.tasks.spawn(async move {
        let cycle = engine.run(selection).await.inspect_err(|it| monitor.warn(it));
        monitor.tell(News::Cycle { cycle: number, ok: cycle.as_ref().is_ok_and(Cycle::is_ok) });
        cycle
    });
    if !wait {
        return Ok(
            (StatusCode::ACCEPTED, Json(Started { functions, cycle: number })).into_response()
        );
    }
    Ok(Json(Ended::from(cycle.await.map_err(Error::bug)??)).into_response())
}

#[derive(Serialize, ToSchema)]
pub(super) struct Cancelled {
    /// Whether this process was running it.
    was_running: bool,
}

/// Stop a function's run, which then fails and commits nothing
///
/// It stays stopped until it is asked to run, or has a new trigger.
#[utoipa::path(
    post, path = "/api/v1/functions/{collection}/{name}/cancel", tag = "functions", params(Named),
    responses((status = OK, body = Cancelled)),
)]
pub(super) async fn cancel(
    _: Writer,
    State(context): Shared,
    Given(Path(function)): Given<Path<Named>>,
) -> Answered<Json<Cancelled>> {
    let was_running = context.engine().cancel(&function.name()?.to_string());
    Ok(Json(Cancelled { was_running: was_running.map_err(Problem::not_found)? }))
}

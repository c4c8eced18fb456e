//! The routes that need a token, and their OpenAPI description.

mod difference;
mod events;
mod functions;
mod json_text;
mod rows;
mod runs;
mod sql;
mod tables;

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::{get, post},
};
use serde::Serialize;
use tablecast_core::Error;
use utoipa::{
    Modify, OpenApi, ToSchema,
    openapi::{
        self, Content, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};

pub(crate) use self::{events::News, runs::Run, tables::Table};
use crate::{
    access::Permission,
    problem::{Problem, Refusal},
    server::Context,
};

type Shared = State<Arc<Context>>;
type Answered<T> = Result<T, Problem>;

const OPENMETRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) fn router() -> Router<Arc<Context>> {
    let table = |rest| format!("/api/v1/tables/{{collection}}/{{name}}{rest}");
    let refuse = |status, why| move || async move { Problem(status, Error::config(why)) };
    Router::new()
        .route("/api/v1/tables", get(tables::list_tables))
        .route(&table(""), get(tables::get_table))
        .route(&table("/columns"), get(tables::list_columns))
        .route(&table("/versions"), get(tables::list_versions))
        .route(&table("/rows"), get(rows::list_rows))
        .route(&table("/diff"), get(difference::compare))
        .route(&table("/rollback"), post(tables::roll_back))
        .route("/api/v1/functions", get(functions::list_functions))
        .route("/api/v1/functions/{collection}/{name}/cancel", post(runs::cancel))
        .route("/api/v1/functions/{collection}/{name}/pause", post(functions::pause))
        .route("/api/v1/functions/{collection}/{name}/resume", post(functions::resume))
        .route("/api/v1/graph", get(functions::get_graph))
        .route("/api/v1/runs", get(runs::list_runs).post(runs::start))
        .route("/api/v1/sql", post(sql::query))
        .route("/api/v1/events", get(events::follow))
        .route("/api/v1/me", get(me))
        .route("/api/v1/openapi.json", get(describe))
        .route("/metrics", get(metrics))
        .fallback(refuse(StatusCode::NOT_FOUND, "there is no such route"))
        .method_not_allowed_fallback(refuse(
            StatusCode::METHOD_NOT_ALLOWED,
            "it takes another method",
        ))
}

#[derive(OpenApi)]
#[openapi(
    info(title = "Tablecast"),
    paths(
        tables::list_tables,
        tables::get_table,
        tables::list_columns,
        tables::list_versions,
        rows::list_rows,
        difference::compare,
        tables::roll_back,
        functions::list_functions,
        runs::cancel,
        functions::pause,
        functions::resume,
        functions::get_graph,
        runs::list_runs,
        runs::start,
        sql::query,
        events::follow,
        me,
        describe,
        metrics,
        health,
    ),
    components(schemas(Refusal, News, rows::Format)),
    security(("token" = [])),
    modifiers(&Common),
)]
struct Api;

/// What all operations have in common: the token, and the form of an error.
struct Common;

impl Modify for Common {
    fn modify(&self, api: &mut openapi::OpenApi) {
        let token = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        api.components.get_or_insert_default().add_security_scheme("token", token);
        let refusal = ResponseBuilder::new()
            .description("An error")
            .content("application/json", Content::new(Some(Ref::from_schema_name("Refusal"))))
            .build();
        let paths = api.paths.paths.values_mut();
        for operation in paths.flat_map(|path| path.get.iter_mut().chain(&mut path.post)) {
            operation.responses.responses.insert("default".into(), refusal.clone().into());
        }
    }
}

#[derive(Serialize, ToSchema)]
struct Me {
    may: Permission,
}

/// What the caller may do
#[utoipa::path(get, path = "/api/v1/me", tag = "server", responses((status = OK, body = Me)))]
async fn me(Extension(may): Extension<Permission>) -> Json<Me> {
    Json(Me { may })
}

/// This description
#[utoipa::path(
    get, path = "/api/v1/openapi.json", tag = "server", responses((status = OK, body = Object)),
)]
async fn describe() -> Json<openapi::OpenApi> {
    Json(Api::openapi())
}

/// Metrics for Prometheus
#[utoipa::path(
    get, path = "/metrics", tag = "server",
    responses((status = OK, body = String, content_type = "application/openmetrics-text")),
)]
async fn metrics(State(context): Shared) -> Answered<impl IntoResponse> {
    let text = context.monitor.metrics.scrape(&context.engine()).await?;
    Ok(([(header::CONTENT_TYPE, OPENMETRICS)], text))
}

/// Whether the server is up and its catalog answers
#[utoipa::path(
    get, path = "/healthz", tag = "server", security(()), responses((status = OK, body = String)),
)]
pub(crate) async fn health(State(context): Shared) -> Answered<&'static str> {
    // Anyone may ask, so the cause isn't given.
    let answer = context.engine().store().latest_snapshot().await;
    answer.map_err(|_| Error::transient("the catalog doesn't answer"))?;
    Ok("ok\n")
}

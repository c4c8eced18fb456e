//! Read-only SQL on the store's tables.

use axum::{Json, extract::State, response::Response};
use serde::Deserialize;
use tablecast_core::Error;
use utoipa::ToSchema;

use super::{
    Answered, Shared,
    rows::{Format, Page, Rows, at_most},
};
use crate::{problem::Given, workers::Lane};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Sql {
    /// One query. A quoted table may name a version, as in `"orders@HEAD~1"`.
    #[schema(example = "select 1 + 1 as two")]
    query: String,
    /// Cuts the result short. Without it, a result over the server's limit is an error.
    limit: Option<u64>,
    #[serde(default)]
    format: Format,
}

/// Query the store
///
/// It can read the store's tables and nothing else, so a token that may only read may ask too.
#[utoipa::path(
    post, path = "/api/v1/sql", tag = "tables", request_body = Sql,
    responses((status = OK, content(
        (Rows = "application/json"), ("text/csv"), ("application/vnd.apache.arrow.stream"),
    ))),
)]
pub(super) async fn query(
    State(context): Shared,
    Given(Json(Sql { query, limit, format })): Given<Json<Sql>>,
) -> Answered<Response> {
    let (engine, limits) = (context.engine(), context.limits);
    let rows = at_most(limits.rows, limit.or(Some(limits.rows)))?;
    let read = async move {
        let answer = engine.query_within(&query, limits.memory).await?;
        let (schema, notices) = (answer.schema().clone(), answer.notices());
        let mut page = Page::take(schema, answer.into_batches(), rows, limits.memory).await?;
        page.notices = notices;
        if page.more && limit.is_none() {
            return Err(Error::data(format!("the result has more than the limit of {rows} rows"))
                .hint("give a `limit`, raise `query_rows`, or use the command line"));
        }
        page.respond(format, None).await
    };
    Ok(context.workers.run(Lane::Sql, read).await?)
}

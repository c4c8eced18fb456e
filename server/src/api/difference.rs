//! Two versions of a table, compared.

use std::collections::HashMap;

use axum::{
    Json,
    extract::{Path, Query, State},
    response::{IntoResponse, Response},
};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tablecast_core::{
    Cells, JsonRows, Result,
    internal::{Changes, ColumnChange},
    store::{Counts, RowSet},
};
use utoipa::{IntoParams, ToSchema};

use super::{
    Answered, Shared, json_text,
    rows::{Budget, Format, Page, at_most},
    tables::{Column, Named, Version},
};
use crate::{problem::Given, workers::Lane};

/// The net changes from one version to another.
#[derive(Serialize, ToSchema)]
struct Difference {
    from: Version,
    to: Version,
    /// Those of `to`.
    columns: Vec<Column>,
    /// How those differ from the columns of `from`, a phrase for each.
    column_changes: Vec<String>,
    inserted: u64,
    updated: u64,
    deleted: u64,
    /// One page of them: inserts, then updates, then deletes.
    changes: Vec<Change>,
    /// Whether `limit` left changes out.
    more: bool,
}

#[derive(Serialize, ToSchema)]
struct Change {
    op: Op,
    /// The new values, or those of a row that was deleted.
    #[schema(value_type = Object)]
    row: Box<RawValue>,
    /// The old values of a row that was updated.
    #[schema(value_type = Option<Object>)]
    before: Option<Box<RawValue>>,
}

#[derive(Clone, Copy, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Op {
    Insert,
    Update,
    Delete,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Wanted {
    /// The older version.
    #[param(example = "HEAD~1")]
    from: String,
    /// The newer version. The default is the newest.
    to: Option<String>,
    /// How many changes to skip.
    #[serde(default)]
    offset: u64,
    /// The default is 100.
    limit: Option<u64>,
    #[serde(default)]
    format: Format,
}

/// The difference between two versions
///
/// CSV and Arrow have the changed rows, with `_op` as a first column, and no old values of updates.
#[utoipa::path(
    get, path = "/api/v1/tables/{collection}/{name}/diff", tag = "tables", params(Named, Wanted),
    responses((status = OK, content(
        (Difference = "application/json"), ("text/csv"), ("application/vnd.apache.arrow.stream"),
    ))),
)]
pub(super) async fn compare(
    State(context): Shared,
    Given(Path(table)): Given<Path<Named>>,
    Given(Query(Wanted { from, to, offset, limit, format })): Given<Query<Wanted>>,
) -> Answered<Response> {
    let (engine, limits) = (context.engine(), context.limits);
    let limit = at_most(limits.rows, limit)?;
    let _kept = engine.view().await?;
    let from = table.version(&engine, Some(&from)).await?;
    let to = table.version(&engine, to.as_deref()).await?;
    let read = async move {
        let all = engine.difference(&from, &to).await?;
        if !matches!(format, Format::Json | Format::JsonText) {
            let answer = all.page(offset, limit + 1).into_answer()?;
            let page =
                Page::take(answer.schema().clone(), answer.into_batches(), limit, limits.memory);
            return page.await?.respond(format, Some(Version::from(&to))).await;
        }
        let counts @ Counts { inserted, updated, deleted } = all.changes().counts();
        let difference = Difference {
            from: Version::from(&from),
            to: Version::from(&to),
            columns: Column::all(to.schema()),
            column_changes: ColumnChange::between(from.schema(), to.schema())
                .iter()
                .map(ToString::to_string)
                .collect(),
            inserted,
            updated,
            deleted,
            changes: list(all.page(offset, limit).changes(), format, Budget::new(limits.memory))
                .await?,
            more: offset.saturating_add(limit) < counts.total(),
        };
        Ok(Json(difference).into_response())
    };
    Ok(context.workers.run(Lane::Stored, read).await?)
}

async fn list(page: &Changes, format: Format, mut budget: Budget) -> Result<Vec<Change>> {
    let Changes { inserted, updated, outdated, deleted } = page;
    let mut json = |rows: &JsonRows, row| {
        let mut text = String::new();
        rows.write(row, &mut text);
        budget.spend(text.len())?;
        Result::<_>::Ok(RawValue::from_string(text)?)
    };
    let (mut changes, mut updates) = (Vec::new(), HashMap::new());
    for (op, set) in [(Op::Insert, inserted), (Op::Update, updated), (Op::Delete, deleted)] {
        each_row(set, format, |key, rows, row| {
            updates.extend((op == Op::Update).then_some((key, changes.len())));
            changes.push(Change { op, row: json(rows, row)?, before: None });
            Ok(true)
        })
        .await?;
    }
    if !updates.is_empty() {
        each_row(outdated, format, |key, rows, row| {
            if let Some(place) = updates.remove(&key) {
                changes[place].before = Some(json(rows, row)?);
            }
            Ok(!updates.is_empty())
        })
        .await?;
    }
    Ok(changes)
}

/// Visits rows, each with its key, for as long as `visit` wants more.
async fn each_row(
    set: &RowSet,
    format: Format,
    mut visit: impl FnMut(Vec<Option<String>>, &JsonRows, usize) -> Result<bool>,
) -> Result<()> {
    let (schema, key, mut batches) = (set.schema(), set.schema().key_indices(), set.stream());
    while let Some(batch) = batches.try_next().await? {
        let (batch, schema) = match format {
            Format::JsonText => (json_text::rows(&batch, schema)?, &json_text::columns(schema)?),
            _ => (batch, schema),
        };
        let (cells, rows) = (Cells::of(&batch, schema)?, JsonRows::new(&batch, schema)?);
        for row in 0..batch.num_rows() {
            if !visit(key.iter().map(|&column| cells[column].get(row)).collect(), &rows, row)? {
                return Ok(());
            }
        }
    }
    Ok(())
}

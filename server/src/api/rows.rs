//! Rows as JSON, CSV or Arrow, and a table's own.
//!
//! An answer is whole before it is sent. So an error has its status, and a slow client holds no
//! version back from expiry.

use axum::{
    extract::{Path, Query, State},
    http::{HeaderValue, header},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tablecast_core::{
    Batches, Error, Result, Schema,
    arrow::{array::RecordBatch, ipc::writer::StreamWriter},
};
use tablecast_files::DestinationOptions;
use utoipa::{IntoParams, ToSchema};

use super::{
    Answered, Shared, json_text,
    tables::{Column, Named, Version},
};
use crate::{problem::Given, workers::Lane};

const USUAL_LIMIT: u64 = 100;

/// How rows are written. A `spreadsheet` is CSV in which no text is taken for a formula or a number.
/// In `json_text`, a value that is JSON or nested is a string, with its very text.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Format {
    #[default]
    Json,
    JsonText,
    Csv,
    Spreadsheet,
    Arrow,
}

/// Rows as JSON.
#[derive(Serialize, ToSchema)]
pub(super) struct Rows {
    columns: Vec<Column>,
    /// Numbers are bare and whole to the last digit, so read them with a parser that keeps them.
    #[schema(value_type = Vec<Object>)]
    rows: Box<RawValue>,
    /// Whether `limit` left rows out. Every format has it as the header `Tablecast-More`.
    more: bool,
    /// For a table. Every format has its number as the header `Tablecast-Version`.
    version: Option<Version>,
    /// For a query, where it means something else than in Postgres.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notices: Vec<String>,
}

/// The `limit` of a request, or the usual one.
pub(super) fn at_most(most: u64, limit: Option<u64>) -> Result<u64> {
    match limit {
        Some(limit) if limit > most => Err(Error::config(format!("`limit` can be at most {most}"))),
        _ => Ok(limit.unwrap_or(USUAL_LIMIT.min(most))),
    }
}

/// The bytes that an answer may still take.
pub(super) struct Budget {
    limit: usize,
    spent: usize,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self { limit, spent: 0 }
    }

    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        self.spent += bytes;
        if self.spent > self.limit {
            return Err(Error::data(format!("the answer is larger than {} MiB", self.limit >> 20))
                .hint("ask for fewer rows or columns"));
        }
        Ok(())
    }
}

/// Rows in memory, about to be answered with.
pub(super) struct Page {
    schema: Schema,
    batches: Vec<RecordBatch>,
    memory: usize,
    pub more: bool,
    pub notices: Vec<String>,
}

impl Page {
    /// Takes the first `limit` rows, and sees whether there are more.
    pub async fn take(schema: Schema, mut all: Batches, limit: u64, memory: usize) -> Result<Self> {
        let mut page =
            Self { schema, batches: Vec::new(), memory, more: false, notices: Vec::new() };
        let (mut wanted, mut budget) = (usize::try_from(limit)?, Budget::new(memory));
        while !page.more
            && let Some(batch) = all.try_next().await?
        {
            page.more = batch.num_rows() > wanted;
            let batch = batch.slice(0, batch.num_rows().min(wanted));
            for column in batch.columns() {
                budget.spend(column.to_data().get_slice_memory_size()?)?;
            }
            wanted -= batch.num_rows();
            page.batches.push(batch);
        }
        Ok(page)
    }

    pub async fn respond(self, format: Format, version: Option<Version>) -> Result<Response> {
        let more = HeaderValue::from_static(if self.more { "true" } else { "false" });
        let number =
            version.as_ref().map(|it| [("tablecast-version", HeaderValue::from(it.number))]);
        let (media_type, body) = match format {
            Format::Json | Format::JsonText => {
                ("application/json", self.json(format, version).await?)
            }
            Format::Arrow => ("application/vnd.apache.arrow.stream", self.arrow()?),
            Format::Csv | Format::Spreadsheet => {
                let mut options = DestinationOptions::default();
                options.for_spreadsheets = format == Format::Spreadsheet;
                (
                    "text/csv; charset=utf-8",
                    self.encode(tablecast_files::Format::Csv, &options).await?,
                )
            }
        };
        let headers = ([(header::CONTENT_TYPE, media_type)], [("tablecast-more", more)], number);
        Ok((headers, body).into_response())
    }

    async fn json(mut self, format: Format, version: Option<Version>) -> Result<Vec<u8>> {
        let (columns, more, notices) = (Column::all(&self.schema), self.more, self.notices.clone());
        if format == Format::JsonText {
            let batches = self.batches.iter().map(|batch| json_text::rows(batch, &self.schema));
            self.batches = batches.collect::<Result<_>>()?;
            self.schema = json_text::columns(&self.schema)?;
        }
        let rows = self.encode(tablecast_files::Format::Json, &Default::default()).await?;
        let rows = RawValue::from_string(String::from_utf8(rows)?)?;
        Ok(serde_json::to_vec(&Rows { columns, rows, more, version, notices })?)
    }

    fn arrow(self) -> Result<Vec<u8>> {
        let mut writer = StreamWriter::try_new(Vec::new(), &self.schema.arrow())?;
        self.batches.into_iter().try_for_each(|batch| writer.write(&batch))?;
        Ok(writer.into_inner()?)
    }

    async fn encode(
        self,
        format: tablecast_files::Format,
        options: &DestinationOptions,
    ) -> Result<Vec<u8>> {
        let batches = stream::iter(self.batches).map(Ok).boxed();
        let mut chunks = format.encode(&self.schema, batches, options)?;
        let (mut body, mut budget) = (Vec::new(), Budget::new(self.memory));
        while let Some(chunk) = chunks.try_next().await? {
            budget.spend(chunk.len())?;
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Wanted {
    /// A version: its number, a time, or a reference such as `HEAD~1`. The default is the newest.
    at: Option<String>,
    /// How many rows to skip.
    #[serde(default)]
    offset: u64,
    /// The default is 100.
    limit: Option<u64>,
    #[serde(default)]
    format: Format,
}

/// A page of a table's rows
///
/// Give every page the same `at`, since the table may change between two of them.
#[utoipa::path(
    get, path = "/api/v1/tables/{collection}/{name}/rows", tag = "tables", params(Named, Wanted),
    responses((status = OK, content(
        (Rows = "application/json"), ("text/csv"), ("application/vnd.apache.arrow.stream"),
    ))),
)]
pub(super) async fn list_rows(
    State(context): Shared,
    Given(Path(table)): Given<Path<Named>>,
    Given(Query(Wanted { at, offset, limit, format })): Given<Query<Wanted>>,
) -> Answered<Response> {
    let (engine, limits) = (context.engine(), context.limits);
    let limit = at_most(limits.rows, limit)?;
    // Taken first, so that it keeps the version from expiry.
    let view = engine.view().await?;
    let version = table.version(&engine, at.as_deref()).await?;
    let read = async move {
        let rows = view.rows(&version).await?.page(offset, limit + 1);
        let page = Page::take(rows.schema().clone(), rows.stream(), limit, limits.memory).await?;
        page.respond(format, Some(Version::from(&version))).await
    };
    Ok(context.workers.run(Lane::Stored, read).await?)
}

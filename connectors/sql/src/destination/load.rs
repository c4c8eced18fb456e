//! Rows on their way into one table, converted and encoded while earlier ones are sent.

use std::sync::Arc;

use arrow::array::ArrayRef;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use tablecast_core::{Column, ColumnType, Error, Result, Rows};
use tokio::{sync::mpsc, task};

use super::conversion::Conversion;
use crate::TableName;

/// How many batches are encoded at once. With one waiting and one being sent, this bounds memory.
const ENCODERS: usize = 2;

/// What kind of table is loaded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Loading {
    Target,
    NewTarget,
    Staging,
}

/// Rows for [`WriteConnection::load`](super::WriteConnection::load).
pub struct Load {
    table: TableName,
    loading: Loading,
    conversion: Conversion,
    rows: Rows,
}

impl Load {
    pub(super) fn new(
        table: &TableName,
        loading: Loading,
        conversion: &Conversion,
        rows: &Rows,
    ) -> Self {
        Self { table: table.clone(), loading, conversion: conversion.clone(), rows: rows.clone() }
    }

    /// The table to load: a target, or a staging table with its types.
    pub fn table(&self) -> &TableName {
        &self.table
    }

    /// How many rows it has.
    pub fn count(&self) -> u64 {
        self.rows.count()
    }

    /// Whether it is a target that the open transaction created.
    pub fn is_new(&self) -> bool {
        self.loading == Loading::NewTarget
    }

    /// Each column of the table that is written, with the type of its values. That is the column's
    /// own type, except that a list stays a list for an [opaque](ColumnType::Opaque) column.
    pub fn columns(&self) -> impl Iterator<Item = (&Column, &ColumnType)> {
        self.conversion.columns.iter().map(|mapping| (&mapping.to.column, mapping.ty()))
    }

    /// Streams what `encode` makes of each batch, which it gets as one array for each of
    /// [`Load::columns`]. It runs on other threads, ahead of the stream's reader, and its errors
    /// count rows within the batch. The stream ends cleanly only if every row came through.
    pub fn encode<T: Send + 'static>(
        self,
        encode: impl Fn(&[ArrayRef]) -> Result<T> + Send + Sync + 'static,
    ) -> BoxStream<'static, Result<T>> {
        let Self { conversion, rows, .. } = self;
        let work = Arc::new((conversion, encode));
        let (expected, mut seen) = (rows.count(), 0);
        let mut encoded = rows
            .stream()
            .map_ok(move |batch| {
                let (work, earlier, count) = (work.clone(), seen, batch.num_rows() as u64);
                seen += count;
                let job = task::spawn_blocking(move || work.1(&work.0.apply(&batch)?));
                async move {
                    let done = job.await.map_err(Error::bug)?;
                    Ok((count, done.map_err(|error| error.after_rows(earlier))?))
                }
            })
            .try_buffered(ENCODERS)
            .boxed();
        let (sender, mut receiver) = mpsc::channel(1);
        task::spawn(async move {
            while let Some(item) = encoded.next().await {
                if sender.send(item).await.is_err() {
                    break;
                }
            }
        });
        Box::pin(async_stream::try_stream! {
            let mut given = 0;
            while let Some(item) = receiver.recv().await {
                let (count, chunk): (u64, T) = item?;
                given += count;
                yield chunk;
            }
            if given != expected {
                Err(Error::bug(format!("a delivery of {expected} rows gave {given}")))?;
            }
        })
    }
}

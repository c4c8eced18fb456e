//! Reads the files that a destination wrote, and guesses nothing about them.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, future, stream};
use tablecast_core::{Batches, Error, Piece, ReadRequest, Result, Schema, TableRequest};

use crate::{
    DecimalMark, DestinationOptions, Format, SourceOptions, file::File, join::Surveyed,
    reading::Reading,
};

pub(crate) async fn rows(
    files: Vec<File>,
    format: Format,
    written: &DestinationOptions,
    schema: &Schema,
) -> Result<Batches> {
    let options = SourceOptions {
        delimiter: written.delimiter.or(Some(format.delimiter().into())),
        trim: Some(false),
        header: Some(true),
        skip_lines: Some(0),
        skip_footer: Some(0),
        keep_empty_rows: Some(true),
        null: Some(Vec::new()),
        decimal: Some(DecimalMark::Point),
        folder_columns: written.partition_by.is_some(),
        ..SourceOptions::default()
    };
    let known = TableRequest::default().with_declared(schema.clone());
    let reading = Arc::new(Reading::new(options, &ReadRequest::default(), &known));
    let (_, parts) = Surveyed::new(files, reading).await?.join(Some(schema))?;
    let ours: Vec<_> = (0..schema.columns().len()).collect();
    let parts = parts.into_iter().map(|(_, part)| part.into_pieces());
    let batches = stream::iter(parts).flatten().try_filter_map(move |piece| {
        future::ready(match piece {
            Piece::Rows(batch) => batch.project(&ours).map(Some).map_err(Error::from),
            _ => Ok(None),
        })
    });
    Ok(batches.boxed())
}

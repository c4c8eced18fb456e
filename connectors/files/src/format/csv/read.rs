//! Reads a table from delimited text: a file's, or a sheet's.

use std::sync::Arc;

use tablecast_core::{Result, async_trait};

use super::{Origin, head::Head, layout::Layout};
use crate::{
    blocking,
    file::File,
    format::{Decoder, Finding, Pieces, Survey},
    reading::{Reading, TypedFile},
    text::{self, Text},
};

pub(crate) async fn survey(file: &File, usual: u8, reading: &Arc<Reading>) -> Result<Survey> {
    let text = Text::open(file, &reading.options).await?;
    let Some((columns, table)) = Table::survey(text, Origin::File { usual }, reading).await? else {
        return Ok(Survey::default());
    };
    let delimiter = Some(table.layout.dialect.delimiter);
    Ok(Survey { delimiter, ..Survey::new(columns, table) })
}

/// Where a table is in its text.
pub(crate) struct Table {
    layout: Layout,
    /// How many bytes precede its rows.
    start: usize,
    /// Which field each column is.
    places: Vec<usize>,
}

impl Table {
    /// The first pass. Text that lacks even a header has no table.
    pub(crate) async fn survey(
        text: Text,
        origin: Origin,
        reading: &Arc<Reading>,
    ) -> Result<Option<(Vec<(String, Finding)>, Self)>> {
        let (mut text, shared) =
            (text.without_footer(reading.options.skip_footer), Arc::clone(reading));
        let (head, text) =
            blocking::run(move || Ok((Head::read(&mut text, origin, &shared)?, text))).await?;
        let Some(Head { layout, names }) = head else { return Ok(None) };
        let start = text.taken();
        let given: Vec<_> =
            names.iter().map(|it| it.is_given.then_some(it.name.as_str())).collect();
        let evidence = text::gather(text, layout, &given, reading).await?;
        // A column with neither a name nor a value is only the result of stray delimiters.
        let is_bare = given.iter().all(Option::is_none);
        let columns = names.into_iter().zip(evidence).enumerate();
        let (places, columns) = columns
            .filter(|(place, (field, evidence))| {
                field.is_given || !evidence.is_empty() || is_bare && *place == 0
            })
            .map(|(place, (field, evidence))| (place, (field.name, Finding::Inferred(evidence))))
            .unzip();
        Ok(Some((columns, Self { layout, start, places })))
    }

    /// The second pass, over the same text.
    pub(crate) async fn rows(&self, text: Text, target: TypedFile) -> Result<Pieces> {
        let (mut text, start) =
            (text.without_footer(target.reading.options.skip_footer), self.start);
        let text = blocking::run(move || text.skip(start).map(|()| text)).await?;
        Ok(text::decode(text, self.layout, self.places.clone(), target))
    }
}

#[async_trait]
impl Decoder for Table {
    async fn decode(&self, target: TypedFile) -> Result<Pieces> {
        self.rows(Text::open(&target.file, &target.reading.options).await?, target).await
    }
}

//! Log files: a row for each line that isn't blank, whole or split by a pattern's named groups.

use std::sync::Arc;

use regex::bytes::Regex;
use tablecast_core::{ColumnType, Error, Result, async_trait};

use super::{Decoder, Finding, Pieces, Survey};
use crate::{
    blocking,
    file::File,
    reading::{Reading, TypedFile},
    text::{self, Cell, Grid, Splitter, Text, line_end},
};

pub(super) async fn survey(file: &File, reading: &Arc<Reading>) -> Result<Survey> {
    let Some(pattern) = reading.options.pattern()? else {
        let column = ("line".to_owned(), Finding::Stated(ColumnType::Text));
        return Ok(Survey::new(vec![column], Lines { pattern: None, groups: vec![0] }));
    };
    let named = pattern.capture_names().enumerate().filter(|(_, name)| name.is_some());
    let (groups, names): (Vec<_>, Vec<_>) = named.unzip();
    let lines = Lines { pattern: Some(pattern.clone()), groups };
    let evidence = text::gather(open(file, reading).await?, lines.clone(), &names, reading).await?;
    let names = names.into_iter().flatten().map(str::to_owned);
    Ok(Survey::new(names.zip(evidence.into_iter().map(Finding::Inferred)).collect(), lines))
}

async fn open(file: &File, reading: &Reading) -> Result<Text> {
    let options = &reading.options;
    let mut text = Text::open(file, options).await?.without_footer(options.skip_footer);
    let mut lines = 0..options.skip_lines.unwrap_or(0);
    blocking::run(move || {
        while lines.next().is_some() && text.skip_row(line_end)? {}
        Ok(text)
    })
    .await
}

#[derive(Clone)]
struct Lines {
    pattern: Option<Regex>,
    /// The number of each column's group.
    groups: Vec<usize>,
}

impl Splitter for Lines {
    fn width(&self) -> usize {
        self.groups.len()
    }

    fn row_end(&self, text: &[u8], from: usize) -> Option<usize> {
        line_end(text, from)
    }

    fn split(
        &self,
        grid: &mut Grid<'_>,
        mut drain: impl FnMut(&mut Grid<'_>) -> Result<()>,
    ) -> Result<()> {
        let chunk = grid.chunk;
        let mut matcher = self.pattern.as_ref().map(|it| (it, it.capture_locations()));
        for span in chunk.lines() {
            let cell = |(start, end)| Cell::bare(span.start + start..span.start + end);
            let added = chunk.text(span.clone()).and_then(|line| {
                let Some((pattern, found)) = &mut matcher else {
                    grid.cells.push(cell((0, line.len())));
                    return Ok(());
                };
                pattern.captures_read(found, line.as_bytes()).ok_or_else(|| {
                    Error::data("the line doesn't match `pattern`").hint(
                        "make the pattern's parts optional, or quarantine the lines that differ",
                    )
                })?;
                grid.cells
                    .extend(self.groups.iter().map(|it| found.get(*it).map_or(Cell::Null, cell)));
                Ok(())
            });
            match added {
                Ok(()) => grid.rows.push(span),
                Err(error) => grid.reject(span, error),
            }
            if grid.is_full() {
                drain(grid)?;
            }
        }
        drain(grid)
    }
}

#[async_trait]
impl Decoder for Lines {
    async fn decode(&self, target: TypedFile) -> Result<Pieces> {
        let text = open(&target.file, &target.reading).await?;
        Ok(text::decode(text, self.clone(), (0..self.width()).collect(), target))
    }
}

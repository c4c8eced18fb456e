//! The two passes over text whose rows all have the same fields: one for the columns' types, and
//! one for the rows. Each works on several chunks at once.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use tablecast_core::Result;

use super::{Cell, Chunk, Grid, Text, TextKind};
use crate::{
    blocking,
    format::Pieces,
    reading::{Reading, TypedFile},
    typing::Evidence,
};

/// The first pass makes no batches, so it can take few enough rows for the fastest cache.
const GATHERED_ROWS: usize = 96;

/// Splits a format's text into rows and fields.
pub(crate) trait Splitter: Clone + Send + Sync + 'static {
    /// How many fields a row has.
    fn width(&self) -> usize;

    /// The end of the first row that ends past `from`, unless more text could change it.
    fn row_end(&self, text: &[u8], from: usize) -> Option<usize>;

    /// Adds all of a grid's chunk to it, and has `drain` empty it whenever it is full and at the end.
    fn split(
        &self,
        grid: &mut Grid<'_>,
        drain: impl FnMut(&mut Grid<'_>) -> Result<()>,
    ) -> Result<()>;
}

/// What the text says of each field's type. A field with no name is always looked at.
pub(crate) async fn gather(
    text: Text,
    splitter: impl Splitter,
    names: &[Option<&str>],
    reading: &Arc<Reading>,
) -> Result<Vec<Evidence>> {
    let is_known = |name| reading.is_text(name) || reading.is_pinned(name);
    let is_open = |index: &usize| !names[*index].is_some_and(is_known);
    let open: Vec<_> = (0..names.len()).filter(is_open).collect();
    let mut all = vec![Evidence::default(); names.len()];
    if open.is_empty() {
        return Ok(all);
    }
    let (cutter, shared) = (splitter.clone(), Arc::clone(reading));
    let chunks = text.chunks(reading.chunk_bytes, move |text, from| cutter.row_end(text, from));
    let mut found = blocking::map(chunks, move |it| gather_chunk(&it, &splitter, &open, &shared));
    while let Some(found) = found.try_next().await? {
        all.iter_mut().zip(&found).for_each(|(all, found)| all.merge(found));
    }
    Ok(all)
}

fn gather_chunk(
    chunk: &Chunk,
    splitter: &impl Splitter,
    open: &[usize],
    reading: &Reading,
) -> Result<Vec<Evidence>> {
    let (width, nulls) = (splitter.width(), reading.nulls());
    let mut all = vec![Evidence::new(reading.short_years()); width];
    let mut grid = Grid::new(chunk, width);
    grid.capacity = grid.capacity.min(GATHERED_ROWS);
    splitter.split(&mut grid, |grid| {
        if !reading.quarantines {
            grid.refuse_faults()?;
        }
        grid.apply(nulls);
        for &index in open {
            let evidence = &mut all[index];
            for (row, text) in grid.column(index).enumerate() {
                match text {
                    _ if evidence.is_settled() => break,
                    Some(text) if chunk.kind == TextKind::Sheet => {
                        let is_string = !matches!(grid.cells[row * width + index], Cell::Bare(..));
                        evidence.cell(text, is_string, |text| nulls.excuses(text));
                    }
                    Some(text) => evidence.field(text, |text| nulls.excuses(text)),
                    None => {}
                }
            }
        }
        grid.clear();
        Ok(())
    })?;
    Ok(all)
}

/// The rows, whose columns are the fields at `places`.
pub(crate) fn decode(
    text: Text,
    splitter: impl Splitter,
    places: Vec<usize>,
    target: TypedFile,
) -> Pieces {
    let cutter = splitter.clone();
    let chunks =
        text.chunks(target.reading.chunk_bytes, move |text, from| cutter.row_end(text, from));
    let pieces = blocking::map(chunks, move |chunk| {
        let (mut pieces, nulls) = (Vec::new(), target.reading.nulls());
        let mut grid = Grid::new(&chunk, splitter.width());
        splitter.split(&mut grid, |grid| grid.drain_into(&mut pieces, &target, &places, nulls))?;
        if let Some(notice) = grid.notice {
            target.reading.notices.say(notice);
        }
        Ok(stream::iter(pieces).map(Ok))
    });
    pieces.try_flatten().boxed()
}

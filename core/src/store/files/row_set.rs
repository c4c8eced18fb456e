//! Chosen rows of stored files, and the ways to choose among them by id.

use std::sync::Arc;

use roaring::{MultiOps, RoaringTreemap};

use super::{DataFile, FileReader, Folder, scan};
use crate::{Batches, ErrorKind, Result, Rows, Schema, store::table::Layout};

/// Some stored rows, in order: a version, or part of one. It is cheap to clone and reads nothing
/// until it is scanned. Its files stay for as long as the view it came from.
#[derive(Clone)]
pub struct RowSet {
    pub(in crate::store) folder: Folder,
    pub(in crate::store) layout: Arc<Layout>,
    pub(in crate::store) slices: Arc<[Slice]>,
}

#[derive(Clone)]
pub(in crate::store) struct Slice {
    pub file: Arc<DataFile>,
    pub ids: RoaringTreemap,
}

impl RowSet {
    /// The rows of these files that aren't deleted, read as the columns of `layout`.
    pub(in crate::store) fn new(
        folder: Folder,
        layout: Arc<Layout>,
        files: &[Arc<DataFile>],
    ) -> Self {
        let slices =
            files.iter().map(|file| Slice { file: file.clone(), ids: file.live_ids().clone() });
        Self { folder, layout, slices: slices.collect() }
    }

    /// Their columns and key.
    pub fn schema(&self) -> &Schema {
        &self.layout.schema
    }

    /// How many there are.
    pub fn count(&self) -> u64 {
        self.slices.iter().map(|slice| slice.ids.len()).sum()
    }

    /// The size of the Parquet files that they are in.
    #[doc(hidden)]
    pub fn file_bytes(&self) -> u64 {
        self.slices.iter().map(|slice| slice.file.object.bytes).sum()
    }

    /// At most `limit` of them, from the one at `offset`. The others are never read.
    #[must_use]
    pub fn page(&self, mut offset: u64, mut limit: u64) -> Self {
        self.map_ids(|ids| {
            let mut page = ids.clone();
            page.remove_range(..ids.select(offset).unwrap_or(u64::MAX));
            page.remove_range(page.select(limit).unwrap_or(u64::MAX)..);
            offset = offset.saturating_sub(ids.len());
            limit -= page.len();
            page
        })
    }

    /// As a destination is handed them.
    pub fn rows(&self) -> Rows {
        let set = self.clone();
        Rows::new(self.count(), move || set.stream())
    }

    /// Streams every column.
    pub fn stream(&self) -> Batches {
        self.scan((0..self.layout.ids.len()).collect())
    }

    /// Streams the columns at these positions.
    pub fn scan(&self, columns: Vec<usize>) -> Batches {
        scan::scan(self, columns)
    }

    /// Whether their files are there, and match such checksums as they have.
    pub(in crate::store) async fn is_sound(&self) -> Result<bool> {
        for Slice { file, .. } in self.slices.iter().filter(|it| it.file.in_memory.is_none()) {
            match FileReader::check(&self.folder, &file.object, file.row_ids.len()).await {
                Err(error) if error.kind() == ErrorKind::Data => return Ok(false),
                checked => checked?,
            }
        }
        Ok(true)
    }

    pub(in crate::store) fn ids(&self) -> RoaringTreemap {
        self.slices.iter().map(|slice| &slice.ids).union()
    }

    pub(in crate::store) fn only(&self, wanted: &RoaringTreemap) -> Self {
        self.map_ids(|ids| ids & wanted)
    }

    /// The rows of each set in turn, read as this one's columns.
    pub(in crate::store) fn replaced_by(&self, sets: &[Self]) -> Self {
        let slices = sets.iter().flat_map(|set| set.slices.iter().cloned());
        Self { slices: slices.collect(), ..self.clone() }
    }

    /// These rows of its files, read as its columns.
    pub(in crate::store) fn with_slices(&self, slices: impl IntoIterator<Item = Slice>) -> Self {
        let slices = slices.into_iter().filter(|slice| !slice.ids.is_empty());
        Self { slices: slices.collect(), ..self.clone() }
    }

    fn map_ids(&self, mut choose: impl FnMut(&RoaringTreemap) -> RoaringTreemap) -> Self {
        let slices =
            self.slices.iter().map(|it| Slice { file: it.file.clone(), ids: choose(&it.ids) });
        self.with_slices(slices)
    }
}

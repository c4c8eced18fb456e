//! Reads chosen rows of stored files, in order, decoding several row groups at once.

use std::{collections::HashMap, ops::Range, sync::Arc};

use arrow::{
    array::{ArrayRef, BooleanBufferBuilder, RecordBatch, RecordBatchOptions, new_null_array},
    buffer::BooleanBuffer,
    compute,
    datatypes::SchemaRef,
};
use futures::{StreamExt, TryStreamExt, stream};
use parquet::arrow::{
    ParquetRecordBatchStreamBuilder, ProjectionMask,
    arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, RowSelection},
};

use super::{FileReader, Folder, PAGE_ROWS, RowSet, Slice, reader::PageIndex};
use crate::{
    BATCH_ROWS, Batches, ColumnType, Error, Result, Schema, cast,
    store::{
        table::{rescaled, stores},
        task,
    },
};

/// Streams the columns at these positions.
pub(super) fn scan(rows: &RowSet, columns: Vec<usize>) -> Batches {
    let (schema, ids) =
        (rows.schema().select(&columns), columns.iter().map(|&at| rows.layout.ids[at]));
    let projection = Arc::new(Projection { arrow: schema.arrow(), schema, ids: ids.collect() });
    let (folder, slices) = (rows.folder.clone(), rows.slices.clone());
    stream::iter(0..slices.len())
        .map(move |at| task::spawn(open(folder.clone(), slices[at].clone(), projection.clone())))
        .buffered(*task::WIDTH)
        .map_ok(|units| stream::iter(units).map(Ok))
        .try_flatten()
        .map_ok(|unit| task::spawn(unit.read()))
        .try_buffered(*task::WIDTH)
        .map_ok(|batches| stream::iter(batches).map(Ok))
        .try_flatten()
        .boxed()
}

struct Projection {
    schema: Schema,
    arrow: SchemaRef,
    /// The field id of each column.
    ids: Vec<i32>,
}

/// As much as one task reads.
enum Unit {
    /// A row group, with its number and the positions of its rows.
    Group(Arc<FileScan>, usize, Range<u64>),
    InMemory(Vec<RecordBatch>),
}

impl Unit {
    async fn read(self) -> Result<Vec<RecordBatch>> {
        match self {
            Self::Group(file, number, positions) => file.read(number, positions).await,
            Self::InMemory(batches) => Ok(batches),
        }
    }
}

/// The row groups that have any of the rows.
async fn open(folder: Folder, slice: Slice, projection: Arc<Projection>) -> Result<Vec<Unit>> {
    if let Some(rows) = &slice.file.in_memory {
        return Ok(vec![Unit::InMemory(rows.read(&slice.ids, &projection.schema)?)]);
    }
    let reader = FileReader::open(&folder, &slice.file.object, slice.file.row_ids.len()).await?;
    let metadata = ArrowReaderMetadata::try_new(reader.metadata.clone(), ArrowReaderOptions::new());
    let metadata = metadata.map_err(|error| reader.unreadable(error))?;
    let fields =
        metadata.parquet_schema().root_schema().get_fields().iter().map(|it| it.get_basic_info());
    let by_id: HashMap<_, _> = fields
        .enumerate()
        .filter(|(_, it)| it.has_id())
        .map(|(root, it)| (it.id(), root))
        .collect();
    let roots = projection.ids.iter().map(|id| by_id.get(id).copied()).collect();
    let groups = reader.row_groups();
    let scan = Arc::new(FileScan { reader, metadata, slice, projection, roots });

    let (Slice { file, ids }, mut units) = (&scan.slice, Vec::new());
    let mut ids = ids.iter();
    while let Some(position) = file.positions(ids.next()).next() {
        let number = groups.partition_point(|group| group.end <= position);
        let group = groups
            .get(number)
            .ok_or_else(|| scan.reader.unreadable(Error::data("it lacks rows")))?;
        units.push(Unit::Group(scan.clone(), number, group.clone()));
        ids.advance_to(file.id_at(group.end));
    }
    Ok(units)
}

struct FileScan {
    reader: FileReader,
    metadata: ArrowReaderMetadata,
    slice: Slice,
    projection: Arc<Projection>,
    /// The place of each column among the file's, unless it was added since.
    roots: Vec<Option<usize>>,
}

impl FileScan {
    async fn read(&self, mut group: usize, positions: Range<u64>) -> Result<Vec<RecordBatch>> {
        let (wanted, mut metadata) = (self.wanted(positions), self.metadata.clone());
        if wanted.as_ref().is_some_and(skips_most_pages) {
            let alone = self.reader.with_pages(group, PageIndex::Offsets).await?;
            (metadata, group) =
                (ArrowReaderMetadata::try_new(alone.into(), ArrowReaderOptions::new())?, 0);
        }
        // The reader gives columns in the file's order.
        let mut read: Vec<_> = self.roots.iter().flatten().copied().collect();
        read.sort_unstable();
        read.dedup();
        let columns = ProjectionMask::roots(metadata.parquet_schema(), read.iter().copied());
        let mut builder =
            ParquetRecordBatchStreamBuilder::new_with_metadata(self.reader.clone(), metadata)
                .with_projection(columns)
                .with_row_groups(vec![group])
                .with_batch_size(BATCH_ROWS);
        if let Some(wanted) = wanted {
            builder = builder.with_row_selection(RowSelection::from_filters(&[wanted.into()]));
        }
        let decoded = async { builder.build()?.try_collect::<Vec<_>>().await };
        let batches = decoded.await.map_err(|error| self.reader.unreadable(error))?;
        batches.iter().map(|batch| self.arrange(batch, &read)).collect()
    }

    /// Which of the rows at these positions are wanted, unless all are.
    fn wanted(&self, positions: Range<u64>) -> Option<BooleanBuffer> {
        let (Slice { file, ids }, rows) = (&self.slice, positions.end - positions.start);
        let (first, end) = (file.id_at(positions.start), file.id_at(positions.end));
        if ids.range_cardinality(first..end) == rows {
            return None;
        }
        let (mut mask, mut ids) = (BooleanBufferBuilder::new(0), ids.iter());
        mask.append_n(rows as usize, false);
        ids.advance_to(first);
        let wanted = file.positions(ids.take_while(|id| *id < end));
        wanted.for_each(|position| mask.set_bit((position - positions.start) as usize, true));
        Some(mask.finish())
    }

    /// A batch of the file's columns at `read`, as the projection's.
    fn arrange(&self, batch: &RecordBatch, read: &[usize]) -> Result<RecordBatch> {
        let Projection { schema, arrow, .. } = &*self.projection;
        let arrays = schema.columns().iter().zip(&self.roots).map(|(column, root)| {
            match root.and_then(|root| read.binary_search(&root).ok()) {
                Some(at) => restore(batch, at, column.ty()),
                None => Ok(new_null_array(&column.ty().arrow(), batch.num_rows())),
            }
        });
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(
            arrow.clone(),
            arrays.collect::<Result<_>>()?,
            &options,
        )?)
    }
}

/// Whether it pays to fetch the pages' offsets, so as to leave out those with no wanted row.
fn skips_most_pages(wanted: &BooleanBuffer) -> bool {
    let pages = (0..wanted.len()).step_by(PAGE_ROWS);
    let is_needed = |&start: &usize| {
        wanted.slice(start, PAGE_ROWS.min(wanted.len() - start)).count_set_bits() > 0
    };
    pages.clone().filter(is_needed).count() * 2 <= pages.len()
}

/// Brings a stored column to its logical type, which may have been widened since it was written.
fn restore(batch: &RecordBatch, at: usize, ty: &ColumnType) -> Result<ArrayRef> {
    let array = batch.column(at);
    match stores(array.data_type(), ty) {
        true => rescaled(compute::cast(array, &ty.arrow())?, ty),
        false => cast(array, &ColumnType::of(batch.schema_ref().field(at))?, ty),
    }
}

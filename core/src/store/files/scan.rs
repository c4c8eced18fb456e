//! Reads chosen rows of stored files, in order, decoding several row groups at once.

use std::{ops::Range, sync::Arc};

use arrow::{
    array::{
        ArrayRef, BooleanArray, BooleanBufferBuilder, RecordBatch, RecordBatchOptions,
        new_null_array,
    },
    compute,
};
use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, future::BoxFuture, stream};
use object_store::{ObjectStore, path::Path as Key};
use parquet::{
    arrow::{
        ParquetRecordBatchStreamBuilder, ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, RowSelection},
        async_reader::AsyncFileReader,
    },
    errors::ParquetError,
    file::metadata::{ParquetMetaData, ParquetMetaDataReader},
};
use roaring::{MultiOps, RoaringTreemap};

use super::{DataFile, Folder, Object};
use crate::{
    BATCH_ROWS, Batches, ColumnType, Error, ErrorKind, Result, Rows, Schema, cast,
    store::{
        table::{Layout, rescaled, stores},
        task,
    },
};

/// Some stored rows, in order: a version, or part of one. It is cheap to clone and reads nothing
/// until it is scanned. Its files stay for as long as the view it came from.
#[derive(Clone)]
pub struct RowSet {
    pub(super) folder: Folder,
    pub(super) layout: Arc<Layout>,
    pub(super) slices: Arc<[Slice]>,
}

#[derive(Clone)]
pub(super) struct Slice {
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
        let slices = files.iter().map(|file| Slice { file: file.clone(), ids: file.live_ids() });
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
        let projection = Arc::new(Projection {
            schema: self.schema().select(&columns),
            layout: self.layout.clone(),
            columns,
        });
        let (folder, slices) = (self.folder.clone(), self.slices.clone());
        stream::iter(0..slices.len())
            .map(move |index| task::spawn(open(folder.clone(), slices[index].clone())))
            .buffered(*task::WIDTH)
            .map_ok(|groups| stream::iter(groups).map(Ok))
            .try_flatten()
            .map_ok(move |group| task::spawn(group.read(projection.clone())))
            .try_buffered(*task::WIDTH)
            .map_ok(|batches| stream::iter(batches).map(Ok))
            .try_flatten()
            .boxed()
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

    fn map_ids(&self, mut choose: impl FnMut(&RoaringTreemap) -> RoaringTreemap) -> Self {
        let slices =
            self.slices.iter().map(|it| Slice { file: it.file.clone(), ids: choose(&it.ids) });
        Self { slices: slices.filter(|slice| !slice.ids.is_empty()).collect(), ..self.clone() }
    }
}

struct Projection {
    layout: Arc<Layout>,
    columns: Vec<usize>,
    schema: Schema,
}

/// As much as one task reads.
enum Unit {
    Group(Box<Group>),
    InMemory(Slice),
}

impl Unit {
    async fn read(self, projection: Arc<Projection>) -> Result<Vec<RecordBatch>> {
        match self {
            Self::Group(group) => group.read(projection).await,
            Self::InMemory(Slice { file, ids }) => file
                .in_memory
                .as_ref()
                .map_or(Ok(Vec::new()), |rows| rows.read(&ids, &projection.schema)),
        }
    }
}

/// The wanted rows of one row group.
struct Group {
    reader: Reader,
    metadata: ArrowReaderMetadata,
    index: usize,
    wanted: Option<BooleanArray>,
}

async fn open(folder: Folder, slice: Slice) -> Result<Vec<Unit>> {
    if slice.file.in_memory.is_some() {
        return Ok(vec![Unit::InMemory(slice)]);
    }
    let Slice { file, ids } = slice;
    let key = folder.key(&file.object.name);
    let mut reader = Reader { objects: folder.files.objects, key, object: file.object.clone() };
    let loaded = ArrowReaderMetadata::load_async(&mut reader, ArrowReaderOptions::new()).await;
    let metadata = loaded.map_err(|error| reader.unreadable(error))?;
    let rows = file.row_ids.len();
    if metadata.metadata().file_metadata().num_rows() != rows.cast_signed() {
        return Err(reader.damaged(format!("it should have {rows} rows")));
    }
    let mask = (ids.len() < rows).then(|| {
        let mut mask = BooleanBufferBuilder::new(0);
        mask.append_n(rows as usize, false);
        file.positions(&ids).for_each(|position| mask.set_bit(position as usize, true));
        BooleanArray::from(mask.finish())
    });
    let mut start = 0;
    let groups = metadata.metadata().row_groups().iter().enumerate().map(|(index, group)| {
        let rows = group.num_rows() as usize;
        let wanted = mask.as_ref().map(|mask| mask.slice(start, rows));
        start += rows;
        Group { reader: reader.clone(), metadata: metadata.clone(), index, wanted }
    });
    let needed = groups.filter(|group| group.wanted.as_ref().is_none_or(|it| it.true_count() > 0));
    Ok(needed.map(|group| Unit::Group(Box::new(group))).collect())
}

impl Group {
    async fn read(self, projection: Arc<Projection>) -> Result<Vec<RecordBatch>> {
        let Self { reader, metadata, index, wanted } = self;
        let parquet = metadata.parquet_schema();
        let root_of = |column: &usize| {
            let id = projection.layout.ids[*column];
            let mut roots = parquet.root_schema().get_fields().iter().map(|it| it.get_basic_info());
            roots.position(|root| root.has_id() && root.id() == id)
        };
        let roots: Vec<_> = projection.columns.iter().map(root_of).collect();
        // The reader gives columns in the file's order.
        let mut read: Vec<_> = roots.iter().flatten().copied().collect();
        read.sort_unstable();
        read.dedup();
        let mut builder =
            ParquetRecordBatchStreamBuilder::new_with_metadata(reader.clone(), metadata.clone())
                .with_projection(ProjectionMask::roots(parquet, read.iter().copied()))
                .with_row_groups(vec![index])
                .with_batch_size(BATCH_ROWS);
        if let Some(wanted) = wanted {
            builder = builder.with_row_selection(RowSelection::from_filters(&[wanted]));
        }
        let decoded = async { builder.build()?.try_collect::<Vec<_>>().await };
        let batches = decoded.await.map_err(|error| reader.unreadable(error))?;
        let arrange = |batch: RecordBatch| {
            let arrays = projection.columns.iter().zip(&roots).map(|(&column, root)| {
                let ty = projection.layout.schema.columns()[column].ty();
                match root.and_then(|root| read.binary_search(&root).ok()) {
                    Some(at) => restore(&batch, at, ty),
                    None => Ok(new_null_array(&ty.arrow(), batch.num_rows())),
                }
            });
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            let arrays = arrays.collect::<Result<_>>()?;
            Ok(RecordBatch::try_new_with_options(projection.schema.arrow(), arrays, &options)?)
        };
        batches.into_iter().map(arrange).collect()
    }
}

/// Brings a stored column to its logical type, which may have been widened since it was written.
fn restore(batch: &RecordBatch, at: usize, ty: &ColumnType) -> Result<ArrayRef> {
    let array = batch.column(at);
    match stores(array.data_type(), ty) {
        true => rescaled(compute::cast(array, &ty.arrow())?, ty),
        false => cast(array, &ColumnType::of(batch.schema_ref().field(at))?, ty),
    }
}

#[derive(Clone)]
struct Reader {
    objects: Arc<dyn ObjectStore>,
    key: Key,
    object: Object,
}

impl Reader {
    /// An object store that is out of reach says nothing about its files.
    fn unreadable(&self, cause: ParquetError) -> Error {
        match Error::from(cause) {
            outage if outage.kind() == ErrorKind::Transient => outage.file(&self.key),
            other => self.damaged(other.message()),
        }
    }

    fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        Error::data(format!("a file of the store can't be read: {cause}"))
            .file(&self.key)
            .hint("restore it from a backup, or `drop` its table and run again")
    }
}

impl AsyncFileReader for Reader {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, Result<Bytes, ParquetError>> {
        self.get_byte_ranges(vec![range]).map_ok(|mut one| one.pop().unwrap_or_default()).boxed()
    }

    fn get_byte_ranges(
        &mut self,
        ranges: Vec<Range<u64>>,
    ) -> BoxFuture<'_, Result<Vec<Bytes>, ParquetError>> {
        async move { Ok(self.objects.get_ranges(&self.key, &ranges).await?) }.boxed()
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, Result<Arc<ParquetMetaData>, ParquetError>> {
        // The metadata is followed by its length and the magic number.
        let end = self.object.bytes.saturating_sub(8);
        let footer = self.get_bytes(end.saturating_sub(self.object.footer)..end);
        async { Ok(Arc::new(ParquetMetaDataReader::decode_metadata(&footer.await?)?)) }.boxed()
    }
}

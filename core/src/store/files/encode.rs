//! Writes batches as Parquet files, in row groups of bounded size.

use std::sync::Arc;

use arrow::{
    array::{Int64Array, RecordBatch, StringArray},
    datatypes::{DataType, Field, Schema, SchemaRef},
};
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream, Fuse},
};
use object_store::buffered::BufWriter;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::{
    DataFile, Deletion, Folder, Object,
    row_group::{EncodeChunk, RowGroup, parquet_writer},
};
use crate::{BATCH_BYTES, BATCH_ROWS, Error, Result, batch_bytes};

/// Enough to repay handing columns to other threads, and little enough to stay in the cache.
const CHUNK_BYTES: usize = 1 << 20;
const GROUP_ROWS: usize = 122_880;
const GROUP_BYTES: usize = 8 << 20;
const FILE_BYTES: usize = 256 << 20;
/// S3 takes no smaller part than 5 MiB.
const UPLOAD_PART_BYTES: usize = 5 << 20;

/// Rows that may borrow from their writer.
type Rows<'a> = BoxStream<'a, Result<RecordBatch>>;

type EncodeChunks<'a> = Fuse<BoxStream<'a, Result<EncodeChunk>>>;

/// A file of rows that no version lists yet.
#[derive(Debug, Serialize, Deserialize)]
pub struct WrittenFile {
    pub(in crate::store) object: Object,
    pub(in crate::store) rows: u64,
}

impl WrittenFile {
    /// How many rows it has.
    pub fn rows(&self) -> u64 {
        self.rows
    }
}

impl Folder {
    /// Writes rows as files of the `stored` schema. No rows make no file. The files are not yet synced.
    pub async fn write(&self, stored: SchemaRef, batches: Rows<'_>) -> Result<Vec<WrittenFile>> {
        self.write_files("", FILE_BYTES, stored, batches).await
    }

    /// Writes the delete file that holds all the rows deleted from a data file.
    pub async fn write_deletion(
        &self,
        file: &DataFile,
        row_ids: RoaringTreemap,
    ) -> Result<Deletion> {
        let field = |name, data_type, id: i32| {
            Field::new(name, data_type, true)
                .with_metadata([(PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string())].into())
        };
        let schema = Arc::new(Schema::new(vec![
            field("file_path", DataType::Utf8, 2_147_483_646),
            field("pos", DataType::Int64, 2_147_483_645),
        ]));
        let path = format!("{}{}", self.files.address(), self.key(&file.object.name));
        let positions: Int64Array = file.positions(&row_ids).map(u64::cast_signed).collect();
        let stored = schema.clone();
        let batches = stream::iter((0..positions.len()).step_by(BATCH_ROWS)).map(move |start| {
            let positions = positions.slice(start, BATCH_ROWS.min(positions.len() - start));
            let paths = StringArray::new_repeated(&path, positions.len());
            Ok(RecordBatch::try_new(schema.clone(), vec![Arc::new(paths), Arc::new(positions)])?)
        });
        let written = self.write_files("-delete", usize::MAX, stored, batches.boxed()).await?.pop();
        let WrittenFile { object, .. } =
            written.ok_or_else(|| Error::bug("a delete file needs a position"))?;
        Ok(Deletion { object, row_ids })
    }

    async fn write_files(
        &self,
        suffix: &str,
        file_bytes: usize,
        stored: SchemaRef,
        batches: Rows<'_>,
    ) -> Result<Vec<WrittenFile>> {
        let (mut chunks, mut written) = (chunks(batches).fuse(), Vec::new());
        while let Some(first) = chunks.try_next().await? {
            let name = self.new_name(suffix);
            let objects = self.files.objects.clone();
            let mut upload = BufWriter::with_capacity(objects, self.key(&name), UPLOAD_PART_BYTES)
                .with_max_concurrency(2);
            let (bytes, footer, rows) =
                match fill(&mut upload, file_bytes, &stored, first, &mut chunks).await {
                    Ok(filled) => filled,
                    Err(error) => {
                        // What went wrong first matters more, and `gc` takes whatever is left.
                        let _ = upload.abort().await;
                        return Err(error);
                    }
                };
            tokio::io::AsyncWriteExt::shutdown(&mut upload).await?;
            written.push(WrittenFile { object: Object { name, bytes, footer }, rows });
        }
        Ok(written)
    }
}

/// Gathers batches into chunks, cutting any batch that is larger.
fn chunks(mut batches: Rows<'_>) -> BoxStream<'_, Result<EncodeChunk>> {
    Box::pin(async_stream::try_stream! {
        let mut chunk = EncodeChunk::default();
        while let Some(batch) = batches.try_next().await? {
            let row_bytes = batch_bytes(&batch).div_ceil(batch.num_rows().max(1)).max(1);
            let step = (BATCH_BYTES * 2 / row_bytes).clamp(1, BATCH_ROWS);
            for start in (0..batch.num_rows()).step_by(step) {
                let slice = batch.slice(start, step.min(batch.num_rows() - start));
                chunk.rows += slice.num_rows();
                chunk.bytes += slice.num_rows() * row_bytes;
                chunk.batches.push(slice);
                if chunk.rows >= GROUP_ROWS || chunk.bytes >= CHUNK_BYTES {
                    yield std::mem::take(&mut chunk);
                }
            }
        }
        if chunk.rows > 0 {
            yield chunk;
        }
    })
}

/// Uploads row groups until the file is full, and returns its size, its footer's and its rows.
async fn fill(
    upload: &mut BufWriter,
    file_bytes: usize,
    stored: &SchemaRef,
    first: EncodeChunk,
    rest: &mut EncodeChunks<'_>,
) -> Result<(u64, u64, u64)> {
    let (mut file, factory) = parquet_writer(stored, &first)?;
    let mut next = Some(first);
    while let Some(chunk) = next {
        let mut group = RowGroup::new(stored, file.schema_descr(), &factory)?;
        group.add(chunk).await?;
        while group.rows < GROUP_ROWS
            && group.bytes < GROUP_BYTES
            && let Some(chunk) = rest.try_next().await?
        {
            group.add(chunk).await?;
        }
        let columns = group.finish().await?;
        let mut writer = file.next_row_group()?;
        columns.into_iter().try_for_each(|column| column.append_to_row_group(&mut writer))?;
        writer.close()?;
        upload.put(std::mem::take(file.inner_mut()).into()).await?;
        next = if file.bytes_written() < file_bytes { rest.try_next().await? } else { None };
    }
    let rows = file.finish()?.file_metadata().num_rows().cast_unsigned();
    let tail = std::mem::take(file.inner_mut());
    let Some(&[a, b, c, d, ..]) = tail.last_chunk::<8>() else {
        return Err(Error::bug("a Parquet file has no footer"));
    };
    upload.put(tail.into()).await?;
    Ok((file.bytes_written() as u64, u32::from_le_bytes([a, b, c, d]).into(), rows))
}
